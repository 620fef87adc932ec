//! One agent's transactions: timeouts, retries, and RMPP in both directions.

use std::collections::BTreeSet;
use std::time::Duration;

use ibfab_mad::rmpp::{Receiver, Sender, Settings};
use ibfab_mad::{Address, Instant};
use ibfab_wire::mad::{Class, MAD_LEN, MadHeader, RmppHeader, RmppType};
use ibfab_wire::smp::SmInfo;
use ibfab_wire::{Layout, Lid};
use rustc_hash::FxHashMap;
use rustix::io::Errno;

use super::abi::{Header, Registration};
use super::directed;

const ACK_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a reassembled message is remembered, in case its last ACK was lost.
const LINGER: Duration = Duration::from_secs(10);
const MAX_SENDS: usize = 1 << 16;
const RMPP_HEADER_END: usize = RmppHeader::OFFSET + RmppHeader::LEN;

/// What an agent wants done.
#[derive(Debug)]
pub(super) enum Effect {
    Transmit(Address, Vec<u8>),
    Receive(Address, Vec<u8>),
    /// Hands back what was written with this header, as timed out.
    Fail(Header, MadHeader),
}

/// What tells transactions apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    is_ours: bool,
    is_response: bool,
    class: u8,
    tid: u64,
    peer: Lid,
}

impl Key {
    /// A request of ours is known by its TID alone: any port may answer it.
    fn new(is_ours: bool, is_response: bool, header: &MadHeader, peer: &Address) -> Self {
        let peer = if is_ours && !is_response { Lid::UNASSIGNED } else { peer.lid };
        Self { is_ours, is_response, class: header.class().code(), tid: header.tid(), peer }
    }

    /// The send of ours that a MAD with this header would answer or acknowledge.
    fn answered_by(header: &MadHeader, peer: &Address) -> Self {
        Self::new(true, !header.is_response(), header, peer)
    }
}

#[derive(Debug)]
struct Send {
    written: Header,
    mad_header: MadHeader,
    retries_left: u32,
    stage: Stage,
}

#[derive(Debug)]
enum Stage {
    Segmenting(Box<Sender>),
    /// Waiting for the answer, with the MAD to repeat. An RMPP message is not repeated.
    Waiting(Option<Vec<u8>>),
}

#[derive(Debug, Default)]
struct Timers {
    by_time: BTreeSet<(Instant, Key)>,
    by_key: FxHashMap<Key, Instant>,
}

impl Timers {
    fn set(&mut self, key: Key, due: Option<Instant>) {
        if let Some(old) = self.by_key.remove(&key) {
            self.by_time.remove(&(old, key));
        }
        if let Some(due) = due {
            self.by_key.insert(key, due);
            self.by_time.insert((due, key));
        }
    }
}

#[derive(Debug)]
pub(super) struct Agent {
    pub(super) registration: Registration,
    /// The upper half of its requests' TIDs, which leads responses back to it.
    high_tid: u32,
    sends: FxHashMap<Key, Send>,
    reassemblies: FxHashMap<Key, (Address, Receiver)>,
    timers: Timers,
    pub(super) effects: Vec<Effect>,
}

impl Agent {
    pub(super) fn new(registration: Registration, high_tid: u32) -> Self {
        let (sends, reassemblies, timers, effects) = Default::default();
        Self { registration, high_tid, sends, reassemblies, timers, effects }
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        self.timers.by_time.first().map(|&(due, _)| due)
    }

    pub(super) fn write(&mut self, now: Instant, written: Header, mad: &[u8]) -> Result<(), Errno> {
        let is_rmpp = RmppHeader::of(mad).is_some();
        let is_segmented = is_rmpp && self.registration.has_kernel_rmpp();
        let (mad_header, mad) = self.prepare(mad, is_segmented)?;
        let key = Key::new(true, mad_header.is_response(), &mad_header, &written.destination());
        // A program that does RMPP by itself sends many MADs with one TID.
        if self.sends.contains_key(&key) && (is_segmented || !is_rmpp) {
            return Err(Errno::INVAL);
        }
        if self.sends.len() >= MAX_SENDS {
            return Err(Errno::NOMEM);
        }
        // Linux hands it over, and is done with it. Any other local SMP is the adapter's to answer
        // or refuse, so there a timeout stands for its refusal.
        if mad_header.carries::<SmInfo>() && directed::is_local(&mad) {
            self.effects.push(Effect::Transmit(written.destination(), mad));
            return Ok(());
        }
        let stage = if is_segmented {
            let ack_timeout = written.timeout().map_or(ACK_TIMEOUT, |own| own.min(ACK_TIMEOUT));
            let settings =
                Settings::default().with_ack_timeout(ack_timeout).with_retries(written.retries);
            Stage::Segmenting(Box::new(Sender::new(mad, settings).map_err(|_| Errno::INVAL)?))
        } else {
            let copy = written.timeout().map(|_| mad.clone());
            self.effects.push(Effect::Transmit(written.destination(), mad));
            let Some(timeout) = written.timeout() else { return Ok(()) };
            self.timers.set(key, Some(now + timeout));
            Stage::Waiting(copy)
        };
        self.sends.insert(key, Send { written, mad_header, retries_left: written.retries, stage });
        self.send_segments(now, key);
        Ok(())
    }

