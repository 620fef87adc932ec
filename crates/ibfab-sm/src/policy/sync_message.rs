//! The sync message: the parts of the policy that a master sends to its ibfab standbys, because no
//! port shows them.
//!
//! Nothing in the message can loosen isolation. The P_Keys of absent ports are only an upper limit,
//! and the M_Key is not in it at all.

use std::collections::{BTreeMap, BTreeSet};

use ibfab_scan::Subnet;
use ibfab_topo::LidCache;
use ibfab_wire::{Guid, NodeType, PKey};
use serde::{Deserialize, Serialize};

use super::Policy;
use super::groups::ListedGroups;
use super::numeric::NUMBERS;
use super::values::{QosTables, tables_of};
use crate::holds::SharedHolds;
use crate::{Drain, Setting};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SyncMessage {
    version: u32,
    /// The generation of the policy that the last sweep left on the ports.
    pub(crate) swept_generation: u64,
    /// The policy has not changed since, so the rest describes what ports hold.
    pub(crate) is_swept: bool,
    /// A number that changes when hosts come or go.
    pub(crate) shape_revision: u64,
    /// For the M_Key, only whether there is one.
    pub(super) numbers: BTreeMap<Setting, u64>,
    pub(super) is_open: bool,
    /// The settings that an operator has chosen. Any other setting may have its default only
    /// because the master knows no better.
    pub(super) chosen: BTreeSet<Setting>,
    pub(super) keys_of_absent: Vec<(Guid, Vec<u16>)>,
    pub(super) groups: ListedGroups,
    pub(super) qos_tables: QosTables,
    pub(super) qos_policy: String,
    pub(super) drains: Vec<Drain>,
    pub(crate) holds: SharedHolds,
}

impl SyncMessage {
    pub(crate) fn new(
        policy: &Policy,
        swept_generation: u64,
        (subnet, known): (&Subnet, &LidCache),
        holds: SharedHolds,
    ) -> Self {
        let number = |setting, value: u64| match setting {
            Setting::MKey => (setting, value.min(1)),
            _ => (setting, value),
        };
        let partitions = policy.partitions();
        let known = known.iter().map(|(guid, _)| guid).take_while(|_| !partitions.is_open());
        let keys =
            |guid| partitions.keys(guid, NodeType::Ca, false).iter().map(PKey::get).collect();
        let absent = known.filter(|&guid| subnet.port_by_guid(guid).is_none());
        Self {
            version: VERSION,
            swept_generation,
            is_swept: swept_generation == policy.generation,
            shape_revision: if partitions.is_open() { 0 } else { subnet.shape_revision() },
            numbers: NUMBERS
                .iter()
                .map(|it| number(it.setting, (it.get)(&policy.config)))
                .collect(),
            is_open: partitions.is_open(),
            chosen: policy.chosen.clone(),
            keys_of_absent: absent.map(|guid| (guid, keys(guid))).collect(),
            groups: ListedGroups::whole(partitions.groups(policy.qos().is_some())),
            qos_tables: tables_of(policy.qos()),
            qos_policy: policy.qos().map(|qos| qos.policy.to_string()).unwrap_or_default(),
            drains: policy.drains().to_vec(),
            holds,
        }
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("every key is a name")
    }

    /// Returns `None` for a message of another version. Its master is then followed as OpenSM would
    /// be.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().filter(|it: &Self| it.version == VERSION)
    }
}
