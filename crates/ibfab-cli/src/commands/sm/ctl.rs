//! `ibfab sm ctl`: talks to a running subnet manager.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow};
use ibfab::history::Kind;
use ibfab::sm::Drain;
use ibfab::wire::{EscapedJson, Guid};
use ibfab_daemon::control::{self, AskError, Request};

use crate::exit::{Failure, Outcome};
use crate::folders::CACHE_FOLDER;
use crate::output;
use crate::repeat::seconds;

/// Query or control the SM that runs on this machine
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab sm ctl health
  ibfab sm ctl drain leaf3 7 --wait
  ibfab sm ctl release leaf3 7
  ibfab sm ctl --guid 0x0002c90300001235 reload")]
pub(super) struct Arguments {
    /// The SM's control socket [default: the only one in $OSM_CACHE_DIR or /var/cache/opensm]
    #[arg(long, value_name = "PATH", global = true, alias = "control-socket")]
    socket: Option<PathBuf>,
    /// If several SMs run here, choose the one on the port with this GUID
    #[arg(short, long, global = true, conflicts_with = "socket")]
    guid: Option<Guid>,
    /// Print the answer as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Show the SM's state, its last sweep and the other SMs
    Status,
    /// List the cables that their error counters show to be sick or suspect, worst first, with the
    /// evidence
    Health {
        /// Also list the cables whose errors are caused by another cable, and every cable that
        /// cannot be judged
        #[arg(short, long)]
        all: bool,
    },
    /// List the held cables: those that routes avoid because they flap (damped), have errors (sick)
    /// or were drained
    Holds,
    /// Move all routes off a switch or a cable, and keep them off until it is released
    Drain {
        /// The switch, by its name or GUID
        node: String,
        /// Only the cable at this port
        port: Option<u8>,
        /// Wait until no route crosses the switch or cable
        #[arg(long)]
        wait: bool,
        /// Give up waiting after this many seconds. The drain stays in force
        #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds)]
        #[arg(requires = "wait")]
        timeout: Duration,
    },
    /// Let routes use held cables again. A cable that the drain file names is drained again by the
    /// next reload
    Release {
        /// Release the cables of the switch with this name or GUID
        #[arg(required_unless_present = "all")]
        node: Option<String>,
        /// Release only the cable at this port
        port: Option<u8>,
        /// Release every held cable
        #[arg(long, conflicts_with = "node")]
        all: bool,
    },
    /// Run a heavy sweep: read the whole subnet again, and correct what is wrong
    Sweep,
    /// Compute all routes anew. Unlike a sweep, this also moves routes that work
    Reroute,
    /// Read the configuration again, and say whether it is in force
    Reload,
    /// Reload, and give every setting that the files do not name its default. This can remove
    /// partitions, remove M_Key protection and change LIDs
    Reset,
    /// Write the topology and the LFTs to the dump folder
    Dump,
    /// Print the SM's latest events, as one line of JSON each
    Events {
        /// Print new events as they happen instead, until the SM stops
        #[arg(short, long)]
        follow: bool,
    },
}

pub(super) fn run(arguments: Arguments) -> Outcome {
    let socket = arguments.socket.map_or_else(|| find_socket(arguments.guid), Ok)?;
    let mut wait_timeout = None;
    let request = match arguments.action {
        Action::Status => Request::Status,
        Action::Holds => Request::Holds,
        Action::Health { all } => Request::health(all),
        Action::Drain { node, port, wait, timeout } => {
            wait_timeout = wait.then_some(timeout);
            Request::Drain(parse_drain(&node, port))
        }
        Action::Release { node: None, .. } => Request::release(None, None),
        Action::Release { node: Some(node), port, .. } => {
            let Drain { node, port, .. } = parse_drain(&node, port);
            Request::release(Some(node), port)
        }
        Action::Sweep => Request::Sweep,
        Action::Reroute => Request::Reroute,
        Action::Reload => Request::Reload,
        Action::Reset => Request::Reset,
        Action::Dump => Request::Dump,
        Action::Events { follow } => return print_events(&socket, follow),
    };
    let answer = match (&request, wait_timeout) {
        (Request::Drain(drain), Some(wait_timeout)) => {
            control::drain_and_wait(&socket, drain, wait_timeout)
        }
        _ => control::ask(&socket, &request),
    };
    match answer {
        Ok(response) if arguments.json => output::print_json(&response)?,
        Ok(response) => output::print(|out| writeln!(out, "{response}"))?,
        Err(AskError::Refused(refusal)) if refusal.is_bad_input() => {
            return Err(Failure::bad_input(refusal));
        }
        Err(error) => return Err(error.into()),
    }
    Ok(ExitCode::SUCCESS)
}

fn print_events(socket: &Path, follow: bool) -> Outcome {
    let mut has_stopped = !follow;
    for entry in control::events(socket, follow)? {
        let entry = entry.context("the manager's events broke off")?;
        has_stopped |= entry.kind == Kind::Stop;
        let line = serde_json::to_string(&entry)?;
        output::print(|out| writeln!(out, "{}", EscapedJson(&line)))?;
    }
    if has_stopped { Ok(ExitCode::SUCCESS) } else { Err(anyhow!("the manager has gone").into()) }
}

/// A cable may also be `NODE[PORT]`, as in the other commands.
fn parse_drain(node: &str, port: Option<u8>) -> Drain {
    let split = node.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
    match (port, split.and_then(|(node, port)| Some((node, port.parse::<u8>().ok()?)))) {
        (Some(port), _) => Drain::cable(node, port.into()),
        (None, Some((node, port))) => Drain::cable(node, port.into()),
        (None, None) => Drain::switch(node),
    }
}

fn find_socket(guid: Option<Guid>) -> Result<PathBuf, Failure> {
    let folder = CACHE_FOLDER.path();
    match (guid, &control::sockets_in(&folder)[..]) {
        (Some(guid), _) => Ok(control::socket_in(&folder, guid)),
        (None, [only]) => Ok(only.clone()),
        (None, []) => Err(anyhow!(
            "no subnet manager has a socket in {}: is ibfab sm running on this machine? If its \
                 socket is elsewhere, give --socket",
            folder.display()
        )
        .into()),
        (None, several) => {
            let paths: Vec<_> = several.iter().map(|path| path.display().to_string()).collect();
            let paths = paths.join(", ");
            Err(Failure::bad_input(anyhow!(
                "several managers run; choose with --guid or --socket: {paths}"
            )))
        }
    }
}
