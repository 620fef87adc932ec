//! `ibdiagnet2.db_csv`: every attribute that a run has read, in a section for each.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use ibfab_text::lines;
use ibfab_wire::perf::Counter;
use ibfab_wire::smp::{
    CapabilityMask, DataVls, LinkWidths, PhysicalState, PortState, Priority, SmState,
};
use ibfab_wire::{Guid, Lid, LinkRate, LinkSpeed, Lmc, Mtu, NodeType, PKey, PortNum};

use super::sections::{self, Column, Row, Section, Unreadable};
use crate::read::problem::{ReadError, Warning, WarningKind};
use crate::read::raw::{End, Name, NodeIndex, PortListing, RawTopology};
use crate::{NodeSpec, Remark, SavedCounter, SavedManager};

const SECOND_RUN: &str = "a second run's nodes begin here: keep only one in the file";

/// How long `ibdiagnet` waits between its two readings, unless it is given `--pm_pause_time`.
const USUAL_PAUSE: Duration = Duration::from_secs(1);

pub(in crate::read) fn recognises(line: &str) -> bool {
    let is_first =
        |name: &str| ["RUN_INFO", "NODES"].iter().any(|it| it.eq_ignore_ascii_case(name));
    sections::mark(line, "START_").is_some_and(is_first)
}

pub(in crate::read) fn read(text: &str) -> Result<RawTopology<'_>, ReadError> {
    let mut reader = Reader::default();
    reader.raw.lists_cables_once = true;
    let sections = sections::split(text, &mut reader.raw);
    let named = |name: &'static str| sections.iter().filter(move |it| it.name == name);
    if let Some(second) = named("NODES").nth(1) {
        return Err(ReadError::Refused { line: second.line, reason: SECOND_RUN });
    }
    for section in named("NODES") {
        reader.read_nodes(section)?;
    }
    // Each step may rely on those before it, whatever the order of the file.
    type Step<'a> = fn(&mut Reader<'a>, &Section<'a>) -> Vec<Warning>;
    let steps: [(&str, Step<'_>); _] = [
        ("SWITCHES", Reader::read_switches),
        ("PORTS", Reader::read_ports),
        ("LINKS", Reader::read_links),
        ("PORT_HIERARCHY_INFO", Reader::read_labels),
        ("SM_INFO", Reader::read_managers),
        ("PKEY", Reader::read_p_keys),
        ("PM_INFO", Reader::read_counters),
        ("PM_DELTA", Reader::read_counters),
        ("RUN_INFO", Reader::read_pause),
    ];
    for (name, step) in steps {
        for section in named(name) {
            let warnings = step(&mut reader, section);
            reader.raw.warnings.extend(warnings);
        }
    }
    for section in &sections {
        let warnings = reader.read_remarks(section);
        reader
            .raw
            .warnings
            .extend(warnings.into_iter().chain(section.unclosed(loss(&section.name))));
    }
    // The index comes last, and the first line of the file points to it.
    let has_index = lines(text).take(8).any(|line| line.contains("INDEX_TABLE offset"));
    let expected = GRAPH.into_iter().chain(has_index.then_some("INDEX_TABLE"));
    for name in expected.filter(|name| named(name).next().is_none()) {
        let message = format!("the section {name} is missing: was the file cut short?");
        reader.raw.warn(lines(text).count(), loss(name), message);
    }
    Ok(reader.raw)
}

/// The sections without which nodes or cables are missing.
const GRAPH: [&str; 3] = ["NODES", "PORTS", "LINKS"];

fn loss(section: &str) -> WarningKind {
    if GRAPH.contains(&section) { WarningKind::Incomplete } else { WarningKind::LostDetail }
}

#[derive(Default)]
struct Reader<'a> {
    raw: RawTopology<'a>,
    nodes: HashMap<Guid, NodeIndex>,
    links: HashMap<(Guid, PortNum), Link>,
    /// The GUIDs of the ports that have IsSM set.
    manager_ports: Vec<Guid>,
}

/// What one port runs at, supports and has enabled.
#[derive(Clone, Copy)]
struct Link {
    active: Masks,
    supported: Masks,
    enabled: Masks,
}

/// Widths as in PortInfo, and speeds in a byte for each of its speed fields and the vendor's.
#[derive(Clone, Copy)]
struct Masks {
    widths: u8,
    speeds: u32,
}

impl Masks {
    fn and(self, other: Self) -> Self {
        Self { widths: self.widths & other.widths, speeds: self.speeds & other.speeds }
    }

