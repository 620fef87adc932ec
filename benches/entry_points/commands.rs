//! The commands, each timed from the start of its process to its exit.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, ensure};
use ibfab_testkit::Running;

use crate::{Inputs, Times};

/// Commands that read only files. A word in capitals stands for a part of the tree.
const ON_FILES: &[&str] = &[
    "gen k-ary RADIX",
    "design --radix RADIX --cabling cables.csv",
    "route tree.topo",
    "route tree.topo --out routed",
    "route tree.topo --previous routed",
    "route tree.topo --lmc 2",
    "route tree.topo -R updn",
    "route graph.topo",
    "check tree.topo",
    "check routed",
    "check tree.topo --plan plan.topo",
    "diff --plan plan.topo tree.topo",
    "trace HOST1 HOST2 --file tree.topo --tables routed",
    "what-if tree.topo --lose CORE",
    "report tree.topo --out tree.html",
    "report tree.topo --format slurm",
    "traffic tree.topo --flow-level",
    "traffic tree.topo --load 0.5",
    "link",
    "sm --check -F /dev/null",
    "sm --once -F /dev/null --sim tree.topo",
    "completions bash",
    "man --out pages",
];

/// Commands that run on a host of the served tree, beside a master.
const ON_A_FABRIC: &[&str] = &[
    "ports",
    "discover",
    "discover --sa",
    "discover --capture mads.pcap",
    "decode mads.pcap",
    "decode mads.pcap --fields",
    "status",
    "query NodeInfo 7",
    "query NodeRecord",
    "ping 7 --agent --count 1",
    "trace HOST1 HOST2",
    "counters",
    "check --watch-errors 0",
    "report --out live.html",
    "set-port HOST2[1] enable --yes",
    "sm --dry-run -F /dev/null",
    "sm ctl status",
    "history",
    "sim ctl --socket lab topology",
];

pub(crate) fn time(inputs: &Inputs) -> Result<Times> {
    let folder = tempfile::tempdir()?;
    let Inputs { radix, plan, tree, graph } = inputs;
    for (name, fabric) in [("plan", plan), ("tree", tree), ("graph", graph)] {
        fs::write(folder.path().join(format!("{name}.topo")), fabric.ibnetdiscover().to_string())?;
    }
    let host = |index| tree.end_nodes().nth(index).expect("a tree has hosts").guid().to_string();
    let core = tree.switches().find(|it| it.description().starts_with("core")).expect("cores");
    let ibfab = env::current_exe()?.with_file_name("../ibfab");
    let ibfab = env::var_os("IBFAB").map_or(ibfab, Into::into);
    let command = |line: &str, on: Option<usize>| {
        let line = line.replace("RADIX", &radix.to_string()).replace("CORE", core.description());
        let line = line.replace("HOST1", &host(1)).replace("HOST2", &host(2));
        command(&ibfab, folder.path(), on.map(host), &line)
    };

    let mut times = Times::default();
    let mut time_all = |lines: &[&str], on| -> Result<()> {
        for line in lines {
            times.take(&format!("`{line}`"), || {
                let output = command(line, on).stdout(Stdio::null()).output()?;
                // Status 1 says that the damaged tree has findings.
                let problem = String::from_utf8_lossy(&output.stderr);
                ensure!(matches!(output.status.code(), Some(0 | 1)), "{line}: {problem}");
                Ok(())
            })?;
        }
        Ok(())
    };
    time_all(ON_FILES, None)?;

    let mut server = Running::start(&mut command("sim serve tree.topo --socket lab", None));
    server.wait_for_output("serving");
    let mut master = Running::start(&mut command("sm -F /dev/null", Some(0)));
    master.wait_for_output("subnet up");
    time_all(ON_A_FABRIC, Some(1))?;
    drop(master);
    server.signal("TERM");
    server.finish(Duration::from_secs(10));
    Ok(times)
}

/// `ibfab LINE`, on a host of the served fabric if one is given.
fn command(ibfab: &Path, folder: &Path, host: Option<String>, line: &str) -> Command {
    let mut command = Command::new(ibfab);
    if let Some(host) = host {
        command.args(["sim", "exec", "--socket", "lab", "--host", &host, "--"]).arg(ibfab);
    }
    command.args(line.split(' ')).current_dir(folder).env("OSM_CACHE_DIR", folder);
    command.env("OSM_TMP_DIR", folder);
    command
}
