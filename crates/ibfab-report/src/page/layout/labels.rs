//! Names short enough to draw. The page has the whole description a click away.

use std::collections::HashMap;

use ibfab_text::natural_cmp;
use ibfab_topo::{Fabric, Node};
use ibfab_wire::Escaped;

use super::{has_box, tile};
use crate::page::names::without_model;

const SEPARATORS: [char; 6] = [' ', '-', '_', '/', ':', '.'];

/// Makes labels that tell the boxes of one fabric apart.
pub(super) struct Labeller<'a> {
    uses: HashMap<&'a str, usize>,
}

impl<'a> Labeller<'a> {
    pub(super) fn new(fabric: &'a Fabric) -> Self {
        let mut uses = HashMap::new();
        for node in fabric.nodes().filter(|&node| has_box(node)) {
            *uses.entry(node.description()).or_default() += 1;
        }
        Self { uses }
    }

    /// A label for each node. If some are longer than `room`, what all begin with is left out.
    pub(super) fn labels(&self, nodes: &[Node<'_>], room: usize) -> Vec<String> {
        let names: Vec<_> = nodes.iter().map(|&node| self.name(node)).collect();
        let are_long = names.len() > 1 && names.iter().any(|name| name.chars().count() > room);
        let stem = if are_long { common_stem(&names).len() } else { 0 };
        let mark = if stem > 0 { "…" } else { "" };
        names.iter().map(|name| fit(&format!("{mark}{}", &name[stem..]), room)).collect()
    }

    /// What to call a group: its chassis, the range of its names, or that of its hosts' names.
    pub(super) fn title(&self, members: &[Node<'_>], room: usize) -> String {
        let names: Vec<_> = members.iter().map(|&node| self.name(node)).collect();
        let are_nameless = members.iter().any(|&node| self.is_nameless(node));
        let is_chassis = members.iter().all(|node| node.system_guid() == members[0].system_guid());
        let stem = common_stem(&names).trim_end_matches(SEPARATORS);
        let title = match (&*names, host_range(members).filter(|_| are_nameless)) {
            (_, Some([first, last])) => range(first, last),
            ([first, .., last], None) if !is_chassis || stem.is_empty() => range(first, last),
            ([only], None) => only.clone(),
            _ => stem.to_owned(),
        };
        fit(&title, room)
    }

    /// As [`title`](Self::title), for a list, where hosts' names could be taken for the switches'.
    pub(super) fn long_title(&self, members: &[Node<'_>]) -> String {
        const ROOM: usize = 64;
        let are_nameless = members.iter().any(|&node| self.is_nameless(node));
        let of = if are_nameless && host_range(members).is_some() { "switches of " } else { "" };
        format!("{of}{}", self.title(members, ROOM))
    }

    fn is_nameless(&self, node: Node<'_>) -> bool {
        node.description().trim().is_empty() || self.uses.get(node.description()) > Some(&1)
    }

    fn name(&self, node: Node<'_>) -> String {
        let name = Escaped(&without_model(node.description())).to_string();
        if self.is_nameless(node) {
            let maker = name.split_whitespace().next().unwrap_or_default();
            format!("{maker} …{:06x}", node.guid().get() & 0xff_ffff)
        } else {
            name
        }
    }
}

/// The first and the last name among the hosts of these switches.
pub(super) fn host_range<'a>(switches: &[Node<'a>]) -> Option<[&'a str; 2]> {
    let ports = || switches.iter().flat_map(|&switch| tile::host_ports(switch));
    let names = || ports().filter_map(|port| port.peer()?.node().host_name());
    Some([names().min_by(|a, b| natural_cmp(a, b))?, names().max_by(|a, b| natural_cmp(a, b))?])
}

/// What all the names begin with, up to and with a separator.
fn common_stem<S: AsRef<str>>(names: &[S]) -> &str {
    let first = names.first().map_or("", AsRef::as_ref);
    let mut stems = first.rmatch_indices(SEPARATORS).map(|(at, _)| &first[..=at]);
    stems.find(|stem| names.iter().all(|name| name.as_ref().starts_with(stem))).unwrap_or_default()
}

/// `leaf01–08`, or `rack4-a1–b2`.
fn range(first: &str, last: &str) -> String {
    let names = [first, last];
    let [first_word, last_word] = names.map(|name| name.trim_end_matches(char::is_numeric));
    let shared = if first_word == last_word { last_word } else { common_stem(&names) };
    if first == last { first.to_owned() } else { format!("{first}–{}", &last[shared.len()..]) }
}

/// Names tend to differ at their ends, so this drops the first words, or else the middle.
pub(super) fn fit(text: &str, room: usize) -> String {
    let length = text.chars().count();
    if length <= room {
        return text.to_owned();
    }
    let mut endings = text.match_indices(SEPARATORS).map(|(at, _)| &text[at + 1..]);
    if let Some(ending) =
        endings.find(|ending| (room * 3 / 5..room).contains(&ending.chars().count()))
    {
        return format!("…{ending}");
    }
    let head = room.saturating_sub(1) / 3;
    let tail = text.chars().skip(length - room.saturating_sub(head + 1));
    text.chars().take(head).chain(['…']).chain(tail).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_what_does_not_tell_them_apart() {
        assert_eq!(range("leaf01", "leaf08"), "leaf01–08");
        assert_eq!(fit("hall-rack4-sw01–08", 15), "…rack4-sw01–08");
        assert_eq!(range("rack4-a1", "rack4-b2"), "rack4-a1–b2");
        assert_eq!(fit("nœudtrèslong017", 10), "nœu…ong017");
    }
}
