//! The loop that runs the subnet manager, and handles signals and requests between its events.

mod reloads;
mod requests;

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SyncSender};
use std::time::{Duration, Instant};

use ibfab_mad::{Transport, TransportError};
use ibfab_report::metrics::Exporter;
use ibfab_sm::opensm::{Options, Settings};
use ibfab_sm::{Event, Runner, SmpCounts, SubnetManager, Warning};
use ibfab_wire::smp::SmState;
use tracing::{info, warn};

use crate::control::{
    self, ANSWER_TIMEOUT, ControlServer, Counts, Refusal, Reply, Request, Response,
};
use crate::dump::Dumper;
use crate::event_sinks::EventSinks;
use crate::inbox::{Inbox, Message};
use crate::log::Log;
use crate::reload::{self, PendingReload, ReloadOrigin};
use crate::signals::{self, Signals};
use crate::systemd::Systemd;
use crate::{journal, metrics};

/// Signals and requests wake the daemon, so it sleeps for as long as it has nothing to do.
const MAX_SLEEP: Duration = Duration::from_secs(3600);

/// Changes come in bursts, so an automatic dump waits this long after the first sweep of a burst.
const DUMP_DELAY: Duration = Duration::from_secs(2);

const SCRAPE_TIMEOUT: Duration = Duration::from_secs(2);

/// A subnet manager (SM) as a Unix service, with its log, control socket, metrics and dumps.
#[derive(Debug)]
pub struct Daemon<T: Transport> {
    runner: Runner<T>,
    settings: Settings,
    log: Option<Log>,
    systemd: Systemd,
    socket_folder: Option<PathBuf>,
    dump_folder: Option<PathBuf>,
    history_folder: Option<PathBuf>,
    sinks: EventSinks,
    inbox: Inbox,
    messages: Receiver<Message>,
    reloads: SyncSender<(ReloadOrigin, Settings)>,
    pending_reloads: Vec<PendingReload>,
    dumper: Dumper,
    dump_due: Option<Instant>,
    counts: Counts,
    /// The SM's ActCount and its counts of SMPs when the watchdog was last due.
    progress: (u32, SmpCounts),
    is_ready: bool,
}

impl<T: Transport> Daemon<T> {
    /// A daemon for a `runner` that was made with `settings`. A reload reads the files of `options`
    /// again. A value that the program has set in code, in the settings or in the runner's
    /// configuration, is kept by a reload unless the files have changed that same setting.
    pub fn new(mut runner: Runner<T>, options: Options, mut settings: Settings) -> Self {
        let (inbox, messages) = Inbox::new(runner.waker());
        settings.config = runner.manager().config().clone();
        runner.command(|manager, _| manager.offer_to_reread_config());
        let reload_inbox = inbox.clone();
        let on_reloaded =
            move |outcome, origin| reload_inbox.send(Message::Reloaded(outcome, origin));
        Self {
            reloads: reload::start(options, on_reloaded),
            sinks: EventSinks::default(),
            history_folder: None,
            pending_reloads: Vec::new(),
            runner,
            settings,
            inbox,
            messages,
            log: None,
            systemd: Systemd::default(),
            socket_folder: None,
            dump_folder: None,
            dumper: Dumper::default(),
            dump_due: None,
            counts: Counts::default(),
            progress: Default::default(),
            is_ready: false,
        }
    }

    /// The log to reopen when a signal or a reload calls for it.
    #[must_use]
    pub fn with_log(self, log: Log) -> Self {
        Self { log: Some(log), ..self }
    }

    /// The service manager to report to.
    #[must_use]
    pub fn with_systemd(self, systemd: Systemd) -> Self {
        Self { systemd, ..self }
    }

    /// The folder of the control socket, unless the settings name a socket. By default there is none.
    #[must_use]
    pub fn with_socket_folder(self, folder: impl Into<Option<PathBuf>>) -> Self {
        Self { socket_folder: folder.into(), ..self }
    }

    /// The folder for dumps, unless the settings name one. By default there is none.
    #[must_use]
    pub fn with_dump_folder(self, folder: impl Into<Option<PathBuf>>) -> Self {
        Self { dump_folder: folder.into(), ..self }
    }

    /// The folder for its [history](ibfab_history). By default it keeps none.
    #[must_use]
    pub fn with_history_folder(self, folder: impl Into<Option<PathBuf>>) -> Self {
        Self { history_folder: folder.into(), ..self }
    }

    /// Manages the subnet, or stands by, until it is told to stop and has handed over.
    ///
    /// # Errors
    /// If the transport fails. Nothing else stops it: any other failure is a warning in the log.
    pub fn run(mut self, signals: &Signals) -> Result<(), TransportError> {
        let (guid, pid) = (self.runner.transport().port_guid(), std::process::id());
        info!(event = "start", pid, "ibfab {} starts on port {guid}", env!("CARGO_PKG_VERSION"));
        journal::record_settings(&self.settings.config);
        self.sinks.start(self.history_folder.as_deref(), guid, &self.settings);
        let _servers = (self.serve_control(), self.serve_metrics());
        signals.wake(self.runner.waker());
        loop {
            if let Some(event) = self.runner.next_event(self.max_sleep())? {
                self.handle_event(&event);
                if event == Event::Stopped {
                    return Ok(());
                }
            }
            self.handle_signals(signals);
            while let Ok(message) = self.messages.try_recv() {
                self.handle_message(message);
            }
            self.dump_if_due();
            self.feed_watchdog();
        }
    }

