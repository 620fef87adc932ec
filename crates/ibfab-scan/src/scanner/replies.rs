//! Stores each attribute that is read, and queues the further reads that it calls for.

use ibfab_wire::PortNum;
use ibfab_wire::smp::{NodeInfo, PortInfo, PortState, Smp, SwitchInfo};

use super::{Depth, Request, Scanner, Task};
use crate::subnet::{FarEnd, decode, without_quirks};
use crate::{Block, Change, DeviceId, Item, Obstacle, Place, Register};

impl Scanner {
    pub(super) fn handle_reply(&mut self, request: Request, reply: &Smp) {
        let data = &match request.task {
            Task::LocalNodeInfo | Task::Probe(_) => reply.data(),
            Task::ClearPortChange(_) => without_quirks(Register::SwitchInfo, reply.data()),
            Task::Read(item) => without_quirks(item.register, reply.data()),
        };
        match request.task {
            Task::LocalNodeInfo => self.handle_local_node_info(request, &decode::<NodeInfo>(data)),
            Task::Probe(near) => self.handle_probe(request, near, &decode::<NodeInfo>(data)),
            Task::ClearPortChange(switch) => {
                self.subnet
                    .store(switch.port(PortNum::MANAGEMENT).item(Register::SwitchInfo), data);
                self.read_ports(switch, request.depth);
            }
            Task::Read(item) => match item.register {
                Register::PortInfo => self.port_read(request, item.place, data),
                Register::SwitchInfo => self.switch_read(request, item, data),
                Register::NodeInfo
                | Register::NodeDescription
                | Register::SmInfo
                | Register::AdaptiveRouting
                | Register::Virtualization
                | Register::VendorPortInfo => {
                    self.subnet.store(item, data);
                }
                _ => self.table_read(item, data),
            },
        }
    }

    /// The node answered with an error status.
    pub(super) fn handle_refusal(&mut self, request: Request) {
        match request.task {
            Task::ClearPortChange(switch) => self.read_ports(switch, request.depth),
            Task::Read(Item { place, register: Register::PortInfo })
                if self.subnet.end_port(place) != place =>
            {
                self.link_went_down(place);
                self.subnet.port_mut(place).far = FarEnd::Blocked(Obstacle::Unreadable);
                self.note_hop_read(place);
            }
            task if task.is_essential() => self.scan.parked.push(request),
            _ => {}
        }
    }

    fn table_read(&mut self, item: Item, data: &Block) {
        let earlier = self.subnet.block(item);
        self.subnet.store(item, data);
        if earlier.is_some() && earlier != self.subnet.block(item) {
            self.report_altered(item);
        }
    }

    fn report_altered(&mut self, item: Item) {
        self.changes.push_back(Change::Altered(self.subnet.name(item.place), item.register));
    }

    fn switch_read(&mut self, request: Request, item: Item, data: &Block) {
        let (switch, info) = (item.place.device, decode::<SwitchInfo>(data));
        let earlier_top = self.subnet[switch].switch_info().map(SwitchInfo::linear_fdb_top);
        if earlier_top.is_some_and(|top| top != info.linear_fdb_top()) {
            self.subnet.device_mut(switch).forget_tables();
            self.report_altered(item);
        }
        self.subnet.store(item, data);
        if info.port_state_change() && self.clears_port_changes {
            self.reconsider_excluded(switch);
            self.push(Task::ClearPortChange(switch), request.depth);
        } else if info.port_state_change() || request.depth == Depth::Everything {
            self.read_ports(switch, request.depth);
        }
    }

    /// The change may be that an excluded neighbour has been replaced.
    fn reconsider_excluded(&mut self, switch: DeviceId) {
        let is_excluded =
            |far| self.excluded.values().any(|&obstacle| far == FarEnd::Blocked(obstacle));
        if self.subnet[switch].ports.iter().any(|port| is_excluded(port.far)) {
            self.readmit();
        }
    }

    pub(super) fn read_ports(&mut self, switch: DeviceId, depth: Depth) {
        for port in 1..=self.subnet[switch].info().num_ports() {
            self.push(Task::Read(switch.port(PortNum::new(port)).item(Register::PortInfo)), depth);
        }
    }

    fn port_read(&mut self, request: Request, place: Place, data: &Block) {
        // The answer may have been overtaken by news that the link to this host is gone.
        if self.subnet.route_to(place).is_none() {
            return self.scan.parked.push(request);
        }
        let (item, info) = (place.item(Register::PortInfo), decode::<PortInfo>(data));
        let is_end_port = self.subnet.end_port(place) == place;
        if is_end_port && !self.learn_key(request, place, &info) {
            return;
        }
        let earlier = self.subnet[place].info().copied();
        self.subnet.store(item, data);
        self.note_hop_read(place);
        if is_end_port && earlier.is_some_and(|earlier| !has_same_address(&earlier, &info)) {
            self.subnet.device_mut(place.device).forget_tables();
            self.report_altered(item);
        }
        let right_modifier = PortInfo::modifier(place.port, self.subnet.capabilities(place));
        if earlier.is_none() && request.modifier != right_modifier {
            // Only now is it known whether the port has extended speeds, which hide unless asked
            // for.
            self.read(item);
        }
        if self.subnet.may_run_fdr10(place) {
            self.read(place.item(Register::VendorPortInfo));
        }
        if place.port != PortNum::MANAGEMENT {
            self.follow_link(place, earlier.map(|earlier| earlier.state()), request.depth);
        } else if request.depth == Depth::Everything {
            self.push(Task::Read(place.item(Register::SwitchInfo)), Depth::Everything);
            self.read(place.item(Register::NodeDescription));
        }
    }

    /// Acts on the state of a port that has just been read, and was `earlier` before.
    fn follow_link(&mut self, place: Place, earlier: Option<PortState>, depth: Depth) {
        let port = &self.subnet[place];
        if !port.state().has_link() {
            return self.link_went_down(place);
        }
        let was_raised = matches!(earlier, Some(PortState::Armed | PortState::Active));
        let is_in_init = port.state() == PortState::Init;
        // A link in Init may be another link than the one that was last seen there.
        let must_probe = match port.far {
            FarEnd::Unknown | FarEnd::Blocked(Obstacle::Unreadable) => true,
            FarEnd::Linked(_) => is_in_init,
            FarEnd::Seen { .. } | FarEnd::Blocked(_) => false,
        };
        if was_raised && is_in_init {
            self.link_was_reset(place);
        }
        if self.subnet.can_forward(place) && (must_probe || depth == Depth::Everything) {
            self.probe(place, depth);
        }
    }
}

/// An end port whose address has changed has restarted, or has met another SM.
fn has_same_address(earlier: &PortInfo, now: &PortInfo) -> bool {
    let address = |info: &PortInfo| (info.lid(), info.lmc(), info.master_sm_lid());
    address(earlier) == address(now)
}
