//! The forms in which partitions and QoS tables are compared, stored and sent to standbys.

use std::sync::{Arc, LazyLock};

use ibfab_policy::{Partitions, Qos};
use ibfab_scan::Subnet;
use serde::{Deserialize, Serialize};

pub(super) static OPEN: LazyLock<PartitionFile> = LazyLock::new(|| Partitions::open().into());

/// The keys that make the tables of a [`Qos`], or `None` if QoS is off.
pub(super) type QosTables = Option<Vec<(String, String)>>;

pub(super) fn tables_of(qos: Option<&Qos>) -> QosTables {
    qos.map(Qos::keys)
}

/// A key that makes no sense is passed over: it can only be from a damaged file or a rogue master.
pub(super) fn qos_of(tables: &QosTables) -> Option<Qos> {
    let mut qos = Qos::default();
    tables.as_ref()?.iter().for_each(|(key, value)| _ = qos.set(key, value));
    Some(qos)
}

/// Partitions, which are stored as the file that makes them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "StoredPartitions", try_from = "StoredPartitions")]
pub(super) struct PartitionFile(pub(super) Arc<Partitions>);

#[derive(Serialize, Deserialize)]
struct StoredPartitions {
    file: String,
    allows_both_memberships: bool,
}

impl PartitionFile {
    /// Whether no end port gets a key beyond those that `other` gives it.
    pub(super) fn is_within(&self, other: &Self, subnet: &Subnet) -> bool {
        subnet.end_ports().all(|(place, _)| {
            let limit = other.0.keys_of(subnet, place);
            self.0.keys_of(subnet, place).iter().all(|key| limit.cover(key))
        })
    }
}

impl From<Partitions> for PartitionFile {
    fn from(partitions: Partitions) -> Self {
        Self(partitions.into())
    }
}

impl From<PartitionFile> for StoredPartitions {
    fn from(PartitionFile(it): PartitionFile) -> Self {
        Self { file: it.to_string(), allows_both_memberships: it.allows_both_memberships() }
    }
}

impl TryFrom<StoredPartitions> for PartitionFile {
    type Error = String;

    fn try_from(stored: StoredPartitions) -> Result<Self, String> {
        match Partitions::parse(stored.file.as_bytes()).map_err(|error| error.to_string())? {
            it if it.is_stated() => {
                Ok(it.with_both_memberships(stored.allows_both_memberships).into())
            }
            _ => Err("the partitions are empty".into()),
        }
    }
}
