//! The answer to `ibfab sm ctl status`, in plain values that can be serialised.

use std::collections::BTreeMap;
use std::fmt;

use ibfab_mad::Instant;
use ibfab_sm::{
    Event, Health, Hold, HoldReason, Peer, Setting, Source, SubnetManager, SweepReport, Warning,
};
use ibfab_topo::PortLabel;
use ibfab_wire::Guid;
use ibfab_wire::smp::{Priority, SmState};
use serde::{Deserialize, Serialize};

use crate::journal::seconds;

/// The status of a daemon and its subnet manager (SM).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// The GUID of its port.
    #[serde(rename = "port_guid")]
    pub guid: Guid,
    /// Its SM state, such as Master or Standby.
    pub state: SmState,
    /// Its priority.
    pub priority: Priority,
    /// How long a master must be silent to count as dead.
    pub detection_seconds: f64,
    /// Whether a sweep is under way.
    pub sweeping: bool,
    /// Its last sweep, if it is the master.
    pub last_sweep: Option<SweepSummary>,
    /// The policy that it keeps in force, or would if it took over. Release 0.1 does not send this.
    #[serde(default)]
    pub policy: Option<PolicySummary>,
    /// The other SMs of the subnet.
    pub peers: Vec<PeerSummary>,
    /// The cables that are damped, sick or drained.
    pub holds: Vec<HeldCable>,
    /// A summary of the cables' health, if it is the master and its `health` key is not off.
    #[serde(default)]
    pub health: Option<ibfab_health::Summary>,
    /// What has happened since it started.
    pub counts: Counts,
    /// Its history, if it keeps one.
    #[serde(default)]
    pub history: Option<HistorySummary>,
}

impl Status {
    pub(crate) fn of(manager: &SubnetManager, now: Instant, counts: &Counts) -> Self {
        let (info, smps) = (manager.sm_info(), manager.smps());
        let is_master = info.state() == SmState::Master;
        let sa_requests = manager.administrator().map_or(0, |it| it.totals().requests);
        Self {
            guid: info.guid(),
            state: info.state(),
            priority: info.priority(),
            detection_seconds: seconds(manager.config().election.dead_after),
            sweeping: manager.is_sweeping(),
            last_sweep: manager.last_sweep().filter(|_| is_master).map(SweepSummary::of),
            policy: Some(PolicySummary::of(manager)),
            peers: manager.peers().map(PeerSummary::of).collect(),
            holds: manager.holds(now).iter().map(HeldCable::of).collect(),
            health: manager.health().map(ibfab_health::PerformanceManager::summary),
            history: None,
            counts: Counts {
                gets: smps.gets,
                sets: smps.sets,
                lft_sets: smps.lft_sets,
                retries: smps.retries,
                sa_requests,
                ..counts.clone()
            },
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { guid, state, priority, detection_seconds, counts, .. } = self;
        let sweeping = if self.sweeping { ", sweeping" } else { "" };
        writeln!(f, "manager  {guid}, priority {priority}, is {state}{sweeping}")?;
        writeln!(f, "failover after {detection_seconds} s of silence")?;
        self.last_sweep.iter().try_for_each(|sweep| writeln!(f, "sweep    {}", sweep.summary))?;
        self.policy.iter().try_for_each(|policy| writeln!(f, "policy   {}", policy.summary))?;
        self.peers.iter().try_for_each(|peer| writeln!(f, "peer     {}", peer.summary))?;
        self.holds.iter().try_for_each(|cable| writeln!(f, "held     {}", cable.summary))?;
        self.health.iter().try_for_each(|health| writeln!(f, "cables   {health}"))?;
        if let Some(problem) = self.history.as_ref().and_then(|it| it.problem.as_ref()) {
            writeln!(f, "history  NOT being written: {problem}")?;
        }
        let Counts { traps, changes, warnings, gets, sets, .. } = counts;
        let sweeps: u64 = counts.sweeps.values().sum();
        write!(
            f,
            "in all   {sweeps} sweeps, {traps} traps, {changes} changes, {warnings} warnings, {gets} Gets, {sets} Sets"
        )
    }
}

/// Where a manager's policy came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PolicySummary {
    /// A number that rises whenever a value changes.
    pub generation: u64,
    /// Whether this manager is the master, and its last sweep left the whole policy on the ports.
    pub in_force: bool,
    /// The source of each setting that does not have its default.
    pub sources: BTreeMap<Setting, Source>,
    /// The settings for which this manager's files name another value.
    pub differences: Vec<Setting>,
    /// The other fields as a sentence.
    pub summary: String,
}

