//! What the ports of a subnet show of the policy that their last master had.
//!
//! Only a port that a master has configured shows anything. A port that has restarted holds its
//! factory values.

mod p_key_tables;
mod port_info;
mod qos_tables;

use std::collections::BTreeSet;

pub(super) use self::p_key_tables::{ObservedPKeyTables, ObservedPartitions};
pub(super) use self::port_info::{ObservedEnforcement, ObservedVls, observed_number};
pub(super) use self::qos_tables::ObservedQosTables;
use ibfab_scan::{Item, Register, Subnet};
use ibfab_wire::Guid;

/// The tables that an observation looks at, and that have not been read.
pub(crate) fn unread(subnet: &Subnet) -> Vec<Item> {
    let mut unread = unread_p_keys(subnet, &|_| true);
    unread.extend(qos_tables::tables(subnet).filter(|&item| subnet.block(item).is_none()));
    unread
}

/// The SL2VL and VLArb tables that were read as samples.
pub(crate) fn qos_table_samples(subnet: &Subnet) -> Vec<Item> {
    qos_tables::tables(subnet).collect()
}

/// The unread tables that show the P_Keys of some end ports.
pub(crate) fn unread_p_keys(subnet: &Subnet, is_chosen: &dyn Fn(Guid) -> bool) -> Vec<Item> {
    let mut unread: Vec<_> = p_key_tables::tables(subnet, is_chosen)
        .filter(|&item| subnet.block(item).is_none())
        .collect();
    // A switch that has restarted since it was discovered shows factory tables. Its port 0 tells.
    let switch_ports = unread.iter().filter(|item| subnet.end_port(item.place) != item.place);
    let switches: BTreeSet<_> = switch_ports.map(|item| subnet.end_port(item.place)).collect();
    unread.extend(switches.into_iter().map(|switch| switch.item(Register::PortInfo)));
    unread
}
