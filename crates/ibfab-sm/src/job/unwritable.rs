//! Routing round switches whose LFTs cannot be written now, because their SMA is slow or has hung.
//!
//! Such a switch goes on forwarding by its old LFT. That harms only its own hosts, unless other
//! hosts' packets cross the switch. If they would, the graph is routed again with all but one of
//! that switch's trunks removed, so that no route crosses it.

use std::collections::BTreeSet;
use std::sync::Arc;

use ibfab_route::{RouteError, Routes, Tables, write_stages};
use ibfab_topo::{Cable, Fabric, Islands, Node, Port};
use ibfab_wire::{Guid, Lid};

use super::{UnicastJob, UnicastResult};
use crate::cached::tables_in_use;

#[derive(Debug, Default)]
pub(crate) struct UnwritableSwitches {
    /// The switches of the cached subnet that are late in answering Sets. They are written last. A
    /// switch that the cached subnet lacks is not written at all.
    pub(crate) switches: BTreeSet<Guid>,
    /// The last routes, which are the best guess at the LFTs of the switches that cannot be read.
    pub(crate) earlier: Option<Arc<Routes>>,
}

impl UnwritableSwitches {
    /// Runs `job`, and runs it again with fewer links if its routes rely on these switches.
    pub(super) fn run(&self, mut job: UnicastJob) -> Result<UnicastResult, RouteError> {
        let subnet = job.subnet.clone();
        let is_absent = |switch: Node<'_>| subnet.device_by_guid(switch.guid()).is_none();
        let is_unwritable = |&it: &Node<'_>| is_absent(it) || self.switches.contains(&it.guid());
        if !job.fabric.switches().any(|it| is_unwritable(&it)) {
            return job.run();
        }
        let mut old = tables_in_use(&subnet).unwrap_or_else(|| Tables::new(&job.fabric));
        old = old.aligned_to(&job.fabric).into_owned();
        if let Some(earlier) = &self.earlier {
            let earlier = earlier.tables().aligned_to(&job.fabric);
            for row in job.fabric.switches().filter(|&it| is_absent(it)).map(|it| it.id().index()) {
                old.row_mut(row).copy_from_slice(earlier.row(row));
            }
        }

        loop {
            let (mut rerouted, fabric) = (job.clone().run()?, Arc::clone(&job.fabric));
            let mut new = rerouted.routed.routes.tables().clone();
            let is_relied_on = |&switch: &Node<'_>| {
                let (was, will_be) = (old.row(switch.id().index()), new.row(switch.id().index()));
                // Packets of the switch's own hosts may take any turn after it, so no other host's
                // route may cross it.
                let is_unpredictable = is_absent(switch) || (switch.has_hosts() && was != will_be);
                let is_stale =
                    |lid: &Lid| is_unpredictable || was[lid.index()] != will_be[lid.index()];
                remote_lids(&fabric, switch)
                    .filter(is_stale)
                    .any(|lid| is_crossed(&new, switch, lid))
            };
            let unwritable = fabric.switches().filter(is_unwritable);
            match with_one_cable(&fabric, unwritable.clone().filter(is_relied_on)) {
                Some(smaller) => job.fabric = Arc::new(smaller),
                None => {
                    for row in unwritable.map(|switch| switch.id().index()) {
                        new.row_mut(row).copy_from_slice(old.row(row));
                    }
                    rerouted.stages = write_stages(&fabric, &old, &new);
                    rerouted.stages.extend(write_stages(
                        &fabric,
                        &new,
                        rerouted.routed.routes.tables(),
                    ));
                    return Ok(rerouted);
                }
            }
        }
    }
}

/// The LIDs of the hosts on other switches.
fn remote_lids(fabric: &Fabric, switch: Node<'_>) -> impl Iterator<Item = Lid> {
    let is_remote = move |host: &Port<'_>| host.peer().is_some_and(|it| it.node() != switch);
    fabric.host_ports().filter(is_remote).flat_map(Port::lids)
}

/// Whether packets for `lid` from the hosts of other switches pass through `switch`.
fn is_crossed(tables: &Tables, switch: Node<'_>, lid: Lid) -> bool {
    let exit = |at: Node<'_>| tables.port(at.id().index(), lid);
    let mut pending = vec![switch];
    while let Some(at) = pending.pop() {
        if at != switch && at.has_hosts() {
            return true;
        }
        // A switch has one exit for a LID, so only a loop through `switch` could lead back.
        let before = at.links().map(|(_, far)| far).filter(|far| far.node().is_switch());
        let before =
            before.filter(|far| far.node() != switch && exit(far.node()) == Some(far.number()));
        pending.extend(before.map(Port::node));
    }
    false
}

/// `fabric` without those trunks of these switches that it can spare, if it can spare any.
fn with_one_cable<'a>(
    fabric: &'a Fabric,
    switches: impl Iterator<Item = Node<'a>>,
) -> Option<Fabric> {
    let cables = switches.flat_map(Node::ports).filter_map(|port| port.cable());
    let mut trunks: Vec<_> = cables.filter(|cable| cable.joins_switches()).collect();
    let first_port = |cable: &Cable<'_>| cable.ends().map(|end| end.id()).into_iter().min();
    trunks.sort_by_key(first_port);
    trunks.dedup_by_key(|cable| first_port(cable));
    let mut islands = Islands::without(fabric, &trunks);
    trunks.retain(|&cable| !islands.join(cable));
    (!trunks.is_empty()).then(|| fabric.without_cables(trunks.iter().filter_map(first_port)))
}
