//! Computes max-min fair rates by progressive filling.
//!
//! The rates of all pairs of hosts rise together, so a flow with many destinations rises that many
//! times as fast. When a port is saturated, the flows that use it stop rising. A flow also stops
//! when it reaches its demand. A heap holds the rate at which each of these limits is reached.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::flows::Flow;
use crate::model::units::index32;

/// What stops flows from rising.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Limit {
    Demand { flow: usize },
    Port { port: usize },
}

#[derive(Clone, Default)]
struct Port {
    /// What the flows that have stopped leave of its capacity.
    spare: f64,
    /// The weights of the flows that still rise, and their number.
    weight: f64,
    rising: usize,
    flows: Vec<u32>,
}

impl Port {
    /// The common rate at which the port would be full.
    fn level(&self) -> f64 {
        (self.spare / self.weight).max(0.0)
    }
}

/// The rate of each flow, in the unit of the capacities.
pub(super) fn rates(flows: &[Flow], capacities: &[f64]) -> Vec<f64> {
    let mut ports: Vec<Port> =
        capacities.iter().map(|&spare| Port { spare, ..Port::default() }).collect();
    for (id, flow) in (0..).zip(flows) {
        for &(port, weight) in &flow.ports {
            let port = &mut ports[port as usize];
            (port.weight, port.rising) =
                (port.weight + f64::from(weight) * flow.pairs, port.rising + 1);
            port.flows.push(id);
        }
    }
    // The bits of numbers that are not negative sort as the numbers do.
    let entry = |level: f64, limit| Reverse((level.to_bits(), limit));
    let demands = flows
        .iter()
        .enumerate()
        .map(|(flow, wanted)| entry(wanted.demand / wanted.pairs, Limit::Demand { flow }));
    let used = ports.iter().enumerate().filter(|(_, port)| port.rising > 0);
    let mut limits: BinaryHeap<_> = demands
        .chain(used.map(|(port, state)| entry(state.level(), Limit::Port { port })))
        .collect();

    let mut rates = vec![None; flows.len()];
    while let Some(Reverse((level, limit))) = limits.pop() {
        let level = f64::from_bits(level);
        let stopping = match limit {
            Limit::Demand { flow } => vec![index32(flow)],
            Limit::Port { port } if ports[port].rising == 0 => continue,
            // Flows that stopped earlier have left the port more room than it was queued with.
            Limit::Port { port } if ports[port].level() > level => {
                limits.push(entry(ports[port].level(), limit));
                continue;
            }
            Limit::Port { port } => std::mem::take(&mut ports[port].flows),
        };
        for flow in stopping.into_iter().map(|flow| flow as usize) {
            if rates[flow].is_none() {
                let pairs = flows[flow].pairs;
                rates[flow] = Some(flows[flow].demand.min(level * pairs));
                for &(port, weight) in &flows[flow].ports {
                    let (port, weight) = (&mut ports[port as usize], f64::from(weight) * pairs);
                    (port.spare, port.weight) = (port.spare - level * weight, port.weight - weight);
                    port.rising -= 1;
                }
            }
        }
    }
    rates.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flow(demand: f64, ports: &[u32]) -> Flow {
        Flow {
            stream: 0,
            demand,
            pairs: 1.0,
            lost: 0.0,
            ports: ports.iter().map(|&port| (port, 1.0)).collect(),
        }
    }

    #[test]
    fn what_one_flow_cannot_use_goes_to_the_others() {
        let flows = [flow(99.0, &[0, 1]), flow(99.0, &[0]), flow(1.0, &[1]), flow(99.0, &[1])];
        assert_eq!(rates(&flows, &[4.0, 10.0]), [2.0, 2.0, 1.0, 7.0]);
    }

    #[test]
    fn fairness_is_between_pairs_of_hosts() {
        let to_four = Flow { pairs: 4.0, ports: vec![(0, 0.25)], ..flow(99.0, &[]) };
        assert_eq!(rates(&[flow(99.0, &[0]), to_four], &[2.0]), [1.0, 4.0]);
    }

    #[test]
    fn every_flow_has_its_demand_or_the_most_at_a_full_port() {
        let mut random = fastrand::Rng::with_seed(1);
        let capacities: Vec<f64> = (0..40).map(|_| 1.0 + 9.0 * random.f64()).collect();
        let flows: Vec<Flow> =
            (0..200).map(|_| flow(random.f64(), &random.choose_multiple(0..40, 3))).collect();
        let rates = rates(&flows, &capacities);
        let port_loads = super::super::port_loads(&flows, &rates, capacities.len());
        assert!(
            port_loads
                .iter()
                .zip(&capacities)
                .all(|(port_loads, capacity)| *port_loads < capacity + 1e-9)
        );

        let most_at = |port| {
            flows
                .iter()
                .zip(&rates)
                .filter(move |(flow, _)| flow.ports.contains(&(port, 1.0)))
                .fold(0.0, |most, (_, &rate)| rate.max(most))
        };
        for (flow, &rate) in flows.iter().zip(&rates) {
            let is_bottleneck = |&(port, _): &(u32, f32)| {
                port_loads[port as usize] > capacities[port as usize] - 1e-9
                    && rate > most_at(port) - 1e-9
            };
            assert!(rate == flow.demand || flow.ports.iter().any(is_bottleneck));
        }
    }
}
