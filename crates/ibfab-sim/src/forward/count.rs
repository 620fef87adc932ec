//! Adds each packet to the counters of the ports that it passes.

use ibfab_topo::PortId;
use ibfab_wire::perf::{Counter, PortRcvErrorDetails, PortXmitDiscardDetails};

use super::Dropped;
use crate::DropReason;
use crate::device::Devices;

impl Devices {
    /// Counts one packet on each of the links that it crossed.
    pub(super) fn count_traffic(&mut self, exits: &[PortId]) {
        for &exit in exits {
            self[exit].counters.sent += 1;
            if let Some(peer) = self[exit].peer {
                self[peer].counters.received += 1;
            }
        }
    }

    pub(super) fn count_drop(&mut self, dropped: Dropped) {
        let port = &mut self[dropped.port];
        let counters = &mut port.counters;
        match dropped.reason {
            DropReason::LinkDown | DropReason::LinkNotActive => {
                counters.add_one(Counter::XmitDiscards);
                counters.change_details(|details: &mut PortXmitDiscardDetails| {
                    details.set_inactive(details.inactive().saturating_add(1))
                });
            }
            DropReason::NoRoute => {
                counters.add_one(Counter::RcvSwitchRelayErrors);
                counters.change_details(|details: &mut PortRcvErrorDetails| {
                    details.set_dlid_mapping_errors(details.dlid_mapping_errors().saturating_add(1))
                });
            }
            DropReason::TooLong => {
                counters.add_one(Counter::XmitDiscards);
                counters.change_details(|details: &mut PortXmitDiscardDetails| {
                    details.set_over_mtu(details.over_mtu().saturating_add(1))
                });
            }
            DropReason::Damaged => counters.add_one(Counter::RcvErrors),
            DropReason::QKey => {
                port.info.set_q_key_violations(port.info.q_key_violations().saturating_add(1));
            }
            DropReason::NoVirtualLane => counters.add_one(Counter::XmitDiscards),
            DropReason::PKey => {
                port.info.set_p_key_violations(port.info.p_key_violations().saturating_add(1));
            }
            DropReason::InboundPKey => counters.add_one(Counter::RcvConstraintErrors),
            DropReason::OutboundPKey => counters.add_one(Counter::XmitConstraintErrors),
            _ => {}
        }
    }
}
