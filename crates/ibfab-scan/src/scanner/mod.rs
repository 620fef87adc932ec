//! The state machine that reads a subnet, whole or in part, with directed-route (DR) SMPs.
//!
//! [`protocol`] sends each [`request`], and [`replies`] decides what an answer leads to. [`links`]
//! finds the topology. Once nothing is in flight, [`resolve`] deals with failed requests and ends
//! the scan.

mod bounds;
mod duplicate_guids;
mod links;
mod m_keys;
mod protocol;
mod replies;
mod request;
mod resolve;
mod route_checks;
mod tables;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use ibfab_mad::{Limits, Totals, Window};
use ibfab_topo::NodeNames;
use ibfab_wire::{Guid, MKey, PortNum};

pub use self::bounds::Bounds;
use self::request::{Depth, Request, Task};
use self::route_checks::RouteChecks;
use crate::subnet::{FarEnd, without_quirks};
use crate::{Block, Change, DeviceId, Item, Keyring, Obstacle, Place, Register, Subnet};

/// The state of one scan, from its first request until all have ended.
#[derive(Debug, Default)]
struct Scan {
    is_running: bool,
    shape_at_start: u64,
    has_reread_unused_ports: bool,
    /// A neighbour has seen another node than the one that the local node claimed to be.
    doubts_local: bool,
    has_reread_local_node: bool,
    /// Requests that failed, or had no route, and wait for the window to drain.
    parked: Vec<Request>,
    /// Ports that saw a known node, and how often that has been checked from both sides.
    unconfirmed: BTreeMap<Place, u8>,
    /// Switches whose own state has been, or is being, read.
    checked: BTreeSet<DeviceId>,
    route_checks: RouteChecks,
    /// Probes that wait for the window to drain, when the bounds are asked about them.
    held_by_bounds: BTreeMap<Place, Depth>,
    /// Ports that were read a second time, to find out why a route through them failed.
    verified: BTreeSet<Place>,
    /// The duplicate GUIDs that have already been moved from one node to the other in this scan.
    contested: BTreeSet<Guid>,
    /// Nodes that were dropped for their silence, and how often.
    abandoned: BTreeMap<Guid, u8>,
    /// New nodes and links, which are reported once their descriptions are known.
    joined: BTreeMap<DeviceId, PortNum>,
    linked: Vec<Place>,
}

/// Reads a subnet by directed routes, with many requests in flight, into a [`Subnet`].
///
/// Ask for something, then drive it as a [`Protocol`](ibfab_mad::Protocol) until it [is
/// idle](Self::is_idle). Whatever is asked for, the scanner follows up each difference that it
/// finds, so that the cached subnet is whole again when it rests. It always comes to rest: a node
/// that stays silent is left out, and listed among the [problems](Subnet::problems).
#[derive(Debug)]
pub struct Scanner {
    subnet: Subnet,
    window: Window<Request>,
    keyring: Keyring,
    bounds: Bounds,
    /// By port GUID, the end ports that are kept out of the cached subnet.
    excluded: BTreeMap<Guid, Obstacle>,
    clears_port_changes: bool,
    port_changes_cleared: u64,
    trunks_lost: u64,
    scan: Scan,
    changes: VecDeque<Change>,
}

impl Scanner {
    /// The [stream](Window::new) that the scanner's transactions use.
    pub const STREAM: u8 = 1;

    /// A scanner that knows nothing yet, and only reads.
    pub fn new(limits: Limits) -> Self {
        Self {
            subnet: Subnet::default(),
            window: Window::new(limits, Self::STREAM),
            keyring: Keyring::default(),
            bounds: Bounds::default(),
            excluded: BTreeMap::new(),
            clears_port_changes: false,
            port_changes_cleared: 0,
            trunks_lost: 0,
            scan: Scan::default(),
            changes: VecDeque::new(),
        }
    }

    /// What has been read so far.
    pub fn subnet(&self) -> &Subnet {
        &self.subnet
    }

    /// What has been read, without the scanner.
    pub fn into_subnet(self) -> Subnet {
        self.subnet
    }

    /// Changes the limits on SMPs in flight, their timeout and their retries.
    pub fn set_limits(&mut self, limits: Limits) {
        self.window.set_limits(limits);
    }

    /// Gives the keys to try on protected nodes.
    pub fn set_keyring(&mut self, keyring: Keyring) {
        self.keyring = keyring;
    }

    /// Says whether to clear a switch's PortStateChange before reading its ports. Only the master
    /// subnet manager may, since the bit is how it learns of changes.
    pub fn set_clears_port_changes(&mut self, clears: bool) {
        self.clears_port_changes = clears;
    }

