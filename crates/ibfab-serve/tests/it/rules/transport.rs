//! `ibfab-umad` on top of those calls.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ibfab_mad::{Address, Listener, Received, Transmit, Transport};
use ibfab_umad::{Error, Umad};
use ibfab_wire::Lid;
use ibfab_wire::mad::{Class, Method, Status};
use ibfab_wire::sa::{PathRecord, Query, SaMad, SaMessage};

use super::raw::WAIT_LIMIT;
use super::{on_a_port, open};

fn listener() -> Listener {
    Listener::new(Class::SubnetAdministration, [Method::Get, Method::GetTable])
}

fn administrator() -> Umad {
    let mut umad = open();
    umad.listen(listener()).unwrap();
    umad
}

fn ask(umad: &mut Umad, to: Address, method: Method, timeout: Duration) {
    let request = Query::<PathRecord>::new().request(method).with_tid(7);
    umad.send(&Transmit::request(to, timeout), request.as_bytes()).unwrap();
}

#[track_caller]
pub(super) fn receive(umad: &mut Umad) -> (Received, Vec<u8>) {
    let mut mad = Vec::new();
    (umad.receive(umad.now() + WAIT_LIMIT, &mut mad).unwrap().expect("a MAD"), mad)
}

#[track_caller]
pub(super) fn receive_request(umad: &mut Umad) -> (Transmit, Vec<u8>) {
    let (Received::From(from), request) = receive(umad) else { panic!("no request") };
    (Transmit::response(from), request)
}

fn path_to(lid: u16) -> PathRecord {
    *PathRecord::default().set_dlid(Lid::new(lid))
}

#[test]
fn a_reply_goes_back_to_where_the_request_came_from() {
    on_a_port(|to| {
        let (mut server, mut client) = (administrator(), open());
        ask(&mut client, to, Method::Get, WAIT_LIMIT);
        let (back, request) = receive_request(&mut server);
        assert_eq!((back.to.lid, back.to.qp), (to.lid, 1));
        assert_eq!(back.to.global.map(|route| route.gid), to.global.map(|route| route.gid));
        let header = SaMessage::parse(&request).unwrap().header().response(Status::OK);
        server.send(&back, SaMad::new(header, &path_to(9)).as_bytes()).unwrap();
        assert_eq!(SaMessage::parse(&receive(&mut client).1).unwrap().attribute(), Ok(&path_to(9)));
    });
}

#[test]
fn a_request_is_sent_once_and_reported_unanswered() {
    on_a_port(|to| {
        let (mut server, mut client) = (administrator(), open());
        ask(&mut client, to, Method::Get, Duration::from_millis(50));
        let (received, header) = receive(&mut client);
        assert_eq!((received, header.len(), header[15]), (Received::Unanswered, 24, 7));
        receive_request(&mut server);
        assert_eq!(server.try_receive(&mut Vec::new()).unwrap(), None);
    });
}

#[test]
fn a_table_of_5000_records_arrives_whole() {
    on_a_port(|to| {
        let (mut server, mut client) = (open(), open());
        // The agent that this makes comes first, and must not be the one that sends the table.
        server.listen(Listener::new(Class::SubnetAdministration, [Method::Set])).unwrap();
        server.listen(listener()).unwrap();
        ask(&mut client, to, Method::GetTable, WAIT_LIMIT);
        let (back, request) = receive_request(&mut server);
        let header = SaMessage::parse(&request).unwrap().header().table_response::<PathRecord>();
        let mut table = header.as_bytes().to_vec();
        (1..=5000).for_each(|lid| table.extend(path_to(lid).as_bytes()));
        server.send(&back, &table).unwrap();

        let answer = receive(&mut client).1;
        let records = SaMessage::parse(&answer).unwrap().records::<PathRecord>().unwrap();
        assert!(records.eq((1..=5000).map(path_to)));
    });
}

#[test]
fn a_mad_that_the_kernel_refuses_is_only_lost() {
    on_a_port(|to| {
        let (_server, mut client) = (administrator(), open());
        (0..2).for_each(|_| ask(&mut client, to, Method::Get, WAIT_LIMIT));
        assert_eq!(client.refused_mads(), 1);
    });
}

#[test]
fn a_class_that_no_agent_can_name_is_still_sent_and_answered() {
    on_a_port(|to| {
        let mut client = ibfab_mad::Client::new(open());
        for class in [0x30, 0x50].map(Class::from_code) {
            let request = ibfab_wire::mad::MadHeader::new(class, Method::Get, 1, 0);
            let answer = client.request(to, request.as_bytes()).unwrap();
            assert_eq!(answer[4..6], Status::UNSUPPORTED_ATTRIBUTE.get().to_be_bytes());
        }
    });
}

#[test]
fn a_second_manager_is_told_why_it_cannot_start() {
    on_a_port(|_| {
        let (mut first, mut second) = (administrator(), open());
        first.set_is_sm(true).unwrap();
        let error = second.set_is_sm(true).unwrap_err();
        assert!(matches!(error.downcast_ref(), Some(Error::AnotherManager { .. })), "{error}");
        let error = second.listen(listener()).unwrap_err();
        assert!(matches!(error.downcast_ref(), Some(Error::AlreadyListening { .. })), "{error}");
        drop(first);
        second.set_is_sm(true).unwrap();
        second.listen(listener()).unwrap();
    });
}

#[test]
fn a_signal_ends_a_wait() {
    on_a_port(|_| {
        let mut umad = administrator();
        let signal = libc::SIGUSR1;
        signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false))).unwrap();
        let waiter = std::thread::spawn(move || {
            let deadline = umad.now() + WAIT_LIMIT;
            umad.receive(deadline, &mut Vec::new()).unwrap().is_none() && umad.now() < deadline
        });
        let thread = std::os::unix::thread::JoinHandleExt::as_pthread_t(&waiter);
        while !waiter.is_finished() {
            #[expect(unsafe_code, reason = "only libc can signal one thread")]
            // SAFETY: the thread has not been joined, so its id is valid.
            unsafe {
                libc::pthread_kill(thread, signal)
            };
            std::thread::sleep(Duration::from_millis(10));
        }
        assert!(waiter.join().unwrap());
    });
}
