//! Seeded runs with loss, delay and handovers. No report that an administrator sent may be lost
//! without the reader being told, and no request may get another's answer.
//!
//! `IBFAB_SEEDS=0..1000` runs other seeds. Each runs with both clients.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use ibfab_client::{Client, Event, Handle};
use ibfab_mad::{Instant, Limits, Request};
use ibfab_sim::{Noise, Options, Simulator};
use ibfab_sm::Config;
use ibfab_testbed::Testbed;
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{NoticeReport, SaMessage};
use ibfab_wire::smp::{NodeInfo, Priority};
use ibfab_wire::{Gid, Lid};
use tokio::time::{sleep, timeout};

use crate::{address_of, everything, number_of, numbered_trap, secs, small_tree};

const STORM: Duration = secs(20);
/// Long enough after the storm for the managers and the client to settle.
const END: Duration = secs(60);
const TOLD_WITHIN: Duration = Duration::from_secs(30);
const LAST_TRAP: u64 = u64::MAX;
const MANAGERS: [&str; 3] = ["node4", "node5", "node6"];
const TARGETS: [&str; 6] = ["node2", "node3", "node5", "leaf1", "leaf2", "spine2"];

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("IBFAB_SEEDS") else { return 0..25 };
    let (first, end) = text.split_once("..").expect("IBFAB_SEEDS is a range, such as 7..8");
    first.parse().unwrap()..end.parse().unwrap()
}

#[derive(Default)]
struct Log {
    /// Each numbered trap, and when an administrator first sent it to the client.
    sent: BTreeMap<u64, Instant>,
    received: BTreeSet<u64>,
    gaps: Vec<Instant>,
    answers: usize,
}

#[derive(Clone)]
struct Run {
    seed: u64,
    testbed: Testbed,
    log: Arc<Mutex<Log>>,
    targets: [(Lid, Gid); 6],
}

impl Run {
    fn new(seed: u64) -> Self {
        let simulator = Simulator::new(&small_tree(), Options::default().with_seed(seed));
        let testbed = Testbed::start_with(simulator, with_priority(8)).unwrap();
        testbed.add_standby().unwrap();
        let log = Arc::<Mutex<Log>>::default();
        let tapped = Arc::clone(&log);
        testbed.tap_managers(move |now, _, mad| {
            let report =
                SaMessage::parse(mad).ok().filter(|it| it.header().method() == Method::Report);
            if let Some(number) =
                report.and_then(|it| number_of(it.attribute::<NoticeReport>().ok()?))
            {
                tapped.lock().unwrap().sent.entry(number).or_insert(now);
            }
        });
        let targets = TARGETS.map(|name| address_of(&testbed, name));
        Self { seed, testbed, log, targets }
    }

    fn start_storm(&self) -> Instant {
        let (mut random, testbed) = (Rng::with_seed(self.seed), &self.testbed);
        let noise = Noise::default()
            .with_loss(random.f64() * 0.3)
            .with_duplication(random.f64() * 0.1)
            .with_delay(random.f64() * 0.2, Duration::from_millis(random.u64(..3000)));
        testbed.simulator().set_noise(noise);
        for number in 0..60 {
            let name = TARGETS[random.usize(..TARGETS.len())];
            let raise = move |it: &Testbed| it.raise_trap(name, numbered_trap(number)).unwrap();
            testbed.after(STORM.mul_f64(random.f64()), raise);
        }
        for _ in 0..random.usize(1..5) {
            let seed = random.u64(..);
            testbed.after(STORM.mul_f64(random.f64()), move |it| mishap(it, Rng::with_seed(seed)));
        }
        testbed.after(STORM, |it| it.simulator().set_noise(Noise::default()));
        testbed
            .after(END - secs(1), |it| it.raise_trap("node2", numbered_trap(LAST_TRAP)).unwrap());
        testbed.now()
    }

    fn note(&self, event: Event) {
        let (now, mut log) = (self.testbed.now(), self.log.lock().unwrap());
        match event {
            Event::Report(report) => log.received.extend(number_of(&report)),
            Event::Missed(_) => log.gaps.push(now),
        }
    }

    #[track_caller]
    fn check_answer(&self, asked: Gid, answered: Option<Gid>) {
        let same_port = |answered: Gid| answered.guid() == asked.guid();
        assert!(answered.is_none_or(same_port), "seed {}: the answer is another's", self.seed);
        self.log.lock().unwrap().answers += usize::from(answered.is_some());
    }

