//! A child process with a time limit, whose output goes to files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::run::Failure;

/// It is killed when this is dropped.
pub(crate) struct Process {
    child: Child,
    started: Instant,
    pub(crate) stdout: PathBuf,
    stderr: PathBuf,
}

/// What a process cost.
pub(crate) struct Usage {
    pub(crate) seconds: f64,
    pub(crate) megabytes: Option<f64>,
}

impl Process {
    /// Its output goes to files in `folder` that begin with `name`.
    pub(crate) fn start(command: &mut Command, folder: &Path, name: &str) -> Result<Self, Failure> {
        let [stdout, stderr] = ["out", "err"].map(|it| folder.join(format!("{name}.{it}")));
        command.stdin(Stdio::piped()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        let started = Instant::now();
        let child = command.spawn().map_err(|error| {
            Failure::not_run(format!("cannot start {}: {error}", command.get_program().display()))
        })?;
        Ok(Self { child, started, stdout, stderr })
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn send_line(&mut self, line: &str) -> io::Result<()> {
        self.child.stdin.as_mut().map_or(Ok(()), |input| writeln!(input, "{line}"))
    }

    /// Waits until a file that it writes is as `is_ready` wants it.
    pub(crate) fn wait_for(
        &mut self,
        file: &Path,
        limit: Duration,
        is_ready: impl Fn(&str) -> bool,
    ) -> Result<(), Failure> {
        while !is_ready(&read_text(file).unwrap_or_default()) {
            if let Some(status) = self.child.try_wait()? {
                return Err(self.failure(status));
            }
            self.pause(limit)?;
        }
        Ok(())
    }

    /// Waits for it to end well.
    pub(crate) fn finish(&mut self, limit: Duration) -> Result<Usage, Failure> {
        drop(self.child.stdin.take());
        let mut megabytes = None;
        loop {
            match self.child.try_wait()? {
                Some(status) if status.success() => break,
                Some(status) => return Err(self.failure(status)),
                None => self.pause(limit)?,
            }
            megabytes = peak_megabytes(self.child.id()).or(megabytes);
        }
        Ok(Usage { seconds: self.started.elapsed().as_secs_f64(), megabytes })
    }

    /// Sleeps for so short a time that the end is seen within 1% of the whole.
    fn pause(&self, limit: Duration) -> Result<(), Failure> {
        let elapsed = self.started.elapsed();
        thread::sleep((elapsed / 100).clamp(Duration::from_micros(100), Duration::from_millis(10)));
        if elapsed < limit { Ok(()) } else { Err(Failure::timed_out(limit)) }
    }

    fn failure(&self, status: std::process::ExitStatus) -> Failure {
        let stderr = read_text(&self.stderr).unwrap_or_default();
        let last = stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no message");
        Failure::new(format!("{status}: {}", &last[..last.floor_char_boundary(200)]))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

/// The most memory that a process has had so far, on Linux.
pub(crate) fn peak_megabytes(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kibibytes.trim_end_matches("kB").trim().parse::<f64>().ok()? * 1024e-6)
}
