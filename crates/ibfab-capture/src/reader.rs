//! Streaming the records of a pcap or pcapng file.

use std::error::Error;
use std::io::{self, Chain, Cursor, Read};
use std::time::Duration;

use pcap_file::pcap::{PcapReader, PcapTsResolution};
use pcap_file::pcapng::blocks::{ENHANCED_PACKET_BLOCK, PACKET_BLOCK, SIMPLE_PACKET_BLOCK};
use pcap_file::pcapng::{Block, PcapNgReader};

use crate::record::{Record, RecordHeader};

/// No record may be larger. The longest that `tcpdump` writes is a quarter of this.
const BUFFER_LEN: usize = 1 << 20;

/// Why a capture cannot be read, or read any further.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The input does not start as a capture does.
    #[error("it is neither pcap nor pcapng")]
    NotACapture,
    /// The input is compressed.
    #[error("it is compressed: pipe it through {decompressor}")]
    #[non_exhaustive]
    Compressed {
        /// A program that undoes it, such as `zcat`.
        decompressor: &'static str,
    },
    /// The file ends inside a record, or a record claims more than 1 MiB.
    #[error("the capture is cut off, or has an impossible length, after {packets} packets")]
    #[non_exhaustive]
    CutOff {
        /// How many packets came before.
        packets: u64,
    },
    /// The file's own structure is broken, so that the next record cannot be found.
    #[error("the capture is damaged after {packets} packets")]
    #[non_exhaustive]
    Damaged {
        /// How many packets came before.
        packets: u64,
        /// What is wrong.
        source: Box<dyn Error + Send + Sync>,
    },
    /// The input failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl ReadError {
    fn new(error: impl Error + Send + Sync + 'static, packets: u64) -> Self {
        match error.source().and_then(|cause| cause.downcast_ref::<io::Error>()) {
            Some(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Self::CutOff { packets },
            Some(cause) => Self::Io(io::Error::new(cause.kind(), cause.to_string())),
            None => Self::Damaged { packets, source: error.into() },
        }
    }
}

/// The input, with the bytes that told its format put back.
#[derive(Debug)]
struct Input<R>(Chain<Cursor<[u8; 4]>, R>);

impl<R: Read> Read for Input<R> {
    /// Reads no more than is still in the processor's cache when it is decoded.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(128 << 10);
        self.0.read(&mut buffer[..len])
    }
}

#[derive(Debug)]
enum Format<R: Read> {
    Pcap(PcapReader<Input<R>>),
    PcapNg(PcapNgReader<Input<R>>),
    Failed,
}

/// Reads a pcap or pcapng capture one packet at a time. It buffers, so the input need not.
#[derive(Debug)]
pub struct Reader<R: Read> {
    format: Format<R>,
    packets: u64,
    last: Option<u64>,
    start: Option<Duration>,
    bytes: Vec<u8>,
}

