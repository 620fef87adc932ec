//! Simulates one link by itself, as a fabric of two hosts, and compares the result with theory.

mod report;

use ibfab_route::{Routes, Tables};
use ibfab_topo::{BuildError, Fabric, FabricBuilder, NodeSpec};
use ibfab_wire::{Guid, Lid, Lmc, PortNum};
pub use report::LinkReport;

use super::link::Wire;
use crate::model::units::whole;
use crate::{Crowd, Link, ModelError, Pattern, Traffic};

/// A run lasts long enough for this many packets, round trips and errors, up to `MOST_PACKETS`.
const PACKETS: u64 = 20_000;
const ROUND_TRIPS: u64 = 200;
const ERRORS: f64 = 1000.0;
const MOST_PACKETS: u64 = 2_000_000;
/// A timeout of this many round trips is short enough that a run meets its fair share of them.
const BRIEF_TIMEOUT: u64 = 10;
/// A share of the throughput that no report shows.
const NEGLIGIBLE: f64 = 1e-6;

impl Link {
    /// Simulates a host that sends all it can across this link to another.
    ///
    /// ```
    /// use ibfab_flow::Link;
    ///
    /// let report = Link::new().with_metres(1000.0).simulate()?;
    /// assert!(report.throughput < 0.25);
    /// assert!(report.reach_metres.unwrap() < 1000.0);
    /// # Ok::<(), ibfab_flow::ModelError>(())
    /// ```
    ///
    /// # Errors
    /// If the settings are impossible, such as a buffer that holds no packet.
    pub fn simulate(&self) -> Result<LinkReport, ModelError> {
        let wire = Wire::new(*self)?;
        let fabric = two_hosts().expect("two ports can be cabled together");
        let routes = Routes::new(Tables::new(&fabric));

        let round_trip = wire.round_trip(wire.packet_bytes);
        let to_see_errors = whole(ERRORS / wire.damage);
        let packets = if to_see_errors > 1000 * MOST_PACKETS { PACKETS } else { to_see_errors };
        let duration = wire.packet_time() * packets.clamp(PACKETS, MOST_PACKETS);

        let traffic = Traffic::new(&fabric, &routes)
            .with_pattern(Pattern::Incast(Crowd::new()))
            .with_warm_up(round_trip * 4)
            .with_duration(duration.max(round_trip * ROUND_TRIPS));
        let mut run = traffic.clone().with_link(*self).simulate()?;

        // Longer ones are too rare and costly to sample. They add nothing but a wait, which is
        // known.
        let brief = round_trip * BRIEF_TIMEOUT;
        let waits =
            wire.timeouts_per_packet() * (self.timeout - brief).share_of(wire.packet_time());
        if waits > NEGLIGIBLE {
            let brisk = traffic.with_link(self.with_timeout(brief)).simulate()?.throughput;
            run.throughput = brisk / (1.0 + brisk * waits);
        }
        Ok(LinkReport::new(&wire, &run))
    }
}

fn two_hosts() -> Result<Fabric, BuildError> {
    let mut builder = FabricBuilder::new();
    let mut host = |lid: u16| {
        let node = builder.add_node(NodeSpec::adapter(Guid::new(u64::from(lid) << 8), 1));
        let port = (node, PortNum::new(1));
        builder.set_lid(port, Lid::new(lid), Lmc::ZERO).map(|()| port)
    };
    let (receiver, sender) = (host(1)?, host(2)?);
    builder.connect(receiver, sender, None)?;
    builder.build()
}
