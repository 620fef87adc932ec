//! The simulator and the programs on it, and the loop that lets their time pass.

use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;

use ibfab_mad::{Address, Instant, TransportError};
use ibfab_sim::{ClientId, Simulator};
use ibfab_wire::Guid;
use ibfab_wire::smp::SmState;

use crate::manager::{Manager, Tap};

/// The testbed's end of a [`TestPort`](crate::TestPort).
pub(crate) struct OpenPort {
    pub(crate) guid: Guid,
    pub(crate) inbox: VecDeque<(Address, Vec<u8>)>,
    pub(crate) failure: Option<TransportError>,
    /// The task that waits on it.
    pub(crate) waker: Option<Waker>,
}

impl OpenPort {
    pub(crate) fn is_readable(&self) -> bool {
        !self.inbox.is_empty() || self.failure.is_some()
    }
}

/// `Action` is whatever a test has scheduled. The subnet only hands it back when it is due.
pub(crate) struct Subnet<Action> {
    pub(crate) simulator: Simulator,
    pub(crate) managers: Vec<Manager>,
    pub(crate) ports: BTreeMap<ClientId, OpenPort>,
    /// By time, and within one instant in the order given.
    pub(crate) actions: BTreeMap<Instant, VecDeque<Action>>,
    pub(crate) tap: Option<Tap>,
    /// What tokio's clock said when this one last caught up with it.
    #[cfg(feature = "tokio")]
    pub(crate) tokio_time: Option<tokio::time::Instant>,
}

impl<Action> Subnet<Action> {
    pub(crate) fn new(simulator: Simulator) -> Self {
        Self {
            simulator,
            managers: Vec::new(),
            ports: BTreeMap::new(),
            actions: BTreeMap::new(),
            tap: None,
            #[cfg(feature = "tokio")]
            tokio_time: None,
        }
    }

    pub(crate) fn port(&mut self, client: ClientId) -> &mut OpenPort {
        self.ports.get_mut(&client).expect("a port is listed until it is dropped")
    }

    pub(crate) fn master(&self) -> Option<usize> {
        self.managers.iter().position(|it| it.core.state() == SmState::Master)
    }

    /// When anything next happens by itself.
    pub(crate) fn next_event_time(&self) -> Option<Instant> {
        let managers = self.managers.iter().filter_map(|it| it.due);
        managers
            .chain(self.simulator.next_event_time())
            .chain(self.actions.keys().next().copied())
            .min()
    }

    /// Lets time pass until `deadline`, or until `is_done`. It stops early for an action that is
    /// due, which the caller must run without the lock.
    pub(crate) fn run(
        &mut self,
        deadline: Instant,
        is_done: &mut impl FnMut(&mut Self) -> bool,
    ) -> Option<Action> {
        loop {
            self.serve();
            if let Some(action) = self.take_due_action() {
                return Some(action);
            }
            if is_done(self) {
                return None;
            }
            let Some(next) = self.next_event_time().filter(|&next| next <= deadline) else {
                self.simulator.advance_to(deadline);
                return None;
            };
            self.simulator.advance_to(next);
        }
    }

    /// Wakes the tasks that wait on ports, so that they set their timers again: something new has
    /// been scheduled.
    pub(crate) fn wake_ports(&mut self, except: Option<ClientId>) {
        let others = self.ports.iter_mut().filter(|(client, _)| Some(**client) != except);
        others.filter_map(|(_, port)| port.waker.take()).for_each(Waker::wake);
    }

    fn serve(&mut self) {
        let Self { simulator, managers, ports, tap, .. } = self;
        managers.retain_mut(|manager| {
            manager.serve(simulator, tap);
            if manager.has_stopped {
                simulator.detach(manager.client);
            }
            !manager.has_stopped
        });
        for (&client, port) in ports {
            let mut mad = Vec::new();
            while let Some(from) = simulator.receive(client, &mut mad) {
                port.inbox.push_back((from, std::mem::take(&mut mad)));
                port.waker.take().into_iter().for_each(Waker::wake);
            }
        }
    }

    fn take_due_action(&mut self) -> Option<Action> {
        let mut first =
            self.actions.first_entry().filter(|it| *it.key() <= self.simulator.now())?;
        let action = first.get_mut().pop_front();
        if first.get().is_empty() {
            first.remove();
        }
        action
    }
}
