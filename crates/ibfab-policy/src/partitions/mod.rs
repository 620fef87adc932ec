//! Which ports belong to which partitions.

mod enforcement;
mod inferred;
mod read;
mod table;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use ibfab_scan::{Place, Subnet};
use ibfab_wire::sa::McMemberRecord;
use ibfab_wire::{Guid, NodeType, PKey, Sl};

pub use self::enforcement::Enforcement;
pub use self::table::{PortKeys, partition_order};
use crate::file::{self, FileError, SourceText};

/// What holds on a subnet for which nobody has ever said anything else.
const OPEN: &str = "Default=0x7fff, ipoib: ALL=full;";

/// The partitions of a subnet, from OpenSM's `partitions.conf`.
///
/// Whatever the file says, every port is at least a limited member of the default partition and
/// the subnet manager's port is a full one, so that every host can reach subnet administration.
///
/// ```
/// use ibfab_policy::Partitions;
///
/// let file = b"Default=0x7fff: ALL, SELF=full;\nstorage=0x10, ipoib: 0x1001=full, 0x1002;";
/// assert!(!Partitions::parse(file)?.is_open());
/// assert!(!Partitions::parse(b"# nothing yet")?.is_stated());
/// assert_eq!(Partitions::parse(b"\nstorage=0x10: EVERYONE;").unwrap_err().line(), Some(2));
/// # Ok::<(), ibfab_policy::FileError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partitions {
    /// By limited P_Key.
    partitions: BTreeMap<PKey, Partition>,
    grants: BTreeMap<MemberSpec, Vec<Grant>>,
    groups: Vec<Group>,
    allows_both: bool,
    is_open: bool,
    is_stated: bool,
    text: SourceText,
}

/// The partitions as a file, which is empty unless they are [stated](Partitions::is_stated).
impl fmt::Display for Partitions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text.0)
    }
}

/// A multicast group that exists without members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Group {
    record: McMemberRecord,
    /// Its SL is its own, and not that of its partition, which counts only with QoS.
    has_own_sl: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Partition {
    name: String,
    sl: Sl,
}

