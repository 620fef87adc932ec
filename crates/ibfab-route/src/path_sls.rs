//! The service level (SL) of each path, which the SA returns in a PathRecord.

use std::borrow::Cow;

use ibfab_topo::Fabric;
use ibfab_wire::{Lid, Sl};

use crate::Tables;

/// For each switch and LID, the SL of the path from that switch, and from the hosts on it.
///
/// Switches are numbered as the rows of [`Tables`] are.
///
/// ```
/// use ibfab_route::{PathSls, Routes, Tables};
/// use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
/// use ibfab_wire::{Lid, Sl};
///
/// let mut fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
/// LidPolicy::new().assign(&mut fabric, &mut LidCache::new())?;
///
/// let mut sls = PathSls::new(&fabric);
/// sls.set(0, Lid::new(7), Sl::from_low_bits(2));
/// assert_eq!(Routes::new(Tables::new(&fabric)).with_sls(sls).vls(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathSls(
    /// An entry that is no SL, as one that was never set, counts as SL 0.
    pub(crate) Tables,
);

impl PathSls {
    /// SL 0 for every path of the fabric.
    pub fn new(fabric: &Fabric) -> Self {
        Self(Tables::new(fabric))
    }

    /// The SL of the path from a switch to a LID. It is 0 if the fabric lacks either.
    #[inline]
    pub fn get(&self, switch: usize, lid: Lid) -> Sl {
        self.0.port(switch, lid).map_or(Sl::ZERO, |entry| sl_of(entry.get()))
    }

    /// Sets the SL of the path from a switch to a LID. A LID beyond the fabric's tables is ignored.
    ///
    /// # Panics
    /// If there is no such switch.
    #[inline]
    pub fn set(&mut self, switch: usize, lid: Lid, sl: Sl) {
        if let Some(entry) = self.0.row_mut(switch).get_mut(lid.index()) {
            *entry = sl.get();
        }
    }

    /// As [`get`](Self::get), for a place that is known to exist.
    #[inline]
    pub(crate) fn at(&self, switch: usize, lid: usize) -> Sl {
        sl_of(self.0.row(switch)[lid])
    }

    /// How many VLs the paths need.
    pub(crate) fn vls(&self) -> u8 {
        let entries = self.0.rows().flat_map(|(_, row)| row);
        1 + entries.map(|&entry| sl_of(entry).get()).max().unwrap_or(0)
    }

    /// The same SLs in the shape of `tables`.
    pub(crate) fn shaped_like(&self, tables: &Tables) -> Cow<'_, Self> {
        match self.0.reshaped(tables.guids(), tables.width()) {
            Cow::Borrowed(_) => Cow::Borrowed(self),
            Cow::Owned(entries) => Cow::Owned(Self(entries)),
        }
    }
}

#[inline]
fn sl_of(entry: u8) -> Sl {
    Sl::new(entry).unwrap_or(Sl::ZERO)
}
