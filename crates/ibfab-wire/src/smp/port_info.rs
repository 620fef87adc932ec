//! PortInfo: a port's addresses, link and limits, and the rules for reading and writing them.

use super::{
    BaseSpeeds, Capabilities, CapabilityMask, CapabilityMask2, DataVls, Ext2Speeds, ExtSpeeds,
    LinkWidths, PhysicalState, PortState, SmpAttribute,
};
use crate::{GidPrefix, Lid, LinkRate, LinkSpeed, Lmc, MKey, Mtu, PortNum, Sl};

attribute! {
    /// A port's addresses, link and limits.
    ///
    /// A Set writes every field, so start from a fresh Get and [`Self::for_set`]. On a switch,
    /// the key, the addresses and the capability masks count on port 0 only.
    pub struct PortInfo[64], id = 0x0015 in SmpAttribute {
        m_key,                     set_m_key:                     MKey            =   0, 64, "M_Key";
        gid_prefix,                set_gid_prefix:                GidPrefix       =  64, 64, "GidPrefix";
        lid,                       set_lid:                       Lid             = 128, 16, "LID";
        master_sm_lid,             set_master_sm_lid:             Lid             = 144, 16, "MasterSMLID";
        capability_mask,           set_capability_mask:           CapabilityMask  = 160, 32, "CapabilityMask";
        diag_code,                 set_diag_code:                 u16             = 192, 16, "DiagCode", hex;
        /// It is in seconds, and 0 means for ever.
        m_key_lease_period,        set_m_key_lease_period:        u16             = 208, 16, "M_KeyLeasePeriod";
        /// It is the port by which the request arrived, which need not be the one described.
        local_port_num,            set_local_port_num:            PortNum         = 224,  8, "LocalPortNum";
        link_width_enabled,        set_link_width_enabled:        LinkWidths      = 232,  8, "LinkWidthEnabled";
        link_width_supported,      set_link_width_supported:      LinkWidths      = 240,  8, "LinkWidthSupported";
        link_width_active,         set_link_width_active:         LinkWidths      = 248,  8, "LinkWidthActive";
        link_speed_supported,      set_link_speed_supported:      BaseSpeeds      = 256,  4, "LinkSpeedSupported";
        state,                     set_state:                     PortState       = 260,  4, "PortState";
        physical_state,            set_physical_state:            PhysicalState   = 264,  4, "PortPhysicalState";
        link_down_default_state,   set_link_down_default_state:   PhysicalState   = 268,  4, "LinkDownDefaultState";
        /// Without the key, a Get succeeds at 0, reads the key as zero at 1, and fails at 2 or 3.
        m_key_protect_bits,        set_m_key_protect_bits:        u8              = 272,  2, "M_KeyProtectBits";
        lmc,                       set_lmc:                       Lmc             = 277,  3, "LMC";
        /// An extended speed overrides it, so prefer [`Self::active_rate`].
        link_speed_active,         set_link_speed_active:         BaseSpeeds      = 280,  4, "LinkSpeedActive";
        link_speed_enabled,        set_link_speed_enabled:        BaseSpeeds      = 284,  4, "LinkSpeedEnabled";
        /// Both ends of a link need the smaller of their two `MTUCap`s.
        neighbor_mtu,              set_neighbor_mtu:              Mtu             = 288,  4, "NeighborMTU";
        master_sm_sl,              set_master_sm_sl:              Sl              = 292,  4, "MasterSMSL";
        vl_cap,                    set_vl_cap:                    DataVls         = 296,  4, "VLCap";
        init_type,                 set_init_type:                 u8              = 300,  4, "InitType", hex;
        /// High-priority VLs may send this many 4 KiB before a low one has a turn; 255 is no limit.
        vl_high_limit,             set_vl_high_limit:             u8              = 304,  8, "VLHighLimit";
        vl_arbitration_high_cap,   set_vl_arbitration_high_cap:   u8              = 312,  8, "VLArbitrationHighCap";
        vl_arbitration_low_cap,    set_vl_arbitration_low_cap:    u8              = 320,  8, "VLArbitrationLowCap";
        init_type_reply,           set_init_type_reply:           u8              = 328,  4, "InitTypeReply", hex;
        mtu_cap,                   set_mtu_cap:                   Mtu             = 332,  4, "MTUCap";
        vl_stall_count,            set_vl_stall_count:            u8              = 336,  3, "VLStallCount";
        /// A packet may wait at the head of a queue for [this long](crate::mad::duration_of).
        hoq_life,                  set_hoq_life:                  u8              = 339,  5, "HOQLife";
        /// Both ends of a link need the same, within both `VLCap`s.
        operational_vls,           set_operational_vls:           DataVls         = 344,  4, "OperationalVLs";
        enforces_inbound,          set_enforces_inbound:          bool            = 348,  1, "PartitionEnforcementInbound";
        enforces_outbound,         set_enforces_outbound:         bool            = 349,  1, "PartitionEnforcementOutbound";
        filters_raw_inbound,       set_filters_raw_inbound:       bool            = 350,  1, "FilterRawInbound";
        filters_raw_outbound,      set_filters_raw_outbound:      bool            = 351,  1, "FilterRawOutbound";
        m_key_violations,          set_m_key_violations:          u16             = 352, 16, "M_KeyViolations";
        p_key_violations,          set_p_key_violations:          u16             = 368, 16, "P_KeyViolations";
        q_key_violations,          set_q_key_violations:          u16             = 384, 16, "Q_KeyViolations";
        guid_cap,                  set_guid_cap:                  u8              = 400,  8, "GUIDCap";
        /// Writing `true` asks the host to join its groups and subscribe again.
        client_reregister,         set_client_reregister:         bool            = 408,  1, "ClientReregister";
        multicast_trap_suppression, set_multicast_trap_suppression: u8            = 409,  2, "MulticastPKeyTrapSuppressionEnabled";
        /// A packet may take [this long](crate::mad::duration_of) to cross the subnet.
        subnet_timeout,            set_subnet_timeout:            u8              = 411,  5, "SubnetTimeOut";
        resp_time_value,           set_resp_time_value:           u8              = 419,  5, "RespTimeValue";
        /// It is the threshold for trap 129.
        local_phy_errors,          set_local_phy_errors:          u8              = 424,  4, "LocalPhyErrors";
        /// It is the threshold for trap 130.
        overrun_errors,            set_overrun_errors:            u8              = 428,  4, "OverrunErrors";
        max_credit_hint,           set_max_credit_hint:           u16             = 432, 16, "MaxCreditHint";
        link_speed_ext2_active,    set_link_speed_ext2_active:    Ext2Speeds      = 449,  2, "LinkSpeedExtActive2";
        link_speed_ext2_supported, set_link_speed_ext2_supported: Ext2Speeds      = 451,  2, "LinkSpeedExtSupported2";
        link_speed_ext2_enabled,   set_link_speed_ext2_enabled:   Ext2Speeds      = 453,  3, "LinkSpeedExtEnabled2";
        link_round_trip_latency,   set_link_round_trip_latency:   u32             = 456, 24, "LinkRoundTripLatency";
        capability_mask2,          set_capability_mask2:          CapabilityMask2 = 480, 16, "CapabilityMask2";
        link_speed_ext_active,     set_link_speed_ext_active:     ExtSpeeds       = 496,  4, "LinkSpeedExtActive";
        link_speed_ext_supported,  set_link_speed_ext_supported:  ExtSpeeds       = 500,  4, "LinkSpeedExtSupported";
        link_speed_ext_enabled,    set_link_speed_ext_enabled:    ExtSpeeds       = 507,  5, "LinkSpeedExtEnabled";
    } reserved { 274, 3; 416, 3; 448, 1; 504, 3; }
}

