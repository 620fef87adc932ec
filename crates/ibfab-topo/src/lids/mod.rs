//! Gives every end port its LIDs, changing as few as possible.

mod assign;
mod cache;
mod space;

use std::fmt;

use ibfab_wire::{Lid, Lmc};

pub use self::cache::LidCache;
use crate::{Fabric, Port, PortId};

/// The rules by which LIDs are assigned.
///
/// A port keeps the LID that it has if that is valid. If several have the same one, it stays
/// with the port that the cache names, or else with the lowest GUID. Other ports get their cached
/// LID back if it is free. The cached LIDs of absent ports stay reserved until no others are left.
///
/// New LIDs are consecutive within a leaf, so that a repair touches few blocks of the forwarding
/// tables. Leaves follow the natural order of their hosts' names, and switches come after hosts.
///
/// ```
/// use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
///
/// let mut fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
/// let mut cache = LidCache::new();
/// let report = LidPolicy::new().assign(&mut fabric, &mut cache)?;
/// assert_eq!((report.new, report.highest.get()), (36, 36));
/// assert_eq!(LidPolicy::new().assign(&mut fabric, &mut cache)?.kept, 36);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct LidPolicy {
    lmc: Lmc,
    highest: Lid,
    reassign: bool,
    cache_wins: bool,
}

impl Default for LidPolicy {
    fn default() -> Self {
        Self { lmc: Lmc::ZERO, highest: Lid::MAX_UNICAST, reassign: false, cache_wins: false }
    }
}

impl LidPolicy {
    /// One LID for each port, from the whole unicast range.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives each port of an adapter or router an aligned block of 2^LMC LIDs. Switches get one.
    pub fn with_lmc(self, lmc: Lmc) -> Self {
        Self { lmc, ..self }
    }

    /// Uses no LID above this: one less than the capacity of the smallest forwarding table.
    pub fn with_highest_lid(self, highest: Lid) -> Self {
        Self { highest: highest.min(Lid::MAX_UNICAST), ..self }
    }

    /// Forgets the LIDs that ports have and the cache, and numbers every port afresh.
    pub fn with_reassign(self, reassign: bool) -> Self {
        Self { reassign, ..self }
    }

    /// Gives each port its cached LID even if it holds another, as OpenSM's `-x` does.
    pub fn with_cache_winning(self, cache_wins: bool) -> Self {
        Self { cache_wins, ..self }
    }

    /// Sets the LID and LMC of every end port, and brings the cache up to date.
    ///
    /// # Errors
    /// If the LIDs run out. The fabric and the cache are then unchanged.
    pub fn assign(
        &self,
        fabric: &mut Fabric,
        cache: &mut LidCache,
    ) -> Result<LidReport, OutOfLids> {
        assign::all(self, fabric, cache)
    }

    /// As [`assign`](Self::assign), for a live subnet, where one port must not cost the others.
    ///
    /// Of two ports with one LID, the one of higher `seniority` keeps it, whatever the cache says.
    /// If the LIDs run out, the ports that have none yet and are the least senior are
    /// [left out](LidReport::left_out), hosts before switches. They get LID 0.
    pub fn assign_by_seniority(
        &self,
        fabric: &mut Fabric,
        cache: &mut LidCache,
        seniority: impl Fn(Port<'_>) -> usize,
    ) -> LidReport {
        assign::in_claim_order(self, fabric, cache, &seniority)
    }
}

/// What [`LidPolicy::assign`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LidReport {
    /// Ports that kept the LID that they had.
    pub kept: usize,
    /// Ports that got their LID back from the cache.
    pub restored: usize,
    /// Ports that got a new LID.
    pub new: usize,
    /// The ports that had a LID and could not keep it, by port GUID. Empty when reassigning.
    pub conflicts: Vec<LidConflict>,
    /// The ports for which no LID was left, by port GUID.
    pub left_out: Vec<PortId>,
    /// The highest LID in use, which forwarding tables must reach.
    pub highest: Lid,
    /// Whether the cache changed, and so should be saved.
    pub cache_changed: bool,
}

/// A port that had to give up its LID. It displays as a sentence that says why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LidConflict {
    /// The port.
    pub port: PortId,
    /// The LID that it had.
    pub old: Lid,
    /// The LID that it has now.
    pub new: Lid,
    /// The port that kept the old LID, if that was the trouble.
    pub rival: Option<PortId>,
    sentence: String,
}

impl fmt::Display for LidConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sentence)
    }
}

/// There are not enough LIDs for every port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[error(
    "out of LIDs: at LMC {lmc} the fabric needs {needed}, {} LID {highest}, and no block is left \
     for {ports_left} of its ports: {}", self.limit(), self.remedy()
)]
pub struct OutOfLids {
    /// How many LIDs the ports need in all.
    pub needed: usize,
    /// How many ports could not be given theirs.
    pub ports_left: usize,
    /// The highest LID that was allowed.
    pub highest: Lid,
    /// The LMC that was asked for.
    pub lmc: Lmc,
}

impl OutOfLids {
    fn limit(&self) -> &'static str {
        match self.highest {
            Lid::MAX_UNICAST => "the unicast range ends at",
            _ => "the smallest switch's forwarding table ends at",
        }
    }

    fn remedy(&self) -> &'static str {
        match self.lmc {
            Lmc::ZERO => "split the subnet, or use switches with larger tables",
            _ if self.needed > self.highest.index() => "lower the LMC",
            _ => "lower the LMC, or reassign all LIDs to close the gaps between them",
        }
    }
}
