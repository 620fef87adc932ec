//! Reads the SL of each path from the SA's PathRecords. No switch holds these SLs.

use ibfab_mad::Transport;
use ibfab_route::PathSls;
use ibfab_topo::{Fabric, Port};
use ibfab_wire::sa::{PathRecord, Query};

use crate::{Client, ClientError};

impl<T: Transport> Client<T> {
    /// The SL of the path from each switch to each LID, as
    /// [`Routes::with_sls`](ibfab_route::Routes::with_sls) takes them.
    ///
    /// It costs one query for each switch, whose first host speaks for the others.
    ///
    /// # Errors
    /// If the SA does not answer, or refuses.
    pub fn service_levels(&mut self, fabric: &Fabric) -> Result<PathSls, ClientError> {
        let mut sls = PathSls::new(fabric);
        for switch in fabric.switches() {
            let hosts = switch.links().map(|(_, far)| far).filter(|far| !far.node().is_switch());
            let Some(source) = hosts.chain([switch.first_port()]).find_map(Port::lid) else {
                continue;
            };
            for path in &self.records(Query::new().with(PathRecord::SLID, source))? {
                sls.set(switch.id().index(), path.dlid(), path.sl());
            }
        }
        Ok(sls)
    }
}
