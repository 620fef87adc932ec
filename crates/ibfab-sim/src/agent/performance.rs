//! The performance management agent (PMA). A Set resets the counters that it selects.

use ibfab_topo::PortId;
use ibfab_wire::mad::{Class, ClassPortInfo, Method, Status};
use ibfab_wire::perf::{
    ALL_PORTS, Counter, PerPort, PerfCapabilities, PerfMad, PortCounters, PortCountersExtended,
    PortExtendedSpeedsCounters, PortFlowCtlCounters, PortOpRcvCounters, PortRcvConCtrl,
    PortRcvDataSl, PortRcvErrorDetails, PortRsFecCounters, PortSlRcvBecn, PortSlRcvFecn,
    PortVlOpData, PortVlOpPackets, PortVlXmitFlowCtlUpdateErrors, PortVlXmitTimeCong,
    PortVlXmitWaitCounters, PortXmitConCtrl, PortXmitDataSl, PortXmitDiscardDetails,
    SwPortVlCongestion,
};
use ibfab_wire::{Attribute, Field, PortNum};

use crate::Simulator;
use crate::device::{FecCounter, PortKind, RESPONSE_TIME};

/// The bytes of PortSelect and CounterSelect, with which most of the attributes start.
const SELECTORS: usize = 4;

impl Simulator {
    /// One of a port's main counters, at its full 64 bits.
    pub fn counter(&self, port: PortId, counter: Counter) -> u64 {
        self.devices[port].counters.get(self.now, counter)
    }

    /// Sets one of a port's main counters. Its basic form stops at its highest value.
    pub fn set_counter(&mut self, port: PortId, counter: Counter, value: u64) {
        self.devices[port].counters.set(self.now, counter, value);
    }

    /// Sets all the counters of a detailed, per-VL or per-SL attribute of a port.
    pub fn set_detailed_counters<A: PerPort>(&mut self, port: PortId, counters: &A) {
        self.devices[port].counters.set_details(counters);
    }

    /// Carries out a Get or Set, and leaves the attribute's new value in `mad`.
    pub(super) fn serve_pma(&mut self, entry: PortId, mad: &mut PerfMad) -> Result<(), Status> {
        // The numbers are how many counters, all of one width, follow the selectors.
        match mad.attribute_id() {
            ClassPortInfo::ID => self.serve_class_port_info(entry, mad),
            PortCounters::ID => self.serve_basic(entry, mad),
            _ if self.is_narrow(entry) => Err(Status::UNSUPPORTED_ATTRIBUTE),
            PortCountersExtended::ID => self.serve_extended(entry, mad),
            PortRcvErrorDetails::ID => self.serve_details::<PortRcvErrorDetails>(entry, mad, 6),
            PortXmitDiscardDetails::ID => {
                self.serve_details::<PortXmitDiscardDetails>(entry, mad, 4)
            }
            PortOpRcvCounters::ID => self.serve_details::<PortOpRcvCounters>(entry, mad, 2),
            PortFlowCtlCounters::ID => self.serve_details::<PortFlowCtlCounters>(entry, mad, 2),
            PortVlOpPackets::ID => self.serve_details::<PortVlOpPackets>(entry, mad, 16),
            PortVlOpData::ID => self.serve_details::<PortVlOpData>(entry, mad, 16),
            PortVlXmitFlowCtlUpdateErrors::ID => {
                self.serve_details::<PortVlXmitFlowCtlUpdateErrors>(entry, mad, 16)
            }
            PortVlXmitWaitCounters::ID => {
                self.serve_details::<PortVlXmitWaitCounters>(entry, mad, 16)
            }
            SwPortVlCongestion::ID => self.serve_details::<SwPortVlCongestion>(entry, mad, 16),
            PortRcvConCtrl::ID => self.serve_details::<PortRcvConCtrl>(entry, mad, 2),
            PortSlRcvFecn::ID => self.serve_details::<PortSlRcvFecn>(entry, mad, 16),
            PortSlRcvBecn::ID => self.serve_details::<PortSlRcvBecn>(entry, mad, 16),
            PortXmitConCtrl::ID => self.serve_details::<PortXmitConCtrl>(entry, mad, 1),
            PortVlXmitTimeCong::ID => self.serve_details::<PortVlXmitTimeCong>(entry, mad, 15),
            PortXmitDataSl::ID => self.serve_details::<PortXmitDataSl>(entry, mad, 16),
            PortRcvDataSl::ID => self.serve_details::<PortRcvDataSl>(entry, mad, 16),
            PortExtendedSpeedsCounters::ID => self.serve_extended_speeds_counters(entry, mad),
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        }
    }

    fn is_narrow(&self, port: PortId) -> bool {
        self.devices[port].counters.injected().is_some_and(|injected| injected.is_narrow)
    }

    pub(super) fn has_fec(&self, port: PortId) -> bool {
        self.devices[port].counters.injected().is_some_and(|injected| injected.has_fec)
    }

