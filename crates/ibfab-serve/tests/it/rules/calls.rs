//! Agents, headers, transaction IDs, timeouts and issm.

use std::thread;
use std::time::{Duration, Instant};

use ibfab_wire::smp::CapabilityMask;
use libc::{EAGAIN, EINVAL, EIO, ENOMEM, O_NONBLOCK};

use super::raw::{self, GET, GET_RESPONSE, GET_TABLE, Raw, SA, Via, WAIT_LIMIT, mad};
use super::{on_a_port, port};

const TIMED_OUT: u32 = libc::ETIMEDOUT.cast_unsigned();

#[test]
fn the_first_registration_settles_the_header_size() {
    on_a_port(|to| {
        type Setup = fn(&Raw) -> raw::Outcome<u32>;
        let setups: [(usize, Setup); 5] = [
            (56, |file| file.register(SA, &[])),
            (64, |file| file.register2(SA, &[], 0)),
            (56, |file| file.register(SA, &[]).and(file.register2(SA, &[], 0))),
            (64, |file| file.enable_pkey().and(file.register(SA, &[]))),
            (56, |file| file.register2(0x50, &[], 0).or(file.register(SA, &[]))),
        ];
        for (header_size, set_up) in setups {
            let file = Raw::open(to, header_size);
            set_up(&file).unwrap();
            assert_eq!(file.enable_pkey(), Err(EINVAL));
            let listener = file.register(SA, &[GET]).unwrap();
            file.write(Via::PATIENTLY, &mad(GET, 1)).unwrap();
            let request = file.read();
            assert_eq!((request.agent, request.length), (listener, header_size + 256));
            assert_eq!(request.mad.len(), 256);
        }
    });
}

#[test]
fn a_method_has_one_owner_until_it_leaves() {
    on_a_port(|to| {
        let (owner, rival) = (Raw::with_agent(to, &[GET]), Raw::with_agent(to, &[GET_TABLE]));
        assert_eq!(rival.register2(SA, &[GET], 0), Err(EINVAL));
        assert_eq!(rival.register(SA, &[GET]), Err(EINVAL));
        assert_eq!((owner.unregister(0), owner.unregister(0)), (Ok(()), Err(EINVAL)));
        assert_eq!(owner.write(Via::default(), &mad(GET, 1)), Err(EIO));
        assert_eq!(owner.write(Via { agent: 32, ..Via::default() }, &mad(GET, 1)), Err(EINVAL));
        assert_eq!(rival.register2(SA, &[GET], 0), Ok(1));
        drop(rival);
        assert_eq!(owner.register2(SA, &[GET, GET_TABLE], 0), Ok(0));
    });
}

#[test]
fn bad_registrations_are_refused() {
    on_a_port(|to| {
        let file = Raw::open(to, 64);
        let (subnet_management, vendor_without_oui, past_the_last) = (0x01, 0x30, 0x50);
        for class in [subnet_management, vendor_without_oui, past_the_last] {
            assert_eq!(file.register2(class, &[], 0), Err(EINVAL), "class {class:#x}");
        }
        assert_eq!(file.register2(SA, &[], 2), Err(EINVAL));
        (0..32).for_each(|agent| assert_eq!(file.register2(SA, &[], 0), Ok(agent)));
        assert_eq!(file.register2(SA, &[], 0), Err(ENOMEM));
    });
}

#[test]
fn the_upper_half_of_the_tid_leads_a_response_home() {
    on_a_port(|to| {
        let (server, client) = (Raw::with_agent(to, &[GET]), Raw::with_agent(to, &[]));
        assert_eq!(client.register2(SA, &[], 0), Ok(1));
        let tids = [0, 1].map(|agent| {
            client
                .write(Via { agent, ..Via::PATIENTLY }, &mad(GET, 0xdead_beef_0000_0007))
                .unwrap();
            server.read().tid()
        });
        assert_eq!(tids.map(|tid| tid & 0xffff_ffff), [7, 7]);
        assert_ne!(tids[0], tids[1]);
        for agent in [1, 0] {
            let tid = tids[agent as usize];
            server.write(Via::default(), &mad(GET_RESPONSE, tid)).unwrap();
            let response = client.read();
            assert_eq!((response.agent, response.status, response.tid()), (agent, 0, tid));
        }
        server.write(Via::default(), &mad(GET_RESPONSE, tids[0])).unwrap();
        client.assert_silent();
    });
}

