//! What files say beside their cables, and that it is judged as a live fabric is.

use ibfab_report::findings::{Inspection, Kind, OwnPort, Severity, Skipped, Survey};
use ibfab_topo::{Fabric, NodeLabel, read};
use ibfab_wire::smp::PortState;
use ibfab_wire::{Guid, PortNum};

use super::lab::Lab;
use super::{Found, shorten, tree};

const RUN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/fabrics/ibdiagnet2");

fn judge(survey: Survey) -> Found {
    Found { findings: survey.inspection().findings(), fabric: survey.fabric }
}

fn check(text: &str) -> Found {
    judge(read(text.as_bytes()).unwrap().into())
}

fn saved(fabric: &Fabric) -> Found {
    check(&fabric.ibnetdiscover().to_string())
}

#[test]
fn an_ibdiagnet_folder_is_judged_on_all_that_it_holds() {
    let survey = Survey::open(RUN).unwrap();
    assert_eq!(survey.inspection().skipped(), []);
    let found = judge(survey);
    let leaf = |number| format!("MF0;leaf{number}:MQM9700/U1");
    let expected = [
        (Kind::PortNotActive, format!("{} port 2 (1/1/2) to node4 mlx5_0 port 1: Init", leaf(2))),
        (Kind::PortDisabled, format!("{} port 4 (1/2/2): Disabled", leaf(2))),
        (
            Kind::SlowLink,
            format!("{} port 2 (1/1/2) to node2 mlx5_0 port 1: 4xHDR, not 4xNDR", leaf(1)),
        ),
        (
            Kind::RisingErrors,
            format!(
                "{} port 3 (1/2/1) to {} port 3 (1/2/1): SymbolErrorCounter +12 in 2 s, a bit error rate of 1.5e-11; \
                 to act on it: ibfab sm ctl drain 0x0200000000000100 3",
                leaf(1),
                leaf(2)
            ),
        ),
        (Kind::ToolRemark, "node3 mlx5_0: Its firmware, 28.39, is not the latest here".into()),
    ];
    for (kind, place) in expected {
        assert_eq!(found.all_places(kind), [place]);
    }
}

#[test]
fn a_saved_run_names_its_managers_faults_and_stops_a_trace_between_tenants() {
    let database = std::fs::read_to_string(format!("{RUN}/ibdiagnet2.db_csv")).unwrap();
    assert!(
        check(&database.replace("8812,3,14", "8812,2,14")).problems().contains(&Kind::NoMaster)
    );
    let outsider = check(&database.replacen("1,0,0,0x7fff,0", "1,0,0,0x0020,0", 1));
    assert_eq!(outsider.places(Kind::PartitionMismatch), ["node1 mlx5_0 port 1"]);

    let survey = Survey::open(RUN).unwrap();
    let trace =
        |to| survey.tracer().unwrap().follow(survey.path_specs(Some("node1"), to).unwrap()[0]);
    assert_eq!(trace("node2").broken, None);
    assert!(shorten(trace("node3").broken.unwrap()).contains("as limited members"));
}

#[test]
fn states_and_remarks_of_iblinkinfo_are_findings() {
    let row = |near, far, link: &str, remark: &str| {
        format!(
            "0x{near}1 \"h{near}\" {near} 1[ ] ==( {link}/ LinkUp)==> 0x{far}1 {far} 1[ ] \"h{far}\" ({remark})\n"
        )
    };
    let listing = |link, remark| row(1, 2, link, remark) + &row(2, 1, link, remark);
    assert_eq!(check(&listing("4X 53.125 Gbps Active", " ")).problems(), []);
    let armed = check(&listing("4X 53.125 Gbps Armed", " "));
    assert_eq!(armed.places(Kind::PortNotActive), ["h1 port 1 to h2 port 1: Armed"]);
    let slow = check(&listing("4X 53.125 Gbps Active", " Could be 106.25 Gbps"));
    assert_eq!(slow.places(Kind::SlowLink), ["h1 port 1 to h2 port 1: 4xHDR, not 4xNDR"]);
}

#[test]
fn the_dump_of_a_partial_discovery_gives_the_findings_of_the_live_fabric() {
    for silent in ["spine2", "leaf3", "node08"] {
        let lab = Lab::up();
        let node = lab.node(silent);
        lab.sim().set_silent(node, true);
        let live = lab.check();
        assert_eq!(live.problems(), [Kind::UnseenNode]);
        assert_eq!(saved(&live.fabric).findings, live.findings, "{silent}");
    }
}

