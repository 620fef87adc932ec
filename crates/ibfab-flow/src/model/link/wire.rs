//! A link's settings, checked and turned into the figures that the models compute with.

use super::{Encoding, Fec, Link};
use crate::model::error::{require, require_time};
use crate::model::units::whole;
use crate::protocol::{BLOCK_BYTES, MAX_CREDIT, UPDATE_PERIOD, blocks_for};
use crate::{ModelError, Size, Time};

/// The LRH, BTH, ICRC and VCRC of a packet.
pub(crate) const HEADER_BYTES: u16 = 8 + 12 + 4 + 2;
/// Signals cross fibre and copper alike at about two thirds of the speed of light.
pub(crate) const NANOS_PER_METRE: f64 = 5.0;

const FLOW_CONTROL_BYTES: u16 = 6;
const MAX_METRES: f64 = 1e7;
const MAX_BUFFER: Size = Size::from_mib(1024);
/// Above this chance of damage, a link is not noisy but broken.
const MAX_DAMAGE: f64 = 0.99;

/// One direction of a cable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wire {
    /// The settings that it was made from.
    pub(crate) link: Link,
    /// Bits a nanosecond, after line coding.
    pub(crate) gbps: f64,
    /// The time for a byte, in 65,536ths of a picosecond.
    byte_time: u64,
    /// From a bit leaving one port to its arrival at the other, with FEC.
    pub(crate) flight: Time,
    pub(crate) buffer_blocks: u32,
    /// The largest packet, with its headers.
    pub(crate) packet_bytes: u16,
    /// The chance that the largest packet is damaged.
    pub(crate) damage: f64,
    /// The chance that a flow-control packet is.
    pub(crate) flow_control_damage: f64,
}

impl Wire {
    pub(crate) fn new(link: Link) -> Result<Self, ModelError> {
        let payload = link.mtu.bytes().unwrap_or(0);
        require(payload > 0, "the MTU", link.mtu, "256, 512, 1024, 2048 or 4096")?;
        require(
            (0.0..=MAX_METRES).contains(&link.metres),
            "the cable length",
            link.metres,
            "from 0 to 10,000,000 m",
        )?;
        require(
            (0.0..=0.5).contains(&link.bit_error_rate),
            "the bit error rate",
            link.bit_error_rate,
            "from 0 to 0.5",
        )?;
        require(link.buffer <= MAX_BUFFER, "the buffer", link.buffer, "at most 1 GiB")?;
        require(link.timeout > Time::ZERO, "the timeout", link.timeout, "above 0")?;
        require_time("the timeout", link.timeout)?;
        require_time("the credit delay", link.credit_delay)?;
        require_time("the FEC delay", link.fec_delay.unwrap_or_default())?;

        let native = Encoding::of(link.rate.speed);
        let recoding = link.encoding.unwrap_or(native).efficiency() / native.efficiency();
        let gbps = f64::from(link.rate.data_mbps()) / 1e3 * recoding;
        let packet_bytes = payload + HEADER_BYTES;
        let mut wire = Self {
            link,
            gbps,
            byte_time: whole(8e3 * 65_536.0 / gbps),
            flight: Time::from_nanos_f64(link.metres * NANOS_PER_METRE),
            buffer_blocks: u32::try_from(link.buffer.0 / u64::from(BLOCK_BYTES))
                .unwrap_or(u32::MAX),
            packet_bytes,
            damage: 0.0,
            flow_control_damage: 0.0,
        };
        wire.flight += wire.fec_delay();
        if link.bit_error_rate > 0.0 {
            wire.damage = link.fec.damage_chance(link.bit_error_rate, packet_bytes);
            wire.flow_control_damage =
                link.fec.damage_chance(link.bit_error_rate, FLOW_CONTROL_BYTES);
        }
        if wire.window() == 0 {
            return Err(ModelError::BufferTooSmall {
                buffer: link.buffer,
                needed: wire.room_for(1),
            });
        }
        if wire.damage > MAX_DAMAGE {
            return Err(ModelError::TooNoisy { bit_error_rate: link.bit_error_rate });
        }
        // The model times only packets that are lost, where a real timer would fire for every one.
        let answer = wire.packet_time() + wire.flight * 2;
        require(
            !wire.drops_packets() || link.timeout >= answer,
            "the timeout",
            link.timeout,
            format_args!("at least {answer}, which a packet and its ACK take on the noisy cable"),
        )?;
        Ok(wire)
    }

    /// How long this many bytes take to leave a port.
    #[inline]
    pub(crate) fn time_for(&self, bytes: u16) -> Time {
        Time::from_picos((u64::from(bytes) * self.byte_time + 0x8000) >> 16)
    }

    pub(crate) fn packet_time(&self) -> Time {
        self.time_for(self.packet_bytes)
    }

    pub(crate) fn fec_delay(&self) -> Time {
        match self.link.fec {
            Fec::Off => Time::ZERO,
            fec => self.link.fec_delay.unwrap_or(fec.default_delay()),
        }
    }

    /// The time between the flow-control packets of a VL that has no news.
    pub(crate) fn update_period(&self) -> Time {
        let lane_gbps = self.gbps / f64::from(self.link.rate.width.lanes());
        Time::from_nanos_f64(UPDATE_PERIOD as f64 * 8.0 / lane_gbps)
    }

    /// The chance that a packet of this size is damaged.
    pub(crate) fn damage_to(&self, bytes: u16) -> f64 {
        if bytes == self.packet_bytes {
            return self.damage;
        }
        1.0 - (1.0 - self.damage).powf(f64::from(bytes) / f64::from(self.packet_bytes))
    }

    /// Whether packets can be lost on the way.
    pub(crate) fn drops_packets(&self) -> bool {
        self.damage > 0.0 && !self.link.link_retry
    }

    /// How many timeouts a stream of full packets meets for each that it delivers. A NAK repairs a
    /// packet's first loss, and each further loss of it takes a timeout.
    pub(crate) fn timeouts_per_packet(&self) -> f64 {
        if self.drops_packets() { self.damage.powi(2) / (1.0 - self.damage) } else { 0.0 }
    }

    /// From starting to send a packet until its credit is back, if the receiver frees it at once.
    pub(crate) fn round_trip(&self, bytes: u16) -> Time {
        self.time_for(bytes) + self.flight * 2 + self.link.credit_delay
    }

    /// How many of the largest packets credit allows to be on their way.
    pub(crate) fn window(&self) -> u32 {
        self.buffer_blocks.min(MAX_CREDIT.into()) / u32::from(blocks_for(self.packet_bytes))
    }

    /// The buffer that this many of the largest packets fill.
    pub(crate) fn room_for(&self, packets: u64) -> Size {
        Size(packets.saturating_mul((blocks_for(self.packet_bytes) * BLOCK_BYTES).into()))
    }

    /// The share of line rate that one VL can use for packets of this size, if the receiver keeps
    /// each for `held` longer than it takes to arrive.
    pub(crate) fn usable_share(&self, bytes: u16, held: Time) -> f64 {
        let window = self.buffer_blocks.min(MAX_CREDIT.into()) / u32::from(blocks_for(bytes));
        let trip_in_packets = (self.round_trip(bytes) + held).share_of(self.time_for(bytes));
        let damage = if self.link.link_retry { self.damage_to(bytes) } else { 0.0 };
        let retries_per_packet = damage / (1.0 - damage);
        let by_credit = f64::from(window) / trip_in_packets;
        by_credit.min(1.0 / (1.0 + retries_per_packet * trip_in_packets))
    }
}
