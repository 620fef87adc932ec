//! Progress of long runs: a bar on a terminal, and an occasional line elsewhere.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::output;

const STEPS: u16 = 1000;
const BAR_DELAY: Duration = Duration::from_millis(500);
const LINE_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct SimulationProgress {
    bar: ProgressBar,
    /// How much of each job is done, and when a line was last printed.
    state: Mutex<(Vec<f64>, Instant)>,
}

impl SimulationProgress {
    pub(super) fn new(jobs: usize) -> Self {
        let bar = ProgressBar::new(STEPS.into());
        if let Ok(style) = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} to go") {
            bar.set_style(style);
        }
        Self { bar, state: Mutex::new((vec![0.0; jobs], Instant::now())) }
    }

    #[expect(clippy::cast_possible_truncation, reason = "the share is between 0 and 1")]
    pub(super) fn show(&self, job: usize, done: f64) {
        let Ok(mut state) = self.state.lock() else { return };
        let (jobs, last_line) = &mut *state;
        jobs[job] = done;
        let done = jobs.iter().sum::<f64>() / jobs.len() as f64;
        if self.bar.is_hidden() && last_line.elapsed() >= LINE_INTERVAL {
            output::note(format_args!("{:.0}% simulated", 100.0 * done));
            *last_line = Instant::now();
        } else if self.bar.elapsed() >= BAR_DELAY {
            self.bar.set_position((done * f64::from(STEPS)) as u64);
        }
    }

    pub(super) fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
