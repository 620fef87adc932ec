//! Reads `partitions.conf`: definitions of the form `name=P_Key, flags: members;`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use ibfab_wire::sa::{McMemberRecord, Rate};
use ibfab_wire::{Gid, Guid, Mtu, NodeType, PKey, Scope, Sl};

use super::{Grant, Group, MemberSpec, Membership, Partition, Partitions};
use crate::file::{self, FileError, Parsed, SourceText, expected};

pub(super) fn read(text: &str) -> Result<Partitions, FileError> {
    let definitions = definitions(text)?;
    let mut builder = Builder::new(definitions.iter().filter_map(|definition| definition.p_key));
    for definition in &definitions {
        builder.add(definition)?;
    }
    Ok(Partitions { is_open: builder.partitions.grants_everything(), ..builder.partitions })
}

/// Splits the file into definitions. The last must end too: what was cut from it may be `=limited`.
fn definitions(text: &str) -> Result<Vec<Definition>, FileError> {
    let mut definitions: Vec<Definition> = Vec::new();
    let mut is_open = false;
    for (number, line) in file::lines(text) {
        for (index, piece) in line.split(';').map(str::trim).enumerate() {
            is_open &= index == 0;
            let outcome = match definitions.last_mut() {
                _ if piece.is_empty() => continue,
                Some(definition) if is_open => definition.add_members(number, piece),
                _ => Definition::start(number, piece).map(|new| definitions.push(new)),
            };
            outcome.map_err(|problem| FileError::at(number, problem))?;
            is_open = true;
        }
    }
    match file::lines(text).last() {
        Some((number, line)) if definitions.is_empty() => {
            Err(FileError::at(number, expected("a partition", line)))
        }
        Some((number, _)) if is_open => Err(FileError::at(
            number,
            "the file ends inside a definition; if it is not cut short, end it with \";\"",
        )),
        _ => Ok(definitions),
    }
}

/// Splits `name=value`. Without a sign, the value is empty.
fn assignment(item: &str) -> (&str, &str) {
    let (name, value) = item.split_once('=').unwrap_or((item, ""));
    (name.trim(), value.trim())
}

/// Whether `word` is `keyword`, or its start as OpenSM allows.
fn abbreviates(word: &str, keyword: &str) -> bool {
    !word.is_empty()
        && keyword.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

fn membership(word: &str) -> Parsed<Membership> {
    use Membership::*;
    let mut known = [("full", Full), ("limited", Limited), ("both", Both)].into_iter();
    let found = known.find(|(keyword, _)| abbreviates(word, keyword));
    found.map(|(_, membership)| membership).ok_or_else(|| expected("full, limited or both", word))
}

/// One definition, as written.
#[derive(Debug, Default)]
struct Definition {
    line: usize,
    name: String,
    p_key: Option<PKey>,
    has_ipoib: bool,
    takes_index_0: bool,
    usual_membership: Membership,
    flags: GroupFlags,
    members: Vec<(MemberSpec, Membership)>,
    groups: Vec<(usize, Gid, GroupFlags)>,
}

impl Definition {
    fn start(line: usize, text: &str) -> Parsed<Self> {
        let form = "a partition such as \"name=0x10, ipoib: ALL=full;\"";
        let (header, members) = text.split_once(':').ok_or_else(|| expected(form, text))?;
        let mut items = header.split(',');
        let (name, p_key) = match assignment(items.next().unwrap_or_default()) {
            (name, "") if name.starts_with(|c: char| c.is_ascii_digit()) => ("", name),
            other => other,
        };
        let mut definition = Self { line, name: name.to_owned(), ..Self::default() };
        if !p_key.is_empty() {
            let p_key = file::value(p_key, "a P_Key from 0x0001 to 0xffff", Some::<u16>)?;
            definition.p_key = Some(PKey::new(p_key).limited()).filter(|key| key.is_valid());
        }
        for item in items.filter(|item| !item.trim().is_empty()) {
            definition.set_flag(item)?;
        }
        definition.add_members(line, members)?;
        Ok(definition)
    }

    fn set_flag(&mut self, item: &str) -> Parsed<()> {
        match assignment(item) {
            (flag, "") if flag.eq_ignore_ascii_case("indx0") => self.takes_index_0 = true,
            (flag, "") if abbreviates(flag, "ipoib") => self.has_ipoib = true,
            (flag, value) if abbreviates(flag, "defmember") => {
                self.usual_membership = membership(value)?;
            }
            _ => self.flags.set(item, "ipoib, indx0, defmember, ")?,
        }
        Ok(())
    }

    fn add_members(&mut self, line: usize, list: &str) -> Parsed<()> {
        let mut items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
        while let Some(item) = items.next() {
            let (name, value) = assignment(item);
            let who = match name.to_ascii_uppercase().as_str() {
                "NONE" => continue,
                // The vendor's word for every virtual port, of which this manager runs none.
                "ALL_VCAS" => {
                    item.contains('=').then(|| membership(value)).transpose()?;
                    continue;
                }
                "MGID" => return self.add_group(line, value, items),
                "ALL" => MemberSpec::All,
                "ALL_CAS" => MemberSpec::AllOf(NodeType::Ca),
                "ALL_SWITCHES" => MemberSpec::AllOf(NodeType::Switch),
                "ALL_ROUTERS" => MemberSpec::AllOf(NodeType::Router),
                "SELF" => MemberSpec::Manager,
                _ if value.contains(':') => {
                    return Err("a new partition starts here, but the last lacks its \";\"".into());
                }
                _ => {
                    let what = "a port GUID as 0x and hex digits, or ALL, ALL_CAS, ALL_SWITCHES, \
                                ALL_ROUTERS, ALL_VCAS or SELF";
                    MemberSpec::Port(file::value(name, what, |guid| {
                        (guid != 0).then(|| Guid::new(guid))
                    })?)
                }
            };
            let given = item.contains('=').then(|| membership(value)).transpose()?;
            self.members.push((who, given.unwrap_or(self.usual_membership)));
        }
        Ok(())
    }

    /// A group takes the rest of its line, and starts from the partition's flags.
    fn add_group<'a>(
        &mut self,
        line: usize,
        mgid: &str,
        mut items: impl Iterator<Item = &'a str>,
    ) -> Parsed<()> {
        let parsed = mgid.parse::<Ipv6Addr>().ok().map(Gid::from).filter(|gid| gid.is_multicast());
        let mgid = parsed.ok_or_else(|| expected("a multicast GID such as ff12:401b::1", mgid))?;
        let mut flags = GroupFlags { has_own_sl: false, ..self.flags.clone() };
        items.try_for_each(|item| flags.set(item, ""))?;
        self.groups.push((line, mgid, flags));
        Ok(())
    }
}

