//! Drives a whole run. The shards advance in parallel, one lookahead period at a time, and exchange
//! their packets and credits after each period.

use fastrand::Rng;
use rayon::prelude::*;

use super::sharding::{PORTS_IN_A_SHARD, Sharding};
use super::{Simulation, deadlock, measure};
use crate::model::network::Network;
use crate::model::report::Outcome;
use crate::model::workload::Workload;
use crate::{Deadlock, Time};

/// Progress is shown, and deadlock looked for, after this many packet times.
const SLICE_PACKETS: u64 = 50;

struct Run<'a> {
    network: &'a Network<'a>,
    lookahead: Time,
    shards: Vec<Simulation<'a>>,
    /// When the shards last exchanged packets and credits, if they have not yet taken them in.
    exchanged_at: Option<Time>,
    hops_since_search: u64,
    deadlock: Option<Deadlock>,
}

/// Runs a workload. `advance` is told of each further share of the run that is done.
pub(crate) fn run(
    network: &Network<'_>,
    workload: &Workload,
    seed: u64,
    advance: &dyn Fn(f64),
) -> Outcome {
    run_in(&Sharding::new(network, workload, PORTS_IN_A_SHARD), network, workload, seed, advance)
}

fn run_in(
    sharding: &Sharding,
    network: &Network<'_>,
    workload: &Workload,
    seed: u64,
    advance: &dyn Fn(f64),
) -> Outcome {
    let mut others = Rng::with_seed(!seed);
    let seeds = std::iter::successors(Some(seed), |_| Some(others.u64(..)));
    let shard = |(shard, seed)| Simulation::new(network, workload, (sharding, shard), seed);
    let mut run = Run {
        network,
        lookahead: sharding.lookahead,
        shards: (0..).zip(seeds).take(sharding.shards.len()).map(shard).collect(),
        exchanged_at: None,
        hops_since_search: 0,
        deadlock: None,
    };
    let mut shown = 0.0;
    let mut show = |done: f64| advance(done - std::mem::replace(&mut shown, done));
    let (end, is_finished) = match workload.is_finite() {
        true => run.run_to_completion(workload, &mut show),
        false => (run.run_endless(workload, &mut show), false),
    };
    show(1.0);
    Outcome { deadlock: run.deadlock, ..measure::outcome(run.shards, end, is_finished) }
}

impl Run<'_> {
    /// Returns when it ended.
    fn run_endless(&mut self, workload: &Workload, show: &mut dyn FnMut(f64)) -> Time {
        let (warm_up, duration) = measure::periods(self.network, workload);
        let end = warm_up + duration;
        while self.run_slice(warm_up) {
            show(self.now().share_of(end));
        }
        // A frozen fabric has no more events, so the clock still shows when it froze.
        self.look_for_deadlock(true);
        self.shards.iter_mut().for_each(|shard| shard.start_measuring(warm_up));
        while self.run_slice(end) {
            show(self.now().share_of(end));
        }
        self.look_for_deadlock(true);
        end
    }

    /// Returns when it ended, and whether all messages had then arrived.
    fn run_to_completion(
        &mut self,
        workload: &Workload,
        show: &mut dyn FnMut(f64),
    ) -> (Time, bool) {
        let messages = workload.streams.iter().map(|it| it.messages()).fold(0, u64::saturating_add);
        let delivered = |run: &Self| run.shards.iter().map(|it| it.hosts.delivered).sum::<u64>();
        while delivered(self) < messages && self.deadlock.is_none() && self.run_slice(Time::NEVER) {
            show(delivered(self) as f64 / messages as f64);
        }
        self.look_for_deadlock(true);
        let last_delivery = self.shards.iter().map(|shard| shard.counters.last_delivery).max();
        let is_finished = delivered(self) == messages;
        (last_delivery.filter(|_| is_finished).unwrap_or(self.now()), is_finished)
    }

    fn now(&self) -> Time {
        self.shards.iter().map(|shard| shard.now).max().unwrap_or_default()
    }

    fn packet_hops(&self) -> u64 {
        self.shards.iter().map(|shard| shard.counters.packet_hops).sum()
    }

    /// No event is due before this.
    fn next_event(&self) -> Time {
        let of_shards = || self.shards.iter().map(Simulation::next_event).min();
        self.exchanged_at.or_else(of_shards).unwrap_or(Time::NEVER)
    }

    /// Serves some of the events that are due before `end`, and says whether there were any.
    fn run_slice(&mut self, end: Time) -> bool {
        let mut start = self.next_event();
        if start >= end {
            return false;
        }
        let packet_time = self.network.wire(self.network.host(0).port).packet_time();
        let slice = packet_time * SLICE_PACKETS;
        let (end, hops_before) = (end.min(start + slice), self.packet_hops());
        while start < end {
            self.serve_until(end.min(start + self.lookahead.min(slice)));
            start = self.next_event();
        }
        // The search visits every port, so it waits until as much other work has been done.
        self.hops_since_search += self.packet_hops() - hops_before + 1;
        if self.hops_since_search > self.shards.iter().map(|it| it.port_vls.len() as u64).sum() {
            self.hops_since_search = 0;
            self.look_for_deadlock(false);
        }
        true
    }

    fn serve_until(&mut self, end: Time) {
        if let [only] = &mut self.shards[..] {
            return only.serve_until(end);
        }
        let exchanged_at = self.exchanged_at.take();
        self.shards.par_iter_mut().with_max_len(1).for_each(|shard| {
            exchanged_at.into_iter().for_each(|now| shard.receive_transfers(now));
            shard.serve_until(end);
            shard.send_transfers();
        });
        for from in 0..self.shards.len() {
            let mut outgoing = std::mem::take(&mut self.shards[from].outgoing);
            for (transfer, to) in outgoing.iter_mut().zip(&mut self.shards) {
                self.exchanged_at = self.exchanged_at.or((!transfer.is_empty()).then_some(end));
                std::mem::swap(transfer, &mut to.incoming[from]);
            }
            self.shards[from].outgoing = outgoing;
        }
    }

    /// Unless it is `thorough`, the search leaves out VLs that have sent since the last one.
    fn look_for_deadlock(&mut self, thorough: bool) {
        if self.deadlock.is_none() {
            let now = self.now();
            self.deadlock = deadlock::find(self.network, &mut self.shards, now, thorough);
        }
    }
}

