//! The serde forms of tables and routes.

use std::borrow::Cow;
use std::fmt;

use ibfab_wire::smp::SlToVlTable;
use ibfab_wire::{Guid, Sl, Vl};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::sl2vl::SwitchMaps;
use crate::{BLOCK, NO_ROUTE, PathSls, Repair, Routes, SlToVlTables, Tables};

/// One entry for each value of a LID.
const WIDEST: usize = 1 << 16;

/// Is written as the number 1, and is read from no other.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
struct Version1;

impl From<Version1> for u32 {
    fn from(_: Version1) -> Self {
        1
    }
}

impl TryFrom<u32> for Version1 {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        (version == 1)
            .then_some(Self)
            .ok_or_else(|| format!("tables have version 1, not {version}"))
    }
}

#[derive(Serialize, Deserialize)]
struct StoredTables<'a> {
    version: Version1,
    width: usize,
    switches: Vec<StoredRow<'a>>,
}

#[derive(Serialize, Deserialize)]
struct StoredRow<'a> {
    guid: Guid,
    entries: Cow<'a, [u8]>,
}

#[derive(Serialize, Deserialize)]
struct StoredRoutes<'a> {
    version: u32,
    engine: Cow<'a, str>,
    reason: Cow<'a, str>,
    warnings: Cow<'a, [String]>,
    repair: Option<Repair>,
    tables: Cow<'a, Tables>,
    sls: Option<Cow<'a, Tables>>,
    /// Only in version 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sl_to_vl: Option<Vec<StoredMaps>>,
}

const ROUTES_FIELDS: &[&str] =
    &["version", "engine", "reason", "warnings", "repair", "tables", "sls", "sl_to_vl"];

/// The SL2VL tables of one switch.
#[derive(Serialize, Deserialize)]
struct StoredMaps {
    guid: Guid,
    /// By output and then by input, from port 0: a hexadecimal digit for the VL of each SL.
    outputs: Vec<Vec<String>>,
}

/// The form has a `version`, which is 1.
impl Serialize for Tables {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rows = self.rows().map(|(guid, row)| StoredRow { guid, entries: row.into() });
        StoredTables { version: Version1, width: self.width(), switches: rows.collect() }
            .serialize(serializer)
    }
}

/// It refuses another version, a switch with two rows, and rows of the wrong length. Whether the
/// routes arrive is for the [checker](crate::check) to say.
impl<'de> Deserialize<'de> for Tables {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        StoredTables::deserialize(input)?.build().map_err(de::Error::custom)
    }
}

/// The form has a `version`. It is 2 if there are SL2VL tables, so that a reader which would ignore
/// them refuses the routes, and otherwise 1.
impl Serialize for Routes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let sl_to_vl = self.sl_to_vl_tables().map(|it| it.switches.iter().map(StoredMaps::new));
        let stored = StoredRoutes {
            version: if sl_to_vl.is_some() { 2 } else { 1 },
            sl_to_vl: sl_to_vl.map(Iterator::collect),
            engine: self.engine().into(),
            reason: self.reason().into(),
            warnings: self.warnings().into(),
            repair: self.repair,
            tables: Cow::Borrowed(self.tables()),
            sls: self.sls().map(|sls| Cow::Borrowed(&sls.0)),
        };
        stored.serialize(serializer)
    }
}

/// It refuses what [`Tables`] do, and SLs or SL2VL tables that are out of range or have another
/// shape.
impl<'de> Deserialize<'de> for Routes {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let stored = input.deserialize_struct("StoredRoutes", ROUTES_FIELDS, RoutesVisitor)?;
        stored.build().map_err(de::Error::custom)
    }
}

/// In a format without the names of fields, only the version tells how many there are.
struct RoutesVisitor;

impl<'de> de::Visitor<'de> for RoutesVisitor {
    type Value = StoredRoutes<'static>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("routes")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        StoredRoutes::deserialize(de::value::MapAccessDeserializer::new(fields))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        fn next<'de, T: Deserialize<'de>, A: de::SeqAccess<'de>>(
            fields: &mut A,
        ) -> Result<T, A::Error> {
            fields.next_element()?.ok_or_else(|| de::Error::custom("the routes end too soon"))
        }
        let version = next(&mut fields)?;
        Ok(StoredRoutes {
            version,
            engine: next(&mut fields)?,
            reason: next(&mut fields)?,
            warnings: next(&mut fields)?,
            repair: next(&mut fields)?,
            tables: next(&mut fields)?,
            sls: next(&mut fields)?,
            sl_to_vl: if version == 2 { next(&mut fields)? } else { None },
        })
    }
}

