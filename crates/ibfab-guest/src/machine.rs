//! The QEMU process, and the serial lines into its guest.

use std::env;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ibfab_testkit::Running;
use rustix::process::{Pid, Signal, kill_process};

use crate::{TIMEOUT, wait_until};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts");

/// Line 0 carries commands, and each of the others an adapter.
pub(crate) const LINES: usize = 17;

/// The folder with the kernel and the initramfs. The first use may download and build them.
static IMAGES: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let images = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(target).join("guest");
    let mut prepare = Command::new(format!("{SCRIPTS}/prepare.sh"));
    Running::start(prepare.arg(&images)).finish(Duration::from_secs(900)).success();
    images
});

/// Where the guest's serial console goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Console {
    File,
    Terminal,
}

/// A running QEMU. It ends when this is dropped, and when this process ends in any other way.
#[derive(Debug)]
pub(crate) struct Machine {
    folder: PathBuf,
    /// What QEMU and the console print. It stays open, since the folder goes when QEMU does.
    log: File,
    /// The keeper stops QEMU once the sender is gone.
    keeper: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Machine {
    pub(crate) fn start(console: Console) -> Self {
        let images = &*IMAGES;
        let folder = tempfile::tempdir().expect("a temporary folder").keep();
        let path = folder.join("log");
        let writer = || File::options().create(true).append(true).open(&path).expect("a log");
        let mut boot = Command::new("setpriv");
        boot.args(["--pdeathsig", "TERM", &format!("{SCRIPTS}/boot.sh")]);
        boot.arg(images).arg(&folder).arg(LINES.to_string());
        match console {
            Console::File => boot.stdin(Stdio::null()).stdout(writer()).stderr(writer()),
            Console::Terminal => boot.stderr(writer()),
        };
        let log = File::open(&path).expect("a log");
        // The signal comes when the parent's thread ends, so that must be one of its own.
        let (sender, receiver) = mpsc::channel();
        let keeper = thread::spawn(move || {
            let mut child = boot.spawn().expect("setpriv, from util-linux");
            let _ = receiver.recv();
            let _ = kill_process(Pid::from_child(&child), Signal::TERM);
            let _ = child.wait();
        });
        Self { folder, log, keeper: Some((sender, keeper)) }
    }

    pub(crate) fn connect(&self, line: usize) -> UnixStream {
        let (socket, mut stream) = (self.folder.join(format!("line{line}")), None);
        wait_until("QEMU to listen", || {
            assert!(self.folder.exists(), "QEMU has ended:\n{}", self.console());
            stream = UnixStream::connect(&socket).ok();
            stream.is_some()
        });
        stream.expect("it was waited for")
    }

    /// Waits for the byte with which the guest says that it has opened a line.
    pub(crate) fn await_greeting(&self, mut line: &UnixStream) {
        line.set_read_timeout(Some(TIMEOUT)).expect("a socket");
        if let Err(error) = line.read_exact(&mut [0]) {
            panic!("the guest does not answer: {error}\n{}", self.console());
        }
        line.set_read_timeout(None).expect("a socket");
    }

    /// What QEMU and the guest's console have printed.
    pub(crate) fn console(&self) -> String {
        let (mut log, mut bytes) = (&self.log, Vec::new());
        log.rewind().and_then(|()| log.read_to_end(&mut bytes)).expect("a log");
        String::from_utf8_lossy(&bytes).into()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if let Some((sender, keeper)) = self.keeper.take() {
            drop(sender);
            let _ = keeper.join();
        }
    }
}
