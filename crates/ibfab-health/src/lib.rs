//! A performance manager (PerfMgr) that finds sick cables from the port counters, and an estimate
//! of what the loss of a cable or a switch would cost.
//!
//! A [`PerformanceManager`] reads every port's counters from its performance management agent
//! (PMA), within a budget of MADs, and gives each cable in trouble a [`Verdict`]. It does no I/O
//! and reads no clock. ibfab's subnet manager runs one, and it also runs alone, beside any SM.
//! [`judge()`] gives the same verdicts from two samples.
//!
//! ```
//! use std::time::Duration;
//!
//! use ibfab_health::{Condition, Config, PerformanceManager};
//! use ibfab_mad::Limits;
//! use ibfab_sim::SharedSimulator;
//! use ibfab_topo::{Generator, Shape};
//!
//! let simulator = SharedSimulator::power_on(&Generator::new(Shape::KAry { radix: 4 }).generate()?);
//! let mut port = simulator.default_port()?;
//! ibfab_sm::sweep_once(&mut port, ibfab_sm::Config::default())?;
//! simulator.lock().control("noisy leaf1[3] 1e-9")?;
//!
//! let mut manager = PerformanceManager::new(Config::default());
//! manager.set_fabric(ibfab_scan::discover(&mut port, Limits::default())?.to_fabric(), None);
//! manager.run_for(&mut port, Duration::from_secs(30), |event| println!("{event}"))?;
//!
//! let worst = manager.verdicts().next().expect("one cable is noisy");
//! assert_eq!(worst.condition, Condition::Sick);
//! println!("{}", worst.command);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Modules
//!
//! Each module uses only those that come before it here.
//!
//! 1. Values: `config`, `verdict` and `event`.
//! 2. `judge`, which turns readings into verdicts and sends nothing.
//! 3. `manager`, the state machine that asks the PMAs.
//!
//! `what_if` stands alone: it needs only a fabric and a router.

mod config;
mod event;
mod judge;
mod manager;
mod verdict;
mod what_if;

pub use config::{Config, Mode};
pub use event::{Event, PortErrors};
pub use judge::judge;
#[doc(alias("PerfMgr", "PM", "PMA", "PortCounters"))]
pub use manager::PerformanceManager;
pub use manager::Summary;
#[doc(alias("BER", "SymbolErrorCounter", "PortXmitWait"))]
pub use verdict::Evidence;
pub use verdict::{Cause, Condition, Handling, Obstacle, Verdict};
pub use what_if::{Capacity, Impact, Loss, what_if};
