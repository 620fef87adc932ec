//! The results, and their files.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use serde::Serialize;

use ibfab_text::csv_cell;

use crate::{Machine, Row};

/// The version of the JSON and of the CSV. New keys and columns do not change it.
const FORMAT_VERSION: u32 = 1;

/// What a [`Benchmark`](crate::Benchmark) found.
///
/// It displays as a Markdown table with a line for each fabric, damage and engine. That has medians
/// over the seeds, and the range in brackets.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Results {
    /// The machine and the versions.
    pub machine: Machine,
    /// The seeds.
    pub seeds: Vec<u64>,
    /// The most times that an engine was timed for one row.
    pub repeats: usize,
    /// By fabric, then seed, then engine, then damage.
    pub rows: Vec<Row>,
}

/// A file of results that could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
#[non_exhaustive]
pub struct WriteError {
    /// The file or folder.
    pub path: PathBuf,
    /// What went wrong.
    pub cause: io::Error,
}

type Column = (&'static str, fn(&Row) -> Option<String>);

const COLUMNS: [Column; 29] = [
    ("fabric", |row| text(&row.fabric)),
    ("hosts", |row| number(row.hosts)),
    ("switches", |row| number(row.switches)),
    ("damage", |row| text(row.damage.kind())),
    ("damage_share", |row| number(row.damage.share())),
    ("seed", |row| number(row.seed)),
    ("engine", |row| text(&row.engine)),
    ("vls_allowed", |row| number(row.vls_allowed)),
    ("status", |row| text(&row.status.to_string().replace(' ', "_"))),
    ("all_to_all_share", |row| number(row.scores.as_ref()?.all_to_all_share?)),
    ("bisection_share", |row| number(row.scores.as_ref()?.bisection_share?)),
    ("shift_contention", |row| number(row.scores.as_ref()?.shift_contention?)),
    ("path_diversity", |row| number(row.scores.as_ref()?.path_diversity?)),
    ("worst_load", |row| number(row.scores.as_ref()?.worst_load)),
    ("load_floor", |row| number(row.scores.as_ref()?.load_floor)),
    ("stretch", |row| number(row.scores.as_ref()?.stretch)),
    ("vls", |row| number(row.scores.as_ref()?.vls?)),
    ("lost_routes", |row| number(row.scores.as_ref()?.lost_routes)),
    ("credit_loop", |row| number(row.scores.as_ref()?.credit_loop?)),
    ("seconds", |row| number(row.seconds?.median)),
    ("seconds_least", |row| number(row.seconds?.least)),
    ("seconds_most", |row| number(row.seconds?.most)),
    ("check_seconds", |row| number(row.scores.as_ref()?.check_seconds)),
    ("peak_megabytes", |row| number(row.peak_megabytes?)),
    ("repair_seconds", |row| number(row.repair.as_ref()?.seconds.median)),
    ("repair_routes_moved", |row| number(row.repair.as_ref()?.routes_moved)),
    ("repair_blocks_written", |row| number(row.repair.as_ref()?.blocks_written)),
    ("repair_all_to_all_share", |row| number(row.repair.as_ref()?.all_to_all_share?)),
    ("notes", |row| text(&row.notes.join("; "))),
];

fn text(text: &str) -> Option<String> {
    Some(csv_cell(text))
}

fn number(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

impl Results {
    /// Writes a line of headings, and a line for each [`Row`] that ends with the machine.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        writeln!(out, "{},machine,version", COLUMNS.map(|(name, _)| name).join(","))?;
        let machine = csv_cell(&self.machine.to_string());
        self.rows.iter().try_for_each(|row| {
            let cells = COLUMNS.map(|(_, cell)| cell(row).unwrap_or_default());
            writeln!(out, "{},{machine},{FORMAT_VERSION}", cells.join(","))
        })
    }

    /// Writes one JSON object, with a `version` and the fields of this type.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Versioned<'a> {
            version: u32,
            #[serde(flatten)]
            results: &'a Results,
        }
        let versioned = Versioned { version: FORMAT_VERSION, results: self };
        serde_json::to_writer_pretty(&mut out, &versioned)?;
        writeln!(out)
    }

    /// Writes `results.md`, `results.csv`, `results.json` and the [plots](Self::plots) into a
    /// folder, which is made if need be. Each file is replaced whole or not at all.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn write_folder(&self, folder: impl AsRef<Path>) -> Result<(), WriteError> {
        let folder = folder.as_ref();
        fs::create_dir_all(folder).map_err(|cause| WriteError { path: folder.into(), cause })?;
        save(folder.join("results.md"), |out| write!(out, "{self}"))?;
        save(folder.join("results.csv"), |out| self.write_csv(out))?;
        save(folder.join("results.json"), |out| self.write_json(out))?;
        let mut plots = self.plots().into_iter();
        plots.try_for_each(|(name, svg)| save(folder.join(name), |out| write!(out, "{svg}")))
    }
}

fn save(
    path: PathBuf,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), WriteError> {
    let attempt = || {
        let mut out = BufWriter::new(AtomicWriteFile::open(&path)?);
        write(&mut out)?;
        out.into_inner()?.commit()
    };
    attempt().map_err(|cause| WriteError { path, cause })
}

/// The rows that have each key, in the order in which the keys first appear.
pub(crate) fn group_by<'a, K: PartialEq>(
    rows: impl IntoIterator<Item = &'a Row>,
    key: impl Fn(&'a Row) -> K,
) -> Vec<(K, Vec<&'a Row>)> {
    let mut groups: Vec<(K, Vec<_>)> = Vec::new();
    for row in rows {
        let key = key(row);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, members)) => members.push(row),
            None => groups.push((key, vec![row])),
        }
    }
    groups
}