impl PortInfo {
    /// The modifier bit by which a requester says that it understands extended speeds.
    const EXTENDED_SPEEDS_MODIFIER: u32 = 1 << 31;

    /// The attribute modifier for `port` of a node with these capabilities.
    ///
    /// A port with extended speeds hides them unless the modifier asks. So a first Get, made with
    /// `Capabilities::default()`, must be repeated if its answer has that capability.
    pub const fn modifier(port: PortNum, capabilities: Capabilities) -> u32 {
        let asks = capabilities.has_extended_speeds();
        port.get() as u32 | if asks { Self::EXTENDED_SPEEDS_MODIFIER } else { 0 }
    }

    /// The port that a modifier names, and whether it asks for extended speeds.
    pub const fn parse_modifier(modifier: u32) -> (PortNum, bool) {
        (PortNum::new(modifier.to_be_bytes()[3]), modifier & Self::EXTENDED_SPEEDS_MODIFIER != 0)
    }

    /// A copy to start a Set from, which disturbs neither the link nor the host.
    ///
    /// States and enabled widths and speeds say "no change", and a link that goes down will poll.
    /// `OperationalVLs` is repeated as read, because ibsim stores its "no change" as a value.
    #[must_use]
    pub fn for_set(mut self) -> Self {
        *self
            .set_state(PortState::NoChange)
            .set_physical_state(PhysicalState::NoChange)
            .set_link_down_default_state(PhysicalState::Polling)
            .set_link_width_enabled(LinkWidths::NO_CHANGE)
            .set_link_speed_enabled(BaseSpeeds::NO_CHANGE)
            .set_link_speed_ext_enabled(ExtSpeeds::NO_CHANGE)
            .set_link_speed_ext2_enabled(Ext2Speeds::NO_CHANGE)
            .set_client_reregister(false)
    }

