//! How the simulated devices behave.

use std::time::Duration;

/// How a [`Simulator`](crate::Simulator)'s devices behave. The defaults are strict.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(crate) seed: u64,
    pub(crate) keep_lids: bool,
    pub(crate) hop_time: Duration,
    pub(crate) service_time: Duration,
    pub(crate) training_time: Duration,
    pub(crate) waiting_smps: u32,
    pub(crate) hide_extended_speeds: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            keep_lids: true,
            hop_time: Duration::from_micros(1),
            service_time: Duration::from_micros(10),
            training_time: Duration::ZERO,
            waiting_smps: 1,
            hide_extended_speeds: true,
        }
    }
}

impl Options {
    /// Devices that stock tools get on with. Those send several SMPs to one node at once, wait long
    /// for one that was dropped, and do not all ask for extended speeds.
    pub fn lenient() -> Self {
        Self::default().with_waiting_smps(256).with_hidden_extended_speeds(false)
    }

    /// Seeds the fate of packets and the garbage in unwritten tables. Equal seeds give equal runs.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Whether ports start with the valid LIDs of the fabric (the default), or with none.
    pub fn with_lids(self, keep_lids: bool) -> Self {
        Self { keep_lids, ..self }
    }

    /// How long a packet takes to cross one cable and the switch behind it: 1 µs by default.
    pub fn with_hop_time(self, hop_time: Duration) -> Self {
        Self { hop_time, ..self }
    }

    /// How long a node's SMA works on one MAD: 10 µs by default.
    pub fn with_service_time(self, service_time: Duration) -> Self {
        Self { service_time, ..self }
    }

    /// How long a link stays Down before it reaches Init: no time by default.
    ///
    /// Links are already trained when the simulation starts.
    pub fn with_training_time(self, training_time: Duration) -> Self {
        Self { training_time, ..self }
    }

    /// How many SMPs may wait while a node's SMA works on another: one by default.
    ///
    /// VL15 has no flow control, so the node drops the rest.
    pub fn with_waiting_smps(self, waiting_smps: u32) -> Self {
        Self { waiting_smps, ..self }
    }

    /// Whether PortInfo hides FDR and faster speeds unless bit 31 of the modifier asks for them,
    /// as it does by default. A node that has no such speeds then refuses the bit.
    pub fn with_hidden_extended_speeds(self, hide_extended_speeds: bool) -> Self {
        Self { hide_extended_speeds, ..self }
    }
}
