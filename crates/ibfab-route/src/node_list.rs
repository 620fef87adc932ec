//! Files that list nodes: OpenSM's root, compute-node and routing-order files.

use std::collections::HashMap;

use ibfab_text::{decode, numbered_lines};
use ibfab_topo::{Fabric, Node, Port};
use ibfab_wire::{Escaped, Guid};

/// Nodes or ports that a user listed, one on each line, in order.
///
/// A line holds a node or port GUID, as in OpenSM's files. It may instead hold a node description
/// or its first word, which is the host name on most adapters. A `#` that starts a line or follows
/// a GUID begins a comment.
///
/// ```
/// use ibfab_route::{NodeList, Router};
///
/// let roots = NodeList::parse(b"0x0002c90300001234  # the first spine\nspine2\n");
/// let router = Router::new().with_roots(roots);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeList {
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Entry {
    line: usize,
    text: String,
    guid: Option<Guid>,
}

impl NodeList {
    /// Reads a list. Lines that name nothing in the fabric become warnings when it is routed.
    pub fn parse(bytes: &[u8]) -> Self {
        let text = decode(bytes);
        let entries = numbered_lines(&text).filter(|(_, text)| !text.starts_with('#'));
        let entry = |(line, text): (usize, &str)| Entry {
            line,
            text: text.trim_matches('"').to_owned(),
            guid: text.split([' ', '\t', '#']).next().and_then(|word| word.parse().ok()),
        };
        Self { entries: entries.map(entry).collect() }
    }

    /// The end ports that the list names, in its order.
    pub(crate) fn ports<'a>(&self, fabric: &'a Fabric) -> Vec<Port<'a>> {
        self.resolve(fabric).into_iter().flatten().collect()
    }

    /// The switches that are listed or have a listed host, ascending.
    pub(crate) fn switches(&self, fabric: &Fabric) -> Vec<usize> {
        let switch_of = |port: Port<'_>| {
            let nodes = [Some(port), port.peer()].into_iter().flatten().map(Port::node);
            nodes.filter(|node| node.is_switch()).map(|node| node.id().index()).next()
        };
        let mut switches: Vec<_> = self.ports(fabric).into_iter().filter_map(switch_of).collect();
        switches.sort_unstable();
        switches.dedup();
        switches
    }

    /// A warning about the lines that name nothing, if there are any.
    pub(crate) fn complaint(&self, fabric: &Fabric, list_name: &str) -> Option<String> {
        let resolved = self.entries.iter().zip(self.resolve(fabric));
        let mut unknown = resolved.filter(|(_, ports)| ports.is_empty());
        let (Entry { line, text, .. }, _) = unknown.next()?;
        let others = match unknown.count() {
            0 => String::new(),
            count => format!(" ({} such lines in all)", count + 1),
        };
        Some(format!("{list_name}, line {line}: the fabric has no \"{}\"{others}", Escaped(text)))
    }

    /// The end ports of each entry.
    fn resolve<'a>(&self, fabric: &'a Fabric) -> Vec<Vec<Port<'a>>> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        let mut by_name: HashMap<&str, Vec<Port<'a>>> = HashMap::new();
        for port in fabric.end_ports() {
            let description = port.node().description();
            let first_word = description.split_once(' ').map(|(word, _)| word);
            for name in [Some(description), first_word].into_iter().flatten() {
                by_name.entry(name).or_default().push(port);
            }
        }
        let by_guid = |guid| match fabric.node_by_guid(guid) {
            Some(node) if node.is_switch() => Some(vec![node.first_port()]),
            node => fabric.port_by_guid(guid).map(|port| vec![port]).or(node.map(cabled_ports)),
        };
        let resolve = |entry: &Entry| {
            entry.guid.and_then(by_guid).or_else(|| by_name.get(&*entry.text).cloned())
        };
        self.entries.iter().map(|entry| resolve(entry).unwrap_or_default()).collect()
    }
}

fn cabled_ports(node: Node<'_>) -> Vec<Port<'_>> {
    node.links().map(|(port, _)| port).collect()
}

impl FromIterator<Guid> for NodeList {
    fn from_iter<I: IntoIterator<Item = Guid>>(guids: I) -> Self {
        let entry =
            |(line, guid): (usize, Guid)| Entry { line, text: guid.to_string(), guid: Some(guid) };
        Self { entries: (1..).zip(guids).map(entry).collect() }
    }
}
