//! The form in which the engines take every traffic pattern: streams of messages, some of which
//! wait for other streams.

mod patterns;

use fastrand::Rng;
use fixedbitset::FixedBitSet;
use ibfab_wire::Sl;

use self::patterns::PatternBuilder;
use super::network::Network;
use crate::ModelError;
use crate::model::error::require;
use crate::model::link::HEADER_BYTES;

/// Where the messages of a stream go. Hosts are numbered by their place in the order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Targets {
    One(u32),
    /// Any other host of one of the workload's sets, or with the remaining chance any of the job.
    AnyOf {
        set: u32,
        chance: f64,
    },
    /// Each other host of the job in turn, from the next one on.
    EachInTurn,
    /// All other hosts at once, by multicast.
    Everyone,
}

/// The messages that one host sends, one after another.
#[derive(Clone, Debug)]
pub(crate) struct Stream {
    pub(crate) source: u32,
    /// The place of its job in [`Network::jobs`].
    pub(crate) job: usize,
    pub(crate) targets: Targets,
    pub(crate) class: Sl,
    /// The share of the source's line rate that is offered.
    pub(crate) load: f64,
    pub(crate) message_bytes: u64,
    /// All the payload, unless the stream is endless.
    pub(crate) total_bytes: Option<u64>,
    /// Each message waits until the matching one of each of these streams has been delivered.
    pub(crate) after: Vec<u32>,
    /// How many messages the stream may send before it has to wait for those of `after`.
    pub(crate) head_start: u64,
}

impl Stream {
    /// How many messages it has, or 0 if it is endless.
    pub(crate) fn messages(&self) -> u64 {
        self.total_bytes.unwrap_or(0).div_ceil(self.message_bytes)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Workload {
    pub(crate) streams: Vec<Stream>,
    /// Sets of hosts, each in ascending order.
    pub(crate) sets: Vec<Vec<u32>>,
    /// The switch ports of the multicast tree.
    pub(crate) multicast_ports: FixedBitSet,
    /// How many VLs ports need, from VL 0 up.
    pub(crate) vls: usize,
    /// The payload of a full packet.
    pub(crate) mtu: u16,
}

impl Workload {
    pub(crate) fn new(network: &Network<'_>, random: &mut Rng) -> Result<Self, ModelError> {
        let mtu = network.wires[0].packet_bytes - HEADER_BYTES;
        let mut workload = Self { mtu, ..Self::default() };
        for (job, hosts) in network.jobs.iter().enumerate() {
            let (first, hosts) = (hosts.start, hosts.end - hosts.start);
            let (own, first_stream) = (network.settings.jobs.get(job), workload.streams.len());
            PatternBuilder { network, job, own, first, hosts, workload: &mut workload }
                .add_pattern(random)?;
            if workload.streams.len() == first_stream {
                return Err(ModelError::NoTraffic);
            }
            let is_alike =
                workload.streams[first_stream].total_bytes.is_some() == workload.is_finite();
            let allowed = "all endless or all ending, so give the endless ones a number of bytes";
            require(is_alike, "the jobs", "a mix", allowed)?;
        }
        workload.vls = workload.count_vls(network)?;
        Ok(workload)
    }

    fn count_vls(&self, network: &Network<'_>) -> Result<usize, ModelError> {
        let mut vls = 0;
        for class in
            Sl::all().filter(|&class| self.streams.iter().any(|stream| stream.class == class))
        {
            for layer in 0..network.layers {
                let highest = 16 / network.layers - 1;
                let allowed = format_args!(
                    "at most {highest}, since each takes {} SLs on these routes",
                    network.layers
                );
                require(class.get() <= highest, "a service level", class, allowed)?;
                let (sl, vl) =
                    (network.sl(class, layer).unwrap_or(class), network.vl(class, layer));
                if !network.settings.arbitration.serves(vl) {
                    return Err(ModelError::DeadLane { sl, vl });
                }
                vls = vls.max(vl.index() + 1);
            }
        }
        Ok(vls)
    }

    /// Whether the run ends by itself. Either all streams do or none does.
    pub(crate) fn is_finite(&self) -> bool {
        self.streams[0].total_bytes.is_some()
    }

    /// The size of a message with the headers of all its packets.
    pub(crate) fn wire_bytes(&self, payload: u64) -> u64 {
        payload + payload.div_ceil(self.mtu.into()) * u64::from(HEADER_BYTES)
    }

    /// The size of the first packet of a stream's messages.
    pub(crate) fn packet_bytes(&self, stream: &Stream) -> u16 {
        u16::try_from(stream.message_bytes).unwrap_or(self.mtu).min(self.mtu) + HEADER_BYTES
    }
}
