//! An operator's drains: which nodes and cables each one names, and whether it can be applied
//! without cutting off a host.

use std::collections::BTreeMap;

use ibfab_topo::{Cable, Fabric, Node, NodeNames, Port, PortLabel};

use super::stranded::stranded_host;
use super::{Holds, cable_at, ends_of, key_of, labels_of};
use crate::event::Events;
use crate::{Drain, Event, Hold, HoldReason, Warning};

/// The nodes that answer to `name`: by their own descriptions, by the node name map, or by GUID.
fn nodes_named<'a>(fabric: &'a Fabric, node_names: &NodeNames, name: &str) -> Vec<Node<'a>> {
    let mut nodes = fabric.nodes_named(name);
    if *node_names != NodeNames::default() {
        let is_mapped = |node: &Node<'_>| node_names.get(node.guid()) == Some(name);
        let mapped: Vec<_> =
            fabric.nodes().filter(is_mapped).filter(|it| !nodes.contains(it)).collect();
        nodes.extend(mapped);
    }
    if nodes.is_empty() {
        nodes.extend(name.parse().ok().and_then(|guid| fabric.node_by_guid(guid)));
    }
    nodes
}

/// The one node that a person means by `name`, or why there is none.
pub(crate) fn node_named<'a>(
    fabric: &'a Fabric,
    node_names: &NodeNames,
    name: &str,
) -> Result<Node<'a>, String> {
    match nodes_named(fabric, node_names, name)[..] {
        [node] => Ok(node),
        [] => Err("no node has that name or GUID".into()),
        ref nodes => Err(format!("{} nodes have that name; use a GUID", nodes.len())),
    }
}

/// Whether no node answers to the name in a drain.
pub(crate) fn is_idle(drain: &Drain, fabric: &Fabric, node_names: &NodeNames) -> bool {
    nodes_named(fabric, node_names, &drain.node).is_empty()
}

pub(crate) fn cables_of<'a>(
    fabric: &'a Fabric,
    node_names: &NodeNames,
    drain: &Drain,
) -> Result<Vec<Cable<'a>>, String> {
    let node = node_named(fabric, node_names, &drain.node)?;
    let cables: Vec<_> = match drain.port {
        Some(number) => {
            let port =
                node.port(number).ok_or(format!("its ports are 1 to {}", node.port_count()))?;
            port.cable().into_iter().collect()
        }
        None => node.ports().filter_map(Port::cable).collect(),
    };
    match cables.iter().flat_map(|cable| cable.ends()).find(|end| end.node().is_real_host()) {
        Some(host) => Err(format!("it would strand {host}")),
        None => Ok(cables.into_iter().filter(|cable| cable.joins_switches()).collect()),
    }
}

impl Holds {
    /// The cables of a new drain, unless it has none, or would strand a host beside those
    /// `in_force`.
    pub(crate) fn admit(
        &mut self,
        fabric: &Fabric,
        drain: &Drain,
        in_force: &[Drain],
        node_names: &NodeNames,
    ) -> Result<Vec<Hold>, String> {
        let cables = cables_of(fabric, node_names, drain)?;
        if cables.is_empty() {
            return Err("there is no cable to another switch".into());
        }
        let applied = in_force.iter().filter(|&it| !self.refused.contains_key(it));
        let others = applied.flat_map(|it| cables_of(fabric, node_names, it).unwrap_or_default());
        let others = others.filter(|&it| !self.is_released(it));
        let all: Vec<_> = others.chain(cables.iter().copied()).collect();
        if let Some(host) = stranded_host(fabric, &all) {
            return Err(format!("it would strand {host}"));
        }
        // The drain also covers cables that were released earlier, and are unplugged now.
        let node = node_named(fabric, node_names, &drain.node)?.guid();
        self.released
            .retain(|&(guid, port)| guid != node || drain.port.is_some_and(|it| it != port));
        let labels = cables.iter().map(|cable| cable.ends().map(|it| node_names.label(it.label())));
        Ok(labels.map(|ends| Hold::new(ends, HoldReason::Drained, None)).collect())
    }

    /// Whether an operator has released a cable, and no later drain has named either of its ends.
    fn is_released(&self, cable: Cable<'_>) -> bool {
        ends_of(&labels_of(cable)).iter().all(|end| self.released.contains(end))
    }

