//! Holds back the SA's response to a send-only join until the MFTs will carry the sender's packets.
//!
//! Linux makes such a join because it has a packet to send, such as an IPv6 neighbour solicitation,
//! and sends it the moment that it is answered. If that one is lost, the next comes a second later.

use std::collections::{BTreeSet, VecDeque};
use std::mem::take;
use std::time::Duration;

use ibfab_mad::{Instant, Transmit};
use ibfab_wire::Lid;
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{JoinState, McMemberRecord, SaMessage};

/// Linux repeats a join after 0.3 s.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

#[derive(Debug)]
struct HeldResponse {
    until: Instant,
    mlid: Lid,
    transmit: Transmit,
    mad: Vec<u8>,
}

#[derive(Debug, Default)]
pub(super) struct HeldJoinResponses {
    /// By their deadlines.
    held: VecDeque<HeldResponse>,
    released: VecDeque<HeldResponse>,
}

impl HeldJoinResponses {
    /// Keeps `mad` if it confirms a send-only join to an MLID that is `unwritten`. Returns whether
    /// it did.
    pub(super) fn hold(
        &mut self,
        now: Instant,
        transmit: Transmit,
        mad: &mut Vec<u8>,
        unwritten: &BTreeSet<Lid>,
    ) -> bool {
        let Some(mlid) = send_only_mlid(mad).filter(|mlid| unwritten.contains(mlid)) else {
            return false;
        };
        self.held.push_back(HeldResponse {
            until: now + LONGEST_WAIT,
            mlid,
            transmit,
            mad: take(mad),
        });
        true
    }

    /// Releases the responses whose trees have been written. Those of the `unwritten` MLIDs have
    /// changed again, and stay held.
    pub(super) fn release(&mut self, unwritten: &BTreeSet<Lid>) {
        for answer in take(&mut self.held) {
            match unwritten.contains(&answer.mlid) {
                true => self.held.push_back(answer),
                false => self.released.push_back(answer),
            }
        }
    }

    pub(super) fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        let overdue = || self.held.pop_front_if(|answer| answer.until <= now);
        let answer = self.released.pop_front().or_else(overdue)?;
        *mad = answer.mad;
        Some(answer.transmit)
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.held.front().map(|answer| answer.until)
    }
}

fn send_only_mlid(mad: &[u8]) -> Option<Lid> {
    let message = SaMessage::parse(mad).ok()?;
    let header = message.header();
    let is_admission = header.carries::<McMemberRecord>()
        && header.method() == Method::GetResp
        && header.status().is_ok();
    let record = is_admission.then(|| message.attribute::<McMemberRecord>().ok())??;
    let senders = JoinState::SEND_ONLY | JoinState::SEND_ONLY_FULL;
    (record.join_state().intersects(senders)).then(|| record.mlid())
}
