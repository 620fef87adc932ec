//! The odd devices of a fault run: slow agents, twins and small tables. They go when the faults
//! stop.

use std::time::Duration;

use fastrand::Rng;
use ibfab_mad::Instant;
use ibfab_sm::Event;
use ibfab_topo::{Fabric, NodeId, PortId};

use super::Run;
use crate::lab::{Lab, hide_extension, millis, secs};

pub(super) struct OddDevices {
    /// Every fourth run has none, and so more time for the other faults to meet.
    random: Option<Rng>,
    /// Each manager takes the others for OpenSM.
    pub(super) are_managers_strangers: bool,
    /// A host that is kept out of the subnet, to arrive as another's twin.
    spare: Option<PortId>,
    twin_of: Option<PortId>,
    pub(super) slow: Vec<NodeId>,
    small_lfts: Vec<NodeId>,
    small_mfts: Vec<NodeId>,
    /// The switches that came back with other tables, and when.
    replaced: Vec<(NodeId, Instant)>,
    /// Until then, something that no manager can help may delay a repair.
    excused_until: Instant,
}

impl OddDevices {
    /// Takes the spare host from the end of `hosts`.
    pub(super) fn new(seed: u64, lab: &mut Lab, hosts: &mut Vec<PortId>) -> Self {
        let random = (!seed.is_multiple_of(4)).then(|| Rng::with_seed(!seed));
        let spare = hosts.pop_if(|_| random.is_some());
        spare.inspect(|&spare| _ = lab.sim.pull_cable(spare).unwrap());
        let are_managers_strangers = seed % 8 == 1;
        if are_managers_strangers {
            lab.tamper = Box::new(hide_extension);
        }
        let (slow, small_lfts, small_mfts, replaced) = Default::default();
        Self {
            random,
            are_managers_strangers,
            spare,
            twin_of: None,
            slow,
            small_lfts,
            small_mfts,
            replaced,
            excused_until: Instant::ZERO,
        }
    }

    pub(super) fn has_twin_at(&self, fabric: &Fabric, port: PortId) -> bool {
        fabric.port(port).peer().is_some_and(|far| Some(far.id()) == self.spare)
    }

    pub(super) fn is_twin(&self, host: PortId) -> bool {
        [self.spare, self.twin_of].contains(&Some(host))
    }

    pub(super) fn is_left_out(&self, switch: NodeId) -> bool {
        self.small_lfts.contains(&switch)
    }

    /// Sets that were made for a switch may reach the one that has replaced it: until the next
    /// light sweep, or for as long as silent nodes draw out the sweep that was under way.
    pub(super) fn excuse_refusal(&self, lab: &Lab, switch: NodeId, time: Instant) -> bool {
        let has_swept_since = |since: Instant| {
            let mut events = lab.machines.iter().flat_map(|machine| &machine.log);
            events.any(|(at, event)| (since..time).contains(at) && matches!(event, Event::Swept(_)))
        };
        let mut replacements = self.replaced.iter().filter(|&&(it, at)| it == switch && at <= time);
        replacements.any(|&(_, at)| time < at + secs(10) || !has_swept_since(at))
    }

    pub(super) fn excuse_outages_for(&mut self, now: Instant, time: Duration) {
        self.excused_until = self.excused_until.max(now + time);
    }

    pub(super) fn excuse_outages(&self, now: Instant) -> bool {
        now < self.excused_until || !self.slow.is_empty()
    }
}

impl Run {
    /// A mishap can be judged only on a calm subnet, so each run opens with one that fits there.
    pub(super) fn stage_first_mishap(&mut self) -> Option<String> {
        let kind = self.odd_devices.random.as_mut()?.u8(..10);
        let (kind, told) =
            (if self.odd_devices.are_managers_strangers { 10 } else { kind }, self.story.len());
        (0..8).find_map(|_| if self.story.len() == told { self.stage(kind) } else { None })
    }

    pub(super) fn stage_mishap(&mut self) -> Option<String> {
        let kind = self.odd_devices.random.as_mut()?.u8(..16);
        self.stage(kind)
    }

    /// Returns what went wrong, if the mishap cost more than itself.
    fn stage(&mut self, kind: u8) -> Option<String> {
        let mut random = self.odd_devices.random.as_mut()?.fork();
        let switch = NodeId::from_index(random.usize(..self.fabric.switch_count()));
        match kind {
            0 => self.slow_down(switch, millis(random.u64(100..1500))),
            1 => self.bring_twin(&mut random),
            2 => self.shrink_lft(switch),
            3 => self.shrink_mft(switch),
            4..=6 => self.time_a_loss(switch, &mut random),
            7 | 12 => self.time_a_loss_beside_a_late_switch(switch, &mut random),
            8 | 9 => self.merge(switch, &mut random),
            10 | 11 => self.pause_foreign_master(&mut random),
            _ => None,
        }
    }

