//! How a command ends: 0 done, 1 failed or problems found, 2 bad usage or unreadable input.

use std::io;
use std::process::ExitCode;

use crate::output;

/// What every command returns. Any error converts with `?` and exits 1.
pub(crate) type Outcome = Result<ExitCode, Failure>;

/// An error with its exit status.
#[derive(Debug)]
pub(crate) struct Failure {
    status: u8,
    error: anyhow::Error,
}

impl Failure {
    /// Bad usage or unreadable input, which exits 2: `read(path).map_err(Failure::bad_input)?`.
    pub(crate) fn bad_input(error: impl Into<anyhow::Error>) -> Self {
        Self { status: 2, error: error.into() }
    }

    /// Prints the error, and returns its status. A pipe that its reader has closed, as `head` does,
    /// is no error.
    pub(crate) fn report(self) -> ExitCode {
        let is_closed_pipe = |cause: &(dyn std::error::Error + 'static)| {
            cause.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
        };
        if self.error.chain().any(is_closed_pipe) {
            return ExitCode::SUCCESS;
        }
        output::note(format_args!("error: {:#}", self.error));
        ExitCode::from(self.status)
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { status: 1, error: error.into() }
    }
}
