//! Reads a fabric's counters into tables, again and again.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use ibfab_mad::{Instant, Limits, Pump, Transport, TransportError};
use ibfab_scan::counters::{Access, Reader, Sample, Unread};
use ibfab_scan::{Keyring, Problem, Scanner};
use ibfab_topo::{Fabric, Facts, FindError, NodeNames, Port, PortLabel};
use ibfab_wire::perf::Counter;
use ibfab_wire::smp::PortState;
use ibfab_wire::{Guid, MKey, PortNum};

use super::lid_table::LidTable;
use super::{End, Table};
use crate::access;

/// How long the cached topology is used, before nodes, cables and LIDs are discovered again.
const REDISCOVERY_INTERVAL: Duration = Duration::from_secs(60);

/// Why a [`Meter`] cannot read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MeterError {
    /// The transport failed, or the local port does not answer.
    #[error(transparent)]
    Transport(#[from] TransportError),
    /// The local port is not Active.
    #[error(
        "the local port is {0}, not Active; counters travel by LID, so check its cable, and that a \
         subnet manager runs"
    )]
    PortNotActive(PortState),
    /// The fabric that was given has no LIDs to send to.
    #[error("the topology has no LIDs; save one with `ibfab discover`")]
    NoLids,
    /// No node or port has a name that was given, or several do.
    #[error(transparent)]
    Find(#[from] FindError),
    /// A port that was named has no counters.
    #[error("{0} has no counters that the fabric can reach")]
    NoCounters(PortLabel),
}

/// How far a [`Meter`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// It has found this many nodes so far.
    Discovering(usize),
    /// This many requests for counters have yet to end.
    Reading(usize),
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Discovering(nodes) => write!(f, "discovery: {nodes} nodes"),
            Self::Reading(requests) => write!(f, "counters: {requests} requests to go"),
        }
    }
}

/// Reads the counters of a fabric's ports whenever it is asked.
///
/// It discovers the fabric first, and again once its cached copy is a minute old or a LID has
/// moved. If a later discovery fails, as while the local port is down, it keeps the cached copy.
/// Each node must confirm that the counters are its own. Requests use the default partition, and
/// the SLs of the SA's PathRecords.
///
/// ```
/// use ibfab_report::counters::Meter;
/// use ibfab_testbed::Testbed;
/// use ibfab_topo::{Generator, Shape};
///
/// let testbed = Testbed::start(&Generator::new(Shape::KAry { radix: 4 }).generate()?)?;
/// let mut meter = Meter::new(testbed.default_port()).with_ports(["leaf1", "node05"]);
/// let table = meter.read()?;
/// assert_eq!((table.rows().len(), table.unread()), (6, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Meter<T> {
    transport: T,
    limits: Limits,
    keyring: Keyring,
    names: NodeNames,
    reader: Reader,
    fabric: Option<Fabric>,
    /// Whether the fabric was given, and so is never discovered.
    is_given: bool,
    /// When the ports' LIDs and SLs were last learnt.
    discovered: Option<Instant>,
    /// For a fabric that was given, the LIDs that the SA reports, as long as it answers.
    lid_table: Option<LidTable>,
    problems: Vec<Problem>,
    wanted: Vec<String>,
    /// Nodes, or single ports of them, once their names have been looked up.
    chosen: Option<Vec<(Guid, Option<PortNum>)>>,
}

impl<T: Transport> Meter<T> {
    /// A meter for every port, with the default limits and no keys.
    pub fn new(transport: T) -> Self {
        let (limits, keyring, names, fabric, discovered, problems, wanted, chosen) =
            Default::default();
        let reader = Reader::new(limits);
        Self {
            transport,
            limits,
            keyring,
            names,
            reader,
            fabric,
            is_given: false,
            discovered,
            lid_table: None,
            problems,
            wanted,
            chosen,
        }
    }

