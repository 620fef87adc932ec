//! Axes: their range, and where their ticks go.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use super::style::label_text;

/// Values beyond this are left out, so that no range overflows.
const LARGEST: f64 = 1e100;

/// An axis of numbers. It fits the data, and a linear one starts at zero.
#[derive(Clone, Debug)]
pub struct Axis {
    pub(super) label: String,
    is_log: bool,
    included: Vec<f64>,
}

impl Axis {
    /// A linear axis with this label, which should name the unit.
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), is_log: false, included: Vec::new() }
    }

    /// Makes the axis logarithmic. Values of zero or less are then left out.
    #[must_use]
    pub fn with_log_scale(mut self) -> Self {
        self.is_log = true;
        self
    }

    /// Stretches the axis to reach `value` even if the data does not.
    #[must_use]
    pub fn with_room_for(mut self, value: f64) -> Self {
        self.included.push(value);
        self
    }

    pub(super) fn can_show(&self, value: f64) -> bool {
        value.abs() < LARGEST && (!self.is_log || value > 1.0 / LARGEST)
    }

    pub(super) fn fit(&self, values: impl IntoIterator<Item = f64>) -> FittedAxis {
        let values = values.into_iter().chain(self.included.iter().copied());
        let (low, high) = values
            .filter(|&value| self.can_show(value))
            .fold((LARGEST, -LARGEST), |(low, high), value| (low.min(value), high.max(value)));
        match self.is_log {
            true if low > high => FittedAxis::log(1.0, 10.0),
            true => FittedAxis::log(low, high),
            false => FittedAxis::linear(low.min(0.0), high.max(0.0)),
        }
    }
}

/// An axis that has been fitted to its data.
#[derive(Clone, Debug)]
pub(super) struct FittedAxis {
    pub(super) range: Range<f64>,
    is_log: bool,
    ticks: Vec<(f64, String)>,
}

impl FittedAxis {
    fn linear(low: f64, high: f64) -> Self {
        let high = if high - low > 1.0 / LARGEST { high } else { low + 1.0 };
        let step = round_step((high - low) / 8.0);
        // A value a hair past a tick, as a measured 1.0001 is, does not earn another one.
        let (first, last) = ((low / step).floor(), (high / step - 0.02).ceil());
        let ticks = counting(first, last).map(|index| index * step);
        Self::with_ticks(first * step..high.max(last * step), false, ticks)
    }

    fn log(low: f64, high: f64) -> Self {
        let decades = (high / low).log10();
        let margin = 10_f64.powf(if decades < 0.5 { 0.35 } else { decades * 0.03 });
        let range = low / margin..high * margin;
        let multiples: &[f64] = if decades > 3.5 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let stride = (decades / 10.0).ceil().max(1.0);
        let ticks = counting(range.start.log10().floor(), range.end.log10().ceil())
            .filter(|exponent| exponent % stride == 0.0)
            .flat_map(|exponent| multiples.iter().map(move |times| times * 10_f64.powf(exponent)))
            .filter(|tick| range.contains(tick));
        Self::with_ticks(range.clone(), true, ticks)
    }

    /// One slot for each name, centred on 0, 1, 2 and so on.
    pub(super) fn categories(names: &[String]) -> Self {
        const CHARACTERS_ACROSS: usize = 96;
        let stride = names.len().div_ceil(16).max(1);
        let room = CHARACTERS_ACROSS * stride / names.len().max(1);
        let ticks = names.iter().enumerate().step_by(stride);
        Self {
            range: -0.5..names.len().max(1) as f64 - 0.5,
            is_log: false,
            ticks: ticks.map(|(slot, name)| (slot as f64, label_text(name, room))).collect(),
        }
    }

    fn with_ticks(range: Range<f64>, is_log: bool, ticks: impl Iterator<Item = f64>) -> Self {
        Self { range, is_log, ticks: ticks.map(|tick| (tick, number(tick))).collect() }
    }
}

impl Ranged for FittedAxis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    #[expect(clippy::cast_possible_truncation, reason = "the share is clamped to the picture")]
    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let warp = |value: f64| if self.is_log { value.ln() } else { value };
        let (start, end) = (warp(self.range.start), warp(self.range.end));
        let share = ((warp(*value) - start) / (end - start)).clamp(0.0, 1.0);
        first + (share * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().map(|&(tick, _)| tick);
        if hint.weight().allow_light_points() { Vec::new() } else { ticks.collect() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for FittedAxis {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(tick, _)| tick == value);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

/// The least of 1, 2 or 5 times a power of ten that is at least `step`.
pub(super) fn round_step(step: f64) -> f64 {
    let power = 10_f64.powf(step.log10().floor());
    let times = [1.0, 2.0, 5.0].into_iter().find(|times| times * power >= step * (1.0 - 1e-9));
    times.unwrap_or(10.0) * power
}

fn counting(first: f64, last: f64) -> impl Iterator<Item = f64> {
    (0_u16..).map(move |index| first + f64::from(index)).take_while(move |&value| value <= last)
}

/// A tick's value without the noise of binary fractions.
fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    match rounded.abs() {
        0.0 => "0".to_owned(),
        1e-3..1e6 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis, values: &[f64]) -> String {
        let ticks = axis.fit(values.iter().copied()).ticks;
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(labels(Axis::new(""), &[0.3, 1.0001]), "0 0.2 0.4 0.6 0.8 1");
        assert_eq!(labels(Axis::new(""), &[-12.0, 7.0]), "-15 -10 -5 0 5 10");
        assert_eq!(
            labels(Axis::new("").with_log_scale(), &[0.0, 100.0, 2000.0]),
            "100 200 500 1000 2000"
        );
        assert_eq!(
            labels(Axis::new("").with_log_scale(), &[1e-9, 1e-5]),
            "1e-9 1e-8 1e-7 1e-6 1e-5"
        );
    }
}
