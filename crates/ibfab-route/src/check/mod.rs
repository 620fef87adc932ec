//! Checks and scores linear forwarding tables (LFTs), whoever computed them.
//!
//! The checker follows LFT entries along the fabric's links as a packet would. It builds its own
//! view of the fabric and its own channel dependency graph (CDG), so that a mistake in an engine
//! cannot hide in the checker too.
//!
//! | Question | Ask | Cost |
//! |---|---|---|
//! | Does every route arrive, and can none deadlock? | [`Checker::safety`] | one pass over the tables |
//! | What does uniform traffic reach? | [`Checker::all_to_all_share`] | one or two passes |
//! | Do the LIDs of a host have separate paths? | [`Checker::path_diversity`] | a few million routes |
//! | How evenly are the links loaded? | [`Checker::loads`] | one pass, and a search from each leaf |
//! | How do permutations of the hosts fare? | [`Checker::bisection_bandwidth`], [`Checker::shift_contention`] | a few million routes |
//! | Where does this packet go? | [`Checker::trace`] | one route |
//! | Which routes use this link? | [`Checker::crossings`] | the routes that do |

mod all_to_all;
mod credit_loops;
mod crossing;
mod diversity;
mod fault;
mod lid_routes;
mod loads;
mod permutation;
mod proof;
mod rates;
mod safety;
mod sl2vl;
mod stripes;
mod trace;
mod wiring;

use std::sync::OnceLock;

use ibfab_topo::{Fabric, PortId};
use ibfab_wire::{Sl, Vl};

use crate::{PathSls, Routes, Tables};
use credit_loops::Cdg;
use proof::Proof;
use rates::Rates;
use sl2vl::SlToVlView;
use wiring::Wiring;

#[doc(alias("deadlock", "CDG", "channel dependency graph"))]
pub use credit_loops::CreditLoop;
pub use crossing::Crossing;
pub use fault::Fault;
pub use loads::Loads;
pub use safety::{LostRoute, Reach, Safety};
pub use trace::Trace;

/// Which kinds of port a route joins. They are ordered from the most used to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum PairKind {
    /// Adapters and routers at both ends: the routes that applications use.
    HostToHost,
    /// From a host to a switch or back: the routes of managers and diagnostics.
    HostAndSwitch,
    /// Switches at both ends, which matters only if a manager runs on a switch.
    SwitchToSwitch,
}

impl PairKind {
    /// Every kind, in order.
    pub const ALL: [Self; 3] = [Self::HostToHost, Self::HostAndSwitch, Self::SwitchToSwitch];

    fn between(source_is_host: bool, target_is_host: bool) -> Self {
        Self::ALL[usize::from(!source_is_host) + usize::from(!target_is_host)]
    }
}

/// Checks the routes of one fabric. Its passes run on the current rayon thread pool, and their
/// results do not depend on the number of threads.
#[derive(Debug)]
#[doc(alias("ibdmchk"))]
pub struct Checker<'a> {
    fabric: &'a Fabric,
    wiring: Wiring<'a>,
    proof: OnceLock<Proof>,
    /// Whether the fabric is connected and every route arrives, once some pass has found out.
    all_arrive: OnceLock<bool>,
    rates: OnceLock<Rates>,
    sl_to_vl: [Vl; 16],
    vl_tables: Option<SlToVlView<'a>>,
    groups: Vec<(Sl, &'a [PortId])>,
    other_senders: Vec<Self>,
}

impl<'a> Checker<'a> {
    /// Prepares to check `routes`. For bare tables, pass [`Routes::new`].
    pub fn new(fabric: &'a Fabric, routes: &'a Routes) -> Self {
        let plain = Self::with_sls(fabric, routes.tables(), routes.sls(), routes.sl_to_vl());
        Self { vl_tables: SlToVlView::new(fabric, routes), ..plain }
    }

    /// Prepares to check tables on one VL.
    pub(crate) fn for_tables(fabric: &'a Fabric, tables: &'a Tables) -> Self {
        Self::with_sls(fabric, tables, None, [Vl::ZERO; 16])
    }

    fn with_sls(
        fabric: &'a Fabric,
        tables: &'a Tables,
        sls: Option<&'a PathSls>,
        sl_to_vl: [Vl; 16],
    ) -> Self {
        let wiring = Wiring::new(fabric, tables, sls);
        let (proof, all_arrive, rates) = Default::default();
        Self {
            fabric,
            wiring,
            proof,
            all_arrive,
            rates,
            sl_to_vl,
            vl_tables: None,
            groups: Vec::new(),
            other_senders: Vec::new(),
        }
    }

    /// Whether links join all switches and the LFTs lead every route to its port. The figures then
    /// need not watch for lost routes, which makes them several times quicker.
    fn all_arrive(&self) -> bool {
        let known = self.all_arrive.get().copied();
        known.unwrap_or_else(|| self.proof().is_flawless || self.cdg_if_all_arrive().is_some())
    }

    fn cdg_if_all_arrive(&self) -> Option<Cdg<'_>> {
        let cdg = stripes::cdg_if_all_arrive(&self.wiring);
        _ = self.all_arrive.set(cdg.is_some());
        cdg
    }

    fn rates(&self) -> &Rates {
        self.rates.get_or_init(|| Rates::new(self.fabric))
    }

    /// Counts further routes in the search for credit loops. They are for hosts that share a switch
    /// and yet have different SLs to one LID, as OpenSM's `dfsssp` gives them.
    #[must_use]
    pub fn with_other_senders(mut self, routes: &'a Routes) -> Self {
        self.other_senders.push(Self::new(self.fabric, routes));
        self
    }

    /// Counts a multicast group in the search for credit loops. `ports` are the switch ports that
    /// forward the group, and `sl` is the service level of its packets, whose
    /// VLs are given by [`Routes::vl`].
    #[must_use]
    pub fn with_multicast(mut self, sl: Sl, ports: &'a [PortId]) -> Self {
        self.groups.push((sl, ports));
        self
    }
}
