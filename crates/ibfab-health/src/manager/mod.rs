//! The performance manager (PerfMgr): the state machine that reads every port's counters within a
//! budget of MADs.

mod pma;
mod protocol;
mod schedule;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ibfab_mad::{Instant, Limits, Pump, Transport, TransportError, Window};
use ibfab_route::Routes;
use ibfab_scan::counters::Reading;
use ibfab_topo::{Fabric, FabricBuilder, Port, PortId, PortLabel};
use ibfab_wire::Sl;
use ibfab_wire::perf::Counter;

use self::pma::{Pma, PortRead};
use self::schedule::{Budget, Round, Suspects};
use crate::judge::{Judge, key_of, port_at, renumbered};
use crate::{Condition, Config, Event, Mode, Verdict};

/// That of [`ibfab_scan::counters::Reader`], so the two cannot share a transport at the same time.
const STREAM: u8 = 12;

/// A program that does not ask for events loses the oldest.
const MOST_EVENTS: usize = 4096;

/// Reads the counters of every cabled port again and again, and judges the cables.
///
/// Give it a [fabric](Self::set_fabric), drive it as a [`Protocol`](ibfab_mad::Protocol) or with
/// [`run_for`](Self::run_for), and drain [`poll_event`](Self::poll_event). A program with more
/// urgent work may stop asking it for MADs at any time.
#[derive(Debug)]
pub struct PerformanceManager {
    judge: Judge,
    window: Window<Box<PortRead>>,
    /// The PMAs, by the end port at whose LID each answers.
    pmas: Vec<Option<Box<Pma>>>,
    /// The ports that are being read.
    ports_being_read: BTreeSet<PortId>,
    /// The SL, unless the routes have their own, and the index of the P_Key.
    path: (Sl, u16),
    budget: Budget,
    round: Round,
    /// The round that reads each switch's sum over all its ports, if a round of the single ports
    /// takes too long.
    screening: Round,
    suspects: Suspects,
    /// Suspects get every other turn at most, so that they cannot stop the rounds.
    was_suspects_turn: bool,
    /// How many ports a round reads.
    ports: usize,
    /// The round has no more ports to begin, and is not yet summed up.
    is_round_ending: bool,
    last_round: Option<Duration>,
    next_storm_check: Instant,
}

/// The progress and the findings of a [`PerformanceManager`], in numbers. It displays as one line.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Summary {
    /// Whether counters are read, and whether sick cables are drained.
    pub mode: Mode,
    /// The ports that it watches.
    pub ports: usize,
    /// The ports that have answered at least once.
    pub ports_read: usize,
    /// The cables that are [sick](Condition::Sick).
    pub sick: usize,
    /// Those that are [suspect](Condition::Suspect).
    pub suspect: usize,
    /// The [roots](Condition::Congested) of the largest congestion trees.
    pub congested: usize,
    /// The cables whose counters [cannot tell](Condition::Unknown).
    pub unknown: usize,
    /// Those that [suffer](Condition::Victim) from trouble elsewhere.
    pub victims: usize,
    /// The MADs that it has sent.
    pub requests: u64,
    /// How long the last round of all ports took.
    pub round_seconds: Option<f64>,
    /// There are errors everywhere at once.
    pub is_storm: bool,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mode, ports, ports_read, sick, suspect, congested, unknown, victims, .. } = self;
        write!(
            f,
            "{sick} sick, {suspect} suspect, {congested} congested, {unknown} unknown, {victims} \
             victims; {ports_read} of {ports} ports read; health is {mode}"
        )?;
        f.write_str(if self.is_storm { "; errors everywhere at once" } else { "" })
    }
}

impl PerformanceManager {
    /// A PerfMgr that has no fabric to watch yet.
    pub fn new(config: Config) -> Self {
        let nothing = FabricBuilder::new().build().expect("no node is at odds with another");
        Self {
            window: Window::new(limits(&config), STREAM),
            judge: Judge::new(config, nothing.into()),
            pmas: Vec::new(),
            ports_being_read: BTreeSet::new(),
            path: (Sl::ZERO, 0),
            budget: Budget::default(),
            round: Round::default(),
            screening: Round::default(),
            suspects: Suspects::default(),
            was_suspects_turn: false,
            ports: 0,
            is_round_ending: false,
            last_round: None,
            next_storm_check: Instant::ZERO,
        }
    }

    /// Applies new settings, and keeps what it has learnt. Requests that are out are abandoned.
    pub fn reconfigure(&mut self, config: Config) {
        if config != self.judge.config {
            self.window.set_limits(limits(&config));
            self.judge.config = config;
            self.abandon_reads(&Arc::clone(&self.judge.fabric));
            self.count_ports();
        }
    }

    /// Its settings.
    pub fn config(&self) -> &Config {
        &self.judge.config
    }

