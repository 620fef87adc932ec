//! Drives a [`SubnetManager`] on a [`Transport`], with threads for its slow work.

mod saver;

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::{Wake, Waker};
use std::time::Duration;
use std::{mem, thread};

use ibfab_mad::{Instant, Pump, Transport, TransportError};
use ibfab_topo::LidCache;
use ibfab_wire::smp::SmState;

use self::saver::Saver;
use crate::{
    Config, Event, Job, Keys, Mode, Peer, RoutingResult, Saved, Store, SubnetManager, SweepReport,
    Warning,
};

/// A transport that cannot be woken waits no longer than this: while a job runs, and at any time.
const POLL_DURING_JOBS: Duration = Duration::from_millis(1);
const POLL_AT_REST: Duration = Duration::from_millis(100);

/// How long an SM that has stopped waits for its files to be saved.
const LAST_SAVE_TIMEOUT: Duration = Duration::from_secs(10);

/// Why [`sweep_once`] did not sweep.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OnceError {
    /// The local port failed.
    #[error(transparent)]
    Transport(#[from] TransportError),
    /// The subnet has a master, so nothing was changed.
    #[error("the subnet has a master, so nothing was changed: {0}")]
    OtherMaster(Box<Peer>),
    /// The local port has no link.
    #[error("the local port has no link; check its cable")]
    LocalPortDown,
    /// The local port does not answer.
    #[error("{}", Warning::LocalPortSilent)]
    LocalPortSilent,
    /// The SM was set to start inactive, or was stopped.
    #[error("the manager is not active, so nothing was changed")]
    NotActive,
}

/// Brings a subnet up in one heavy sweep: discovers it, assigns LIDs, routes it and brings every
/// port to Active.
///
/// # Errors
/// If no sweep could be made. A sweep that fell short says so in its [report](SweepReport::is_up).
pub fn sweep_once(transport: impl Transport, config: Config) -> Result<SweepReport, OnceError> {
    Runner::new(transport, Mode::Once, config)?.finish(drop)
}

/// What a job's thread sends back.
enum JobResult {
    Routes(thread::Result<RoutingResult>),
    Keys(Option<Keys>),
    Loaded(LidCache),
    Saved,
    Warning(Warning),
}

/// The channel from a job's thread to the runner. Sending wakes the runner.
#[derive(Clone, Debug)]
struct Results {
    sender: Sender<JobResult>,
    transport: Option<Waker>,
}

impl Results {
    fn send(&self, done: JobResult) {
        // A runner that has gone has no use for it.
        _ = self.sender.send(done);
        self.transport.iter().for_each(Waker::wake_by_ref);
    }
}

/// Makes [`Runner::next_event`] return.
#[derive(Debug)]
struct Interrupt {
    is_due: AtomicBool,
    transport: Option<Waker>,
}

impl Wake for Interrupt {
    fn wake(self: Arc<Self>) {
        self.is_due.store(true, Ordering::Release);
        self.transport.iter().for_each(Waker::wake_by_ref);
    }
}

/// Runs a [`SubnetManager`] on a transport. The caller pulls [events](Self::next_event) from it.
#[derive(Debug)]
pub struct Runner<T: Transport> {
    transport: T,
    manager: SubnetManager,
    pump: Pump,
    events: VecDeque<Event>,
    saves: Sender<Job>,
    results: Results,
    interrupt: Arc<Interrupt>,
    finished: Receiver<JobResult>,
    jobs_running: usize,
    holds_port: bool,
}

impl<T: Transport> Runner<T> {
    /// Takes the port for a subnet manager, whose LIDs, keys and policy last only as long as it
    /// does.
    ///
    /// # Errors
    /// If another subnet manager holds the port.
    pub fn new(transport: T, mode: Mode, config: Config) -> Result<Self, TransportError> {
        Self::start(transport, mode, config, None)
    }

    /// As [`new`](Self::new), but reads LIDs, keys and the policy from `store`, and saves them
    /// there.
    ///
    /// # Errors
    /// If another subnet manager holds the port. Trouble with the store is a [`Warning`].
    pub fn with_store(
        transport: T,
        mode: Mode,
        config: Config,
        store: Store,
    ) -> Result<Self, TransportError> {
        Self::start(transport, mode, config, Some(store))
    }

    fn start(
        mut transport: T,
        mode: Mode,
        config: Config,
        store: Option<Store>,
    ) -> Result<Self, TransportError> {
        let holds_port = mode != Mode::DryRun;
        if holds_port {
            SubnetManager::claim(&mut transport)?;
        }
        let store = store.map(|store| store.for_port(transport.port_guid()));
        let (saved, warnings) = store.as_ref().map_or((Saved::default(), Vec::new()), Store::load);
        let ((sender, finished), (saves, to_save)) = (mpsc::channel(), mpsc::channel());
        let results = Results { sender, transport: transport.waker() };
        let saver = Saver::new(store, &saved, results.clone());
        thread::spawn(move || saver.run(&to_save));
        let interrupt = Interrupt { is_due: false.into(), transport: results.transport.clone() };
        let manager =
            SubnetManager::new(mode, config, saved, transport.port_guid(), transport.now());
        let events = warnings.into_iter().map(Event::Warning).collect();
        Ok(Self {
            transport,
            manager,
            pump: Pump::default(),
            events,
            saves,
            results,
            interrupt: interrupt.into(),
            finished,
            jobs_running: 0,
            holds_port,
        })
    }

