//! Every command of the README and the docs, run as it is written and held to what it is shown to
//! print. Each page has a folder and a simulated fabric of its own.

mod bench;
mod elsewhere;

use std::sync::Mutex;
use std::{env, panic, thread};

use ibfab_testkit::{Block, ManualPage};

use self::bench::{Bench, Ran};

/// The end of the one command that exits 1, apart from a `check` whose findings are shown.
const DEADLOCKS: &str = "traffic - -R minhop";

/// How the lines begin by which the acceptance of a cluster shows a command that exits 1.
const FAULTS: [&str; 2] = ["warning:", "Work order:"];

/// Blocks whose figures are times or rates, by their first command.
const VARYING: [&str; 3] = ["ibfab counters", "--capture", "ibfab status"];

/// A line without its spacing and, if they vary, its figures.
fn essence(line: &str, varies: bool) -> String {
    let kept = line.chars().filter(|&it| !varies || !(it.is_ascii_digit() || it == '.'));
    Vec::from_iter(String::from_iter(kept).split_whitespace()).join(" ")
}

/// The first line that is shown and was not printed.
fn unprinted<'a>(block: &'a Block, printed: &str) -> Option<&'a String> {
    let varies = VARYING.iter().any(|part| block.commands[0].contains(part));
    let printed: Vec<_> = printed.lines().map(|line| essence(line, varies)).collect();
    block.shown.iter().find(|line| *line != "..." && !printed.contains(&essence(line, varies)))
}

fn run_page(page: &ManualPage) {
    let (name, mut bench) = (&page.name, None);
    for block in &page.blocks {
        let mut printed = String::new();
        for line in block.commands.iter().filter(|line| !elsewhere::covers(line)) {
            let Ran { status, stdout, stderr } =
                bench.get_or_insert_with(|| Bench::new(page)).run(line);
            let is_problem = line.ends_with("ibfab check") && !block.shown.is_empty()
                || block
                    .shown
                    .iter()
                    .any(|it| name == "accepting.md" && FAULTS.iter().any(|f| it.starts_with(f)))
                || name == "ibdiagnet.md" && line.starts_with("ibfab check")
                || line.ends_with(DEADLOCKS);
            assert_eq!(status, Some(is_problem.into()), "{name}: {line}\n{stdout}{stderr}");
            printed += &stdout;
        }
        if let Some(line) = unprinted(block, &printed) {
            let start = Vec::from_iter(printed.lines().take(40)).join("\n");
            panic!("{name} shows\n{line}\nbut {:?} printed\n{start}", block.commands);
        }
    }
}

/// Every page, or those whose file names `IBFAB_PAGES` lists with commas between them.
fn chosen_pages() -> Vec<ManualPage> {
    let mut pages = ManualPage::all();
    if let Ok(names) = env::var("IBFAB_PAGES") {
        pages.retain(|page| names.split(',').any(|name| name == page.name));
        assert_eq!(pages.len(), names.split(',').count(), "a page is missing: {names}");
    }
    pages
}

#[test]
fn every_command_of_the_manual_runs_as_written() {
    // Most of a page's time goes by in waiting, for a counter's interval or the next ping.
    const PAGES_AT_ONCE: usize = 6;
    let (pages, failed) = (Mutex::new(chosen_pages().into_iter()), Mutex::new(Vec::new()));
    let next_page = || pages.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..PAGES_AT_ONCE {
            scope.spawn(|| {
                while let Some(page) = next_page() {
                    if panic::catch_unwind(|| run_page(&page)).is_err() {
                        failed.lock().unwrap().push(page.name);
                    }
                }
            });
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [""; 0]);
}
