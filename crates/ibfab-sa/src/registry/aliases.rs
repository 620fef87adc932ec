//! Alias GUIDs (Set and Delete of GUIDInfoRecord), by which the virtual functions of an HCA get
//! GIDs of their own.

use std::collections::{BTreeMap, HashMap};

use ibfab_wire::sa::{GuidInfoRecord, Query};
use ibfab_wire::smp::GuidInfo;
use ibfab_wire::{Gid, Guid};

use super::{ChangeRequest, Registry};
use crate::request::{DENIED, INSUFFICIENT, INVALID, NO_RECORDS, Outcome, require};
use crate::view::{EndPort, View};

/// The OpenFabrics OUI, under which OpenSM gives out aliases too.
const ASSIGNED_OUI: u64 = 0x00_1405;

#[derive(Debug, Default)]
pub(crate) struct Aliases {
    /// By port GUID and block number.
    blocks: BTreeMap<(Guid, u8), GuidInfo>,
    /// The port GUID behind each alias.
    owners: HashMap<Guid, Guid>,
}

impl Aliases {
    /// The port of this subnet that has `gid`, as its own or as an alias.
    #[inline]
    pub(crate) fn port_with<'a>(&self, view: &'a View, gid: Gid) -> Option<&'a EndPort> {
        let guid = view.is_local(gid).then(|| gid.guid())?;
        view.port_by_guid(guid).or_else(|| view.port_by_guid(*self.owners.get(&guid)?))
    }

    /// A block of a port's GUIDs. The first of all is its own.
    pub(crate) fn block(&self, port: Guid, block: u8) -> GuidInfo {
        self.blocks.get(&(port, block)).copied().unwrap_or_else(|| {
            let mut guids = [Guid::ZERO; GuidInfo::ENTRIES];
            guids[0] = if block == 0 { port } else { Guid::ZERO };
            *GuidInfo::default().set_guids(guids)
        })
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = (Guid, u8, GuidInfo)> {
        self.blocks.iter().map(|(&(port, block), &guids)| (port, block, guids))
    }

    /// Frees the aliases of a port that has left, so that its virtual machines can move.
    /// Returns whether it had any.
    pub(super) fn release_port(&mut self, port: Guid) -> bool {
        let owned = self.owners.len();
        for (_, block) in self.blocks.extract_if((port, 0)..=(port, u8::MAX), |_, _| true) {
            for alias in block.guids() {
                self.owners.remove(&alias);
            }
        }
        self.owners.len() < owned
    }

    fn is_taken(&self, view: &View, guid: Guid) -> bool {
        self.owners.contains_key(&guid) || view.port_by_guid(guid).is_some()
    }

    /// A free GUID that depends only on the port and the entry, barring collisions. So a virtual
    /// function gets the same one after a reboot, and from another subnet manager of ours.
    fn assign_guid(&self, view: &View, port: Guid, entry: usize, subnet_byte: u8) -> Guid {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = port.get().wrapping_mul(GOLDEN_RATIO) >> 32;
        let stem = ASSIGNED_OUI << 40 | u64::from(subnet_byte) << 32;
        let mut candidates = (hash + entry as u64..).map(|low| Guid::new(stem | low & 0xffff_ffff));
        candidates.find(|&guid| !self.is_taken(view, guid)).expect("the range is endless")
    }

    /// Puts `alias`, which may be zero, into one entry.
    fn put(&mut self, port: Guid, block: u8, slot: usize, alias: Guid) {
        let mut guids = self.block(port, block).guids();
        self.owners.remove(&guids[slot]);
        self.owners.extend((alias != Guid::ZERO).then_some((alias, port)));
        guids[slot] = alias;
        self.blocks.insert((port, block), *GuidInfo::default().set_guids(guids));
    }
}

/// The entries that a Set or a Delete is about.
struct AliasEntries {
    query: Query<GuidInfoRecord>,
    port: Guid,
    block: u8,
    slots: Vec<usize>,
}

impl AliasEntries {
    fn of(ChangeRequest { view, request, .. }: &ChangeRequest<'_>) -> Outcome<Self> {
        let query = request.query::<GuidInfoRecord>()?;
        let lid = query.get(GuidInfoRecord::LID).ok_or(INSUFFICIENT)?;
        let block = query.get(GuidInfoRecord::BLOCK).ok_or(INSUFFICIENT)?;
        let port = view.port_by_lid(lid).filter(|port| view.can_see(request.requester, port));
        let port = port.ok_or(NO_RECORDS)?;
        require(port.guid == request.requester.guid || request.is_trusted, DENIED)?;

        let capacity = view.subnet()[port.place].info().map_or(0, |info| info.guid_cap());
        let room = usize::from(capacity).saturating_sub(usize::from(block) * GuidInfo::ENTRIES);
        require(room > 0, NO_RECORDS)?;
        let is_named = |&slot: &usize| query.mask().contains(GuidInfoRecord::GUIDS.element(slot));
        require(block > 0 || !is_named(&0), INVALID)?;
        let slots = (0..room.min(GuidInfo::ENTRIES)).filter(is_named).collect();
        Ok(Self { query, port: port.guid, block, slots })
    }

    fn record(&self, guids: [Guid; GuidInfo::ENTRIES]) -> GuidInfoRecord {
        let mut record = *self.query.record();
        *record.set_table(*GuidInfo::default().set_guids(guids))
    }
}

impl Registry {
    /// Sets the named entries. A zero asks for any GUID. One that is taken is answered with zero.
    pub(crate) fn add_aliases(&mut self, change: &ChangeRequest<'_>) -> Outcome<GuidInfoRecord> {
        let entries @ AliasEntries { port, block, .. } = &AliasEntries::of(change)?;
        let asked = entries.query.record().table().guids();
        let mut granted = self.aliases.block(*port, *block).guids();
        for &slot in &entries.slots {
            let present = granted[slot];
            granted[slot] = match asked[slot] {
                Guid::ZERO if present == Guid::ZERO => {
                    let entry = usize::from(*block) * GuidInfo::ENTRIES + slot;
                    self.aliases.assign_guid(
                        change.view,
                        *port,
                        entry,
                        change.config.alias_guid_byte,
                    )
                }
                alias if alias == present || alias == Guid::ZERO => continue,
                alias if self.aliases.is_taken(change.view, alias) => Guid::ZERO,
                alias => alias,
            };
            if granted[slot] != Guid::ZERO {
                self.end_memberships_of_alias(present, change.view, change.config);
                self.aliases.put(*port, *block, slot, granted[slot]);
                self.changes.has_aliases = true;
            }
        }
        Ok(entries.record(granted))
    }

    /// Clears the named entries, unless one of them is still a member of a group.
    pub(crate) fn remove_aliases(&mut self, change: &ChangeRequest<'_>) -> Outcome<GuidInfoRecord> {
        let entries = AliasEntries::of(change)?;
        let present = self.aliases.block(entries.port, entries.block).guids();
        let used = || entries.slots.iter().copied().filter(|&slot| present[slot] != Guid::ZERO);
        require(!used().any(|slot| self.groups.has_member(present[slot])), DENIED)?;
        for slot in used() {
            self.aliases.put(entries.port, entries.block, slot, Guid::ZERO);
            self.changes.has_aliases = true;
        }
        Ok(entries.record(self.aliases.block(entries.port, entries.block).guids()))
    }
}
