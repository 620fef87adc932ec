//! The SMInfo Gets and Sets that other SMs, and tools, send to this one.
//!
//! OpenSM accepts another SM only if the answer to its Get holds its own SM_Key, but the Get itself
//! proves nothing about its sender. So the SM_Key is shown only to a sender that proves it has the
//! key already. An ibfab puts a proof into its Get. Any other SM is challenged with a Get, and must
//! show the key in its answer.

use std::time::Duration;

use ibfab_mad::{Address, Destination, Instant, Limits, Transmit, Window};
use ibfab_scan::Subnet;
use ibfab_scan::query::Target;
use ibfab_wire::mad::{Method, Status};
use ibfab_wire::smp::{PortInfo, SmControl, SmInfo, SmState, Smp};
use ibfab_wire::{Guid, Lid, MKey, SmKey};

use super::extension::{PollExtension, proof};
use super::outgoing::{ControlSet, get};
use super::rules::RivalMaster;
use super::{Election, ElectionSignal, SLOW_POLL};
use crate::event::Events;
use crate::{ElectionConfig, Health, RoleCause};

const STREAM: u8 = 9;

/// OpenSM waits 200 ms for its answer.
const CHALLENGE_TIMEOUT: Duration = Duration::from_millis(150);

/// How many challenges may be open. A further Get is dropped, and its sender asks again.
const MOST_CHALLENGES: usize = 16;

/// A Get that waits while its sender is asked for its own SMInfo.
#[derive(Debug)]
pub(super) struct Challenge {
    request: Smp,
    from: Address,
    /// The sender's port is known to have IsSM.
    is_manager: bool,
}

impl Challenge {
    pub(super) fn window() -> Window<Self> {
        let limits = Limits::default().with_per_target(MOST_CHALLENGES).with_retries(0);
        Window::new(limits.with_timeout(CHALLENGE_TIMEOUT), STREAM)
    }
}

/// Where the answer to a request goes. A route that is partly by LID cannot be followed.
fn sender(from: Address, request: &Smp) -> Option<Destination> {
    if !request.is_directed() {
        return from.lid.is_unicast().then_some(Destination::Lid(from.lid));
    }
    let is_wholly_directed = [request.dr_slid(), request.dr_dlid()] == [Lid::PERMISSIVE; 2];
    request.route_back().filter(|_| is_wholly_directed).map(Destination::Route)
}

/// The GUID of the end port at `destination`, by the cached subnet.
fn port_at(subnet: &Subnet, destination: Destination) -> Option<Guid> {
    Some(subnet[subnet.place_of(Target { node: destination, port: None })?].guid())
}

fn local_info(subnet: &Subnet) -> Option<&PortInfo> {
    subnet[subnet.local()?].info()
}

impl Election {
    pub(crate) fn handle_request(
        &mut self,
        now: Instant,
        from: Address,
        request: &Smp,
        subnet: &Subnet,
        events: &mut Events,
    ) {
        // The port's M_Key protects SMInfo as it protects the port's own attributes.
        let level = local_info(subnet)
            .filter(|port| !port.m_key().is_zero() && port.m_key() != request.m_key())
            .map(PortInfo::m_key_protect_bits);
        match (request.method(), level) {
            (Method::Set, None) => self.handle_set(from, request, events),
            (Method::Set, Some(_)) | (_, Some(2..)) => {}
            (_, Some(1)) => self.reply(self.answer(request, false), from),
            _ => self.handle_get(now, from, request, subnet),
        }
    }

    fn answer(&self, request: &Smp, shows_key: bool) -> Smp {
        let mut own = self.sm_info();
        if !shows_key {
            own.set_sm_key(SmKey::ZERO);
        }
        let is_from_other_kind =
            request.method() == Method::Get && PollExtension::of(request).is_none();
        if is_from_other_kind && self.state != SmState::Master && !self.may_succeed_others {
            own.set_state(SmState::NotActive);
        }
        request.response(&own)
    }

    /// Notes that an ibfab master has polled this SM. After a merge that may be the only sign of
    /// it, because that master may have cleared every PortStateChange that showed the new link.
    fn note_master(&mut self, now: Instant, master: Guid) {
        let is_known = self.peers.get(&master).is_some_and(|it| it.is_alive_as(SmState::Master));
        if self.state == SmState::Master && !is_known && self.next_search <= now {
            self.next_search = now + SLOW_POLL;
            match self.peers.get_mut(&master) {
                Some(polled) => polled.mark_stale(self.next_serial),
                None => self.signals.push_back(ElectionSignal::UnknownMaster),
            }
        }
    }

