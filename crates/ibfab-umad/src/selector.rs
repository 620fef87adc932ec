//! Choosing a port, and finding the devices that hold its two queue pairs.

use std::str::FromStr;

use ibfab_wire::smp::PortState;
use ibfab_wire::{Guid, ParseError, PortNum};

use crate::LocalPort;

/// Which local port to use.
///
/// It parses from a port GUID (`0x0002c90300a1b2c3`), a device (`mlx5_0`) or a device and a port
/// (`mlx5_0:1` or `mlx5_0/1`). Whatever it leaves open goes to the first InfiniBand port that is
/// Active, or else to the first that has a link, as with libibumad. So does the default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PortSelector {
    guid: Option<Guid>,
    device: Option<String>,
    number: Option<PortNum>,
    is_for_manager: bool,
}

impl PortSelector {
    /// Asks for the port with this GUID. Zero means any, as it does to OpenSM.
    #[must_use]
    pub fn with_guid(self, guid: Guid) -> Self {
        Self { guid: (guid != Guid::ZERO).then_some(guid), ..self }
    }

    /// Asks for a port of this device.
    #[must_use]
    pub fn with_device(self, device: impl Into<String>) -> Self {
        Self { device: Some(device.into()), ..self }
    }

    /// Asks for the port with this number.
    #[must_use]
    pub fn with_number(self, number: PortNum) -> Self {
        Self { number: Some(number), ..self }
    }

    /// Settles what is left open as `opensm` does: on the first port with a link, Active or not, or
    /// else on the first port. Devices are in alphabetical order, so `mlx5_10` comes before `mlx5_2`.
    #[must_use]
    pub fn for_manager(self) -> Self {
        Self { is_for_manager: true, ..self }
    }

    /// Whether `port` has the GUID, device and number asked for, whatever its state.
    pub fn matches(&self, port: &LocalPort) -> bool {
        self.guid.is_none_or(|guid| guid == port.guid)
            && self.device.as_ref().is_none_or(|device| *device == port.device)
            && self.number.is_none_or(|number| number == port.number)
    }

    /// In words, to follow "there is no".
    pub(crate) fn describe(&self) -> String {
        let is_named = self.names_a_port();
        let parts = [
            Some(if is_named { "port" } else { "InfiniBand port" }.to_owned()),
            self.number.map(|number| number.to_string()),
            self.guid.map(|guid| format!("with GUID {guid}")),
            self.device.as_ref().map(|device| format!("on {device}")),
            (!is_named).then(|| "with a link".to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// The port that fits best, whether or not it is usable.
    pub(crate) fn best_of<'a>(&self, ports: &'a [LocalPort]) -> Option<&'a LocalPort> {
        ports.iter().filter(|port| self.matches(port)).min_by_key(|port| self.rank(port, ports))
    }

    /// A port that was named is taken as it is, and an SM waits for its port to get a link.
    pub(crate) fn accepts_no_link(&self) -> bool {
        self.names_a_port() || self.is_for_manager
    }

    fn names_a_port(&self) -> bool {
        self.guid.is_some() || self.device.is_some()
    }

    /// The port with the lowest rank is taken. Of several with the same rank, the first is.
    fn rank<'a>(&self, port: &'a LocalPort, all: &[LocalPort]) -> impl Ord + use<'a> {
        let lacks_qp0 = match self.is_for_manager {
            true => QueuePairs::of(port, all).qp0.is_none(),
            false => !port.has_qp0(),
        };
        let is_inactive = !self.is_for_manager && port.state != PortState::Active;
        let name = self.is_for_manager.then_some(port.device.as_str());
        let is_useless = self.is_for_manager && lacks_qp0;
        (!port.is_infiniband(), is_useless, !port.state.has_link(), lacks_qp0, is_inactive, name)
    }
}

impl FromStr for PortSelector {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (any, text) = (Self::default(), text.trim());
        let is_guid = text.starts_with(|first: char| first.is_ascii_digit())
            || (text.len() >= 16 && text.parse::<Guid>().is_ok());
        if is_guid {
            return Ok(any.with_guid(text.parse()?));
        }
        Ok(match text.split_once([':', '/']) {
            Some((device, number)) => any.with_device(device).with_number(number.parse()?),
            None if text.is_empty() => any,
            None => any.with_device(text),
        })
    }
}

/// The ports through which one physical port's QP0 and QP1 are reached.
///
/// Usually both are the same. An adapter with several planes shows up as two devices with one
/// port GUID: the one that says IsSMDisabled has QP1, and the other has QP0.
#[derive(Debug)]
pub(crate) struct QueuePairs<'a> {
    pub(crate) qp0: Option<&'a LocalPort>,
    pub(crate) qp1: &'a LocalPort,
}

impl<'a> QueuePairs<'a> {
    pub(crate) fn of(port: &'a LocalPort, all: &'a [LocalPort]) -> Self {
        let is_companion = |other: &&LocalPort| {
            other.guid == port.guid
                && other.guid != Guid::ZERO
                && other.device != port.device
                && other.link_layer == port.link_layer
                && other.has_qp0() != port.has_qp0()
        };
        let companion = all.iter().filter(is_companion).min_by_key(|other| !other.state.has_link());
        if port.has_qp0() {
            Self { qp0: Some(port), qp1: companion.unwrap_or(port) }
        } else {
            Self { qp0: companion, qp1: port }
        }
    }
}
