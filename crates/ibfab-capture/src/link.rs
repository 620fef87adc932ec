//! Finding the packet inside a record, whichever kind of link it was captured on.

use ibfab_wire::DecodeError;
use ibfab_wire::roce::ether_type;
use pcap_file::DataLink;

use crate::erf::{self, ErfRecord};
use crate::record::Record;

/// What a record holds.
pub(crate) enum Contents<'a> {
    Native(&'a [u8]),
    FlowControl(&'a [u8]),
    Ethernet(&'a [u8]),
    /// What followed a link header that gave this EtherType.
    Network(u16, &'a [u8]),
    Other,
}

/// The record's contents, and whether the capture kept less of them than was sent.
pub(crate) fn unwrap<'a>(record: &Record<'a>) -> (Result<Contents<'a>, DecodeError>, bool) {
    let bytes = record.bytes();
    let mut is_cut = bytes.len() < record.original_len();
    let too_short = |what, needed| DecodeError::too_short(what, needed, bytes.len());
    let cooked = |header_len, type_at: usize| match bytes.split_at_checked(header_len) {
        Some((header, rest)) => {
            Ok(Contents::Network(u16::from_be_bytes([header[type_at], header[type_at + 1]]), rest))
        }
        None => Err(too_short("the link header", header_len)),
    };
    let contents = match DataLink::from(record.link_type()) {
        DataLink::ERF => {
            ErfRecord::parse(bytes).ok_or(too_short("the ERF header", erf::HEADER_LEN)).map(|erf| {
                is_cut |= erf.contents.len() < erf.wire_len;
                of_erf(&erf)
            })
        }
        DataLink::INFINIBAND => Ok(Contents::Native(bytes)),
        DataLink::ETHERNET => Ok(Contents::Ethernet(bytes)),
        DataLink::LINUX_SLL => cooked(16, 14),
        DataLink::LINUX_SLL2 => cooked(20, 0),
        DataLink::RAW | DataLink::IPV4 | DataLink::IPV6 => Ok(of_bare_ip(bytes)),
        _ => Ok(Contents::Other),
    };
    (contents, is_cut)
}

fn of_erf<'a>(record: &ErfRecord<'a>) -> Contents<'a> {
    const ETHERNET_PADDING: usize = 2;
    match record.record_type {
        erf::INFINIBAND => Contents::Native(record.contents),
        erf::INFINIBAND_LINK => Contents::FlowControl(record.contents),
        erf::ETHERNET => {
            Contents::Ethernet(record.contents.get(ETHERNET_PADDING..).unwrap_or_default())
        }
        _ => Contents::Other,
    }
}

fn of_bare_ip(bytes: &[u8]) -> Contents<'_> {
    let is_ipv6 = bytes.first().is_some_and(|first| first >> 4 == 6);
    Contents::Network(if is_ipv6 { ether_type::IPV6 } else { ether_type::IPV4 }, bytes)
}
