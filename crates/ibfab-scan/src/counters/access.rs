//! How the GMPs that read counters are addressed: their P_Key index and their SL.

use std::collections::{HashMap, HashSet};

use ibfab_mad::{Address, PortStatus};
use ibfab_wire::{Guid, Lid, MKey, PKey, Sl};

use crate::{Keyring, Subnet};

/// The partition and the SLs by which a [`Reader`](super::Reader) reaches ports, and whether it
/// makes sure who answers. The default is the first P_Key, SL 0, and trust in the fabric's LIDs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    p_key_index: u16,
    sl: Sl,
    sls: HashMap<Lid, Sl>,
    barred: HashSet<Guid>,
    keyring: Option<Keyring>,
}

impl Access {
    /// Uses the default partition's key wherever the `local` port has it, and the SL by which that
    /// port reaches the master. It takes what [`Transport::status`](ibfab_mad::Transport::status)
    /// gives.
    pub fn from_port(local: Option<PortStatus>) -> Self {
        let way = local.map_or(Address::general(Lid::UNASSIGNED), |it| it.administrator);
        Self::default().with_p_key_index(way.p_key_index).with_sl(way.sl)
    }

    /// Uses this entry of the local port's P_Key table.
    #[must_use]
    pub fn with_p_key_index(self, p_key_index: u16) -> Self {
        Self { p_key_index, ..self }
    }

    /// Uses this SL for each LID that has none [of its own](Self::set_sl).
    #[must_use]
    pub fn with_sl(self, sl: Sl) -> Self {
        Self { sl, ..self }
    }

    /// Makes sure whose counters were read. Nothing in them tells, so after the counters one SMP
    /// goes to each LID for its NodeInfo, and another before any are cleared.
    #[must_use]
    pub fn confirming_owners(self, keyring: Keyring) -> Self {
        Self { keyring: Some(keyring), ..self }
    }

    /// Gives the SL of the path to `lid`.
    pub fn set_sl(&mut self, lid: Lid, sl: Sl) {
        self.sls.insert(lid, sl);
    }

    /// Sends nothing to the end port with this GUID, which would drop it and count that as an
    /// error.
    pub fn bar(&mut self, port_guid: Guid) {
        self.barred.insert(port_guid);
    }

    /// Bars each end port of `subnet` whose P_Key table has been read, and does not admit `p_key`.
    pub fn bar_strangers(&mut self, subnet: &Subnet, p_key: PKey) {
        let refuses = |place| {
            subnet.p_keys(place).is_some_and(|keys| !keys.iter().any(|it| it.matches(p_key)))
        };
        self.barred.extend(subnet.end_ports().filter(|it| refuses(it.0)).map(|it| it.1.guid()));
    }

    pub(super) fn address(&self, lid: Lid) -> Address {
        let sl = self.sls.get(&lid).copied().unwrap_or(self.sl);
        Address::general(lid).with_sl(sl).with_p_key_index(self.p_key_index)
    }

    pub(super) fn is_barred(&self, port_guid: Guid) -> bool {
        self.barred.contains(&port_guid)
    }

    pub(super) fn confirms_owners(&self) -> bool {
        self.keyring.is_some()
    }

    pub(super) fn m_key(&self, port_guid: Guid) -> MKey {
        self.keyring.as_ref().and_then(|it| it.keys_for(Some(port_guid)).next()).unwrap_or_default()
    }
}
