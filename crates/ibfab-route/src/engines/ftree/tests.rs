use super::lft_column::LftColumn;
use super::*;
use crate::SwitchGraph;
use crate::fat_tree::levels::Levels;
use crate::fat_tree::planes;
use crate::testing::{ISLANDS, K6, graph};

fn tree(graph: &SwitchGraph) -> Tree<'_> {
    let levels = Levels::find(graph, &[], Vec::new());
    Tree::new(levels, |levels, shape| {
        UpDownOrder::new(levels, &shape.stranded, &Preference::default())
    })
    .unwrap()
}

#[test]
fn the_order_of_a_damaged_tree_spans_it_and_forbids_none_of_its_routes() {
    for seed in 0..20 {
        let graph = graph(K6, 0.05, seed);
        let tree = tree(&graph);
        assert!(tree.order.spans(&graph), "seed {seed}");
        let needs_detours = tree.shape.stranded.iter().any(|&hosts| hosts > 0);
        assert!(needs_detours || tree.order.allows_all_tree_routes(&tree.levels), "seed {seed}");
    }
}

#[test]
fn the_bound_of_islands_is_set_by_the_cables_between_them() {
    let graph = graph(ISLANDS, 0.0, 1);
    let tree = tree(&graph);
    assert_eq!(tree.parts.bound(), 12.0 * 24.0 / 4.0);
    assert!(tree.parts.are_several() && tree.shape.is_joined_at_the_top());
}

#[test]
fn planes_follow_the_cables_and_not_the_ports() {
    let graph = graph(K6, 0.0, 1);
    let tree = tree(&graph);
    let planes = planes::planes(&tree.levels);
    assert!(planes::are_plain(&tree.levels, &planes));
    for core in graph.switches().filter(|&switch| tree.levels.is_top(switch)) {
        let mut numbers: Vec<_> =
            graph.neighbours(core).map(|spine| planes[spine].number).collect();
        numbers.dedup();
        assert_eq!((numbers.len(), planes[core].stride), (1, 9));
    }
}

#[test]
fn an_empty_column_is_completed_with_no_early_link_after_a_late_one() {
    for (shape, seed) in [K6, ISLANDS].into_iter().cycle().zip(0..10) {
        let graph = graph(shape, 0.1, seed);
        let tree = tree(&graph);
        let mut column = LftColumn::new(&graph, tree.rule());
        for target in graph.switches() {
            column.aim(target);
            column.complete(|_| 0);
            for switch in graph.switches().filter(|&switch| switch != target) {
                let link = column.exits[switch] as usize;
                assert!(column.may_join(link, graph.links()[link].to), "seed {seed}");
            }
        }
    }
}