impl<R: Read> Reader<R> {
    /// Reads the file's header.
    ///
    /// # Errors
    /// If the input fails or is no capture.
    pub fn new(mut input: R) -> Result<Self, ReadError> {
        let mut magic = [0; 4];
        input.read_exact(&mut magic).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => ReadError::NotACapture,
            _ => error.into(),
        })?;
        let input = Input(Cursor::new(magic).chain(input));
        let format = match magic {
            [0xa1, 0xb2, ..] | [.., 0xb2, 0xa1] => Format::Pcap(
                PcapReader::with_capacity(input, BUFFER_LEN)
                    .map_err(|error| ReadError::new(error, 0))?,
            ),
            [0x0a, 0x0d, 0x0d, 0x0a] => Format::PcapNg(
                PcapNgReader::with_capacity(input, BUFFER_LEN)
                    .map_err(|error| ReadError::new(error, 0))?,
            ),
            [0x1f, 0x8b, ..] => return Err(ReadError::Compressed { decompressor: "zcat" }),
            [0x28, 0xb5, 0x2f, 0xfd] => {
                return Err(ReadError::Compressed { decompressor: "zstdcat" });
            }
            _ => return Err(ReadError::NotACapture),
        };
        Ok(Self { format, packets: 0, last: None, start: None, bytes: Vec::new() })
    }

    /// Ends after the packet with this number, and reads no further.
    #[must_use]
    pub fn stop_after(self, last: u64) -> Self {
        Self { last: Some(last), ..self }
    }

    /// How many packets have been read.
    pub fn packets_read(&self) -> u64 {
        self.packets
    }

    /// The next packet, or `None` at the end. A damaged packet is still a record.
    ///
    /// # Errors
    /// If the input fails, or the next record cannot be found. After that there are no more.
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, ReadError> {
        self.bytes.clear();
        let next = match &mut self.format {
            _ if self.last.is_some_and(|last| self.packets >= last) => Ok(None),
            Format::Pcap(file) => next_of_pcap(file, &mut self.bytes, self.packets),
            Format::PcapNg(file) => next_of_pcapng(file, &mut self.bytes, self.packets),
            Format::Failed => Ok(None),
        };
        let Some(header) = next.inspect_err(|_| self.format = Format::Failed)? else {
            return Ok(None);
        };
        self.packets += 1;
        self.start = self.start.or(header.time);
        let start = self.start.unwrap_or_default();
        Ok(Some(Record { number: self.packets, start, header, bytes: &self.bytes }))
    }
}

fn next_of_pcap<R: Read>(
    file: &mut PcapReader<R>,
    bytes: &mut Vec<u8>,
    packets: u64,
) -> Result<Option<RecordHeader>, ReadError> {
    let header = file.header();
    // Raw packets are not held to the header's snapshot length, which real files often exceed.
    let Some(packet) = file.next_raw_packet() else { return Ok(None) };
    let packet = packet.map_err(|error| ReadError::new(error, packets))?;
    let fraction = match header.ts_resolution {
        PcapTsResolution::MicroSecond => Duration::from_micros(packet.ts_frac.into()),
        PcapTsResolution::NanoSecond => Duration::from_nanos(packet.ts_frac.into()),
    };
    bytes.extend_from_slice(&packet.data);
    Ok(Some(RecordHeader {
        time: Some(Duration::from_secs(packet.ts_sec.into()) + fraction),
        // The upper bits tell whether frames end in a check sequence.
        link_type: u32::from(header.datalink) & 0xffff,
        original_len: packet.orig_len,
        is_unreadable: false,
    }))
}

fn next_of_pcapng<R: Read>(
    file: &mut PcapNgReader<R>,
    bytes: &mut Vec<u8>,
    packets: u64,
) -> Result<Option<RecordHeader>, ReadError> {
    const UNREADABLE: RecordHeader =
        RecordHeader { time: None, link_type: 0, original_len: 0, is_unreadable: true };

    while let Some(next) = file.next_raw_block() {
        let (block, state) = next.map_err(|error| ReadError::new(error, packets))?;
        if ![ENHANCED_PACKET_BLOCK, SIMPLE_PACKET_BLOCK, PACKET_BLOCK].contains(&block.type_) {
            continue;
        }
        let (interface, time, original_len, data) = match block.try_into_block(state) {
            Ok(Block::EnhancedPacket(packet)) => {
                (packet.interface_id, Some(packet.timestamp), packet.original_len, packet.data)
            }
            Ok(Block::Packet(packet)) => (
                packet.interface_id.into(),
                Some(packet.timestamp),
                packet.original_len,
                packet.data,
            ),
            Ok(Block::SimplePacket(packet)) => (0, None, packet.original_len, packet.data),
            _ => return Ok(Some(UNREADABLE)),
        };
        let Some(interface) = state.interfaces().get(interface as usize) else {
            return Ok(Some(UNREADABLE));
        };
        bytes.extend_from_slice(&data);
        return Ok(Some(RecordHeader {
            time,
            link_type: interface.linktype.into(),
            original_len,
            is_unreadable: false,
        }));
    }
    Ok(None)
}
