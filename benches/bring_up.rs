//! Brings a whole fat tree up on ibsim with OpenSM and with ibfab, and prints time and peak memory.
//!
//! `cargo build --release && cargo run --release --example bring_up -- RADIX [WINDOW]...`
//!
//! A window is the number of SMPs in flight, or `default` for each manager's own.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use ibfab::topo::{Fabric, Generator, Shape};
use ibfab_testkit::{Ibsim, Running};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = env::args().skip(1);
    let radix = arguments.next().map_or(Ok(16), |radix| radix.parse())?;
    let windows: Vec<_> = arguments.collect();
    let windows = if windows.is_empty() { vec!["default".into(), "64".into()] } else { windows };
    let fabric = Generator::new(Shape::KAry { radix }).generate()?;
    let ibfab = env::current_exe()?.with_file_name("../ibfab").display().to_string();

    println!("| Window | Manager | Seconds | Peak memory, MB |\n|---:|---|---:|---:|");
    for window in &windows {
        let managers = [
            ("OpenSM, `-R ftree`", vec!["opensm", "-R", "ftree", "-f", "opensm.log"]),
            ("ibfab", vec![&ibfab, "sm"]),
        ];
        for (name, command) in managers {
            let flags: &[_] = if window == "default" { &["-o"] } else { &["-o", "-n", window] };
            let (time, kilobytes) = sweep(&fabric, &[&command[..], flags].concat());
            println!("| {window} | {name} | {:.1} | {} |", time.as_secs_f64(), kilobytes / 1024);
        }
    }
    Ok(())
}

fn sweep(fabric: &Fabric, command: &[&str]) -> (Duration, u64) {
    let ibsim = Ibsim::start(&fabric.ibnetdiscover().to_string());
    let host = fabric.end_nodes().next().expect("a tree has hosts").file_id();
    let (start, mut peak) = (Instant::now(), 0);
    let mut manager = Running::start(ibsim.command(&host, command[0]).args(&command[1..]));
    while !manager.has_ended() {
        peak = peak.max(peak_kilobytes(manager.id()).unwrap_or(0));
        thread::sleep(Duration::from_millis(10));
    }
    let time = start.elapsed();
    manager.finish(Duration::from_secs(1)).success();
    (time, peak)
}

fn peak_kilobytes(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}
