//! The built-in routing engines, and the lookup of an engine by its name.
//!
//! | Engine | Method |
//! |---|---|
//! | `auto` | `ftree` on a tree, and otherwise the general engine |
//! | `ftree` | D-mod-K within an up\*/down\* order, then balancing |
//! | `minhop`, `dor` | Shortest paths, by the least used port or in dimension order |
//! | `updn`, `dnup` | Up\*/down\* |
//! | `sssp`, `dfsssp` | Globally balanced shortest paths, and the same with VLs that break the cycles |
//! | `lash` | One shortest path for each pair of switches, layered onto VLs |
//! | `nue` | Balanced paths within an acyclic channel dependency graph (CDG) |
//! | `dateline` | Dimension order on a torus, with two VLs |
//! | `perhop` | Shortest paths with a higher VL at each hop |
//! | `file` | LFTs that were computed elsewhere |

mod auto;
mod dateline;
mod dfsssp;
mod file;
pub(crate) mod ftree;
pub(crate) mod general;
mod lash;
mod minhop;
mod nue;
mod perhop;
mod port_balancing;
mod shortest_paths;
mod sl2vl_scheme;
mod sssp;
mod updn;
mod warnings;

use std::sync::Arc;

pub(crate) use self::auto::Auto;
pub(crate) use self::ftree::FatTree;
use self::perhop::PerHop;
pub(crate) use self::warnings::Checked;
use crate::{Engine, Job, RouteError, Routes, UnknownEngine};

/// How many data VLs hardware has.
const DEFAULT_VLS: u8 = 8;

/// The names that a mistyped name is compared with. `auto` is suggested if none of them is close.
const NAMES: [&str; 12] = [
    "ftree", "minhop", "updn", "dnup", "dor", "sssp", "dfsssp", "lash", "nue", "dateline",
    "perhop", "file",
];

type RouteFn = fn(&Job<'_>) -> Result<Routes, RouteError>;

/// An engine that is one function.
struct FnEngine {
    name: &'static str,
    route: RouteFn,
}

impl Engine for FnEngine {
    fn name(&self) -> &str {
        self.name
    }

    fn route(&self, job: &Job<'_>) -> Result<Routes, RouteError> {
        (self.route)(job)
    }
}

/// Every built-in engine, in the order in which they are listed to users.
pub(crate) fn built_in() -> Vec<Arc<dyn Engine>> {
    let named = |name, route: RouteFn| Arc::new(FnEngine { name, route });
    vec![
        auto(),
        Arc::new(FatTree),
        named("minhop", minhop::minhop),
        named("updn", updn::updn),
        named("dnup", updn::dnup),
        named("dor", minhop::dor),
        named("sssp", sssp::sssp),
        named("dfsssp", dfsssp::dfsssp),
        named("lash", lash::lash),
        named("nue", nue::nue),
        named("dateline", dateline::dateline),
        Arc::new(PerHop),
        named("file", file::file),
    ]
}

pub(crate) fn auto() -> Arc<dyn Engine> {
    Arc::new(Auto)
}

pub(crate) fn by_name(name: &str) -> Result<Arc<dyn Engine>, UnknownEngine> {
    let found = built_in().into_iter().find(|engine| engine.name().eq_ignore_ascii_case(name));
    found.ok_or_else(|| UnknownEngine { name: name.to_owned(), nearest: nearest(name) })
}

/// The engine to suggest for an unknown name: the counterpart of an engine that another subnet
/// manager has, or the one whose name was mistyped.
fn nearest(name: &str) -> &'static str {
    let name = name.to_ascii_lowercase();
    match name.trim_start_matches("ar_") {
        "pqft" => "ftree",
        "torus-2qos" => "dateline",
        name => ibfab_text::closest_name(name, NAMES).unwrap_or("auto"),
    }
}

/// The VLs that an engine takes unless it is told.
pub(crate) fn default_vls(engine: &str) -> u8 {
    if matches!(engine, "dfsssp" | "lash" | "dateline" | "perhop") { DEFAULT_VLS } else { 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_name_suggests_its_engine() {
        for engine in built_in() {
            assert_eq!(nearest(&format!("{}x", engine.name())), engine.name());
        }
    }
}
