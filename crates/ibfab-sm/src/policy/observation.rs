//! The input from which an SM learns the policy in force: the cached subnet, and what the master
//! has told it.

use ibfab_scan::Subnet;
use ibfab_topo::LidCache;
use ibfab_wire::Guid;

use super::SyncMessage;
use super::groups::ListedGroups;
use super::tracked::Observer;
use crate::cached::is_past_init;
use crate::{Setting, Source};

/// All that an SM can see, at one moment, of the policy in force.
#[derive(Clone, Copy)]
pub(crate) struct Observation<'a> {
    pub(crate) subnet: &'a Subnet,
    /// The ports that have been seen on this subnet, now or earlier.
    pub(crate) known: &'a LidCache,
    /// Whether a port's P_Keys count as evidence of this subnet's partitions. Those of ports that a
    /// merge has just brought do not.
    pub(crate) is_representative: &'a dyn Fn(Guid) -> bool,
    /// What an ibfab master says that it has put in force.
    pub(crate) sync_message: Option<&'a SyncMessage>,
    /// The groups that the master lists.
    pub(crate) groups: Option<&'a ListedGroups>,
    pub(crate) is_standby: bool,
    /// No other SM has been master since this one was.
    pub(crate) was_last_master: bool,
}

impl<'a> Observation<'a> {
    /// A master's observation of every port. There is no other master to ask.
    pub(crate) fn of(subnet: &'a Subnet, known: &'a LidCache) -> Self {
        let (sync_message, groups, is_standby, was_last_master) = (None, None, false, false);
        Self {
            subnet,
            known,
            is_representative: &|_| true,
            sync_message,
            groups,
            is_standby,
            was_last_master,
        }
    }

    /// Whether most of the live ports have never been on this SM's subnet, as when its small rack
    /// is connected to a cluster. Their settings are then deliberate, even if they are the
    /// defaults.
    pub(crate) fn is_mostly_unknown(&self) -> bool {
        let live = self.subnet.end_ports().filter(|&(place, _)| is_past_init(self.subnet, place));
        let (known, strangers): (Vec<_>, Vec<_>) =
            live.partition(|(_, port)| self.known.get(port.guid()).is_some());
        !self.known.is_empty() && strangers.len() > known.len()
    }

    pub(super) fn is_chosen(&self, setting: Setting) -> bool {
        self.sync_message.is_some_and(|sync_message| sync_message.chosen.contains(&setting))
    }

    pub(super) fn observer(&self, source: Source, is_deliberate: bool) -> Observer {
        let Self { is_standby, was_last_master, .. } = *self;
        Observer { source, is_deliberate, is_standby, was_last_master }
    }
}