    fn handle_get(&mut self, now: Instant, from: Address, request: &Smp, subnet: &Subnet) {
        let (key, claimed) = (self.config.sm_key, request.data_as::<SmInfo>().guid());
        let is_secret = !key.is_zero() && key != ElectionConfig::default().sm_key;
        if let Some(extension) = PollExtension::of(request) {
            let is_proven = extension.proof == proof(key, claimed, self.guid);
            let mut answer = self.answer(request, is_proven || !is_secret);
            if is_proven {
                self.is_sync_message_wanted = true;
                self.published.add_to(&mut answer, extension.offset);
                self.peers
                    .entry(claimed)
                    .and_modify(|polled| polled.acknowledged = extension.acknowledged);
                if extension.is_master {
                    self.note_master(now, claimed);
                }
            }
            return self.reply(answer, from);
        }
        let Some(sender) = sender(from, request).filter(|_| is_secret) else {
            return self.reply(self.answer(request, !is_secret), from);
        };
        let peer = port_at(subnet, sender).and_then(|guid| self.peers.get(&guid));
        if peer.is_some_and(|it| {
            matches!(it.peer.health, Health::Alive | Health::Stalled) && !it.is_ibfab
        }) {
            self.reply(self.answer(request, true), from);
        } else if self.challenges.len() < MOST_CHALLENGES {
            self.challenges
                .push(0, Challenge { request: *request, from, is_manager: peer.is_some() });
        }
    }

    pub(super) fn send_challenge(
        &mut self,
        now: Instant,
        subnet: &Subnet,
        mad: &mut Vec<u8>,
    ) -> Option<Transmit> {
        let guid = self.guid;
        self.challenges.poll_transmit(now, mad, |challenge, _, mad| {
            // An ibfab answers a Get without a proof at once, and sends no challenge in its turn.
            let smp = get(guid, PollExtension::default());
            let m_key = local_info(subnet).map_or(MKey::ZERO, PortInfo::m_key);
            // The sender gets no M_Key that it has not shown.
            let smp = smp.with_m_key(
                Some(m_key).filter(|&it| it == challenge.request.m_key()).unwrap_or_default(),
            );
            let (smp, to) = sender(challenge.from, &challenge.request)?.aim(smp);
            mad.extend_from_slice(smp.as_bytes());
            Some(to)
        })
    }

    pub(super) fn end_challenge(&mut self, challenge: &Challenge, answer: Option<&Smp>) {
        let has_key =
            answer.is_some_and(|it| it.data_as::<SmInfo>().sm_key() == self.config.sm_key);
        // An SM that is only slow gets no answer, and asks again. An answer without the key would
        // make it ignore this SM.
        if answer.is_some() || !challenge.is_manager {
            self.reply(self.answer(&challenge.request, has_key), challenge.from);
        }
    }

    fn handle_set(&mut self, from: Address, request: &Smp, events: &mut Events) {
        let sender = request.data_as::<SmInfo>();
        let is_trusted = self.config.accepts(sender.sm_key());
        let control = SmControl::from_modifier(request.modifier()).filter(|_| is_trusted);
        let is_done = control.is_some_and(|it| self.apply_control(it, &sender, events));
        let mut answer = self.answer(request, is_trusted);
        answer.set_status(if is_done { Status::OK } else { Status::INVALID_FIELD });
        self.reply(answer, from);
    }

    /// Returns whether the control is legal from that sender, in this state.
    fn apply_control(&mut self, control: SmControl, sender: &SmInfo, events: &mut Events) -> bool {
        use SmState::{Discovering, Master, NotActive, Standby};
        let ordered = RoleCause::OrderedBy(sender.guid());
        match (control, sender.state(), self.state) {
            (SmControl::Acknowledge, Standby, _) => {}
            _ if self.reports_not_active() => return false,
            (SmControl::Handover, Master, Discovering | Standby | Master) => {
                self.take_handover(sender.guid(), events);
            }
            (SmControl::Disable, Master, Standby) => self.enter(NotActive, ordered, events),
            (SmControl::Standby, Master, NotActive) => self.enter(Standby, ordered, events),
            (SmControl::Discover, Master, Standby) => self.enter(Discovering, ordered, events),
            _ => return false,
        }
        true
    }

    fn take_handover(&mut self, sender: Guid, events: &mut Events) {
        self.has_met_master = true;
        // The sender may be about to exit, so it is neither waited for nor handed back to.
        if let Some(polled) = self.peers.get_mut(&sender) {
            polled.mark_stale(self.next_serial);
            (polled.peer.state, polled.is_stale) = (SmState::NotActive, false);
        }
        self.controls.push(0, ControlSet { peer: sender, what: SmControl::Acknowledge });
        match self.state {
            SmState::Standby => {
                self.enter(SmState::Master, RoleCause::HandoverFrom(sender), events)
            }
            SmState::Master => {
                (self.rival_master, self.displaced) = (RivalMaster::HandedOver, Some(sender))
            }
            _ => {}
        }
    }
}
