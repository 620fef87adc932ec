//! Gives OpenSM's routes the SLs of its path records and its SL2VL tables.

use std::collections::HashMap;
use std::path::Path;

use ibfab_route::PathSls;
use ibfab_route::format::{SavedTables, read_sl_to_vl_tables};
use ibfab_topo::{Fabric, Node, Port};
use ibfab_wire::Lid;

use crate::path_records::PathRecords;
use crate::run::{Failure, Run};

/// These engines give all hosts of a switch the same SLs, so the first can speak for the others.
const ALIKE_BY_SWITCH: [&str; 3] = ["lash", "nue", "torus-2QoS"];

/// OpenSM must still be running on the fabric's first host, on the ibsim that `folder` names.
pub(crate) fn add(
    run: Run,
    fabric: &Fabric,
    (folder, dump): (&Path, &SavedTables),
    engine: &str,
) -> Result<Run, Failure> {
    // OpenSM may have given a port other LIDs than it has in the fabric.
    let mut base_lids = HashMap::new();
    dump.owners().for_each(|(lid, guid)| _ = base_lids.entry(guid).or_insert(lid));
    let lid_of = |port: Port<'_>| base_lids.get(&port.guid()).copied();
    let lids_of = |port| Some((lid_of(port)?.get()..).map(Lid::new).zip(port.lids()));
    let (theirs, ours): (Vec<_>, Vec<_>) = fabric.end_ports().filter_map(lids_of).flatten().unzip();

    let manager = fabric.host_ports().next().and_then(lid_of);
    let manager = manager.ok_or_else(|| Failure::new("its dump lacks its own LID"))?;
    let records = PathRecords::connect(folder.file_name().unwrap_or_default(), manager)?;
    let senders = |switch: Node<'_>| -> Vec<Lid> {
        let hosts = switch.links().map(|(_, far)| far).filter(|far| !far.node().is_switch());
        let count =
            if ALIKE_BY_SWITCH.contains(&engine) { 1 } else { hosts.clone().count().max(1) };
        hosts.chain([switch.first_port()]).filter_map(lid_of).take(count).collect()
    };
    // One set of SLs for the first hosts of all switches, one for the second hosts, and so on.
    let senders: Vec<_> = fabric.switches().map(senders).collect();
    let mut sets =
        vec![PathSls::new(fabric); senders.iter().map(Vec::len).max().unwrap_or(0).max(1)];
    for (switch, senders) in senders.iter().enumerate() {
        for (place, &sender) in senders.iter().enumerate() {
            let answers = records.sls(sender, &theirs)?;
            let known =
                theirs.iter().zip(&ours).filter_map(|(it, &lid)| Some((lid, *answers.get(it)?)));
            for (lid, sl) in known {
                sets[place..].iter_mut().for_each(|sls| sls.set(switch, lid, sl));
            }
        }
    }

    let sl2vl_tables =
        read_sl_to_vl_tables(folder.join("opensm-sl2vl.dump"), fabric).map_err(Failure::new)?;
    let with_sls =
        |sls| run.routes.clone().with_sls(sls).with_sl_to_vl_tables(sl2vl_tables.clone());
    let mut other_senders: Vec<_> = sets.into_iter().map(with_sls).collect();
    Ok(Run { routes: other_senders.remove(0), other_senders, lacks_sls: false, ..run })
}
