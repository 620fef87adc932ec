//! Linux hosts on the simulator, as judges of the subnet manager and of the transport.
//!
//! OpenSM is the control: a test that fails under both managers points at the simulator or at the
//! test. `docs/reference/hosts.md` says what is needed.

/// Runs each named `fn(Program)` as two tests, `NAME::ours` and `NAME::opensm`.
macro_rules! under_both_managers {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn ours() {
                super::$name(ibfab_guest::Program::Ours);
            }

            #[test]
            fn opensm() {
                super::$name(ibfab_guest::Program::OpenSm);
            }
        }
    )+};
}

mod checks;
mod inside;
mod ipoib;
mod partitions;
mod planted;
mod trouble;

use ibfab_guest::{Manager, Program, Site};

const IBFAB: &str = env!("CARGO_BIN_EXE_ibfab");

/// The usual tree.
fn site() -> Site {
    Site::start(IBFAB)
}

/// Starts the first manager, on the first host, and waits until the subnet is up.
#[track_caller]
fn manage<'a>(site: &'a Site, program: Program, settings: &str) -> Manager<'a> {
    let manager = site.start_manager(program, &site.node(1), settings);
    manager.await_subnet();
    manager
}

/// Writes the partition file, and returns the setting that names it. A member `nodeNN` stands for
/// that host's port GUID.
fn partitions(site: &Site, text: &str) -> String {
    let guid = |number: u64| format!("{:#018x}", 0x0200_0000_0000_0061 + 0x10 * number);
    let named = |text: String, number| text.replace(&format!("node{number:02}"), &guid(number));
    site.write("partitions", &(1..=16).fold(text.into(), named));
    "partition_config_file partitions".into()
}
