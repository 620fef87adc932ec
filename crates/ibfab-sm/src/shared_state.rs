//! The state that an SM keeps in every role. None of it can send a Set that configures a port.

use std::collections::VecDeque;
use std::sync::Arc;

use ibfab_mad::Instant;
use ibfab_scan::{Scanner, Subnet};
use ibfab_topo::Fabric;

use crate::event::Events;
use crate::holds::Holds;
use crate::policy::PolicyRecord;
use crate::silent_nodes::SilentNodes;
use crate::sweep_triggers::SweepTriggers;
use crate::{Cause, Config, Event, Job, Keys, Mode, Policy, Saved, SmpCounts, SweepReport};

/// Counts of the Sets that this SM has sent, over all the times that it has been master.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SetTotals {
    pub(crate) sets: u64,
    pub(crate) lft_sets: u64,
    pub(crate) retries: u64,
    /// Those that have been answered, or given up.
    pub(crate) ended: u64,
}

/// What the roles and the sweep share: the configuration and the policy, the scanner with its
/// cached copy of the subnet, and the queues of events and jobs.
#[derive(Debug)]
pub(crate) struct SharedState {
    pub(crate) mode: Mode,
    /// The configuration that this SM was given. The values to keep in force are in `policy`.
    pub(crate) config: Config,
    pub(crate) policy: Policy,
    /// What is stored between runs. The M_Keys here are only those that are safely on disk.
    pub(crate) saved: Saved,
    pub(crate) scanner: Scanner,
    pub(crate) triggers: SweepTriggers,
    pub(crate) holds: Holds,
    /// The subnet's graph, with the LIDs that its ports have or are about to be given.
    pub(crate) fabric: Option<Arc<Fabric>>,
    pub(crate) silent: SilentNodes,
    pub(crate) last_report: Option<SweepReport>,
    /// The program answers [`Event::ConfigWanted`].
    pub(crate) rereads_config: bool,
    pub(crate) must_reassign_lids: bool,
    pub(crate) set_totals: SetTotals,
    /// How often this SM has become master, and how many routing jobs it has handed out.
    pub(crate) terms: u64,
    pub(crate) routing_jobs: u64,
    pub(crate) jobs: VecDeque<Job>,
    pub(crate) events: Events,
    /// The record as it was last handed out to be saved.
    stored_record: PolicyRecord,
}

impl SharedState {
    pub(crate) fn new(mode: Mode, config: Config, mut saved: Saved, now: Instant) -> Self {
        let stored_record = saved.policy.clone();
        if config.check().is_ok() {
            saved.policy.apply_config(&config);
        }
        let mut shared = Self {
            mode,
            policy: saved.policy.policy(&config, None),
            holds: Holds::restored(now, &saved.policy.holds, &config.damping),
            saved,
            scanner: Scanner::new(config.limits),
            triggers: SweepTriggers::new(now),
            fabric: None,
            silent: SilentNodes::default(),
            last_report: None,
            rereads_config: false,
            must_reassign_lids: config.addressing.reassigns_lids,
            set_totals: SetTotals::default(),
            terms: 0,
            routing_jobs: 0,
            jobs: VecDeque::new(),
            events: Events::new(),
            stored_record,
            config,
        };
        shared.renew_keyring();
        shared.scanner.set_names(Arc::clone(&shared.config.node_names));
        shared
    }

    pub(crate) fn subnet(&self) -> &Subnet {
        self.scanner.subnet()
    }

    pub(crate) fn reconfigure(&mut self, config: Config) {
        self.scanner.set_limits(config.limits);
        self.scanner.set_names(Arc::clone(&config.node_names));
        self.config = config;
        self.apply_config(&self.config.clone());
    }

    /// Takes the settings that a configuration states into the policy. A configuration that fails
    /// its check is ignored.
    pub(crate) fn apply_config(&mut self, config: &Config) {
        if config.check().is_ok() {
            self.saved.policy.apply_config(config);
        }
        self.renew_policy();
    }

    /// Changes the record, and brings the policy into line if that made a difference.
    pub(crate) fn update_policy(&mut self, change: impl FnOnce(&mut PolicyRecord, &Self)) {
        let mut record = self.saved.policy.clone();
        change(&mut record, self);
        if record != self.saved.policy {
            self.saved.policy = record;
            self.renew_policy();
        }
    }

    fn renew_policy(&mut self) {
        self.policy = self.saved.policy.policy(&self.config, Some(&self.policy));
        self.renew_keyring();
    }

    /// Has the policy record saved if it has changed. Callers wait until the subnet has been read,
    /// so that an SM which never got that far still counts its next start as the first.
    pub(crate) fn save_policy(&mut self) {
        if self.saved.policy != self.stored_record {
            self.stored_record = self.saved.policy.clone();
            self.save(Job::SavePolicy(Box::new(self.stored_record.clone())));
        }
    }

    pub(crate) fn save(&mut self, job: Job) {
        if self.mode != Mode::DryRun {
            self.jobs.push_back(job);
        }
    }

    pub(crate) fn set_keys(&mut self, keys: Keys) {
        self.saved.keys = keys;
        self.renew_keyring();
    }

    fn renew_keyring(&mut self) {
        let likely = [self.config.protection.m_key, self.policy.protection().m_key];
        self.scanner.set_keyring(self.saved.keys.keyring_with(likely));
    }

    /// Drops the saved LIDs, and an inherited policy, if they are of another subnet. A host with
    /// several ports may have one cache folder for several subnets.
    pub(crate) fn forget_other_subnet(&mut self) {
        let subnet = self.scanner.subnet();
        let is_here = |(guid, _)| subnet.port_by_guid(guid).is_some();
        if !self.saved.lids.is_empty() && !self.saved.lids.iter().any(is_here) {
            self.saved.lids = Default::default();
            if !self.stored_record.has_history() {
                self.saved.policy = PolicyRecord::default();
                self.apply_config(&self.config.clone());
            }
        }
    }

    /// Takes the graph of the cached subnet as it is now. The previous graph tells who the silent
    /// nodes are.
    pub(crate) fn set_fabric(&mut self, fabric: Arc<Fabric>) {
        self.silent.update(self.scanner.subnet(), self.fabric.as_deref());
        self.fabric = Some(fabric);
    }

    /// Starts the reads that are due by the timers, and returns the cause of the sweep that may
    /// follow.
    pub(crate) fn run_due_timers(&mut self, now: Instant, is_master: bool) -> Option<Cause> {
        let Self { triggers, scanner, config, events, .. } = self;
        triggers.run_due_timers(now, scanner, &config.sweeps, is_master, events)
    }

    pub(crate) fn warn(&mut self, warning: crate::Warning) {
        self.events.push_back(Event::Warning(warning));
    }

    /// Every SMP so far.
    pub(crate) fn smps(&self) -> SmpCounts {
        let (read, set_totals) = (self.scanner.totals(), self.set_totals);
        let clears = self.scanner.port_changes_cleared();
        SmpCounts {
            gets: read.requests - clears,
            sets: set_totals.sets + clears,
            lft_sets: set_totals.lft_sets,
            retries: read.retries + set_totals.retries,
        }
    }

    /// How many requests have ended, one way or the other.
    pub(crate) fn work_done(&self) -> u64 {
        let read = self.scanner.totals();
        read.answered + read.failed + self.set_totals.ended
    }
}
