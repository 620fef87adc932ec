//! Tables as CSV, written and read back. A row is one port at one time, with its raw counters.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use csv::{ByteRecord, ReaderBuilder, Terminator, Trim};
use ibfab_mad::Instant;
use ibfab_scan::counters::Reading;
use ibfab_text::{Bounded, MAX_LINE_BYTES, csv_cell, decode_stream};
use ibfab_wire::Escaped;
use ibfab_wire::perf::Counter;

use super::{END_NAMES, End, Row, Table};

const TIME: &str = "unix_seconds";
const MOST_TITLE_ROWS: usize = 20;

/// The most bytes that [`replay`] takes: 1 TiB. A reading of the tree of radix 56 has 70 MB.
pub const MAX_RECORDING_BYTES: u64 = 1 << 40;

/// The most ports in a recording, under each name that they had. That tree has 270,000.
pub const MAX_RECORDED_PORTS: usize = 2_000_000;

/// Writes tables as rows of CSV.
#[derive(Clone, Debug)]
pub struct Recorder {
    origin: Duration,
    driver_columns: Vec<String>,
}

impl Recorder {
    /// A recorder with a column for each counter of `first`. The clock of its readings began
    /// `origin` after the Unix epoch.
    pub fn new(first: &Table, origin: Duration) -> Self {
        let names = first.rows.iter().flat_map(|row| &row.driver).map(|(name, _)| name.clone());
        let mut driver_columns: Vec<_> = names.collect();
        driver_columns.sort();
        driver_columns.dedup();
        Self { origin, driver_columns }
    }

    /// The line of titles, with its line end.
    pub fn titles(&self) -> String {
        let first = [TIME].into_iter().chain(END_NAMES).chain(["rate"]);
        let main = first.chain(Counter::ALL.iter().map(|it| it.name()));
        let all =
            main.map(String::from).chain(self.driver_columns.iter().map(|name| csv_cell(name)));
        all.collect::<Vec<_>>().join(",") + ",note\n"
    }

    /// Makes `file` ready for rows: an empty one gets the titles, and an earlier recording is
    /// left at its end.
    ///
    /// # Errors
    /// If `file` fails, or holds anything but whole rows with these columns. It is then unchanged.
    pub fn prepare(&self, mut file: impl Read + Write + Seek) -> Result<(), RecordingError> {
        let titles = self.titles().into_bytes();
        if file.seek(SeekFrom::End(0))? == 0 {
            return Ok(file.write_all(&titles)?);
        }
        let (mut first, mut last) = (Vec::new(), [0]);
        file.rewind()?;
        Read::by_ref(&mut file).take(titles.len() as u64).read_to_end(&mut first)?;
        if first != titles {
            return Err(RecordingError::OtherColumns);
        }
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
        if last == *b"\n" { Ok(()) } else { Err(RecordingError::CutShort) }
    }

    /// Writes a row for each port. One that was not read has the time `now`, and a note.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write(&self, mut out: impl Write, table: &Table, now: Instant) -> io::Result<()> {
        for Row { port, peer, rate, outcome, driver } in &table.rows {
            let time = self.origin + (outcome.as_ref().map_or(now, Reading::at) - Instant::ZERO);
            write!(out, "{}.{:06}", time.as_secs(), time.subsec_micros())?;
            for end in [Some(port), peer.as_ref()] {
                match end {
                    Some(end) => write!(
                        out,
                        ",{},{},{}",
                        csv_cell(&end.description),
                        end.node_guid,
                        end.port
                    )?,
                    None => write!(out, ",,,")?,
                }
            }
            write!(out, ",{}", rate.map(|rate| rate.to_string()).unwrap_or_default())?;
            let main = Counter::ALL.iter().map(|&counter| outcome.as_ref().ok()?.get(counter));
            let own = |column| driver.iter().find(|(name, _)| name == column).map(|it| it.1);
            for value in main.chain(self.driver_columns.iter().map(own)) {
                write!(out, ",")?;
                value.iter().try_for_each(|value| write!(out, "{value}"))?;
            }
            let note = outcome.as_ref().map_or_else(ToString::to_string, saturation);
            writeln!(out, ",{}", csv_cell(&note))?;
        }
        Ok(())
    }
}

fn saturation(reading: &Reading) -> String {
    let stopped = reading.iter().filter(|&(counter, _)| reading.is_saturated(counter));
    stopped.map(|(counter, _)| format!("{counter} saturated")).collect::<Vec<_>>().join("; ")
}

/// Why a recording cannot be read, or added to.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingError {
    /// The file cannot be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// No line near the top has the titles.
    #[error("there is no row of titles with unix_seconds, node_guid and port: is it a recording?")]
    NoTitles,
    /// The file that is to be added to has other titles, or none.
    #[error("it holds something with other columns; name a new file")]
    OtherColumns,
    /// The file that is to be added to ends within a row.
    #[error("its last row is cut short; remove that row, or name a new file")]
    CutShort,
    /// A cell does not hold what its column needs.
    #[error("line {line}: \"{}\" is not a value for the column {column}", Escaped(text))]
    #[non_exhaustive]
    BadCell {
        /// The line, from 1.
        line: u64,
        /// The column's title.
        column: &'static str,
        /// What the cell holds.
        text: String,
    },
    /// A row other than the last has too few or too many cells.
    #[error("line {line} has {found} cells, and the titles have {expected}")]
    #[non_exhaustive]
    RowLength {
        /// The line, from 1.
        line: u64,
        /// How many it has.
        found: usize,
        /// How many titles there are.
        expected: usize,
    },
    /// A row has no end, as after a quote that is never closed.
    #[error("line {0} begins a row of more than 1 MiB: does it lack a closing quote?")]
    EndlessRow(u64),
    /// There are more than [`MAX_RECORDED_PORTS`].
    #[error("it has more than the limit of {MAX_RECORDED_PORTS} ports")]
    TooManyPorts,
}

