//! Runs the daemon in the background, as OpenSM's `-B` does. The foreground process waits until the
//! start has succeeded, so that it can report a failure.

use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, ExitCode, Stdio};

/// The environment variable that marks the background process.
const CHILD_VARIABLE: &str = "IBFAB_IN_BACKGROUND";

/// The line on standard error with which the background process reports that it has started.
const STARTED_LINE: &[u8] = b"\0started";

/// Proof that this process is the one that runs in the background.
///
/// A program that has threads cannot safely fork, so it starts itself again with the same
/// arguments. The working directory stays, and so relative paths keep their meaning.
#[derive(Debug)]
pub struct Background(());

impl Background {
    /// If this process was started by [`launch`](Self::launch), gives it a session of its own.
    pub fn enter() -> Option<Self> {
        env::var_os(CHILD_VARIABLE).map(|_| {
            // This fails only in a process that leads its group already.
            _ = rustix::process::setsid();
            Self(())
        })
    }

    /// Starts this program again, and passes on its standard error until it has
    /// [started](Self::announce_start) or ended. Returns the status to exit with.
    ///
    /// # Errors
    /// If the program cannot be started.
    pub fn launch() -> io::Result<ExitCode> {
        let mut command = Command::new(env::current_exe()?);
        command.args(env::args_os().skip(1)).env(CHILD_VARIABLE, "1");
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        for line in BufReader::new(child.stderr.take().expect("it is piped")).split(b'\n') {
            match line? {
                line if line == STARTED_LINE => return Ok(ExitCode::SUCCESS),
                line => _ = io::stderr().write_all(&[&line[..], b"\n"].concat()),
            }
        }
        let status = child.wait()?.code().and_then(|code| u8::try_from(code).ok());
        Ok(status.map_or(ExitCode::FAILURE, ExitCode::from))
    }

    /// Lets the process in the foreground exit. From here on, nobody reads standard error.
    pub fn announce_start(self) {
        _ = io::stderr().write_all(&[STARTED_LINE, b"\n"].concat());
    }
}
