//! A daemon on a simulation of its own: signals, logs, the control socket, metrics and systemd.

use std::fs;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::process::Command;

use ibfab_testkit::{Running, TIME_LIMIT, run, wait_until};

use super::{Site, assert_fails, json, stop};

#[test]
fn a_reload_takes_good_settings_and_keeps_the_old_after_bad_ones() {
    let site = Site::new("m_key 0x5ec2e7\nlog_flags 0x0f");
    let mut master = site.start_master("");
    site.write("opensm.conf", "m_key 0x5ec2e7\nsm_priority 9\nlmc 1\nrouting_engine updn");
    master.signal("HUP");
    master.wait_for_output("these keys need a restart: lmc");
    master.wait_for_output("routed by updn");

    site.write("opensm.conf", "sm_priority 3\nm_key 0x5ec2e7z");
    assert_fails(&site.ctl("reload"), 2, "opensm.conf:2: m_key: expected");
    let status = &json(&site.ctl("status --json").success())["status"];
    assert_eq!((&status["priority"], &status["counts"]["failed_reloads"]), (&9.into(), &1.into()));

    let log = stop(master);
    assert!(log.contains("dead after 800ms") && log.contains("the old settings stay"));
    assert!(!log.contains("5ec2e7"));
    assert_fails(&site.ctl("status"), 1, "no subnet manager has a socket");
}

#[test]
fn drains_are_listed_and_released_and_never_strand_a_host() {
    let site = Site::new("drain_file drains");
    let mut master = site.start_master("");
    assert_eq!(site.ctl("holds").success(), "no cable is held\n");
    site.write("drains", "version 1\nswitch spine1\nswitch leaf1");
    assert_fails(&site.ctl("reload"), 1, "not draining \"leaf1\": it would strand");
    master.wait_for_output("subnet NOT up");
    let count =
        |words, list: &str| json(&site.ctl(words).success())[list].as_array().unwrap().len();
    assert_eq!(count("holds --json", "holds"), 8);

    assert_fails(&site.ctl("release spine2"), 2, "no cable is held at \"spine2\"");
    assert_eq!(count("release leaf2 --json", "released"), 2);
    assert_eq!(count("release --all --json", "released"), 6);
    site.ctl("sweep").success();
    site.ctl("reroute").success();
    master.wait_for_output("asked for a fresh routing");
    stop(master);
}

#[test]
fn dumps_are_what_the_offline_commands_read() {
    let site = Site::new("");
    let master = site.start_master("");
    assert!(!site.path("dumps").exists());
    wait_until("a dump", || site.ctl("dump").status.success());
    stop(master);
    run(&mut site.ibfab("route dumps/topology.txt --previous dumps --out again")).success();
    assert_eq!(site.read("again/opensm-lfts.dump"), site.read("dumps/opensm-lfts.dump"));

    let mut master = site.start_master("--dump-tables --dump_files_dir elsewhere");
    master.wait_for_output("wrote the topology and the tables to elsewhere");
    stop(master);
}

#[test]
fn in_the_background_it_has_a_pid_file_and_reopens_its_log() {
    /// Ends the daemon even if the test fails.
    struct Detached(String);
    impl Detached {
        fn signal(&self, name: &str) {
            run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0)]));
        }
    }
    impl Drop for Detached {
        fn drop(&mut self) {
            self.signal("INT");
        }
    }

    let site = Site::new("log_format json");
    run(&mut site.sm("-B --pidfile pid -f log")).success();
    let daemon = Detached(site.read("pid").trim().to_owned());
    assert_fails(&run(&mut site.sm("-B --pidfile pid")), 1, "is running with it");
    site.wait_for("log", "subnet up");
    assert!(site.read("log").lines().map(json).any(|line| line["cause"] == "takeover"));

    fs::rename(site.path("log"), site.path("log.old")).unwrap();
    daemon.signal("USR1");
    site.wait_for("log", "reopened the log");
    drop(daemon);
    wait_until("the pid file to go", || !site.path("pid").exists());
}

