//! An operator's change to one port, under any subnet manager or none.

use std::fmt;

use ibfab_mad::{Client, RequestError, Transport};
use ibfab_scan::{Place, Subnet};
use ibfab_topo::PortLabel;
use ibfab_wire::smp::*;
use ibfab_wire::{Guid, LinkSpeed, LinkWidth, PortNum};

/// What to do with a port's link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkAction {
    /// Lets a disabled port train. Any other port is left as it is.
    Enable,
    /// Switches the port off, until it is enabled or its node restarts.
    Disable,
    /// Takes the link down, so that it trains again.
    Reset,
}

/// The most that a link may train to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ceiling<T> {
    /// This width or speed, or less.
    At(T),
    /// Whatever the port supports.
    Lifted,
}

/// A change to one port. Ceilings count from the link's next training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortChange {
    /// What happens to the link now.
    pub action: Option<LinkAction>,
    /// The widest that it may become.
    pub width: Option<Ceiling<LinkWidth>>,
    /// The fastest that it may become.
    pub speed: Option<Ceiling<LinkSpeed>>,
}

/// Why a [`PortChange`] was not made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PortChangeError {
    /// Port 0 of a switch was named.
    #[error("port 0 has no link: name one of the switch's other ports, as in leaf1[5]")]
    ManagementPort,
    /// No directed route leads to the port.
    #[error("no directed route leads to the port")]
    NoRoute,
    /// The port has no width up to this one.
    #[error("the port cannot be limited to {0}: it has no such width")]
    UnsupportedWidth(LinkWidth),
    /// The port has no speed up to this one.
    #[error("the port cannot be limited to {0}: it has no speed so low")]
    UnsupportedSpeed(LinkSpeed),
    /// The port supports XDR, and so cannot be held to this lower speed.
    #[error("the port cannot be limited to {0}: ibfab knows no code that switches XDR off")]
    StuckAtXdr(LinkSpeed),
    /// A disabled port was to be reset, which would enable it.
    #[error("the port is disabled, and a reset would enable it: enable it if that is meant")]
    Disabled,
    /// The fabric changed after it was scanned.
    #[error("the route now leads to another node, {0}; nothing was changed")]
    Moved(Guid),
    /// A request failed. If it was the Set and got no answer, the change may have been made.
    #[error(transparent)]
    Request(#[from] RequestError),
}

/// A [`PortChange`] that fits its port, and what it puts at risk. Nothing has been sent yet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PortPlan {
    /// The port.
    pub port: PortLabel,
    /// The port at the far end of its link.
    pub peer: Option<PortLabel>,
    /// How many nodes the local port can reach only over this link.
    pub nodes_behind: usize,
    /// Whether the change may take away the only way between the local port and this one.
    pub cuts_way_back: bool,
    change: PortChange,
    route: DirectedRoute,
    capabilities: Capabilities,
}

impl PortChange {
    /// Sets what happens to the link now.
    #[must_use]
    pub fn with_action(mut self, action: LinkAction) -> Self {
        self.action = Some(action);
        self
    }

    /// Sets the widest that the link may become.
    #[must_use]
    pub fn with_width(mut self, width: Ceiling<LinkWidth>) -> Self {
        self.width = Some(width);
        self
    }

    /// Sets the fastest that the link may become.
    #[must_use]
    pub fn with_speed(mut self, speed: Ceiling<LinkSpeed>) -> Self {
        self.speed = Some(speed);
        self
    }

    /// Checks the change against the port at `place`, and picks a route that avoids its link.
    ///
    /// # Errors
    /// If the port has no link of its own, cannot be reached, or cannot do what is asked.
    pub fn plan(self, subnet: &Subnet, place: Place) -> Result<PortPlan, PortChangeError> {
        if place.port == PortNum::MANAGEMENT {
            return Err(PortChangeError::ManagementPort);
        }
        let route_around = subnet.routes_without(place);
        let route = route_around(place).or_else(|| subnet.route_to(place));
        let (Some(route), Some(info)) = (route, subnet[place].info()) else {
            return Err(PortChangeError::NoRoute);
        };
        let capabilities = subnet.capabilities(place);
        self.applied_to(info, capabilities)?;

        let may_drop_link = matches!(self.action, Some(LinkAction::Disable | LinkAction::Reset))
            || matches!(self.width, Some(Ceiling::At(_)))
            || matches!(self.speed, Some(Ceiling::At(_)));
        let is_only_way = route_around(place).is_none() || subnet.local() == Some(place);
        let nodes_behind = subnet.devices().filter(|(id, device)| {
            device.end_ports().all(|(port, _)| route_around(id.port(port)).is_none())
        });
        Ok(PortPlan {
            port: subnet.name(place),
            peer: subnet[place].peer().map(|peer| subnet.name(peer)),
            nodes_behind: nodes_behind.count(),
            cuts_way_back: may_drop_link && is_only_way,
            change: self,
            route,
            capabilities,
        })
    }

