//! The `qos_*` keys of `opensm.conf`: the SL2VL table, which gives each SL its VL, and the VLArb
//! tables, by which the VLs share a link.

use ibfab_text::parse_c_number;
use ibfab_wire::smp::{DataVls, PortInfo, SlToVlTable};
use ibfab_wire::smp::{VlArbitrationBlock, VlArbitrationEntry, VlArbitrationTable};
use ibfab_wire::{NodeType, PortNum, Sl, Vl};

use crate::file::{self, Parsed, expected};
use crate::{Partitions, QosPolicy};

/// The kinds of port that can have settings of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PortKind {
    /// A port of an adapter: the keys `qos_ca_*`.
    Adapter,
    /// A switch's port that takes a cable: `qos_swe_*`.
    SwitchExternal,
    /// A switch's enhanced port 0: `qos_sw0_*`.
    SwitchManagement,
    /// A port of a router: `qos_rtr_*`.
    Router,
}

impl PortKind {
    /// The kind of a port, by its node's type and its number.
    pub fn of(node_type: NodeType, port: PortNum) -> Self {
        match node_type {
            NodeType::Switch if port == PortNum::MANAGEMENT => Self::SwitchManagement,
            NodeType::Switch => Self::SwitchExternal,
            NodeType::Router => Self::Router,
            _ => Self::Adapter,
        }
    }
}

/// What follows `qos_` in the keys of each [`PortKind`].
const PREFIXES: [&str; 4] = ["ca_", "swe_", "sw0_", "rtr_"];

/// Quality of service: the `qos_*` keys of `opensm.conf`, and the policy for paths.
///
/// ```
/// use ibfab_policy::{PortKind, Qos};
/// use ibfab_wire::{Sl, Vl, smp::DataVls};
///
/// let mut qos = Qos::default();
/// qos.set("qos_ca_sl2vl", "0,1,5")?;
/// let map = qos.lanes(PortKind::Adapter).sl_to_vl(DataVls::Four);
/// assert_eq!(map.vl(Sl::from_low_bits(2)), Vl::from_low_bits(1), "VL 5 folds onto four VLs");
/// # Ok::<(), ibfab_policy::SettingError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Qos {
    /// Which SL and limits each path gets.
    pub policy: QosPolicy,
    common: QosValues,
    by_kind: [QosValues; 4],
}

/// The settings under one prefix.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct QosValues {
    high_limit: Option<u8>,
    high: Option<Vec<VlArbitrationEntry>>,
    low: Option<Vec<VlArbitrationEntry>>,
    sl_to_vl: Option<SlToVlTable>,
}

/// Why a `qos_*` setting was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
#[non_exhaustive]
pub struct SettingError {
    /// The key.
    pub key: String,
    problem: String,
}

/// QoS and routing both want to decide the use of SLs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the routes use SLs to spread paths over {vls} VLs against credit loops, but {claim}; \
     route on one VL, or change that"
)]
#[non_exhaustive]
pub struct QosConflict {
    /// How many VLs the routes need.
    pub vls: u8,
    /// The setting that gets in their way, as a clause.
    pub claim: String,
}

/// OpenSM's default: each SL takes the VL of its number, but for SL 15, since VL15 carries no data.
const USUAL_SL_TO_VL: SlToVlTable =
    SlToVlTable::from_bytes([0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xe7]);

/// OpenSM's defaults: VL0 has high priority, and all other VLs share the low one.
static USUAL_HIGH: [VlArbitrationEntry; 15] = usual_turns(4, 0);
static USUAL_LOW: [VlArbitrationEntry; 15] = usual_turns(0, 4);

const fn usual_turns(vl0_weight: u8, other_weight: u8) -> [VlArbitrationEntry; 15] {
    let mut vlarb_entries = [VlArbitrationEntry::new(Vl::ZERO, vl0_weight); 15];
    let mut vl = 1;
    while vl < 15 {
        vlarb_entries[vl as usize] = VlArbitrationEntry::new(Vl::from_low_bits(vl), other_weight);
        vl += 1;
    }
    vlarb_entries
}

