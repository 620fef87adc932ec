//! A local port's state and addresses, and the address of its SA.

use ibfab_wire::smp::{PortInfo, PortState};
use ibfab_wire::{Gid, Guid, Lid, PKey};

use crate::Address;

/// A local port's addresses at one moment. See [`Transport::status`](crate::Transport::status).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortStatus {
    /// The logical state.
    pub state: PortState,
    /// The port's lowest LID.
    pub lid: Lid,
    /// The port's first GID.
    pub gid: Gid,
    /// The address of the SA: the master SM's LID and SL, in the default partition.
    pub administrator: Address,
    /// The port's key of the default partition, which tells a limited member from a full one. It is
    /// [`PKey::INVALID`] if the port has none.
    pub p_key: PKey,
}

impl PortStatus {
    /// The status of the port that has this GUID, PortInfo and P_Key table. The table is read only
    /// as far as the default partition's full key, or the first hole after its limited one.
    pub fn of(guid: Guid, info: &PortInfo, p_keys: impl IntoIterator<Item = PKey>) -> Self {
        let mut entries = (0..=u16::MAX).zip(p_keys);
        let first = entries.find(|(_, key)| key.full() == PKey::DEFAULT);
        let full = || entries.take_while(|it| it.1.is_valid()).find(|it| it.1 == PKey::DEFAULT);
        let (index, p_key) =
            first.filter(|it| it.1.is_full()).or_else(full).or(first).unwrap_or((0, PKey::INVALID));
        let administrator = Address::general(info.master_sm_lid())
            .with_sl(info.master_sm_sl())
            .with_p_key_index(index);
        let gid = Gid::from_parts(info.gid_prefix(), guid);
        Self { state: info.state(), lid: info.lid(), gid, administrator, p_key }
    }

    /// The address of QP1 at `lid`, in the default partition and on the SL that leads to the master
    /// SM, which is the only SL that the port knows to work.
    pub fn general(&self, lid: Lid) -> Address {
        Address { lid, ..self.administrator }
    }
}
