//! What a saved fabric tells beside its nodes and cables: the states, settings and counters of its
//! ports, and its subnet managers.

use std::collections::BTreeMap;
use std::time::Duration;

use ibfab_wire::perf::Counter;
use ibfab_wire::smp::{DataVls, PhysicalState, PortState, Priority, SmState};
use ibfab_wire::{Guid, Lid, LinkRate, Mtu, PKey, PortNum};

use crate::Port;

/// What a file says of a fabric beside its graph. Most formats say little or nothing.
///
/// ```
/// use ibfab_wire::smp::PortState;
///
/// let file = r#"
///     0x11 "node1"  4 1[ ] ==( 1X 53.125 Gbps Armed/ LinkUp)==> 0x21  5 1[ ] "node2" (Could be 4X )
///     0x21 "node2"  5 1[ ] ==( 1X 53.125 Gbps Armed/ LinkUp)==> 0x11  4 1[ ] "node1" (Could be 4X )
/// "#;
/// let parsed = ibfab_topo::read(file.as_bytes())?;
/// let facts = parsed.facts.port(parsed.fabric.find_port("node1")?).unwrap();
/// assert_eq!((facts.state, facts.best_rate), (Some(PortState::Armed), "4xHDR".parse().ok()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Facts {
    ports: BTreeMap<(Guid, PortNum), PortFacts>,
    /// The subnet managers, if the tool looked for them.
    pub managers: Option<Vec<SavedManager>>,
    /// The time within which the counters [rose](SavedCounter::rise), if they were read twice.
    pub counter_period: Option<Duration>,
    /// What the tool itself found wrong.
    pub remarks: Vec<Remark>,
}

impl Facts {
    /// What is known of `port`, if anything.
    pub fn port(&self, port: Port<'_>) -> Option<&PortFacts> {
        self.ports.get(&(port.node().guid(), port.number()))
    }

    /// Every port of which anything is known, by node GUID and number.
    pub fn ports(&self) -> impl Iterator<Item = (Guid, PortNum, &PortFacts)> + Clone {
        self.ports.iter().map(|(&(node, number), facts)| (node, number, facts))
    }

    pub(crate) fn port_mut(&mut self, node: Guid, number: PortNum) -> &mut PortFacts {
        self.ports.entry((node, number)).or_default()
    }
}

/// The state and settings of one port, as far as they are known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortFacts {
    /// The logical state.
    pub state: Option<PortState>,
    /// The physical state.
    pub physical_state: Option<PhysicalState>,
    /// The best rate that both ends of its link support.
    pub best_rate: Option<LinkRate>,
    /// The best rate that both ends of its link have enabled.
    pub best_enabled_rate: Option<LinkRate>,
    /// Its NeighborMTU.
    pub mtu: Option<Mtu>,
    /// Its OperationalVLs.
    pub vls: Option<DataVls>,
    /// Where an end port looks for the master.
    pub master_lid: Option<Lid>,
    /// Whether a switch's port drops what arrives with a P_Key that it lacks.
    pub enforces_inbound: bool,
    /// Whether it drops such packets on their way out.
    pub enforces_outbound: bool,
    /// The valid entries of its P_Key table.
    pub p_keys: Option<Vec<PKey>>,
    /// Its counters.
    pub counters: Vec<SavedCounter>,
}

/// One counter of one port, as a tool saved it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SavedCounter {
    /// Which one.
    pub counter: Counter,
    /// Its value, in its own unit.
    pub value: u64,
    /// Whether it has 64 bits. Otherwise it stops at its basic maximum.
    pub is_extended: bool,
    /// By how much it rose within the [period](Facts::counter_period).
    pub rise: Option<u64>,
}

/// A subnet manager, as a tool saved it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SavedManager {
    /// The GUID of its port.
    pub port_guid: Guid,
    /// Its state and priority, or `None` if its port has IsSM set and gave no SMInfo.
    pub role: Option<(SmState, Priority)>,
    /// Its ActCount, or 0 if that was not saved.
    pub act_count: u32,
}

/// A warning or an error of the tool that saved a fabric. Escape its texts before you show them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remark {
    /// Whether the tool calls it an error.
    pub is_error: bool,
    /// The tool's name for its kind, such as `NODE_WRONG_FW_VERSION`.
    pub event: String,
    /// The tool's own words.
    pub summary: String,
    /// The GUID of the node that it is about, or zero.
    pub node: Guid,
    /// The port that it is about, unless it is about the whole node.
    pub port: Option<PortNum>,
}
