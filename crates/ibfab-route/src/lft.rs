//! The linear forwarding tables (LFTs) of a fabric's switches.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use ibfab_topo::Fabric;
use ibfab_wire::{Guid, Lid, PortNum};
use rayon::prelude::*;

/// The LFT entry of a LID that a switch cannot forward.
pub const NO_ROUTE: u8 = PortNum::NONE.get();

/// How many entries an LFT block has. One SMP reads or writes one block.
pub const BLOCK: usize = 64;

/// An LFT entry, as its switch, LID and output port.
pub(crate) type Entry = (usize, usize, u8);

/// The linear forwarding table (LFT) of each switch: a row that holds the output port for each LID.
///
/// Rows are in the order of their switches' GUIDs, as a [`Fabric`]'s switches are, so in the fabric
/// that they were made for a switch's row number is its `NodeId::index()`. In any other, look rows
/// up [by GUID](Self::row_by_guid) or [align](Self::aligned_to) them first. All rows have the same
/// length, a whole number of blocks.
///
/// Tables that were read elsewhere are collected from their rows:
///
/// ```
/// use ibfab_route::Tables;
/// use ibfab_wire::{Guid, Lid, PortNum};
///
/// let tables: Tables = [(Guid::new(0x100), vec![255, 0, 7])].into_iter().collect();
/// assert_eq!(tables.port(0, Lid::new(2)), Some(PortNum::new(7)));
/// assert_eq!(tables.port(0, Lid::new(3)), None);
/// assert_eq!(tables.width(), 64);
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tables {
    guids: Vec<Guid>,
    /// The rows, [`stride`] bytes apart, with [`NO_ROUTE`] between them.
    entries: Vec<u8>,
    width: usize,
}

impl Tables {
    /// Tables without a route, with room for every LID of the fabric.
    pub fn new(fabric: &Fabric) -> Self {
        Self::from_fn(fabric, |_, _| {})
    }

    /// Has `fill` write each switch's row, on all cores. Rows start as [`NO_ROUTE`].
    pub fn from_fn(fabric: &Fabric, fill: impl Fn(usize, &mut [u8]) + Sync) -> Self {
        Self::filled(guids_of(fabric), width_for(fabric), fill)
    }

    /// `guids` must ascend, and `width` be a whole number of blocks.
    pub(crate) fn filled(
        guids: Vec<Guid>,
        width: usize,
        fill: impl Fn(usize, &mut [u8]) + Sync,
    ) -> Self {
        // Zeroed memory is not touched until it is used, so the cores share the page faults.
        let mut entries = vec![0; guids.len() * stride(width)];
        entries.par_chunks_mut(stride(width)).enumerate().for_each(|(switch, row)| {
            row.fill(NO_ROUTE);
            fill(switch, &mut row[..width]);
        });
        Self { guids, entries, width }
    }

    /// The same entries in tables shaped for `fabric`. Switches that it lacks and blocks above its
    /// highest LID are dropped. Switches and blocks that are new have no routes.
    pub fn aligned_to(&self, fabric: &Fabric) -> Cow<'_, Self> {
        self.reshaped(&guids_of(fabric), width_for(fabric))
    }

    pub(crate) fn reshaped(&self, guids: &[Guid], width: usize) -> Cow<'_, Self> {
        if self.guids == guids && self.width == width {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self::filled(guids.to_vec(), width, |switch, row| {
            let known = self.row_by_guid(guids[switch]).unwrap_or_default();
            let shared = known.len().min(row.len());
            row[..shared].copy_from_slice(&known[..shared]);
        }))
    }

    /// The GUID of each row's switch, ascending.
    pub fn guids(&self) -> &[Guid] {
        &self.guids
    }

    /// How many entries each row has: a multiple of [`BLOCK`].
    pub fn width(&self) -> usize {
        self.width
    }

    /// The port by which a switch forwards a LID, if it has a route. Port 0 is the switch itself.
    #[inline]
    pub fn port(&self, switch: usize, lid: Lid) -> Option<PortNum> {
        let entry = *(switch < self.guids.len()).then(|| self.row(switch))?.get(lid.index())?;
        (entry != NO_ROUTE).then_some(PortNum::new(entry))
    }

    /// A switch's entries, indexed by LID.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn row(&self, switch: usize) -> &[u8] {
        &self.entries[switch * stride(self.width)..][..self.width]
    }

    /// A switch's entries, to change.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn row_mut(&mut self, switch: usize) -> &mut [u8] {
        &mut self.entries[switch * stride(self.width)..][..self.width]
    }

    /// The entries of the switch with this node GUID.
    pub fn row_by_guid(&self, guid: Guid) -> Option<&[u8]> {
        self.guids.binary_search(&guid).ok().map(|switch| self.row(switch))
    }

    /// Each switch's GUID and entries.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = (Guid, &[u8])> + Clone {
        self.guids.iter().enumerate().map(|(switch, &guid)| (guid, self.row(switch)))
    }

    /// Has `update` change each switch's row, on all cores.
    pub fn update_rows(&mut self, update: impl Fn(usize, &mut [u8]) + Sync) {
        let rows = self.entries.par_chunks_mut(stride(self.width)).enumerate();
        rows.for_each(|(switch, row)| update(switch, &mut row[..self.width]));
    }
}

/// An odd number of cache lines, so that one LID's entries do not crowd into a few cache sets.
#[inline]
fn stride(width: usize) -> usize {
    width | BLOCK
}

fn guids_of(fabric: &Fabric) -> Vec<Guid> {
    fabric.switches().map(|switch| switch.guid()).collect()
}

fn width_for(fabric: &Fabric) -> usize {
    let top = fabric.end_ports().filter_map(|port| port.lids().last()).max();
    top.map_or(0, |lid| (lid.index() + 1).next_multiple_of(BLOCK))
}

/// Short rows are padded with [`NO_ROUTE`]. Of two rows with one GUID, the later counts.
impl FromIterator<(Guid, Vec<u8>)> for Tables {
    fn from_iter<I: IntoIterator<Item = (Guid, Vec<u8>)>>(rows: I) -> Self {
        let rows: BTreeMap<_, _> = rows.into_iter().collect();
        let width = rows.values().map(Vec::len).max().unwrap_or(0).next_multiple_of(BLOCK);
        let guids = rows.keys().copied().collect();
        let mut entries = Vec::with_capacity(rows.len() * stride(width));
        for (switch, row) in rows.into_values().enumerate() {
            entries.extend(row);
            entries.resize((switch + 1) * stride(width), NO_ROUTE);
        }
        Self { guids, entries, width }
    }
}

impl fmt::Debug for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tables")
            .field("switches", &self.guids.len())
            .field("width", &self.width)
            .finish_non_exhaustive()
    }
}
