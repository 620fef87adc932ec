//! Collects latencies in a histogram, and reports their percentiles.

use std::fmt;

use hdrhistogram::Histogram;

use crate::Time;

/// A distribution of latencies. Percentiles are good to three digits, and the rest are exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Latency {
    /// The least.
    pub min: Time,
    /// The mean.
    pub mean: Time,
    /// The median.
    pub p50: Time,
    /// Nine in ten took no longer than this.
    pub p90: Time,
    /// The 99th percentile.
    pub p99: Time,
    /// The 99.9th percentile.
    pub p999: Time,
    /// The most.
    pub max: Time,
}

impl fmt::Display for Latency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { min, mean, p50, p99, max, .. } = self;
        write!(f, "min {min}, median {p50}, mean {mean}, 99% {p99}, max {max}")
    }
}

/// Latencies as they are collected, in picoseconds.
#[derive(Clone, Debug)]
pub(crate) struct Latencies {
    histogram: Histogram<u64>,
    sum: u128,
    min: Time,
    max: Time,
}

impl Latencies {
    pub(crate) fn new() -> Self {
        let histogram = Histogram::new(3).expect("three digits is a precision that it offers");
        Self { histogram, sum: 0, min: Time::NEVER, max: Time::ZERO }
    }

    #[inline]
    pub(crate) fn record(&mut self, latency: Time) {
        if self.histogram.record(latency.as_picos()).is_ok() {
            self.sum += u128::from(latency.as_picos());
            (self.min, self.max) = (self.min.min(latency), self.max.max(latency));
        }
    }

    pub(crate) fn count(&self) -> u64 {
        self.histogram.len()
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.histogram.add(&other.histogram).expect("a histogram grows to hold any other");
        self.sum += other.sum;
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }

    /// The distribution of all the parts together, unless they are empty.
    pub(crate) fn summarize<'a>(parts: impl Iterator<Item = &'a Self>) -> Option<Latency> {
        let mut all = Self::new();
        parts.for_each(|part| all.add(part));
        let Self { histogram, sum, min, max } = all;
        let mean = Time::from_picos(sum.checked_div(histogram.len().into())?.try_into().ok()?);
        let [p50, p90, p99, p999] = [0.5, 0.9, 0.99, 0.999]
            .map(|share| Time::from_picos(histogram.value_at_quantile(share)).clamp(min, max));
        Some(Latency { min, mean, p50, p90, p99, p999, max })
    }
}
