//! Plans the order in which a subnet manager (SM) writes changed LFT blocks, so that no forwarding
//! loop or credit loop forms while old and new entries are both in use.
//!
//! - [`stages`] handles any two sets of LFTs.
//! - [`transition`] tells it which channel dependencies are safe at each stage.
//! - [`same_order`] is the fast path for LFTs that obey the same up\*/down\* order.

mod same_order;
mod stages;
mod transition;

pub(crate) use self::same_order::stages_in_order;
pub use self::stages::{BlockWrite, write_stages};
