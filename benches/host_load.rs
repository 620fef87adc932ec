//! What busy hosts cost a master that has a standby: memory under searches, and the time to repair a
//! cut with thousands of multicast groups.
//!
//! `cargo run --release --example host_load -- [RADIX [GROUPS]]`
//!
//! The managers and a simulator on the real clock share this process.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use ibfab::mad::Address;
use ibfab::sim::{ClientId, Options, SharedSimulator, Simulator};
use ibfab::sm::{Config, Event, Mode, Runner};
use ibfab::topo::{Fabric, Generator, Port, Shape};
use ibfab::wire::mad::Method;
use ibfab::wire::sa::{JoinState, McMemberRecord as Member, NodeRecord, Query, SaMad};
use ibfab::wire::smp::{Priority, SmState};
use ibfab::wire::{Gid, PKey, Scope, Sl};

const SENDERS: usize = 100;
const SEARCHERS: usize = 150;
const CUTS: usize = 5;

fn main() -> Result<()> {
    let number = |index, usual| env::args().nth(index).map_or(Ok(usual), |it| it.parse());
    let fabric = Generator::new(Shape::KAry { radix: number(1, 32)? }).generate()?;
    let site = Site::start(&fabric)?;

    let (before, tables) = (megabytes("VmRSS")?, site.search());
    println!(
        "{SEARCHERS} searching hosts got {tables} tables, and memory grew by {} MiB",
        megabytes("VmHWM")? - before
    );
    println!("a cut with no groups: {:.0?}", site.cuts(0)?);
    let groups = number(2, 4000)?;
    site.join(groups);
    println!("a cut with {groups} groups of {SENDERS} senders: {:.0?}", site.cuts(CUTS)?);
    ensure!(site.takeovers.load(Relaxed) == 1, "the standby took over");
    println!("the standby did not take over");
    Ok(())
}

fn megabytes(field: &str) -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find(|line| line.starts_with(field)).context("no such field")?;
    Ok(line.split_whitespace().nth(1).context("no size")?.parse::<u64>()? / 1024)
}

struct Site<'a> {
    simulator: SharedSimulator,
    hosts: Vec<(Port<'a>, ClientId)>,
    takeovers: Arc<AtomicUsize>,
}

impl<'a> Site<'a> {
    fn start(fabric: &'a Fabric) -> Result<Self> {
        let simulator = SharedSimulator::paced(Simulator::new(fabric, Options::default()));
        let hosts = fabric.host_ports().map(|port| (port, simulator.lock().attach(port.id())));
        let site = Self { hosts: hosts.collect(), simulator, takeovers: Arc::default() };
        for (host, priority) in [(0, 8), (site.hosts.len() - 1, 4)] {
            let mut config = Config::default();
            config.election.priority = Priority::new(priority).context("the priority")?;
            let port = site.simulator.port(site.hosts[host].0.id());
            let (mut runner, takeovers) =
                (Runner::new(port, Mode::Daemon, config)?, site.takeovers.clone());
            thread::spawn(move || {
                while let Ok(event) = runner.next_event(Duration::from_secs(1)) {
                    let is_takeover =
                        matches!(event, Some(Event::RoleChanged { state: SmState::Master, .. }));
                    takeovers.fetch_add(is_takeover.into(), Relaxed);
                }
            });
            site.settle();
        }
        Ok(site)
    }

    /// Waits until three seconds pass without a Set.
    fn settle(&self) {
        let mut sets = None;
        while sets.replace(self.simulator.lock().stats().sets()) != sets {
            thread::sleep(Duration::from_secs(3));
        }
    }

    fn send(&self, host: usize, request: SaMad) {
        let (mut simulator, (port, client)) = (self.simulator.lock(), self.hosts[host]);
        let to = Address::general(simulator.port_info(port.id()).master_sm_lid());
        simulator.send(client, &to, request.as_bytes()).expect("the client is attached");
    }

    fn has_answer(&self, host: usize) -> bool {
        self.simulator.lock().receive(self.hosts[host].1, &mut Vec::new()).is_some()
    }

