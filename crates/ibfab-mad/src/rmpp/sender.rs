//! The sending end of an RMPP transfer.

use ibfab_wire::Layout;
use ibfab_wire::mad::{MAD_LEN, MadHeader, RmppHeader, RmppStatus, RmppType};

use super::packet::{self, Mad, PAYLOAD_START, Packet};
use super::{RmppError, Settings};
use crate::Instant;

/// Cuts one message into segments, and repeats them until they are acknowledged.
#[derive(Debug)]
pub struct Sender {
    settings: Settings,
    message: Vec<u8>,
    header: MadHeader,
    segments: u32,
    payload_len: u32,
    acknowledged: u32,
    sent: u32,
    window_end: u32,
    retries_left: u32,
    deadline: Option<Instant>,
    /// A receiver that acknowledges one segment at a time must not hold the message for ever.
    give_up_at: Option<Instant>,
    last_word: Option<Mad>,
    outcome: Option<Result<(), RmppError>>,
}

impl Sender {
    /// Starts to send `message`, whose own RMPP header is ignored.
    ///
    /// # Errors
    /// If RMPP cannot carry the message.
    pub fn new(message: Vec<u8>, settings: Settings) -> Result<Self, RmppError> {
        let error = RmppError::Unsendable { len: message.len() };
        let header = *MadHeader::view(&message).map_err(|_| error)?;
        let (segments, payload_len) = measure(&header, message.len()).ok_or(error)?;
        Ok(Self {
            settings,
            message,
            header,
            segments,
            payload_len,
            acknowledged: 0,
            sent: 0,
            window_end: 1,
            retries_left: settings.retries,
            deadline: None,
            give_up_at: None,
            last_word: None,
            outcome: None,
        })
    }

    /// The header that the message starts with.
    pub(super) fn header(&self) -> &MadHeader {
        &self.header
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.message.len()
    }

    /// Every segment of the message in order, whatever has been sent.
    pub fn segments(&self) -> impl Iterator<Item = [u8; MAD_LEN]> + '_ {
        (1..=self.segments).map(|number| self.segment(number))
    }

    /// Takes a MAD that the receiver sent in this transfer. Anything else is ignored.
    pub fn handle_mad(&mut self, mad: &[u8]) {
        let Some(packet) = Packet::parse(mad).filter(|_| self.outcome.is_none()) else { return };
        if let Some(fault) = packet.fault() {
            return self.abandon(fault);
        }
        match packet.rmpp.rmpp_type() {
            RmppType::Ack => self.handle_ack(packet.rmpp.segment(), packet.rmpp.length_or_window()),
            RmppType::Stop | RmppType::Abort => {
                self.outcome = Some(Err(RmppError::AbandonedByPeer(packet.rmpp.status())));
            }
            _ => {}
        }
    }

    /// Lets time pass. Harmless when called early.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.poll_timeout().is_none_or(|deadline| now < deadline) {
            return;
        }
        match self.retries_left.checked_sub(1) {
            _ if self.give_up_at <= Some(now) => self.abandon(RmppStatus::TotalTimeTooLong),
            Some(left) => {
                (self.retries_left, self.sent) = (left, self.acknowledged);
                self.deadline = Some(now + self.settings.ack_timeout);
            }
            None => self.abandon(RmppStatus::TooManyRetries),
        }
    }

    /// The next MAD to send, if the window allows one.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<[u8; MAD_LEN]> {
        if self.outcome.is_some() || self.sent >= self.window_end.min(self.segments) {
            return self.last_word.take();
        }
        self.sent += 1;
        self.give_up_at.get_or_insert(now + self.settings.total_timeout);
        self.deadline = Some(now + self.settings.ack_timeout);
        Some(self.segment(self.sent))
    }

    /// When [`Self::handle_timeout`] is next due.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadline.min(self.give_up_at).filter(|_| self.outcome.is_none())
    }

    /// How the transfer ended, once it has. There may still be one MAD to transmit.
    pub fn outcome(&self) -> Option<Result<(), RmppError>> {
        self.outcome
    }

    fn handle_ack(&mut self, segment: u32, window_end: u32) {
        if segment > self.window_end.min(self.segments) {
            return self.abandon(RmppStatus::SegmentTooBig);
        }
        if segment < self.acknowledged || window_end < self.window_end {
            return;
        }
        if segment > self.acknowledged {
            self.retries_left = self.settings.retries;
        }
        (self.acknowledged, self.window_end) = (segment, window_end);
        self.sent = self.sent.max(segment);
        if segment == self.segments {
            self.outcome = Some(Ok(()));
            // After a long request, an ACK of segment 0 invites the first segment of the response.
            self.last_word = (!self.header.is_response()).then(|| packet::ack(self.header, 0, 1));
        }
    }

    fn abandon(&mut self, status: RmppStatus) {
        self.outcome = Some(Err(RmppError::Abandoned(status)));
        self.last_word = Some(packet::farewell(self.header, status));
    }

    fn segment(&self, number: u32) -> Mad {
        let (headers, data) = self.message.split_at(self.header.class().header_len());
        let data =
            data.chunks(MAD_LEN - headers.len()).nth(number as usize - 1).unwrap_or_default();
        let mut mad = [0; MAD_LEN];
        mad[..headers.len()].copy_from_slice(headers);
        mad[headers.len()..][..data.len()].copy_from_slice(data);

        let (is_first, is_last) = (number == 1, number == self.segments);
        let length = match (is_first, is_last) {
            (_, true) => self.payload_len - (number - 1) * FULL_PAYLOAD,
            (true, false) => self.payload_len,
            (false, false) => 0,
        };
        let mut rmpp = RmppHeader::new(RmppType::Data);
        rmpp.set_first(is_first).set_last(is_last).set_segment(number).set_length_or_window(length);
        packet::write_rmpp(&mut mad, rmpp);
        mad
    }
}

/// The payload of every segment but the last.
const FULL_PAYLOAD: u32 = 220;
const _: () = assert!(FULL_PAYLOAD as usize == MAD_LEN - PAYLOAD_START);

/// The number of segments, and the sum of their payloads.
fn measure(header: &MadHeader, message_len: usize) -> Option<(u32, u32)> {
    let header_len = header.class().has_rmpp().then(|| header.class().header_len())?;
    let data_len = message_len.checked_sub(header_len)?;
    let segments = data_len.div_ceil(MAD_LEN - header_len).max(1);
    let payload_len = data_len + segments * (header_len - PAYLOAD_START);
    Some((segments.try_into().ok()?, payload_len.try_into().ok()?))
}
