//! The thread that does an SM's work on its [`Store`], one job after the other.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use ibfab_topo::LidCache;

use super::{JobResult, Results};
use crate::{Job, Keys, PolicyRecord, Saved, Store, StoreError};

/// How long to wait before a save that failed is tried again: at first, and at most.
const RETRY: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(60));

pub(super) struct Saver {
    store: Option<Store>,
    results: Results,
    /// What the SM last loaded or saved. The files differ from it by what others have done.
    known_lids: LidCache,
    known_keys: Keys,
    /// What could not be saved. The SM sends these only when they change.
    unsaved_lids: Option<LidCache>,
    unsaved_policy: Option<Box<PolicyRecord>>,
    are_keys_unsaved: bool,
}

impl Saver {
    pub(super) fn new(store: Option<Store>, loaded: &Saved, results: Results) -> Self {
        let (known_lids, known_keys) = (loaded.lids.clone(), loaded.keys.clone());
        let (unsaved_lids, unsaved_policy, are_keys_unsaved) = (None, None, false);
        Self {
            store,
            results,
            known_lids,
            known_keys,
            unsaved_lids,
            unsaved_policy,
            are_keys_unsaved,
        }
    }

    pub(super) fn run(mut self, jobs: &Receiver<Job>) {
        let mut pause = RETRY.0;
        loop {
            let has_unsaved = self.unsaved_lids.is_some() || self.unsaved_policy.is_some();
            match jobs.recv_timeout(if has_unsaved { pause } else { Duration::MAX }) {
                Ok(job) => {
                    let done = self.work(job);
                    self.results.send(done);
                    pause = RETRY.0;
                }
                Err(RecvTimeoutError::Timeout) => {
                    self.unsaved_lids.clone().into_iter().for_each(|it| self.save_lids(it));
                    self.unsaved_policy.clone().into_iter().for_each(|it| self.save_policy(it));
                    pause = (pause * 2).min(RETRY.1);
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn work(&mut self, job: Job) -> JobResult {
        match job {
            Job::SaveLids(lids) => self.save_lids(lids),
            Job::SavePolicy(policy) => self.save_policy(policy),
            Job::SaveKeys(keys) => return JobResult::Keys(self.save_keys(keys)),
            Job::LoadLids => {
                let (saved, warnings) = self.store.as_ref().map(Store::load).unwrap_or_default();
                warnings
                    .into_iter()
                    .for_each(|warning| self.results.send(JobResult::Warning(warning)));
                self.known_lids = saved.lids.clone();
                return JobResult::Loaded(saved.lids);
            }
            Job::Route(_) => {}
        }
        JobResult::Saved
    }

    fn save_lids(&mut self, lids: LidCache) {
        let was_failing = self.unsaved_lids.take().is_some();
        let save = |store: &Store| store.update_lids(&self.known_lids, &lids);
        match self.attempt(save, was_failing, "ports that are away at a restart may get new LIDs") {
            true => self.known_lids = lids,
            false => self.unsaved_lids = Some(lids),
        }
    }

    fn save_policy(&mut self, policy: Box<PolicyRecord>) {
        let was_failing = self.unsaved_policy.take().is_some();
        let consequence = "after a power cut, a restart can go only by the configuration";
        if !self.attempt(|store| store.save_policy(&policy), was_failing, consequence) {
            self.unsaved_policy = Some(policy);
        }
    }

    fn save_keys(&mut self, keys: Keys) -> Option<Keys> {
        let save = |store: &Store| store.update_keys(&self.known_keys, &keys);
        let consequence = "no port gets a new M_Key until it can be";
        self.are_keys_unsaved = !self.attempt(save, self.are_keys_unsaved, consequence);
        (!self.are_keys_unsaved).then(|| {
            self.known_keys = keys.clone();
            keys
        })
    }

    /// A failure is reported when it begins, and not again while it lasts.
    fn attempt(
        &self,
        save: impl FnOnce(&Store) -> Result<(), StoreError>,
        was_failing: bool,
        consequence: &str,
    ) -> bool {
        let error = self.store.as_ref().and_then(|store| save(store).err());
        if let Some(error) = error.as_ref().filter(|_| !was_failing) {
            self.results.send(JobResult::Warning(error.to_warning(consequence)));
        }
        error.is_none()
    }
}
