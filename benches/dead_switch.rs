//! How long traffic is lost when a switch dies, under OpenSM and under ibfab, on a served fabric.
//!
//! `cargo build --release && cargo run --release --example dead_switch -- RADIX|FILE...`
//!
//! For each tier above the leaves, three switches lose all their cables in turn: the one nearest to
//! the manager, whose directed routes cross it; the one that traps cross; and the farthest. The time
//! runs until a sample of the routes that crossed the switch arrive again. It needs `opensm`.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, panic, thread};

use anyhow::{Context, Result, ensure};
use ibfab::route::Tiers;
use ibfab::sim::{Options, Simulator};
use ibfab::topo::{Fabric, Generator, Node, Port, Shape};
use ibfab::wire::Lid;
use ibfab_serve::Server;
use ibfab_testkit::Running;

/// So many routes are traced to find those that cross a switch, and so many of those are watched.
const SAMPLE: (usize, usize) = (20_000, 40);
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// The seconds without routes, by tier and place of the switch.
type Outages = BTreeMap<(i32, &'static str), f64>;

fn main() -> Result<()> {
    let ibfab = env::current_exe()?.with_file_name("../ibfab").display().to_string();
    println!("| Fabric | Tier | Switch | OpenSM, ms | ibfab, ms |\n|---|--:|---|--:|--:|");
    for name in env::args().skip(1) {
        let fabric = match name.parse() {
            Ok(radix) => Generator::new(Shape::KAry { radix }).generate()?,
            Err(_) => ibfab::topo::read(&fs::read(&name)?)?.fabric,
        };
        let theirs = serve(&fabric, &["opensm", "-f", "opensm.log"])?;
        for (key @ (tier, place), ours) in serve(&fabric, &[&ibfab, "sm"])? {
            let theirs =
                theirs.get(&key).map_or("no route".into(), |it| format!("{:.0}", it * 1e3));
            println!("| {name} | {tier} | {place} | {theirs} | {:.0} |", ours * 1e3);
        }
    }
    Ok(())
}

fn serve(fabric: &Fabric, manager: &[&str]) -> Result<Outages> {
    let (folder, stop) = (tempfile::tempdir()?, AtomicBool::new(false));
    let (folder, socket) = (folder.path(), &folder.path().join("socket"));
    // OpenSM does not limit the SMPs to one switch, and would lose some to the strict buffer.
    let options = Options::default().with_waiting_smps(64);
    let mut server = Server::bind(socket, Simulator::new(fabric, options))?;
    let hosts = fabric.host_ports().filter(|it| it.peer().is_some() && !it.node().is_built_in());
    let site = Site { fabric, socket, hosts: hosts.collect() };
    thread::scope(|scope| {
        scope.spawn(|| server.run(&stop));
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            let host = site.hosts[0].guid().to_string();
            let mut command = ibfab_serve::command(socket, Some(&host), manager[0])?;
            command.args(&manager[1..]).current_dir(folder);
            command.env("OSM_CACHE_DIR", folder).env("OSM_TMP_DIR", folder);
            let _manager = Running::start(&mut command);
            site.lose_switches()
        }));
        stop.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}

struct Site<'a> {
    fabric: &'a Fabric,
    socket: &'a Path,
    /// The manager runs on the first.
    hosts: Vec<Port<'a>>,
}

impl<'a> Site<'a> {
    fn control(&self, line: &str) -> Result<String> {
        Ok(ibfab_serve::control(self.socket, line)?)
    }

    fn trace(&self, source: Port<'_>, lid: Lid) -> Result<Option<String>> {
        let hops = self.control(&format!("trace {} {lid}", source.guid()))?;
        Ok(hops.contains("received by").then_some(hops))
    }

