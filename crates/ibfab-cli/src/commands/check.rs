//! `ibfab check`: finds what is wrong with a fabric.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::anyhow;
use ibfab::report::findings::{Finding, Severity, Skipped};
use ibfab::topo::{Baseline, Cluster, Comparison, Fabric, Step};
use serde_json::{Value, json};

use crate::colour::{self, paint};
use crate::exit::{Failure, Outcome};
use crate::hosts::Hosts;
use crate::plan::{PlanArguments, work_order_to_json, write_work_order};
use crate::repeat::seconds;
use crate::source::SourceArguments;
use crate::{input, output};

const STEPS_SHOWN: usize = 25;

/// Find what is wrong with a live or saved fabric, like ibdiagnet. Changes nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab check                                       the live fabric, under any subnet manager
  ibfab check --plan plan.topo                      and whether it is cabled as planned
  ibfab check --hosts 'node[01-16]'                 only what a job on these hosts would use
  ibfab check today.topo --since yesterday.topo     a dump, and what has changed
  ibfab check today.topo --tables opensm-lfts.dump  a dump with its routes

Exits 1 if there is an error or a warning. Notes do not count.")]
pub(crate) struct Arguments {
    /// A saved fabric, a folder from `ibfab route --out`, or - for standard input [default: the live fabric]
    file: Option<PathBuf>,
    /// Compare with this cabling plan: a topology file, a cabling list, a spreadsheet as CSV, or an
    /// ibdm file
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    columns: PlanArguments,
    /// Check only the links that a job on these hosts would use. Give a file of host names, or a
    /// Slurm hostlist such as 'node[01-16]'
    #[arg(long, value_name = "FILE")]
    hosts: Option<PathBuf>,
    /// Compare with this earlier topology file of the same fabric
    #[arg(long, value_name = "FILE", conflicts_with = "plan")]
    since: Option<PathBuf>,
    /// Read the error counters twice, this many seconds apart, to find those that rise. 0 skips
    /// them
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    #[arg(conflicts_with = "file")]
    watch_errors: Duration,
    /// List every place of each finding, not only the first few
    #[arg(short, long)]
    all: bool,
    /// Print the findings as JSON, with every place
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: SourceArguments,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let hosts = arguments.hosts.as_deref().map(Hosts::read).transpose()?;
    let source = arguments.source.load(arguments.file.as_deref())?;
    let old = read_baseline(&arguments, &source.survey.fabric)?;
    let survey = source.with_counters(arguments.watch_errors)?;

    let (fabric, cluster) = (&survey.fabric, Cluster::new(&survey.fabric));
    let found = hosts.as_ref().map(|hosts| cluster.find_hosts(&hosts.list));
    hosts
        .iter()
        .zip(&found)
        .try_for_each(|(hosts, found)| hosts.ensure_no_missing_file(&found.absent))?;
    let (mut inspection, mut steps) =
        (survey.inspection().with_cluster(&cluster).with_hosts(found.as_ref()), Vec::new());
    if let Some(old) = &old {
        let is_plan = arguments.plan.is_some();
        let baseline = if is_plan { Baseline::Plan } else { Baseline::guess(old, fabric) };
        inspection = inspection.with_baseline(old, baseline);
        // There is no work order for a damaged file, whose gaps are not real, or for a job's hosts.
        if is_plan && survey.is_whole() && hosts.is_none() {
            steps = Comparison::new(old, fabric, baseline).work_order();
        }
    }
    let report = CheckResult {
        fabric,
        cluster: &cluster,
        steps,
        findings: inspection.findings(),
        skipped: inspection.skipped(),
        verdicts: inspection.verdicts(),
    };
    match arguments.json {
        true => output::print_json(&report.to_json())?,
        false => output::print(|out| report.write(out, arguments.all))?,
    }
    Ok(if report.is_healthy() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A baseline that is cut short would hide what has gone missing.
fn read_baseline(arguments: &Arguments, fabric: &Fabric) -> Result<Option<Fabric>, Failure> {
    let Some(path) = arguments.plan.as_ref().or(arguments.since.as_ref()) else { return Ok(None) };
    let mut parsed = arguments.columns.read(path, fabric)?;
    if !parsed.is_whole() {
        let name = input::name(path);
        return Err(Failure::bad_input(anyhow!(
            "{name} is not whole, so it is no use as a baseline"
        )));
    }
    arguments.source.names()?.apply(&mut parsed.fabric);
    Ok(Some(parsed.fabric))
}

struct CheckResult<'a> {
    fabric: &'a Fabric,
    cluster: &'a Cluster<'a>,
    steps: Vec<Step<'a>>,
    findings: Vec<Finding>,
    skipped: Vec<Skipped>,
    verdicts: Vec<ibfab::health::Verdict>,
}

impl CheckResult<'_> {
    fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    fn is_healthy(&self) -> bool {
        self.count(Severity::Note) == self.findings.len()
    }