    /// Both capability masks, as far as they count.
    #[inline]
    pub fn capabilities(&self) -> Capabilities {
        let mask = self.capability_mask();
        let has_mask2 = mask.contains(CapabilityMask::CAPABILITY_MASK2);
        let mask2 = if has_mask2 { self.capability_mask2() } else { CapabilityMask2::empty() };
        Capabilities { mask, mask2 }
    }

    /// Writes both capability masks.
    pub fn set_capabilities(&mut self, capabilities: Capabilities) -> &mut Self {
        self.set_capability_mask(capabilities.mask).set_capability_mask2(capabilities.mask2)
    }

    /// The width and speed at which the link runs. A port that is down may report anything.
    ///
    /// FDR10 reads as QDR here: see [`ExtendedPortInfo::refine`](super::ExtendedPortInfo::refine).
    pub fn active_rate(&self, capabilities: Capabilities) -> Option<LinkRate> {
        let speeds = speeds_that_count(
            capabilities,
            self.link_speed_active(),
            self.link_speed_ext_active(),
            self.link_speed_ext2_active(),
        );
        Some(LinkRate::new(self.link_width_active().best()?, speeds.max()?))
    }

    /// The widest and fastest that the port can run.
    pub fn best_supported_rate(&self, capabilities: Capabilities) -> Option<LinkRate> {
        let speed = self.supported_speeds(capabilities).max()?;
        Some(LinkRate::new(self.link_width_supported().best()?, speed))
    }

    /// The speeds at which the port can run, slowest first.
    pub fn supported_speeds(
        &self,
        capabilities: Capabilities,
    ) -> impl Iterator<Item = LinkSpeed> + use<> {
        speeds_that_count(
            capabilities,
            self.link_speed_supported(),
            self.link_speed_ext_supported(),
            self.link_speed_ext2_supported(),
        )
    }

    /// The speeds at which the port is allowed to run, slowest first.
    pub fn enabled_speeds(
        &self,
        capabilities: Capabilities,
    ) -> impl Iterator<Item = LinkSpeed> + use<> {
        let extended = match self.link_speed_ext_enabled() {
            ExtSpeeds::DISABLED => ExtSpeeds::empty(),
            enabled => enabled,
        };
        let (base, extended_2) = (self.link_speed_enabled(), self.link_speed_ext2_enabled());
        speeds_that_count(capabilities, base, extended, extended_2)
    }

    /// Writes the active width and speed as a device does. Above QDR, the base speed reads QDR.
    pub fn set_active_rate(&mut self, rate: LinkRate) -> &mut Self {
        self.set_link_width_active(LinkWidths::only(rate.width))
            .set_link_speed_active(BaseSpeeds::only(rate.speed.min(LinkSpeed::Qdr)))
            .set_link_speed_ext_active(ExtSpeeds::only(rate.speed.min(LinkSpeed::Ndr)))
            .set_link_speed_ext2_active(Ext2Speeds::only(rate.speed))
    }

