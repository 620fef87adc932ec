//! Search, paths and findings, used as a person uses them.

use ibfab_mad::{Instant, Limits, Protocol, Received};
use ibfab_report::findings::Inspection;
use ibfab_report::page::Report;
use ibfab_route::check::Checker;
use ibfab_route::{NO_ROUTE, Router, Routes};
use ibfab_scan::counters::{Reader, Sample};
use ibfab_topo::{Fabric, LidCache, LidPolicy, Port, Shape};
use ibfab_wire::mad::ClassPortInfo;
use ibfab_wire::perf::{Counter, PerfMad, PortCounters};
use ibfab_wire::{Escaped, Lmc};

use crate::browser::{Browser, ENTER};
use crate::site::{HOSTILE, generated, hostile};

pub(crate) fn routed(shape: Shape) -> (Fabric, Routes) {
    let mut fabric = generated(shape);
    LidPolicy::new().assign(&mut fabric, &mut LidCache::new()).unwrap();
    let routes = Router::new().route(&fabric).unwrap();
    (fabric, routes)
}

/// Each port that the checker's packet leaves by, as the page words it.
fn exits(fabric: &Fabric, routes: &Routes, from: Port<'_>, to: Port<'_>) -> Vec<String> {
    let trace = Checker::new(fabric, routes).trace(from.id(), to.lid().unwrap());
    let worded = |port: Port<'_>| format!("{} port {}", port.node().description(), port.number());
    trace.exits.into_iter().map(|port| worded(fabric.port(port))).collect()
}

#[test]
fn a_host_is_found_and_its_path_is_that_of_the_tables() {
    let browser = Browser::start();
    // Boxes, frames and a ring.
    for shape in [
        Shape::KAry { radix: 4 },
        Shape::KAry { radix: 12 },
        Shape::Torus { dimensions: vec![5, 5], hosts_per_switch: 2 },
    ] {
        let (fabric, routes) = routed(shape);
        browser
            .open("fabric.html#view=drawing", &Report::new(&fabric).with_routes(&routes).to_html());
        let (from, to) = (fabric.host_ports().nth(2).unwrap(), fabric.host_ports().last().unwrap());
        let name = from.node().description();

        browser.type_into("#search", &name.split(' ').next().unwrap().to_uppercase());
        assert_eq!(browser.texts("#results a"), [name]);
        browser.click("#results a");
        assert_eq!(browser.texts("#details h2, #highlight .callout"), [name, name]);

        browser.click(".path-from");
        browser.type_into("#to", &format!("{}{ENTER}", to.guid()));
        browser.wait_for("#highlight .there");
        let path_specs = [exits(&fabric, &routes, from, to), exits(&fabric, &routes, to, from)];
        assert_eq!(browser.texts("#details td:first-child"), path_specs.concat());
        let drawn = ["#highlight .there", "#highlight .back"].map(|spec| browser.texts(spec).len());
        assert_eq!(drawn, path_specs.map(|spec| spec.len()));
        assert_eq!(browser.texts(".broken:not(:empty)"), [""; 0]);
        browser.assert_no_errors();
    }
}

#[test]
fn a_broken_path_and_a_finding_lead_to_their_places() {
    let (mut fabric, routes) = routed(Shape::KAry { radix: 4 });
    let lid = |name| fabric.find_port(name).unwrap().lid().unwrap();
    let mut tables = routes.into_tables();
    tables.row_mut(fabric.find_node("leaf8").unwrap().id().index())[lid("node16").index()] =
        NO_ROUTE;
    fabric.set_lid(fabric.find_port("node07").unwrap().id(), lid("node09"), Lmc::ZERO);
    let (routes, findings) = (Routes::new(tables), Inspection::new(&fabric).findings());
    let browser = Browser::start();
    let skipped = Inspection::new(&fabric).skipped();
    let report =
        Report::new(&fabric).with_routes(&routes).with_findings(&findings).with_skipped(&skipped);
    browser.open("fabric.html#view=drawing", &report.to_html());
    assert_eq!(browser.texts("#findings .skipped")[0], "Not checked: routes (no tables).");

    browser.type_into("#from", "node01");
    browser.type_into("#to", &format!("node16{ENTER}"));
    browser.wait_for("#highlight .there");
    let lid = fabric.find_port("node16").unwrap().lid().unwrap();
    assert_eq!(browser.texts(".broken:not(:empty)"), [format!("leaf8 has no route to LID {lid}.")]);

    browser.type_into("#to", &format!("node1{ENTER}"));
    assert_eq!(browser.texts("#details h2"), ["“node1” fits 7 ports. Which is the path to?"]);

    browser.click("#findings .error summary");
    assert_eq!(browser.texts("#highlight .callout"), ["node07 hca0", "node09 hca0"]);
    browser.click("#findings .error li a");
    assert_eq!(browser.texts("#highlight .callout"), ["node07 hca0", "leaf4"]);
    browser.assert_no_errors();
}

