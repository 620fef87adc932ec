//! Builds the PathRecord between two LIDs: its P_Key, SL, MTU, rate and packet lifetime.

use ibfab_policy::{Level, PathEnd, Traffic};
use ibfab_wire::sa::{Limit, PathRecord, Query, Rate};
use ibfab_wire::{Lid, Mtu, PKey, Sl};

use super::PathEndPort;
use crate::query::Context;
use crate::request::{INSUFFICIENT, Outcome, demand, require};
use crate::selectors::{Scale, best, checked};
use crate::view::{Capacity, EndPort, View};

/// A path that leaves the subnet may pass any number of routers.
const ROUTED_HOP_LIMIT: u8 = 255;

/// What a query asks of a path, apart from its ends.
#[derive(Clone, Copy, Debug)]
pub(super) struct PathConstraints {
    traffic: Traffic,
    sl: Option<Sl>,
    mtu: Option<Limit<Mtu>>,
    rate: Option<Limit<Rate>>,
    lifetime: Option<Limit<u8>>,
    must_be_reversible: bool,
    is_raw: bool,
    tclass: u8,
    flow_label: u32,
}

impl PathConstraints {
    #[inline]
    pub(super) fn new(query: &Query<PathRecord>) -> Outcome<Self> {
        use PathRecord as Path;
        let service_id = query.get(Path::SERVICE_ID);
        require(service_id.is_none() || query.mask().contains(Path::SERVICE_ID), INSUFFICIENT)?;
        Ok(Self {
            traffic: Traffic {
                service_id,
                qos_class: query.get(Path::QOS_CLASS),
                p_key: query.get(Path::P_KEY),
            },
            sl: query.get(Path::SL),
            mtu: checked(demand(query, Path::MTU_SELECTOR, Path::MTU))?,
            rate: checked(demand(query, Path::RATE_SELECTOR, Path::RATE))?,
            lifetime: demand(query, Path::LIFETIME_SELECTOR, Path::LIFETIME),
            must_be_reversible: query.get(Path::REVERSIBLE).unwrap_or(false),
            is_raw: query.get(Path::RAW_TRAFFIC).unwrap_or(false),
            tclass: query.get(Path::TCLASS).unwrap_or(0),
            flow_label: query.get(Path::FLOW_LABEL).unwrap_or(0),
        })
    }

    /// The PathRecord from the first LID to the second, if there is one that meets every
    /// constraint.
    #[inline]
    pub(super) fn choose(
        &self,
        context: Context<'_>,
        ends: [(&PathEndPort, Lid); 2],
    ) -> Option<PathRecord> {
        let Context { view, config, .. } = context;
        let [(source, slid), (destination, dlid)] = ends;
        let (from, to) = (&source.port, &destination.port);

        let (capacity, is_reversible) = self.capacity(view, (from, slid), (to, dlid))?;
        let level = match &config.qos {
            Some(qos) => {
                let ends = || [from, to].map(|port| path_end(view, port));
                qos.policy.level(&config.partitions, self.traffic, ends)
            }
            None => Level::unlimited(),
        };
        let p_key = self.p_key(view, level, from, to)?;
        let sl = self.sl(context, level, p_key, (from, dlid))?;

        let mtu = best(capacity.mtu.min(level.mtu), self.mtu)?;
        let rate = understood_by(capacity.rate.min(level.rate).min(config.max_rate), from, to);
        let lifetime = match from.guid == to.guid {
            true => 0,
            false => level.lifetime.unwrap_or(view.packet_lifetime),
        };

        let mut path = PathRecord::default();
        path.set_limits(mtu, best(rate, self.rate)?, best(lifetime, self.lifetime)?)
            .set_sgid(source.gid)
            .set_dgid(destination.gid)
            .set_slid(slid)
            .set_dlid(dlid)
            .set_p_key(if self.is_raw { PKey::INVALID } else { p_key })
            .set_sl(sl)
            .set_reversible(is_reversible)
            .set_hop_limit(if view.is_local(destination.gid) { 0 } else { ROUTED_HOP_LIMIT })
            .set_raw_traffic(self.is_raw)
            .set_service_id(self.traffic.service_id.unwrap_or(0))
            .set_qos_class(self.traffic.qos_class.unwrap_or(0))
            .set_tclass(self.tclass)
            .set_flow_label(self.flow_label);
        Some(path)
    }

    /// What the path can carry, and whether the way back can carry as much. The two may take
    /// different links, so a path that must be reversible gets the lesser of each limit.
    #[inline]
    fn capacity(
        &self,
        view: &View,
        (from, slid): (&EndPort, Lid),
        (to, dlid): (&EndPort, Lid),
    ) -> Option<(Capacity, bool)> {
        let there = view.route(from, to, dlid)?;
        let both_ways = view.route(to, from, slid).map(|back| there.and(back));
        match self.must_be_reversible {
            true => Some((both_ways?, true)),
            false => Some((there, both_ways == Some(there))),
        }
    }

    /// The key that was asked for, or the source's own for the first partition that will do.
    #[inline]
    fn p_key(&self, view: &View, level: &Level, from: &EndPort, to: &EndPort) -> Option<PKey> {
        let (own, others) = (view.keys(from), view.keys(to));
        match self.traffic.p_key {
            Some(asked) => {
                let is_shared = own.get(asked)?.matches(others.get(asked)?);
                (is_shared && level.allows(asked)).then_some(asked)
            }
            None => own.shared_with(others).find(|&key| level.allows(key)),
        }
    }

    /// The SL of a path. The routes decide first, then the QoS policy, then the query, and then the
    /// partition.
    #[inline]
    fn sl(
        &self,
        Context { view, config, .. }: Context<'_>,
        level: &Level,
        p_key: PKey,
        (from, dlid): (&EndPort, Lid),
    ) -> Option<Sl> {
        let imposed = view.routed_sl(from, dlid).or(level.sl);
        let sl = imposed.or(self.sl).unwrap_or_else(|| config.partition_sl(p_key));
        let is_carried = config.qos.as_ref().is_none_or(|qos| qos.carries(sl, from.node_type));
        (is_carried && self.sl.is_none_or(|asked| asked == sl)).then_some(sl)
    }
}

/// A port from before HDR does not know the codes for 28 and 50 Gb/s, so it is told the next lower.
#[inline]
fn understood_by(rate: Rate, from: &EndPort, to: &EndPort) -> Rate {
    let is_new = matches!(rate.mbps(), Some(28_000 | 50_000));
    match is_new && !(from.knows_hdr_rates && to.knows_hdr_rates) {
        true => rate.below().unwrap_or(rate),
        false => rate,
    }
}

fn path_end<'a>(view: &'a View, port: &EndPort) -> PathEnd<'a> {
    PathEnd {
        guid: port.guid,
        node_type: port.node_type,
        description: view.device(port).description(),
        number: port.place.port,
        keys: view.keys(port).as_slice(),
        is_manager: view.local().is_some_and(|local| local.guid == port.guid),
    }
}
