use ibfab_topo::Shape;

use super::*;
use crate::Router;
use crate::check::Checker;
use crate::testing::fabric;

const RANDOM: Shape = Shape::Random { switches: 24, degree: 6, hosts_per_switch: 3 };

#[test]
fn escape_routes_leave_no_route_that_turns_backwards_on_its_vl() {
    let (fabric, router) = (fabric(RANDOM, 0.1, 1), Router::new().with_vls(2));
    let job = router.job(&fabric).unwrap();
    let network = Network::new(&job).unwrap();
    let mut plan = negotiate::negotiate(&network).unwrap();
    escape::resolve_conflicts(&network, &mut plan).unwrap();
    for bundle in plan.bundles.iter().flatten() {
        for source in network.graph.switches() {
            let order = &plan.vls.orders[usize::from(plan.vls.between(source, bundle.tree.root()))];
            assert!(bundle.tree.contains(source));
            assert!(bundle.tree.turns(source).all(|(link, onward)| order.allows(link, onward)));
        }
    }
}

#[test]
fn the_short_cuts_for_large_fabrics_cost_no_safety_and_little_balance() {
    let shape = Shape::Dragonfly { switches_per_group: 4, global_cables: 2, hosts_per_switch: 2 };
    let (fabric, router) = (fabric(shape, 0.0, 1), Router::new());
    let job = router.job(&fabric).unwrap();
    let [thorough, short] = [false, true].map(|is_large| {
        let mut network = Network::new(&job).unwrap();
        network.is_large = is_large;
        let routes = fresh_plan(&network).unwrap().into_routes(&network);
        let checker = Checker::new(&fabric, &routes);
        assert!(checker.safety().is_flawless());
        checker.loads().worst() as f64
    });
    assert!(short <= 1.2 * thorough, "{thorough} became {short}");
}

#[test]
fn a_large_whole_grid_takes_its_axes_in_order_without_a_credit_loop() {
    let shape = Shape::Torus { dimensions: vec![7, 7, 6], hosts_per_switch: 1 };
    let (fabric, router) = (fabric(shape, 0.0, 1), Router::new());
    let job = router.job(&fabric).unwrap();
    let network = Network::new(&job).unwrap();
    let routes = grid::in_axis_order(&network).unwrap().into_routes(&network);
    let checker = Checker::new(&fabric, &routes);
    assert!(checker.safety().is_flawless());
    assert!(checker.loads().worst() as f64 <= 2.0 * checker.loads().floor());
}

#[test]
fn the_contention_of_shifts_falls_and_the_worst_load_hardly_rises() {
    let shape = Shape::Random { switches: 32, degree: 6, hosts_per_switch: 5 };
    let (fabric, router) = (fabric(shape, 0.0, 1), Router::new());
    let job = router.job(&fabric).unwrap();
    let network = Network::new(&job).unwrap();
    let order: Vec<_> = job.graph().hosts().iter().map(|host| host.id).collect();
    let figures = |reduces: bool| {
        let mut plan = negotiate::negotiate(&network).unwrap();
        escape::resolve_conflicts(&network, &mut plan).unwrap();
        balance::split_and_balance(&network, &mut plan).unwrap();
        if reduces {
            shift_contention::reduce_contention(&network, &mut plan).unwrap();
        }
        let (worst, routes) = (plan.worst_load(&network), plan.into_routes(&network));
        (worst, Checker::new(&fabric, &routes).shift_contention(&order).unwrap())
    };
    let (before, after) = (figures(false), figures(true));
    assert!(after.0 <= before.0.max(1.34) && after.1 < before.1, "{before:?} became {after:?}");
}

#[test]
fn spare_vls_lower_the_contention_of_shifts_on_a_dragonfly() {
    let shape = Shape::Dragonfly { switches_per_group: 4, global_cables: 2, hosts_per_switch: 3 };
    let (fabric, router) = (fabric(shape, 0.0, 1), Router::new().with_vls(8));
    let job = router.job(&fabric).unwrap();
    let network = Network::new(&job).unwrap();
    let order: Vec<_> = job.graph().hosts().iter().map(|host| host.id).collect();
    let mut plan = negotiate::negotiate(&network).unwrap();
    escape::resolve_conflicts(&network, &mut plan).unwrap();
    balance::split_and_balance(&network, &mut plan).unwrap();
    let improved = shift_contention::ShiftOptimiser::new(&network, &plan)
        .unwrap()
        .on_other_vls(&plan)
        .unwrap()
        .unwrap();
    let [before, after] = [plan, improved].map(|plan| {
        let routes = plan.into_routes(&network);
        let checker = Checker::new(&fabric, &routes);
        assert!(checker.safety().is_flawless());
        checker.shift_contention(&order).unwrap()
    });
    assert!(after < 0.96 * before, "{before} became {after}");
}
