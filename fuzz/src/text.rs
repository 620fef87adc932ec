//! Any bytes as each kind of file that people write. The first byte, a letter, says which kind.
//!
//! What is read is then used, and what can be written must read back the same.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::LazyLock;

use ibfab_flow::Matrix;
use ibfab_route::check::Checker;
use ibfab_route::format::{FileError, SavedTables, read_sl_to_vl_tables};
use ibfab_route::{NodeList, Router};
use ibfab_sa::{Administrator, Config, Partitions, PrefixRoutes, Qos, QosPolicy};
use ibfab_scan::Subnet;
use ibfab_scan::counters::Sample;
use ibfab_sim::Simulator;
use ibfab_sm::Store;
use ibfab_sm::opensm::{Key, Options};
use ibfab_text::decode;
use ibfab_topo::{
    Baseline, Cluster, Comparison, HostList, LidCache, LidPolicy, NodeNames, PlanReader,
};
use tempfile::TempDir;

use crate::subnet::{FABRIC, scan};
use crate::{address, assert_is_one_line};

/// Tries one input.
pub fn run(input: &[u8]) {
    let Some((kind, file)) = input.split_first() else { return };
    match kind {
        b'a' => address::check(&decode(file)),
        b'c' => _ = accepted(Matrix::parse(file, &FABRIC)),
        b'd' => {
            review(&Options::new().with_key("drain_file", save("drains", file).to_str().unwrap()))
        }
        b'f' => use_tables(SavedTables::from_reader(file, "tables")),
        b'i' => ibdiagnet_companions(file),
        b'h' => host_list(file),
        b'k' => key_cache(file),
        b'l' => lid_cache(file),
        b'm' => name_map(file),
        b'n' => node_list(file),
        b'o' => configuration(file),
        b'p' => administer(Partitions::parse(file), |config, it| config.partitions = it),
        b'q' => administer(QosPolicy::parse(file), |config, it| {
            config.qos.insert(Qos::default()).policy = it;
        }),
        b'r' => administer(PrefixRoutes::parse(file), |config, it| config.prefix_routes = it),
        b's' => path_sls(file),
        b't' => topology(file),
        b'v' => sl_to_vl_tables(file),
        b'w' => plan(file),
        b'x' => _ = Simulator::new(&FABRIC, Default::default()).control(&decode(file)),
        _ => {}
    }
}

fn accepted<T>(result: Result<T, impl Display>) -> Option<T> {
    result.map_err(assert_is_one_line).ok()
}

/// For the readers that take only a path.
fn save(name: &str, contents: &[u8]) -> PathBuf {
    thread_local!(static FOLDER: TempDir = TempDir::new().unwrap());
    let path = FOLDER.with(|folder| folder.path().join(name));
    std::fs::write(&path, contents).unwrap();
    path
}

fn topology(file: &[u8]) {
    let Some(parsed) = accepted(ibfab_topo::read(file)) else { return };
    parsed.warnings.iter().for_each(assert_is_one_line);
    let written = parsed.fabric.ibnetdiscover().to_string();
    let again = ibfab_topo::read(written.as_bytes()).unwrap().fabric;
    assert!(again.nodes().map(|it| it.guid()).eq(parsed.fabric.nodes().map(|it| it.guid())));
    assert_eq!(again.cables().count(), parsed.fabric.cables().count());
    Sample::saved(&parsed.facts);
}

/// The input stands for each of the files that lie beside a topology.
fn ibdiagnet_companions(file: &[u8]) {
    ["run.sm", "run.pkey", "run.pm", "run.net_dump"]
        .into_iter()
        .for_each(|name| _ = save(name, file));
    let list = save("run.lst", include_bytes!("../../examples/fabrics/ibdiagnet2/ibdiagnet2.lst"));
    let parsed = ibfab_topo::open(list.parent().unwrap()).map_err(assert_is_one_line);
    parsed.iter().flat_map(|it| &it.warnings).for_each(assert_is_one_line);
}

