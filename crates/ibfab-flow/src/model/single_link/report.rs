//! The report on one simulated link, and its text form.

use std::fmt;

use crate::model::link::{Encoding, HEADER_BYTES, NANOS_PER_METRE, Wire};
use crate::model::report::{Percent, row};
use crate::protocol::{BLOCK_BYTES, MAX_CREDIT};
use crate::{Latency, Losses, Report, Size, Time};

/// The most data that credits allow to be in flight on one VL, however large the buffer is.
const CREDIT_LIMIT: Size = Size(MAX_CREDIT as u64 * BLOCK_BYTES as u64);

/// What one link carries, and what it would take to keep it full. It displays as a short table.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LinkReport {
    /// The width, speed, coding and FEC, in words.
    pub link: String,
    /// The line rate after coding, in Gb/s.
    pub line_gbps: f64,
    /// The share of line rate that was delivered. Headers count, and resent packets count once.
    /// It is that of the long run, in which timeouts cost what they do on average.
    pub throughput: f64,
    /// The payload delivered, in Gb/s.
    pub payload_gbps: f64,
    /// The throughput that theory allows without errors: the window over the round trip, up to 1.
    pub credit_bound: f64,
    /// The share of the time that the sender waited for credit.
    pub stalled: f64,
    /// How long a full packet takes to leave the sender.
    #[cfg_attr(feature = "serde", serde(rename = "packet_time_ns"))]
    pub packet_time: Time,
    /// How long a bit takes to cross the cable.
    #[cfg_attr(feature = "serde", serde(rename = "cable_delay_ns"))]
    pub cable_delay: Time,
    /// What FEC adds to that.
    #[cfg_attr(feature = "serde", serde(rename = "fec_delay_ns"))]
    pub fec_delay: Time,
    /// From a packet's first bit leaving to its last bit arriving, as simulated.
    #[cfg_attr(feature = "serde", serde(rename = "latency_ns"))]
    pub latency: Option<Latency>,
    /// The same from when the packet was ready to go, so with waits for credit and resends.
    #[cfg_attr(feature = "serde", serde(rename = "delivery_latency_ns"))]
    pub delivery_latency: Option<Latency>,
    /// From starting to send a packet until its credit is back.
    #[cfg_attr(feature = "serde", serde(rename = "round_trip_ns"))]
    pub round_trip: Time,
    /// How many full packets credit allows to be on their way.
    #[cfg_attr(feature = "serde", serde(rename = "window_packets"))]
    pub window: u32,
    /// The least buffer that keeps the link full. There is none if that takes more than the
    /// 128 KiB that one VL's credits can express.
    #[cfg_attr(feature = "serde", serde(rename = "buffer_needed_bytes"))]
    pub buffer_needed: Option<Size>,
    /// The longest cable that this buffer keeps full, if it keeps any full.
    pub reach_metres: Option<f64>,
    /// The chance that a full packet arrives damaged.
    pub damage_chance: f64,
    /// How many timeouts to expect in a second of sending at line rate.
    pub timeouts_per_second: f64,
    /// What errors did, in the time that was measured.
    pub losses: Losses,
    /// The simulated time that was measured.
    #[cfg_attr(feature = "serde", serde(rename = "measured_ns"))]
    pub measured: Time,
}

impl LinkReport {
    pub(super) fn new(wire: &Wire, run: &Report) -> Self {
        let link = wire.link;
        let (packet_time, round_trip) = (wire.packet_time(), wire.round_trip(wire.packet_bytes));
        let cable_delay = wire.flight - wire.fec_delay();
        let (covered, trip_without_cable) =
            (packet_time * wire.window().into(), round_trip - cable_delay * 2);
        let needed = wire.room_for(round_trip.as_picos().div_ceil(packet_time.as_picos()));
        let payload_share = 1.0 - f64::from(HEADER_BYTES) / f64::from(wire.packet_bytes);
        let encoding = link.encoding.unwrap_or(Encoding::of(link.rate.speed));
        let retry =
            if link.link_retry { ", link-level retry (a model of a vendor feature)" } else { "" };
        Self {
            link: format!("{}, {encoding}, {} m, FEC {}{retry}", link.rate, link.metres, link.fec),
            line_gbps: wire.gbps,
            throughput: run.throughput,
            payload_gbps: run.throughput * wire.gbps * payload_share,
            credit_bound: covered.share_of(round_trip).min(1.0),
            stalled: run.ports.iter().map(|port| port.stalled).fold(0.0, f64::max),
            packet_time,
            cable_delay,
            fec_delay: wire.fec_delay(),
            latency: run.latency,
            delivery_latency: run.message_latency,
            round_trip,
            window: wire.window(),
            buffer_needed: (needed <= CREDIT_LIMIT).then_some(needed),
            reach_metres: (covered >= trip_without_cable)
                .then(|| (covered - trip_without_cable).as_nanos_f64() / 2.0 / NANOS_PER_METRE),
            damage_chance: wire.damage,
            timeouts_per_second: wire.timeouts_per_packet() * 1e9 / packet_time.as_nanos_f64(),
            losses: run.losses,
            measured: run.measured,
        }
    }

    /// The latency of a packet that nothing delays: the sum of its parts.
    pub fn idle_latency(&self) -> Time {
        self.packet_time + self.cable_delay + self.fec_delay
    }
}

impl fmt::Display for LinkReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        row!(f, "Link", "{}", self.link);
        row!(
            f,
            "Throughput",
            "{} of {:.1} Gb/s, or {:.1} Gb/s of payload",
            Percent(self.throughput),
            self.line_gbps,
            self.payload_gbps
        );
        row!(f, "Stalled", "{} of the time, waiting for credit", Percent(self.stalled));
        row!(
            f,
            "Idle latency",
            "{}: {} to send, {} of cable, {} of FEC",
            self.idle_latency(),
            self.packet_time,
            self.cable_delay,
            self.fec_delay
        );
        if let Some(latency) = self.delivery_latency {
            row!(f, "Under load", "{latency}");
        }
        row!(
            f,
            "Credit",
            "{} packets in a round trip of {}, which allows {}",
            self.window,
            self.round_trip,
            Percent(self.credit_bound)
        );
        match self.buffer_needed {
            Some(buffer) => {
                row!(f, "Buffer needed", "{buffer} ({} bytes) keeps this link full", buffer.0)
            }
            None => row!(
                f,
                "Buffer needed",
                "none is enough: the credits of one VL express at most {CREDIT_LIMIT}"
            ),
        }
        match self.reach_metres {
            Some(metres) => {
                row!(f, "Reach", "this buffer keeps up to {:.0} m full", metres.floor())
            }
            None => row!(f, "Reach", "this buffer keeps no cable full, however short"),
        }
        if self.damage_chance > 0.0 {
            row!(f, "Errors", "a packet is damaged with a chance of {:.2e}", self.damage_chance);
            row!(f, "", "in {}: {}", self.measured, self.losses);
        }
        if self.timeouts_per_second > 0.0 {
            let rate = self.timeouts_per_second;
            row!(f, "Timeouts", "{rate:.2e} in a second of sending, which the throughput counts");
        }
        Ok(())
    }
}
