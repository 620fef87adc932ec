//! The link and fabric models, which need the standard library.
//!
//! Each module uses only those that stand before it in this list.
//!
//! | Module | Job |
//! |---|---|
//! | `units`, `error` | Times, sizes and the error type |
//! | `link` | The settings of a link, and the delays that follow from them |
//! | `traffic` | The settings of a run, as the user gives them |
//! | `network` | The fabric in flat arrays, with the faults applied |
//! | `workload` | The traffic pattern as streams of messages |
//! | `report` | The outcome of one run, and the summary of all runs |
//! | `flow_level`, `packet_level` | The two engines, each of which turns a workload into an outcome |
//! | `run` | `Traffic::simulate` and `Traffic::solve`, which call the engines |
//! | `single_link` | `Link::simulate`, which runs traffic between two hosts |

mod error;
mod flow_level;
mod link;
mod network;
mod packet_level;
mod report;
mod run;
mod single_link;
mod traffic;
mod units;
mod workload;

pub use error::ModelError;
pub use link::{Encoding, Fec, Link};
pub use report::{
    CableUse, Deadlock, JobReport, Latency, Level, Losses, PortName, PortUse, Report, SenderRate,
    Victim,
};
pub use single_link::LinkReport;
pub use traffic::{Crowd, Fault, Matrix, MatrixError, Paths, Pattern, Queues, Traffic, TrafficJob};
pub use units::{Size, Time};