    fn best(self) -> Option<LinkRate> {
        use LinkSpeed::*;
        const BITS: [(u32, LinkSpeed); 9] = [
            (24, Xdr),
            (11, Ndr),
            (10, Hdr),
            (9, Edr),
            (8, Fdr),
            (16, Fdr10),
            (2, Qdr),
            (1, Ddr),
            (0, Sdr),
        ];
        // In LinkSpeedExtEnabled, 30 is a code that enables no extended speed.
        let speeds =
            if self.speeds & 0xff00 == 30 << 8 { self.speeds & !0xff00 } else { self.speeds };
        let &(_, speed) = BITS.iter().find(|(bit, _)| speeds >> bit & 1 == 1)?;
        Some(LinkRate::new(LinkWidths::from_bits_retain(self.widths).best()?, speed))
    }
}

/// The columns that name a row's port.
#[derive(Clone, Copy)]
struct PortColumns([Column; 2]);

impl PortColumns {
    fn new(section: &Section<'_>, number: &'static str) -> Self {
        Self(["NodeGUID", number].map(|title| section.column(title)))
    }

    fn of(self, row: &Row<'_>) -> Result<(Guid, PortNum), Unreadable> {
        Ok((Guid::new(row.number(self.0[0])?), PortNum::new(row.number(self.0[1])?)))
    }
}

impl<'a> Reader<'a> {
    fn read_nodes(&mut self, section: &Section<'a>) -> Result<(), ReadError> {
        let [description, ports, kind, guid, system, device, vendor] = [
            "NodeDesc",
            "NumPorts",
            "NodeType",
            "NodeGUID",
            "SystemImageGUID",
            "DeviceID",
            "VendorID",
        ]
        .map(|title| section.column(title));
        let mut specs = Vec::new();
        let warnings = section.each_row(WarningKind::Incomplete, |row| {
            let guid = Guid::new(row.number(guid)?);
            let spec =
                NodeSpec::new(NodeType::from_code(row.number(kind)?), guid, row.number(ports)?)
                    .with_description(row.text(description))
                    .with_system_guid(row.optional(system)?.map_or(guid, Guid::new))
                    .with_device_id(row.optional(device)?.unwrap_or(0))
                    .with_vendor_id(row.optional(vendor)?.unwrap_or(0));
            specs.push((row.line, spec));
            Ok(())
        });
        self.raw.warnings.extend(warnings);
        for (line, spec) in specs {
            let (guid, node) =
                (spec.guid, self.raw.node(Name::Guid(spec.node_type, spec.guid), line)?);
            self.nodes.entry(guid).or_insert(node);
            if let Some(first) = self.raw.define(node, line, spec)? {
                self.raw.warn_of_duplicate_guid(line, guid, first);
            }
        }
        Ok(())
    }

    fn read_switches(&mut self, section: &Section<'a>) -> Vec<Warning> {
        let [guid, enhanced] = ["NodeGUID", "ENP0"].map(|title| section.column(title));
        section.each_row(WarningKind::LostDetail, |row| {
            let is_enhanced = row.optional(enhanced)? == Some(1u8);
            if let Some(&node) = self.nodes.get(&Guid::new(row.number(guid)?)) {
                let spec = &mut self.raw.nodes[node].spec;
                *spec = spec.take().map(|spec| spec.with_enhanced_port0(is_enhanced));
            }
            Ok(())
        })
    }

    fn read_ports(&mut self, section: &Section<'a>) -> Vec<Warning> {
        let (port, column) = (PortColumns::new(section, "PortNum"), |title| section.column(title));
        let [guid, lid, lmc, master, capabilities] =
            ["PortGuid", "LID", "LMC", "MSMLID", "CapMsk"].map(column);
        let [state, physical, mtu, vls, inbound, outbound] =
            ["PortState", "PortPhyState", "NMTU", "OpVLs", "PartEnfInb", "PartEnfOutb"].map(column);
        let active = ["LinkWidthActv", "LinkSpeedActv"].map(column);
        let supported = ["LinkWidthSup", "LinkSpeedSup"].map(column);
        let enabled = ["LinkWidthEn", "LinkSpeedEn"].map(column);
        section.each_row(WarningKind::Incomplete, |row| {
            let (key, masks) = (port.of(row)?, |[widths, speeds]: [Column; 2]| {
                let (widths, speeds) =
                    (row.optional(widths)?.unwrap_or(0), row.optional(speeds)?.unwrap_or(0));
                Ok::<_, Unreadable>(Masks { widths, speeds })
            });
            let end = self.end(key).ok_or(Unreadable(port.0[0]))?;
            let is_switch = self.raw.nodes[end.node].spec.as_ref().is_some_and(NodeSpec::is_switch);
            let link = Link {
                active: masks(active)?,
                supported: masks(supported)?,
                enabled: masks(enabled)?,
            };
            self.links.insert(key, link);

            let facts = self.raw.facts.port_mut(key.0, key.1);
            facts.state = row.optional(state)?.map(PortState::from_code);
            facts.physical_state = row.optional(physical)?.map(PhysicalState::from_code);
            facts.mtu = row.optional(mtu)?.map(Mtu::from_code);
            facts.vls = row.optional(vls)?.map(DataVls::from_code);
            facts.enforces_inbound = row.optional(inbound)? == Some(1u8);
            facts.enforces_outbound = row.optional(outbound)? == Some(1u8);
            if is_switch && key.1 != PortNum::MANAGEMENT {
                return Ok(());
            }
            facts.master_lid = row.optional(master)?.map(Lid::new);
            let guid = row.optional(guid)?.map(Guid::new);
            let (lid, lmc) =
                (row.optional(lid)?.map(Lid::new), row.optional(lmc)?.and_then(Lmc::new));
            let capabilities =
                CapabilityMask::from_bits_retain(row.optional(capabilities)?.unwrap_or(0));
            self.manager_ports
                .extend(guid.filter(|_| capabilities.contains(CapabilityMask::IS_SM)));
            let near = End { guid, lid, lmc, ..end };
            self.raw.listings.push(PortListing { line: row.line, near, far: None, rate: None });
            Ok(())
        })
    }

