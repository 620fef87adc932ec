//! A harness that compares InfiniBand routing engines.
//!
//! A [`Benchmark`] runs each [`Contender`] on each fabric, for each seed and each [`Damage`]. Its
//! [`Results`] are a table, CSV, JSON and plots. An engine that refuses, panics, hangs or falls back
//! gets a [`Row`] that says so, and the run goes on.
//!
//! ```
//! use ibfab_bench::{Benchmark, Contender, Damage};
//! use ibfab_topo::{Generator, Shape};
//!
//! let results = Benchmark::new()
//!     .with_contender(Contender::built_in("auto")?)
//!     .with_contender(Contender::built_in("minhop")?)
//!     .with_generator("k4", Generator::new(Shape::KAry { radix: 4 }))
//!     .with_damage([0.0, 0.1].map(Damage::Cables))
//!     .with_seeds(1..=3)
//!     .run();
//! println!("{results}");
//! assert_eq!(results.rows.len(), 2 * 2 * 3);
//! # let folder = tempfile::tempdir()?;
//! results.write_folder(&folder)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod benchmark;
mod contender;
mod isolation;
mod machine;
mod opensm;
#[cfg(target_os = "linux")]
mod opensm_sls;
#[cfg(target_os = "linux")]
mod path_records;
mod plots;
mod process;
mod program;
mod repair;
mod results;
mod row;
mod run;
mod table;
mod thread;

pub use benchmark::Benchmark;
#[doc(alias = "routing engine")]
pub use contender::Contender;
pub use ibfab_topo::Damage;
pub use machine::Machine;
pub use results::{Results, WriteError};
pub use row::{RepairCost, Row, Scores, Spread};
pub use run::Status;
