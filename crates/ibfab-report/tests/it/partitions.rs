//! Tools on a subnet with partitions and QoS.

use std::time::Duration;

use ibfab_mad::{Client, Request};
use ibfab_report::counters::Meter;
use ibfab_report::findings::{Kind, Path, Severity, Skipped, Survey, Surveyor};
use ibfab_sa::{Partitions, Qos, QosPolicy};
use ibfab_sim::{Options, Simulator};
use ibfab_sm::Config;
use ibfab_testbed::Testbed;
use ibfab_topo::{Fabric, GapCause, Generator, Shape};
use ibfab_wire::perf::{Counter, PortCounters};
use ibfab_wire::{Lid, PKey, PortNum, Sl};

fn tree() -> Fabric {
    let shape = Shape::LeafSpine { leaves: 2, spines: 2, hosts_per_leaf: 3, cables_per_pair: 1 };
    Generator::new(shape).generate().unwrap()
}

/// The master is on node6. In `file`, `@N` stands for the GUID of node N.
fn testbed(file: &str, qos: Option<Qos>) -> Testbed {
    let (fabric, mut config) = (tree(), Config::default());
    let guid = |n| fabric.find_port(&format!("node{n}")).unwrap().guid().to_string();
    let file = (1..=6).fold(file.to_owned(), |file, n| file.replace(&format!("@{n}"), &guid(n)));
    config.administration.partitions = Partitions::parse(file.as_bytes()).unwrap();
    config.addressing.sm_sl = Sl::from_low_bits(qos.is_some().into());
    config.administration.qos = qos;
    Testbed::start_with(Simulator::new(&fabric, Options::default()), config).unwrap()
}

const TENANTS: &str = "Default=0x7fff: ALL=limited, ALL_SWITCHES=full, ALL_VCAS=full, SELF=full;
    red=0x10: @2=full, @4=limited, @5=limited; blue=0x20: @3=full, @1=full;";

fn trace(testbed: &Testbed, ends: [&str; 2], sl: Option<u8>, p_key: Option<u16>) -> Path {
    let mut surveyor = Surveyor::new(testbed.default_port());
    let mut survey = surveyor.discover(drop).unwrap();
    let mut spec = survey.path_specs(Some(ends[0]), ends[1]).unwrap()[0];
    (spec.sl, spec.p_key) = (sl.and_then(Sl::new), p_key.map(PKey::new));
    let spec = surveyor.with_path_sl(&survey, spec);
    surveyor.read_path(&mut survey, spec).unwrap();
    survey.tracer().unwrap().follow(spec)
}

#[test]
fn a_trace_arrives_only_within_a_partition() {
    let testbed = testbed(TENANTS, None);
    assert_eq!(
        trace(&testbed, ["node2", "node4"], None, None).p_keys,
        Some(vec![PKey::new(0x8010)])
    );
    let refusals = [
        (["node2", "node3"], None, "share no partition"),
        (["node4", "node5"], Some(0x10), "only limited members"),
        (["node3", "node4"], Some(0x10), "not in partition 0x0010"),
    ];
    for (ends, p_key, why) in refusals {
        let place = trace(&testbed, ends, None, p_key).broken.unwrap();
        assert!(place.detail.contains(why), "{place}");
    }
}

/// SL 0 is dropped, SL 1 leads to the master, and paths have SL 2.
fn without_sl_0() -> Testbed {
    let mut qos = Qos::default();
    qos.set("qos_swe_sl2vl", "F,1,2,3,0,0,0,0,0,0,0,0,0,0,0,0").unwrap();
    qos.policy = QosPolicy::parse(b"qos-ulps\ndefault: 2\nend-qos-ulps").unwrap();
    testbed("Default=0x7fff: ALL=full;", Some(qos))
}

#[test]
fn a_trace_takes_the_sl_of_its_path_and_names_the_port_that_drops_another() {
    let testbed = without_sl_0();
    let usual = trace(&testbed, ["node1", "node6"], None, None);
    assert_eq!(
        (usual.broken, Vec::from_iter(usual.dropped_sls.iter().map(|it| it.0))),
        (None, vec![Sl::ZERO])
    );
    let dropped = trace(&testbed, ["node1", "node6"], Some(0), None);
    let place = dropped.broken.unwrap();
    assert_eq!((dropped.cables.len(), &*place.at.description), (1, "leaf1"));
    assert!(place.detail.ends_with("drops SL 0"));
}

#[test]
fn counters_travel_on_the_sl_of_their_path() {
    let testbed = without_sl_0();
    assert_eq!(Meter::new(testbed.default_port()).read().unwrap().unread(), 0);
    let fabric = testbed.simulator().fabric();
    assert_eq!(Meter::new(testbed.default_port()).with_fabric(fabric).read().unwrap().unread(), 0);
}

#[test]
fn requests_use_the_default_partition_wherever_its_key_is() {
    let testbed = testbed("Default=0x7fff: ALL=full; red=0x10, indx0: @3=full;", None);
    let (port, fabric) = (|| testbed.port("node3").unwrap(), testbed.simulator().fabric());
    assert_eq!(Meter::new(port()).read().unwrap().unread(), 0);
    let lid = fabric.find_port("node6").unwrap().lid().unwrap();
    Client::new(port()).send(Request::<PortCounters>::counters(lid, PortNum::new(1))).unwrap();
}

#[test]
fn a_limited_member_asks_only_full_ones_and_causes_no_errors() {
    let testbed = testbed(TENANTS, None);
    let (port, fabric) = (|| testbed.port("node3").unwrap(), testbed.simulator().fabric());
    let mut old = fabric.clone();
    let ports: Vec<_> = old.end_ports().map(|port| port.id()).collect();
    (1..).zip(ports).for_each(|(lid, port)| old.set_lid(port, Lid::new(lid), Default::default()));
    for mut meter in [Meter::new(port()), Meter::new(port()).with_fabric(old)] {
        let table = meter.read().unwrap();
        assert_eq!((table.unread(), table.ports_with_errors()), (table.barred(), 0));
        assert!((4..=5).contains(&table.barred()), "{}", table.barred());
    }
    let survey = Survey::live(port()).unwrap();
    assert!(
        survey
            .inspection()
            .findings()
            .iter()
            .all(|it| it.severity == Severity::Note && it.kind != Kind::RisingErrors)
    );
    assert!(matches!(
        survey.inspection().skipped()[..],
        [Skipped::BarredCounters { ports: 5, .. }]
    ));

    testbed.run_for(Duration::from_secs(1));
    let simulator = testbed.simulator();
    for counter in [Counter::RcvConstraintErrors, Counter::XmitConstraintErrors] {
        assert!(fabric.ports().all(|port| simulator.counter(port.id(), counter) == 0));
    }
}

#[test]
fn the_fabric_that_a_limited_member_is_told_of_has_gaps() {
    let testbed = testbed(TENANTS, None);
    let seen = |host| {
        ibfab_client::Client::connect(testbed.port(host).unwrap()).unwrap().fabric().unwrap()
    };
    assert_eq!(seen("node6").gaps(), []);
    let fabric = seen("node3");
    assert_eq!(Vec::from_iter(fabric.gaps().iter().map(|gap| gap.cause)), [GapCause::Hidden; 3]);
    assert_eq!(Survey::from(fabric).inspection().findings()[0].kind, Kind::PartialFabric);
}
