//! What the clients cost over a hand-driven state machine, through the umad transport.
//!
//! Usage: `clients [RADIX]`, for a three-tier tree of that radix. It needs `ibqueryerrors`, `cc` and
//! libibmad's headers. The server, the manager and the asker are three processes, as they are under
//! `ibfab sim`. The contenders take turns, and each figure is the median of their rounds.

use std::fs::{self, File};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use anyhow::{Context, Result, bail, ensure};
use ibfab::client::{Client, Handle};
use ibfab::mad::{Address, Limits, Pump, Request, Transport, Window};
use ibfab::scan::counters::{Reader, Sample};
use ibfab::sim::{Options, Simulator};
use ibfab::sm::{Config, Event, Mode, Runner};
use ibfab::topo::{Fabric, Generator, Shape};
use ibfab::umad::{AsyncUmad, PortSelector, Umad};
use ibfab::wire::mad::Method;
use ibfab::wire::perf::PortCountersExtended;
use ibfab::wire::sa::{PathRecord, Query, SaMessage};
use ibfab::wire::{Gid, Lid, PortNum};
use ibfab_serve::Server;
use ibfab_testkit::Running;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

const ROUNDS: usize = 21;
const PATHS: usize = 10_000;
const TIME_LIMIT: Duration = Duration::from_secs(600);

fn main() -> Result<()> {
    match env::args().nth(1).as_deref() {
        Some("--manage") => manage(),
        Some("--ask") => ask(),
        radix => serve(radix.map_or(Ok(32), str::parse).context("usage: clients [RADIX]")?),
    }
}

fn serve(radix: usize) -> Result<()> {
    let (fabric, folder) =
        (Generator::new(Shape::KAry { radix }).generate()?, tempfile::tempdir()?);
    let (socket, stop) = (folder.path().join("socket"), AtomicBool::new(false));
    let mut server = Server::bind(&socket, Simulator::new(&fabric, Options::lenient()))?;
    let start = |host: usize, role: &str| -> Result<Running> {
        let host = fabric.end_nodes().nth(host).context("too few hosts")?.description();
        let mut command = ibfab_serve::command(&socket, Some(host), env::current_exe()?)?;
        Ok(Running::start(command.arg(role).current_dir(&folder)))
    };
    let measure = || {
        let mut manager = start(0, "--manage")?;
        manager.wait_for_output("swept");
        print!("{}", start(1, "--ask")?.finish(TIME_LIMIT).success());
        Ok(())
    };
    let outcome = thread::scope(|scope| {
        scope.spawn(|| server.run(&stop));
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(measure));
        stop.store(true, Ordering::Relaxed);
        outcome
    });
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

fn manage() -> Result<()> {
    let mut runner = Runner::new(open()?, Mode::Daemon, Config::default())?;
    loop {
        if let Some(Event::Swept(_)) = runner.next_event(Duration::from_secs(1))? {
            println!("swept");
        }
    }
}

fn open() -> Result<Umad> {
    Ok(Umad::open(&PortSelector::default())?)
}

/// A name, and what returns how many answers it got.
type Contender<'a> = (&'a str, &'a mut dyn FnMut() -> Result<usize>);

/// Prints each contender's time beside the first one's, which it returns.
fn race(expected: usize, contenders: &mut [Contender<'_>]) -> Result<Duration> {
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for ((name, run), times) in contenders.iter_mut().zip(&mut times) {
            let start = Instant::now();
            ensure!(run()? == expected, "{name} lacks answers");
            times.push(start.elapsed());
        }
    }
    times.iter_mut().for_each(|times| times.sort());
    for ((name, _), own) in contenders.iter().zip(&times) {
        print_time(name, own[ROUNDS / 2], times[0][ROUNDS / 2]);
    }
    Ok(times[0][ROUNDS / 2])
}

fn print_time(name: &str, time: Duration, first: Duration) {
    println!(
        "  {name:36} {:8.1} ms  {:6.2}",
        time.as_secs_f64() * 1e3,
        time.div_duration_f64(first)
    );
}

fn ask() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.block_on(async { anyhow::Ok(Handle::new(AsyncUmad::new(open()?)?)) })?;
    let start = Instant::now();
    let fabric = runtime.block_on(handle.fabric())?;
    println!("{} nodes from subnet administration in {:.0?}", fabric.node_count(), start.elapsed());
    race_for_counters(&runtime, &handle, &fabric)?;
    race_for_paths(&runtime, &handle, &fabric)
}

