//! Reads a traffic matrix from a CSV file.

use std::collections::HashMap;

use csv::{ReaderBuilder, StringRecord, Trim};
use ibfab_text::{decode, lines};
use ibfab_topo::{Fabric, PortId};
use ibfab_wire::{Escaped, Sl};

use super::hosts::default_hosts;
use super::matrix::{Amount, Entry, Matrix};
use crate::Size;

const MOST_ENTRIES: usize = 4_000_000;
const LARGEST_AMOUNT: Size = Size::from_mib(1 << 20);

/// A file that is not a traffic matrix for this fabric.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
#[non_exhaustive]
pub struct MatrixError {
    /// The line at fault, counting from 1.
    pub line: usize,
    /// What is wrong with it, in words.
    pub problem: String,
}

impl Matrix {
    /// Reads a CSV file, whose cells are parted by commas, semicolons or tabs. It is either of:
    ///
    /// - A list with the columns `source`, `destination`, and optionally `share` (or `bytes`) and
    ///   `sl`. Without a header they are taken in that order, and the third is a share. A title
    ///   above a header is skipped, and so are other columns if there is one of shares or bytes.
    /// - A square grid of shares, with a row for each source. Its first row and column name the
    ///   hosts and its first cell is empty; or it has only numbers, and zeros on its diagonal.
    ///
    /// A host is named as for [`Fabric::find_host_port`], or by its place in the default order,
    /// from 0. Amounts of zero, and traffic from a host to itself, are left out. `#` starts a
    /// comment line.
    ///
    /// # Errors
    /// If a line does not fit the form or the fabric, or there are over 4,000,000 pairs.
    pub fn parse(csv: &[u8], fabric: &Fabric) -> Result<Self, MatrixError> {
        let rows = rows(&decode(csv))?;
        let order = default_hosts(fabric).into_iter().map(|port| port.id()).collect();
        let mut reader = Reader { fabric, order, known: HashMap::new(), entries: Vec::new() };
        let is_header = |(_, cells): &Row| cells.iter().filter_map(Column::named).count() >= 2;
        let below_title = &rows[rows.iter().take_while(|(_, cells)| cells.len() == 1).count()..];
        match below_title.split_first() {
            Some((header @ (line, names), rest)) if is_header(header) => {
                reader.read_list(&Column::read_header(names).map_err(at(*line))?, rest)?
            }
            Some((header @ (_, names), rest)) if names[0].is_empty() => {
                reader.read_named_grid(header, rest)?
            }
            _ if is_bare_grid(&rows) => reader.read_bare_grid(&rows)?,
            _ => {
                let usual = [Column::Source, Column::Destination, Column::Share, Column::Sl];
                let width = rows.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
                reader.read_list(&usual[..width.clamp(2, usual.len())], &rows)?
            }
        }
        if reader.entries.is_empty() {
            let line = rows.last().map_or(1, |&(line, _)| line);
            return Err(MatrixError {
                line,
                problem: "no host sends anything to another".to_owned(),
            });
        }
        Ok(Self { entries: reader.entries })
    }
}

/// A line's number and its cells, of which the last is not empty.
type Row = (usize, StringRecord);

fn rows(text: &str) -> Result<Vec<Row>, MatrixError> {
    let is_content = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let has_cells = |line: &&str| is_content(line) && line.contains([',', ';', '\t']);
    let first = lines(text).find(has_cells).unwrap_or_default();
    let is_between_cells = |delimiter: &u8| {
        first.trim_end().split('"').step_by(2).any(|part| part.contains(char::from(*delimiter)))
    };
    let delimiter = b";\t".iter().copied().find(is_between_cells).unwrap_or(b',');

    // Each line with content is one record, so records keep the numbers of their lines.
    let (numbers, lines): (Vec<usize>, Vec<&str>) =
        (1..).zip(lines(text)).filter(|(_, line)| is_content(line)).unzip();
    let content = lines.join("\n");
    let mut reader = ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(Trim::All).delimiter(delimiter);
    let mut rows = Vec::new();
    for (record, line) in reader.from_reader(content.as_bytes()).records().zip(numbers) {
        let mut cells = record.map_err(|error| MatrixError { line, problem: error.to_string() })?;
        if cells.iter().any(|cell| cell.contains('\n')) {
            return Err(MatrixError { line, problem: "a quotation mark is not closed".to_owned() });
        }
        let unused = cells.iter().rev().take_while(|cell| cell.is_empty()).count();
        cells.truncate(cells.len() - unused);
        if !cells.is_empty() {
            rows.push((line, cells));
        }
    }
    Ok(rows)
}

