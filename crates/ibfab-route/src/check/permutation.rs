//! Scores routes under permutation traffic, in which each host sends one flow and receives one: the
//! effective bisection bandwidth over random pairings, and the contention in shift permutations.

use ibfab_topo::PortId;
use rayon::prelude::*;

use super::Checker;
use super::wiring::{Action, Target, Wiring, targets_of};
use crate::algorithms::link_loads::Forwarding;
use crate::graph::narrow;

/// Random pairings are drawn until about this many flows have been seen, within `PAIRINGS`.
const SAMPLED_FLOWS: usize = 2_000_000;
const PAIRINGS: std::ops::RangeInclusive<usize> = 20..=500;

/// Larger fabrics try an evenly spread sample of about this many shifts.
const SHIFTS: usize = 256;

/// A flow that has not arrived after passing this many switches counts as lost.
const MOST_SWITCHES: usize = 255;

/// Shifts are followed so many at a time, as their flows to one host share most table entries.
const TOGETHER: usize = 16;

/// This many random pairings are followed together, through `WAVE` LIDs at a time, while the LFT
/// entries of those LIDs are in the cache.
const PAIRINGS_TOGETHER: usize = 3;
const WAVE: usize = 128;

impl Checker<'_> {
    /// The effective bisection bandwidth, from 0 to 1: the share of its line rate that a host can
    /// expect when all hosts talk in random pairs.
    ///
    /// The flows on a link share its rate equally. A flow gets its least such share, or nothing if
    /// it is lost, and its line rate is that of its slower host. Pairings come from a fixed seed.
    /// The result is `None` with fewer than two hosts.
    #[doc(alias("eBB"))]
    pub fn bisection_bandwidth(&self) -> Option<f64> {
        let hosts = self.hosts(self.fabric.host_ports().map(|port| port.id()))?;
        let pairings = (SAMPLED_FLOWS / hosts.len()).clamp(*PAIRINGS.start(), *PAIRINGS.end());
        let pairs = Pairs::new(self, hosts);
        let groups = (0..pairings).into_par_iter().chunks(PAIRINGS_TOGETHER).with_min_len(4);
        let shares =
            groups.map_init(Scratch::default, |traffic, seeds| pairs.shares(&seeds, traffic));
        Some(mean(shares.flatten_iter().collect()))
    }

    /// The most flows on one link when every host sends to the host some places after it in
    /// `order`, as a mean over such shifts. At 1, no flow is ever held back.
    ///
    /// On a link with half the rate of the median host, each flow counts twice.
    ///
    /// Pass one rail's ports to score that rail alone. The result is `None` with fewer than two
    /// hosts.
    pub fn shift_contention(&self, order: &[PortId]) -> Option<f64> {
        let hosts = self.hosts(order.iter().copied())?;
        let rates = self.rates();
        let mut line_rates: Vec<_> = hosts.iter().map(|host| rates.of(host.port)).collect();
        let line_rate = *line_rates.select_nth_unstable_by(hosts.len() / 2, f64::total_cmp).1;
        let (wiring, all_arrive) = (&self.wiring, self.all_arrive());
        let worst_in = |flows: &mut Vec<ByShift>, shifts: &[usize]| {
            flows.clear();
            flows.resize(wiring.port_count(), [0; TOGETHER]);
            let mut usual = count_shifts(wiring, all_arrive, &hosts, shifts, flows);
            let mut worst = [0.0_f64; TOGETHER];
            for (port, flows) in flows.iter().enumerate() {
                if rates.at(port) == line_rate {
                    for shift in 0..TOGETHER {
                        usual[shift] = usual[shift].max(flows[shift]);
                    }
                } else {
                    let weight = line_rate / rates.at(port);
                    let weighed = flows.iter().map(|&flows| f64::from(flows) * weight);
                    worst.iter_mut().zip(weighed).for_each(|(most, it)| *most = most.max(it));
                }
            }
            (0..shifts.len()).map(|it| worst[it].max(usual[it].into())).collect::<Vec<_>>()
        };
        // An odd stride, so that the sample does not fall in step with the size of a leaf.
        let shifts: Vec<_> = (1..hosts.len()).step_by((hosts.len() / SHIFTS) | 1).collect();
        let groups = shifts.par_chunks(TOGETHER).with_min_len(4);
        Some(mean(groups.map_init(Vec::new, worst_in).flatten_iter().collect()))
    }

    fn hosts(&self, ports: impl Iterator<Item = PortId>) -> Option<Vec<Target>> {
        let targets = ports.filter_map(|port| targets_of(self.fabric.port(port)).next());
        Some(targets.filter(|target| target.is_host).collect::<Vec<_>>())
            .filter(|all| all.len() > 1)
    }
}

