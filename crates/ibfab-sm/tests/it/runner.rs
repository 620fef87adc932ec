//! The driver, with real threads and real files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread;

use ibfab_mad::Transport;
use ibfab_sim::SharedSimulator;
use ibfab_sm::{Config, Event, Mode, Runner, Store, SweepReport};
use ibfab_topo::{Fabric, FabricBuilder, NodeSpec};
use ibfab_wire::smp::CapabilityMask;
use ibfab_wire::{Guid, MKey, PortNum};

use crate::lab::{millis, secs, small_tree};

/// Sweeps a fabric that has just been powered on. Returns the warnings too.
fn sweep(folder: &Path, config: Config) -> (SweepReport, Vec<String>, SharedSimulator) {
    sweep_fabric(&small_tree(), folder, config)
}

fn sweep_fabric(
    fabric: &Fabric,
    folder: &Path,
    config: Config,
) -> (SweepReport, Vec<String>, SharedSimulator) {
    let simulator = SharedSimulator::power_on(fabric);
    let port = simulator.default_port().unwrap();
    let mut runner = Runner::with_store(port, Mode::Once, config, Store::new(folder)).unwrap();
    let mut warnings = Vec::new();
    let report = runner.finish(|event| {
        if let Event::Warning(warning) = event {
            warnings.push(warning.to_string());
        }
    });
    (report.unwrap(), warnings, simulator)
}

#[test]
fn a_damaged_cache_is_used_as_far_as_it_goes_and_set_aside() {
    let (folder, fabric) = (tempfile::tempdir().unwrap(), small_tree());
    let host = fabric.host_ports().next().unwrap();
    let cache = format!("{} 0x0077 0x0077\n\nnonsense\n", host.guid());
    fs::write(folder.path().join("guid2lid"), &cache).unwrap();

    let (report, warnings, simulator) = sweep(folder.path(), Config::default());
    assert!(report.is_up() && warnings[0].contains("guid2lid: line 3"), "{warnings:?}");
    assert_eq!(simulator.lock().port_info(host.id()).lid().get(), 0x77);
    assert_eq!(fs::read_to_string(folder.path().join("guid2lid.damaged")).unwrap(), cache);
    let (saved, warnings) = Store::new(folder.path()).load();
    assert_eq!((saved.lids.len(), warnings), (18, vec![]));
}

#[test]
fn an_unwritable_cache_is_a_warning() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (report, warnings, _) = sweep(&file.path().join("cache"), Config::default());
    assert!(report.is_up());
    assert!(warnings.last().unwrap().contains("may get new LIDs"), "{warnings:?}");
}

#[test]
fn keys_are_for_their_owners_eyes_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("guid2mkey");
    fs::write(&path, "").unwrap();
    let mut config = Config::default();
    config.protection.m_key = MKey::new(0xabc);
    sweep(folder.path(), config);
    assert_eq!(fs::read_to_string(&path).unwrap().matches(" 0x0000000000000abc\n\n").count(), 18);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn lids_are_saved_once_the_cache_can_be_written_again() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    fs::write(&cache, "in the way").unwrap();
    let simulator = SharedSimulator::power_on(&small_tree());
    let (port, store) = (simulator.default_port().unwrap(), Store::new(&cache));
    let mut runner =
        Runner::with_store(port, Mode::Once, Config::default(), store.clone()).unwrap();
    runner.finish(drop).unwrap();

    fs::remove_file(&cache).unwrap();
    let mut sizes =
        (0..200).map(|_| store.load().0.lids.len()).inspect(|_| thread::sleep(millis(50)));
    assert!(sizes.any(|size| size == 18));
}

#[test]
fn a_borrowed_port_shows_no_manager_once_its_runner_is_dropped() {
    let fabric = small_tree();
    let (simulator, host) =
        (SharedSimulator::power_on(&fabric), fabric.host_ports().next().unwrap());
    let mut port = simulator.port(host.id());
    let is_sm =
        || simulator.lock().port_info(host.id()).capability_mask().contains(CapabilityMask::IS_SM);
    let runner = Runner::new(&mut port, Mode::Daemon, Config::default()).unwrap();
    assert!(is_sm());
    drop(runner);
    assert!(!is_sm());
}

/// Two hosts on a switch, whose GUIDs begin at `first`.
fn tiny_subnet(first: u64) -> Fabric {
    let mut builder = FabricBuilder::new();
    let switch = builder.add_node(NodeSpec::switch(Guid::new(first), 2));
    for number in [1, 2] {
        let host =
            builder.add_node(NodeSpec::adapter(Guid::new(first + 16 * u64::from(number)), 1));
        builder.connect((host, PortNum::new(1)), (switch, PortNum::new(number)), None).unwrap();
    }
    builder.build().unwrap()
}

#[test]
fn two_subnets_that_share_a_cache_keep_their_own_lids_keys_and_policy() {
    let folder = tempfile::tempdir().unwrap();
    let subnets = [(tiny_subnet(0x100), MKey::new(0xa)), (tiny_subnet(0x200), MKey::new(0xb))];
    let held = |fabric: &Fabric, config| {
        let (report, warnings, simulator) = sweep_fabric(fabric, folder.path(), config);
        assert!(report.is_up() && warnings.is_empty(), "{warnings:?}");
        let info = |port: ibfab_topo::Port<'_>| simulator.lock().port_info(port.id());
        fabric.end_ports().map(info).map(|it| (it.lid(), it.m_key())).collect::<Vec<_>>()
    };
    let first =
        subnets.each_ref().map(|(fabric, key)| held(fabric, Config::default().with_m_key(*key)));
    assert_eq!(first.each_ref().map(|ports| ports[0].1), subnets.each_ref().map(|it| it.1));
    assert_eq!(subnets.each_ref().map(|(fabric, _)| held(fabric, Config::default())), first);

    for (fabric, key) in &subnets {
        let port = fabric.host_ports().next().unwrap().guid();
        let (saved, _) = Store::new(folder.path()).for_port(port).load();
        assert!(fabric.end_ports().all(|port| saved.lids.get(port.guid()).is_some()));
        let keys = fs::read_to_string(folder.path().join("guid2mkey")).unwrap();
        assert_eq!(keys.matches(&format!(" {:#018x}", key.get())).count(), 3);
    }
}

#[test]
fn a_waker_ends_the_wait_for_an_event() {
    let port = SharedSimulator::power_on(&small_tree()).default_port().unwrap();
    let mut runner = Runner::new(port, Mode::Daemon, Config::default()).unwrap();
    while !matches!(runner.next_event(secs(60)).unwrap(), Some(Event::Swept(_))) {}
    while runner.next_event(millis(10)).unwrap().is_some() {}
    let before = runner.transport().now();
    runner.waker().wake();
    assert_eq!(runner.next_event(secs(86_400)).unwrap(), None);
    assert!(runner.transport().now() - before < secs(3600), "it did not wait out its timeout");
}
