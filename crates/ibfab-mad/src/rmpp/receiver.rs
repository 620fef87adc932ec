//! The receiving end of an RMPP transfer.

use std::collections::BTreeMap;

use ibfab_wire::mad::{MAD_LEN, MadHeader, RmppStatus, RmppType};

use super::packet::{self, Mad, PAYLOAD_START, Packet};
use super::{RmppError, Settings};
use crate::Instant;

/// Joins the segments of one message, in whatever order and however often they come.
///
/// Keep it for a while after the message is complete: it repeats an ACK that was lost.
#[derive(Debug)]
pub struct Receiver {
    settings: Settings,
    /// The header for ACKs, once the first segment has come.
    reply_header: Option<MadHeader>,
    message: Vec<u8>,
    in_order: u32,
    window_end: u32,
    /// Segments of the window that came before an earlier one.
    early: BTreeMap<u32, Mad>,
    deadline: Option<Instant>,
    reply: Option<Mad>,
    outcome: Option<Result<(), RmppError>>,
}

impl Receiver {
    /// Waits for a first segment.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            reply_header: None,
            message: Vec::new(),
            in_order: 0,
            window_end: 1,
            early: BTreeMap::new(),
            deadline: None,
            reply: None,
            outcome: None,
        }
    }

    /// Takes a MAD that the sender sent in this transfer. Anything else is ignored.
    pub fn handle_mad(&mut self, now: Instant, mad: &[u8]) {
        let Some(packet) = Packet::parse(mad) else { return };
        let reply_header = packet::reversed(*packet.header);
        if self.reply_header.get_or_insert(reply_header).class() != packet.header.class() {
            return;
        }
        self.deadline.get_or_insert(now + self.settings.total_timeout);
        match (self.outcome, packet.fault(), packet.rmpp.rmpp_type()) {
            (Some(Ok(())), None, RmppType::Data) => self.acknowledge(),
            (Some(_), ..) => {}
            (None, Some(fault), _) => self.abandon(fault),
            (None, None, RmppType::Data) => self.handle_data(packet),
            (None, None, RmppType::Stop | RmppType::Abort) => {
                self.fail(RmppError::AbandonedByPeer(packet.rmpp.status()));
            }
            (None, None, _) => {}
        }
    }

    /// Lets time pass. Harmless when called early.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.poll_timeout().is_some_and(|deadline| deadline <= now) {
            self.abandon(RmppStatus::TotalTimeTooLong);
        }
    }

    /// The ACK, STOP or ABORT to send, if one is due.
    pub fn poll_transmit(&mut self) -> Option<[u8; MAD_LEN]> {
        self.reply.take()
    }

    /// When [`Self::handle_timeout`] is next due.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadline.filter(|_| self.outcome.is_none())
    }

    /// How the transfer ended, once it has.
    pub fn outcome(&self) -> Option<Result<(), RmppError>> {
        self.outcome
    }

    /// The message, once: the first segment's headers, and then the data of all.
    pub fn take_message(&mut self) -> Option<Vec<u8>> {
        let is_ready = self.outcome == Some(Ok(())) && !self.message.is_empty();
        is_ready.then(|| std::mem::take(&mut self.message))
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.message.len() + self.early.len() * MAD_LEN
    }

    fn handle_data(&mut self, packet: Packet<'_>) {
        let number = packet.rmpp.segment();
        if number <= self.in_order {
            return self.acknowledge();
        }
        if number > self.window_end {
            return;
        }
        self.early.insert(number, *packet.bytes);
        while self.outcome.is_none()
            && let Some(mad) = self.early.remove(&self.in_order.saturating_add(1))
        {
            let packet = Packet::parse(&mad).expect("only parsed packets are kept");
            if let Err(status) = self.append(packet) {
                self.abandon(status);
            }
        }
    }

    fn append(&mut self, packet: Packet<'_>) -> Result<(), RmppStatus> {
        let (headers, mut data) = packet.headers_and_data();
        let length = packet.rmpp.length_or_window() as usize;
        if packet.rmpp.is_first() {
            self.message.extend_from_slice(headers);
        }
        if packet.rmpp.is_last() {
            // As in Linux, a length above that of a full segment means a full segment.
            let used = length.checked_sub(headers.len() - PAYLOAD_START);
            data = data.get(..used.ok_or(RmppStatus::InconsistentLength)?).unwrap_or(data);
        }
        if self.message.len() + data.len() > self.settings.max_message_len {
            return Err(RmppStatus::ResourcesExhausted);
        }
        self.message.extend_from_slice(data);
        self.in_order += 1;

        if packet.rmpp.is_last() {
            self.outcome = Some(Ok(()));
            self.early.clear();
            self.acknowledge();
        } else if self.in_order == self.window_end {
            self.window_end = self.window_end.saturating_add(self.settings.window);
            self.acknowledge();
        }
        Ok(())
    }

    fn acknowledge(&mut self) {
        self.reply =
            self.reply_header.map(|header| packet::ack(header, self.in_order, self.window_end));
    }

    fn abandon(&mut self, status: RmppStatus) {
        self.fail(RmppError::Abandoned(status));
        self.reply = self.reply_header.map(|header| packet::farewell(header, status));
    }

    fn fail(&mut self, error: RmppError) {
        (self.message, self.early) = Default::default();
        (self.outcome, self.reply) = (Some(Err(error)), None);
    }
}