/// The ports that one entry of a member list stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum MemberSpec {
    All,
    AllOf(NodeType),
    Manager,
    Port(Guid),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Membership {
    #[default]
    Limited,
    Full,
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Grant {
    p_key: PKey,
    /// Its place in the file. Of two grants of one partition to a port, the later counts.
    order: usize,
    membership: Membership,
    takes_index_0: bool,
}

/// No instruction. A subnet that has partitions keeps them. On any other, every port is a full
/// member of the default partition, which has its IPoIB group.
impl Default for Partitions {
    fn default() -> Self {
        read::read(OPEN).expect("the default is well formed")
    }
}

impl Partitions {
    /// Reads a file. If there is none, the [default](Self::default) applies.
    ///
    /// # Errors
    /// If it cannot be read, or has any mistake. No part of such a file is used.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        file::load(path.as_ref(), Self::parse)
    }

    /// Reads the contents of a file. If they are only comments, the default applies.
    ///
    /// # Errors
    /// If they have any mistake, or end inside a definition.
    pub fn parse(bytes: &[u8]) -> Result<Self, FileError> {
        let text = file::decode(bytes)?;
        if file::lines(&text).next().is_none() {
            return Ok(Self::default());
        }
        Ok(Self { is_stated: true, text: SourceText::of(&text), ..read::read(&text)? })
    }

    /// The instruction to make every port a full member of the default partition, and of no other.
    pub fn open() -> Self {
        Self { is_stated: true, text: SourceText::of(OPEN), ..Self::default() }
    }

    /// Whether these are an instruction. The [default](Self::default) and an empty file are none.
    pub fn is_stated(&self) -> bool {
        self.is_stated
    }

    /// Whether a port may have [both memberships](Self::with_both_memberships).
    pub fn allows_both_memberships(&self) -> bool {
        self.allows_both
    }

    /// Lets a port that is listed as `both` have the full and the limited key, for its virtual
    /// functions. Otherwise it has the full one alone.
    #[must_use]
    pub fn with_both_memberships(self, allows_both: bool) -> Self {
        Self { allows_both, ..self }
    }

    /// Whether there is only the default partition, with every port a full member.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    fn grants_everything(&self) -> bool {
        let for_all = self.grants.get(&MemberSpec::All).and_then(|grants| grants.last());
        let is_full = |grant: &Grant| grant.membership != Membership::Limited;
        let stays_open = |all: &Grant| {
            self.grants.values().flatten().filter(|grant| grant.order >= all.order).all(is_full)
        };
        self.partitions.len() == 1 && for_all.is_some_and(stays_open)
    }

    /// The keys that an end port of `subnet` is to have.
    pub fn keys_of(&self, subnet: &Subnet, port: Place) -> PortKeys {
        let is_manager = subnet.local().map(|local| subnet.end_port(local)) == Some(port);
        self.keys(subnet[port].guid(), subnet[port.device].info().node_type(), is_manager)
    }

    /// The keys that a port is to have. The port of the master subnet manager `is_manager`.
    pub fn keys(&self, guid: Guid, node_type: NodeType, is_manager: bool) -> PortKeys {
        if self.is_open && !self.allows_both {
            return PortKeys::new(vec![PKey::DEFAULT], None);
        }
        let names = [MemberSpec::All, MemberSpec::AllOf(node_type), MemberSpec::Port(guid)];
        let names = names.into_iter().chain(is_manager.then_some(MemberSpec::Manager));
        let mut grants: Vec<_> = names.filter_map(|who| self.grants.get(&who)).flatten().collect();
        grants.sort_unstable_by_key(|grant| (grant.p_key, std::cmp::Reverse(grant.order)));
        grants.dedup_by_key(|grant| grant.p_key);

        let for_index_0 = grants.iter().filter(|grant| grant.takes_index_0);
        let first = for_index_0.max_by_key(|grant| grant.order).map(|grant| grant.p_key);
        let mut keys = Vec::with_capacity(grants.len());
        for &Grant { p_key, membership, .. } in grants {
            let must_be_full = is_manager && p_key == PKey::DEFAULT.limited();
            match membership {
                Membership::Limited if !must_be_full => keys.push(p_key),
                Membership::Both if self.allows_both => keys.extend([p_key.full(), p_key]),
                _ => keys.push(p_key.full()),
            }
        }
        PortKeys::new(keys, first)
    }

    /// The multicast groups that exist without members. They have no LID or lifetime yet. As in
    /// OpenSM, a group takes the SL of its partition only if the subnet `has_qos`.
    pub fn groups(&self, has_qos: bool) -> impl Iterator<Item = McMemberRecord> + Clone {
        self.groups.iter().map(move |&Group { mut record, has_own_sl }| {
            if !has_own_sl && !has_qos {
                record.set_sl(Sl::ZERO);
            }
            record
        })
    }

    /// The same members, with other groups. They display as the members alone.
    #[must_use]
    pub fn with_groups(self, groups: impl IntoIterator<Item = McMemberRecord>) -> Self {
        let groups = groups.into_iter().map(|record| Group { record, has_own_sl: true }).collect();
        Self { groups, ..self }
    }

    /// The limited key of each partition.
    pub fn p_keys(&self) -> impl Iterator<Item = PKey> {
        self.partitions.keys().copied()
    }

    /// The SL of the paths in a partition, if the subnet has QoS.
    #[inline]
    pub fn sl(&self, p_key: PKey) -> Sl {
        self.partitions.get(&p_key.limited()).map_or(Sl::ZERO, |partition| partition.sl)
    }

    pub(crate) fn p_key_named(&self, name: &str) -> Option<PKey> {
        self.partitions.iter().find(|(_, partition)| partition.name == name).map(|(&key, _)| key)
    }

    /// The first setting that chooses an SL, as a clause for an error.
    pub(crate) fn claim_on_sls(&self) -> Option<String> {
        let partitions = self.partitions.iter().map(|(&p_key, partition)| (p_key, partition.sl));
        let groups = self.groups(true).map(|group| (group.p_key().limited(), group.sl()));
        let (p_key, sl) = partitions.chain(groups).find(|&(_, sl)| sl != Sl::ZERO)?;
        Some(format!("partition {p_key} asks for SL {sl}"))
    }
}

#[cfg(test)]
mod tests;
