//! The master's subnet administrator (SA): when it gets a new snapshot of the subnet, and when the
//! joins and alias GUIDs that hosts have registered with it are written to the nodes.

use std::collections::BTreeSet;
use std::mem::take;
use std::time::Duration;

use ibfab_mad::{Instant, Protocol, Received, Transmit};
use ibfab_sa::Administrator;
use ibfab_scan::{Register, Subnet};
use ibfab_wire::Lid;
use ibfab_wire::sa::McMemberRecord;
use ibfab_wire::smp::{CapabilityMask, PortInfo, PortState, SmInfo};

use super::batch::PendingSet;
use super::rules::links;
use super::send_only_joins::HeldJoinResponses;
use super::steps::REGISTRATION_STEPS;
use super::{Sweep, Sweeper};
use crate::event::Events;
use crate::shared_state::SharedState;
use crate::{Cause, Event, Health, Mode, Peer, Policy, Warning};

/// How long changes are gathered before they are written.
#[derive(Clone, Copy, Debug)]
struct BatchDelay {
    /// After the latest change.
    quiet: Duration,
    /// After the first, however many follow.
    longest: Duration,
}

/// Joins come in bursts, and a burst should cost each switch one Set.
const USUAL_DELAY: BatchDelay =
    BatchDelay { quiet: Duration::from_millis(2), longest: Duration::from_millis(20) };

/// After a takeover the old trees still work, and the first new ones cut off whoever has not
/// joined again by then.
const DELAY_AFTER_TAKEOVER: BatchDelay =
    BatchDelay { quiet: Duration::from_millis(250), longest: Duration::from_secs(3) };

/// The master's SA, and the registrations that have yet to be written.
#[derive(Debug, Default)]
pub(crate) struct EmbeddedSa {
    /// `None` for a single sweep and for a dry run.
    pub(crate) administrator: Option<Administrator>,
    /// The MLIDs whose members have changed since their trees were planned.
    changed_lids: BTreeSet<Lid>,
    /// When the first and the latest of the unwritten changes came.
    changed: Option<(Instant, Instant)>,
    /// The generation of the policy that the SA has.
    generation: Option<u64>,
    /// Whether ports have P_Keys or addresses that the SA's snapshot lacks.
    is_behind: bool,
    /// Whether an Active host has been given another LID or subnet prefix.
    has_stale_hosts: bool,
    held_joins: HeldJoinResponses,
}

impl EmbeddedSa {
    pub(super) fn new(shared: &SharedState) -> Self {
        let new = || Administrator::new(shared.policy.config().administration.clone());
        Self { administrator: (shared.mode == Mode::Daemon).then(new), ..Self::default() }
    }

    /// Has the SA given its settings again with its next snapshot.
    pub(super) fn forget_config(&mut self) {
        self.generation = None;
    }

    /// A warning for each group of the policy that the SA does not have as it says.
    pub(super) fn refused_groups(&self, policy: &Policy) -> Vec<Warning> {
        let is_enabled = policy.config().administration.multicast.is_enabled;
        let Some(administrator) = self.administrator.as_ref().filter(|_| is_enabled) else {
            return Vec::new();
        };
        let traffic =
            |it: &McMemberRecord| (it.mtu(), it.rate(), it.q_key(), it.tclass(), it.flow_label());
        let refusal = |wanted: McMemberRecord| {
            let reason = match administrator.group(wanted.mgid()) {
                None => "no multicast LID is left",
                Some(group) if group.sl() != wanted.sl() && policy.config().routing.vls() > 1 => {
                    "the routes are on several VLs, and decide its SL"
                }
                Some(group) if traffic(&group) != traffic(&wanted) || group.sl() != wanted.sl() => {
                    "its members hold the old values, which stay until they have all left or the \
                     master has changed"
                }
                Some(_) => return None,
            };
            Some(Warning::GroupRefused { group: wanted.mgid(), reason })
        };
        policy.partitions().groups(policy.qos().is_some()).filter_map(refusal).collect()
    }

    pub(crate) fn handle_mad(
        &mut self,
        now: Instant,
        received: Received,
        mad: &[u8],
        events: &mut Events,
    ) {
        if let Some(administrator) = &mut self.administrator {
            administrator.handle_mad(now, received, mad);
            self.collect(now, events);
        }
    }

