//! Results go to standard output, and everything else to standard error.
//!
//! Commands use these in place of `println!`, which panics when a pipe closes.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::Context;
use atomic_write_file::AtomicWriteFile;
use ibfab::wire::EscapedJson;
use serde::Serialize;

use crate::file_id::is_redirected_stdout;

/// Calls `write` with a buffered standard output.
pub(crate) fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    write(&mut out)?;
    out.flush()
}

/// Prints a result as one JSON document.
pub(crate) fn print_json(value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string_pretty(value)?;
    print(|out| writeln!(out, "{}", EscapedJson(&json)))
}

/// Prints a line on standard error. A failure to do so is ignored.
pub(crate) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Prints a warning.
pub(crate) fn warn(warning: impl Display) {
    note(format_args!("warning: {warning}"));
}

/// Calls `write` to fill the file at `path`, which is replaced atomically. A symbolic link is
/// followed, a device or pipe is written to, and `-` is standard output.
pub(crate) fn save(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let save = || {
        if path == "-" || is_redirected_stdout(path) {
            return print(write);
        }
        let Some(draft) = open_atomic(path)? else {
            let mut out = BufWriter::new(File::create(path)?);
            return write(&mut out).and_then(|()| out.flush());
        };
        let mut out = BufWriter::with_capacity(1 << 16, draft);
        write(&mut out)?;
        out.into_inner()?.commit()
    };
    save().with_context(|| format!("cannot write {}", path.display()))
}

/// Fails now if [`save`] could not create its temporary file later. It changes nothing.
pub(crate) fn ensure_writable(path: &Path) -> anyhow::Result<()> {
    open_atomic(path).map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// `None` if `path` is something that a rename would destroy, such as `/dev/null`.
fn open_atomic(path: &Path) -> io::Result<Option<AtomicWriteFile>> {
    if path.is_file() {
        AtomicWriteFile::open(path.canonicalize()?).map(Some)
    } else if path.is_dir() {
        Err(io::ErrorKind::IsADirectory.into())
    } else if path.symlink_metadata().is_ok() {
        Ok(None)
    } else {
        AtomicWriteFile::open(path).map(Some)
    }
}
