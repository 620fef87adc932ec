//! A packet of InfiniBand's own link layer.

use super::crc::{ICRC_LEN, Icrc, VCRC_LEN, link_crc};
use super::{Body, Grh, Lrh, NextHeader};
use crate::{DecodeError, Layout};

/// A whole packet, from the LRH to the two CRCs that end it, the ICRC and the VCRC.
///
/// Parsing checks the lengths once, and leaves the CRCs to those who ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    bytes: &'a [u8],
    lrh: &'a Lrh,
    grh: Option<&'a Grh>,
    body: Option<Body<'a>>,
}

impl<'a> Packet<'a> {
    /// Borrows the packet at the start of `bytes`. Anything after its VCRC is ignored.
    ///
    /// # Errors
    /// If the packet is cut short, or its headers disagree about its length.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let lrh = Lrh::view(bytes)?;
        let (needed, actual) = (lrh.packet_len(), bytes.len());
        let bytes = bytes.get(..needed).ok_or(DecodeError::TooShort {
            what: "the packet",
            needed,
            actual,
        })?;
        let bad_length = DecodeError::BadLength { field: "the LRH's PktLen", bytes: needed };
        let rest = bytes.get(Lrh::LEN..needed - VCRC_LEN).ok_or(bad_length)?;

        let (grh, rest) = match lrh.next_header() {
            NextHeader::Bth => (None, rest),
            NextHeader::Grh => {
                let (grh, rest) = Grh::split(rest).map_err(|_| bad_length)?;
                let claimed = usize::from(grh.payload_len());
                if claimed != rest.len() {
                    return Err(DecodeError::BadLength {
                        field: "the GRH's PayLen",
                        bytes: claimed,
                    });
                }
                (Some(grh), rest)
            }
            _ => return Ok(Self { bytes, lrh, grh: None, body: None }),
        };
        let (body, _) = rest.split_last_chunk::<ICRC_LEN>().ok_or(bad_length)?;
        Ok(Self { bytes, lrh, grh, body: Some(Body::parse(body).map_err(|_| bad_length)?) })
    }

    /// The packet's bytes, VCRC included.
    #[inline]
    pub const fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The local route header.
    #[inline]
    pub const fn lrh(&self) -> &'a Lrh {
        self.lrh
    }

    /// The global route header, if there is one.
    #[inline]
    pub const fn grh(&self) -> Option<&'a Grh> {
        self.grh
    }

    /// The transport headers and the payload, unless the packet is raw.
    #[inline]
    pub const fn body(&self) -> Option<Body<'a>> {
        self.body
    }

    /// What follows the local route header of a raw packet, which has no ICRC.
    pub fn raw_payload(&self) -> Option<&'a [u8]> {
        self.body.is_none().then(|| &self.bytes[Lrh::LEN..self.bytes.len() - VCRC_LEN])
    }

    /// Whether the end-to-end CRC is right, unless the packet is raw.
    pub fn icrc_ok(&self) -> Option<bool> {
        self.body?;
        let (covered, icrc) = self.bytes[..self.bytes.len() - VCRC_LEN].split_last_chunk()?;
        let body = &covered[Lrh::LEN + self.grh.map_or(0, |_| Grh::LEN)..];
        Some(start_icrc(self.lrh, self.grh).finish(body) == *icrc)
    }

    /// Whether the CRC of the last hop is right.
    pub fn vcrc_ok(&self) -> bool {
        self.bytes.split_last_chunk().is_some_and(|(covered, vcrc)| link_crc(covered) == *vcrc)
    }

    /// Whether every CRC that the packet has is right.
    pub fn is_intact(&self) -> bool {
        self.vcrc_ok() && self.icrc_ok() != Some(false)
    }
}

/// The ICRC of everything before the body.
pub(super) fn start_icrc(lrh: &Lrh, grh: Option<&Grh>) -> Icrc {
    match grh {
        Some(grh) => Icrc::routed().cover_grh(*grh),
        None => Icrc::local(*lrh),
    }
}

/// Writes the last two bytes of a whole packet.
pub(super) fn renew_vcrc(packet: &mut [u8]) {
    if let Some((covered, vcrc)) = packet.split_last_chunk_mut() {
        *vcrc = link_crc(covered);
    }
}
