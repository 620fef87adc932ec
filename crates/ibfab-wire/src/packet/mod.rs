//! Packets as they travel on a link: their headers, their CRCs, and what each hop does to them.
//!
//! A [`Packet`] borrows received bytes, and a [`Builder`] writes into the caller's buffer.
//!
//! ```
//! use ibfab_wire::packet::{self, Bth, Builder, Lrh, Opcode, Operation, Packet, Reth, Service};
//! use ibfab_wire::{Lid, PKey, Sl, Vl};
//!
//! let opcode = Opcode::new(Service::Rc, Operation::WriteOnly);
//! let mut buffer = [0; packet::MAX_LEN];
//! let bytes = Builder::new(Bth::new(opcode, PKey::DEFAULT, 0x48, 1000))
//!     .header(Reth::default().set_address(0x7000).set_r_key(5).set_length(5))
//!     .payload(b"hello")
//!     .write(&Lrh::new(Lid::new(4), Lid::new(9), Sl::ZERO), None, &mut buffer)?;
//!
//! // A switch moves the packet to another VL.
//! packet::switch(bytes, Vl::MAX)?;
//!
//! let packet = Packet::parse(bytes)?;
//! assert!(packet.is_intact());
//! let body = packet.body().unwrap();
//! assert_eq!(body.header::<Reth>().unwrap().address(), 0x7000);
//! assert_eq!(body.payload(), b"hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod body;
mod builder;
mod crc;
mod extension;
mod flow_control;
mod forward;
mod header;
mod native;
mod opcode;

pub use self::body::Body;
pub use self::builder::{BuildError, Builder};
pub(crate) use self::builder::{claim, concatenate};
pub(crate) use self::crc::{ICRC_LEN, Icrc};
#[doc(alias = "CNP")]
pub use self::extension::CnpPadding;
pub use self::extension::{
    Aeth, AtomicAckEth, AtomicEth, Deth, Extension, Feth, Ieth, ImmDt, Nak, Rdeth, Reth, Syndrome,
    XrcEth,
};
#[doc(alias("FCCL", "FCTBS", "LPCRC"))]
pub use self::flow_control::FlowControlPacket;
pub use self::forward::{ForwardError, route, switch};
#[doc(alias("BTH", "PSN", "QPN"))]
pub use self::header::Bth;
pub use self::header::{Grh, Lrh, NextHeader};
#[doc(alias("ICRC", "VCRC"))]
pub use self::native::Packet;
pub use self::opcode::{Opcode, Operation, Service};

/// The largest payload that any MTU allows, in bytes.
pub const MAX_PAYLOAD: usize = 4096;

/// Room for any packet or RoCE frame that a [`Builder`] writes, in bytes.
pub const MAX_LEN: usize = MAX_PAYLOAD + 128;
