//! Fabrics for the tests of engines that must cope with any graph.

use fastrand::Rng;
use ibfab_text::natural_cmp;
use ibfab_topo::{Fabric, FabricBuilder, Generator, LidCache, LidPolicy, NodeSpec, PortId, Shape};
use ibfab_wire::{Guid, LinkRate, LinkSpeed, LinkWidth, Lmc, PortNum};

pub(crate) fn with_lids(mut fabric: Fabric, lmc: u8) -> Fabric {
    let policy = LidPolicy::new().with_lmc(Lmc::new(lmc).unwrap());
    policy.assign(&mut fabric, &mut LidCache::new()).unwrap();
    fabric
}

/// With ports and GUIDs in no order, so that neither gives the shape away.
pub(crate) fn shuffled(shape: Shape) -> Fabric {
    with_lids(
        Generator::new(shape)
            .with_shuffled_ports(true)
            .with_shuffled_guids(true)
            .generate()
            .unwrap(),
        0,
    )
}

pub(crate) fn torus(dimensions: &[usize]) -> Shape {
    Shape::Torus { dimensions: dimensions.to_vec(), hosts_per_switch: 2 }
}

/// One end of each cable between switches.
pub(crate) fn trunks(fabric: &Fabric) -> Vec<PortId> {
    let cables = fabric.cables().filter(|cable| cable.joins_switches());
    cables.map(|cable| cable.ends()[0].id()).collect()
}

/// Up to 14 switches, cabled anyhow: in islands, twice over, to themselves, at mixed rates, and
/// with adapters that have two ports or none cabled.
pub(crate) fn tangle(seed: u64) -> Fabric {
    const PORTS: u8 = 16;
    let (mut rng, mut builder) = (Rng::with_seed(seed), FabricBuilder::new());
    let mut guids = (1..).map(|count| Guid::new(16 * count));
    let mut free_ports = Vec::new();
    let switches = rng.usize(0..=14);
    for guid in guids.by_ref().take(switches) {
        let switch = builder.add_node(NodeSpec::switch(guid, PORTS));
        free_ports.extend((1..=PORTS).map(|number| (switch, PortNum::new(number))));
    }
    rng.shuffle(&mut free_ports);

    for _ in 0..rng.usize(0..=3 * switches) {
        let width = if rng.u8(..4) == 0 { LinkWidth::X1 } else { LinkWidth::X4 };
        let rate = Some(LinkRate::new(width, LinkSpeed::Hdr));
        builder.connect(free_ports.pop().unwrap(), free_ports.pop().unwrap(), rate).unwrap();
    }
    for guid in guids.take(rng.usize(1..=1 + 2 * switches)) {
        let host = builder.add_node(NodeSpec::adapter(guid, 2));
        for (number, far) in (1..=rng.u8(0..=2)).zip(std::iter::from_fn(|| free_ports.pop())) {
            builder.connect((host, PortNum::new(number)), far, None).unwrap();
        }
    }
    with_lids(builder.build().unwrap(), rng.u8(0..6).saturating_sub(3))
}

/// The host ports as a scheduler lists them, which owes nothing to the router's own order.
pub(crate) fn hosts_by_name(fabric: &Fabric) -> Vec<PortId> {
    let mut hosts: Vec<_> = fabric.host_ports().collect();
    hosts.sort_by(|one, other| natural_cmp(one.node().description(), other.node().description()));
    hosts.into_iter().map(|port| port.id()).collect()
}
