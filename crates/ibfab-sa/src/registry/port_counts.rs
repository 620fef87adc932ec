//! Counts what each port holds, for its quotas.

use std::collections::HashMap;

use ibfab_wire::Guid;

#[derive(Debug, Default)]
pub(super) struct PortCounts(HashMap<Guid, usize>);

impl PortCounts {
    pub(super) fn of(&self, port: Guid) -> usize {
        self.0.get(&port).copied().unwrap_or(0)
    }

    pub(super) fn add(&mut self, port: Guid) {
        *self.0.entry(port).or_default() += 1;
    }

    pub(super) fn remove(&mut self, port: Guid) {
        match self.of(port) {
            0 | 1 => self.0.remove(&port),
            count => self.0.insert(port, count - 1),
        };
    }
}
