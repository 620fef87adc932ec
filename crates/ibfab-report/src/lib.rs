//! Findings, plots and reports about InfiniBand fabrics. Each module is behind the feature of its
//! name, and the feature `serde` lets findings be saved and read back.
//!
//! ```
//! use ibfab_report::findings::{Inspection, Severity};
//! use ibfab_topo::{Generator, Shape};
//!
//! let fabric = Generator::new(Shape::KAry { radix: 8 }).with_cut(0.02).generate()?;
//! let findings = Inspection::new(&fabric).findings();
//! assert_eq!(findings[0].severity, Severity::Warning);
//! println!("{}. {}", findings[0].cause, findings[0].next_step);
//! # Ok::<(), ibfab_topo::GenerateError>(())
//! ```

// `access`, `metrics`, `plot` and `slurm` use no other module. `findings` uses `access`, `counters`
// uses `access`, `metrics` and `plot`, and `page` uses `findings`.
#[cfg(any(feature = "counters", feature = "findings"))]
mod access;
#[cfg(feature = "counters")]
pub mod counters;
#[cfg(feature = "findings")]
pub mod findings;
#[cfg(feature = "metrics")]
pub mod metrics;
#[cfg(feature = "page")]
pub mod page;
#[cfg(feature = "plot")]
pub mod plot;
#[cfg(feature = "slurm")]
pub mod slurm;

#[cfg(feature = "findings")]
pub use ibfab_text::UnknownKeyword;
