//! Files with a record for each node, as `ibnetdiscover`, `ibdiagnet` and ibsim have them.
//!
//! A record is some `key=value` settings, a header, and a line for each cabled port.

mod line;

use ibfab_text::{lines, numbered_lines};
use ibfab_wire::{Guid, NodeType, PortNum};

use self::line::{CommentFields, Header, PortLine, RateMasks};
use super::cursor::Cursor;
use super::discovery_errors::DiscoveryError;
use super::problem::{ReadError, Warning, WarningKind};
use super::raw::{End, Name, NodeIndex, PortListing, RawTopology};
use crate::NodeSpec;
use crate::text::ends_with_line_end;

/// The headings that `ibnetdiscover --grouping` puts between records.
const GROUP_HEADINGS: [&str; 3] = ["Chassis ", "Non-Chassis Nodes", "Hostname:"];

const SECOND_DUMP: &str = "a second dump begins here: keep only one in the file";
const COMPOSED: &str = "ibsim's includes, modules and aliases cannot be read: \
    run the network in ibsim and save what ibnetdiscover prints";

pub(super) fn recognises(line: &str) -> bool {
    Header::parse(line).is_some() || is_composition(line)
}

pub(super) fn read(text: &str) -> Result<RawTopology<'_>, ReadError> {
    let mut reader = Reader {
        raw: RawTopology::default(),
        has_heading: false,
        record: None,
        pending: Pending::default(),
        device_id: 0,
        default_masks: RateMasks::default(),
        counters: [0x10_0000, 0x20_0000, 0x30_0000].map(|base| GuidCounter { base, next: base }),
    };
    numbered_lines(text).try_for_each(|(number, line)| reader.read_line(number, line))?;
    if let Some(line) = reader.pending.line {
        let message = "no node follows these settings: was the file cut short?";
        reader.raw.warn(line, WarningKind::Incomplete, message);
    }
    if let Some(line) = truncated_last_line(text, &reader.raw.listings) {
        let message = "the line ends before its rate: was the file cut short?";
        reader.raw.warn(line, WarningKind::Incomplete, message);
    }
    Ok(reader.raw)
}

/// The last line, if it has no line end and lacks the rate that other ports' lines end with.
fn truncated_last_line(text: &str, listings: &[PortListing]) -> Option<usize> {
    let last = listings.last().filter(|last| last.rate.is_none() && !ends_with_line_end(text))?;
    let others_have_rates = listings.iter().any(|listing| listing.rate.is_some());
    (others_have_rates && last.line == lines(text).count()).then_some(last.line)
}

struct Reader<'a> {
    raw: RawTopology<'a>,
    /// Whether a dump's first comment has been seen. Sorting the records may move it anywhere.
    has_heading: bool,
    /// The node whose ports are being listed.
    record: Option<(NodeIndex, NodeType)>,
    pending: Pending,
    // In ibsim, these three carry on from one node to the next.
    device_id: u16,
    default_masks: RateMasks,
    counters: [GuidCounter; 3],
}

/// Settings for the next node alone.
#[derive(Default)]
struct Pending {
    line: Option<usize>,
    vendor_id: u32,
    system_guid: Option<Guid>,
    port_guid: Option<Guid>,
    guid_given_for: Option<NodeType>,
}

/// ibsim counts out GUIDs to nodes that have none, for each type of node apart.
struct GuidCounter {
    base: u64,
    next: u64,
}

#[derive(Clone, Copy)]
enum Setting {
    Vendor,
    Device,
    SystemGuid,
    Guid(NodeType),
    Width,
    Speed,
    ExtendedSpeed,
}

const SETTINGS: &[(&str, Setting)] = &[
    ("vendid", Setting::Vendor),
    ("devid", Setting::Device),
    ("sysimgguid", Setting::SystemGuid),
    ("caguid", Setting::Guid(NodeType::Ca)),
    ("hcaguids", Setting::Guid(NodeType::Ca)),
    ("switchguids", Setting::Guid(NodeType::Switch)),
    ("switchguid", Setting::Guid(NodeType::Switch)),
    ("rtguid", Setting::Guid(NodeType::Router)),
    ("width", Setting::Width),
    ("speed", Setting::Speed),
    ("extspeed", Setting::ExtendedSpeed),
];