    /// The value to Set on a port that now reads `info`.
    fn applied_to(self, info: &PortInfo, can: Capabilities) -> Result<PortInfo, PortChangeError> {
        let (mut wanted, is_disabled) =
            (info.for_set(), info.physical_state() == PhysicalState::Disabled);
        wanted.set_link_down_default_state(PhysicalState::NoChange);
        wanted.set_physical_state(match (self.action, is_disabled) {
            (Some(LinkAction::Reset), true) => return Err(PortChangeError::Disabled),
            (Some(LinkAction::Reset), false) | (Some(LinkAction::Enable), true) => {
                PhysicalState::Polling
            }
            (Some(LinkAction::Disable), _) => PhysicalState::Disabled,
            (Some(LinkAction::Enable), false) | (None, _) => PhysicalState::NoChange,
        });
        if let Some(ceiling) = self.width {
            let limit = ceiling.or(LinkWidth::X12);
            let widths = info.link_width_supported() & LinkWidths::up_to(limit);
            if widths.is_empty() {
                return Err(PortChangeError::UnsupportedWidth(limit));
            }
            wanted.set_link_width_enabled(widths);
        }
        if let Some(ceiling) = self.speed {
            limit_speed(&mut wanted, ceiling.or(LinkSpeed::Xdr), can)?;
        }
        Ok(wanted)
    }
}

impl<T> Ceiling<T> {
    fn or(self, highest: T) -> T {
        if let Self::At(limit) = self { limit } else { highest }
    }
}

fn limit_speed(
    info: &mut PortInfo,
    limit: LinkSpeed,
    can: Capabilities,
) -> Result<(), PortChangeError> {
    let base = info.link_speed_supported() & BaseSpeeds::up_to(limit);
    if base.is_empty() {
        return Err(PortChangeError::UnsupportedSpeed(limit));
    }
    info.set_link_speed_enabled(base);
    if can.has_extended_speeds() {
        let extended = info.link_speed_ext_supported() & ExtSpeeds::up_to(limit);
        let code = if extended.is_empty() { ExtSpeeds::DISABLED } else { extended };
        info.set_link_speed_ext_enabled(code);
    }
    if can.has_extended_speeds_2() && !info.link_speed_ext2_supported().is_empty() {
        if limit < LinkSpeed::Xdr {
            return Err(PortChangeError::StuckAtXdr(limit));
        }
        info.set_link_speed_ext2_enabled(info.link_speed_ext2_supported());
    }
    Ok(())
}

impl PortPlan {
    /// Makes the change, even if it [cuts the way back](Self::cuts_way_back).
    ///
    /// The port is read afresh, so that the Set undoes nothing that an SM did meanwhile.
    ///
    /// # Errors
    /// If the node is no longer there, does not answer, or refuses.
    pub fn apply(&self, client: &mut Client<impl Transport>) -> Result<(), PortChangeError> {
        let (route, port) = (self.route, self.port.number());
        let node: NodeInfo = client.get(route, 0)?;
        if node.node_guid() != self.port.node().guid() {
            return Err(PortChangeError::Moved(node.node_guid()));
        }
        let modifier = PortInfo::modifier(port, self.capabilities);
        let wanted = self.change.applied_to(&client.get(route, modifier)?, self.capabilities)?;
        if let Some(ceiling) = self.change.speed.filter(|_| ExtendedPortInfo::is_known_to(&node)) {
            self.limit_vendor_speed(client, ceiling.or(LinkSpeed::Xdr))?;
        }
        client.set(route, modifier, &wanted)?;
        Ok(())
    }

    fn limit_vendor_speed(
        &self,
        client: &mut Client<impl Transport>,
        limit: LinkSpeed,
    ) -> Result<(), RequestError> {
        let modifier = self.port.number().get().into();
        let mut speeds: ExtendedPortInfo = match client.get(self.route, modifier) {
            Err(RequestError::Refused(_)) => return Ok(()),
            answer => answer?,
        };
        let wanted = speeds.link_speed_supported() & VendorSpeeds::up_to(limit);
        if wanted != speeds.link_speed_enabled() {
            speeds.set_state_change_enable(1).set_link_speed_enabled(wanted);
            client.set(self.route, modifier, &speeds)?;
        }
        Ok(())
    }
}

/// The change as an order, such as `limit the width to 1x, reset`.
impl fmt::Display for PortChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn order(what: &str, ceiling: Ceiling<impl fmt::Display>) -> String {
            match ceiling {
                Ceiling::At(limit) => format!("limit the {what} to {limit}"),
                Ceiling::Lifted => format!("allow every {what}"),
            }
        }
        let batch = [
            self.width.map(|ceiling| order("width", ceiling)),
            self.speed.map(|ceiling| order("speed", ceiling)),
            self.action.map(|action| format!("{action:?}").to_lowercase()),
        ];
        f.write_str(&batch.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
