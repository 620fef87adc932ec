//! One record of a capture file, before it is decoded.

use std::time::Duration;

/// One packet of a capture, as the file has it.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub(crate) number: u64,
    pub(crate) start: Duration,
    pub(crate) header: RecordHeader,
    pub(crate) bytes: &'a [u8],
}

/// What the file says about a packet, apart from its bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RecordHeader {
    /// Some kinds of record have no time, and one that is unreadable has none either.
    pub(crate) time: Option<Duration>,
    pub(crate) link_type: u32,
    pub(crate) original_len: u32,
    pub(crate) is_unreadable: bool,
}

impl<'a> Record<'a> {
    /// The packet's place in the capture, counting from 1 as Wireshark does.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// When the packet was captured, since 1970.
    pub fn time(&self) -> Duration {
        self.header.time.unwrap_or(self.start)
    }

    /// How long after the first packet it was captured, or zero if before.
    pub fn elapsed(&self) -> Duration {
        self.time().saturating_sub(self.start)
    }

    /// The number that pcap gives the kind of link, such as 1 for Ethernet or 197 for ERF.
    pub fn link_type(&self) -> u32 {
        self.header.link_type
    }

    /// What the capture kept, starting with the link's own header.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// How many bytes there were to keep.
    pub fn original_len(&self) -> usize {
        self.header.original_len as usize
    }

    pub(crate) fn with_bytes<'b>(&self, bytes: &'b [u8]) -> Record<'b> {
        Record { number: self.number, start: self.start, header: self.header, bytes }
    }

    pub(crate) fn is_unreadable(&self) -> bool {
        self.header.is_unreadable
    }
}