    /// Whether everything that was asked for has been read, or given up.
    pub fn is_idle(&self) -> bool {
        !self.scan.is_running
    }

    /// Whether the scan has learnt all that it will soon: it is idle, or waits only for nodes that
    /// are slow or silent. Links that the cached subnet lacks are then worth acting on.
    pub fn is_stalled(&self) -> bool {
        !self.window.expects_answers()
    }

    /// How many requests have been made, answered and retried.
    pub fn totals(&self) -> Totals {
        self.window.totals()
    }

    /// How many of those requests were Sets, which cleared a PortStateChange.
    pub fn port_changes_cleared(&self) -> u64 {
        self.port_changes_cleared
    }

    /// How often an Active link between two switches has been found down, or restarted.
    pub fn trunks_lost(&self) -> u64 {
        self.trunks_lost
    }

    /// Gives the names that [`Subnet::name`] uses in place of the nodes' own descriptions.
    pub fn set_names(&mut self, names: Arc<NodeNames>) {
        self.subnet.names = names;
    }

    /// The next change that was found. A caller that scans more than once must drain these.
    pub fn poll_change(&mut self) -> Option<Change> {
        self.changes.pop_front()
    }

    /// Reads every node, port and link, whether known or not, as a heavy sweep does. Tables are not
    /// read.
    #[doc(alias = "heavy sweep")]
    pub fn discover(&mut self) {
        if self.subnet.local().is_none() {
            return self.push(Task::LocalNodeInfo, Depth::Everything);
        }
        let readmitter = self.neighbour_of_excluded();
        for id in self.subnet.devices().map(|(id, _)| id).collect::<Vec<_>>() {
            self.survey_device(id, readmitter);
        }
    }

    /// Reads all the ports and links of a switch, or of the local node, and the hosts on them.
    pub fn survey(&mut self, id: DeviceId) {
        self.survey_device(id, self.neighbour_of_excluded());
    }

    /// The first device that faces an excluded node. It searches every port, so keep it out of loops.
    fn neighbour_of_excluded(&self) -> Option<DeviceId> {
        if self.excluded.is_empty() {
            return None;
        }
        let is_excluded =
            |&(_, obstacle): &(_, _)| self.excluded.values().any(|&it| it == obstacle);
        self.subnet.obstacles().find(is_excluded).map(|(place, _)| place.device)
    }

    /// An excluded node may have been replaced unnoticed, so the survey of `readmitter` looks again.
    fn survey_device(&mut self, id: DeviceId, readmitter: Option<DeviceId>) {
        if readmitter == Some(id) {
            self.readmit();
        }
        let local = self.subnet.local().filter(|local| local.device == id);
        if self.subnet[id].is_switch() {
            self.scan.checked.insert(id);
            self.survey_end_port(id.port(PortNum::MANAGEMENT));
        } else if let Some(local) = local {
            self.survey_end_port(local);
        }
    }

    /// Reads a switch's SwitchInfo, and then its ports if PortStateChange is set. A light sweep
    /// does this for every switch.
    #[doc(alias("light sweep", "PortStateChange"))]
    pub fn check_switch(&mut self, switch: DeviceId) {
        self.read(switch.port(PortNum::MANAGEMENT).item(Register::SwitchInfo));
    }

    /// Reads the ports by which the route to `place` goes, to find a link that is down. Until the
    /// scan ends, no request is sent by a route whose ports have not been read since this call.
    pub fn check_route(&mut self, place: Place) {
        self.check_routes([place]);
    }

    /// [`check_route`](Self::check_route) for several ports at once.
    pub fn check_routes(&mut self, places: impl IntoIterator<Item = Place>) {
        let hops: Vec<_> =
            places.into_iter().flat_map(|place| self.subnet.hops_to(place)).collect();
        if !hops.is_empty() || !self.is_idle() {
            self.suspect_routes();
        }
        hops.into_iter().for_each(|hop| self.check_hop(hop));
    }

    /// Reads the ports of a switch that lead to other switches. Unlike
    /// [`check_switch`](Self::check_switch) it finds only losses, and leaves PortStateChange set.
    pub fn check_trunks(&mut self, switch: DeviceId) {
        let links = self.subnet.links_of(switch);
        let trunks = links.filter(|(_, far)| self.subnet[far.device].is_switch());
        for (near, _) in trunks.collect::<Vec<_>>() {
            self.read(near.item(Register::PortInfo));
        }
    }

