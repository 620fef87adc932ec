//! The sets of device names, such as `mlx5_0` to `mlx5_7`, that servers give their HCAs. Servers of
//! one model use the same set.

use std::cmp::{Ordering, Reverse};

use ibfab_text::natural_cmp;
use ibfab_wire::PortNum;

use super::tally::tally;
use crate::Port;

/// No site has more models in one place, and looking through more would take quadratic time.
const MOST_NAMINGS: usize = 16;

/// What tells a port from the others of its server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Label<'a> {
    device: &'a str,
    port: PortNum,
}

impl<'a> Label<'a> {
    /// `None` if the adapter's description names no host.
    pub(super) fn of(port: Port<'a>) -> Option<Self> {
        let (_, device) = port.node().host_and_device()?;
        Some(Self { device, port: port.number() })
    }

    pub(super) fn device(self) -> Option<&'a str> {
        Some(self.device).filter(|device| !device.is_empty())
    }
}

impl Ord for Label<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        natural_cmp(self.device, other.device).then(self.port.cmp(&other.port))
    }
}

impl PartialOrd for Label<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The commonest sets of labels among some servers, the commonest first, with their counts.
pub(super) struct Namings<'a>(pub(super) Vec<(Vec<Label<'a>>, usize)>);

impl<'a> Namings<'a> {
    pub(super) fn new(servers: impl IntoIterator<Item = Vec<Label<'a>>>) -> Self {
        let mut namings = Vec::from_iter(tally(servers));
        namings.sort_by_key(|(labels, count)| Reverse((*count, labels.len())));
        namings.truncate(MOST_NAMINGS);
        Self(namings)
    }

    /// The index of the commonest naming that has all of `labels`.
    pub(super) fn covering(&self, labels: &[Label<'a>]) -> Option<usize> {
        self.0.iter().position(|(naming, _)| is_subsequence(labels, naming))
    }
}

pub(super) fn is_subsequence<T: PartialEq>(part: &[T], whole: &[T]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|item| rest.any(|other| other == item))
}
