//! The output of `iblinkinfo`, in blocks or with `--line`.
//!
//! ```text
//! Switch: 0x0002c90300001234 leaf1:
//!       4   7[  ] ==( 4X  53.125 Gbps Active/  LinkUp)==>   9   1[  ] "node1" ( )
//! CA: node1:
//!       0x0002c90300005679   9   1[  ] ==( 4X  53.125 Gbps Active/  LinkUp)==>   4   7[  ] "leaf1" ( )
//! ```
//!
//! With `--line` there are no headings: a row starts with its GUID and description, and the far
//! end has a GUID too. In blocks it has none, so it is found by the row that points back.
//! With `--switches-only`, no host has a row.

use std::collections::{HashMap, HashSet};

use ibfab_text::{Quoted, lines, numbered_lines};
use ibfab_wire::smp::PortState;
use ibfab_wire::{Guid, LinkRate, LinkSpeed, NodeType};

use super::{Row, STATE_CODES, Side, fill, speed_from_gbps};
use crate::PortFacts;
use crate::read::cursor::Cursor;
use crate::read::problem::{ReadError, Warning, WarningKind};
use crate::read::raw::RawTopology;
use crate::text::ends_with_line_end;

/// Marks a GUID that was made up as no maker's.
const NO_MAKERS: u64 = 0x02 << 56;

const AMBIGUOUS: &str = "several ports have this LID and description, so the far end cannot be \
    told: save the output of `iblinkinfo --line` or `ibnetdiscover` instead";

const ONLY_DOWN: &str = "only ports that are down are listed, as with -d, so there is no cable: \
    save the output of plain `iblinkinfo` instead";

/// What stands for the far end of a link whose node did not answer.
const NOT_AVAILABLE: &str = "\"Port not available\"";

pub(in crate::read) fn recognises(line: &str) -> bool {
    line.contains("==(") && line.contains(")==>")
}

pub(in crate::read) fn read(text: &str) -> Result<RawTopology<'_>, ReadError> {
    let (mut raw, mut rows, mut heading) = (RawTopology::default(), Vec::new(), None);
    for (number, line) in numbered_lines(text) {
        if let Some(found) = parse_heading(line) {
            heading = Some(found);
        } else if let Some(row) = parse_row(number, line, heading) {
            rows.push(row);
        } else if line.contains("==(") || line.starts_with("0x") {
            raw.warnings.push(Warning::damaged(number, "a row of `iblinkinfo`", line));
        } else {
            raw.skip(number, line);
        }
    }
    if ends_truncated(text) {
        let message = "the listing breaks off: was the file cut short?";
        raw.warn(lines(text).count(), WarningKind::Incomplete, message);
    }
    raw.lacks_host_records = are_of_switches(&rows).all(|is| is);
    if !rows.is_empty() && rows.iter().all(|row| row.facts.state == Some(PortState::Down)) {
        return Err(ReadError::Refused { line: rows[0].line, reason: ONLY_DOWN });
    }
    if lists_only_hosts(&rows) {
        let message = "only hosts are listed, as with --cas-only, so the cables between switches \
                       are missing";
        raw.warn(1, WarningKind::Incomplete, message);
        raw.lists_cables_once = true;
        rows.iter_mut().filter_map(|row| row.far.as_mut()).for_each(make_a_switch);
    }
    find_far_ends(&mut rows, &mut raw)?;
    fill(raw, rows)
}

/// Whether the last line is a heading, or only the start of one or of a row.
fn ends_truncated(text: &str) -> bool {
    let last = text.trim_end().rsplit(['\n', '\r']).next().unwrap_or_default().trim_start();
    let is_heading =
        ["Switch:", "CA:"].iter().any(|it| it.starts_with(last) || last.starts_with(it));
    let is_row = last.starts_with(|first: char| first.is_ascii_digit());
    is_heading
        || is_row
            && !ends_with_line_end(text)
            && !last.ends_with(')')
            && !last.ends_with(NOT_AVAILABLE)
}

