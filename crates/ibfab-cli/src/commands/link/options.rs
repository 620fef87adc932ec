//! The options that describe a link, for `ibfab link` and `ibfab traffic`.

use ibfab::flow::{Encoding, Fec, Link, Size, Time};
use ibfab::wire::{LinkRate, LinkSpeed, LinkWidth, Mtu};

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Link (the defaults are assumptions, not measurements)")]
pub(crate) struct LinkOptions {
    /// The link width: 1x, 2x, 4x, 8x or 12x. Links whose rate is in the topology file keep that
    /// rate [default: 4x]
    #[arg(long)]
    pub(super) width: Option<LinkWidth>,
    /// The speed of a lane, from SDR to XDR [default: HDR]
    #[arg(long)]
    pub(super) speed: Option<LinkSpeed>,
    /// The line encoding: 8b/10b, 64b/66b or 256b/257b. The signalling rate stays the same
    /// [default: that of the speed]
    #[arg(long)]
    pub(super) encoding: Option<Encoding>,
    /// The length of a cable, such as 30m or 2km [default: 5m]
    #[arg(long, value_parser = metres)]
    pub(super) length: Option<f64>,
    /// The largest payload of a packet, from 256 to 4096 [default: 4096]
    #[arg(long, value_name = "BYTES", value_parser = mtu)]
    pub(super) mtu: Option<Mtu>,
    /// The receive buffer of each VL [default: 64KiB]
    #[arg(long, value_name = "SIZE")]
    pub(super) buffer: Option<Size>,
    /// The time from freeing buffer space until the sender has the credit, not counting the cable's
    /// delay [default: 100ns]
    #[arg(long, value_name = "TIME")]
    pub(super) credit_delay: Option<Time>,
    /// The bit error rate before FEC, such as 1e-9
    #[arg(long, value_name = "RATE", default_value_t = 0.0)]
    pub(super) ber: f64,
    /// Forward error correction: off, rs272, rs528 or rs544
    #[arg(long, value_name = "CODE", default_value_t = Fec::Off)]
    pub(super) fec: Fec,
    /// The latency that FEC adds to each link [default: 50ns, 80ns or 100ns, by the code]
    #[arg(long, value_name = "TIME")]
    pub(super) fec_delay: Option<Time>,
    /// Let each link retransmit damaged packets. This models a vendor feature, which the standard
    /// does not have
    #[arg(long)]
    pub(super) link_retry: bool,
    /// How long the reliable transport waits before it resends [default: 1ms]
    #[arg(long, value_name = "TIME")]
    pub(super) timeout: Option<Time>,
}

impl LinkOptions {
    pub(crate) fn link(&self) -> Link {
        let width = self.width.unwrap_or(LinkWidth::X4);
        let mut link =
            Link::new().with_rate(LinkRate::new(width, self.speed.unwrap_or(LinkSpeed::Hdr)));
        link = self.encoding.into_iter().fold(link, Link::with_encoding);
        link = self.length.into_iter().fold(link, Link::with_metres);
        link = self.mtu.into_iter().fold(link, Link::with_mtu);
        link = self.buffer.into_iter().fold(link, Link::with_buffer);
        link = self.credit_delay.into_iter().fold(link, Link::with_credit_delay);
        link = self.fec_delay.into_iter().fold(link, Link::with_fec_delay);
        link = self.timeout.into_iter().fold(link, Link::with_timeout);
        link.with_bit_error_rate(self.ber).with_fec(self.fec).with_link_retry(self.link_retry)
    }

    pub(crate) fn has_rate(&self) -> bool {
        self.width.is_some() || self.speed.is_some()
    }

    /// Whether a delay was given for FEC that is off.
    pub(crate) fn has_unused_fec_delay(&self) -> bool {
        self.fec == Fec::Off && self.fec_delay.is_some()
    }
}

pub(crate) const UNUSED_FEC_DELAY: &str = "the FEC delay has no effect without --fec";

pub(crate) fn metres(text: &str) -> Result<f64, &'static str> {
    let (number, scale) = match text.strip_suffix("km") {
        Some(number) => (number, 1000.0),
        None => (text.strip_suffix('m').unwrap_or(text), 1.0),
    };
    let number: f64 = number.trim().parse().map_err(|_| "expected a length, such as 30m or 2km")?;
    Ok(number * scale)
}

pub(super) fn mtu(text: &str) -> Result<Mtu, &'static str> {
    let bytes = text.parse::<Size>().ok().and_then(|size| size.0.try_into().ok());
    bytes.and_then(Mtu::from_bytes).ok_or("expected an MTU: 256, 512, 1024, 2048 or 4096")
}
