//! The errors of the models, and the checks that raise them for settings which are out of range.

use std::fmt::Display;

use ibfab_route::RouteError;
use ibfab_topo::PortLabel;
use ibfab_wire::{Sl, Vl};

use crate::{Size, Time};

/// The longest time that a setting may have. It exceeds any real delay, and cannot overflow the
/// clock.
const LONGEST: Time = Time::from_micros(1_000_000_000);

/// Settings that are impossible, alone or on this fabric.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// A setting is out of its range.
    #[error("{setting} is {value}, and must be {allowed}")]
    #[non_exhaustive]
    OutOfRange {
        /// Which setting, in words.
        setting: &'static str,
        /// What was given.
        value: String,
        /// What it may be, in words.
        allowed: String,
    },
    /// No packet would ever get credit.
    #[error("a buffer of {} bytes holds no full packet: give it at least {} bytes, or lower the MTU", buffer.0, needed.0)]
    #[non_exhaustive]
    BufferTooSmall {
        /// The buffer that was given.
        buffer: Size,
        /// What one packet takes.
        needed: Size,
    },
    /// Next to nothing would get through.
    #[error(
        "a bit error rate of {bit_error_rate:e} damages over 99% of packets: lower it, or use FEC or a smaller MTU"
    )]
    #[non_exhaustive]
    TooNoisy {
        /// The rate that was given.
        bit_error_rate: f64,
    },
    /// Fewer than two hosts take part.
    #[error("traffic needs two cabled hosts with LIDs, and there are {found}")]
    #[non_exhaustive]
    TooFewHosts {
        /// How many there are.
        found: usize,
    },
    /// The pattern leaves every host silent.
    #[error("no host has anyone to send to in this pattern")]
    NoTraffic,
    /// A port that was given as a host is not one of the hosts that take part.
    #[error("{port} is not one of the hosts that take part")]
    #[non_exhaustive]
    NotAHost {
        /// The port.
        port: PortLabel,
    },
    /// A port that was given to identify a link has no link.
    #[error("{port} has no cable")]
    #[non_exhaustive]
    NoCable {
        /// The port.
        port: PortLabel,
    },
    /// The tables are for other switches.
    #[error("the routes were made for another fabric")]
    ForeignRoutes,
    /// A broadcast has no multicast tree.
    #[error("cannot plan a multicast tree: {cause}")]
    #[non_exhaustive]
    NoTree {
        /// Why not.
        cause: RouteError,
    },
    /// Traffic would use a VL that has no entry in the VLArb tables, and so never sends.
    #[error(
        "traffic uses SL {sl}, which maps to VL {vl}: that VL has no turn in the arbitration tables"
    )]
    #[non_exhaustive]
    DeadLane {
        /// The service level.
        sl: Sl,
        /// The VL that it maps to.
        vl: Vl,
    },
    /// There is no deadlock-free set of ports to choose among.
    #[error(
        "adaptive routing builds on tables without a credit loop, and these have one: use another engine"
    )]
    CreditLoop,
    /// The settings lose packets, which only the packet level can model.
    #[error(
        "the flow level does not model resends by the transport: use the packet level, or link-level retry"
    )]
    NeedsPackets,
    /// The flow level would need too much time or memory.
    #[error(
        "adaptive routing spreads this pattern over too many paths for the flow level: use static paths, or fewer hosts"
    )]
    TooManyPaths,
}

pub(crate) fn require(
    is_allowed: bool,
    setting: &'static str,
    value: impl Display,
    allowed: impl Display,
) -> Result<(), ModelError> {
    if is_allowed {
        return Ok(());
    }
    Err(ModelError::OutOfRange { setting, value: value.to_string(), allowed: allowed.to_string() })
}

pub(crate) fn require_time(setting: &'static str, time: Time) -> Result<(), ModelError> {
    require(time <= LONGEST, setting, time, format_args!("at most {LONGEST}"))
}

/// A share of line rate. Below a millionth, nothing would be sent in any sensible time.
pub(crate) fn require_share(setting: &'static str, share: f64) -> Result<(), ModelError> {
    require(
        (1e-6..=1.0).contains(&share),
        setting,
        share,
        "a share of line rate, from 0.000001 to 1",
    )
}
