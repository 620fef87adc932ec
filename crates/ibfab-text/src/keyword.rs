//! Enums that are written as one word, in text and in serde alike.

use ibfab_wire::Escaped;

/// A word that names no variant of the enum that it was parsed as.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected one of {}, and not \"{}\"", expected.join(", "), Escaped(found))]
#[non_exhaustive]
pub struct UnknownKeyword {
    /// The word.
    pub found: String,
    /// The words that would do.
    pub expected: &'static [&'static str],
}

impl UnknownKeyword {
    /// The error for a word that is none of the `expected` ones.
    pub fn new(found: &str, expected: &'static [&'static str]) -> Self {
        Self { found: found.to_owned(), expected }
    }
}

/// Declares an enum whose variants are each written as one word.
///
/// The enum gets `ALL`, `name`, `Display`, and a `FromStr` that ignores case. If the calling crate's
/// feature `serde` is on, it serializes as the same words. To write `Display` yourself, put
/// `: !Display` after the name.
///
/// ```
/// # #![allow(unexpected_cfgs)]
/// ibfab_text::keywords! {
///     /// How a port belongs to a partition.
///     pub enum Membership {
///         /// It may talk to full members only.
///         Limited = "limited",
///         /// It may talk to every member.
///         Full = "full",
///     }
/// }
///
/// assert_eq!("FULL".parse(), Ok(Membership::Full));
/// let error = "both".parse::<Membership>().unwrap_err();
/// assert_eq!(error.to_string(), "expected one of limited, full, and not \"both\"");
/// ```
#[macro_export]
macro_rules! keywords {
    ($(#[$doc:meta])* pub enum $name:ident $variants:tt) => {
        $crate::keywords!($(#[$doc])* pub enum $name: !Display $variants);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
    ($(#[$doc:meta])* pub enum $name:ident: !Display { $($(#[$each:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$each])* #[cfg_attr(feature = "serde", serde(rename = $word))] $variant,)*
        }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The word for this variant in text and in JSON. Scripts may rely on it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::UnknownKeyword;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                let named = Self::ALL.iter().copied().find(|it| it.name().eq_ignore_ascii_case(word));
                named.ok_or_else(|| $crate::UnknownKeyword::new(word, &[$($word),*]))
            }
        }
    };
}
