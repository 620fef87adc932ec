//! Where the log's lines are written: a stream, or a file that the `rolling-file` crate rotates.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use ibfab_sm::opensm::LogSettings;
use rolling_file::{BasicRollingFileAppender, RollingConditionBasic};

use super::line::Line;

enum Target {
    /// A standard stream, a device or a pipe, none of which may be renamed.
    Stream(Box<dyn Write>),
    File(RotatedFile),
}

pub(super) struct Sink {
    settings: Option<LogSettings>,
    target: Target,
}

impl Sink {
    pub(super) fn new() -> Self {
        Self { settings: None, target: Target::Stream(Box::new(io::stderr())) }
    }

    /// If the file cannot be opened, the sink keeps its earlier target, and returns a warning.
    pub(super) fn open(&mut self, settings: LogSettings) -> Option<Line> {
        let erases = settings.erases && self.settings.is_none();
        let path = self.settings.insert(settings).file.clone().unwrap_or("stderr".into());
        let error = Target::open(&path, erases).map(|target| self.target = target).err()?;
        Some(Line::warning(format!(
            "cannot open the log {}: {error}; logging here",
            path.display()
        )))
    }

    pub(super) fn write(&mut self, line: &Line) -> io::Result<()> {
        let Some(settings) = &self.settings else { return Ok(()) };
        match &mut self.target {
            Target::Stream(stream) => stream.write_all(line.render(settings).as_bytes()),
            Target::File(file) => file.write(line.render(settings), settings.max_bytes),
        }
    }
}

impl Target {
    fn open(path: &Path, erases: bool) -> io::Result<Self> {
        Ok(match path.to_str() {
            Some("stderr") => Self::Stream(Box::new(io::stderr())),
            Some("stdout" | "-") => Self::Stream(Box::new(io::stdout())),
            _ => {
                // If this fails, so does the open, whose error says more.
                _ = path.parent().map(fs::create_dir_all);
                let file = File::options().append(true).create(true).open(path)?;
                if !file.metadata()?.is_file() {
                    return Ok(Self::Stream(Box::new(file)));
                }
                _ = erases.then(|| file.set_len(0));
                // A symbolic link, such as /dev/stderr, stays in place, and its target is rotated.
                Self::File(RotatedFile::open(path.canonicalize()?)?)
            }
        })
    }
}

/// A regular file, which becomes `FILE.1` when it reaches the size limit.
struct RotatedFile {
    appender: BasicRollingFileAppender,
    path: PathBuf,
    /// The inode that the appender writes to.
    inode: u64,
    has_failed: bool,
}

impl RotatedFile {
    fn open(path: PathBuf) -> io::Result<Self> {
        // The appender's own size condition would miss a file that another program has emptied, and
        // reports a failure with `eprintln!`, which can panic. So `write` says when to rotate.
        let (never, old_files, buffer) = (RollingConditionBasic::new(), 1, 0);
        let appender =
            BasicRollingFileAppender::new_with_buffer_capacity(&path, never, old_files, buffer)?;
        Ok(Self { appender, inode: path.metadata()?.ino(), path, has_failed: false })
    }

    fn write(&mut self, mut text: String, max_bytes: u64) -> io::Result<()> {
        if self.has_failed && ends_within_a_line(&self.path) {
            text.insert(0, '\n');
        }
        // A file that was moved, replaced or deleted would grow unseen.
        if !self.path.metadata().is_ok_and(|found| found.ino() == self.inode) {
            *self = Self::open(self.path.clone())?;
        }
        if self.path.metadata()?.len() + text.len() as u64 > max_bytes {
            // A file that cannot be renamed is emptied, so that the limit still holds.
            self.appender.rollover().or_else(|_| File::create(&self.path).map(drop))?;
            self.inode = self.path.metadata()?.ino();
        }
        let written = self.appender.write_all(text.as_bytes());
        self.has_failed = written.is_err();
        written
    }
}

/// A full disk can take the first part of a line, and refuse the rest.
fn ends_within_a_line(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let (last, mut byte) = (file.metadata().ok().and_then(|it| it.len().checked_sub(1)), [0]);
    last.is_some_and(|last| file.read_exact_at(&mut byte, last).is_ok() && byte != *b"\n")
}