    /// Returns the reports sent, those lost, the gaps told, and the answers.
    fn verdict(&self) -> [usize; 4] {
        let (log, seed) = (self.log.lock().unwrap(), self.seed);
        let lost: Vec<_> = log.sent.iter().filter(|(it, _)| !log.received.contains(it)).collect();
        for (number, sent) in &lost {
            let was_told =
                log.gaps.iter().any(|told| (**sent..=**sent + TOLD_WITHIN).contains(told));
            assert!(was_told, "seed {seed}: trap {number}, sent at {sent:?}, was lost in silence");
        }
        assert!(log.received.contains(&LAST_TRAP), "seed {seed}: the subscription is dead");
        [log.sent.len(), lost.len(), log.gaps.len(), log.answers]
    }
}

fn with_priority(priority: u8) -> Config {
    let mut config = Config::default();
    config.election.priority = Priority::from_low_bits(priority);
    config
}

fn mishap(testbed: &Testbed, mut random: Rng) {
    // There may be no master just now, or a manager on the port already.
    match random.u8(..4) {
        0 => _ = testbed.kill_master(),
        1 => _ = testbed.stop_master(),
        2 => {
            let client = testbed.simulator().find_node("node1").unwrap();
            testbed.simulator().set_node_loss(client, 1.0);
            let hear_again = move |it: &Testbed| it.simulator().set_node_loss(client, 0.0);
            return testbed.after(Duration::from_millis(random.u64(..6000)), hear_again);
        }
        _ => {}
    }
    let (first, config) = (random.usize(..3), with_priority(random.u8(..16)));
    testbed.after(Duration::from_millis(random.u64(..3000)), move |testbed| {
        (first..first + 3).find(|it| testbed.add_manager(MANAGERS[it % 3], config.clone()).is_ok());
    });
}

fn check_all(run: impl Fn(&Run)) {
    let mut totals = [0; 4];
    for seed in seeds() {
        let this = Run::new(seed);
        run(&this);
        totals.iter_mut().zip(this.verdict()).for_each(|(total, count)| *total += count);
    }
    let [sent, lost, gaps, answers] = totals;
    println!("{sent} reports were sent and {lost} lost, {gaps} gaps told, {answers} answers right");
    assert!(seeds().count() < 25 || totals.iter().all(|&it| it > 0), "the storms test too little");
}

#[test]
fn with_the_blocking_clients() {
    check_all(|run| {
        let (mut random, mut port) =
            (Rng::with_seed(!run.seed), run.testbed.port("node2").unwrap());
        let mut client = Client::connect(run.testbed.default_port()).unwrap();
        client.subscribe(everything()).unwrap();
        let start = run.start_storm();
        while run.testbed.now() < start + END {
            if run.testbed.now() < start + STORM {
                let asked = [(); 3].map(|()| run.targets[random.usize(..TARGETS.len())]);
                let paths = client.paths_to(asked.map(|(_, gid)| gid)).unwrap();
                // Each new client on this port meets the late answers to the one before.
                let hasty = Limits::default().with_timeout(Duration::from_millis(20));
                let mut nodes = ibfab_mad::Client::new(&mut port).with_limits(hasty);
                let infos = nodes.batch(asked.map(|(lid, _)| Request::<NodeInfo>::get(lid, 0)));
                for (((_, gid), path), info) in asked.into_iter().zip(paths).zip(infos.unwrap()) {
                    run.check_answer(gid, path.ok().map(|it| it.dgid()));
                    run.check_answer(gid, info.ok().map(|it| Gid::link_local(it.port_guid())));
                }
            }
            while let Some(event) = client.next_event(Duration::from_millis(200)).unwrap() {
                run.note(event);
            }
        }
    });
}

#[test]
fn with_the_handle() {
    check_all(|run| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
            let handle = Handle::new(run.testbed.default_port());
            let mut events = handle.subscribe(everything()).await.unwrap();
            let start = run.start_storm();
            let ask = |task| ask_until(start + STORM, handle.clone(), run.clone(), task);
            let askers = [0, 1, 2].map(|task| tokio::spawn(ask(task)));
            while let Ok(event) = timeout(start + END - run.testbed.now(), events.recv()).await {
                run.note(event.unwrap());
            }
            for asker in askers {
                asker.await.unwrap();
            }
        });
    });
}

/// Some requests are dropped while their answers are on the way.
async fn ask_until(end: Instant, handle: Handle, run: Run, task: u64) {
    let mut random = Rng::with_seed(!run.seed ^ task << 32);
    while run.testbed.now() < end {
        let (lid, gid) = run.targets[random.usize(..TARGETS.len())];
        let limit = Duration::from_millis(1 << random.u32(..14));
        let both = async { tokio::join!(handle.path_to(gid), handle.get::<NodeInfo>(lid, 0)) };
        if let Ok((path, info)) = timeout(limit, both).await {
            run.check_answer(gid, path.ok().map(|it| it.dgid()));
            run.check_answer(gid, info.ok().map(|it| Gid::link_local(it.port_guid())));
        }
        sleep(Duration::from_millis(random.u64(..300))).await;
    }
}
