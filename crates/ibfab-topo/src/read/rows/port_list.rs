//! The output of `ibnetdiscover --ports`.
//!
//! ```text
//! SW  4  7 0x0002c90300001234 4x HDR - CA  9  1 0x0002c90300005679 ( 'leaf1' - 'node1' )
//! SW  4  8 0x0002c90300001234 4x SDR                                 'leaf1'
//! ```

use ibfab_text::numbered_lines;
use ibfab_wire::LinkRate;

use super::{Row, Side, TYPE_CODES, fill};
use crate::PortFacts;
use crate::read::cursor::Cursor;
use crate::read::problem::{ReadError, Warning};
use crate::read::raw::RawTopology;

pub(in crate::read) fn recognises(line: &str) -> bool {
    parse_row(0, line).is_some()
}

pub(in crate::read) fn read(text: &str) -> Result<RawTopology<'_>, ReadError> {
    let (mut raw, mut rows) = (RawTopology::default(), Vec::new());
    for (number, line) in numbered_lines(text) {
        let mut start = Cursor::new(line);
        if let Some(row) = parse_row(number, line) {
            rows.push(row);
        } else if start.one_of(TYPE_CODES).is_some() && start.lid().is_some() {
            raw.warnings.push(Warning::damaged(number, "a row of `ibnetdiscover -p`", line));
        } else {
            raw.skip(number, line);
        }
    }
    fill(raw, rows)
}

fn parse_row(line: usize, text: &str) -> Option<Row<'_>> {
    let mut cursor = Cursor::new(text);
    let mut near = parse_side(&mut cursor)?;
    let (width, speed) = (cursor.word().parse().ok(), cursor.word().parse().ok());
    if !cursor.eat("-") {
        near.description = cursor.rest().strip_prefix('\'')?.strip_suffix('\'')?;
        return Some(Row { line, near, far: None, rate: None, facts: PortFacts::default() });
    }
    let mut far = parse_side(&mut cursor)?;
    let names = cursor.rest().strip_prefix('(')?.strip_suffix(')')?.trim();
    (near.description, far.description) =
        split_names(names.strip_prefix('\'')?.strip_suffix('\'')?)?;
    let rate = width.zip(speed).map(|(width, speed)| LinkRate::new(width, speed));
    Some(Row { line, near, far: Some(far), rate, facts: PortFacts::default() })
}

fn parse_side<'a>(cursor: &mut Cursor<'a>) -> Option<Side<'a>> {
    Some(Side {
        node_type: Some(cursor.one_of(TYPE_CODES)?),
        lid: cursor.lid()?,
        number: cursor.port()?,
        port_guid: cursor.guid()?,
        description: "",
        label: "",
        details: None,
    })
}

/// Splits `leaf1' - 'node1` at the first dash between quotes.
fn split_names(names: &str) -> Option<(&str, &str)> {
    names.match_indices('\'').find_map(|(at, _)| {
        let far =
            names[at + 1..].trim_start().strip_prefix('-')?.trim_start().strip_prefix('\'')?;
        Some((&names[..at], far))
    })
}
