//! What the readers of policy files have in common.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{error, fmt};

use ibfab_text::{ensure_distinct_names, numbered_lines, parse_c_number, read_file_within};
use ibfab_wire::sa::Rate;
use ibfab_wire::{Escaped, Mtu, Sl};

/// A file that lists every port of the largest subnet in many partitions is still far smaller.
const MAX_BYTES: u64 = 64 << 20;

/// Why a partition, policy or prefix routes file was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileError {
    path: Option<PathBuf>,
    line: Option<usize>,
    problem: String,
}

impl FileError {
    /// The file, if the text came from one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The line at fault, counting from 1, unless the whole file is.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    pub(crate) fn at(line: usize, problem: impl Into<String>) -> Self {
        Self { path: None, line: Some(line), problem: problem.into() }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{}, line {line}: ", path.display())?,
            (Some(path), None) => write!(f, "{}: ", path.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.problem)
    }
}

impl error::Error for FileError {}

/// What is wrong with a line, before its number is added.
pub(crate) type Parsed<T> = Result<T, String>;

/// Reads a file with `parse`. One that does not exist counts as empty; one that cannot be read
/// does not, and neither does a link to nowhere.
pub(crate) fn load<T>(
    path: &Path,
    parse: fn(&[u8]) -> Result<T, FileError>,
) -> Result<T, FileError> {
    let whole = |problem| FileError { path: Some(path.into()), line: None, problem };
    let bytes = match read_file_within(path, MAX_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Vec::new(),
        bytes => bytes.map_err(|error| whole(format!("cannot be read: {error}")))?,
    };
    parse(&bytes).map_err(|error| FileError { path: Some(path.into()), ..error })
}

/// Decodes a file, unless that would merge the names of two partitions, groups or levels.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, FileError> {
    let text = ibfab_text::decode(bytes);
    ensure_distinct_names(bytes, lines(&text).map(|(_, line)| line))
        .map_err(|error| FileError::at(error.line, error.to_string()))?;
    Ok(text)
}

/// The numbered lines that are not blank, without comments and the space around them.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let contents = numbered_lines(text).map(|(number, line)| (number, before_comment(line)));
    contents.filter(|(_, line)| !line.is_empty())
}

fn before_comment(line: &str) -> &str {
    let mut is_quoted = false;
    let starts_comment = |c| {
        is_quoted ^= c == '"';
        c == '#' && !is_quoted
    };
    line.split(starts_comment).next().unwrap_or_default().trim_end()
}

/// Says that `found` is not `what` belongs there.
pub(crate) fn expected(what: &str, found: &str) -> String {
    let start: String = found.chars().take(60).collect();
    match found {
        "" => format!("expected {what}, but found nothing"),
        _ => format!("expected {what}, but found \"{}\"", Escaped(&start)),
    }
}

/// A number that `convert` accepts.
pub(crate) fn value<N: TryFrom<u64>, T>(
    text: &str,
    what: &str,
    convert: impl FnOnce(N) -> Option<T>,
) -> Parsed<T> {
    parse_c_number(text).and_then(convert).ok_or_else(|| expected(what, text))
}

pub(crate) fn sl(text: &str) -> Parsed<Sl> {
    value(text, "an SL from 0 to 15", Sl::new)
}

pub(crate) fn mtu(text: &str) -> Parsed<Mtu> {
    let known = |code| Some(Mtu::from_code(code)).filter(|mtu| mtu.bytes().is_some());
    value(text, "an MTU code from 1 to 5, such as 4 for 2048 bytes or 5 for 4096", known)
}

pub(crate) fn rate(text: &str) -> Parsed<Rate> {
    let known = |code| Some(Rate::from_code(code)).filter(|rate| rate.mbps().is_some());
    value(text, "a rate code from 2 to 24, such as 3 for 10 Gb/s or 16 for 100", known)
}

/// A file without its comments and blank lines. It is no part of the value that was read from it,
/// so any two are equal.
#[derive(Clone, Debug, Default)]
pub(crate) struct SourceText(pub(crate) Arc<str>);

impl SourceText {
    pub(crate) fn of(text: &str) -> Self {
        Self(lines(text).flat_map(|(_, line)| [line, "\n"]).collect::<String>().into())
    }
}

impl PartialEq for SourceText {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for SourceText {}
