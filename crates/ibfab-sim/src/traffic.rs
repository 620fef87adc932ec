//! Background data traffic, which exists only as the rates at which counters rise. It shows the
//! effects of noisy cables and slow hosts.
//!
//! Each counter has a rate, which is worked out anew when tables, links or faults change.

use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_topo::{NodeId, PortId};
use ibfab_wire::perf::Counter;
use ibfab_wire::smp::PortState;

use crate::device::{Devices, FecCounter, PortKind, Rates};
use crate::{FaultError, Simulator};

/// A full packet of a reliable connection, from its local route header to its VCRC.
const PACKET_BITS: f64 = 8.0 * (4096.0 + 26.0);
const WORD_BITS: f64 = 32.0;

/// One tick of `PortXmitWait` is the time of so many bits on one lane.
const BITS_PER_TICK: f64 = 64.0;

/// A port that never sends drops the packet at its head this often: 4.096 µs × 2^16 apart.
const DISCARDS_PER_SECOND: f64 = 3.7;

/// RS(544,514) has symbols of ten bits, and corrects 15 in a block.
const SYMBOL_BITS: f64 = 10.0;
const BLOCK_SYMBOLS: i32 = 544;
const CORRECTABLE_SYMBOLS: i32 = 15;

/// Changes come in bursts, so the rates follow this long after the first.
const SETTLING_TIME: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(crate) struct Traffic {
    /// Until anything is injected, no rate is worked out.
    is_staged: bool,
    load: f64,
    changed: Option<Instant>,
}

impl Traffic {
    pub(crate) fn note_change(&mut self, now: Instant) {
        if self.is_staged {
            self.changed.get_or_insert(now);
        }
    }
}

/// Packets a second.
#[derive(Clone, Copy, Default)]
struct Flow {
    all: f64,
    /// Those that a cable on the way has damaged.
    marked: f64,
}

/// What leaves by one port.
#[derive(Clone, Copy, Default)]
struct Output {
    flow: Flow,
    wait_share: f64,
}

impl Simulator {
    /// Has each host send this share of its line rate, from 0 to 1, evenly to all the others.
    ///
    /// The packets follow the tables, and exist only in the counters of the ports that they pass.
    pub fn set_load(&mut self, share: f64) {
        self.traffic.load = share.clamp(0.0, 1.0);
        self.inject();
    }

    /// Gives the cable at `port` this bit error rate, in both directions. Zero repairs the cable.
    ///
    /// With `has_fec`, that is the rate before RS(544,514) correction.
    ///
    /// # Errors
    /// If there is no cable.
    pub fn set_bit_error_rate(
        &mut self,
        port: PortId,
        rate: f64,
        has_fec: bool,
    ) -> Result<(), FaultError> {
        let peer = self.devices[port].peer.ok_or_else(|| self.no_cable(port))?;
        for end in [port, peer] {
            let injected = self.devices[end].counters.injected_mut();
            (injected.bit_error_rate, injected.has_fec) = (rate.clamp(0.0, 1.0), has_fec);
        }
        self.inject();
        Ok(())
    }

    /// Has a host's port take packets in at only this share of its line rate. A share of 1 restores it.
    pub fn set_intake(&mut self, port: PortId, share: f64) {
        self.devices[port].counters.injected_mut().intake = Some(share.clamp(0.0, 1.0));
        self.inject();
    }

    /// Has one counter rise by so much a second, on top of what traffic does, while the link is up.
    pub fn set_counter_rate(&mut self, port: PortId, counter: Counter, per_second: f64) {
        self.devices[port].counters.injected_mut().rises.insert(counter, per_second.max(0.0));
        self.inject();
    }

    /// Gives a node only the narrow counters of PortCounters, or all of them again.
    pub fn set_narrow_counters(&mut self, node: NodeId, is_narrow: bool) {
        for port in self.devices[node].ports() {
            self.devices[port].counters.injected_mut().is_narrow = is_narrow;
        }
    }

    fn inject(&mut self) {
        self.traffic.is_staged = true;
        self.traffic.note_change(self.now);
    }

