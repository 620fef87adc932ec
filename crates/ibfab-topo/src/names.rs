//! Node name maps, with which sites name switches that all have the same factory description.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ibfab_text::{decode, numbered_lines};
use ibfab_wire::Guid;

use crate::read::cursor::Cursor;
use crate::text::straighten_quotes;
use crate::{Fabric, Node, NodeLabel, PortLabel, Warning, WarningKind};

/// Names by node GUID, from the file that OpenSM and infiniband-diags take as `--node-name-map`.
///
/// ```
/// use ibfab_topo::{NodeNames, read};
///
/// let (names, warnings) = NodeNames::parse(b"# Rack 4\n0x0000000000000100 \"leaf7\"\n");
/// let mut fabric = read(b"Switch 8 \"S-0000000000000100\" # \"Quantum\"")?.fabric;
/// names.apply(&mut fabric);
/// assert_eq!((fabric.nodes_named("leaf7").len(), warnings.len()), (1, 0));
/// # Ok::<(), ibfab_topo::ReadError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct NodeNames {
    names: HashMap<Guid, Arc<str>>,
    /// Each line's number and GUID, in the file's order.
    lines: Vec<(usize, Guid)>,
}

impl PartialEq for NodeNames {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Eq for NodeNames {}

impl NodeNames {
    /// Reads lines of a GUID and a name. A line that is damaged, or names a GUID anew, is left
    /// out with a warning.
    pub fn parse(bytes: &[u8]) -> (Self, Vec<Warning>) {
        let text = straighten_quotes(decode(bytes));
        let (mut names, mut warnings) = (HashMap::<_, Arc<str>>::new(), Vec::new());
        let mut lines = Vec::new();
        for (number, line) in numbered_lines(&text).filter(|(_, line)| !line.starts_with('#')) {
            let Some((guid, name)) = parse_line(line) else {
                warnings.push(Warning::damaged(number, "a GUID and a \"name\"", line));
                continue;
            };
            lines.push((number, guid));
            match names.entry(guid) {
                Entry::Vacant(entry) => _ = entry.insert(name.into()),
                Entry::Occupied(entry) if **entry.get() == *name => {}
                Entry::Occupied(_) => {
                    let message = format!("{guid} already has another name, which was kept");
                    warnings.push(Warning::new(number, WarningKind::Contradiction, message));
                }
            }
        }
        (Self { names, lines }, warnings)
    }

    /// The name for a node GUID.
    pub fn get(&self, node_guid: Guid) -> Option<&str> {
        self.names.get(&node_guid).map(|name| &**name)
    }

    /// A port's label with its node's name from here, if there is one.
    pub fn label(&self, port: PortLabel) -> PortLabel {
        let guid = port.node().guid();
        let rename = |name: &Arc<str>| NodeLabel::new(guid, Arc::clone(name)).port(port.number());
        self.names.get(&guid).map(rename).unwrap_or(port)
    }

    /// Replaces the description of each node that has a name here, by its GUID or a port's.
    ///
    /// If the fabric's file had no node GUIDs, an adapter also takes the name of the GUID from which
    /// its ports count up.
    pub fn apply(&self, fabric: &mut Fabric) {
        let name =
            |node: Node<'_>| Some((node.id(), self.names[&self.key_of(fabric, node)?].clone()));
        let names =
            fabric.nodes().take_while(|_| !self.names.is_empty()).filter_map(name).collect();
        fabric.rename(names);
    }

    /// A warning for each line that names no node of `fabric`.
    pub fn unused(&self, fabric: &Fabric) -> Vec<Warning> {
        let used: HashSet<_> =
            fabric.nodes().filter_map(|node| self.key_of(fabric, node)).collect();
        let unused = self.lines.iter().filter(|(_, guid)| !used.contains(guid));
        let warn = |&(line, guid): &(usize, Guid)| {
            let message = match fabric.port_by_guid(guid) {
                Some(_) => format!("{guid} is a port of a node that another line names"),
                None => format!("no node of the fabric has the GUID {guid}"),
            };
            Warning::new(line, WarningKind::Skipped, message)
        };
        unused.map(warn).collect()
    }

