//! The optional features of subnet administration.

flags! {
    /// The optional features that the SA claims in its ClassPortInfo. CapabilityMask2 starts at bit
    /// 16.
    pub struct SaCapabilities: u64 {
        /// It sends traps.
        TRAPS = 1 << 0;
        /// Notices can be read and written.
        GET_SET_NOTICE = 1 << 1;
        /// It has the optional records, such as those of forwarding tables.
        OPTIONAL_RECORDS = 1 << 8;
        /// It manages multicast groups.
        MULTICAST = 1 << 9;
        /// It answers MultiPathRecord.
        MULTIPATH = 1 << 10;
        /// It reinitialises nodes.
        REINIT = 1 << 11;
        /// A MultiPathRecord may name nodes and systems.
        GID_SCOPED_MULTIPATH = 1 << 12;
        /// It can find the ports that have certain capabilities.
        CAPABILITY_MASK_MATCH = 1 << 13;
        /// It has records of speed and width pairs.
        LINK_SPEED_WIDTH_PAIRS = 1 << 14;
        /// It reports paths that fail or change.
        UNPATH_REPATH = 1 << 16;
        /// It honours a path query's ServiceID and QoSClass.
        QOS = 1 << 17;
        /// A path's P_Key shows the membership of the reverse path.
        REVERSE_PATH_P_KEY = 1 << 18;
        /// Its SwitchInfoRecord has `MulticastFDBTop`.
        MULTICAST_FDB_TOP = 1 << 19;
        /// It has records of HierarchyInfo.
        HIERARCHY_INFO = 1 << 20;
        /// It gives out alias GUIDs.
        ALIAS_GUIDS = 1 << 21;
        /// Its PortInfoRecord has all 64 bytes of PortInfo.
        FULL_PORT_INFO_RECORD = 1 << 22;
        /// It knows the extended speeds.
        EXTENDED_SPEEDS = 1 << 23;
        /// A service may have a multicast GID.
        MULTICAST_SERVICES = 1 << 24;
        /// It has records of CableInfo.
        CABLE_INFO_RECORD = 1 << 25;
        /// It can find ports by their second capability mask.
        CAPABILITY_MASK2_MATCH = 1 << 26;
        /// It has records of PortInfoExtended.
        PORT_INFO_EXTENDED_RECORD = 1 << 27;
        /// A port may join as a send-only full member.
        SEND_ONLY_FULL_MEMBER = 1 << 28;
        /// It knows links of two lanes.
        LINK_WIDTH_2X = 1 << 29;
        /// It knows HDR.
        LINK_SPEED_HDR = 1 << 31;
        /// It knows NDR.
        LINK_SPEED_NDR = 1 << 33;
    }
}
class_capabilities!(SaCapabilities);
