//! The public description of a link that is up but kept out of the routes.

use std::fmt;
use std::time::Duration;

use ibfab_topo::PortLabel;
use serde::{Deserialize, Serialize};

/// Why routes avoid a cable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HoldReason {
    /// An operator has drained it.
    #[default]
    Drained,
    /// It keeps going down.
    Damped,
    /// It keeps having errors.
    Sick,
}

impl HoldReason {
    /// Its name in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Drained => "drained",
            Self::Damped => "damped",
            Self::Sick => "sick",
        }
    }
}

/// A cable that routes avoid. It stays Active, so that it is ready, and can be watched.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hold {
    /// The cable's two ports.
    pub ends: [PortLabel; 2],
    /// Why it is held.
    pub reason: HoldReason,
    /// How much longer the link must stay up, or free of errors. `None` if only an operator ends
    /// the hold.
    pub remaining: Option<Duration>,
    /// The link carries traffic although it is held: it is the only way to a switch, or its switch
    /// has lost too many uplinks to spare this one.
    pub is_needed: bool,
}

impl Hold {
    pub(crate) fn new(
        ends: [PortLabel; 2],
        reason: HoldReason,
        remaining: Option<Duration>,
    ) -> Self {
        Self { ends, reason, remaining, is_needed: false }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}: ", self.ends[0], self.ends[1])?;
        match (self.reason, self.remaining.map(|remaining| remaining.as_secs())) {
            (HoldReason::Sick, Some(seconds)) => {
                write!(f, "sick, and drained until it has had no errors for {seconds}s")?
            }
            (HoldReason::Sick, None) => f.write_str("sick, and kept out until it is released")?,
            (_, Some(seconds)) => write!(f, "damped until it has stayed up for {seconds}s")?,
            (_, None) => f.write_str("drained")?,
        }
        f.write_str(match self.reason {
            _ if !self.is_needed => "",
            // A drain that would strand a host is refused, so no host's traffic needs this cable.
            HoldReason::Drained => ", but still used to manage a switch that has no other way",
            _ => ", but in use, since a switch cannot do without it",
        })
    }
}
