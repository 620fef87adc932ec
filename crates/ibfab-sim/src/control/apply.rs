//! What each command does, and what it says.

use ibfab_mad::Address;
use ibfab_topo::PortId;
use ibfab_wire::smp::SwitchInfo;
use ibfab_wire::{Layout, Lid};

use super::{Action, Control, ControlError};
use crate::{FaultError, Simulator};

impl Simulator {
    /// Carries out one [`Control`] line, and returns what to tell the person who gave it.
    ///
    /// # Errors
    /// If the line is not a command, or does not fit the fabric.
    pub fn control(&mut self, line: &str) -> Result<String, ControlError> {
        match line.parse::<Control>()?.action {
            Action::Pull(place) => return self.move_cables(&place, "pulled", Self::pull_cable),
            Action::Restore(place) => {
                return self.move_cables(&place, "restored", Self::restore_cable);
            }
            Action::Cable(port, peer) => {
                self.add_cable(self.find_port(&port)?, self.find_port(&peer)?)?
            }
            Action::Degrade(port, rate) => self.degrade_link(self.find_port(&port)?, rate)?,
            Action::Reboot(node) => self.reboot(self.find_node(&node)?),
            Action::Silence(node, is_silent) => self.set_silent(self.find_node(&node)?, is_silent),
            Action::Describe(node, text) => self.set_description(self.find_node(&node)?, &text),
            Action::Slow(node, delay) => self.set_agent_delay(self.find_node(&node)?, delay),
            Action::Twin(node, original) => {
                let node = self.find_node(&node)?;
                self.duplicate_guid(node, self.find_node(&original)?);
                self.reboot(node);
            }
            Action::LftCapacity(switch, size) => {
                self.replace_switch(&switch, |info| info.set_linear_fdb_cap(size))?
            }
            Action::MftCapacity(switch, size) => {
                self.replace_switch(&switch, |info| info.set_multicast_fdb_cap(size))?
            }
            Action::Route(switch, lid, port) => {
                self.overwrite_route(self.find_node(&switch)?, lid, port)?
            }
            Action::MulticastRoute(switch, lid, ports) => {
                self.overwrite_multicast_route(self.find_node(&switch)?, lid, &ports)?
            }
            Action::PKey(port, index, key) => {
                self.overwrite_p_key(self.find_port(&port)?, index, key)?
            }
            Action::Mtu(port, mtu) => {
                let port = self.find_port(&port)?;
                self.set_port_limits(port, mtu, self.port_info(port).vl_cap());
                self.restart_link(port);
            }
            Action::Count(port, settings) => {
                let port = self.find_port(&port)?;
                settings
                    .into_iter()
                    .for_each(|(counter, value)| self.set_counter(port, counter, value));
            }
            Action::Rise(port, rates) => {
                let port = self.find_port(&port)?;
                rates.into_iter().for_each(|(it, rate)| self.set_counter_rate(port, it, rate));
            }
            Action::Narrow(node) => self.set_narrow_counters(self.find_node(&node)?, true),
            Action::Traffic(share) => self.set_load(share),
            Action::Noisy(port, rate, has_fec) => {
                self.set_bit_error_rate(self.find_port(&port)?, rate, has_fec)?
            }
            Action::SlowHost(port, share) => {
                self.set_intake(self.blueprint.find_host_port(&port)?.id(), share)
            }
            Action::Drop(share, Some(node)) => self.set_node_loss(self.find_node(&node)?, share),
            Action::Drop(share, None) => self.set_noise(self.noise.with_loss(share)),
            Action::Delay(share, longest) => self.set_noise(self.noise.with_delay(share, longest)),
            Action::Duplicate(share) => self.set_noise(self.noise.with_duplication(share)),
            Action::Show(port) => {
                return Ok(format!("{:#}", self.port_info(self.find_port(&port)?).fields()));
            }
            Action::Trace(port, lid) => return Ok(self.describe_trace(self.find_port(&port)?, lid)),
            Action::Topology => return Ok(self.fabric().ibnetdiscover().to_string()),
            Action::Stats => return Ok(self.stats.to_string()),
            Action::Violations => {
                return Ok(lines(self.violations.iter().map(ToString::to_string)));
            }
        }
        Ok(String::new())
    }

    /// No running switch changes its sizes, so it restarts as another model.
    fn replace_switch(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut SwitchInfo) -> &mut SwitchInfo,
    ) -> Result<(), ControlError> {
        let switch = self.find_node(name)?;
        change(&mut self.switch_mut(switch)?.info);
        self.reboot(switch);
        Ok(())
    }

    /// Applies `change` to the named port, or to every port of the named node that it fits.
    fn move_cables(
        &mut self,
        place: &str,
        verb: &str,
        change: fn(&mut Self, PortId) -> Result<PortId, FaultError>,
    ) -> Result<String, ControlError> {
        let moved: Vec<(PortId, PortId)> = match self.find_node_or_port(place)? {
            (_, Some(port)) => vec![(port, change(self, port)?)],
            (node, None) => {
                let ports = self.devices[node].ports();
                ports.filter_map(|port| Some((port, change(self, port).ok()?))).collect()
            }
        };
        if moved.is_empty() {
            return Err(ControlError::Usage(format!("{place:?} has no cable that can be {verb}")));
        }
        let name = |port| self.blueprint.port(port);
        Ok(lines(
            moved.iter().map(|&(port, peer)| format!("{verb} {} - {}", name(port), name(peer))),
        ))
    }

    fn describe_trace(&self, source: PortId, lid: Lid) -> String {
        let trace = self.trace(source, &Address::general(lid));
        let name = |port| self.blueprint.port(port);
        let hops = trace
            .hops()
            .iter()
            .map(|hop| format!("{} -> {}, VL {}", name(hop.from), name(hop.to), hop.vl));
        let receivers = trace.receivers().iter().map(|&port| format!("received by {}", name(port)));
        let drops =
            trace.drops().iter().map(|&(port, why)| format!("dropped at {}: {why}", name(port)));
        lines(hops.chain(receivers).chain(drops))
    }
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<Vec<_>>().join("\n")
}