impl<'a> Reader<'a> {
    fn read_line(&mut self, number: usize, line: &'a str) -> Result<(), ReadError> {
        if PortLine::begins(line) {
            self.read_port(number, line)?;
        } else if let Some(comment) = line.strip_prefix('#') {
            self.read_comment(number, comment)?;
        } else if let Some((setting, value)) = split_setting(line) {
            if self.apply(number, setting, value).is_none() {
                self.raw.warnings.push(Warning::damaged(number, "a number", line));
            }
        } else if Header::begins(line) {
            self.read_header(number, line)?;
        } else if is_composition(line) {
            return Err(ReadError::Refused { line: number, reason: COMPOSED });
        } else if !GROUP_HEADINGS.iter().any(|heading| Cursor::new(line).eat(heading)) {
            self.raw.skip(number, line);
        }
        Ok(())
    }

    fn read_comment(&mut self, number: usize, comment: &str) -> Result<(), ReadError> {
        let mut cursor = Cursor::new(comment);
        if cursor.eat("Topology file:") {
            if self.has_heading && !self.raw.nodes.is_empty() {
                return Err(ReadError::Refused { line: number, reason: SECOND_DUMP });
            }
            self.has_heading = true;
        }
        if cursor.eat("Initiated from node") && cursor.guid().is_some() && cursor.eat("port") {
            self.raw.origin = cursor.guid();
        }
        self.raw.discovery_errors.extend(DiscoveryError::in_our_comment(number, comment));
        Ok(())
    }

    /// `value` begins with `=`, or with `+` for a GUID that counts from the last one given.
    fn apply(&mut self, number: usize, setting: Setting, mut value: Cursor<'_>) -> Option<()> {
        let is_relative = value.one_of(&[("=", false), ("+", true)])?;
        if !matches!(setting, Setting::Width | Setting::Speed | Setting::ExtendedSpeed) {
            self.record = None;
            self.pending.line.get_or_insert(number);
        }
        match setting {
            Setting::Vendor => self.pending.vendor_id = value.number()?,
            Setting::Device => self.device_id = value.number()?,
            Setting::SystemGuid => self.pending.system_guid = Some(Guid::new(value.number()?)),
            Setting::Width => self.default_masks.width = Some(value.number()?),
            Setting::Speed => self.default_masks.speed = Some(value.number()?),
            Setting::ExtendedSpeed => self.default_masks.extended_speed = Some(value.number()?),
            Setting::Guid(node_type) => {
                let (given, counter) = (value.number()?, self.counter(node_type));
                counter.next = if is_relative { counter.base.checked_add(given)? } else { given };
                counter.base = if is_relative { counter.base } else { given };
                self.pending.guid_given_for = Some(node_type);
                self.pending.port_guid = value.between('(', ')').and_then(|it| it.parse().ok());
            }
        }
        Some(())
    }

    fn read_header(&mut self, number: usize, line: &'a str) -> Result<(), ReadError> {
        self.record = None;
        let pending = std::mem::take(&mut self.pending);
        let Some(header) = Header::parse(line) else {
            let expected = "a node such as `Switch 36 \"id\"`, with up to 254 ports";
            self.raw.warnings.push(Warning::damaged(number, expected, line));
            return Ok(());
        };
        let name = Name::from_id(header.id);
        let node = self.raw.node(name, number)?;
        let spec = self.spec(&header, name, &pending);
        if matches!(name, Name::Guid(_, in_id) if in_id != spec.guid) {
            let message =
                format!("{} has another GUID in its id: the setting was kept", spec.label());
            self.raw.warn(number, WarningKind::Contradiction, message);
        }
        let guid = spec.guid;
        if let Some(first) = self.raw.define(node, number, spec)? {
            self.raw.warn_of_duplicate_guid(number, guid, first);
        } else if header.node_type == NodeType::Switch {
            let CommentFields { lid, lmc, .. } = header.facts;
            let near = End { node, number: PortNum::MANAGEMENT, guid: pending.port_guid, lid, lmc };
            self.raw.listings.push(PortListing { line: number, near, far: None, rate: None });
        }
        self.warn_of_unreadable(number, header.facts.unreadable);
        self.record = Some((node, header.node_type));
        Ok(())
    }

