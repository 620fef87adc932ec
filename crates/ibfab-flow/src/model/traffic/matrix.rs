//! A traffic matrix, which says how much each host sends to each other host.

use ibfab_topo::PortId;
use ibfab_wire::Sl;

use crate::Size;

/// Pairs of hosts, each with a share of the sender's line rate or with a number of bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub(crate) entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) source: PortId,
    pub(crate) target: PortId,
    pub(crate) amount: Amount,
    pub(crate) sl: Sl,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Amount {
    Share(f64),
    Bytes(Size),
}

impl Matrix {
    /// Endless traffic from the first host of each pair to the second, at full rate on its SL.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (PortId, PortId, Sl)>) -> Self {
        let pairs = pairs.into_iter().filter(|(source, target, _)| source != target);
        let entry = |(source, target, sl)| Entry { source, target, amount: Amount::Share(1.0), sl };
        Self { entries: pairs.map(entry).collect() }
    }
}
