//! The SA's records of nodes, ports, links and SMs.

use super::SaAttribute;
use crate::smp::{
    BaseSpeeds, CapabilityMask, CapabilityMask2, DataVls, ExtSpeeds, LinkWidths, NodeDescription,
    NodeInfo, PhysicalState, PortInfo, PortState, Priority, SmInfo, SmState, SwitchInfo,
};
use crate::{GidPrefix, Guid, Lid, Lmc, MKey, Mtu, NodeType, PortNum, Sl, SmKey, Text};

attribute! {
    /// A node as seen from one of its end ports.
    pub struct NodeRecord[108], id = 0x0011 in SaAttribute {
        lid,         set_lid:         Lid             =   0,  16, "LID";
        node_info,   set_node_info:   NodeInfo        =  32, 320, "NodeInfo";
        description, set_description: NodeDescription = 352, 512, "NodeDescription";
    } reserved { 16, 16; }
}

components! {
    NodeRecord {
        LID:               Lid      =  0, "LID";
        BASE_VERSION:      u8       =  2, "BaseVersion";
        CLASS_VERSION:     u8       =  3, "ClassVersion";
        NODE_TYPE:         NodeType =  4, "NodeType";
        NUM_PORTS:         u8       =  5, "NumPorts";
        SYSTEM_IMAGE_GUID: Guid     =  6, "SystemImageGUID";
        NODE_GUID:         Guid     =  7, "NodeGUID";
        PORT_GUID:         Guid     =  8, "PortGUID";
        PARTITION_CAP:     u16      =  9, "PartitionCap";
        DEVICE_ID:         u16      = 10, "DeviceID";
        REVISION:          u32      = 11, "Revision";
        LOCAL_PORT_NUM:    PortNum  = 12, "LocalPortNum";
        VENDOR_ID:         u32      = 13, "VendorID";
        DESCRIPTION:       Text<64> = 14, "NodeString";
    }
}

attribute! {
    /// A port's PortInfo.
    pub struct PortInfoRecord[68], id = 0x0012 in SaAttribute {
        /// For a switch's port it is the LID of port 0.
        lid,       set_lid:       Lid      =  0,  16, "EndportLID";
        port,      set_port:      PortNum  = 16,   8, "PortNum";
        /// In a query, [`Self::KNOWS_EXTENDED_SPEEDS`] is its only flag.
        options,   set_options:   u8       = 24,   8, "Options", hex;
        port_info, set_port_info: PortInfo = 32, 512, "PortInfo";
    }
}

impl PortInfoRecord {
    /// The option by which a requester says that it understands extended speeds.
    pub const KNOWS_EXTENDED_SPEEDS: u8 = 0x80;
    /// The modifier bit that asks for ports with at least the query's capabilities, in each mask.
    pub const MATCH_CAPABILITY_MASK: u32 = 1 << 31;
}

