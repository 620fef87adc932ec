//! Credit flow control and VL arbitration, with no allocator, clock or I/O.
//!
//! Each data VL of each direction of a link has a [`CreditSender`] at one end and a
//! [`CreditReceiver`] at the other. A [`LinkEnd`] holds those of one port and says when to send
//! [`FlowControl`] packets. An [`Arbiter`] picks the VL that sends next.
//!
//! ```
//! use ibfab_flow::protocol::{CreditReceiver, CreditSender, blocks_for};
//!
//! let (mut sender, mut receiver) = (CreditSender::new(), CreditReceiver::new(128));
//! let packet = blocks_for(4122);
//! sender.set_limit(receiver.limit());
//!
//! // The packet is lost on the way, and its credit with it...
//! sender.send(packet)?;
//! assert!(!sender.can_send(packet));
//!
//! // ...until the next flow-control packet tells the receiver how much was sent.
//! receiver.synchronize(sender.total_sent());
//! sender.set_limit(receiver.limit());
//! assert_eq!(sender.credit(), 128);
//! # Ok::<(), ibfab_flow::protocol::NoCredit>(())
//! ```

mod arbiter;
mod credit;
mod link_end;

#[doc(alias = "VLArb")]
pub use arbiter::Arbiter;
#[doc(alias("VLArb", "QoS"))]
pub use arbiter::Arbitration;
#[doc(alias("VLArb", "VLArbitrationTable", "qos_vlarb_high", "qos_vlarb_low"))]
pub use arbiter::ArbitrationTable;
pub use arbiter::TableError;
#[doc(alias("ABR", "FCCL"))]
pub use credit::CreditReceiver;
#[doc(alias = "FCTBS")]
pub use credit::CreditSender;
pub use credit::{BLOCK_BYTES, BlockCount, MAX_CREDIT, NoCredit, Overrun, blocks_for};
#[doc(alias("FCP", "FCTBS", "FCCL"))]
pub use link_end::FlowControl;
pub use link_end::{LinkEnd, UPDATE_PERIOD};