    fn serve_class_port_info(&self, entry: PortId, mad: &mut PerfMad) -> Result<(), Status> {
        if mad.method() == Method::Set {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        let mut capabilities = PerfCapabilities::EXTENDED_WIDTH
            | PerfCapabilities::XMIT_WAIT
            | PerfCapabilities::QP1_DROPPED
            | PerfCapabilities::EXTENDED_ERRORS;
        let node = self.devices.node_of(entry);
        capabilities
            .set(PerfCapabilities::RS_FEC_COUNTERS, node.ports().any(|it| self.has_fec(it)));
        if self.is_narrow(entry) {
            capabilities = PerfCapabilities::XMIT_WAIT;
        }
        capabilities.set(PerfCapabilities::ALL_PORTS, node.switch.is_some());
        let mut info = ClassPortInfo::new(Class::Performance);
        capabilities.write_to(info.set_resp_time_value(RESPONSE_TIME));
        mad.set_attribute(&info);
        Ok(())
    }

    fn serve_basic(&mut self, entry: PortId, mad: &mut PerfMad) -> Result<(), Status> {
        let mut counters: PortCounters = mad.data_as();
        let ports = self.selected_ports(entry, counters.port())?;
        for &counter in Counter::ALL {
            let resets = mad.method() == Method::Set && counters.selects(counter);
            counters.set_counter(counter, self.sum(&ports, counter, resets));
        }
        mad.set_attribute(&counters);
        Ok(())
    }

    fn serve_extended(&mut self, entry: PortId, mad: &mut PerfMad) -> Result<(), Status> {
        let mut counters: PortCountersExtended = mad.data_as();
        let ports = self.selected_ports(entry, counters.port())?;
        for &counter in Counter::ALL {
            let resets = mad.method() == Method::Set && counters.selects(counter);
            counters.set_counter(counter, self.sum(&ports, counter, resets));
        }
        mad.set_attribute(&counters);
        Ok(())
    }

    fn sum(&mut self, ports: &[PortId], counter: Counter, resets: bool) -> u64 {
        if resets {
            ports.iter().for_each(|&port| self.set_counter(port, counter, 0));
        }
        ports.iter().fold(0, |sum, &port| sum.saturating_add(self.counter(port, counter)))
    }

    fn serve_details<A: PerPort>(
        &mut self,
        entry: PortId,
        mad: &mut PerfMad,
        count: usize,
    ) -> Result<(), Status> {
        // Every one of these attributes has its selectors where PortCounters has them.
        let selectors: PortCounters = mad.data_as();
        let reset = if mad.method() == Method::Set { selectors.counter_select() } else { 0 };
        let width = 8 * (size_of::<A>() - SELECTORS) / count;
        let counter = |index: usize| Field::new::<u64>("Counter", index * width, width);
        let mut sums = vec![0u64; count];
        for port in self.selected_ports(entry, selectors.port())? {
            let mut details = self.devices[port].counters.details::<A>();
            let values = &mut details.as_mut_bytes()[SELECTORS..];
            for (index, sum) in sums.iter_mut().enumerate() {
                if reset >> index & 1 != 0 {
                    counter(index).clear(values);
                }
                *sum += counter(index).number(values).unwrap_or(0);
            }
            if reset != 0 {
                self.set_detailed_counters(port, &details);
            }
        }
        let values = &mut mad.data_bytes_mut()[SELECTORS..];
        for (index, sum) in sums.into_iter().enumerate() {
            counter(index).set_number(values, sum.min((1 << width) - 1));
        }
        Ok(())
    }

    /// The errors of each lane, of which any Set resets all.
    fn serve_extended_speeds_counters(
        &mut self,
        entry: PortId,
        mad: &mut PerfMad,
    ) -> Result<(), Status> {
        let request: PortExtendedSpeedsCounters = mad.data_as();
        let [port] = self.selected_ports(entry, request.port())?[..] else {
            return Err(Status::INVALID_FIELD);
        };
        if mad.method() == Method::Set {
            self.set_detailed_counters(port, &PortExtendedSpeedsCounters::default());
            self.devices[port].counters.clear_fec(self.now);
        }
        if self.has_fec(port) {
            let count = |counter| self.devices[port].counters.fec(self.now, counter);
            let [corrected, uncorrectable] = [FecCounter::Corrected, FecCounter::Uncorrectable]
                .map(|counter| u32::try_from(count(counter)).unwrap_or(u32::MAX));
            let mut blocks = PortRsFecCounters::of_port(request.port());
            blocks.set_counter_select(request.counter_select()).set_corrected_symbols(corrected);
            blocks.set_correctable_blocks(corrected).set_uncorrectable_blocks(uncorrectable);
            mad.set_attribute(&blocks);
            return Ok(());
        }
        let mut lanes: PortExtendedSpeedsCounters = self.devices[port].counters.details();
        mad.set_attribute(
            lanes.set_port(request.port()).set_counter_select(request.counter_select()),
        );
        Ok(())
    }

    /// A base port 0 has no counters. On an adapter, 0 stands for the port that was addressed.
    fn selected_ports(&self, entry: PortId, select: PortNum) -> Result<Vec<PortId>, Status> {
        let node = self.devices.node_of(entry);
        let has_counters = |&port: &PortId| self.devices[port].kind != PortKind::BasePort0;
        match (select, node.switch.is_some()) {
            (ALL_PORTS, true) => Ok(node.ports().filter(has_counters).collect()),
            (PortNum::MANAGEMENT, false) => Ok(vec![entry]),
            _ => {
                let port = node.port(select).filter(has_counters);
                port.map(|port| vec![port]).ok_or(Status::INVALID_FIELD)
            }
        }
    }
}
