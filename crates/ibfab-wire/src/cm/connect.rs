//! Making and ending a connection.

use super::CmMessage;
use crate::sa::Rate;
use crate::{Gid, Guid, Lid, Mtu, PKey, Sl};

attribute! {
    /// REQ: asks a service for a connection.
    pub struct ConnectRequest[232] as "REQ", id = 0x0010 in CmMessage {
        local_id,            set_local_id:            u32            =    0,  32, "LocalCommID", hex;
        vendor_id,           set_vendor_id:           u32            =   40,  24, "VendorID", hex;
        service_id,          set_service_id:          u64            =   64,  64, "ServiceID", hex;
        ca_guid,             set_ca_guid:             Guid           =  128,  64, "LocalCAGUID";
        q_key,               set_q_key:               u32            =  224,  32, "LocalQ_Key", hex;
        qp,                  set_qp:                  u32            =  256,  24, "LocalQPN", hex;
        responder_resources, set_responder_resources: u8             =  280,   8, "ResponderResources";
        local_ee_context,    set_local_ee_context:    u32            =  288,  24, "LocalEECN", hex;
        initiator_depth,     set_initiator_depth:     u8             =  312,   8, "InitiatorDepth";
        remote_ee_context,   set_remote_ee_context:   u32            =  320,  24, "RemoteEECN", hex;
        remote_timeout,      set_remote_timeout:      u8             =  344,   5, "RemoteCMResponseTimeout";
        service_type,        set_service_type:        u8             =  349,   2, "TransportServiceType";
        has_flow_control,    set_flow_control:        bool           =  351,   1, "EndToEndFlowControl";
        starting_psn,        set_starting_psn:        u32            =  352,  24, "StartingPSN";
        local_timeout,       set_local_timeout:       u8             =  376,   5, "LocalCMResponseTimeout";
        retry_count,         set_retry_count:         u8             =  381,   3, "RetryCount";
        p_key,               set_p_key:               PKey           =  384,  16, "PartitionKey";
        mtu,                 set_mtu:                 Mtu            =  400,   4, "PathPacketPayloadMTU";
        rdc_exists,          set_rdc_exists:          bool           =  404,   1, "RDCExists";
        rnr_retry_count,     set_rnr_retry_count:     u8             =  405,   3, "RNRRetryCount";
        max_cm_retries,      set_max_cm_retries:      u8             =  408,   4, "MaxCMRetries";
        uses_srq,            set_uses_srq:            bool           =  412,   1, "SRQ";
        extended_type,       set_extended_type:       u8             =  413,   3, "ExtendedTransportType";
        primary_path,        set_primary_path:        ConnectionPath =  416, 352, "PrimaryPath", whole;
        alternate_path,      set_alternate_path:      ConnectionPath =  768, 352, "AlternatePath", whole;
        private_data,        set_private_data:        [u8; 92]       = 1120, 736, "PrivateData", hex;
    } reserved { 32, 8; 192, 32; }
}

layout! {
    /// A path that a [`ConnectRequest`] proposes, as the requester sees it.
    pub struct ConnectionPath[44] {
        local_lid,       set_local_lid:    Lid  =   0,  16, "LocalPortLID";
        remote_lid,      set_remote_lid:   Lid  =  16,  16, "RemotePortLID";
        local_gid,       set_local_gid:    Gid  =  32, 128, "LocalPortGID";
        remote_gid,      set_remote_gid:   Gid  = 160, 128, "RemotePortGID";
        flow_label,      set_flow_label:   u32  = 288,  20, "FlowLabel", hex;
        rate,            set_rate:         Rate = 314,   6, "PacketRate";
        tclass,          set_tclass:       u8   = 320,   8, "TrafficClass";
        hop_limit,       set_hop_limit:    u8   = 328,   8, "HopLimit";
        sl,              set_sl:           Sl   = 336,   4, "SL";
        is_subnet_local, set_subnet_local: bool = 340,   1, "SubnetLocal";
        ack_timeout,     set_ack_timeout:  u8   = 344,   5, "LocalACKTimeout";
    } reserved { 308, 6; 341, 3; 349, 3; }
}

attribute! {
    /// MRA: a message has arrived, but its answer will take longer.
    pub struct MessageReceipt[232] as "MRA", id = 0x0011 in CmMessage {
        local_id,        set_local_id:        u32       =  0,   32, "LocalCommID", hex;
        remote_id,       set_remote_id:       u32       = 32,   32, "RemoteCommID", hex;
        /// It is 0 for a request, 1 for a reply and 2 for an alternate path.
        message,         set_message:         u8        = 64,    2, "MessageMRAed";
        service_timeout, set_service_timeout: u8        = 72,    5, "ServiceTimeout";
        private_data,    set_private_data:    [u8; 222] = 80, 1776, "PrivateData", hex;
    } reserved { 66, 6; 77, 3; }
}

