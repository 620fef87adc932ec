//! One line of progress on standard error, shown only on a terminal.

use std::fmt::Display;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish};

/// How often the line is worth redrawing.
pub(crate) const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// A spinner and a message, which vanish when it is dropped.
pub(crate) struct Spinner {
    bar: ProgressBar,
    drawn: Instant,
}

impl Spinner {
    pub(crate) fn new() -> Self {
        let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        Self { bar, drawn: Instant::now() }
    }

    /// Cheap to call often: `message` is made only when the line is due.
    pub(crate) fn show<M: Display>(&mut self, message: impl FnOnce() -> M) {
        if self.drawn.elapsed() >= REDRAW_INTERVAL {
            self.drawn = Instant::now();
            self.bar.set_message(message().to_string());
            self.bar.tick();
        }
    }

    /// Hides the spinner while `print` writes to the terminal.
    pub(crate) fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }
}
