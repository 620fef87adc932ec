//! Linux hosts in QEMU, with their adapters on the simulator.
//!
//! A [`Guest`] is one emulated machine. Each [`Host`] in it is a set of namespaces with one adapter,
//! which the kernel module in `module/` joins to a served fabric. A [`Site`] is such a fabric with
//! its managers. Everything here panics on failure, and shows what the guest printed.

mod guest;
mod host;
mod machine;
mod manager;
mod ping;
mod pool;
mod site;
mod wait;

pub use guest::{Guest, Job, Output};
pub use host::Host;
pub use manager::{Manager, Program};
pub use ping::Ping;
pub use pool::Lease;
pub use site::Site;
pub use wait::{TIMEOUT, wait_until};
