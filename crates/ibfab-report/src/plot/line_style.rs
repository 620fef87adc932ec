//! Dashes and markers, which tell lines apart without their colours.

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;

use super::style::{DrawResult, colour};

pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Pixel = (i32, i32);

/// The lengths of a dash and of a gap. The first line is solid.
const DASHES: [Option<(u32, u32)>; 4] = [None, Some((9, 4)), Some((2, 3)), Some((5, 6))];

/// A square, a triangle, a diamond, a triangle on its tip, and an octagon.
const MARKERS: [&[Pixel]; 5] = [
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[(0, -6), (5, 4), (-5, 4)],
    &[(0, -6), (5, 0), (0, 6), (-5, 0)],
    &[(0, 6), (5, -4), (-5, -4)],
    &[(-2, -4), (2, -4), (4, -2), (4, 2), (2, 4), (-2, 4), (-4, 2), (-4, -2)],
];

/// How the series with this index is drawn. The first twenty styles can be told apart in greyscale.
#[derive(Clone, Copy)]
pub(super) struct LineStyle(pub(super) usize);

impl LineStyle {
    pub(super) fn line(self, area: &Area<'_>, path: Vec<Pixel>) -> DrawResult {
        let style = colour(self.0).stroke_width(2);
        match DASHES[self.0 % DASHES.len()] {
            Some((dash, gap)) => area.draw(&DashedPathElement::new(path, dash, gap, style)),
            None => area.draw(&PathElement::new(path, style)),
        }
    }

    /// Every other marker is hollow, so that one which lies on another leaves it in sight.
    pub(super) fn marker(self, area: &Area<'_>, (x, y): Pixel) -> DrawResult {
        let corners =
            MARKERS[self.0 % MARKERS.len()].iter().map(|corner| (x + corner.0, y + corner.1));
        let mut corners: Vec<_> = corners.collect();
        if self.0.is_multiple_of(2) {
            return area.draw(&Polygon::new(corners, colour(self.0).filled()));
        }
        corners.extend_from_within(..2);
        area.draw(&PathElement::new(corners, colour(self.0).stroke_width(2)))
    }

    pub(super) fn whisker(self, area: &Area<'_>, (x, low): Pixel, high: i32) -> DrawResult {
        let path = [(x - 4, low), (x + 4, low), (x, low), (x, high), (x - 4, high), (x + 4, high)];
        area.draw(&PathElement::new(path, colour(self.0).stroke_width(1)))
    }
}
