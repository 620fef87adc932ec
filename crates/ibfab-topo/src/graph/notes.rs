//! What a topology file or a scan says beside the graph, such as the port where discovery began,
//! panel labels and gaps. Two fabrics are equal whatever their notes are.

use std::collections::BTreeMap;
use std::sync::Arc;

use ibfab_wire::{Guid, PortNum};

use super::{BuildError, Fabric, FabricBuilder, Gap, Node, NodeKey, Port};

/// Ports are known by node GUID and number, so that notes outlast a change of ids.
#[derive(Clone, Debug, Default)]
pub(super) struct Notes {
    panel_labels: BTreeMap<(Guid, PortNum), Box<str>>,
    /// Sorted by port.
    gaps: Vec<Gap>,
    lacks_node_guids: bool,
    has_assumed_rates: bool,
}

impl Fabric {
    /// Where the fabric goes on, but could not be read. A whole fabric has no gaps.
    ///
    /// A scan finds them, [`ibnetdiscover`](Self::ibnetdiscover) writes them as comments, and
    /// [`read`](crate::read()) finds those again, as well as the errors that other tools printed.
    pub fn gaps(&self) -> &[Gap] {
        &self.notes.gaps
    }

    /// Records places where the fabric could not be read. Of several at one port, the first stands.
    pub fn add_gaps(&mut self, gaps: impl IntoIterator<Item = Gap>) {
        let mut gaps = gaps.into_iter().peekable();
        if gaps.peek().is_some() {
            let all = &mut Arc::make_mut(&mut self.notes).gaps;
            all.extend(gaps);
            all.sort_by_key(|gap| gap.port);
            all.dedup_by(|next, kept| {
                next == kept || kept.port.is_some() && next.port == kept.port
            });
        }
    }

    /// Whether every cable has a rate that the fabric's source gave. An edge list, for one, gives
    /// none, and its cables' rate is only assumed.
    pub fn has_stated_rates(&self) -> bool {
        !self.notes.has_assumed_rates && self.cables().all(|cable| cable.rate().is_some())
    }

    pub(crate) fn set_has_assumed_rates(&mut self) {
        Arc::make_mut(&mut self.notes).has_assumed_rates = true;
    }

    /// Whether port GUIDs stand in for node GUIDs, which the fabric's file did not have.
    pub(crate) fn lacks_node_guids(&self) -> bool {
        self.notes.lacks_node_guids
    }
}

impl<'a> Port<'a> {
    /// What the front panel calls the port, such as `1/12/2`, if the fabric's source says so and
    /// that is not just its number. The file's author chose it, so escape it before you show it.
    pub fn panel_label(self) -> Option<&'a str> {
        self.fabric().notes.panel_labels.get(&(self.node().guid(), self.number())).map(|it| &**it)
    }

    /// Whether the port has a link whose far end could not be read, and so seems to have no cable.
    pub fn is_blind(self) -> bool {
        let key = Some((self.node().guid(), self.number()));
        self.peer().is_none()
            && self.fabric().gaps().binary_search_by_key(&key, |it| it.port).is_ok()
    }
}

impl<'a> Node<'a> {
    /// The port with this [panel label](Port::panel_label).
    pub fn port_labelled(self, label: &str) -> Option<Port<'a>> {
        self.ports()
            .find(|port| port.panel_label().is_some_and(|it| it.eq_ignore_ascii_case(label)))
    }
}

impl FabricBuilder {
    /// Sets what the front panel calls a port. A label that is just its number is not kept.
    ///
    /// # Errors
    /// If the port does not exist.
    pub fn set_panel_label(
        &mut self,
        port: (NodeKey, PortNum),
        label: &str,
    ) -> Result<(), BuildError> {
        self.socket(port)?;
        if !label.is_empty() && label.parse() != Ok(port.1.get()) {
            let key = (self.nodes[port.0.0.index()].spec.guid, port.1);
            Arc::make_mut(&mut self.notes).panel_labels.insert(key, label.into());
        }
        Ok(())
    }

    pub(crate) fn set_lacks_node_guids(&mut self, lacks: bool) {
        Arc::make_mut(&mut self.notes).lacks_node_guids = lacks;
    }
}
