//! The nodes and ports that a file lists, before they are checked against each other. The reader of
//! each dump format fills a [`RawTopology`].

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use ibfab_wire::{Guid, Lid, LinkRate, Lmc, NodeType, PortNum};

use super::discovery_errors::DiscoveryError;
use super::problem::{ReadError, Warning, WarningKind, excerpt};
use crate::limits::{MAX_NODES, MAX_PORTS};
use crate::{Facts, NodeSpec, graph};

/// How the lines of a file tell one node from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Name<'a> {
    Guid(NodeType, Guid),
    Id(&'a str),
}

/// Nearly every line names a node, so as few bytes as will do are hashed.
impl Hash for Name<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Guid(_, guid) => guid.hash(state),
            Self::Id(id) => id.hash(state),
        }
    }
}

impl<'a> Name<'a> {
    pub(super) fn from_id(id: &'a str) -> Self {
        graph::parse_usual_id(id).map_or(Self::Id(id), |(kind, guid)| Self::Guid(kind, guid))
    }
}

/// A node that some line has named. It is an index into [`RawTopology::nodes`].
pub(super) type NodeIndex = usize;

#[derive(Debug)]
pub(super) struct RawNode<'a> {
    pub(super) name: Name<'a>,
    /// Where it is defined, or else first named.
    pub(super) line: usize,
    /// A node that is never defined has none.
    pub(super) spec: Option<NodeSpec>,
}

/// A port, and what one line says of its addresses.
#[derive(Clone, Copy, Debug)]
pub(super) struct End {
    pub(super) node: NodeIndex,
    pub(super) number: PortNum,
    pub(super) guid: Option<Guid>,
    pub(super) lid: Option<Lid>,
    pub(super) lmc: Option<Lmc>,
}

/// One line about a port: `near` is the port itself, and `far` what it says is cabled to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct PortListing {
    pub(super) line: usize,
    pub(super) near: End,
    pub(super) far: Option<End>,
    pub(super) rate: Option<LinkRate>,
}

#[derive(Debug, Default)]
pub(super) struct RawTopology<'a> {
    pub(super) nodes: Vec<RawNode<'a>>,
    pub(super) listings: Vec<PortListing>,
    pub(super) warnings: Vec<Warning>,
    /// The GUID of the port where the dump began.
    pub(super) origin: Option<Guid>,
    /// Whether the file is known to list each cable from one end only.
    pub(super) lists_cables_once: bool,
    /// Whether the file is known to list only switches, so that a host's cable is listed once.
    pub(super) lacks_host_records: bool,
    pub(super) lacks_node_guids: bool,
    /// What front panels call ports.
    pub(super) labels: Vec<(NodeIndex, PortNum, &'a str)>,
    pub(super) discovery_errors: Vec<DiscoveryError>,
    pub(super) facts: Facts,
    by_name: HashMap<Name<'a>, NodeIndex>,
    skipped: Vec<SkippedRun<'a>>,
    ports: usize,
}

#[derive(Debug)]
struct SkippedRun<'a> {
    first_line: usize,
    last_line: usize,
    text: &'a str,
}

impl<'a> RawTopology<'a> {
    /// The node with this name, which `line` may be the first to use.
    pub(super) fn node(&mut self, name: Name<'a>, line: usize) -> Result<NodeIndex, ReadError> {
        let index = *self.by_name.entry(name).or_insert_with(|| {
            self.nodes.push(RawNode { name, line, spec: None });
            self.nodes.len() - 1
        });
        within(self.nodes.len(), MAX_NODES, "nodes").map(|()| index)
    }

    /// Says what a node is. If it has been defined before, that stands and its line is returned.
    pub(super) fn define(
        &mut self,
        index: NodeIndex,
        line: usize,
        spec: NodeSpec,
    ) -> Result<Option<usize>, ReadError> {
        let node = &mut self.nodes[index];
        if node.spec.is_some() {
            return Ok(Some(node.line));
        }
        self.ports += spec.port_slots();
        (node.line, node.spec) = (line, Some(spec));
        within(self.ports, MAX_PORTS, "ports").map(|()| None)
    }

    pub(super) fn warn(&mut self, line: usize, kind: WarningKind, message: impl Into<String>) {
        self.warnings.push(Warning::new(line, kind, message));
    }

    pub(super) fn warn_of_duplicate_guid(&mut self, line: usize, guid: Guid, first_line: usize) {
        let message =
            format!("{guid} is also defined on line {first_line}: do two nodes share it?");
        self.warn(line, WarningKind::Contradiction, message);
    }

    /// Passes over a line that is no part of the format. A run of them earns one warning.
    pub(super) fn skip(&mut self, line: usize, text: &'a str) {
        let is_progress = text.starts_with("DR path slid ") && text.contains(" -> ");
        if is_progress || text.starts_with('#') {
            return;
        }
        if let Some(discovery_error) = DiscoveryError::in_tool_output(line, text) {
            return self.discovery_errors.push(discovery_error);
        }
        match self.skipped.last_mut() {
            Some(run) if line - run.last_line <= 2 => run.last_line = line,
            _ => self.skipped.push(SkippedRun { first_line: line, last_line: line, text }),
        }
    }

    pub(super) fn warn_of_skipped_lines(&mut self) {
        for SkippedRun { first_line, last_line, text } in std::mem::take(&mut self.skipped) {
            let mut message = format!("skipped {}", excerpt(text));
            if last_line > first_line {
                message += &format!(" and what follows, up to line {last_line}");
            }
            self.warn(first_line, WarningKind::Skipped, message);
        }
    }
}

fn within(count: usize, limit: usize, unit: &'static str) -> Result<(), ReadError> {
    if count <= limit { Ok(()) } else { Err(ReadError::TooLarge { limit, unit }) }
}
