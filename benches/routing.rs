//! Routing by engine, shape, size and number of threads; and checking, repair and multicast.

use std::io;
use std::sync::Arc;
use std::thread::available_parallelism;

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use ibfab::route::check::Checker;
use ibfab::route::format::Dump;
use ibfab::route::multicast::Planner;
use ibfab::route::{Balance, LiveRouter, Router};
use ibfab::topo::{Director, Fabric, Generator, LidCache, LidPolicy, Pod, Shape};
use ibfab::wire::{Lid, Sl};
use rayon::ThreadPoolBuilder;

const DRAGONFLY: Shape =
    Shape::Dragonfly { switches_per_group: 8, global_cables: 4, hosts_per_switch: 4 };

fn fabric(shape: Shape, cut: f64) -> Fabric {
    let mut fabric =
        Generator::new(shape).with_cut(cut).with_shuffled_guids(true).generate().unwrap();
    LidPolicy::new().assign(&mut fabric, &mut LidCache::new()).unwrap();
    fabric
}

fn tree(radix: usize, cut: f64) -> Fabric {
    fabric(Shape::KAry { radix }, cut)
}

fn route(criterion: &mut Criterion, name: &str, router: &Router, fabric: &Fabric) {
    criterion.bench_function(&format!("routing/{name}"), |bencher| {
        bencher.iter(|| router.route(fabric).unwrap());
    });
}

fn engines(criterion: &mut Criterion) {
    let fabric = tree(16, 0.02);
    let router = Router::new();
    let job = router.job(&fabric).unwrap();
    for name in Router::engine_names() {
        let engine = Router::built_in_engine(&name).unwrap();
        // Some engines need a torus, several VLs or a file.
        if engine.route(&job).is_err() {
            continue;
        }
        criterion.bench_function(&format!("routing/engine/{name}"), |bencher| {
            bencher.iter(|| engine.route(&job).unwrap());
        });
    }
}

fn shapes(criterion: &mut Criterion) {
    let shapes = [
        ("torus", Shape::Torus { dimensions: vec![6; 3], hosts_per_switch: 4 }),
        ("hyperx", Shape::HyperX { dimensions: vec![12, 8], hosts_per_switch: 7 }),
        ("dragonfly", DRAGONFLY),
        ("random", Shape::Random { switches: 128, degree: 12, hosts_per_switch: 8 }),
    ];
    for (name, shape) in shapes {
        let fabric = fabric(shape, 0.0);
        for vls in [1, 8] {
            route(
                criterion,
                &format!("shape/{name}/{vls}vl"),
                &Router::new().with_vls(vls),
                &fabric,
            );
        }
    }
}

fn sites(criterion: &mut Criterion) {
    let pod =
        |leaves, spines, hosts_per_leaf| Pod { leaves, spines, hosts_per_leaf, cables_per_pair: 1 };
    let director = Director { cards: 100, storage_cards: 2, spines: 9, cables_per_pair: 2 };
    let leaves = [vec![16; 15], vec![6]].concat();
    let shapes = [
        (
            "directors",
            Shape::Directors { pods: 1, pod: pod(200, 0, 18), uplinks: 18, directors: 2, director },
            0.0,
        ),
        ("pods", Shape::Pods { leaves, spines: 16, hosts_per_leaf: 16, cores_per_spine: 8 }, 0.0),
        (
            "dragonfly-plus",
            Shape::Islands { islands: 33, island: pod(16, 16, 16), cables_per_pair: 8 },
            0.0,
        ),
        ("k56-cut", Shape::KAry { radix: 56 }, 0.01),
        ("torus-12", Shape::Torus { dimensions: vec![12; 3], hosts_per_switch: 1 }, 0.0),
    ];
    for (name, shape, cut) in shapes {
        route(criterion, &format!("large/{name}"), &Router::new(), &fabric(shape, cut));
    }
}

fn sizes(criterion: &mut Criterion) {
    for radix in [8, 16, 32, 56] {
        route(criterion, &format!("size/k{radix}"), &Router::new(), &tree(radix, 0.0));
    }
}

fn threads(criterion: &mut Criterion) {
    let cores = available_parallelism().map_or(1, usize::from);
    for (name, fabric) in [("k32-cut", tree(32, 0.01)), ("dragonfly", fabric(DRAGONFLY, 0.0))] {
        for threads in (0..).map(|power| 1 << power).take_while(|&threads| threads <= cores) {
            let pool = Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
            let router = Router::new().with_thread_pool(pool);
            route(criterion, &format!("threads/{name}/{threads}"), &router, &fabric);
        }
    }
}

/// What follows routing, on a tree of 8,192 hosts.
fn afterwards(criterion: &mut Criterion) {
    let (fabric, router) = (tree(32, 0.0), Router::new());
    let routes = router.route(&fabric).unwrap();
    let checker = || Checker::new(&fabric, &routes);
    let mut group = criterion.benchmark_group("routing/k32");
    group.bench_function("check/safety", |bencher| bencher.iter(|| checker().safety()));
    group.bench_function("check/loads", |bencher| bencher.iter(|| checker().loads()));
    group.bench_function("dump", |bencher| {
        bencher.iter(|| Dump::new(&fabric, &routes).write_lfts(io::sink()).unwrap());
    });

    let trunk = fabric.cables().find(|cable| cable.joins_switches());
    let damaged = fabric.without_cables(trunk.map(|cable| cable.ends()[0].id()));
    group.bench_function("repair", |bencher| {
        bencher.iter(|| router.repair(&damaged, &routes, Balance::Keep).unwrap());
    });

    let live = LiveRouter::new(router.clone(), fabric.clone()).unwrap();
    let damaged = Arc::new(damaged);
    group.bench_function("live/cut", |bencher| {
        let cut = |live: &mut LiveRouter| live.update(Arc::clone(&damaged), Balance::Keep).unwrap();
        bencher.iter_batched_ref(|| live.clone(), cut, BatchSize::PerIteration);
    });

    let planner = || Planner::new(&fabric, &routes).unwrap();
    group.bench_function("multicast/planner", |bencher| bencher.iter(planner));
    let hosts: Vec<_> = fabric.host_ports().map(|port| port.id()).collect();
    let mut planner = planner();
    group.bench_function("multicast/broadcast", |bencher| {
        bencher.iter(|| planner.plan(Lid::MIN_MULTICAST, Sl::ZERO, &hosts, None));
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = engines, shapes, sites, sizes, threads, afterwards
}
criterion_main!(benches);