impl StoredMaps {
    fn new(switch: &SwitchMaps) -> Self {
        let digits = |map: &SlToVlTable| format!("{:016x}", u64::from_be_bytes(*map.as_bytes()));
        let outputs = switch.maps.chunks(switch.ports.max(1));
        Self {
            guid: switch.guid,
            outputs: outputs.map(|it| it.iter().map(digits).collect()).collect(),
        }
    }

    fn build(self) -> Result<SwitchMaps, String> {
        let Self { guid, outputs } = self;
        if outputs.iter().any(|inputs| inputs.len() != outputs.len()) {
            return Err(format!(
                "the SL2VL tables of switch {guid} differ in their number of inputs"
            ));
        }
        let map = |digits: &String| {
            let vl = |digit: char| Vl::new(digit.to_digit(16)?.try_into().ok()?);
            let vls = digits.chars().map(vl).collect::<Option<Vec<_>>>();
            let vls = vls.and_then(|vls| vls.try_into().ok());
            let problem =
                || format!("an SL2VL table of switch {guid} is not 16 hexadecimal digits");
            Ok(*SlToVlTable::default().set_vls(vls.ok_or_else(problem)?))
        };
        let maps = outputs.iter().flatten().map(map).collect::<Result<_, String>>()?;
        Ok(SwitchMaps { guid, ports: outputs.len(), maps })
    }
}

impl StoredTables<'_> {
    fn build(self) -> Result<Tables, String> {
        let Self { width, mut switches, .. } = self;
        if !width.is_multiple_of(BLOCK) || width > WIDEST {
            return Err(format!("the width is {width}, not a multiple of {BLOCK} up to {WIDEST}"));
        }
        if let Some(StoredRow { guid, entries }) =
            switches.iter().find(|row| row.entries.len() != width)
        {
            return Err(format!("switch {guid} has {} entries, not {width}", entries.len()));
        }
        switches.sort_by_key(|row| row.guid);
        let guids: Vec<_> = switches.iter().map(|row| row.guid).collect();
        if let Some([guid, _]) = guids.array_windows().find(|[one, next]| one == next) {
            return Err(format!("switch {guid} has two rows"));
        }
        Ok(Tables::filled(guids, width, |switch, row| {
            row.copy_from_slice(&switches[switch].entries)
        }))
    }
}

impl StoredRoutes<'_> {
    fn build(self) -> Result<Routes, String> {
        match (self.version, self.sl_to_vl.is_some()) {
            (1, false) | (2, true) => {}
            (1 | 2, _) => {
                return Err("routes have SL2VL tables in version 2, and only there".into());
            }
            (other, _) => return Err(format!("routes have version 1 or 2, not {other}")),
        }
        let mut routes = Routes::new(self.tables.into_owned()).with_reason(self.reason);
        routes.engine = self.engine.into_owned();
        routes.warnings = self.warnings.into_owned();
        routes.repair = self.repair;

        if let Some(switches) = self.sl_to_vl {
            if !switches.iter().map(|it| &it.guid).eq(routes.tables().guids()) {
                return Err(
                    "the SL2VL tables and the forwarding tables differ in their switches".into()
                );
            }
            let switches = switches.into_iter().map(StoredMaps::build).collect::<Result<_, _>>()?;
            routes = routes.with_sl_to_vl_tables(SlToVlTables { switches });
        }
        let Some(sls) = self.sls else { return Ok(routes) };
        if (sls.guids(), sls.width()) != (routes.tables().guids(), routes.tables().width()) {
            return Err("the SLs and the tables differ in their switches or their width".to_owned());
        }
        let is_wrong = |&&entry: &&u8| entry != NO_ROUTE && Sl::new(entry).is_none();
        if let Some(entry) = sls.rows().flat_map(|(_, row)| row).find(is_wrong) {
            return Err(format!("{entry} is no SL"));
        }
        Ok(routes.with_sls(PathSls(sls.into_owned())))
    }
}
