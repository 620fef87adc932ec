//! The port through which a command talks to a fabric: a local one, or one on the simulator.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Context;
use ibfab::capture::{Recorder, Writer};
use ibfab::mad::Transport;
use ibfab::sim::{Options, SharedSimulator, Simulator};
use ibfab::sm::{Config, sweep_once};
use ibfab::testbed::Testbed;
use ibfab::topo::Warning;
use ibfab::umad::{PortSelector, Umad};
use ibfab::wire::Guid;

use crate::exit::Failure;
use crate::input;
use crate::output_path::OutputPath;

/// Which port to use. With none of these, it is the first InfiniBand port that is Active.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Port")]
pub(crate) struct PortArguments {
    /// Use the local port with this port GUID [default: the first Active port; for sm, the port
    /// that opensm would choose]
    #[arg(short, long)]
    pub(crate) guid: Option<Guid>,
    /// Use this local HCA or port, such as mlx5_0 or mlx5_0:1
    #[arg(long, value_name = "NAME", conflicts_with = "sim")]
    port: Option<PortSelector>,
    /// Simulate the fabric in this topology file, and use no hardware
    #[arg(long, value_name = "FILE")]
    sim: Option<PathBuf>,
    /// Run on this node of the simulated fabric [default: the node on which the file was made, or
    /// the first host]
    #[arg(long, value_name = "NAME", requires = "sim", conflicts_with = "guid")]
    sim_host: Option<String>,
    /// Record every MAD in this pcap file, with keys blanked
    #[arg(long, value_name = "FILE")]
    capture: Option<OutputPath>,
    #[arg(skip)]
    sim_warnings: OnceLock<Vec<Warning>>,
}

/// How time passes on a simulated fabric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// As fast as it can, for a command that ends by itself.
    Unbounded,
    /// With the real clock, for one that waits for things to happen.
    RealTime,
}

/// What subnet manager a simulated fabric gets.
#[derive(Clone, Copy, PartialEq)]
enum SimulatedSm {
    None,
    SweepsOnce,
    KeepsRunning,
}

impl PortArguments {
    pub(crate) fn is_simulated(&self) -> bool {
        self.sim.is_some()
    }

    /// What is wrong with the file of the simulation that has been opened.
    pub(crate) fn sim_warnings(&self) -> &[Warning] {
        self.sim_warnings.get().map_or(&[], Vec::as_slice)
    }

    /// Chooses the port as an SM does: by the command line, or else by this GUID, or else as
    /// `opensm` would.
    pub(crate) fn prefer_guid(&mut self, guid: Option<Guid>) {
        if self.port.is_none() && self.sim.is_none() {
            self.guid = guid;
        }
        self.port = Some(self.port.take().unwrap_or_default().for_manager());
    }

    pub(crate) fn open(&self, pace: Pace) -> Result<Box<dyn Transport>, Failure> {
        self.recorded(self.open_unrecorded(pace, SimulatedSm::None)?)
    }

    /// Like [`open`](Self::open), for a command that needs LIDs and routes: a simulated fabric is
    /// first brought up by one sweep of a subnet manager.
    pub(crate) fn open_configured(&self, pace: Pace) -> Result<Box<dyn Transport>, Failure> {
        self.recorded(self.open_unrecorded(pace, SimulatedSm::SweepsOnce)?)
    }

    /// Like [`open_configured`](Self::open_configured), but the simulated SM keeps running, so that
    /// its SA answers queries.
    pub(crate) fn open_with_sa(&self) -> Result<Box<dyn Transport>, Failure> {
        self.recorded(self.open_unrecorded(Pace::Unbounded, SimulatedSm::KeepsRunning)?)
    }

    fn recorded(&self, transport: Box<dyn Transport>) -> Result<Box<dyn Transport>, Failure> {
        let Some(path) = &self.capture else { return Ok(transport) };
        let writer =
            start_capture(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Box::new(Recorder::new(transport, writer)))
    }

    fn open_unrecorded(
        &self,
        pace: Pace,
        manager: SimulatedSm,
    ) -> Result<Box<dyn Transport>, Failure> {
        // OpenSM takes GUID 0 to mean no choice.
        let guid = self.guid.filter(|&guid| guid != Guid::ZERO);
        let Some(path) = &self.sim else {
            let selector = self.port.clone().unwrap_or_default();
            let selector = guid.into_iter().fold(selector, PortSelector::with_guid);
            return Ok(Box::new(Umad::open(&selector)?));
        };
        let parsed = input::read_fabric_and_facts(path)?;
        self.sim_warnings.get_or_init(|| parsed.warnings);
        let simulator = Simulator::new(&parsed.fabric, Options::default());
        let name = self.sim_host.clone().or(guid.map(|guid| guid.to_string()));
        let port = name.map_or_else(|| simulator.default_port(), |name| simulator.find_port(&name));
        let port = port.map_err(Failure::bad_input)?;
        if manager == SimulatedSm::KeepsRunning {
            let guid = simulator.node_info(port).port_guid().to_string();
            let testbed = Testbed::without_manager(simulator);
            testbed.add_manager(&guid, Config::default())?;
            testbed.run_until_settled()?;
            return Ok(Box::new(testbed.port(&guid)?));
        }
        let simulator = match pace {
            Pace::Unbounded => SharedSimulator::new(simulator),
            Pace::RealTime => SharedSimulator::paced(simulator),
        };
        if manager == SimulatedSm::SweepsOnce {
            sweep_once(simulator.port(port), Config::default())?;
        }
        Ok(Box::new(simulator.port(port)))
    }
}

/// Writes the header at once, so that a full disk is noticed before the fabric is touched.
fn start_capture(path: &Path) -> io::Result<Writer<BufWriter<File>>> {
    let mut writer = Writer::new(BufWriter::new(File::create(path)?))?;
    writer.flush()?;
    Ok(writer)
}