    /// Tells the SA of this SM, and of the others that answer.
    pub(crate) fn list_managers<'a>(&mut self, own: SmInfo, peers: impl Iterator<Item = &'a Peer>) {
        let heard = peers.filter(|peer| !matches!(peer.health, Health::Unheard | Health::Dead));
        let others = heard.map(|peer| {
            *SmInfo::default().set_guid(peer.guid).set_priority(peer.priority).set_state(peer.state)
        });
        if let Some(administrator) = &mut self.administrator {
            administrator.set_managers([own].into_iter().chain(others));
        }
    }

    /// Releases the responses to the send-only joins whose trees a sweep has just written.
    pub(super) fn release_join_responses(&mut self) {
        self.held_joins.release(&self.changed_lids);
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let administrator = self.administrator.as_ref().and_then(Protocol::poll_timeout);
        administrator.into_iter().chain(self.held_joins.poll_timeout()).min()
    }

    fn collect(&mut self, now: Instant, events: &mut Events) {
        let Some(administrator) = &mut self.administrator else { return };
        while let Some(event) = administrator.poll_event() {
            events.push_back(Event::Warning(Warning::Administration(event)));
        }
        if administrator.has_changes() {
            self.changed_lids.extend(administrator.take_changes().multicast_lids);
            self.changed = Some((self.changed.map_or(now, |(first, _)| first), now));
        }
    }
}

impl Sweeper {
    /// The next answer to a host.
    pub(super) fn poll_answer(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        let EmbeddedSa { administrator, held_joins, changed_lids, .. } = &mut self.sa;
        // The last master's trees still carry a sender's packets.
        let may_hold = !changed_lids.is_empty() && !self.plan.multicast.is_inherited();
        while let Some(transmit) = administrator.as_mut()?.poll_transmit(now, mad) {
            if !(may_hold && held_joins.hold(now, transmit, mad, changed_lids)) {
                return Some(transmit);
            }
        }
        held_joins.poll_transmit(now, mad)
    }

    /// Lets the SA answer before the sweep has routed. The hosts of a live subnet are about to be
    /// sent ClientReregister, and join again at once.
    pub(super) fn start_sa(&mut self, now: Instant, shared: &mut SharedState) {
        if is_live(shared.subnet()) {
            self.plan.multicast.inherit();
            self.update_sa(now, shared);
        }
    }

    /// Updates the SA before ports go Active, because a host then asks for its groups and
    /// PathRecords at once.
    pub(super) fn update_sa_for_new_ports(&mut self, now: Instant, shared: &mut SharedState) {
        let is_current = self.plan.answers_paths && !self.sa.is_behind;
        if !(is_current && links::are_all_active(shared.subnet())) {
            self.update_sa(now, shared);
        }
        // Linux keeps its own prefix, and the LIDs of its neighbours, until it must register again.
        if take(&mut self.sa.has_stale_hosts) {
            self.plan.registered.clear();
        }
    }

    /// Gives the SA the present cached subnet, routes and settings.
    pub(super) fn update_sa(&mut self, now: Instant, shared: &mut SharedState) {
        let (routes, policy) = (self.routes().cloned(), &shared.policy);
        self.sa.is_behind = false;
        if let Some(administrator) = &mut self.sa.administrator {
            if self.sa.generation.replace(policy.generation()) != Some(policy.generation()) {
                administrator.set_config(policy.config().administration.clone());
            }
            administrator.set_subnet_timeout(policy.addressing().subnet_timeout);
            let subnet = shared.scanner.subnet();
            self.plan.answers_paths = routes.is_some();
            // On one VL a path does not depend on its route, and the last master's routes still
            // work.
            match routes.is_none() && policy.config().routing.vls() == 1 && is_live(subnet) {
                true => administrator.update_as_routed(subnet),
                false => administrator.update(subnet, routes),
            }
            self.sa.collect(now, &mut shared.events);
        }
    }

    /// Warns the SA of Sets that give hosts a P_Key or an address. Such a host joins at once, but
    /// the SA learns of the change only with its next snapshot.
    pub(super) fn expect_joins(&mut self, writes: &[PendingSet], subnet: &Subnet) {
        let EmbeddedSa { administrator, is_behind, has_stale_hosts, .. } = &mut self.sa;
        let moves_live_host = |write: &PendingSet| {
            let place = write.item.place;
            let address = |info: &PortInfo| (info.gid_prefix(), info.lid());
            let moves = |now| address(now) != address(&PortInfo::from_bytes(write.wanted()));
            write.item.register == Register::PortInfo
                && !subnet[place.device].is_switch()
                && subnet[place].state() == PortState::Active
                && subnet[place].info().is_some_and(moves)
        };
        *has_stale_hosts |= writes.iter().any(moves_live_host);
        *is_behind |= *has_stale_hosts
            || writes.iter().any(|write| matches!(write.item.register, Register::PKeys { .. }));
        if let Some(administrator) = administrator.as_mut().filter(|_| *is_behind) {
            administrator.expect_update();
        }
    }

