//! Discovery of whole fabrics, and of their changes.

use std::time::Duration;

use ibfab_mad::{Instant, Limits, Protocol, Pump, Received};
use ibfab_scan::{Obstacle, Scanner, Subnet, discover};
use ibfab_sim::{Noise, Options, SharedSimulator, Simulator};
use ibfab_topo::{Fabric, FabricBuilder, Generator, NodeSpec, PortId, Shape};
use ibfab_wire::smp::{NodeInfo, Smp};
use ibfab_wire::{Guid, LinkRate, PortNum};

fn tree() -> Fabric {
    Generator::new(Shape::KAry { radix: 4 }).with_shuffled_ports(true).generate().unwrap()
}

fn scan_from(simulator: Simulator, port: PortId) -> Subnet {
    let simulator = SharedSimulator::new(simulator);
    let subnet = discover(&mut simulator.port(port), Limits::default()).unwrap();
    let simulator = simulator.lock();
    assert_eq!((simulator.stats().sets(), simulator.violations()), (0, &[][..]));
    subnet
}

fn scan(simulator: Simulator) -> Subnet {
    let port = simulator.default_port().unwrap();
    scan_from(simulator, port)
}

fn obstacles(subnet: &Subnet) -> Vec<Obstacle> {
    subnet.problems().map(|problem| problem.obstacle).collect()
}

/// A host, and then switches in a row, with each cable at the next of `rates`.
fn chain(rates: &[&str]) -> (Fabric, PortId) {
    let mut builder = FabricBuilder::new();
    let mut last = (
        builder.add_node(NodeSpec::adapter(Guid::new(0x10), 1).with_device_id(0x1003)),
        PortNum::new(1),
    );
    for (number, rate) in (1..).zip(rates) {
        let switch =
            builder.add_node(NodeSpec::switch(Guid::new(number << 8), 2).with_device_id(0xc738));
        builder.connect(last, (switch, PortNum::new(1)), rate.parse().ok()).unwrap();
        last = (switch, PortNum::new(2));
    }
    let fabric = builder.build().unwrap();
    let host = fabric.host_ports().next().unwrap().id();
    (fabric, host)
}

#[test]
fn a_switch_that_is_reached_over_two_cables_is_not_overrun() {
    let shape = Shape::LeafSpine { leaves: 2, spines: 1, hosts_per_leaf: 3, cables_per_pair: 2 };
    let simulator = Simulator::new(&Generator::new(shape).generate().unwrap(), Options::default());
    let mut port = SharedSimulator::new(simulator).default_port().unwrap();
    let mut scanner = Scanner::new(Limits::default());
    scanner.discover();
    Pump::default().run_until(&mut port, &mut scanner, |scanner| scanner.is_idle()).unwrap();
    assert_eq!((scanner.subnet().switches().count(), scanner.totals().retries), (3, 0));
}

#[test]
fn every_port_finds_the_same_fabric_however_packets_fare() {
    let fabric = tree();
    for (seed, port) in (0..).zip(fabric.end_ports()) {
        let mut simulator = Simulator::new(&fabric, Options::default().with_seed(seed));
        simulator.set_noise(
            Noise::default()
                .with_loss(0.05)
                .with_duplication(0.1)
                .with_delay(0.1, Duration::from_millis(500)),
        );
        let subnet = scan_from(simulator, port.id());
        assert_eq!((subnet.to_fabric(), obstacles(&subnet)), (fabric.clone(), vec![]));
    }
}

#[test]
fn every_width_and_speed_is_read() {
    let rates =
        ["4xNDR", "1xSDR", "8xDDR", "12xQDR", "4xFDR10", "4xFDR", "4xEDR", "2xHDR", "4xXDR"];
    for first in 0..rates.len() {
        let (fabric, host) = chain(&rates[first..]);
        let subnet = scan_from(Simulator::new(&fabric, Options::default()), host);
        let local: LinkRate = rates[first].parse().unwrap();
        assert_eq!(
            (subnet.to_fabric(), subnet.rate(subnet.local().unwrap())),
            (fabric, Some(local))
        );
    }
}

#[test]
fn the_64th_hop_is_reported() {
    let (fabric, host) = chain(&["4xEDR"; 65]);
    let subnet = scan_from(Simulator::new(&fabric, Options::default()), host);
    assert_eq!((subnet.switches().count(), obstacles(&subnet)), (63, vec![Obstacle::TooFar]));
}

