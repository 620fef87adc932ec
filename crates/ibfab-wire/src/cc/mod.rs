//! Congestion control (CC): switches mark packets, and CAs slow down the flows that were marked.
//!
//! ```
//! use ibfab_wire::cc::{CcMad, CongestionInfo};
//!
//! let request = CcMad::get::<CongestionInfo>(0);
//! let response = request.response(CongestionInfo::default().set_control_table_cap(2));
//! assert_eq!(response.attribute::<CongestionInfo>()?.control_table_cap(), 2);
//! # Ok::<(), ibfab_wire::DecodeError>(())
//! ```

mod log;
mod setting;

pub use self::log::*;
#[doc(alias = "CCT")]
pub use self::setting::CongestionControlTable;
pub use self::setting::*;
use crate::mad::{Class, ClassPortInfo, MadHeader};

/// An attribute of congestion control. The log is too long to be one: see [`CcMad::log`].
pub trait CcAttribute: crate::Attribute {}

impl CcAttribute for ClassPortInfo {}

secret! {
    /// The CC_Key, which a device demands in the MADs that manage its congestion control.
    #[doc(alias = "CC_Key")]
    pub struct CcKey
}

layout! {
    /// A MAD of congestion control. It has the accessors of its [`MadHeader`] too.
    pub struct CcMad[256] {
        header,    set_header:    MadHeader =   0,  192, "Header";
        cc_key,    set_cc_key:    CcKey     = 192,   64, "CC_Key";
        /// Only a congestion log uses it, and runs on into the data.
        log_start, set_log_start: [u8; 32]  = 256,  256, "LogData", opaque;
        data,      set_data:      [u8; 192] = 512, 1536, "Data", opaque;
    }
}
mad_of_class!(CcMad, Class::CongestionControl, CcAttribute, data = 64..256);
get_and_set!(CcMad, Class::CongestionControl, CcAttribute);
