//! The M_Key, which keeps other SMs out, and its lease, which lets them in once the key's owner has
//! gone.

use std::collections::BTreeMap;
use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_topo::PortId;
use ibfab_wire::Lid;
use ibfab_wire::mad::Method;
use ibfab_wire::smp::{BadMKey, Smp, Trap};

use crate::Simulator;
use crate::event::Event;

/// At this protection level, a Get without the key succeeds but does not show the key.
const HIDDEN: u8 = 1;

/// When each running lease ends. One runs from a wrong key until the next right one.
#[derive(Debug, Default)]
pub(crate) struct Leases(BTreeMap<PortId, Instant>);

impl Leases {
    pub(crate) fn renumber(&mut self, new_id: impl Fn(PortId) -> PortId) {
        self.0 = self.0.iter().map(|(&port, &end)| (new_id(port), end)).collect();
    }

    pub(crate) fn cancel(&mut self, port: PortId) {
        self.0.remove(&port);
    }
}

impl Simulator {
    /// Whether the SMP may pass. One that may not gets no answer at all.
    pub(super) fn check_m_key(&mut self, entry: PortId, smp: &Smp, sender: Lid) -> bool {
        let port = self.devices.end_port(entry);
        let info = &mut self.devices[port].info;
        if info.m_key().is_zero() || info.m_key() == smp.m_key() {
            self.leases.cancel(port);
            return true;
        }
        if smp.method() == Method::Get && info.m_key_protect_bits() <= HIDDEN {
            return true;
        }
        info.set_m_key_violations(info.m_key_violations().saturating_add(1));
        // A period of zero means for ever.
        let lease = Duration::from_secs(info.m_key_lease_period().into());
        if !lease.is_zero() && !self.leases.0.contains_key(&port) {
            self.leases.0.insert(port, self.now + lease);
            self.event_queue.schedule(self.now + lease, Event::LeaseEnd(port));
        }
        self.raise_trap(port, Trap::BadMKey(describe(smp, sender)));
        false
    }

    pub(super) fn hides_m_key(&self, entry: PortId, smp: &Smp) -> bool {
        let info = &self.devices[self.devices.end_port(entry)].info;
        info.m_key_protect_bits() == HIDDEN && info.m_key() != smp.m_key()
    }

    /// The key stays, but anyone may now read it.
    pub(crate) fn end_lease(&mut self, port: PortId) {
        if self.leases.0.get(&port) == Some(&self.now) {
            self.leases.cancel(port);
            self.devices[port].info.set_m_key_protect_bits(0);
        }
    }
}

fn describe(smp: &Smp, sender: Lid) -> BadMKey {
    let mut details = *BadMKey::default()
        .set_lid(sender)
        .set_method(smp.method())
        .set_attribute_id(smp.attribute_id())
        .set_modifier(smp.modifier())
        .set_m_key(smp.m_key());
    if smp.is_directed() {
        let path = smp.return_path();
        let kept = std::array::from_fn(|hop| path[hop]);
        details
            .set_directed(true)
            .set_dr_slid(smp.dr_slid())
            .set_hop_count(smp.hop_count())
            .set_return_path(kept)
            .set_path_truncated(usize::from(smp.hop_count()) >= kept.len());
    }
    details
}