    /// Whether a drain had cables, and an operator has released them all.
    pub(crate) fn has_released(
        &self,
        drain: &Drain,
        fabric: Option<&Fabric>,
        node_names: &NodeNames,
    ) -> bool {
        let cables =
            fabric.and_then(|fabric| cables_of(fabric, node_names, drain).ok()).unwrap_or_default();
        if cables.is_empty() {
            // They have been pulled, so only the record tells which they were.
            let mut keys = self.drain_of.iter().filter(|&(_, it)| it == drain).peekable();
            return keys.peek().is_some() && keys.all(|(key, _)| self.released.contains(key));
        }
        cables.iter().all(|&it| self.is_released(it))
    }

    /// The drains that are not applied, each with the reason.
    pub(crate) fn refused(&self) -> impl Iterator<Item = (&Drain, &String)> {
        self.refused.iter()
    }

    pub(crate) fn reset_drains(&mut self) {
        self.released.clear();
        self.refused.clear();
    }

    /// The cables of those drains that strand no host.
    pub(super) fn drain<'a>(
        &mut self,
        fabric: &'a Fabric,
        drains: &[Drain],
        node_names: &NodeNames,
        events: &mut Events,
    ) -> Vec<Cable<'a>> {
        let (mut drained, mut refused) = (Vec::new(), BTreeMap::new());
        for drain in drains {
            let cables = cables_of(fabric, node_names, drain).and_then(|cables| {
                let kept = cables.into_iter().filter(|&it| !self.is_released(it));
                let all: Vec<_> = drained.iter().copied().chain(kept).collect();
                stranded_host(fabric, &all)
                    .map_or(Ok(all), |host| Err(format!("it would strand {host}")))
            });
            match cables {
                Ok(all) => {
                    let keys = all[drained.len()..].iter().map(|&cable| key_of(&labels_of(cable)));
                    self.drain_of.extend(keys.map(|key| (key, drain.clone())));
                    drained = all;
                }
                Err(reason) => {
                    let is_first = refused.insert(drain.clone(), reason.clone()).is_none();
                    // A drained switch that has been turned off is no cause for a warning.
                    let is_turned_off = self.drain_of.values().any(|it| it == drain)
                        && is_idle(drain, fabric, node_names);
                    if is_first && !is_turned_off && !self.refused.contains_key(drain) {
                        events.push_back(Event::Warning(Warning::DrainRefused {
                            drain: drain.clone(),
                            reason,
                        }));
                    }
                }
            }
        }
        self.refused = refused;
        drained
    }

    /// Records the cables that are drained now, and reports those that have come or gone. A cable
    /// that has been pulled stays held for as long as its drain is in force.
    pub(super) fn report_drained(
        &mut self,
        fabric: &Fabric,
        drained: &[Cable<'_>],
        drains: &[Drain],
        node_names: &NodeNames,
        events: &mut Events,
    ) {
        let labels = |cable: Cable<'_>| cable.ends().map(|end| node_names.label(end.label()));
        let mut now: BTreeMap<_, _> =
            drained.iter().copied().map(labels).map(|ends| (key_of(&ends), ends)).collect();
        let is_pulled = |ends| ends_of(ends).into_iter().all(|end| cable_at(fabric, end).is_none());
        let is_in_force = |key| self.drain_of.get(key).is_some_and(|drain| drains.contains(drain));
        let pulled = self.drained.iter().filter(|&(key, ends)| is_in_force(key) && is_pulled(ends));
        now.extend(pulled.map(|(&key, ends)| (key, ends.clone())));
        let hold = |key, ends: &[PortLabel; 2]| Hold {
            is_needed: self.needed.contains_key(key),
            ..Hold::new(ends.clone(), HoldReason::Drained, None)
        };
        let gone = self.drained.iter().filter(|(key, _)| !now.contains_key(key));
        events.extend(gone.map(|(key, ends)| Event::Released(hold(key, ends))));
        let new = now.iter().filter(|(key, _)| !self.drained.contains_key(key));
        events.extend(new.map(|(key, ends)| Event::Held(hold(key, ends))));
        self.drain_of.retain(|key, _| now.contains_key(key));
        self.drained = now;
    }
}
