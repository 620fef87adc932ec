//! The part of a packet that is the same on InfiniBand and on RoCE.

use super::{Bth, Deth, Extension, Opcode};
use crate::mad::MAD_LEN;
use crate::{DecodeError, Fields, Layout};

/// The base transport header, the extension headers and the payload of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Body<'a> {
    bth: &'a Bth,
    extensions: &'a [u8],
    payload: &'a [u8],
}

impl<'a> Body<'a> {
    /// Borrows the bytes from the base transport header to just before the ICRC.
    ///
    /// # Errors
    /// If they are too few for the opcode's headers and the padding.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let mut body = Self::parse_partial(bytes)?;
        let padding = usize::from(body.bth.pad_count());
        let needed = Bth::LEN + body.opcode().extensions().len() + padding;
        if bytes.len() < needed {
            return Err(DecodeError::TooShort { what: "the opcode", needed, actual: bytes.len() });
        }
        body.payload = &body.payload[..body.payload.len() - padding];
        Ok(body)
    }

    /// Borrows what there is of a body that was cut off, or whose length is in doubt.
    ///
    /// Headers that are not whole are missing from the result, and all the rest is payload.
    ///
    /// # Errors
    /// If even the base transport header is not whole.
    #[inline]
    pub fn parse_partial(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let (bth, rest) = Bth::split(bytes)?;
        let (extensions, payload) = rest.split_at(bth.opcode().extensions().len().min(rest.len()));
        Ok(Self { bth, extensions, payload })
    }

    /// The base transport header.
    #[inline]
    pub const fn bth(&self) -> &'a Bth {
        self.bth
    }

    /// What the packet does.
    #[inline]
    pub fn opcode(&self) -> Opcode {
        self.bth.opcode()
    }

    /// The extension header of type `H`, if the opcode has one.
    #[inline]
    pub fn header<H: Extension>(&self) -> Option<&'a H> {
        let offset = self.opcode().extensions().offset_of::<H>()?;
        H::view(self.extensions.get(offset..)?).ok()
    }

    /// The fields of the base transport header and of each extension, for printing.
    pub fn headers(&self) -> impl Iterator<Item = Fields<'a>> + use<'a> {
        let extensions = self.opcode().extensions().fields(self.extensions);
        core::iter::once(self.bth.fields()).chain(extensions)
    }

    /// The payload, without its padding.
    #[inline]
    pub const fn payload(&self) -> &'a [u8] {
        self.payload
    }

    /// The payload if it is a MAD: a datagram to or from QP0 or QP1.
    pub fn mad(&self) -> Option<&'a [u8]> {
        let source_qp =
            self.header::<Deth>().filter(|_| self.opcode() == Opcode::UD_SEND_ONLY)?.source_qp();
        let is_management = self.bth.destination_qp() <= 1 || source_qp <= 1;
        is_management.then(|| &self.payload[..self.payload.len().min(MAD_LEN)])
    }
}
