//! A cumulative sum (CUSUM) test. It tells errors that go on from a single burst, and from the few
//! that a sound cable has.

use std::time::Duration;

use ibfab_mad::Instant;

/// This many errors beyond the allowance are statistically significant. For a cable that is exactly
/// at the limit, a sum gets there about once in 300,000 tries.
const SIGNIFICANT: f64 = 10.0;

/// The allowance is this multiple of what the limit permits.
const MARGIN: f64 = 2.0;

/// The worst intervals are set aside, so that a few bursts cannot condemn a cable.
const BURSTS: usize = 3;
const BURST_MEMORY: Duration = Duration::from_secs(600);

/// How significant a port's errors are after one more interval. The gravest variant is the
/// greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Significance {
    None,
    /// It had more errors than the allowance.
    Over,
    /// The errors so far are too many to be chance.
    Significant,
    /// That is so even without the worst intervals.
    Lasting,
}

#[derive(Debug, Default)]
pub(super) struct Cusum {
    all: f64,
    without_bursts: f64,
    bursts: [(Instant, f64); BURSTS],
}

impl Cusum {
    /// `permitted` is the number of errors that a cable at the limit would have had.
    pub(super) fn add(&mut self, now: Instant, errors: f64, permitted: f64) -> Significance {
        let (counted, allowance) = (self.set_aside(now, errors), MARGIN * permitted);
        let is_significant = accumulate(&mut self.all, errors - allowance);
        match accumulate(&mut self.without_bursts, counted - allowance) {
            true => Significance::Lasting,
            false if is_significant => Significance::Significant,
            false if errors > allowance => Significance::Over,
            false => Significance::None,
        }
    }

    /// Keeps the worst intervals, and returns the errors of the one that is left over.
    fn set_aside(&mut self, now: Instant, errors: f64) -> f64 {
        let expired = self.bursts.iter_mut().filter(|(at, _)| now - *at > BURST_MEMORY);
        expired.for_each(|(_, errors)| *errors = 0.0);
        match self.bursts.iter_mut().min_by(|one, other| one.1.total_cmp(&other.1)) {
            Some(least) if least.1 < errors => std::mem::replace(least, (now, errors)).1,
            _ => errors,
        }
    }
}

/// A sum that has become significant starts again, so that old errors prove nothing twice.
fn accumulate(sum: &mut f64, excess: f64) -> bool {
    *sum = (*sum + excess).max(0.0);
    let is_significant = *sum >= SIGNIFICANT;
    if is_significant {
        *sum = 0.0;
    }
    is_significant
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signs(seconds_apart: u64, errors: &[u32], permitted: f64) -> Vec<Significance> {
        let (mut excess, mut now) = (Cusum::default(), Instant::ZERO);
        let add = |&errors: &u32| {
            now += Duration::from_secs(seconds_apart);
            excess.add(now, errors.into(), permitted)
        };
        errors.iter().map(add).collect()
    }

    #[test]
    fn three_bursts_do_not_last_and_a_fourth_does() {
        use Significance::{Lasting, None, Over, Significant};
        assert_eq!(
            signs(2, &[9000, 0, 500, 1, 70, 80], 0.4),
            [Significant, None, Significant, Over, Significant, Lasting]
        );
    }

    #[test]
    fn bursts_that_lie_far_apart_never_add_up() {
        assert_eq!(signs(250, &[9000; 20], 50.0), [Significance::Significant; 20]);
    }

    #[test]
    fn a_trickle_lasts_only_if_it_is_over_the_allowance() {
        assert!(signs(2, &[1; 100], 0.1).contains(&Significance::Lasting));
        assert_eq!(signs(2, &[1; 100], 0.5), [Significance::None; 100]);
    }
}