/// Either of the two is the other's plan, and nothing differs from itself.
fn plan(file: &[u8]) {
    let Some(parsed) = accepted(PlanReader::new().with_fabric(&FABRIC).read(file)) else { return };
    parsed.warnings.iter().for_each(assert_is_one_line);
    for (plan, built) in [(&parsed.fabric, &*FABRIC), (&*FABRIC, &parsed.fabric)] {
        let comparison = Comparison::new(plan, built, Baseline::Plan);
        comparison.changes().iter().for_each(assert_is_one_line);
        comparison.work_order().iter().for_each(assert_is_one_line);
    }
    assert_eq!(ibfab_topo::diff(&parsed.fabric, &parsed.fabric, Baseline::Dump), []);
}

fn host_list(file: &[u8]) {
    let Some(list) = accepted(HostList::read(file)) else { return };
    Cluster::new(&FABRIC).find_hosts(&list);
    // A device's name after a host's names one adapter, so such a list reads back as another.
    let text = list.to_string();
    if text.chars().all(|it| it.is_ascii_digit() || "node[],-".contains(it)) {
        assert_eq!(text.parse(), Ok(list));
    }
}

fn name_map(file: &[u8]) {
    let ((names, warnings), mut fabric) = (NodeNames::parse(file), FABRIC.clone());
    warnings.iter().for_each(assert_is_one_line);
    names.apply(&mut fabric);
    fabric.nodes().for_each(assert_is_one_line);
}

fn lid_cache(file: &[u8]) {
    let (mut cache, warnings) = LidCache::parse(file);
    warnings.iter().for_each(assert_is_one_line);
    assert_eq!(LidCache::parse(cache.to_string().as_bytes()), (cache.clone(), Vec::new()));
    accepted(LidPolicy::new().assign(&mut FABRIC.clone(), &mut cache));
}

fn key_cache(file: &[u8]) {
    save("guid2mkey.earlier", file);
    let (saved, warnings) = Store::new(save("guid2mkey", file).parent().unwrap()).load();
    warnings.iter().for_each(assert_is_one_line);
    saved.keys.keyring(Default::default());
}

fn use_tables(read: Result<SavedTables, FileError>) {
    let Some(saved) = accepted(read) else { return };
    Checker::new(&FABRIC, &saved.routes_by_guid(&FABRIC)).safety();
}

fn path_sls(file: &[u8]) {
    save("opensm-lfts.dump", &include_bytes!("../seeds/text/tables")[1..]);
    use_tables(SavedTables::read(save("psl", file).parent().unwrap()));
}

fn sl_to_vl_tables(file: &[u8]) {
    let Some(tables) = accepted(read_sl_to_vl_tables(save("slvl", file), &FABRIC)) else { return };
    let routes = Router::new().route(&FABRIC).unwrap().with_sl_to_vl_tables(tables);
    Checker::new(&FABRIC, &routes).safety();
}

fn node_list(file: &[u8]) {
    let list = NodeList::parse(file);
    let router = Router::new()
        .with_roots(list.clone())
        .with_compute_nodes(list.clone())
        .with_host_order(list);
    if let Some(routes) = accepted(router.route(&FABRIC)) {
        routes.warnings().iter().for_each(assert_is_one_line);
    }
}

/// Every file that the configuration names is replaced by itself, so that no other is opened.
fn configuration(file: &[u8]) {
    let (path, text) = (save("opensm.conf", file), decode(file).to_ascii_lowercase());
    let mut options = Options::new();
    for key in Key::all().map(Key::name).filter(|it| it.contains("_file") && text.contains(it)) {
        options = options.with_key(key, path.to_str().unwrap());
    }
    review(&options.with_file(path));
}

fn review(options: &Options) {
    if let Some(review) = accepted(options.review()) {
        review.findings().iter().for_each(assert_is_one_line);
        _ = review.into_settings();
    }
}

fn administer<T>(parsed: Result<T, impl Display>, install: impl FnOnce(&mut Config, T)) {
    static SUBNET: LazyLock<Subnet> = LazyLock::new(|| scan(&FABRIC));
    let (Some(parsed), mut config) = (accepted(parsed), Config::default()) else { return };
    install(&mut config, parsed);
    accepted(config.check_lanes(2));
    let mut administrator = Administrator::new(config);
    administrator.update(&SUBNET, None);
    std::iter::from_fn(|| administrator.poll_event()).for_each(assert_is_one_line);
}
