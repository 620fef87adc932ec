//! A booted kernel, and the shell that runs commands in it.

use std::cell::{Cell, RefCell};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::thread::panicking;
use std::time::Duration;

use crate::machine::{Console, LINES, Machine};
use crate::{TIMEOUT, wait_until};

/// In loading order. Without `netns_mode=0`, every host would see every adapter.
const INFINIBAND: [&str; 10] = [
    "ib_core netns_mode=0",
    "ib_umad",
    "ib_cm",
    "ibsoft",
    "configfs",
    "iw_cm",
    "rdma_cm",
    "ib_uverbs",
    "rdma_ucm",
    // Last, so that a host which has its interface has all the rest.
    "ib_ipoib",
];

/// It starts the line that ends a command's output.
const END: &str = "\u{4}exit ";

/// Linux on an emulated processor. It sees this machine's files, read-only, and writes under `/run`.
///
/// Its shell is busybox's, whose own commands come before those on the path.
#[derive(Debug)]
pub struct Guest {
    shell: RefCell<BufReader<UnixStream>>,
    pub(crate) free_lines: RefCell<Vec<usize>>,
    jobs: Cell<u32>,
    pub(crate) machine: Machine,
}

/// How a command ended.
#[derive(Clone, Debug)]
pub struct Output {
    command: String,
    /// Its exit status.
    pub status: u8,
    /// What it printed, on both streams.
    pub text: String,
}

impl Output {
    /// Asserts that the exit status was 0, and returns the text.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status == 0, "`{}` exited {}:\n{}", self.command, self.status, self.text);
        self.text
    }
}

impl Guest {
    /// Boots a guest that can have [hosts](crate::Host).
    pub fn boot() -> Self {
        Self::start(Console::File, &INFINIBAND)
    }

    /// Boots a guest with these modules, each with its parameters, in place of the usual ones.
    pub fn boot_with(modules: &[&str]) -> Self {
        Self::start(Console::File, modules)
    }

    /// Boots a guest whose console is this process's terminal.
    pub fn boot_on_terminal() -> Self {
        Self::start(Console::Terminal, &INFINIBAND)
    }

    fn start(console: Console, modules: &[&str]) -> Self {
        let machine = Machine::start(console);
        let shell = machine.connect(0);
        machine.await_greeting(&shell);
        let guest = Self {
            shell: BufReader::new(shell).into(),
            free_lines: Vec::from_iter((1..LINES).rev()).into(),
            jobs: Cell::new(0),
            machine,
        };
        guest.run("dmesg -c").success();
        for module in modules {
            let (name, parameters) = module.split_once(' ').unwrap_or((module, ""));
            guest.run(&format!("insmod /run/modules/{name}.ko {parameters}")).success();
        }
        guest
    }

    /// Runs a script to its end, within [`TIMEOUT`].
    #[track_caller]
    pub fn run(&self, script: &str) -> Output {
        self.run_within(Some(TIMEOUT), script)
    }

    /// Runs a script to its end. It may print nothing for as long as `limit`.
    #[track_caller]
    pub fn run_within(&self, limit: Option<Duration>, script: &str) -> Output {
        match self.try_run(limit, script) {
            Ok(output) => output,
            Err(text) => panic!("`{script}` did not end: {text}\n{}", self.machine.console()),
        }
    }

    fn try_run(&self, limit: Option<Duration>, script: &str) -> Result<Output, String> {
        let mut shell = self.shell.borrow_mut();
        shell.get_ref().set_read_timeout(limit).expect("a socket");
        // With `eval`, a mistake in the script does not end the shell.
        let line = format!("(eval {}) < /dev/null 2>&1; echo \"{END}$?\"\n", quoted(script));
        let (mut bytes, mut outcome) = (Vec::new(), shell.get_mut().write_all(line.as_bytes()));
        while outcome.is_ok() {
            outcome = match shell.read_until(b'\n', &mut bytes) {
                Ok(0) => Err(std::io::ErrorKind::UnexpectedEof.into()),
                read => read.map(drop),
            };
            let text = String::from_utf8_lossy(&bytes);
            if let Some((text, status)) = text.rsplit_once(END)
                && let Ok(status) = status.trim().parse()
            {
                return Ok(Output { command: script.into(), status, text: text.into() });
            }
        }
        Err(format!("{outcome:?}\n{}", String::from_utf8_lossy(&bytes)))
    }

    /// Starts one command in the background.
    #[track_caller]
    pub fn spawn(&self, command: &str) -> Job<'_> {
        let log = format!("/run/job{}", self.jobs.replace(self.jobs.get() + 1));
        let process = self.run(&format!(": > {log}; {command} >> {log} 2>&1 & echo $!")).success();
        let process = process.trim().parse().expect("a process id");
        Job { guest: self, command: command.into(), process, log }
    }

    /// What a script prints. In a failing test the guest may be what failed, so this cannot.
    pub(crate) fn console_tail(&self, script: &str) -> String {
        if !panicking() {
            return self.run(script).text;
        }
        let output = self.try_run(Some(Duration::from_secs(5)), script);
        output.map_or_else(|_| String::new(), |output| output.text)
    }
}

/// A command in a guest's background. Dropping this kills it, and prints its output if the test is
/// failing.
#[derive(Debug)]
pub struct Job<'a> {
    guest: &'a Guest,
    command: String,
    pub(crate) process: u32,
    log: String,
}

impl Job<'_> {
    /// What it has printed so far, on both streams.
    pub fn output(&self) -> String {
        self.guest.run(&format!("cat {}", self.log)).success()
    }

    /// Waits until it has printed `text`.
    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        wait_until(&format!("`{}` to print {text:?}", self.command), || {
            let Self { process, log, .. } = self;
            let output = self
                .guest
                .run(&format!("[ -e /proc/{process} ]; ended=$?; cat {log}; exit $ended"));
            let is_printed = output.text.contains(text);
            assert!(is_printed || output.status == 0, "`{}` never printed {text:?}", self.command);
            is_printed
        });
    }

    /// Sends a signal, named as for `kill`.
    pub fn signal(&self, name: &str) {
        self.guest.run(&format!("kill -{name} {}", self.process));
    }

    /// Whether it has ended, and closed its files.
    pub fn has_ended(&self) -> bool {
        self.guest.run(&format!("[ -e /proc/{} ]", self.process)).status != 0
    }

    /// Waits for its end, and returns what it printed.
    #[track_caller]
    pub fn finish(&self) -> String {
        wait_until(&format!("`{}` to end", self.command), || self.has_ended());
        self.output()
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        if panicking() {
            let output = self.guest.console_tail(&format!("tail -n 30 {}", self.log));
            eprintln!("`{}` printed:\n{output}", self.command);
        } else {
            let Self { process, log, .. } = self;
            let wait = format!("while [ -e /proc/{process} ]; do usleep 5000; done");
            self.guest.run(&format!("kill -KILL {process}; {wait}; rm {log}"));
        }
    }
}

/// `text` as one word of a shell.
pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
