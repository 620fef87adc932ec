//! Runs our subnet manager or OpenSM, with the same settings.

use std::fs;

use ibfab_testkit::{Running, run};

use crate::{Site, wait_until};

/// Which manager runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// `ibfab sm`.
    Ours,
    /// `opensm`, the control.
    OpenSm,
}

/// A manager under `sim exec`. Dropping it kills it.
///
/// Its cache is in the site's folder under its node's name, where the next one there finds it.
#[derive(Debug)]
pub struct Manager<'a> {
    site: &'a Site,
    node: String,
    process: Running,
}

impl Site {
    /// Starts a manager on `node`, with `settings` as the lines of its configuration file.
    pub fn start_manager(&self, program: Program, node: &str, settings: &str) -> Manager<'_> {
        Manager::start(self, program, node, settings)
    }
}

impl<'a> Manager<'a> {
    fn start(site: &'a Site, program: Program, node: &str, settings: &str) -> Self {
        let cache = site.path(node);
        fs::create_dir_all(&cache).expect("a temporary folder");
        write_settings(site, node, settings);
        let mut command = match program {
            Program::Ours => site.command(node, &site.ibfab),
            Program::OpenSm => site.command(node, "opensm"),
        };
        command.args((program == Program::Ours).then_some("sm"));
        command.env("OSM_CACHE_DIR", &cache).env("OSM_TMP_DIR", &cache);
        let process = Running::start(command.args(["-F", &format!("{node}.conf")]));
        Self { site, node: node.into(), process }
    }

    /// Has it read its files again, with these as its settings.
    pub fn reload(&self, settings: &str) {
        write_settings(self.site, &self.node, settings);
        self.process.signal("HUP");
    }

    /// Sends a signal, named as for `kill`.
    pub fn signal(&self, name: &str) {
        self.process.signal(name);
    }

    /// What it has logged.
    pub fn log(&self) -> String {
        self.process.stdout()
    }

    /// Waits until it has brought the subnet up for the first time.
    #[track_caller]
    pub fn await_subnet(&self) {
        wait_until("the subnet to be up", || self.log().to_lowercase().contains("subnet up"));
    }

    /// Waits until it is the master.
    #[track_caller]
    pub fn await_mastery(&self) {
        self.await_state("MASTER");
    }

    /// Waits until it stands by.
    #[track_caller]
    pub fn await_standby(&self) {
        self.await_state("STANDBY");
    }

    #[track_caller]
    fn await_state(&self, state: &str) {
        wait_until(&format!("the manager on {} to be {state}", self.node), || {
            let mut sminfo = self.site.command(&self.node, "sminfo");
            run(sminfo.args(["-t", "100", "-D", "0"])).stdout.contains(state)
        });
    }
}

fn write_settings(site: &Site, node: &str, settings: &str) {
    site.write(
        &format!("{node}.conf"),
        &format!("log_file stdout\nforce_log_flush TRUE\n{settings}\n"),
    );
}
