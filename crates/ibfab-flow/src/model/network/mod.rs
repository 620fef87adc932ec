//! The fabric as the engines see it: ports, switches and hosts in flat arrays, with the faults
//! applied.

mod adaptive;

use std::ops::Range;

use ibfab_route::{Routes, Tiers};
use ibfab_topo::{Fabric, Port, PortId};
use ibfab_wire::{Lid, Sl, Vl};

pub(crate) use self::adaptive::AdaptiveRouting;
use super::traffic::{Fault, Paths, Traffic, default_hosts};
use crate::model::error::{require, require_share, require_time};
use crate::model::link::Wire;
use crate::model::units::index32;
use crate::{Link, ModelError, Time};

/// What a port belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attached {
    Switch(u32),
    /// A host that takes part, by its place in the order.
    Host(u32),
    /// A host that takes no part in the traffic.
    IdleHost,
}

/// A port, at the index of its `PortId`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NetworkPort {
    pub(crate) attached: Attached,
    /// The port at the far end, or this port if it has no link.
    pub(crate) peer: u32,
    pub(crate) wire: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Host {
    pub(crate) port: u32,
    /// The switch that it is cabled to. Two hosts that are cabled together have none.
    pub(crate) leaf: Option<u32>,
    pub(crate) lid: Lid,
    /// How many of its LIDs, from the base up, traffic is spread over.
    pub(crate) lids: u16,
    /// The share of its line rate at which it takes packets out of its buffer.
    pub(crate) drain: f64,
}

/// How switches forward during one part of a run.
#[derive(Debug)]
pub(crate) struct Forwarding<'a> {
    pub(crate) routes: &'a Routes,
    pub(crate) adaptive: Option<AdaptiveRouting>,
    /// Whether switches choose each packet's next VL from SL2VL tables.
    pub(crate) has_sl_to_vl: bool,
}

#[derive(Debug)]
pub(crate) struct Network<'a> {
    pub(crate) settings: &'a Traffic<'a>,
    pub(crate) fabric: &'a Fabric,
    pub(crate) ports: Vec<NetworkPort>,
    /// The ports of each switch, from port 0 up.
    pub(crate) switches: Vec<Range<u32>>,
    pub(crate) hosts: Vec<Host>,
    /// The hosts of each job. With no jobs, all hosts are as one.
    pub(crate) jobs: Vec<Range<u32>>,
    /// Each different kind of link.
    pub(crate) wires: Vec<Wire>,
    /// When cables are pulled, each by one of its ends.
    pub(crate) pulls: Vec<(Time, u32)>,
    pub(crate) forwarding: Forwarding<'a>,
    pub(crate) reroute: Option<(Time, Forwarding<'a>)>,
    /// How many VLs the routes take up to avoid credit loops.
    pub(crate) layers: u8,
}

impl<'a> Network<'a> {
    pub(crate) fn new(settings: &'a Traffic<'a>) -> Result<Self, ModelError> {
        let fabric = settings.fabric;
        let switch_ports = fabric.switches().map(|switch| {
            let first = index_of(switch.first_port());
            first..first + 1 + u32::from(switch.port_count())
        });
        let mut network = Self {
            settings,
            fabric,
            ports: Vec::with_capacity(fabric.port_count()),
            switches: switch_ports.collect(),
            hosts: Vec::new(),
            jobs: Vec::new(),
            wires: Vec::new(),
            pulls: Vec::new(),
            forwarding: Forwarding { routes: settings.routes, adaptive: None, has_sl_to_vl: false },
            reroute: None,
            layers: settings
                .routes
                .vls()
                .max(settings.reroute.map_or(1, |(_, routes)| routes.vls())),
        };
        network.add_ports()?;
        network.add_hosts()?;
        for &fault in &settings.faults {
            network.apply(fault)?;
        }
        network.forwarding = network.forwarding_by(settings.routes, &[])?;
        if let Some((at, routes)) = settings.reroute {
            network.reroute = Some((at, network.forwarding_by(routes, &network.pulled_ports())?));
        }
        Ok(network)
    }

    fn add_ports(&mut self) -> Result<(), ModelError> {
        let link = self.settings.link;
        for port in self.fabric.ports() {
            let attached = match port.node() {
                node if node.is_switch() => Attached::Switch(index32(node.id().index())),
                _ => Attached::IdleHost,
            };
            let wire = self.wire_for(port.rate().map_or(link, |rate| link.with_rate(rate)))?;
            self.ports.push(NetworkPort {
                attached,
                peer: index_of(port.peer().unwrap_or(port)),
                wire,
            });
        }
        Ok(())
    }

