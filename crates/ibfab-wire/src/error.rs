//! Why bytes could not be decoded.

use crate::class::Class;

/// Bytes that are not what they were taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The bytes end too soon.
    #[error("{what} needs {needed} bytes, but there are only {actual}")]
    #[non_exhaustive]
    TooShort {
        /// What was being read.
        what: &'static str,
        /// Its size.
        needed: usize,
        /// How many bytes there were.
        actual: usize,
    },
    /// A length field disagrees with another, or leaves no room for the headers.
    #[error("{field} gives {bytes} bytes, which does not agree with the other headers")]
    #[non_exhaustive]
    BadLength {
        /// The field.
        field: &'static str,
        /// The length that it gives.
        bytes: usize,
    },
    /// The frame carries something other than RoCE.
    #[error("the frame is not RoCE")]
    NotRoce,
    /// The MAD is of another management class.
    #[error("expected {expected}, but the MAD is of class {actual}")]
    #[non_exhaustive]
    WrongClass {
        /// The kind of MAD that was wanted.
        expected: &'static str,
        /// The class that the MAD names.
        actual: Class,
    },
    /// The MAD carries another attribute.
    #[error("expected {expected}, but the MAD carries attribute {actual:#06x}")]
    #[non_exhaustive]
    WrongAttribute {
        /// The attribute that was wanted.
        expected: &'static str,
        /// The attribute that the MAD names.
        actual: u16,
    },
}

impl DecodeError {
    /// The error for `actual` bytes where `what` has `needed`.
    #[inline]
    pub const fn too_short(what: &'static str, needed: usize, actual: usize) -> Self {
        Self::TooShort { what, needed, actual }
    }
}
