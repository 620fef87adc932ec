//! Macros that turn a table of fields into a type with a getter and a setter for each.

/// Defines a fixed layout of bytes from its table: a [`Layout`](crate::Layout) with a getter and a
/// setter for each field, which prints itself.
///
/// A row reads `getter, setter: Type = bit offset, width, "Name";`, where bit 0 is the top bit of
/// the first byte. It may end in `, hex`, in `, opaque` to print only its size, or in `, whole` to
/// print a nested layout as one field. Use the macro in a module, not inside a function.
///
/// ```
/// use ibfab_wire::{Layout, Lid};
///
/// ibfab_wire::layout! {
///     /// One line of a log.
///     pub struct Line[4] {
///         source, set_source: Lid  =  0, 16, "Source";
///         is_new, set_new:    bool = 16,  1, "New";
///         code,   set_code:   u8   = 24,  8, "Code", hex;
///     } reserved { 17, 7; }
/// }
///
/// fn main() {
///     let line = *Line::default().set_source(Lid::new(7)).set_code(0x2a);
///     assert_eq!(line.as_bytes(), &[0, 7, 0, 0x2a]);
///     assert_eq!(line.fields().to_string(), "Source=7 New=false Code=0x2a");
/// }
/// ```
///
/// The build fails unless the rows and the reserved ranges cover every bit exactly once:
///
/// ```compile_fail,E0080
/// ibfab_wire::layout! {
///     pub struct Overlap[2] {
///         high, set_high: u8 = 0, 8, "High";
///         low,  set_low:  u8 = 7, 8, "Low";
///     }
/// }
/// # fn main() {}
/// ```
///
/// It also fails if a type is too narrow for its field:
///
/// ```compile_fail,E0080
/// ibfab_wire::layout! {
///     pub struct Narrow[2] { count, set_count: u8 = 0, 16, "Count"; }
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! layout {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident[$len:literal] {$(
            $(#[$doc:meta])*
            $get:ident, $set:ident: $type:ty = $bit:literal, $width:literal, $label:literal
            $(, $style:ident)?;
        )*}
        $(reserved { $($gap_bit:literal, $gap_width:literal;)* })?
    ) => {
        // The derives take zerocopy's path as text, in which `$crate` means nothing.
        #[allow(unused_imports)]
        use $crate::__private::derives::*;

        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[derive($crate::__private::FromBytes, $crate::__private::IntoBytes)]
        #[derive($crate::__private::Immutable, $crate::__private::KnownLayout)]
        #[derive($crate::__private::Unaligned)]
        #[zerocopy(crate = "self::__ibfab_zerocopy")]
        #[repr(transparent)]
        $vis struct $name([u8; $len]);

        #[allow(dead_code, unreachable_pub)]
        impl $name {
            /// The size on the wire, in bytes.
            pub const LEN: usize = $len;

            /// Wraps bytes in wire order.
            #[inline]
            pub const fn from_bytes(bytes: [u8; $len]) -> Self {
                Self(bytes)
            }

            /// The bytes, in wire order.
            #[inline]
            pub const fn as_bytes(&self) -> &[u8; $len] {
                &self.0
            }

            /// The bytes, in wire order, for changing.
            #[inline]
            pub const fn as_mut_bytes(&mut self) -> &mut [u8; $len] {
                &mut self.0
            }

            $(
                #[doc = concat!("Reads `", $label, "`.")]
                $(#[$doc])*
                #[inline]
                pub fn $get(&self) -> $type {
                    $crate::__private::Bits::read(&self.0, $bit, $width)
                }

                #[doc = concat!("Writes `", $label, "`, which has ", $width, " bits.")]
                #[inline]
                pub fn $set(&mut self, value: $type) -> &mut Self {
                    $crate::__private::Bits::write(value, &mut self.0, $bit, $width);
                    self
                }
            )*
        }

        impl $crate::Layout for $name {
            const NAME: &'static str = stringify!($name);
            const FIELDS: &'static [$crate::Field] =
                &[$($crate::Field::new::<$type>($label, $bit, $width) $(.$style())?),*];
        }

        const _: () = $crate::__private::assert_covered(
            $len,
            <$name as $crate::Layout>::FIELDS,
            &[$($(($gap_bit, $gap_width)),*)?],
        );

        /// All zeros.
        impl Default for $name {
            #[inline]
            fn default() -> Self {
                Self([0; $len])
            }
        }

        impl AsRef<[u8]> for $name {
            #[inline]
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }

        impl ::core::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::fmt::Debug::fmt(&$crate::Layout::fields(self), f)
            }
        }

        $crate::__list_accessors!($name: $($get, $set;)*);
    };
}

