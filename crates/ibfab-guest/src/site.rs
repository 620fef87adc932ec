//! A served fabric, whose hosts are in a guest and whose managers are outside it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ibfab_testkit::{Running, run};
use tempfile::TempDir;

use crate::{Guest, Host, wait_until};

/// A fabric under `ibfab sim serve`, with a folder for its files.
#[derive(Debug)]
pub struct Site {
    pub(crate) ibfab: PathBuf,
    /// In the number of a host's name.
    digits: usize,
    _server: Running,
    folder: TempDir,
}

impl Site {
    /// Serves a tree with the program `ibfab`. It has `spine1`, `spine2`, and `leaf1` to `leaf4`,
    /// each with four hosts: `node01` to `node16`.
    pub fn start(ibfab: impl AsRef<Path>) -> Self {
        Self::with_tree(ibfab, 4, 2, 4)
    }

    /// Serves a tree of two tiers, with so many hosts on each leaf.
    pub fn with_tree(ibfab: impl AsRef<Path>, leaves: u16, spines: u16, hosts: u16) -> Self {
        let shape = format!("gen leaf-spine --leaves {leaves} --spines {spines} --hosts {hosts}");
        let tree = run(Command::new(ibfab.as_ref()).args(shape.split(' '))).success();
        Self { digits: (leaves * hosts).to_string().len(), ..Self::with_fabric(ibfab, &tree) }
    }

    /// Serves the fabric that `topology` describes.
    pub fn with_fabric(ibfab: impl AsRef<Path>, topology: &str) -> Self {
        let (ibfab, folder) = (ibfab.as_ref().to_owned(), TempDir::new().expect("a folder"));
        fs::write(folder.path().join("fabric"), topology).expect("a temporary file");
        let mut serve = Command::new(&ibfab);
        serve.args(["sim", "serve", "fabric", "--socket", "socket"]).current_dir(&folder);
        // It will be killed, and so cannot remove its own files.
        let mut server = Running::start(serve.env("TMPDIR", folder.path()));
        server.wait_for_output("serving");
        Self { ibfab, digits: 2, _server: server, folder }
    }

    /// The name of the host with this number.
    pub fn node(&self, number: u16) -> String {
        format!("node{number:0digits$}", digits = self.digits)
    }

    /// Where a file of the site's is.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file of the site's at one stroke, since a manager may be reading it.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path("draft"), text).expect("a temporary file");
        fs::rename(self.path("draft"), self.path(name)).expect("a temporary file");
    }

    /// Carries out a command of `ibfab sim ctl`, and returns its answer.
    #[track_caller]
    pub fn control(&self, line: &str) -> String {
        ibfab_serve::control(self.path("socket"), line).expect(line)
    }

    /// A field of a port's PortInfo, as the simulator holds it.
    #[track_caller]
    pub fn port_field(&self, port: &str, name: &str) -> String {
        let fields = self.control(&format!("show {port}"));
        let value = |line: &str| Some(line.strip_prefix(name)?.strip_prefix(' ')?.trim().into());
        fields.lines().find_map(value).unwrap_or_else(|| panic!("no {name} in {fields}"))
    }

    /// How many packets the simulator has dropped for a reason, in the words of `sim ctl stats`.
    pub fn drops(&self, reason: &str) -> u64 {
        let count = |line: &str| line.strip_suffix(reason)?.trim().parse().ok();
        self.control("stats").lines().find_map(count).unwrap_or(0)
    }

    /// A program outside the guest, on a node that no guest has. It works in the site's folder.
    pub fn command(&self, node: &str, program: impl AsRef<OsStr>) -> Command {
        let command = ibfab_serve::command(self.path("socket"), Some(node), program);
        let mut command = command.expect("the site has the node");
        command.current_dir(&self.folder);
        command
    }

    /// Gives `guest` the host with this number, and leaves its interface down.
    #[track_caller]
    pub fn plug<'a>(&self, guest: &'a Guest, number: u8) -> Host<'a> {
        let plugged = Host::plug(guest, &self.path("socket"), &self.node(number.into()), number);
        plugged.expect("the host is free")
    }

    /// Gives `guest` the hosts with these numbers, and waits until each has a carrier in network 0.
    #[track_caller]
    pub fn hosts<'a, const N: usize>(&self, guest: &'a Guest, numbers: [u8; N]) -> [Host<'a>; N] {
        let hosts = numbers.map(|number| self.plug(guest, number));
        hosts.iter().for_each(|host| host.bring_up("ib0", 0));
        hosts.iter().for_each(|host| host.await_carrier("ib0"));
        hosts
    }

    /// The switches' ports by which a packet goes from one node to another, in order.
    #[track_caller]
    pub fn route(&self, from: &str, to: &str) -> Vec<String> {
        let mut trace = String::new();
        wait_until("a route", || {
            trace = self.control(&format!("trace {from} {}", self.port_field(to, "LID")));
            trace.contains("received by")
        });
        let exit = |hop: &str| {
            let (exit, _) = hop.split_once(" -> ")?;
            Some(format!("{}[{}]", exit.split('"').nth(1)?, exit.rsplit(' ').next()?))
        };
        trace.lines().skip(1).filter_map(exit).collect()
    }
}
