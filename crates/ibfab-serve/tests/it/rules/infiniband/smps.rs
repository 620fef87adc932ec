//! Directed routes, and SMPs that never leave the port.

use ibfab_mad::{Address, Transmit, Transport};
use ibfab_wire::Lid;
use ibfab_wire::mad::Status;
use ibfab_wire::smp::{NodeDescription, SmInfo, Smp};
use libc::EINVAL;

use super::{DIRECTED, LID_ROUTED, TIMED_OUT, get_via, smp_file, smp_of};
use crate::rules::raw::{GET, Via, WAIT_LIMIT};
use crate::rules::{FAR_LID, NEAR_LID, SWITCH_LID, on_a_port, open};

/// Out to the switch, and back in.
const ROUND_THE_SWITCH: &str = "0,1,1";

fn name_in(smp: &Smp) -> String {
    smp.data_as::<NodeDescription>().text().to_string()
}

fn answer_to(mut request: Smp) -> Smp {
    *request.set_header(request.header().response(Status::OK))
}

#[test]
fn a_directed_answer_has_come_the_whole_way_back() {
    on_a_port(|_| {
        let file = smp_file(Address::directed(), DIRECTED, &[]);
        file.write(Via::PATIENTLY, get_via::<NodeDescription>("0,1,2").as_bytes()).unwrap();
        let message = file.read();
        let answer = smp_of(&message);
        assert_eq!((message.from, name_in(&answer)), (Address::directed(), "far".into()));
        assert_eq!((answer.is_returning(), answer.hop_pointer()), (true, 0));
        assert_eq!(answer.route_back().unwrap().to_string(), "0,1,1");
    });
}

#[test]
fn a_route_may_start_by_lid() {
    on_a_port(|_| {
        let file = smp_file(Address::smp(SWITCH_LID), DIRECTED, &[]);
        let mut request = get_via::<NodeDescription>("0,2");
        file.write(Via::PATIENTLY, request.set_dr_slid(NEAR_LID).as_bytes()).unwrap();
        let message = file.read();
        assert_eq!((message.from.lid, name_in(&smp_of(&message))), (SWITCH_LID, "far".into()));
    });
}

#[test]
fn a_route_that_cannot_leave_the_port_is_refused_and_one_that_ends_later_is_lost() {
    on_a_port(|_| {
        let file = smp_file(Address::directed(), DIRECTED, &[]);
        let request = get_via::<NodeDescription>;
        for impossible in [
            request("0,2"),
            *request("0,1").set_hop_count(64),
            *request("0,1,2").set_hop_pointer(1),
            *request("0").set_dr_dlid(FAR_LID),
        ] {
            assert_eq!(file.write(Via::PATIENTLY, impossible.as_bytes()), Err(EINVAL));
        }
        file.write(Via::timeout(50, 0), request("0,1,3").as_bytes()).unwrap();
        assert_eq!(file.read().status, TIMED_OUT);

        let mut umad = open();
        let to = Transmit::request(Address::directed(), WAIT_LIMIT);
        umad.send(&to, request("0,2").as_bytes()).unwrap();
        assert_eq!(umad.refused_mads(), 1);
    });
}

#[test]
fn a_local_smp_is_answered_even_if_nobody_waits() {
    on_a_port(|_| {
        let file = smp_file(Address::directed(), DIRECTED, &[]);
        for via in [Via::PATIENTLY, Via::timeout(0, 0)] {
            file.write(via, get_via::<NodeDescription>("0").as_bytes()).unwrap();
            let message = file.read();
            assert_eq!(
                (message.from, name_in(&smp_of(&message))),
                (Address::directed(), "near".into())
            );
        }
    });
}

#[test]
fn a_local_sm_info_that_nobody_takes_is_neither_answered_nor_timed_out() {
    on_a_port(|_| {
        let file = smp_file(Address::directed(), DIRECTED, &[]);
        file.write(Via::timeout(20, 0), get_via::<SmInfo>("0").as_bytes()).unwrap();
        file.assert_silent();
    });
}

#[test]
fn sm_info_from_the_wire_that_nobody_takes_is_unsupported() {
    on_a_port(|_| {
        for (to, class, request) in [
            (Address::directed(), DIRECTED, get_via::<SmInfo>(ROUND_THE_SWITCH)),
            (Address::smp(NEAR_LID), LID_ROUTED, Smp::get::<SmInfo>(0)),
        ] {
            let file = smp_file(to, class, &[]);
            file.write(Via::PATIENTLY, request.as_bytes()).unwrap();
            assert_eq!(smp_of(&file.read()).status(), Status::UNSUPPORTED_ATTRIBUTE);
        }
    });
}

#[test]
fn a_manager_gets_sm_info_one_step_past_the_last_hop_and_answers_from_there() {
    on_a_port(|_| {
        let manager = smp_file(Address::directed(), DIRECTED, &[GET]);
        let asker = smp_file(Address::directed(), DIRECTED, &[]);
        for (route, hop_pointer) in [("0", 1), (ROUND_THE_SWITCH, 3)] {
            asker.write(Via::PATIENTLY, get_via::<SmInfo>(route).as_bytes()).unwrap();
            let message = manager.read();
            let request = smp_of(&message);
            assert_eq!((message.from.lid, request.hop_pointer()), (Lid::PERMISSIVE, hop_pointer));

            manager.write(Via::default(), answer_to(request).as_bytes()).unwrap();
            let answer = smp_of(&asker.read());
            assert_eq!((answer.tid(), answer.hop_pointer()), (request.tid(), 0));
        }
    });
}
