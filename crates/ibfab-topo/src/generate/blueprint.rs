//! Switches, servers and cables that have no GUIDs or port numbers yet.

use std::ops::Range;

use fastrand::Rng;
use ibfab_wire::{Guid, LinkRate, PortNum};

use super::{GenerateError, require};
use crate::Islands;
use crate::limits::{MAX_NODES, MAX_PORTS};
use crate::{BuildError, Fabric, FabricBuilder, NodeSpec};

/// A locally administered prefix, which no maker's hardware has.
const GUID_PREFIX: u64 = 0x0200_0000_0000_0000;
/// Leaves room for port GUIDs between node GUIDs.
const GUID_STRIDE: u64 = 0x10;

/// An index into a blueprint's switches.
pub(crate) type Switch = usize;

/// A switch, and the turn in which a cable was plugged into it, from 0.
type CableEnd = (Switch, u8);

#[derive(Debug)]
pub(crate) struct Blueprint {
    names: Vec<String>,
    ports_used: Vec<u8>,
    /// The most ports that any switch uses, which every switch will have.
    radix: u8,
    servers: usize,
    /// The servers from this one on are storage.
    first_storage: Option<usize>,
    adapters: Vec<Adapter>,
    cables: Vec<[CableEnd; 2]>,
    host_rate: LinkRate,
    switch_rate: LinkRate,
}

#[derive(Debug)]
struct Adapter {
    server: usize,
    slot: usize,
    socket: CableEnd,
}

impl Blueprint {
    pub(crate) fn new(host_rate: LinkRate, switch_rate: LinkRate) -> Self {
        Self {
            names: Vec::new(),
            ports_used: Vec::new(),
            radix: 1,
            servers: 0,
            first_storage: None,
            adapters: Vec::new(),
            cables: Vec::new(),
            host_rate,
            switch_rate,
        }
    }

    /// Adds switches named `role` and a number from 1.
    pub(crate) fn add_switches(
        &mut self,
        role: &str,
        count: usize,
    ) -> Result<Range<Switch>, GenerateError> {
        self.add_named_switches(count, |index| numbered(role, index, count))
    }

    pub(crate) fn add_named_switches(
        &mut self,
        count: usize,
        name: impl Fn(usize) -> String,
    ) -> Result<Range<Switch>, GenerateError> {
        self.check_room(count)?;
        let first = self.names.len();
        self.names.extend((0..count).map(name));
        self.ports_used.resize(self.names.len(), 0);
        Ok(first..self.names.len())
    }

    /// Adds `count` servers with one adapter to each of `switches`.
    pub(crate) fn add_hosts(
        &mut self,
        mut switches: Range<Switch>,
        count: usize,
    ) -> Result<(), GenerateError> {
        switches
            .try_for_each(|switch| (0..count).try_for_each(|_| self.add_server(switch..switch + 1)))
    }

    /// Adds a server with an adapter on each of `switches`.
    pub(crate) fn add_server(
        &mut self,
        switches: impl ExactSizeIterator<Item = Switch>,
    ) -> Result<(), GenerateError> {
        self.check_room(switches.len())?;
        for (slot, switch) in switches.enumerate() {
            let socket = self.take_socket(switch)?;
            self.adapters.push(Adapter { server: self.servers, slot, socket });
        }
        self.servers += 1;
        Ok(())
    }

    /// Names the servers that follow `storage`, and not `node`.
    pub(crate) fn begin_storage(&mut self) {
        self.first_storage = Some(self.servers);
    }

    pub(crate) fn add_cables(
        &mut self,
        from: Switch,
        to: Switch,
        count: usize,
    ) -> Result<(), GenerateError> {
        for _ in 0..count {
            let cable = [self.take_socket(from)?, self.take_socket(to)?];
            self.cables.push(cable);
        }
        Ok(())
    }

    /// Leaves the ports of `switch` up to `last` without a cable, if they have none yet.
    pub(crate) fn skip_ports(&mut self, switch: Switch, last: usize) -> Result<(), GenerateError> {
        (self.ports_used[switch].into()..last).try_for_each(|_| self.take_socket(switch).map(drop))
    }

    /// Removes a random share of the cables between switches, sparing a random spanning tree.
    pub(super) fn cut(&mut self, share: f64, rng: &mut Rng) -> Result<(), GenerateError> {
        #[expect(clippy::cast_possible_truncation, reason = "a share of a count fits the count")]
        let wanted = (share * self.cables.len() as f64).round() as usize;
        self.unplug(wanted, rng).map(drop)
    }

    /// Moves one end of `count` cables between switches to a switch that is neither of its ends.
    pub(super) fn misplug(&mut self, count: usize, rng: &mut Rng) -> Result<(), GenerateError> {
        if count == 0 {
            return Ok(());
        }
        require(self.names.len() > 2, "a stray cable needs a third switch to lead to")?;
        for [near, far] in self.unplug(count, rng)? {
            let mut others: Vec<_> = (0..self.names.len()).collect();
            others.retain(|&switch| switch != near.0 && switch != far.0);
            shuffle(&mut others, rng);
            let socket = self.take_socket(others[0])?;
            self.cables.push([near, socket]);
        }
        Ok(())
    }