    fn spec(&mut self, header: &Header<'_>, name: Name<'_>, pending: &Pending) -> NodeSpec {
        let (node_type, port_count) = (header.node_type, header.port_count);
        let counter = self.counter(node_type);
        let guid = match name {
            Name::Guid(_, guid) if pending.guid_given_for != Some(node_type) => guid,
            _ => Guid::new(counter.next),
        };
        let port_guids = if node_type == NodeType::Switch { 0 } else { port_count.into() };
        counter.next = counter.next.wrapping_add(1 + port_guids);
        NodeSpec::new(node_type, guid, port_count)
            .with_description(header.description.unwrap_or(header.id))
            .with_file_id(header.id)
            .with_system_guid(pending.system_guid.unwrap_or(guid))
            .with_vendor_id(pending.vendor_id)
            .with_device_id(self.device_id)
            .with_enhanced_port0(header.facts.enhanced_port0)
    }

    fn read_port(&mut self, number: usize, line: &'a str) -> Result<(), ReadError> {
        let Some((node, node_type)) = self.record else {
            self.raw.warnings.push(Warning::damaged(number, "a node before its ports", line));
            return Ok(());
        };
        let parsed = PortLine::parse(line).map(|port| (Name::from_id(port.far_id), port));
        // Only ibsim's own files may leave out the far port's number, which is then 1.
        let is_whole = |(name, port): &(Name<'_>, PortLine<'_>)| {
            port.far_number.is_some() || matches!(name, Name::Id(_))
        };
        let Some((far_name, port)) = parsed.filter(is_whole) else {
            self.raw.warnings.push(Warning::damaged(
                number,
                "a port such as `[1] \"id\"[2]`",
                line,
            ));
            return Ok(());
        };
        let mut near = End { node, number: port.number, guid: None, lid: None, lmc: None };
        if node_type != NodeType::Switch {
            (near.guid, near.lid, near.lmc) = (port.guid, port.own.lid, port.own.lmc);
        }
        let label = if node_type == NodeType::Switch { port.last_label } else { port.first_label };
        self.raw.labels.extend(label.map(|label| (node, port.number, label)));
        let far = End {
            node: self.raw.node(far_name, number)?,
            number: port.far_number.unwrap_or(PortNum::new(1)),
            guid: port.far_guid.filter(|_| !matches!(far_name, Name::Guid(NodeType::Switch, _))),
            lid: port.far.lid,
            lmc: None,
        };
        let masks = port.options.masks.or(port.far.masks).or(self.default_masks);
        let rate = port.far.rate.or(port.options.rate).or_else(|| masks.rate());
        self.raw.listings.push(PortListing { line: number, near, far: Some(far), rate });
        let unreadable = port.options.unreadable.or(port.own.unreadable).or(port.far.unreadable);
        self.warn_of_unreadable(number, unreadable);
        Ok(())
    }

    fn warn_of_unreadable(&mut self, number: usize, text: Option<&str>) {
        let warning = text.map(|text| Warning::damaged(number, "a valid LID, LMC or rate", text));
        self.raw.warnings.extend(warning);
    }

    fn counter(&mut self, node_type: NodeType) -> &mut GuidCounter {
        let [adapters, switches, routers] = &mut self.counters;
        match node_type {
            NodeType::Switch => switches,
            NodeType::Router => routers,
            _ => adapters,
        }
    }
}

fn split_setting(line: &str) -> Option<(Setting, Cursor<'_>)> {
    let mut cursor = Cursor::new(line);
    let setting = cursor.one_of(SETTINGS)?;
    cursor.rest().starts_with(['=', '+']).then_some((setting, cursor))
}

/// Whether the line is one of those with which ibsim puts a network together from parts.
fn is_composition(line: &str) -> bool {
    let begins = |word, next| {
        let mut cursor = Cursor::new(line);
        cursor.eat(word) && cursor.eat(next)
    };
    begins("include", "\"") || begins("module", "=") || begins("@", "[")
}
