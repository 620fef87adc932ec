//! How many path queries a second OpenSM and our subnet manager answer on a served fabric.
//!
//! Usage: `path_storm [RADIX]`, for a three-tier tree of that radix. It needs `opensm`. The server,
//! the manager and the asker are three processes, as they are under `ibfab sim`. The asker keeps
//! as many queries in flight as there are hosts, as when a job starts.

use std::ffi::OsStr;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use anyhow::{Context, Result, bail, ensure};
use ibfab::mad::{Address, Received, Transmit, Transport};
use ibfab::sa::Client;
use ibfab::sim::{Options, Simulator};
use ibfab::sm::{Config, Event, Mode, Runner};
use ibfab::topo::{Fabric, Generator, Port, Shape};
use ibfab::umad::{PortSelector, Umad};
use ibfab::wire::mad::Method;
use ibfab::wire::sa::{NodeRecord, PathRecord, Query, SaMessage};
use ibfab::wire::smp::Priority;
use ibfab::wire::{Gid, NodeType, PKey};
use ibfab_serve::Server;
use ibfab_testkit::{Running, wait_until};
use tempfile::TempDir;

const RUN_TIME: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(2);
/// OpenSM takes long to bring a large subnet up.
const TIME_LIMIT: Duration = Duration::from_secs(600);
const STORM_BEGINS: &str = "asking";
const REROUTED: &str = "new routes";

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--manage", priority] => manage(priority),
        ["--ask", manager] => ask(manager),
        [] => compare(16),
        [radix] => compare(radix.parse().context("the radix")?),
        _ => bail!("usage: path_storm [RADIX]"),
    }
}

fn compare(radix: usize) -> Result<()> {
    let fabric = Generator::new(Shape::KAry { radix }).generate()?;
    let leaf = fabric.host_ports().last().and_then(Port::peer).context("no host")?.node();
    let (cut, _) = leaf.links().find(|(_, far)| far.node().is_switch()).context("no uplink")?;

    let mut server = serve(&fabric, |site| measure_ours(site, cut))?;
    for end in cut.cable().context("no cable")?.ends() {
        let table = server.simulator().unicast_table(end.node().id());
        ensure!(!table.contains(&end.number().get()), "{end} still routes into the cut");
    }
    serve(&fabric, measure_opensm).map(drop)
}

/// Serves `fabric` while `work` runs, and returns the server with what was done to it.
fn serve(fabric: &Fabric, work: impl FnOnce(&Site<'_>) -> Result<()>) -> Result<Server> {
    let (site, stop) = (Site { fabric, folder: tempfile::tempdir()? }, AtomicBool::new(false));
    let simulator = Simulator::new(fabric, Options::default().with_waiting_smps(64));
    let mut server = Server::bind(site.socket(), simulator)?;
    let outcome = thread::scope(|scope| {
        scope.spawn(|| server.run(&stop));
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&site)));
        stop.store(true, Ordering::Relaxed);
        outcome
    });
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)).map(|()| server)
}

struct Site<'a> {
    fabric: &'a Fabric,
    folder: TempDir,
}

impl Site<'_> {
    fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    fn on_host(&self, index: usize, program: impl AsRef<OsStr>) -> Result<Command> {
        let host = self.fabric.end_nodes().nth(index).context("too few hosts")?.description();
        let (mut command, folder) =
            (ibfab_serve::command(self.socket(), Some(host), program)?, self.folder.path());
        command.current_dir(folder).env("OSM_CACHE_DIR", folder).env("OSM_TMP_DIR", folder);
        Ok(command)
    }

    /// Starts this program in one of its other roles.
    fn start(&self, host: usize, arguments: [&str; 2]) -> Result<Running> {
        Ok(Running::start(self.on_host(host, env::current_exe()?)?.args(arguments)))
    }

    fn start_storm(&self, manager: &Running) -> Result<Running> {
        self.start(1, ["--ask", &manager.id().to_string()])
    }
}

fn print_rate(label: &str, storm: Running) {
    let output = storm.finish(TIME_LIMIT).success();
    println!("{label}: {}", output.lines().last().unwrap_or_default());
}

fn measure_opensm(site: &Site<'_>) -> Result<()> {
    let opensm = Running::start(site.on_host(0, "opensm")?.args(["-f", "log", "-n", "64"]));
    print_rate("OpenSM", site.start_storm(&opensm)?);
    Ok(())
}