components! {
    PortInfoRecord {
        LID:                      Lid             =  0, "EndportLID";
        PORT:                     PortNum         =  1, "PortNum";
        OPTIONS:                  u8              =  2, "Options", ignored;
        M_KEY:                    MKey            =  3, "M_Key";
        GID_PREFIX:               GidPrefix       =  4, "GidPrefix";
        BASE_LID:                 Lid             =  5, "LID";
        MASTER_SM_LID:            Lid             =  6, "MasterSMLID";
        CAPABILITY_MASK:          CapabilityMask  =  7, "CapabilityMask";
        DIAG_CODE:                u16             =  8, "DiagCode";
        M_KEY_LEASE_PERIOD:       u16             =  9, "M_KeyLeasePeriod";
        LOCAL_PORT_NUM:           PortNum         = 10, "LocalPortNum";
        LINK_WIDTH_ENABLED:       LinkWidths      = 11, "LinkWidthEnabled";
        LINK_WIDTH_SUPPORTED:     LinkWidths      = 12, "LinkWidthSupported";
        LINK_WIDTH_ACTIVE:        LinkWidths      = 13, "LinkWidthActive";
        LINK_SPEED_SUPPORTED:     BaseSpeeds      = 14, "LinkSpeedSupported";
        STATE:                    PortState       = 15, "PortState";
        PHYSICAL_STATE:           PhysicalState   = 16, "PortPhysicalState";
        LINK_DOWN_DEFAULT_STATE:  PhysicalState   = 17, "LinkDownDefaultState";
        M_KEY_PROTECT_BITS:       u8              = 18, "M_KeyProtectBits";
        LMC:                      Lmc             = 20, "LMC";
        LINK_SPEED_ACTIVE:        BaseSpeeds      = 21, "LinkSpeedActive";
        LINK_SPEED_ENABLED:       BaseSpeeds      = 22, "LinkSpeedEnabled";
        NEIGHBOR_MTU:             Mtu             = 23, "NeighborMTU";
        MASTER_SM_SL:             Sl              = 24, "MasterSMSL";
        VL_CAP:                   DataVls         = 25, "VLCap";
        INIT_TYPE:                u8              = 26, "InitType";
        VL_HIGH_LIMIT:            u8              = 27, "VLHighLimit";
        VL_ARBITRATION_HIGH_CAP:  u8              = 28, "VLArbitrationHighCap";
        VL_ARBITRATION_LOW_CAP:   u8              = 29, "VLArbitrationLowCap";
        INIT_TYPE_REPLY:          u8              = 30, "InitTypeReply";
        MTU_CAP:                  Mtu             = 31, "MTUCap";
        VL_STALL_COUNT:           u8              = 32, "VLStallCount";
        HOQ_LIFE:                 u8              = 33, "HOQLife";
        OPERATIONAL_VLS:          DataVls         = 34, "OperationalVLs";
        ENFORCES_INBOUND:         bool            = 35, "PartitionEnforcementInbound";
        ENFORCES_OUTBOUND:        bool            = 36, "PartitionEnforcementOutbound";
        FILTERS_RAW_INBOUND:      bool            = 37, "FilterRawInbound";
        FILTERS_RAW_OUTBOUND:     bool            = 38, "FilterRawOutbound";
        M_KEY_VIOLATIONS:         u16             = 39, "M_KeyViolations";
        P_KEY_VIOLATIONS:         u16             = 40, "P_KeyViolations";
        Q_KEY_VIOLATIONS:         u16             = 41, "Q_KeyViolations";
        GUID_CAP:                 u8              = 42, "GUIDCap";
        CLIENT_REREGISTER:        bool            = 43, "ClientReregister";
        SUBNET_TIMEOUT:           u8              = 45, "SubnetTimeOut";
        RESP_TIME_VALUE:          u8              = 47, "RespTimeValue";
        LOCAL_PHY_ERRORS:         u8              = 48, "LocalPhyErrors";
        OVERRUN_ERRORS:           u8              = 49, "OverrunErrors";
        MAX_CREDIT_HINT:          u16             = 50, "MaxCreditHint";
        LINK_ROUND_TRIP_LATENCY:  u32             = 52, "LinkRoundTripLatency";
        CAPABILITY_MASK2:         CapabilityMask2 = 53, "CapabilityMask2";
        LINK_SPEED_EXT_ACTIVE:    ExtSpeeds       = 54, "LinkSpeedExtActive";
        LINK_SPEED_EXT_SUPPORTED: ExtSpeeds       = 55, "LinkSpeedExtSupported";
        LINK_SPEED_EXT_ENABLED:   ExtSpeeds       = 57, "LinkSpeedExtEnabled";
    }
}

attribute! {
    /// A switch's SwitchInfo.
    pub struct SwitchInfoRecord[24], id = 0x0014 in SaAttribute {
        lid,         set_lid:         Lid        =  0,  16, "LID";
        switch_info, set_switch_info: SwitchInfo = 32, 160, "SwitchInfo";
    } reserved { 16, 16; }
}

components! {
    SwitchInfoRecord {
        LID: Lid = 0, "LID";
    }
}

attribute! {
    /// One direction of a link: the LID and port number at each end.
    pub struct LinkRecord[8], id = 0x0020 in SaAttribute {
        source_lid,       set_source_lid:       Lid     =  0, 16, "FromLID";
        source_port,      set_source_port:      PortNum = 16,  8, "FromPort";
        destination_port, set_destination_port: PortNum = 24,  8, "ToPort";
        destination_lid,  set_destination_lid:  Lid     = 32, 16, "ToLID";
    } reserved { 48, 16; }
}

components! {
    LinkRecord {
        SOURCE_LID:       Lid     = 0, "FromLID";
        SOURCE_PORT:      PortNum = 1, "FromPort";
        DESTINATION_PORT: PortNum = 2, "ToPort";
        DESTINATION_LID:  Lid     = 3, "ToLID";
    }
}

attribute! {
    /// SMInfoRecord: the SMInfo of one subnet manager (SM).
    pub struct SmInfoRecord[28] as "SMInfoRecord", id = 0x0018 in SaAttribute {
        lid,     set_lid:     Lid    =  0,  16, "LID";
        sm_info, set_sm_info: SmInfo = 32, 192, "SMInfo";
    } reserved { 16, 16; }
}

components! {
    SmInfoRecord {
        LID:       Lid      = 0, "LID";
        GUID:      Guid     = 2, "GUID";
        SM_KEY:    SmKey    = 3, "SM_Key";
        ACT_COUNT: u32      = 4, "ActCount";
        PRIORITY:  Priority = 5, "Priority";
        STATE:     SmState  = 6, "SMState";
    }
}
