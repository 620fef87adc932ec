//! Gathers the evidence about a live fabric.

use std::fmt;
use std::time::Duration;

use ibfab_mad::{Limits, Pump, Transport, TransportError};
use ibfab_route::check::Checker;
use ibfab_scan::counters::Reader;
use ibfab_scan::{Keyring, Manager, ManagerWatch, Place, Scanner, Subnet};
use ibfab_wire::sa::{PathRecord, Query};

use super::sl2vl::read_sl2vl_if_needed;
use super::{Caveat, Survey};
use crate::access;
use crate::findings::evidence::{LiveSubnet, live_routes};
use crate::findings::trace::{PathSpec, sl2vl_registers};

/// How far a [`Surveyor`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// It has found this many nodes so far.
    Discovering(usize),
    /// It is reading the switches' tables.
    ReadingTables,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Discovering(nodes) => write!(f, "discovery: {nodes} nodes"),
            Self::ReadingTables => f.write_str("reading tables"),
        }
    }
}

/// Makes a [`Survey`] of a live fabric, and reads more of it on demand. It changes nothing.
#[derive(Debug)]
pub struct Surveyor<T> {
    transport: T,
    limits: Limits,
    keyring: Keyring,
    /// The one that made the latest survey.
    scanner: Scanner,
}

#[expect(clippy::missing_errors_doc, reason = "the transport fails, or the local port is silent")]
impl<T: Transport> Surveyor<T> {
    /// A surveyor with the default limits and no keys. Its calls fail if the transport does, or if
    /// the local port does not answer.
    pub fn new(transport: T) -> Self {
        let (limits, keyring) = Default::default();
        Self { transport, limits, keyring, scanner: Scanner::new(limits) }
    }

    /// Sets the timeout, the retries and the number of MADs in flight.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Sets the M_Keys to try on protected nodes.
    #[must_use]
    pub fn with_keyring(self, keyring: Keyring) -> Self {
        Self { keyring, ..self }
    }

    /// Reads the nodes and cables, the SMs, every LFT and GUID table, and the P_Key tables of the
    /// HCAs and of the switch ports that they are cabled to.
    pub fn survey(&mut self) -> Result<Survey, TransportError> {
        self.survey_showing(drop)
    }

    /// Does the same as [`survey`](Self::survey), and tells `progress` how far it has come.
    pub fn survey_showing(
        &mut self,
        mut progress: impl FnMut(Progress),
    ) -> Result<Survey, TransportError> {
        let mut watch = ManagerWatch::new(self.new_scanner(), self.limits, Duration::from_secs(1));
        Pump::default().run_until(&mut self.transport, &mut watch, |watch| {
            progress(Progress::Discovering(watch.subnet().slots()));
            watch.has_polled_all()
        })?;
        watch.subnet().ensure_answered()?;
        let managers = watch.managers().cloned().collect();

        self.scanner = watch.into_scanner();
        self.scanner.read_forwarding_tables();
        self.scanner.read_guid_tables();
        self.scanner.read_p_key_tables(edge_ports(self.scanner.subnet()));
        Pump::default().run_until(&mut self.transport, &mut self.scanner, |scanner| {
            progress(Progress::ReadingTables);
            scanner.is_idle()
        })?;
        let mut survey = Survey { managers: Some(managers), ..self.to_survey() };
        self.learn_sls(&mut survey);
        read_sl2vl_if_needed(&mut self.scanner, &mut self.transport, &mut survey)?;
        Ok(survey)
    }

    /// Reads only the nodes and cables. [`read_path`](Self::read_path) adds the routes that matter.
    pub fn discover(
        &mut self,
        mut progress: impl FnMut(Progress),
    ) -> Result<Survey, TransportError> {
        self.scanner = self.new_scanner();
        let show = |subnet: &Subnet| progress(Progress::Discovering(subnet.slots()));
        self.scanner.discover_on(&mut self.transport, show)?;
        Ok(self.to_survey())
    }

    /// Adds to the latest survey the one LFT block of each switch that the path of `spec` needs,
    /// and the P_Key and SL2VL tables along that path.
    pub fn read_path(&mut self, survey: &mut Survey, spec: PathSpec) -> Result<(), TransportError> {
        if let Some(source) =
            self.scanner.subnet().port_by_guid(survey.fabric.port(spec.from).guid())
        {
            self.scanner.read_route(&mut self.transport, source, spec.lid)?;
        }
        let (fabric, subnet) = (&survey.fabric, self.scanner.subnet());
        let (routes, live) = (live_routes(subnet), LiveSubnet::new(fabric, subnet));
        let exits = Checker::new(fabric, &routes).trace(spec.from, spec.lid).exits;
        let exits: Vec<_> = exits
            .into_iter()
            .map(|exit| fabric.port(exit))
            .filter(|it| it.peer().is_some())
            .collect();
        let maps =
            sl2vl_registers(&exits).filter_map(|(exit, map)| Some(live.place(exit)?.item(map)));
        let maps: Vec<_> = maps.collect();
        let passed = exits.iter().flat_map(|&exit| [Some(exit), exit.peer()]).flatten();
        let enforcing =
            passed.filter_map(|it| live.place(it)).filter(|&it| subnet.enforces_partitions(it));
        let ends = [Some(spec.from), spec.to].into_iter().flatten();
        let tables: Vec<_> =
            ends.filter_map(|end| live.place(fabric.port(end))).chain(enforcing).collect();

        maps.into_iter().for_each(|item| self.scanner.read(item));
        self.scanner.read_p_key_tables(tables);
        Pump::default().run_until(&mut self.transport, &mut self.scanner, |it| it.is_idle())?;
        (survey.routes, survey.subnet) = (Some(routes), Some(self.scanner.subnet().clone()));
        Ok(())
    }

