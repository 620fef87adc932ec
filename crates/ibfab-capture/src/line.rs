//! Building a line of text piece by piece. Through `write!`, padded numbers alone would cost more
//! than decoding a packet and checking its CRCs.

use std::fmt::Display;
use std::io::Write;

/// The most digits that a number has, and the widest column.
const WIDEST: usize = 20;

/// The text of each value of a one-byte code, formatted once.
pub(crate) type Names = [String; 256];

pub(crate) fn names<T: Display>(from_code: fn(u8) -> T) -> Names {
    std::array::from_fn(|code| from_code(code.to_le_bytes()[0]).to_string())
}

pub(crate) struct Line(Vec<u8>);

impl Line {
    pub(crate) fn new() -> Self {
        Self(Vec::with_capacity(192))
    }

    pub(crate) fn reserve(&mut self, bytes: usize) {
        self.0.reserve(bytes);
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("only text is added")
    }

    #[inline]
    pub(crate) fn text(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    /// ASCII text at the left of `width` columns.
    #[inline]
    pub(crate) fn padded(&mut self, text: &str, width: usize) -> &mut Self {
        let end = self.0.len() + width.max(text.len());
        self.text(text).0.resize(end, b' ');
        self
    }

    #[inline]
    pub(crate) fn name(&mut self, names: &Names, code: u8) -> &mut Self {
        self.text(&names[usize::from(code)])
    }

    pub(crate) fn show(&mut self, value: impl Display) -> &mut Self {
        write!(self.0, "{value}").expect("a vector takes any bytes");
        self
    }

    #[inline]
    pub(crate) fn number(&mut self, number: impl Into<u64>) -> &mut Self {
        self.right(number, 0, b' ')
    }

    /// A number at the right of `width` columns.
    #[inline]
    pub(crate) fn right(&mut self, number: impl Into<u64>, width: usize, fill: u8) -> &mut Self {
        let number = number.into();
        self.digits::<10>(number, width.max((number | 1).ilog10() as usize + 1), fill)
    }

    /// A number at the left of `width` columns.
    #[inline]
    pub(crate) fn left(&mut self, number: impl Into<u64>, width: usize) -> &mut Self {
        let end = self.0.len() + width;
        let spare = end.saturating_sub(self.number(number).0.len());
        self.add_columns(spare, b' ');
        self
    }

    /// `0x` and at least `digits` digits.
    #[inline]
    pub(crate) fn hex(&mut self, number: impl Into<u64>, digits: usize) -> &mut Self {
        let number = number.into();
        let width = digits.max((number | 1).ilog2() as usize / 4 + 1);
        self.text("0x").digits::<16>(number, width, b'0')
    }

    #[inline]
    pub(crate) fn list(
        &mut self,
        numbers: impl IntoIterator<Item = u8>,
        between: &str,
    ) -> &mut Self {
        for (index, number) in numbers.into_iter().enumerate() {
            if index > 0 {
                self.text(between);
            }
            self.number(number);
        }
        self
    }

    #[inline]
    fn digits<const BASE: u64>(&mut self, mut number: u64, width: usize, fill: u8) -> &mut Self {
        for column in self.add_columns(width, fill).iter_mut().rev() {
            *column = b"0123456789abcdef"[usize::from((number % BASE).to_le_bytes()[0])];
            number /= BASE;
            if number == 0 {
                break;
            }
        }
        self
    }

    /// Adding too many and taking some back is faster, since the size of the copy is then fixed.
    #[inline]
    fn add_columns(&mut self, count: usize, fill: u8) -> &mut [u8] {
        let start = self.0.len();
        self.0.extend_from_slice(&[fill; WIDEST]);
        self.0.truncate(start + count);
        &mut self.0[start..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_look_as_the_formatter_prints_them() {
        for number in [0, 9, 10, 15, 16, 99, 100, 255, 123_456, 1_234_567, 1 << 24, u64::MAX] {
            let mut line = Line::new();
            line.right(number, 6, b' ').text("|").left(number, 5).text("|").hex(number, 6);
            assert_eq!(line.as_str(), format!("{number:>6}|{number:<5}|{number:#08x}"));
        }
    }
}
