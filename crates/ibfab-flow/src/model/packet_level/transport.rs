//! Simulates the reliable connected (RC) transport: packet sequence numbers (PSNs), NAKs, timeouts
//! and go-back-N resends.
//!
//! A receiver that sees a gap sends one NAK, and drops all packets until the missing one comes. If
//! that packet is lost again, or no later packet reveals the gap, only the timeout recovers it.
//! ACKs and NAKs take no bandwidth here and are never lost, and the timer fires only for a packet
//! that is really lost.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::mem;

use ibfab_wire::Lid;
use rustc_hash::FxHashMap;

use super::packet::{NONE, Origin, Packet, Psn};
use super::pool::Pool;
use super::{Event, Simulation};
use crate::model::link::{HEADER_BYTES, Wire};
use crate::model::network::Network;
use crate::model::units::index32;
use crate::model::workload::{Targets, Workload};
use crate::{Paths, Time};

/// The most that a queue pair's retry count can be.
const RETRIES: u8 = 7;

/// The connections that have anything under way. Each is of one stream and one target.
#[derive(Debug)]
pub(super) struct Connections {
    pool: Pool<Connection>,
    open: FxHashMap<(u32, Option<u32>), u32>,
    tracks_packets: bool,
}

#[derive(Debug, Default)]
struct Connection {
    stream: u32,
    /// The receiving host. Multicast has none, and resends nothing.
    target: Option<u32>,
    /// The packets, events and turns that refer to this connection.
    references: u32,
    /// The messages that have not yet arrived whole.
    messages: VecDeque<Message>,
    /// Which of the target's LIDs the first packet goes to.
    first_path: u16,
    is_queued: bool,

    /// The sequence numbers that the sender has posted, has ever sent, and sends next.
    posted: u64,
    sent: u64,
    next: u64,
    /// One past the last packet that was lost.
    lost: u64,
    /// What the timeout counts from.
    last_progress: Time,
    is_timing: bool,
    retries: u8,
    has_failed: bool,

    /// The first packet that the receiver lacks.
    expected: u64,
    /// How many copies have come of each packet from `expected` on.
    early: VecDeque<u32>,
    /// One past the highest packet that has come.
    highest: u64,
    has_sent_nak: bool,
}

#[derive(Clone, Copy, Debug)]
struct Message {
    /// One past its last packet.
    end: u64,
    last_payload: u16,
    ready_at: Time,
}

/// Whether packets can be lost, overtaken or copied, so that their arrival must be followed.
pub(super) fn tracks_packets(network: &Network<'_>, workload: &Workload) -> bool {
    network.wires.iter().any(Wire::drops_packets)
        || !network.pulls.is_empty()
        || network.reroute.is_some()
        || network.settings.paths != Paths::Static
        || workload.streams.iter().any(|stream| stream.targets == Targets::Everyone)
}

impl Connections {
    pub(super) fn new(network: &Network<'_>, workload: &Workload, streams: &[u32]) -> Self {
        let (tracks_packets, mut pool) = (tracks_packets(network, workload), Pool::new());
        // Otherwise a stream is done with each message before it posts the next, so one connection
        // that is never closed serves all its targets.
        for &stream in streams.iter().filter(|_| !tracks_packets) {
            pool.insert(Connection { stream, references: 1, ..Connection::default() });
        }
        Self { pool, open: FxHashMap::default(), tracks_packets }
    }

    /// Reads the first so many, which must be those that are never closed.
    pub(super) fn prefetch(&self, count: usize) {
        for connection in (0..index32(count)).map(|id| &self.pool[id]) {
            let Connection { stream, posted, expected, is_queued, messages, .. } = connection;
            std::hint::black_box((*stream, *posted, *expected, *is_queued, messages.len()));
        }
    }

    #[inline]
    pub(super) fn hold(&mut self, id: u32) {
        self.pool[id].references += 1;
    }

    #[inline]
    fn release(&mut self, id: u32) {
        let connection = &mut self.pool[id];
        connection.references -= 1;
        if connection.references == 0 && connection.messages.is_empty() {
            if !connection.has_failed {
                self.open.remove(&(connection.stream, connection.target));
            }
            self.pool.remove(id);
        }
    }

    /// `place` is the stream's number in its shard.
    fn find_or_open(
        &mut self,
        (stream, place): (u32, u32),
        target: Option<u32>,
        first_path: u16,
    ) -> u32 {
        if !self.tracks_packets {
            self.pool[place].target = target;
            return place;
        }
        match self.open.entry((stream, target)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => {
                let messages = self
                    .pool
                    .next_reused()
                    .map(|old| mem::take(&mut old.messages))
                    .unwrap_or_default();
                *place.insert(self.pool.insert(Connection {
                    stream,
                    target,
                    messages,
                    first_path,
                    ..Connection::default()
                }))
            }
        }
    }
}

impl Connection {
    fn has_packets(&self) -> bool {
        !self.has_failed && self.next.max(self.expected) < self.posted
    }