    /// Takes the fabric as it is now, with its LIDs. Call it again when that changes: what is known
    /// of each port stays. `routes` give the SL of each path, and the way that congestion spreads.
    pub fn set_fabric(&mut self, fabric: impl Into<Arc<Fabric>>, routes: Option<Arc<Routes>>) {
        let fabric = fabric.into();
        let is_new = !Arc::ptr_eq(&fabric, &self.judge.fabric);
        self.judge.routes = routes;
        if let Some(earlier) = self.judge.set_fabric(fabric) {
            self.pmas = renumbered(std::mem::take(&mut self.pmas), &earlier, &self.judge.fabric);
            self.abandon_reads(&earlier);
        }
        if is_new {
            self.count_ports();
        }
    }

    /// The fabric that it watches.
    pub fn fabric(&self) -> &Arc<Fabric> {
        &self.judge.fabric
    }

    /// Sets the SL of its requests, where the routes name none, and the index of the default
    /// partition's key in the local port's table. Both are 0 at first.
    pub fn set_path(&mut self, sl: Sl, p_key_index: u16) {
        self.path = (sl, p_key_index);
    }

    /// Excuses the errors of a link that is known to have gone down. `LinkDownedCounter` shows that
    /// too, but not when it is saturated or its node has restarted.
    pub fn note_link_restart(&mut self, ends: &[PortLabel; 2]) {
        ends.iter().for_each(|end| self.judge.note_link_restart((end.node().guid(), end.number())));
    }

    /// The next thing that happened. Only the latest few thousand are kept.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.judge.events.pop_front()
    }

    /// Every cable that is not simply healthy, worst first.
    pub fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        self.judge.verdicts()
    }

    /// The ports that have shown themselves sick at or after `since`, each with its bit error rate.
    /// A verdict outlasts its errors, so this is the list to act on.
    pub fn sick_since(&self, since: Instant) -> impl Iterator<Item = (Port<'_>, f64)> {
        self.judge.sick_since(since)
    }

    /// Whether so many cables have errors that none should be drained.
    pub fn is_storm(&self) -> bool {
        self.judge.is_storm()
    }

    /// The latest counters of a port of any graph of this fabric.
    pub fn reading(&self, port: Port<'_>) -> Option<&Reading> {
        self.judge.reading(port_at(&self.judge.fabric, key_of(port))?.id())
    }

    /// One of those counters. An error counter includes what it held whenever it was seen to be
    /// reset.
    pub fn total(&self, port: Port<'_>, counter: Counter) -> Option<u64> {
        self.judge.total(port_at(&self.judge.fabric, key_of(port))?.id(), counter)
    }

    /// Its progress and its findings, in numbers.
    pub fn summary(&self) -> Summary {
        let totals = self.window.totals();
        let mut summary = Summary {
            mode: self.config().mode,
            ports: self.ports,
            ports_read: self.judge.ports_read.min(self.ports),
            requests: totals.requests + totals.retries,
            round_seconds: self.last_round.map(|time| time.as_secs_f64()),
            is_storm: self.is_storm(),
            ..Summary::default()
        };
        for (condition, ..) in self.judge.diagnoses() {
            *match condition {
                Condition::Sick => &mut summary.sick,
                Condition::Suspect => &mut summary.suspect,
                Condition::Congested => &mut summary.congested,
                Condition::Unknown => &mut summary.unknown,
                Condition::Victim => &mut summary.victims,
            } += 1;
        }
        summary
    }

    /// Watches for `duration` on the transport's clock, and shows `on_event` each event.
    ///
    /// # Errors
    /// If the transport fails.
    pub fn run_for(
        &mut self,
        transport: &mut impl Transport,
        duration: Duration,
        mut on_event: impl FnMut(Event),
    ) -> Result<(), TransportError> {
        let (mut pump, end) = (Pump::default(), transport.now() + duration);
        while transport.now() < end {
            pump.flush(transport, self)?;
            pump.wait(transport, self, end - transport.now())?;
            self.judge.events.drain(..).for_each(&mut on_event);
        }
        Ok(())
    }

    /// Abandons the reads that are under way, and queues their ports again. Those ports have the
    /// ids of `fabric`.
    fn abandon_reads(&mut self, fabric: &Fabric) {
        self.window.clear();
        for port in std::mem::take(&mut self.ports_being_read) {
            self.suspects.add(key_of(fabric.port(port)), Instant::ZERO);
        }
    }

    fn count_ports(&mut self) {
        self.ports = self.judge.fabric.ports().filter(|&port| is_read(port, self.config())).count();
    }
}

fn is_read(port: Port<'_>, config: &Config) -> bool {
    port.peer().is_some() && (config.reads_hosts || port.node().is_switch())
}

/// One MAD at a time goes to each node, because a switch's PMA shares its processor with the SMA,
/// which the SM needs.
fn limits(config: &Config) -> Limits {
    Limits::default().with_in_flight(config.in_flight).with_per_target(1)
}
