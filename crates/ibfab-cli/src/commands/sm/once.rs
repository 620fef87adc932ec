//! A single sweep, with progress and a summary.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Context;
use ibfab::mad::Transport;
use ibfab::sm::{Event, Mode, Phase, Runner, SweepReport};
use ibfab_daemon::{Log, PidFile, Snapshot, journal};
use serde::Serialize;

use super::{Setup, serve};
use crate::exit::Outcome;
use crate::output;
use crate::progress::{REDRAW_INTERVAL, Spinner};

/// Ports and problems beyond these many are counted and not listed.
const MAX_LISTED: usize = 10;

pub(super) fn run(setup: &Setup) -> Outcome {
    let _pid_file = setup.arguments.pidfile.as_deref().map(PidFile::create).transpose()?;
    let warnings = setup.warn();
    let mut runner = setup.runner(Mode::Once)?;
    let log =
        setup.settings.log.file.as_ref().map(|_| serve::start_log(setup, None)).transpose()?;
    let outcome = sweep(&mut runner, warnings, setup.arguments.json);
    log.as_ref().map(Log::flush);
    let dump_folder = setup.dump_folder().filter(|_| setup.settings.dumps_tables);
    if let Some((snapshot, folder)) = Snapshot::of(runner.manager()).zip(dump_folder) {
        snapshot.write(&folder).context("cannot write the dump")?;
    }
    outcome
}