/// Whether each row is a switch's. With `--line`, only a GUID with several ports tells a switch.
fn are_of_switches(rows: &[Row<'_>]) -> impl Iterator<Item = bool> {
    let mut ports = HashMap::<Guid, usize>::new();
    rows.iter().for_each(|row| *ports.entry(row.near.port_guid).or_default() += 1);
    rows.iter().map(move |Row { near, .. }| {
        near.node_type.map_or(ports[&near.port_guid] > 1, |it| it == NodeType::Switch)
    })
}

/// Two hosts that are cabled to each other are a whole fabric.
fn lists_only_hosts(rows: &[Row<'_>]) -> bool {
    let lids: HashSet<_> = rows.iter().map(|row| row.near.lid).collect();
    let is_listed = |row: &Row<'_>| row.far.is_none_or(|far| lids.contains(&far.lid));
    !are_of_switches(rows).any(|is| is) && !rows.iter().all(is_listed)
}

#[derive(Clone, Copy)]
struct Heading<'a> {
    node_type: NodeType,
    guid: Option<Guid>,
    description: &'a str,
}

fn parse_heading(line: &str) -> Option<Heading<'_>> {
    let mut cursor = Cursor::new(line.strip_suffix(':')?);
    let words =
        [("Switch", NodeType::Switch), ("CA:", NodeType::Ca), ("Router:", NodeType::Router)];
    let node_type = cursor.one_of(&words)?;
    let mut guid = None;
    if node_type == NodeType::Switch {
        cursor.eat(":");
        guid = Some(prefixed_guid(&mut cursor)?);
    }
    Some(Heading { node_type, guid, description: cursor.rest().trim_end() })
}

fn parse_row<'a>(line: usize, text: &'a str, heading: Option<Heading<'a>>) -> Option<Row<'a>> {
    // A description may hold arrows of its own, so try each place where the link could be.
    text.match_indices("==(").take(32).find_map(|(at, arrow)| {
        let near = parse_near(&text[..at], heading)?;
        let (link, far) = text[at + arrow.len()..].split_once("==>")?;
        let is_open = Cursor::new(far).eat("[") || far.trim() == NOT_AVAILABLE;
        let (far, remarks) = match is_open {
            true => (None, ""),
            false => parse_far(far).map(|(far, remarks)| (Some(far), remarks))?,
        };
        let rate = parse_rate(link);
        let facts = PortFacts {
            best_rate: rate.and_then(|it| could_be(it, remarks)),
            ..parse_states(link)
        };
        Some(Row { line, near, far, rate, facts })
    })
}

/// `4X 53.125 Gbps Active/  LinkUp)`
fn parse_states(link: &str) -> PortFacts {
    let (before, after) = link.split_once('/').unwrap_or_default();
    let state =
        before.split_whitespace().next_back().and_then(|it| Cursor::new(it).one_of(STATE_CODES));
    let physical_state = after.split(')').next().and_then(|it| it.trim().parse().ok());
    PortFacts { state, physical_state, ..PortFacts::default() }
}

/// The rate in `(Could be 4X Could be 53.125 Gbps)`. Either remark may be missing, or both.
fn could_be(mut rate: LinkRate, remarks: &str) -> Option<LinkRate> {
    let words: Vec<_> = remarks.split([' ', '\t', '(', ')']).filter(|it| !it.is_empty()).collect();
    let mut values =
        words.array_windows().filter(|[be, _]| be.eq_ignore_ascii_case("be")).peekable();
    values.peek()?;
    for [_, value] in values {
        match value.ends_with(['x', 'X']) {
            true => rate.width = value.parse().unwrap_or(rate.width),
            false => rate.speed = speed_from_gbps(value).unwrap_or(rate.speed),
        }
    }
    Some(rate)
}

fn parse_near<'a>(text: &'a str, heading: Option<Heading<'a>>) -> Option<Side<'a>> {
    let mut cursor = Cursor::new(text);
    let port_guid = prefixed_guid(&mut cursor).or_else(|| heading?.guid)?;
    let (node_type, description) = match quoted(cursor) {
        Some((description, rest)) => {
            cursor = Cursor::new(rest);
            (None, description)
        }
        None => heading.map(|heading| (Some(heading.node_type), heading.description))?,
    };
    Some(Side { node_type, description, ..parse_port(port_guid, &mut cursor)? })
}

/// A far end without a GUID gets zero, until `find_far_ends` knows better. Remarks follow it.
fn parse_far(text: &str) -> Option<(Side<'_>, &str)> {
    let mut cursor = Cursor::new(text);
    let port_guid = prefixed_guid(&mut cursor).unwrap_or(Guid::ZERO);
    let port = parse_port(port_guid, &mut cursor)?;
    let (description, remarks) = quoted(cursor)?;
    Some((Side { description, ..port }, remarks))
}

