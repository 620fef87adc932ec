//! What a subnet manager tells the program that runs it.

use std::collections::VecDeque;
use std::fmt;

use ibfab_scan::{Change, Register};
use ibfab_topo::PortLabel;
use ibfab_wire::smp::SmState;
use ibfab_wire::{Guid, Lid};

use crate::{Hold, Peer, Phase, SweepReport, Warning};

pub(crate) type Events = VecDeque<Event>;

/// Something that happened. Each displays as a line for a log, which never holds a key.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// This SM's state has changed.
    #[non_exhaustive]
    RoleChanged {
        /// The new state.
        state: SmState,
        /// Why.
        cause: RoleCause,
    },
    /// Another SM was found, or its state, priority or health has changed.
    Peer(Peer),
    /// A sweep has reached this phase.
    Phase(Phase),
    /// The subnet has changed. What the first discovery finds is not reported one by one.
    Change(Change),
    /// A node sent a trap. Those beyond a few a second are only counted.
    #[doc(alias("Notice", "Trap 128"))]
    #[non_exhaustive]
    Trap {
        /// The trap's number, or for a vendor's trap its device id.
        number: u16,
        /// What it means, if it is a standard trap.
        meaning: Option<String>,
        /// The LID of the sender.
        lid: Lid,
        /// The sender, if it is known.
        sender: Option<PortLabel>,
    },
    /// A link is now kept out of the routes.
    Held(Hold),
    /// A link may carry traffic again.
    Released(Hold),
    /// A dry run would have written an attribute.
    #[non_exhaustive]
    WouldWrite {
        /// The port.
        port: PortLabel,
        /// The attribute.
        register: Register,
        /// The fields that would change, as `name old -> new`. Empty for tables.
        fields: Vec<String>,
    },
    /// A master has determined its policy, or the policy has changed. A sweep is about to put it in
    /// force.
    #[non_exhaustive]
    Policy {
        /// Its [generation](crate::Policy::generation).
        generation: u64,
        /// Where its parts came from, in a sentence.
        sources: String,
    },
    /// The SM asks for [`handle_config`](crate::SubnetManager::handle_config), as the program [has
    /// offered](crate::SubnetManager::offer_to_reread_config). It waits a second at most.
    ConfigWanted,
    /// A sweep that had something to do has ended.
    Swept(Box<SweepReport>),
    /// Something needs an operator's attention.
    Warning(Warning),
    /// The SM has finished, and does nothing more.
    Stopped,
    /// The performance manager (PerfMgr) has found something in the port counters.
    Health(ibfab_health::Event),
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RoleChanged { state, cause } => write!(f, "now {state}: {cause}"),
            Self::Peer(peer) => peer.fmt(f),
            Self::Phase(phase) => phase.fmt(f),
            Self::Change(change) => change.fmt(f),
            Self::Trap { number, meaning, lid, sender } => {
                write!(f, "trap {number} from LID {lid}")?;
                sender.iter().try_for_each(|sender| write!(f, ", {sender}"))?;
                meaning.iter().try_for_each(|meaning| write!(f, ": {meaning}"))
            }
            Self::Held(hold) => write!(f, "holding {hold}"),
            Self::Released(Hold { ends: [near, far], .. }) => write!(f, "released {near} to {far}"),
            Self::WouldWrite { port, register, fields } => {
                write!(f, "would write {register} of {port}")?;
                if fields.is_empty() { Ok(()) } else { write!(f, ": {}", fields.join(", ")) }
            }
            Self::Policy { sources, .. } => write!(f, "policy {sources}"),
            Self::ConfigWanted => f.write_str("reading the configuration again"),
            Self::Swept(report) => report.fmt(f),
            Self::Warning(warning) => warning.fmt(f),
            Self::Stopped => f.write_str("stopped"),
            Self::Health(event) => event.fmt(f),
        }
    }
}

/// Why an SM changed its state. The GUIDs are those of other SMs' ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RoleCause {
    /// This SM has just started.
    Started,
    /// No master answers, and no better SM is about to become one.
    NoMaster,
    /// The SM with this GUID is the master.
    MasterFound(Guid),
    /// The SM with this GUID ranks higher, and is expected to become the master.
    Outranked(Guid),
    /// This master has gone, stepped down, or stopped answering.
    MasterLost(Guid),
    /// This master answers, but its ActCount stands still.
    MasterStalled(Guid),
    /// This master handed the subnet over.
    #[doc(alias = "handover")]
    HandoverFrom(Guid),
    /// The subnet was handed over to this SM.
    HandoverTo(Guid),
    /// This master asked for the change.
    OrderedBy(Guid),
    /// This SM is shutting down.
    Stopping,
    /// The SM with this GUID has another SM_Key, and is the master that the ports name.
    ForeignMaster(Guid),
}

impl fmt::Display for RoleCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started => f.write_str("started"),
            Self::NoMaster => f.write_str("the subnet has no master"),
            Self::MasterFound(guid) => write!(f, "{guid} is the master"),
            Self::Outranked(guid) => write!(f, "{guid} ranks higher"),
            Self::MasterLost(guid) => write!(f, "the master {guid} is gone"),
            Self::MasterStalled(guid) => write!(f, "the master {guid} makes no progress"),
            Self::HandoverFrom(guid) => write!(f, "{guid} handed over"),
            Self::HandoverTo(guid) => write!(f, "handed over to {guid}"),
            Self::OrderedBy(guid) => write!(f, "ordered by {guid}"),
            Self::Stopping => f.write_str("stopping"),
            Self::ForeignMaster(guid) => write!(
                f,
                "the ports name {guid} as their master, and it has another SM_Key; nothing is \
                 written while it lives, so stop it or give this manager its sm_key and m_key"
            ),
        }
    }
}
