//! Bar charts and histograms.

use plotters::prelude::{Color, Rectangle};

use super::Axis;
use super::axis::{FittedAxis, round_step};
use super::frame::{Canvas, ChartFrame};
use super::style::{DrawResult, colour};

type Series = (String, Vec<f64>);

/// A group of bars for each category, with one bar for each series.
#[derive(Clone, Debug)]
pub struct BarChart {
    title: String,
    categories: Vec<String>,
    y: Axis,
    series: Vec<Series>,
}

impl BarChart {
    /// A chart with no bars yet.
    pub fn new(
        title: impl Into<String>,
        categories: impl IntoIterator<Item = impl Into<String>>,
        y: Axis,
    ) -> Self {
        let categories = categories.into_iter().map(Into::into).collect();
        Self { title: title.into(), categories, y, series: Vec::new() }
    }

    /// Adds a bar to each category, in their order. An empty name stays out of the legend.
    #[must_use]
    pub fn with_series(
        mut self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        self.series.push((name.into(), values.into_iter().take(self.categories.len()).collect()));
        self
    }

    /// The chart as an SVG document, which can also stand inside an HTML page.
    pub fn to_svg(&self) -> String {
        let frame = ChartFrame {
            title: &self.title,
            x: ("", FittedAxis::categories(&self.categories)),
            y: (&self.y.label, self.y.fit(all_values(&self.series))),
            legend: names(&self.series),
            has_line_styles: false,
        };
        frame.to_svg(|canvas, _| draw_bars(canvas, &self.series, &self.y, -0.5, 1.0))
    }
}

/// How many values fall in each of some equal bins, for one or more series side by side.
#[derive(Clone, Debug)]
pub struct Histogram {
    title: String,
    x: Axis,
    y: Axis,
    series: Vec<Series>,
}

impl Histogram {
    /// A histogram with no values yet. `x_label` says what the values are; `y` counts them.
    pub fn new(title: impl Into<String>, x_label: impl Into<String>, y: Axis) -> Self {
        Self { title: title.into(), x: Axis::new(x_label), y, series: Vec::new() }
    }

    /// Stretches the bins to reach `value` even if the data does not.
    #[must_use]
    pub fn with_room_for(mut self, value: f64) -> Self {
        self.x = self.x.with_room_for(value);
        self
    }

    /// Adds values to be counted. An empty name stays out of the legend.
    #[must_use]
    pub fn with_series(
        mut self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        let values = values.into_iter().filter(|&value| self.x.can_show(value));
        self.series.push((name.into(), values.collect()));
        self
    }

    /// The chart as an SVG document, which can also stand inside an HTML page.
    pub fn to_svg(&self) -> String {
        let mut x = self.x.fit(all_values(&self.series));
        let span = x.range.end - x.range.start;
        let (start, width) = (x.range.start, round_step(span / 41.0));
        let bins = (span / width - 0.05).ceil();
        x.range.end = start + bins * width;
        let count = |(name, values): &Series| (name.clone(), count(values, start, width, bins));
        let counts: Vec<Series> = self.series.iter().map(count).collect();
        // On a logarithmic axis, a count of one needs room below it to show as a bar.
        let y = self.y.fit(all_values(&counts).chain([0.5]));
        let frame = ChartFrame {
            title: &self.title,
            x: (&self.x.label, x),
            y: (&self.y.label, y),
            legend: names(&self.series),
            has_line_styles: false,
        };
        frame.to_svg(|canvas, _| draw_bars(canvas, &counts, &self.y, start, width))
    }
}

/// The last bin includes its upper edge.
#[expect(clippy::cast_possible_truncation, reason = "bins are few, and numbered by truncating")]
fn count(values: &[f64], start: f64, width: f64, bins: f64) -> Vec<f64> {
    let mut counts = vec![0.0; bins as usize];
    for value in values {
        counts[((value - start) / width + 1e-9).min(bins - 1.0) as usize] += 1.0;
    }
    counts
}

/// Draws the n-th value of every series in the slot that begins at `start + n * width`.
fn draw_bars(
    canvas: &mut Canvas<'_, '_>,
    series: &[Series],
    y: &Axis,
    start: f64,
    width: f64,
) -> DrawResult {
    let bar_width = 0.8 * width / series.len() as f64;
    let base = canvas.y_range().start.max(0.0);
    for (index, (_, values)) in series.iter().enumerate() {
        let bars = values.iter().enumerate().filter(|&(_, &top)| top != 0.0 && y.can_show(top));
        canvas.draw_series(bars.map(|(slot, &top)| {
            let left = start + (slot as f64 + 0.1) * width + index as f64 * bar_width;
            Rectangle::new([(left, base), (left + bar_width, top)], colour(index).filled())
        }))?;
    }
    Ok(())
}

fn all_values(series: &[Series]) -> impl Iterator<Item = f64> {
    series.iter().flat_map(|(_, values)| values).copied()
}

fn names(series: &[Series]) -> Vec<&str> {
    series.iter().map(|(name, _)| name.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_on_an_edge_goes_up_unless_it_is_the_last() {
        assert_eq!(count(&[0.0, 0.1, 0.3, 0.35, 0.4], 0.0, 0.1, 4.0), [1.0, 1.0, 0.0, 3.0]);
    }
}
