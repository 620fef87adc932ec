//! Simulates hosts, which post the messages of their streams and consume the packets that arrive.
//!
//! A stream posts its next message only when the previous one has left, so that a backlog costs no
//! memory. The latency of a message still counts from the time at which it was due.

use std::collections::VecDeque;
use std::hint::black_box;

use ibfab_wire::Vl;

use super::packet::NONE;
use super::sharding::Shard;
use super::{Event, Simulation};
use crate::Time;
use crate::model::network::Attached;
use crate::model::workload::{Stream, Targets, Workload};

#[derive(Debug)]
pub(super) struct Hosts {
    streams: Vec<StreamState>,
    /// For each host and VL, the connections that have packets to send, in the order of their
    /// turns.
    round_robin: Vec<VecDeque<u32>>,
    /// When each slow receiver will have emptied its buffer.
    drained_at: Vec<Time>,
    /// How many messages have arrived.
    pub(super) delivered: u64,
    /// Whether any stream waits for another. The fabric is then one shard.
    has_followers: bool,
}

/// How far a stream has come.
#[derive(Clone, Debug, Default)]
struct StreamState {
    posted: u64,
    /// The messages that their receiver has had time to pass on.
    processed: u64,
    due: Time,
    /// Whether it waits for a message to leave, or for the next to be due.
    is_occupied: bool,
    /// The streams that wait for this one.
    followers: Vec<u32>,
}

impl Hosts {
    pub(super) fn new(workload: &Workload, shard: &Shard) -> Self {
        let mut streams = vec![StreamState::default(); shard.streams.len()];
        for &follower in &shard.streams {
            let leaders = &workload.streams[follower as usize].after;
            leaders.iter().for_each(|&leader| streams[leader as usize].followers.push(follower));
        }
        Self {
            has_followers: streams.iter().any(|stream| !stream.followers.is_empty()),
            streams,
            round_robin: vec![VecDeque::new(); shard.hosts * workload.vls],
            drained_at: vec![Time::ZERO; shard.hosts],
            delivered: 0,
        }
    }

    pub(super) fn prefetch(&self) {
        black_box(self.streams.iter().fold(0, |all, stream| all ^ stream.posted));
        black_box(self.round_robin.iter().fold(0, |all, round_robin| all ^ round_robin.len()));
    }
}