impl Qos {
    /// Takes one line of `opensm.conf`: `qos_`, perhaps a [kind of port](PortKind), and then
    /// `high_limit`, `vlarb_high`, `vlarb_low` or `sl2vl`. `(null)` and `-1` unset it.
    ///
    /// # Errors
    /// If the key is none of these, or its value is malformed.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), SettingError> {
        self.try_set(key, value.trim()).map_err(|problem| SettingError { key: key.into(), problem })
    }

    fn try_set(&mut self, key: &str, value: &str) -> Parsed<()> {
        let unknown = || expected("a key such as qos_sl2vl or qos_ca_vlarb_low", key);
        let name = key.strip_prefix("qos_").ok_or_else(unknown)?;
        let prefixes = PREFIXES.into_iter().zip(&mut self.by_kind);
        let mut specific =
            prefixes.filter_map(|(prefix, given)| Some((name.strip_prefix(prefix)?, given)));
        let (name, given) = specific.next().unwrap_or((name, &mut self.common));

        let value = Some(value).filter(|value| !matches!(*value, "" | "(null)" | "-1"));
        let limit = |text| file::value(text, "a limit from 0 to 255", Some::<u8>);
        match name {
            "high_limit" => given.high_limit = value.map(limit).transpose()?,
            "vlarb_high" => given.high = value.map(vlarb_entries).transpose()?,
            "vlarb_low" => given.low = value.map(vlarb_entries).transpose()?,
            "sl2vl" => given.sl_to_vl = value.map(sl_map).transpose()?,
            _ => return Err(unknown()),
        }
        Ok(())
    }

    /// Gives ports of one kind this SL2VL table, these high and low VLArb tables, and this limit.
    pub fn set_tables(
        &mut self,
        kind: PortKind,
        sl_to_vl: SlToVlTable,
        [high, low]: [&[VlArbitrationEntry]; 2],
        high_limit: u8,
    ) {
        // No key can list no turn at all, but a turn without weight means the same.
        let listed = |vlarb_entries: &[VlArbitrationEntry]| {
            let is_data = |turn: &&VlArbitrationEntry| turn.vl() != Vl::MANAGEMENT;
            let mut vlarb_entries: Vec<_> =
                vlarb_entries.iter().filter(is_data).take(64).copied().collect();
            vlarb_entries.resize(vlarb_entries.len().max(1), VlArbitrationEntry::default());
            Some(vlarb_entries)
        };
        self.by_kind[kind as usize] = QosValues {
            high_limit: Some(high_limit),
            high: listed(high),
            low: listed(low),
            sl_to_vl: Some(sl_to_vl),
        };
    }

    /// The keys and values that make these tables when each is given to [`set`](Self::set).
    pub fn keys(&self) -> Vec<(String, String)> {
        let vlarb_entries = |vlarb_entries: &Vec<VlArbitrationEntry>| {
            let turn = |it: &VlArbitrationEntry| format!("{}:{}", it.vl().get(), it.weight());
            vlarb_entries.iter().map(turn).collect::<Vec<_>>().join(",")
        };
        let map = |map: SlToVlTable| map.vls().map(|vl| vl.get().to_string()).join(",");
        let all = [("", &self.common)].into_iter().chain(PREFIXES.into_iter().zip(&self.by_kind));
        all.flat_map(|(prefix, given)| {
            let values = [
                ("high_limit", given.high_limit.map(|limit| limit.to_string())),
                ("vlarb_high", given.high.as_ref().map(vlarb_entries)),
                ("vlarb_low", given.low.as_ref().map(vlarb_entries)),
                ("sl2vl", given.sl_to_vl.map(map)),
            ];
            let line = move |(name, value): (&str, Option<String>)| {
                Some((format!("qos_{prefix}{name}"), value?))
            };
            values.into_iter().filter_map(line)
        })
        .collect()
    }

    /// What ports of one kind are to hold: their own settings, the common ones, or the defaults.
    pub fn lanes(&self, kind: PortKind) -> LaneSettings<'_> {
        let (own, common) = (&self.by_kind[kind as usize], &self.common);
        LaneSettings {
            high_limit: own.high_limit.or(common.high_limit).unwrap_or(0),
            high: own.high.as_deref().or(common.high.as_deref()).unwrap_or(&USUAL_HIGH),
            low: own.low.as_deref().or(common.low.as_deref()).unwrap_or(&USUAL_LOW),
            sl_to_vl: self.sl_to_vl(kind),
        }
    }

    #[inline]
    fn sl_to_vl(&self, kind: PortKind) -> SlToVlTable {
        self.by_kind[kind as usize].sl_to_vl.or(self.common.sl_to_vl).unwrap_or(USUAL_SL_TO_VL)
    }

    /// Whether packets on `sl` get out of a node of this type and through the switches.
    #[inline]
    pub fn carries(&self, sl: Sl, source: NodeType) -> bool {
        let first = match source {
            NodeType::Switch => PortKind::SwitchExternal,
            NodeType::Router => PortKind::Router,
            _ => PortKind::Adapter,
        };
        [first, PortKind::SwitchExternal]
            .iter()
            .all(|&kind| self.sl_to_vl(kind).vl(sl) != Vl::MANAGEMENT)
    }

    /// Checks that the SLs are left to routes that need `vls` VLs to stay free of credit loops.
    ///
    /// # Errors
    /// If these settings, or the `partitions`, choose the SL of a path or the VL of an SL.
    pub fn check_lanes(&self, partitions: &Partitions, vls: u8) -> Result<(), QosConflict> {
        let claim = (vls > 1).then(|| self.claim_on_sls(vls).or(partitions.claim_on_sls()));
        claim.flatten().map_or(Ok(()), |claim| Err(QosConflict { vls, claim }))
    }

    /// The first setting that is in the way of routes on `vls` VLs, as a clause for an error.
    fn claim_on_sls(&self, vls: u8) -> Option<String> {
        let mut maps = self.by_kind.iter().chain([&self.common]).filter_map(|given| given.sl_to_vl);
        let is_remapped = maps.any(|map| map != USUAL_SL_TO_VL);
        let remapped = is_remapped.then(|| "qos_sl2vl maps SLs to other VLs".to_owned());
        let LaneSettings { high, low, .. } = self.lanes(PortKind::SwitchExternal);
        let is_served = |&vl: &u8| {
            high.iter().chain(low).any(|turn| turn.vl().get() == vl && turn.weight() > 0)
        };
        let starved = (0..vls).find(|vl| !is_served(vl));
        let starved =
            starved.map(|vl| format!("qos_vlarb_high and qos_vlarb_low give VL{vl} no turn"));
        remapped.or(starved).or_else(|| self.policy.claim_on_sls())
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.trim_end_matches(',').split(',').map(str::trim)
}