/// `4   7[  ]`: a LID, a port number, and the port's label on a chassis.
fn parse_port<'a>(guid: Guid, cursor: &mut Cursor<'a>) -> Option<Side<'a>> {
    let (lid, number) = (cursor.lid()?, cursor.port()?);
    Some(Side { label: cursor.between('[', ']')?.trim(), ..Side::new(guid, number, lid, "") })
}

fn parse_rate(link: &str) -> Option<LinkRate> {
    let mut cursor = Cursor::new(link);
    let (width, speed) = (cursor.word().parse().ok()?, speed_from_gbps(cursor.word())?);
    let is_fdr10 = cursor.eat("Gbps") && cursor.eat("(FDR10)");
    Some(LinkRate::new(width, if is_fdr10 { LinkSpeed::Fdr10 } else { speed }))
}

fn prefixed_guid(cursor: &mut Cursor<'_>) -> Option<Guid> {
    cursor.expect("0x").and_then(|()| cursor.guid())
}

/// What is within the outermost quotes, without its padding, and what follows them.
fn quoted(cursor: Cursor<'_>) -> Option<(&str, &str)> {
    let (within, rest) = cursor.rest().strip_prefix('"')?.rsplit_once('"')?;
    Some((within.trim(), rest))
}

/// Gives each far end without a GUID that of the row which lists the same cable the other way.
fn find_far_ends<'a>(rows: &mut [Row<'a>], raw: &mut RawTopology<'a>) -> Result<(), ReadError> {
    // Before a subnet manager has run, only descriptions tell nodes apart.
    let key = |side: Side<'a>| {
        (side.lid, side.number, if side.lid.is_unicast() { "" } else { side.description })
    };
    let lacks_guid = |far: &Side<'_>| far.port_guid == Guid::ZERO;
    let mut by_cable = HashMap::new();
    for row in rows.iter() {
        if let Some(far) = row.far.filter(lacks_guid)
            && let Some(other) = by_cable.insert((key(row.near), key(far)), row.near)
            && other.port_guid != row.near.port_guid
        {
            return Err(ReadError::Refused { line: row.line, reason: AMBIGUOUS });
        }
    }
    let unlisted = |row: &Row<'a>| {
        row.far.filter(|far| lacks_guid(far) && !by_cable.contains_key(&(key(*far), key(row.near))))
    };
    let mut namesakes = HashMap::<_, usize>::new();
    rows.iter()
        .filter_map(unlisted)
        .for_each(|far| *namesakes.entry((far.description, far.number)).or_default() += 1);
    for row in rows {
        let Some(far) = row.far.filter(lacks_guid) else { continue };
        row.far = by_cable.get(&(key(far), key(row.near))).copied();
        if row.far.is_none() && raw.lacks_host_records && far.number.get() <= 2 {
            let socket = (namesakes[&(far.description, far.number)] > 1).then_some(row.near);
            row.far = Some(Side {
                node_type: Some(NodeType::Ca),
                port_guid: made_up_guid(far, socket),
                ..far
            });
        } else if row.far.is_none() {
            let message = format!(
                "{} port {} does not list this cable, so it was left out: was the file cut short?",
                Quoted(far.description),
                far.number
            );
            raw.warn(row.line, WarningKind::Incomplete, message);
            row.facts.state = None;
        }
    }
    Ok(())
}

/// Takes a far end that has no row of its own for a switch. In blocks, only its LID tells which.
fn make_a_switch(far: &mut Side<'_>) {
    far.node_type = Some(NodeType::Switch);
    if far.port_guid == Guid::ZERO {
        far.port_guid = Guid::new(NO_MAKERS | u64::from(far.lid.get()));
    }
}

/// A GUID for a host's port that the file gives none, which is the same in every such file. It comes
/// of its description and, if others have that too, of the `socket` that it is plugged into.
fn made_up_guid(host: Side<'_>, socket: Option<Side<'_>>) -> Guid {
    let place = socket
        .into_iter()
        .flat_map(|it| it.port_guid.get().to_be_bytes().into_iter().chain([it.number.get()]));
    let fnv = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = host.description.bytes().chain(place).fold(0xcbf2_9ce4_8422_2325, fnv);
    Guid::new(NO_MAKERS | hash << 12 >> 8 | u64::from(host.number.get()))
}
