//! Replaces repeated lines of the log with a count.
//!
//! A repeated warning is written once a minute, whatever lines come between its repeats. The order
//! of all other lines matters, so only consecutive repeats of them are counted.

use std::time::{Duration, Instant};

use tracing::Level;

use super::line::Line;

const WINDOW: Duration = Duration::from_secs(60);
const MAX_REMEMBERED: usize = 256;

struct RecentLine {
    latest: Line,
    repeats: u64,
    until: Instant,
}

/// The lines that were written lately, oldest first.
#[derive(Default)]
pub(super) struct RepeatFilter(Vec<RecentLine>);

impl RepeatFilter {
    /// Adds to `out` whatever is to be written now.
    pub(super) fn push(&mut self, now: Instant, line: Line, out: &mut Vec<Line>) {
        let is_same = |seen: &RecentLine| {
            seen.latest.level == line.level && seen.latest.message == line.message
        };
        let ends_its_run = |seen: &RecentLine| seen.latest.level != Level::WARN && !is_same(seen);
        self.forget(out, |seen| seen.until <= now || ends_its_run(seen));
        match self.0.iter().position(is_same) {
            Some(index) => {
                let seen = &mut self.0[index];
                (seen.latest, seen.repeats) = (line, seen.repeats + 1);
            }
            None => {
                if self.0.len() < MAX_REMEMBERED {
                    self.0.push(RecentLine {
                        latest: line.clone(),
                        repeats: 0,
                        until: now + WINDOW,
                    });
                }
                out.push(line);
            }
        }
    }

    /// When the next count is to be written.
    pub(super) fn next_due(&self) -> Option<Instant> {
        self.0.iter().find(|seen| seen.repeats > 0).map(|seen| seen.until)
    }

    pub(super) fn expire(&mut self, now: Instant, out: &mut Vec<Line>) {
        self.forget(out, |seen| seen.until <= now);
    }

    pub(super) fn finish(&mut self, out: &mut Vec<Line>) {
        self.forget(out, |_| true);
    }

    fn forget(&mut self, out: &mut Vec<Line>, is_over: impl Fn(&RecentLine) -> bool) {
        let repeated = self.0.extract_if(.., |seen| is_over(seen)).filter(|seen| seen.repeats > 0);
        out.extend(repeated.map(|seen| seen.latest.repeated(seen.repeats)));
    }
}

#[cfg(test)]
mod tests {
    use ibfab_sm::opensm::LogSettings;

    use super::*;

    #[test]
    fn warnings_fold_across_other_lines_and_changes_only_in_a_run() {
        let (mut filter, mut out, now) = (RepeatFilter::default(), Vec::new(), Instant::now());
        for message in ["hot", "down", "down", "hot", "up", "hot", "down"] {
            let mut line = Line::warning(message.into());
            line.level = if message == "hot" { Level::WARN } else { Level::INFO };
            filter.push(now, line, &mut out);
        }
        assert_eq!(filter.next_due(), Some(now + WINDOW));
        filter.expire(now + WINDOW, &mut out);

        let words = |line: &Line| {
            line.render(&LogSettings::default())
                .split_whitespace()
                .skip(2)
                .collect::<Vec<_>>()
                .join(" ")
        };
        let written: Vec<_> = out.iter().map(words).collect();
        assert_eq!(written, ["hot", "down", "down repeats=1", "up", "down", "hot repeats=2"]);
        assert_eq!(filter.next_due(), None);
    }
}
