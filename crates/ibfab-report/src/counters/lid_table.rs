//! The ports' present LIDs, from the SA's NodeRecords, for a meter whose topology came from a file.

use std::collections::{HashMap, HashSet};

use ibfab_client::Client;
use ibfab_mad::Transport;
use ibfab_topo::Fabric;
use ibfab_wire::sa::{NodeRecord, Query};
use ibfab_wire::{Guid, Lid, Lmc};

/// Each port's LID by its GUID, as the master has them.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct LidTable(HashMap<Guid, Lid>);

impl LidTable {
    pub(super) fn ask(client: &mut Client<impl Transport>) -> Option<Self> {
        let records = client.records(Query::<NodeRecord>::new()).ok()?;
        Some(Self(records.iter().map(|it| (it.node_info().port_guid(), it.lid())).collect()))
    }

    /// A port that the master does not know keeps its LID, unless another has that now.
    pub(super) fn apply(&self, fabric: &mut Fabric) {
        let taken: HashSet<_> = self.0.values().collect();
        let lids = fabric.end_ports().map(|port| {
            let kept = port.lid().filter(|lid| !taken.contains(lid));
            (port.id(), self.0.get(&port.guid()).copied().or(kept).unwrap_or(Lid::UNASSIGNED))
        });
        lids.collect::<Vec<_>>()
            .into_iter()
            .for_each(|(port, lid)| fabric.set_lid(port, lid, Lmc::ZERO));
    }
}
