//! What `check` and `diff` share: reading a cabling plan, and printing a work order.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use ibfab::report::findings::Location;
use ibfab::topo::{Fabric, Parsed, PlanReader, Step};
use serde_json::{Value, json};

use crate::exit::Failure;
use crate::input;

#[derive(Debug, clap::Args)]
pub(crate) struct PlanArguments {
    /// The titles of the plan's four columns, if it is a spreadsheet and ibfab cannot guess them
    #[arg(long, value_name = "NAME,PORT,NAME,PORT", value_parser = titles)]
    plan_columns: Option<[String; 4]>,
}

fn titles(text: &str) -> Result<[String; 4], &'static str> {
    let titles: Vec<_> = text.split(',').map(|title| title.trim().to_owned()).collect();
    titles.try_into().map_err(|_| "expected four titles: a name and a port for each end")
}

impl PlanArguments {
    /// Reads a plan or an earlier dump of `built`, and prints what is wrong with the file.
    pub(crate) fn read(&self, path: &Path, built: &Fabric) -> Result<Parsed, Failure> {
        let reader = PlanReader::new().with_fabric(built);
        let reader = self.plan_columns.clone().into_iter().fold(reader, PlanReader::with_columns);
        let parsed = match path == "-" {
            true => reader.read(&input::read_bytes(path)?).with_context(|| input::name(path)),
            false => reader.open(path).map_err(Into::into),
        };
        let parsed = parsed.map_err(Failure::bad_input)?;
        input::print_warnings(path, &parsed.warnings);
        Ok(parsed)
    }
}

/// Numbers the steps, and after `most` only counts them.
pub(crate) fn write_work_order(
    out: &mut dyn Write,
    steps: &[Step<'_>],
    most: usize,
) -> io::Result<()> {
    if !steps.is_empty() {
        writeln!(out, "Work order:")?;
    }
    (1..)
        .zip(steps)
        .take(most)
        .try_for_each(|(number, step)| writeln!(out, "{number:4}. {step}."))?;
    match steps.len().saturating_sub(most) {
        0 => Ok(()),
        rest => writeln!(out, "      and {rest} more (--all lists them)"),
    }
}

pub(crate) fn work_order_to_json(steps: &[Step<'_>]) -> Value {
    let to_json = |step: &Step<'_>| {
        let ports =
            step.sockets().into_iter().flatten().map(|socket| Location::from(socket.port()));
        json!({ "kind": step.kind(), "summary": step.to_string(), "ports": Vec::from_iter(ports) })
    };
    steps.iter().map(to_json).collect()
}