    /// The bytes that go on the wire for what a program wrote.
    fn prepare(&self, written: &[u8], is_segmented: bool) -> Result<(MadHeader, Vec<u8>), Errno> {
        if written.len() < RMPP_HEADER_END || (written.len() > MAD_LEN && !is_segmented) {
            return Err(Errno::INVAL);
        }
        let mut mad = written.to_vec();
        let header = MadHeader::view_mut(&mut mad).map_err(|_| Errno::INVAL)?;
        if !header.is_response() {
            header.set_tid(u64::from(self.high_tid) << 32 | header.tid() & u64::from(u32::MAX));
        }
        let header = *header;
        let shortest = if is_segmented { header.class().header_len() } else { MAD_LEN };
        mad.resize(mad.len().max(shortest), 0);
        if header.class().has_rmpp() && self.registration.has_kernel_rmpp() {
            mad[RmppHeader::OFFSET..RMPP_HEADER_END].fill(0);
        }
        Ok((header, mad))
    }

    /// Takes a MAD from the fabric.
    pub(super) fn receive(&mut self, now: Instant, from: Address, header: &MadHeader, mad: &[u8]) {
        let rmpp = RmppHeader::of(mad).filter(|_| self.registration.has_kernel_rmpp());
        let Some(rmpp) = rmpp else { return self.deliver(from, header, mad.to_vec()) };
        let is_data = rmpp.rmpp_type() == RmppType::Data;
        let ours = Key::answered_by(header, &from);
        if !is_data
            && let Some(Send { stage: Stage::Segmenting(sender), .. }) = self.sends.get_mut(&ours)
        {
            sender.handle_mad(mad);
            return self.send_segments(now, ours);
        }
        let key = Key::new(false, header.is_response(), header, &from);
        if is_data && rmpp.is_first() {
            self.reassemblies
                .entry(key)
                .or_insert_with(|| (from, Receiver::new(Settings::default())));
        }
        let Some((_, receiver)) = self.reassemblies.get_mut(&key) else { return };
        receiver.handle_mad(now, mad);
        if let Some(message) = receiver.take_message() {
            self.deliver(from, header, message);
        }
        self.acknowledge(now, key);
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        while let Some(&(_, key)) = self.timers.by_time.first().filter(|(due, _)| *due <= now) {
            self.timers.set(key, None);
            match self.reassemblies.get_mut(&key) {
                None => self.retry(now, key),
                Some((_, receiver)) if receiver.outcome().is_none() => {
                    receiver.handle_timeout(now);
                    self.acknowledge(now, key);
                }
                Some(_) => drop(self.reassemblies.remove(&key)),
            }
        }
    }

    /// A response from the wire reaches the program only while its request is awaited.
    fn deliver(&mut self, from: Address, header: &MadHeader, message: Vec<u8>) {
        if header.is_response() {
            let key = Key::answered_by(header, &from);
            let is_reply = |send: &Send| {
                header.class() == Class::SubnetDirected
                    || comes_back(&send.written.destination(), &from)
            };
            let is_awaited = self.sends.get(&key).is_some_and(is_reply)
                && self.finish(key).is_some_and(|send| send.written.timeout().is_some());
            let is_user_rmpp =
                !self.registration.has_kernel_rmpp() && RmppHeader::of(&message).is_some();
            if !is_awaited && !is_user_rmpp && !directed::is_local(&message) {
                return;
            }
        }
        self.effects.push(Effect::Receive(from, message));
    }

    fn acknowledge(&mut self, now: Instant, key: Key) {
        let Some((peer, receiver)) = self.reassemblies.get_mut(&key) else { return };
        self.effects
            .extend(receiver.poll_transmit().map(|ack| Effect::Transmit(*peer, ack.into())));
        self.timers.set(key, receiver.poll_timeout().or(Some(now + LINGER)));
    }

    fn send_segments(&mut self, now: Instant, key: Key) {
        let Some(Send { written, stage, .. }) = self.sends.get_mut(&key) else { return };
        let Stage::Segmenting(sender) = stage else { return };
        while let Some(segment) = sender.poll_transmit(now) {
            self.effects.push(Effect::Transmit(written.destination(), segment.into()));
        }
        match (sender.outcome(), written.timeout()) {
            (None, _) => self.timers.set(key, sender.poll_timeout()),
            (Some(Err(_)), _) => self.fail(key),
            (Some(Ok(())), None) => drop(self.finish(key)),
            (Some(Ok(())), Some(timeout)) => {
                *stage = Stage::Waiting(None);
                self.timers.set(key, Some(now + timeout));
            }
        }
    }

    fn retry(&mut self, now: Instant, key: Key) {
        let Some(send) = self.sends.get_mut(&key) else { return };
        match &mut send.stage {
            Stage::Segmenting(sender) => {
                sender.handle_timeout(now);
                self.send_segments(now, key);
            }
            Stage::Waiting(_) if send.retries_left == 0 => self.fail(key),
            Stage::Waiting(mad) => {
                send.retries_left -= 1;
                let to = send.written.destination();
                self.effects.extend(mad.clone().map(|mad| Effect::Transmit(to, mad)));
                self.timers.set(key, send.written.timeout().map(|timeout| now + timeout));
            }
        }
    }

    fn fail(&mut self, key: Key) {
        let failed = self.finish(key);
        self.effects.extend(failed.map(|send| Effect::Fail(send.written, send.mad_header)));
    }

    fn finish(&mut self, key: Key) -> Option<Send> {
        self.timers.set(key, None);
        self.sends.remove(&key)
    }
}

/// Whether a response arrives at the GID that its request was sent from, or else at the LID.
fn comes_back(request: &Address, response: &Address) -> bool {
    match (request.global, response.global) {
        (Some(out), Some(back)) => out.gid_index == back.gid_index,
        (None, None) => request.path_bits == response.path_bits,
        _ => false,
    }
}