    fn pop_whole_message(&mut self) -> Option<Message> {
        self.messages.pop_front_if(|message| message.end <= self.expected)
    }

    /// Counts a packet in any order, and says whether it is new. It must come `copies` times.
    #[inline]
    fn accept(&mut self, sequence: u64, copies: u32) -> bool {
        if sequence == self.expected && copies == 1 && self.early.is_empty() {
            self.expected += 1;
            return true;
        }
        let place =
            sequence.checked_sub(self.expected).and_then(|place| usize::try_from(place).ok());
        let Some(place) = place.filter(|&place| self.early.get(place) != Some(&copies)) else {
            return false;
        };
        self.early.resize(self.early.len().max(place + 1), 0);
        self.early[place] += 1;
        while self.early.pop_front_if(|count| *count == copies).is_some() {
            self.expected += 1;
        }
        true
    }
}

impl Simulation<'_> {
    pub(super) fn post(&mut self, stream: u32, target: Option<u32>, bytes: u64, ready_at: Time) {
        let place = self.sharding.streams[stream as usize];
        let id = self.connections.find_or_open((stream, place), target, self.random.u8(..).into());
        let (connection, mtu) = (&mut self.connections.pool[id], self.workload.mtu);
        connection.posted += bytes.div_ceil(mtu.into());
        let last_payload = u16::try_from((bytes - 1) % u64::from(mtu) + 1).unwrap_or(mtu);
        connection.messages.push_back(Message { end: connection.posted, last_payload, ready_at });
        self.request_service(id);
    }

    /// The LID that a connection's next packet goes to, and the layer of the path there.
    #[inline]
    fn next_address(&self, connection: &Connection) -> (Lid, u8) {
        let Some(target) = connection.target.map(|target| self.network.host(target)) else {
            return (Lid::MIN_MULTICAST, 0);
        };
        let path = (connection.first_path + u16::from(connection.next.to_le_bytes()[0]))
            & (target.lids - 1);
        let lid = Lid::new(target.lid.get() + path);
        let source = self.workload.streams[connection.stream as usize].source;
        (lid, self.network.layer(self.forwarding.routes, source, lid))
    }

    fn request_service(&mut self, id: u32) {
        let connection = &mut self.connections.pool[id];
        if connection.has_packets() && !mem::replace(&mut connection.is_queued, true) {
            connection.references += 1;
            let stream = &self.workload.streams[connection.stream as usize];
            let (_, layer) = self.next_address(&self.connections.pool[id]);
            self.queue_connection(stream.source, self.network.first_vl(stream.class, layer), id);
        }
    }

    pub(super) fn end_service(&mut self, id: u32) {
        self.connections.pool[id].is_queued = false;
        self.request_service(id);
        self.connections.release(id);
    }

    pub(super) fn next_packet(&mut self, id: u32) -> Option<u32> {
        let connection =
            Some(&mut self.connections.pool[id]).filter(|connection| connection.has_packets())?;
        let sequence = connection.next.max(connection.expected);
        connection.next = sequence;
        let (dlid, layer) = self.next_address(&self.connections.pool[id]);

        let connection = &mut self.connections.pool[id];
        let message = connection.messages
            [connection.messages.partition_point(|message| message.end <= sequence)];
        let (is_last, is_resent) = (sequence + 1 == message.end, sequence < connection.sent);
        connection.next += 1;
        connection.sent = connection.sent.max(connection.next);
        connection.references += 1;
        let class = self.workload.streams[connection.stream as usize].class;
        let vl = self.network.first_vl(class, layer);
        Some(self.packets.insert(Packet {
            origin: Origin::Tracked { connection: id, sequence, is_resent },
            sent_at: self.now,
            tail_at: self.now,
            target: connection.target.unwrap_or(NONE),
            input: NONE,
            sharers: NONE,
            next: NONE,
            behind: NONE,
            bytes: HEADER_BYTES + if is_last { message.last_payload } else { self.workload.mtu },
            dlid,
            switches_crossed: 0,
            vl,
            input_vl: vl,
            class,
            layer,
            ends_message: is_last && !is_resent,
        }))
    }

    /// Notes that a packet has left its source, and returns its stream.
    pub(super) fn note_departure(&mut self, id: u32) -> u32 {
        let psn = self.packets[id].psn().expect("a packet starts with a ticket");
        let connection = &mut self.connections.pool[psn.connection];
        let stream = connection.stream;
        if psn.sequence == connection.expected {
            connection.last_progress = self.now;
        }
        self.counters.losses.resent += u64::from(psn.is_resent);
        if !self.connections.tracks_packets {
            connection.expected += 1;
            let ready_at =
                connection.pop_whole_message().map_or(Time::ZERO, |message| message.ready_at);
            self.packets[id].origin = Origin::Untracked { stream, ready_at };
            self.connections.release(psn.connection);
        }
        stream
    }

    /// Takes a packet that has reached the right host.
    #[inline]
    pub(super) fn deliver(&mut self, id: u32) {
        let packet = self.packets[id];
        match packet.origin {
            Origin::Tracked { connection, sequence, is_resent } => {
                self.deliver_tracked(id, Psn { connection, sequence, is_resent })
            }
            Origin::Untracked { stream, ready_at } => {
                self.counters.count_packet(stream, &packet, self.now, 0);
                if packet.ends_message {
                    self.complete_message(stream, ready_at);
                }
                self.free_packet(id);
            }
        }
    }

    fn deliver_tracked(&mut self, id: u32, psn: Psn) {
        let connection = &mut self.connections.pool[psn.connection];
        if connection.has_failed {
            return self.free_packet(id);
        }
        let is_multicast = connection.target.is_none();
        let wants_order = !is_multicast && self.network.settings.paths == Paths::Static;
        if wants_order && psn.sequence > connection.expected {
            return self.drop_out_of_sequence(id, psn.connection);
        }
        let copies = if is_multicast { index32(self.network.hosts.len() - 1) } else { 1 };
        let (stream, expected) = (connection.stream, connection.expected);
        if connection.accept(psn.sequence, copies) {
            let overtaken_by = connection.highest.saturating_sub(psn.sequence + 1);
            connection.highest = connection.highest.max(psn.sequence + 1);
            let overtaken_by = if psn.is_resent || is_multicast { 0 } else { overtaken_by };
            self.counters.count_packet(stream, &self.packets[id], self.now, overtaken_by);
        }
        if connection.expected > expected {
            (connection.last_progress, connection.retries, connection.has_sent_nak) =
                (self.now, 0, false);
            while let Some(message) = self.connections.pool[psn.connection].pop_whole_message() {
                self.complete_message(stream, message.ready_at);
            }
        }
        self.free_packet(id);
    }

    /// Drops a packet that follows a gap. The first such packet brings a NAK.
    #[cold]
    fn drop_out_of_sequence(&mut self, id: u32, connection: u32) {
        let packet = self.packets[id];
        if !mem::replace(&mut self.connections.pool[connection].has_sent_nak, true) {
            // The NAK crosses as many idle hops as the packet did, taken to be like the last.
            let switches = u64::from(packet.switches_crossed);
            let way_back = self.wire(packet.input).flight * (switches + 1)
                + self.network.settings.switch_delay * switches;
            self.counters.losses.naks += 1;
            self.connections.hold(connection);
            self.calendar.schedule(self.now + way_back, Event::Nak { connection });
        }
        self.lose(id);
    }

    pub(super) fn take_nak(&mut self, id: u32) {
        self.go_back(id);
        self.connections.release(id);
    }

    fn go_back(&mut self, id: u32) {
        let connection = &mut self.connections.pool[id];
        (connection.next, connection.last_progress) = (connection.expected, self.now);
        self.request_service(id);
    }

    /// Ends a packet that will not be delivered, and sees that its sender's timer runs.
    #[cold]
    pub(super) fn lose(&mut self, id: u32) {
        let Some(psn) = self.packets[id].psn() else { return self.free_packet(id) };
        let connection = &mut self.connections.pool[psn.connection];
        connection.lost = connection.lost.max(psn.sequence + 1);
        if connection.target.is_some() && !mem::replace(&mut connection.is_timing, true) {
            connection.references += 1;
            let at = self.now.max(connection.last_progress + self.network.settings.link.timeout);
            self.calendar.schedule(at, Event::Timeout { connection: psn.connection });
        }
        self.free_packet(id);
    }

    pub(super) fn check_timeout(&mut self, id: u32) {
        let (connection, timeout) =
            (&mut self.connections.pool[id], self.network.settings.link.timeout);
        let mut deadline = connection.last_progress + timeout;
        if connection.has_failed || connection.expected >= connection.lost {
            connection.is_timing = false;
            return self.connections.release(id);
        }
        if deadline <= self.now {
            self.counters.losses.timeouts += 1;
            if connection.retries == RETRIES {
                return self.fail_connection(id);
            }
            connection.retries += 1;
            self.go_back(id);
            deadline = self.now + timeout;
        }
        self.calendar.schedule(deadline, Event::Timeout { connection: id });
    }

    /// Fails a connection with all its messages. The stream's next message opens a new one.
    fn fail_connection(&mut self, id: u32) {
        let connection = &mut self.connections.pool[id];
        let (stream, holds_up_stream) = (connection.stream, connection.sent < connection.posted);
        connection.has_failed = true;
        connection.messages.clear();
        self.connections.open.remove(&(stream, connection.target));
        self.connections.release(id);
        self.counters.losses.failed_connections += 1;
        if holds_up_stream {
            self.message_due(stream);
        }
    }

    #[inline]
    pub(super) fn free_packet(&mut self, packet: u32) {
        if let Some(psn) = self.packets[packet].psn() {
            self.connections.release(psn.connection);
        }
        self.packets.remove(packet);
    }
}
