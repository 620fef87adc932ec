//! The partitions that the P_Key tables show. A host can write its own table, so the table of its
//! switch port is trusted first.

use std::collections::BTreeMap;

use ibfab_policy::{Partitions, PortKeys};
use ibfab_scan::{Item, Place, Subnet};
use ibfab_wire::{Guid, NodeType, PKey};

use crate::cached::{cached_p_keys, enforces, is_past_init};
use crate::policy::Observation;
use crate::policy::tracked::Evidence;
use crate::policy::values::{OPEN, PartitionFile};

/// The switch port that enforces partitions on `end_port`, if any does. A standby may know that the
/// switch has restarted and still have its PortInfo from before, so port 0 is checked too.
fn enforcing_peer(subnet: &Subnet, end_port: Place) -> Option<Place> {
    let peer = subnet[end_port].peer()?;
    (enforces(subnet, peer) && was_addressed(subnet, subnet.end_port(peer))).then_some(peer)
}

/// Whether the port has had a master since its node started, so that its table may be no default.
fn was_addressed(subnet: &Subnet, end_port: Place) -> bool {
    subnet[end_port].info().is_some_and(|info| info.master_sm_lid().is_unicast())
}

pub(super) fn tables(
    subnet: &Subnet,
    is_representative: &dyn Fn(Guid) -> bool,
) -> impl Iterator<Item = Item> {
    let ports = subnet.end_ports().filter(|(_, port)| is_representative(port.guid()));
    let own = |place| Some(place).filter(|&place| was_addressed(subnet, place));
    let places = ports.flat_map(move |(place, _)| [own(place), enforcing_peer(subnet, place)]);
    places.flatten().flat_map(|place| subnet.p_key_blocks(place))
}

/// The keys of one port.
#[derive(Clone, Debug)]
struct ObservedPort {
    node_type: NodeType,
    keys: PortKeys,
    /// How many partitions its table has room for.
    room: usize,
    /// The keys were read from a switch port, and not from the host's own table.
    is_from_switch: bool,
    /// A master set the keys for this very port. A link that is still in Init may have a new host.
    is_current: bool,
}

impl ObservedPort {
    fn of(subnet: &Subnet, place: Place) -> Option<Self> {
        let own = cached_p_keys(subnet, place).filter(|_| was_addressed(subnet, place));
        let (peer, is_switch) = (enforcing_peer(subnet, place), subnet[place.device].is_switch());
        let mut keys = match peer {
            // A table that could not be read is no evidence of an empty one.
            Some(peer) => cached_p_keys(subnet, peer)?,
            None => own.clone()?,
        };
        // Only the host's own table tells where a key is, and whether it has both memberships.
        let (own, is_member) = (own.unwrap_or_default(), |key: &PKey| keys.contains(&key.full()));
        let first = own.first().map(|key| key.limited()).filter(|key| key.full() != PKey::DEFAULT);
        let first = first.filter(|key| keys.contains(key) || is_member(key));
        keys.extend(own.into_iter().filter(is_member).collect::<Vec<_>>());
        keys.extend((!keys.contains(&PKey::DEFAULT)).then_some(PKey::DEFAULT.limited()));
        Some(Self {
            node_type: subnet[place.device].info().node_type(),
            keys: PortKeys::new(keys, first),
            room: subnet.p_key_capacity(peer.unwrap_or(place)).into(),
            is_from_switch: is_switch || peer.is_some(),
            is_current: is_switch || is_past_init(subnet, subnet[place].peer().unwrap_or(place)),
        })
    }

    fn covers(&self, keys: &PortKeys) -> bool {
        keys.iter().all(|key| self.keys.cover(key))
    }

    /// Whether `partitions` give the port just these keys, or more than it has room for. It may
    /// have been the master's port.
    fn agrees(&self, guid: Guid, partitions: &Partitions) -> bool {
        [false, true].into_iter().any(|is_manager| {
            let given = partitions.keys(guid, self.node_type, is_manager);
            let is_full = self.keys.strongest().count() >= self.room;
            self.keys.iter().all(|key| given.cover(key)) && (is_full || self.covers(&given))
        })
    }
}

/// What can be read of the keys of a subnet's end ports.
pub(in crate::policy) struct ObservedPKeyTables(BTreeMap<Guid, ObservedPort>);

impl ObservedPKeyTables {
    pub(in crate::policy) fn on(subnet: &Subnet, is_representative: &dyn Fn(Guid) -> bool) -> Self {
        let ports = subnet.end_ports().filter(|(_, port)| is_representative(port.guid()));
        Self(
            ports
                .filter_map(|(at, port)| Some((port.guid(), ObservedPort::of(subnet, at)?)))
                .collect(),
        )
    }

    /// Whether no port shows anything, as after a power cut.
    pub(in crate::policy) fn is_blank(&self) -> bool {
        self.0.is_empty()
    }