fn is_bare_grid(rows: &[Row]) -> bool {
    let fits = |(place, (_, cells)): (usize, &Row)| {
        let is_number = |cell| parse_share(cell).is_some();
        cells.len() == rows.len()
            && cells.iter().all(is_number)
            && parse_share(&cells[place]) == Some(0.0)
    };
    rows.len() > 1 && rows.iter().enumerate().all(fits)
}

/// A number, with a decimal point or comma, or a percentage.
fn parse_share(cell: &str) -> Option<f64> {
    let (number, scale) = cell.strip_suffix('%').map_or((cell, 1.0), |number| (number, 100.0));
    Some(number.trim_end().replace(',', ".").parse::<f64>().ok()? / scale)
}

fn share(cell: &str) -> Result<Amount, String> {
    match parse_share(cell) {
        Some(share) if (0.0..=1.0).contains(&share) => Ok(Amount::Share(share)),
        _ => Err(format!(
            "\"{}\" is not a share of line rate, from 0 to 1: amounts need a header with the column bytes",
            Escaped(cell)
        )),
    }
}

fn bytes(cell: &str) -> Result<Amount, String> {
    let size = cell.parse().ok().filter(|&size| size <= LARGEST_AMOUNT);
    size.map(Amount::Bytes).ok_or_else(|| {
        format!("\"{}\" is not a size up to {LARGEST_AMOUNT}, such as 4096 or 16MiB", Escaped(cell))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Source,
    Destination,
    Share,
    Bytes,
    Sl,
    Other,
}

impl Column {
    fn named(name: &str) -> Option<Self> {
        Some(match &*name.to_lowercase() {
            "source" | "src" | "from" => Self::Source,
            "destination" | "dst" | "dest" | "to" => Self::Destination,
            "share" | "load" => Self::Share,
            "bytes" => Self::Bytes,
            "sl" => Self::Sl,
            _ => return None,
        })
    }

    fn read_header(cells: &StringRecord) -> Result<Vec<Self>, String> {
        let columns: Vec<_> =
            cells.iter().map(|name| Self::named(name).unwrap_or(Self::Other)).collect();
        let count =
            |wanted: &[Self]| columns.iter().filter(|column| wanted.contains(column)).count();
        // With no known column of amounts, an unknown one may well be meant for it.
        if let Some(name) = cells.iter().find(|name| Self::named(name).is_none())
            && count(&[Self::Share, Self::Bytes]) == 0
        {
            return Err(format!(
                "the column \"{}\" is not source, destination, share, bytes or sl",
                Escaped(name)
            ));
        }
        let has_ends = count(&[Self::Source]) == 1 && count(&[Self::Destination]) == 1;
        if !has_ends || count(&[Self::Share, Self::Bytes]) > 1 || count(&[Self::Sl]) > 1 {
            return Err("the header needs source and destination, each column once, and not both share and bytes".to_owned());
        }
        Ok(columns)
    }
}

struct Reader<'a> {
    fabric: &'a Fabric,
    order: Vec<PortId>,
    /// Looking a name up searches the fabric, and a matrix repeats its names many times.
    known: HashMap<String, PortId>,
    entries: Vec<Entry>,
}

impl Reader<'_> {
    fn read_list(&mut self, columns: &[Column], rows: &[Row]) -> Result<(), MatrixError> {
        rows.iter().try_for_each(|(line, cells)| self.read_pair(columns, cells).map_err(at(*line)))
    }

    fn read_pair(&mut self, columns: &[Column], cells: &StringRecord) -> Result<(), String> {
        if cells.len() > columns.len() {
            return Err(format!(
                "there are {} cells for {} columns: a grid of bare numbers must be square, with zeros on its diagonal",
                cells.len(),
                columns.len()
            ));
        }
        let cell = |wanted| {
            let place = columns.iter().position(|&column| column == wanted)?;
            cells.get(place).filter(|cell| !cell.is_empty())
        };
        let (Some(source), Some(target)) = (cell(Column::Source), cell(Column::Destination)) else {
            return Err("expected a source and a destination, parted by a comma".to_owned());
        };
        let amount = match columns.contains(&Column::Bytes) {
            true => bytes(cell(Column::Bytes).unwrap_or_default())?,
            false if !columns.contains(&Column::Share) => Amount::Share(1.0),
            false => share(cell(Column::Share).ok_or("the share is missing")?)?,
        };
        let sl = cell(Column::Sl).map(|cell| cell.strip_suffix(".0").unwrap_or(cell));
        let sl = sl.map_or(Ok(Sl::ZERO), str::parse).map_err(|error| error.to_string())?;
        let entry = Entry { source: self.host(source)?, target: self.host(target)?, amount, sl };
        self.add(entry)
    }

    fn read_named_grid(&mut self, (line, names): &Row, rows: &[Row]) -> Result<(), MatrixError> {
        let targets = names.iter().skip(1).map(|name| self.host(name));
        let targets = targets.collect::<Result<Vec<_>, _>>().map_err(at(*line))?;
        rows.iter().try_for_each(|(line, cells)| {
            let source = self.host(&cells[0]).map_err(at(*line))?;
            self.read_shares(source, &targets, cells.iter().skip(1)).map_err(at(*line))
        })
    }

    fn read_bare_grid(&mut self, rows: &[Row]) -> Result<(), MatrixError> {
        let hosts = (0..rows.len()).map(|place| self.host_in_place(place));
        let hosts = hosts.collect::<Result<Vec<_>, _>>().map_err(at(rows[0].0))?;
        rows.iter().zip(&hosts).try_for_each(|((line, cells), &source)| {
            self.read_shares(source, &hosts, cells.iter()).map_err(at(*line))
        })
    }

    fn read_shares<'c>(
        &mut self,
        source: PortId,
        targets: &[PortId],
        cells: impl Iterator<Item = &'c str>,
    ) -> Result<(), String> {
        for (place, cell) in cells.enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let target =
                *targets.get(place).ok_or("there are more cells than the header has hosts")?;
            self.add(Entry { source, target, amount: share(cell)?, sl: Sl::ZERO })?;
        }
        Ok(())
    }

    fn add(&mut self, entry: Entry) -> Result<(), String> {
        if self.entries.len() == MOST_ENTRIES {
            return Err(format!("a matrix has at most {MOST_ENTRIES} pairs"));
        }
        let is_nothing = [Amount::Share(0.0), Amount::Bytes(Size(0))].contains(&entry.amount);
        if entry.source != entry.target && !is_nothing {
            self.entries.push(entry);
        }
        Ok(())
    }

    fn host(&mut self, name: &str) -> Result<PortId, String> {
        if let Some(&port) = self.known.get(name) {
            return Ok(port);
        }
        let port = match name.parse() {
            Ok(place) if self.fabric.nodes_named(name).is_empty() => self.host_in_place(place)?,
            _ => self.fabric.find_host_port(name).map_err(|error| error.to_string())?.id(),
        };
        self.known.insert(name.to_owned(), port);
        Ok(port)
    }

    fn host_in_place(&self, place: usize) -> Result<PortId, String> {
        let missing = || {
            format!("there is no host {place}: the {} hosts are numbered from 0", self.order.len())
        };
        self.order.get(place).copied().ok_or_else(missing)
    }
}

fn at(line: usize) -> impl Fn(String) -> MatrixError {
    move |problem| MatrixError { line, problem }
}