    fn slow_down(&mut self, switch: NodeId, delay: Duration) -> Option<String> {
        let master = self.settled_master();
        self.note(format!("slow {} by {delay:?}", self.fabric.node(switch)));
        self.lab.sim.set_agent_delay(switch, delay);
        self.odd_devices.slow.push(switch);
        let (master, guid) = (master?, self.fabric.node(switch).guid());
        self.lab.manager(master).subnet().device_by_guid(guid)?;
        self.lab.tell(master, |manager, now| manager.sweep(now));
        self.run_for(secs(8));
        let is_dropped = self.lab.masters() == [master]
            && self.lab.manager(master).subnet().device_by_guid(guid).is_none();
        is_dropped.then(|| format!("{} was dropped for being slow", self.fabric.node(switch)))
    }

    /// Restarts the master too, which then meets the two in any order.
    fn bring_twin(&mut self, random: &mut Rng) -> Option<String> {
        let spare = self.odd_devices.spare.filter(|_| self.odd_devices.twin_of.is_none())?;
        let is_plain =
            |host: &PortId| *host != spare && self.lab.machines.iter().all(|it| it.port != *host);
        let original =
            random.choice(self.lab.hosts().into_iter().filter(is_plain).collect::<Vec<_>>())?;
        let (master, before) = (self.settled_master(), self.routed_pairs());
        let fabric = self.fabric.clone();
        let [twin, node] = [spare, original].map(|port| fabric.port(port).node());
        self.lab.sim.duplicate_guid(twin.id(), node.id());
        self.lab.sim.restore_cable(spare).unwrap();
        self.odd_devices.twin_of = Some(original);
        self.note(format!("{twin} arrives as {node}"));
        let master = master?;
        self.lab.kill(master);
        self.upset_manager(master);
        self.run_for(secs(6));
        self.lost_pair(&before).map(|pair| format!("a twin cost the route {pair}"))
    }

    fn shrink_lft(&mut self, switch: NodeId) -> Option<String> {
        let hosts_here =
            |port| self.fabric.port(port).peer().is_some_and(|it| it.node().id() == switch);
        if !self.is_whole(Some(switch)) || self.lab.machines.iter().any(|it| hosts_here(it.port)) {
            return None;
        }
        let (master, mut before) = (self.settled_master(), self.routed_pairs());
        before.retain(|&(from, to, _)| !hosts_here(from) && !hosts_here(to));
        self.odd_devices.small_lfts.push(switch);
        self.replace(switch, "lft", 4);
        let master = master?;
        self.run_for(secs(4));
        let last_sweep = self.lab.manager(master).last_sweep();
        let error =
            last_sweep.and_then(|it| it.error.as_ref()).filter(|_| self.lab.masters() == [master]);
        (error.map(|error| format!("a small LFT stopped the sweeps: {error}")))
            .or_else(|| Some(format!("a small LFT cost the route {}", self.lost_pair(&before)?)))
    }

    fn shrink_mft(&mut self, switch: NodeId) -> Option<String> {
        if self.fabric.node(switch).links().any(|(_, far)| !far.node().is_switch()) {
            return None;
        }
        let was_whole = self.odd_devices.small_mfts.is_empty()
            && self.pulled.is_empty()
            && self.settled_master().is_some()
            && self.lab.fault().or_else(|| self.tenants.fault(&self.lab)).is_none();
        self.odd_devices.small_mfts.push(switch);
        self.replace(switch, "mft", 0);
        was_whole.then(|| self.run_for(secs(14)))?;
        self.tenants.fault(&self.lab).map(|fault| format!("with a small MFT, {fault}"))
    }

    fn replace(&mut self, switch: NodeId, table: &str, size: u16) {
        self.odd_devices.replaced.push((switch, self.lab.sim.now()));
        let switch = self.fabric.node(switch).label();
        self.note(format!("{switch} restarts with an {table} of {size}"));
        self.lab.sim.control(&format!("{table} {} {size}", switch.guid())).unwrap();
        let switch = self.fabric.node_by_guid(switch.guid()).unwrap();
        self.promised.remove(&switch.first_port().id());
        self.check_for_split(Some(switch.id()));
    }

    pub(super) fn end_odd_devices(&mut self) {
        for switch in std::mem::take(&mut self.odd_devices.slow) {
            self.lab.sim.set_agent_delay(switch, Duration::ZERO);
        }
        for switch in self.odd_devices.small_lfts.clone() {
            self.replace(switch, "lft", 0xc000);
        }
        self.odd_devices.small_lfts.clear();
        for switch in std::mem::take(&mut self.odd_devices.small_mfts) {
            self.replace(switch, "mft", 4096);
        }
        self.odd_devices.spare.inspect(|&spare| _ = self.lab.sim.pull_cable(spare));
    }
}
