//! The settings of a link, with their defaults.

use ibfab_wire::{LinkRate, LinkSpeed, LinkWidth, Mtu};

use super::{Encoding, Fec};
use crate::{Size, Time};

/// A cable and the ports at its ends. [Simulate](Self::simulate) it alone, or give it to
/// [`Traffic`](crate::Traffic) as the pattern for every cable of a fabric.
///
/// Every default is an assumption, and none was measured on hardware.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Link {
    pub(crate) rate: LinkRate,
    pub(crate) encoding: Option<Encoding>,
    pub(crate) metres: f64,
    pub(crate) mtu: Mtu,
    pub(crate) buffer: Size,
    pub(crate) credit_delay: Time,
    pub(crate) bit_error_rate: f64,
    pub(crate) fec: Fec,
    pub(crate) fec_delay: Option<Time>,
    pub(crate) link_retry: bool,
    pub(crate) timeout: Time,
}

impl Default for Link {
    fn default() -> Self {
        Self {
            rate: LinkRate::new(LinkWidth::X4, LinkSpeed::Hdr),
            encoding: None,
            metres: 5.0,
            mtu: Mtu::B4096,
            buffer: Size::from_kib(64),
            credit_delay: Time::from_nanos(100),
            bit_error_rate: 0.0,
            fec: Fec::Off,
            fec_delay: None,
            link_retry: false,
            timeout: Time::from_micros(1000),
        }
    }
}

impl Link {
    /// A link with the defaults that each method states.
    pub fn new() -> Self {
        Self::default()
    }

    /// The width and speed: 4xHDR by default. In a fabric, it serves cables whose own is unknown.
    pub fn with_rate(self, rate: LinkRate) -> Self {
        Self { rate, ..self }
    }

    /// Keeps the speed's signalling rate and codes it another way than the speed's own.
    pub fn with_encoding(self, encoding: Encoding) -> Self {
        Self { encoding: Some(encoding), ..self }
    }

    /// The length of the cable, which signals cross at 5 ns a metre: 5 m by default.
    pub fn with_metres(self, metres: f64) -> Self {
        Self { metres, ..self }
    }

    /// The largest payload of a packet: 4096 bytes by default. Headers and CRCs add 26 bytes.
    pub fn with_mtu(self, mtu: Mtu) -> Self {
        Self { mtu, ..self }
    }

    /// The receive buffer of each VL: 64 KiB by default.
    pub fn with_buffer(self, buffer: Size) -> Self {
        Self { buffer, ..self }
    }

    /// How long freed room takes to become usable credit, apart from crossing the cable: 100 ns by
    /// default.
    pub fn with_credit_delay(self, credit_delay: Time) -> Self {
        Self { credit_delay, ..self }
    }

    /// The share of bits that arrive wrong, before any FEC: none by default.
    #[doc(alias("BER"))]
    pub fn with_bit_error_rate(self, bit_error_rate: f64) -> Self {
        Self { bit_error_rate, ..self }
    }

    /// Forward error correction: off by default.
    pub fn with_fec(self, fec: Fec) -> Self {
        Self { fec, ..self }
    }

    /// What FEC adds to each crossing, in place of [`Fec::default_delay`]. Without FEC it is
    /// unused.
    pub fn with_fec_delay(self, delay: Time) -> Self {
        Self { fec_delay: Some(delay), ..self }
    }

    /// Has the link itself resend damaged packets, at the cost of a round trip each. This models a
    /// vendor's feature. Standard InfiniBand, the default, drops them and the transport resends.
    #[doc(alias("LLR"))]
    pub fn with_link_retry(self, link_retry: bool) -> Self {
        Self { link_retry, ..self }
    }

    /// How long the reliable transport waits for progress before it resends: 1 ms by default.
    pub fn with_timeout(self, timeout: Time) -> Self {
        Self { timeout, ..self }
    }
}
