//! The attributes that a [`Subnet`] caches: how to look one up, ask for it, and store an answer.

use ibfab_wire::mad::Method;
use ibfab_wire::smp::{
    Capabilities, CapabilityMask, ExtendedPortInfo, LinkWidths, NodeInfo, PortInfo, Smp,
    SmpAttribute,
};
use ibfab_wire::{LinkRate, LinkSpeed, PortNum};

use super::port::set_growing;
use super::{Block, Item, Place, Register, Subnet, decode};

impl Subnet {
    /// The bytes of an attribute, as last read. A shorter attribute is padded with zeros.
    pub fn block(&self, item: Item) -> Option<Block> {
        let (device, port) = (&self[item.place.device], &self[item.place]);
        match item.register {
            Register::NodeDescription => Some(encode(device.description.as_bytes())),
            Register::SwitchInfo => device.switch_info.map(|info| encode(info.as_bytes())),
            Register::PortInfo => port.info.map(|info| *info.as_bytes()),
            Register::Forwarding { block } => *device.forwarding.get(usize::from(block))?,
            Register::Multicast { block, position } => {
                device.multicast_block(block, position).copied()
            }
            Register::NodeInfo => Some(encode(device.info.as_bytes())),
            Register::SlToVlAllInputs => port.common_sl_to_vl(device.ports.len()),
            Register::SlToVlAllPorts => {
                let mut maps = device.ports.iter().map(|it| it.common_sl_to_vl(device.ports.len()));
                let first = maps.next()?;
                first.filter(|_| maps.all(|map| map == first))
            }
            register => port.block(register),
        }
    }

    /// An attribute as the attribute `A`, which must be the one that it holds.
    pub fn attribute<A: SmpAttribute>(&self, item: Item) -> Option<A> {
        self.block(item).filter(|_| item.register.attribute_id() == A::ID).as_ref().map(decode)
    }

    /// The blocks of a port's tables that have been read, but for a switch's linear table.
    pub fn tables_of(&self, place: Place) -> impl Iterator<Item = Item> {
        let multicast = self[place.device].multicast_registers();
        let multicast = multicast.take_while(move |_| place.port == PortNum::MANAGEMENT);
        self[place].registers().chain(multicast).map(move |register| place.item(register))
    }

    /// What a port can do. A switch says that once, on port 0, for all its ports.
    pub fn capabilities(&self, place: Place) -> Capabilities {
        self[self.end_port(place)].info().map(PortInfo::capabilities).unwrap_or_default()
    }

    /// The width and speed at which a port runs.
    pub fn rate(&self, place: Place) -> Option<LinkRate> {
        let rate = self[place].info()?.active_rate(self.capabilities(place))?;
        if !ExtendedPortInfo::could_refine(rate) {
            return Some(rate);
        }
        let vendor = self.attribute::<ExtendedPortInfo>(place.item(Register::VendorPortInfo));
        Some(vendor.map_or(rate, |vendor| vendor.refine(rate)))
    }

    /// The best width and speed that both ends of a port's link support, enabled or not.
    pub fn best_rate(&self, place: Place) -> Option<LinkRate> {
        self.best_shared(place, PortInfo::link_width_supported, PortInfo::supported_speeds)
    }

    /// The best width and speed that both ends of a port's link have enabled.
    pub fn best_enabled_rate(&self, place: Place) -> Option<LinkRate> {
        self.best_shared(place, PortInfo::link_width_enabled, PortInfo::enabled_speeds)
    }

    fn best_shared<Speeds: Iterator<Item = LinkSpeed>>(
        &self,
        near: Place,
        widths: fn(&PortInfo) -> LinkWidths,
        speeds: fn(&PortInfo, Capabilities) -> Speeds,
    ) -> Option<LinkRate> {
        let far = self[near].peer()?;
        let (ours, theirs) = (self[near].info()?, self[far].info()?);
        let is_shared = |&speed: &_| speeds(theirs, self.capabilities(far)).any(|it| it == speed);
        let speed = speeds(ours, self.capabilities(near)).filter(is_shared).max()?;
        Some(LinkRate::new((widths(ours) & widths(theirs)).best()?, speed))
    }

    /// Whether only the vendor's attribute can tell the speed of a port's link.
    pub(crate) fn may_run_fdr10(&self, place: Place) -> bool {
        let rate = self[place].info().and_then(|info| info.active_rate(self.capabilities(place)));
        rate.is_some_and(ExtendedPortInfo::could_refine)
            && place.port != PortNum::MANAGEMENT
            && self[place].state().has_link()
            && ExtendedPortInfo::is_known_to(self[place.device].info())
    }

