//! The SMInfo Gets (polls) and Sets (HANDOVER, ACKNOWLEDGE) that this SM sends to the others, and
//! the handling of their answers.

use std::time::Duration;

use ibfab_mad::{Address, Destination, Instant, Received, Transmit};
use ibfab_scan::Subnet;
use ibfab_wire::mad::Status;
use ibfab_wire::smp::{
    ChangeFlags, LocalChanges, Notice, PortInfo, Producer, SmControl, SmInfo, SmState, Smp, Trap,
};
use ibfab_wire::{Guid, Lid, MKey};

use super::Election;
use super::extension::{PollExtension, SyncVersion, proof};
use super::polled_peer::PollRoute;
use crate::event::Events;
use crate::{Event, Health};

const TRAP_144_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Poll {
    pub(super) peer: Guid,
    pub(super) route: PollRoute,
    pub(super) serial: u64,
    /// How many polls before this one are unanswered.
    pub(super) turn: u32,
    /// The M_Key that the poll was sent with.
    pub(super) m_key: MKey,
}

/// A Set of SMInfo whose modifier asks the receiver for a change of state.
#[derive(Debug)]
pub(super) struct ControlSet {
    pub(super) peer: Guid,
    pub(super) what: SmControl,
}

impl Election {
    pub(crate) fn sm_info(&self) -> SmInfo {
        *SmInfo::default()
            .set_guid(self.guid)
            .set_sm_key(self.config.sm_key)
            .set_act_count(self.act_count)
            .set_priority(self.config.priority)
            .set_state(if self.reports_not_active() { SmState::NotActive } else { self.state })
    }

    /// Whether SMInfo shows this SM as Not Active, so that the others neither count on it nor hand
    /// the subnet to it.
    pub(super) fn reports_not_active(&self) -> bool {
        self.is_leaving || (self.is_single_sweep && self.state != SmState::Master)
    }

    pub(crate) fn poll_transmit(
        &mut self,
        now: Instant,
        subnet: &Subnet,
        m_key: MKey,
        mad: &mut Vec<u8>,
    ) -> Option<Transmit> {
        if let Some((smp, to)) = self.outbox.pop_front() {
            mad.clear();
            mad.extend_from_slice(smp.as_bytes());
            return Some(Transmit::response(to));
        }
        if let Some(trap) = self.next_trap_144(subnet) {
            self.outbox.push_back(trap);
            return self.poll_transmit(now, subnet, m_key, mad);
        }
        let mut own = self.sm_info();
        let last_lid = |guid| self.peers.get(&guid).map_or(Lid::UNASSIGNED, |it| it.peer.lid);
        let proven = |guid| self.peers.get(&guid).map_or(MKey::ZERO, |it| it.proven_m_key);
        let read = |guid| subnet.port_by_guid(guid).map_or(MKey::ZERO, |it| subnet[it].m_key());
        let control = self.controls.poll_transmit(now, mad, |control, attempt, mad| {
            // The receiver checks the sender's state, so the Set carries the state that this SM had
            // when it decided.
            let is_handover = control.what == SmControl::Handover;
            own.set_state(if is_handover { SmState::Master } else { SmState::Standby });
            let route = if attempt % 2 == 0 { PollRoute::Shortest } else { PollRoute::Disjoint };
            // A Get may pass with any key, so a key that polls have proven may still fail a Set.
            let key = in_turn([read(control.peer), m_key, proven(control.peer)], attempt.into());
            let smp = Smp::set(&own, control.what.modifier()).with_m_key(key);
            write(subnet, control.peer, last_lid(control.peer), route, smp, mad)
        });
        let (guid, sm_key, acknowledged) =
            (self.guid, self.config.sm_key, self.download.acknowledged);
        let is_master = self.state == SmState::Master;
        let ask = |peer, offset| {
            get(
                guid,
                PollExtension { proof: proof(sm_key, guid, peer), offset, acknowledged, is_master },
            )
        };
        let poll = || {
            self.polls.poll_transmit(now, mad, |poll, _, mad| {
                poll.m_key = in_turn([proven(poll.peer), m_key, read(poll.peer)], poll.turn);
                let smp = ask(poll.peer, 0).with_m_key(poll.m_key);
                write(subnet, poll.peer, last_lid(poll.peer), poll.route, smp, mad)
            })
        };
        let transmit = control.or_else(poll).or_else(|| {
            self.download.chunks.poll_transmit(now, mad, |chunk, _, mad| {
                let smp = ask(chunk.master, chunk.offset).with_m_key(proven(chunk.master));
                write(subnet, chunk.master, last_lid(chunk.master), PollRoute::Shortest, smp, mad)
            })
        });
        transmit.or_else(|| self.send_challenge(now, subnet, mad))
    }

