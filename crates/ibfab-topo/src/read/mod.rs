//! Reads a fabric from a file in any format that is known, recognised by its content.

mod build;
pub(crate) mod cursor;
mod discovery_errors;
mod graphs;
mod ibdiagnet;
mod plans;
mod problem;
mod raw;
mod records;
mod rows;

pub(crate) use ibdiagnet::add_companions;
pub use plans::PlanReader;
pub(crate) use problem::excerpt;
pub use problem::{ReadError, Warning, WarningKind};

use ibfab_text::{decode, ensure_distinct_names, numbered_lines, strip_terminal_codes};

use self::graphs::{dot, edge_list};
use self::ibdiagnet::database;
use self::rows::{link_info, net_dump, port_list, subnet_list};
use crate::limits::MAX_FILE_BYTES;
use crate::text::{straighten_quotes, with_lf};
use crate::{Fabric, Facts, Node};

/// A fabric that was read from a file, and what was wrong with the file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parsed {
    /// The fabric.
    pub fabric: Fabric,
    /// The format that the file turned out to have.
    pub format: Format,
    /// What was left out or not believed, by line.
    pub warnings: Vec<Warning>,
    /// What else the file says: port states, managers, partitions and counters.
    pub facts: Facts,
}

impl Parsed {
    /// Whether the file gave no sign of being cut short, partial, damaged or at odds with itself.
    pub fn is_whole(&self) -> bool {
        self.warnings.iter().all(|warning| warning.kind() == WarningKind::Skipped)
    }
}

/// A file format that [`read`] knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A record for each node, as `ibnetdiscover` and `ibdiagnet` write and ibsim reads.
    Ibnetdiscover,
    /// The output of `ibnetdiscover --ports`. It has no node GUIDs, so port GUIDs stand in.
    PortList,
    /// The output of `iblinkinfo`, with `--line` or without. It has no node GUIDs either.
    Iblinkinfo,
    /// OpenSM's `opensm-subnet.lst`, or the `.lst` file of `ibdiagnet`.
    SubnetList,
    /// The names of two switches on each line. Each switch gets one host, unless a line such as
    /// `# hosts: 4` or `# hosts spine1: 0` says otherwise.
    EdgeList,
    /// A Graphviz graph of switches. Each gets one host, unless its attribute `hosts` says otherwise.
    Dot,
    /// The `.db_csv` file of `ibdiagnet`, which also has settings, managers and counters.
    IbdiagnetDatabase,
    /// The `.net_dump` file of `ibdiagnet`. It has no node GUIDs.
    IbdiagnetNetDump,
    /// A [cabling list](Fabric::cabling_list), or another spreadsheet of cables. It has no GUIDs.
    CablingList,
    /// A topology file of ibdm, which is a plan too.
    Ibdm,
}

/// Reads a fabric from the bytes of a file, in any [`Format`] and any encoding that
/// [`ibfab_text::decode`] reads.
///
/// ```
/// let file = r#"
///     Switch 8 "leaf"
///     [1] "node1"[1]
///     [2] "node2"[1]
///
///     Hca 1 "node1"
///     [1] "leaf"[1]
/// "#;
/// let parsed = ibfab_topo::read(file.as_bytes())?;
/// assert_eq!(parsed.fabric.host_ports().count(), 1);
/// assert!(!parsed.is_whole());
/// assert!(parsed.warnings[0].to_string().starts_with("line 4: \"node2\" is never defined"));
/// # Ok::<(), ibfab_topo::ReadError>(())
/// ```
///
/// # Errors
/// If the file holds no fabric, an impossible one, or more than the [`limits`](crate::limits).
pub fn read(bytes: &[u8]) -> Result<Parsed, ReadError> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(ReadError::TooLarge { limit: MAX_FILE_BYTES, unit: "bytes" });
    }
    if let Some(format) = compression(bytes) {
        return Err(ReadError::Compressed { format });
    }
    with_text(bytes, |text| read_text(&straighten_quotes(text.into())))
}

