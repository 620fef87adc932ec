//! The settings of traffic on a fabric, with their defaults and their limits.

mod hosts;
mod job;
mod matrix;
mod matrix_file;
mod options;
mod pattern;
mod rails;

use std::fmt;
use std::sync::Arc;

use ibfab_route::Routes;
use ibfab_topo::{Fabric, PortId};
use ibfab_wire::Vl;

pub(crate) use hosts::default_hosts;
pub use job::TrafficJob;
pub(crate) use matrix::Amount;
pub use matrix::Matrix;
pub use matrix_file::MatrixError;
pub use options::{Fault, Paths, Queues};
pub use pattern::{Crowd, Pattern};

use super::error::{require, require_share, require_time};
use crate::protocol::Arbitration;
use crate::{Link, ModelError, Size, Time};

const MOST_RUNS: u32 = 1000;
/// The longest message that InfiniBand allows.
const LARGEST_MESSAGE: Size = Size::from_mib(2048);
const LARGEST_VOLUME: Size = Size::from_mib(1 << 20);

/// Traffic on a routed fabric. Set it up, then [`simulate`](Self::simulate) its packets or
/// [`solve`](Self::solve) for its rates. Equal settings give equal reports on any number of cores.
///
/// Every default delay and size is an assumption, and none was measured on hardware. Every
/// [`PortId`] must be one of this fabric's: a run panics on one that is out of its range.
#[derive(Clone, Debug)]
#[must_use]
pub struct Traffic<'a> {
    pub(crate) fabric: &'a Fabric,
    pub(crate) routes: &'a Routes,
    pub(crate) reroute: Option<(Time, &'a Routes)>,
    pub(crate) hosts: Option<Vec<PortId>>,
    pub(crate) jobs: Vec<TrafficJob>,
    pub(crate) pattern: Pattern,
    pub(crate) load: f64,
    pub(crate) message: Option<Size>,
    pub(crate) bytes: Option<Size>,
    pub(crate) link: Link,
    pub(crate) switch_delay: Time,
    pub(crate) host_delay: Time,
    pub(crate) queues: Queues,
    pub(crate) paths: Paths,
    pub(crate) sl_to_vl: [Vl; 16],
    pub(crate) arbitration: Arbitration,
    pub(crate) faults: Vec<Fault>,
    pub(crate) warm_up: Option<Time>,
    pub(crate) duration: Option<Time>,
    pub(crate) tick: Time,
    pub(crate) seed: u64,
    pub(crate) runs: u32,
    pub(crate) on_progress: ProgressCallback<'a>,
}

#[derive(Clone)]
pub(crate) struct ProgressCallback<'a>(pub(crate) Arc<dyn Fn(f64) + Send + Sync + 'a>);

impl fmt::Debug for ProgressCallback<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Progress")
    }
}

impl<'a> Traffic<'a> {
    /// Uniform traffic at full load between all hosts that have LIDs, along `routes`.
    pub fn new(fabric: &'a Fabric, routes: &'a Routes) -> Self {
        let mut vls = Vl::all().map(|vl| if vl == Vl::MANAGEMENT { Vl::ZERO } else { vl });
        Self {
            fabric,
            routes,
            reroute: None,
            hosts: None,
            jobs: Vec::new(),
            pattern: Pattern::Uniform,
            load: 1.0,
            message: None,
            bytes: None,
            link: Link::new(),
            switch_delay: Time::from_nanos(130),
            host_delay: Time::from_nanos(600),
            queues: Queues::default(),
            paths: Paths::default(),
            sl_to_vl: std::array::from_fn(|_| vls.next().unwrap_or_default()),
            arbitration: Arbitration::default(),
            faults: Vec::new(),
            warm_up: None,
            duration: None,
            tick: Time::from_nanos(4),
            seed: 1,
            runs: 1,
            on_progress: ProgressCallback(Arc::new(|_| {})),
        }
    }

    /// Who sends to whom.
    pub fn with_pattern(self, pattern: Pattern) -> Self {
        Self { pattern, ..self }
    }

    /// The hosts that take part, in the order that shifts, rings and trees follow. By default they
    /// are those of [`ibfab_route::host_order`], without the switches' aggregation nodes.
    pub fn with_hosts(self, hosts: impl IntoIterator<Item = PortId>) -> Self {
        Self { hosts: Some(hosts.into_iter().collect()), ..self }
    }

    /// Adds a job. Jobs run at once, in place of the [pattern](Self::with_pattern) and the
    /// [hosts](Self::with_hosts), and the report tells of each. No host may be in two. Either all
    /// of them end or none does, and those that end need [packets](Self::simulate).
    pub fn with_job(mut self, job: TrafficJob) -> Self {
        self.jobs.push(job);
        self
    }

    /// The share of its line rate that a sender offers, headers counted. Below 1, messages come at
    /// random times (a Poisson process). At 1, the default, one is always ready.
    pub fn with_load(self, load: f64) -> Self {
        Self { load, ..self }
    }

    /// The payload of a message: one full packet by default. All-to-all and the ring AllReduce
    /// instead divide their [bytes](Self::with_bytes) among the hosts.
    pub fn with_message(self, message: Size) -> Self {
        Self { message: Some(message), ..self }
    }

