//! The packet-level engine: a discrete-event simulation of every packet and every credit.
//!
//! [`host`] posts messages, and [`transport`] cuts them into the packets of reliable connections.
//! [`port`] sends a packet when its VL has credit and wins arbitration, [`receive`] takes the
//! packet into a buffer and returns credit, and [`switch`] forwards it by the LFT and the SL2VL
//! table. A hop costs two events: the packet arrives, and the port that sent it falls idle. A
//! flow-control packet is a third event only if the sender is waiting for it.
//!
//! [`run`](mod@run) drives one [`Simulation`], or on a large fabric one for each shard that
//! [`sharding`] makes.

mod calendar;
mod credit_return;
mod deadlock;
mod exchange;
mod fixed_delay;
mod host;
mod measure;
mod packet;
mod pool;
mod port;
mod prefetch;
mod receive;
mod run;
mod sharding;
mod switch;
mod transport;

use fastrand::Rng;
use ibfab_wire::{PortNum, Vl};

use self::calendar::CalendarQueue;
use self::exchange::{Outbox, Transfer};
use self::fixed_delay::FixedDelayQueue;
use self::host::Hosts;
use self::measure::{Counters, Stalls};
use self::packet::{Packet, Queue};
use self::pool::Pool;
use self::port::{Port, PortVl};
use self::prefetch::PREFETCH_THRESHOLD;
pub(crate) use self::run::run;
use self::sharding::{Shard, Sharding};
use self::switch::VirtualOutputQueues;
use self::transport::Connections;
use super::link::Wire;
use super::network::{Forwarding, Network};
use super::workload::Workload;
use crate::Time;
use crate::protocol::{Arbiter, BlockCount};

/// An event fits one register.
#[derive(Clone, Copy, Debug)]
enum Event {
    /// A packet's head is through the switch that it was sent to.
    AtSwitch {
        packet: u32,
    },
    /// A packet's tail reaches a host.
    AtHost {
        packet: u32,
    },
    /// A port has sent the last bit of a packet.
    Idle {
        port: u32,
    },
    /// A flow-control packet brings a sender its new FCCL.
    Credit {
        port: u32,
        vl: Vl,
        limit: BlockCount,
    },
    /// A flow-control packet brings a receiver the sender's FCTBS.
    TotalSent {
        port: u32,
        vl: Vl,
        total: BlockCount,
    },
    /// A receiver has credit to grant though it has freed nothing.
    Advertise {
        port: u32,
        vl: Vl,
    },
    /// A port sends its periodic flow-control packets.
    Update {
        port: u32,
    },
    /// Enough of a packet has come in by a slow link for it to leave by a fast one.
    CutThroughReady {
        packet: u32,
        output: PortNum,
    },
    /// The first packet of a FIFO input has left.
    NextInFifo {
        port: u32,
        vl: Vl,
    },
    /// A slow receiver has taken a packet out of its buffer.
    Drained {
        packet: u32,
    },
    /// A stream's next message is due.
    Due {
        stream: u32,
    },
    /// The host at the end of a stream is ready to pass a message on.
    Processed {
        stream: u32,
    },
    Nak {
        connection: u32,
    },
    Timeout {
        connection: u32,
    },
    Pull {
        port: u32,
    },
    Reroute,
}

const _: () = assert!(size_of::<Event>() == 8);

/// The state of one shard. Ports are numbered within the shard. Hosts, streams and switches keep
/// the numbers that they have in the network.
struct Simulation<'a> {
    sharding: &'a Sharding,
    shard: &'a Shard,
    /// The shard's place in the layout.
    place: u8,
    /// What to add to a switch port's number here for its number in the network.
    first_port: u32,
    /// The packets and credits for each other shard, and from each. Both are empty if the fabric is
    /// not divided.
    outgoing: Vec<Transfer>,
    incoming: Vec<Transfer>,
    outbox: Outbox,
    network: &'a Network<'a>,
    workload: &'a Workload,
    forwarding: &'a Forwarding<'a>,
    /// A shortcut to the network's wires, which every event needs.
    wires: &'a [Wire],
    /// A copy of the workload's number of VLs, which every event needs.
    vls_per_port: usize,
    now: Time,
    /// The events of these three kinds that have the usual delay. The calendar has all others.
    at_host: FixedDelayQueue,
    idle: FixedDelayQueue,
    at_switch: FixedDelayQueue,
    calendar: CalendarQueue<Event>,
    random: Rng,
    ports: Vec<Port>,
    arbiters: Vec<Arbiter>,
    stalls: Vec<Stalls>,
    /// The VLs of the first port, then those of the second, and so on.
    port_vls: Vec<PortVl>,
    /// For each VL of a FIFO input, the packets behind its first.
    input_fifos: Vec<Queue>,
    virtual_queues: VirtualOutputQueues,
    packets: Pool<Packet>,
    /// For each multicast packet in a switch, how many of its copies have yet to leave.
    sharers: Pool<u32>,
    hosts: Hosts,
    connections: Connections,
    counters: Counters,
}

