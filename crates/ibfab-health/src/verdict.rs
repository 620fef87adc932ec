//! What is wrong with one cable, how that is known, and what to do.

use std::collections::BTreeMap;
use std::fmt;

use ibfab_text::keywords;
use ibfab_topo::{Port, PortLabel};
use ibfab_wire::perf::Counter;

keywords! {
    /// How a cable is, if it is not simply healthy. The worst is the greatest.
    pub enum Condition {
        /// Its counters rise because of trouble elsewhere.
        Victim = "victim",
        /// Its counters cannot tell.
        Unknown = "unknown",
        /// It is the root of a congestion tree.
        Congested = "congested",
        /// It has had too many errors, but not for long enough to be sure.
        Suspect = "suspect",
        /// It keeps having too many errors.
        Sick = "sick",
    }
}

keywords! {
    /// Why a cable has its [`Condition`].
    pub enum Cause {
        /// The port does not answer, or refuses.
        Unread = "unread",
        /// An error counter has stopped at its highest value.
        Saturated = "saturated",
        /// Packets arrive that an earlier hop has marked as damaged.
        RelayedErrors = "relayed_errors",
        /// The port drops packets that it could not send in time.
        Discards = "discards",
        /// Packets arrive whole, but malformed or without credit.
        BadPackets = "bad_packets",
        /// The host at the far end takes packets in too slowly.
        SlowHost = "slow_host",
        /// More is sent to the cable than it carries.
        Overload = "overload",
        /// The switch at the far end takes packets in slowly, for no reason that its ports show.
        Stall = "stall",
        /// Since the counters were last cleared, too many packets have been damaged.
        PastErrors = "past_errors",
        /// Forward error correction still hides the errors, but is near its limit.
        Corrections = "corrections",
        /// The link retrains again and again without going down.
        Retraining = "retraining",
        /// Symbols, blocks or packets are damaged on the cable.
        BitErrors = "bit_errors",
    }
}

keywords! {
    /// Why a subnet manager leaves a sick cable in the routes.
    pub enum Obstacle: !Display {
        /// It has been told only to report.
        ReportOnly = "report_only",
        /// It is a host's cable.
        HostCable = "host_cable",
        /// It is the only way to a switch.
        OnlyWay = "only_way",
        /// Its switch has as many uplinks held as it may have.
        UplinkLimit = "uplink_limit",
        /// The fabric has as many cables drained as it may have.
        FabricLimit = "fabric_limit",
        /// There are errors everywhere at once.
        Storm = "storm",
        /// Routes without it would come from another engine.
        ChangesEngine = "changes_engine",
        /// Routes without it would give a path another SL.
        ChangesSls = "changes_sls",
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReportOnly => "health is not set to drain",
            Self::HostCable => "it is a host's cable",
            Self::OnlyWay => "it is the only way to a switch",
            Self::UplinkLimit => "its switch can spare no more uplinks",
            Self::FabricLimit => "as many cables are drained as may be",
            Self::Storm => "there are errors everywhere at once",
            Self::ChangesEngine => "that would change the routing engine",
            Self::ChangesSls => "that would change the SLs of paths",
        })
    }
}

/// What a subnet manager has done about a sick cable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Handling {
    /// It is out of the routes.
    Drained,
    /// It has relapsed too often, and stays out until an operator releases it.
    KeptOut,
    /// It is still in the routes, and the drain is left to an operator.
    Proposed(Obstacle),
}

impl fmt::Display for Handling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Drained => f.write_str("drained"),
            Self::KeptOut => f.write_str("kept out until it is released"),
            Self::Proposed(obstacle) => write!(f, "not drained, since {obstacle}"),
        }
    }
}

/// What one port's counters have shown.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Evidence {
    /// The time over which the counters rose. It is zero for counts of unknown age.
    pub seconds: f64,
    /// By how much each error counter rose.
    pub counters: BTreeMap<Counter, u64>,
    /// The blocks that forward error correction could not correct.
    pub fec_uncorrectable: u64,
    /// The errors that it corrected, for each bit.
    pub fec_corrected_rate: Option<f64>,
    /// The recent errors for each bit: of the line, or of the packets that came over it.
    pub bit_error_rate: Option<f64>,
    /// The share of the link's rate that the port's busier direction carried.
    pub load: Option<f64>,
    /// The share of the time in which the port had a packet and could not send it.
    pub wait_share: Option<f64>,
    /// How many ports wait in the congestion tree of which this is the root.
    pub waiting_ports: usize,
    /// The error counters that have stopped at their highest values.
    pub saturated: Vec<Counter>,
}

/// What is wrong with one cable. It displays as a sentence, without its command.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Verdict {
    /// The cable's ports. The evidence is from the first.
    pub ends: [PortLabel; 2],
    /// How the cable is.
    pub condition: Condition,
    /// Why.
    pub cause: Cause,
    /// How that is known.
    pub evidence: Evidence,
    /// For a victim, the port whose cable is to blame, if that is known.
    pub source: Option<PortLabel>,
    /// What a subnet manager has done about it.
    pub handling: Option<Handling>,
    /// The one command that acts on it. It names nodes by GUID, so it is safe to paste.
    pub command: String,
}

