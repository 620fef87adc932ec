//! The frames between a guest's kernel module and its simulated HCA.
//!
//! The other end is `frames.h` of the kernel module, which says what each frame holds. A frame's
//! subject is a port's number. Numbers have the values of the enums in Linux's `rdma/ib_verbs.h`.

use ibfab_mad::{Address, GlobalRoute};
use ibfab_sim::{PortEvent, Simulator};
use ibfab_topo::PortId;
use ibfab_wire::packet::Grh;
use ibfab_wire::{Gid, Guid, Lid, LinkRate, LinkSpeed, LinkWidth, Sl};
use zerocopy::big_endian::U64;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

pub(super) const MAX_PORTS: u8 = 16;

pub(super) const PORT: u32 = 32;
pub(super) const NODE: u32 = 33;
pub(super) const EVENT: u32 = 34;
pub(crate) const RECEIVE: u32 = 35;
pub(super) const RETURN: u32 = 36;

pub(super) const SEND: u32 = 48;
pub(super) const QP_READY: u32 = 49;
pub(super) const QP_STOPPED: u32 = 50;
pub(super) const ATTACH: u32 = 51;
pub(super) const DETACH: u32 = 52;

pub(super) const PROCESS_MAD: u32 = 64;
pub(super) const CAPABILITIES: u32 = 65;
pub(super) const DESCRIBE: u32 = 66;

/// The results of [`PROCESS_MAD`], from `enum ib_mad_result`.
pub(super) const MAD_PASSED_BY: i32 = 1;
pub(super) const MAD_ANSWERED: i32 = 1 | 2;
pub(super) const MAD_CONSUMED: i32 = 1 | 4;

#[derive(Debug, Immutable, IntoBytes)]
#[repr(C)]
pub(super) struct Node {
    guid: U64,
    system_image_guid: U64,
    vendor_id: u32,
    device_id: u16,
    ports: u16,
    description: [u8; 64],
}
const _: () = assert!(size_of::<Node>() == 88);

impl Node {
    pub(super) fn of(simulator: &Simulator, port: PortId) -> Self {
        let info = simulator.node_info(port);
        Self {
            guid: info.node_guid().get().into(),
            system_image_guid: info.system_image_guid().get().into(),
            vendor_id: info.vendor_id(),
            device_id: info.device_id(),
            ports: info.num_ports().into(),
            description: zerocopy::transmute!(
                simulator.description(simulator.blueprint().port(port).node().id())
            ),
        }
    }
}

#[derive(Debug, FromZeros, Immutable, IntoBytes)]
#[repr(C)]
pub(super) struct Port {
    gid_prefix: U64,
    capabilities: u32,
    capabilities2: u16,
    lid: u16,
    sm_lid: u16,
    speed: u16,
    width: u8,
    state: u8,
    physical_state: u8,
    lmc: u8,
    sm_sl: u8,
    subnet_timeout: u8,
    max_mtu: u8,
    active_mtu: u8,
    max_vls: u8,
    padding: [u8; 3],
    guids: [U64; 32],
    p_keys: [u16; 128],
}
const _: () = assert!(size_of::<Port>() == 544);

impl Port {
    pub(super) fn of(simulator: &Simulator, port: PortId) -> Self {
        let info = simulator.port_info(port);
        let (width, speed) = rate_codes(crate::sysfs::shown_rate(&info));
        let mut frame = Self {
            gid_prefix: info.gid_prefix().get().into(),
            capabilities: info.capability_mask().bits(),
            capabilities2: info.capability_mask2().bits(),
            lid: info.lid().get(),
            sm_lid: info.master_sm_lid().get(),
            speed,
            width,
            state: info.state().code(),
            physical_state: info.physical_state().code(),
            lmc: info.lmc().get(),
            sm_sl: info.master_sm_sl().get(),
            subnet_timeout: info.subnet_timeout(),
            max_mtu: info.mtu_cap().code(),
            active_mtu: info.neighbor_mtu().code(),
            max_vls: info.vl_cap().code(),
            ..Self::new_zeroed()
        };
        let guids = simulator.guids(port).into_iter().map(Guid::get);
        frame.guids.iter_mut().zip(guids).for_each(|(entry, guid)| entry.set(guid));
        frame.p_keys.iter_mut().zip(simulator.p_keys(port)).for_each(|(it, key)| *it = key.get());
        frame
    }
}

