//! Paths that a command writes. None may be a file that the command reads, or another of its
//! outputs.

use std::io;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::ArgMatches;
use clap::builder::{PathBufValueParser, TypedValueParser, ValueParser, ValueParserFactory};

use crate::file_id::FileId;
use crate::input;

/// The files of a dump that a command reads or writes when it is given their folder.
const DUMP_FILES: [&str; 3] = ["topology.txt", "opensm-subnet.lst", "opensm-lfts.dump"];

/// The endings of the files that are read beside the topology of an `ibdiagnet` run.
const RUN_FILES: [&str; 6] = ["lst", "net_dump", "fdbs", "sm", "pkey", "pm"];

/// The type of every argument that names an output. Inputs are plain `PathBuf`s.
#[derive(Clone, Debug)]
pub(crate) struct OutputPath(PathBuf);

impl OutputPath {
    /// The parser for an output that may be `-`, in place of what the command would print.
    pub(crate) fn or_stdout() -> impl TypedValueParser<Value = Self> {
        PathBufValueParser::new().map(Self)
    }

    pub(crate) fn is_stdout(&self) -> bool {
        self.0.as_os_str() == "-"
    }
}

impl ValueParserFactory for OutputPath {
    type Parser = ValueParser;

    fn value_parser() -> ValueParser {
        ValueParser::new(Self::or_stdout().try_map(|path| match path.is_stdout() {
            true => Err("this cannot go to standard output; give it a name"),
            false => Ok(path),
        }))
    }
}

impl Deref for OutputPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

fn files_at(path: &Path) -> Vec<FileId> {
    match path.is_dir() {
        true => DUMP_FILES.iter().filter_map(|name| FileId::of(&path.join(name))).collect(),
        false => Vec::from_iter(FileId::of(path)),
    }
}

/// The files that are read at `path`. For a folder, they include its topology, and the files of an
/// `ibdiagnet` run that have the same stem.
fn files_read_at(path: &Path) -> Vec<FileId> {
    let topology = ibfab::topo::topology_file(path);
    let beside = RUN_FILES.map(|ending| topology.with_extension(ending));
    let run = beside.iter().chain([&topology]).filter(|file| path.is_dir() && file.is_file());
    files_at(path).into_iter().chain(run.filter_map(|file| FileId::of(file))).collect()
}

fn values<T: Clone + Send + Sync + 'static>(matches: &ArgMatches) -> Vec<&T> {
    let own = matches.ids().filter_map(|id| matches.try_get_many(id.as_str()).ok().flatten());
    own.flatten().chain(matches.subcommand().into_iter().flat_map(|(_, it)| values(it))).collect()
}

/// Refuses a command line on which an output would replace an input, or another output.
pub(crate) fn ensure_distinct(matches: &ArgMatches) -> anyhow::Result<()> {
    let (inputs, outputs) = (values::<PathBuf>(matches), values::<OutputPath>(matches));
    if outputs.iter().filter(|output| output.is_stdout()).count() > 1 {
        bail!("only one output can go to standard output");
    }
    let mut written = Vec::new();
    for output in outputs.into_iter().filter(|output| !output.is_stdout()) {
        let (files, name) = (files_at(output), output.display());
        // The same folder as input and output means that its tables are to be repaired in place.
        for input in inputs.iter().filter(|input| !(input.is_dir() && output.is_dir())) {
            let read = match input.as_os_str() == "-" {
                true => Vec::from_iter(FileId::of_stream(io::stdin())),
                false => files_read_at(input),
            };
            if read.iter().any(|file| files.contains(file)) {
                let input = input::name(input);
                bail!("writing {name} would replace what is read from {input}; give another name");
            }
        }
        if files.iter().any(|file| written.contains(file)) {
            bail!("two outputs would go to {name}; give one of them another name");
        }
        written.extend(files);
    }
    Ok(())
}