impl Simulation<'_> {
    #[inline]
    fn stream_state(&mut self, stream: u32) -> &mut StreamState {
        &mut self.hosts.streams[self.sharding.streams[stream as usize] as usize]
    }

    #[inline]
    fn round_robin(&mut self, host: u32, vl: Vl) -> &mut VecDeque<u32> {
        let host = self.sharding.hosts[host as usize] as usize;
        &mut self.hosts.round_robin[host * self.vls_per_port + vl.index()]
    }

    pub(super) fn start_streams(&mut self) {
        for &id in &self.shard.streams {
            let stream = &self.workload.streams[id as usize];
            // Endless senders start out of step, as independent hosts would.
            let packet_time = self.wire(self.port_of(stream.source)).packet_time();
            let due = match stream.total_bytes {
                None if stream.load < 1.0 => self.random_gap(stream),
                None => Time::from_picos(self.random.u64(..packet_time.as_picos())),
                Some(_) => Time::ZERO,
            };
            (self.stream_state(id).due, self.stream_state(id).is_occupied) = (due, true);
            self.calendar.schedule(due, Event::Due { stream: id });
        }
    }

    /// The time to a stream's next message, in a Poisson process.
    fn random_gap(&mut self, stream: &Stream) -> Time {
        let bits = 8.0 * self.workload.wire_bytes(stream.message_bytes) as f64;
        let mean = bits / (self.wire(self.port_of(stream.source)).gbps * stream.load);
        Time::from_nanos_f64(-mean * (1.0 - self.random.f64()).ln())
    }

    /// Lets a stream go on, now that its message has left or its next is due.
    pub(super) fn message_due(&mut self, stream: u32) {
        self.stream_state(stream).is_occupied = false;
        self.try_to_post(stream);
    }

    fn try_to_post(&mut self, id: u32) {
        let (stream, streams) = (&self.workload.streams[id as usize], &mut self.hosts.streams);
        let place = self.sharding.streams[id as usize] as usize;
        let StreamState { posted, due, is_occupied, .. } = streams[place];
        let left = stream
            .total_bytes
            .map_or(u64::MAX, |total| total.saturating_sub(posted * stream.message_bytes));
        let has_input =
            |&leader: &u32| streams[leader as usize].processed + stream.head_start > posted;
        if is_occupied || left == 0 || !stream.after.iter().all(has_input) {
            return;
        }
        streams[place].is_occupied = true;
        if due > self.now {
            return self.calendar.schedule(due, Event::Due { stream: id });
        }
        // A stream with no pace of its own has its message ready just when the port is.
        let port = self.port_of(stream.source);
        let is_paced = stream.load < 1.0;
        let ready_at = if is_paced && stream.after.is_empty() {
            due
        } else {
            self.now.max(self.port(port).busy_until)
        };
        if is_paced {
            self.hosts.streams[place].due = ready_at + self.random_gap(stream);
        }
        self.hosts.streams[place].posted += 1;
        let target = self.pick_target(stream, posted);
        self.post(id, target, left.min(stream.message_bytes), ready_at);
    }

    /// The host that a stream's message goes to, unless it is multicast.
    fn pick_target(&mut self, stream: &Stream, message: u64) -> Option<u32> {
        let (source, job) = (stream.source, &self.network.jobs[stream.job]);
        let hosts = job.end - job.start;
        let further = |places: u32| job.start + (source - job.start + places) % hosts;
        Some(match stream.targets {
            Targets::One(target) => target,
            Targets::AnyOf { set, chance } if chance == 1.0 || self.random.f64() < chance => {
                let members = &self.workload.sets[set as usize];
                let place = self.random.usize(..members.len() - 1);
                members[place + usize::from(members[place] >= source)]
            }
            Targets::AnyOf { .. } => further(self.random.u32(1..hosts)),
            Targets::EachInTurn => further(1 + u32::try_from(message).unwrap_or(0)),
            Targets::Everyone => return None,
        })
    }

    /// Gives a connection a turn to send a packet on a VL.
    pub(super) fn queue_connection(&mut self, host: u32, vl: Vl, connection: u32) {
        self.round_robin(host, vl).push_back(connection);
        self.stage(host, vl);
    }

    /// Keeps one packet ready at the port for each VL that has any.
    fn stage(&mut self, host: u32, vl: Vl) {
        let port = self.port_of(host);
        while self.port_vl(port, vl).queued_blocks == 0
            && let Some(connection) = self.round_robin(host, vl).pop_front()
        {
            if let Some(packet) = self.next_packet(connection) {
                self.enqueue(port, packet);
            }
            self.end_service(connection);
        }
        self.try_to_send(port);
    }

    pub(super) fn leave_source(&mut self, id: u32) {
        self.packets[id].sent_at = self.now;
        let packet = self.packets[id];
        let stream = self.note_departure(id);
        if packet.ends_message {
            self.message_due(stream);
        }
        self.stage(self.workload.streams[stream as usize].source, packet.vl);
    }

    #[inline]
    pub(super) fn arrive_at_host(&mut self, id: u32) {
        if !self.receive(id) {
            return;
        }
        let packet = &self.packets[id];
        match self.ports[packet.input as usize].attached {
            Attached::Host(host) if self.network.host(host).drain < 1.0 => {
                let at_line_rate = self.wire(packet.input).time_for(packet.bytes);
                let slowly = Time::from_nanos_f64(
                    at_line_rate.as_nanos_f64() / self.network.host(host).drain,
                );
                let drained_at =
                    &mut self.hosts.drained_at[self.sharding.hosts[host as usize] as usize];
                *drained_at = (*drained_at).max(self.now - at_line_rate) + slowly;
                self.calendar.schedule(self.now.max(*drained_at), Event::Drained { packet: id });
            }
            _ => self.consume(id),
        }
    }

    #[inline]
    pub(super) fn consume(&mut self, id: u32) {
        let packet = self.packets[id];
        self.release(packet.input, packet.vl, packet.blocks());
        match self.ports[packet.input as usize].attached {
            Attached::Host(host) if [host, NONE].contains(&packet.target) => self.deliver(id),
            _ => {
                self.counters.losses.discarded += 1;
                self.lose(id);
            }
        }
    }

    pub(super) fn complete_message(&mut self, stream: u32, ready_at: Time) {
        self.hosts.delivered += 1;
        // The streams of a large fabric do not fit the cache, so they are not read without need.
        let has_jobs = self.network.jobs.len() > 1;
        let job = if has_jobs { self.workload.streams[stream as usize].job } else { 0 };
        self.counters.count_message(job, self.now, ready_at);
        if self.hosts.has_followers && !self.hosts.streams[stream as usize].followers.is_empty() {
            self.calendar
                .schedule(self.now + self.network.settings.host_delay, Event::Processed { stream });
        }
    }

    pub(super) fn pass_on(&mut self, stream: u32) {
        self.hosts.streams[stream as usize].processed += 1;
        for place in 0..self.hosts.streams[stream as usize].followers.len() {
            self.try_to_post(self.hosts.streams[stream as usize].followers[place]);
        }
    }
}
