//! The settings that PortInfo and SwitchInfo show.

use ibfab_policy::{Enforcement, Partitions};
use ibfab_scan::{Place, Subnet};
use ibfab_wire::smp::PortInfo;

use crate::Setting;
use crate::cached::{addressed, commonest, is_past_init};
use crate::policy::numeric::{enforcement_number, enforcement_of};
use crate::policy::tracked::Evidence;

/// The switch ports that are past Init, each with whether it leads to another switch.
fn switch_ports(subnet: &Subnet) -> impl Iterator<Item = (Place, &PortInfo, bool)> {
    let links = subnet.switches().flat_map(|(id, _)| subnet.links_of(id));
    let live = links.filter(|&(near, _)| is_past_init(subnet, near));
    live.filter_map(|(near, far)| {
        Some((near, subnet[near].info()?, subnet[far.device].is_switch()))
    })
}

pub(in crate::policy) fn observed_number(subnet: &Subnet, setting: Setting) -> Option<u64> {
    let is_switch = |place: Place| subnet[place.device].is_switch();
    let of_end_ports = |get: fn(&PortInfo) -> u64| commonest(addressed(subnet).map(|it| get(it.1)));
    let of_switch_ports = |leads_to_switch: Option<bool>, get: fn(&PortInfo) -> u8| {
        let ports = switch_ports(subnet).filter(|it| leads_to_switch.is_none_or(|to| it.2 == to));
        commonest(ports.map(|(_, info, _)| get(info).into()))
    };
    match setting {
        Setting::MKey => m_key(subnet),
        Setting::MKeyLevel => of_end_ports(|info| info.m_key_protect_bits().into()),
        Setting::MKeyLease => of_end_ports(|info| info.m_key_lease_period().into()),
        Setting::SubnetPrefix => of_end_ports(|info| info.gid_prefix().get()).filter(|&it| it != 0),
        Setting::SubnetTimeout => of_end_ports(|info| info.subnet_timeout().into()),
        Setting::Lmc => {
            let hosts = addressed(subnet).filter(|&(place, _)| !is_switch(place));
            commonest(hosts.map(|(_, info)| info.lmc().get().into()))
        }
        // Routes on several VLs give each port its own.
        Setting::SmSl => of_end_ports(|info| info.master_sm_sl().get().into()).filter(|&sl| {
            addressed(subnet).all(|(_, it)| u64::from(it.master_sm_sl().get()) == sl)
        }),
        Setting::PacketLife => {
            let infos = subnet.switches().filter_map(|(_, switch)| switch.switch_info());
            let routed = infos.filter(|info| info.linear_fdb_top().is_unicast());
            commonest(routed.map(|info| info.life_time_value().into()))
        }
        Setting::HoqLifeToSwitch => of_switch_ports(Some(true), PortInfo::hoq_life),
        Setting::HoqLifeToHost => of_switch_ports(Some(false), PortInfo::hoq_life),
        Setting::StallCountToSwitch => of_switch_ports(Some(true), PortInfo::vl_stall_count),
        Setting::StallCountToHost => of_switch_ports(Some(false), PortInfo::vl_stall_count),
        Setting::PhysicalErrorThreshold => of_switch_ports(None, PortInfo::local_phy_errors),
        Setting::OverrunThreshold => of_switch_ports(None, PortInfo::overrun_errors),
        _ => None,
    }
}

/// The M_Key that most end ports have. If any switch has a key, a master was putting it in force,
/// so ports without a key do not count. A key that only a host has may have been set by that host's
/// owner.
fn m_key(subnet: &Subnet) -> Option<u64> {
    let is_hidden = |info: &PortInfo| info.m_key().is_zero() && info.m_key_protect_bits() > 0;
    let shown = addressed(subnet).filter(|(_, info)| !is_hidden(info));
    let keys = shown.map(|(place, info)| (subnet[place.device].is_switch(), info.m_key().get()));
    let is_locked = keys.clone().any(|(is_switch, key)| is_switch && key != 0);
    commonest(keys.map(|(_, key)| key).filter(|&key| key != 0 || !is_locked))
}

/// The codes of the VLs that most links could run, and of those that they do.
pub(in crate::policy) struct ObservedVls {
    capable: u64,
    operational: u64,
}

impl ObservedVls {
    pub(in crate::policy) fn on(subnet: &Subnet) -> Option<Self> {
        let live = subnet.links().filter(|ends| ends.iter().all(|&end| is_past_init(subnet, end)));
        let codes = live.filter_map(|[near, far]| {
            let (near, far) = (subnet[near].info()?, subnet[far].info()?);
            let vls = near.operational_vls().min(far.operational_vls());
            vls.count().map(|_| (near.common_vls(far).code().into(), vls.code().into()))
        });
        commonest(codes).map(|(capable, operational)| Self { capable, operational })
    }
}

impl Evidence<u64> for ObservedVls {
    fn fits(&self, limits: &[&u64]) -> bool {
        limits.iter().any(|&&limit| limit.min(self.capable) == self.operational)
    }

    fn value(&self) -> u64 {
        self.operational
    }
}

/// Whether any switch port that faces a host checks inbound packets, and whether any checks
/// outbound ones. A direction that none can check is `None`.
pub(in crate::policy) struct ObservedEnforcement<'a> {
    directions: [Option<bool>; 2],
    partitions: &'a Partitions,
}

impl<'a> ObservedEnforcement<'a> {
    pub(in crate::policy) fn on(subnet: &Subnet, partitions: &'a Partitions) -> Option<Self> {
        let mut directions = [None; 2];
        for (place, info, _) in switch_ports(subnet).filter(|&(.., is_trunk)| !is_trunk) {
            let Some(switch) = subnet[place.device].switch_info() else { continue };
            let has_table = switch.partition_enforcement_cap() > 0;
            let port = [
                (has_table && switch.inbound_enforcement_cap()).then(|| info.enforces_inbound()),
                (has_table && switch.outbound_enforcement_cap()).then(|| info.enforces_outbound()),
            ];
            directions = [0, 1].map(|way| directions[way].max(port[way]));
        }
        (directions != [None; 2]).then_some(Self { directions, partitions })
    }

    /// Whether all that can be checked is.
    pub(in crate::policy) fn is_whole(&self) -> bool {
        !self.directions.contains(&Some(false))
    }
}

impl Evidence<u64> for ObservedEnforcement<'_> {
    fn fits(&self, values: &[&u64]) -> bool {
        values.iter().any(|&&value| {
            let wanted: [bool; 2] = enforcement_of(value).directions(self.partitions).into();
            self.directions.iter().zip(wanted).all(|(held, it)| held.is_none_or(|held| held == it))
        })
    }

    fn value(&self) -> u64 {
        enforcement_number(match self.directions {
            _ if self.is_whole() => Enforcement::Both,
            [Some(true), _] => Enforcement::Inbound,
            [_, Some(true)] => Enforcement::Outbound,
            _ => Enforcement::Off,
        })
    }
}
