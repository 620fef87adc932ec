//! Infers partitions from the P_Key tables that the ports already have, for when no file defines
//! them.

use std::collections::BTreeMap;
use std::fmt::Write;

use ibfab_wire::{Guid, PKey};

use super::{MemberSpec, Partitions, PortKeys};

impl Partitions {
    /// The partitions in which each of these ports has just these keys, and any other port is only
    /// a limited member of the default partition. Each partition has its IPoIB broadcast group.
    pub fn of_ports(ports: impl IntoIterator<Item = (Guid, PortKeys)>) -> Self {
        let mut lists = BTreeMap::from([((PKey::DEFAULT.limited(), false), String::new())]);
        let mut allows_both = false;
        for (guid, keys) in ports.into_iter().filter(|&(guid, _)| guid != Guid::ZERO) {
            for key in keys.strongest().filter(|key| key.is_valid()) {
                let has_both = key.is_full() && keys.iter().any(|other| other == key.limited());
                allows_both |= has_both;
                let membership = match key.is_full() {
                    true if has_both => "both",
                    true => "full",
                    false => "limited",
                };
                let list = lists.entry((key.limited(), keys.at_index_0() == Some(key)));
                _ = writeln!(list.or_default(), "{:#x}={membership},", guid.get());
            }
        }
        let mut file = String::new();
        for ((p_key, takes_index_0), members) in lists {
            let flags = if takes_index_0 { "ipoib, indx0" } else { "ipoib" };
            _ = writeln!(file, "{:#06x}, {flags}:\n{members};", p_key.get());
        }
        let partitions = Self::parse(file.as_bytes()).expect("it was written to be read");
        partitions.with_both_memberships(allows_both)
    }

    /// The ports that are listed by their GUID.
    pub fn listed_ports(&self) -> impl Iterator<Item = Guid> {
        self.grants
            .keys()
            .filter_map(|who| if let MemberSpec::Port(guid) = who { Some(*guid) } else { None })
    }
}
