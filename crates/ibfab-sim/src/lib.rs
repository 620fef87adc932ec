//! Simulated InfiniBand switches and HCAs, as strict as hardware.
//!
//! A [`Simulator`] powers on the nodes of a [`Fabric`](ibfab_topo::Fabric). It runs in process, on virtual
//! time, does no I/O, and repeats exactly from a seed. Its nodes answer MADs, refuse what a device
//! would refuse, and note each [`Violation`] of the rules. Cables can be pulled, nodes rebooted
//! and packets lost.
//!
//! Drive it directly to run several state machines on one clock, or share it and take a
//! [`SimPort`], which is a [`Transport`](ibfab_mad::Transport) like a real port.
//! The [driver](Simulator::attach_driver) of a real operating system can also send datagrams.
//!
//! ```
//! use ibfab_mad::{Address, Instant};
//! use ibfab_sim::{Options, Simulator};
//! use ibfab_topo::{FabricBuilder, NodeSpec};
//! use ibfab_wire::smp::{NodeInfo, Smp};
//! use ibfab_wire::{Guid, PortNum};
//!
//! let mut builder = FabricBuilder::new();
//! let host = builder.add_node(NodeSpec::adapter(Guid::new(0x100), 1));
//! let switch = builder.add_node(NodeSpec::switch(Guid::new(0x200), 8));
//! builder.connect((host, PortNum::new(1)), (switch, PortNum::new(5)), None)?;
//!
//! let mut simulator = Simulator::new(&builder.build()?, Options::default());
//! let client = simulator.attach(simulator.default_port()?);
//! let request = Smp::get::<NodeInfo>(0).via(&"0,1".parse()?);
//! simulator.send(client, &Address::directed(), request.as_bytes())?;
//! simulator.advance_to(Instant::from_nanos(1_000_000));
//!
//! let mut response = Vec::new();
//! simulator.receive(client, &mut response).expect("the switch answers");
//! let neighbour: NodeInfo = Smp::parse(&response)?.attribute()?;
//! assert_eq!(neighbour.node_guid(), Guid::new(0x200));
//! assert_eq!(neighbour.local_port_num(), PortNum::new(5));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod agent;
mod client;
mod client_id;
mod control;
mod device;
mod driver;
mod event;
mod fault;
mod find;
mod forward;
mod grow;
mod inspect;
mod link;
mod options;
mod packet;
mod simulator;
mod stats;
mod trace;
mod traffic;
mod transport;
mod violation;

pub use client::ClientError;
pub use client_id::ClientId;
pub use control::{Control, ControlError};
pub use driver::{Completion, Datagram, PortEvent, QueuePair};
pub use fault::{FaultError, IBSIM_IGNORES, Noise};
pub use options::Options;
#[doc(alias("SMA", "PMA", "ibsim"))]
pub use simulator::Simulator;
pub use stats::{DropReason, Stats};
pub use trace::{Hop, Trace};
pub use transport::{SharedSimulator, SimPort};
pub use violation::{Rule, Violation};