    fn read_links(&mut self, section: &Section<'a>) -> Vec<Warning> {
        let columns = [["NodeGuid1", "PortNum1"], ["NodeGuid2", "PortNum2"]]
            .map(|titles| PortColumns(titles.map(|title| section.column(title))));
        section.each_row(WarningKind::Incomplete, |row| {
            let keys = [columns[0].of(row)?, columns[1].of(row)?];
            let end = |side: usize| self.end(keys[side]).ok_or(Unreadable(columns[side].0[0]));
            let (near, far) = (end(0)?, end(1)?);
            let links = keys.map(|key| self.links.get(&key).copied());
            // One end may lack the vendor's attribute, and so take FDR10 for QDR.
            let rate = links.iter().flatten().filter_map(|link| link.active.best()).max();
            self.raw.listings.push(PortListing { line: row.line, near, far: Some(far), rate });
            if let [Some(one), Some(other)] = links {
                for (node, number) in keys {
                    let facts = self.raw.facts.port_mut(node, number);
                    facts.best_rate = one.supported.and(other.supported).best();
                    let [one, other] = [one, other].map(|link| link.enabled);
                    facts.best_enabled_rate =
                        one.and(other).best().min(one.best()).min(other.best());
                }
            }
            Ok(())
        })
    }

    fn end(&self, (node, number): (Guid, PortNum)) -> Option<End> {
        Some(End { node: *self.nodes.get(&node)?, number, guid: None, lid: None, lmc: None })
    }

    fn read_labels(&mut self, section: &Section<'a>) -> Vec<Warning> {
        let (port, label) = (PortColumns::new(section, "PortNum"), section.column("Label"));
        section.each_row(WarningKind::LostDetail, |row| {
            if sections::is_a_date(row.text(label)) {
                return Err(Unreadable(label));
            }
            let end = self.end(port.of(row)?).filter(|_| row.text(label) != "N/A");
            self.raw.labels.extend(end.map(|end| (end.node, end.number, row.text(label))));
            Ok(())
        })
    }

    fn read_managers(&mut self, section: &Section<'a>) -> Vec<Warning> {
        let [guid, state, priority, act_count] =
            ["PortGUID", "SmState", "Priority", "ActCount"].map(|title| section.column(title));
        let mut managers = Vec::new();
        let warnings = section.each_row(WarningKind::LostDetail, |row| {
            let priority = Priority::new(row.number(priority)?).ok_or(Unreadable(priority))?;
            managers.push(SavedManager {
                port_guid: Guid::new(row.number(guid)?),
                role: Some((SmState::from_code(row.number(state)?), priority)),
                act_count: row.optional(act_count)?.unwrap_or(0),
            });
            Ok(())
        });
        let answered: HashSet<_> = managers.iter().map(|manager| manager.port_guid).collect();
        let silent = self.manager_ports.drain(..).filter(|guid| !answered.contains(guid));
        managers.extend(silent.map(|port_guid| SavedManager {
            port_guid,
            role: None,
            act_count: 0,
        }));
        // A list with a row missing would pass for a subnet without a master.
        let is_whole = warnings.is_empty() && section.unclosed(WarningKind::LostDetail).is_none();
        self.raw.facts.managers = is_whole.then_some(managers);
        warnings
    }