    /// The GUID by which the map names `node`.
    fn key_of(&self, fabric: &Fabric, node: Node<'_>) -> Option<Guid> {
        let ports = node.ports().take(if node.is_switch() { 1 } else { usize::MAX });
        let ports = ports.filter(|port| port.guid() != Guid::ZERO);
        let bases = ports.clone().filter(|_| fabric.lacks_node_guids() && !node.is_switch());
        let bases =
            bases.map(|port| Guid::new(port.guid().get().wrapping_sub(port.number().get().into())));
        let others = ports
            .map(|port| port.guid())
            .chain(bases.filter(|&it| fabric.port_by_guid(it).is_none()));
        let others = others.filter(|&guid| fabric.node_by_guid(guid).is_none());
        [node.guid()].into_iter().chain(others).find(|guid| self.names.contains_key(guid))
    }
}

fn parse_line(line: &str) -> Option<(Guid, &str)> {
    let (guid, rest) = line.split_once(|c: char| c.is_whitespace() || c == ',' || c == ';')?;
    // Without `0x`, a short word of hex digits is more likely a title than a GUID.
    let is_guid = guid.len() == 16 || Cursor::new(guid).eat("0x");
    let guid = guid.parse().ok().filter(|_| is_guid)?;
    let mut cursor = Cursor::new(rest);
    let name = match cursor.rest() {
        quoted if quoted.starts_with('"') => cursor.between('"', '"')?,
        bare => bare.split('#').next()?.trim_end(),
    };
    (!name.is_empty()).then_some((guid, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_found_by_its_new_name_alone() {
        let mut fabric = crate::read(b"Switch 8 \"S-0000000000000100\" # \"old\"").unwrap().fabric;
        assert_eq!(fabric.nodes_named("old").len(), 1);
        NodeNames::parse(b"0x100 \"new one\"").0.apply(&mut fabric);
        let found = ["old", "new", "new one", "S-0000000000000100", "H-0000000000000100"];
        assert_eq!(found.map(|name| fabric.nodes_named(name).len()), [0, 1, 1, 1, 0]);
    }

    #[test]
    fn a_file_without_node_guids_is_named_too_and_idle_lines_are_told() {
        let ports = "SW 1 3 0xa0 4x HDR - CA 4 1 0x11 ( 'leaf' - 'one' )
            SW 1 4 0xa0 4x HDR - CA 5 1 0x12 ( 'leaf' - 'two' )";
        let mut fabric = crate::read(ports.as_bytes()).unwrap().fabric;
        let (names, _) = NodeNames::parse(b"0x10 login\n0xa0 top\n\n0x77 gone");
        names.apply(&mut fabric);
        assert!(fabric.nodes().map(Node::description).eq(["top", "login", "two"]));
        assert!(names.unused(&fabric).iter().map(Warning::line).eq([4]));

        // The GUID below a port's may be its sibling's, and must not name it.
        NodeNames::parse(b"0x11 first").0.apply(&mut fabric);
        assert!(fabric.nodes().map(Node::description).eq(["top", "first", "two"]));
    }

    #[test]
    fn names_are_read_with_quotes_or_without() {
        let file = b"GUID Name\r\n0x1\t\"leaf #1\" # top\r\n0X2,spine 2 # old\r\n0x1 \"twin\"\r\n0x3 \"cut";
        let (names, warnings) = NodeNames::parse(file);
        let found = [1, 2, 3].map(|guid| names.get(Guid::new(guid)));
        assert_eq!(found, [Some("leaf #1"), Some("spine 2"), None]);
        assert_eq!(warnings.iter().map(Warning::line).collect::<Vec<_>>(), [1, 4, 5]);
    }
}