    /// Sets the timeout, the retries and the number of MADs in flight.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, reader: Reader::new(limits), discovered: None, ..self }
    }

    /// Sets the M_Keys that discovery tries on protected nodes.
    #[must_use]
    pub fn with_keyring(self, keyring: Keyring) -> Self {
        Self { keyring, ..self }
    }

    /// Names nodes as this map says.
    #[must_use]
    pub fn with_names(self, names: NodeNames) -> Self {
        Self { names, chosen: None, ..self }
    }

    /// Takes the nodes from `fabric`, and their present LIDs from the master, so it sends no SMP.
    /// Only if no master answers, it uses the fabric's LIDs and has each node confirm its own.
    #[must_use]
    pub fn with_fabric(self, fabric: Fabric) -> Self {
        Self { fabric: Some(fabric), is_given: true, discovered: None, chosen: None, ..self }
    }

    /// Reads only these ports, unless there are none. A node's name stands for all its ports, and
    /// an address or `NODE[N]` for one.
    #[must_use]
    pub fn with_ports(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { wanted: names.into_iter().map(Into::into).collect(), chosen: None, ..self }
    }

    /// Reads the counters.
    ///
    /// # Errors
    /// If the transport fails or, the first time, the fabric or a name cannot be used. A silent
    /// node is no error: its rows say so.
    pub fn read(&mut self) -> Result<Table, MeterError> {
        self.clear(&[], drop)
    }

    /// Sets `counters` to zero, for every program that reads them, and reads all. It tells
    /// `progress` how far it has come.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    #[doc(alias("ibclearerrors", "ibclearcounters"))]
    pub fn clear(
        &mut self,
        counters: &[Counter],
        mut progress: impl FnMut(Progress),
    ) -> Result<Table, MeterError> {
        let is_stale = self.discovered.map(|at| self.now() - at >= REDISCOVERY_INTERVAL);
        // The fabric is not discovered again before a clear, which must hit the ports that were
        // last shown.
        let is_due = is_stale.is_none_or(|is_stale| is_stale && counters.is_empty());
        if is_due || (self.is_given && !counters.is_empty()) {
            self.refresh(&mut progress)?;
        }
        let mut sample = self.sample(counters, &mut progress)?;
        if self.is_given && self.lid_table.is_some() && !self.is_lid_table_current() {
            self.refresh(&mut progress)?;
            sample = self.sample(counters, &mut progress)?;
            if self.lid_table.is_some() && !self.is_lid_table_current() {
                // LIDs are still moving, and only each node can say whose they are.
                self.use_master(None);
                sample = self.sample(counters, &mut progress)?;
            }
        } else if sample.has_moved_lids() && !self.is_given && counters.is_empty() {
            self.refresh(&mut progress)?;
            sample = self.sample(counters, &mut progress)?;
        }
        let mut table = Table::of(self.fabric.as_ref().expect("a sample was taken of it"), &sample);
        let bare = table.rows.iter_mut().filter(|row| row.outcome == Err(Unread::NoLid));
        bare.filter(|_| self.lid_table.is_some()).for_each(|row| row.outcome = Err(Unread::Absent));
        Ok(table)
    }

    /// Learns the ports' LIDs, and the SLs of the paths to them.
    fn refresh(&mut self, progress: &mut impl FnMut(Progress)) -> Result<(), MeterError> {
        if self.is_given {
            let lid_table = self.ask_lid_table();
            self.use_master(lid_table);
        } else {
            match self.discover(progress) {
                Ok(fabric) => self.fabric = Some(fabric),
                Err(error) if self.fabric.is_none() => return Err(error),
                Err(_) => {}
            }
        }
        self.discovered = Some(self.now());
        Ok(())
    }

    fn ask_lid_table(&mut self) -> Option<LidTable> {
        LidTable::ask(&mut access::sa_client(&mut self.transport, MKey::ZERO)?)
    }

    fn is_lid_table_current(&mut self) -> bool {
        self.ask_lid_table() == self.lid_table
    }

    /// Addresses a given fabric by the SA's `lid_table`. Without one, it uses the fabric's own
    /// LIDs, and has each node confirm its GUID.
    fn use_master(&mut self, lid_table: Option<LidTable>) {
        let Some(fabric) = &mut self.fabric else { return };
        let local = self.transport.status();
        let mut access = Access::from_port(local);
        let mut paths = Vec::new();
        match &lid_table {
            Some(lid_table) => {
                lid_table.apply(fabric);
                let client = access::sa_client(&mut self.transport, MKey::ZERO);
                paths = client.and_then(|mut it| access::path_sls(&mut it)).unwrap_or_default();
            }
            None => access = access.confirming_owners(self.keyring.clone()),
        }
        if local.is_some_and(|local| !local.p_key.is_full()) {
            let reached: HashSet<_> = paths.iter().map(|&(lid, _)| Some(lid)).collect();
            let unreachable = fabric.end_ports().filter(|port| !reached.contains(&port.lid()));
            unreachable.for_each(|port| access.bar(port.guid()));
        }
        paths.into_iter().for_each(|(lid, sl)| access.set_sl(lid, sl));
        self.reader.set_access(access);
        self.lid_table = lid_table;
    }

    fn sample(
        &mut self,
        counters: &[Counter],
        progress: &mut impl FnMut(Progress),
    ) -> Result<Sample, MeterError> {
        let fabric = self.fabric.as_mut().expect("it was given or has been discovered");
        if self.chosen.is_none() {
            if fabric.end_ports().all(|port| port.lid().is_none()) {
                return Err(MeterError::NoLids);
            }
            self.names.apply(fabric);
            let chosen = self.wanted.iter().map(|name| choose(fabric, name));
            self.chosen = Some(chosen.collect::<Result<_, _>>()?);
        }
        let chosen = self.chosen.as_deref().unwrap_or_default();
        self.reader.clear(fabric, |port| is_chosen(chosen, port), counters);
        Pump::default().run_until(&mut self.transport, &mut self.reader, |reader| {
            progress(Progress::Reading(reader.pending()));
            reader.is_idle()
        })?;
        Ok(self.reader.take_sample())
    }

    /// The fabric as it was last seen, once there has been a reading.
    pub fn fabric(&self) -> Option<&Fabric> {
        self.fabric.as_ref()
    }

    /// The time on the clock of the readings.
    pub fn now(&self) -> Instant {
        self.transport.now()
    }

    /// The ports that the latest discovery could not see past.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Whether all ports are wanted, and some may lie behind one of the [problems](Self::problems).
    pub fn has_blind_spots(&self) -> bool {
        !self.problems.is_empty() && self.wanted.is_empty()
    }

    fn discover(&mut self, progress: &mut impl FnMut(Progress)) -> Result<Fabric, MeterError> {
        let mut scanner = Scanner::new(self.limits);
        scanner.set_keyring(self.keyring.clone());
        scanner
            .discover_on(&mut self.transport, |it| progress(Progress::Discovering(it.slots())))?;
        let subnet = scanner.subnet();
        self.problems = subnet.problems().collect();
        if let Some(state) = subnet.local().map(|local| subnet[local].state())
            && state != PortState::Active
        {
            return Err(MeterError::PortNotActive(state));
        }
        let mut fabric = subnet.to_fabric();
        self.names.apply(&mut fabric);
        let access = access::for_scanned_subnet(&mut self.transport, &mut scanner)?;
        self.reader.set_access(access.confirming_owners(access::keys_of(scanner.subnet())));
        Ok(fabric)
    }
}

