//! OpenSM's keys for routing.

use ibfab_route::NodeList;

use super::When::{FileExists, On};
use super::{Key, applied, harmless, set, unsupported};
use crate::opensm::value::{NULL, Parsed, Value};

const PORT_ORDER: &str = "ports are not tried in the order that the file gives";

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    applied("routing_engine", NULL, "the engines to try in turn; auto takes the place of one that we lack",
        |it, value| {
            let names = value.0.split([',', ' ', '\t']).filter(|name| !name.is_empty());
            set(&mut it.routing.engines, names.map(str::to_owned).collect())
        }),
    applied("root_guid_file", NULL, "a file that lists the top switches; no engine needs one",
        |it, value| set(&mut it.routing.roots, node_list(value)?)),
    applied("cn_guid_file", NULL, "a file that lists the compute nodes, which get first pick of the ways through a tree",
        |it, value| set(&mut it.routing.compute_nodes, node_list(value)?)),
    applied("guid_routing_order_file", NULL, "a file that lists hosts in the order to route them",
        |it, value| set(&mut it.routing.order, node_list(value)?)),
    // It is read only once the engines are known.
    applied("lfts_file", NULL, "the tables of the file engine", |_, _| Ok(())),
    applied("nue_max_num_vls", "1", "the VLs that the nue engine may use; 0 is 8",
        |it, value| set(&mut it.routing.nue_vls, Some(value.number(0..=15)?))),
    harmless("nue_include_switches", "routes to switches are always kept free of credit loops"),
    harmless("use_ucast_cache", "routes that still work are always kept"),
    harmless("connect_roots", "every switch always gets a route to every other"),
    unsupported("io_guid_file", FileExists, "the hosts in the file are routed, but not balanced as a group of their own; list them together in guid_routing_order_file"),
    harmless("max_reverse_hops", "hosts outside the leaves always reach each other, with no credit loop"),
    harmless("quasi_ftree_indexing", "uneven trees are routed without being declared"),
    unsupported("port_profile_switch_nodes", On, "it does not change how routes to switches count in the load of a port"),
    harmless("guid_routing_order_no_scatter", "it has an effect only with scatter_ports"),
    unsupported("port_shifting", On, "ports of equal load are not rotated; auto spreads routes without it"),
    unsupported("scatter_ports", On, "ports of equal load are not chosen at random; auto spreads routes without it"),
    unsupported("avoid_throttled_links", On, "a link that runs at its lowest speed stays in the routes; drain it instead"),
    unsupported("port_prof_ignore_file", FileExists, "the ports in the file count in the balance like any other"),
    unsupported("hop_weights_file", FileExists, "every hop weighs the same; to keep traffic off a cable, drain it"),
    unsupported("port_search_ordering_file", FileExists, PORT_ORDER),
    unsupported("dimn_ports_file", FileExists, PORT_ORDER),
    unsupported("ids_guid_file", FileExists, "updn does not rank switches by the ids in the file"),
    unsupported("lid_matrix_dump_file", FileExists, "hop counts are computed, and not read from the file"),
    unsupported("torus_config", FileExists, "we lack torus-2QoS; dateline and auto route a torus without a description of it"),
    harmless("do_mesh_analysis", "lash always finds the axes of a mesh"),
    harmless("lash_start_vl", "lash always starts at VL 0"),
];

fn node_list(value: Value<'_>) -> Parsed<NodeList> {
    Ok(if value.names_a_file() {
        NodeList::parse(&value.file_bytes()?)
    } else {
        NodeList::default()
    })
}
