//! `ibfab ports`: shows the local devices and their ports.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use ibfab::umad::{Device, GidEntry, LinkLayer, LocalPort, PortSelector, Sysfs};
use ibfab::wire::{Escaped, PKey};
use serde::Serialize;

use crate::exit::Outcome;
use crate::output;

/// Show this machine's InfiniBand and RoCE ports, like ibstat. Needs no privileges
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab ports
  ibfab ports mlx5_0:1 --json
  ibfab sim exec --socket sim.sock --host node01 -- ibfab ports")]
pub(crate) struct Arguments {
    /// Only this device, DEVICE:PORT or port GUID
    #[arg(value_name = "PORT")]
    selector: Option<PortSelector>,
    /// Read DIR/sys instead of /sys, as when a container has the host's sysfs mounted
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    /// Print JSON: a list of ports
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct PortDetails<'a> {
    #[serde(flatten)]
    port: &'a LocalPort,
    runs_sm: bool,
    network_devices: Vec<String>,
    gids: Vec<GidEntry>,
    pkeys: Vec<PKeyEntry>,
    node: &'a Device,
}

#[derive(Serialize)]
struct PKeyEntry {
    index: u16,
    pkey: PKey,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let (sysfs, selector) = (Sysfs::under(arguments.root), arguments.selector.unwrap_or_default());
    let devices = sysfs.devices()?;
    let ports: Vec<_> = (devices.iter())
        .flat_map(|device| device.ports.iter().map(move |port| (device, port)))
        .filter(|(_, port)| selector.matches(port))
        .map(|(device, port)| PortDetails::read(device, port))
        .collect();
    if ports.is_empty() {
        // This fails with a message that lists the ports that the machine does have.
        sysfs.select(&selector)?;
    }
    if arguments.json {
        output::print_json(&ports)?;
    } else {
        output::print(|out| {
            ports.iter().enumerate().try_for_each(|(index, entry)| {
                write!(out, "{}", if index == 0 { "" } else { "\n" })?;
                entry.write(out)
            })
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

impl<'a> PortDetails<'a> {
    fn read(node: &'a Device, port: &'a LocalPort) -> Self {
        Self {
            port,
            runs_sm: port.runs_sm(),
            network_devices: port.network_devices(),
            gids: port.gids(),
            pkeys: port
                .p_keys()
                .into_iter()
                .map(|(index, pkey)| PKeyEntry { index, pkey })
                .collect(),
            node,
        }
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { port, node, .. } = self;
        let rate = port.rate.filter(|_| port.state.has_link()).map(|rate| {
            let gigabits = f64::from(rate.nominal_mbps()) / 1000.0;
            match port.link_layer {
                LinkLayer::InfiniBand => format!(", {gigabits} Gb/s ({rate})"),
                _ => format!(", {gigabits} Gb/s"),
            }
        });
        let (name, rate) = (port.to_string(), rate.unwrap_or_default());
        let (layer, state, physical) = (port.link_layer, port.state, port.physical_state);
        writeln!(out, "{}  {layer}, {state}, {physical}{rate}", Escaped(&name))?;

        let firmware = node.firmware.as_ref().map(|version| format!("firmware {version}"));
        let adapter = [node.model.clone(), node.board.clone(), firmware].into_iter().flatten();
        let numa_node = node.numa_node.map(|number| format!("NUMA node {number}"));
        let slot = [node.pci_address.clone(), numa_node].into_iter().flatten();
        let mut rows = vec![
            ("Adapter", adapter.collect::<Vec<_>>().join(", ")),
            ("PCI", slot.collect::<Vec<_>>().join(", ")),
            ("Node", format!("{} {}", node.node_guid, node.description.as_deref().unwrap_or(""))),
        ];
        if port.link_layer == LinkLayer::InfiniBand {
            rows.extend(self.subnet_rows());
        }
        rows.push(("Network", self.network_devices.join(" ")));
        rows.push(("Note", port.advice().unwrap_or_default().to_owned()));
        for (label, text) in rows.iter().filter(|(_, text)| !text.is_empty()) {
            writeln!(out, "  {label:<9} {}", Escaped(text.trim_end()))?;
        }
        self.write_gids(out)
    }

    fn subnet_rows(&self) -> [(&'static str, String); 4] {
        let LocalPort { guid, lid, lmc, sm_lid, sm_sl, .. } = self.port;
        let manager = match (sm_lid.is_unicast(), self.runs_sm) {
            (true, true) => format!("LID {sm_lid}, SL {sm_sl}; one runs on this port"),
            (true, false) => format!("LID {sm_lid}, SL {sm_sl}"),
            (false, true) => "none yet; one runs on this port".to_owned(),
            (false, false) => "none".to_owned(),
        };
        let pkeys = self.pkeys.iter().map(|PKeyEntry { index, pkey }| format!("{index}:{pkey}"));
        [
            ("Port GUID", guid.to_string()),
            ("LID", if lid.is_unicast() { format!("{lid}, LMC {lmc}") } else { "none".to_owned() }),
            ("SM", manager),
            ("P_Keys", pkeys.collect::<Vec<_>>().join(" ")),
        ]
    }

    fn write_gids(&self, out: &mut dyn Write) -> io::Result<()> {
        let width = self.gids.iter().map(|entry| entry.gid.to_string().len()).max().unwrap_or(0);
        for GidEntry { index, gid, gid_type, network_device, .. } in &self.gids {
            let gid_type = gid_type.map(|it| it.to_string()).unwrap_or_default();
            let (gid, device) = (gid.to_string(), network_device.as_deref().unwrap_or(""));
            let line = format!("  GID {index:<5} {gid:<width$}  {gid_type}  {device}");
            writeln!(out, "{}", Escaped(line.trim_end()))?;
        }
        Ok(())
    }
}
