//! The 24 bytes that start every MAD.

use super::Status;
use crate::class::{COMMON_HEADER_LEN, Class};
use crate::{Attribute, DecodeError};

codes! {
    /// What a MAD asks for, or answers.
    pub enum Method, "a method such as Get or Set" {
        /// Reads an attribute.
        Get = 0x01, "Get";
        /// Writes an attribute.
        Set = 0x02, "Set";
        /// A datagram that expects no answer.
        Send = 0x03, "Send";
        /// Tells a manager of an event.
        Trap = 0x05, "Trap";
        /// Forwards an event to a subscriber.
        Report = 0x06, "Report";
        /// Tells a device to stop repeating a trap.
        TrapRepress = 0x07, "TrapRepress";
        /// Reads every matching record.
        GetTable = 0x12, "GetTable";
        /// Reads the nodes along a path.
        GetTraceTable = 0x13, "GetTraceTable";
        /// Reads paths between several ports.
        GetMulti = 0x14, "GetMulti";
        /// Removes a record.
        Delete = 0x15, "Delete";
        /// Answers a Get or a Set.
        GetResp = 0x81, "GetResp";
        /// Answers a Report.
        ReportResp = 0x86, "ReportResp";
        /// Answers a GetTable or a GetTraceTable.
        GetTableResp = 0x92, "GetTableResp";
        /// Answers a GetMulti.
        GetMultiResp = 0x94, "GetMultiResp";
        /// Answers a Delete.
        DeleteResp = 0x95, "DeleteResp";
    }
}

impl Method {
    const RESPONSE_BIT: u8 = 0x80;

    /// Whether this answers another MAD. TrapRepress does, though it lacks the response bit.
    pub const fn is_response(self) -> bool {
        self.code() & Self::RESPONSE_BIT != 0 || matches!(self, Self::TrapRepress)
    }

    /// The method that answers this one, if any does.
    pub const fn response(self) -> Option<Self> {
        match self {
            Self::Set => Some(Self::GetResp),
            Self::Trap => Some(Self::TrapRepress),
            Self::GetTraceTable => Some(Self::GetTableResp),
            Self::Send => None,
            _ if self.is_response() => None,
            _ => Some(Self::from_code(self.code() | Self::RESPONSE_BIT)),
        }
    }
}

layout! {
    /// The common header that starts every management datagram (MAD).
    pub struct MadHeader[24] {
        base_version,   set_base_version:   u8     =   0,  8, "BaseVersion";
        class,          set_class:          Class  =   8,  8, "MgmtClass";
        class_version,  set_class_version:  u8     =  16,  8, "ClassVersion";
        method,         set_method:         Method =  24,  8, "Method";
        /// In a directed-route SMP its top bit is the direction, so prefer [`Self::status`].
        raw_status,     set_raw_status:     u16    =  32, 16, "Status", hex;
        class_specific, set_class_specific: u16    =  48, 16, "ClassSpecific", hex;
        /// A response repeats its request's.
        tid,            set_tid:            u64    =  64, 64, "TransactionID", hex;
        attribute_id,   set_attribute_id:   u16    = 128, 16, "AttributeID", hex;
        /// It picks the port, the block or the action, as the attribute defines.
        modifier,       set_modifier:       u32    = 160, 32, "AttributeModifier", hex;
    } reserved { 144, 16; }
}

const _: () = assert!(MadHeader::LEN == COMMON_HEADER_LEN);

impl MadHeader {
    /// The only base version that InfiniBand defines.
    pub const BASE_VERSION: u8 = 1;

    /// Set in the status of a directed-route SMP that is on its way back.
    pub(crate) const RETURNING: u16 = 0x8000;

    /// A header with today's versions and a transaction ID of 0.
    #[inline]
    pub fn new(class: Class, method: Method, attribute_id: u16, modifier: u32) -> Self {
        *Self::default()
            .set_base_version(Self::BASE_VERSION)
            .set_class(class)
            .set_class_version(class.version())
            .set_method(method)
            .set_attribute_id(attribute_id)
            .set_modifier(modifier)
    }

    /// The response's status, without a directed route's direction bit.
    #[inline]
    pub fn status(&self) -> Status {
        Status::new(self.raw_status() & !self.direction_mask())
    }

    /// Writes the status, leaving a directed route's direction alone.
    #[inline]
    pub fn set_status(&mut self, status: Status) -> &mut Self {
        let direction = self.direction_mask();
        self.set_raw_status(self.raw_status() & direction | status.get() & !direction)
    }

    /// Whether the MAD answers another. Baseboard management says so in the modifier's low bit.
    #[inline]
    pub fn is_response(&self) -> bool {
        self.method().is_response()
            || (self.class() == Class::Baseboard && self.modifier() & 1 != 0)
    }

    /// The header of the answer to this request. A directed route is turned round.
    #[inline]
    #[must_use]
    pub fn response(&self, status: Status) -> Self {
        let mut response = *self;
        *response
            .set_method(self.method().response().unwrap_or(Method::GetResp))
            .set_raw_status(status.get() | self.direction_mask())
    }

    /// Whether the attribute ID is that of `A`.
    #[inline]
    pub fn carries<A: Attribute>(&self) -> bool {
        self.attribute_id() == A::ID
    }

    #[inline]
    pub(crate) fn expect<A: Attribute>(&self) -> Result<(), DecodeError> {
        let error = DecodeError::WrongAttribute { expected: A::NAME, actual: self.attribute_id() };
        self.carries::<A>().then_some(()).ok_or(error)
    }

    #[inline]
    fn direction_mask(&self) -> u16 {
        if self.class() == Class::SubnetDirected { Self::RETURNING } else { 0 }
    }
}
