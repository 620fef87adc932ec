//! The Linux transport for management datagrams, and the local ports as sysfs shows them.
//!
//! [`Umad`] is a [`Transport`](ibfab_mad::Transport) on `/dev/infiniband/umad*`. It needs no C
//! library beyond libc, and the same code runs on the kernel and under ibsim's preload library.
//! With the `tokio` feature, `AsyncUmad` is the same port for async code.
//!
//! ```
//! use ibfab_mad::Transport;
//! use ibfab_umad::{PortSelector, Sysfs, Umad};
//!
//! for device in Sysfs::default().devices()? {
//!     for port in &device.ports {
//!         println!("{port} is {}", port.state);
//!     }
//! }
//! match Umad::open(&"mlx5_9:1".parse::<PortSelector>()?) {
//!     Ok(umad) => println!("opened port {}", umad.port_guid()),
//!     Err(error) => println!("{error}"), // names the device and the likely cure
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod abi;
mod error;
mod file;
mod folder;
mod outgoing;
mod pacing;
mod port;
#[cfg(feature = "tokio")]
mod reactor;
mod selector;
#[expect(unsafe_code, reason = "the crate's only calls into libc")]
mod sys;
mod sysfs;
mod transport;

pub use error::Error;
pub use port::{GidEntry, GidType, LinkLayer, LocalCounter, LocalPort};
#[cfg(feature = "tokio")]
pub use reactor::AsyncUmad;
pub use selector::PortSelector;
#[doc(alias("HCA", "CA", "ibstat"))]
pub use sysfs::Device;
pub use sysfs::Sysfs;
#[doc(alias("HCA", "libibumad", "QP0", "QP1"))]
pub use transport::Umad;
