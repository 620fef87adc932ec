//! What an inspection had too little evidence to judge.

use std::fmt;

use ibfab_text::counted;

/// Checks that were not run. It displays as their subject, with the reason in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Skipped {
    /// Cabling and routes, since the file is cut short or much of the fabric was not seen.
    CablingAndRoutes,
    /// LIDs and routes, since no port has a LID.
    LidsAndRoutes,
    /// Routes, since there are no tables.
    Routes,
    /// The managers, port states, MTUs and counters, which only a live subnet shows.
    LiveState,
    /// The subnet managers, which were not polled.
    Managers,
    /// The counters, which were not read.
    Counters,
    /// The counters of the ports that did not answer.
    #[non_exhaustive]
    SomeCounters {
        /// How many ports that is.
        ports: usize,
    },
    /// The counters of the ports that a limited member of the default partition cannot ask.
    #[non_exhaustive]
    BarredCounters {
        /// How many ports that is.
        ports: usize,
    },
    /// Whether errors rise, since the file has one reading of the counters.
    RisingErrors,
    /// The managers, which the file does not list.
    UnsavedManagers,
    /// MTUs, which the file does not give.
    UnsavedMtus,
    /// The counters, which the file does not have.
    UnsavedCounters,
    /// Servers and rails, since no adapter's description names its host.
    ServersAndRails,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::CablingAndRoutes => "cabling and routes (the file is not whole)",
            Self::LidsAndRoutes => "LIDs and routes (no port has a LID)",
            Self::ServersAndRails => "servers and rails (no adapter names its host)",
            Self::Routes => "routes (no tables)",
            Self::LiveState => "managers, port states, MTUs and counters (not a live fabric)",
            Self::Managers => "managers (not polled)",
            Self::Counters => "counters (not read)",
            Self::RisingErrors => "rising errors (the file has one reading of the counters)",
            Self::UnsavedManagers => "managers (not in the file)",
            Self::UnsavedMtus => "MTUs (not in the file)",
            Self::UnsavedCounters => "counters (not in the file)",
            Self::BarredCounters { ports } => {
                let why = "the local port is no full member of the default partition";
                return write!(f, "the counters of {} ({why})", counted(ports, "port"));
            }
            Self::SomeCounters { ports } => {
                return write!(f, "the counters of {} (no answer)", counted(ports, "port"));
            }
        })
    }
}
