//! Plans as sites keep them: lists of cables between named things, with no GUIDs.

mod columns;
mod ibdm;
mod kinds;
mod labels;
mod sheet;
mod wiring;

use ibfab_text::decode;

use super::{Format, Parsed, ReadError, compression, read, read_text, with_text};
use crate::Fabric;
use crate::limits::MAX_PLAN_BYTES;
use crate::text::{straighten_quotes, with_lf};

/// A plan shows what it is within so many lines.
const FIRST_LINES: usize = 50;
const FIRST_BYTES: usize = 1 << 15;
const TOO_LARGE: ReadError = ReadError::TooLarge { limit: MAX_PLAN_BYTES, unit: "bytes of a plan" };

/// Reads a plan: a cabling list or another spreadsheet saved as CSV, an ibdm topology file, or
/// whatever else [`read`] takes.
///
/// [`read`] knows those plans too. This reader can also be told the columns, and can ask the fabric
/// which names are switches and which port a label means.
///
/// ```
/// use ibfab_topo::PlanReader;
///
/// let sheet = "Hall 2\n\nRack;Server;HCA;Switch;Switch port\nA1;gpu1;mlx5_0;leaf1;1/12/2\n";
/// let plan = PlanReader::new().read(sheet.as_bytes())?.fabric;
/// assert_eq!(plan.find_port("gpu1")?.peer(), Some(plan.find_port("leaf1[24]")?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PlanReader<'a> {
    built: Option<&'a Fabric>,
    columns: Option<[String; 4]>,
}

impl<'a> PlanReader<'a> {
    /// A reader that finds the columns by their titles.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the fabric that the plan will be compared with, which resolves what the plan leaves open.
    pub fn with_fabric(self, built: &'a Fabric) -> Self {
        Self { built: Some(built), ..self }
    }

    /// Gives the titles of four columns: one end's name and port, and then the other's. An empty
    /// title stands for a port that the sheet does not give.
    pub fn with_columns(self, titles: [impl Into<String>; 4]) -> Self {
        Self { columns: Some(titles.map(Into::into)), ..self }
    }

    /// Reads the plan in the bytes of a file.
    ///
    /// # Errors
    /// If a row is unclear or contradicts another, or the file is past the [`limits`](crate::limits).
    pub fn read(&self, bytes: &[u8]) -> Result<Parsed, ReadError> {
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(refusal(1, "this is a workbook or an archive: save the sheet as CSV"));
        } else if bytes.len() > MAX_PLAN_BYTES {
            // Only a dump may be so large, and the first lines show whether this is one.
            let start = decode(&bytes[..FIRST_BYTES]);
            let start = with_lf(&start);
            let is_plan = !is_dump(&start)
                && (ibdm::recognises(&start) || sheet::Layout::find(&start).is_some());
            return if is_plan || self.columns.is_some() { Err(TOO_LARGE) } else { read(bytes) };
        }
        if let Some(format) = compression(bytes) {
            return Err(ReadError::Compressed { format });
        }
        with_text(bytes, |text| self.read_text(text))
    }

    fn read_text(&self, text: &str) -> Result<Parsed, ReadError> {
        let as_topology = || read_text(&straighten_quotes(text.into()));
        if self.columns.is_none() && is_dump(text) {
            return as_topology();
        }
        let text = &*with_lf(text);
        if let Some(titles) = &self.columns {
            return self.read_sheet(text, &sheet::Layout::titled(text, titles)?);
        }
        let by_content =
            || Some(sheet::Layout::by_content(text)?.and_then(|it| self.read_sheet(text, &it)));
        self.read_known(text).or_else(by_content).unwrap_or_else(as_topology)
    }

    /// `None` if the text is no plan of a kind that shows in its first lines.
    pub(super) fn read_known(&self, text: &str) -> Option<Result<Parsed, ReadError>> {
        if ibdm::recognises(text) {
            let wiring = within_limit(text).and_then(|()| ibdm::read(text));
            return Some(wiring.and_then(|it| it.into_parsed(Format::Ibdm, self.built)));
        }
        sheet::Layout::find(text).map(|layout| self.read_sheet(text, &layout))
    }

    fn read_sheet(&self, text: &str, layout: &sheet::Layout) -> Result<Parsed, ReadError> {
        within_limit(text)?;
        layout.read(text)?.into_parsed(Format::CablingList, self.built)
    }
}

/// The tables of `ibdiagnet` have titles such as a spreadsheet's.
fn is_dump(text: &str) -> bool {
    super::recognise(text).is_ok_and(|format| format != Format::EdgeList)
}

fn within_limit(text: &str) -> Result<(), ReadError> {
    if text.len() <= MAX_PLAN_BYTES { Ok(()) } else { Err(TOO_LARGE) }
}

/// The first lines, and no more of them than titles ever take.
fn beginning(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(FIRST_BYTES)];
    &text[..text.match_indices('\n').nth(FIRST_LINES).map_or(text.len(), |(at, _)| at)]
}

fn refusal(line: usize, reason: impl Into<String>) -> ReadError {
    ReadError::BadPlan { line, reason: reason.into() }
}
