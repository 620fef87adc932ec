//! The address of the port at the other end of a MAD.

use ibfab_wire::{Gid, Lid, Sl};

/// The remote end of a MAD. To answer a request, send to the address that the request came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Address {
    /// The remote port's LID; the permissive LID for a directed route.
    pub lid: Lid,
    /// The remote queue pair: QP0 for SMPs, and usually QP1 for GMPs.
    pub qp: u32,
    /// The service level.
    pub sl: Sl,
    /// Which entry of the local port's P_Key table is used.
    pub p_key_index: u16,
    /// Which of the local port's 2^LMC LIDs is used.
    pub path_bits: u8,
    /// The global route, if the packet has a GRH.
    pub global: Option<GlobalRoute>,
}

impl Address {
    /// The address of every directed-route (DR) SMP, which carries its own path.
    #[doc(alias = "DR")]
    pub fn directed() -> Self {
        Self::smp(Lid::PERMISSIVE)
    }

    /// QP0 of the port with this LID, where its SMA, or an SM, receives SMPs.
    #[doc(alias = "QP0")]
    pub fn smp(lid: Lid) -> Self {
        Self { lid, qp: 0, sl: Sl::default(), p_key_index: 0, path_bits: 0, global: None }
    }

    /// QP1 of the port with this LID, where the SA, the PMA and other agents receive GMPs.
    #[doc(alias("QP1", "GSI", "GMP"))]
    pub fn general(lid: Lid) -> Self {
        Self { qp: 1, ..Self::smp(lid) }
    }

    /// Sets the service level.
    #[must_use]
    pub fn with_sl(self, sl: Sl) -> Self {
        Self { sl, ..self }
    }

    /// Picks the partition, by its entry in the local port's P_Key table.
    #[must_use]
    pub fn with_p_key_index(self, p_key_index: u16) -> Self {
        Self { p_key_index, ..self }
    }

    /// Adds a GRH.
    #[must_use]
    pub fn with_global(self, route: GlobalRoute) -> Self {
        Self { global: Some(route), ..self }
    }
}

/// The part of an [`Address`] that goes into a GRH.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct GlobalRoute {
    /// The remote port's GID.
    pub gid: Gid,
    /// Which entry of the local port's GID table is used.
    pub gid_index: u8,
    /// How many routers the packet may pass.
    pub hop_limit: u8,
    /// The traffic class.
    pub tclass: u8,
    /// The 20-bit flow label.
    pub flow_label: u32,
}

impl GlobalRoute {
    /// A route to `gid` from the local port's first GID.
    pub fn new(gid: Gid) -> Self {
        Self { gid, gid_index: 0, hop_limit: 64, tclass: 0, flow_label: 0 }
    }
}
