//! Reading and writing big-endian runs of bits. Bit 0 is the top bit of the first byte.

use core::fmt;
use core::ops::{Range, RangeInclusive};

use super::{Field, Layout};
use crate::text::Text;

/// A type that a field can have: an integer, one of this crate's values, a layout, or an array of them.
///
/// [`field_type!`](crate::field_type) adds a type of your own.
pub trait FieldType: Bits {}

impl<T: Bits> FieldType for T {}

/// Seals [`FieldType`], and does its work.
#[doc(hidden)]
pub trait Bits: Copy {
    /// The widths, in bits, of the fields that the type can hold.
    const WIDTHS: RangeInclusive<usize>;
    /// Whether values must stay out of logs and captures.
    const SECRET: bool = false;
    /// The type's own fields, if it is a layout.
    const PARTS: &'static [Field] = &[];

    fn read(bytes: &[u8], bit: usize, width: usize) -> Self;
    fn write(self, bytes: &mut [u8], bit: usize, width: usize);
    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

/// Where a run of bits lies in the eight or fewer bytes that hold it.
struct BitSpan {
    bytes: Range<usize>,
    shift: usize,
    mask: u64,
}

impl BitSpan {
    #[inline(always)]
    fn of(bit: usize, width: usize) -> Self {
        let bytes = bit / 8..(bit + width).div_ceil(8);
        Self { shift: 8 * bytes.end - (bit + width), mask: u64::MAX >> (64 - width), bytes }
    }
}

#[inline(always)]
fn load(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[8 - bytes.len()..].copy_from_slice(bytes);
    u64::from_be_bytes(word)
}

// With a table's constants for `bit` and `width`, each of these folds to a few instructions.
impl Bits for u64 {
    const WIDTHS: RangeInclusive<usize> = 1..=64;

    #[inline]
    fn read(bytes: &[u8], bit: usize, width: usize) -> Self {
        let span = BitSpan::of(bit, width);
        load(&bytes[span.bytes]) >> span.shift & span.mask
    }

    #[inline]
    fn write(self, bytes: &mut [u8], bit: usize, width: usize) {
        let span = BitSpan::of(bit, width);
        let bytes = &mut bytes[span.bytes];
        let word = load(bytes) & !(span.mask << span.shift) | (self & span.mask) << span.shift;
        bytes.copy_from_slice(&word.to_be_bytes()[8 - bytes.len()..]);
    }

    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

field_type!(u32 as u64, 32, |raw: u64| (raw & 0xffff_ffff) as u32, u64::from);
field_type!(u16 as u64, 16, |raw: u64| (raw & 0xffff) as u16, u64::from);
field_type!(u8 as u64, 8, |raw: u64| (raw & 0xff) as u8, u64::from);
field_type!(bool as u64, 8, |raw: u64| raw != 0, u64::from);

impl Bits for u128 {
    const WIDTHS: RangeInclusive<usize> = 128..=128;

    #[inline]
    fn read(bytes: &[u8], bit: usize, _: usize) -> Self {
        let mut word = [0; 16];
        word.copy_from_slice(&bytes[bit / 8..][..16]);
        Self::from_be_bytes(word)
    }

    #[inline]
    fn write(self, bytes: &mut [u8], bit: usize, _: usize) {
        bytes[bit / 8..][..16].copy_from_slice(&self.to_be_bytes());
    }

    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#034x}")
    }
}

/// The elements share the field's width equally.
impl<T: Bits, const N: usize> Bits for [T; N] {
    const WIDTHS: RangeInclusive<usize> = N * *T::WIDTHS.start()..=N * *T::WIDTHS.end();
    const SECRET: bool = T::SECRET;

    #[inline]
    fn read(bytes: &[u8], bit: usize, width: usize) -> Self {
        core::array::from_fn(|index| T::read(bytes, bit + index * (width / N), width / N))
    }

    #[inline]
    fn write(self, bytes: &mut [u8], bit: usize, width: usize) {
        for (index, element) in self.into_iter().enumerate() {
            element.write(bytes, bit + index * (width / N), width / N);
        }
    }

    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().enumerate().try_for_each(|(index, element)| {
            f.write_str(if index == 0 { "" } else { " " })?;
            element.show(f)
        })
    }
}

impl<const N: usize> Bits for Text<N> {
    const WIDTHS: RangeInclusive<usize> = 8 * N..=8 * N;

    fn read(bytes: &[u8], bit: usize, width: usize) -> Self {
        Self(Bits::read(bytes, bit, width))
    }

    fn write(self, bytes: &mut [u8], bit: usize, width: usize) {
        self.0.write(bytes, bit, width);
    }

    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One layout nests in another.
impl<L: Layout> Bits for L {
    const WIDTHS: RangeInclusive<usize> = 8 * size_of::<L>()..=8 * size_of::<L>();
    const PARTS: &'static [Field] = L::FIELDS;

    #[inline]
    fn read(bytes: &[u8], bit: usize, _: usize) -> Self {
        let mut layout = Self::default();
        layout.as_mut_bytes().copy_from_slice(&bytes[bit / 8..][..size_of::<L>()]);
        layout
    }

    #[inline]
    fn write(self, bytes: &mut [u8], bit: usize, _: usize) {
        bytes[bit / 8..][..size_of::<L>()].copy_from_slice(self.as_bytes());
    }

    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({})", self.fields())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_changes_its_own_bits_and_no_others() {
        let background: u128 = 0x0123_4567_89ab_cdef_fedc_ba98_7654_3210;
        for bit in 0..64 {
            for width in 1..=64 - bit % 8 {
                let shift = 128 - bit - width;
                let mask = u128::MAX >> (128 - width) << shift;
                let mut bytes = background.to_be_bytes();
                let value = u64::read(&bytes, bit, width);
                assert_eq!(u128::from(value), (background & mask) >> shift);
                (!value).write(&mut bytes, bit, width);
                assert_eq!(u128::from_be_bytes(bytes), background ^ mask);
            }
        }
    }
}