    /// Takes what may be the answer to one of this SM's Gets or Sets of SMInfo.
    pub(crate) fn handle_reply(
        &mut self,
        now: Instant,
        received: Received,
        mad: &[u8],
        events: &mut Events,
    ) {
        let answer = || Smp::parse(mad).ok().filter(|smp| smp.status().is_ok());
        if let Some(poll) = self.polls.handle_mad(received, mad) {
            // A port whose SM has gone answers with an error, and its LID may have moved on.
            let info = answer().map(Smp::data_as::<SmInfo>).filter(|info| info.guid() == poll.peer);
            // Only a directed route (DR) proves a refusal: a LID-routed poll may have reached some
            // other port.
            let is_refusal =
                |smp: &Smp| smp.is_directed() && smp.status() == Status::UNSUPPORTED_ATTRIBUTE;
            if matches!(received, Received::From(_)) && Smp::parse(mad).is_ok_and(is_refusal) {
                self.peers.entry(poll.peer).and_modify(|polled| polled.is_refused = true);
            }
            if let (Some(info), Some(polled)) = (info, self.peers.get_mut(&poll.peer)) {
                let earlier = (polled.peer.state, polled.peer.priority, polled.peer.health);
                polled.record_answer(now, poll.serial, &info, &self.config);
                if !info.sm_key().is_zero() || self.config.sm_key.is_zero() {
                    polled.proven_m_key = poll.m_key;
                }
                let version = answer().and_then(SyncVersion::in_answer).map(|(version, _)| version);
                if self.config.accepts(info.sm_key()) {
                    polled.is_ibfab = version.is_some();
                }
                let is_followed = self.followed_master.is_some_and(|(guid, _)| guid == poll.peer);
                if let Some(version) = version.filter(|_| is_followed && polled.is_ibfab) {
                    self.download.follow(poll.peer, version);
                }
                self.has_met_master |= info.state() == SmState::Master;
                if earlier != (polled.peer.state, polled.peer.priority, polled.peer.health) {
                    events.push_back(Event::Peer(polled.peer.clone()));
                }
            }
        } else if let Some(control) = self.controls.handle_mad(received, mad) {
            match answer() {
                Some(_) if control.what == SmControl::Handover => self.repoll_all(),
                Some(_) => {}
                None => self.control_failed(now, &control, events),
            }
        } else if let Some(chunk) = self.download.chunks.handle_mad(received, mad) {
            self.download.take_answer(chunk, answer());
        } else if let Some(challenge) = self.challenges.handle_mad(received, mad) {
            self.end_challenge(&challenge, answer());
        }
        self.collect_failures(now, events);
    }

    pub(super) fn collect_failures(&mut self, now: Instant, events: &mut Events) {
        while self.polls.poll_failed().is_some() {}
        if self.download.chunks.poll_failed().is_some() {
            self.download.stop();
        }
        while let Some(challenge) = self.challenges.poll_failed() {
            self.end_challenge(&challenge, None);
        }
        while let Some(control) = self.controls.poll_failed() {
            self.control_failed(now, &control, events);
        }
    }

    fn control_failed(&mut self, now: Instant, control: &ControlSet, events: &mut Events) {
        if self.is_leaving && control.what == SmControl::Handover {
            self.find_successor(now, events);
        }
    }

    /// Has a Trap 144 sent to a lower-ranked master, because OpenSM looks for other SMs only when
    /// it gets a trap.
    pub(super) fn schedule_trap_144(&mut self, now: Instant, master: Guid) {
        if let Some(polled) = self.peers.get_mut(&master)
            && polled.next_trap_144 <= now
        {
            polled.next_trap_144 = now + TRAP_144_INTERVAL;
            self.trap_144_target = Some(master);
        }
    }

    fn next_trap_144(&mut self, subnet: &Subnet) -> Option<(Smp, Address)> {
        let master = &self.peers.get(&self.trap_144_target.take()?)?.peer;
        let local = subnet.local()?;
        let info = subnet[local].info()?;
        if !(info.lid().is_unicast() && master.lid.is_unicast() && master.health == Health::Alive) {
            return None;
        }
        let changes = *LocalChanges::default()
            .set_lid(info.lid())
            .set_capability_mask(info.capability_mask())
            .set_other_changes(true)
            .set_changes(ChangeFlags::SM_PRIORITY);
        let producer = Producer::from(subnet[local.device].info().node_type());
        let notice = Notice::new(Trap::LocalChanges(changes), producer, info.lid());
        Some((Smp::trap(&notice).with_tid(self.next_serial + 1), Address::smp(master.lid)))
    }
}

/// A Get of another SM's SMInfo, from the port with this GUID.
pub(super) fn get(sender: Guid, extension: PollExtension) -> Smp {
    let mut smp = Smp::get::<SmInfo>(0);
    // OpenSM before 3.3.21 shows its SM_Key only to a Get that says it is a master's.
    smp.set_attribute(SmInfo::default().set_guid(sender).set_state(SmState::Master));
    extension.add_to(&mut smp);
    smp
}

/// The M_Key for one attempt. While the key is being changed, another SM's port may have the key
/// that was last read, the configured key, or an earlier one. So each attempt tries the next.
fn in_turn(keys: [MKey; 3], attempt: u32) -> MKey {
    let mut distinct = Vec::new();
    for key in keys {
        if !key.is_zero() && !distinct.contains(&key) {
            distinct.push(key);
        }
    }
    (attempt as usize).checked_rem(distinct.len()).map_or(MKey::ZERO, |index| distinct[index])
}

/// Encodes an SMP for another SM. If the route that is asked for does not exist, it takes the
/// shortest directed route. If the scanner has lost sight of that SM, it goes by LID.
fn write(
    subnet: &Subnet,
    peer: Guid,
    last_lid: Lid,
    route: PollRoute,
    smp: Smp,
    mad: &mut Vec<u8>,
) -> Option<Address> {
    let place = subnet.port_by_guid(peer);
    let by_lid = || {
        let lid = place.and_then(|place| subnet[place].info()).map_or(last_lid, PortInfo::lid);
        let own_lid = subnet[subnet.local()?].info()?.lid();
        (own_lid.is_unicast() && lid.is_unicast()).then_some(Destination::Lid(lid))
    };
    let other_route = match (route, place) {
        (PollRoute::ByLid, _) | (_, None) => by_lid(),
        (PollRoute::Disjoint, Some(place)) => subnet.second_route_to(place).map(Destination::Route),
        (PollRoute::Shortest, _) => None,
    };
    let destination = other_route.or_else(|| subnet.route_to(place?).map(Destination::Route))?;
    let (smp, to) = destination.aim(smp);
    mad.extend_from_slice(smp.as_bytes());
    Some(to)
}
