//! Captures of InfiniBand and RoCE packets: reading them, decoding them, and recording MADs.
//!
//! A [`Reader`] streams pcap or pcapng in constant memory, and [`Record::decode`] makes what it
//! can of each packet, however damaged. A [`Writer`] writes what Wireshark opens, and a
//! [`Recorder`] feeds one with the MADs of any transport. With the `serde` feature, a [`Decoded`]
//! packet serializes as one flat object.
//!
//! ```
//! use std::time::Duration;
//!
//! use ibfab_capture::{Reader, Writer};
//! use ibfab_wire::packet::{Builder, Lrh};
//! use ibfab_wire::smp::{NodeInfo, Smp};
//! use ibfab_wire::{Lid, PKey, Sl};
//!
//! let (smp, mut buffer) = (Smp::get::<NodeInfo>(0), [0; 290]);
//! let lrh = Lrh::new(Lid::new(1), Lid::new(9), Sl::ZERO);
//! let packet = Builder::mad(smp.as_bytes(), PKey::DEFAULT, 0, 0).write(&lrh, None, &mut buffer)?;
//!
//! let mut file = Vec::new();
//! Writer::new(&mut file)?.write(Duration::ZERO, packet)?;
//!
//! let mut reader = Reader::new(file.as_slice())?;
//! while let Some(record) = reader.next_record()? {
//!     let decoded = record.decode();
//!     assert_eq!(decoded.icrc_ok(), Some(true));
//!     assert!(decoded.to_string().contains("Get(NodeInfo)"));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod decode;
mod erf;
#[cfg(feature = "serde")]
mod json;
mod line;
mod link;
mod parallel;
mod print;
mod reader;
mod record;
mod recorder;
mod writer;

pub use decode::{Damage, Decoded};
pub use parallel::PrintError;
pub use reader::ReadError;
#[doc(alias("pcap", "pcapng", "ibdump"))]
pub use reader::Reader;
pub use record::Record;
#[doc(alias("ibdump", "MAD trace"))]
pub use recorder::Recorder;
#[doc(alias("ERF", "pcap"))]
pub use writer::Writer;
