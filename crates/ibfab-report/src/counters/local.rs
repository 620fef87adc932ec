//! Reads the counters of this machine's own ports from sysfs.

use ibfab_mad::Instant;
use ibfab_scan::counters::{Reading, Unread};
use ibfab_umad::{Device, Error, LocalPort, PortSelector, Sysfs};

use super::{End, Row, Table};

/// Reads the counters of local ports, those of RoCE too, with no privileges and no subnet manager.
#[derive(Debug)]
pub struct LocalMeter {
    sysfs: Sysfs,
    chosen: Vec<PortSelector>,
    start: std::time::Instant,
}

impl LocalMeter {
    /// A meter for the ports that any of `selectors` matches, or for all if there is none.
    ///
    /// # Errors
    /// If a selector matches no port.
    pub fn new(
        sysfs: Sysfs,
        selectors: impl IntoIterator<Item = PortSelector>,
    ) -> Result<Self, Error> {
        let mut chosen = Vec::from_iter(selectors);
        if chosen.is_empty() {
            chosen.push(PortSelector::default());
        }
        let ports = sysfs.ports()?;
        if let Some(missing) = chosen.iter().find(|it| !ports.iter().any(|port| it.matches(port))) {
            // This fails with a message that lists the ports that the machine does have.
            sysfs.select(missing)?;
        }
        Ok(Self { sysfs, chosen, start: std::time::Instant::now() })
    }

    /// The time on the clock of the readings.
    pub fn now(&self) -> Instant {
        Instant::ZERO + self.start.elapsed()
    }

    /// Reads the counters.
    ///
    /// # Errors
    /// If the list of devices cannot be read.
    pub fn read(&self) -> Result<Table, Error> {
        let devices = self.sysfs.devices()?;
        let ports = devices.iter().flat_map(|it| it.ports.iter().map(move |port| (it, port)));
        let chosen = ports.filter(|(_, port)| self.chosen.iter().any(|it| it.matches(port)));
        Ok(Table::new(chosen.map(|(device, port)| self.row(device, port)).collect()))
    }

    fn row(&self, device: &Device, port: &LocalPort) -> Row {
        let (counters, mut reading, mut driver) =
            (port.counters(), Reading::new(self.now()), vec![]);
        for counter in counters {
            match counter.to_main().filter(|&(main, _)| reading.get(main).is_none()) {
                Some((main, value)) => _ = reading.set_basic(main, value),
                None => driver.push((counter.name, counter.value)),
            }
        }
        let has_any = reading.iter().next().is_some() || !driver.is_empty();
        let outcome = if has_any { Ok(reading) } else { Err(Unread::NoCounters) };
        let mut row = Row::new(End::new(device.node_guid, &*device.name, port.number), outcome);
        (row.rate, row.driver) = (port.rate.filter(|_| port.state.has_link()), driver);
        row
    }
}