    fn wire_for(&mut self, link: Link) -> Result<u32, ModelError> {
        let known = self.wires.iter().position(|wire| wire.link == link);
        if known.is_none() {
            self.wires.push(Wire::new(link)?);
        }
        Ok(index32(known.unwrap_or(self.wires.len() - 1)))
    }

    fn add_hosts(&mut self) -> Result<(), ModelError> {
        let jobs = &self.settings.jobs;
        let of_jobs: Vec<_> = jobs.iter().flat_map(|job| job.hosts.iter().copied()).collect();
        let ports =
            match if jobs.is_empty() { self.settings.hosts.as_ref() } else { Some(&of_jobs) } {
                Some(ids) => ids.iter().map(|&id| self.fabric.port(id)).collect(),
                None => default_hosts(self.fabric),
            };
        for port in ports {
            let network_port = &mut self.ports[port.id().index()];
            let (Some(lid), Some(peer), false) = (port.lid(), port.peer(), port.node().is_switch())
            else {
                return Err(ModelError::NotAHost { port: port.label() });
            };
            let is_new = network_port.attached == Attached::IdleHost;
            require(
                is_new || jobs.is_empty(),
                "a host of a job",
                port,
                "one that is listed only once",
            )?;
            if is_new {
                network_port.attached = Attached::Host(index32(self.hosts.len()));
                self.hosts.push(Host {
                    port: index_of(port),
                    leaf: peer.node().is_switch().then(|| index32(peer.node().id().index())),
                    lid,
                    lids: if self.settings.paths == Paths::Lmc { port.lmc().count() } else { 1 },
                    drain: 1.0,
                });
            }
        }
        if self.hosts.len() < 2 {
            return Err(ModelError::TooFewHosts { found: self.hosts.len() });
        }
        let mut sizes: Vec<_> = jobs.iter().map(|job| index32(job.hosts.len())).collect();
        sizes.extend(jobs.is_empty().then_some(index32(self.hosts.len())));
        for size in sizes {
            let first = self.jobs.last().map_or(0, |last| last.end);
            self.jobs.push(first..first + size);
        }
        let can_spread =
            self.settings.paths != Paths::Lmc || self.hosts.iter().any(|host| host.lids > 1);
        require(can_spread, "the LMC", 0, "above 0 to spread over LMC paths")
    }

    fn apply(&mut self, fault: Fault) -> Result<(), ModelError> {
        match fault {
            Fault::SlowReceiver(port, share) => {
                require_share("a slow receiver's rate", share)?;
                let host = self.host_at(port)?;
                self.hosts[host as usize].drain = share;
                Ok(())
            }
            Fault::Degraded(port, rate) => self.change_cable(port, |link| link.with_rate(rate)),
            Fault::Noisy(port, rate) => {
                self.change_cable(port, |link| link.with_bit_error_rate(rate))
            }
            Fault::Long(port, metres) => self.change_cable(port, |link| link.with_metres(metres)),
            Fault::Pulled(port, at) => {
                require_time("the time of a pull", at)?;
                self.pulls.push((at, self.cable_at(port)?[0]));
                Ok(())
            }
        }
    }

    fn change_cable(
        &mut self,
        port: PortId,
        change: impl Fn(Link) -> Link,
    ) -> Result<(), ModelError> {
        for end in self.cable_at(port)? {
            self.ports[end as usize].wire = self.wire_for(change(self.wire(end).link))?;
        }
        Ok(())
    }

    fn cable_at(&self, port: PortId) -> Result<[u32; 2], ModelError> {
        let port = self.fabric.port(port);
        let cable = port.cable().ok_or_else(|| ModelError::NoCable { port: port.label() })?;
        Ok(cable.ends().map(index_of))
    }

