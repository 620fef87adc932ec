//! The frame around the data of every chart: the title, the legend and the grid.

use plotters::prelude::*;

use super::axis::FittedAxis;
use super::line_style::{Area, LineStyle};
use super::style::{DrawResult, colour, label_text};

const SIZE: (u32, u32) = (720, 420);
const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
const GRID: RGBColor = RGBColor(0xe4, 0xe4, 0xe4);
const LEFT: i32 = 72;
const LEGEND_TOP: i32 = 44;
const LEGEND_ROW: i32 = 18;
const LEGEND_ROWS: i32 = 6;

pub(super) type Canvas<'a, 'b> =
    ChartContext<'a, SVGBackend<'b>, Cartesian2d<FittedAxis, FittedAxis>>;

/// Everything in a chart but its data.
pub(super) struct ChartFrame<'a> {
    pub(super) title: &'a str,
    pub(super) x: (&'a str, FittedAxis),
    pub(super) y: (&'a str, FittedAxis),
    /// The name of each series, in the order of their colours. Empty names are not listed.
    pub(super) legend: Vec<&'a str>,
    /// Whether the legend shows each series' [`LineStyle`], and not only its colour.
    pub(super) has_line_styles: bool,
}

impl ChartFrame<'_> {
    pub(super) fn to_svg(
        &self,
        draw_data: impl FnOnce(&mut Canvas<'_, '_>, &Area<'_>) -> DrawResult,
    ) -> String {
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, SIZE).into_drawing_area(), draw_data)
            .expect("writing to a string cannot fail");
        svg.replace(" opacity=\"1\"", "")
    }

    fn draw(
        &self,
        area: &Area<'_>,
        draw_data: impl FnOnce(&mut Canvas<'_, '_>, &Area<'_>) -> DrawResult,
    ) -> DrawResult {
        area.fill(&WHITE)?;
        area.draw_text(&label_text(self.title, 80), &text_style(19), (LEFT, 14))?;
        let top = self.draw_legend(area)?;
        let mut canvas = ChartBuilder::on(area)
            .margin_top(top)
            .margin_right(28)
            .margin_left(8)
            .margin_bottom(8)
            .x_label_area_size(44)
            .y_label_area_size(LEFT - 8)
            .build_cartesian_2d(self.x.1.clone(), self.y.1.clone())?;
        canvas
            .configure_mesh()
            .bold_line_style(GRID)
            .axis_style(INK)
            .label_style(text_style(15))
            .axis_desc_style(text_style(16))
            .x_desc(label_text(self.x.0, 90))
            .y_desc(label_text(self.y.0, 48))
            .draw()?;
        draw_data(&mut canvas, area)?;
        area.present()
    }

    /// Lists the series in rows under the title, and returns where the chart may begin.
    fn draw_legend(&self, area: &Area<'_>) -> DrawResult<i32> {
        let (mut left, mut rows) = (SIZE.0.cast_signed(), 0);
        let indent = if self.has_line_styles { 48 } else { 16 };
        for (series, name) in self.legend.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let name = label_text(name, 44);
            let width = name.chars().fold(indent + 16, |width, _| width + 7);
            if left + width > SIZE.0.cast_signed() {
                if rows == LEGEND_ROWS {
                    break;
                }
                (left, rows) = (LEFT, rows + 1);
            }
            let top = LEGEND_TOP + (rows - 1) * LEGEND_ROW;
            if self.has_line_styles {
                LineStyle(series).line(area, vec![(left, top + 5), (left + 42, top + 5)])?;
                LineStyle(series).marker(area, (left + 21, top + 5))?;
            } else {
                let swatch = [(left, top), (left + 10, top + 10)];
                area.draw(&Rectangle::new(swatch, colour(series).filled()))?;
            }
            area.draw_text(&name, &text_style(15), (left + indent, top))?;
            left += width;
        }
        Ok(LEGEND_TOP + rows * LEGEND_ROW + 6)
    }
}

fn text_style(size: u32) -> TextStyle<'static> {
    (FONT, size).into_font().color(&INK)
}
