//! The SM's state machine: the election, and the role (Discovering, Standby or Master) that the
//! election has given this SM.

mod discovering;
mod group_query;
mod maintenance;
mod master;
mod protocol;
mod role;
mod standby;

use std::sync::Arc;

use ibfab_mad::{Instant, Listener, Transport, TransportError};
use ibfab_route::Routes;
use ibfab_route::multicast::GroupTree;
use ibfab_sa::Administrator;
use ibfab_scan::Subnet;
use ibfab_topo::{Fabric, LidCache, PortLabel};
use ibfab_wire::mad::{Class, Method};
use ibfab_wire::smp::{SmInfo, SmState};
use ibfab_wire::{Guid, Lid, PortNum, Sl};

use self::discovering::Discovering;
pub use self::maintenance::DrainError;
use self::master::Master;
use self::role::Role;
use crate::election::Election;
use crate::holds::node_named;
use crate::job::RoutingOutcome;
use crate::shared_state::SharedState;
use crate::sweep::{SweepRequest, Sweeper};
use crate::{
    Cause, Config, Drain, Event, Hold, Job, Keys, Mode, Peer, Phase, Policy, RoutingResult, Saved,
    SmpCounts, SweepReport,
};

/// A subnet manager (SM) that does no I/O and reads no clock.
///
/// A [`Runner`](crate::Runner) drives one on any transport. To embed it in another event loop,
/// [`claim`](Self::claim) the port, drive it as a [`Protocol`](ibfab_mad::Protocol), and after each
/// input drain [`poll_event`](Self::poll_event) and [`poll_job`](Self::poll_job).
#[derive(Debug)]
pub struct SubnetManager {
    shared: SharedState,
    election: Election,
    role: Role,
    /// The revision of the cached subnet from which the list of peers was taken.
    peers_revision: u64,
    has_read_subnet: bool,
    work_counted: u64,
    last_input: Instant,
    is_stopped: bool,
}

impl SubnetManager {
    /// An SM for the port with this GUID, which remembers what an earlier one `saved`.
    pub fn new(mode: Mode, config: Config, saved: Saved, port: Guid, now: Instant) -> Self {
        let mut shared = SharedState::new(mode, config, saved, now);
        let SharedState { config, events, .. } = &mut shared;
        let mut election = Election::new(port, &config.election, config.limits, events);
        election.is_single_sweep = mode != Mode::Daemon;
        events.push_back(Event::Phase(Phase::Discovery));
        Self {
            role: Role::Discovering(Discovering::everything(now, &mut shared)),
            shared,
            election,
            peers_revision: 0,
            has_read_subnet: false,
            work_counted: 0,
            last_input: now,
            is_stopped: false,
        }
    }

    /// Makes a port a subnet manager's: registers the [`listeners`](Self::listeners), and sets
    /// IsSM.
    ///
    /// # Errors
    /// If another subnet manager holds the port.
    #[doc(alias = "IsSM")]
    pub fn claim(transport: &mut impl Transport) -> Result<(), TransportError> {
        // A port with IsSM is sent traps at once, so the listeners come first.
        let listened = Self::listeners().into_iter().try_for_each(|it| transport.listen(it));
        transport.set_is_sm(true).and(listened)
    }

    /// The unsolicited MADs that an SM must be given.
    pub fn listeners() -> Vec<Listener> {
        let methods = [Method::Get, Method::Set, Method::Trap];
        let classes = [Class::SubnetLidRouted, Class::SubnetDirected];
        let management = classes.map(|class| Listener::new(class, methods));
        management.into_iter().chain([Administrator::listener()]).collect()
    }

