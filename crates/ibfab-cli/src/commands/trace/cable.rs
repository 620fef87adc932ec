//! Who uses a cable: the hosts whose routes cross it, in each direction.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::anyhow;
use ibfab::report::findings::{CableUsers, Location, Survey, Tracer};
use ibfab::topo::{Fabric, Port};
use ibfab::wire::Escaped;
use serde_json::{Value, json};

use crate::exit::{Failure, Outcome};
use crate::output;

/// Hosts beyond these many are counted and not listed.
const MAX_LISTED: usize = 8;

struct Direction<'a> {
    fabric: &'a Fabric,
    exit: Port<'a>,
    users: CableUsers<'a>,
}

pub(super) fn run(survey: &Survey, name: &str, lists_all: bool, json: bool) -> Outcome {
    let fabric = &survey.fabric;
    let port = fabric.find_only_port(name).map_err(Failure::bad_input)?;
    if port.number().get() == 0 {
        let advice = anyhow!("{} is a switch: add the port's [NUMBER] to its name", port.node());
        return Err(Failure::bad_input(advice));
    }
    let (tracer, exits) = (super::tracer_of(survey)?, Tracer::exits_at(port));
    let directions: Vec<_> =
        exits.map(|exit| Direction { fabric, exit, users: tracer.users(exit) }).collect();
    if directions.is_empty() {
        return Err(anyhow!("{port} has no link").into());
    }

    if json {
        let directions = Value::from_iter(directions.iter().map(Direction::to_json));
        output::print_json(&json!({ "directions": directions }))?;
    } else {
        let limit = if lists_all { usize::MAX } else { MAX_LISTED };
        output::print(|out| directions.iter().try_for_each(|it| it.write(out, limit)))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Direction<'_> {
    fn to_json(&self) -> Value {
        let routes = self.users.crossings().iter().map(|crossing| {
            let lids = crossing.sources.iter().map(|&it| self.fabric.port(it).lid());
            json!({ "lid": crossing.lid, "from_lids": Vec::from_iter(lids) })
        });
        json!({
            "from": Location::from(self.exit),
            "to": self.exit.peer().map(Location::from),
            "host_routes": self.users.host_routes(),
            "switch_routes": self.users.switch_routes(),
            "senders": Vec::from_iter(self.users.senders().into_iter().map(Location::from)),
            "receivers": Vec::from_iter(self.users.receivers().into_iter().map(Location::from)),
            "routes": Value::from_iter(routes),
        })
    }

    fn write(&self, out: &mut dyn Write, limit: usize) -> io::Result<()> {
        match self.exit.peer() {
            Some(peer) => writeln!(out, "From {} to {peer}", self.exit)?,
            None => writeln!(out, "Into {}, which has no link", self.exit)?,
        }
        let (hosts, switches) = (self.users.host_routes(), self.users.switch_routes());
        writeln!(out, "  routes     {hosts} between hosts, {switches} to or from switches")?;
        for (label, ports) in
            [("senders", self.users.senders()), ("receivers", self.users.receivers())]
        {
            let names: Vec<_> = ports.iter().take(limit).map(|&port| short_name(port)).collect();
            let colon = if names.is_empty() { "" } else { ": " };
            write!(out, "  {label:9}  {}{colon}{}", ports.len(), names.join(", "))?;
            match ports.len() - names.len() {
                0 => writeln!(out)?,
                more => writeln!(out, ", and {more} more (--all lists them)")?,
            }
        }
        Ok(())
    }
}

fn short_name(port: Port<'_>) -> String {
    let node = port.node();
    let name = match node.description() {
        "" => node.guid().to_string(),
        name => format!("\"{}\"", Escaped(name)),
    };
    if node.links().count() > 1 { format!("{name}[{}]", port.number()) } else { name }
}