fn vlarb_entries(list: &str) -> Parsed<Vec<VlArbitrationEntry>> {
    let turn = |item: &str| {
        let (vl, weight) = item.split_once(':').ok_or_else(|| expected("VL:weight", item))?;
        let vl = vl_up_to(vl, Vl::from_low_bits(14))?;
        Ok(VlArbitrationEntry::new(vl, file::value(weight, "a weight from 0 to 255", Some)?))
    };
    let vlarb_entries = items(list).map(turn).collect::<Parsed<Vec<_>>>()?;
    match vlarb_entries.len() {
        ..=64 => Ok(vlarb_entries),
        count => Err(format!("{count} turns are listed, but a port has at most 64")),
    }
}

/// A number, or one of the letters by which tools print the VLs from 10 up.
fn vl_up_to(text: &str, most: Vl) -> Parsed<Vl> {
    let letter = u8::from_str_radix(text.trim(), 16).ok().filter(|_| text.trim().len() == 1);
    let vl = letter.or_else(|| parse_c_number(text)).and_then(Vl::new).filter(|&vl| vl <= most);
    vl.ok_or_else(|| expected(&format!("a VL from 0 to {}", most.get()), text))
}

/// SLs past the end of the list take VL0.
fn sl_map(list: &str) -> Parsed<SlToVlTable> {
    let (mut table, mut sls) = (SlToVlTable::default(), Sl::all());
    for item in items(list) {
        let sl = sls.next().ok_or("more than 16 VLs are listed, but there are only 16 SLs")?;
        table.set_vl(sl, vl_up_to(item, Vl::MANAGEMENT)?);
    }
    Ok(table)
}

/// The SL2VL table and the VLArb (VL arbitration) tables of one kind of port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneSettings<'a> {
    high_limit: u8,
    high: &'a [VlArbitrationEntry],
    low: &'a [VlArbitrationEntry],
    sl_to_vl: SlToVlTable,
}

impl LaneSettings<'_> {
    /// The port's `VLHighLimit`.
    pub fn high_limit(&self) -> u8 {
        self.high_limit
    }

    /// The SL2VL table for a port that runs `vls` VLs.
    #[doc(alias = "SL2VL")]
    pub fn sl_to_vl(&self, vls: DataVls) -> SlToVlTable {
        *SlToVlTable::default().set_vls(self.sl_to_vl.vls().map(|vl| fold(vl, vls)))
    }

    /// The VLArb blocks that `port` has, for when it runs `vls` VLs.
    #[doc(alias = "VLArb")]
    pub fn arbitration(
        &self,
        port: &PortInfo,
        vls: DataVls,
    ) -> impl Iterator<Item = (VlArbitrationBlock, VlArbitrationTable)> {
        use VlArbitrationBlock::*;
        const HALF: usize = VlArbitrationTable::ENTRIES;
        let low = (self.low, usize::from(port.vl_arbitration_low_cap()));
        let high = (self.high, usize::from(port.vl_arbitration_high_cap()));
        let has_choice = port.vl_cap() != DataVls::One;

        let blocks =
            [(Low, low, 0), (LowUpper, low, HALF), (High, high, 0), (HighUpper, high, HALF)];
        let present =
            blocks.into_iter().filter(move |&(_, (_, room), start)| has_choice && room > start);
        present.map(move |(block, (vlarb_entries, room), start)| {
            let mut entries = [VlArbitrationEntry::default(); HALF];
            for (entry, turn) in entries.iter_mut().zip(vlarb_entries.iter().take(room).skip(start))
            {
                *entry = VlArbitrationEntry::new(fold(turn.vl(), vls), turn.weight());
            }
            (block, *VlArbitrationTable::default().set_entries(entries))
        })
    }
}

/// A VL that the port does not run wraps round to one that it does. VL15 stays: it means "drop".
fn fold(vl: Vl, vls: DataVls) -> Vl {
    match vl {
        Vl::MANAGEMENT => vl,
        _ => Vl::from_low_bits(vl.get() % vls.count().unwrap_or(1)),
    }
}