    fn membership(&self, host: usize, group: usize, state: JoinState) -> Query<Member> {
        let [.., high, low] = group.to_be_bytes();
        let mgid = Gid::ipoib_group([239, 0, high, low].into(), PKey::DEFAULT, Scope::LINK_LOCAL);
        (Query::new().with(Member::MGID, mgid).with(Member::JOIN_STATE, state))
            .with(Member::PORT_GID, Gid::link_local(self.hosts[host].0.guid()))
            .with(Member::Q_KEY, Member::IPOIB_Q_KEY)
            .with(Member::P_KEY, PKey::DEFAULT)
            .with(Member::SL, Sl::ZERO)
            .with(Member::FLOW_LABEL, 0)
            .with(Member::TCLASS, 0)
    }

    /// For ten seconds, hosts ask for every NodeRecord while one joins and leaves a group.
    fn search(&self) -> usize {
        _ = fs::write("/proc/self/clear_refs", "5");
        let (start, mut tables) = (Instant::now(), 0);
        let searchers = (2..self.hosts.len()).take(SEARCHERS);
        for (tid, method) in (0..).zip([Method::Set, Method::Delete].into_iter().cycle()) {
            self.send(1, self.membership(1, 0, JoinState::FULL).request(method));
            for host in searchers.clone() {
                tables += usize::from(self.has_answer(host));
                self.send(host, Query::<NodeRecord>::new().request(Method::GetTable).with_tid(tid));
            }
            thread::sleep(Duration::from_millis(10));
            if method == Method::Delete && start.elapsed() > Duration::from_secs(10) {
                break;
            }
        }
        // What still waits is for hosts that have gone.
        searchers.for_each(|host| self.simulator.lock().detach(self.hosts[host].1));
        tables
    }

    /// Each group has one member that receives, and senders all over the fabric.
    fn join(&self, groups: usize) {
        let mut random = fastrand::Rng::with_seed(1);
        let mut senders = Vec::new();
        for group in 0..groups {
            for state in [JoinState::FULL].into_iter().chain([JoinState::SEND_ONLY; SENDERS]) {
                let host = random.usize(2 + SEARCHERS..self.hosts.len());
                self.send(host, self.membership(host, group, state).request(Method::Set));
                match state == JoinState::FULL {
                    true => self.await_answer(host),
                    false => senders.push(host),
                }
            }
            // A sender is answered only once its tree is written, so many wait side by side.
            if (group + 1) % 50 == 0 || group + 1 == groups {
                senders.drain(..).for_each(|host| self.await_answer(host));
            }
        }
        self.settle();
    }

    fn await_answer(&self, host: usize) {
        while !self.has_answer(host) {
            thread::sleep(Duration::from_micros(50));
        }
    }

    /// Pulls an uplink of several leaves in turn. Each time runs until routes that used it arrive.
    fn cuts(&self, first: usize) -> Result<Vec<Duration>> {
        let mut times = Vec::new();
        for number in first..first + CUTS {
            let host = self.hosts[(number + 1) * self.hosts.len() / (2 * CUTS + 1)].0;
            let leaf = host.peer().context("no cable")?.node();
            let (uplink, far) =
                leaf.links().find(|(_, far)| far.node().is_switch()).context("no uplink")?;
            let lid_of = |port: Port<'_>| self.simulator.lock().port_info(port.id()).lid();
            let local = leaf.links().map(|(_, far)| far).filter(|far| !far.node().is_switch());
            let remote = self.hosts.iter().step_by(37).map(|&(port, _)| port);
            let pairs = local
                .flat_map(|near| remote.clone().flat_map(move |far| [(near, far), (far, near)]));
            let pairs: Vec<_> = pairs
                .map(|(from, to)| (from.id(), Address::general(lid_of(to)), to.id()))
                .collect();
            let crosses = |&(from, to, _): &(_, Address, _)| {
                let trace = self.simulator.lock().trace(from, &to);
                trace.hops().iter().any(|hop| [uplink.id(), far.id()].contains(&hop.from))
            };
            let watched: Vec<_> = pairs.into_iter().filter(crosses).collect();

            let start = Instant::now();
            self.simulator.lock().pull_cable(uplink.id())?;
            for (from, to, receiver) in watched {
                while !self.simulator.lock().trace(from, &to).reaches_only(receiver) {
                    ensure!(start.elapsed() < Duration::from_secs(60), "the cut is never repaired");
                    thread::sleep(Duration::from_millis(1));
                }
            }
            times.push(start.elapsed());
            thread::sleep(Duration::from_secs(2));
        }
        Ok(times)
    }
}
