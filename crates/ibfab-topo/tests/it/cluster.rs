use ibfab_topo::{Cluster, Fabric, Generator, NodeNames, Shape, Slot};

/// Two groups of four servers. `node3 hca1` is on port 3 of `leaf2`.
pub(crate) fn rails() -> Fabric {
    let shape =
        Shape::Rail { groups: 2, servers_per_group: 4, rails: 4, spines: 2, cables_per_pair: 2 };
    Generator::new(shape).generate().unwrap()
}

/// Exchanges the plugs in two ports.
pub(crate) fn swapped(fabric: &Fabric, one: &str, other: &str) -> Fabric {
    let mut builder = fabric.to_builder();
    let [one, other] = [one, other].map(|name| fabric.find_port(name).unwrap());
    let ends = [one, other].map(|port| builder.disconnect(port.key()).ok());
    for (port, end) in [other, one].into_iter().zip(ends) {
        end.into_iter().for_each(|end| builder.connect(port.key(), end, None).unwrap());
    }
    builder.build().unwrap()
}

pub(crate) fn without(fabric: &Fabric, names: &[&str]) -> Fabric {
    let mut builder = fabric.to_builder();
    names.iter().for_each(|name| builder.remove_node(fabric.find_node(name).unwrap().key()));
    builder.build().unwrap()
}

pub(crate) fn renamed(fabric: &Fabric, name: impl Fn(&str) -> String) -> Fabric {
    let lines = fabric.nodes().map(|it| format!("{} \"{}\"\n", it.guid(), name(it.description())));
    let mut fabric = fabric.clone();
    NodeNames::parse(lines.collect::<String>().as_bytes()).0.apply(&mut fabric);
    fabric
}

/// Each slot that is empty or on the wrong leaf, with where it belongs.
fn faults(fabric: &Fabric) -> Vec<String> {
    let cluster = Cluster::new(fabric);
    let describe = |name: &str, slot: &Slot<'_>| {
        let what = if slot.port.is_some() { "misplaced" } else { "missing" };
        let (leaf, port) =
            (slot.leaf.map(|it| it.description()), slot.socket.map(|it| it.number().get()));
        format!(
            "{name} {} {what} {}[{}]",
            slot.device.unwrap_or("?"),
            leaf.unwrap_or("?"),
            port.unwrap_or(0)
        )
    };
    let slots =
        cluster.servers().iter().flat_map(|it| it.slots().iter().map(|slot| (it.name(), slot)));
    let faulty = slots.filter(|(_, slot)| slot.port.is_none() || slot.is_misplaced());
    faulty.map(|(name, slot)| describe(name, slot)).collect()
}

#[test]
fn rails_follow_the_adapters_names_whatever_the_ports_and_guids() {
    let shape =
        Shape::Rail { groups: 3, servers_per_group: 3, rails: 11, spines: 2, cables_per_pair: 1 };
    let generator = Generator::new(shape).with_shuffled_guids(true).with_shuffled_ports(true);
    let fabric = generator.generate().unwrap();
    let cluster = Cluster::new(&fabric);
    assert_eq!((cluster.servers().len(), cluster.groups().len(), cluster.rail_count()), (9, 3, 11));
    for port in fabric.host_ports() {
        let rail = cluster.rail_of(port.peer().unwrap().node()).unwrap();
        assert_eq!(port.node().device_name().unwrap(), format!("hca{rail}"));
        assert_eq!(cluster.slot_of(port).unwrap().rail, Some(rail));
    }
    assert_eq!(faults(&fabric), [""; 0]);
}

#[test]
fn crossed_cables_belong_where_the_other_servers_have_them() {
    let crossed = swapped(&rails(), "leaf1[2]", "leaf2[2]");
    assert_eq!(
        faults(&crossed),
        ["node2 hca0 misplaced leaf1[2]", "node2 hca1 misplaced leaf2[2]"]
    );
    let strayed = swapped(&rails(), "leaf1[2]", "leaf5[3]");
    assert_eq!(
        faults(&strayed),
        ["node2 hca0 misplaced leaf1[2]", "node7 hca0 misplaced leaf5[3]"]
    );
}

#[test]
fn a_dead_card_that_renumbers_the_rest_crosses_no_rail() {
    let short = without(&rails(), &["node3 hca1"]);
    assert_eq!(faults(&short), ["node3 hca1 missing leaf2[3]"]);
    let shift =
        |it: &str| it.replace("node3 hca2", "node3 hca1").replace("node3 hca3", "node3 hca2");
    assert_eq!(faults(&renamed(&short, shift)), ["node3 ? missing leaf2[3]"]);
}

#[test]
fn a_server_with_one_cable_left_is_still_of_its_group() {
    let fabric = without(&rails(), &["node3 hca0", "node3 hca1", "node3 hca3"]);
    assert_eq!(faults(&fabric).len(), 3);
}

