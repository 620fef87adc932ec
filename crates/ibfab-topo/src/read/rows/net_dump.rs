//! `ibdiagnet2.net_dump`: a table of ports for each switch. Its columns differ between versions.
//!
//! ```text
//! "leaf1", Mellanox, 0x0002c90300001234, LID 4
//!   #     : IB# : Sta : PhysSta : MTU : LWA : LSA : Neighbor Guid      : N# : NLID : Neighbor Description
//!   1/4/1 : 7   : ACT : LINK UP : 5   : 4x  : 100 : 0x0002c90300005679 : 1  : 9    : "node1"
//! ```
//!
//! `#` and `N#` are the labels of the two ports, and only `IB#` is a number.

use std::collections::HashMap;

use ibfab_text::numbered_lines;
use ibfab_wire::smp::PhysicalState;
use ibfab_wire::{Guid, Lid, LinkRate, Mtu, NodeType, PortNum};

use super::{Row, STATE_CODES, Side, fill, speed_from_gbps};
use crate::PortFacts;
use crate::read::cursor::Cursor;
use crate::read::ibdiagnet::unclosed;
use crate::read::problem::{ReadError, Warning, WarningKind, excerpt};
use crate::read::raw::RawTopology;

const PHYSICAL_STATES: &[(&str, PhysicalState)] = &[
    ("SLEEP", PhysicalState::Sleep),
    ("POLL", PhysicalState::Polling),
    ("DISABLE", PhysicalState::Disabled),
    ("PORT CONF", PhysicalState::Training),
    ("LINK UP", PhysicalState::LinkUp),
    ("LINK ERR", PhysicalState::LinkErrorRecovery),
    ("PHY TEST", PhysicalState::PhyTest),
];

const TITLES: [&str; 10] =
    ["#", "IB#", "Sta", "PhysSta", "MTU", "LWA", "LSA", "Neighbor Guid", "N#", "NLID"];

/// Where each of the `TITLES` is.
type Columns = [Option<usize>; TITLES.len()];

pub(in crate::read) fn recognises(line: &str) -> bool {
    parse_heading(line).is_some()
}

pub(in crate::read) fn read(text: &str) -> Result<RawTopology<'_>, ReadError> {
    let (mut raw, mut rows) = (RawTopology::default(), Vec::new());
    let (mut switch, mut columns) = (None, None);
    for (number, line) in numbered_lines(text) {
        let row = || parse_row(number, line, switch?, columns.as_ref()?);
        if line.starts_with('"') {
            switch = parse_heading(line);
            let expected = "a switch such as `\"name\", maker, 0xGUID, LID 4`";
            raw.warnings.extend(switch.is_none().then(|| Warning::damaged(number, expected, line)));
        } else if line.starts_with('#') {
            columns = parse_titles(line).or(columns);
        } else if let Some(row) = row() {
            rows.push(row);
        } else if line.matches(':').count() > 2 {
            raw.warnings.push(Warning::damaged(
                number,
                "a row of a net_dump, under its titles",
                line,
            ));
        } else {
            raw.skip(number, line);
        }
    }
    raw.warnings.extend(unclosed(text));
    raw.lacks_host_records = true;
    number_far_ends(&mut rows, &mut raw);
    fill(raw, rows)
}

fn parse_heading(line: &str) -> Option<Side<'_>> {
    let (description, rest) = line.strip_prefix('"')?.rsplit_once('"')?;
    let mut cells = rest.rsplit(',').map(Cursor::new);
    let (mut lid, mut guid) = (cells.next()?, cells.next()?);
    let (lid, port_guid) = (lid.expect("LID").and_then(|()| lid.lid())?, guid.guid()?);
    let side = Side::new(port_guid, PortNum::MANAGEMENT, lid, description);
    Some(Side { node_type: Some(NodeType::Switch), ..side })
}

fn parse_titles(line: &str) -> Option<Columns> {
    let is = |cell: &str, title: &str| {
        let mut cursor = Cursor::new(cell);
        title.split(' ').all(|word| cursor.eat(word)) && cursor.rest().is_empty()
    };
    let columns = TITLES.map(|title| line.split(':').position(|cell| is(cell, title)));
    columns[2].and(columns[7]).map(|_| columns)
}

fn parse_row<'a>(
    line: usize,
    text: &'a str,
    switch: Side<'a>,
    columns: &Columns,
) -> Option<Row<'a>> {
    let (text, description) = match text.split_once('"') {
        Some((cells, quoted)) => (cells, Some(quoted.rsplit_once('"')?.0)),
        None => (text, None),
    };
    let cells: Vec<_> = text.split(':').map(str::trim).collect();
    if columns.iter().flatten().any(|&index| index >= cells.len()) {
        return None;
    }
    let [label, number, state, physical, mtu, width, speed, far_guid, far_label, far_lid] =
        columns.map(|column| column.map_or("", |index| cells[index]));
    // Versions without labels have no `IB#`.
    let number = if number.is_empty() { label } else { number }.parse().ok()?;
    let near = Side { number, label: if label == "N/A" { "" } else { label }, ..switch };
    let far = match far_guid {
        "" | "N/A" => None,
        guid => {
            let lid = far_lid.parse().unwrap_or(Lid::UNASSIGNED);
            let side = Side::new(guid.parse().ok()?, PortNum::new(1), lid, description?);
            Some(Side { node_type: Some(NodeType::Ca), label: far_label, ..side })
        }
    };
    let facts = PortFacts {
        state: Cursor::new(state).one_of(STATE_CODES),
        physical_state: Cursor::new(physical).one_of(PHYSICAL_STATES),
        mtu: mtu.parse().ok().map(Mtu::from_code),
        ..PortFacts::default()
    };
    let rate = width
        .parse()
        .ok()
        .zip(speed_from_gbps(speed))
        .map(|(width, speed)| LinkRate::new(width, speed));
    Some(Row { line, near, far, rate, facts })
}

/// A switch's own table says which port has a label. An adapter's label is its port's number, or
/// names its PCI function, which has one port.
fn number_far_ends<'a>(rows: &mut [Row<'a>], raw: &mut RawTopology<'a>) {
    let by_label: HashMap<(Guid, &str), Side<'a>> =
        rows.iter().map(|row| ((row.near.port_guid, row.near.label), row.near)).collect();
    let switches: HashMap<Guid, Side<'a>> =
        rows.iter().map(|row| (row.near.port_guid, row.near)).collect();
    for row in rows {
        let Some(far) = row.far else { continue };
        let number = far.label.parse().ok();
        row.far = match (by_label.get(&(far.port_guid, far.label)), switches.get(&far.port_guid)) {
            (Some(&port), _) => Some(port),
            (None, Some(&switch)) => number.map(|number| Side { number, label: "", ..switch }),
            (None, None) if far.label.contains('/') && !far.label.starts_with(['B', 'b']) => None,
            (None, None) => Some(Side { number: number.unwrap_or(far.number), ..far }),
        };
        if row.far.is_none() {
            let message = format!(
                "{} has no port {} in this file, so the cable was left out: was the file cut short?",
                far.port_guid,
                excerpt(far.label)
            );
            raw.warn(row.line, WarningKind::Incomplete, message);
            row.facts.state = None;
        }
    }
}