#[test]
fn a_request_is_repeated_and_then_handed_back() {
    on_a_port(|to| {
        let (server, client) = (Raw::with_agent(to, &[GET]), Raw::with_agent(to, &[]));
        let start = Instant::now();
        client.write(Via::timeout(100, 2), &mad(GET, 7)).unwrap();
        let failure = client.read();
        assert!(start.elapsed() >= Duration::from_millis(250), "it gave up early");
        assert_eq!((failure.status, failure.length, failure.mad.len()), (TIMED_OUT, 0, 24));
        (0..3).for_each(|_| assert_eq!(server.read().tid(), failure.tid()));
        server.write(Via::default(), &mad(GET_RESPONSE, failure.tid())).unwrap();
        server.assert_silent();
        client.assert_silent();
    });
}

#[test]
fn a_tid_in_flight_cannot_be_used_again() {
    on_a_port(|to| {
        let (server, client) = (Raw::with_agent(to, &[GET]), Raw::with_agent(to, &[]));
        client.write(Via::PATIENTLY, &mad(GET, 7)).unwrap();
        assert_eq!(client.write(Via::PATIENTLY, &mad(GET, 1 << 32 | 7)), Err(EINVAL));
        server.write(Via::default(), &mad(GET_RESPONSE, server.read().tid())).unwrap();
        assert_eq!(client.read().status, 0);
        thread::sleep(Duration::from_millis(50)); // Linux frees the TID just after delivery.
        assert_eq!(client.write(Via::PATIENTLY, &mad(GET, 7)), Ok(()));
    });
}

#[test]
fn without_a_timeout_the_answer_is_dropped() {
    on_a_port(|to| {
        let (server, client) = (Raw::with_agent(to, &[GET]), Raw::with_agent(to, &[]));
        client.write(Via::timeout(0, 3), &mad(GET, 7)).unwrap();
        server.write(Via::timeout(0, 3), &mad(GET_RESPONSE, server.read().tid())).unwrap();
        client.assert_silent();
        server.assert_silent();
    });
}

#[test]
fn a_response_with_a_timeout_arrives_and_still_fails() {
    on_a_port(|to| {
        let (server, client) = (Raw::with_agent(to, &[GET]), Raw::with_agent(to, &[]));
        client.write(Via::PATIENTLY, &mad(GET, 7)).unwrap();
        server.write(Via::timeout(50, 0), &mad(GET_RESPONSE, server.read().tid())).unwrap();
        assert_eq!((client.read().status, server.read().status), (0, TIMED_OUT));
    });
}

#[test]
fn a_get_that_nobody_wants_is_unsupported() {
    on_a_port(|to| {
        let client = Raw::with_agent(to, &[]);
        client.write(Via::PATIENTLY, &mad(GET, 7)).unwrap();
        assert_eq!(client.read().mad[3..6], [GET_RESPONSE, 0x00, 0x0c]);
    });
}

#[test]
fn sizes_are_checked_and_a_short_read_loses_nothing() {
    on_a_port(|to| {
        let file = Raw::with_agent(to, &[GET]);
        assert_eq!(file.read_into(&mut [0; 320]), Err(EAGAIN));
        assert_eq!(file.write(Via::default(), &mad(GET, 1)[..35]), Err(EINVAL));
        assert_eq!(file.write(Via::default(), &[mad(GET, 2), vec![0]].concat()), Err(EINVAL));
        file.write(Via::default(), &mad(GET, 3)[..60]).unwrap();
        assert!(file.is_readable_within(WAIT_LIMIT));
        assert_eq!(file.read_into(&mut [0; 319]), Err(EINVAL));
        assert_eq!(file.read().mad[12..], mad(GET, 3)[12..]);
    });
}

#[test]
fn issm_has_one_holder_and_a_second_may_wait() {
    on_a_port(|_| {
        let is_sm = || port().capabilities.contains(CapabilityMask::IS_SM);
        assert!(!is_sm());
        let holder = raw::open("issm0", O_NONBLOCK).unwrap();
        assert!(is_sm());
        assert_eq!(raw::open("issm0", O_NONBLOCK).err(), Some(EAGAIN));
        let waiter = thread::spawn(|| raw::open("issm0", 0).unwrap());
        thread::sleep(Duration::from_millis(150));
        assert!(!waiter.is_finished());
        drop(holder);
        let successor = waiter.join().unwrap();
        assert!(is_sm());
        drop(successor);
        assert!(!is_sm());
    });
}
