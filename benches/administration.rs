//! How fast subnet administration answers, on a three-tier tree of 8,192 hosts.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, Throughput};
use ibfab::mad::{Address, Instant, Limits, Protocol, Received};
use ibfab::route::Router;
use ibfab::sa::{Administrator, Config};
use ibfab::sim::{Options, SharedSimulator, Simulator};
use ibfab::topo::{Fabric, Generator, Shape};
use ibfab::wire::mad::Method;
use ibfab::wire::sa::{JoinState, McMemberRecord, NodeRecord, PathRecord, Query, SaMad, SaMessage};
use ibfab::wire::{Gid, Lid, PKey};

type Request = (Lid, SaMad);

/// What Linux asks before it connects, between random hosts. So many pairs touch all of the tables.
fn path_requests(fabric: &Fabric) -> Vec<Request> {
    let (hosts, mut random) =
        (fabric.host_ports().collect::<Vec<_>>(), fastrand::Rng::with_seed(1));
    let request = |_| {
        let [source, destination] = [(); 2].map(|()| hosts[random.usize(..hosts.len())]);
        let query = Query::new()
            .with(PathRecord::SGID, Gid::link_local(source.guid()))
            .with(PathRecord::DGID, Gid::link_local(destination.guid()))
            .with(PathRecord::P_KEY, PKey::DEFAULT)
            .with(PathRecord::REVERSIBLE, true)
            .with(PathRecord::NUM_PATHS, 1);
        (source.reported_lid(), query.request(Method::Get))
    };
    (0..200_000).map(request).collect()
}

fn joins_and_leaves(fabric: &Fabric) -> Vec<Request> {
    let requests = |method| {
        fabric.host_ports().map(move |host| {
            let query = Query::new()
                .with(McMemberRecord::MGID, Gid::ipoib_broadcast(PKey::DEFAULT))
                .with(McMemberRecord::PORT_GID, Gid::link_local(host.guid()))
                .with(McMemberRecord::JOIN_STATE, JoinState::FULL);
            (host.reported_lid(), query.request(method))
        })
    };
    requests(Method::Set).chain(requests(Method::Delete)).collect()
}

/// From each request's bytes to those of its answer, which must be no refusal.
fn answer(administrator: &mut Administrator, requests: &[Request]) {
    let mut answer = Vec::new();
    for (lid, request) in requests {
        administrator.handle_mad(
            Instant::ZERO,
            Received::From(Address::general(*lid)),
            request.as_bytes(),
        );
        while administrator.poll_transmit(Instant::ZERO, &mut answer).is_none() {
            administrator.handle_timeout(administrator.poll_timeout().expect("a search"));
        }
        assert!(SaMessage::parse(black_box(&answer)).is_ok_and(|it| it.header().status().is_ok()));
    }
}

fn administration(criterion: &mut Criterion) {
    let fabric = Generator::new(Shape::KAry { radix: 32 }).generate().expect("a valid shape");
    let simulator = SharedSimulator::new(Simulator::new(&fabric, Options::default()));
    let port = || simulator.default_port().expect("a host");
    ibfab::sm::sweep_once(port(), Default::default()).expect("a sweep");
    let subnet = ibfab::scan::discover(&mut port(), Limits::default()).expect("a scan");
    let fabric = subnet.to_fabric();
    let routes = Arc::new(Router::new().route(&fabric).expect("routes"));
    let mut administrator = Administrator::new(Config::default());
    administrator.update(&subnet, Some(Arc::clone(&routes)));

    let mut group = criterion.benchmark_group("administration");
    group.sample_size(10);
    group.bench_function("take a new snapshot", |b| {
        b.iter(|| administrator.update(&subnet, Some(Arc::clone(&routes))));
    });
    let asker = Lid::MIN_UNICAST;
    let all_paths = Query::new().with(PathRecord::SLID, asker).request(Method::GetTable);
    for (name, requests) in [
        ("one path", path_requests(&fabric)),
        ("join or leave", joins_and_leaves(&fabric)),
        ("paths to every port", vec![(asker, all_paths)]),
        ("every node", vec![(asker, Query::<NodeRecord>::new().request(Method::GetTable))]),
    ] {
        group.throughput(Throughput::Elements(requests.len() as u64));
        group.bench_function(name, |b| b.iter(|| answer(&mut administrator, &requests)));
    }

    let trunk = simulator
        .lock()
        .blueprint()
        .cables()
        .find(|it| it.joins_switches())
        .map(|it| it.ends()[0].id());
    let slow = "1xSDR".parse().expect("a rate");
    simulator.lock().degrade_link(trunk.expect("a tree"), slow).expect("a cable");
    ibfab::sm::sweep_once(port(), Default::default()).expect("a sweep");
    let subnet = ibfab::scan::discover(&mut port(), Limits::default()).expect("a scan");
    administrator.update(&subnet, Some(routes));
    let requests = path_requests(&fabric);
    group.throughput(Throughput::Elements(requests.len() as u64));
    group.bench_function("one path, where a cable is slow", |b| {
        b.iter(|| answer(&mut administrator, &requests));
    });
    group.finish();
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    administration(&mut criterion);
    criterion.final_summary();
}