/// The flags that describe a multicast group.
#[derive(Clone, Debug, Default)]
struct GroupFlags {
    mtu: Option<Mtu>,
    rate: Option<Rate>,
    sl: Option<Sl>,
    /// The SL was given on this line, and not on that of the partition.
    has_own_sl: bool,
    scopes: BTreeSet<Scope>,
    q_key: u32,
    tclass: u8,
    flow_label: u32,
}

impl GroupFlags {
    /// Takes one flag. `others` lists those that are allowed here besides, for an error.
    fn set(&mut self, item: &str, others: &str) -> Parsed<()> {
        let (flag, value) = assignment(item);
        let flags = ["mtu", "rate", "scope", "sl", "Q_Key", "TClass", "FlowLabel"];
        match flags.into_iter().find(|keyword| abbreviates(flag, keyword)) {
            Some("mtu") => self.mtu = Some(file::mtu(value)?),
            Some("rate") => self.rate = Some(file::rate(value)?),
            Some("sl") => (self.sl, self.has_own_sl) = (Some(file::sl(value)?), true),
            Some("scope") => {
                let scope = |number| Scope::new(number).filter(|_| number != 0);
                self.scopes.insert(file::value(value, "a scope from 1 to 15", scope)?);
            }
            Some("Q_Key") => self.q_key = file::value(value, "a Q_Key of 32 bits", Some)?,
            Some("TClass") => self.tclass = file::value(value, "a class from 0 to 255", Some)?,
            Some(_) => {
                let label = |label: u32| (label >> 20 == 0).then_some(label);
                self.flow_label = file::value(value, "a flow label of 20 bits", label)?;
            }
            None => return Err(expected(&format!("one of {others}{}", flags.join(", ")), flag)),
        }
        Ok(())
    }

    fn limits(&self) -> (Mtu, Rate) {
        (self.mtu.unwrap_or(Mtu::B2048), self.rate.unwrap_or(Rate::GBPS_10))
    }

    /// The group in each of the scopes.
    fn records(&self, mgid: Gid, p_key: PKey) -> Vec<McMemberRecord> {
        let is_ip = mgid.ipoib_partition().is_some();
        let q_key = if is_ip && self.q_key == 0 { McMemberRecord::IPOIB_Q_KEY } else { self.q_key };
        let (mtu, rate) = self.limits();
        let record = |scope| {
            *McMemberRecord::default()
                .set_mgid(mgid.with_scope(scope))
                .set_scope(scope)
                .set_p_key(p_key.full())
                .set_q_key(q_key)
                .set_sl(self.sl.unwrap_or_default())
                .set_tclass(self.tclass)
                .set_flow_label(self.flow_label)
                .set_hop_limit(if scope == Scope::LINK_LOCAL { 0 } else { u8::MAX })
                .set_limits(mtu, rate, 0)
        };
        let usual = self.scopes.is_empty().then_some(Scope::LINK_LOCAL);
        self.scopes.iter().copied().chain(usual).map(record).collect()
    }
}