/// Where a recording keeps what a replay needs.
struct Columns {
    separator: u8,
    count: usize,
    key: [usize; 3],
    description: Option<usize>,
    counters: Vec<(Counter, usize)>,
}

/// Reads what a [`Recorder`] wrote, and hands over each port's readings. Their clock is Unix time.
///
/// It holds one line at a time. A last row that is cut short, as while it is written, is left out.
///
/// # Errors
/// If the input is not a recording, a row is damaged, or a limit is passed.
pub fn replay(
    input: impl BufRead,
    mut each: impl FnMut(&End, &Reading),
) -> Result<(), RecordingError> {
    let mut input = decode_stream(Bounded::new(input, MAX_RECORDING_BYTES).with_short_lines());
    // One read may give only a few bytes, which is too little to tell how the lines end.
    let mut start = Vec::new();
    input.by_ref().take(1 << 16).read_to_end(&mut start)?;
    let mut input = BufReader::with_capacity(1 << 16, start.as_slice().chain(input));
    // A spreadsheet may end its lines with CR alone. A CR before an LF is trimmed from the last cell.
    let line_end = if start.contains(&b'\r') && !start.contains(&b'\n') { b'\r' } else { b'\n' };
    let mut heading = (1..=MOST_TITLE_ROWS).zip(input.by_ref().split(line_end));
    let found = heading
        .find_map(|(line, bytes)| bytes.map(|it| Some((line, Columns::find(&it)?))).transpose());
    let (title_line, columns) = found.ok_or(RecordingError::NoTitles)??;

    let (mut short_row, mut ports, hasher) = (None, HashSet::new(), RandomState::new());
    let (mut rows, mut cells) =
        (rows(input.take(MAX_LINE_BYTES), columns.separator, line_end), ByteRecord::new());
    while rows.read_byte_record(&mut cells).map_err(io::Error::from)? {
        let is_blank = cells.iter().all(<[u8]>::is_empty);
        short_row.take_if(|_| !is_blank).map_or(Ok(()), Err)?;
        let line =
            cells.position().map_or(0, |it| it.line().max(it.record() + 1)) + title_line as u64;
        if rows.get_ref().limit() == 0 {
            return Err(RecordingError::EndlessRow(line));
        }
        rows.get_mut().set_limit(MAX_LINE_BYTES);
        let (found, expected) = (cells.len(), columns.count);
        match found.cmp(&expected) {
            _ if is_blank => {}
            Ordering::Less => short_row = Some(RecordingError::RowLength { line, found, expected }),
            Ordering::Greater => return Err(RecordingError::RowLength { line, found, expected }),
            // Recordings that were joined have their titles again.
            Ordering::Equal if cells[columns.key[0]].eq_ignore_ascii_case(TIME.as_bytes()) => {}
            Ordering::Equal => {
                let (port, reading) = columns.read(line, &cells)?;
                if ports.insert(hasher.hash_one(&port)) && ports.len() > MAX_RECORDED_PORTS {
                    return Err(RecordingError::TooManyPorts);
                }
                if reading.iter().next().is_some() {
                    each(&port, &reading);
                }
            }
        }
    }
    match rows.get_ref().limit() {
        0 => Err(RecordingError::EndlessRow(rows.position().line() + title_line as u64)),
        _ => Ok(()),
    }
}

fn rows<R: Read>(input: R, separator: u8, line_end: u8) -> csv::Reader<R> {
    let mut format = ReaderBuilder::new();
    format.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    format.terminator(Terminator::Any(line_end)).from_reader(input)
}

impl Columns {
    fn find(line: &[u8]) -> Option<Self> {
        [b',', b';', b'\t'].into_iter().find_map(|separator| {
            let titles = rows(line, separator, b'\n').into_byte_records().next()?.ok()?;
            let find =
                |name: &str| titles.iter().position(|it| it.eq_ignore_ascii_case(name.as_bytes()));
            let counters = Counter::ALL.iter().filter_map(|&it| Some((it, find(it.name())?)));
            Some(Self {
                separator,
                count: titles.len(),
                key: [find(TIME)?, find("node_guid")?, find("port")?],
                description: find("description"),
                counters: counters.collect(),
            })
        })
    }

    fn read(&self, line: u64, cells: &ByteRecord) -> Result<(End, Reading), RecordingError> {
        let bad = |column, text: &str| RecordingError::BadCell { line, column, text: text.into() };
        let cell = |column| String::from_utf8_lossy(&cells[column]);
        let [time, guid, port] = self.key.map(cell);
        let seconds = time.replace(',', ".").parse().ok();
        let since_epoch = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let at = Instant::ZERO + since_epoch.ok_or_else(|| bad(TIME, &time))?;
        let mut reading = Reading::new(at);
        for &(counter, column) in self.counters.iter().filter(|it| !cells[it.1].is_empty()) {
            let text = cell(column);
            reading.set_basic(counter, text.parse().map_err(|_| bad(counter.name(), &text))?);
        }
        let end = End::new(
            guid.parse().map_err(|_| bad("node_guid", &guid))?,
            self.description.map(|column| ibfab_text::decode(&cells[column])).unwrap_or_default(),
            port.parse().map_err(|_| bad("port", &port))?,
        );
        Ok((end, reading))
    }
}