    /// A Get of an attribute, with its route and its key. `None` if there is no route.
    pub(crate) fn get_request(&self, item: Item) -> Option<Smp> {
        self.request(Method::Get, item, self.capabilities(item.place))
    }

    /// A Set of an attribute to `data`, with its route and its key. `None` if there is no route.
    pub fn set_request(&self, item: Item, data: &[u8]) -> Option<Smp> {
        let mut smp = self.request(Method::Set, item, self.capabilities(item.place))?;
        Some(*smp.set_data(encode(data)))
    }

    /// A Get for a port that has never been read. A link at an extended speed proves that both
    /// ends have them, which saves reading the port once to ask and once more to see them.
    pub(crate) fn first_get_request(&self, item: Item) -> Option<Smp> {
        let mut capabilities = self.capabilities(item.place);
        let peer = self[item.place].peer().and_then(|peer| self[peer].info());
        if peer.is_some_and(|peer| !peer.link_speed_ext_active().is_empty())
            && self[self.end_port(item.place)].info().is_none()
        {
            capabilities.mask |= CapabilityMask::EXTENDED_SPEEDS;
        }
        self.request(Method::Get, item, capabilities)
    }

    fn request(&self, method: Method, item: Item, capabilities: Capabilities) -> Option<Smp> {
        let Item { place, register } = item;
        let route = self.route_to(place)?;
        let is_switch = self[place.device].is_switch();
        let switch_port = if is_switch { place.port } else { PortNum::MANAGEMENT };
        let modifier = register.modifier(place.port, switch_port, capabilities);
        let smp = Smp::new(method, register.attribute_id(), modifier).via(&route);
        Some(smp.with_m_key(self[self.end_port(place)].m_key))
    }

    /// Takes in what a node answered. An answer that tells nothing new leaves the revision alone.
    pub(crate) fn store(&mut self, item: Item, data: &Block) {
        let Item { place, register } = item;
        match register {
            Register::NodeDescription => {
                let text = data.split(|&byte| byte == 0).next().unwrap_or_default();
                let text = String::from_utf8_lossy(text);
                if *self[place.device].description != *text {
                    self.device_mut(place.device).description = text.into();
                }
            }
            Register::NodeInfo => {
                let (known, info) = (self[place.device].info, decode::<NodeInfo>(data));
                let image = info.system_image_guid();
                if info.node_guid() == known.node_guid() && image != known.system_image_guid() {
                    self.device_mut(place.device).info.set_system_image_guid(image);
                }
            }
            _ if self.block(item).as_ref() == Some(data) => {}
            Register::SwitchInfo => {
                if self[place.device].switch_info != Some(decode(data)) {
                    self.device_mut(place.device).switch_info = Some(decode(data));
                }
            }
            Register::PortInfo => self.port_mut(place).info = Some(decode(data)),
            _ => self.set_table_block(item, Some(data)),
        }
    }

    pub(crate) fn forget(&mut self, item: Item) {
        use Register::{NodeDescription, NodeInfo, PortInfo, SwitchInfo};
        if !matches!(item.register, NodeInfo | NodeDescription | SwitchInfo | PortInfo) {
            self.set_table_block(item, None);
        }
    }

    fn set_table_block(&mut self, item: Item, data: Option<&Block>) {
        match item.register {
            Register::Forwarding { block } => {
                self.lft_revisions += 1;
                let table = &mut self.device_mut(item.place.device).forwarding;
                set_growing(table, block.into(), data.copied());
            }
            Register::Multicast { block, position } => {
                self.device_mut(item.place.device).set_multicast_block(block, position, data);
            }
            Register::SlToVlAllInputs => {
                let inputs = self[item.place.device].ports.len();
                self.port_mut(item.place).set_all_sl_to_vl(inputs, data);
            }
            Register::SlToVlAllPorts => {
                let ports = &mut self.device_mut(item.place.device).ports;
                let inputs = ports.len();
                ports.iter_mut().for_each(|port| port.set_all_sl_to_vl(inputs, data));
            }
            register => self.port_mut(item.place).set_block(register, data),
        }
    }
}

fn encode(bytes: &[u8]) -> Block {
    let mut block = [0; _];
    bytes.iter().zip(&mut block).for_each(|(byte, slot)| *slot = *byte);
    block
}