    /// [`check_route`](Self::check_route) for every switch, at the cost of one read each.
    pub fn check_all_routes(&mut self) {
        let switches = self.subnet.switches().map(|(id, _)| id.port(PortNum::MANAGEMENT));
        self.check_routes(switches.collect::<Vec<_>>());
    }

    /// Takes a switch, or one port of another node, out of the cached subnet, with all that lies
    /// behind it. Its neighbours' ports are [problems](Subnet::problems) with this `obstacle`,
    /// until [`readmit`](Self::readmit) is called, or one of those switches reports a change, or
    /// all have left. The local node cannot be excluded.
    pub fn exclude(&mut self, place: Place, obstacle: Obstacle) {
        if self.subnet.device(place.device).is_some()
            && self.subnet.local() != Some(self.subnet.end_port(place))
        {
            let end_port = self.subnet.end_port(place);
            self.begin_scan();
            self.excluded.insert(self.subnet[end_port].guid(), obstacle);
            self.remove_end_port(end_port, obstacle);
        }
    }

    /// Looks again for the ports that were [excluded](Self::exclude).
    pub fn readmit(&mut self) {
        let excluded = std::mem::take(&mut self.excluded);
        let is_excluded = |&(_, obstacle): &(_, _)| excluded.values().any(|&it| it == obstacle);
        for (place, _) in self.subnet.obstacles().filter(is_excluded).collect::<Vec<_>>() {
            self.push(Task::Read(place.item(Register::PortInfo)), Depth::Everything);
        }
    }

    /// Tries once more to see past each of the subnet's [problems](Subnet::problems).
    pub fn retry_problems(&mut self) {
        for (place, obstacle) in self.subnet.obstacles().collect::<Vec<_>>() {
            if obstacle != Obstacle::TooFar {
                self.push(Task::Read(place.item(Register::PortInfo)), Depth::Everything);
            }
        }
    }

    /// Reads one attribute. It stays unknown if the node refuses.
    pub fn read(&mut self, item: Item) {
        self.push(Task::Read(item.place.item(item.register.readable())), Depth::Changes);
    }

    /// Records a node's answer to someone else's Set, which is not reported as a [`Change`].
    pub fn record(&mut self, item: Item, answer: &Block) {
        self.subnet.store(item, &without_quirks(item.register, *answer));
    }

    /// Records that the link at `place` has gone down and is back in Init, as a dry run pretends.
    #[doc(hidden)]
    pub fn record_link_restart(&mut self, place: Place) {
        for end in [place].into_iter().chain(self.subnet[place].peer()) {
            self.subnet.note_reset(end);
            if let Some(info) = &mut self.subnet.port_mut(end).info {
                info.set_state(ibfab_wire::smp::PortState::Init);
            }
        }
    }

    /// Records the key that an end port has just been given.
    pub fn record_m_key(&mut self, end_port: Place, key: MKey) {
        self.subnet.port_mut(end_port).m_key = key;
    }

    /// Forgets a block of a table, since a Set of it may or may not have arrived.
    pub fn forget(&mut self, item: Item) {
        self.subnet.forget(item);
    }

    /// Forgets every table of every node, since someone else may have written them.
    pub fn forget_tables(&mut self) {
        for id in self.subnet.devices().map(|(id, _)| id).collect::<Vec<_>>() {
            self.subnet.device_mut(id).forget_tables();
        }
    }

    fn survey_end_port(&mut self, place: Place) {
        self.push(Task::Read(place.item(Register::PortInfo)), Depth::Everything);
        // A switch is asked one thing first, since a probe over a second link may be with it too.
        if !self.subnet[place.device].is_switch() {
            self.read(place.item(Register::NodeDescription));
        }
    }

    fn push(&mut self, task: Task, depth: Depth) {
        let mut request = Request::new(task, depth);
        // A node that is known to be silent must not hold up every later scan for as long.
        if matches!(task, Task::Probe(place) if self.subnet[place].far == FarEnd::Blocked(Obstacle::Silent))
        {
            request.round = resolve::ROUNDS - 1;
        }
        self.submit(request);
    }

    fn submit(&mut self, request: Request) {
        self.begin_scan();
        self.window.push(request.task.target(&self.subnet), request);
    }

    fn begin_scan(&mut self) {
        if !std::mem::replace(&mut self.scan.is_running, true) {
            self.scan.shape_at_start = self.subnet.shape_revision();
            // A node that has been out of sight may have been replaced.
            self.excluded.retain(|_, obstacle| self.subnet.obstacles().any(|it| it.1 == *obstacle));
        }
    }
}
