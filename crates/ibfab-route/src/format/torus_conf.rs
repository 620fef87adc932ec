//! Describes a torus to OpenSM's `torus-2QoS`, which cannot find its axes alone.

use std::fmt::Write;

use ibfab_topo::{Fabric, NodeId};

use crate::SwitchGraph;
use crate::algorithms::torus::{Direction, find_axes};

/// The `torus-2QoS.conf` of a fabric that is a torus or mesh of up to three axes.
pub fn torus_2qos_conf(fabric: &Fabric) -> Option<String> {
    let graph = SwitchGraph::new(fabric, &[]).ok()?;
    let axes = find_axes(&graph).ok().filter(|axes| (1..=3).contains(&axes.len()))?;
    let radix = |place: usize| match axes.get(place) {
        Some(axis) => format!("{}{}", axis.size, if axis.is_ring { 't' } else { 'm' }),
        None => "1".to_owned(),
    };
    let guid = |switch| fabric.node(NodeId::from_index(switch)).guid();
    // All links of a seed start at one switch, and a ring of four needs both directions.
    graph.switches().find_map(|seed| {
        let mut text = format!("torus {} {} {}\n", radix(0), radix(1), radix(2));
        for (axis, name) in axes.iter().zip(['x', 'y', 'z']) {
            let directions = [(Direction::Up, 'p'), (Direction::Down, 'm')];
            for (direction, sign) in directions.into_iter().take(if axis.is_ring { 2 } else { 1 }) {
                let next = graph
                    .neighbours(seed)
                    .find(|&it| axis.direction(seed, it) == Some(direction))?;
                writeln!(text, "{name}{sign}_link {} {}", guid(seed), guid(next)).ok()?;
            }
            // A mesh counts from its edge.
            (axis.is_ring || axis.positions[seed] == 0).then_some(())?;
        }
        Some(text)
    })
}
