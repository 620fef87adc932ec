//! Runs unmodified umad programs, such as `opensm` or `saquery`, on a simulated fabric.
//!
//! A [`Server`] plays the Linux kernel of every node of a [`Simulator`](ibfab_sim::Simulator):
//! sysfs, agents, timeouts, RMPP and issm. [`command`] starts a program with a preload library that
//! leads its system calls there. The library is built with this crate and carried inside it.
//! A node can instead have a real kernel, in a virtual machine: see [`adapter`].
//!
//! ```
//! use std::sync::atomic::{AtomicBool, Ordering};
//!
//! use ibfab_serve::Server;
//! use ibfab_sim::{Options, Simulator};
//!
//! let fabric = ibfab_topo::read(b"Hca 1 \"host\"\n[1] \"sw\"[1]\n\nSwitch 8 \"sw\"\n[1] \"host\"[1]\n")?;
//! let folder = tempfile::tempdir()?;
//! let socket = folder.path().join("socket");
//! let mut server = Server::bind(&socket, Simulator::new(&fabric.fabric, Options::default()))?;
//!
//! static STOP: AtomicBool = AtomicBool::new(false);
//! let serving = std::thread::spawn(move || server.run(&STOP));
//!
//! let mut cat = ibfab_serve::command(&socket, Some("host"), "cat")?;
//! let state = cat.arg("/sys/class/infiniband/ibfab0/ports/1/state").output()?;
//! assert_eq!(state.stdout, b"2: INIT\n");
//!
//! STOP.store(true, Ordering::Relaxed);
//! serving.join().unwrap()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod client;
mod error;
mod guest_adapter;
mod handshake;
mod kernel;
mod protocol;
mod server;
mod sysfs;

pub use client::{adapter, command, control};
pub use error::Error;
pub use server::Server;