/// Joins definitions into partitions.
struct Builder {
    partitions: Partitions,
    /// Every key that the file states.
    stated: BTreeSet<PKey>,
    /// The keys that have not yet been considered for a definition without one.
    unoffered: Range<u16>,
    /// For each name, the lowest key that has it.
    named: BTreeMap<String, PKey>,
    mgids: BTreeSet<Gid>,
    next_order: usize,
}

impl Builder {
    fn new(stated_keys: impl Iterator<Item = PKey>) -> Self {
        let p_key = PKey::DEFAULT.limited();
        let default = Partition { name: "Default".into(), sl: Sl::ZERO };
        let named = BTreeMap::from([(default.name.clone(), p_key)]);
        let grant =
            Grant { p_key, order: 0, membership: Membership::Limited, takes_index_0: false };
        let partitions = Partitions {
            partitions: BTreeMap::from([(p_key, default)]),
            grants: BTreeMap::from([(MemberSpec::All, vec![grant])]),
            groups: Vec::new(),
            allows_both: false,
            is_open: false,
            is_stated: false,
            text: SourceText::default(),
        };
        let (stated, unoffered) = (stated_keys.collect(), 1..p_key.get());
        Self { partitions, stated, unoffered, named, mgids: BTreeSet::new(), next_order: 1 }
    }

    fn add(&mut self, definition: &Definition) -> Result<(), FileError> {
        let Definition { line, flags, takes_index_0, .. } = definition;
        let p_key = self.p_key_of(definition).ok_or(FileError::at(*line, "no P_Key is left"))?;
        let new = || Partition { name: definition.name.clone(), sl: Sl::ZERO };
        let partition = self.partitions.partitions.entry(p_key).or_insert_with(new);
        partition.sl = flags.sl.unwrap_or(partition.sl);
        let lowest = self.named.entry(partition.name.clone()).or_insert(p_key);
        *lowest = p_key.min(*lowest);

        for &(who, membership) in &definition.members {
            let grant =
                Grant { p_key, order: self.next_order, membership, takes_index_0: *takes_index_0 };
            self.partitions.grants.entry(who).or_default().push(grant);
            self.next_order += 1;
        }
        if definition.has_ipoib {
            let broadcast = Gid::ipoib_group(Ipv4Addr::BROADCAST.into(), p_key, Scope::LINK_LOCAL);
            self.add_groups(flags.records(broadcast, p_key), false);
        }
        for (line, mgid, own_flags) in &definition.groups {
            let mgid = in_partition(*mgid, p_key, own_flags.limits() == flags.limits());
            let mgid = mgid.map_err(|problem| FileError::at(*line, problem))?;
            self.add_groups(own_flags.records(mgid, p_key), own_flags.has_own_sl);
        }
        Ok(())
    }

    /// A definition without a key adds to the partition of its name, or gets the lowest free key.
    fn p_key_of(&mut self, definition: &Definition) -> Option<PKey> {
        let name = Some(definition.name.as_str()).filter(|name| !name.is_empty());
        let known = definition.p_key.or_else(|| self.named.get(name?).copied());
        known.or_else(|| {
            self.unoffered.by_ref().map(PKey::new).find(|key| !self.stated.contains(key))
        })
    }

    /// Of two groups with one GID, the first counts.
    fn add_groups(&mut self, groups: Vec<McMemberRecord>, has_own_sl: bool) {
        let new = groups.into_iter().filter(|group| self.mgids.insert(group.mgid()));
        self.partitions.groups.extend(new.map(|record| Group { record, has_own_sl }));
    }
}

/// Writes the partition's key into the GID of an IP group, where the file may leave it zero.
fn in_partition(mgid: Gid, p_key: PKey, has_partitions_limits: bool) -> Parsed<Gid> {
    const P_KEY_SHIFT: u32 = 80;
    let Some(stated) = mgid.ipoib_partition() else { return Ok(mgid) };
    if stated.is_valid() && stated.limited() != p_key && mgid != Gid::ipoib_broadcast(PKey::DEFAULT)
    {
        return Err(format!("group {mgid} names partition {stated}; write {} or 0", p_key.full()));
    }
    if !has_partitions_limits {
        return Err(format!("IP group {mgid} must have the rate and MTU of its partition"));
    }
    let others = mgid.get() & !(0xffff << P_KEY_SHIFT);
    Ok(Gid::new(others | u128::from(p_key.full().get()) << P_KEY_SHIFT))
}