fn race_for_counters(runtime: &Runtime, handle: &Handle, fabric: &Fabric) -> Result<()> {
    let ports = fabric.ports().filter(|&port| Reader::covers(port));
    let targets: Vec<_> = ports.filter_map(|port| Some((port.lid()?, port.number()))).collect();
    let requests =
        || targets.iter().map(|&(lid, port)| Request::<PortCountersExtended>::counters(lid, port));
    let count = |sample: Sample| fabric.ports().filter(|&port| sample.get(port).is_some()).count();
    let (mut port, mut reader) = (open()?, Reader::new(Limits::default()));
    let mut client = ibfab::mad::Client::new(open()?);

    println!("the counters of {} ports:", targets.len());
    let first = race(
        targets.len(),
        &mut [
            ("counters::Reader on a Pump", &mut || {
                reader.read(fabric, |_| true);
                Pump::default().run_until(&mut port, &mut reader, |reader| reader.is_idle())?;
                Ok(count(reader.take_sample()))
            }),
            ("Handle::counters", &mut || Ok(count(runtime.block_on(handle.counters(fabric))?))),
            ("Handle::batch", &mut || {
                Ok(runtime.block_on(handle.batch(requests()))?.iter().flatten().count())
            }),
            ("mad::Client::batch", &mut || Ok(client.batch(requests())?.iter().flatten().count())),
        ],
    )?;
    print_time("a libibmad loop", time_libibmad(&targets)?, first);
    let start = Instant::now();
    let summary = Command::new("ibqueryerrors").output()?.stdout;
    ensure!(String::from_utf8_lossy(&summary).contains("ports checked"), "ibqueryerrors failed");
    print_time("ibqueryerrors, with its discovery", start.elapsed(), first);
    Ok(())
}

fn time_libibmad(targets: &[(Lid, PortNum)]) -> Result<Duration> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/clients_libibmad.c");
    let compiled = Command::new("cc").args(["-O2", source, "-libmad", "-o", "loop"]).status();
    ensure!(compiled.is_ok_and(|status| status.success()), "this needs cc and libibmad-dev");
    let lines = targets.iter().map(|(lid, port)| format!("{lid} {port}\n"));
    fs::write("targets", lines.collect::<String>())?;
    let output = Command::new("./loop").stdin(File::open("targets")?).output()?;
    Ok(Duration::from_nanos(str::from_utf8(&output.stdout)?.parse().context("libibmad failed")?))
}

fn race_for_paths(runtime: &Runtime, handle: &Handle, fabric: &Fabric) -> Result<()> {
    let hosts = fabric.host_ports().map(|port| Gid::link_local(port.guid()));
    let gids: Vec<_> = hosts.cycle().take(PATHS).collect();
    let (mut port, mut client) = (open()?, Client::connect(open()?)?);

    println!("{PATHS} paths:");
    let mut by_tasks = || {
        runtime.block_on(async {
            let ask = |(gid, handle): (Gid, Handle)| async move { handle.path_to(gid).await };
            let tasks = gids.iter().map(|&gid| (gid, handle.clone())).map(ask);
            Ok(JoinSet::from_iter(tasks).join_all().await.iter().flatten().count())
        })
    };
    let contenders: &mut [Contender<'_>] = &mut [
        ("a hand-made Window", &mut || paths_by_window(&mut port, &gids)),
        ("Handle::paths_to", &mut || {
            Ok(runtime.block_on(handle.paths_to(gids.iter().copied()))?.iter().flatten().count())
        }),
        ("Handle::path_to, a task for each", &mut by_tasks),
        ("Client::paths_to", &mut || {
            Ok(client.paths_to(gids.iter().copied())?.iter().flatten().count())
        }),
    ];
    race(PATHS, contenders).map(drop)
}

/// The least that a program can do: the same queries and limits, and no layer in between.
fn paths_by_window(port: &mut Umad, gids: &[Gid]) -> Result<usize> {
    let limits = Limits::default().with_timeout(Duration::from_secs(2));
    let mut window = Window::new(limits.with_per_target(limits.in_flight()), 8);
    let to = Address::general(port.port().sm_lid);
    let query = (Query::new().with(PathRecord::SGID, Gid::link_local(port.port_guid())))
        .with(PathRecord::REVERSIBLE, true)
        .with(PathRecord::NUM_PATHS, 1);
    let encode = |&mut gid: &mut Gid, _, mad: &mut Vec<u8>| {
        mad.extend_from_slice(query.with(PathRecord::DGID, gid).request(Method::Get).as_bytes());
        Some(to)
    };
    let (mut mad, mut paths) = (Vec::new(), Vec::new());
    gids.iter().for_each(|&gid| window.push(0, gid));
    loop {
        while let Some(transmit) = window.poll_transmit(port.now(), &mut mad, encode) {
            port.send(&transmit, &mad)?;
        }
        let Some(deadline) = window.poll_timeout() else { return Ok(paths.len()) };
        match port.receive(deadline, &mut mad)? {
            Some(received) if window.handle_mad(received, &mad).is_some() => {
                let answer = SaMessage::parse(&mad)?;
                ensure!(answer.header().status().is_ok(), "a query was refused");
                paths.push(*answer.attribute::<PathRecord>()?);
            }
            _ => window.handle_timeout(port.now()),
        }
        if window.poll_failed().is_some() {
            bail!("a query was not answered");
        }
    }
}
