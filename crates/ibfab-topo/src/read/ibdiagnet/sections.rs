//! The sections of a `db_csv`. Each is a table with a row of titles, between two marks:
//!
//! ```text
//! START_LINKS
//! NodeGuid1,PortNum1,NodeGuid2,PortNum2
//! 0x0002c90300001234,7,0x0002c90300005678,1
//! END_LINKS
//! ```

use ibfab_text::numbered_lines;

use crate::read::cursor::Cursor;
use crate::read::problem::{Warning, WarningKind, excerpt};
use crate::read::raw::RawTopology;

const SEPARATORS: [char; 3] = [',', ';', '\t'];

/// The name in `START_NAME` or `END_NAME`. A spreadsheet may quote the mark, and pad its row.
pub(super) fn mark<'a>(line: &'a str, prefix: &str) -> Option<&'a str> {
    let mut cursor = Cursor::new(line.trim_start_matches('"'));
    cursor.expect(prefix)?;
    let name = cursor.rest().trim_end_matches(is_padding);
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (is_name && !name.is_empty()).then_some(name)
}

/// Whether a spreadsheet has made a date of a label such as `1/2/1`, and so given it a year.
pub(super) fn is_a_date(cell: &str) -> bool {
    let parts = || cell.split(['/', '.', '-']);
    parts().count() == 3 && parts().any(|part| part.len() == 4 && part.parse::<u16>().is_ok())
}

fn is_padding(character: char) -> bool {
    SEPARATORS.contains(&character) || character == '"' || character.is_whitespace()
}

pub(super) struct Section<'a> {
    pub(super) name: String,
    pub(super) line: usize,
    is_closed: bool,
    separator: char,
    titles: Vec<&'a str>,
    rows: Vec<(usize, &'a str)>,
}

/// Splits a file into its sections. What lies between them is skipped.
pub(super) fn split<'a>(text: &'a str, raw: &mut RawTopology<'a>) -> Vec<Section<'a>> {
    let mut sections = Vec::<Section<'a>>::new();
    for (line, text) in numbered_lines(text).filter(|(_, text)| !text.chars().all(is_padding)) {
        if let Some(name) = mark(text, "START_") {
            let (name, titles, rows) = (name.to_ascii_uppercase(), Vec::new(), Vec::new());
            sections.push(Section { name, line, is_closed: false, separator: ',', titles, rows });
            continue;
        }
        match sections.last_mut().filter(|section| !section.is_closed) {
            _ if text.trim_start_matches('"').starts_with('#') => {}
            None => raw.skip(line, text),
            Some(section)
                if mark(text, "END_").is_some_and(|it| it.eq_ignore_ascii_case(&section.name)) =>
            {
                section.is_closed = true;
            }
            Some(section) if section.titles.is_empty() => {
                section.separator = text.chars().find(|it| SEPARATORS.contains(it)).unwrap_or(',');
                section.titles.extend(cells(text, section.separator));
                // A spreadsheet pads each row to the longest of the file.
                while section.titles.pop_if(|title| title.is_empty()).is_some() {}
            }
            Some(section) => section.rows.push((line, text)),
        }
    }
    sections
}

/// `ibdiagnet` quotes a text without escaping the quotes in it, which no reader of CSV would take.
/// So a quoted cell ends at the first quote before a separator, or at the end of its line.
fn cells(line: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let text = rest?.trim_start_matches(' ');
        let Some(quoted) = text.strip_prefix('"') else {
            let split = text.split_once(separator);
            rest = split.map(|(_, after)| after);
            return Some(split.map_or(text, |(cell, _)| cell).trim());
        };
        let end = quoted.match_indices('"').find_map(|(at, _)| {
            Some((at, quoted[at + 1..].trim_start_matches(' ').strip_prefix(separator)?))
        });
        rest = end.map(|(_, after)| after);
        Some(end.map_or(quoted.strip_suffix('"').unwrap_or(quoted), |(at, _)| &quoted[..at]))
    })
}

