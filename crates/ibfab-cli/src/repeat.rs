//! The timer of a command that repeats until it has reached its count, or is interrupted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// How long a signal may go unnoticed.
const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Times the repetitions. SIGINT or SIGTERM ends them, so that the command can print its summary.
pub(crate) struct Repeat {
    interval: Duration,
    left: Option<u64>,
    due: Instant,
    is_stopped: Arc<AtomicBool>,
}

impl Repeat {
    pub(crate) fn new(interval: Duration, count: Option<u64>) -> io::Result<Self> {
        let is_stopped = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // A second signal ends the process at once.
            flag::register_conditional_default(signal, is_stopped.clone())?;
            flag::register(signal, is_stopped.clone())?;
        }
        Ok(Self { interval, left: count, due: Instant::now(), is_stopped })
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    /// Waits until the next repetition is due, and returns `false` if there is none. Repetitions
    /// that were missed are skipped.
    pub(crate) fn wait_for_next(&mut self) -> bool {
        if self.left == Some(0) {
            return false;
        }
        self.left = self.left.map(|left| left - 1);
        self.due = self.due.max(Instant::now());
        while let Some(rest) = self.due.checked_duration_since(Instant::now())
            && !self.is_stopped()
        {
            thread::sleep(rest.min(SIGNAL_POLL_INTERVAL));
        }
        self.due += self.interval;
        !self.is_stopped()
    }
}

/// Parses an interval.
pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0 to 86400")
}