    fn forwarding_by(
        &self,
        routes: &'a Routes,
        dead: &[u32],
    ) -> Result<Forwarding<'a>, ModelError> {
        let guids = self.fabric.switches().map(|switch| switch.guid());
        if !guids.eq(routes.tables().guids().iter().copied()) {
            return Err(ModelError::ForeignRoutes);
        }
        let is_adaptive = self.settings.paths == Paths::Adaptive;
        let has_sl_to_vl = routes.sl_to_vl_tables().is_some();
        let allowed = "static or over LMC, since SL2VL tables make only the routes' own turns safe";
        require(!(is_adaptive && has_sl_to_vl), "the paths", "adaptive", allowed)?;
        let adaptive = is_adaptive.then(|| AdaptiveRouting::new(self, routes, dead));
        Ok(Forwarding { routes, adaptive: adaptive.transpose()?, has_sl_to_vl })
    }

    /// Both ends of every cable that is ever pulled.
    pub(crate) fn pulled_ports(&self) -> Vec<u32> {
        self.pulls.iter().flat_map(|&(_, port)| [port, self.peer(port)]).collect()
    }

    /// The place in the order of the host with this port.
    pub(crate) fn host_at(&self, port: PortId) -> Result<u32, ModelError> {
        match self.ports[port.index()].attached {
            Attached::Host(host) => Ok(host),
            _ => Err(ModelError::NotAHost { port: self.fabric.port(port).label() }),
        }
    }

    #[inline]
    pub(crate) fn host(&self, host: u32) -> &Host {
        &self.hosts[host as usize]
    }

    pub(crate) fn port(&self, port: u32) -> Port<'a> {
        self.fabric.port(PortId::from_index(port as usize))
    }

    #[inline]
    pub(crate) fn peer(&self, port: u32) -> u32 {
        self.ports[port as usize].peer
    }

    #[inline]
    pub(crate) fn wire(&self, port: u32) -> &Wire {
        &self.wires[self.ports[port as usize].wire as usize]
    }

    /// The link of the middle host, by speed and then by length.
    pub(crate) fn usual_wire(&self) -> &Wire {
        let mut wires: Vec<_> = self.hosts.iter().map(|host| self.wire(host.port)).collect();
        wires.sort_by_key(|wire| (wire.packet_time(), wire.flight));
        wires[wires.len() / 2]
    }

    /// What the link at `port` leads to, if there is one.
    #[inline]
    pub(crate) fn far_end(&self, port: u32) -> Option<Attached> {
        let peer = self.peer(port);
        (peer != port).then(|| self.ports[peer as usize].attached)
    }

    /// The ports of a switch that lead to switches, each with that switch.
    pub(crate) fn neighbours(&self, switch: u32) -> impl Iterator<Item = (u32, u32)> {
        self.switches[switch as usize].clone().filter_map(|port| match self.far_end(port)? {
            Attached::Switch(far) => Some((port, far)),
            _ => None,
        })
    }

    /// The port by which the tables send a LID out of a switch, if it has a link.
    #[inline]
    pub(crate) fn table_port(&self, routes: &Routes, switch: u32, lid: Lid) -> Option<u32> {
        self.table_entry(routes, switch, lid).filter(|&port| self.peer(port) != port)
    }

    /// The port that a switch's LFT names for a LID, whether it has a link or not.
    #[inline]
    pub(crate) fn table_entry(&self, routes: &Routes, switch: u32, lid: Lid) -> Option<u32> {
        let ports = &self.switches[switch as usize];
        let port = ports.start + u32::from(routes.tables().port(switch as usize, lid)?.get());
        (port < ports.end).then_some(port)
    }

    /// The SL that the routes give the path from a host to a LID. It is called the path's layer, to
    /// tell it from the SL that the user gave the traffic.
    #[inline]
    pub(crate) fn layer(&self, routes: &Routes, source: u32, lid: Lid) -> u8 {
        self.host(source).leaf.map_or(0, |leaf| routes.sl(leaf as usize, lid).get())
    }

    /// Each class of traffic has as many SLs as the routes have layers.
    #[inline]
    pub(crate) fn sl(&self, class: Sl, layer: u8) -> Option<Sl> {
        Sl::new(class.get().checked_mul(self.layers)?.checked_add(layer)?)
    }

    #[inline]
    pub(crate) fn vl(&self, class: Sl, layer: u8) -> Vl {
        self.sl(class, layer).map_or(Vl::ZERO, |sl| self.settings.sl_to_vl[sl.index()])
    }

    /// The VL on which a host sends along a path with this SL of the routes.
    #[inline]
    pub(crate) fn first_vl(&self, class: Sl, layer: u8) -> Vl {
        self.vl(class, if layer < self.layers { layer } else { layer % self.layers })
    }

    /// The VL on which such a packet leaves a switch, or `None` if its SL2VL table drops it.
    pub(crate) fn next_vl(
        &self,
        routes: &Routes,
        (class, layer): (Sl, u8),
        [input, output]: [u32; 2],
    ) -> Option<Vl> {
        let (input, output) = (self.port(input), self.port(output).number());
        let (switch, sl) = (input.node().id().index(), Sl::from_low_bits(layer));
        let vl = routes.vl(switch, input.number(), output, sl);
        (vl != Vl::MANAGEMENT).then(|| self.vl(class, vl.get()))
    }

    /// The tier of each switch: 0 for a leaf, and 1 for those above it.
    pub(crate) fn tiers(&self) -> Vec<i32> {
        let tiers = Tiers::find(self.fabric);
        self.fabric.switches().map(|switch| tiers.of(switch).unwrap_or(0)).collect()
    }
}

fn index_of(port: Port<'_>) -> u32 {
    index32(port.id().index())
}