/// Decodes a file for `parse`, and makes sure that decoding has not merged two nodes' names.
fn with_text(
    bytes: &[u8],
    parse: impl FnOnce(&str) -> Result<Parsed, ReadError>,
) -> Result<Parsed, ReadError> {
    let text = strip_terminal_codes(decode(bytes));
    // Merged names cause other errors, such as a port with two cables, which would mislead.
    let parsed = parse(&text).map_err(|error| match error {
        ReadError::BadPlan { .. } | ReadError::Impossible { .. } => {
            ensure_distinct_names(bytes, [&*text]).err().map_or(error, ReadError::AmbiguousNames)
        }
        _ => error,
    })?;
    // The other formats tell nodes apart by GUID.
    if matches!(parsed.format, Format::EdgeList | Format::Dot | Format::CablingList | Format::Ibdm)
    {
        ensure_distinct_names(bytes, parsed.fabric.nodes().map(Node::description))
            .map_err(ReadError::AmbiguousNames)?;
    }
    Ok(parsed)
}

fn read_text(text: &str) -> Result<Parsed, ReadError> {
    let format = recognise(text);
    if matches!(format, Ok(Format::EdgeList) | Err(_))
        && let Some(plan) = PlanReader::new().read_known(&with_lf(text))
    {
        return plan;
    }
    let format = format?;
    let mut facts = Facts::default();
    let mut build = |mut raw: raw::RawTopology<'_>| {
        facts = std::mem::take(&mut raw.facts);
        build::build_fabric(raw)
    };
    let (mut fabric, warnings) = match format {
        Format::Ibnetdiscover => build(records::read(text)?)?,
        Format::PortList => build(port_list::read(text)?)?,
        Format::Iblinkinfo => build(link_info::read(text)?)?,
        Format::SubnetList => build(subnet_list::read(text)?)?,
        Format::IbdiagnetDatabase => build(database::read(text)?)?,
        Format::IbdiagnetNetDump => build(net_dump::read(text)?)?,
        Format::EdgeList => edge_list::read(text)?.into_fabric()?,
        Format::Dot => dot::read(&with_lf(text))?.into_fabric()?,
        Format::CablingList | Format::Ibdm => unreachable!("plans were read above"),
    };
    if fabric.nodes().next().is_none() {
        let line = warnings.first().map_or(1, Warning::line);
        let reason = "every line about a node is damaged, so there is no fabric: save it again";
        return Err(ReadError::Refused { line, reason });
    }
    if matches!(format, Format::EdgeList | Format::Dot) {
        fabric.set_has_assumed_rates();
    }
    Ok(Parsed { fabric, format, warnings, facts })
}

/// The format of the first line that has one, unless the file is a plain graph.
fn recognise(text: &str) -> Result<Format, ReadError> {
    if dot::recognises(text) {
        return Ok(Format::Dot);
    }
    type Recogniser = fn(&str) -> bool;
    let formats: [(Format, Recogniser); _] = [
        (Format::Ibnetdiscover, records::recognises),
        (Format::PortList, port_list::recognises),
        (Format::SubnetList, subnet_list::recognises),
        (Format::Iblinkinfo, link_info::recognises),
        (Format::IbdiagnetDatabase, database::recognises),
        (Format::IbdiagnetNetDump, net_dump::recognises),
    ];
    let mut lines = numbered_lines(text).map(|(_, line)| line).peekable();
    let start = problem::excerpt(lines.peek().ok_or(ReadError::Empty)?);
    let found = lines
        .filter(|line| !line.starts_with('#'))
        .find_map(|line| formats.iter().find(|(_, recognises)| recognises(line)));
    let as_edges = || edge_list::recognises(text).then_some(Format::EdgeList);
    found.map(|&(format, _)| format).or_else(as_edges).ok_or(ReadError::Unrecognised { start })
}

fn compression(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x1f, 0x8b, ..] => Some("gzip"),
        [b'P', b'K', 3, 4, ..] => Some("zip"),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Some("xz"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Some("zstd"),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some("bzip2"),
        _ if bytes.get(257..262) == Some(b"ustar") => Some("tar"),
        _ => None,
    }
}