impl Table {
    /// The counters that a tool saved with a fabric, if it did. `names` picks ports as for
    /// [`Meter::with_ports`].
    ///
    /// # Errors
    /// If a name fits no port.
    pub fn saved(
        fabric: &Fabric,
        facts: &Facts,
        names: &[String],
    ) -> Result<Option<Self>, MeterError> {
        let chosen: Vec<_> =
            names.iter().map(|name| choose(fabric, name)).collect::<Result<_, _>>()?;
        let Some([_, sample]) = Sample::saved(facts) else { return Ok(None) };
        let mut table = Self::of(fabric, &sample);
        let port = |end: &End| fabric.node_by_guid(end.node_guid)?.port(end.port);
        table.rows.retain(|row| port(&row.port).is_some_and(|port| is_chosen(&chosen, port)));
        Ok(Some(table))
    }
}

fn is_chosen(chosen: &[(Guid, Option<PortNum>)], port: Port<'_>) -> bool {
    let forms = [None, Some(port.number())].map(|number| (port.node().guid(), number));
    chosen.is_empty() || forms.iter().any(|form| chosen.contains(form))
}

fn choose(fabric: &Fabric, name: &str) -> Result<(Guid, Option<PortNum>), MeterError> {
    let port = fabric.find_port(name)?;
    let is_whole = !fabric.nodes_named(name).is_empty()
        || (port.number() == PortNum::MANAGEMENT && !name.ends_with(']'));
    if !is_whole && !Reader::covers(port) {
        return Err(MeterError::NoCounters(port.label()));
    }
    Ok((port.node().guid(), (!is_whole).then(|| port.number())))
}
