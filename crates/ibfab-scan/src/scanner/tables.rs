//! Reads the LFTs and the GUIDInfo tables, for programs that only inspect a subnet.

use std::collections::BTreeSet;

use ibfab_mad::{Pump, Transport, TransportError};
use ibfab_wire::smp::{GuidInfo, LinearForwardingTable};
use ibfab_wire::{Lid, PortNum};

use super::Scanner;
use crate::{Device, DeviceId, Item, Place, Register, Subnet};

impl Scanner {
    /// Reads every switch's linear forwarding table (LFT), up to its `LinearFDBTop`.
    #[doc(alias("LFT", "ibroute", "dump_lfts"))]
    pub fn read_forwarding_tables(&mut self) {
        let blocks = self.subnet.switches().flat_map(|(id, switch)| {
            let count = switch.forwarding_len().div_ceil(LinearForwardingTable::ENTRIES);
            (0..=u16::MAX).take(count).map(move |block| lft_block(id, block))
        });
        blocks.collect::<Vec<_>>().into_iter().for_each(|item| self.read(item));
    }

    /// Follows the route from `source` to `lid`, and reads only the one block of each switch on it.
    ///
    /// It stops where the route ends, breaks or loops. Blocks that are known are not read again.
    ///
    /// # Errors
    /// If the transport fails.
    #[doc(alias = "ibtracert")]
    pub fn read_route(
        &mut self,
        transport: &mut impl Transport,
        source: Place,
        lid: Lid,
    ) -> Result<(), TransportError> {
        let (mut pump, mut passed) = (Pump::default(), BTreeSet::new());
        let switch_behind = |subnet: &Subnet, exit: Place| {
            let peer = subnet.device(exit.device)?.port(exit.port)?.peer()?;
            subnet[peer.device].is_switch().then_some(peer.device)
        };
        let is_switch = self.subnet.device(source.device).is_some_and(Device::is_switch);
        let mut next = is_switch.then_some(source.device).or(switch_behind(&self.subnet, source));
        while let Some(switch) = next.filter(|&switch| passed.insert(switch)) {
            if self.subnet[switch].forwarding_entry(lid).is_none() {
                self.read(lft_block(switch, LinearForwardingTable::block_of(lid)));
                pump.run_until(transport, self, |scanner| scanner.is_idle())?;
            }
            let entry = self.subnet.device(switch).and_then(|it| it.forwarding_entry(lid));
            next = entry.and_then(|port| switch_behind(&self.subnet, switch.port(port)));
        }
        Ok(())
    }

    /// Reads the GUID table of every end port that has room for aliases.
    #[doc(alias = "GUIDInfo")]
    pub fn read_guid_tables(&mut self) {
        let blocks = self.subnet.end_ports().flat_map(|(place, port)| {
            let room = port.info().map(|info| usize::from(info.guid_cap())).filter(|&it| it > 1);
            let count = room.unwrap_or(0).div_ceil(GuidInfo::ENTRIES);
            (0..=u8::MAX).take(count).map(move |block| place.item(Register::Guids { block }))
        });
        blocks.collect::<Vec<_>>().into_iter().for_each(|item| self.read(item));
    }
}

fn lft_block(switch: DeviceId, block: u16) -> Item {
    switch.port(PortNum::MANAGEMENT).item(Register::Forwarding { block })
}