/// Counters that are all zero, but for 250 symbol errors at the port of one host.
pub(crate) fn counters(fabric: &Fabric, noisy: Port<'_>) -> Sample {
    let (mut reader, mut mad) = (Reader::new(Limits::default()), Vec::new());
    reader.read(fabric, |_| true);
    while let Some(sent) = reader.poll_transmit(Instant::ZERO, &mut mad) {
        let (request, mut counters) = (PerfMad::parse(&mad).unwrap(), PortCounters::default());
        let errors = if Some(sent.to.lid) == noisy.lid() { 250 } else { 0 };
        let answer = match request.carries::<ClassPortInfo>() {
            true => request.response(&ClassPortInfo::default()),
            false => request.response(&*counters.set_counter(Counter::SymbolErrors, errors)),
        };
        reader.handle_mad(Instant::ZERO, Received::From(sent.to), answer.as_bytes());
    }
    reader.take_sample()
}

#[test]
fn colouring_by_errors_picks_out_the_noisy_cable() {
    let (fabric, routes) = routed(Shape::KAry { radix: 4 });
    let sample = counters(&fabric, fabric.find_port("node05").unwrap());
    let browser = Browser::start();
    browser.open(
        "fabric.html#view=drawing",
        &Report::new(&fabric).with_routes(&routes).with_counters(&sample).to_html(),
    );

    assert_eq!(browser.texts("#drawing .s5").len(), 0);
    browser.click("input[value=errors]");
    assert_eq!(browser.texts("#legend .meaning"), ["0", "250"]);
    assert_eq!(browser.texts("#drawing .s5").len(), 1);
    browser.click("#drawing .s5");
    let shown = browser.texts("#details h2, #details .broken:not(:empty)");
    assert_eq!(shown, ["node05 hca0", "SymbolErrorCounter 250"]);
    browser.assert_no_errors();
}

#[test]
fn descriptions_stay_text_in_the_page_and_the_picture() {
    let fabric = hostile();
    let report = Report::new(&fabric).with_title(HOSTILE[0]).with_planned_routes().unwrap();
    let browser = Browser::start();
    browser.open("fabric.html", &report.to_html());
    for host in fabric.end_nodes() {
        browser.type_into("#search", &format!("{}{ENTER}", host.guid()));
        let shown = format!("{} …{:06x}", Escaped(host.description()), host.guid().get());
        assert_eq!(browser.texts("#details h2"), [shown]);
    }
    for view in ["matrix", "cables", "nodes"] {
        browser.click(&format!("#views a[href='#view={view}']"));
        assert!(browser.texts("#view")[0].contains(HOSTILE[1]), "{view}");
    }
    assert_eq!(browser.texts("title, h1, img"), [HOSTILE[0]; 2]);
    browser.assert_no_errors();

    browser.open("fabric.svg", &report.to_svg());
    assert_eq!(browser.texts(".title, parsererror, script, img"), [HOSTILE[0]]);
    assert_eq!(browser.texts(".box").len(), fabric.switch_count());
}

/// Two adapters with one description, and one with two ports.
const NAMESAKES: &str = r#"
Switch 8 "S-0000000000000100" # "leaf" base port 0 lid 1 lmc 0
[1] "H-0000000000000200"[1](201)
[2] "H-0000000000000200"[2](202)
[3] "H-0000000000000300"[1](301)
[4] "H-0000000000000400"[1](401)

Ca 2 "H-0000000000000200" # "dual mlx5_0"
[1](201) "S-0000000000000100"[1] # lid 4 lmc 0
[2](202) "S-0000000000000100"[2] # lid 6 lmc 0

Ca 1 "H-0000000000000300" # "ConnectX7"
[1](301) "S-0000000000000100"[3] # lid 17 lmc 0

Ca 1 "H-0000000000000400" # "ConnectX7"
[1](401) "S-0000000000000100"[4] # lid 18 lmc 0
"#;

#[test]
fn a_name_that_fits_several_is_asked_about_and_each_port_has_its_own_lid() {
    let fabric = ibfab_topo::read(NAMESAKES.as_bytes()).unwrap().fabric;
    let page = Report::new(&fabric).with_planned_routes().unwrap().to_html();
    let browser = Browser::start();
    browser.open("fabric.html#find=connectx7", &page);
    browser.click("#search");
    browser.press(ENTER);
    assert_eq!(browser.texts("#details h2"), [""; 0]);
    let choices =
        ["ConnectX7 …000300LID 17 on leaf port 3", "ConnectX7 …000400LID 18 on leaf port 4"];
    assert_eq!(browser.texts("#results li"), choices);

    browser.open("fabric.html#from=dual&to=ConnectX7", &page);
    let choices = ["dual mlx5_0[1]", "dual mlx5_0[2]", "ConnectX7 …000300", "ConnectX7 …000400"];
    assert_eq!(browser.texts(".choices a"), choices);
    browser.click(".choices li:nth-child(2) a");
    browser.click(".choices li:nth-child(2) a");
    browser.wait_for("h2.there");
    let exits = ["dual mlx5_0 port 2", "leaf port 4", "ConnectX7 …000400 port 1", "leaf port 2"];
    assert_eq!(browser.texts("#details td:first-child"), exits);

    browser.click("circle[data-cable='1']");
    let ports = ["port 1: LID 4, 0x0000000000000201", "port 2: LID 6, 0x0000000000000202"];
    assert_eq!(browser.texts(".card .address"), ports);
    assert_eq!(browser.texts(".card.marked .address"), ports[1..]);
    assert!(browser.texts(".card.marked .peer")[0].ends_with("to leaf port 2"));
    assert_eq!(browser.texts("#tooltip"), ["dual mlx5_0 port 2\nLID 6 on leaf port 2"]);
    browser.assert_no_errors();
}
