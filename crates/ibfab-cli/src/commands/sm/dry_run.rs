//! `ibfab sm --dry-run`: what a takeover would change.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use ibfab::scan::Register;
use ibfab::sm::{Event, Mode, SweepReport};
use ibfab::topo::PortLabel;
use serde::Serialize;

use super::Setup;
use crate::exit::Outcome;
use crate::output;

pub(super) fn run(setup: &Setup) -> Outcome {
    let mut preview = Preview { warnings: setup.warn(), ..Preview::default() };
    let mut runner = setup.runner(Mode::DryRun)?;
    let report = runner.finish(|event| match event {
        Event::WouldWrite { port, register, fields, .. } => preview.add(&port, register, &fields),
        Event::Warning(warning) => {
            output::warn(&warning);
            preview.warnings.push(warning.to_string());
        }
        _ => {}
    })?;
    preview.managers = runner.manager().peers().map(ToString::to_string).collect();
    preview.add_report(&report);
    match setup.arguments.json {
        true => output::print_json(&preview)?,
        false => output::print(|out| preview.write(out, &report))?,
    }
    report.error.map_or(Ok(ExitCode::SUCCESS), |error| Err(error.into()))
}

#[derive(Default, Serialize)]
struct Preview {
    switches: usize,
    hosts: usize,
    managers: Vec<String>,
    lids_assigned: usize,
    routes_moved: Option<u64>,
    sets: u64,
    lft_sets: u64,
    /// By the field or the table that would change.
    changes: BTreeMap<String, Changes>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Changes {
    count: u64,
    example: String,
}

impl Preview {
    fn add(&mut self, port: &PortLabel, register: Register, fields: &[String]) {
        self.sets += 1;
        self.lft_sets += u64::from(matches!(register, Register::Forwarding { .. }));
        let mut count = |what: String, example: &dyn Fn() -> String| {
            self.changes
                .entry(what)
                .or_insert_with(|| Changes { count: 0, example: example() })
                .count += 1;
        };
        if fields.is_empty() {
            count(kind_of(register), &|| format!("{register} of {port}"));
        }
        for (field, change) in fields.iter().map(|it| it.split_once(' ').unwrap_or((it, ""))) {
            count(format!("{} {field}", kind_of(register)), &|| format!("{change} at {port}"));
        }
    }

    fn add_report(&mut self, report: &SweepReport) {
        (self.switches, self.hosts, self.lids_assigned) =
            (report.switches, report.hosts, report.lids_assigned);
        self.routes_moved =
            report.routing.as_ref().and_then(|it| it.repair).map(|repair| repair.moved);
    }

    fn write(&self, out: &mut dyn Write, report: &SweepReport) -> io::Result<()> {
        writeln!(out, "found    {} switches, {} hosts", self.switches, self.hosts)?;
        self.managers.iter().try_for_each(|manager| writeln!(out, "         {manager}"))?;
        writeln!(out, "LIDs     {} port(s) would get a new one", self.lids_assigned)?;
        match report.routing.as_ref().map(|routing| (&routing.engine, routing.repair)) {
            Some((_, Some(repair))) => writeln!(out, "routes   {repair}")?,
            Some((engine, None)) => writeln!(out, "routes   all new, by {engine}")?,
            None => {}
        }
        let width = self.changes.keys().map(String::len).max().unwrap_or(0);
        for (what, Changes { count, example }) in &self.changes {
            writeln!(out, "{count:>8} {what:width$}  such as {example}")?;
        }
        match self.sets {
            0 if report.error.is_some() => Ok(()),
            0 => writeln!(out, "A takeover would change nothing."),
            sets => {
                writeln!(out, "A takeover would write {sets} register(s). Nothing was changed.")
            }
        }
    }
}

fn kind_of(register: Register) -> String {
    match register {
        Register::Forwarding { .. } => "forwarding blocks".into(),
        Register::Multicast { .. } => "multicast blocks".into(),
        Register::PKeys { .. } => "P_Key blocks".into(),
        Register::Guids { .. } => "GUID blocks".into(),
        Register::Arbitration(_) => "VL arbitration blocks".into(),
        Register::SlToVl { .. } => "SL-to-VL maps".into(),
        _ => register.to_string(),
    }
}
