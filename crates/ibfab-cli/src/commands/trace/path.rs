//! The path between two ports, there and back.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::anyhow;
use ibfab::report::findings::{Location, Path, PathSpec, PathSpecError};
use ibfab::topo::{Fabric, Port};
use ibfab::wire::{Escaped, Lid, PKey, Sl};
use serde_json::{Value, json};

use crate::colour::{self, paint};
use crate::exit::{Failure, Outcome};
use crate::output;
use crate::source::LoadedFabric;

/// One direction of the path.
struct TracedPath<'a> {
    from: Port<'a>,
    /// `None` if no port that can be seen has the LID.
    to: Option<Port<'a>>,
    lid: Lid,
    sl: Option<Sl>,
    path: Path,
}

pub(super) fn run(
    source: LoadedFabric,
    names: &[String],
    choice: (Option<Sl>, Option<PKey>),
    json: bool,
) -> Outcome {
    let LoadedFabric { mut survey, mut surveyor } = source;
    super::tracer_of(&survey)?;
    let path_specs = match names {
        [one, other] => survey.path_specs(Some(one), other),
        [other] => survey.path_specs(None, other),
        _ => return Err(Failure::bad_input(anyhow!("name one port or two"))),
    };
    let mut path_specs = path_specs.map_err(|error| match error {
        PathSpecError::NoLid(_) => error.into(),
        _ => Failure::bad_input(error),
    })?;
    for spec in &mut path_specs {
        (spec.sl, spec.p_key) = choice;
        if let Some(surveyor) = &mut surveyor {
            *spec = surveyor.with_path_sl(&survey, *spec);
            surveyor.read_path(&mut survey, *spec)?;
        }
    }

    let (fabric, tracer) = (&survey.fabric, super::tracer_of(&survey)?);
    let traced = |spec @ PathSpec { from, to, lid, sl, .. }| {
        let (from, to) = (fabric.port(from), to.map(|to| fabric.port(to)));
        TracedPath { from, to, lid, sl, path: tracer.follow(spec) }
    };
    let paths: Vec<_> = path_specs.into_iter().map(traced).collect();
    if json {
        let [there, back] =
            [0, 1].map(|index| paths.get(index).map(|traced| traced.to_json(fabric)));
        output::print_json(&json!({ "there": there, "back": back }))?;
    } else {
        output::print(|out| {
            paths[0].write(out, fabric)?;
            paths[1..].iter().try_for_each(|back| writeln!(out).and(back.write(out, fabric)))
        })?;
    }
    let arrives = paths.iter().all(|traced| traced.path.broken.is_none());
    Ok(if arrives { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl TracedPath<'_> {
    fn cables<'a>(&self, fabric: &'a Fabric) -> impl Iterator<Item = (Port<'a>, Port<'a>)> {
        let exits = self.path.cables.iter().map(|&exit| fabric.port(exit));
        exits.filter_map(|exit| Some((exit, exit.peer()?)))
    }

    fn to_json(&self, fabric: &Fabric) -> Value {
        let hops = self.cables(fabric).map(
            |(exit, entrance)| json!({ "from": Location::from(exit), "to": Location::from(entrance) }),
        );
        json!({
            "from": Location::from(self.from),
            "to": self.to.map(Location::from),
            "lid": self.lid,
            "sl": self.sl,
            "p_keys": self.path.p_keys,
            "dropped_sls": Value::from_iter(self.path.dropped_sls.iter().map(|&(sl, port)| json!({ "sl": sl, "at": Location::from(fabric.port(port)) }))),
            "arrives": self.path.broken.is_none(),
            "rate": self.path.rate,
            "hops": Value::from_iter(hops),
            "broken": self.path.broken,
        })
    }

    fn write(&self, out: &mut dyn Write, fabric: &Fabric) -> io::Result<()> {
        let to = self.to.map_or_else(|| "no port in sight".to_owned(), |to| to.to_string());
        let sl = self.sl.filter(|&sl| sl != Sl::ZERO).map(|sl| format!(", SL {}", sl.get()));
        writeln!(out, "From {} to {to}, LID {}{}", self.from, self.lid, sl.unwrap_or_default())?;
        writeln!(out, "    LID   IN  OUT  RATE     GUID                NODE")?;
        let mut entrance = None;
        for (exit, next) in self.cables(fabric) {
            write_node(out, exit, [entrance.replace(next), Some(exit)])?;
        }
        write_node(out, entrance.unwrap_or(self.from), [entrance, None])?;

        if let Some(place) = &self.path.broken {
            return writeln!(out, "{} at {place}", paint(colour::BAD, "Breaks"));
        }
        let cables = self.path.cables.len();
        let cables = ibfab::text::counted(cables, "cable");
        write!(out, "{} over {cables}", paint(colour::GOOD, "Arrives"))?;
        if let Some(rate) = self.path.rate.filter(|_| fabric.has_stated_rates()) {
            write!(out, "; the slowest is {rate}, {} Gb/s", f64::from(rate.nominal_mbps()) / 1e3)?;
        }
        writeln!(out)?;
        self.write_limits(out, fabric)
    }

    /// Prints the P_Keys that the path needs and the SLs that it drops, if there are such limits.
    fn write_limits(&self, out: &mut dyn Write, fabric: &Fabric) -> io::Result<()> {
        if let Some(keys) = self.path.p_keys.as_ref().filter(|keys| **keys != [PKey::DEFAULT]) {
            let keys: Vec<_> = keys.iter().map(ToString::to_string).collect();
            writeln!(out, "With P_Key {}", keys.join(" or "))?;
        }
        let mut dropped = self.path.dropped_sls.clone();
        dropped.sort_by_key(|&(_, port)| port);
        for run in dropped.chunk_by(|one, other| one.1 == other.1) {
            let sls: Vec<_> = run.iter().map(|(sl, _)| sl.get().to_string()).collect();
            writeln!(out, "{} drops SL {}", fabric.port(run[0].1), sls.join(", "))?;
        }
        Ok(())
    }
}

fn write_node(out: &mut dyn Write, at: Port<'_>, ports: [Option<Port<'_>>; 2]) -> io::Result<()> {
    fn cell(value: Option<impl ToString>) -> String {
        value.map_or_else(|| "-".to_owned(), |value| value.to_string())
    }
    let [entrance, exit] = ports.map(|port| cell(port.map(Port::number)));
    let (lid, rate) = (cell(at.lid()), cell(ports[1].and_then(Port::rate)));
    let (guid, name) = (at.node().guid(), Escaped(at.node().description()));
    writeln!(out, "  {lid:>5}  {entrance:>3}  {exit:>3}  {rate:7}  {guid}  {name}")
}
