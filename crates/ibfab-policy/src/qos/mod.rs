//! The QoS policy, which chooses the SL and the limits of a PathRecord by its ports, service and
//! P_Key.

mod read;
mod shorthand;

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;

use ibfab_text::Quoted;
use ibfab_wire::sa::Rate;
use ibfab_wire::{Guid, Mtu, NodeType, PKey, PortNum, Sl};

use crate::Partitions;
use crate::file::{self, FileError, SourceText};

/// OpenSM's `qos-policy.conf`: rules that give each path query a level, which has an SL and limits.
///
/// ```
/// let file = b"qos-ulps\n default: 0\n ipoib: 1\n any, service-id 0x100-0x1ff: 2\nend-qos-ulps";
/// ibfab_policy::QosPolicy::parse(file)?;
/// # Ok::<(), ibfab_policy::FileError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QosPolicy {
    groups: Vec<PortGroup>,
    levels: Vec<Level>,
    /// The first that fits counts.
    rules: Vec<Rule>,
    /// The level of a query that no rule fits.
    usual: Option<usize>,
    text: SourceText,
}

/// The policy as a file.
impl fmt::Display for QosPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text.0)
    }
}

/// What the rules may ask about one end of a path.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct PathEnd<'a> {
    pub guid: Guid,
    pub node_type: NodeType,
    pub description: &'a str,
    pub number: PortNum,
    pub keys: &'a [PKey],
    pub is_manager: bool,
}

/// What a query says of the traffic that its path is for.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Traffic {
    pub service_id: Option<u64>,
    pub qos_class: Option<u16>,
    pub p_key: Option<PKey>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Ranges(Vec<RangeInclusive<u64>>);

impl Ranges {
    fn contains(&self, number: impl Into<u64>) -> bool {
        let number = number.into();
        self.0.iter().any(|range| range.contains(&number))
    }

    /// A rule that lists nothing fits any query. One that does needs the query to give a value.
    fn admits(&self, number: Option<impl Into<u64>>) -> bool {
        self.0.is_empty() || number.is_some_and(|number| self.contains(number))
    }
}

/// What a path is given, and held to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct Level {
    name: String,
    pub sl: Option<Sl>,
    pub mtu: Mtu,
    pub rate: Rate,
    pub lifetime: Option<u8>,
    partitions: Ranges,
}

static UNLIMITED: Level = Level {
    name: String::new(),
    sl: None,
    mtu: Mtu::B4096,
    rate: Rate::MAX,
    lifetime: None,
    partitions: Ranges(Vec::new()),
};

#[doc(hidden)]
impl Level {
    #[inline]
    pub fn unlimited() -> &'static Self {
        &UNLIMITED
    }

    #[inline]
    pub fn allows(&self, p_key: PKey) -> bool {
        self.partitions.admits(Some(p_key.base()))
    }
}

/// The ports that any of several descriptions fits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct PortGroup {
    name: String,
    guids: Ranges,
    /// Node descriptions, each with a port number.
    named_ports: Vec<(String, PortNum)>,
    partitions: Ranges,
    partition_names: Vec<String>,
    node_types: Vec<NodeType>,
    has_manager: bool,
}

impl PortGroup {
    fn contains(&self, partitions: &Partitions, port: &PathEnd<'_>) -> bool {
        let is_named = |(description, number): &(String, PortNum)| {
            *number == port.number && description == port.description
        };
        let has = |key: PKey| port.keys.iter().any(|own| own.base() == key.base());
        let is_member = |name: &String| partitions.p_key_named(name).is_some_and(has);
        self.guids.contains(port.guid)
            || self.node_types.contains(&port.node_type)
            || self.named_ports.iter().any(is_named)
            || port.keys.iter().any(|key| self.partitions.contains(key.base()))
            || self.partition_names.iter().any(is_member)
            || self.has_manager && port.is_manager
    }
}

/// A query must meet every condition that a rule has. Groups and levels go by their indexes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Rule {
    qos_classes: Ranges,
    service_ids: Ranges,
    partitions: Ranges,
    sources: Vec<usize>,
    destinations: Vec<usize>,
    level: usize,
}

impl QosPolicy {
    /// Reads a file. If there is none, paths keep the SL of their partition.
    ///
    /// # Errors
    /// If it cannot be read, or has any mistake.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        file::load(path.as_ref(), Self::parse)
    }

    /// Reads the contents of a file.
    ///
    /// # Errors
    /// If they have any mistake.
    pub fn parse(bytes: &[u8]) -> Result<Self, FileError> {
        let text = file::decode(bytes)?;
        Ok(Self { text: SourceText::of(&text), ..read::read(&text)? })
    }

    /// `ends` gives the source and the destination, and is called only for a rule that names ports.
    #[doc(hidden)]
    #[inline]
    pub fn level<'a>(
        &self,
        partitions: &Partitions,
        traffic: Traffic,
        ends: impl Fn() -> [PathEnd<'a>; 2],
    ) -> &Level {
        let admits = |groups: &[usize], end: usize| {
            groups.is_empty()
                || groups.iter().any(|&group| self.groups[group].contains(partitions, &ends()[end]))
        };
        let fits = |rule: &&Rule| {
            rule.qos_classes.admits(traffic.qos_class)
                && rule.service_ids.admits(traffic.service_id)
                && rule.partitions.admits(traffic.p_key.map(PKey::base))
                && admits(&rule.sources, 0)
                && admits(&rule.destinations, 1)
        };
        let level = self.rules.iter().find(fits).map(|rule| rule.level).or(self.usual);
        level.map_or(Level::unlimited(), |level| &self.levels[level])
    }

    /// The first level in use that chooses an SL, as a clause for an error.
    pub(crate) fn claim_on_sls(&self) -> Option<String> {
        let mut used = self.rules.iter().map(|rule| rule.level).chain(self.usual);
        used.find_map(|level| {
            let Level { name, sl, .. } = &self.levels[level];
            let sl = sl.filter(|&sl| sl != Sl::ZERO)?;
            Some(format!("the QoS policy gives {} SL {sl}", Quoted(name)))
        })
    }
}