attribute! {
    /// REJ: refuses a connection.
    pub struct ConnectReject[232] as "REJ", id = 0x0012 in CmMessage {
        local_id,     set_local_id:     u32       =   0,   32, "LocalCommID", hex;
        remote_id,    set_remote_id:    u32       =  32,   32, "RemoteCommID", hex;
        /// It is 0 for a request, 1 for a reply and 2 for neither.
        message,      set_message:      u8        =  64,    2, "MessageREJected";
        info_len,     set_info_len:     u8        =  72,    7, "RejectInfoLength";
        reason,       set_reason:       u16       =  80,   16, "Reason";
        info,         set_info:         [u8; 72]  =  96,  576, "ARI", hex;
        private_data, set_private_data: [u8; 148] = 672, 1184, "PrivateData", hex;
    } reserved { 66, 6; 79, 1; }
}

attribute! {
    /// REP: accepts a connection.
    pub struct ConnectReply[232] as "REP", id = 0x0013 in CmMessage {
        local_id,            set_local_id:            u32       =   0,   32, "LocalCommID", hex;
        remote_id,           set_remote_id:           u32       =  32,   32, "RemoteCommID", hex;
        q_key,               set_q_key:               u32       =  64,   32, "LocalQ_Key", hex;
        qp,                  set_qp:                  u32       =  96,   24, "LocalQPN", hex;
        vendor_id_high,      set_vendor_id_high:      u8        = 120,    8, "VendorIDHigh", hex;
        ee_context,          set_ee_context:          u32       = 128,   24, "LocalEECN", hex;
        vendor_id_middle,    set_vendor_id_middle:    u8        = 152,    8, "VendorIDMiddle", hex;
        starting_psn,        set_starting_psn:        u32       = 160,   24, "StartingPSN";
        vendor_id_low,       set_vendor_id_low:       u8        = 184,    8, "VendorIDLow", hex;
        responder_resources, set_responder_resources: u8        = 192,    8, "ResponderResources";
        initiator_depth,     set_initiator_depth:     u8        = 200,    8, "InitiatorDepth";
        target_ack_delay,    set_target_ack_delay:    u8        = 208,    5, "TargetACKDelay";
        failover_accepted,   set_failover_accepted:   u8        = 213,    2, "FailoverAccepted";
        has_flow_control,    set_flow_control:        bool      = 215,    1, "EndToEndFlowControl";
        rnr_retry_count,     set_rnr_retry_count:     u8        = 216,    3, "RNRRetryCount";
        uses_srq,            set_uses_srq:            bool      = 219,    1, "SRQ";
        ca_guid,             set_ca_guid:             Guid      = 224,   64, "LocalCAGUID";
        private_data,        set_private_data:        [u8; 196] = 288, 1568, "PrivateData", hex;
    } reserved { 220, 4; }
}

attribute! {
    /// RTU: the requester has the reply, and the connection is open.
    pub struct ReadyToUse[232] as "RTU", id = 0x0014 in CmMessage {
        local_id,     set_local_id:     u32       =  0,   32, "LocalCommID", hex;
        remote_id,    set_remote_id:    u32       = 32,   32, "RemoteCommID", hex;
        private_data, set_private_data: [u8; 224] = 64, 1792, "PrivateData", hex;
    }
}

attribute! {
    /// DREQ: ends a connection.
    pub struct DisconnectRequest[232] as "DREQ", id = 0x0015 in CmMessage {
        local_id,     set_local_id:     u32       =  0,   32, "LocalCommID", hex;
        remote_id,    set_remote_id:    u32       = 32,   32, "RemoteCommID", hex;
        remote_qp,    set_remote_qp:    u32       = 64,   24, "RemoteQPN", hex;
        private_data, set_private_data: [u8; 220] = 96, 1760, "PrivateData", hex;
    } reserved { 88, 8; }
}

attribute! {
    /// DREP: confirms the end of a connection.
    pub struct DisconnectReply[232] as "DREP", id = 0x0016 in CmMessage {
        local_id,     set_local_id:     u32       =  0,   32, "LocalCommID", hex;
        remote_id,    set_remote_id:    u32       = 32,   32, "RemoteCommID", hex;
        private_data, set_private_data: [u8; 224] = 64, 1792, "PrivateData", hex;
    }
}
