//! Runs one sweep of OpenSM on ibsim, and reads its time from its log and its tables from its dump.
//! On several VLs it stays up, to be asked for the SLs of its paths.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use ibfab_route::Tiers;
use ibfab_route::format::{SavedTables, torus_2qos_conf};
use ibfab_topo::{Fabric, Port};

use crate::Status;
use crate::process::{Process, peak_megabytes, read_text};
use crate::run::{Failure, Run};

const ROUTING_STARTS: &str = "STARTING SWITCH TABLE CONFIG";
const ROUTING_ENDS: &str = " tables configured on all switches";
const SUBNET_UP: &str = "SUBNET UP";
const PROMPT: &str = "sim> ";

/// Turns on the first of those lines, and the dumps, without slowing the engines with logging.
const MODULE_LOG_LEVELS: &str = "osm_state_mgr.c 0x07\nosm_dump.c 0x43\n";

pub(crate) fn run(
    (engine, has_roots): (&str, bool),
    fabric: &Fabric,
    vls: u8,
    limit: Duration,
) -> Result<Run, Failure> {
    let host = fabric.host_ports().next().ok_or_else(|| Failure::not_run("it needs a host"))?;
    let (preload, scratch) = (preload_library()?, tempfile::TempDir::with_prefix("ibsim")?);
    let folder = scratch.path();
    // The folder's name is unique on this machine, so OpenSM can reach no other ibsim.
    let socket = folder.file_name().unwrap_or_default();
    let _ibsim = start_ibsim(fabric, folder, socket, limit)?;

    let (qos, lmc) = (if vls > 1 { "TRUE" } else { "FALSE" }, host.lmc().get());
    let settings = format!(
        "per_module_logging_file modules\nnue_max_num_vls {vls}\nqos {qos}\nlmc {lmc}\nsweep_interval 0\nforce_log_flush {qos}\n"
    );
    fs::write(folder.join("modules"), MODULE_LOG_LEVELS)?;
    fs::write(folder.join("settings"), settings)?;
    let mut command = Command::new("opensm");
    command.current_dir(folder).env("LD_PRELOAD", preload).env("IBSIM_SOCKNAME", socket);
    command.env("SIM_HOST", &*host.node().file_id());
    command.env("OSM_CACHE_DIR", folder).env("OSM_TMP_DIR", folder);
    command.args(["-F", "settings", "-f", "log", "--maxsmps", "64", "-R", engine]);
    if has_roots {
        fs::write(folder.join("roots"), top_switches(fabric))?;
        command.args(["-a", "roots"]);
    }
    if engine == "torus-2QoS" {
        let refusal = || Failure { status: Status::Refused, reason: "it is no torus".to_owned() };
        fs::write(folder.join("torus"), torus_2qos_conf(fabric).ok_or_else(refusal)?)?;
        command.args(["--torus_config", "torus"]);
    }
    let mut opensm =
        Process::start(command.args((vls == 1).then_some("--once")), folder, "opensm")?;
    let megabytes = if vls == 1 {
        opensm.finish(limit)?.megabytes
    } else {
        opensm.wait_for(&folder.join("log"), limit, |log| log.contains(SUBNET_UP))?;
        peak_megabytes(opensm.id())
    };

    let log = read_text(&folder.join("log"))?;
    let (used, seconds) = routing_in(&log).ok_or_else(|| Failure::new("it did not route"))?;
    let dump = with_true_guids(&read_text(&folder.join("opensm-lfts.dump"))?, fabric);
    let tables = SavedTables::from_reader(dump.as_bytes(), "opensm-lfts.dump");
    let tables = tables.map_err(Failure::new)?;
    let fallback = (used != engine).then(|| used.to_owned());
    let lacks_sls = vls > 1 && fallback.is_none();
    let stated_vls = vls_needed(&log).filter(|_| lacks_sls);
    let run = Run::new(tables.routes_by_guid(fabric), seconds);
    let run = Run { megabytes, fallback, lacks_sls, stated_vls, ..run };
    #[cfg(target_os = "linux")]
    if lacks_sls {
        return crate::opensm_sls::add(run, fabric, (folder, &tables), engine);
    }
    Ok(run)
}

