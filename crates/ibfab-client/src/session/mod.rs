//! The state machine behind both clients: it finds subnet administration, follows it to a new
//! master, carries queries, and keeps subscriptions alive.

mod probe;
mod reports;
mod subscriptions;

use std::time::Duration;

use bytes::Bytes;
use ibfab_mad::{Exchange, Instant, Limits, PortStatus, Protocol, Received, RequestError};
use ibfab_mad::{Ticket, Transmit, Transport};
use ibfab_wire::mad::{ClassPortInfo, MadHeader, Method, Status};
use ibfab_wire::sa::{GuidInfoRecord, InformInfo, McMemberRecord, ServiceRecord};
use ibfab_wire::sa::{NoticeReport, SaMad, SaMessage, SaStatus};
use ibfab_wire::smp::PortState;
use ibfab_wire::{Attribute, MKey, SmKey, catalog};

use self::probe::StatusProbe;
pub(crate) use self::reports::Reports;
#[cfg(feature = "tokio")]
pub(crate) use self::subscriptions::selects_same_events;
pub(crate) use self::subscriptions::{SubscriptionUpdate, Subscriptions};
use crate::error::Result;
use crate::{ClientError, Missed};

const STREAM: u8 = 13;

/// The upper and lower bounds of the interval at which the port's status is read again while a
/// request or subscription depends on it.
const STATUS_AGE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_millis(20));

/// An SA that sweeps or builds a large table takes longer than a node does.
pub(crate) fn default_limits() -> Limits {
    Limits::default().with_timeout(Duration::from_secs(2))
}

/// Whether any SA serves this Get or Set. If it is "unsupported" even so, the master has
/// died and its host has answered, and a standby may be about to take over.
fn is_always_known(request: &MadHeader) -> bool {
    let entry = catalog::by_id(request.class(), request.attribute_id());
    match (request.method(), request.attribute_id()) {
        (Method::Get, ClassPortInfo::ID) => true,
        (Method::Get, _) => entry.is_some_and(|entry| !entry.components().is_empty()),
        (Method::Set, id) => {
            [InformInfo::ID, McMemberRecord::ID, ServiceRecord::ID, GuidInfoRecord::ID]
                .contains(&id)
        }
        _ => false,
    }
}

/// The state of a client's dealings with the SA. Its driver calls
/// [`refresh`](Self::refresh) before it transmits.
#[derive(Debug)]
pub(crate) struct Session<K> {
    queries: Exchange<K>,
    pub(crate) subscriptions: Subscriptions,
    reports: Reports,
    probe: StatusProbe,
    key: SmKey,
    /// The port as it last was while Active.
    active_status: Option<PortStatus>,
    /// What the last reading of the port found, unless another has been asked for.
    reading: Option<Result<PortStatus>>,
    is_reading_wanted: bool,
    read_at: Instant,
    status_age: Duration,
}

impl<K: Ticket> Session<K> {
    /// Without `limits`, the local port and the SA each get the usual ones.
    pub(crate) fn new(limits: Option<Limits>, m_key: MKey) -> Self {
        let mut session = Self {
            queries: Exchange::new(Limits::default(), STREAM).awaiting_agent(is_always_known),
            subscriptions: Subscriptions::default(),
            reports: Reports::default(),
            probe: StatusProbe::new(limits.unwrap_or_default(), m_key),
            key: SmKey::ZERO,
            active_status: None,
            reading: None,
            is_reading_wanted: false,
            read_at: Instant::ZERO,
            status_age: STATUS_AGE.0,
        };
        session.set_limits(limits.unwrap_or_else(default_limits));
        session
    }

    /// The limit for each target is lifted: it protects VL15 buffers, and queries to the SA travel on
    /// a data VL, which has flow control.
    pub(crate) fn set_limits(&mut self, limits: Limits) {
        self.queries.set_limits(limits.with_per_target(limits.in_flight()));
        self.subscriptions.set_limits(limits);
        self.status_age = limits.timeout().clamp(STATUS_AGE.1, STATUS_AGE.0);
    }

    pub(crate) fn set_key(&mut self, key: SmKey) {
        self.key = key;
    }

    /// The port as it last was while Active.
    pub(crate) fn active_status(&self) -> Option<PortStatus> {
        self.active_status
    }

    /// Asks for a new [reading](Self::reading) of the port.
    pub(crate) fn read_port(&mut self) {
        (self.reading, self.is_reading_wanted) = (None, true);
    }

    pub(crate) fn reading(&self) -> Option<Result<PortStatus>> {
        self.reading.clone()
    }

    /// Queues a request. The port must have [been Active](Self::active_status).
    pub(crate) fn push(&mut self, ticket: K, request: SaMad) {
        let to =
            self.active_status.expect("clients wait until the port has been Active").administrator;
        self.queries.push(ticket, to, request.with_sm_key(self.key).as_bytes().to_vec());
    }