    /// Ends the memberships of the hosts that these Sets take back from another SM. Such a host may
    /// have sent its leaves to that SM, and it joins again the groups that it still wants.
    pub(super) fn forget_returning_hosts(
        &mut self,
        writes: &[PendingSet],
        now: Instant,
        shared: &mut SharedState,
    ) {
        let (subnet, events) = (shared.scanner.subnet(), &mut shared.events);
        let reregisters_clients = shared.policy.addressing().reregisters_clients;
        let is_returning = |write: &&PendingSet| {
            let wanted = PortInfo::from_bytes(write.wanted());
            let had_another = |now: &PortInfo| now.master_sm_lid() != wanted.master_sm_lid();
            let can_reregister =
                wanted.capability_mask().contains(CapabilityMask::CLIENT_REREGISTRATION);
            reregisters_clients
                && can_reregister
                && subnet[write.item.place].info().is_some_and(had_another)
        };
        if let Some(administrator) = &mut self.sa.administrator {
            let ports = writes.iter().filter(|write| write.item.register == Register::PortInfo);
            let returning = ports.filter(is_returning);
            administrator.end_memberships(returning.map(|write| subnet[write.item.place].guid()));
            self.sa.collect(now, events);
        }
    }

    /// When what hosts have registered is to be written, if there is anything.
    pub(crate) fn registrations_due(&self) -> Option<Instant> {
        let (first, latest) = self.sa.changed?;
        let delay =
            if self.plan.multicast.is_inherited() { DELAY_AFTER_TAKEOVER } else { USUAL_DELAY };
        Some((latest + delay.quiet).min(first + delay.longest))
    }

    /// Opens a short sweep that writes only what hosts have registered, if that is due. Should it
    /// find that the subnet has changed, it starts over as a whole one. Returns whether it began.
    pub(crate) fn begin_registrations(&mut self, now: Instant, shared: &SharedState) -> bool {
        if self.registrations_due().is_none_or(|due| now < due) {
            return false;
        }
        let mut sweep = Sweep::new(Cause::Request, REGISTRATION_STEPS, (now, shared.smps()));
        sweep.planned_shape = Some(shared.subnet().shape_revision());
        sweep.report.generation = shared.policy.generation();
        self.sweep = Some(sweep);
        true
    }

    /// Takes the changes that are due into the plan, and has the trees repaired that they or new
    /// routes affect. Returns false if an earlier sweep's trees must be waited for first.
    pub(super) fn plan_registrations(
        &mut self,
        sweep: &mut Sweep,
        now: Instant,
        shared: &mut SharedState,
    ) -> bool {
        if self.is_planning_trees() {
            self.await_trees(None, sweep, now, shared);
            return false;
        }
        let is_due = self.registrations_due().is_some_and(|due| due <= now);
        let Some(administrator) = &self.sa.administrator else { return true };
        let mut changed = BTreeSet::new();
        if is_due {
            (changed, self.sa.changed) = (take(&mut self.sa.changed_lids), None);
            self.plan.aliases = administrator.alias_blocks().collect();
        }
        let job = self.plan.multicast.job(
            administrator,
            shared.subnet(),
            self.plan.routed.as_ref(),
            changed,
        );
        self.await_trees(job, sweep, now, shared);
        true
    }

    pub(super) fn check_trees(&mut self, sweep: &mut Sweep) {
        let multicast = &mut self.plan.multicast;
        if !sweep.is_for_registrations() {
            multicast.sweep_every_block();
        }
        // The sweep starts over, and routes afresh, before any such tree is written.
        if self.plan.routed.as_ref().is_some_and(|routed| multicast.needs_other_routes(routed)) {
            (sweep.is_disturbed, self.last.revision) = (true, None);
        }
    }

    /// Ends a short sweep. It is not reported, unless it left work for the next light sweep.
    pub(super) fn finish_registrations(
        &mut self,
        sweep: Sweep,
        now: Instant,
        shared: &mut SharedState,
    ) {
        if sweep.unwritten.is_some() {
            return self.finish(sweep, now, shared);
        }
        self.last.revision = self.last.revision.map(|_| shared.subnet().revision());
        self.sa.release_join_responses();
        self.update_sa(now, shared);
    }
}

fn is_live(subnet: &Subnet) -> bool {
    subnet.local().is_some_and(|local| subnet[local].state() == PortState::Active)
}
