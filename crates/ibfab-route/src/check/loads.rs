//! Counts the routes between hosts on each link, and gives a lower bound for the worst load.

use ibfab_topo::PortId;
use rayon::prelude::*;

use super::Checker;
use super::lid_routes::{Delivery, LidRoutes, TARGETS_PER_TASK};
use super::wiring::{Target, Wiring};

/// The number of routes on each link between two switches, one direction at a time.
///
/// It counts one route from each host to the base LID of every other, if that route arrives.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Loads {
    cables: Vec<(PortId, u64)>,
    stretch: f64,
    floor: f64,
}

impl Loads {
    /// Each switch port that leads to a switch, in order, with the routes that leave by it.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (PortId, u64)> + Clone {
        self.cables.iter().copied()
    }

    /// The routes that leave by a port, or `None` unless its link joins two switches.
    pub fn get(&self, port: PortId) -> Option<u64> {
        let found = self.cables.binary_search_by_key(&port, |&(port, _)| port).ok()?;
        Some(self.cables[found].1)
    }

    /// The highest load, which is also known as the edge forwarding index.
    #[doc(alias("EFI", "edge forwarding index"))]
    pub fn worst(&self) -> u64 {
        self.iter().map(|(_, load)| load).max().unwrap_or(0)
    }

    /// A lower bound on [`worst`](Self::worst) for any routing of this fabric.
    ///
    /// It is the larger of two means: over the links of the one switch whose hosts need them
    /// most, and over all links when every route is a shortest one. On an uneven fabric, no
    /// routing may reach it.
    pub fn floor(&self) -> f64 {
        self.floor
    }

    /// The hops that routes take between switches, over the fewest that they could take.
    pub fn stretch(&self) -> f64 {
        self.stretch
    }
}

/// Sums over the routes to some of the hosts.
struct LoadSums {
    by_port: Vec<u64>,
    fewest_hops: u64,
}

impl Checker<'_> {
    /// Counts the routes on every link.
    pub fn loads(&self) -> Loads {
        let wiring = &self.wiring;
        let fewest_hops = wiring.fewest_hops();
        let sums = if self.all_arrive() {
            let hosts = wiring.targets.iter().filter(|target| target.is_host && target.is_base_lid);
            let lids: Vec<_> = hosts.map(|target| target.lid.index()).collect();
            let by_port = wiring.loads_to(lids).into_iter().map(u64::from).collect();
            LoadSums { by_port, fewest_hops }
        } else {
            self.sum_route_by_route()
        };

        let cables: Vec<_> = (0..wiring.port_count())
            .filter(|&port| wiring.switch_behind(port).is_some())
            .map(|port| (PortId::from_index(port), sums.by_port[port]))
            .collect();
        let hops: u64 = sums.by_port.iter().sum();
        let stretch = hops.max(1) as f64 / sums.fewest_hops.max(1) as f64;
        let floor = worst_leaf_bound(wiring).max(fewest_hops as f64 / cables.len().max(1) as f64);
        Loads { floor, cables, stretch }
    }

    fn sum_route_by_route(&self) -> LoadSums {
        let wiring = &self.wiring;
        let distances: Vec<_> = (0..wiring.switch_count())
            .into_par_iter()
            .map(|from| if wiring.hosts[from] > 0 { wiring.distances(from) } else { Vec::new() })
            .collect();
        let blank = || LoadSums { by_port: vec![0; wiring.port_count()], fewest_hops: 0 };
        (wiring.targets.par_chunks(TARGETS_PER_TASK))
            .fold(blank, |sums, targets| sums.with_routes_to(targets, wiring, &distances))
            .reduce(blank, LoadSums::plus)
    }
}

impl LoadSums {
    fn with_routes_to(
        mut self,
        targets: &[Target],
        wiring: &Wiring<'_>,
        distances: &[Vec<u16>],
    ) -> Self {
        let mut lid_routes = LidRoutes::new(wiring);
        let mut passing = wiring.hosts.clone();
        for target in targets.iter().filter(|target| target.is_host && target.is_base_lid) {
            lid_routes.follow(wiring, target);
            passing.copy_from_slice(&wiring.hosts);
            for hop in lid_routes.hops_downstream() {
                self.by_port[hop.exit] += u64::from(passing[hop.switch]);
                passing[hop.next] += passing[hop.switch];
            }
            let sources =
                wiring.hosts.iter().zip(&distances[target.switch]).zip(&lid_routes.deliveries);
            for ((&hosts, &distance), delivery) in sources {
                if *delivery == Delivery::Arrives {
                    self.fewest_hops += u64::from(hosts) * u64::from(distance);
                }
            }
        }
        self
    }

    fn plus(mut self, other: Self) -> Self {
        self.by_port.iter_mut().zip(other.by_port).for_each(|(sum, load)| *sum += load);
        self.fewest_hops += other.fewest_hops;
        self
    }
}

/// The highest mean load on the links of one switch, from its own hosts' routes.
fn worst_leaf_bound(wiring: &Wiring<'_>) -> f64 {
    let mut on_island = vec![0; wiring.switch_count()];
    wiring
        .island
        .iter()
        .zip(&wiring.hosts)
        .for_each(|(&island, &hosts)| on_island[island] += u64::from(hosts));
    let mean_load = |switch: usize| {
        let hosts = u64::from(wiring.hosts[switch]);
        let leaving = hosts * (on_island[wiring.island[switch]] - hosts);
        leaving as f64 / wiring.neighbours(switch).count().max(1) as f64
    };
    (0..wiring.switch_count()).map(mean_load).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
    use ibfab_wire::Lmc;

    use super::*;
    use crate::{Router, Routes};

    #[test]
    fn the_quick_passes_agree_with_following_each_route() {
        let shapes = [
            Shape::KAry { radix: 6 },
            Shape::Torus { dimensions: vec![4, 3], hosts_per_switch: 2 },
            Shape::LeafSpine { leaves: 3, spines: 2, hosts_per_leaf: 70, cables_per_pair: 30 },
        ];
        let (mut proved, mut refused) = (0, 0);
        for (seed, shape) in (0..).zip(shapes) {
            let generator = Generator::new(shape).with_cut(0.05).with_shuffled_ports(true);
            let mut fabric = generator.generate().unwrap();
            let policy = LidPolicy::new().with_lmc(Lmc::new(seed % 2).unwrap());
            policy.assign(&mut fabric, &mut LidCache::new()).unwrap();
            let sound = Router::new().route(&fabric).unwrap().into_tables();
            let mut rng = fastrand::Rng::with_seed(seed.into());
            for spoiled in (0..20).map(|attempt| attempt % 3) {
                let mut tables = sound.clone();
                for _ in 0..spoiled {
                    let row = tables.row_mut(rng.usize(..fabric.switch_count()));
                    row[rng.usize(..row.len())] = row[rng.usize(..row.len())];
                }
                let routes = Routes::new(tables);
                let checker = Checker::new(&fabric, &routes);
                let (safety, sums) =
                    (checker.safety_route_by_route(), checker.sum_route_by_route());
                assert_eq!(checker.safety(), safety);
                assert_eq!(checker.is_plainly_flawless(), safety.is_flawless());
                assert!(
                    checker.loads().iter().all(|(port, load)| sums.by_port[port.index()] == load)
                );
                if safety.is_flawless() {
                    assert_eq!(checker.wiring.fewest_hops(), sums.fewest_hops);
                }
                *(if safety.is_flawless() { &mut proved } else { &mut refused }) += 1;
            }
        }
        assert!(proved > 10 && refused > 10, "{proved} and {refused}");
    }
}
