//! The summary of a repair that [`Routes`](crate::Routes) carry: what was wrong with the earlier
//! LFTs, and how many routes changed.

use std::fmt;

/// What a repair did. Routes are counted by pairs of hosts, to their base LIDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Repair {
    /// What became of the earlier tables.
    pub outcome: RepairOutcome,
    /// The first thing found wrong with the earlier tables, for the fabric as it is now.
    pub flaw: Option<Flaw>,
    /// Routes that no longer arrived, or that are new.
    pub broken: u64,
    /// Routes that still worked and were changed.
    pub moved: u64,
}

/// What became of the earlier tables in a repair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum RepairOutcome {
    /// They are sound, and came back byte for byte.
    Unchanged,
    /// Some entries were changed.
    Mended,
    /// The engine could not build on them, and routed the fabric afresh.
    Rerouted,
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.outcome {
            RepairOutcome::Unchanged => return f.write_str("kept the earlier tables"),
            RepairOutcome::Mended => "mended the earlier tables",
            RepairOutcome::Rerouted => "replaced the earlier tables",
        })?;
        if let Some(flaw) = self.flaw {
            write!(f, ", which had {flaw}")?;
        }
        write!(f, ": {} routes were broken, {} working routes moved", self.broken, self.moved)
    }
}

/// What makes tables unfit for a fabric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Flaw {
    /// Some switch's packets for some LID do not arrive.
    MissingRoute,
    /// Some packets go round in a circle.
    ForwardingLoop,
    /// The routes that start or end at hosts can deadlock.
    CreditLoop,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MissingRoute => "missing routes",
            Self::ForwardingLoop => "a forwarding loop",
            Self::CreditLoop => "a credit loop",
        })
    }
}
