//! PathRecord queries: which ports a query names, and which pairs of their LIDs it gets a path for.

mod constraints;

pub(crate) mod multi;

use ibfab_wire::mad::Method;
use ibfab_wire::sa::{McMemberRecord, PathRecord, Query, SaAttribute};
use ibfab_wire::{Gid, Lid, Lmc};

use self::constraints::PathConstraints;
use crate::answer::Answer;
use crate::query::{Context, QueryOutcome, Search};
use crate::request::{INVALID, NO_RESOURCES, Outcome, Refusal, Request, require};
use crate::view::{EndPort, View};

/// One end of the paths that are asked for.
#[derive(Clone, Copy, Debug)]
struct PathEndPort {
    port: EndPort,
    /// The port's own GID, an alias, or one in another subnet to which the port is the router.
    gid: Gid,
    /// The LIDs that may be used.
    lids: (Lid, Lmc),
}

impl PathEndPort {
    #[inline]
    fn new(view: &View, port: &EndPort) -> Self {
        Self { port: *port, gid: view.gid(port.guid), lids: (port.lid, port.lmc) }
    }

    #[inline]
    fn lid(&self, offset: u16) -> Lid {
        Lid::new(self.lids.0.get() + offset)
    }
}

/// What a query says of one end.
#[derive(Clone, Copy, Debug)]
enum EndSpec {
    AnyPort,
    One(PathEndPort),
    Nobody,
}

#[inline]
pub(crate) fn find(
    context: Context<'_>,
    request: &Request<'_>,
    answer: &mut Answer,
) -> QueryOutcome {
    let query = request.query::<PathRecord>()?;
    let constraints = PathConstraints::new(&query)?;
    let (sgid, dgid) = (query.get(PathRecord::SGID), query.get(PathRecord::DGID));
    if let Some(group) = dgid.filter(|gid| gid.is_multicast()) {
        to_group(context, request.requester, &query, group).inspect(|path| answer.push(path));
        return Ok(None);
    }
    require(context.view.has_routes(), Refusal::Silence)?;

    let source_port = sgid.map(|gid| (gid, context.local_port(gid)));
    let destination_port = dgid.map(|gid| (gid, context.port_towards(gid)));
    let source = name(context.view, source_port, query.get(PathRecord::SLID))?;
    let destination = name(context.view, destination_port, query.get(PathRecord::DLID))?;

    // A Get is for one path, however many there are.
    let is_get = request.method() == Method::Get;
    let per_pair = query.get(PathRecord::NUM_PATHS).map_or(usize::MAX, usize::from);
    let finder = PathFinder {
        requester: *request.requester,
        constraints,
        per_pair: if is_get { 1 } else { per_pair },
        total: if is_get { 1 } else { usize::MAX },
    };
    match (source, destination) {
        (EndSpec::Nobody, _) | (_, EndSpec::Nobody) => Ok(None),
        (EndSpec::One(source), EndSpec::One(destination)) => {
            finder.between(context, &source, &destination, answer);
            Ok(None)
        }
        _ => finder.search(context, source, destination).map(Some),
    }
}

/// Reads one end of a query from its GID, with the port that has it, and from its LID.
#[inline]
fn name(view: &View, gid: Option<(Gid, Option<&EndPort>)>, lid: Option<Lid>) -> Outcome<EndSpec> {
    let lid = lid.map(|lid| (lid, view.port_by_lid(lid)));
    Ok(match (gid, lid) {
        (None, None) => EndSpec::AnyPort,
        (Some((_, None)), _) | (_, Some((_, None))) => EndSpec::Nobody,
        (Some((gid, Some(port))), None) => {
            EndSpec::One(PathEndPort { gid, ..PathEndPort::new(view, port) })
        }
        (None, Some((lid, Some(port)))) => {
            EndSpec::One(PathEndPort { lids: (lid, Lmc::ZERO), ..PathEndPort::new(view, port) })
        }
        (Some((gid, Some(port))), Some((lid, Some(owner)))) => {
            require(port.guid == owner.guid, INVALID)?;
            EndSpec::One(PathEndPort { port: *port, gid, lids: (lid, Lmc::ZERO) })
        }
    })
}

