//! The ICRC, the VCRC and the LPCRC. Each is sent low byte first.

use crc::{Algorithm, Crc, Table};

use super::{Bth, Grh, Lrh};
use crate::Vl;

pub(crate) const ICRC_LEN: usize = 4;
pub(super) const VCRC_LEN: usize = 2;

static LINK_CRC: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&Algorithm {
    width: 16,
    poly: 0x100b,
    init: 0xffff,
    refin: true,
    refout: true,
    xorout: 0xffff,
    check: 0x0a3d,
    residue: 0x556f,
});

/// The CRC that each hop renews: the VCRC of a packet, or the LPCRC of a flow-control packet.
pub(super) fn link_crc(covered: &[u8]) -> [u8; VCRC_LEN] {
    LINK_CRC.checksum(covered).to_le_bytes()
}

/// The invariant CRC, which goes from end to end. What a hop may change counts as all ones.
pub(crate) struct Icrc(crc32fast::Hasher);

impl Icrc {
    /// Starts on a packet that stays in its subnet, where only the VL changes.
    pub(super) fn local(mut lrh: Lrh) -> Self {
        Self(crc32fast::Hasher::new()).cover(lrh.set_vl(Vl::MAX).as_bytes())
    }

    /// Starts on a packet that may be routed, so that nothing of its link header lasts.
    pub(crate) fn routed() -> Self {
        Self(crc32fast::Hasher::new()).cover(&[0xff; Lrh::LEN])
    }

    /// Covers a global route header, or an IPv6 header.
    pub(crate) fn cover_grh(self, mut grh: Grh) -> Self {
        self.cover(
            grh.set_tclass(u8::MAX).set_flow_label(u32::MAX).set_hop_limit(u8::MAX).as_bytes(),
        )
    }

    pub(crate) fn cover(mut self, bytes: &[u8]) -> Self {
        self.0.update(bytes);
        self
    }

    /// Covers a body, which must start with a whole base transport header.
    pub(crate) fn finish(self, body: &[u8]) -> [u8; ICRC_LEN] {
        const CONGESTION_BYTE: usize = 4;
        let (bth, rest) = body.split_first_chunk::<{ Bth::LEN }>().expect("a body has a BTH");
        let mut bth = *bth;
        bth[CONGESTION_BYTE] = 0xff;
        self.cover(&bth).cover(rest).0.finalize().to_le_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_link_crc_has_its_stated_check_value_and_residue() {
        let (algorithm, check) = (LINK_CRC.algorithm, link_crc(b"123456789"));
        assert_eq!(u16::from_le_bytes(check), algorithm.check);
        let with_crc = [b"123456789".as_slice(), &check].concat();
        assert_eq!(u16::from_le_bytes(link_crc(&with_crc)) ^ algorithm.xorout, algorithm.residue);
    }
}