#[test]
fn a_silent_switch_is_reported_from_each_neighbour_and_walked_around() {
    let fabric = tree();
    let core = fabric.switches().find(|it| it.description().starts_with("core")).unwrap();
    let mut simulator = Simulator::new(&fabric, Options::default());
    simulator.set_silent(core.id(), true);
    let subnet = scan(simulator);
    assert_eq!((subnet.devices().count(), obstacles(&subnet)), (35, vec![Obstacle::Silent; 4]));

    let (_, neighbour) = core.links().next().unwrap();
    let problem = subnet.problems().find(|it| it.port == neighbour.label()).unwrap();
    assert_eq!(problem.route.ports().next_back(), Some(neighbour.number()));
    assert!(problem.to_string().contains(&neighbour.to_string()));
}

#[test]
fn any_two_nodes_with_one_guid_are_told_apart() {
    let fabric = tree();
    for original in fabric.nodes().step_by(3) {
        for copy in fabric.nodes().step_by(5).filter(|&it| it != original) {
            let mut simulator = Simulator::new(&fabric, Options::default());
            simulator.duplicate_guid(copy.id(), original.id());
            let subnet = scan(simulator);
            let is_duplicate = |it: &Obstacle| matches!(it, Obstacle::DuplicateGuid(_));
            assert!(obstacles(&subnet).iter().any(is_duplicate), "{copy} as {original}");
            assert!(subnet.to_fabric().node_count() < fabric.node_count());
        }
    }
}

#[test]
fn a_second_route_shares_no_cable_between_switches() {
    let subnet = scan(Simulator::new(&tree(), Options::default()));
    let far = subnet
        .end_ports()
        .map(|(place, _)| place)
        .max_by_key(|&it| subnet.hops_to(it).count())
        .unwrap();
    let [first, second] = [subnet.route_to(far), subnet.second_route_to(far)].map(Option::unwrap);
    assert_eq!((first.hop_count(), second.hop_count()), (6, 6));
    assert_ne!(first.as_bytes()[1], second.as_bytes()[1]);
}

/// The answers are drawn from so few values that they often make sense, and then contradict.
#[test]
fn a_fabric_that_answers_nonsense_causes_no_panic_and_no_endless_scan() {
    for seed in 0..300 {
        let (mut random, mut mad) = (fastrand::Rng::with_seed(seed), Vec::new());
        let (mut scanner, mut now) = (Scanner::new(Limits::default()), Instant::ZERO);
        for _ in 0..3 {
            scanner.discover();
            for step in 0.. {
                assert!(step < 200_000, "seed {seed} never rests");
                let requests = std::iter::from_fn(|| {
                    Some((scanner.poll_transmit(now, &mut mad)?.to, *Smp::parse(&mad).unwrap()))
                });
                let mut requests: Vec<_> = requests.collect();
                random.shuffle(&mut requests);
                for (from, request) in
                    requests.into_iter().filter(|(_, it)| it.tid() % 97 > seed % 40)
                {
                    let answer = nonsense(&request, &mut random);
                    scanner.handle_mad(now, Received::From(from), answer.as_bytes());
                }
                now += Duration::from_millis(100);
                scanner.handle_timeout(now);
                if scanner.is_idle() {
                    break;
                }
            }
            let subnet = scanner.subnet();
            assert_eq!(subnet.to_fabric().node_count(), subnet.devices().count());
        }
    }
}

fn nonsense(request: &Smp, random: &mut fastrand::Rng) -> Smp {
    let mut answer = request.response(&NodeInfo::default());
    answer.set_attribute_id(request.attribute_id());
    random.fill(answer.data_bytes_mut());
    if request.carries::<NodeInfo>() {
        let guid = random.u64(..8);
        let mut info = NodeInfo::default();
        info.set_node_type(ibfab_wire::NodeType::from_code(if guid.is_multiple_of(3) {
            random.u8(..5)
        } else {
            2
        }))
        .set_num_ports(random.u8(2..4))
        .set_node_guid(Guid::new(guid))
        .set_port_guid(Guid::new(guid + random.u64(..5) / 4))
        .set_local_port_num(PortNum::new(random.u8(..4)));
        answer.set_attribute(&info);
    } else {
        answer.data_bytes_mut()[32] = random.u8(1..5);
    }
    answer.set_status(ibfab_wire::mad::Status::new(if random.u8(..20) == 0 { 0x1c } else { 0 }));
    answer
}

#[test]
fn a_scan_that_saw_nothing_is_an_error() {
    let mut port = SharedSimulator::power_on(&tree()).default_port().unwrap();
    let local = port.simulator().lock().default_port().unwrap();
    let node = port.simulator().lock().blueprint().port(local).node().id();
    port.simulator().lock().set_silent(node, true);
    let error = discover(&mut port, Limits::default()).unwrap_err();
    assert!(error.downcast_ref::<ibfab_scan::LocalPortSilent>().is_some());
}
