//! `ibfab sim`: serves a simulated fabric, runs programs on it, and changes it.

mod exec;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ibfab::sim::{Control, Options, Simulator};
use ibfab_serve::Server;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::exit::{Failure, Outcome};
use crate::{input, output};

/// Serve a simulated fabric, run unmodified programs on it, and inject faults, like ibsim
#[derive(Debug, clap::Args)]
#[command(
    disable_help_subcommand = true,
    after_help = "Examples:
  ibfab sim serve examples/fabrics/small-tree.topo --socket sim.sock &
  ibfab sim exec --socket sim.sock --host node01 -- opensm -o -f opensm.log
  ibfab sim ctl --socket sim.sock pull node02
  ibfab sim exec --socket sim.sock --host node01 -- iblinkinfo"
)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Serve(ServeArguments),
    Exec(exec::Arguments),
    Ctl(ControlArguments),
}

/// Serve a simulated fabric until interrupted
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab sim serve examples/fabrics/small-tree.topo --socket sim.sock
  ibfab gen k-ary 8 | ibfab sim serve - --socket sim.sock --strict")]
struct ServeArguments {
    /// The topology, in ibnetdiscover's or ibsim's format, or - for standard input
    file: PathBuf,
    /// The Unix socket to listen on. Only your user can connect
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// Drop an SMP that reaches a node which is busy with one and has another waiting, and show
    /// speeds above QDR only if the AttributeModifier asks for them
    #[arg(long)]
    strict: bool,
    /// Start the ports without LIDs, rather than with those in the file
    #[arg(long)]
    no_lids: bool,
    /// How many milliseconds a link takes to come up again
    #[arg(long, value_name = "MS", default_value_t = 0)]
    training: u64,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

/// Inject faults into a served fabric, undo them, or inspect it
#[derive(Debug, clap::Args)]
#[command(after_help = format!("Commands:\n{}\n
Examples:
  ibfab sim ctl --socket sim.sock pull 'leaf1[7]'
  ibfab sim ctl --socket sim.sock drop 5
  ibfab sim ctl --socket sim.sock counter node03 SymbolErrorCounter=120", Control::HELP))]
struct ControlArguments {
    /// Where `ibfab sim serve` listens
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// One of the commands below, with its arguments
    #[arg(value_name = "COMMAND", required = true)]
    words: Vec<String>,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    match arguments.command {
        Command::Serve(arguments) => serve(arguments),
        Command::Exec(arguments) => exec::run(arguments),
        Command::Ctl(arguments) => control(arguments),
    }
}

fn serve(arguments: ServeArguments) -> Outcome {
    let fabric = input::read_fabric(&arguments.file)?;
    let options = if arguments.strict { Options::default() } else { Options::lenient() };
    let options = options
        .with_seed(arguments.seed)
        .with_lids(!arguments.no_lids)
        .with_training_time(Duration::from_millis(arguments.training));
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    let mut server = Server::bind(&arguments.socket, Simulator::new(&fabric, options))?;
    output::note(format_args!(
        "serving {} switches and {} hosts at {}",
        fabric.switch_count(),
        fabric.end_nodes().len(),
        arguments.socket.display()
    ));
    server.run(&stop)?;

    let simulator = server.simulator();
    output::note(simulator.stats());
    if let [first, ..] = simulator.violations() {
        let count = simulator.violations().len();
        output::warn(format_args!("managers broke rules {count} times, first {first}"));
    }
    Ok(ExitCode::SUCCESS)
}

fn control(arguments: ControlArguments) -> Outcome {
    let control = Control::from_words(arguments.words).map_err(Failure::bad_input)?;
    let answer = match ibfab_serve::control(&arguments.socket, &control.to_string()) {
        Err(error @ ibfab_serve::Error::Refused(_)) => return Err(Failure::bad_input(error)),
        outcome => outcome?,
    };
    output::print(|out| answer.lines().try_for_each(|line| writeln!(out, "{line}")))?;
    let found_problems = control.lists_problems() && !answer.is_empty();
    Ok(if found_problems { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