/// Defines a [`layout!`] that is a management attribute.
///
/// After its ID comes either `in` and the traits of the standard classes that have it, such as
/// [`SmpAttribute`](crate::smp::SmpAttribute), or its `class`. A class from 0x30 to 0x4f needs the
/// vendor's `oui` too. Both forms make a [`ClassAttribute`](crate::mad::ClassAttribute), which
/// clients, agents and captures take as they take this crate's own. Port counters need both:
/// `id = 0x90, class = 0x04 in PerfAttribute`.
///
/// If the specification or a tool spells the attribute's name in another way, give those names after
/// the size: `SlToVlTable[8] as "SLtoVLMappingTable" | "SL2VL", id = 0x0017`. They become the
/// attribute's [`ALIASES`](crate::Attribute::ALIASES), and its aliases in rustdoc's search.
/// Rustdoc 1.95 loses the aliases of a type that is re-exported from a private module, so in that
/// case give the re-export a `#[doc(alias)]` too.
///
/// ```
/// use ibfab_wire::mad::{ClassAttribute, Method};
/// use ibfab_wire::smp::{Smp, SmpAttribute};
///
/// ibfab_wire::attribute! {
///     /// A vendor's own SMP.
///     pub struct Fan[2], id = 0xff42 in SmpAttribute { speed, set_speed: u16 = 0, 16, "Speed"; }
/// }
///
/// ibfab_wire::attribute! {
///     /// An attribute of a vendor's own class.
///     pub struct Heat[1], id = 0x0010, class = 0x34, oui = 0x02_1b_fa {
///         celsius, set_celsius: u8 = 0, 8, "Celsius";
///     }
/// }
///
/// fn main() -> Result<(), ibfab_wire::DecodeError> {
///     let answer = Smp::get::<Fan>(0).response(Fan::default().set_speed(300));
///     assert_eq!(answer.attribute::<Fan>()?.speed(), 300);
///
///     let mad = Heat::default().set_celsius(41).to_mad(Method::Set, 0);
///     assert_eq!(Heat::from_mad(&mad)?.celsius(), 41);
///     Ok(())
/// }
/// ```
///
/// The build fails if the attribute does not fit in a MAD of its class, or lacks its OUI:
///
/// ```compile_fail,E0080
/// ibfab_wire::attribute! {
///     pub struct Heat[1], id = 0x0010, class = 0x34 { celsius, set_celsius: u8 = 0, 8, "Celsius"; }
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! attribute {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident[$len:literal] $(as $($alias:literal)|+)?, id = $id:literal
        $(, class = $class:literal $(, oui = $oui:literal)?)?
        $(in $($marker:path),+)? { $($rows:tt)* }
        $(reserved $gaps:tt)?
    ) => {
        $crate::layout! {
            $(#[$meta])*
            $($(#[doc(alias = $alias)])+)?
            $vis struct $name[$len] { $($rows)* } $(reserved $gaps)?
        }

        impl $crate::Attribute for $name {
            const ID: u16 = $id;
            $(const ALIASES: &'static [&'static str] = &[$($alias),+];)?
        }

        $(
            impl $crate::mad::ClassAttribute for $name {
                const CLASS: $crate::mad::Class = $crate::mad::Class::from_code($class);
                $(const OUI: u32 = $oui;)?
            }

            const _: () = $crate::__private::assert_sendable::<$name>();
        )?

        $($(impl $marker for $name {})+)?
    };
}

/// Gives this crate's property tests a layout's accessors. In any other build it makes nothing.
#[cfg(not(test))]
#[doc(hidden)]
#[macro_export]
macro_rules! __list_accessors {
    ($($ignored:tt)*) => {};
}

#[cfg(test)]
#[doc(hidden)]
#[macro_export]
macro_rules! __list_accessors {
    ($name:ident: $($get:ident, $set:ident;)*) => {
        impl $crate::layout::round_trips::Accessors for $name {
            const COPIERS: &[fn(&Self, &mut Self)] = &[$(|from, to| _ = to.$set(from.$get())),*];
        }
    };
}

/// Lets a type of your own be the type of a field in a [`layout!`].
///
/// It takes the integer that stands for the type, the width of the widest field that the type can
/// hold, and the conversions from and to the integer. The type must be `Copy`, and prints by its
/// `Display`. End with `, secret = true` for a key, which captures then blank.
///
/// The first conversion gets whatever a peer sent, so it must take every value of that width.
///
/// ```
/// use std::fmt;
///
/// use ibfab_wire::Layout;
///
/// #[derive(Clone, Copy, Debug, PartialEq)]
/// pub enum Mode { Off, Quiet, Automatic, Full }
///
/// impl Mode {
///     const BY_CODE: [Self; 4] = [Self::Off, Self::Quiet, Self::Automatic, Self::Full];
/// }
///
/// impl fmt::Display for Mode {
///     fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
///         write!(f, "{self:?}")
///     }
/// }
///
/// ibfab_wire::field_type!(Mode as u8, 2, |code| Mode::BY_CODE[usize::from(code)], |mode| mode as u8);
///
/// ibfab_wire::layout! {
///     pub struct Fan[1] { mode, set_mode: Mode = 0, 2, "Mode"; } reserved { 2, 6; }
/// }
///
/// fn main() {
///     assert_eq!(Fan::from_bytes([0xc0]).mode(), Mode::Full);
///     assert_eq!(Fan::default().set_mode(Mode::Quiet).fields().to_string(), "Mode=Quiet");
/// }
/// ```
#[macro_export]
macro_rules! field_type {
    ($name:ty as $raw:ty, $bits:expr, $wrap:expr, $unwrap:expr $(, secret = $secret:literal)?) => {
        impl $crate::__private::Bits for $name {
            const WIDTHS: ::core::ops::RangeInclusive<usize> = 1..=$bits;
            $(const SECRET: bool = $secret;)?

            #[inline]
            fn read(bytes: &[u8], bit: usize, width: usize) -> Self {
                $wrap(<$raw as $crate::__private::Bits>::read(bytes, bit, width))
            }

            #[inline]
            fn write(self, bytes: &mut [u8], bit: usize, width: usize) {
                <$raw as $crate::__private::Bits>::write($unwrap(self), bytes, bit, width);
            }

            fn show(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::fmt::Display::fmt(self, f)
            }
        }

        const _: () = assert!($bits <= <$raw>::BITS as usize, "the integer is too narrow");
    };
}

/// A set of flags that keeps the bits it does not know, and can be the type of a field.
macro_rules! flags {
    (
        $(#[$meta:meta])*
        pub struct $name:ident: $raw:ty { $($(#[doc = $doc:literal])* $flag:ident = $value:expr;)+ }
    ) => {
        bitflags::bitflags! {
            $(#[$meta])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct $name: $raw { $($(#[doc = $doc])* const $flag = $value;)+ }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                $crate::text::write_flags(f, self.bits().into(), self.iter_names().map(|flag| flag.0))
            }
        }

        field_type!($name as $raw, <$raw>::BITS as usize, Self::from_bits_retain, |set: Self| set.bits());
    };
}
