//! Scans that are kept to a part of the subnet.

use std::collections::BTreeSet;

use ibfab_mad::Limits;
use ibfab_scan::{Bounds, Subnet, discover_within};
use ibfab_sim::{Noise, Options, SharedSimulator, Simulator};
use ibfab_topo::{Fabric, Generator, Node, Shape};
use ibfab_wire::Guid;

fn scan(plan: &Fabric, seed: u64, bounds: Bounds) -> Subnet {
    let mut simulator = Simulator::new(plan, Options::default().with_seed(seed));
    simulator.set_noise(Noise::default().with_loss(0.03));
    let mut port = SharedSimulator::new(simulator).default_port().unwrap();
    let subnet = discover_within(&mut port, Limits::default(), bounds).unwrap();
    assert_eq!(subnet.problems().count(), 0);
    subnet
}

fn guids(subnet: &Subnet) -> BTreeSet<Guid> {
    subnet.devices().map(|(_, device)| device.guid()).collect()
}

#[test]
fn a_limit_on_hops_finds_just_the_nodes_within_it_and_their_cables_inward() {
    let plan =
        Generator::new(Shape::KAry { radix: 4 }).with_shuffled_ports(true).generate().unwrap();
    let mut within = BTreeSet::from([plan.host_ports().next().unwrap().node().guid()]);
    let mut cables = 0;
    for hops in 0..8 {
        let subnet = scan(&plan, hops.into(), Bounds::default().with_hops(hops));
        assert_eq!((guids(&subnet), subnet.links().count()), (within.clone(), cables), "{hops}");

        let is_inside = |node: Node<'_>| within.contains(&node.guid());
        let reached = plan
            .cables()
            .map(|it| it.ends())
            .filter(|it| it.iter().any(|end| is_inside(end.node())));
        let reached: Vec<_> = reached.collect();
        cables = reached.len();
        within.extend(reached.into_iter().flatten().map(|end| end.node().guid()));
    }
    assert_eq!(within.len(), plan.node_count());
}

#[test]
fn a_rule_sees_the_description_and_keeps_the_scan_from_what_lies_behind() {
    let shape = Shape::LeafSpine { leaves: 3, spines: 2, hosts_per_leaf: 2, cables_per_pair: 1 };
    let plan = Generator::new(shape).generate().unwrap();
    for seed in 0..20 {
        let not_leaf3 =
            Bounds::default().with_ports(|it, exit| it[exit.device].description() != "leaf3");
        let subnet = scan(&plan, seed, not_leaf3);
        let missing = plan.nodes().filter(|node| !guids(&subnet).contains(&node.guid()));
        assert!(missing.map(Node::description).eq(["node5 hca0", "node6 hca0"]));
        assert_eq!(subnet.links().count(), plan.cables().count() - 2);
    }
}
