//! The common SA queries, which the blocking and the async client share.

use ibfab_wire::mad::{Method, RmppHeader, RmppType};
use ibfab_wire::sa::{JoinState, McMemberRecord, MultiPathRecord, NodeRecord, PathRecord};
use ibfab_wire::sa::{Query, SaMad};
use ibfab_wire::{Gid, Text};

use crate::error::Result;
use crate::{ClientError, Table};

/// One path that works both ways, as a connection needs.
pub(crate) fn path(source: Gid, destination: Gid) -> Query<PathRecord> {
    let ends = Query::new().with(PathRecord::SGID, source).with(PathRecord::DGID, destination);
    ends.with(PathRecord::REVERSIBLE, true).with(PathRecord::NUM_PATHS, 1)
}

pub(crate) fn paths_between(
    sources: &[Gid],
    destinations: &[Gid],
    query: Query<MultiPathRecord>,
) -> Result<SaMad> {
    let (mut record, listed) = (*query.record(), [sources, destinations].concat());
    let mut gids = record.gids();
    let too_many = || ClientError::TooManyGids(listed.len());
    gids.get_mut(..listed.len()).ok_or_else(too_many)?.copy_from_slice(&listed);
    let count = |gids: &[Gid]| u8::try_from(gids.len()).map_err(|_| too_many());
    let query = Query::from_parts(*record.set_gids(gids), query.mask())
        .with(MultiPathRecord::SGID_COUNT, count(sources)?)
        .with(MultiPathRecord::DGID_COUNT, count(destinations)?);

    // This request counts as an RMPP message, however short it is.
    let mut request = query.request(Method::GetMulti);
    Ok(*request.set_sa_header(*request.sa_header().set_rmpp(RmppHeader::new(RmppType::Data))))
}

pub(crate) fn membership(member: Gid, group: Gid, state: JoinState) -> Query<McMemberRecord> {
    Query::new()
        .with(McMemberRecord::MGID, group)
        .with(McMemberRecord::PORT_GID, member)
        .with(McMemberRecord::JOIN_STATE, state)
}

pub(crate) fn nodes_named(description: &str) -> Query<NodeRecord> {
    Query::new().with(NodeRecord::DESCRIPTION, Text::new(description))
}

/// The GIDs of the ports that `nodes` stand for, in the subnet of `local`.
pub(crate) fn gids_of(nodes: &Table<NodeRecord>, local: Gid) -> Vec<Gid> {
    nodes.iter().map(|node| Gid::from_parts(local.prefix(), node.node_info().port_guid())).collect()
}
