//! Building blocks for engines that route on any graph.
//!
//! A *turn* is a pair of links that a route takes one after the other. Packets that hold buffers of
//! the first wait for buffers of the second, so a set of routes is free of credit loops exactly
//! when its turns form no cycle; that is, when the links can be put in an order that every route
//! follows.

mod cdg;
mod centres;
mod dijkstra;
mod dimensions;
mod lft_diff;
pub(crate) mod link_loads;
mod reachability;
mod route_tree;
mod shifts;
mod spanning_tree;
pub(crate) mod torus;
mod turns;
mod union_find;

pub(crate) use cdg::{AcyclicCdg, order_of_links};
pub(crate) use centres::centres;
pub(crate) use dijkstra::Dijkstra;
pub(crate) use dimensions::Dimensions;
pub(crate) use lft_diff::{changed_blocks, changed_lids, count_changes};
pub(crate) use reachability::{Fate, Tracer};
pub(crate) use route_tree::RouteTree;
pub(crate) use shifts::Shifts;
pub(crate) use spanning_tree::SpanningTree;
pub(crate) use turns::TurnIndex;
pub(crate) use union_find::DisjointSets;