    fn max_sleep(&self) -> Duration {
        let dump = self.dump_due.map(|due| due.saturating_duration_since(Instant::now()));
        dump.into_iter().chain(self.systemd.max_sleep()).fold(MAX_SLEEP, Duration::min)
    }

    fn serve_control(&self) -> Option<ControlServer> {
        let guid = self.runner.transport().port_guid();
        let usual = self.socket_folder.as_ref().map(|folder| control::socket_in(folder, guid));
        let path = self.settings.control_socket.clone().or(usual)?;
        let inbox = self.inbox.clone();
        ControlServer::start(&path, self.sinks.feed(), move |request| {
            inbox.ask(request, ANSWER_TIMEOUT)
        })
        .inspect(|_| info!(event = "control", "the control socket is {}", path.display()))
        .inspect_err(|error| {
            warn!(event = "control", "no control socket at {}: {error}", path.display())
        })
        .ok()
    }

    fn serve_metrics(&self) -> Option<Exporter> {
        let (address, inbox) = (self.settings.metrics_address?, self.inbox.clone());
        let source = move || {
            let ask = |request| inbox.ask(request, SCRAPE_TIMEOUT).ok();
            let Response::Status(status) = ask(Request::Status)? else { return None };
            let health = match status.health.as_ref().map(|_| ask(Request::health(false))) {
                None => None,
                Some(Some(Response::Health(health))) => Some(health),
                // A page without the verdicts would end their alerts.
                Some(_) => return None,
            };
            Some(metrics::page(&status, health.as_deref()))
        };
        Exporter::bind(address, source)
            .inspect(|it| {
                info!(event = "metrics", "metrics are at http://{}/metrics", it.address())
            })
            .inspect_err(|error| warn!(event = "metrics", "no metrics at {address}: {error}"))
            .ok()
    }

    fn handle_event(&mut self, event: &Event) {
        journal::record_for(event, &self.settings.log);
        self.sinks.record(event, self.runner.manager());
        self.counts.add(event);
        self.advance_reloads(event);
        let is_started = match event {
            Event::RoleChanged { state, .. } => {
                matches!(state, SmState::Standby | SmState::NotActive)
            }
            Event::Swept(_) | Event::Warning(Warning::LocalPortDown | Warning::LocalPortSilent) => {
                true
            }
            _ => return,
        };
        self.systemd.notify_status(event.to_string());
        if is_started && !std::mem::replace(&mut self.is_ready, true) {
            self.systemd.notify_ready();
        }
        if matches!(event, Event::Swept(_)) && self.settings.dumps_tables {
            self.dump_due.get_or_insert_with(|| Instant::now() + DUMP_DELAY);
        }
    }

    fn handle_signals(&mut self, signals: &Signals) {
        if signals::take(&signals.reopen_log) {
            self.reopen_log();
            info!(event = "log", "reopened the log");
        }
        if signals::take(&signals.reload) {
            // This fails only if other reloads are queued, and they will read the files anyway.
            _ = self.start_reload(ReloadOrigin::Signal);
        }
        if signals::take(&signals.stop) {
            info!(event = "stop", "asked to stop");
            self.systemd.notify_stopping();
            self.runner.command(SubnetManager::stop);
        }
    }

    fn reopen_log(&self) {
        self.log.iter().for_each(|log| log.reopen(&self.settings.log));
    }

    fn handle_message(&mut self, message: Message) {
        match message {
            Message::Request(request, reply) => {
                _ = self.answer(request, &reply).transpose().map(|answer| reply.send(answer));
            }
            Message::Reloaded(outcome, origin) => self.finish_reload(outcome, origin),
        }
    }

    fn is_master(&self) -> bool {
        self.runner.manager().state() == SmState::Master
    }

    fn dump(&mut self, reply: Option<Reply>) -> Result<(), Refusal> {
        let folder = self.settings.dump_folder.as_deref().or(self.dump_folder.as_deref());
        self.dumper.start(self.runner.manager(), folder, reply)
    }

    fn dump_if_due(&mut self) {
        if self.dump_due.is_some_and(|due| due <= Instant::now()) {
            let must_retry = self.is_master() && self.dump(None).is_err();
            self.dump_due = must_retry.then(|| Instant::now() + DUMP_DELAY);
        }
    }

    /// The watchdog is not fed while a sweep sends no SMP and makes no progress: the SM has then
    /// stalled, although this loop still runs.
    fn feed_watchdog(&mut self) {
        let manager = self.runner.manager();
        self.systemd.feed_watchdog(|| {
            let progress = (manager.sm_info().act_count(), manager.smps());
            std::mem::replace(&mut self.progress, progress) != progress || !manager.is_sweeping()
        });
    }
}
