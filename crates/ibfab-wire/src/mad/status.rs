//! The status that a response carries.

use core::fmt;

/// The status of a MAD response. The low byte means the same in every class, and each class defines
/// its own high byte.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Status(u16);

impl Status {
    /// The request was carried out.
    pub const OK: Self = Self(0);
    /// The request was dropped for now, and may be sent again.
    pub const BUSY: Self = Self(0x0001);
    /// Ask at the address that the enclosed ClassPortInfo gives.
    pub const REDIRECT: Self = Self(0x0002);
    /// The base version or the class version is not supported.
    pub const BAD_VERSION: Self = Self(0x0004);
    /// The method is not supported.
    pub const UNSUPPORTED_METHOD: Self = Self(0x0008);
    /// The method is not supported for this attribute.
    pub const UNSUPPORTED_ATTRIBUTE: Self = Self(0x000c);
    /// A field of the attribute, or the modifier, has an invalid value.
    pub const INVALID_FIELD: Self = Self(0x001c);

    const CODE_BITS: u16 = 0x001c;

    /// Wraps a status in host byte order.
    pub const fn new(bits: u16) -> Self {
        Self(bits)
    }

    /// The status in host byte order.
    pub const fn get(self) -> u16 {
        self.0
    }

    /// Whether the request was carried out.
    pub const fn is_ok(self) -> bool {
        self.0 == 0
    }

    /// Whether the busy bit is set.
    pub const fn is_busy(self) -> bool {
        self.0 & Self::BUSY.0 != 0
    }

    /// Whether the redirect bit is set.
    pub const fn is_redirect(self) -> bool {
        self.0 & Self::REDIRECT.0 != 0
    }

    /// The high byte, whose meaning each class defines.
    pub const fn class_code(self) -> u8 {
        self.0.to_be_bytes()[0]
    }

    fn meaning(self) -> Option<&'static str> {
        Some(match Self(self.0 & Self::CODE_BITS) {
            Self::BAD_VERSION => "unsupported version",
            Self::UNSUPPORTED_METHOD => "unsupported method",
            Self::UNSUPPORTED_ATTRIBUTE => "unsupported attribute or method",
            Self::INVALID_FIELD => "invalid field or modifier",
            _ if self.is_busy() => "busy",
            _ if self.is_redirect() => "redirected",
            _ if self.is_ok() => "ok",
            _ => return None,
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#06x}", self.0)?;
        self.meaning().map_or(Ok(()), |meaning| write!(f, " ({meaning})"))
    }
}

debug_as_display!(Status);
