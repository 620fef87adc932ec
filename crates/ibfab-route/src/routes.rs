//! The result of routing: the LFTs, with the SLs and SL2VL tables that keep them free of credit
//! loops.

use std::borrow::Cow;
use std::sync::Arc;

use ibfab_topo::Fabric;
use ibfab_wire::smp::SlToVlTable;
use ibfab_wire::{Lid, PortNum, Sl, Vl};

use crate::{PathSls, Repair, SlToVlTables, Tables};

/// The linear forwarding tables (LFTs) of a fabric, the SLs and virtual lanes (VLs) that go with
/// them, and how they came about.
///
/// Routes that need several VLs give each path an SL. The path stays on the VL of that number,
/// unless the routes also have [SL2VL tables](Self::with_sl_to_vl_tables).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Routes {
    tables: Tables,
    sls: Option<PathSls>,
    sl_to_vl: Option<Arc<SlToVlTables>>,
    sl_count: u8,
    vls: u8,
    pub(crate) engine: String,
    pub(crate) reason: String,
    pub(crate) warnings: Vec<String>,
    pub(crate) repair: Option<Repair>,
}

impl Routes {
    /// Routes on one VL.
    pub fn new(tables: Tables) -> Self {
        let (sls, sl_to_vl, engine, reason, warnings, repair) = Default::default();
        Self { tables, sls, sl_to_vl, sl_count: 1, vls: 1, engine, reason, warnings, repair }
    }

    /// Spreads the paths over VLs. The SLs of switches and LIDs that the tables lack are dropped.
    #[must_use]
    pub fn with_sls(mut self, mut sls: PathSls) -> Self {
        if let Cow::Owned(fitting) = sls.shaped_like(&self.tables) {
            sls = fitting;
        }
        self.sl_count = sls.vls();
        self.sls = (self.sl_count > 1).then_some(sls);
        self.with_vls_counted()
    }

    /// Has each switch choose a packet's next VL from its SL and its two ports.
    ///
    /// A subnet manager writes these tables before the forwarding tables. The tables of switches
    /// that the forwarding tables lack are dropped, and a switch that has none uses VL 0.
    #[must_use]
    #[doc(alias = "SL2VL")]
    pub fn with_sl_to_vl_tables(mut self, tables: SlToVlTables) -> Self {
        self.sl_to_vl = Some(Arc::new(tables.for_switches(self.tables.guids())));
        self.with_vls_counted()
    }

    /// Takes the SLs and the SL2VL tables of other routes, as far as those have any.
    #[must_use]
    pub fn with_vls_of(self, other: &Self) -> Self {
        self.with_sls_and_tables(other.sls.clone(), other.sl_to_vl_tables().cloned())
    }

    pub(crate) fn with_sls_and_tables(
        self,
        sls: Option<PathSls>,
        tables: Option<SlToVlTables>,
    ) -> Self {
        let routes = sls.into_iter().fold(self, Self::with_sls);
        tables.into_iter().fold(routes, Self::with_sl_to_vl_tables)
    }

    fn with_vls_counted(mut self) -> Self {
        let highest = |tables: &SlToVlTables| {
            let in_use = tables.vls_of(self.sl_count);
            (0..Vl::MANAGEMENT.get()).rfind(|vl| in_use >> vl & 1 == 1).unwrap_or(0)
        };
        self.vls = self.sl_to_vl_tables().map_or(self.sl_count, |tables| highest(tables) + 1);
        self
    }

    /// An engine may return tables of any shape, and those who use them index by the fabric's.
    pub(crate) fn aligned_to(mut self, fabric: &Fabric) -> Self {
        let Cow::Owned(tables) = self.tables.aligned_to(fabric) else { return self };
        self.tables = tables;
        let (sls, sl_to_vl) = (self.sls.take(), self.sl_to_vl.take().map(Arc::unwrap_or_clone));
        self.with_sls_and_tables(sls, sl_to_vl)
    }

    /// Says, as a phrase for people, which method was chosen and why.
    #[must_use]
    pub fn with_reason(mut self, reason: impl Into<String>) -> Self {
        self.reason = reason.into();
        self
    }

    /// Adds something that the user should know.
    #[must_use]
    pub fn with_warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }

    /// The forwarding tables.
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    pub(crate) fn tables_mut(&mut self) -> &mut Tables {
        &mut self.tables
    }

    /// The forwarding tables, to keep.
    pub fn into_tables(self) -> Tables {
        self.tables
    }

    /// The name of the engine that made the routes.
    pub fn engine(&self) -> &str {
        &self.engine
    }

    /// Which method the engine chose and why. It may be empty.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What the user should know, such as which engines were passed over and why.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What became of the earlier tables, if these routes come from a repair.
    pub fn repair(&self) -> Option<&Repair> {
        self.repair.as_ref()
    }

    /// How many VLs the routes need, from VL 0 up.
    pub fn vls(&self) -> u8 {
        self.vls
    }

    /// How many SLs the paths have, from SL 0 up.
    pub fn sl_count(&self) -> u8 {
        self.sl_count
    }

    /// The SL of the path to `lid` from a switch, or from a host on that switch.
    #[inline]
    pub fn sl(&self, source_switch: usize, lid: Lid) -> Sl {
        self.sls.as_ref().map_or(Sl::ZERO, |sls| sls.get(source_switch, lid))
    }

    /// The SLs of all paths, if any is not 0.
    pub fn sls(&self) -> Option<&PathSls> {
        self.sls.as_ref()
    }

    /// The switches' SL2VL tables, if a packet's VL can change from hop to hop.
    #[doc(alias = "SL2VL")]
    pub fn sl_to_vl_tables(&self) -> Option<&SlToVlTables> {
        self.sl_to_vl.as_deref()
    }

    /// The VL on which a packet leaves a switch. VL 15 drops it.
    ///
    /// An SL that no path has still takes one of the routes' [VLs](Self::vls).
    #[inline]
    pub fn vl(&self, switch: usize, input: PortNum, output: PortNum, sl: Sl) -> Vl {
        let held = self.sl_to_vl_tables().map(|it| it.get(switch, input, output).vl(sl));
        match held {
            Some(vl) if vl.get() < self.vls || vl == Vl::MANAGEMENT => vl,
            _ => Vl::from_low_bits(held.map_or(sl.get(), Vl::get) % self.vls),
        }
    }

    /// The [VL](Self::vl) of each SL from one port of a switch to another, as an SMP carries it.
    pub fn sl_to_vl_at(&self, switch: usize, input: PortNum, output: PortNum) -> SlToVlTable {
        let mut map = SlToVlTable::default();
        Sl::all().for_each(|sl| _ = map.set_vl(sl, self.vl(switch, input, output, sl)));
        map
    }

    /// The VL of each SL at every host. Without [tables](Self::sl_to_vl_tables), the same map
    /// serves every pair of ports of every switch.
    pub fn sl_to_vl(&self) -> [Vl; 16] {
        let mut in_use = (0..self.vls).cycle().map(Vl::from_low_bits);
        std::array::from_fn(|_| in_use.next().unwrap_or(Vl::ZERO))
    }
}
