//! Traps, which an Active end port sends to its master SM until that represses them.

use std::collections::BTreeMap;
use std::time::Duration;

use ibfab_topo::PortId;
use ibfab_wire::Lid;
use ibfab_wire::mad::duration_of;
use ibfab_wire::smp::{ChangeFlags, LocalChanges, Notice, PortState, Smp, Trap};

use crate::Simulator;
use crate::event::Event;
use crate::packet::{Envelope, Packet};

/// Traps repeat once a SubnetTimeOut, but never faster than this.
const SHORTEST_REPEAT: Duration = Duration::from_millis(100);

/// Each port's traps that are not yet repressed: the latest of each number.
#[derive(Debug, Default)]
pub(crate) struct Traps {
    pending: BTreeMap<PortId, Vec<(u64, Notice)>>,
    last_tid: u32,
}

impl Traps {
    pub(super) fn repress(&mut self, port: PortId, tid: u64) {
        if let Some(pending) = self.pending.get_mut(&port) {
            pending.retain(|&(own, _)| own != tid);
        }
    }

    pub(crate) fn forget(&mut self, port: PortId) {
        self.pending.remove(&port);
    }

    pub(crate) fn renumber(&mut self, new_id: impl Fn(PortId) -> PortId) {
        let pending = std::mem::take(&mut self.pending).into_iter();
        self.pending = pending.map(|(port, traps)| (new_id(port), traps)).collect();
    }

    fn add(&mut self, port: PortId, notice: Notice) -> u64 {
        self.last_tid = self.last_tid.wrapping_add(1);
        let pending = self.pending.entry(port).or_default();
        pending.retain(|(_, older)| older.trap_number() != notice.trap_number());
        pending.push((self.last_tid.into(), notice));
        self.last_tid.into()
    }

    fn get(&self, port: PortId, tid: u64) -> Option<Notice> {
        self.pending.get(&port)?.iter().find(|(own, _)| *own == tid).map(|&(_, notice)| notice)
    }
}

impl Simulator {
    /// Has the end port of `port` send `trap`, if it has a LID and knows its master's.
    ///
    /// It repeats until the master represses it, or the port raises another of the same number.
    pub fn raise_trap(&mut self, port: PortId, trap: Trap) {
        let producer = self.devices.node_of(port).info.node_type().into();
        self.raise_notice(port, Notice::new(trap, producer, Lid::UNASSIGNED));
    }

    /// [`raise_trap`](Self::raise_trap) for any notice, such as a vendor's. The port's LID becomes
    /// its IssuerLID.
    pub fn raise_notice(&mut self, port: PortId, notice: Notice) {
        let port = self.devices.end_port(port);
        let info = &self.devices[port].info;
        if info.lid().is_unicast() && info.master_sm_lid().is_unicast() {
            let tid = self.traps.add(port, notice);
            self.event_queue
                .schedule(self.now + self.options.service_time, Event::SendTrap { port, tid });
        }
    }

    /// Trap 144: the capabilities have changed, or something else that `changes` names.
    pub(crate) fn raise_local_changes(&mut self, port: PortId, changes: ChangeFlags) {
        let info = &self.devices[port].info;
        let details = *LocalChanges::default()
            .set_lid(info.lid())
            .set_capability_mask(info.capability_mask())
            .set_capability_mask2(info.capability_mask2())
            .set_other_changes(!changes.is_empty())
            .set_changes(changes);
        self.raise_trap(port, Trap::LocalChanges(details));
    }

    pub(crate) fn send_trap(&mut self, port: PortId, tid: u64) {
        let Some(mut notice) = self.traps.get(port, tid) else { return };
        let info = self.devices[port].info;
        let smp = Smp::trap(notice.set_issuer_lid(info.lid())).with_tid(tid);
        // A trap for a manager inside the same switch crosses no link, and gets no source LID.
        let is_internal =
            self.devices[port].kind.is_port_0() && self.devices[port].owns(info.master_sm_lid());
        let source = if is_internal { Lid::UNASSIGNED } else { info.lid() };
        if info.state() == PortState::Active {
            let envelope = Envelope::smp(source, info.master_sm_lid());
            let packet = Packet { mad: self.buffers.copy_of(smp.as_bytes()), envelope };
            self.stats.traps += 1;
            self.transmit(port, packet, self.now);
        }

        let repeat = duration_of(info.subnet_timeout()).max(SHORTEST_REPEAT);
        self.event_queue.schedule(self.now + repeat, Event::SendTrap { port, tid });
    }
}
