//! The SM as a [`Protocol`]: it dispatches each MAD that arrives, and chooses the next MAD to send.

use std::time::Duration;

use ibfab_mad::{Address, Instant, Protocol, Received, Transmit};
use ibfab_wire::mad::{Class, MadHeader, Method, Status};
use ibfab_wire::sa::SmInfoRecord;
use ibfab_wire::smp::{Notice, PortInfo, SmInfo, SmState, Smp, Trap};
use ibfab_wire::{Layout, Lid};

use super::SubnetManager;
use super::role::Role;
use crate::shared_state::SharedState;

impl Protocol for SubnetManager {
    fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        let Ok(header) = MadHeader::view(mad) else { return };
        let Self { shared, election, role, .. } = self;
        match (received, Smp::parse(mad)) {
            _ if header.class() == Class::SubnetAdministration => {
                self.handle_sa_mad(now, received, mad);
            }
            _ if header.class() == Class::Performance => {
                let master = role.master_mut().into_iter();
                master
                    .for_each(|master| master.link_health.perf_mgr.handle_mad(now, received, mad));
            }
            (Received::From(from), Ok(request)) if !header.is_response() => {
                self.handle_request(now, from, request);
            }
            _ if header.carries::<SmInfo>() => {
                election.handle_reply(now, received, mad, &mut shared.events);
            }
            _ => {
                let master = role.master_mut();
                if !master.is_some_and(|it| it.sweeper.handle_reply(received, mad, shared)) {
                    shared.scanner.handle_mad(now, received, mad);
                }
            }
        }
        self.advance(now);
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.election.handle_timeout(now, &mut self.shared.events);
        match &mut self.role {
            Role::Master(master) => {
                master.sweeper.handle_timeout(now, &mut self.shared);
                master.link_health.perf_mgr.handle_timeout(now);
            }
            Role::Standby(standby) => standby.group_query.handle_timeout(now),
            Role::Discovering(_) => {}
        }
        self.shared.scanner.handle_timeout(now);
        self.advance(now);
    }

    fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        if self.is_stopped {
            return None;
        }
        let (was_busy, may_write) = (self.is_busy(), self.may_write());
        let Self { shared, election, role, .. } = self;
        let m_key = shared.policy.protection().m_key;
        let transmit =
            election.poll_transmit(now, shared.subnet(), m_key, mad).or_else(|| match role {
                Role::Master(master) => master.sweeper.poll_transmit(now, may_write, shared, mad),
                Role::Standby(standby) => (shared.scanner.poll_transmit(now, mad))
                    .or_else(|| standby.group_query.poll_transmit(now, shared.subnet(), mad)),
                Role::Discovering(_) => shared.scanner.poll_transmit(now, mad),
            });
        // Requests that have no route end here, with no input to follow.
        if transmit.is_none() && ((was_busy && !self.is_busy()) || self.election.has_left()) {
            self.advance(now);
            return self.poll_transmit(now, mad);
        }
        transmit.or_else(|| {
            let has_turn = self.may_run_perf_mgr();
            self.role
                .master_mut()
                .filter(|_| has_turn)?
                .link_health
                .perf_mgr
                .poll_transmit(now, mad)
        })
    }

    fn poll_timeout(&self) -> Option<Instant> {
        if self.is_stopped {
            return None;
        }
        let Self { shared, election, last_input, .. } = self;
        let is_resting = !self.is_busy() && !self.is_sweeping() && !election.is_leaving();
        let triggers = |is_master| shared.triggers.poll_timeout(&shared.config.sweeps, is_master);
        let of_role = match &self.role {
            Role::Discovering(it) => triggers(false).filter(|_| is_resting && it.awaits_link()),
            Role::Standby(_) if election.is_leaving() => None,
            Role::Standby(standby) => earliest([
                earliest([triggers(false), standby.poll_timeout()]).filter(|_| is_resting),
                standby.group_query.poll_timeout(),
            ]),
            Role::Master(master) => {
                let (sweeper, may_write) = (&master.sweeper, self.may_write());
                let at_rest =
                    [triggers(true), shared.holds.next_expiry(), sweeper.registrations_due()];
                // A master that has peers wakes often, so that it can tell when it has been paused.
                let tick = *last_input + shared.config.election.dead_after / 4;
                // A master that is routing wakes to raise its ActCount, which a watchdog reads too.
                let is_routing = sweeper.is_routing_in_time(*last_input);
                earliest([
                    earliest(at_rest).filter(|_| is_resting && may_write),
                    master.poll_timeout().filter(|_| may_write),
                    sweeper.fast_reroute_timeout(*last_input, shared).filter(|_| may_write),
                    sweeper.poll_timeout(may_write && !self.is_busy()),
                    master.link_health.perf_mgr.poll_timeout().filter(|_| self.may_run_perf_mgr()),
                    self.peers().next().map(|_| tick),
                    is_routing.then(|| *last_input + Duration::from_secs(1)),
                ])
            }
        };
        earliest([of_role, election.poll_timeout(), shared.scanner.poll_timeout()])
    }
}

