//! Writes the files that `ibdmchk` reads.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::io::{self, Write};

use ibfab_topo::{Node, Port};
use ibfab_wire::{Escaped, Lid, LinkRate, LinkSpeed, PortNum};

use super::Dump;
use super::write::{TableTemplate, row_of};

impl Dump<'_> {
    /// `opensm-subnet.lst`: a line for each direction of each cable.
    pub(super) fn write_subnet(&self, out: &mut dyn Write) -> io::Result<()> {
        let labels = self.labels();
        let end = |port: Port<'_>| cable_end(port, &labels[port.node().id().index()]);
        for (port, peer) in self.fabric.nodes().flat_map(Node::links) {
            let (width, speed) = port.rate().map_or((4, "2.5"), lanes_and_speed);
            writeln!(out, "{} {} PHY={width}x LOG=ACT SPD={speed}", end(port), end(peer))?;
        }
        Ok(())
    }

    /// Node descriptions as `ibdmchk` can take them. It ends one at the first brace, and takes two
    /// adapters that are both called `name HCA-1` for the same node.
    fn labels(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let label = |node: Node<'_>| {
            let label = Escaped(node.description().trim()).to_string().replace(['{', '}'], "_");
            let name: Vec<_> = label.split(' ').take(2).map(str::to_owned).collect();
            if seen.insert(name) { label } else { label.replace(" HCA-", "_HCA-") }
        };
        self.fabric.nodes().map(label).collect()
    }

    /// `opensm.fdbs`: the unicast tables, without the hop counts that `ibdmchk` ignores.
    pub(super) fn write_fdbs(&self, out: &mut dyn Write) -> io::Result<()> {
        let lids = self.owners().len();
        let mut template =
            TableTemplate::new(lids, |lid| format!("0x{lid:04X} : "), |_| "\n".to_owned());
        for switch in self.fabric.switches() {
            writeln!(out, "dump_ucast_routes: Switch 0x{:016x}", switch.guid().get())?;
            writeln!(out, "LID    : Port")?;
            template.print(row_of(self.routes.tables(), switch), out)?;
        }
        Ok(())
    }

    /// `opensm.mcfdbs`: for each switch and multicast LID, the ports that forward it.
    pub(super) fn write_mcfdbs(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut switches = BTreeMap::<_, BTreeMap<Lid, Vec<_>>>::new();
        for &(mlid, ports) in &self.groups {
            for port in ports.iter().map(|&port| self.fabric.port(port)) {
                let groups = switches.entry(port.node().guid()).or_default();
                groups.entry(mlid).or_default().push(port.number().get());
            }
        }
        for (guid, groups) in switches {
            writeln!(out, "\nSwitch 0x{:016x}\nLID    : Out Port(s)", guid.get())?;
            for (mlid, ports) in groups {
                write!(out, "0x{:04X} :", mlid.get())?;
                ports.iter().try_for_each(|port| write!(out, " 0x{port:03X} "))?;
                writeln!(out)?;
            }
        }
        Ok(())
    }

    /// `psl`: the SL from each node to each LID.
    ///
    /// The format has no place for a port, so an adapter gets the SLs of its first cabled one.
    pub(super) fn write_path_sls(&self, out: &mut dyn Write) -> io::Result<()> {
        let owners = self.owners().into_iter().enumerate();
        let lids: Vec<_> = owners.filter_map(|(lid, owner)| owner.map(|_| lid)).collect();
        for node in self.fabric.nodes() {
            let mut places = std::iter::once(node).chain(node.links().map(|(_, peer)| peer.node()));
            let Some(switch) = places.find(|node| node.is_switch()) else { continue };
            let guid = format!("0x{:016x}", node.guid().get());
            let row = self.routes.sls().map_or(&[][..], |sls| row_of(&sls.0, switch));
            for &lid in &lids {
                let sl = row.get(lid).copied().filter(|&sl| sl < 16).unwrap_or(0);
                writeln!(out, "{guid} {lid} {sl}")?;
            }
        }
        Ok(())
    }

    /// `slvl`: the VL of each SL, for each pair of ports of each switch.
    pub(super) fn write_sl_to_vl(&self, out: &mut dyn Write) -> io::Result<()> {
        for switch in self.fabric.switches() {
            let row = self.routes.tables().guids().binary_search(&switch.guid());
            let cabled = switch.links().map(|(port, _)| port.number());
            let ports = std::iter::once(PortNum::MANAGEMENT).chain(cabled);
            for input in ports.clone() {
                for output in ports.clone() {
                    let map = self.routes.sl_to_vl_at(row.unwrap_or(usize::MAX), input, output);
                    write!(out, "0x{:016x} {} {}", switch.guid().get(), input.get(), output.get())?;
                    map.as_bytes().iter().try_for_each(|pair| write!(out, " {pair:#04x}"))?;
                    writeln!(out)?;
                }
            }
        }
        Ok(())
    }
}

/// A router is written as an adapter, as `ibdmchk` knows no third kind of node.
fn cable_end(port: Port<'_>, label: &str) -> String {
    let node = port.node();
    let identity = fmt::from_fn(|f| {
        write!(f, "SystemGUID:{:016x} ", node.system_guid().get())?;
        write!(f, "NodeGUID:{:016x} PortGUID:{:016x} ", node.guid().get(), port.guid().get())?;
        write!(f, "VenID:{:06X} DevID:{:04X} Rev:00000000", node.vendor_id(), node.device_id())
    });
    format!(
        "{{ {} Ports:{:02X} {identity} {{{label}}} LID:{:04X} PN:{:02X} }}",
        if node.is_switch() { "SW" } else { "CA" },
        node.port_count(),
        port.lid().map_or(0, Lid::get),
        port.number().get(),
    )
}

/// The speed is that of one lane in Gb/s, rounded as OpenSM does.
fn lanes_and_speed(rate: LinkRate) -> (u8, &'static str) {
    let speed = match rate.speed {
        LinkSpeed::Sdr => "2.5",
        LinkSpeed::Ddr => "5",
        LinkSpeed::Qdr => "10",
        LinkSpeed::Fdr10 => "FDR10",
        LinkSpeed::Fdr => "14",
        LinkSpeed::Edr => "25",
        LinkSpeed::Hdr => "50",
        LinkSpeed::Ndr => "100",
        LinkSpeed::Xdr => "200",
        _ => "??",
    };
    (rate.width.lanes(), speed)
}
