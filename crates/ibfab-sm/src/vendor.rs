//! Features that the switch vendor's SM may have left running, and that this SM cannot maintain.

use std::fmt;

use ibfab_scan::{Item, Place, Register, Subnet};
use ibfab_topo::{PortLabel, describes_aggregation_node};
use ibfab_wire::PortNum;
use ibfab_wire::smp::{AdaptiveRoutingInfo, CapabilityMask2, ExtendedPortInfo, VirtualizationInfo};

use crate::cached::is_past_init;

/// Something that only the switch vendor's SM maintains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum VendorFeature {
    /// Switches choose among ports by load.
    #[doc(alias = "AR")]
    AdaptiveRouting,
    /// Switches aggregate the data of collectives.
    #[doc(alias = "SHARP")]
    Sharp,
    /// SR-IOV functions have ports of their own.
    VirtualPorts,
}

impl VendorFeature {
    pub(crate) const ALL: [Self; 3] = [Self::AdaptiveRouting, Self::Sharp, Self::VirtualPorts];

    /// The key of the vendor's configuration that turns it on.
    pub(crate) const fn key(self) -> &'static str {
        match self {
            Self::AdaptiveRouting => "ar_mode",
            Self::Sharp => "sharp_enabled",
            Self::VirtualPorts => "virt_enabled",
        }
    }

    /// What it costs to manage the subnet without it.
    pub(crate) const fn cost(self) -> &'static str {
        match self {
            Self::AdaptiveRouting => {
                "adaptive routing would be lost: each flow would keep to one path, even when that \
                 is congested"
            }
            Self::Sharp => {
                "SHARP would be lost: switches would not aggregate, and collectives would run on \
                 the hosts alone"
            }
            Self::VirtualPorts => {
                "virtual ports would be lost: SR-IOV functions that rely on them would get no GUID \
                 or LID, and stay down"
            }
        }
    }

    /// The attributes that would show it.
    fn registers(self, subnet: &Subnet) -> Vec<Item> {
        let live = subnet.end_ports().filter(|&(place, _)| is_past_init(subnet, place));
        let node = |place: Place| subnet[place.device].info();
        let live = live.map(|(place, _)| place);
        match self {
            Self::AdaptiveRouting => live
                .filter(|&place| AdaptiveRoutingInfo::is_known_to(node(place)))
                .map(|place| place.item(Register::AdaptiveRouting))
                .collect(),
            // Which port of the switch has the bit is not public, so both that may are asked.
            Self::Sharp => live
                .filter(|&place| describes_aggregation_node(subnet[place.device].description()))
                .filter_map(|place| subnet[place].peer())
                .flat_map(|switch_port| [switch_port, switch_port.device.port(PortNum::MANAGEMENT)])
                .map(|place| place.item(Register::VendorPortInfo))
                .collect(),
            Self::VirtualPorts => live
                .filter(|&place| !subnet[place.device].is_switch())
                .filter(|&it| {
                    subnet.capabilities(it).mask2.contains(CapabilityMask2::VIRTUALIZATION)
                })
                .map(|place| place.item(Register::Virtualization))
                .collect(),
        }
    }

    fn is_shown_by(self, subnet: &Subnet, item: Item) -> bool {
        let is_on = match self {
            Self::AdaptiveRouting => {
                subnet.attribute(item).map(|it: AdaptiveRoutingInfo| it.is_enabled())
            }
            Self::Sharp => {
                subnet.attribute(item).map(|it: ExtendedPortInfo| it.enables_aggregation())
            }
            // Virtual port 0 is the physical one, which works without that SM.
            Self::VirtualPorts => subnet
                .attribute(item)
                .map(|it: VirtualizationInfo| it.is_enabled() && it.vport_index_top() > 0),
        };
        is_on == Some(true)
    }
}

impl fmt::Display for VendorFeature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::AdaptiveRouting => "adaptive routing",
            Self::Sharp => "SHARP",
            Self::VirtualPorts => "virtual ports",
        })
    }
}

/// The attributes to read before [`in_use`] can tell.
pub(crate) fn registers(subnet: &Subnet) -> impl Iterator<Item = Item> {
    VendorFeature::ALL.into_iter().flat_map(|feature| feature.registers(subnet))
}

/// Each feature that is on, with a port that has it.
pub(crate) fn in_use(subnet: &Subnet) -> impl Iterator<Item = (VendorFeature, PortLabel)> {
    VendorFeature::ALL.into_iter().filter_map(|feature| {
        let item =
            feature.registers(subnet).into_iter().find(|&it| feature.is_shown_by(subnet, it))?;
        Some((feature, subnet.name(item.place)))
    })
}
