//! Runs the checks that the preload library passes on Linux, whose adapter is on the simulator.
//! Here it has QP0 too. `docs/reference/hosts.md` says what is needed.

#[path = "../it/rules/mod.rs"]
mod rules;
#[expect(dead_code, reason = "no program here runs under the preload library")]
#[path = "../it/served.rs"]
mod served;

use std::{env, thread};

use ibfab_guest::{Host, Lease};

/// Runs the calling test again, on a host in a guest.
fn rerun_on(served: &served::Served, node: &str) {
    let guest = Lease::take();
    let host = Host::plug(&guest, &served.socket, node, 1).unwrap();
    let (program, test) = (env::current_exe().unwrap(), thread::current());
    let arguments = format!("{} --exact --nocapture", test.name().unwrap());
    let output = host.run(&format!("IBFAB_TESTKIT_RERUN=1 '{}' {arguments}", program.display()));
    assert!(output.success().contains(" 1 passed"));
}