#[cfg(test)]
mod tests {
    use ibfab_route::Router;
    use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};

    use super::*;
    use crate::{Fault, Pattern, Size, Traffic};

    /// The outcomes of one shard and of many.
    fn whole_and_divided(
        shape: Shape,
        engine: &str,
        set_up: impl for<'a> Fn(Traffic<'a>, &ibfab_topo::Fabric) -> Traffic<'a>,
    ) -> [Outcome; 2] {
        let mut fabric = Generator::new(shape).with_shuffled_guids(true).generate().unwrap();
        LidPolicy::new().assign(&mut fabric, &mut LidCache::new()).unwrap();
        let routes = Router::new().with_engines(engine).unwrap().route(&fabric).unwrap();
        let traffic = Traffic::new(&fabric, &routes).with_warm_up(Time::from_micros(20));
        let traffic = set_up(traffic.with_duration(Time::from_micros(60)), &fabric);
        let network = Network::new(&traffic).unwrap();
        let workload = Workload::new(&network, &mut Rng::with_seed(1)).unwrap();
        [usize::MAX, 4].map(|ports| {
            let sharding = Sharding::new(&network, &workload, ports);
            assert_eq!(sharding.is_divided(), ports == 4);
            run_in(&sharding, &network, &workload, 1, &|_| {})
        })
    }

    fn ring() -> Shape {
        Shape::Torus { dimensions: vec![7], hosts_per_switch: 2 }
    }

    #[test]
    fn shards_deliver_as_much_and_as_soon_as_the_whole() {
        for (shape, engine) in [(Shape::KAry { radix: 6 }, "auto"), (ring(), "dateline")] {
            let figures = whole_and_divided(shape, engine, |it, _| it).map(|outcome| {
                let latencies = [&outcome.packets.as_ref().unwrap().latencies].into_iter();
                let latency = crate::model::report::Latencies::summarize(latencies).unwrap();
                let busy = outcome.ports.iter().map(|port| port.busy).sum();
                [outcome.streams.iter().map(|it| it.1).sum(), busy, latency.mean.as_nanos_f64()]
            });
            for ((whole, divided), slack) in
                figures[0].iter().zip(figures[1]).zip([0.03, 0.03, 0.15])
            {
                assert!((divided / whole - 1.0).abs() < slack, "{engine}: {figures:?}");
            }
        }
    }

    #[test]
    fn with_nothing_left_to_chance_shards_end_at_the_same_moment() {
        let [whole, divided] =
            whole_and_divided(Shape::KAry { radix: 4 }, "auto", |traffic, fabric| {
                let long = fabric.cables().find(|it| it.joins_switches()).unwrap().ends()[0].id();
                let traffic = traffic.with_pattern(Pattern::Shift { by: Some(5) });
                traffic.with_bytes(Size::from_mib(1)).with_fault(Fault::Long(long, 2000.0))
            });
        assert!(whole.completion.is_some() && whole.ports.iter().any(|port| port.stalled > 0.0));
        assert_eq!(
            (whole.completion, whole.packet_hops),
            (divided.completion, divided.packet_hops)
        );
    }

    #[test]
    fn a_deadlock_is_found_across_shards() {
        let [whole, divided] = whole_and_divided(ring(), "minhop", |it, _| {
            it.with_pattern(Pattern::Shift { by: Some(4) })
        });
        let cycle = |outcome: Outcome| outcome.deadlock.unwrap().cycle;
        assert_eq!(cycle(whole), cycle(divided));
    }
}
