//! OpenSM's configuration file and flags, read with OpenSM's meaning.
//!
//! [`Options`] says where settings come from. [`Options::review`] reads them, and gives every key a
//! [`Verdict`], so that none is ignored in silence. The result is the [`Settings`] of a daemon,
//! which hold the SM's [`Config`](crate::Config). [`Key::all`] and [`Flag::all`] are the tables
//! behind it. [`AccessKeys`] reads from the same files the keys that a tool needs.
//!
//! ```
//! use ibfab_sm::opensm::{Options, Verdict};
//!
//! let options = Options::new().with_key("sm_priority", "8").with_key("console", "local");
//!
//! let review = options.review()?;
//! let verdicts: Vec<_> = review.findings().iter().map(|finding| finding.verdict).collect();
//! assert_eq!(verdicts, [Verdict::Applied, Verdict::Unsupported]);
//! assert_eq!(review.into_settings()?.config.election.priority.get(), 8);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod draft;
mod drains;
mod engines;
mod finding;
mod flags;
mod given;
mod health;
mod judge;
mod keys;
mod options;
mod overridden;
mod program_changes;
mod resolve;
mod review;
mod settings;
mod stated_settings;
mod template;
#[cfg(test)]
mod tests;
mod text;
mod value;

pub use access::AccessKeys;
pub use finding::{Error, Finding, Verdict};
pub use flags::Flag;
pub use given::Origin;
pub use keys::{Key, Source};
#[doc(alias = "opensm.conf")]
pub use options::Options;
pub use review::Review;
pub use settings::{LogFormat, LogLevel, LogSettings, Settings};