fn earliest<const N: usize>(deadlines: [Option<Instant>; N]) -> Option<Instant> {
    deadlines.into_iter().flatten().min()
}

impl SubnetManager {
    fn handle_sa_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        match &mut self.role {
            Role::Master(master) => {
                let sa = &mut master.sweeper.sa;
                if MadHeader::view(mad).is_ok_and(MadHeader::carries::<SmInfoRecord>) {
                    sa.list_managers(self.election.sm_info(), self.election.peers());
                }
                sa.handle_mad(now, received, mad, &mut self.shared.events);
            }
            Role::Standby(standby) => standby.group_query.handle_mad(now, received, mad),
            Role::Discovering(_) => {}
        }
    }

    fn handle_request(&mut self, now: Instant, from: Address, request: &Smp) {
        match request.method() {
            Method::Get | Method::Set if request.carries::<SmInfo>() => {
                let SharedState { scanner, events, .. } = &mut self.shared;
                self.election.handle_request(now, from, request, scanner.subnet(), events);
            }
            Method::Get | Method::Set => {
                self.election
                    .reply(request.response_with_status(Status::UNSUPPORTED_ATTRIBUTE), from);
            }
            Method::Trap if request.carries::<Notice>() => self.handle_trap(now, from, request),
            _ => {}
        }
    }

    /// Answers a trap with a TrapRepress, notes what to read because of it, and gives it to the SA
    /// for its subscribers. Only the master does so, so that a node repeats its trap until the
    /// master has heard it.
    fn handle_trap(&mut self, now: Instant, mut from: Address, trap: &Smp) {
        let is_master = self.state() == SmState::Master;
        let Some(master) = self.role.master_mut().filter(|_| is_master) else { return };
        let SharedState { scanner, triggers, config, policy, events, .. } = &mut self.shared;
        let (subnet, notice) = (scanner.subnet(), trap.data_as::<Notice>());
        // The traps of the SM's own node may come with no source LID.
        if from.lid == Lid::UNASSIGNED {
            let local = subnet.local().and_then(|local| subnet[local].info());
            from.lid = local.map_or(from.lid, PortInfo::lid);
        }
        if from.lid != Lid::UNASSIGNED && !is_about_a_repress(&notice) {
            let usual = policy.protection().m_key;
            let sender = (!usual.is_zero()).then(|| subnet.port_by_lid(from.lid)).flatten();
            self.election
                .reply(trap.trap_repress(sender.map_or(usual, |it| subnet[it].m_key())), from);
        }
        triggers.note_trap(now, &notice, scanner, &config.sweeps, events);
        if let Some(administrator) = &mut master.sweeper.sa.administrator {
            administrator.forward_trap(&notice);
        }
    }
}

/// Whether this is the bad M_Key trap that a TrapRepress has caused. Repressing it would cause the
/// next one at once.
fn is_about_a_repress(notice: &Notice) -> bool {
    matches!(notice.trap(), Some(Trap::BadMKey(refused)) if refused.method() == Method::TrapRepress)
}