    fn hosts(&self) -> usize {
        self.fabric.end_nodes().filter(|node| !node.is_built_in()).count()
    }

    fn to_json(&self) -> Value {
        json!({
            "hosts": self.fabric.end_nodes().len(),
            "servers": self.cluster.servers().len(),
            "rails": self.cluster.rail_count(),
            "switches": self.fabric.switch_count(),
            "cables": self.fabric.cables().count(),
            "errors": self.count(Severity::Error),
            "warnings": self.count(Severity::Warning),
            "notes": self.count(Severity::Note),
            "findings": self.findings,
            "work_order": work_order_to_json(&self.steps),
            "verdicts": self.verdicts,
            "skipped": Value::from_iter(self.skipped.iter().map(Skipped::to_string)),
        })
    }

    fn write(&self, out: &mut dyn Write, lists_all: bool) -> io::Result<()> {
        for Finding { severity, cause, places, next_step, .. } in &self.findings {
            let (style, max_shown) = match severity {
                Severity::Error => (colour::BAD, 4),
                Severity::Warning => (colour::WARNING, 3),
                _ => (colour::NEUTRAL, 1),
            };
            // A last place takes no more room than saying that it was left out.
            let shown =
                if lists_all || places.len() <= max_shown + 1 { places.len() } else { max_shown };
            writeln!(out, "{}: {cause}", paint(style, severity))?;
            for place in &places[..shown] {
                writeln!(out, "    {place}")?;
            }
            if shown < places.len() {
                writeln!(out, "    and {} more (--all lists them)", places.len() - shown)?;
            }
            writeln!(out, "  {next_step}\n")?;
        }
        if !self.is_healthy() && !self.steps.is_empty() {
            write_work_order(out, &self.steps, if lists_all { usize::MAX } else { STEPS_SHOWN })?;
            writeln!(out)?;
        }
        self.skipped.iter().try_for_each(|what| writeln!(out, "Not checked: {what}."))?;

        let [errors, warnings, notes] = [Severity::Error, Severity::Warning, Severity::Note]
            .map(|severity| ibfab::text::counted(self.count(severity), severity.name()));
        let style = if self.is_healthy() { colour::GOOD } else { colour::BAD };
        let (servers, adapters) = (self.cluster.servers(), self.hosts());
        let hosts =
            match (servers.iter().any(|it| it.ports().count() > 1), self.cluster.rail_count()) {
                (false, _) => format!("{adapters} hosts"),
                (true, 0) => format!("{} servers, {adapters} adapters", servers.len()),
                (true, rails) => {
                    format!("{} servers, {rails} rails, {adapters} adapters", servers.len())
                }
            };
        writeln!(
            out,
            "{hosts}, {} switches, {} cables: {}.",
            self.fabric.switch_count(),
            self.fabric.cables().count(),
            paint(style, format_args!("{errors}, {warnings}, {notes}")),
        )
    }
}
