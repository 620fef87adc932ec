//! Splits text into lines, whether an editor or a terminal's log saved it.

use std::borrow::Cow;

const ESCAPE: char = '\x1b';

/// The lines of `text`, as an editor shows them.
///
/// A line ends in LF, in CR LF or in CR alone. A terminal's log may have several CRs before one LF,
/// and those end one line.
pub fn lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    // Most files have no CR, and one search of the whole is quicker than one in each line.
    let most_parts = if text.contains('\r') { usize::MAX } else { 1 };
    let parts = move |line| str::trim_end_matches(line, '\r').splitn(most_parts, '\r');
    text.split_terminator('\n').flat_map(parts)
}

/// The [`lines`] that are not blank, trimmed, each with its number counted from 1.
///
/// Trimming also removes what joining and pasting files leaves behind unseen: byte order marks,
/// zero-width spaces and the end-of-file mark of DOS.
pub fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}');
    let trimmed = lines(text).map(move |line| line.trim_matches(is_blank));
    (1..).zip(trimmed).filter(|(_, line)| !line.is_empty())
}

/// Removes the escape sequences with which a terminal sets colours and titles and moves the cursor.
pub fn strip_terminal_codes(text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.contains(ESCAPE) {
        return text;
    }
    let mut plain = String::with_capacity(text.len());
    // Line by line, so that a sequence that never ends cannot swallow the rest of the file.
    for line in text.split_inclusive(['\n', '\r']) {
        let body = line.trim_end_matches(['\n', '\r']);
        plain.extend(anstream::adapter::strip_str(body).chain([&line[body.len()..]]));
    }
    plain.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_end_gives_the_same_lines_and_numbers() {
        for end in ["\n", "\r\n", "\r\r\n", "\r"] {
            let text = "a\n\n\u{feff} b \nc\n".replace('\n', end);
            assert!(numbered_lines(&text).eq([(1, "a"), (3, "b"), (4, "c")]), "{end:?}");
            assert_eq!(lines(&text).count(), 4, "{end:?}");
        }
    }

    #[test]
    fn terminal_codes_go_and_tabs_and_lines_stay() {
        let log = "\x1b]0;root@head\x07\x1b[?2004l\r\x1b[01;31mSwitch\x1b[m\t8 é\r\n\x1b]cut\nnext";
        assert_eq!(strip_terminal_codes(log.into()), "\rSwitch\t8 é\r\n\nnext");
    }
}