    /// `partitions`, in which these ports keep the keys that they have, if that is a change.
    pub(in crate::policy) fn added_to(
        mut self,
        partitions: &Partitions,
        are_from_file: bool,
        subnet: &Subnet,
    ) -> Option<Partitions> {
        let mut ports: BTreeMap<_, _> = listed(partitions).collect();
        self.0.retain(|guid, held| {
            let is_believed = held.is_current && (held.is_from_switch || !partitions.is_open());
            is_believed && (held.is_from_switch || !ports.contains_key(guid))
        });
        self.0.iter().find(|&(&guid, held)| !held.agrees(guid, partitions))?;
        if partitions.is_open() || are_from_file {
            let present = subnet.end_ports().filter(|&(place, _)| was_addressed(subnet, place));
            ports.extend(present.map(|(at, port)| (port.guid(), partitions.keys_of(subnet, at))));
        }
        ports.extend(self.0.into_iter().map(|(guid, held)| (guid, held.keys)));
        Some(Partitions::of_ports(ports))
    }
}

fn listed(partitions: &Partitions) -> impl Iterator<Item = (Guid, PortKeys)> {
    partitions.listed_ports().map(|guid| (guid, partitions.keys(guid, NodeType::Ca, false)))
}

/// What each of `keys` comes to under the `limit`.
fn within(keys: &PortKeys, limit: &PortKeys) -> PortKeys {
    let allowed = |key: PKey| [key, key.limited()].into_iter().find(|&key| limit.cover(key));
    let first = keys.at_index_0().and_then(allowed).map(PKey::limited);
    PortKeys::new(keys.iter().filter_map(allowed).collect(), first)
}

/// The keys of every port that is known, as evidence of the partitions in force.
pub(in crate::policy) struct ObservedPartitions {
    /// The ports whose P_Keys are evidence of the partitions.
    representatives: BTreeMap<Guid, ObservedPort>,
    /// The keys that the others get if the partitions are made from what was found.
    others: BTreeMap<Guid, PortKeys>,
    /// The most that ports which are away can have. A file that would give one back what it has
    /// lost is not in force just because no port is there to contradict it.
    limits: BTreeMap<Guid, PortKeys>,
}

impl ObservedPartitions {
    /// `earlier` are the partitions that were last known to be in force, and whether they were
    /// themselves noted from ports. There is no evidence if no port shows anything.
    pub(in crate::policy) fn new(
        ObservedPKeyTables(seen): ObservedPKeyTables,
        (earlier, is_noted): (&Partitions, bool),
        observation: Observation<'_>,
    ) -> Option<Self> {
        let is_enforced =
            seen.values().any(|it| it.is_from_switch && it.node_type != NodeType::Switch);
        let (mut representatives, mut others) = (BTreeMap::new(), BTreeMap::new());
        let known = observation.known.iter().map(|(guid, _)| guid).chain(earlier.listed_ports());
        for guid in known.take_while(|_| !earlier.is_open()) {
            let place = observation.subnet.port_by_guid(guid);
            let node_type = place.map(|place| observation.subnet[place.device].info().node_type());
            others.insert(guid, earlier.keys(guid, node_type.unwrap_or(NodeType::Ca), false));
        }
        for (guid, held) in seen {
            let is_representative = held.is_current && (held.is_from_switch || !is_enforced);
            match others.remove(&guid) {
                _ if is_representative => _ = representatives.insert(guid, held),
                Some(recalled) if held.is_from_switch => {
                    others.insert(guid, within(&recalled, &held.keys));
                }
                Some(recalled) => _ = others.insert(guid, recalled),
                // If no earlier partitions are known, the keys that a port was left with are the
                // only evidence.
                None if earlier.is_open() && !held.keys.iter().eq([PKey::DEFAULT]) => {
                    representatives.insert(guid, held);
                }
                None if earlier.is_open() => _ = others.insert(guid, held.keys),
                None => {}
            }
        }
        if representatives.is_empty() {
            return None;
        }

        let is_open = representatives.values().all(|held| held.keys.iter().eq([PKey::DEFAULT]));
        let noted = others.iter().take_while(|_| is_noted && !is_open);
        let mut limits: BTreeMap<_, _> = noted.map(|(&guid, keys)| (guid, keys.clone())).collect();
        for (guid, limit) in observation.sync_message.iter().flat_map(|it| &it.keys_of_absent) {
            if let Some(keys) = others.get_mut(guid) {
                let limit = PortKeys::new(limit.iter().copied().map(PKey::new).collect(), None);
                *keys = within(keys, &limit);
                limits.insert(*guid, limit);
            }
        }
        Some(Self { representatives, others, limits })
    }

    /// Whether every port has all that `partitions` give it.
    pub(in crate::policy) fn covers(&self, partitions: &Partitions) -> bool {
        let given = |guid, held: &ObservedPort| partitions.keys(guid, held.node_type, false);
        self.representatives.iter().all(|(&guid, held)| held.covers(&given(guid, held)))
    }
}

impl Evidence<PartitionFile> for ObservedPartitions {
    fn fits(&self, files: &[&PartitionFile]) -> bool {
        let is_within = |guid, limit: &PortKeys, file: &PartitionFile| {
            file.0.keys(guid, NodeType::Ca, false).iter().all(|key| limit.cover(key))
        };
        self.representatives
            .iter()
            .all(|(&guid, held)| files.iter().any(|it| held.agrees(guid, &it.0)))
            && (self.limits.iter())
                .all(|(&guid, max)| files.iter().any(|it| is_within(guid, max, it)))
    }

    fn value(&self) -> PartitionFile {
        if self.fits(&[&OPEN]) {
            return OPEN.clone();
        }
        let mut ports = self.others.clone();
        ports.extend(self.representatives.iter().map(|(&guid, held)| (guid, held.keys.clone())));
        Partitions::of_ports(ports).into()
    }
}
