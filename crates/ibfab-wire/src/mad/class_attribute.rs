//! Attributes that know their management class.

use super::{Class, MAD_LEN, MadHeader, Method, SMP_DATA_LEN, VendorMad};
use crate::{Attribute, DecodeError, Layout};

/// An attribute of just one management class, so that its type says all that a request needs.
///
/// Every [`SmpAttribute`](crate::smp::SmpAttribute) is one, as are the attributes of performance
/// management and congestion control.
/// [`attribute!`](crate::attribute!) makes one of any class.
pub trait ClassAttribute: Attribute {
    /// The class. For SMPs it is the LID-routed one.
    const CLASS: Class;
    /// The vendor who defines the attribute, if the class [names one](Class::has_oui).
    const OUI: u32 = 0;

    /// The MAD that carries this attribute, with no key and a transaction ID of 0.
    fn to_mad(&self, method: Method, modifier: u32) -> [u8; MAD_LEN] {
        const { assert_sendable::<Self>() };
        let mut mad = VendorMad::new(Self::CLASS, Self::OUI, method, Self::ID, modifier);
        mad.as_mut_bytes()[Self::CLASS.header_len()..][..size_of::<Self>()]
            .copy_from_slice(self.as_ref());
        *mad.as_bytes()
    }

    /// Copies the attribute out of a MAD, whatever its method and status.
    ///
    /// # Errors
    /// If the MAD is cut short, is of another class or vendor, or carries another attribute.
    fn from_mad(mad: &[u8]) -> Result<Self, DecodeError> {
        let header = MadHeader::view(mad)?;
        if class_and_oui(mad) != Some((Self::CLASS, Self::OUI)) {
            return Err(DecodeError::WrongClass { expected: Self::NAME, actual: header.class() });
        }
        header.expect::<Self>()?;
        Self::view(mad.get(Self::CLASS.header_len()..).unwrap_or_default()).copied()
    }
}

/// What decides the meaning of a MAD's attribute ID. Both forms of SMP count as LID-routed.
pub(crate) fn class_and_oui(mad: &[u8]) -> Option<(Class, u32)> {
    Some(match MadHeader::view(mad).ok()?.class() {
        Class::SubnetDirected => (Class::SubnetLidRouted, 0),
        class if class.has_oui() => {
            let &[a, b, c] = mad.get(..class.header_len())?.last_chunk()?;
            (class, u32::from_be_bytes([0, a, b, c]))
        }
        class => (class, 0),
    })
}

/// Fails the build unless a MAD of its class can carry `A`.
pub const fn assert_sendable<A: ClassAttribute>() {
    let room = match A::CLASS {
        Class::SubnetLidRouted => SMP_DATA_LEN,
        Class::SubnetDirected => panic!("the class of an SMP is 0x01, however it is routed"),
        class => MAD_LEN - class.header_len(),
    };
    assert!(size_of::<A>() <= room, "the attribute does not fit in a MAD of its class");
    assert!(
        A::CLASS.has_oui() == (A::OUI != 0),
        "classes 0x30 to 0x4f, and no others, need an OUI"
    );
    assert!(A::OUI < 1 << 24, "an OUI has 24 bits");
}
