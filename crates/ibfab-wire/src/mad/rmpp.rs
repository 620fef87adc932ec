//! The header of the reliable multi-packet protocol (RMPP), which carries long messages.

layout! {
    /// The header of the reliable multi-packet protocol (RMPP). It follows the MAD header in [some
    /// classes](super::Class::has_rmpp).
    pub struct RmppHeader[12] {
        version,          set_version:          u8         =  0,  8, "RMPPVersion";
        rmpp_type,        set_rmpp_type:        RmppType   =  8,  8, "RMPPType";
        response_time,    set_response_time:    u8         = 16,  5, "RRespTime";
        is_last,          set_last:             bool       = 21,  1, "Last";
        is_first,         set_first:            bool       = 22,  1, "First";
        /// Unless it is set, the MAD stands alone and the rest of this header is reserved.
        is_active,        set_active:           bool       = 23,  1, "Active";
        status,           set_status:           RmppStatus = 24,  8, "RMPPStatus";
        /// Segments count from 1. An ACK names the last one that arrived in order.
        segment,          set_segment:          u32        = 32, 32, "SegmentNumber";
        /// Data counts the bytes after RMPP headers: of all segments in the first, and its own in
        /// the last. An ACK names the last segment that may be sent.
        length_or_window, set_length_or_window: u32        = 64, 32, "PayloadLengthOrNewWindowLast";
    }
}

impl RmppHeader {
    /// The only version of the protocol.
    pub const VERSION: u8 = 1;
    /// The `RRespTime` that gives no time.
    pub const NO_RESPONSE_TIME: u8 = 0x1f;
    /// Where the header starts in a MAD.
    pub const OFFSET: usize = super::MadHeader::LEN;

    /// The header of an RMPP packet of this type.
    pub fn new(rmpp_type: RmppType) -> Self {
        *Self::default()
            .set_version(Self::VERSION)
            .set_rmpp_type(rmpp_type)
            .set_response_time(Self::NO_RESPONSE_TIME)
            .set_active(true)
    }

    /// The RMPP header of a MAD, if its class has one and it is active.
    pub fn of(mad: &[u8]) -> Option<&Self> {
        use crate::Layout;

        let (header, rest) = super::MadHeader::split(mad).ok()?;
        Self::view(rest).ok().filter(|rmpp| header.class().has_rmpp() && rmpp.is_active())
    }
}

codes! {
    /// What an RMPP packet does.
    pub enum RmppType, "an RMPP type: Data, Ack, Stop or Abort" {
        /// Stands in a MAD that does not use RMPP.
        None = 0, "None";
        /// Carries a segment.
        Data = 1, "Data";
        /// Confirms segments and allows more.
        Ack = 2, "Ack";
        /// Ends the transfer, because the receiver has no room.
        Stop = 3, "Stop";
        /// Ends the transfer, because of an error.
        Abort = 4, "Abort";
    }
}

codes! {
    /// Why an RMPP transfer was ended.
    pub enum RmppStatus, "an RMPP status" {
        /// Nothing is wrong.
        Normal = 0, "normal";
        /// The receiver has no room for the message.
        ResourcesExhausted = 1, "resources exhausted";
        /// The transfer took too long.
        TotalTimeTooLong = 118, "total time too long";
        /// The last segment does not end where the first said it would.
        InconsistentLength = 119, "inconsistent length";
        /// The First flag and the segment number disagree.
        InconsistentSegment = 120, "inconsistent segment number";
        /// The type is not one of the four.
        BadType = 121, "bad type";
        /// An ACK's window ends before its segment.
        WindowTooSmall = 122, "window too small";
        /// An ACK names a segment that was not sent.
        SegmentTooBig = 123, "segment number too big";
        /// The status does not suit the type.
        IllegalStatus = 124, "illegal status";
        /// The version is not 1.
        UnsupportedVersion = 125, "unsupported version";
        /// No ACK came, however often the data was sent.
        TooManyRetries = 126, "too many retries";
        /// Anything else.
        Unspecified = 127, "unspecified";
    }
}