fn sweep(runner: &mut Runner<impl Transport>, mut warnings: Vec<String>, json: bool) -> Outcome {
    let (mut progress, mut stopwatch) = (Spinner::new(), Stopwatch::new());
    let mut peers_shown = BTreeSet::new();
    loop {
        match runner.next_event(REDRAW_INTERVAL)?.inspect(journal::record) {
            Some(Event::Stopped) => break,
            Some(Event::Phase(phase)) => stopwatch.enter(phase),
            Some(Event::Warning(warning)) => {
                progress.suspend(|| output::warn(&warning));
                warnings.push(warning.to_string());
            }
            // Several events about one peer can read the same, and one line is enough.
            Some(Event::Peer(peer)) if peers_shown.insert(peer.to_string()) => {
                progress.suspend(|| output::note(peer))
            }
            _ => progress.show(|| {
                let (nodes, smps) = (runner.manager().subnet().slots(), runner.manager().smps());
                format!(
                    "{}: {nodes} nodes, {} Gets, {} Sets",
                    stopwatch.phase, smps.gets, smps.sets
                )
            }),
        }
    }
    drop(progress);
    let report = runner.outcome()?;
    let summary = OnceSummary::new(&report, stopwatch.stop(), warnings);
    match json {
        true => output::print_json(&summary)?,
        false => output::print(|out| summary.write(out))?,
    }
    let has_asked = |drain| runner.manager().config().drains.contains(drain);
    let is_done = report.is_up() && !report.idle_drains.iter().any(has_asked);
    Ok(if is_done { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Times phases by the real clock, which on a simulated fabric is not the manager's.
struct Stopwatch {
    phase: Phase,
    since: Instant,
    spent: BTreeMap<Phase, Duration>,
}

impl Stopwatch {
    fn new() -> Self {
        Self { phase: Phase::Discovery, since: Instant::now(), spent: BTreeMap::new() }
    }

    fn enter(&mut self, phase: Phase) {
        *self.spent.entry(self.phase).or_default() += self.since.elapsed();
        (self.phase, self.since) = (phase, Instant::now());
    }

    fn stop(mut self) -> BTreeMap<Phase, Duration> {
        self.enter(self.phase);
        self.spent
    }
}

#[derive(Serialize)]
struct OnceSummary<'a> {
    up: bool,
    switches: usize,
    hosts: usize,
    cables: usize,
    lids_assigned: usize,
    engine: Option<&'a str>,
    vls: Option<u8>,
    gets: u64,
    sets: u64,
    lft_sets: u64,
    retries: u64,
    seconds: f64,
    phase_seconds: BTreeMap<String, f64>,
    inactive_ports: Vec<String>,
    misaddressed_ports: Vec<String>,
    lost_routes: u64,
    unmet_policy: Vec<String>,
    warnings: Vec<String>,
    error: Option<String>,
    #[serde(skip)]
    report: &'a SweepReport,
    #[serde(skip)]
    phases: BTreeMap<Phase, Duration>,
}

impl<'a> OnceSummary<'a> {
    fn new(
        report: &'a SweepReport,
        phases: BTreeMap<Phase, Duration>,
        warnings: Vec<String>,
    ) -> Self {
        Self {
            up: report.is_up(),
            switches: report.switches,
            hosts: report.hosts,
            cables: report.cables,
            lids_assigned: report.lids_assigned,
            engine: report.routing.as_ref().map(|routing| routing.engine.as_str()),
            vls: report.routing.as_ref().map(|routing| routing.vls),
            gets: report.smps.gets,
            sets: report.smps.sets,
            lft_sets: report.smps.lft_sets,
            retries: report.smps.retries,
            seconds: phases.values().sum::<Duration>().as_secs_f64(),
            phase_seconds: phases
                .iter()
                .map(|(phase, it)| (phase.to_string(), it.as_secs_f64()))
                .collect(),
            inactive_ports: report.inactive.iter().map(ToString::to_string).collect(),
            misaddressed_ports: report.misaddressed.iter().map(ToString::to_string).collect(),
            lost_routes: report.lost_routes,
            unmet_policy: report.unmet.iter().map(ToString::to_string).collect(),
            warnings,
            error: report.error.as_ref().map(ToString::to_string),
            report,
            phases,
        }
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { switches, hosts, cables, gets, sets, lft_sets, retries, .. } = self;
        writeln!(out, "found    {switches} switches, {hosts} hosts, {cables} cables")?;
        writeln!(out, "LIDs     {} assigned, the rest kept", self.lids_assigned)?;
        if let Some(routing) = &self.report.routing {
            let reason = if routing.reason.is_empty() { "" } else { ": " };
            writeln!(
                out,
                "routes   {} on {} VL(s){reason}{}",
                routing.engine, routing.vls, routing.reason
            )?;
            routing.repair.iter().try_for_each(|repair| writeln!(out, "         {repair}"))?;
        }
        writeln!(
            out,
            "SMPs     {gets} Gets, {sets} Sets ({lft_sets} forwarding blocks), {retries} retries"
        )?;
        let phases: Vec<_> =
            self.phases.iter().map(|(phase, it)| format!("{phase} {it:.1?}")).collect();
        writeln!(
            out,
            "time     {:.1?}: {}",
            Duration::from_secs_f64(self.seconds),
            phases.join(", ")
        )?;

        list(out, "unseen", self.report.problems.iter())?;
        list(out, "inactive", self.inactive_ports.iter())?;
        list(out, "bad LID", self.misaddressed_ports.iter())?;
        list(out, "silent", self.report.silent.iter())?;
        if self.report.lost_routes > 0 {
            writeln!(out, "lost     {} route(s) to hosts", self.report.lost_routes)?;
        }
        list(out, "policy", self.report.unmet.iter())?;
        list(out, "error", self.error.iter())?;
        match (self.up, self.warnings.len()) {
            (true, 0) => writeln!(out, "The subnet is up."),
            (true, warnings) => writeln!(out, "The subnet is up, with {warnings} warning(s)."),
            (false, _) => writeln!(out, "The subnet is NOT up."),
        }
    }
}

fn list(
    out: &mut dyn Write,
    label: &str,
    items: impl ExactSizeIterator<Item = impl std::fmt::Display>,
) -> io::Result<()> {
    let unlisted = items.len().saturating_sub(MAX_LISTED);
    items.take(MAX_LISTED).try_for_each(|item| writeln!(out, "{label:8} {item}"))?;
    if unlisted > 0 { writeln!(out, "{label:8} and {unlisted} more") } else { Ok(()) }
}
