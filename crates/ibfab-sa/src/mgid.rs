//! What the bits of a multicast GID (MGID) say about its group.

use std::net::Ipv4Addr;

use ibfab_wire::Gid;

/// The second 16 bits of a GID that the SA made up.
pub(crate) const ASSIGNED_SIGNATURE: u128 = 0xa01b;

/// Whether an SA chose this MGID, for a host that created a group without naming one.
pub fn is_assigned_by_sa(mgid: Gid) -> bool {
    mgid.get() >> 96 & 0xffff == ASSIGNED_SIGNATURE
}

/// The MGID of the IPoIB broadcast group that an IPoIB group belongs to.
pub fn broadcast_gid_of(mgid: Gid) -> Option<Gid> {
    Some(Gid::ipoib_group(Ipv4Addr::BROADCAST.into(), mgid.ipoib_partition()?, mgid.scope()?))
}

/// Whether this is the group by which IPv6 finds one neighbour, `ff02::1:ffXX:XXXX`.
pub(crate) fn is_solicited_node(mgid: Gid) -> bool {
    const IPV6_SIGNATURE: u128 = 0x601b;
    let group = mgid.get() & ((1 << 80) - 1);
    mgid.get() >> 96 & 0xffff == IPV6_SIGNATURE && group >> 24 == 0x1ff
}
