//! Writing packets.

use super::crc::{ICRC_LEN, Icrc, VCRC_LEN};
use super::extension::Extensions;
use super::native::{renew_vcrc, start_icrc};
use super::{Bth, Deth, Extension, Grh, Lrh, MAX_PAYLOAD, NextHeader, Opcode};
use crate::PKey;
use crate::mad::{GSI_Q_KEY, MAD_LEN};

/// Why a packet could not be written. The buffer is then untouched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// The buffer is too small.
    #[error("the packet needs {needed} bytes, but the buffer has only {actual}")]
    #[non_exhaustive]
    NoRoom {
        /// The packet's size.
        needed: usize,
        /// The buffer's size.
        actual: usize,
    },
    /// The payload exceeds every MTU.
    #[error("a payload of {len} bytes is more than the largest MTU, 4096")]
    #[non_exhaustive]
    PayloadTooLong {
        /// The payload's size.
        len: usize,
    },
    /// A header was given that the opcode does not have.
    #[error("{opcode} has no {header}")]
    #[non_exhaustive]
    UnexpectedHeader {
        /// The packet's opcode.
        opcode: Opcode,
        /// The header's name.
        header: &'static str,
    },
}

/// Collects the headers and the payload of a packet, then writes it with its lengths and CRCs.
///
/// An extension header that the opcode has but that is not given is all zeros.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Builder<'a> {
    bth: Bth,
    extensions: [u8; Extensions::MAX_LEN],
    payload: &'a [u8],
    unexpected: Option<&'static str>,
}

impl<'a> Builder<'a> {
    /// Starts a packet with this base transport header.
    pub fn new(bth: Bth) -> Self {
        Self { bth, extensions: [0; _], payload: &[], unexpected: None }
    }

    /// Starts the datagram that carries a MAD. SMPs go from QP0 to QP0, on VL15.
    pub fn mad(mad: &'a [u8; MAD_LEN], p_key: PKey, source_qp: u32, destination_qp: u32) -> Self {
        let q_key = if destination_qp == 0 { 0 } else { GSI_Q_KEY };
        Self::new(Bth::new(Opcode::UD_SEND_ONLY, p_key, destination_qp, 0))
            .header(Deth::default().set_q_key(q_key).set_source_qp(source_qp))
            .payload(mad)
    }

    /// Gives one of the opcode's extension headers, in any order.
    pub fn header<H: Extension>(mut self, header: &H) -> Self {
        match self.bth.opcode().extensions().offset_of::<H>() {
            Some(offset) => {
                self.extensions[offset..][..size_of::<H>()].copy_from_slice(header.as_ref())
            }
            None => self.unexpected = Some(H::NAME),
        }
        self
    }

    /// Gives the payload.
    pub fn payload(self, payload: &'a [u8]) -> Self {
        Self { payload, ..self }
    }

    /// Writes an InfiniBand packet at the start of `buffer`, and returns its bytes.
    ///
    /// # Errors
    /// If the buffer is too small, the payload too long, or a header not the opcode's.
    pub fn write<'b>(
        &self,
        lrh: &Lrh,
        grh: Option<&Grh>,
        buffer: &'b mut [u8],
    ) -> Result<&'b mut [u8], BuildError> {
        let (mut lrh, mut grh) = (*lrh, grh.copied());
        let sealed_len = self.sealed_len()?;
        let headers_len = Lrh::LEN + grh.map_or(0, |_| Grh::LEN);
        let packet = claim(buffer, headers_len + usize::from(sealed_len) + VCRC_LEN)?;

        lrh.set_next_header(if grh.is_some() { NextHeader::Grh } else { NextHeader::Bth });
        lrh.set_words(u16::try_from(packet.len() / 4).expect("the payload's size was checked"));
        packet[..Lrh::LEN].copy_from_slice(lrh.as_bytes());
        if let Some(grh) = &mut grh {
            packet[Lrh::LEN..headers_len]
                .copy_from_slice(grh.set_payload_len(sealed_len).as_bytes());
        }
        self.write_sealed(start_icrc(&lrh, grh.as_ref()), &mut packet[headers_len..]);
        renew_vcrc(packet);
        Ok(packet)
    }

    /// The size of the body and the ICRC, if they can be written at all.
    pub(crate) fn sealed_len(&self) -> Result<u16, BuildError> {
        if let Some(header) = self.unexpected {
            return Err(BuildError::UnexpectedHeader { opcode: self.bth.opcode(), header });
        }
        let headers_len = Bth::LEN + self.bth.opcode().extensions().len();
        u16::try_from(headers_len + self.payload.len().next_multiple_of(4) + ICRC_LEN)
            .ok()
            .filter(|_| self.payload.len() <= MAX_PAYLOAD)
            .ok_or(BuildError::PayloadTooLong { len: self.payload.len() })
    }

    /// Writes the body and the ICRC at the start of `buffer`, which has room for them.
    pub(crate) fn write_sealed(&self, icrc: Icrc, buffer: &mut [u8]) {
        let pad_count = [0, 3, 2, 1][self.payload.len() % 4];
        let mut bth = self.bth;
        let extensions = &self.extensions[..bth.opcode().extensions().len()];
        let padding = &[0; 3][..usize::from(pad_count)];
        let len = concatenate(
            buffer,
            &[bth.set_pad_count(pad_count).as_bytes(), extensions, self.payload, padding],
        );
        let (body, rest) = buffer.split_at_mut(len);
        rest[..ICRC_LEN].copy_from_slice(&icrc.finish(body));
    }
}

/// The first `needed` bytes of `buffer`.
pub(crate) fn claim(buffer: &mut [u8], needed: usize) -> Result<&mut [u8], BuildError> {
    let actual = buffer.len();
    buffer.get_mut(..needed).ok_or(BuildError::NoRoom { needed, actual })
}

/// Writes `parts` one after another, and returns their total size.
pub(crate) fn concatenate(buffer: &mut [u8], parts: &[&[u8]]) -> usize {
    parts.iter().fold(0, |offset, part| {
        buffer[offset..][..part.len()].copy_from_slice(part);
        offset + part.len()
    })
}