    fn unplug(
        &mut self,
        wanted: usize,
        rng: &mut Rng,
    ) -> Result<Vec<[CableEnd; 2]>, GenerateError> {
        shuffle(&mut self.cables, rng);
        let mut islands = Islands::new(self.names.len());
        let (mut kept, mut spare): (Vec<_>, Vec<_>) =
            self.cables.iter().partition(|[from, to]| islands.join_switches(from.0, to.0));
        let Some(staying) = spare.len().checked_sub(wanted) else {
            return Err(GenerateError::TooManyCuts { wanted, possible: spare.len() });
        };
        kept.extend(spare.drain(..staying));
        self.cables = kept;
        Ok(spare)
    }

    /// Numbers the ports and deals out the GUIDs, at random where a source of chance is given.
    pub(crate) fn build(
        &self,
        port_shuffler: Option<Rng>,
        guid_shuffler: Option<Rng>,
    ) -> Result<Fabric, BuildError> {
        let guids = self.guids(guid_shuffler);
        let (switch_guids, adapter_guids) = guids.split_at(self.names.len());
        let port_numbers = self.port_numbers(port_shuffler);
        let mut builder = FabricBuilder::new();
        let specs = self.names.iter().zip(switch_guids).map(|(name, &guid)| {
            NodeSpec::switch(guid, self.radix)
                .with_description(name.as_str())
                .with_enhanced_port0(true)
        });
        let switches: Vec<_> = specs.map(|spec| builder.add_node(spec)).collect();
        let port =
            |(switch, turn): CableEnd| (switches[switch], port_numbers[switch][usize::from(turn)]);

        for &[from, to] in &self.cables {
            builder.connect(port(from), port(to), Some(self.switch_rate))?;
        }
        for (index, adapter) in self.adapters.iter().enumerate() {
            let nodes = self.first_storage.unwrap_or(self.servers);
            let server = match adapter.server.checked_sub(nodes) {
                Some(storage) => numbered("storage", storage, self.servers - nodes),
                None => numbered("node", adapter.server, nodes),
            };
            let spec = NodeSpec::adapter(adapter_guids[index], 1)
                .with_description(format!("{server} hca{}", adapter.slot))
                .with_system_guid(adapter_guids[index - adapter.slot]);
            let host = (builder.add_node(spec), PortNum::new(1));
            builder.connect(host, port(adapter.socket), Some(self.host_rate))?;
            if index == 0 {
                builder.set_origin(host)?;
            }
        }
        builder.build()
    }

    fn guids(&self, shuffler: Option<Rng>) -> Vec<Guid> {
        let serials = (1..).take(self.names.len() + self.adapters.len());
        let mut guids: Vec<_> = serials.map(|n| Guid::new(GUID_PREFIX + n * GUID_STRIDE)).collect();
        if let Some(mut rng) = shuffler {
            shuffle(&mut guids, &mut rng);
        }
        guids
    }

    /// For each switch, its port numbers in the order that they are used.
    fn port_numbers(&self, shuffler: Option<Rng>) -> Vec<Vec<PortNum>> {
        let in_order: Vec<_> = (1..=self.radix).map(PortNum::new).collect();
        let mut numbers = vec![in_order; self.names.len()];
        if let Some(mut rng) = shuffler {
            numbers.iter_mut().for_each(|ports| shuffle(ports, &mut rng));
        }
        numbers
    }

    fn take_socket(&mut self, switch: Switch) -> Result<CableEnd, GenerateError> {
        let turn = self.ports_used[switch];
        within(usize::from(turn) + 1, PortNum::MAX.index(), "ports on one switch")?;
        self.ports_used[switch] += 1;
        self.radix = self.radix.max(turn + 1);
        let ports = self.names.len() * (usize::from(self.radix) + 1) + self.adapters.len();
        within(ports, MAX_PORTS, "ports").map(|()| (switch, turn))
    }

    fn check_room(&self, more_nodes: usize) -> Result<(), GenerateError> {
        within(
            (self.names.len() + self.adapters.len()).saturating_add(more_nodes),
            MAX_NODES,
            "nodes",
        )
    }
}

fn within(count: usize, limit: usize, unit: &'static str) -> Result<(), GenerateError> {
    if count <= limit { Ok(()) } else { Err(GenerateError::TooLarge { limit, unit }) }
}

/// A name such as `leaf07`, padded so that plain sorting keeps `count` of them in order.
pub(crate) fn numbered(role: &str, index: usize, count: usize) -> String {
    format!("{role}{:0width$}", index + 1, width = count.ilog10() as usize + 1)
}

/// Shuffles by 32-bit draws, so that a seed gives the same order on every platform.
pub(crate) fn shuffle<T>(items: &mut [T], rng: &mut Rng) {
    for (index, bound) in (0..items.len()).zip(0u32..) {
        items.swap(index, rng.u32(..=bound) as usize);
    }
}
