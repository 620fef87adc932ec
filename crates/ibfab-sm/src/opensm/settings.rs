//! The settings that result from a configuration: the SM's own, and those of the daemon around it.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use ibfab_route::NodeList;
use ibfab_route::format::SavedTables;
use ibfab_wire::Guid;

use super::given::GivenValues;
use crate::Config;

/// The settings of a subnet manager, and of the daemon around it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// The SM's own.
    pub config: Config,
    /// The local port, or `None` for the first that has a link.
    pub guid: Option<Guid>,
    /// Run in the background.
    pub detaches: bool,
    /// Where the log goes, and what is in it.
    pub log: LogSettings,
    /// Where dumps go, if a folder was named.
    pub dump_folder: Option<PathBuf>,
    /// Write the topology and the tables after each change.
    pub dumps_tables: bool,
    /// Where the control socket is, if a path was named.
    pub control_socket: Option<PathBuf>,
    /// Where metrics are served, if anywhere.
    pub metrics_address: Option<SocketAddr>,
    /// The most that the history may take, if that was said. 0 is no history.
    pub history_max_bytes: Option<u64>,
    pub(super) entries: GivenValues,
    pub(super) routing: RoutingInputs,
    /// What the files gave, before a program changed any of it.
    pub(super) as_read: Option<Box<Self>>,
}

impl Settings {
    /// Whether the engines, or the contents of their files, differ from the `earlier` ones. The SM
    /// must then be told to [`reroute`](crate::SubnetManager::reroute).
    pub fn routes_differently_from(&self, earlier: &Self) -> bool {
        self.routing != earlier.routing
    }
}

/// Where a log goes, and what is in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogSettings {
    /// The file, if one was named. `stdout`, `-` and `stderr` name those streams.
    pub file: Option<PathBuf>,
    /// A file that would grow past this is renamed, with `.1` added, and begun anew.
    pub max_bytes: u64,
    /// Empty the file at the start.
    pub erases: bool,
    /// How much is logged.
    pub level: LogLevel,
    /// How lines are written.
    pub format: LogFormat,
    /// Added to each line, to tell several subnets apart.
    pub prefix: Option<String>,
    /// Log every rise of an error counter, and not only the verdicts.
    pub has_port_errors: bool,
    /// Log the root of every congestion tree, and not only slow hosts.
    pub has_congestion: bool,
}

impl Default for LogSettings {
    fn default() -> Self {
        Self {
            file: None,
            max_bytes: 100 << 20,
            erases: false,
            level: LogLevel::Info,
            format: LogFormat::Text,
            prefix: None,
            has_port_errors: false,
            has_congestion: false,
        }
    }
}

/// How much is logged. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LogLevel {
    /// What needs attention.
    Warning,
    /// Roles, changes and sweeps.
    Info,
    /// The phases of each sweep, and every key of the configuration.
    Debug,
}

/// How the lines of a log are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogFormat {
    /// A sentence, and then `name=value` pairs.
    Text,
    /// One JSON object.
    Json,
}

/// All that routes depend on. It can be compared, which a [`Router`](ibfab_route::Router) cannot.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct RoutingInputs {
    pub(super) engines: Vec<String>,
    pub(super) roots: NodeList,
    pub(super) compute_nodes: NodeList,
    pub(super) order: NodeList,
    pub(super) vls: Option<u8>,
    pub(super) nue_vls: Option<u8>,
    pub(super) tables: Option<Arc<SavedTables>>,
}

impl fmt::Debug for RoutingInputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RoutingInputs").field("engines", &self.engines).finish_non_exhaustive()
    }
}
