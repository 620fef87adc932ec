//! The libraries' main entry points, in the order of the crates' layers.

use std::io::{self, Write};

use anyhow::Result;
use ibfab::capture::{Reader, Recorder, Writer};
use ibfab::client::Client;
use ibfab::flow::Traffic;
use ibfab::health::{Loss, what_if};
use ibfab::mad::{Limits, Pump};
use ibfab::report::findings::{Inspection, Survey};
use ibfab::report::page::Report;
use ibfab::report::slurm::TopologyConf;
use ibfab::route::check::Checker;
use ibfab::route::format::{Dump, SavedTables};
use ibfab::route::multicast::Planner;
use ibfab::route::{LiveRouter, Router};
use ibfab::scan::{counters, discover};
use ibfab::sim::SharedSimulator;
use ibfab::sm::{Config, sweep_once};
use ibfab::testbed::Testbed;
use ibfab::topo::{self, Baseline, Design, Generator, LidCache, LidPolicy, Shape};
use ibfab::wire::{Lid, Sl};

use crate::{Inputs, Times};

pub(crate) fn time(inputs: &Inputs) -> Result<Times> {
    let mut times = Times::default();
    topology(inputs, &mut times)?;
    routing(inputs, &mut times)?;
    live(inputs, &mut times)?;
    Ok(times)
}

fn topology(&Inputs { radix, ref plan, ref tree, .. }: &Inputs, times: &mut Times) -> Result<()> {
    times
        .take("`Generator::generate`", || Ok(Generator::new(Shape::KAry { radix }).generate()?))?;
    times.take("`Design::plans`", || Ok(Design::new(radix).plans()?))?;
    let text = times.take("`Fabric::ibnetdiscover`", || Ok(tree.ibnetdiscover().to_string()))?;
    times.take("`topo::read`", || Ok(topo::read(text.as_bytes())?))?;
    times.take("`LidPolicy::assign`, keeping the LIDs", || {
        Ok(LidPolicy::new().assign(&mut tree.clone(), &mut LidCache::new())?)
    })?;
    times.take("`topo::diff`, with a plan", || Ok(topo::diff(plan, tree, Baseline::Plan)))?;
    times.take("`Inspection::findings`", || Ok(Inspection::new(tree).findings()))?;
    times.take("`TopologyConf`", || Ok(TopologyConf::new(tree).to_string()))?;
    Ok(())
}

fn routing(Inputs { tree, graph, .. }: &Inputs, times: &mut Times) -> Result<()> {
    let router = Router::new();
    let routes = times.take("`Router::route`, the tree", || Ok(router.route(tree)?))?;
    times.take("`Router::route`, the random graph", || Ok(router.route(graph)?))?;
    times.take("`Checker::safety`", || Ok(Checker::new(tree, &routes).safety()))?;
    times.take("`Router::figures`", || Ok(router.figures(tree, &routes)))?;

    let mut live = LiveRouter::new(router.clone(), tree.clone())?;
    live.prepare();
    let mut uplinks = tree.cables().filter(|cable| cable.joins_switches()).step_by(37);
    times
        .take("`LiveRouter::cut`", || Ok(live.cut(uplinks.next().map(|it| it.ends()[0].id()))?))?;

    let hosts: Vec<_> = tree.host_ports().map(|port| port.id()).collect();
    times.take("`multicast::Planner`, one group of all hosts", || {
        Ok(Planner::new(tree, &routes)?.plan(Lid::MIN_MULTICAST, Sl::ZERO, &hosts, None))
    })?;
    let dump = times.take("`Dump::write_lfts`", || {
        let mut dump = Vec::new();
        Dump::new(tree, &routes).write_lfts(&mut dump)?;
        Ok(dump)
    })?;
    times
        .take("`SavedTables::from_reader`", || Ok(SavedTables::from_reader(&dump[..], "dump")?))?;

    let loss = Vec::from_iter(tree.switches().next().map(|switch| Loss::Node(switch.id())));
    times.take("`health::what_if`", || Ok(what_if(tree, Some(&routes), &router, &loss)?))?;
    let traffic = Traffic::new(tree, &routes).with_load(0.5);
    times.take("`Traffic::solve`, the flow model", || Ok(traffic.solve()?))?;
    times.take("`Traffic::simulate`, the packet model", || Ok(traffic.simulate()?))?;
    times.take("`Report::to_html`", || Ok(Report::new(tree).with_routes(&routes).to_html()))?;
    Ok(())
}

fn live(Inputs { tree, .. }: &Inputs, times: &mut Times) -> Result<()> {
    let power_on = || Ok(SharedSimulator::power_on(tree).default_port()?);
    times.take("`SharedSimulator::power_on`", power_on)?;
    let mut port = times.take("`sm::sweep_once`, from power-on", || {
        let mut port = power_on()?;
        sweep_once(&mut port, Config::default())?;
        Ok(port)
    })?;
    let subnet = times.take("`scan::discover`", || Ok(discover(&mut port, Limits::default())?))?;
    let (fabric, mut reader) = (subnet.to_fabric(), counters::Reader::new(Limits::default()));
    times.take("`counters::Reader`, every port", || {
        reader.read(&fabric, |_| true);
        Pump::default().run_until(&mut port, &mut reader, |reader| reader.is_idle())?;
        Ok(reader.take_sample())
    })?;
    times.take("`Survey::live`", || Ok(Survey::live(&mut port)?))?;

    let capture = times.take("`capture::Recorder`, a discovery", || {
        let mut capture = Vec::new();
        let mut recorder = Recorder::new(&mut port, Writer::new(&mut capture)?);
        discover(&mut recorder, Limits::default())?;
        recorder.finish()?;
        Ok(capture)
    })?;
    times.take("`capture::Reader::print_all`", || {
        let mut reader = Reader::new(&capture[..])?;
        Ok(reader.print_all(io::sink(), |line, record| writeln!(line, "{}", record.decode()))?)
    })?;

    let testbed = times.take("`Testbed::start`", || Ok(Testbed::start(tree)?))?;
    let mut client = Client::connect(testbed.default_port())?;
    times.take("`client::Client::fabric`", || Ok(client.fabric()?))?;
    Ok(())
}
