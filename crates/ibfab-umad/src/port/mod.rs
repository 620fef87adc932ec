//! One local port.

mod tables;

use std::fmt;

use ibfab_mad::PortStatus;
use ibfab_wire::smp::{CapabilityMask, PhysicalState, PortInfo, PortState};
use ibfab_wire::{Gid, Guid, Lid, LinkRate, LinkSpeed, LinkWidth, Lmc, PKey, PortNum, Sl};

pub use self::tables::{GidEntry, GidType, LocalCounter};
use crate::folder::{Folder, Root};

/// A port of a local device, as it was when sysfs was read. It prints as `mlx5_0:1`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LocalPort {
    /// The name of its device.
    pub device: String,
    /// Its number: from 1 on an adapter, and 0 on a switch.
    #[cfg_attr(feature = "serde", serde(rename = "port"))]
    pub number: PortNum,
    /// Its GUID: the low half of its first GID.
    #[cfg_attr(feature = "serde", serde(rename = "port_guid"))]
    pub guid: Guid,
    /// What its cable carries.
    pub link_layer: LinkLayer,
    /// The logical state.
    pub state: PortState,
    /// The physical state.
    pub physical_state: PhysicalState,
    /// The link's width and speed.
    pub rate: Option<LinkRate>,
    /// Its lowest LID.
    pub lid: Lid,
    /// It has 2^LMC LIDs.
    pub lmc: Lmc,
    /// Where the master subnet manager, and so subnet administration, is reached.
    pub sm_lid: Lid,
    /// The service level to reach it on.
    pub sm_sl: Sl,
    /// PortInfo's CapabilityMask.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub capabilities: CapabilityMask,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) root: Root,
}

impl LocalPort {
    pub(crate) fn read(root: &Root, device: &str, number: PortNum) -> Self {
        let folder = port_folder(root, device, number);
        Self {
            device: device.to_owned(),
            number,
            guid: folder.parse("gids/0").map_or(Guid::ZERO, Gid::guid),
            link_layer: match folder.text("link_layer").as_deref() {
                None | Some("InfiniBand" | "IB") => LinkLayer::InfiniBand,
                Some("Ethernet") => LinkLayer::Ethernet,
                Some(_) => LinkLayer::Unknown,
            },
            state: PortState::from_code(folder.number("state").unwrap_or(u8::MAX)),
            physical_state: PhysicalState::from_code(
                folder.number("phys_state").unwrap_or(u8::MAX),
            ),
            rate: folder.text("rate").and_then(|text| parse_rate(&text)),
            lid: Lid::new(folder.number("lid").unwrap_or(0)),
            lmc: folder.parse("lid_mask_count").unwrap_or_default(),
            sm_lid: Lid::new(folder.number("sm_lid").unwrap_or(0)),
            sm_sl: folder.parse("sm_sl").unwrap_or_default(),
            capabilities: CapabilityMask::from_bits_retain(folder.number("cap_mask").unwrap_or(0)),
            root: root.clone(),
        }
    }

    /// The port's addresses as they are now.
    pub(crate) fn read_status(&self) -> PortStatus {
        let folder = self.folder();
        let lid = |name| Lid::new(folder.number(name).unwrap_or(0));
        let gid: Gid = folder.parse("gids/0").unwrap_or_default();
        let info = *PortInfo::default()
            .set_state(PortState::from_code(folder.number("state").unwrap_or(u8::MAX)))
            .set_lid(lid("lid"))
            .set_gid_prefix(gid.prefix())
            .set_master_sm_lid(lid("sm_lid"))
            .set_master_sm_sl(folder.parse("sm_sl").unwrap_or_default());
        let p_keys = (0..=u16::MAX).map_while(|index| folder.number(format!("pkeys/{index}")));
        PortStatus::of(gid.guid(), &info, p_keys.map(PKey::new))
    }

    pub(crate) fn is_infiniband(&self) -> bool {
        self.link_layer == LinkLayer::InfiniBand
    }

    /// Whether this device has QP0, so that SMPs can be sent through it.
    pub fn has_qp0(&self) -> bool {
        self.is_infiniband() && !self.capabilities.contains(CapabilityMask::SM_DISABLED)
    }

    /// Whether a subnet manager runs on this port.
    pub fn runs_sm(&self) -> bool {
        self.capabilities.contains(CapabilityMask::IS_SM)
    }

    /// Why an InfiniBand port is not Active, and what to do about it, if its state tells.
    pub fn advice(&self) -> Option<&'static str> {
        match (self.state, self.physical_state) {
            _ if !self.is_infiniband() => None,
            (PortState::Init | PortState::Armed, _) => Some(
                "the link is up, but no subnet manager has activated it: run `ibfab sm`, unless `ibfab status` lists a master",
            ),
            (PortState::Down, PhysicalState::Polling) => {
                Some("nothing answers on the link: check the cable and the port at its far end")
            }
            _ => None,
        }
    }

    fn folder(&self) -> Folder {
        port_folder(&self.root, &self.device, self.number)
    }
}

impl fmt::Display for LocalPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.device, self.number))
    }
}

fn port_folder(root: &Root, device: &str, number: PortNum) -> Folder {
    root.device(device).child(format!("ports/{number}"))
}

/// Reads `200 Gb/sec (4X HDR)`. Older kernels name no speed for SDR.
fn parse_rate(text: &str) -> Option<LinkRate> {
    let (lanes, speed) = text.split_once('(')?.1.strip_suffix(')')?.split_once('X')?;
    let speed = if speed.is_empty() { LinkSpeed::Sdr } else { speed.trim().parse().ok()? };
    Some(LinkRate::new(LinkWidth::from_lanes(lanes.parse().ok()?)?, speed))
}

/// What a port's cable carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum LinkLayer {
    /// Native InfiniBand.
    InfiniBand,
    /// RoCE or iWARP.
    Ethernet,
    /// Something else, which Linux does not name. It carries no MADs.
    Unknown,
}

impl fmt::Display for LinkLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InfiniBand => "InfiniBand",
            Self::Ethernet => "Ethernet",
            Self::Unknown => "unknown",
        })
    }
}