    /// The SM, to look at.
    pub fn manager(&self) -> &SubnetManager {
        &self.manager
    }

    /// Calls `command` with the SM and the time, as in `runner.command(SubnetManager::stop)`.
    pub fn command<R>(&mut self, command: impl FnOnce(&mut SubnetManager, Instant) -> R) -> R {
        command(&mut self.manager, self.transport.now())
    }

    /// The transport.
    pub fn transport(&self) -> &T {
        &self.transport
    }

    /// A handle by which another thread makes [`next_event`](Self::next_event) return at once. On
    /// a transport that [cannot be woken](Transport::waker), that takes up to 0.1 s.
    pub fn waker(&self) -> Waker {
        Arc::clone(&self.interrupt).into()
    }

    /// Runs the SM until something happens or it is [woken](Self::waker), or for `timeout` on the
    /// transport's clock.
    ///
    /// # Errors
    /// If the transport fails.
    pub fn next_event(&mut self, timeout: Duration) -> Result<Option<Event>, TransportError> {
        let deadline = self.transport.now() + timeout;
        let mut has_waited = false;
        loop {
            self.collect_jobs();
            self.pump.flush(&mut self.transport, &mut self.manager)?;
            self.start_jobs();
            if let Some(event) = self.manager.poll_event() {
                if event == Event::Stopped {
                    self.wind_down()?;
                }
                self.events.push_back(event);
            }
            let left = deadline - self.transport.now();
            let is_woken = || self.interrupt.is_due.swap(false, Ordering::Acquire);
            if !self.events.is_empty() || (has_waited && left.is_zero()) || is_woken() {
                return Ok(self.events.pop_front());
            }
            if self.jobs_running > 0 && self.transport.has_virtual_time() {
                self.await_job(Duration::MAX);
                continue;
            }
            let timeout = match self.results.transport {
                None if self.jobs_running > 0 => left.min(POLL_DURING_JOBS),
                None if !self.transport.has_virtual_time() => left.min(POLL_AT_REST),
                _ => left,
            };
            self.pump.wait(&mut self.transport, &mut self.manager, timeout)?;
            has_waited = true;
        }
    }

    /// Runs an SM of [`Mode::Once`] or [`Mode::DryRun`] to its end, and shows it every event. One
    /// of [`Mode::Daemon`] has no end until it is [stopped](SubnetManager::stop).
    ///
    /// # Errors
    /// If no sweep could be made.
    pub fn finish(&mut self, mut on_event: impl FnMut(Event)) -> Result<SweepReport, OnceError> {
        loop {
            match self.next_event(Duration::from_secs(1))? {
                Some(Event::Stopped) => return self.outcome(),
                Some(event) => on_event(event),
                None => {}
            }
        }
    }

    /// What came of a single sweep, once [`Event::Stopped`] has been seen.
    ///
    /// # Errors
    /// If no sweep was made.
    pub fn outcome(&self) -> Result<SweepReport, OnceError> {
        match (self.manager.last_sweep(), self.manager.peers().find(|it| it.is_live_master())) {
            (Some(report), _) => Ok(report.clone()),
            (None, Some(master)) => Err(OnceError::OtherMaster(Box::new(master.clone()))),
            (None, None) if self.manager.state() == SmState::NotActive => Err(OnceError::NotActive),
            (None, None) if self.manager.subnet().local().is_none() => {
                Err(OnceError::LocalPortSilent)
            }
            (None, None) => Err(OnceError::LocalPortDown),
        }
    }

    fn collect_jobs(&mut self) {
        while self.jobs_running > 0
            && let Ok(done) = self.finished.try_recv()
        {
            self.deliver(done);
        }
    }

    fn start_jobs(&mut self) {
        while let Some(job) = self.manager.poll_job() {
            self.jobs_running += 1;
            match job {
                Job::Route(job) => {
                    let results = self.results.clone();
                    let route = move || panic::catch_unwind(AssertUnwindSafe(|| job.run()));
                    thread::spawn(move || results.send(JobResult::Routes(route())));
                }
                save => self.saves.send(save).expect("the saver lives as long as the runner"),
            }
        }
    }

    fn await_job(&mut self, timeout: Duration) -> bool {
        self.finished.recv_timeout(timeout).map(|done| self.deliver(done)).is_ok()
    }

    fn deliver(&mut self, done: JobResult) {
        let now = self.transport.now();
        match done {
            // A master that can never route must die, so that a standby takes over.
            JobResult::Routes(Err(panic)) => panic::resume_unwind(panic),
            JobResult::Routes(Ok(result)) => self.manager.handle_routes(now, result),
            JobResult::Keys(keys) => self.manager.handle_keys_saved(now, keys),
            JobResult::Loaded(lids) => self.manager.handle_lids_loaded(now, lids),
            JobResult::Saved => {}
            JobResult::Warning(warning) => return self.events.push_back(Event::Warning(warning)),
        }
        self.jobs_running -= 1;
    }

    fn wind_down(&mut self) -> Result<(), TransportError> {
        if mem::take(&mut self.holds_port) {
            self.transport.set_is_sm(false)?;
        }
        while self.jobs_running > 0 && self.await_job(LAST_SAVE_TIMEOUT) {}
        Ok(())
    }
}

impl<T: Transport> Drop for Runner<T> {
    /// A borrowed transport lives on, and other SMs must not take it for one of them.
    fn drop(&mut self) {
        if self.holds_port {
            // A port that fails here has no SM either.
            let _ = self.transport.set_is_sm(false);
        }
    }
}
