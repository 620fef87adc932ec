//! The simulator's state and its clock.

use ibfab_mad::Instant;
use ibfab_topo::Fabric;

use crate::agent::{Leases, Traps};
use crate::client::Clients;
use crate::device::Devices;
use crate::event::{Event, EventQueue};
use crate::packet::Buffers;
use crate::traffic::Traffic;
use crate::{Noise, Options, Stats, Violation};

/// A fabric of simulated switches, HCAs and routers on a virtual clock. Each node has an SMA and a
/// PMA.
///
/// Nodes and ports are named by their ids in the [`Fabric`] that it was made from. A method that
/// is given an id from outside that fabric's range panics.
///
/// To drive it, [`attach`](Self::attach) a client to a port, [`send`](Self::send), move the clock
/// with [`advance_to`](Self::advance_to), and [`receive`](Self::receive).
#[derive(Debug)]
pub struct Simulator {
    pub(crate) blueprint: Fabric,
    pub(crate) options: Options,
    pub(crate) devices: Devices,
    pub(crate) clients: Clients,
    pub(crate) traps: Traps,
    pub(crate) leases: Leases,

    pub(crate) now: Instant,
    pub(crate) event_queue: EventQueue,
    pub(crate) buffers: Buffers,

    pub(crate) random: fastrand::Rng,
    pub(crate) noise: Noise,
    pub(crate) traffic: Traffic,
    /// Whether a fault has made it possible that a careful manager repeats itself, or uses a route
    /// that has since changed.
    pub(crate) has_injected_faults: bool,

    pub(crate) stats: Stats,
    pub(crate) violations: Vec<Violation>,
}

impl Simulator {
    /// Powers on the nodes of `fabric`. Every link is in Init, and no table is written.
    pub fn new(fabric: &Fabric, options: Options) -> Self {
        let mut random = fastrand::Rng::with_seed(options.seed);
        Self {
            blueprint: fabric.clone(),
            devices: Devices::power_on(fabric, options.keep_lids, &mut random),
            options,
            clients: Clients::default(),
            traps: Traps::default(),
            leases: Leases::default(),
            now: Instant::ZERO,
            event_queue: EventQueue::default(),
            buffers: Buffers::default(),
            random,
            noise: Noise::default(),
            traffic: Traffic::default(),
            has_injected_faults: false,
            stats: Stats::default(),
            violations: Vec::new(),
        }
    }

    /// The time on the virtual clock.
    pub fn now(&self) -> Instant {
        self.now
    }

    /// When something next happens by itself, if anything will.
    pub fn next_event_time(&self) -> Option<Instant> {
        self.event_queue.next_time()
    }

    /// Lets everything happen that is due by `time`. The clock never runs backwards.
    pub fn advance_to(&mut self, time: Instant) {
        let time = time.max(self.now);
        while let Some((due, event)) = self.event_queue.pop_due(time) {
            self.follow_traffic(due);
            self.now = due;
            match event {
                Event::Arrival(port, packet) => self.arrive(port, packet),
                Event::Restart(port) => self.restart_link(port),
                Event::Trained { port, epoch } => self.finish_training(port, epoch),
                Event::SendTrap { port, tid } => self.send_trap(port, tid),
                Event::LeaseEnd(port) => self.end_lease(port),
            }
        }
        self.follow_traffic(time);
        self.now = time;
    }
}
