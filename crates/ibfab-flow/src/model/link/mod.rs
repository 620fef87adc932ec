//! The settings of a link, and the delays, rates and error probabilities that follow from them.

mod coding;
mod settings;
mod wire;

pub use coding::{Encoding, Fec};
pub use settings::Link;
pub(crate) use wire::{HEADER_BYTES, NANOS_PER_METRE, Wire};
