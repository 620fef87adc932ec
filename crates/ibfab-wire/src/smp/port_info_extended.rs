//! The attributes that extend PortInfo with forward error correction and with Mellanox's FDR10.

use super::link::link_set;
use super::{NodeInfo, SmpAttribute};
use crate::{LinkRate, LinkSpeed};

attribute! {
    /// A port's forward error correction (FEC). The modifier is the port's number.
    pub struct PortInfoExtended[64], id = 0x0033 in SmpAttribute {
        /// If bit 0 is set, the other fields count.
        capability_mask,   set_capability_mask:   u32 =   0, 32, "CapabilityMask", hex;
        /// It is 0 for none, 1 for Fire code, 2 for Reed-Solomon and 3 for its low-latency form.
        fec_mode_active,   set_fec_mode_active:   u16 =  32, 16, "FECModeActive";
        fdr_fec_supported, set_fdr_fec_supported: u16 =  48, 16, "FDRFECModeSupported", hex;
        fdr_fec_enabled,   set_fdr_fec_enabled:   u16 =  64, 16, "FDRFECModeEnabled", hex;
        edr_fec_supported, set_edr_fec_supported: u16 =  80, 16, "EDRFECModeSupported", hex;
        edr_fec_enabled,   set_edr_fec_enabled:   u16 =  96, 16, "EDRFECModeEnabled", hex;
        hdr_fec_supported, set_hdr_fec_supported: u16 = 112, 16, "HDRFECModeSupported", hex;
        hdr_fec_enabled,   set_hdr_fec_enabled:   u16 = 128, 16, "HDRFECModeEnabled", hex;
        ndr_fec_supported, set_ndr_fec_supported: u16 = 144, 16, "NDRFECModeSupported", hex;
        ndr_fec_enabled,   set_ndr_fec_enabled:   u16 = 160, 16, "NDRFECModeEnabled", hex;
    } reserved { 176, 336; }
}

link_set! {
    /// A set of the speeds that only [`ExtendedPortInfo`] reports.
    pub struct VendorSpeeds of LinkSpeed {
        FDR10 = 0x1, Fdr10;
    }
}

attribute! {
    /// MlnxExtPortInfo: Mellanox's attribute for FDR10, as far as it is public. The modifier is the
    /// port's number.
    pub struct ExtendedPortInfo[64] as "MlnxExtPortInfo", id = 0xff90 in SmpAttribute {
        state_change_enable,  set_state_change_enable:  u8           =  24, 8, "StateChangeEnable", hex;
        link_speed_supported, set_link_speed_supported: VendorSpeeds =  56, 8, "LinkSpeedSupported";
        link_speed_enabled,   set_link_speed_enabled:   VendorSpeeds =  88, 8, "LinkSpeedEnabled";
        link_speed_active,    set_link_speed_active:    VendorSpeeds = 120, 8, "LinkSpeedActive";
    } reserved { 0, 24; 32, 24; 64, 24; 96, 24; 128, 384; }
}

impl ExtendedPortInfo {
    /// Whether the stock tools would ask this node for the attribute. Others may not answer.
    pub fn is_known_to(node: &NodeInfo) -> bool {
        const BULL: u32 = 0x119f;
        let device = node.device_id();
        let is_switch =
            matches!(device, 0xc738..=0xc73b | 0xc839 | 0xcb20 | 0xcf08 | 0xcf09 | 0xd2f0);
        let is_adapter = matches!(device, 0x1003..=0x101b | 0xa2d2);
        // Bull sells the same chips under its own IDs, which all start with 0x1b.
        is_switch || is_adapter || (node.vendor_id() == BULL && device >> 8 == 0x1b)
    }

    /// Whether the switch's SHARP aggregation node has been turned on.
    pub fn enables_aggregation(&self) -> bool {
        self.as_bytes()[0] & 0x40 != 0
    }

    /// Whether a link that PortInfo reports at `rate` could really be running at FDR10.
    pub fn could_refine(rate: LinkRate) -> bool {
        rate.speed == LinkSpeed::Qdr
    }

    /// The true rate of a link that PortInfo reports at `rate`.
    pub fn refine(&self, rate: LinkRate) -> LinkRate {
        match self.link_speed_active().best() {
            Some(speed) if Self::could_refine(rate) => LinkRate { speed, ..rate },
            _ => rate,
        }
    }
}
