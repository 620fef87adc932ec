//! Global identifiers: GUIDs, subnet prefixes, and the GIDs made of both.

use core::fmt;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use core::str::FromStr;

use crate::text::{ParseError, parse_digits, strip_0x};

number! {
    /// A globally unique identifier (GUID) of a node, a port or a system.
    ///
    /// It is read in hex, with or without `0x`, in sysfs's form `0002:c903:00a1:b2c3`, and in
    /// `ip link`'s form `00:02:c9:03:00:a1:b2:c3`.
    pub struct Guid(u64), "a GUID of up to 16 hex digits, such as 0x0002c90300a1b2c3"
}
hexadecimal!(Guid);

impl Guid {
    /// What stands where no GUID is assigned.
    pub const ZERO: Self = Self(0);

    /// The GUID that RoCE makes of a MAC address: `fffe` in the middle, and the local bit flipped.
    pub const fn from_mac(mac: [u8; 6]) -> Self {
        let [first, second, third, fourth, fifth, sixth] = mac;
        Self(u64::from_be_bytes([first ^ 0x02, second, third, 0xff, 0xfe, fourth, fifth, sixth]))
    }

    /// The top 24 bits, which name the vendor that issued the GUID.
    pub const fn oui(self) -> u32 {
        (self.0 >> 40) as u32
    }
}

impl FromStr for Guid {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_64_bits(text).map(Self).ok_or(Self::EXPECTED)
    }
}

number! {
    /// The subnet prefix: the upper 64 bits of a GID, which name a subnet.
    pub struct GidPrefix(u64), "a subnet prefix of up to 16 hex digits, such as 0xfe80000000000000"
}
hexadecimal!(GidPrefix);

impl GidPrefix {
    /// `fe80::/64`, the prefix of a subnet that was given no other. No router forwards it.
    pub const LINK_LOCAL: Self = Self(0xfe80 << 48);
}

impl FromStr for GidPrefix {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_64_bits(text).map(Self).ok_or(Self::EXPECTED)
    }
}

/// Reads up to 16 hex digits, four groups of four, or eight groups of two.
fn parse_64_bits(text: &str) -> Option<u64> {
    let group_bits = match text.matches(':').count() {
        0 => return parse_digits(strip_0x(text).unwrap_or(text), 16),
        3 => 16,
        7 => 8,
        _ => return None,
    };
    text.split(':').try_fold(0, |value, group| {
        let group = parse_digits::<u64>(group, 16).filter(|group| group >> group_bits == 0)?;
        Some(value << group_bits | group)
    })
}

number! {
    /// A global identifier (GID): the address of a port, or of a multicast group (an MGID), across
    /// subnets.
    ///
    /// It prints as an IPv6 address. It is read as that, as an IPv4 address, as `0x` and 32 hex
    /// digits, and as the two halves `0xfe80000000000000 : 0x0002c90300a1b2c3`.
    pub struct Gid(u128), "a GID written like an IPv6 address, such as fe80::2:c903:a1:b2c3"
}
serde_as_text!(Gid);

impl Gid {
    /// What stands where no GID is given.
    pub const ZERO: Self = Self(0);

    /// The GID of the port with this GUID on the subnet with this prefix.
    pub const fn from_parts(prefix: GidPrefix, guid: Guid) -> Self {
        Self((prefix.0 as u128) << 64 | guid.0 as u128)
    }

    /// The GID that a port has before, and besides, the one with its subnet's prefix.
    pub const fn link_local(guid: Guid) -> Self {
        Self::from_parts(GidPrefix::LINK_LOCAL, guid)
    }

    /// The IPv4 address that a RoCE GID of the form `::ffff:192.0.2.1` stands for.
    pub const fn to_ipv4(self) -> Option<Ipv4Addr> {
        Ipv6Addr::from_bits(self.0).to_ipv4_mapped()
    }