    /// The next thing that happened.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.shared.events.pop_front()
    }

    /// The next piece of slow work to do.
    pub fn poll_job(&mut self) -> Option<Job> {
        self.shared.jobs.pop_front()
    }

    /// Takes the result of a [`Job::Route`]. A result that is out of date is dropped.
    pub fn handle_routes(&mut self, now: Instant, result: RoutingResult) {
        if let Some(master) = self.role.master_mut() {
            match result.outcome {
                RoutingOutcome::DrainSelection(selection) => {
                    if master.link_health.handle_drain_selection(
                        now,
                        *selection,
                        &master.sweeper,
                        &mut self.shared,
                    ) {
                        master.request_sweep(SweepRequest::new(Cause::Health));
                    }
                }
                _ => master.sweeper.handle_routes(result, &mut self.shared.events),
            }
        }
        self.advance(now);
    }

    /// Takes the result of a [`Job::SaveKeys`]: the keys if they are now safe, or else `None`.
    pub fn handle_keys_saved(&mut self, now: Instant, saved: Option<Keys>) {
        let is_saved = saved.map(|keys| self.shared.set_keys(keys)).is_some();
        // This may be the answer to an earlier save, while a sweep waits for a later one.
        let SharedState { saved, policy, scanner, .. } = &self.shared;
        if is_saved
            && self.sweeper().is_some_and(Sweeper::awaits_keys)
            && saved.keys.updated(scanner.subnet(), policy).is_some()
        {
            return self.advance(now);
        }
        let was_awaited = self.role.master_mut().is_some_and(|it| it.sweeper.end_wait_for_keys());
        if is_saved && !was_awaited {
            self.request_sweep(SweepRequest::new(Cause::Request));
        }
        self.advance(now);
    }

    /// Takes the result of a [`Job::LoadLids`].
    pub fn handle_lids_loaded(&mut self, now: Instant, lids: LidCache) {
        if let Some(master) = self.role.master_mut() {
            master.handle_lids_loaded(&lids, &mut self.shared);
        }
        self.advance(now);
    }

    /// Says that the program can read its configuration again, and answers each
    /// [`Event::ConfigWanted`] with [`handle_config`](Self::handle_config).
    pub fn offer_to_reread_config(&mut self) {
        self.shared.rereads_config = true;
    }

    /// Takes the configuration as it reads now, or `None` if it cannot be read. An SM that is
    /// taking over applies it. A standby only notes what it says of the policy.
    pub fn handle_config(&mut self, now: Instant, config: Option<Config>) {
        match (&mut self.role, config) {
            (Role::Master(master), config) => match (master.end_wait_for_config(), config) {
                (true, Some(config)) => self.take_config(config),
                (false, Some(config)) => return self.reconfigure(now, config),
                (_, None) => {}
            },
            (role, config) => {
                config.inspect(|config| self.shared.apply_config(config));
                if let Role::Standby(standby) = role {
                    standby.end_wait_for_config();
                }
            }
        }
        self.advance(now);
    }

    /// Applies new settings. Whatever they change in the [`Policy`] is put in force, and a setting
    /// that they do not state stays as it is. The routes stay too unless they must change, so call
    /// [`reroute`](Self::reroute) after a change of engine.
    pub fn reconfigure(&mut self, now: Instant, config: Config) {
        self.take_config(config);
        self.shared.holds.reset_drains();
        self.sweep(now);
    }

    fn take_config(&mut self, config: Config) {
        self.election.reconfigure(&config.election, config.limits);
        match &mut self.role {
            Role::Master(master) => master.sweeper.reconfigure(&self.shared.config, &config),
            Role::Standby(standby) => standby.reconsider(),
            Role::Discovering(_) => {}
        }
        self.shared.reconfigure(config);
        if self.has_read_subnet {
            self.shared.save_policy();
        }
    }

    /// Forgets whatever was stored or inherited. Each [`Setting`](crate::Setting) gets the value
    /// that the configuration gives it, or else its default. That may open the subnet, unlock its
    /// ports and renumber them.
    pub fn reset_policy(&mut self, now: Instant) {
        self.shared.update_policy(|record, shared| record.reset(&shared.config));
        self.shared.holds.reset_drains();
        self.sweep(now);
    }

    /// Starts a heavy sweep: reads the whole subnet again, tables included, and corrects what is
    /// wrong.
    #[doc(alias("heavy sweep", "resweep"))]
    pub fn sweep(&mut self, now: Instant) {
        self.request_sweep(SweepRequest::heavy(Cause::Operator));
        self.advance(now);
    }

    /// Routes the subnet afresh, with no regard for the routes in use.
    pub fn reroute(&mut self, now: Instant) {
        if let Some(master) = self.role.master_mut() {
            master.sweeper.reroute();
        }
        self.request_sweep(SweepRequest::new(Cause::Operator));
        self.advance(now);
    }

    /// Releases held cables, and returns them: all of them, those of the node with this name or
    /// GUID, or the one at that node's `port`. A drain that is still configured returns with the
    /// next reload. Any other drain ends when the last of its cables is released.
    pub fn release(
        &mut self,
        now: Instant,
        node: Option<&str>,
        port: Option<PortNum>,
    ) -> Vec<Hold> {
        let present =
            |name| Some(node_named(self.fabric()?, &self.config().node_names, name).ok()?.guid());
        // A switch that is turned off is in no fabric, but its cables may still be held.
        let guid = |name| present(name).or_else(|| name.parse().ok());
        let (name, node) = (node, node.map(guid));
        let is_named = |end: &PortLabel| {
            (name == Some(end.node().description())
                || node.is_none_or(|guid| guid == Some(end.node().guid())))
                && port.is_none_or(|port| port == end.number())
        };
        let released = self.shared.holds.release(now, |hold| hold.ends.iter().any(is_named));
        self.shared.events.extend(released.iter().cloned().map(Event::Released));
        self.shared.update_policy(|record, SharedState { holds, fabric, config, .. }| {
            let is_meant = |drain: &Drain| {
                name.is_none_or(|name| name == drain.node) && (port.is_none() || port == drain.port)
            };
            let is_released =
                |drain: &Drain| holds.has_released(drain, fabric.as_deref(), &config.node_names);
            record.release_drains(|drain| is_meant(drain) || is_released(drain));
        });
        self.shared.save_policy();
        self.request_sweep(SweepRequest::new(Cause::Operator));
        self.advance(now);
        released
    }

    /// Sends a handover if another SM stands by, then ends with [`Event::Stopped`].
    #[doc(alias = "handover")]
    pub fn stop(&mut self, now: Instant) {
        self.election.leave(now, &mut self.shared.events);
        self.advance(now);
    }

    /// The settings that this SM was given.
    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// What this SM keeps in force, or would if it took over now.
    pub fn policy(&self) -> &Policy {
        &self.shared.policy
    }

    /// This SM's state in the election.
    pub fn state(&self) -> SmState {
        self.election.state()
    }

    /// What this SM answers when it is polled: its priority, state and ActCount.
    #[doc(alias("SMInfo", "ActCount"))]
    pub fn sm_info(&self) -> SmInfo {
        self.election.sm_info()
    }

    /// The other SMs.
    pub fn peers(&self) -> impl Iterator<Item = &Peer> {
        self.election.peers()
    }

    /// The cables that are damped, sick or drained.
    pub fn holds(&self, now: Instant) -> Vec<Hold> {
        self.shared.holds.list(now)
    }

    /// The SM's cached copy of the subnet.
    pub fn subnet(&self) -> &Subnet {
        self.shared.subnet()
    }

    /// The graph of the subnet with its LIDs, as this SM last swept or noted it.
    pub fn fabric(&self) -> Option<&Arc<Fabric>> {
        self.shared.fabric.as_ref()
    }

    /// The routes of a master. They may still lead to hosts that have left.
    #[doc(alias = "LFT")]
    pub fn routes(&self) -> Option<&Arc<Routes>> {
        self.sweeper()?.routes()
    }

    /// The subnet administrator (SA) of a master.
    #[doc(alias = "SA")]
    pub fn administrator(&self) -> Option<&Administrator> {
        self.sweeper()?.sa.administrator.as_ref()
    }

    /// The tree and the SL of each MLID that has members, as the [routes](Self::routes) go.
    #[doc(alias("MFT", "MLID"))]
    pub fn multicast_trees(&self) -> impl Iterator<Item = (Lid, Sl, &GroupTree)> {
        self.sweeper().into_iter().flat_map(Sweeper::multicast_trees)
    }

    /// What this SM's last sweep found and did.
    pub fn last_sweep(&self) -> Option<&SweepReport> {
        self.shared.last_report.as_ref()
    }

    /// Whether a sweep is under way, or waiting to begin.
    pub fn is_sweeping(&self) -> bool {
        self.role.master().is_some_and(Master::is_sweeping)
    }

    /// Every SMP that has been sent to read or configure the subnet.
    pub fn smps(&self) -> SmpCounts {
        self.shared.smps()
    }

    fn sweeper(&self) -> Option<&Sweeper> {
        self.role.master().map(|master| &master.sweeper)
    }

    #[cfg(test)]
    pub(crate) fn parts(&mut self) -> (&mut SharedState, &mut Sweeper) {
        (&mut self.shared, &mut self.role.master_mut().expect("a master").sweeper)
    }

    fn request_sweep(&mut self, request: SweepRequest) {
        if let Some(master) = self.role.master_mut() {
            master.request_sweep(request);
        }
    }
}