impl<'a> Context<'a> {
    /// The port of this subnet that has `gid`, as its own or as an alias.
    #[inline]
    pub(crate) fn local_port(self, gid: Gid) -> Option<&'a EndPort> {
        self.registry.aliases.port_with(self.view, gid)
    }

    /// The port to send to in order to reach `gid`: a router, if it is in another subnet.
    #[inline]
    fn port_towards(self, gid: Gid) -> Option<&'a EndPort> {
        match self.view.is_local(gid) {
            true => self.local_port(gid),
            false => self.router_to(gid.prefix()),
        }
    }

    fn router_to(self, subnet: ibfab_wire::GidPrefix) -> Option<&'a EndPort> {
        let is_router = |port: &&EndPort| port.node_type == ibfab_wire::NodeType::Router;
        self.config.prefix_routes.routers_to(subnet).find_map(|router| match router {
            Some(guid) => self.view.port_by_guid(guid).filter(is_router),
            None => self.view.ports().iter().find(is_router),
        })
    }
}

/// Finds the paths that one request asks for.
#[derive(Clone, Copy, Debug)]
struct PathFinder {
    requester: EndPort,
    constraints: PathConstraints,
    per_pair: usize,
    total: usize,
}

impl PathFinder {
    /// The preference of a path that shares a LID with an earlier one.
    const OVERLAPPING: u8 = 2;

    /// Adds the paths between two ends. Those that share no LID, and so differ most, come first.
    #[inline]
    fn between(
        &self,
        context: Context<'_>,
        source: &PathEndPort,
        destination: &PathEndPort,
        answer: &mut Answer,
    ) {
        let sees = |end: &PathEndPort| context.view.can_see(&self.requester, &end.port);
        if !sees(source) || !sees(destination) {
            return;
        }
        let enough = answer.count().saturating_add(self.per_pair).min(self.total);
        let mut add = |from: u16, to: u16, preference: u8| {
            if answer.count() >= enough || answer.is_overfull() {
                return false;
            }
            answer.note_effort();
            let ends = [(source, source.lid(from)), (destination, destination.lid(to))];
            if let Some(mut path) = self.constraints.choose(context, ends) {
                answer.push(path.set_preference(preference));
            }
            true
        };
        let (sources, destinations) = (source.lids.1.count(), destination.lids.1.count());
        if (0..sources.min(destinations)).all(|offset| add(offset, offset, 0)) {
            let pairs = (0..sources).flat_map(|from| (0..destinations).map(move |to| (from, to)));
            pairs
                .filter(|(from, to)| from != to)
                .all(|(from, to)| add(from, to, Self::OVERLAPPING));
        }
    }

    /// The search for a query that leaves one end open, or both. Each step is one pair of ports.
    fn search(
        self,
        context: Context<'_>,
        source: EndSpec,
        destination: EndSpec,
    ) -> Outcome<Search> {
        let count =
            |end| if matches!(end, EndSpec::AnyPort) { context.view.ports().len() } else { 1 };
        let (sources, pairs) = (count(source), count(source) * count(destination));
        let is_small = pairs <= context.config.quotas.table_bytes / PathRecord::STRIDE;
        require(is_small, NO_RESOURCES)?;

        Ok(Search::new(0..pairs, move |context, pair, answer| {
            let pick = |end, index: usize| match end {
                EndSpec::One(end) => end,
                _ => PathEndPort::new(context.view, &context.view.ports()[index]),
            };
            let ends = (pick(source, pair % sources), pick(destination, pair / sources));
            self.between(context, &ends.0, &ends.1, answer);
        }))
    }
}

/// The path to a multicast group, for a source that is a member.
fn to_group(
    Context { view, registry, .. }: Context<'_>,
    requester: &EndPort,
    query: &Query<PathRecord>,
    mgid: Gid,
) -> Option<PathRecord> {
    let group = registry.groups.get(mgid)?;
    let record: &McMemberRecord = group.record();
    let by_gid = query.get(PathRecord::SGID).is_none_or(|gid| group.has_member(gid.guid()));
    let by_lid = query
        .get(PathRecord::SLID)
        .is_none_or(|lid| view.port_by_lid(lid).is_some_and(|port| group.has_member(port.guid)));

    let mut path = *query.record();
    path.set_dlid(record.mlid()).set_p_key(record.p_key()).set_sl(record.sl()).set_num_paths(1);
    path.set_tclass(record.tclass()).set_flow_label(record.flow_label());
    path.set_hop_limit(record.hop_limit());
    path.set_limits(record.mtu(), record.rate(), record.lifetime());
    let is_visible = view.keys(requester).has(record.p_key());
    (is_visible && by_gid && by_lid && query.matches(&path)).then_some(path)
}