    /// Reads a GID in wire order.
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(u128::from_be_bytes(bytes))
    }

    /// The GID in wire order.
    pub const fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }

    /// The upper half.
    pub const fn prefix(self) -> GidPrefix {
        GidPrefix((self.0 >> 64) as u64)
    }

    /// The lower half.
    pub const fn guid(self) -> Guid {
        Guid((self.0 & 0xffff_ffff_ffff_ffff) as u64)
    }

    /// Whether this names a multicast group.
    pub const fn is_multicast(self) -> bool {
        self.0 >> 120 == 0xff
    }
}

impl From<Ipv6Addr> for Gid {
    fn from(address: Ipv6Addr) -> Self {
        Self(address.to_bits())
    }
}

impl From<Ipv4Addr> for Gid {
    fn from(address: Ipv4Addr) -> Self {
        address.to_ipv6_mapped().into()
    }
}

impl From<IpAddr> for Gid {
    fn from(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => address.into(),
            IpAddr::V6(address) => address.into(),
        }
    }
}

impl From<Gid> for Ipv6Addr {
    fn from(gid: Gid) -> Self {
        Self::from_bits(gid.0)
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ipv6Addr::from(*self).fmt(f)
    }
}

impl FromStr for Gid {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let Some(digits) = strip_0x(text) else {
            return text.parse::<IpAddr>().map(Self::from).map_err(|_| Self::EXPECTED);
        };
        let halves = match digits.split_once(':') {
            Some((prefix, guid)) => Some((prefix.trim_end(), guid.trim_start())),
            None => digits.split_at_checked(16).filter(|_| digits.len() == 32),
        };
        halves
            .and_then(|(prefix, guid)| {
                Some(Self::from_parts(prefix.parse().ok()?, guid.parse().ok()?))
            })
            .ok_or(Self::EXPECTED)
    }
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    #[test]
    fn a_guid_is_read_in_every_usual_form() {
        for text in [
            "0x0002c90300a1b2c3",
            "2C90300A1B2C3",
            "0002:c903:00a1:b2c3",
            "00:02:c9:03:00:a1:b2:c3",
        ] {
            assert_eq!(text.parse::<Guid>().unwrap().to_string(), "0x0002c90300a1b2c3");
        }
        for text in ["", "0x", "1:2:3", "1:2:3:4:5", "1:2:3:10000", "10002c90300a1b2c3"] {
            assert!(text.parse::<Guid>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn a_gid_is_read_in_every_usual_form() {
        for text in [
            "fe80:0000:0000:0000:0002:c903:00a1:b2c3",
            "0xfe800000000000000002c90300a1b2c3",
            "0xfe80000000000000 : 0x0002c90300a1b2c3",
            "0xfe80000000000000:0x0002c90300a1b2c3",
        ] {
            assert_eq!(text.parse::<Gid>().unwrap().to_string(), "fe80::2:c903:a1:b2c3");
        }
        assert!("0xfe80".parse::<Gid>().is_err());
    }

    #[test]
    fn roce_gids_come_from_macs_and_ipv4_addresses() {
        let gid = Gid::link_local(Guid::from_mac([0x52, 0x54, 0, 0x12, 0x34, 0x56]));
        assert_eq!((gid.to_string().as_str(), gid.to_ipv4()), ("fe80::5054:ff:fe12:3456", None));

        let mapped: Gid = "0000:0000:0000:0000:0000:ffff:c000:0201".parse().unwrap();
        assert_eq!(mapped.to_ipv4(), Some(Ipv4Addr::new(192, 0, 2, 1)));
        assert_eq!("192.0.2.1".parse(), Ok(mapped));
    }

    #[test]
    fn a_gid_is_a_prefix_and_a_guid() {
        let gid: Gid = "fe80::2:c903:a1:b2c3".parse().unwrap();
        assert_eq!((gid.prefix(), gid.guid()), (GidPrefix::LINK_LOCAL, Guid(0x2_c903_00a1_b2c3)));
        assert_eq!(Gid::from_parts(gid.prefix(), gid.guid()), gid);
    }
}
