//! Line charts, bar charts and histograms, as small SVG documents.
//!
//! Titles, labels and names may come from anywhere, node descriptions included: they are drawn as
//! text and never read as markup. Values that an axis cannot show, such as NaN, are left out.
//!
//! ```
//! use ibfab_report::plot::{Axis, LineChart};
//!
//! let (load, latency) = (Axis::new("load"), Axis::new("ns").with_log_scale());
//! let svg = LineChart::new("Latency against load", load, latency)
//!     .with_line("static", [(0.2, 900.0), (0.6, 1500.0), (0.9, 12_000.0)])
//!     .to_svg();
//! assert!(svg.starts_with("<svg"));
//! ```

mod axis;
mod bars;
mod frame;
mod line_style;
mod lines;
mod style;

pub use axis::Axis;
pub use bars::{BarChart, Histogram};
pub use lines::LineChart;
