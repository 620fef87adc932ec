//! Boots Linux with Soft-RoCE in QEMU, and runs there the checks that the preload library passes.
//! `docs/reference/hosts.md` says what is needed.

#[path = "../it/rules/mod.rs"]
mod rules;
#[path = "../it/served.rs"]
mod served;
mod unplugging;

use std::env;
use std::process::Command;

use ibfab_guest::Guest;
use ibfab_testkit::{rerun_this_test, run};

const MODULES: [&str; 8] = [
    "crc32_generic",
    "udp_tunnel",
    "ip6_udp_tunnel",
    "ib_core",
    "ib_uverbs",
    "rdma_rxe",
    "ib_umad",
    "dummy",
];

/// IPv6, because Linux delivers no response to an IPv4-mapped GID on this device.
const MAKE_RXE0: &str = "set -e
    echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad
    ip link set lo up
    ip link add d0 type dummy
    ip link set d0 up
    ip addr add fd00::1/64 dev d0
    rdma link add rxe0 type rxe netdev d0";

const FILTER: &str = "rules:: unplugging:: --skip infiniband::";

fn rerun_on(served: &served::Served, node: &str) {
    rerun_this_test(|program| served.command(node, program));
}

#[test]
fn linux_passes_the_same_checks() {
    let program = env::current_exe().unwrap();
    let checks = run(Command::new(&program).args(FILTER.split(' ')).arg("--list")).success();
    let checks = checks.lines().filter(|line| line.ends_with(": test")).count();

    let guest = Guest::boot_with(&MODULES);
    guest.run(MAKE_RXE0).success();
    let arguments = format!("{FILTER} --include-ignored --test-threads=1");
    let script = format!("IBFAB_TESTKIT_RERUN=1 '{}' {arguments}", program.display());
    let output = guest.run(&script).success();
    println!("{output}");
    assert!(checks > 0 && output.contains(&format!("test result: ok. {checks} passed")));
}