/// What the installed OpenSM calls itself, such as `OpenSM 3.3.23`.
pub(crate) fn version() -> Option<String> {
    let output = Command::new("opensm").arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().find(|line| line.starts_with("OpenSM")).map(str::to_owned)
}

fn start_ibsim(
    fabric: &Fabric,
    folder: &Path,
    socket: &OsStr,
    limit: Duration,
) -> Result<Process, Failure> {
    fs::write(folder.join("fabric.net"), fabric.ibnetdiscover().to_string())?;
    // ibsim allocates its tables at the start, and its defaults are small.
    let nodes = fabric.nodes().count();
    let sizes = [('N', nodes), ('S', fabric.switch_count()), ('P', fabric.port_count() + nodes)];
    let mut command = Command::new("ibsim");
    command.args(sizes.map(|(flag, size)| format!("-{flag}{}", size + 8)));
    command.args(["-s", "-L49152", "fabric.net"]).current_dir(folder).env("IBSIM_SOCKNAME", socket);
    let mut ibsim = Process::start(&mut command, folder, "ibsim")?;
    // The sockets open after the first prompt, and before the first command is read.
    ibsim.send_line("Attached")?;
    ibsim.wait_for(&ibsim.stdout.clone(), limit, |output| output.matches(PROMPT).count() > 1)?;
    Ok(ibsim)
}

/// Without this library, OpenSM would manage the machine's real fabric.
fn preload_library() -> Result<PathBuf, Failure> {
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let folders = [multiarch.as_str(), "/usr/lib64", "/usr/lib", "/usr/local/lib"];
    let paths = folders.map(|folder| Path::new(folder).join("umad2sim/libumad2sim.so"));
    let found = paths.into_iter().find(|path| path.exists());
    found.ok_or_else(|| Failure::not_run("libumad2sim.so is missing: install ibsim-utils"))
}

/// The engine that routed, and its seconds.
fn routing_in(log: &str) -> Option<(&str, f64)> {
    // The first line is part of a banner, whose time stands on a line of its own above it.
    let started = log.split_once(ROUTING_STARTS)?.0.lines().rev().find_map(time_of_day)?;
    let last = log.lines().find_map(|line| line.strip_suffix(ROUTING_ENDS))?;
    Some((last.rsplit(' ').next()?, (time_of_day(last)? - started).rem_euclid(86_400.0)))
}

/// What `lash` and `dfsssp` say that they need, before they spread routes over all VLs.
fn vls_needed(log: &str) -> Option<u8> {
    log.split_once("Lanes needed: ")?.1.split([',', '\n']).next()?.parse().ok()
}

/// Whatever its file says, ibsim gives a host's port the GUID of its node plus its number.
fn with_true_guids(dump: &str, fabric: &Fabric) -> String {
    let on_ibsim = |it: Port<'_>| it.node().guid().get().wrapping_add(it.number().get().into());
    let guids: HashMap<_, _> =
        fabric.host_ports().map(|it| (format!("{:#018x}", on_ibsim(it)), it.guid())).collect();
    let corrected = |line: &str| {
        let (entry, rest) = line.split_once(" portguid ").filter(|it| !it.0.ends_with("Switch"))?;
        let (guid, description) = rest.split_once(':')?;
        Some(format!("{entry} portguid {}:{description}", guids.get(guid)?))
    };
    dump.split_inclusive('\n')
        .map(|line| corrected(line).unwrap_or_else(|| line.to_owned()))
        .collect()
}

/// A root GUID file, without which `ftree` refuses a tree that has lost a cable.
fn top_switches(fabric: &Fabric) -> String {
    let tiers = Tiers::find(fabric);
    let top = fabric.switches().map(|switch| tiers.of(switch)).max().flatten();
    let roots = fabric.switches().filter(|&switch| tiers.of(switch) == top);
    roots.map(|switch| format!("{}\n", switch.guid())).collect()
}

/// The seconds since midnight of a line that starts like `Dec 25 08:16:02 123456`.
fn time_of_day(line: &str) -> Option<f64> {
    let mut fields = line.split_whitespace().skip(2).flat_map(|word| word.split(':'));
    let units = [3600.0, 60.0, 1.0, 1e-6];
    units.into_iter().map(|unit| Some(unit * fields.next()?.parse::<f64>().ok()?)).sum()
}