#[test]
fn a_standard_error_that_nobody_reads_stops_nothing() {
    let (mut pipe, _unread) = UnixStream::pair().unwrap();
    pipe.set_nonblocking(true).unwrap();
    while pipe.write(&[0; 4096]).is_ok() {}
    pipe.set_nonblocking(false).unwrap();

    let site = Site::new("");
    let mut daemon = site.sm("").stderr(OwnedFd::from(pipe)).spawn().unwrap();
    let is_up = std::panic::catch_unwind(|| {
        wait_until("the subnet", || site.ctl("status").stdout.contains("subnet up"));
    });
    daemon.kill().unwrap();
    daemon.wait().unwrap();
    assert!(is_up.is_ok());
}

#[test]
fn a_full_disk_and_an_unwritable_cache_stop_nothing() {
    let site = Site::new("log_file /dev/full\ncontrol_socket socket");
    site.write("cache", "a file, where a folder should be");
    let daemon = Running::start(&mut site.sm(""));
    wait_until("the subnet", || site.ctl("status --socket socket").stdout.contains("subnet up"));
    let status = json(&site.ctl("status --json --socket socket").success());
    assert_ne!(status["status"]["counts"]["log_lines_lost"], 0);
    stop(daemon);
}

#[test]
fn metrics_are_served_on_loopback() {
    let site = Site::new("");
    let master = site.start_master("--metrics 0");
    let page = master.scrape("HTTP/1.1 200");
    for line in ["ibfab_sm_state{state=\"Master\"} 1", "ibfab_sm_subnet_up 1", "ibfab_sm_hosts 24"]
    {
        assert!(page.lines().any(|it| it == line), "{page}");
    }
    stop(master);
}

#[test]
fn systemd_hears_that_it_is_ready_only_once_the_subnet_is_up() {
    let site = Site::new("");
    let systemd = UnixDatagram::bind(site.path("notify")).unwrap();
    systemd.set_read_timeout(Some(TIME_LIMIT)).unwrap();
    let daemon = Running::start(
        site.sm("").env("NOTIFY_SOCKET", site.path("notify")).env("WATCHDOG_USEC", "400000"),
    );
    let hear_until = |last: &str| {
        let (mut heard, mut bytes) = (String::new(), [0; 4096]);
        while !heard.trim_end().ends_with(last) {
            let length = systemd.recv(&mut bytes).unwrap();
            heard += str::from_utf8(&bytes[..length]).unwrap();
        }
        heard
    };
    assert!(hear_until("READY=1").contains("STATUS=subnet up"));
    hear_until("WATCHDOG=1");
    stop(daemon);
    hear_until("STOPPING=1");
}

#[test]
fn status_tells_where_the_policy_came_from_and_reset_goes_back_to_the_defaults() {
    let site = Site::new("partition_config_file partitions\nlmc 1");
    site.write("partitions", "Default=0x7fff, ipoib: ALL; red=1: ALL_CAS=full;");
    let master = site.start_master("");
    let policy = || json(&site.ctl("status --json").success())["status"]["policy"].clone();
    assert_eq!(policy()["sources"]["partitions"], "config");

    site.write("partitions", "# to be written\n");
    site.ctl("reload").success();
    assert_eq!(
        (&policy()["sources"]["partitions"], &policy()["generation"]),
        (&"cache".into(), &1.into())
    );
    assert!(site.ctl("status").success().contains("partitions from this manager's cache"));

    site.write("opensm.conf", "partition_config_file partitions");
    assert!(!site.ctl("reset").success().contains("need a restart"));
    assert!(policy()["sources"]["lmc"].is_null());
    assert_eq!(
        (&policy()["sources"]["partitions"], &policy()["in_force"]),
        (&().into(), &true.into())
    );
    stop(master);
}
