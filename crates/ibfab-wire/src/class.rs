//! Management classes. They are public in [`mad`](crate::mad), and defined apart from it because a
//! [`DecodeError`](crate::DecodeError) names one.

/// The size of the common MAD header, in bytes.
pub(crate) const COMMON_HEADER_LEN: usize = 24;

codes! {
    /// A management class (MgmtClass), which says which agent or manager a MAD is for.
    pub enum Class, "a management class such as SubnAdm or Perf" {
        /// Subnet management, routed by LID.
        SubnetLidRouted = 0x01, "Subn";
        /// Subnet administration (SA).
        SubnetAdministration = 0x03, "SubnAdm";
        /// Performance management: the port counters of the PMA.
        Performance = 0x04, "Perf";
        /// Baseboard management.
        Baseboard = 0x05, "BM";
        /// Device management, for I/O units.
        DeviceManagement = 0x06, "DevMgt";
        /// The connection manager.
        Communication = 0x07, "ComMgt";
        /// SNMP tunnelling.
        Snmp = 0x08, "SNMP";
        /// Device administration.
        DeviceAdministration = 0x10, "DevAdm";
        /// The boot information service.
        BootInformation = 0x12, "BIS";
        /// Congestion control.
        CongestionControl = 0x21, "CC";
        /// Subnet management, by directed route (DR).
        SubnetDirected = 0x81, "SubnDirected";
    }
}

impl Class {
    /// Whether MADs of this class are SMPs, which travel on VL15 from QP0 to QP0. The MADs of
    /// every other class are general management packets (GMPs).
    pub const fn is_subnet_management(self) -> bool {
        matches!(self, Self::SubnetLidRouted | Self::SubnetDirected)
    }

    /// Whether this is in the second vendor range, whose MADs name their vendor.
    pub const fn has_oui(self) -> bool {
        matches!(self.code(), 0x30..=0x4f)
    }

    /// Whether MADs of this class have an [`RmppHeader`](crate::mad::RmppHeader) after the common one.
    pub const fn has_rmpp(self) -> bool {
        use Class::*;
        matches!(
            self,
            SubnetAdministration | DeviceManagement | DeviceAdministration | BootInformation
        ) || self.has_oui()
    }

    /// How many bytes of headers come before the attribute.
    pub const fn header_len(self) -> usize {
        match self {
            Self::SubnetAdministration => 56,
            Self::Unknown(_) if self.has_oui() => 40,
            Self::Communication | Self::Unknown(_) => COMMON_HEADER_LEN,
            _ => 64,
        }
    }

    /// The queue pair that serves this class: QP0 for SMPs, and QP1 for GMPs.
    #[doc(alias("QP0", "QP1"))]
    pub const fn queue_pair(self) -> u32 {
        if self.is_subnet_management() { 0 } else { 1 }
    }

    /// The class version in use today.
    pub const fn version(self) -> u8 {
        match self {
            Self::SubnetAdministration | Self::Communication | Self::CongestionControl => 2,
            _ => 1,
        }
    }
}
