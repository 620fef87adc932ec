//! Divides a large fabric into shards for conservative parallel simulation.
//!
//! No event at one switch can affect another switch sooner than a packet or a credit can get there.
//! For that time, the lookahead, the shards are independent, so they can run on all cores, and each
//! fits a core's cache. The division depends on the fabric alone, so the results never depend on
//! the number of cores.

use std::ops::Range;

use super::transport::tracks_packets;
use crate::Time;
use crate::model::network::{Attached, Network};
use crate::model::units::index32;
use crate::model::workload::Workload;

/// The state that this many ports touch between two exchanges fits the L2 cache.
pub(super) const PORTS_IN_A_SHARD: usize = 1536;
/// A fabric that makes fewer shards fits the cache whole.
const FEWEST_SHARDS: usize = 5;
const MOST_SHARDS: usize = 64;
/// The limit on shards times streams, since each shard has a byte counter for every stream.
const MOST_COUNTS: usize = 1 << 23;
/// With more exchanges than this in a packet's time, they cost more than they gain.
const MOST_EXCHANGES: u64 = 8;

/// Where each part of the fabric is simulated.
#[derive(Debug)]
pub(super) struct Sharding {
    pub(super) shards: Vec<Shard>,
    /// For each port of the network, its shard and its number there.
    pub(super) ports: Vec<(u8, u32)>,
    /// For each host and each stream, its number in the shard that has it.
    pub(super) hosts: Vec<u32>,
    pub(super) streams: Vec<u32>,
    /// How long shards can run without hearing from each other. With one, it is for ever.
    pub(super) lookahead: Time,
}

/// Some switches with their hosts. A single shard numbers everything as the network does.
#[derive(Debug, Default)]
pub(super) struct Shard {
    pub(super) switches: Range<usize>,
    /// The network's numbers of its ports: those of its switches, which are in a row, and the rest.
    pub(super) ports: Vec<u32>,
    pub(super) hosts: usize,
    pub(super) streams: Vec<u32>,
}

impl Sharding {
    pub(super) fn new(network: &Network<'_>, workload: &Workload, ports_in_a_shard: usize) -> Self {
        let delays = network
            .wires
            .iter()
            .map(|wire| wire.flight + wire.link.credit_delay.min(network.settings.switch_delay));
        let lookahead = delays.min().unwrap_or_default();
        let wanted = (network.ports.len() / ports_in_a_shard).min(MOST_SHARDS);
        let wanted = wanted.min(network.switches.len());
        // Connections that follow their packets, and hosts that wait for each other, span shards.
        let is_divisible = wanted >= FEWEST_SHARDS
            && !tracks_packets(network, workload)
            && workload.streams.iter().all(|stream| stream.after.is_empty())
            && workload.streams.len() * wanted <= MOST_COUNTS
            && lookahead * MOST_EXCHANGES >= network.usual_wire().packet_time();
        let (count, lookahead) = if is_divisible { (wanted, lookahead) } else { (1, Time::NEVER) };

        let switches = network.switches.len();
        let shard_of = |switch: u32| u8::try_from(switch as usize * count / switches).unwrap_or(0);
        let mut shards: Vec<_> = (0..count).map(|_| Shard::default()).collect();
        for (place, shard) in shards.iter_mut().enumerate() {
            shard.switches =
                (place * switches).div_ceil(count)..((place + 1) * switches).div_ceil(count);
        }
        let place_port = |port: u32| {
            let shard = match (network.ports[port as usize].attached, network.far_end(port)) {
                (Attached::Switch(switch), _) | (_, Some(Attached::Switch(switch))) => {
                    shard_of(switch)
                }
                _ => 0,
            };
            let ports = &mut shards[usize::from(shard)].ports;
            ports.push(port);
            (shard, index32(ports.len() - 1))
        };
        let ports: Vec<_> = (0..index32(network.ports.len())).map(place_port).collect();
        let home = |host: u32| usize::from(ports[network.host(host).port as usize].0);
        let place_host = |host| {
            shards[home(host)].hosts += 1;
            index32(shards[home(host)].hosts - 1)
        };
        let hosts = (0..index32(network.hosts.len())).map(place_host).collect();
        let streams = (0..).zip(&workload.streams).map(|(id, stream)| {
            let streams = &mut shards[home(stream.source)].streams;
            streams.push(id);
            index32(streams.len() - 1)
        });
        let streams = streams.collect();
        Self { shards, ports, hosts, streams, lookahead }
    }

    pub(super) fn is_divided(&self) -> bool {
        self.shards.len() > 1
    }
}
