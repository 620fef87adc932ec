//! The list of standard attributes. An attribute that is named here can be queried by name, is
//! printed when a MAD is decoded, and has its getters and setters tested.

use super::Entry;
use crate::Attribute;
use crate::mad::{Class, ClassPortInfo};

pub(super) const fn entry<A: Attribute>(class: Class) -> Entry {
    let (id, name, len, fields) = (A::ID, A::NAME, size_of::<A>(), A::FIELDS);
    Entry { class, oui: 0, id, name, aliases: A::ALIASES, len, fields, rules: &[] }
}

macro_rules! entries {
    ($($class:ident in $module:ident {
        $($attribute:ident),+ $(; records: $($record:ident),+)?
    })+) => {
        pub(super) static BY_CLASS: &[&[Entry]] = &[$({
            use crate::$module::*;
            &[
                $(entry::<$attribute>(Class::$class),)+
                $($(Entry { rules: $record::RULES, ..entry::<$record>(Class::$class) },)+)?
            ]
        }),+];

        /// The property test of each attribute.
        #[cfg(test)]
        pub(super) static ROUND_TRIPS: &[&[fn()]] = &[$({
            use crate::layout::round_trips::check;
            use crate::$module::*;
            &[$(check::<$attribute>,)+ $($(check::<$record>,)+)?]
        }),+];
    };
}

entries! {
    SubnetLidRouted in smp {
        Notice, NodeDescription, NodeInfo, SwitchInfo, GuidInfo, PortInfo, PKeyTable, SlToVlTable,
        VlArbitrationTable, LinearForwardingTable, RandomForwardingTable, MulticastForwardingTable,
        SmInfo, VendorDiag, LedInfo, PortInfoExtended, ExtendedPortInfo
    }
    SubnetAdministration in sa {
        ClassPortInfo, NoticeReport, InformInfo;
        records: NodeRecord, PortInfoRecord, SlToVlRecord, SwitchInfoRecord, LftRecord, MftRecord,
        SmInfoRecord, LinkRecord, GuidInfoRecord, ServiceRecord, PKeyTableRecord, PathRecord,
        VlArbitrationRecord, McMemberRecord, MultiPathRecord, InformInfoRecord
    }
    Performance in perf {
        ClassPortInfo, PortSamplesControl, PortSamplesResult, PortCounters, PortRcvErrorDetails,
        PortXmitDiscardDetails, PortOpRcvCounters, PortFlowCtlCounters, PortVlOpPackets,
        PortVlOpData, PortVlXmitFlowCtlUpdateErrors, PortVlXmitWaitCounters, PortCountersExtended,
        PortExtendedSpeedsCounters, PortRsFecCounters, SwPortVlCongestion, PortRcvConCtrl,
        PortSlRcvFecn, PortSlRcvBecn, PortXmitConCtrl, PortVlXmitTimeCong, PortXmitDataSl,
        PortRcvDataSl
    }
    CongestionControl in cc {
        ClassPortInfo, CongestionInfo, CongestionKeyInfo, SwitchCongestionLog, CaCongestionLog,
        SwitchCongestionSetting, SwitchPortCongestionSetting, CaCongestionSetting,
        CongestionControlTable, TimeStamp
    }
    Communication in cm {
        ClassPortInfo, ConnectRequest, MessageReceipt, ConnectReject, ConnectReply, ReadyToUse,
        DisconnectRequest, DisconnectReply, ServiceIdRequest, ServiceIdReply, LoadAlternatePath,
        AlternatePathResponse
    }
}