    /// Call it before the clock moves on to `next`.
    pub(crate) fn follow_traffic(&mut self, next: Instant) {
        if self.traffic.changed.take_if(|changed| *changed + SETTLING_TIME <= next).is_some() {
            let outputs = self.devices.outputs(self.traffic.load);
            for port in (0..outputs.len()).map(PortId::from_index) {
                let rates = self.devices.rates(port, &outputs);
                self.devices[port].counters.set_rates(self.now, rates);
            }
        }
    }
}

impl Devices {
    /// In bits a second, while the link is up.
    fn line_rate(&self, port: PortId) -> Option<f64> {
        self[port].linked_peer().and(self[port].rate).map(|it| f64::from(it.data_mbps()) * 1e6)
    }

    fn active_peer(&self, port: PortId) -> Option<PortId> {
        self[port].linked_peer().filter(|_| self[port].info.state() == PortState::Active)
    }

    /// The share of packets that the cable at `port` damages.
    fn damage(&self, port: PortId) -> f64 {
        self.damage_of(port, PACKET_BITS)
    }

    /// The same, for packets of so many bits.
    pub(crate) fn damage_of(&self, port: PortId, bits: f64) -> f64 {
        match self[port].counters.injected() {
            Some(it) if it.has_fec => {
                let blocks = bits / (SYMBOL_BITS * f64::from(BLOCK_SYMBOLS));
                at_least_once(block_failure(it.bit_error_rate), blocks)
            }
            Some(it) => at_least_once(it.bit_error_rate, bits),
            None => 0.0,
        }
    }

    fn outputs(&self, load: f64) -> Vec<Output> {
        let ids = (0..self.ports().count()).map(PortId::from_index);
        let mut outputs = vec![Output::default(); ids.len()];
        let is_host = |&port: &PortId| self[port].kind == PortKind::Adapter && load > 0.0;
        let hosts: Vec<_> =
            ids.filter(is_host).filter(|&it| self.active_peer(it).is_some()).collect();
        let share = load / PACKET_BITS / (hosts.len().max(2) - 1) as f64;
        let senders = hosts.iter().filter_map(|&host| Some((host, share * self.line_rate(host)?)));
        let senders: Vec<_> = senders.collect();
        for &host in &hosts {
            self.send_to(host, &senders, &mut outputs);
        }
        outputs
    }

    /// Adds what all `senders` send to one host, each with its packets a second.
    fn send_to(&self, host: PortId, senders: &[(PortId, f64)], outputs: &mut [Output]) {
        let senders = senders.iter().filter(|&&(sender, _)| sender != host);
        let offered: f64 = senders.clone().map(|&(_, packets)| packets).sum();
        let intake = self[host].counters.injected().and_then(|it| it.intake).filter(|&it| it < 1.0);
        let room = intake.zip(self.line_rate(host)).map(|(share, rate)| share * rate / PACKET_BITS);
        let accepted = room.map_or(1.0, |room| (room / offered).min(1.0));

        let lid = self.lid(host);
        let exit_of = |node: NodeId| {
            let exit = self[node].port(self[node].switch.as_ref()?.unicast_exit(lid)?)?;
            Some((exit, self[self.active_peer(exit)?].node))
        };
        let exits: Vec<_> =
            (0..self.node_count()).map(|it| exit_of(NodeId::from_index(it))).collect();
        let (mut flows, mut feeders) = (vec![None::<Flow>; exits.len()], vec![0usize; exits.len()]);
        exits.iter().flatten().for_each(|(_, next)| feeders[next.index()] += 1);
        let mut pass = |exit: PortId, flow: Flow, next: &mut Option<Flow>| {
            let (output, next) = (&mut outputs[exit.index()], next.get_or_insert_default());
            (output.flow.all, output.flow.marked) =
                (output.flow.all + flow.all, output.flow.marked + flow.marked);
            let is_last = accepted < 1.0 && self[exit].peer == Some(host);
            let sending = intake.filter(|_| is_last).unwrap_or(accepted);
            output.wait_share = output.wait_share.max(1.0 - sending);
            next.all += flow.all;
            next.marked += flow.marked + (flow.all - flow.marked) * self.damage(exit);
        };
        for &(sender, packets) in senders {
            let leaf = self[self.active_peer(sender).unwrap_or(sender)].node;
            pass(sender, Flow { all: packets * accepted, marked: 0.0 }, &mut flows[leaf.index()]);
        }
        // A switch passes its packets on once all that feed it have. Those in a loop never do.
        let mut ready: Vec<_> =
            (0..exits.len()).filter(|&it| feeders[it] == 0 && exits[it].is_some()).collect();
        while let Some(node) = ready.pop() {
            let Some((exit, next)) = exits[node] else { continue };
            if let Some(flow) = flows[node] {
                pass(exit, flow, &mut flows[next.index()]);
            }
            feeders[next.index()] -= 1;
            ready.extend((feeders[next.index()] == 0).then_some(next.index()));
        }
    }

