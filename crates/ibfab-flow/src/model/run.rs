//! Runs [`Traffic`] on one of the two engines, once for each seed, and sums the outcomes up in a
//! [`Report`].

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::network::Network;
use super::report::Outcome;
use super::units::whole;
use super::workload::Workload;
use super::{flow_level, packet_level};
use crate::{ModelError, Report, Traffic};

impl Traffic<'_> {
    /// Simulates every packet.
    ///
    /// # Errors
    /// If the settings are impossible. A deadlock is no error: the report tells of it.
    pub fn simulate(&self) -> Result<Report, ModelError> {
        self.run_all(|network, workload, seed, advance| {
            let mut outcome = packet_level::run(network, workload, seed, advance);
            outcome.victims = flow_level::find_victims(network, workload, &outcome);
            Ok(outcome)
        })
    }

    /// Works out max-min fair rates, with no packets. It takes seconds on the largest fabrics, and
    /// knows nothing of latency, of deadlock or of congestion that spreads.
    ///
    /// # Errors
    /// If the settings are impossible, or need packets.
    pub fn solve(&self) -> Result<Report, ModelError> {
        self.run_all(|network, workload, _, advance| {
            flow_level::run(network, workload).inspect(|_| advance(1.0))
        })
    }

    /// `run` is given a function to tell how much more of its own work it has done.
    fn run_all(
        &self,
        run: impl Fn(&Network<'_>, &Workload, u64, &dyn Fn(f64)) -> Result<Outcome, ModelError> + Sync,
    ) -> Result<Report, ModelError> {
        const STEPS_IN_A_RUN: f64 = 1e9;
        self.check()?;
        let network = Network::new(self)?;
        let steps_done = AtomicU64::new(0);
        let advance = |share: f64| {
            let steps = whole(share * STEPS_IN_A_RUN);
            let done = steps_done.fetch_add(steps, Ordering::Relaxed) + steps;
            self.on_progress.0((done as f64 / STEPS_IN_A_RUN / f64::from(self.runs)).min(1.0));
        };
        let outcomes = (0..self.runs).into_par_iter().map(|repeat| {
            let mut random = fastrand::Rng::with_seed(self.seed.wrapping_add(repeat.into()));
            let workload = Workload::new(&network, &mut random)?;
            run(&network, &workload, random.u64(..), &advance)
        });
        Ok(Report::new(&network, &outcomes.collect::<Result<Vec<_>, _>>()?))
    }
}
