//! Sorts adapters into servers, by host name and system GUID.

use std::collections::{HashMap, HashSet};

use ibfab_text::natural_cmp;
use ibfab_wire::Guid;

use super::names::without_domain;
use super::naming::Label;
use super::tally::tally;
use super::{Server, Slot};
use crate::{Fabric, Node};

/// The servers by name, with a slot for each cable, and the adapters that are in none.
pub(super) fn gather(fabric: &Fabric) -> (Vec<Server<'_>>, Vec<Node<'_>>) {
    let mut adapters = HashMap::<String, (&str, Vec<Node<'_>>)>::new();
    let mut owners = HashMap::<Guid, Option<String>>::new();
    let mut unnamed = Vec::new();
    let needs_domain = names_in_several_domains(fabric);
    for node in fabric.end_nodes().filter(|it| !it.is_built_in() && !it.is_gateway()) {
        let Some((full_name, _)) = node.host_and_device() else {
            unnamed.push(node);
            continue;
        };
        let short = without_domain(full_name);
        let name =
            if needs_domain.contains(&short.to_ascii_lowercase()) { full_name } else { short };
        let key = name.to_ascii_lowercase();
        // Some firmware gives every adapter the same system GUID, which then says nothing.
        let owner = owners.entry(node.system_guid()).or_insert_with(|| Some(key.clone()));
        owner.take_if(|owner| *owner != key);
        adapters.entry(key).or_insert((name, Vec::new())).1.push(node);
    }
    owners.remove(&Guid::ZERO);
    unnamed.retain(|&node| {
        let owner = owners.get(&node.system_guid()).and_then(Option::as_ref);
        owner.and_then(|key| adapters.get_mut(key)).map(|(_, nodes)| nodes.push(node)).is_none()
    });

    let servers = adapters.into_values().map(|(name, nodes)| server(name, &nodes));
    let mut servers: Vec<_> = servers.filter(|server| !server.ports.is_empty()).collect();
    servers.sort_by(|one, other| natural_cmp(one.name, other.name));
    (servers, unnamed)
}

/// `n1.hall1` and `n1.hall2` are two hosts.
fn names_in_several_domains(fabric: &Fabric) -> HashSet<String> {
    let names = fabric.end_nodes().filter_map(Node::host_and_device).map(|(host, _)| host);
    let with_domain = tally(names.filter(|it| it.contains('.')).map(str::to_ascii_lowercase));
    let counts = tally(with_domain.keys().map(|it| without_domain(it)));
    counts
        .into_iter()
        .filter(|&(_, domains)| domains > 1)
        .map(|(name, _)| name.to_owned())
        .collect()
}

fn server<'a>(name: &'a str, adapters: &[Node<'a>]) -> Server<'a> {
    let ports = adapters.iter().flat_map(|adapter| adapter.links().map(|(port, _)| port));
    let mut labelled: Vec<_> = ports.map(|port| (Label::of(port), port)).collect();
    labelled.sort_by_key(|&(label, port)| (label.is_none(), label, port.id()));
    let has_duplicate_names = labelled.array_windows().any(|[(one, _), (other, _)]| {
        one == other && one.is_some_and(|label| label.device().is_some())
    });
    let ports: Vec<_> = labelled.into_iter().map(|(_, port)| port).collect();
    let slots = ports.iter().copied().map(Slot::holding).collect();
    Server { name, ports, slots, group: None, has_duplicate_names }
}
