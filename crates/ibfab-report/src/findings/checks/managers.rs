//! Whether the subnet has one master SM, and every port has that SM's LID as its MasterSMLID.

use ibfab_scan::Manager;

use crate::findings::evidence::{Evidence, PortStates, port_by_label};
use crate::findings::{Finding, Kind, Place};

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let Evidence { states, managers: Some(managers), .. } = evidence else { return };
    let fabric = states.fabric;
    let places = |is_meant: fn(&Manager) -> bool| {
        managers.iter().filter(move |it| is_meant(it)).filter_map(|manager| {
            let place = Place::port(port_by_label(fabric, &manager.port)?);
            Some(match manager.role {
                Some((state, priority)) => place.with(format_args!("{state}, priority {priority}")),
                None => place,
            })
        })
    };
    let masters: Vec<_> = managers.iter().filter(|manager| manager.is_master()).collect();
    let of_master = match masters[..] {
        [] => Some(
            Kind::NoMaster
                .error("Start a subnet manager, such as ibfab sm. Until then nothing is repaired.")
                .because("no subnet manager is master", places(|it| it.role.is_some()).collect()),
        ),
        [master] => wrong_sm_lids(states, master),
        _ => Kind::SeveralMasters
            .error("If it lasts, give them the same SM_Key, or stop all but one.")
            .on(places(Manager::is_master), "subnet manager", "acting as master at once"),
    };
    let silent = Kind::SilentManager
        .warning("Restart it: it holds the port, but could not take over.")
        .on(places(|it| it.role.is_none()), "subnet manager", "not answering");
    findings.extend(of_master.into_iter().chain(silent));
}

fn wrong_sm_lids(states: &PortStates<'_>, master: &Manager) -> Option<Finding> {
    let home = port_by_label(states.fabric, &master.port)?;
    let places = states.fabric.end_ports().filter(|port| port.lid().is_some()).filter_map(|port| {
        let lid = states.get(port, |it| it.master_lid)?;
        let detail = format_args!("LID {lid}, not {}", master.lid);
        home.lids().all(|own| own != lid).then(|| Place::port(port).with(detail))
    });
    Kind::WrongMaster
        .warning("Have the master sweep again. Until then their path queries go astray.")
        .on(places, "port", "looking for the master at the wrong LID")
}
