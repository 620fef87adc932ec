//! Splits a collective into one job for each rail. Libraries for GPUs run these jobs at the same
//! time.

use std::collections::{BTreeMap, HashSet};

use ibfab_topo::{Cluster, Fabric, PortId, Server};

use super::{Pattern, TrafficJob};
use crate::ModelError;
use crate::model::error::require;

impl TrafficJob {
    /// One job for each rail, in which each server takes part with its adapter of that rail.
    ///
    /// An adapter counts for the rail that it [belongs on](ibfab_topo::Slot), so one that is cabled
    /// to another sends through the spines. Where servers are not cabled by rail, the first adapter
    /// of each makes the first rail, and so on. The servers are those of `hosts`, in that order, or
    /// else all but storage and others with fewer adapters. What happens within a server is not
    /// modelled.
    ///
    /// # Errors
    /// If no two of the servers have several adapters.
    pub fn by_rail(
        fabric: &Fabric,
        hosts: Option<&[PortId]>,
        pattern: &Pattern,
    ) -> Result<Vec<Self>, ModelError> {
        let cluster = Cluster::new(fabric);
        let servers = match hosts {
            Some(hosts) => {
                let mut seen = HashSet::new();
                let servers =
                    hosts.iter().filter_map(|&it| cluster.server_of(fabric.port(it).node()));
                servers.filter(|server| seen.insert(server.name())).collect()
            }
            None => compute_servers(&cluster),
        };
        let mut rails = BTreeMap::<_, Vec<_>>::new();
        for server in servers {
            let has_rails = server.slots().iter().any(|slot| slot.rail.is_some());
            // Two adapters on one leaf are two rails to the library.
            let mut turns = BTreeMap::new();
            for (index, slot) in server.slots().iter().enumerate() {
                let Some(rail) = slot.rail.or((!has_rails).then_some(index)) else { continue };
                let turn = *turns.entry(rail).and_modify(|turn| *turn += 1).or_insert(0);
                rails.entry((rail, turn)).or_default().extend(slot.port.map(|port| port.id()));
            }
        }
        rails.retain(|_, hosts| hosts.len() > 1);
        let allowed = "2 or more, from adapters that are named such as \"node1 mlx5_0\"";
        require(rails.len() > 1, "the number of rails", rails.len(), allowed)?;
        let job = |(number, hosts)| Self::new(format!("rail {number}"), hosts, pattern.clone());
        Ok((1..).zip(rails.into_values()).map(job).collect())
    }
}

fn compute_servers<'c, 'a>(cluster: &'c Cluster<'a>) -> Vec<&'c Server<'a>> {
    let servers = cluster.servers().iter().filter(|server| !server.has_duplicate_names());
    let mut adapters = BTreeMap::<usize, usize>::new();
    servers
        .clone()
        .for_each(|it| *adapters.entry(it.slots().len()).or_default() += it.slots().len());
    let usual = adapters.into_iter().max_by_key(|&(_, all)| all).map_or(0, |(each, _)| each);
    let computes = |server: &&Server<'_>| match cluster.rail_count() {
        0 => 2 * server.slots().len() > usual,
        _ => server.slots().iter().any(|slot| slot.rail.is_some()),
    };
    servers.filter(computes).collect()
}
