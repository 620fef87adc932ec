//! MultiPathRecord: paths from any of several ports to any of several others.

use ibfab_wire::Gid;
use ibfab_wire::sa::{Component, MultiPathRecord, PathRecord, Query};

use super::constraints::PathConstraints;
use super::{PathEndPort, PathFinder};
use crate::query::{Context, QueryOutcome, Search};
use crate::request::{INSUFFICIENT, INVALID, INVALID_GID, Outcome, Refusal, Request, require};

/// The most paths that a query can ask for, and what it gets if it does not say.
const MOST_PATHS: u8 = 127;

pub(crate) fn find(context: Context<'_>, request: &Request<'_>) -> QueryOutcome {
    let query = request.query::<MultiPathRecord>()?;
    let count = |component| query.get(component).map(usize::from).ok_or(INSUFFICIENT);
    let counts = (count(MultiPathRecord::SGID_COUNT)?, count(MultiPathRecord::DGID_COUNT)?);
    let constraints = PathConstraints::new(&as_path_query(&query)?)?;

    let listed = request.message.data().get(MultiPathRecord::GIDS_OFFSET..).unwrap_or_default();
    let gids = listed.as_chunks().0.get(..counts.0 + counts.1).ok_or(INVALID)?;
    require(counts.0 > 0 && counts.1 > 0, INVALID)?;
    require(context.view.has_routes(), Refusal::Silence)?;

    let end = |(index, &bytes)| {
        let gid = Gid::from_bytes(bytes);
        let port =
            if index < counts.0 { context.local_port(gid) } else { context.port_towards(gid) };
        let port = port.filter(|port| context.view.can_see(request.requester, port));
        Ok(PathEndPort { gid, ..PathEndPort::new(context.view, port.ok_or(INVALID_GID)?) })
    };
    let ends = gids.iter().enumerate().map(end).collect::<Outcome<Vec<_>>>()?;

    let total = usize::from(query.get(MultiPathRecord::NUM_PATHS).unwrap_or(MOST_PATHS));
    let pairs = counts.0 * counts.1;
    let finder = PathFinder {
        requester: *request.requester,
        constraints,
        per_pair: total.div_ceil(pairs),
        total,
    };
    Ok(Some(Search::new(0..pairs, move |context, step, answer| {
        let (source, destination) = nth_pair(step, counts);
        finder.between(context, &ends[source], &ends[counts.0 + destination], answer);
    })))
}

/// Orders all pairs by diagonals, so that the first paths share no port. Two sources and two
/// destinations so give the independent pair of paths that automatic migration needs.
fn nth_pair(step: usize, (sources, destinations): (usize, usize)) -> (usize, usize) {
    let source = step % sources;
    (source, (source + step / sources) % destinations)
}

/// The same constraints, as a PathRecord query.
fn as_path_query(multi: &Query<MultiPathRecord>) -> Outcome<Query<PathRecord>> {
    use {MultiPathRecord as Multi, PathRecord as Path};
    let mut copy = Copier { from: multi, to: Query::new() };
    copy.component(Multi::RAW_TRAFFIC, Path::RAW_TRAFFIC);
    copy.component(Multi::FLOW_LABEL, Path::FLOW_LABEL);
    copy.component(Multi::TCLASS, Path::TCLASS);
    copy.component(Multi::REVERSIBLE, Path::REVERSIBLE);
    copy.component(Multi::P_KEY, Path::P_KEY);
    copy.component(Multi::QOS_CLASS, Path::QOS_CLASS);
    copy.component(Multi::SL, Path::SL);
    copy.component(Multi::MTU_SELECTOR, Path::MTU_SELECTOR);
    copy.component(Multi::MTU, Path::MTU);
    copy.component(Multi::RATE_SELECTOR, Path::RATE_SELECTOR);
    copy.component(Multi::RATE, Path::RATE);
    copy.component(Multi::LIFETIME_SELECTOR, Path::LIFETIME_SELECTOR);
    copy.component(Multi::LIFETIME, Path::LIFETIME);
    match (multi.get(Multi::SERVICE_ID_HIGH), multi.get(Multi::SERVICE_ID_LOW)) {
        (None, None) => Ok(copy.to),
        (Some(_), Some(_)) => Ok(copy.to.with(Path::SERVICE_ID, multi.record().service_id())),
        _ => Err(INSUFFICIENT),
    }
}

struct Copier<'a> {
    from: &'a Query<MultiPathRecord>,
    to: Query<PathRecord>,
}

impl Copier<'_> {
    fn component<T: ibfab_wire::FieldType>(
        &mut self,
        from: Component<MultiPathRecord, T>,
        to: Component<PathRecord, T>,
    ) {
        if let Some(value) = self.from.get(from) {
            self.to = self.to.with(to, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_comes_once_and_independent_ones_first() {
        let pairs: Vec<_> = (0..6).map(|step| nth_pair(step, (2, 3))).collect();
        assert_eq!(pairs, [(0, 0), (1, 1), (0, 1), (1, 2), (0, 2), (1, 0)]);
    }
}