    /// Waits until routes arrive and the manager has sent no Set for a second, and gives the LIDs.
    fn settle(&self) -> Result<Vec<Lid>> {
        let (start, mut sets) = (Instant::now(), String::new());
        loop {
            ensure!(start.elapsed() < TIME_LIMIT, "the subnet does not come to rest");
            thread::sleep(Duration::from_secs(1));
            let stats = self.control("stats")?;
            let now = stats.split([',', '(']).nth(1).context("no count of Sets")?;
            if std::mem::replace(&mut sets, now.to_owned()) != now {
                continue;
            }
            let live = ibfab::topo::read(self.control("topology")?.as_bytes())?.fabric;
            let lids = self.hosts.iter().map(|host| live.port_by_guid(host.guid())?.lid());
            if let Some(lids) = lids.collect::<Option<Vec<_>>>()
                && self.trace(self.hosts[0], lids[lids.len() - 1])?.is_some()
            {
                return Ok(lids);
            }
        }
    }

    /// The switches by their distance from the manager, as a walk by port numbers meets them.
    fn by_distance(&self) -> Vec<Node<'a>> {
        let (mut order, mut pending) = (Vec::new(), VecDeque::from([self.hosts[0].node()]));
        while let Some(node) = pending.pop_front() {
            for far in node.links().map(|(_, far)| far.node()).filter(|far| far.is_switch()) {
                if !order.contains(&far) {
                    order.push(far);
                    pending.push_back(far);
                }
            }
        }
        order
    }

    fn lose_switches(&self) -> Result<Outages> {
        let (tiers, order) = (Tiers::find(self.fabric), self.by_distance());
        let (mut outages, mut lids) = (Outages::new(), self.settle()?);
        let leaf_of = |host: &Port<'a>| host.peer().map(Port::node);
        let farthest = self
            .hosts
            .iter()
            .max_by_key(|host| order.iter().position(|&it| Some(it) == leaf_of(host)));
        let top = order.iter().filter_map(|&switch| tiers.of(switch)).max().unwrap_or(0);
        for (tier, place) in
            (1..=top).flat_map(|tier| ["nearest", "traps", "farthest"].map(|it| (tier, it)))
        {
            let way_of_traps =
                self.trace(*farthest.context("no host")?, lids[0])?.unwrap_or_default();
            let mut candidates = order.iter().filter(|&&switch| tiers.of(switch) == Some(tier));
            let victim = match place {
                "nearest" => candidates.next(),
                "traps" => {
                    candidates.find(|switch| way_of_traps.contains(&switch.guid().to_string()))
                }
                _ => candidates.next_back(),
            };
            if let Some(seconds) =
                victim.map(|&victim| self.outage(victim, &lids)).transpose()?.flatten()
            {
                outages.insert((tier, place), seconds);
                lids = self.settle()?;
            }
        }
        Ok(outages)
    }

    /// `None` if no route of the sample crosses the switch.
    fn outage(&self, victim: Node<'_>, lids: &[Lid]) -> Result<Option<f64>> {
        let (mut random, mut watched) = (fastrand::Rng::with_seed(1), Vec::new());
        let survives = |host: usize| self.hosts[host].peer().is_some_and(|it| it.node() != victim);
        for _ in 0..SAMPLE.0 {
            let [from, to] = [(); 2].map(|()| random.usize(..lids.len()));
            if watched.len() < SAMPLE.1 && survives(from) && survives(to) {
                let hops = self.trace(self.hosts[from], lids[to])?.unwrap_or_default();
                watched.extend(hops.contains(&victim.guid().to_string()).then_some((from, to)));
            }
        }
        if watched.is_empty() {
            return Ok(None);
        }
        let start = Instant::now();
        self.control(&format!("pull {}", victim.guid()))?;
        for (from, to) in watched {
            while self.trace(self.hosts[from], lids[to])?.is_none() {
                ensure!(start.elapsed() < TIME_LIMIT, "the routes round {victim} never come back");
                thread::sleep(Duration::from_millis(2));
            }
        }
        let seconds = start.elapsed().as_secs_f64();
        self.control(&format!("restore {}", victim.guid()))?;
        Ok(Some(seconds))
    }
}
