//! CongestionLog: the congestion that a switch or a CA has seen lately.

use super::CcMad;
use crate::layout::get_at;
use crate::{Lid, Sl};

/// A device's log, in the form that its first byte names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CongestionLog {
    /// Log type 1.
    Switch(SwitchCongestionLog),
    /// Log type 2.
    Ca(CaCongestionLog),
}

impl CongestionLog {
    /// What the MAD header calls it.
    pub const ID: u16 = 0x0013;

    pub(crate) const OFFSET: usize = 32;
    pub(crate) const OF_SWITCH: u8 = 1;
    pub(crate) const OF_CA: u8 = 2;
}

impl CcMad {
    /// The log that the packet carries, if it carries one of a known type.
    pub fn log(&self) -> Option<CongestionLog> {
        const AT: usize = CongestionLog::OFFSET;
        match (self.attribute_id(), self.0[AT]) {
            (CongestionLog::ID, CongestionLog::OF_SWITCH) => {
                Some(CongestionLog::Switch(get_at::<_, AT, _>(&self.0)))
            }
            (CongestionLog::ID, CongestionLog::OF_CA) => {
                Some(CongestionLog::Ca(get_at::<_, AT, _>(&self.0)))
            }
            _ => None,
        }
    }

    /// Replaces the data and the attribute ID, and fills in the log's type.
    pub fn set_log(&mut self, log: &CongestionLog) -> &mut Self {
        let (log_type, bytes) = match log {
            CongestionLog::Switch(log) => (CongestionLog::OF_SWITCH, log.as_bytes()),
            CongestionLog::Ca(log) => (CongestionLog::OF_CA, log.as_bytes()),
        };
        self.set_attribute_id(CongestionLog::ID);
        self.0[CongestionLog::OFFSET..][..bytes.len()].copy_from_slice(bytes);
        self.0[CongestionLog::OFFSET] = log_type;
        self
    }
}

layout! {
    /// A packet that a switch marked.
    pub struct SwitchCongestionEvent[12] {
        slid,       set_slid:       Lid =  0, 16, "SLID";
        dlid,       set_dlid:       Lid = 16, 16, "DLID";
        sl,         set_sl:         Sl  = 32,  4, "SL";
        time_stamp, set_time_stamp: u32 = 64, 32, "Timestamp";
    } reserved { 36, 28; }
}

attribute! {
    /// The last packets that a switch marked.
    pub struct SwitchCongestionLog[220], id = 0x0013 {
        log_type,    set_log_type:    u8                          =   0,    8, "LogType";
        flags,       set_flags:       u8                          =   8,    8, "CongestionFlags", hex;
        event_count, set_event_count: u16                         =  16,   16, "LogEventsCounter";
        time_stamp,  set_time_stamp:  u32                         =  32,   32, "CurrentTimeStamp";
        /// It has a bit for each port that has marked a packet.
        port_map,    set_port_map:    [u8; 32]                    =  64,  256, "PortMap", hex;
        events,      set_events:      [SwitchCongestionEvent; 15] = 320, 1440, "Events";
    }
}

layout! {
    /// A flow that a CA slowed past its threshold.
    pub struct CaCongestionEvent[16] {
        local_qp,   set_local_qp:   u32 =  0, 24, "Local_QP_CN_Entry", hex;
        sl,         set_sl:         Sl  = 24,  4, "SL_CN_Entry";
        service,    set_service:    u8  = 28,  4, "Service_Type_CN_Entry";
        remote_qp,  set_remote_qp:  u32 = 32, 24, "Remote_QP_Number_CN_Entry", hex;
        local_lid,  set_local_lid:  Lid = 64, 16, "Local_LID_CN";
        remote_lid, set_remote_lid: Lid = 80, 16, "Remote_LID_CN_Entry";
        time_stamp, set_time_stamp: u32 = 96, 32, "Timestamp_CN_Entry";
    } reserved { 56, 8; }
}

attribute! {
    /// The flows that a CA slowed most recently.
    pub struct CaCongestionLog[220], id = 0x0013 {
        log_type,    set_log_type:    u8                      =  0,    8, "LogType";
        flags,       set_flags:       u8                      =  8,    8, "CongestionFlags", hex;
        event_count, set_event_count: u16                     = 16,   16, "ThresholdEventCounter";
        /// It has a bit for each service level that passed its threshold.
        event_map,   set_event_map:   u16                     = 32,   16, "ThresholdCongestionEventMap", hex;
        time_stamp,  set_time_stamp:  u32                     = 64,   32, "CurrentTimeStamp";
        events,      set_events:      [CaCongestionEvent; 13] = 96, 1664, "Events";
    } reserved { 48, 16; }
}
