//! Collects what is known about a fabric, and runs the checks on it.

use std::cmp::Reverse;

use ibfab_route::Routes;
use ibfab_scan::counters::Sample;
use ibfab_scan::{Manager, Subnet};
use ibfab_topo::{Baseline, Cluster, Comparison, Fabric, Facts, FoundHosts, Warning, WarningKind};

use super::checks;
use super::evidence::{Evidence, Job, LiveSubnet, OwnPort, PortStates, TierMap, has_lids};
use super::finding::Finding;
use super::skipped::Skipped;

/// A fabric with the evidence about it, from which [`findings`](Self::findings) are made.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Inspection<'a> {
    fabric: &'a Fabric,
    cluster: Option<&'a Cluster<'a>>,
    file_warnings: &'a [Warning],
    facts: Option<&'a Facts>,
    own_ports: &'a [OwnPort],
    routes: Option<&'a Routes>,
    subnet: Option<&'a Subnet>,
    managers: Option<&'a [Manager]>,
    counters: Option<[&'a Sample; 2]>,
    baseline: Option<(&'a Fabric, Baseline)>,
    hosts: Option<&'a FoundHosts<'a>>,
}

impl<'a> Inspection<'a> {
    /// Prepares to judge the cables, rates and LIDs of `fabric`.
    pub fn new(fabric: &'a Fabric) -> Self {
        let (routes, subnet, managers, counters, baseline) = Default::default();
        Self {
            fabric,
            cluster: None,
            file_warnings: &[],
            facts: None,
            own_ports: &[],
            routes,
            subnet,
            managers,
            counters,
            baseline,
            hosts: None,
        }
    }

    /// Uses the servers and rails that you have already found in the same fabric, which saves
    /// finding them again.
    ///
    /// # Panics
    /// If `cluster` is of another fabric.
    pub fn with_cluster(self, cluster: &'a Cluster<'a>) -> Self {
        assert!(std::ptr::eq(cluster.fabric(), self.fabric), "the cluster is of another fabric");
        Self { cluster: Some(cluster), ..self }
    }

    /// Adds what was wrong with the file that the fabric came from.
    pub fn with_file_warnings(self, file_warnings: &'a [Warning]) -> Self {
        Self { file_warnings, ..self }
    }

    /// Adds what that file says of the ports' states and settings, and its tool's own remarks.
    pub fn with_facts(self, facts: &'a Facts) -> Self {
        Self { facts: Some(facts), ..self }
    }

    /// Adds the ports of the machine from which the fabric was read, to name those outside it.
    pub fn with_own_ports(self, own_ports: &'a [OwnPort]) -> Self {
        Self { own_ports, ..self }
    }

    /// Adds the linear forwarding tables (LFTs).
    pub fn with_routes(self, routes: impl Into<Option<&'a Routes>>) -> Self {
        Self { routes: routes.into(), ..self }
    }

    /// Adds the live subnet that the fabric was made from, for the state of its ports. Alias GUIDs
    /// are judged if [they were read](ibfab_scan::Scanner::read_guid_tables).
    pub fn with_subnet(self, subnet: impl Into<Option<&'a Subnet>>) -> Self {
        Self { subnet: subnet.into(), ..self }
    }

    /// Adds the subnet managers that were found.
    pub fn with_managers(self, managers: impl Into<Option<&'a [Manager]>>) -> Self {
        Self { managers: managers.into(), ..self }
    }

    /// Adds two samples of the ports' counters, to tell errors that rise from old ones.
    pub fn with_counters(self, earlier: &'a Sample, later: &'a Sample) -> Self {
        Self { counters: Some([earlier, later]), ..self }
    }

    /// Adds the fabric's plan, or an earlier dump of it.
    pub fn with_baseline(self, old: &'a Fabric, baseline: Baseline) -> Self {
        Self { baseline: Some((old, baseline)), ..self }
    }

    /// Judges only what a job on these [hosts](ibfab_topo::Cluster::find_hosts) would use: their own
    /// cables, and those that the routes between them take or, without routes, may take.
    pub fn with_hosts(self, hosts: impl Into<Option<&'a FoundHosts<'a>>>) -> Self {
        Self { hosts: hosts.into(), ..self }
    }

    /// Runs every check that the evidence allows. The worst findings come first.
    pub fn findings(&self) -> Vec<Finding> {
        let fabric = self.fabric;
        let cluster = match self.cluster {
            Some(cluster) => cluster,
            None => &Cluster::new(fabric),
        };
        let live = self.subnet.map(|subnet| LiveSubnet::new(fabric, subnet));
        let routes = self.routes.filter(|_| has_lids(fabric));
        let comparison =
            self.baseline.map(|(old, baseline)| Comparison::new(old, fabric, baseline));
        let mut findings = checks::run(&Evidence {
            fabric,
            is_complete: !self.is_incomplete(),
            tier_map: TierMap::new(cluster),
            states: PortStates::new(fabric, live.as_ref(), self.facts),
            job: self.hosts.map(|hosts| Job::new(cluster, hosts, routes, comparison.as_ref())),
            live,
            routes,
            comparison,
            file_warnings: self.file_warnings,
            facts: self.facts,
            own_ports: self.own_ports,
            managers: self.managers,
            counters: self.counters,
            verdicts: self.verdicts(),
        });
        findings.sort_by_key(|finding| (Reverse(finding.severity), finding.kind));
        findings
    }

    /// The checks that were not run, because the evidence that they need is missing.
    pub fn skipped(&self) -> Vec<Skipped> {
        let mut skipped = Vec::new();
        let mut adapters = self.fabric.end_nodes().filter(|node| !node.is_built_in()).peekable();
        if adapters.peek().is_some() && adapters.all(|node| node.host_name().is_none()) {
            skipped.push(Skipped::ServersAndRails);
        }
        if self.is_incomplete() {
            skipped.push(Skipped::CablingAndRoutes);
        } else if !has_lids(self.fabric) {
            skipped.push(Skipped::LidsAndRoutes);
        } else if self.routes.is_none() {
            skipped.push(Skipped::Routes);
        }
        let saved = || self.facts.into_iter().flat_map(Facts::ports).map(|(_, _, facts)| facts);
        if self.subnet.is_some() {
            skipped.extend(self.managers.is_none().then_some(Skipped::Managers));
            skipped.extend(self.counters.is_none().then_some(Skipped::Counters));
        } else if saved().any(|port| port.state.is_some()) {
            skipped.extend(self.managers.is_none().then_some(Skipped::UnsavedManagers));
            skipped.extend(saved().all(|port| port.mtu.is_none()).then_some(Skipped::UnsavedMtus));
            skipped.extend(self.counters.is_none().then_some(Skipped::UnsavedCounters));
        } else {
            skipped.push(Skipped::LiveState);
        }
        skipped.extend(
            self.counters.into_iter().flat_map(|it| checks::skipped_counters(self.fabric, it)),
        );
        skipped
    }

    /// What the counters say of each cable that is not simply healthy, worst first. These are the whole
    /// fabric's, also where the findings are a job's.
    pub fn verdicts(&self) -> Vec<ibfab_health::Verdict> {
        let judge =
            |samples| ibfab_health::judge(self.fabric, self.routes, samples, &Default::default());
        self.counters.map(judge).unwrap_or_default()
    }

    /// Whether so much is unknown that it would be mistaken for missing cables and lost routes.
    fn is_incomplete(&self) -> bool {
        self.file_warnings.iter().any(|warning| warning.kind() == WarningKind::Incomplete)
            || checks::is_much_missing(self.fabric)
    }
}
