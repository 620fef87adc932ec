//! VL arbitration (VLArb), which picks the data VL that sends the next packet.
//!
//! A port has a high-priority and a low-priority table, and serves each by weighted round robin.
//! The high table goes first, until it has sent as many bytes as the high limit allows.

use core::fmt;
use core::str::FromStr;

use ibfab_wire::Vl;
use ibfab_wire::smp::VlArbitrationEntry;

use super::blocks_for;

const MAX_ENTRIES: usize = 64;
const HIGH_LIMIT_UNIT: u32 = 4096;
const NO_HIGH_LIMIT: u8 = 255;

/// A list that cannot be an arbitration table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// There are more entries than a port can hold.
    #[error("an arbitration table has at most {MAX_ENTRIES} entries")]
    TooLong,
    /// An entry is not a VL and a weight.
    #[error("entry {entry} is not VL:WEIGHT, with a VL up to 15 and a weight up to 255")]
    #[non_exhaustive]
    Syntax {
        /// Which entry, counting from 1.
        entry: usize,
    },
}

/// The VLArb table of one priority. Each entry lets a VL send its weight in blocks of 64 bytes.
///
/// It parses from, and displays in, OpenSM's notation, such as `0:192,1:64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArbitrationTable {
    entries: [(Vl, u8); MAX_ENTRIES],
    len: u8,
}

impl ArbitrationTable {
    /// A table without entries.
    pub const EMPTY: Self = Self { entries: [(Vl::ZERO, 0); MAX_ENTRIES], len: 0 };

    /// A table of these entries. Those of weight 0, and those for VL15, are skipped.
    ///
    /// # Errors
    /// If more than 64 remain.
    pub fn new(entries: impl IntoIterator<Item = VlArbitrationEntry>) -> Result<Self, TableError> {
        entries
            .into_iter()
            .try_fold(Self::EMPTY, |table, entry| table.with(entry.vl(), entry.weight()))
    }

    fn with(mut self, vl: Vl, weight: u8) -> Result<Self, TableError> {
        if weight > 0 && vl != Vl::MANAGEMENT {
            *self.entries.get_mut(usize::from(self.len)).ok_or(TableError::TooLong)? = (vl, weight);
            self.len += 1;
        }
        Ok(self)
    }

    fn entries(&self) -> &[(Vl, u8)] {
        &self.entries[..self.len.into()]
    }
}

impl fmt::Display for ArbitrationTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries().iter().enumerate().try_for_each(|(index, (vl, weight))| {
            write!(f, "{}{}:{weight}", if index == 0 { "" } else { "," }, vl.get())
        })
    }
}

impl FromStr for ArbitrationTable {
    type Err = TableError;

    fn from_str(text: &str) -> Result<Self, TableError> {
        let parse = |entry: &str| {
            let (vl, weight) = entry.split_once(':')?;
            Some((vl.trim().parse().ok()?, weight.trim().parse().ok()?))
        };
        text.trim().split_terminator(',').zip(1..).try_fold(Self::EMPTY, |table, (text, entry)| {
            let (vl, weight) = parse(text).ok_or(TableError::Syntax { entry })?;
            table.with(vl, weight)
        })
    }
}

/// A port's arbitration settings. By default every data VL has an equal weight at low priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arbitration {
    /// The high-priority VLArb table.
    pub high: ArbitrationTable,
    /// The low-priority VLArb table, which is served when no high-priority VL can send, or when the
    /// high limit is reached.
    pub low: ArbitrationTable,
    /// High priority may send this many times 4096 bytes before low priority may send a packet.
    /// 0 allows one packet, and 255 sets no limit, so that low priority can starve.
    #[doc(alias("VLHighLimit", "qos_high_limit"))]
    pub high_limit: u8,
}

impl Arbitration {
    /// Sets the high-priority VLArb table.
    #[must_use]
    pub fn with_high(self, high: ArbitrationTable) -> Self {
        Self { high, ..self }
    }

    /// Sets the low-priority VLArb table.
    #[must_use]
    pub fn with_low(self, low: ArbitrationTable) -> Self {
        Self { low, ..self }
    }

