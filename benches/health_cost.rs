//! What watching the counters costs a manager on a served fabric, and how soon it finds a sick cable.
//!
//! `cargo build --release && cargo run --release --example health_cost -- RADIX [SECONDS]`
//!
//! Two managers run side by side, each on a fabric of its own: one with health off, and one with it on.
//! They rest for some seconds, and then take turns to repair cut cables. The time of a repair is that of
//! its sweep, from the trap to the verified tables.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, panic, thread};

use anyhow::{Context, Result, ensure};
use ibfab::sim::{Options, Simulator};
use ibfab::topo::{Fabric, Generator, Port, Shape};
use ibfab_serve::Server;
use ibfab_testkit::Running;

const CUTS: usize = 41;
const TIME_LIMIT: Duration = Duration::from_secs(120);
const MODES: [&str; 2] = ["off", "drain"];

fn main() -> Result<()> {
    let mut arguments = env::args().skip(1).map(|it| it.parse::<usize>());
    let radix = arguments.next().context("give a radix")??;
    let rest = Duration::from_secs(arguments.next().unwrap_or(Ok(60))?.try_into()?);
    let fabric = Generator::new(Shape::KAry { radix }).with_rate("4xHDR".parse()?).generate()?;
    let (folders, stop) = ([tempfile::tempdir()?, tempfile::tempdir()?], AtomicBool::new(false));
    let folders = folders.each_ref().map(|folder| folder.path());
    let bind =
        |it: &Path| Server::bind(it.join("socket"), Simulator::new(&fabric, Options::default()));
    let mut servers = [bind(folders[0])?, bind(folders[1])?];
    thread::scope(|scope| {
        servers.iter_mut().for_each(|server| drop(scope.spawn(|| server.run(&stop))));
        let outcome =
            panic::catch_unwind(panic::AssertUnwindSafe(|| compare(&fabric, folders, rest)));
        stop.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}

fn compare(fabric: &Fabric, folders: [&Path; 2], rest: Duration) -> Result<()> {
    let managers = [Manager::start(folders[0], MODES[0])?, Manager::start(folders[1], MODES[1])?];
    let before = [managers[0].cpu_time()?, managers[1].cpu_time()?];
    thread::sleep(rest);
    let mut costs = Vec::new();
    for (manager, before) in managers.iter().zip(before) {
        costs.push(((manager.cpu_time()? - before).div_duration_f64(rest), manager.megabytes()?));
    }

    let trunks: Vec<_> = fabric.cables().filter(|cable| cable.joins_switches()).collect();
    let trunk = |index: usize| name(trunks[(index + 1) * trunks.len() / (CUTS + 2)].ends()[0]);
    let mut repairs = [Vec::new(), Vec::new()];
    for cut in 0..CUTS {
        for side in [cut % 2, 1 - cut % 2] {
            repairs[side]
                .push(managers[side].sweep_after(&format!("pull {}", trunk(cut)), "trap")?);
            thread::sleep(Duration::from_millis(150));
        }
    }
    println!("| `health` | CPU at rest | Memory | Median repair |\n|---|--:|--:|--:|");
    for ((mode, (cpu, megabytes)), mut times) in MODES.into_iter().zip(costs).zip(repairs) {
        times.sort_by(f64::total_cmp);
        println!(
            "| `{mode}` | {:.1}% | {megabytes} MB | {:.1} ms |",
            100.0 * cpu,
            1e3 * times[CUTS / 2]
        );
    }

    let start = Instant::now();
    let errors = format!("rise {} SymbolErrorCounter=300 PortRcvErrors=300", trunk(CUTS));
    managers[1].sweep_after(&errors, "health")?;
    println!("A sick cable was drained after {:.0?}.", start.elapsed());
    Ok(())
}

fn name(port: Port<'_>) -> String {
    format!("{}[{}]", port.node().guid(), port.number())
}

struct Manager<'a> {
    folder: &'a Path,
    _process: Running,
}

impl<'a> Manager<'a> {
    fn start(folder: &'a Path, mode: &str) -> Result<Self> {
        let ibfab = env::current_exe()?.with_file_name("../ibfab");
        let mut command = ibfab_serve::command(folder.join("socket"), None, ibfab)?;
        command.args(["sm", "-F", "/dev/null", "-f", "log", "--pidfile", "pid", "--set"]);
        command.arg(format!("health={mode}")).current_dir(folder).env("OSM_CACHE_DIR", folder);
        let manager = Self { folder, _process: Running::start(&mut command) };
        manager.await_sweep(0, "takeover")?;
        Ok(manager)
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }

    /// Gives the simulator a command, and returns the seconds of the sweep that follows.
    fn sweep_after(&self, command: &str, cause: &str) -> Result<f64> {
        let known = self.log().len();
        ibfab_serve::control(self.folder.join("socket"), command)?;
        self.await_sweep(known, cause)
    }

    fn await_sweep(&self, known: usize, cause: &str) -> Result<f64> {
        let (start, mark) = (Instant::now(), format!("cause={cause} up=true seconds="));
        loop {
            ensure!(
                start.elapsed() < TIME_LIMIT,
                "no sweep for {cause}:\n{}",
                &self.log()[known..]
            );
            thread::sleep(Duration::from_millis(50));
            if let Some((_, rest)) = self.log()[known..].split_once(&mark) {
                return Ok(rest.split_whitespace().next().context("no time")?.parse()?);
            }
        }
    }

    fn about(&self, file: &str) -> Result<String> {
        let pid = fs::read_to_string(self.folder.join("pid"))?;
        Ok(fs::read_to_string(format!("/proc/{}/{file}", pid.trim()))?)
    }

    /// Linux gives the user and the system time in hundredths of a second.
    fn cpu_time(&self) -> Result<Duration> {
        let stat = self.about("stat")?;
        let times = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(Duration::from_millis(10 * times.map(str::parse::<u64>).sum::<Result<u64, _>>()?))
    }

    fn megabytes(&self) -> Result<u64> {
        let status = self.about("status")?;
        let kilobytes = status.split_once("VmRSS:").and_then(|it| it.1.split_whitespace().next());
        Ok(kilobytes.context("no VmRSS")?.parse::<u64>()? / 1000)
    }
}
