//! Reading values from text, and showing text that came from the fabric.

use core::fmt::{self, Write};

/// Text, or a number, that is not a valid value of the wanted type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}")]
pub struct ParseError {
    expected: &'static str,
}

impl ParseError {
    /// The error of a parser that wanted something else, given in words such as `a LID`.
    pub const fn expected(expected: &'static str) -> Self {
        Self { expected }
    }
}

/// Shows untrusted text, such as a node description, so that it stays text.
///
/// Control characters, line separators, invisible characters and the marks that reverse the
/// direction of writing are printed as escapes. Width and alignment are honoured.
///
/// ```
/// use ibfab_wire::Escaped;
///
/// assert_eq!(Escaped("node\n\x1b[2J").to_string(), r"node\n\u{1b}[2J");
/// assert_eq!(format!("{:<8}|", Escaped("nœud")), "nœud    |");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        pad(f, fmt::from_fn(|f| write_escaped(f, self.0)))
    }
}

/// Shows finished JSON so that it is safe for a terminal, and still means the same.
///
/// JSON lets a string hold most of what [`Escaped`] escapes, such as the one-character form of
/// `ESC [`, and serialisers leave it there.
///
/// ```
/// use ibfab_wire::EscapedJson;
///
/// assert_eq!(EscapedJson("[\"é\u{9b}2J\"]\n").to_string(), "[\"é\\u009b2J\"]\n");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct EscapedJson<'a>(pub &'a str);

impl fmt::Display for EscapedJson<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_left_raw = |character: char| character > '~' && can_mislead(character);
        self.0.split_inclusive(is_left_raw).try_for_each(|part| {
            let mut characters = part.chars();
            match characters.next_back().filter(|&last| is_left_raw(last)) {
                Some(last) => write!(f, "{}\\u{:04x}", characters.as_str(), u32::from(last)),
                None => f.write_str(part),
            }
        })
    }
}

/// A fixed field of UTF-8 text, padded with NULs. It prints as [`Escaped`] does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Text<const N: usize>(pub(crate) [u8; N]);

impl<const N: usize> Text<N> {
    /// Takes as many whole characters of `text` as fit.
    pub fn new(text: &str) -> Self {
        let kept = &text[..text.floor_char_boundary(N)];
        let mut bytes = [0; N];
        bytes[..kept.len()].copy_from_slice(kept.as_bytes());
        Self(bytes)
    }

    /// The bytes before the first NUL. A device may have put anything there.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// The text with nothing escaped, for storing. U+FFFD replaces what is not UTF-8.
    pub fn unescaped(&self) -> impl fmt::Display + '_ {
        fmt::from_fn(|f| self.write_with(f, |f, text| f.write_str(text)))
    }

    fn write_with(
        &self,
        f: &mut fmt::Formatter<'_>,
        write: fn(&mut fmt::Formatter<'_>, &str) -> fmt::Result,
    ) -> fmt::Result {
        for chunk in self.as_bytes().utf8_chunks() {
            write(f, chunk.valid())?;
            if !chunk.invalid().is_empty() {
                f.write_char(char::REPLACEMENT_CHARACTER)?;
            }
        }
        Ok(())
    }
}

impl<const N: usize> fmt::Display for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        pad(f, fmt::from_fn(|f| self.write_with(f, write_escaped)))
    }
}

impl<const N: usize> fmt::Debug for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

fn write_escaped(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    text.chars().try_for_each(|character| {
        if can_mislead(character) {
            write!(f, "{}", character.escape_default())
        } else {
            f.write_char(character)
        }
    })
}

fn can_mislead(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{061c}' | '\u{200e}' | '\u{200f}' // direction marks
            | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' // direction overrides and isolates
            | '\u{2028}' | '\u{2029}' // line and paragraph separators
            | '\u{200b}' | '\u{2060}' | '\u{feff}' // spaces of no width
        )
}

/// Writes `value` with the formatter's width and alignment, without a buffer.
pub(crate) fn pad(f: &mut fmt::Formatter<'_>, value: impl fmt::Display) -> fmt::Result {
    struct CharCount(usize);

    impl Write for CharCount {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.chars().count();
            Ok(())
        }
    }

    let Some(width) = f.width() else { return write!(f, "{value}") };
    let mut count = CharCount(0);
    write!(count, "{value}")?;
    let spare = width.saturating_sub(count.0);
    let before = match f.align() {
        Some(fmt::Alignment::Right) => spare,
        Some(fmt::Alignment::Center) => spare / 2,
        Some(fmt::Alignment::Left) | None => 0,
    };
    let fill = f.fill();
    (0..before).try_for_each(|_| f.write_char(fill))?;
    write!(f, "{value}")?;
    (before..spare).try_for_each(|_| f.write_char(fill))
}

/// Writes a set of flags as `0x3 (FIRST | SECOND)`.
pub(crate) fn write_flags(
    f: &mut fmt::Formatter<'_>,
    bits: u64,
    mut names: impl Iterator<Item = &'static str>,
) -> fmt::Result {
    write!(f, "{bits:#x}")?;
    let Some(first) = names.next() else { return Ok(()) };
    write!(f, " ({first}")?;
    names.try_for_each(|name| write!(f, " | {name}"))?;
    f.write_char(')')
}

pub(crate) fn strip_0x(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}

/// Reads digits alone: `from_str_radix` would also take a sign.
pub(crate) fn parse_digits<T: TryFrom<u64>>(digits: &str, radix: u32) -> Option<T> {
    if digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(digits, radix).ok()?.try_into().ok()
}

/// Reads a decimal number, or a hex one after `0x`. Neither may have a sign.
pub fn parse_number<T: TryFrom<u64>>(text: &str) -> Option<T> {
    match strip_0x(text) {
        Some(digits) => parse_digits(digits, 16),
        None => parse_digits(text, 10),
    }
}

/// Reads `unknown(0x7)`, which is how a code without a name prints.
pub(crate) fn parse_unknown<T: TryFrom<u64>>(text: &str) -> Option<T> {
    parse_number(text.strip_prefix("unknown(")?.strip_suffix(')')?)
}

#[cfg(feature = "serde")]
pub(crate) fn deserialize<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: core::str::FromStr<Err = ParseError>,
{
    struct Text<T>(core::marker::PhantomData<T>);

    impl<T: core::str::FromStr<Err = ParseError>> serde::de::Visitor<'_> for Text<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }

    input.deserialize_str(Text(core::marker::PhantomData))
}

#[cfg(test)]
mod tests {
    use std::format;

    use super::*;

    #[test]
    fn reversing_marks_are_escaped_and_counted_for_padding() {
        assert_eq!(format!("{:>12}", Escaped("a\u{202e}b")), r"  a\u{202e}b");
    }

    #[test]
    fn text_is_cut_between_characters_and_read_lossily() {
        assert_eq!(Text::<4>::new("abcé").as_bytes(), b"abc");
        let text = Text(*b"a\xff\n\0junk");
        assert_eq!(format!("{text} {}", text.unescaped()), "a\u{fffd}\\n a\u{fffd}\n");
    }

    #[test]
    fn numbers_take_no_sign_and_must_fit() {
        assert_eq!(parse_number::<u8>("0xff"), Some(255));
        for text in ["", "+1", "-1", "0x", "0x+1", "256", "1 "] {
            assert_eq!(parse_number::<u8>(text), None, "{text:?}");
        }
    }
}
