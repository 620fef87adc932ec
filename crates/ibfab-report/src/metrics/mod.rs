//! Metrics for Prometheus: a [`Page`] of them, and an [`Exporter`] that serves one on request.
//!
//! ```
//! use ibfab_report::metrics::Page;
//!
//! let mut page = Page::new();
//! page.counter("port_errors_total", "Errors counted by a port.").sample(&[("port", "7")], 3);
//! assert!(page.to_string().ends_with("port_errors_total{port=\"7\"} 3\n"));
//! ```

mod exporter;
mod handler;
mod page;

#[doc(alias = "Prometheus")]
pub use exporter::Exporter;
pub use handler::Set;
#[cfg(feature = "counters")]
pub(crate) use page::Labels;
pub use page::{Metric, Page};
