//! `ibfab status`: lists the subnet managers.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use ibfab::mad::{Instant, Pump, Transport};
use ibfab::report::findings::{MasterProblem, Survey};
use ibfab::scan::{Manager, ManagerWatch, RoleChange};
use ibfab::topo::NodeNames;
use ibfab::wire::{Escaped, EscapedJson};
use serde_json::{Value, json};

use crate::exit::{Failure, Outcome};
use crate::port::Pace;
use crate::repeat::seconds;
use crate::scan::ScanArguments;
use crate::{input, output};

/// List every SM and whether the master is making progress, like sminfo. Changes nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab status
  ibfab status --watch               print each change of state, to time a failover
  ibfab status --file ibdiagnet2/    the managers that an ibdiagnet run has saved

Exits 1 unless exactly one master answers, and its ActCount shows that it sweeps.")]
pub(crate) struct Arguments {
    /// Keep polling, and print each change of an SM's state with its time
    #[arg(short, long)]
    watch: bool,
    /// Seconds from one poll of a manager to the next
    #[arg(short, long, value_name = "SECONDS", default_value = "0.05", value_parser = nonzero_seconds)]
    interval: Duration,
    /// Wait up to this many seconds for the master's ActCount to show a sweep
    #[arg(long = "patience", value_name = "SECONDS", default_value = "15", value_parser = nonzero_seconds)]
    progress_timeout: Duration,
    /// List the SMs that are saved in this ibdiagnet folder or db_csv file. Their progress is not
    /// known
    #[arg(short, long, value_name = "PATH", conflicts_with_all = ["watch", "sim"])]
    file: Option<PathBuf>,
    /// Name nodes from this node name map, which has a GUID and a quoted name on each line
    #[arg(long, value_name = "FILE")]
    node_name_map: Option<PathBuf>,
    /// Print JSON: with --watch, one object on each line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scan: ScanArguments,
}

fn nonzero_seconds(text: &str) -> Result<Duration, &'static str> {
    let time = seconds(text).ok().filter(|&time| time >= Duration::from_millis(1));
    time.ok_or("expected seconds, from 0.001 to 86400")
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let Arguments { scan, json, .. } = &arguments;
    let names = input::read_node_names(arguments.node_name_map.as_deref())?;
    if let Some(path) = &arguments.file {
        return show_saved(path, &names, *json);
    }
    let mut transport =
        scan.port.open(if arguments.watch { Pace::RealTime } else { Pace::Unbounded })?;
    let (mut scanner, names) = (scan.scanner(&transport)?, Arc::new(names));
    scanner.set_names(names.clone());
    let mut watch = ManagerWatch::new(scanner, scan.limits(), arguments.interval);
    let (mut pump, start) = (Pump::default(), transport.now());
    pump.run_until(&mut transport, &mut watch, |watch| watch.has_polled_all())?;
    watch.subnet().ensure_answered().map_err(ScanArguments::explain)?;
    watch.subnet().problems().for_each(output::warn);
    if arguments.node_name_map.is_some() {
        input::print_unused_names(&names, &[&watch.subnet().to_fabric()]);
    }
    if arguments.watch {
        return follow(&mut transport, watch, start, *json);
    }

    pump.run_until(&mut transport, &mut watch, |watch| {
        MasterProblem::can_judge(watch.managers(), arguments.progress_timeout)
    })?;
    show(watch.managers().collect(), MasterProblem::find(watch.managers()), *json)
}

fn show_saved(path: &Path, names: &NodeNames, json: bool) -> Outcome {
    let mut parsed = input::read_fabric_and_facts(path)?;
    input::apply_names(names, &mut parsed.fabric);
    let advice = || {
        anyhow!("{} lists no managers: give an ibdiagnet folder, or its db_csv", input::name(path))
    };
    let managers = Survey::from(parsed).managers.ok_or_else(|| Failure::bad_input(advice()))?;
    show(managers.iter().collect(), MasterProblem::find(&managers), json)
}

fn show(mut managers: Vec<&Manager>, problem: Option<MasterProblem>, json: bool) -> Outcome {
    managers.sort_by_key(|manager| Reverse(manager.role));
    match json {
        true => {
            let managers: Vec<_> = managers.into_iter().map(to_json).collect();
            let error = problem.map(|problem| problem.to_string());
            output::print_json(&json!({ "managers": managers, "error": error }))?;
        }
        false => output::print(|out| write_table(out, &managers))?,
    }
    problem.map_or(Ok(ExitCode::SUCCESS), |problem| Err(problem.into()))
}

fn to_json(manager: &Manager) -> Value {
    json!({
        "port_guid": manager.guid,
        "node_guid": manager.port.node().guid(),
        "lid": manager.lid.get(),
        "description": manager.port.node().description(),
        "port": manager.port.number().get(),
        "state": manager.role.map(|(state, _)| state.to_string()),
        "priority": manager.role.map(|(_, priority)| priority.get()),
        "act_count": manager.role.map(|_| manager.act_count),
        "progressing": manager.is_progressing(),
    })
}

fn place_of(manager: &Manager) -> String {
    match (Escaped(manager.port.node().description()), manager.port.number().get()) {
        (name, 0) => format!("inside the switch \"{name}\""),
        (name, port) => format!("\"{name}\" port {port}"),
    }
}

fn write_table(out: &mut dyn Write, managers: &[&Manager]) -> io::Result<()> {
    if !managers.is_empty() {
        writeln!(out, "GUID                  LID  PRIORITY  STATE        PROGRESS  WHERE")?;
    }
    for manager in managers {
        let (state, priority) = match manager.role {
            Some((state, priority)) => (state.to_string(), priority.to_string()),
            None => ("silent".into(), "-".into()),
        };
        let progress = manager.is_progressing().map_or("-", |is| if is { "yes" } else { "NO" });
        let (guid, lid, place) = (manager.guid, manager.lid.get(), place_of(manager));
        writeln!(out, "{guid}  {lid:5}  {priority:>8}  {state:11}  {progress:8}  {place}")?;
    }
    Ok(())
}

fn follow(
    transport: &mut impl Transport,
    mut watch: ManagerWatch,
    start: Instant,
    json: bool,
) -> Outcome {
    output::note(format_args!("watching {} subnet manager(s)", watch.managers().count()));
    let mut pump = Pump::default();
    loop {
        while let Some(change) = watch.poll_change() {
            output::print(|out| write_change(out, &change, change.at - start, json))?;
        }
        pump.flush(transport, &mut watch)?;
        pump.wait(transport, &mut watch, Duration::from_millis(100))?;
    }
}

fn write_change(
    out: &mut dyn Write,
    change: &RoleChange,
    time: Duration,
    json: bool,
) -> io::Result<()> {
    let (manager, masterless) = (&change.manager, change.masterless.map(|gap| gap.as_secs_f64()));
    if json {
        let mut line = to_json(manager);
        line.as_object_mut().map(|members| members.remove("progressing"));
        (line["elapsed_seconds"], line["masterless_seconds"]) =
            (time.as_secs_f64().into(), masterless.into());
        return writeln!(out, "{}", EscapedJson(&line.to_string()));
    }
    write!(out, "{:9.3} s  {}  {} ", time.as_secs_f64(), manager.guid, place_of(manager))?;
    match manager.role {
        Some((state, priority)) => write!(out, "is {state}, priority {priority}")?,
        None => write!(out, "does not answer")?,
    }
    masterless
        .iter()
        .try_for_each(|gap| write!(out, "; {gap:.3} s since a master last answered"))?;
    writeln!(out)
}