/// `enum ib_port_width` and `enum ib_port_speed`.
fn rate_codes(rate: LinkRate) -> (u8, u16) {
    let width = match rate.width {
        LinkWidth::X1 => 1,
        LinkWidth::X2 => 16,
        LinkWidth::X8 => 4,
        LinkWidth::X12 => 8,
        _ => 2,
    };
    (width, 1 << LinkSpeed::ALL.iter().position(|&speed| speed == rate.speed).unwrap_or(0))
}

/// `enum ib_event_type`.
pub(super) fn event_code(event: PortEvent) -> Option<u32> {
    Some(match event {
        PortEvent::Active => 9,
        PortEvent::Error => 10,
        PortEvent::LidChange => 11,
        PortEvent::PKeyChange => 12,
        PortEvent::SmChange => 13,
        PortEvent::ClientReregister => 17,
        PortEvent::GidChange => 18,
        _ => return None,
    })
}

#[derive(Debug, FromBytes, Immutable, IntoBytes)]
#[repr(C)]
pub(super) struct Datagram {
    pub(super) local_qp: u32,
    remote_qp: u32,
    pub(super) q_key: u32,
    flow_label: u32,
    remote_lid: u16,
    p_key_index: u16,
    sl: u8,
    path_bits: u8,
    has_grh: u8,
    gid_index: u8,
    hop_limit: u8,
    tclass: u8,
    padding: [u8; 2],
    remote_gid: [u8; 16],
}
const _: () = assert!(size_of::<Datagram>() == 44);

impl Datagram {
    pub(super) fn destination(&self) -> Address {
        let mut to = Address::general(Lid::new(self.remote_lid));
        (to.qp, to.sl) = (self.remote_qp, Sl::from_low_bits(self.sl));
        (to.path_bits, to.p_key_index) = (self.path_bits, self.p_key_index);
        to.global = (self.has_grh != 0).then(|| {
            let mut route = GlobalRoute::new(Gid::from_bytes(self.remote_gid));
            (route.gid_index, route.hop_limit) = (self.gid_index, self.hop_limit);
            (route.tclass, route.flow_label) = (self.tclass, self.flow_label);
            route
        });
        to
    }

    /// The payload of a [`RECEIVE`]. A receive buffer starts with room for a GRH, used or not.
    pub(super) fn received(datagram: &ibfab_sim::Datagram) -> Vec<u8> {
        let from = &datagram.from;
        let completion = Self {
            local_qp: datagram.queue_pair,
            remote_qp: from.qp,
            remote_lid: from.lid.get(),
            p_key_index: from.p_key_index,
            sl: from.sl.get(),
            path_bits: from.path_bits,
            has_grh: from.global.is_some().into(),
            ..Self::new_zeroed()
        };
        let grh = from.global.zip(datagram.destination).map(|(route, dgid)| {
            *Grh::new(route.gid, dgid, route.hop_limit)
                .set_tclass(route.tclass)
                .set_flow_label(route.flow_label)
                .set_payload_len(sealed_len(&datagram.payload))
        });
        let grh: [u8; Grh::LEN] = zerocopy::transmute!(grh.unwrap_or_default());
        [completion.as_bytes(), &grh, &datagram.payload].concat()
    }
}

/// With the BTH, the DETH, padding and the ICRC.
fn sealed_len(payload: &[u8]) -> u16 {
    (12 + 8 + payload.len().next_multiple_of(4) + 4).try_into().unwrap_or(u16::MAX)
}

#[derive(Debug, FromBytes)]
#[repr(C)]
pub(super) struct QueuePair {
    pub(super) number: u32,
    pub(super) q_key: u32,
    pub(super) p_key_index: u32,
}

#[derive(Debug, FromBytes)]
#[repr(C)]
pub(super) struct Attachment {
    pub(super) qp: u32,
    pub(super) mlid: u32,
    pub(super) mgid: [u8; 16],
}
