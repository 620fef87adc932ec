//! What is known of another SM on the subnet.

use std::fmt;

use ibfab_topo::PortLabel;
use ibfab_wire::smp::{Priority, SmState};
use ibfab_wire::{Guid, Lid};

/// Another SM on the subnet, as its SMInfo shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Peer {
    /// The GUID of its port.
    pub guid: Guid,
    /// Its port. Port 0 means that it runs inside a switch.
    pub port: PortLabel,
    /// The LID of its port.
    pub lid: Lid,
    /// Its priority, as last heard.
    pub priority: Priority,
    /// Its state, as last heard.
    pub state: SmState,
    /// Whether it counts in the election.
    pub health: Health,
}

impl Peer {
    /// Whether it last answered as the master, and has not stopped answering since.
    pub(crate) fn is_live_master(&self) -> bool {
        self.state == SmState::Master && self.health != Health::Dead
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { guid, port, lid, priority, state, health } = self;
        let home = if port.number().get() == 0 { "inside the switch" } else { "at" };
        write!(f, "subnet manager {guid} {home} {port}, LID {lid}")?;
        match health {
            Health::Unheard => f.write_str(", has not answered yet"),
            Health::Dead => f.write_str(", does not answer"),
            Health::Alive => write!(f, ", priority {priority}, is {state}"),
            Health::Stalled => write!(f, ", priority {priority}, is {state} but makes no progress"),
            Health::Foreign => write!(
                f,
                ", priority {priority}, is {state} with another SM_Key, or hides it behind another \
                 M_Key; stop it, or give both managers the same keys"
            ),
        }
    }
}

/// Whether another SM counts in the election.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Health {
    /// It has not answered yet.
    Unheard,
    /// It answers, so it counts.
    Alive,
    /// It has stopped answering, by every route.
    Dead,
    /// It answers as master, but its ActCount stands still.
    Stalled,
    /// It answers with another SM_Key.
    Foreign,
}
