//! A small subnet and its SA.
//!
//! Hosts 1 and 2 are on one leaf. Hosts 3 and 4 and router 5 are on another, behind a 4xQDR cable.
//! Host 4 has a 1xSDR cable, and the rest are 4xHDR. The manager runs on host 1.

use ibfab_mad::{Address, Instant, Limits, Protocol, Received};
use ibfab_route::Router;
use ibfab_sa::{Administrator, Config, Partitions};
use ibfab_sim::{Options, SharedSimulator, Simulator};
use ibfab_topo::{Fabric, FabricBuilder, NodeSpec};
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{Query, Record, SaAttribute, SaMad, SaMessage, SaStatus};
use ibfab_wire::{Gid, Guid, Lid, Lmc, PortNum};

pub(crate) fn guid(host: u16) -> Guid {
    Guid::new(0x100 + u64::from(host))
}

pub(crate) fn gid(host: u16) -> Gid {
    Gid::link_local(guid(host))
}

/// Leaves room for an LMC of 1.
pub(crate) fn lid(host: u16) -> Lid {
    Lid::new(2 * host)
}

pub(crate) fn partitioned(file: &str) -> Config {
    let mut config = Config::default();
    config.partitions = Partitions::parse(file.as_bytes()).unwrap();
    config
}

pub(crate) fn fabric(lmc: Lmc) -> Fabric {
    let (mut builder, port) = (FabricBuilder::new(), PortNum::new);
    let leaves = [20, 21].map(|lid| {
        let leaf = builder.add_node(NodeSpec::switch(Guid::new(lid.into()), 8));
        builder.set_lid((leaf, PortNum::MANAGEMENT), Lid::new(lid), Lmc::ZERO).unwrap();
        leaf
    });
    builder.connect((leaves[0], port(8)), (leaves[1], port(8)), "4xQDR".parse().ok()).unwrap();
    for number in 1..=5 {
        let (host, node) = (number.into(), Guid::new(u64::from(number) << 12));
        let spec = if host == 5 { NodeSpec::router(node, 1) } else { NodeSpec::adapter(node, 1) };
        let end = (builder.add_node(spec.with_description(format!("host{host}"))), port(1));
        let rate = if host == 4 { "1xSDR" } else { "4xHDR" }.parse().ok();
        builder.connect(end, (leaves[usize::from(host > 2)], port(number)), rate).unwrap();
        builder.set_port_guid(end, guid(host)).unwrap();
        builder.set_lid(end, lid(host), lmc).unwrap();
        if host == 1 {
            builder.set_origin(end).unwrap();
        }
    }
    builder.build().unwrap()
}

pub(crate) struct Site {
    pub(crate) administrator: Administrator,
    pub(crate) simulator: SharedSimulator,
    pub(crate) router: Router,
    pub(crate) now: Instant,
}

impl Site {
    pub(crate) fn new(config: Config) -> Self {
        Self::on(&fabric(Lmc::ZERO), config)
    }

    pub(crate) fn on(fabric: &Fabric, config: Config) -> Self {
        let simulator = SharedSimulator::new(Simulator::new(fabric, Options::default()));
        let administrator = Administrator::new(config);
        let mut site = Self { administrator, simulator, router: Router::new(), now: Instant::ZERO };
        site.sweep();
        site
    }

    pub(crate) fn scan(&self) -> ibfab_scan::Subnet {
        ibfab_scan::discover(&mut self.simulator.default_port().unwrap(), Limits::default())
            .unwrap()
    }

    pub(crate) fn sweep(&mut self) {
        let subnet = self.scan();
        let routes = self.router.route(&subnet.to_fabric()).unwrap();
        self.administrator.update(&subnet, Some(routes.into()));
    }

    /// Gives the simulator a command, and lets the SA see what came of it.
    pub(crate) fn control(&mut self, line: &str) {
        self.simulator.lock().control(line).unwrap();
        self.sweep();
    }

    pub(crate) fn send(&mut self, host: u16, mad: &[u8]) {
        self.administrator.handle_mad(self.now, Received::From(Address::general(lid(host))), mad);
    }

    /// The next message and its receiver, after as many slices of searching as that takes.
    pub(crate) fn receive(&mut self) -> Option<(Lid, Vec<u8>)> {
        let mut mad = Vec::new();
        loop {
            if let Some(transmit) = self.administrator.poll_transmit(self.now, &mut mad) {
                return Some((transmit.to.lid, mad));
            }
            self.administrator.poll_timeout().filter(|&due| due <= self.now)?;
            self.administrator.handle_timeout(self.now);
        }
    }

    pub(crate) fn exchange<A: SaAttribute>(
        &mut self,
        host: u16,
        request: SaMad,
    ) -> Result<Vec<A>, SaStatus> {
        self.send(host, request.as_bytes());
        let (to, answer) = self.receive().expect("an answer");
        assert_eq!(to, lid(host));
        let message = SaMessage::parse(&answer).unwrap();
        match SaStatus::of(message.header().status()) {
            Some(status) => Err(status),
            None => Ok(message.records().unwrap().collect()),
        }
    }

    pub(crate) fn ask<R: Record>(
        &mut self,
        host: u16,
        method: Method,
        query: Query<R>,
    ) -> Result<R, SaStatus> {
        self.exchange(host, query.request(method)).map(|records| records[0])
    }

    pub(crate) fn get<R: Record>(&mut self, host: u16, query: Query<R>) -> Result<R, SaStatus> {
        self.ask(host, Method::Get, query)
    }

    pub(crate) fn table<R: Record>(&mut self, host: u16, query: Query<R>) -> Vec<R> {
        self.exchange(host, query.request(Method::GetTable)).unwrap()
    }

    pub(crate) fn events(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.administrator.poll_event())
            .map(|event| event.to_string())
            .collect()
    }
}
