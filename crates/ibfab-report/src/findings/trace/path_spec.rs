//! The ends, SL and P_Key of a path that is to be traced.

use ibfab_topo::PortId;
use ibfab_wire::{Lid, PKey, Sl};

/// One direction of a path, for [`Tracer::follow`](super::Tracer::follow).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PathSpec {
    /// The end port that sends.
    pub from: PortId,
    /// The end port that has the LID. `None` if no known port has it.
    pub to: Option<PortId>,
    /// The LID that is sent to.
    pub lid: Lid,
    /// The SL, if one was chosen or the master has named one. Otherwise SL 0 is followed.
    pub sl: Option<Sl>,
    /// The partition, if one was chosen. Otherwise any will do.
    pub p_key: Option<PKey>,
}

impl PathSpec {
    pub(in crate::findings) fn new(from: PortId, to: Option<PortId>, lid: Lid) -> Self {
        Self { from, to, lid, sl: None, p_key: None }
    }
}