    fn read_p_keys(&mut self, section: &Section<'a>) -> Vec<Warning> {
        let port = PortColumns::new(section, "LocalPortNum");
        let [key, membership] = ["PKey", "Membership"].map(|title| section.column(title));
        let mut entries = Vec::new();
        let warnings = section.each_row(WarningKind::LostDetail, |row| {
            let key = PKey::new(row.number(key)?);
            let is_full = row.number::<u8>(membership)? != 0;
            entries.push((port.of(row)?, if is_full { key.full() } else { key.limited() }));
            Ok(())
        });
        // Likewise, a table with a key missing would pass for a port outside its partition.
        if warnings.is_empty() && section.unclosed(WarningKind::LostDetail).is_none() {
            for ((node, number), key) in entries {
                let table = self.raw.facts.port_mut(node, number).p_keys.get_or_insert_default();
                table.extend(key.is_valid().then_some(key));
            }
        }
        warnings
    }

    /// PM_INFO has the counters' values, and PM_DELTA their rises, under the same titles.
    fn read_counters(&mut self, section: &Section<'a>) -> Vec<Warning> {
        let (port, has_rises) =
            (PortColumns::new(section, "PortNumber"), section.name == "PM_DELTA");
        let columns: Vec<_> =
            Counter::ALL.iter().map(|&it| (it, counter_columns(section, it))).collect();
        if has_rises {
            self.raw.facts.counter_period = Some(USUAL_PAUSE);
        }
        section.each_row(WarningKind::LostDetail, |row| {
            let (node, number) = port.of(row)?;
            let mut found = Vec::with_capacity(columns.len());
            for &(counter, forms) in &columns {
                let value =
                    |column| Ok::<_, Unreadable>(row.optional(column)?.filter(super::is_a_count));
                found.push((counter, [value(forms[0])?, value(forms[1])?]));
            }
            let saved = &mut self.raw.facts.port_mut(node, number).counters;
            if has_rises {
                for saved in saved {
                    saved.rise = found[saved.counter.index()].1[usize::from(saved.is_extended)];
                }
                return Ok(());
            }
            let widest = |(counter, [basic, extended]): (Counter, [Option<u64>; 2])| {
                // Some adapters leave a few of their wide counters at zero.
                let extended = extended.filter(|&it| it > 0 || basic.unwrap_or(0) == 0);
                let (value, is_extended) = (extended.or(basic)?, extended.is_some());
                Some(SavedCounter { counter, value, is_extended, rise: None })
            };
            *saved = found.into_iter().filter_map(widest).collect();
            Ok(())
        })
    }

    fn read_pause(&mut self, section: &Section<'a>) -> Vec<Warning> {
        let arguments = section.column("Args");
        section.each_row(WarningKind::Skipped, |row| {
            let after = row.text(arguments).split_once("--pm_pause_time").map(|(_, after)| after);
            let seconds = after
                .and_then(|it| it.split(['=', ' ']).find(|it| !it.is_empty())?.parse::<u32>().ok());
            let period = &mut self.raw.facts.counter_period;
            *period =
                period.map(|usual| seconds.map_or(usual, |it| Duration::from_secs(it.into())));
            Ok(())
        })
    }

    fn read_remarks(&mut self, section: &Section<'a>) -> Vec<Warning> {
        let is_error = section.name.starts_with("ERRORS_");
        if !is_error && !section.name.starts_with("WARNINGS_") {
            return Vec::new();
        }
        let [scope, node, port, event, summary] =
            ["Scope", "NodeGUID", "PortNumber", "EventName", "Summary"]
                .map(|it| section.column(it));
        section.each_row(WarningKind::LostDetail, |row| {
            let is_of_a_port = row.text(scope).eq_ignore_ascii_case("PORT");
            self.raw.facts.remarks.push(Remark {
                is_error,
                event: row.text(event).to_owned(),
                summary: row.text(summary).to_owned(),
                node: Guid::new(row.optional(node)?.unwrap_or(0)),
                port: row.optional(port)?.filter(|_| is_of_a_port).map(PortNum::new),
            });
            Ok(())
        })
    }
}

/// The columns of a counter's basic and extended forms. Those with only one have no suffix.
fn counter_columns(section: &Section<'_>, counter: Counter) -> [Column; 2] {
    let with = |suffixes: &[&str]| {
        let index = section.titles().iter().position(|title| {
            title.split_at_checked(counter.name().len()).is_some_and(|(name, suffix)| {
                name.eq_ignore_ascii_case(counter.name())
                    && suffixes.iter().any(|it| it.eq_ignore_ascii_case(suffix))
            })
        });
        Column { title: counter.name(), index }
    };
    match counter.basic_max() {
        Some(_) => [with(&[""]), with(&["Ext", "Extended"])],
        None => [with(&[]), with(&[""])],
    }
}
