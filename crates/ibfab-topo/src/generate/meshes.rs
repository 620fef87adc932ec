//! Direct topologies, which have hosts on every switch, such as tori, dragonflies and HyperX.

use std::ops::Range;

use fastrand::Rng;

use super::blueprint::{Blueprint, Switch, shuffle};
use super::{GenerateError, require};

pub(super) fn torus(
    plan: &mut Blueprint,
    dimensions: &[usize],
    hosts: usize,
) -> Result<(), GenerateError> {
    add_grid(plan, dimensions, hosts)?.iter().try_for_each(|line| add_ring(plan, line))
}

pub(super) fn hyperx(
    plan: &mut Blueprint,
    dimensions: &[usize],
    hosts: usize,
) -> Result<(), GenerateError> {
    add_grid(plan, dimensions, hosts)?.iter().try_for_each(|line| add_clique(plan, line))
}

pub(super) fn dragonfly(
    plan: &mut Blueprint,
    group_size: usize,
    global_cables: usize,
    hosts: usize,
) -> Result<(), GenerateError> {
    let group_count = group_size.saturating_mul(global_cables).saturating_add(1);
    let switches: Vec<_> = add_points(plan, &[group_count, group_size], hosts)?.collect();
    let groups: Vec<_> = switches.chunks(group_size).collect();
    groups.iter().try_for_each(|group| add_clique(plan, group))?;
    // A group numbers the other groups from 0, and deals them to its switches in turn.
    for (low, high) in pairs(group_count) {
        let (from, to) =
            (groups[low][(high - 1) / global_cables], groups[high][low / global_cables]);
        plan.add_cables(from, to, 1)?;
    }
    Ok(())
}

pub(super) fn random(
    plan: &mut Blueprint,
    switches: usize,
    degree: usize,
    hosts: usize,
    rng: &mut Rng,
) -> Result<(), GenerateError> {
    require(switches >= 2 && degree >= 2, "a random graph needs 2 switches and a degree of 2")?;
    let mut order: Vec<_> = add_points(plan, &[switches], hosts)?.collect();
    for _ in 0..degree / 2 {
        shuffle(&mut order, rng);
        add_ring(plan, &order)?;
    }
    if degree % 2 == 1 {
        shuffle(&mut order, rng);
        order.as_chunks().0.iter().try_for_each(|&[one, other]| plan.add_cables(one, other, 1))?;
    }
    Ok(())
}

/// Adds a switch with hosts at each point of a grid, named by its coordinates. The last
/// coordinate changes fastest.
pub(super) fn add_points(
    plan: &mut Blueprint,
    dimensions: &[usize],
    hosts: usize,
) -> Result<Range<Switch>, GenerateError> {
    require((1..=16).contains(&dimensions.len()), "a grid has 1 to 16 dimensions")?;
    require(!dimensions.contains(&0), "every dimension needs at least one switch")?;
    let count = dimensions.iter().copied().fold(1, usize::saturating_mul);
    let switches = plan.add_named_switches(count, |index| {
        let coordinates =
            axes(dimensions).map(|(size, stride)| (index / stride % size).to_string());
        format!("switch{}", coordinates.collect::<Vec<_>>().join("-"))
    })?;
    plan.add_hosts(switches.clone(), hosts)?;
    Ok(switches)
}

/// Adds a grid's switches, and returns its lines along every axis.
fn add_grid(
    plan: &mut Blueprint,
    dimensions: &[usize],
    hosts: usize,
) -> Result<Vec<Vec<Switch>>, GenerateError> {
    let switches = add_points(plan, dimensions, hosts)?;
    let lines = axes(dimensions).flat_map(|(size, stride)| {
        let starts =
            switches.clone().enumerate().filter(move |(index, _)| index / stride % size == 0);
        starts.map(move |(_, start)| (0..size).map(|step| start + step * stride).collect())
    });
    Ok(lines.collect())
}

/// The size of each axis, and how far apart the indices of neighbours along it are.
fn axes(dimensions: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    (0..dimensions.len()).map(|axis| (dimensions[axis], dimensions[axis + 1..].iter().product()))
}

fn add_ring(plan: &mut Blueprint, ring: &[Switch]) -> Result<(), GenerateError> {
    let mut neighbours = ring.iter().zip(ring.iter().cycle().skip(1)).filter(|(a, b)| a != b);
    neighbours.try_for_each(|(&switch, &next)| plan.add_cables(switch, next, 1))
}

fn add_clique(plan: &mut Blueprint, members: &[Switch]) -> Result<(), GenerateError> {
    pairs(members.len()).try_for_each(|(low, high)| plan.add_cables(members[low], members[high], 1))
}

pub(super) fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(move |low| (low + 1..count).map(move |high| (low, high)))
}
