//! Line charts.

use plotters::prelude::{Circle, Color, PathElement};

use super::Axis;
use super::frame::ChartFrame;
use super::line_style::LineStyle;
use super::style::colour;

/// Lines with more points than this have no markers.
const MAX_MARKERS: usize = 24;

/// In print, such lines have this many.
const SPARSE_MARKERS: usize = 6;

/// Named lines over two numeric axes.
#[derive(Clone, Debug)]
pub struct LineChart {
    title: String,
    x: Axis,
    y: Axis,
    lines: Vec<(String, Vec<(f64, f64)>)>,
    /// The line, and x with the lowest and the highest y.
    whiskers: Vec<(usize, (f64, f64, f64))>,
    is_for_print: bool,
}

impl LineChart {
    /// A chart with no lines yet.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self {
            title: title.into(),
            x,
            y,
            lines: Vec::new(),
            whiskers: Vec::new(),
            is_for_print: false,
        }
    }

    /// Gives each line dashes and markers of its own, so that the chart reads in grey.
    #[must_use]
    pub fn for_print(self) -> Self {
        Self { is_for_print: true, ..self }
    }

    /// Shows the spread of the line that was added last, as `(x, lowest y, highest y)`.
    #[must_use]
    pub fn with_whiskers(mut self, ranges: impl IntoIterator<Item = (f64, f64, f64)>) -> Self {
        let line = self.lines.len().saturating_sub(1);
        let ranges = ranges.into_iter().filter(|&(x, low, high)| {
            low < high && self.x.can_show(x) && self.y.can_show(low) && self.y.can_show(high)
        });
        self.whiskers.extend(ranges.map(|range| (line, range)));
        self
    }

    /// Adds a line through `(x, y)` points, in their order. An empty name stays out of the legend.
    #[must_use]
    pub fn with_line(
        mut self,
        name: impl Into<String>,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        let points = points.into_iter().filter(|&(x, y)| self.x.can_show(x) && self.y.can_show(y));
        self.lines.push((name.into(), points.collect()));
        self
    }

    /// The chart as an SVG document, which can also stand inside an HTML page.
    pub fn to_svg(&self) -> String {
        let ends = || self.whiskers.iter().flat_map(|&(_, (x, low, high))| [(x, low), (x, high)]);
        let points = || self.lines.iter().flat_map(|(_, points)| points).copied().chain(ends());
        let frame = ChartFrame {
            title: &self.title,
            x: (&self.x.label, self.x.fit(points().map(|(x, _)| x))),
            y: (&self.y.label, self.y.fit(points().map(|(_, y)| y))),
            legend: self.lines.iter().map(|(name, _)| name.as_str()).collect(),
            has_line_styles: self.is_for_print,
        };
        frame.to_svg(|canvas, area| {
            for &(line, (x, low, high)) in &self.whiskers {
                let [low, high] = [low, high].map(|y| canvas.backend_coord(&(x, y)));
                LineStyle(line).whisker(area, low, high.1)?;
            }
            for (series, (_, points)) in self.lines.iter().enumerate() {
                let colour = colour(series);
                // Points that fall on one pixel would only make the file larger.
                let mut path = points.clone();
                path.dedup_by_key(|point| canvas.backend_coord(point));
                if self.is_for_print {
                    let path: Vec<_> =
                        path.iter().map(|point| canvas.backend_coord(point)).collect();
                    let step =
                        if path.len() > MAX_MARKERS { path.len() / SPARSE_MARKERS } else { 1 };
                    // Each line starts its markers elsewhere, so that they do not pile up.
                    let mut marked =
                        path.iter().skip(series * step.div_ceil(7) % step).step_by(step);
                    marked.try_for_each(|&pixel| LineStyle(series).marker(area, pixel))?;
                    LineStyle(series).line(area, path)?;
                    continue;
                }
                canvas.draw_series([PathElement::new(path, colour.stroke_width(2))])?;
                if points.len() <= MAX_MARKERS {
                    let marker = |&point| Circle::new(point, 3, colour.filled());
                    canvas.draw_series(points.iter().map(marker))?;
                }
            }
            Ok(())
        })
    }
}
