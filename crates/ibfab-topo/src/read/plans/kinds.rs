//! Infers which names in a plan are switches and which are hosts, since few plans say so.

use std::collections::{HashMap, HashSet};

use super::labels::{self, Label};
use super::wiring::{End, Wiring};
use crate::cluster::names::{host_and_device, is_device_name, is_interface_name};
use crate::{Fabric, Node};

const SWITCH_WORDS: [&str; 9] =
    ["switch", "leaf", "spine", "core", "tor", "sw", "ibsw", "director", "mf"];
const HOST_WORDS: [&str; 11] = [
    "host", "hostname", "server", "node", "gpu", "dgx", "storage", "compute", "login", "hca", "ca",
];
/// No server has more cables, or a higher port number.
const MOST_HOST_PORTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Switch,
    Host,
}

impl Kind {
    /// By the words in a name or a title, unless they point both ways.
    pub(super) fn from_word(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let has = |known: &[&str]| {
            let mut words = text.split(|c: char| !c.is_ascii_alphabetic());
            words.any(|word| {
                known.iter().any(|it| word == *it || (it.len() > 3 && word.ends_with(it)))
            })
        };
        match (has(&SWITCH_WORDS), has(&HOST_WORDS)) {
            (true, false) => Some(Self::Switch),
            (false, true) => Some(Self::Host),
            _ => None,
        }
    }
}

/// The kind of each of the plan's names, by the surest sign that there is for it.
pub(super) fn decide(wiring: &Wiring, built: Option<&Fabric>) -> Vec<Kind> {
    let in_fabric = built.map(kinds_by_name).unwrap_or_default();
    let mut cables = vec![HashSet::new(); wiring.name_count()];
    for cable in &wiring.cables {
        for (end, name) in cable.ends.iter().zip(cable.names) {
            cables[name].insert((&end.adapter, &end.port));
        }
    }
    type Sign<'a> = &'a dyn Fn(&End, usize) -> Option<Kind>;
    let signs: [Sign<'_>; 6] = [
        &|end, _| end.kind,
        &|end, _| in_fabric.get(&end.name.to_lowercase()).copied(),
        &|end, _| names_an_adapter(end).then_some(Kind::Host),
        &|end, name| has_a_switchs_port(end, cables[name].len()).then_some(Kind::Switch),
        &|end, _| Kind::from_word(&end.name),
        &|end, name| {
            (cables[name].len() == 1 && end.likely != Some(Kind::Switch)).then_some(Kind::Host)
        },
    ];
    let mut kinds = vec![None; wiring.name_count()];
    let ends = || wiring.cables.iter().flat_map(|cable| cable.ends.iter().zip(cable.names));
    for sign in signs {
        ends().for_each(|(end, name)| kinds[name] = kinds[name].or_else(|| sign(end, name)));
    }
    // Hosts are cabled to switches.
    for [one, other] in wiring.cables.iter().flat_map(|it| [it.names, [it.names[1], it.names[0]]]) {
        if kinds[one] == Some(Kind::Host) {
            kinds[other].get_or_insert(Kind::Switch);
        }
    }
    // A server with a cable to each leaf looks like a spine. But lists begin with the lower end.
    let upper: HashSet<_> = wiring.cables.iter().map(|cable| cable.names[1]).collect();
    for (end, name) in ends() {
        let by_column = if upper.contains(&name) { Kind::Switch } else { Kind::Host };
        kinds[name].get_or_insert(end.likely.unwrap_or(by_column));
    }
    kinds.into_iter().map(|kind| kind.unwrap_or(Kind::Host)).collect()
}

fn kinds_by_name(fabric: &Fabric) -> HashMap<String, Kind> {
    let names = |node: Node<'_>| {
        let kind = if node.is_switch() { Kind::Switch } else { Kind::Host };
        [node.description(), node.host_name().unwrap_or(node.short_name())]
            .map(|it| (it.to_lowercase(), kind))
    };
    fabric.nodes().flat_map(names).collect()
}

fn names_an_adapter(end: &End) -> bool {
    let in_name = host_and_device(&end.name)
        .is_some_and(|(_, device)| is_device_name(device) && !is_interface_name(device));
    in_name || !end.adapter.is_empty() || labels::names_a_device(&end.port)
}

fn has_a_switchs_port(end: &End, cables: usize) -> bool {
    let is_high = |label| {
        matches!(label, Label::Half(..)) || label.number(Default::default()) > MOST_HOST_PORTS
    };
    cables > MOST_HOST_PORTS
        || labels::is_on_a_board(&end.port)
        || Label::parse(&end.port).is_ok_and(is_high)
}
