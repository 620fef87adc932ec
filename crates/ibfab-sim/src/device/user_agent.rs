//! The slot in which a node keeps the agents that a user has put into it.

use std::sync::{Mutex, PoisonError};

use ibfab_mad::Agent;

/// The mutex is never locked. It only keeps the simulator `Sync`, which a handler need not be.
#[derive(Debug, Default)]
pub(crate) struct UserAgent(Option<Box<Mutex<Agent>>>);

impl UserAgent {
    pub(crate) fn add(&mut self, agent: Agent) {
        let earlier = self.get().map(std::mem::take).unwrap_or_default();
        self.0 = Some(Box::new(Mutex::new(earlier.and(agent))));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn get(&mut self) -> Option<&mut Agent> {
        Some(self.0.as_mut()?.get_mut().unwrap_or_else(PoisonError::into_inner))
    }
}