impl<'a> Simulation<'a> {
    fn new(
        network: &'a Network<'a>,
        workload: &'a Workload,
        (sharding, place): (&'a Sharding, u8),
        seed: u64,
    ) -> Self {
        let shard = &sharding.shards[usize::from(place)];
        let ports = shard.ports.iter().copied();
        let vls_of = |port| std::iter::repeat_n(PortVl::new(network.wire(port)), workload.vls);
        let others = if sharding.is_divided() { sharding.shards.len() } else { 0 };
        let no_transfers = || (0..others).map(|_| Transfer::default()).collect();
        let usual = network.usual_wire();
        let sending = usual.time_for(workload.packet_bytes(&workload.streams[0]));
        let mut simulation = Self {
            sharding,
            shard,
            place,
            first_port: shard.ports[0],
            outgoing: no_transfers(),
            incoming: no_transfers(),
            outbox: Outbox::default(),
            network,
            workload,
            forwarding: &network.forwarding,
            wires: &network.wires,
            vls_per_port: workload.vls,
            now: Time::ZERO,
            at_host: FixedDelayQueue::new(sending + usual.flight),
            idle: FixedDelayQueue::new(sending),
            at_switch: FixedDelayQueue::new(usual.flight + network.settings.switch_delay),
            calendar: CalendarQueue::new(),
            random: Rng::with_seed(seed),
            ports: ports.clone().map(|port| Port::new(network, sharding, port)).collect(),
            arbiters: vec![Arbiter::new(); ports.len()],
            stalls: vec![Stalls::NONE; ports.len()],
            input_fifos: vec![Queue::EMPTY; ports.len() * workload.vls],
            port_vls: ports.flat_map(vls_of).collect(),
            virtual_queues: VirtualOutputQueues::new(
                &network.switches[shard.switches.clone()],
                workload.vls,
            ),
            packets: Pool::new(),
            sharers: Pool::new(),
            hosts: Hosts::new(workload, shard),
            connections: Connections::new(network, workload, &shard.streams),
            counters: Counters::new(workload),
        };
        for &(at, port) in &network.pulls {
            simulation.calendar.schedule(at, Event::Pull { port });
        }
        if let Some((at, _)) = network.reroute {
            simulation.calendar.schedule(at, Event::Reroute);
        }
        simulation.start_streams();
        simulation
    }

    /// No event is due before this.
    fn next_event(&self) -> Time {
        self.next_fixed_delay_event().min(self.calendar.not_before())
    }

    /// The number here of one of the shard's hosts' ports.
    #[inline]
    fn port_of(&self, host: u32) -> u32 {
        self.sharding.ports[self.network.host(host).port as usize].1
    }

    #[inline]
    fn next_fixed_delay_event(&self) -> Time {
        self.at_host.next_at().min(self.idle.next_at()).min(self.at_switch.next_at())
    }

    /// Of events that are due at one moment, those of the calendar go last.
    fn serve_until(&mut self, end: Time) {
        loop {
            let next = self.next_fixed_delay_event();
            if self.calendar.not_before() < next
                && let Some((at, event)) = self.calendar.pop_before(next.min(end))
            {
                self.now = at;
                self.handle(event);
                continue;
            }
            if next >= end {
                return;
            }
            self.now = next;
            if next == self.at_host.next_at() {
                if self.at_host.wants_preview(PREFETCH_THRESHOLD) {
                    self.prefetch_at_host();
                }
                let packet = self.at_host.pop();
                self.arrive_at_host(packet);
            } else if next == self.idle.next_at() {
                if self.idle.wants_preview(PREFETCH_THRESHOLD) {
                    self.prefetch_idle();
                }
                let port = self.idle.pop();
                self.finish_sending(port);
            } else {
                if self.at_switch.wants_preview(PREFETCH_THRESHOLD) {
                    self.prefetch_at_switch();
                }
                let packet = self.at_switch.pop();
                self.arrive_at_switch(packet);
            }
        }
    }

    #[inline(never)]
    fn handle(&mut self, event: Event) {
        match event {
            Event::AtSwitch { packet } => self.arrive_at_switch(packet),
            Event::AtHost { packet } => self.arrive_at_host(packet),
            Event::Idle { port } => self.finish_sending(port),
            Event::Credit { port, vl, limit } => self.take_credit(port, vl, limit),
            Event::TotalSent { port, vl, total } => self.take_total_sent(port, vl, total),
            Event::Advertise { port, vl } => self.advertise(port, vl),
            Event::Update { port } => self.send_periodic_update(port),
            Event::CutThroughReady { packet, output } => {
                self.queue_after_cut_through_wait(packet, output)
            }
            Event::NextInFifo { port, vl } => self.forward_next_in_fifo(port, vl),
            Event::Drained { packet } => self.consume(packet),
            Event::Due { stream } => self.message_due(stream),
            Event::Processed { stream } => self.pass_on(stream),
            Event::Nak { connection } => self.take_nak(connection),
            Event::Timeout { connection } => self.check_timeout(connection),
            Event::Pull { port } => self.pull_cable(port),
            Event::Reroute => {
                if let Some((_, forwarding)) = &self.network.reroute {
                    self.forwarding = forwarding;
                }
            }
        }
    }

    #[inline]
    fn port(&mut self, port: u32) -> &mut Port {
        &mut self.ports[port as usize]
    }

    #[inline]
    fn port_vl_index(&self, port: u32, vl: Vl) -> usize {
        port as usize * self.vls_per_port + vl.index()
    }

    #[inline]
    fn port_vl(&mut self, port: u32, vl: Vl) -> &mut PortVl {
        let index = self.port_vl_index(port, vl);
        &mut self.port_vls[index]
    }

    fn vls(&self) -> impl Iterator<Item = Vl> + use<> {
        Vl::all().take(self.workload.vls)
    }
}
