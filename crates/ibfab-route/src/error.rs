//! The errors of routing, and of asking for an engine by name.

use ibfab_topo::PortLabel;
use ibfab_wire::{Escaped, Lid};

/// Why a fabric was not routed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RouteError {
    /// Two ports answer to one LID.
    #[error("LID {lid} belongs to both {} and {}; assign LIDs before routing", ports[0], ports[1])]
    #[non_exhaustive]
    DuplicateLid {
        /// The LID.
        lid: Lid,
        /// The two ports.
        ports: [PortLabel; 2],
    },
    /// The engine cannot route this fabric. A [`Router`](crate::Router) then tries its next one.
    #[error("{engine} cannot route this fabric: {reason}")]
    #[non_exhaustive]
    Unsuitable {
        /// The engine's name.
        engine: String,
        /// What about the fabric stands in the way.
        reason: String,
    },
    /// The caller asked to stop.
    #[error("routing was cancelled")]
    Cancelled,
}

impl RouteError {
    /// What an engine returns for a fabric that it cannot route.
    pub fn unsuitable(engine: &str, reason: impl Into<String>) -> Self {
        Self::Unsuitable { engine: engine.to_owned(), reason: reason.into() }
    }
}

/// A name that no built-in engine has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no routing engine \"{}\"; the nearest is {nearest}", Escaped(name))]
#[non_exhaustive]
pub struct UnknownEngine {
    /// The name that was asked for.
    pub name: String,
    /// The built-in engine that does the most similar job.
    pub nearest: &'static str,
}