    pub(crate) fn abandon_queries(&mut self) {
        self.queries.clear();
    }

    pub(crate) fn has_queries(&self) -> bool {
        !self.queries.is_idle()
    }

    /// The next query that has ended, with its answer if that has a good status.
    pub(crate) fn poll_outcome(&mut self) -> Option<(K, Result<Bytes>)> {
        let (ticket, outcome) = self.queries.poll_outcome()?;
        let outcome = match (check_status(outcome), &self.reading) {
            (Err(ClientError::NoAnswer(_)), Some(Err(cause @ ClientError::PortNotActive(_)))) => {
                Err(cause.clone())
            }
            (outcome, _) => outcome,
        };
        Some((ticket, outcome))
    }

    pub(crate) fn poll_report(&mut self) -> Option<NoticeReport> {
        self.reports.poll_report()
    }

    /// Reads the port again if that is due: from the transport if it can tell, and else by SMPs.
    pub(crate) fn refresh(&mut self, transport: &impl Transport) {
        let now = transport.now();
        if self.reading_due().is_some_and(|due| due <= now) {
            (self.read_at, self.is_reading_wanted) = (now, false);
            match transport.status() {
                Some(status) => self.note_status(Ok(status)),
                None => self.probe.start(),
            }
        }
    }

    fn reading_due(&self) -> Option<Instant> {
        let age = match () {
            () if self.probe.is_running() => return None,
            () if self.is_reading_wanted => Duration::ZERO,
            () if self.has_queries() || self.subscriptions.is_asking() => self.status_age,
            () if !self.subscriptions.is_idle() => STATUS_AGE.0,
            () => return None,
        };
        Some(self.read_at + age)
    }

    fn note_status(&mut self, status: std::result::Result<PortStatus, RequestError>) {
        let reading = status.map_err(ClientError::from).and_then(|status| match status.state {
            PortState::Active => Ok(status),
            state => Err(ClientError::PortNotActive(state)),
        });
        if let Ok(new) = reading
            && let Some(old) = self.active_status.replace(new).filter(|old| *old != new)
        {
            // The SA knows a subscriber by its address, so a change of the port's own address
            // loses the subscriptions too.
            let master = new.administrator.lid;
            let is_new_master = master != old.administrator.lid;
            self.subscriptions.renew(if is_new_master {
                Missed::NewMaster(master)
            } else {
                Missed::Lapsed
            });
            self.queries.readdress(new.administrator);
        }
        self.reading = Some(reading);
    }

    fn collect_status(&mut self) {
        if let Some(status) = self.probe.poll_status() {
            self.note_status(status);
        }
    }

    fn handle_non_query(&mut self, now: Instant, received: Received, mad: &[u8]) {
        let administrator = self.active_status.map(|active_status| active_status.administrator.lid);
        self.reports.handle_mad(received, mad, [administrator, self.subscriptions.answered_from()]);
        if self.subscriptions.is_asking() {
            self.subscriptions.handle_mad(now, received, mad);
        }
        if self.probe.is_running() {
            self.probe.exchange.handle_mad(now, received, mad);
            self.collect_status();
        }
    }
}

/// The answer, if there is one and its status is good.
fn check_status(outcome: std::result::Result<Bytes, RequestError>) -> Result<Bytes> {
    let answer = outcome.map_err(|error| match error {
        RequestError::NoAnswer { to, .. } => ClientError::NoAnswer(to.lid),
        other => other.into(),
    })?;
    match SaMessage::parse(&answer)?.header().status() {
        Status::OK => Ok(answer),
        status => {
            Err(SaStatus::of(status).map_or(ClientError::Unsupported(status), ClientError::Refused))
        }
    }
}

impl<K: Ticket> Protocol for Session<K> {
    fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        self.handle_non_query(now, received, mad);
        self.queries.handle_mad(now, received, mad);
    }

    fn handle_buffer(&mut self, now: Instant, received: Received, mad: &mut Vec<u8>) {
        self.handle_non_query(now, received, mad);
        self.queries.handle_buffer(now, received, mad);
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.queries.handle_timeout(now);
        self.subscriptions.handle_timeout(now);
        self.probe.exchange.handle_timeout(now);
        self.collect_status();
    }

    fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        (self.reports.poll_transmit(mad))
            .or_else(|| self.probe.exchange.poll_transmit(now, mad))
            .or_else(|| {
                self.subscriptions.poll_transmit(now, self.active_status.as_ref()?, self.key, mad)
            })
            .or_else(|| self.queries.poll_transmit(now, mad))
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let timers = [
            self.queries.poll_timeout(),
            self.subscriptions.poll_timeout(),
            self.probe.exchange.poll_timeout(),
            self.reading_due(),
        ];
        timers.into_iter().flatten().min()
    }
}
