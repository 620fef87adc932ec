//! `ibfab history`: what a subnet manager saw, from its store.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use ibfab::history::{History, Kind, NameError, Query, Time, TimeError};

use crate::exit::{Failure, Outcome};
use crate::folders::CACHE_FOLDER;
use crate::output;

/// Show what happened to the fabric, a node or a cable, and when
///
/// It reads the history that `ibfab sm` keeps in $OSM_CACHE_DIR or /var/cache/opensm. The SM need
/// not be running, and nothing is sent into the fabric.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab history leaf3 7                     that port's cable: its errors, flaps and holds
  ibfab history node07 --since 3d           every HCA of that host
  ibfab history --since tuesday --changes   only what differs from then")]
pub(crate) struct Arguments {
    /// A description, host name, GUID or LID [default: the whole fabric]
    node: Option<String>,
    /// Only this port, and its cable
    port: Option<u8>,
    /// Show only entries from this time on: 90m, 3d, yesterday, tuesday, 14:30 or '2027-01-05
    /// 14:30'
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Time>,
    /// Show only entries up to this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Time>,
    /// Show only what has changed in that time, and has not changed back
    #[arg(long)]
    changes: bool,
    /// Only entries of these kinds, such as errors,link_down
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    kind: Vec<Kind>,
    /// Also show sweeps, traps and attributes that the SM had to rewrite. Without this flag, they
    /// are shown only if a node is named
    #[arg(long, conflicts_with = "kind")]
    all: bool,
    /// Show only the latest N entries
    #[arg(long, value_name = "N", default_value_t = Query::USUAL_LIMIT)]
    last: usize,
    /// Read this history file instead. Give the flag twice to merge the files of a master and its
    /// standby
    #[arg(long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Print the entries as JSON
    #[arg(long)]
    json: bool,
}

fn time(text: &str) -> Result<Time, TimeError> {
    Time::parse(text, Time::now())
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let history = match &arguments.file[..] {
        [] => History::in_folder(&CACHE_FOLDER.path()),
        [folder] if folder.is_dir() => History::in_folder(folder),
        files => History::open(files),
    };
    let history = history.map_err(Failure::bad_input)?;
    history.skipped().iter().for_each(output::warn);
    let query = arguments.query(&history)?;
    let story = if arguments.changes { history.changes(&query) } else { history.story(&query) }?;
    if arguments.json {
        output::print_json(&story)?;
        return Ok(ExitCode::SUCCESS);
    }
    if story.has_earlier {
        output::note("there are earlier entries: raise --last, or give --until");
    } else if story.entries.is_empty() {
        output::note("the history has nothing of the kind");
    }
    output::print(|out| story.entries.iter().try_for_each(|entry| writeln!(out, "{entry}")))?;
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn query(&self, history: &History) -> Result<Query, Failure> {
        if let Some(since) = self.since.filter(|&since| since > self.until.unwrap_or(Time::now())) {
            let end = if self.until.is_some() { "after --until" } else { "in the future" };
            return Err(Failure::bad_input(anyhow!(
                "--since is {}, which is {end}",
                since.local()
            )));
        }
        let mut query = Query::new().limited_to(self.last);
        query = self.since.into_iter().fold(query, Query::since);
        query = self.until.into_iter().fold(query, Query::until);
        if self.all || !self.kind.is_empty() {
            query = query.of_kinds(if self.all { Kind::ALL } else { &self.kind }.iter().copied());
        }
        match self.node.as_ref().map(|name| history.find(name, self.port.map(Into::into))) {
            None => Ok(query),
            Some(Ok(subject)) => Ok(query.about(subject)),
            Some(Err(NameError::Store(error))) => Err(error.into()),
            Some(Err(error)) => Err(Failure::bad_input(error)),
        }
    }
}