    fn rates(&self, port: PortId, outputs: &[Output]) -> Rates {
        let mut rates = Rates::default();
        let (Some(peer), Some(line_rate)) = (self[port].peer, self.line_rate(port)) else {
            return rates;
        };
        let (sent, received) = (outputs[port.index()], outputs[peer.index()].flow);
        let carried = |flow: Flow| flow.all.min(line_rate / PACKET_BITS);
        let lanes = self[port].rate.map_or(1, |rate| rate.width.lanes());
        let is_stuck = self[peer].counters.injected().is_some_and(|it| it.intake.is_some());
        let by_traffic = [
            (Counter::XmitPackets, carried(sent.flow)),
            (Counter::UnicastXmitPackets, carried(sent.flow)),
            (Counter::XmitData, carried(sent.flow) * PACKET_BITS / WORD_BITS),
            (Counter::RcvPackets, carried(received)),
            (Counter::UnicastRcvPackets, carried(received)),
            (Counter::RcvData, carried(received) * PACKET_BITS / WORD_BITS),
            (
                Counter::RcvErrors,
                (carried(received) - received.marked).max(0.0) * self.damage(port),
            ),
            (Counter::RcvRemotePhysicalErrors, received.marked),
            (Counter::XmitWait, sent.wait_share * line_rate / f64::from(lanes) / BITS_PER_TICK),
            (
                Counter::XmitDiscards,
                if is_stuck { sent.wait_share * DISCARDS_PER_SECOND } else { 0.0 },
            ),
        ];
        by_traffic.into_iter().for_each(|(counter, rate)| rates.add(counter, rate));
        let Some(injected) = self[port].counters.injected() else { return rates };
        injected.rises.iter().for_each(|(&counter, &rate)| rates.add(counter, rate));
        let mut symbol_errors = injected.bit_error_rate * line_rate;
        if injected.has_fec {
            let blocks = line_rate / (SYMBOL_BITS * f64::from(BLOCK_SYMBOLS));
            rates.add_fec(FecCounter::Corrected, symbol_errors);
            symbol_errors = blocks * block_failure(injected.bit_error_rate);
            rates.add_fec(FecCounter::Uncorrectable, symbol_errors);
        }
        rates.add(Counter::SymbolErrors, symbol_errors);
        rates
    }
}

fn at_least_once(chance: f64, tries: f64) -> f64 {
    -(tries * (-chance).ln_1p()).exp_m1()
}

/// The chance that a block has more wrong symbols than can be corrected.
fn block_failure(bit_error_rate: f64) -> f64 {
    let wrong = at_least_once(bit_error_rate, SYMBOL_BITS).min(0.5);
    let mut chance_of_count = (1.0 - wrong).powi(BLOCK_SYMBOLS);
    let chances = (1..=BLOCK_SYMBOLS).map(|count| {
        let ways = f64::from(BLOCK_SYMBOLS + 1 - count) / f64::from(count);
        chance_of_count *= ways * wrong / (1.0 - wrong);
        if count > CORRECTABLE_SYMBOLS { chance_of_count } else { 0.0 }
    });
    chances.sum::<f64>().min(1.0)
}
