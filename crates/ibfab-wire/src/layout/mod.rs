//! Fixed layouts of bytes, and what can be done with any of them.

mod bits;
mod field;
#[cfg(test)]
pub(crate) mod round_trips;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

pub use self::bits::{Bits, FieldType};
pub use self::field::{Field, FieldValue, Fields};
use crate::DecodeError;

/// A header, an attribute or an entry: a fixed number of bytes with named fields.
///
/// Each field has a getter and a setter. A setter takes the low bits of a value that is too wide,
/// and leaves all other bits alone, so reserved and newer fields survive. Setters can be chained.
///
/// ```
/// use ibfab_wire::smp::SwitchInfo;
/// use ibfab_wire::{Layout, Lid};
///
/// let read = *SwitchInfo::view(&[0; 64])?;
/// let mut wanted = read;
/// wanted.set_linear_fdb_top(Lid::new(640)).set_life_time_value(18);
///
/// let changes: Vec<_> = wanted.differences(&read).map(|field| field.name()).collect();
/// assert_eq!(changes, ["LinearFDBTop", "LifeTimeValue"]);
/// # Ok::<(), ibfab_wire::DecodeError>(())
/// ```
///
/// # Your own attribute
///
/// [`layout!`](crate::layout!) and [`attribute!`](crate::attribute!) make one from its table, as they
/// make all of this crate's. The traits can be implemented by hand too: this one, [`Attribute`] and
/// the trait of each class are open, and whatever they gain will have a default.
///
/// ```
/// use ibfab_wire::smp::{Smp, SmpAttribute};
/// use ibfab_wire::{Attribute, Field, Layout};
/// use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};
///
/// #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
/// #[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
/// #[repr(transparent)]
/// struct Fan([u8; 2]);
///
/// impl AsRef<[u8]> for Fan {
///     fn as_ref(&self) -> &[u8] {
///         &self.0
///     }
/// }
/// impl Layout for Fan {
///     const NAME: &str = "Fan";
///     const FIELDS: &[Field] = &[Field::new::<u16>("Speed", 0, 16)];
/// }
/// impl Attribute for Fan {
///     const ID: u16 = 0xff42;
/// }
/// impl SmpAttribute for Fan {}
///
/// let answer = Smp::get::<Fan>(0).response(&Fan([1, 44]));
/// assert_eq!(answer.attribute::<Fan>()?.fields().to_string(), "Speed=300");
/// # Ok::<(), ibfab_wire::DecodeError>(())
/// ```
pub trait Layout:
    Copy
    + Default
    + Eq
    + core::fmt::Debug
    + AsRef<[u8]>
    + FromBytes
    + IntoBytes
    + Immutable
    + KnownLayout
    + Unaligned
    + Send
    + Sync
    + 'static
{
    /// The type's name.
    const NAME: &'static str;
    /// The fields, in wire order.
    const FIELDS: &'static [Field];

    /// Borrows the start of `bytes`.
    ///
    /// # Errors
    /// If there are too few bytes.
    #[inline]
    fn view(bytes: &[u8]) -> Result<&Self, DecodeError> {
        Self::split(bytes).map(|(layout, _)| layout)
    }

    /// Borrows the start of `bytes` for changing.
    ///
    /// # Errors
    /// If there are too few bytes.
    #[inline]
    fn view_mut(bytes: &mut [u8]) -> Result<&mut Self, DecodeError> {
        let error = too_short::<Self>(bytes);
        Self::mut_from_prefix(bytes).map(|(layout, _)| layout).map_err(|_| error)
    }

    /// Borrows the start of `bytes`, and returns what follows.
    ///
    /// # Errors
    /// If there are too few bytes.
    #[inline]
    fn split(bytes: &[u8]) -> Result<(&Self, &[u8]), DecodeError> {
        Self::ref_from_prefix(bytes).map_err(|_| too_short::<Self>(bytes))
    }

    /// The fields with their values, for printing.
    fn fields(&self) -> Fields<'_> {
        Fields::new(Self::NAME, Self::FIELDS, self.as_ref())
    }

    /// The fields whose values differ from those of `other`. Reserved bits do not count.
    fn differences(&self, other: &Self) -> impl Iterator<Item = Field> {
        Field::flatten(Self::FIELDS).filter(|field| field.differs(self.as_ref(), other.as_ref()))
    }
}

/// A management attribute: a layout that a MAD can carry.
pub trait Attribute: Layout {
    /// The AttributeID in the MAD header. Each management class has its own numbering.
    const ID: u16;
    /// The attribute's names in the specification and in infiniband-diags, where they differ from
    /// the [name of its type](Layout::NAME).
    const ALIASES: &'static [&'static str] = &[];
}

#[inline]
fn too_short<L: Layout>(bytes: &[u8]) -> DecodeError {
    DecodeError::too_short(L::NAME, size_of::<L>(), bytes.len())
}

/// Copies out the `L` that starts at byte `AT` of an array that is known to hold it.
#[inline]
pub(crate) fn get_at<L: Layout, const AT: usize, const N: usize>(bytes: &[u8; N]) -> L {
    const { assert!(AT + size_of::<L>() <= N, "the attribute does not fit in this kind of MAD") };
    L::read(bytes, 8 * AT, 8 * size_of::<L>())
}

/// Fails the build unless `fields`, in order, and `reserved` cover `len` bytes exactly once.
#[doc(hidden)]
pub const fn assert_covered(len: usize, mut fields: &[Field], mut reserved: &[(usize, usize)]) {
    let mut next_bit = 0;
    loop {
        match (fields, reserved) {
            ([field, rest @ ..], _) if field.bit() == next_bit => {
                (next_bit, fields) = (next_bit + field.width(), rest);
            }
            (_, [(bit, width), rest @ ..]) if *bit == next_bit => {
                (next_bit, reserved) = (next_bit + *width, rest);
            }
            ([], []) => break,
            _ => panic!("the rows leave a gap, overlap or are out of order"),
        }
    }
    assert!(next_bit == 8 * len, "the rows do not end where the layout ends");
}
