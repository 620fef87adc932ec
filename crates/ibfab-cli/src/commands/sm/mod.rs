//! `ibfab sm`: runs the subnet manager.

mod check;
mod ctl;
mod dry_run;
mod flags;
mod once;
mod serve;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use ibfab::mad::Transport;
use ibfab::sm::opensm::{Finding, Options, Settings};
use ibfab::sm::{Mode, Runner, Store, SubnetManager};

pub(crate) use self::flags::normalise_sm_flags;
use crate::exit::{Failure, Outcome};
use crate::folders::{CACHE_FOLDER, DUMP_FOLDER, Folder};
use crate::output;
use crate::port::{Pace, PortArguments};

/// Run the subnet manager (SM) and its SA, in place of opensm
#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
#[command(group = clap::ArgGroup::new("task").args(["once", "check", "dry_run"]))]
#[command(after_help = "Examples:
  ibfab sm --once --sim examples/fabrics/small-tree.topo
  ibfab sm --check -F /etc/opensm/opensm.conf    how ibfab treats each key
  ibfab sm --dry-run                             what a takeover would change
  ibfab sm --priority 8
  ibfab sm ctl holds

The flags and the configuration file are OpenSM's; --help lists them all. LIDs, keys and the policy
are kept in $OSM_CACHE_DIR, or else in /var/cache/opensm. SIGTERM hands the subnet over, SIGHUP reloads the
configuration, and SIGUSR1 reopens the log.")]
pub(crate) struct Arguments {
    /// Sweep once and exit: 0 if the subnet is up, 1 if not or if it has another master
    #[arg(short, long)]
    once: bool,
    /// Check the configuration, and list how ibfab treats each key. Sends nothing into the fabric
    #[arg(long)]
    check: bool,
    /// Show what this SM would write if it became master, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// With --once or --dry-run: give every setting that the files do not name its default, instead
    /// of keeping the value that is in force on the subnet
    #[arg(long, requires = "task", conflicts_with = "check")]
    reset: bool,
    /// Print the result of --once, --check or --dry-run as JSON
    #[arg(long, requires = "task")]
    json: bool,
    /// Read this configuration file [default: opensm.conf in /etc/opensm or /etc/rdma, if it
    /// exists]
    #[arg(short = 'F', long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Write the settings to a configuration file, and exit. An older one is kept as FILE.~1~
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["check", "dry_run"])]
    create_config: Option<PathBuf>,
    /// Keep the process id in this file
    #[arg(short = 'J', long, value_name = "FILE")]
    pidfile: Option<PathBuf>,
    /// Print the version
    #[arg(long)]
    version: bool,
    // Before the port's arguments, which take -g out of the matches.
    #[command(flatten)]
    keys: flags::KeyFlags,
    #[command(flatten)]
    port: PortArguments,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Ctl(ctl::Arguments),
}

impl Arguments {
    fn options(&self) -> Options {
        let options = if self.port.is_simulated() { Options::new() } else { Options::system() };
        self.keys.applied_to(self.config.iter().fold(options, Options::with_file))
    }

    /// A simulation must not touch the files of a real subnet.
    fn folder(&self, folder: Folder) -> Option<PathBuf> {
        if self.port.is_simulated() { folder.path_from_environment() } else { Some(folder.path()) }
    }
}

/// A configuration that has passed its review.
struct Setup {
    arguments: Arguments,
    options: Options,
    settings: Settings,
    findings: Vec<Finding>,
}

impl Setup {
    fn runner(&self, mode: Mode) -> Result<Runner<Box<dyn Transport>>, Failure> {
        let mut port = self.arguments.port.clone();
        port.prefer_guid(self.settings.guid);
        let transport =
            port.open(if mode == Mode::Daemon { Pace::RealTime } else { Pace::Unbounded })?;
        let config = self.settings.config.clone();
        let mut runner = match self.arguments.folder(CACHE_FOLDER) {
            Some(folder) => Runner::with_store(transport, mode, config, Store::new(folder))?,
            None => Runner::new(transport, mode, config)?,
        };
        if self.arguments.reset {
            runner.command(SubnetManager::reset_policy);
        }
        Ok(runner)
    }

    fn dump_folder(&self) -> Option<PathBuf> {
        self.settings.dump_folder.clone().or(self.arguments.folder(DUMP_FOLDER))
    }

    /// Prints the warnings about the configuration, and returns them.
    fn warn(&self) -> Vec<String> {
        let warnings = self.findings.iter().filter(|finding| finding.needs_attention());
        warnings.inspect(|finding| output::warn(finding)).map(ToString::to_string).collect()
    }
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    if let Some(Command::Ctl(ctl)) = arguments.command {
        return ctl::run(ctl);
    }
    if arguments.version {
        output::print(|out| writeln!(out, "ibfab {}", env!("CARGO_PKG_VERSION")))?;
        return Ok(ExitCode::SUCCESS);
    }
    let options = arguments.options();
    let review = options.review().map_err(Failure::bad_input)?;
    if arguments.check {
        return check::run(&options, review, arguments.json);
    }
    if let Some(path) = &arguments.create_config {
        let saved = review.save(path).with_context(|| format!("cannot write {}", path.display()));
        return saved.map(|()| ExitCode::SUCCESS).map_err(Failure::bad_input);
    }
    let findings = review.findings().to_vec();
    let settings = review.into_settings().map_err(Failure::bad_input)?;
    let setup = Setup { arguments, options, settings, findings };
    match setup.arguments {
        Arguments { once: true, .. } => once::run(&setup),
        Arguments { dry_run: true, .. } => dry_run::run(&setup),
        _ => serve::run(setup),
    }
}