    /// Gives `spec` the SL of the SA's PathRecord, unless it has an SL or the SA does not answer.
    #[doc(alias = "PathRecord")]
    pub fn with_path_sl(&mut self, survey: &Survey, spec: PathSpec) -> PathSpec {
        let mut ask = || {
            let source = survey.fabric.port(spec.from).lid()?;
            let query =
                Query::new().with(PathRecord::SLID, source).with(PathRecord::DLID, spec.lid);
            let query =
                spec.p_key.into_iter().fold(query, |it, key| it.with(PathRecord::P_KEY, key));
            let mut client =
                access::sa_client_if_managed(&mut self.transport, self.scanner.subnet())?;
            client.table(query).ok()?.first().map(PathRecord::sl)
        };
        PathSpec { sl: spec.sl.or_else(&mut ask), ..spec }
    }

    /// Adds two samples of every port's counters, `period` apart. A port that would drop the
    /// request for its partition is not asked.
    #[doc(alias("PMA", "PortCounters"))]
    pub fn watch_counters(
        &mut self,
        survey: &mut Survey,
        period: Duration,
    ) -> Result<(), TransportError> {
        let Self { transport, limits, scanner, .. } = self;
        let mut reader = Reader::new(*limits);
        reader.set_reads_fec(true);
        let access = access::for_scanned_subnet(transport, scanner)?;
        let mut read = |transport: &mut T, access| {
            reader.set_access(access);
            reader.read(&survey.fabric, |_| true);
            Pump::default().run_until(transport, &mut reader, |reader| reader.is_idle())?;
            Ok::<_, TransportError>(reader.take_sample())
        };
        let due = transport.now() + period;
        let earlier = read(transport, access.clone())?;
        while transport.now() < due {
            transport.receive(due, &mut Vec::new())?;
        }
        // No SMP is sent between the two samples, since a dropped one would be reported as an
        // error.
        let later = read(transport, access.confirming_owners(access::keys_of(scanner.subnet())))?;
        survey.counters = Some([earlier, later]);
        Ok(())
    }

    fn new_scanner(&self) -> Scanner {
        let mut scanner = Scanner::new(self.limits);
        scanner.set_keyring(self.keyring.clone());
        scanner
    }

    fn to_survey(&self) -> Survey {
        let subnet = self.scanner.subnet();
        let (routes, kept) = (Some(live_routes(subnet)), Some(subnet.clone()));
        Survey { routes, subnet: kept, ..subnet.to_fabric().into() }
    }

    /// Routes that would deadlock on one VL may be spread over several, which only the SA can tell.
    /// Asking for every PathRecord is costly for the SM, so it is done only for such routes.
    fn learn_sls(&mut self, survey: &mut Survey) {
        let Survey { fabric, routes: Some(routes), managers: Some(managers), .. } = survey else {
            return;
        };
        let would_deadlock = || {
            let safety = Checker::new(fabric, routes).safety();
            safety.credit_loops().iter().any(|it| !it.spares_hosts())
        };
        if !managers.iter().any(Manager::is_master) || !would_deadlock() {
            return;
        }
        let subnet = self.scanner.subnet();
        let m_key = subnet.local().map(|local| subnet[local].m_key()).unwrap_or_default();
        let local = ibfab_mad::Client::new(&mut self.transport).with_m_key(m_key);
        let client = ibfab_client::Client::connect_with(local);
        match client.and_then(|mut client| client.service_levels(fabric)) {
            Ok(sls) => *routes = routes.clone().with_sls(sls),
            Err(error) => survey.caveats.push(Caveat::UnknownSls(error)),
        }
    }
}

impl Survey {
    /// Reads all that `ibfab check` reads of a live fabric, and changes nothing. It watches the
    /// counters for two seconds. A [`Surveyor`] takes keys and limits, and can read less.
    ///
    /// # Errors
    /// If the transport fails, or the local port does not answer.
    pub fn live(transport: impl Transport) -> Result<Self, TransportError> {
        let mut surveyor = Surveyor::new(transport);
        let mut survey = surveyor.survey()?;
        surveyor.watch_counters(&mut survey, Self::USUAL_WATCH)?;
        Ok(survey)
    }

    /// The default time between two samples of the counters. It is long enough to tell errors that
    /// rise from old ones.
    pub const USUAL_WATCH: std::time::Duration = std::time::Duration::from_secs(2);
}

/// The HCAs' ports, and the switch ports in front of them that enforce partitions.
fn edge_ports(subnet: &Subnet) -> Vec<Place> {
    let hosts = subnet.end_ports().filter_map(|(place, port)| Some((place, port.peer()?)));
    let with_switch_port =
        |(host, switch)| [Some(host), subnet.enforces_partitions(switch).then_some(switch)];
    hosts.flat_map(with_switch_port).flatten().collect()
}