    /// Sets the [`high_limit`](Self::high_limit).
    #[must_use]
    pub fn with_high_limit(self, high_limit: u8) -> Self {
        Self { high_limit, ..self }
    }

    /// Whether either table gives `vl` an entry. If not, it never sends.
    pub fn serves(&self, vl: Vl) -> bool {
        self.high.entries().iter().chain(self.low.entries()).any(|&(own, _)| own == vl)
    }
}

impl Default for Arbitration {
    fn default() -> Self {
        let mut low = ArbitrationTable { len: 15, ..ArbitrationTable::EMPTY };
        low.entries.iter_mut().zip(Vl::all()).take(15).for_each(|(index, vl)| *index = (vl, 64));
        Self { high: ArbitrationTable::EMPTY, low, high_limit: 0 }
    }
}

/// The state of one port's VL arbiter. Many ports can share one [`Arbitration`].
///
/// VL15 and flow-control packets go ahead of whatever the arbiter picks.
///
/// ```
/// use ibfab_flow::protocol::{Arbiter, Arbitration};
///
/// let settings = Arbitration::default().with_low("0:8,1:4".parse()?);
/// assert_eq!(settings.low.to_string(), "0:8,1:4");
/// let mut arbiter = Arbiter::new();
/// let order = [(); 6].map(|()| arbiter.select(&settings, |_| Some(256)).unwrap().get());
/// assert_eq!(order, [0, 0, 1, 0, 0, 1]);
/// # Ok::<(), ibfab_flow::protocol::TableError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arbiter {
    high: Cursor,
    low: Cursor,
    /// The bytes sent at high priority since low priority last had a chance.
    high_bytes: u32,
}

impl Arbiter {
    /// An arbiter at the start of both tables.
    pub fn new() -> Self {
        Self::default()
    }

    /// Picks the VL that sends now, and charges it for its packet.
    ///
    /// `ready` gives the size in bytes of a VL's next packet, if it has one and credit for it.
    #[inline]
    pub fn select(
        &mut self,
        settings: &Arbitration,
        ready: impl Fn(Vl) -> Option<u16>,
    ) -> Option<Vl> {
        let limit = (u32::from(settings.high_limit) * HIGH_LIMIT_UNIT).max(1);
        if settings.high_limit != NO_HIGH_LIMIT && self.high_bytes >= limit {
            if let Some(vl) = self.select_low(settings, &ready) {
                return Some(vl);
            }
            // The chance is used up only if high priority now takes the link instead.
            let (vl, bytes) = self.high.advance(&settings.high, &ready)?;
            self.high_bytes = bytes.into();
            return Some(vl);
        }
        let Some((vl, bytes)) = self.high.advance(&settings.high, &ready) else {
            return self.select_low(settings, &ready);
        };
        self.high_bytes = self.high_bytes.saturating_add(bytes.into());
        Some(vl)
    }

    #[inline]
    fn select_low(
        &mut self,
        settings: &Arbitration,
        ready: &impl Fn(Vl) -> Option<u16>,
    ) -> Option<Vl> {
        let (vl, _) = self.low.advance(&settings.low, ready)?;
        self.high_bytes = 0;
        Some(vl)
    }
}

/// Weighted round robin over one table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Cursor {
    index: u8,
    /// The blocks sent in this entry. The packet that crosses the weight still goes whole.
    spent: u16,
}

impl Cursor {
    #[inline]
    fn advance(
        &mut self,
        table: &ArbitrationTable,
        ready: &impl Fn(Vl) -> Option<u16>,
    ) -> Option<(Vl, u16)> {
        let Self { mut index, mut spent } = *self;
        // One step more than a full round comes back to the present entry with fresh weight.
        for _ in 0..=table.len {
            if let Some(&(vl, weight)) = table.entries().get(usize::from(index))
                && spent < weight.into()
                && let Some(bytes) = ready(vl)
            {
                *self = Self { index, spent: spent + blocks_for(bytes) };
                return Some((vl, bytes));
            }
            (index, spent) = (if index + 1 < table.len { index + 1 } else { 0 }, 0);
        }
        None
    }
}
