//! How closely a fabric is watched, and what is done about a sick cable.

use std::fmt;
use std::time::Duration;

/// Whether a performance manager reads counters, and whether it acts on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Mode {
    /// It reads nothing.
    Off,
    /// It reads and judges, and sends no Set.
    #[default]
    Report,
    /// It also clears a narrow error counter that is nearly full, and a subnet manager that runs it
    /// drains sick cables.
    Drain,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Off => "off",
            Self::Report => "report",
            Self::Drain => "drain",
        })
    }
}

/// The settings of a [`PerformanceManager`](crate::PerformanceManager). Start from the default, and
/// assign to its fields.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// Whether counters are read, and whether sick cables are drained.
    pub mode: Mode,
    /// The time from one round of all ports to the next, if the budget allows that.
    pub interval: Duration,
    /// The budget: the most MADs that it sends in a second.
    pub requests_per_second: u32,
    /// The most MADs in flight.
    pub in_flight: usize,
    /// Read the ports of hosts too, and not only those of switches.
    pub reads_hosts: bool,
    /// Follow a PMA that redirects its requests.
    pub follows_redirects: bool,
    /// Read each PMA's ClassPortInfo. Otherwise only PortCounters is read.
    pub asks_capabilities: bool,
    /// The bit error rate that a sound cable stays under.
    pub bit_error_limit: f64,
    /// The rise of `PortXmitWait` in one [interval](Self::interval) from which a port counts as
    /// waiting. `None` is a twentieth of the time.
    pub wait_ticks: Option<u64>,
    /// How long a drained cable must be free of errors before it is tried again. Each further wait
    /// is four times as long.
    pub first_hold: Duration,
    /// How often a drained cable is tried again. After one more relapse it is kept out.
    pub trials: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mode: Mode::Report,
            interval: Duration::from_secs(10),
            requests_per_second: 1000,
            in_flight: 8,
            reads_hosts: true,
            follows_redirects: true,
            asks_capabilities: true,
            bit_error_limit: 1e-12,
            wait_ticks: None,
            first_hold: Duration::from_secs(300),
            trials: 2,
        }
    }
}