#[test]
fn a_timeout_without_a_place_is_an_error_and_blames_no_cable() {
    let (whole, line) = (
        tree(),
        "src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1,4,2 Attr 0x11:0) bad status 110\n",
    );
    let lacking = whole.without_cables([whole.find_port("leaf1[4]").unwrap().id()]);
    let survey =
        Survey::from(read(format!("{line}{}", lacking.ibnetdiscover()).as_bytes()).unwrap());
    assert!(survey.inspection().skipped().contains(&Skipped::CablingAndRoutes));
    assert_eq!(judge(survey).problems(), [Kind::PartialFabric]);
}

#[test]
fn a_link_whose_ends_offer_no_more_is_slow_both_live_and_saved() {
    let whole = tree();
    let mut builder = whole.to_builder();
    builder.set_rate(whole.find_port("node05").unwrap().key(), "4xEDR".parse().ok()).unwrap();
    let lab = Lab::new(&builder.build().unwrap());
    lab.sweep();
    let (live, place) = (lab.check(), ["leaf2 port 2 to node05 port 1: 4xEDR, not 4xHDR"]);
    assert_eq!(live.all_places(Kind::SlowLink), place);
    assert_eq!(saved(&live.fabric).all_places(Kind::SlowLink), place);
}

#[test]
fn no_finding_names_a_rate_or_a_model_that_the_file_lacks() {
    let dump = tree()
        .without_cables([tree().find_port("leaf1[4]").unwrap().id()])
        .ibnetdiscover()
        .to_string();
    let edges = "# hosts: 4\n# hosts top: 0\na top\nb top\n";
    for text in [&dump.replace(" 4xHDR", ""), edges] {
        assert!(check(text).all_places(Kind::Oversubscribed).iter().all(|it| !it.contains("Gb/s")));
        assert!(!check(text).all_places(Kind::Oversubscribed).is_empty());
    }
    let unmodelled: Vec<_> = dump.lines().filter(|line| !line.starts_with("devid")).collect();
    let slow =
        unmodelled.join("\n").replace("\"node05 hca0\" lid 0 4xHDR", "\"node05 hca0\" lid 0 4xEDR");
    assert!(!check(&slow).get(Kind::SlowLink).cause.contains("model"));
}

#[test]
fn a_cable_between_two_ports_of_a_switch_is_named_once() {
    let lone =
        "Switch 8 \"sw\"\n[1] \"a\"[1]\n[5] \"sw\"[6]\n[6] \"sw\"[5]\nCa 1 \"a\"\n[1] \"sw\"[1]\n";
    let found = check(lone);
    assert_eq!(
        (found.problems(), found.places(Kind::LoopedCable)),
        (vec![Kind::LoopedCable], vec!["sw port 5 to sw port 6".into()])
    );
}

#[test]
fn local_ports_outside_the_fabric_are_named() {
    let fabric = tree();
    let own = |name: &str, guid, state| {
        OwnPort::new(NodeLabel::new(guid, name).port(PortNum::new(1)), guid, state)
    };
    let ports = [
        own("mlx5_0", fabric.find_port("node01").unwrap().guid(), PortState::Active),
        own("mlx5_1", Guid::new(1), PortState::Init),
        own("mlx5_2", Guid::new(2), PortState::Active),
        own("mlx5_3", Guid::new(3), PortState::Down),
    ];
    let findings = Inspection::new(&fabric).with_own_ports(&ports).findings();
    let named = findings.iter().filter(|it| it.kind == Kind::OtherSubnet);
    let named =
        named.flat_map(|it| it.places.iter().map(|place| (it.severity, &*place.at.description)));
    assert_eq!(Vec::from_iter(named), [(Severity::Warning, "mlx5_1"), (Severity::Note, "mlx5_2")]);
}

#[test]
fn a_dump_that_was_cut_short_is_not_made_whole_by_writing_it_again() {
    let dump = tree().ibnetdiscover().to_string();
    let cut = check(&dump[..dump.len() / 2]);
    assert_eq!(
        (cut.problems(), saved(&cut.fabric).problems()),
        (vec![Kind::DamagedFile], vec![Kind::DamagedFile])
    );
}

#[test]
fn no_damage_to_a_run_causes_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for ending in ["db_csv", "net_dump", "lst"] {
        let whole = std::fs::read(format!("{RUN}/ibdiagnet2.{ending}")).unwrap();
        for _ in 0..250 {
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..6) {
                let (at, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
                match random.u8(..3) {
                    0 => bytes[at] = bytes[from],
                    1 => bytes.insert(at, b'9'),
                    _ => _ = bytes.remove(at),
                }
            }
            let Ok(parsed) = read(&bytes) else { continue };
            let findings = Survey::from(parsed).inspection().findings();
            assert!(findings.iter().all(|it| !it.cause.contains(char::is_control)));
        }
    }
}
