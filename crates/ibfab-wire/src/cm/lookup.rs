//! Finding a datagram service, and giving a connection a second path.

use super::CmMessage;
use crate::sa::Rate;
use crate::{Gid, Lid, PKey, Sl};

attribute! {
    /// SIDR_REQ: asks which queue pair serves a datagram service.
    pub struct ServiceIdRequest[232] as "SIDR_REQ", id = 0x0017 in CmMessage {
        request_id,   set_request_id:   u32       =   0,   32, "RequestID", hex;
        p_key,        set_p_key:        PKey      =  32,   16, "PartitionKey";
        service_id,   set_service_id:   u64       =  64,   64, "ServiceID", hex;
        private_data, set_private_data: [u8; 216] = 128, 1728, "PrivateData", hex;
    } reserved { 48, 16; }
}

attribute! {
    /// SIDR_REP: names the queue pair of a datagram service.
    pub struct ServiceIdReply[232] as "SIDR_REP", id = 0x0018 in CmMessage {
        request_id,     set_request_id:     u32       =   0,   32, "RequestID", hex;
        status,         set_status:         u8        =  32,    8, "Status";
        info_len,       set_info_len:       u8        =  40,    8, "AdditionalInformationLength";
        vendor_id_high, set_vendor_id_high: u16       =  48,   16, "VendorIDHigh", hex;
        qp,             set_qp:             u32       =  64,   24, "QPN", hex;
        vendor_id_low,  set_vendor_id_low:  u8        =  88,    8, "VendorIDLow", hex;
        service_id,     set_service_id:     u64       =  96,   64, "ServiceID", hex;
        q_key,          set_q_key:          u32       = 160,   32, "Q_Key", hex;
        info,           set_info:           [u8; 72]  = 192,  576, "AdditionalInformation", hex;
        private_data,   set_private_data:   [u8; 136] = 768, 1088, "PrivateData", hex;
    }
}

attribute! {
    /// LAP: proposes a path for a connection to fall back on.
    pub struct LoadAlternatePath[232] as "LAP", id = 0x0019 in CmMessage {
        local_id,        set_local_id:       u32       =   0,   32, "LocalCommID", hex;
        remote_id,       set_remote_id:      u32       =  32,   32, "RemoteCommID", hex;
        remote_qp,       set_remote_qp:      u32       =  96,   24, "RemoteQPN", hex;
        remote_timeout,  set_remote_timeout: u8        = 120,    5, "RemoteCMResponseTimeout";
        local_lid,       set_local_lid:      Lid       = 160,   16, "LocalPortLID";
        remote_lid,      set_remote_lid:     Lid       = 176,   16, "RemotePortLID";
        local_gid,       set_local_gid:      Gid       = 192,  128, "LocalPortGID";
        remote_gid,      set_remote_gid:     Gid       = 320,  128, "RemotePortGID";
        flow_label,      set_flow_label:     u32       = 448,   20, "FlowLabel", hex;
        tclass,          set_tclass:         u8        = 472,    8, "TrafficClass";
        hop_limit,       set_hop_limit:      u8        = 480,    8, "HopLimit";
        rate,            set_rate:           Rate      = 490,    6, "PacketRate";
        sl,              set_sl:             Sl        = 496,    4, "SL";
        is_subnet_local, set_subnet_local:   bool      = 500,    1, "SubnetLocal";
        ack_timeout,     set_ack_timeout:    u8        = 504,    5, "LocalACKTimeout";
        private_data,    set_private_data:   [u8; 168] = 512, 1344, "PrivateData", hex;
    } reserved { 64, 32; 125, 35; 468, 4; 488, 2; 501, 3; 509, 3; }
}

attribute! {
    /// APR: accepts or refuses an alternate path.
    pub struct AlternatePathResponse[232] as "APR", id = 0x001a in CmMessage {
        local_id,     set_local_id:     u32       =   0,   32, "LocalCommID", hex;
        remote_id,    set_remote_id:    u32       =  32,   32, "RemoteCommID", hex;
        info_len,     set_info_len:     u8        =  64,    8, "AdditionalInformationLength";
        status,       set_status:       u8        =  72,    8, "APStatus";
        info,         set_info:         [u8; 72]  =  96,  576, "AdditionalInformation", hex;
        private_data, set_private_data: [u8; 148] = 672, 1184, "PrivateData", hex;
    } reserved { 80, 16; }
}
