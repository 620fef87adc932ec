//! `dateline`: shortest paths on a torus, one axis after another, on two VLs.
//!
//! The method is that of Dally and Seitz. Each ring is cut by a dateline. A path's SL has a bit for
//! each dateline that it crosses, and along that axis it takes VL 1, so neither VL goes all the
//! way round. A ring that has lost a cable cannot deadlock, so routes go round it the other way and
//! keep their SLs, which matters because connections never ask for theirs again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::DEFAULT_VLS;
use super::port_balancing::least_used_ports;
use super::sl2vl_scheme::SlToVlScheme;
use crate::algorithms::torus::{Axis, Direction, find_axes};
use crate::check::Checker;
use crate::{Job, RouteError, Routes, SwitchGraph};

/// An SL has no more bits.
const MOST_DATELINES: usize = 4;

struct Torus {
    axes: Vec<Axis>,
    /// The axes that have a dateline, by their bit in an SL.
    datelines: Vec<usize>,
    link_axes: Vec<usize>,
    /// For each axis and switch, the intact part of the ring in each direction.
    segments: Vec<Vec<[RingSegment; 2]>>,
}

#[derive(Clone, Copy, Default)]
struct RingSegment {
    next: Option<usize>,
    /// How many steps the cables allow.
    length: usize,
}

pub(super) fn dateline(job: &Job<'_>) -> Result<Routes, RouteError> {
    let refusal = |reason: &str| RouteError::unsuitable("dateline", reason);
    let (graph, allowed) = (job.graph(), job.vls_or(DEFAULT_VLS));
    let torus = Torus::new(graph, find_axes(graph).map_err(refusal)?);
    if torus.datelines.len() > MOST_DATELINES {
        return Err(refusal("it has more than four axes of five switches or more"));
    } else if torus.needs().1 > allowed {
        return Err(refusal("its rings need 2 virtual lanes, and only 1 is allowed"));
    }

    // A detour round a ring that is in pieces breaks the order of the axes, and must be checked.
    let mut order: Vec<_> = (0..torus.axes.len()).collect();
    for _ in 0..order.len().max(1) {
        for side in Direction::Up.first() {
            let has_detours = AtomicBool::new(false);
            let tables = least_used_ports(job, |switch, target, links| {
                let next = torus.next_switch(switch, target, (&order, side), &has_detours);
                links.extend(
                    graph.link_indices(switch).filter(|&it| Some(graph.links()[it].to) == next),
                );
            })?;
            let routes = torus.apply(job, tables, torus.can_spare_sl_0(allowed));
            if !has_detours.into_inner() || is_flawless(job, &routes) {
                return Ok(routes.with_reason(torus.describe()));
            }
        }
        order.rotate_left(1);
    }
    Err(refusal("too many of its rings are in pieces for the detours to be free of credit loops"))
}

/// A port that has no LID is the caller's business, and not the engine's.
fn is_flawless(job: &Job<'_>, routes: &Routes) -> bool {
    let graph = job.graph();
    let is_routed = |switch: usize| {
        let row = routes.tables().row(switch);
        graph.lids().all(|(_, lid)| row[lid] != crate::NO_ROUTE)
    };
    graph.switches().all(is_routed) && {
        let safety = Checker::new(job.fabric(), routes).safety();
        let circles = |kind| safety.reach(kind).looping > 0;
        safety.credit_loops().is_empty() && !crate::check::PairKind::ALL.into_iter().any(circles)
    }
}

impl Torus {
    fn new(graph: &SwitchGraph, axes: Vec<Axis>) -> Self {
        let mut segments =
            vec![vec![[RingSegment::default(); 2]; graph.switch_count()]; axes.len()];
        let mut link_axes = Vec::new();
        for link in graph.links() {
            let step = |(at, axis): (usize, &Axis)| Some((at, axis.direction(link.from, link.to)?));
            let (axis, direction) =
                axes.iter().enumerate().find_map(step).expect("each link is one step");
            segments[axis][link.from][direction as usize].next = Some(link.to);
            link_axes.push(axis);
        }
        for (axis, segments) in axes.iter().zip(&mut segments) {
            for (switch, direction) in graph.switches().flat_map(|it| [(it, 0), (it, 1)]) {
                let onward = |&at: &usize| segments[at][direction].next;
                let length = std::iter::successors(onward(&switch), onward).take(axis.size).count();
                segments[switch][direction].length = length;
            }
        }
        let datelines = (0..axes.len()).filter(|&axis| axes[axis].has_dateline()).collect();
        Self { axes, datelines, link_axes, segments }
    }

    /// Along the first axis of `order` on which the two differ. If that ring does not lead there,
    /// one step along a later axis, always to the same `side` so that detours form no ring.
    fn next_switch(
        &self,
        switch: usize,
        target: usize,
        (order, side): (&[usize], Direction),
        has_detours: &AtomicBool,
    ) -> Option<usize> {
        let differs =
            |&axis: &usize| self.axes[axis].positions[switch] != self.axes[axis].positions[target];
        let (&axis, later) = order[order.iter().position(differs)?..].split_first()?;
        self.along(axis, switch, target).or_else(|| {
            has_detours.store(true, Relaxed);
            let beside = side.first().into_iter().flat_map(|side| {
                later
                    .iter()
                    .filter_map(move |&axis| self.segments[axis][switch][side as usize].next)
            });
            beside.min_by_key(|&next| self.along(axis, next, target).is_none())
        })
    }

    /// The next switch towards the target's position on an axis, by the short way if that is whole.
    fn along(&self, axis: usize, switch: usize, target: usize) -> Option<usize> {
        let (segments, axis) = (self.segments[axis][switch], &self.axes[axis]);
        axis.shorter_direction(switch, target).first().into_iter().find_map(|direction| {
            let (segment, steps) =
                (segments[direction as usize], axis.steps(switch, target, direction)?);
            segment.next.filter(|_| steps <= segment.length)
        })
    }

    fn describe(&self) -> String {
        let sizes: Vec<_> = self.axes.iter().map(|axis| axis.size.to_string()).collect();
        let shape = if self.axes.iter().any(|axis| axis.is_ring) { "torus" } else { "mesh" };
        let sizes = if sizes.is_empty() { "1".to_owned() } else { sizes.join("x") };
        format!("a {shape} of {sizes} switches, one axis after another")
    }
}

impl SlToVlScheme for Torus {
    fn needs(&self) -> (u8, u8) {
        (1 << self.datelines.len(), if self.datelines.is_empty() { 1 } else { 2 })
    }

    fn sl(&self, one: usize, other: usize) -> u8 {
        let crosses = |&axis: &usize| u8::from(self.axes[axis].crosses_dateline(one, other));
        self.datelines.iter().map(crosses).rfold(0, |sl, bit| sl << 1 | bit)
    }

    fn vl(&self, sl: u8, _: Option<usize>, link: usize) -> u8 {
        let bit = self.datelines.iter().position(|&axis| axis == self.link_axes[link]);
        bit.map_or(0, |bit| sl >> bit & 1)
    }
}