/// Sums in order, so that the number of threads cannot change the rounding.
fn mean(values: Vec<f64>) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// A number for each of the shifts that are followed together.
type ByShift = [u16; TOGETHER];

/// The flows to one host in consecutive shifts, which have reached the same switch.
#[derive(Clone, Copy, Default)]
struct ShiftRun {
    at: u32,
    first: u8,
    end: u8,
}

impl ShiftRun {
    /// Joins the last of `count` convoys or follows it, unless this one has arrived.
    #[inline(always)]
    fn append_to(self, runs: &mut [Self; TOGETHER], count: &mut usize, goal: u32) {
        match runs.get_mut(count.wrapping_sub(1)) {
            Some(last) if last.at == self.at && last.end == self.first => last.end = self.end,
            _ => {
                runs[*count] = self;
                *count += usize::from(self.at != goal);
            }
        }
    }
}

/// Adds each shift's flows to the ports that they leave by. Lost flows do not count. Gives 1 for
/// each shift in which any flow arrives.
fn count_shifts(
    wiring: &Wiring<'_>,
    all_arrive: bool,
    hosts: &[Target],
    shifts: &[usize],
    flows: &mut [ByShift],
) -> ByShift {
    let ones_before: [ByShift; TOGETHER + 1] =
        std::array::from_fn(|end| std::array::from_fn(|shift| u16::from(shift < end)));
    // Twice over, so that no shift wraps round.
    let switches: Vec<_> = hosts.iter().chain(hosts).map(|host| narrow(host.switch)).collect();
    let (next_switches, mut any_arrives) = (wiring.next_switches(), [0; TOGETHER]);
    let mut runs = [ShiftRun::default(); TOGETHER];
    for (rank, to) in hosts.iter().enumerate() {
        let (goal, lid, mut count) = (narrow(to.switch), to.lid.get(), 0);
        for (first, &shift) in (0_u8..).zip(shifts).take(TOGETHER) {
            let at = switches[rank + hosts.len() - shift];
            if all_arrive || arrives(wiring, at as usize, to) {
                any_arrives[usize::from(first)] = 1;
                if at != goal {
                    let exit = exit_of(wiring, at, lid) as usize;
                    let own = &mut flows[exit][usize::from(first)];
                    *own = own.saturating_add(1);
                    let run = ShiftRun { at: next_switches[exit], first, end: first + 1 };
                    run.append_to(&mut runs, &mut count, goal);
                }
            }
        }
        while count > 0 {
            let mut going_on: usize = 0;
            for index in 0..count {
                let ShiftRun { at, first, end } = runs[index];
                let exit = exit_of(wiring, at, lid) as usize;
                let (before, upto) =
                    (&ones_before[usize::from(first)], &ones_before[usize::from(end)]);
                let mut sums = flows[exit];
                for shift in 0..TOGETHER {
                    sums[shift] = sums[shift].saturating_add(upto[shift] ^ before[shift]);
                }
                flows[exit] = sums;
                ShiftRun { at: next_switches[exit], first, end }.append_to(
                    &mut runs,
                    &mut going_on,
                    goal,
                );
            }
            count = going_on;
        }
    }
    any_arrives
}

/// The port by which a packet leaves a switch, if it is known to arrive.
#[inline(always)]
fn exit_of(wiring: &Wiring<'_>, switch: u32, lid: u16) -> u32 {
    wiring.port_zero(switch as usize) + u32::from(wiring.row(switch as usize)[usize::from(lid)])
}

/// What all random pairings share.
struct Pairs<'a> {
    wiring: &'a Wiring<'a>,
    all_arrive: bool,
    hosts: Vec<Target>,
    /// For each host, its switch and the time that its link takes for a bit.
    senders: Vec<(u32, f64)>,
    /// A flow to each host, by LID, which has yet to be given its source.
    flows: Vec<Flow>,
    /// For each port, the time that its link takes for a bit.
    bit_times: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Flow {
    to: u32,
    lid: u16,
    at: u32,
    goal: u32,
}

/// What the flows of some pairings are followed in.
#[derive(Default)]
struct Scratch {
    pairings: [Pairing; PAIRINGS_TOGETHER],
    travelling: Vec<Flow>,
    by_port: Vec<u32>,
}

#[derive(Default)]
struct Pairing {
    /// For each host, the one whose flow reaches it, or a number out of range.
    senders: Vec<u32>,
    /// The target of a flow, and a port that it has left by.
    hops: Vec<(u32, u32)>,
}