impl PolicySummary {
    fn of(manager: &SubnetManager) -> Self {
        let (policy, is_master) = (manager.policy(), manager.state() == SmState::Master);
        let in_force = is_master
            && manager.last_sweep().is_some_and(|it| it.has_enforced(policy.generation()));
        let state = match is_master {
            true if in_force => "in force",
            true => "NOT in force",
            false => "for a takeover",
        };
        Self {
            generation: policy.generation(),
            in_force,
            sources: policy.sources().collect(),
            differences: policy.differences().collect(),
            summary: format!("{state}, {policy}"),
        }
    }
}

/// The state of the file in which a daemon keeps its history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HistorySummary {
    /// The size of its file.
    pub bytes: u64,
    /// The entries that could not be stored since the daemon started.
    pub lost: u64,
    /// Why it cannot be written now, if it cannot.
    pub problem: Option<String>,
}

/// What a sweep found and did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepSummary {
    /// Whether every known host is addressed, Active and routed, and the policy is in force.
    pub up: bool,
    /// How long it took.
    pub seconds: f64,
    /// The switches of the subnet.
    pub switches: usize,
    /// Its HCAs and routers.
    pub hosts: usize,
    /// Its cables.
    pub cables: usize,
    /// The ports that have a link and are not Active.
    pub inactive_ports: usize,
    /// The ports that have a link, but whose peer discovery could not read.
    pub blocked_ports: usize,
    /// The other fields as a sentence.
    pub summary: String,
}

impl SweepSummary {
    pub(crate) fn of(report: &SweepReport) -> Self {
        Self {
            up: report.is_up(),
            seconds: seconds(report.elapsed),
            switches: report.switches,
            hosts: report.hosts,
            cables: report.cables,
            inactive_ports: report.inactive.len(),
            blocked_ports: report.problems.len(),
            summary: report.to_string(),
        }
    }
}

/// Another subnet manager.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PeerSummary {
    /// The GUID of its port.
    #[serde(rename = "port_guid")]
    pub guid: Guid,
    /// Its state, as last heard.
    pub state: SmState,
    /// `alive`, `unheard`, `dead`, `stalled` or `foreign`.
    pub health: String,
    /// Its state, health and port, as a sentence.
    pub summary: String,
}

impl PeerSummary {
    pub(crate) fn of(peer: &Peer) -> Self {
        let health = match peer.health {
            Health::Alive => "alive",
            Health::Dead => "dead",
            Health::Stalled => "stalled",
            Health::Foreign => "foreign",
            _ => "unheard",
        };
        Self {
            guid: peer.guid,
            state: peer.state,
            health: health.into(),
            summary: peer.to_string(),
        }
    }
}

/// A cable that routes avoid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldCable {
    /// Its two ends.
    pub ends: [PortLabel; 2],
    /// Why it is held. Release 0.1 does not send this, and it then reads as `Drained`.
    #[serde(default)]
    pub reason: HoldReason,
    /// How many more seconds its link must stay up before routes use it again. `None` if only an
    /// operator can end the hold.
    pub damped_seconds: Option<u64>,
    /// Whether routes use it despite the hold, because it is the only link to a switch.
    pub needed: bool,
    /// The other fields as a sentence.
    pub summary: String,
}

impl HeldCable {
    pub(crate) fn of(hold: &Hold) -> Self {
        Self {
            ends: hold.ends.clone(),
            reason: hold.reason,
            damped_seconds: hold.remaining.map(|remaining| remaining.as_secs()),
            needed: hold.is_needed,
            summary: hold.to_string(),
        }
    }
}

/// What has happened since a daemon started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// The sweeps that had something to do, by their cause.
    pub sweeps: BTreeMap<String, u64>,
    /// Changes of its state in the election.
    pub role_changes: u64,
    /// Changes of the subnet.
    pub changes: u64,
    /// Traps received.
    pub traps: u64,
    /// Warnings of the manager.
    pub warnings: u64,
    /// Reloads that were refused.
    pub failed_reloads: u64,
    /// Lines of the log that could not be written.
    pub log_lines_lost: u64,
    /// Get SMPs sent.
    pub gets: u64,
    /// Set SMPs sent.
    pub sets: u64,
    /// The Sets that wrote a block of a linear forwarding table (LFT).
    pub lft_sets: u64,
    /// SMPs that were sent again.
    pub retries: u64,
    /// Requests to the SA since this manager last became master.
    pub sa_requests: u64,
}

impl Counts {
    pub(crate) fn add(&mut self, event: &Event) {
        match event {
            Event::Swept(report) => *self.sweeps.entry(report.cause.to_string()).or_default() += 1,
            Event::RoleChanged { .. } => self.role_changes += 1,
            Event::Change(_) => self.changes += 1,
            Event::Trap { .. } => self.traps += 1,
            Event::Warning(Warning::TrapFlood(count)) => self.traps += count,
            Event::Warning(_) => self.warnings += 1,
            _ => {}
        }
    }
}
