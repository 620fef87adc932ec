//! Writing captures of InfiniBand packets.

use std::io::{self, Write};
use std::time::Duration;

use crate::erf;

/// Writes InfiniBand packets as pcap, in the ERF records that Wireshark reads.
///
/// It does not buffer, so give it a [`BufWriter`](io::BufWriter) rather than a file.
#[derive(Debug)]
pub struct Writer<W> {
    output: W,
}

impl<W: Write> Writer<W> {
    /// Writes the file's header.
    ///
    /// # Errors
    /// If the output fails.
    pub fn new(mut output: W) -> io::Result<Self> {
        const MAGIC_WITH_NANOSECONDS: u32 = 0xa1b2_3c4d;
        const VERSION_2_4: u32 = 0x0004_0002;
        const LONGEST_RECORD: u32 = 0xffff;
        let link_type = pcap_file::DataLink::ERF.into();
        let header = [MAGIC_WITH_NANOSECONDS, VERSION_2_4, 0, 0, LONGEST_RECORD, link_type];
        output.write_all(header.map(u32::to_le_bytes).as_flattened())?;
        Ok(Self { output })
    }

    /// Writes one packet, from its local route header to its VCRC, at `time` since 1970.
    ///
    /// # Errors
    /// If the output fails, the packet is longer than 65,519 bytes, or the time is after 2106.
    pub fn write(&mut self, time: Duration, packet: &[u8]) -> io::Result<()> {
        let refuse = |reason| io::Error::new(io::ErrorKind::InvalidInput, reason);
        let erf = erf::header(time, packet.len())
            .ok_or_else(|| refuse("the packet is too long for ERF"))?;
        let seconds =
            time.as_secs().try_into().map_err(|_| refuse("the time is too late for pcap"))?;
        let len = u32::try_from(erf.len() + packet.len()).expect("ERF's own limit is lower");
        let header = [seconds, time.subsec_nanos(), len, len].map(u32::to_le_bytes);
        [header.as_flattened(), &erf, packet]
            .into_iter()
            .try_for_each(|part| self.output.write_all(part))
    }

    /// Flushes the output.
    ///
    /// # Errors
    /// If the output fails.
    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
