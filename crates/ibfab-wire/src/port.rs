//! Node types, port numbers, VLs, SLs and MTUs.

codes! {
    /// The kind of a node: a channel adapter (CA, or HCA in a host), a switch or a router.
    pub enum NodeType, "a node type: CA, Switch or Router" {
        /// A channel adapter (CA): a host's (HCA) or a storage target's way into the fabric.
    #[doc(alias = "CA")]
        Ca = 1, "CA";
        /// Forwards by LID within a subnet.
        Switch = 2, "Switch";
        /// Forwards by GID between subnets.
        Router = 3, "Router";
    }
}

number! {
    /// A port's number on its node. Cables plug into ports 1 to 254.
    pub struct PortNum(u8), "a port number from 0 to 255"
}
decimal!(PortNum as u8);

impl PortNum {
    /// Port 0: a switch's own management port, which has the switch's LID and no cable.
    pub const MANAGEMENT: Self = Self(0);
    /// The highest number that a port can have.
    pub const MAX: Self = Self(254);
    /// In a forwarding table: no route, so drop the packet.
    pub const NONE: Self = Self(255);

    /// The number, for indexing a table.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

small_number! {
    /// A service level (SL): the traffic class that a packet keeps from end to end.
    #[doc(alias = "SL")]
    pub struct Sl(4 bits), "a service level from 0 to 15"
}

small_number! {
    /// A virtual lane (VL): one of a link's separately buffered channels.
    #[doc(alias = "VL")]
    pub struct Vl(4 bits), "a virtual lane from 0 to 15"
}

impl Vl {
    /// VL15, which carries subnet management without flow control. In an SL-to-VL table it
    /// means "drop".
    pub const MANAGEMENT: Self = Self(15);
}

codes! {
    /// A maximum transfer unit (MTU): the largest payload that a packet may carry.
    #[doc(alias = "MTU")]
    pub enum Mtu, "an MTU: 256, 512, 1024, 2048 or 4096" {
        /// 256 bytes.
        B256 = 1, "256";
        /// 512 bytes.
        B512 = 2, "512";
        /// 1024 bytes.
        B1024 = 3, "1024";
        /// 2048 bytes.
        B2048 = 4, "2048";
        /// 4096 bytes.
        B4096 = 5, "4096";
    }
}

impl Mtu {
    /// The MTU of exactly this many bytes, if there is one.
    pub fn from_bytes(bytes: u16) -> Option<Self> {
        Self::ALL.iter().copied().find(|mtu| mtu.bytes() == Some(bytes))
    }

    /// The size in bytes, unless the code is unknown.
    pub const fn bytes(self) -> Option<u16> {
        match self {
            Self::Unknown(_) => None,
            known => Some(128 << known.code()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    #[test]
    fn every_code_survives_text() {
        for code in 0..=u8::MAX {
            assert_eq!(Mtu::from_code(code).to_string().parse().map(Mtu::code), Ok(code));
        }
        assert_eq!(Mtu::from_bytes(2048), Some(Mtu::B2048));
    }
}
