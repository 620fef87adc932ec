//! The transport under ibsim's preload library.

use std::time::Duration;

use ibfab_mad::{Address, Listener, Received, Transmit, Transport};
use ibfab_testkit::{Ibsim, SMALL_FABRIC, is_rerun, rerun_this_test, run, under_ibsim};
use ibfab_umad::{PortSelector, Sysfs, Umad};
use ibfab_wire::PKey;
use ibfab_wire::mad::{Class, Method};
use ibfab_wire::smp::{CapabilityMask, NodeDescription, PortInfo, SmInfo, Smp, SmpAttribute};

const WAIT_LIMIT: Duration = Duration::from_secs(20);

fn send_get<A: SmpAttribute>(umad: &mut Umad, route: &str) {
    let request = Smp::get::<A>(0).via(&route.parse().unwrap());
    umad.send(&Transmit::request(Address::directed(), WAIT_LIMIT), request.as_ref()).unwrap();
}

/// `None` if a request was handed back.
fn receive(umad: &mut Umad) -> Option<Smp> {
    let mut mad = Vec::new();
    match umad.receive(umad.now() + WAIT_LIMIT, &mut mad).unwrap().expect("a MAD") {
        Received::From(address) => assert_eq!(address, Address::directed()),
        _ => return None,
    }
    Some(*Smp::parse(&mad).unwrap())
}

fn get<A: SmpAttribute>(umad: &mut Umad, route: &str) -> Option<A> {
    send_get::<A>(umad, route);
    receive(umad).map(|smp| smp.attribute().unwrap())
}

fn name_at(umad: &mut Umad, route: &str) -> Option<String> {
    let description = get::<NodeDescription>(umad, route)?;
    Some(String::from_utf8_lossy(description.as_ref()).trim_end_matches('\0').to_owned())
}

fn open() -> Umad {
    Umad::open(&PortSelector::default()).unwrap()
}

#[test]
fn sysfs_shows_the_simulated_port() {
    under_ibsim(SMALL_FABRIC, "H1", || {
        let [port] = &Sysfs::default().ports().unwrap()[..] else { panic!("one port") };
        assert_eq!((port.to_string().as_str(), port.state.has_link()), ("ibsim0:1", true));
        assert_eq!(port.rate, "4xSDR".parse().ok());
        assert_eq!(port.p_keys(), [(0, PKey::DEFAULT)]);
    });
}

#[test]
fn a_request_is_answered_or_handed_back() {
    under_ibsim(SMALL_FABRIC, "H1", || {
        let mut umad = open();
        assert_eq!(name_at(&mut umad, "0,1,5,2").unwrap(), "H4");
        assert_eq!(name_at(&mut umad, "0,1,8"), None);

        let deadline = umad.now() + Duration::from_millis(5);
        while umad.now() < deadline {
            assert_eq!(umad.receive(deadline, &mut Vec::new()).unwrap(), None);
        }
    });
}

#[test]
fn works_on_a_switch() {
    under_ibsim(SMALL_FABRIC, "S2", || {
        assert_eq!(name_at(&mut open(), "0,1").unwrap(), "H3");
    });
}

#[test]
fn a_manager_gets_requests_and_answers_them() {
    under_ibsim(SMALL_FABRIC, "H1", || {
        let mut umad = open();
        let is_sm = |umad: &mut Umad| {
            get::<PortInfo>(umad, "0").unwrap().capability_mask().contains(CapabilityMask::IS_SM)
        };
        for _ in 0..2 {
            umad.listen(Listener::new(Class::SubnetDirected, [Method::Get])).unwrap();
            umad.set_is_sm(true).unwrap();
        }
        assert!(is_sm(&mut umad));

        send_get::<SmInfo>(&mut umad, "0,1,1");
        let request = receive(&mut umad).expect("the route leads back to us");
        let info = *SmInfo::default().set_act_count(42);
        umad.send(&Transmit::response(Address::directed()), request.response(&info).as_ref())
            .unwrap();
        assert_eq!(receive(&mut umad).unwrap().attribute(), Ok(info));

        umad.set_is_sm(false).unwrap();
        assert!(!is_sm(&mut umad));
    });
}

#[test]
fn closing_with_answers_on_their_way_does_not_crash() {
    under_ibsim(SMALL_FABRIC, "H1", || {
        let mut umad = open();
        (0..64).for_each(|_| send_get::<NodeDescription>(&mut umad, "0,1"));
        drop(umad);
        std::thread::sleep(Duration::from_millis(100));
        assert_eq!(name_at(&mut open(), "0,1").unwrap(), "S1");
    });
}

#[test]
fn sees_what_opensm_and_the_console_did() {
    if is_rerun() {
        let mut umad = open();
        assert!(umad.port().lid.is_unicast() && umad.port().sm_lid.is_unicast());
        assert_eq!(name_at(&mut umad, "0,1,5"), None);
        return assert_eq!(name_at(&mut umad, "0,1,6").unwrap(), "S2");
    }
    let mut ibsim = Ibsim::start(SMALL_FABRIC);
    run(ibsim.command("H3", "opensm").args(["-o", "-f", "opensm.log"])).success();
    ibsim.console(r#"Unlink "S1"[5]"#);
    rerun_this_test(|program| ibsim.command("H1", program));
}
