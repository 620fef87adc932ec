//! What a performance manager tells the program that runs it.

use std::fmt;
use std::time::Duration;

use ibfab_topo::PortLabel;
use ibfab_wire::perf::Counter;

use crate::{Condition, Verdict};

/// Something that the counters have shown. Each displays as a line for a log.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Event {
    /// A cable has a new verdict. Victims and ports that do not answer are not announced.
    Verdict(Box<Verdict>),
    /// The verdict that was announced for a cable no longer holds.
    #[non_exhaustive]
    Recovered {
        /// The cable's two ports.
        ends: [PortLabel; 2],
        /// How it was.
        was: Condition,
    },
    /// A port's error counters have risen since it was last read.
    Errors(Box<PortErrors>),
    /// Narrow counters were nearly full, and have been cleared. Their totals are kept.
    #[non_exhaustive]
    Cleared {
        /// The port.
        port: PortLabel,
        /// The counters.
        counters: Vec<Counter>,
    },
    /// An error storm: so many cables have errors at once that the cause is not in the cables.
    #[non_exhaustive]
    Storm {
        /// How many.
        cables: usize,
    },
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Verdict(verdict) => write!(f, "{verdict}; to act on it: {}", verdict.command),
            Self::Recovered { ends: [near, far], was } => {
                write!(f, "no longer {was}: {near} to {far}")
            }
            Self::Errors(errors) => errors.fmt(f),
            Self::Cleared { port, counters } => {
                let names: Vec<_> = counters.iter().map(|counter| counter.name()).collect();
                write!(f, "cleared the nearly full {} of {port}", names.join(", "))
            }
            Self::Storm { cables } => write!(
                f,
                "{cables} cables have errors at once, so none is drained; look for what they share, \
                 such as cooling, power or firmware"
            ),
        }
    }
}

/// How one port's error counters rose between two readings.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct PortErrors {
    /// The port.
    pub port: PortLabel,
    /// The far end of its cable.
    pub peer: PortLabel,
    /// The time between the readings.
    pub elapsed: Duration,
    /// The counters that rose, and by how much.
    pub rises: Vec<(Counter, u64)>,
    /// The blocks that forward error correction could not correct.
    pub fec_uncorrectable: u64,
    /// A counter was reset or is saturated, so there may have been more.
    pub is_floor: bool,
    /// The link went down meanwhile, which excuses its errors.
    pub link_restarted: bool,
}

impl PortErrors {
    /// Exact rises on a link that stayed up.
    pub fn new(
        [port, peer]: [PortLabel; 2],
        elapsed: Duration,
        rises: Vec<(Counter, u64)>,
    ) -> Self {
        let (fec_uncorrectable, is_floor, link_restarted) = Default::default();
        Self { port, peer, elapsed, rises, fec_uncorrectable, is_floor, link_restarted }
    }
}

impl fmt::Display for PortErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rises = crate::verdict::list_rises(self.rises.iter().copied(), self.fec_uncorrectable);
        let floor = if self.is_floor { "at least " } else { "" };
        write!(f, "{}: {floor}{rises} in {:.0} s", self.port, self.elapsed.as_secs_f64())
    }
}
