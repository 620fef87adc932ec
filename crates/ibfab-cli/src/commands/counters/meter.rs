//! Opens the meter that the arguments ask for: on the fabric, on this machine's sysfs, or on a file.

use std::path::Path;

use anyhow::anyhow;
use ibfab::mad::{Instant, Transport};
use ibfab::report::counters::{self, LocalMeter, MeterError, Table};
use ibfab::topo::NodeNames;
use ibfab::umad::Sysfs;
use ibfab::wire::perf::Counter;

use super::Arguments;
use crate::exit::Failure;
use crate::port::Pace;
use crate::progress::Spinner;
use crate::scan::ScanArguments;
use crate::{input, output};

pub(super) enum CounterSource {
    Fabric(Box<FabricMeter>),
    Local(LocalMeter),
    Saved(Table),
}

pub(super) struct FabricMeter {
    meter: counters::Meter<Box<dyn Transport>>,
    /// The node name map, until its unused lines have been reported.
    names: Option<NodeNames>,
    has_warned_of_partition: bool,
}

impl CounterSource {
    pub(super) fn open(arguments: &Arguments) -> Result<Self, Failure> {
        let Arguments { names: ports, scan, .. } = arguments;
        if arguments.local {
            let sysfs = arguments.root.as_ref().map_or_else(Sysfs::default, Sysfs::under);
            let chosen = ports.iter().map(|name| name.replace('[', ":").replace(']', "").parse());
            let chosen: Vec<_> = chosen.collect::<Result<_, _>>().map_err(Failure::bad_input)?;
            return Ok(Self::Local(LocalMeter::new(sysfs, chosen)?));
        }
        let names = input::read_node_names(arguments.node_name_map.as_deref())?;
        if let Some(path) = &arguments.file {
            return Self::saved(path, &names, ports);
        }
        let saved = arguments.topology.as_deref().map(input::read_fabric).transpose()?;
        let pace = if arguments.repeats() { Pace::RealTime } else { Pace::Unbounded };
        let transport = scan.port.open_configured(pace)?;
        let keyring = scan.keys(&transport)?.keyring();
        let meter = (counters::Meter::new(transport).with_limits(scan.limits()))
            .with_keyring(keyring)
            .with_names(names.clone())
            .with_ports(ports);
        let meter = saved.into_iter().fold(meter, counters::Meter::with_fabric);
        Ok(Self::Fabric(Box::new(FabricMeter {
            meter,
            names: Some(names),
            has_warned_of_partition: false,
        })))
    }

    fn saved(path: &Path, names: &NodeNames, ports: &[String]) -> Result<Self, Failure> {
        let mut parsed = input::read_fabric_and_facts(path)?;
        input::apply_names(names, &mut parsed.fabric);
        let table =
            Table::saved(&parsed.fabric, &parsed.facts, ports).map_err(Failure::bad_input)?;
        let advice = || {
            anyhow!(
                "{} has no counters: give an ibdiagnet folder, or its db_csv",
                input::name(path)
            )
        };
        table.map(Self::Saved).ok_or_else(|| Failure::bad_input(advice()))
    }

    pub(super) fn read(&mut self) -> Result<Table, Failure> {
        self.clear(&[])
    }

    /// Clears `counters`, reads all counters, and warns of each new problem. The flags do not allow
    /// local or saved counters to be cleared.
    pub(super) fn clear(&mut self, counters: &[Counter]) -> Result<Table, Failure> {
        let FabricMeter { meter, names, has_warned_of_partition } = match self {
            Self::Fabric(meter) => &mut **meter,
            Self::Saved(table) => return Ok(table.clone()),
            Self::Local(meter) => return Ok(meter.read()?),
        };
        let (known, mut progress) = (meter.problems().to_vec(), Spinner::new());
        let table = meter.clear(counters, move |stage| progress.show(|| stage));
        meter.problems().iter().filter(|it| !known.contains(it)).for_each(output::warn);
        if let Some((fabric, names)) = meter.fabric().zip(names.take()) {
            input::print_unused_names(&names, &[fabric]);
        }
        let barred = table.as_ref().map_or(0, Table::barred);
        if barred > 0 && !std::mem::replace(has_warned_of_partition, true) {
            let ports = if barred == 1 { "port" } else { "ports" };
            output::warn(format_args!(
                "the counters of {barred} {ports} cannot be read from here, since the local port is no \
                 full member of the default partition. Read them from one that is, such as the master's"
            ));
        }
        table.map_err(|error| match error {
            MeterError::Transport(error) => ScanArguments::explain(error),
            MeterError::PortNotActive(_) => {
                anyhow!("{error}. --local reads this machine's own without one").into()
            }
            _ => Failure::bad_input(error),
        })
    }

    /// The time on the clock of the readings.
    pub(super) fn now(&self) -> Instant {
        match self {
            Self::Fabric(it) => it.meter.now(),
            Self::Saved(_) => Instant::ZERO,
            Self::Local(meter) => meter.now(),
        }
    }

    pub(super) fn has_blind_spots(&self) -> bool {
        matches!(self, Self::Fabric(it) if it.meter.has_blind_spots())
    }
}
