//! A port's tables and counters. Some drivers ask the firmware for each entry, so they are read
//! only on request.

use std::fmt;

use ibfab_wire::{Gid, Guid, PKey, perf};

use super::{LinkLayer, LocalPort};

impl LocalPort {
    /// The entries of the GID table that are in use.
    pub fn gids(&self) -> Vec<GidEntry> {
        let folder = self.folder();
        let entry = |index: u16| {
            let gid = folder.parse(format!("gids/{index}")).filter(|&gid| !self.is_vacant(gid))?;
            let attribute = |name: &str| folder.text(format!("gid_attrs/{name}/{index}"));
            let gid_type = match (self.link_layer, attribute("types").as_deref()) {
                (LinkLayer::InfiniBand, _) => Some(GidType::InfiniBand),
                (LinkLayer::Ethernet, Some("IB/RoCE v1")) => Some(GidType::RoceV1),
                (LinkLayer::Ethernet, Some("RoCE v2")) => Some(GidType::RoceV2),
                _ => None,
            };
            Some(GidEntry { index, gid, gid_type, network_device: attribute("ndevs") })
        };
        folder.child("gids").indexes().into_iter().filter_map(entry).collect()
    }

    /// A vacant InfiniBand entry keeps the subnet prefix.
    fn is_vacant(&self, gid: Gid) -> bool {
        gid == Gid::ZERO || (self.link_layer == LinkLayer::InfiniBand && gid.guid() == Guid::ZERO)
    }

    /// The entries of the P_Key table that are in use, each with its index.
    pub fn p_keys(&self) -> Vec<(u16, PKey)> {
        let table = self.folder().child("pkeys");
        let entry = |index: u16| Some((index, PKey::new(table.number(index.to_string())?)));
        table.indexes().into_iter().filter_map(entry).filter(|(_, key)| key.is_valid()).collect()
    }

    /// The standard counters and then the driver's own, each sorted by name.
    ///
    /// One that cannot be read is left out, so that it is never taken for zero.
    pub fn counters(&self) -> Vec<LocalCounter> {
        let mut counters = Vec::new();
        for (group, is_standard) in [("counters", true), ("hw_counters", false)] {
            let folder = self.folder().child(group);
            // `lifespan` is a setting: how long the kernel caches the others.
            for name in folder.names().into_iter().filter(|name| name != "lifespan") {
                let value = folder.number(&name);
                counters.extend(value.map(|value| LocalCounter { name, value, is_standard }));
            }
        }
        counters
    }

    /// The network interfaces on this port: IPoIB's, or those that its RoCE GIDs belong to.
    pub fn network_devices(&self) -> Vec<String> {
        let interfaces = self.root.device(&self.device).child("device/net");
        let mut names: Vec<String> = match self.link_layer {
            LinkLayer::Ethernet | LinkLayer::Unknown => {
                self.gids().into_iter().filter_map(|entry| entry.network_device).collect()
            }
            // An IPoIB address ends in the port's GUID.
            LinkLayer::InfiniBand => {
                let guid = format!("{:016x}", self.guid.get());
                let is_ours = |name: &String| {
                    let address = interfaces.child(name).text("address");
                    address.is_some_and(|address| address.replace(':', "").ends_with(&guid))
                };
                interfaces.names().into_iter().filter(is_ours).collect()
            }
        };
        names.sort();
        names.dedup();
        names
    }
}

/// One of a port's GIDs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct GidEntry {
    /// Its place in the table.
    pub index: u16,
    /// The GID.
    pub gid: Gid,
    /// The protocol that it is for.
    pub gid_type: Option<GidType>,
    /// The network interface whose address a RoCE GID comes from.
    pub network_device: Option<String>,
}

/// The protocol that a GID is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum GidType {
    /// Native InfiniBand.
    InfiniBand,
    /// A GRH straight inside an Ethernet frame.
    #[cfg_attr(feature = "serde", serde(rename = "RoCE v1"))]
    RoceV1,
    /// Inside UDP.
    #[cfg_attr(feature = "serde", serde(rename = "RoCE v2"))]
    RoceV2,
}

impl fmt::Display for GidType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InfiniBand => "InfiniBand",
            Self::RoceV1 => "RoCE v1",
            Self::RoceV2 => "RoCE v2",
        })
    }
}

/// One of a port's counters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LocalCounter {
    /// The file's name, such as `symbol_error`.
    pub name: String,
    /// The count. `port_xmit_data` and `port_rcv_data` count units of four bytes.
    pub value: u64,
    /// Whether it is one of the performance class's, rather than the driver's own.
    pub is_standard: bool,
}

impl LocalCounter {
    /// The main counter that this one stands for, with the value in that counter's unit.
    ///
    /// Some RoCE drivers count traffic only among their own counters, and in bytes.
    pub fn to_main(&self) -> Option<(perf::Counter, u64)> {
        use perf::Counter::*;
        let main = match self.name.as_str() {
            "tx_bytes" => return Some((XmitData, self.value / 4)),
            "rx_bytes" => return Some((RcvData, self.value / 4)),
            "port_xmit_data" => XmitData,
            "port_rcv_data" => RcvData,
            "port_xmit_packets" | "tx_pkts" | "sent_pkts" => XmitPackets,
            "port_rcv_packets" | "rx_pkts" | "rcvd_pkts" => RcvPackets,
            "port_xmit_wait" => XmitWait,
            "unicast_xmit_packets" => UnicastXmitPackets,
            "unicast_rcv_packets" => UnicastRcvPackets,
            "multicast_xmit_packets" => MulticastXmitPackets,
            "multicast_rcv_packets" => MulticastRcvPackets,
            "symbol_error" => SymbolErrors,
            "link_error_recovery" => LinkErrorRecoveries,
            "link_downed" => LinkDowned,
            "port_rcv_errors" => RcvErrors,
            "port_rcv_remote_physical_errors" => RcvRemotePhysicalErrors,
            "port_rcv_switch_relay_errors" => RcvSwitchRelayErrors,
            "port_xmit_discards" => XmitDiscards,
            "port_xmit_constraint_errors" => XmitConstraintErrors,
            "port_rcv_constraint_errors" => RcvConstraintErrors,
            "local_link_integrity_errors" => LinkIntegrityErrors,
            "excessive_buffer_overrun_errors" => BufferOverruns,
            "VL15_dropped" => Vl15Dropped,
            _ => return None,
        };
        Some((main, self.value))
    }
}