#[test]
fn a_group_that_has_lost_a_leaf_keeps_its_rails_numbers() {
    let fabric =
        without(&rails(), &["leaf6", "node5 hca1", "node6 hca1", "node7 hca1", "node8 hca1"]);
    let cluster = Cluster::new(&fabric);
    let names = cluster.groups()[1].leaves().iter().map(|it| it.map_or("", |it| it.description()));
    assert_eq!(names.collect::<Vec<_>>(), ["leaf5", "", "leaf7", "leaf8"]);
    assert_eq!(faults(&fabric), [""; 0]);
}

#[test]
fn unnamed_adapters_join_by_system_guid_or_by_place() {
    let blank = |it: &str| if it == "node2 hca3" { "mlx5_3".into() } else { it.to_owned() };
    let by_guid = renamed(&rails(), blank);
    let dump = by_guid.ibnetdiscover().to_string();
    let lines = dump.lines().filter(|line| !line.starts_with("sysimgguid"));
    let by_place = crate::records::read_clean(&lines.collect::<Vec<_>>().join("\n"));
    for fabric in [by_guid, by_place] {
        let cluster = Cluster::new(&fabric);
        assert_eq!(cluster.server_of(fabric.find_node("mlx5_3").unwrap()).unwrap().name(), "node2");
        assert_eq!((cluster.unnamed().len(), faults(&fabric).len()), (0, 0));
    }
}

#[test]
fn appliances_and_nameless_adapters_are_no_servers() {
    let shape = Shape::LeafSpine { leaves: 2, spines: 1, hosts_per_leaf: 3, cables_per_pair: 1 };
    let names = [
        "Mellanox Technologies Aggregation Node",
        "Skyway Gateway 1",
        "localhost HCA-1",
        "gateway mlx5_0",
        "twin HCA-1",
        "twin HCA-1",
    ];
    let name = |it: &str| match it.strip_prefix("node") {
        Some(rest) => names[rest[..1].parse::<usize>().unwrap() - 1].to_owned(),
        None => it.to_owned(),
    };
    let fabric = renamed(&Generator::new(shape).generate().unwrap(), name);
    let cluster = Cluster::new(&fabric);
    let servers: Vec<_> =
        cluster.servers().iter().map(|it| (it.name(), it.has_duplicate_names())).collect();
    assert_eq!(servers, [("gateway", false), ("twin", true)]);
    assert_eq!((cluster.unnamed().len(), cluster.rail_count()), (1, 0));
}

#[test]
fn servers_on_one_leaf_each_are_held_against_their_like() {
    let shape = Shape::LeafSpine { leaves: 4, spines: 1, hosts_per_leaf: 8, cables_per_pair: 1 };
    let name =
        |it: &str| match it.strip_prefix("node").map(|it| it[..2].parse::<usize>().unwrap() - 1) {
            Some(index) => format!("gpu{} ibp{}s0", index / 4, index % 4),
            None => it.to_owned(),
        };
    let fabric = renamed(&Generator::new(shape).generate().unwrap(), name);
    let fabric = without(&swapped(&fabric, "leaf1[1]", "leaf2[1]"), &["gpu7 ibp2s0"]);
    let expected = [
        "gpu0 ibp0s0 misplaced leaf1[0]",
        "gpu2 ibp0s0 misplaced leaf2[0]",
        "gpu7 ibp2s0 missing leaf4[0]",
    ];
    assert_eq!(faults(&fabric), expected);
    assert_eq!(Cluster::new(&fabric).rail_count(), 0);
}

#[test]
fn servers_that_have_exchanged_half_their_cables_stay_in_their_groups() {
    let shape =
        Shape::Rail { groups: 2, servers_per_group: 8, rails: 2, spines: 2, cables_per_pair: 1 };
    let fabric = swapped(&Generator::new(shape).generate().unwrap(), "leaf1[8]", "leaf3[3]");
    assert_eq!(
        faults(&fabric),
        ["node08 hca0 misplaced leaf1[8]", "node11 hca0 misplaced leaf3[3]"]
    );
}

#[test]
fn a_domain_counts_where_it_tells_hosts_apart() {
    for (pattern, first) in
        [("n.hall@.site", "n.hall1.site"), ("10.0.0.@", "10.0.0.1"), ("n@.site", "n1")]
    {
        let name = |it: &str| {
            it.strip_prefix("node")
                .map_or(it.to_owned(), |it| pattern.replace('@', &it[..1]) + &it[1..])
        };
        let fabric = renamed(&rails(), name);
        let cluster = Cluster::new(&fabric);
        assert_eq!((cluster.servers().len(), cluster.servers()[0].name()), (8, first));
        assert!(cluster.server_named(&pattern.replace('@', "2")).is_some());
    }
}
