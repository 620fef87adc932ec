//! Asks the master SM on this machine for its verdicts and held cables, for `ibfab report`.

use std::path::Path;

use ibfab_health::Verdict;
use ibfab_topo::Fabric;
use ibfab_wire::smp::SmState;

use super::client::{ask, sockets_in};
use super::health::HealthReport;
use super::protocol::{Request, Response};
use super::status::HeldCable;

/// What the master SM knows about the health of its fabric's cables. [`master_of`] asks for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MasterView {
    /// Its verdicts, worst first. `None` if its `health` key is off, or it has not yet read every
    /// port.
    pub verdicts: Option<Vec<Verdict>>,
    /// The cables that it keeps out of the routes.
    pub holds: Vec<HeldCable>,
}

/// Asks the daemon that is the master of `fabric`, if one has its socket in `folder`.
pub fn master_of(folder: &Path, fabric: &Fabric) -> Option<MasterView> {
    sockets_in(folder).iter().find_map(|socket| {
        let Ok(Response::Status(status)) = ask(socket, &Request::Status) else { return None };
        fabric.port_by_guid(status.guid).filter(|_| status.state == SmState::Master)?;
        let verdicts = match ask(socket, &Request::health(true)) {
            Ok(Response::Health(report)) => verdicts_of(*report),
            _ => None,
        };
        Some(MasterView { verdicts, holds: status.holds })
    })
}

fn verdicts_of(report: HealthReport) -> Option<Vec<Verdict>> {
    let HealthReport { summary, cables, congestion, unknown, victims, .. } = report;
    let has_looked = summary.round_seconds.is_some() || !cables.is_empty();
    let all = [cables, congestion, unknown].into_iter().chain(victims).flatten();
    has_looked.then(|| all.map(|it| it.verdict).collect())
}
