//! Algorithms and data structures that work on any switch graph, shared by the engines, the checker
//! and the multicast planner.
//!
//! A *turn* is a pair of links that a route takes one after the other. Packets that hold buffers of
//! the first link wait for buffers of the second. The links and turns of a set of routes form its
//! channel dependency graph (CDG). The routes are free of credit loops, and so cannot deadlock,
//! exactly when the CDG has no cycle: that is, when the links can be put in an order that every
//! route follows.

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
pub(crate) use reachability::{Reachability, RouteOutcome};
pub(crate) use route_tree::RouteTree;
pub(crate) use shifts::Shifts;
pub(crate) use spanning_tree::SpanningTree;
pub(crate) use turns::TurnIndex;
pub(crate) use union_find::DisjointSets;