    /// Writes every speed up to `limit` as supported and enabled, as a device does.
    pub fn support_speeds_up_to(&mut self, limit: LinkSpeed) -> &mut Self {
        self.set_link_speed_supported(BaseSpeeds::up_to(limit))
            .set_link_speed_enabled(BaseSpeeds::up_to(limit))
            .set_link_speed_ext_supported(ExtSpeeds::up_to(limit))
            .set_link_speed_ext_enabled(ExtSpeeds::up_to(limit))
            .set_link_speed_ext2_supported(Ext2Speeds::up_to(limit))
            .set_link_speed_ext2_enabled(Ext2Speeds::up_to(limit))
    }

    /// Clears the extended speeds, as a device does for a requester that did not ask for them.
    pub fn hide_extended_speeds(&mut self) -> &mut Self {
        self.set_link_speed_ext_active(ExtSpeeds::empty())
            .set_link_speed_ext_supported(ExtSpeeds::empty())
            .set_link_speed_ext_enabled(ExtSpeeds::empty())
            .set_link_speed_ext2_active(Ext2Speeds::empty())
            .set_link_speed_ext2_supported(Ext2Speeds::empty())
            .set_link_speed_ext2_enabled(Ext2Speeds::empty())
    }

    /// The `NeighborMTU` for both ends of the link to `peer`.
    pub fn common_mtu(&self, peer: &Self) -> Mtu {
        self.mtu_cap().min(peer.mtu_cap()).clamp(Mtu::B256, Mtu::B4096)
    }

    /// The most `OperationalVLs` that both ends of the link to `peer` can have.
    pub fn common_vls(&self, peer: &Self) -> DataVls {
        self.vl_cap().min(peer.vl_cap()).clamp(DataVls::One, DataVls::Fifteen)
    }
}

/// Joins the three speed fields. Without its capability, a field is reserved and may hold anything.
fn speeds_that_count(
    capabilities: Capabilities,
    base: BaseSpeeds,
    extended: ExtSpeeds,
    extended_2: Ext2Speeds,
) -> impl Iterator<Item = LinkSpeed> {
    base.members()
        .chain(extended.members().filter(move |_| capabilities.has_extended_speeds()))
        .chain(extended_2.members().filter(move |_| capabilities.has_extended_speeds_2()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LinkWidth;

    #[test]
    fn every_rate_reads_back_given_its_capabilities() {
        for &width in LinkWidth::ALL {
            for &speed in LinkSpeed::ALL.iter().filter(|&&speed| speed != LinkSpeed::Fdr10) {
                let rate = LinkRate::new(width, speed);
                let mut port = PortInfo::default();
                port.set_active_rate(rate).set_capabilities(Capabilities::needed_for(rate));
                assert_eq!(port.active_rate(port.capabilities()), Some(rate));

                let base_rate = LinkRate::new(width, speed.min(LinkSpeed::Qdr));
                assert_eq!(port.active_rate(Capabilities::default()), Some(base_rate));
            }
        }
    }

    #[test]
    fn a_set_repeats_no_state_and_no_enabled_mask() {
        let bytes = *PortInfo::from_bytes([0xff; 64]).for_set().as_bytes();
        let shown = [29, 32, 33, 35, 51, 56, 63].map(|index| bytes[index]);
        assert_eq!(shown, [0x00, 0xf0, 0x02, 0xf0, 0x7f, 0xf8, 0xe0]);
    }

    #[test]
    fn the_code_for_disabled_is_not_read_as_a_set() {
        let capabilities = Capabilities::needed_for("4xHDR".parse().unwrap());
        let mut port = PortInfo::default();
        port.support_speeds_up_to(LinkSpeed::Hdr).set_link_speed_ext_enabled(ExtSpeeds::DISABLED);
        assert_eq!(port.enabled_speeds(capabilities).max(), Some(LinkSpeed::Qdr));
        assert_eq!(PortInfo::modifier(PortNum::new(7), capabilities), 0x8000_0007);
    }
}
