//! One difference between two fabrics.

use std::fmt;

use ibfab_text::Quoted;

use crate::{Cable, Node, Port};

/// One difference between two fabrics. It displays as a line that starts with what happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change<'a> {
    /// A node of the old fabric is gone, and its cables with it.
    NodeMissing(Node<'a>),
    /// A node is new, and its cables with it.
    NodeAdded(Node<'a>),
    /// Other hardware has taken a node's name or place.
    #[non_exhaustive]
    NodeReplaced {
        /// The node that was there.
        old: Node<'a>,
        /// The node that is.
        new: Node<'a>,
    },
    /// A node has another description.
    #[non_exhaustive]
    NodeRenamed {
        /// The node as it was.
        old: Node<'a>,
        /// The node as it is.
        new: Node<'a>,
    },
    /// A cable between two nodes that are still there is gone.
    CableMissing(Cable<'a>),
    /// A cable is new between two nodes that are not.
    CableAdded(Cable<'a>),
    /// A port's cable leads somewhere else.
    #[non_exhaustive]
    CableMoved {
        /// The port, in the new fabric.
        port: Port<'a>,
        /// Where its cable led.
        old_peer: Port<'a>,
        /// Where its cable leads.
        new_peer: Port<'a>,
    },
    /// A link runs at another width or speed.
    #[non_exhaustive]
    RateChanged {
        /// The cable as it was.
        old: Cable<'a>,
        /// The cable as it is.
        new: Cable<'a>,
    },
    /// A port that had a LID has another.
    #[non_exhaustive]
    LidChanged {
        /// The port as it was.
        old: Port<'a>,
        /// The port as it is.
        new: Port<'a>,
    },
}

impl Change<'_> {
    /// A name for the kind of change that scripts may rely on, such as `cable_moved`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::NodeMissing(_) => "node_missing",
            Self::NodeAdded(_) => "node_added",
            Self::NodeReplaced { .. } => "node_replaced",
            Self::NodeRenamed { .. } => "node_renamed",
            Self::CableMissing(_) => "cable_missing",
            Self::CableAdded(_) => "cable_added",
            Self::CableMoved { .. } => "cable_moved",
            Self::RateChanged { .. } => "rate_changed",
            Self::LidChanged { .. } => "lid_changed",
        }
    }
}

impl fmt::Display for Change<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.kind().replace('_', " ").replace("lid", "LID"))?;
        match *self {
            Self::NodeMissing(node) | Self::NodeAdded(node) => write_node_and_place(f, node),
            Self::NodeReplaced { old, new } => write!(f, "{old} by {new}"),
            Self::NodeRenamed { old, new } => {
                write!(f, "{old} is now {}", Quoted(new.description()))
            }
            Self::CableMissing(cable) | Self::CableAdded(cable) => write!(f, "{cable}"),
            Self::CableMoved { port, old_peer, new_peer } => {
                write!(f, "{port} leads to {new_peer}, not to {old_peer}")
            }
            Self::RateChanged { old, new } => {
                let [was, is] =
                    [old, new].map(|it| it.rate().map_or("?".into(), |it| it.to_string()));
                write!(f, "{is}, not {was}, from {new}")
            }
            Self::LidChanged { old, new } => {
                write!(f, "{new} has {}, not {}", new.reported_lid(), old.reported_lid())
            }
        }
    }
}

fn write_node_and_place(f: &mut fmt::Formatter<'_>, node: Node<'_>) -> fmt::Result {
    match node.links().collect::<Vec<_>>()[..] {
        [(_, far)] => write!(f, "{node}, on {far}"),
        ref links => write!(f, "{node}, with {} cables", links.len()),
    }
}