impl Verdict {
    /// `source` is the port that is to blame, and what is wrong with it.
    pub(crate) fn new(
        [port, peer]: [Port<'_>; 2],
        (condition, cause): (Condition, Cause),
        evidence: Evidence,
        source: Option<(Port<'_>, Cause)>,
    ) -> Self {
        let (culprit, trouble) = source.unwrap_or((port, cause));
        Self {
            ends: [port.label(), peer.label()],
            condition,
            cause,
            evidence,
            source: source.map(|(port, _)| port.label()),
            handling: None,
            command: command(culprit, trouble),
        }
    }

    /// Says what has been done. What is left to do with a drained cable is to release it, once it
    /// has been repaired.
    #[must_use]
    pub fn with_handling(mut self, handling: Handling) -> Self {
        if !matches!(handling, Handling::Proposed(_)) {
            let port = &self.ends[0];
            self.command = format!("ibfab sm ctl release {} {}", port.node().guid(), port.number());
        }
        Self { handling: Some(handling), ..self }
    }

    /// The evidence and its meaning, without the names of the cable's ends.
    pub fn reason(&self) -> impl fmt::Display {
        fmt::from_fn(|f| self.write_reason(f))
    }

    fn write_reason(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Evidence { seconds, counters, fec_uncorrectable, saturated, .. } = &self.evidence;
        let Evidence { load, wait_share, waiting_ports, .. } = self.evidence;
        let percent = |share: Option<f64>| format!("{:.0}%", 100.0 * share.unwrap_or_default());
        let rises = list_rises(counters.iter().map(|(&it, &rise)| (it, rise)), *fec_uncorrectable);
        let rises = format!("{rises} in {seconds:.0} s");
        let tree = format!("{waiting_ports} port(s) wait because of it");
        match self.cause {
            Cause::Unread => f.write_str("its counters cannot be read")?,
            Cause::Saturated => f.write_str("errors may go uncounted")?,
            Cause::RelayedErrors => {
                write!(f, "{rises}; the packets were damaged before this cable")?
            }
            Cause::Discards => write!(f, "{rises}; packets wait too long for the way ahead")?,
            Cause::BadPackets => write!(f, "{rises}; the packets are malformed, not damaged")?,
            Cause::SlowHost => write!(
                f,
                "the host is slow to take packets in: the port waits {} of the time, and {tree}",
                percent(wait_share)
            )?,
            Cause::Overload => write!(f, "it is {} full, and {tree}", percent(load))?,
            Cause::Stall => write!(
                f,
                "the switch ahead is slow to take packets in: the port waits {} of the time, and {tree}",
                percent(wait_share)
            )?,
            Cause::PastErrors => {
                let count = counters.get(&Counter::RcvErrors).copied().unwrap_or_default();
                write!(f, "PortRcvErrors is {count} though the link never went down")?;
            }
            Cause::Corrections => write!(
                f,
                "FEC corrects {:.1e} of the bits, which is near its limit",
                self.evidence.fec_corrected_rate.unwrap_or_default()
            )?,
            Cause::Retraining => write!(f, "{rises}; the link keeps retraining")?,
            Cause::BitErrors => f.write_str(&rises)?,
        }
        if let (Cause::BitErrors | Cause::PastErrors, Some(rate)) =
            (self.cause, self.evidence.bit_error_rate)
        {
            write!(f, ", a bit error rate of {rate:.1e}")?;
        }
        saturated.iter().try_for_each(|counter| write!(f, "; {counter} is saturated"))?;
        self.source.iter().try_for_each(|source| write!(f, "; the cause is at {source}"))?;
        self.handling.iter().try_for_each(|handling| write!(f, "; {handling}"))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} to {}: {}", self.condition, self.ends[0], self.ends[1], self.reason())
    }
}

pub(crate) fn list_rises(
    rises: impl Iterator<Item = (Counter, u64)>,
    uncorrectable: u64,
) -> String {
    let blocks = (uncorrectable > 0).then(|| format!("uncorrectable FEC blocks +{uncorrectable}"));
    let words = rises.map(|(counter, rise)| format!("{counter} +{rise}")).chain(blocks);
    words.collect::<Vec<_>>().join(", ")
}

fn command(port: Port<'_>, cause: Cause) -> String {
    let name = |port: Port<'_>| format!("'{}[{}]'", port.node().guid(), port.number());
    let joins_switches = port.cable().is_some_and(|cable| cable.joins_switches());
    let at_switch = port.peer().filter(|_| !port.node().is_switch()).unwrap_or(port);
    match cause {
        Cause::Unread => format!("ibfab ping --agent -c 3 {}", port.guid()),
        Cause::Saturated | Cause::PastErrors => {
            format!("ibfab counters --clear errors {}", name(port))
        }
        Cause::BitErrors | Cause::Retraining | Cause::Corrections if joins_switches => {
            format!("ibfab sm ctl drain {} {}", port.node().guid(), port.number())
        }
        Cause::BitErrors | Cause::Retraining | Cause::Corrections => {
            format!("ibfab set-port {} reset", name(at_switch))
        }
        _ => format!("ibfab trace --cable {}", name(port)),
    }
}
