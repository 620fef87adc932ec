//! The refusals that the SA reports to the program that runs it.

use std::collections::{HashSet, VecDeque};
use std::fmt;

use ibfab_topo::PortLabel;
use ibfab_wire::sa::Rate;
use ibfab_wire::{Gid, Lid, Mtu};

/// A refusal that someone should look into. It prints as a sentence for a log.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Event {
    /// A port could not join a group, because its link is too slow or its packets too small.
    #[non_exhaustive]
    JoinRefused {
        /// The port.
        port: PortLabel,
        /// The rate of its link.
        link_rate: Rate,
        /// The MTU of its link.
        link_mtu: Mtu,
        /// The group.
        group: Gid,
        /// The rate of the group.
        group_rate: Rate,
        /// The MTU of the group.
        group_mtu: Mtu,
    },
    /// A port could not join a group, because a switch that its packets must pass has too small an
    /// MFT.
    #[non_exhaustive]
    Undeliverable {
        /// The port.
        port: PortLabel,
        /// The group's LID.
        mlid: Lid,
    },
    /// Members no longer get their groups' packets, because the way to them now leads through a
    /// switch with too small an MFT. They get them again once there is another.
    #[non_exhaustive]
    CutOff {
        /// How many memberships that concerns.
        memberships: usize,
        /// One of the members.
        port: PortLabel,
        /// The LID of its group.
        mlid: Lid,
    },
    /// A group could not be made, because every MLID that the switches have is taken.
    #[non_exhaustive]
    OutOfMulticastLids {
        /// How many they have.
        capacity: usize,
    },
    /// A port asked for more than its [quota](crate::Quotas).
    #[non_exhaustive]
    OverQuota {
        /// The port.
        port: PortLabel,
        /// What it has too many of.
        what: &'static str,
    },
    /// A port sent a key that is neither zero nor the right one, and got no answer.
    WrongKey(PortLabel),
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::JoinRefused { port, link_rate, link_mtu, group, group_rate, group_mtu } => {
                write!(
                    f,
                    "{port} cannot join group {group}: its link runs at {link_rate} with MTU {link_mtu}, \
                 and the group needs {group_rate} with MTU {group_mtu}; check its cable, or lower \
                 the group's rate or MTU"
                )
            }
            Self::Undeliverable { port, mlid } => write!(
                f,
                "{port} cannot join the group with LID {mlid:#x}: every way to it leads through a \
                 switch whose MFT is too small for that LID; replace that switch"
            ),
            Self::CutOff { memberships, port, mlid } => write!(
                f,
                "{memberships} multicast membership(s) get no packets, such as that of {port} in the \
                 group with LID {mlid:#x}: every way leads through a switch whose MFT is too small \
                 for that LID; replace that switch"
            ),
            Self::OutOfMulticastLids { capacity } => {
                write!(f, "all {capacity} multicast LIDs are taken, so new groups are refused")
            }
            Self::OverQuota { port, what } => {
                write!(f, "{port} has too many {what}, so it is refused more")
            }
            Self::WrongKey(port) => write!(f, "{port} sent a wrong SA key, and is not answered"),
        }
    }
}

/// Events that wait to be polled. Hosts retry for ever, so each is told only once.
#[derive(Debug, Default)]
pub(crate) struct Events {
    waiting: VecDeque<Event>,
    reported: HashSet<Event>,
}

impl Events {
    const MOST_BETWEEN_UPDATES: usize = 1024;

    pub(crate) fn push(&mut self, event: Event) {
        let has_room = self.reported.len().max(self.waiting.len()) < Self::MOST_BETWEEN_UPDATES;
        if has_room && self.reported.insert(event.clone()) {
            self.waiting.push_back(event);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<Event> {
        self.waiting.pop_front()
    }

    /// Lets each event be reported once more, because the subnet has changed.
    pub(crate) fn forget_reported(&mut self) {
        self.reported.clear();
    }
}
