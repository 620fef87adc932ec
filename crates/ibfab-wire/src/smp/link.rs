//! How PortInfo encodes a link's states, widths, speeds and VLs.

use crate::{LinkSpeed, LinkWidth};

codes! {
    /// A port's logical state, which says whether it may carry data. The SM moves a port from Init
    /// to Armed to Active.
    pub enum PortState, "a port state: Down, Init, Armed or Active" {
        /// In a Set: stay as you are.
        NoChange = 0, "NoChange";
        /// There is no link. In a Set: train the link again.
        Down = 1, "Down";
        /// The link carries SMPs only.
        Init = 2, "Init";
        /// The port is configured, and receives data but sends none.
        Armed = 3, "Armed";
        /// The port carries data.
        Active = 4, "Active";
        /// The port was active, and its link is recovering from errors.
        ActiveDefer = 5, "ActiveDefer";
    }
}

impl PortState {
    /// Whether there is a link that SMPs can cross.
    pub const fn has_link(self) -> bool {
        matches!(self, Self::Init | Self::Armed | Self::Active | Self::ActiveDefer)
    }
}

codes! {
    /// What a port's physical layer is doing.
    pub enum PhysicalState, "a physical state such as Polling, Disabled or LinkUp" {
        /// In a Set: stay as you are.
        NoChange = 0, "NoChange";
        /// Waits for the other end to call.
        Sleep = 1, "Sleep";
        /// Calls for another end.
        Polling = 2, "Polling";
        /// Is switched off.
        Disabled = 3, "Disabled";
        /// Is agreeing on a width and a speed.
        Training = 4, "PortConfigurationTraining";
        /// Has a link.
        LinkUp = 5, "LinkUp";
        /// Is retraining after errors.
        LinkErrorRecovery = 6, "LinkErrorRecovery";
        /// Sends test patterns.
        PhyTest = 7, "PhyTest";
    }
}

codes! {
    /// How many data VLs a port supports (VLCap) or uses (OperationalVLs), counting from VL0.
    pub enum DataVls, "a range of VLs: VL0, VL0-1, VL0-3, VL0-7 or VL0-14" {
        /// In a Set: stay as you are.
        NoChange = 0, "NoChange";
        /// VL0 alone.
        One = 1, "VL0";
        /// VL0 and VL1.
        Two = 2, "VL0-1";
        /// VL0 to VL3.
        Four = 3, "VL0-3";
        /// VL0 to VL7.
        Eight = 4, "VL0-7";
        /// VL0 to VL14.
        Fifteen = 5, "VL0-14";
    }
}

impl DataVls {
    /// The number of VLs, unless the code names none.
    pub const fn count(self) -> Option<u8> {
        match self {
            Self::One => Some(1),
            Self::Two => Some(2),
            Self::Four => Some(4),
            Self::Eight => Some(8),
            Self::Fifteen => Some(15),
            Self::NoChange | Self::Unknown(_) => None,
        }
    }

    /// The largest range of no more than `count` VLs. Every port has VL0.
    pub const fn at_most(count: u8) -> Self {
        match count {
            0..2 => Self::One,
            2..4 => Self::Two,
            4..8 => Self::Four,
            8..15 => Self::Eight,
            15.. => Self::Fifteen,
        }
    }
}

/// A set of flags in which each flag stands for one width or speed, listed from least to most.
macro_rules! link_set {
    (
        $(#[$meta:meta])*
        pub struct $name:ident of $member:ident { $($flag:ident = $bit:literal, $value:ident;)+ }
    ) => {
        flags! {
            $(#[$meta])*
            pub struct $name: u8 { $(
                /// The bit of the width or speed of this name.
                $flag = $bit;
            )+ }
        }

        impl $name {
            /// In a Set of what is enabled: stay as you are.
            pub const NO_CHANGE: Self = Self::empty();

            const MEMBERS: &[(Self, $member)] = &[$((Self::$flag, $member::$value)),+];

            /// The set of `member` alone. It is empty if this field has no bit for it.
            pub fn only(member: $member) -> Self {
                Self::MEMBERS.iter().filter(|row| row.1 == member).map(|row| row.0).collect()
            }

            /// The set of everything up to and including `limit`.
            pub fn up_to(limit: $member) -> Self {
                Self::MEMBERS.iter().filter(|row| row.1 <= limit).map(|row| row.0).collect()
            }

            /// The members, least first.
            pub fn members(self) -> impl DoubleEndedIterator<Item = $member> + Clone {
                Self::MEMBERS.iter().filter(move |row| self.contains(row.0)).map(|row| row.1)
            }

            /// The greatest member.
            pub fn best(self) -> Option<$member> {
                self.members().next_back()
            }
        }
    };
}
pub(super) use link_set;

link_set! {
    /// A set of link widths.
    pub struct LinkWidths of LinkWidth {
        X1 = 0x01, X1;
        X2 = 0x10, X2;
        X4 = 0x02, X4;
        X8 = 0x04, X8;
        X12 = 0x08, X12;
    }
}

impl LinkWidths {
    /// In a Set: enable every width that the port supports.
    pub const ALL_SUPPORTED: Self = Self::from_bits_retain(255);
}

link_set! {
    /// A set of the speeds up to QDR.
    pub struct BaseSpeeds of LinkSpeed {
        SDR = 0x1, Sdr;
        DDR = 0x2, Ddr;
        QDR = 0x4, Qdr;
    }
}

impl BaseSpeeds {
    /// In a Set: enable every base speed that the port supports.
    pub const ALL_SUPPORTED: Self = Self::from_bits_retain(15);
}

link_set! {
    /// A set of the extended speeds, FDR to NDR.
    pub struct ExtSpeeds of LinkSpeed {
        FDR = 0x1, Fdr;
        EDR = 0x2, Edr;
        HDR = 0x4, Hdr;
        NDR = 0x8, Ndr;
    }
}

impl ExtSpeeds {
    /// Enables no extended speed. It is a code rather than a set, so test for it first.
    pub const DISABLED: Self = Self::from_bits_retain(30);
    /// In a Set: enable every extended speed that the port supports.
    pub const ALL_SUPPORTED: Self = Self::from_bits_retain(31);
}

link_set! {
    /// A set of the speeds above NDR.
    pub struct Ext2Speeds of LinkSpeed {
        XDR = 0x1, Xdr;
    }
}