impl<'a> Section<'a> {
    /// The column with this title. It may be missing, and its cells are then empty.
    pub(super) fn column(&self, title: &'static str) -> Column {
        Column { title, index: self.titles.iter().position(|it| it.eq_ignore_ascii_case(title)) }
    }

    /// The titles, from the left.
    pub(super) fn titles(&self) -> &[&'a str] {
        &self.titles
    }

    /// Says so if the section lacks its end.
    pub(super) fn unclosed(&self, kind: WarningKind) -> Option<Warning> {
        let message = format!("the section {} has no end: was the file cut short?", self.name);
        (!self.is_closed).then(|| Warning::new(self.line, kind, message))
    }

    /// Hands each row to `read`. One that it cannot read earns a warning of this `kind`.
    pub(super) fn each_row(
        &self,
        kind: WarningKind,
        mut read: impl FnMut(&Row<'a>) -> Result<(), Unreadable>,
    ) -> Vec<Warning> {
        let (mut row, mut warnings) = (Row { line: 0, cells: Vec::new() }, Vec::new());
        let mut width = None;
        for &(line, text) in &self.rows {
            row.line = line;
            row.cells.clear();
            row.cells.extend(cells(text, self.separator));
            let filled = row.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |it| it + 1);
            // Columns without a title are harmless, but a row with a stray separator is not.
            let width = *width.get_or_insert(filled.max(self.titles.len()));
            let is_whole = row.cells.len() >= self.titles.len() && filled <= width;
            let problem = match is_whole.then(|| read(&row)) {
                Some(Ok(())) => continue,
                Some(Err(Unreadable(Column { title, index: None }))) => {
                    let message = format!(
                        "the section {} has no column {title}, so it was left out",
                        self.name
                    );
                    return vec![Warning::new(self.line + 1, kind, message)];
                }
                Some(Err(Unreadable(Column { index: Some(index), .. }))) => {
                    let (cell, title) = (row.cells[index], self.titles[index]);
                    let is_changed = cell.contains("E+") || cell.contains("e+") || is_a_date(cell);
                    let why = if is_changed { ", as a spreadsheet has changed it" } else { "" };
                    format!("{} is no value for {}{why}", excerpt(cell), excerpt(title))
                }
                None => {
                    format!("it has {filled} cells, and there are {} titles", self.titles.len())
                }
            };
            let message = format!("a row of {} was left out: {problem}", self.name);
            warnings.push(Warning::new(line, kind, message));
        }
        warnings
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Column {
    pub(super) title: &'static str,
    pub(super) index: Option<usize>,
}

/// The column whose cell makes no sense, or which is missing.
pub(super) struct Unreadable(pub(super) Column);

pub(super) struct Row<'a> {
    pub(super) line: usize,
    cells: Vec<&'a str>,
}

impl<'a> Row<'a> {
    pub(super) fn text(&self, column: Column) -> &'a str {
        column.index.map_or("", |index| self.cells[index])
    }

    /// A decimal number, or a hex one after `0x`, unless the cell says that there is none.
    pub(super) fn optional<T: TryFrom<u64>>(
        &self,
        column: Column,
    ) -> Result<Option<T>, Unreadable> {
        let text = self.text(column);
        if ["", "N/A", "NA", "-1", "ERR"].iter().any(|none| text.eq_ignore_ascii_case(none)) {
            return Ok(None);
        }
        let mut cursor = Cursor::new(text);
        cursor.number().filter(|_| cursor.rest().is_empty()).map(Some).ok_or(Unreadable(column))
    }

    pub(super) fn number<T: TryFrom<u64>>(&self, column: Column) -> Result<T, Unreadable> {
        self.optional(column)?.ok_or(Unreadable(column))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_cell_may_hold_separators_and_quotes() {
        let found: Vec<_> = cells(r#""a, "b" c" , 2,,"","last""#, ',').collect();
        assert_eq!(found, [r#"a, "b" c"#, "2", "", "", "last"]);
    }
}
