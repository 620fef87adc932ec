//! The answer to `ibfab sm ctl health`: the performance manager's verdicts on cables.

use std::fmt;

use ibfab_health::{Condition, Summary, Verdict};
use ibfab_mad::Instant;
use ibfab_sm::{HoldReason, SubnetManager};
use serde::{Deserialize, Serialize};

use super::status::HeldCable;

/// The most verdicts that an answer lists. Its summary counts them all.
const MAX_VERDICTS: usize = 2000;

/// The most cables of unknown condition that the text lists, since there can be thousands.
const UNKNOWN_SHOWN: usize = 10;

/// The verdicts of a master, each list worst first. It displays as lines for an operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HealthReport {
    /// How many cables there are of each kind.
    pub summary: Summary,
    /// The cables that are sick or suspect.
    pub cables: Vec<JudgedCable>,
    /// The roots of congestion trees.
    pub congestion: Vec<JudgedCable>,
    /// The cables whose condition cannot be judged from their counters.
    pub unknown: Vec<JudgedCable>,
    /// The cables whose errors are caused by another cable, if they were asked for.
    pub victims: Option<Vec<JudgedCable>>,
    /// The cables that are kept out of the routes because of their errors.
    pub holds: Vec<HeldCable>,
}

/// A verdict, and its sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JudgedCable {
    /// The verdict.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The verdict as a sentence.
    pub summary: String,
}

impl HealthReport {
    /// `None` if health is off.
    pub(crate) fn of(manager: &SubnetManager, now: Instant, lists_all: bool) -> Option<Self> {
        let holds = manager.holds(now).into_iter().filter(|it| it.reason == HoldReason::Sick);
        let mut report = Self {
            summary: manager.health()?.summary(),
            cables: Vec::new(),
            congestion: Vec::new(),
            unknown: Vec::new(),
            victims: lists_all.then(Vec::new),
            holds: holds.map(|hold| HeldCable::of(&hold)).collect(),
        };
        for verdict in manager.verdicts().take(MAX_VERDICTS) {
            let list = match (verdict.condition, &mut report.victims) {
                (Condition::Victim, None) => break,
                (Condition::Victim, Some(victims)) => victims,
                (Condition::Unknown, _) => &mut report.unknown,
                (Condition::Congested, _) => &mut report.congestion,
                _ => &mut report.cables,
            };
            list.push(JudgedCable { summary: verdict.to_string(), verdict });
        }
        Some(report)
    }
}

impl fmt::Display for HealthReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = if self.victims.is_some() { usize::MAX } else { UNKNOWN_SHOWN };
        let listed = (self.cables.iter().chain(&self.congestion))
            .chain(self.unknown.iter().take(shown))
            .chain(self.victims.iter().flatten());
        for JudgedCable { verdict, .. } in listed {
            let [near, far] = &verdict.ends;
            writeln!(f, "{:<9} {near} to {far}", verdict.condition)?;
            writeln!(f, "          {}", verdict.reason())?;
            writeln!(f, "          {}", verdict.command)?;
        }
        if self.unknown.len() > shown {
            writeln!(f, "          and {} more (--all lists them)", self.unknown.len() - shown)?;
        }
        self.holds.iter().try_for_each(|cable| writeln!(f, "held      {}", cable.summary))?;
        write!(f, "in all    {}", self.summary)
    }
}