/// The second storm has a standby watching the master, and a cable pulled in its course.
fn measure_ours(site: &Site<'_>, cut: Port<'_>) -> Result<()> {
    let master = site.start(0, ["--manage", "1"])?;
    print_rate("ibfab", site.start_storm(&master)?);

    let mut standby = site.start(2, ["--manage", "0"])?;
    standby.wait_for_output("now Standby");
    let mut storm = site.start_storm(&master)?;
    storm.wait_for_output(STORM_BEGINS);
    let repairs = || master.stdout().matches(REROUTED).count();
    let (before, start) = (repairs(), Instant::now());
    ibfab_serve::control(site.socket(), &format!("pull {}[{}]", cut.node().guid(), cut.number()))?;
    wait_until("the repair", || repairs() > before);
    let repair = start.elapsed();

    print_rate("ibfab with a standby and a cut", storm);
    ensure!(!standby.stdout().contains("now Master"), "the standby took over");
    println!("the standby did not take over, and the cut was repaired after {repair:.2?}");
    println!("{}", master.stdout().lines().last().unwrap_or_default());
    Ok(())
}

fn manage(priority: &str) -> Result<()> {
    let (port, mut config) = (Umad::open(&PortSelector::default())?, Config::default());
    config.election.priority = Priority::new(priority.parse()?).context("the priority")?;
    let mut runner = Runner::new(port, Mode::Daemon, config)?;
    loop {
        match runner.next_event(Duration::from_secs(1))? {
            Some(Event::Swept(report)) if report.routing.is_some() => {
                println!("{REROUTED}: {report}")
            }
            Some(event @ Event::RoleChanged { .. }) => println!("{event}"),
            _ => {}
        }
    }
}

/// The GIDs of all hosts, once the manager answers.
fn await_hosts() -> Result<Vec<Gid>> {
    let list = || -> Result<Vec<NodeRecord>> {
        let mut client = Client::connect(Umad::open(&PortSelector::default())?)?;
        client.path_to(client.gid())?;
        Ok(client.table(Query::new().with(NodeRecord::NODE_TYPE, NodeType::Ca))?)
    };
    let mut attempts =
        (0..3000).map(|_| list().inspect_err(|_| thread::sleep(Duration::from_millis(100))));
    let nodes = attempts.find_map(Result::ok).context("the manager does not answer")?;
    Ok(nodes.iter().map(|node| Gid::link_local(node.node_info().port_guid())).collect())
}

/// The processor time that all threads of a process have used.
fn processor_time(process: &str) -> Result<Duration> {
    let mut nanoseconds = 0;
    for task in fs::read_dir(format!("/proc/{process}/task"))? {
        let times = fs::read_to_string(task?.path().join("schedstat"))?;
        nanoseconds += times.split(' ').next().context("no time")?.parse::<u64>()?;
    }
    Ok(Duration::from_nanos(nanoseconds))
}

/// Asks for [`RUN_TIME`], and beyond that for as long as standard input stays open.
fn ask(manager: &str) -> Result<()> {
    let (hosts, mut random) = (await_hosts()?, fastrand::Rng::with_seed(1));
    let mut port = Umad::open(&PortSelector::default())?;
    let transmit = Transmit::request(Address::general(port.port().sm_lid), TIMEOUT);
    let like_linux =
        Query::new().with(PathRecord::P_KEY, PKey::DEFAULT).with(PathRecord::REVERSIBLE, true);

    println!("{STORM_BEGINS}");
    let input = thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let in_flight = u32::try_from(hosts.len())?;
    let (start, used_before) = (port.now(), processor_time(manager)?);
    let (mut sent, mut answered, mut answer) = (0, 0, Vec::new());
    while sent == 0 || answered < sent {
        while sent - answered < in_flight && (port.now() - start < RUN_TIME || !input.is_finished())
        {
            let [source, destination] = [(); 2].map(|()| hosts[random.usize(..hosts.len())]);
            let query =
                like_linux.with(PathRecord::SGID, source).with(PathRecord::DGID, destination);
            port.send(&transmit, query.request(Method::Get).with_tid(sent.into()).as_bytes())?;
            sent += 1;
        }
        let received = port.receive(port.now() + TIMEOUT, &mut answer)?;
        ensure!(matches!(received, Some(Received::From(_))), "a query was not answered");
        ensure!(SaMessage::parse(&answer)?.header().status().is_ok(), "a query was refused");
        answered += 1;
    }
    let rate = f64::from(answered) / (port.now() - start).as_secs_f64();
    let each = processor_time(manager)?.saturating_sub(used_before) / answered;
    println!("{rate:.0} paths a second, and {each:.1?} of the manager's processor time for each");
    Ok(())
}
