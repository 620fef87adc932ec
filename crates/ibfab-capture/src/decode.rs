//! Decodes the headers of one captured packet, as far as they are whole, and checks its CRCs.

use ibfab_wire::catalog::Catalog;
use ibfab_wire::packet::{Body, FlowControlPacket, Grh, Lrh, NextHeader, Packet};
use ibfab_wire::roce::Envelope;
use ibfab_wire::{DecodeError, Fields, Layout};

use crate::link::{self, Contents};
use crate::record::Record;

/// Why a packet could not be decoded to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Damage {
    /// The capture kept only the start of the packet, which may well have been sound.
    #[error("cut off by the capture")]
    CutOff,
    /// The packet's own lengths are wrong.
    #[error("malformed: {0}")]
    Malformed(DecodeError),
    /// The file's record of the packet is broken.
    #[error("the capture's record is unreadable")]
    Unreadable,
}

/// A captured packet's headers and CRC verdicts.
///
/// `{}` prints it on one line, and `{:#}` adds a line for every field. Keys are never shown.
#[derive(Clone, Copy, Debug)]
pub struct Decoded<'a> {
    record: Record<'a>,
    lrh: Option<&'a Lrh>,
    grh: Option<&'a Grh>,
    envelope: Option<Envelope<'a>>,
    flow_control: Option<&'a FlowControlPacket>,
    body: Option<Body<'a>>,
    icrc_ok: Option<bool>,
    vcrc_ok: Option<bool>,
    damage: Option<Damage>,
    pub(crate) catalog: Catalog,
}

impl<'a> Record<'a> {
    /// Finds the packet's headers and checks its CRCs.
    pub fn decode(&self) -> Decoded<'a> {
        Decoded::new(*self)
    }
}

impl<'a> Decoded<'a> {
    fn new(record: Record<'a>) -> Self {
        let mut decoded = Self {
            record,
            lrh: None,
            grh: None,
            envelope: None,
            flow_control: None,
            body: None,
            icrc_ok: None,
            vcrc_ok: None,
            damage: None,
            catalog: Catalog::STANDARD,
        };
        let (contents, is_cut) = link::unwrap(&record);
        decoded.damage = match contents.and_then(|contents| decoded.read(contents)) {
            _ if record.is_unreadable() => Some(Damage::Unreadable),
            Ok(()) | Err(DecodeError::NotRoce) => None,
            Err(DecodeError::TooShort { .. }) if is_cut => Some(Damage::CutOff),
            Err(error) => Some(Damage::Malformed(error)),
        };
        decoded
    }

    fn read(&mut self, contents: Contents<'a>) -> Result<(), DecodeError> {
        match contents {
            Contents::Native(bytes) => self.read_native(bytes),
            Contents::Ethernet(bytes) => self.read_roce(Envelope::parse(bytes)?),
            Contents::Network(ether_type, bytes) => {
                self.read_roce(Envelope::parse_after(ether_type, bytes)?)
            }
            Contents::FlowControl(bytes) => {
                FlowControlPacket::view(bytes).map(|packet| self.flow_control = Some(packet))
            }
            Contents::Other => Ok(()),
        }
    }

    fn read_native(&mut self, bytes: &'a [u8]) -> Result<(), DecodeError> {
        let packet = Packet::parse(bytes).inspect_err(|_| self.salvage_native(bytes))?;
        (self.lrh, self.grh, self.body) = (Some(packet.lrh()), packet.grh(), packet.body());
        (self.icrc_ok, self.vcrc_ok) = (packet.icrc_ok(), Some(packet.vcrc_ok()));
        Ok(())
    }

    /// Keeps each header that is whole, whatever the lengths say.
    fn salvage_native(&mut self, bytes: &'a [u8]) {
        let Ok((lrh, rest)) = Lrh::split(bytes) else { return };
        self.lrh = Some(lrh);
        match (lrh.next_header(), Grh::split(rest)) {
            (NextHeader::Bth, _) => self.body = Body::parse_partial(rest).ok(),
            (NextHeader::Grh, Ok((grh, rest))) => {
                (self.grh, self.body) = (Some(grh), Body::parse_partial(rest).ok());
            }
            _ => {}
        }
    }

    fn read_roce(&mut self, envelope: Envelope<'a>) -> Result<(), DecodeError> {
        self.envelope = Some(envelope);
        let frame = envelope
            .open()
            .inspect_err(|_| self.body = Body::parse_partial(envelope.contents()).ok())?;
        (self.body, self.icrc_ok) = (Some(frame.body()), Some(frame.icrc_ok()));
        Ok(())
    }

    /// Prints and serializes the attributes of `catalog` too, by name and field by field.
    #[must_use]
    pub fn with_catalog(self, catalog: Catalog) -> Self {
        Self { catalog, ..self }
    }

    /// The record that was decoded.
    pub fn record(&self) -> &Record<'a> {
        &self.record
    }

    /// The local route header of an InfiniBand packet.
    pub fn lrh(&self) -> Option<&'a Lrh> {
        self.lrh
    }

    /// The global route header of an InfiniBand packet.
    pub fn grh(&self) -> Option<&'a Grh> {
        self.grh
    }

    /// The Ethernet and network headers of a RoCE frame.
    pub fn envelope(&self) -> Option<Envelope<'a>> {
        self.envelope
    }

    /// The packet, if it is a link's flow-control packet.
    pub fn flow_control(&self) -> Option<&'a FlowControlPacket> {
        self.flow_control
    }

    /// The transport headers and the payload, as far as they were captured.
    pub fn body(&self) -> Option<Body<'a>> {
        self.body
    }

    /// The MAD that the packet carries, as far as it was captured.
    pub fn mad(&self) -> Option<&'a [u8]> {
        self.body?.mad()
    }

    /// Whether the end-to-end CRC is right, if the packet has one and is whole.
    pub fn icrc_ok(&self) -> Option<bool> {
        self.icrc_ok
    }

    /// Whether the last hop's CRC is right, if the packet has one and is whole.
    pub fn vcrc_ok(&self) -> Option<bool> {
        self.vcrc_ok
    }

    /// Why the packet could not be decoded to its end, if it could not.
    pub fn damage(&self) -> Option<Damage> {
        self.damage
    }

    /// Whether a CRC is wrong or the packet is broken. Being cut off by the capture is no fault.
    pub fn is_faulty(&self) -> bool {
        self.crc_verdicts().any(|(_, is_right)| !is_right)
            || self.damage.is_some_and(|damage| damage != Damage::CutOff)
    }

    /// Every header in wire order, and then the parts of a MAD.
    pub fn headers(&self) -> impl Iterator<Item = Fields<'a>> + use<'a> {
        let catalog = self.catalog;
        let link = [
            self.flow_control.map(Layout::fields),
            self.lrh.map(Layout::fields),
            self.grh.map(Layout::fields),
        ];
        (link.into_iter().flatten())
            .chain(self.envelope.into_iter().flat_map(|envelope| envelope.headers()))
            .chain(self.body.into_iter().flat_map(|body| body.headers()))
            .chain(self.mad().into_iter().flat_map(move |mad| catalog.dissect(mad)))
    }

    /// The name of each CRC that was checked, and whether it is right.
    pub(crate) fn crc_verdicts(&self) -> impl Iterator<Item = (&'static str, bool)> {
        let lpcrc_ok = self.flow_control.map(FlowControlPacket::lpcrc_ok);
        let verdicts = [("ICRC", self.icrc_ok), ("VCRC", self.vcrc_ok), ("LPCRC", lpcrc_ok)];
        verdicts.into_iter().filter_map(|(name, verdict)| Some((name, verdict?)))
    }
}
