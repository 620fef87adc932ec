//! What the management datagrams (MADs) of all classes share: the header, the status and
//! ClassPortInfo.
//!
//! A MAD of subnet management is an [SMP](crate::smp), and travels on QP0. A MAD of any other class
//! is a general management packet (GMP), and travels on QP1.

use core::time::Duration;

pub(crate) mod class_attribute;
mod class_port_info;
mod header;
mod rmpp;
mod status;
mod vendor;

pub use self::class_attribute::ClassAttribute;
pub use self::class_port_info::ClassPortInfo;
#[doc(alias("MAD", "TID"))]
pub use self::header::MadHeader;
pub use self::header::Method;
#[doc(alias = "RMPP")]
pub use self::rmpp::RmppHeader;
pub use self::rmpp::{RmppStatus, RmppType};
pub use self::status::Status;
pub use self::vendor::VendorMad;
#[doc(alias = "MgmtClass")]
pub use crate::class::Class;

/// The size of every MAD, in bytes.
pub const MAD_LEN: usize = 256;

/// The size of an SMP's attribute area, in bytes.
pub(crate) const SMP_DATA_LEN: usize = 64;

/// The Q_Key of QP1, the general services interface (GSI), which carries every class but subnet
/// management.
#[doc(alias("QP1", "GSI", "Q_Key"))]
pub const GSI_Q_KEY: u32 = 0x8001_0000;

/// The time that a timeout or lifetime field stands for: 4.096 µs × 2^`exponent`.
///
/// Exponents above 51 count as 51, which is 292 years.
///
/// ```
/// assert_eq!(ibfab_wire::mad::duration_of(18).as_millis(), 1073);
/// ```
pub const fn duration_of(exponent: u8) -> Duration {
    Duration::from_nanos(4096 << if exponent < 51 { exponent } else { 51 })
}
