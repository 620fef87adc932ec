//! What all parts of a chart share: the colours of series, and the text of labels.

use ibfab_wire::Escaped;
use plotters::prelude::{DrawingAreaErrorKind, RGBColor};

pub(super) type DrawResult<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

/// The colour of a series. Okabe and Ito's set stays distinct for the colour-blind.
pub(super) fn colour(series: usize) -> RGBColor {
    const COLOURS: [u32; 7] =
        [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x555555];
    let [_, red, green, blue] = COLOURS[series % COLOURS.len()].to_be_bytes();
    RGBColor(red, green, blue)
}

/// Text made fit for XML, and cut to `room` characters. The backend escapes markup.
pub(super) fn label_text(text: &str, room: usize) -> String {
    let text = Escaped(text).to_string().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    if text.chars().count() <= room {
        return text;
    }
    text.chars().take(room.saturating_sub(1)).chain(['…']).collect()
}