impl<'a> Pairs<'a> {
    fn new(checker: &'a Checker<'a>, hosts: Vec<Target>) -> Self {
        let (wiring, rates) = (&checker.wiring, checker.rates());
        let flow = |(to, host): (u32, &Target)| Flow {
            to,
            lid: host.lid.get(),
            at: 0,
            goal: narrow(host.switch),
        };
        let mut flows: Vec<_> = (0..).zip(&hosts).map(flow).collect();
        flows.sort_by_key(|flow| flow.lid);
        Self {
            wiring,
            all_arrive: checker.all_arrive(),
            senders: hosts
                .iter()
                .map(|it| (narrow(it.switch), rates.of(it.port).recip()))
                .collect(),
            hosts,
            flows,
            bit_times: (0..wiring.port_count()).map(|port| rates.at(port).recip()).collect(),
        }
    }

    /// For the pairing of each seed, the mean share of their line rates that its flows get.
    fn shares(&self, seeds: &[usize], traffic: &mut Scratch) -> Vec<f64> {
        let Scratch { pairings, travelling, by_port } = traffic;
        let pairings = &mut pairings[..seeds.len()];
        pairings.iter_mut().zip(seeds).for_each(|(it, &seed)| it.draw(self.hosts.len(), seed));
        for wave in self.flows.chunks(WAVE) {
            for pairing in &mut *pairings {
                self.set_out(wave, pairing, travelling);
                pairing.travel(self.wiring, travelling);
            }
        }
        pairings.iter().map(|pairing| self.share(pairing, by_port)).collect()
    }

    fn set_out(&self, wave: &[Flow], pairing: &mut Pairing, travelling: &mut Vec<Flow>) {
        for &flow in wave {
            let sender = &mut pairing.senders[flow.to as usize];
            let Some(&(at, _)) = self.senders.get(*sender as usize) else { continue };
            if !self.all_arrive && !arrives(self.wiring, at as usize, &self.hosts[flow.to as usize])
            {
                *sender = u32::MAX;
            } else if at != flow.goal {
                travelling.push(Flow { at, ..flow });
            }
        }
    }

    fn share(&self, Pairing { senders, hops }: &Pairing, by_port: &mut Vec<u32>) -> f64 {
        by_port.clear();
        by_port.resize(self.bit_times.len(), 0);
        hops.iter().for_each(|&(_, exit)| by_port[exit as usize] += 1);
        // For the flow to each host, the time for a bit on its slowest link between switches.
        let mut times = vec![0.0; senders.len()];
        for &(to, exit) in hops {
            let time = self.bit_times[exit as usize] * f64::from(by_port[exit as usize]);
            times[to as usize] = longer(time, times[to as usize]);
        }
        let share = |((&from, to), time): ((&u32, &(u32, f64)), f64)| {
            let alone = longer(self.senders.get(from as usize)?.1, to.1);
            Some(alone / longer(alone, time))
        };
        let shares = senders.iter().zip(&self.senders).zip(times).filter_map(share);
        shares.sum::<f64>() / (senders.len() / 2 * 2) as f64
    }
}

/// One instruction, as it need not mind NaNs.
#[inline(always)]
fn longer(one: f64, other: f64) -> f64 {
    if one > other { one } else { other }
}

impl Pairing {
    fn draw(&mut self, hosts: usize, seed: usize) {
        let mut order: Vec<_> = (0..narrow(hosts)).collect();
        fastrand::Rng::with_seed(seed as u64).shuffle(&mut order);
        self.hops.clear();
        self.senders.clear();
        self.senders.resize(hosts, u32::MAX);
        for &[one, other] in order.as_chunks().0 {
            (self.senders[one as usize], self.senders[other as usize]) = (other, one);
        }
    }

    /// All flows take a hop together, with no branch that depends on where they are, so that their
    /// reads of the tables can overlap.
    fn travel(&mut self, wiring: &Wiring<'_>, travelling: &mut Vec<Flow>) {
        let next_switches = wiring.next_switches();
        while !travelling.is_empty() {
            let before = self.hops.len();
            self.hops.extend(travelling.iter().map(|it| (it.to, exit_of(wiring, it.at, it.lid))));
            let (flows, mut going_on) = (&mut travelling[..], 0);
            for (index, &(_, exit)) in self.hops[before..].iter().enumerate() {
                let flow = Flow { at: next_switches[exit as usize], ..flows[index] };
                flows[going_on] = flow;
                going_on += usize::from(flow.at != flow.goal);
            }
            travelling.truncate(going_on);
        }
    }
}

fn arrives(wiring: &Wiring<'_>, switch: usize, to: &Target) -> bool {
    let step = |switch| wiring.step(switch, to.lid, Some(to.port));
    let steps = std::iter::successors(Some(step(switch)), |last| match *last {
        Action::Forward { next, .. } => Some(step(next)),
        _ => None,
    });
    matches!(steps.take(MOST_SWITCHES.min(wiring.switch_count())).last(), Some(Action::Deliver))
}