    /// Has each sender stop after this much payload, so that the run has a completion time. For an
    /// AllReduce it is the size of the vector. Collectives always end, by default after 4 MiB.
    pub fn with_bytes(self, bytes: Size) -> Self {
        Self { bytes: Some(bytes), ..self }
    }

    /// What every cable is like. A cable whose rate the fabric knows keeps that rate.
    pub fn with_link(self, link: Link) -> Self {
        Self { link, ..self }
    }

    /// From a packet's first bit entering an idle switch to that bit leaving: 130 ns by default.
    pub fn with_switch_delay(self, switch_delay: Time) -> Self {
        Self { switch_delay, ..self }
    }

    /// From a host getting a message of an AllReduce to its passing it on: 600 ns by default.
    pub fn with_host_delay(self, host_delay: Time) -> Self {
        Self { host_delay, ..self }
    }

    /// How switches queue the packets of an input.
    pub fn with_queues(self, queues: Queues) -> Self {
        Self { queues, ..self }
    }

    /// How a packet's path is chosen.
    pub fn with_paths(self, paths: Paths) -> Self {
        Self { paths, ..self }
    }

    /// The VL of each SL, at every port. By default SLs 0 to 14 each have the VL of their number.
    ///
    /// On routes with `n` VLs, a stream's SL `s` stands for the `n` SLs from `s * n` up, one for
    /// each VL. That holds too where [SL2VL tables](Routes::sl_to_vl_tables) choose the VL.
    #[doc(alias("SL2VL", "SLtoVL"))]
    pub fn with_sl_to_vl(self, sl_to_vl: [Vl; 16]) -> Self {
        Self { sl_to_vl, ..self }
    }

    /// How every port shares its link among VLs: equally by default.
    #[doc(alias("VLArb"))]
    pub fn with_arbitration(self, arbitration: Arbitration) -> Self {
        Self { arbitration, ..self }
    }

    /// Adds a fault. A cable can have several.
    pub fn with_fault(mut self, fault: Fault) -> Self {
        self.faults.push(fault);
        self
    }

    /// Replaces all tables at a moment, as a subnet manager does once a cable is pulled. Without
    /// this, packets go on being sent to the dead port, and are lost there.
    pub fn with_reroute(self, at: Time, routes: &'a Routes) -> Self {
        Self { reroute: Some((at, routes)), ..self }
    }

    /// How long endless traffic runs before anything is measured. By default it is long enough for
    /// 300 packets, 6 messages, 20 buffers' worth and 15 credit round trips.
    pub fn with_warm_up(self, warm_up: Time) -> Self {
        Self { warm_up: Some(warm_up), ..self }
    }

    /// How long endless traffic is measured. By default it is long enough for 1000 packets,
    /// 20 messages and 50 credit round trips, and reaches well past any pull or reroute.
    pub fn with_duration(self, duration: Time) -> Self {
        Self { duration: Some(duration), ..self }
    }

    /// The tick in which PortXmitWait counts, which differs between devices: 4 ns by default.
    pub fn with_tick(self, tick: Time) -> Self {
        Self { tick, ..self }
    }

    /// Seeds every random choice: 1 by default.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Repeats the run with the following seeds, on all cores, which gives the report an interval.
    pub fn with_runs(self, runs: u32) -> Self {
        Self { runs, ..self }
    }

    /// Has `show` told now and then what share of the work is done. Any thread may call it.
    pub fn with_progress(self, show: impl Fn(f64) + Send + Sync + 'a) -> Self {
        Self { on_progress: ProgressCallback(Arc::new(show)), ..self }
    }

    pub(crate) fn check(&self) -> Result<(), ModelError> {
        require_share("the load", self.load)?;
        self.jobs.iter().try_for_each(TrafficJob::check)?;
        require(
            (1..=MOST_RUNS).contains(&self.runs),
            "the number of runs",
            self.runs,
            format_args!("from 1 to {MOST_RUNS}"),
        )?;
        let of_jobs = self.jobs.iter().map(|job| ("a job's amount", job.bytes, LARGEST_VOLUME));
        for (setting, size, largest) in of_jobs.chain([
            ("the message size", self.message, LARGEST_MESSAGE),
            ("the amount to send", self.bytes, LARGEST_VOLUME),
        ]) {
            let size = size.unwrap_or(largest);
            require(
                (Size(1)..=largest).contains(&size),
                setting,
                size,
                format_args!("from 1 B to {largest}"),
            )?;
        }
        for (setting, time) in [("the duration", self.duration), ("the tick", Some(self.tick))] {
            require(time != Some(Time::ZERO), setting, Time::ZERO, "above 0")?;
            require_time(setting, time.unwrap_or_default())?;
        }
        require_time("the warm-up", self.warm_up.unwrap_or_default())?;
        require_time("the time of the reroute", self.reroute.map_or(Time::ZERO, |(at, _)| at))?;
        require_time("the switch delay", self.switch_delay)?;
        require_time("the host delay", self.host_delay)
    }
}
