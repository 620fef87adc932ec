//! Times every command and every main entry point of the libraries, on a small and a large fabric.
//!
//! `cargo build --release && cargo run --release --example entry_points -- [SMALL LARGE [SEED]]`
//!
//! The arguments are the radixes of two three-tier trees. Nothing is tuned for these fabrics, so a
//! time that stands out from its neighbours shows where to profile next.

mod commands;
mod library;

use std::env;
use std::time::{Duration, Instant};

use anyhow::Result;
use ibfab::topo::{Fabric, Generator, LidCache, LidPolicy, Shape};

/// Each figure is the median of this many runs.
const RUNS: usize = 3;

/// The fabrics of one size.
struct Inputs {
    radix: usize,
    /// A whole tree.
    plan: Fabric,
    /// The same tree with 1.3% of its links between switches missing, and with shuffled ports.
    tree: Fabric,
    /// A random graph with about as many hosts.
    graph: Fabric,
}

impl Inputs {
    fn new(radix: usize, seed: u64) -> Result<Self> {
        let with_lids = |generator: Generator| -> Result<Fabric> {
            let mut fabric = generator.with_seed(seed).generate()?;
            LidPolicy::new().assign(&mut fabric, &mut LidCache::new())?;
            Ok(fabric)
        };
        let whole = || Generator::new(Shape::KAry { radix });
        let damaged = whole().with_cut(0.013).with_shuffled_ports(true).with_shuffled_guids(true);
        let (switches, degree) = (radix * radix * 3 / 4, radix / 4 * 2);
        let graph = Shape::Random { switches, degree, hosts_per_switch: radix / 3 };
        Ok(Self {
            radix,
            plan: with_lids(whole())?,
            tree: with_lids(damaged)?,
            graph: with_lids(Generator::new(graph))?,
        })
    }
}

/// Names with their times, in the order in which they were taken.
#[derive(Default)]
struct Times(Vec<(String, Duration)>);

impl Times {
    /// Times `work`, and returns its last result.
    fn take<T>(&mut self, name: &str, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        let mut times = Vec::new();
        loop {
            let start = Instant::now();
            let result = work()?;
            times.push(start.elapsed());
            if times.len() == RUNS {
                times.sort();
                self.0.push((name.to_owned(), times[RUNS / 2]));
                return Ok(result);
            }
        }
    }
}

fn print_table(
    title: &str,
    inputs: &[Inputs; 2],
    time: fn(&Inputs) -> Result<Times>,
) -> Result<()> {
    let [small, large] = inputs.each_ref().map(|it| it.tree.host_ports().count());
    println!("| {title} | {small} hosts, ms | {large} hosts, ms |\n|---|--:|--:|");
    for ((name, small), (_, large)) in time(&inputs[0])?.0.into_iter().zip(time(&inputs[1])?.0) {
        let [small, large] = [small, large].map(|time| {
            let millis = time.as_secs_f64() * 1e3;
            format!("{millis:.*}", usize::from(millis < 10.0))
        });
        println!("| {name} | {small} | {large} |");
    }
    println!();
    Ok(())
}

fn main() -> Result<()> {
    let number = |place, default| env::args().nth(place).map_or(Ok(default), |it| it.parse());
    let seed = number(3, 77)? as u64;
    let inputs = [Inputs::new(number(1, 10)?, seed)?, Inputs::new(number(2, 30)?, seed)?];
    print_table("Command", &inputs, commands::time)?;
    print_table("Library call", &inputs, library::time)
}
