//! Finds the subnet managers of a fabric, and follows their roles. It takes no part in the
//! election.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use ibfab_mad::{Address, Instant, Limits, Protocol, Received, Transmit, Window};
use ibfab_topo::{Fabric, PortLabel, SavedManager};
use ibfab_wire::smp::{CapabilityMask, Priority, SmInfo, SmState, Smp};
use ibfab_wire::{Guid, Lid};

use crate::{Register, Scanner};

const STREAM: u8 = 14;

/// How often the fabric is read again, to find SMs that have started on new ports.
const SEARCH_INTERVAL: Duration = Duration::from_secs(10);

/// A subnet manager, as polling shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manager {
    /// The GUID of its port.
    pub guid: Guid,
    /// Its port. Port 0 means that it runs inside a switch.
    pub port: PortLabel,
    /// The LID of its port.
    pub lid: Lid,
    /// Its state and priority, or `None` if its last poll got no answer.
    pub role: Option<(SmState, Priority)>,
    /// Its ActCount, as last heard.
    pub act_count: u32,
    /// When it first and last answered, if it has.
    heard: Option<(Instant, Instant)>,
    /// When its ActCount last showed work of its own.
    pub progressed: Option<Instant>,
}

impl Manager {
    /// An SM that a tool saved, if `fabric` has its port. Nothing is known of its progress.
    pub fn saved(fabric: &Fabric, saved: &SavedManager) -> Option<Self> {
        let SavedManager { port_guid: guid, role, act_count, .. } = *saved;
        let port = fabric.port_by_guid(guid)?;
        let (port, lid) = (port.label(), port.reported_lid());
        Some(Self { guid, port, lid, role, act_count, heard: None, progressed: None })
    }

    /// Whether it answers as the master.
    pub fn is_master(&self) -> bool {
        matches!(self.role, Some((SmState::Master, _)))
    }

    /// Whether its ActCount has shown that it sweeps. Only a master has work that this must show,
    /// and only polls can show it.
    ///
    /// OpenSM counts every SMP that it sends, its answers to polls too. So a count that rises with
    /// every poll must rise by more than polls explain.
    pub fn is_progressing(&self) -> Option<bool> {
        (self.is_master() && self.heard.is_some()).then_some(self.progressed.is_some())
    }

    /// For how long it has answered without a sign of progress.
    pub fn still_for(&self) -> Duration {
        self.heard.map_or(Duration::ZERO, |(first, last)| last - self.progressed.unwrap_or(first))
    }
}

/// An SM has been found, has changed its state or priority, or has fallen silent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RoleChange {
    /// When the poll that showed it was answered or, for silence, first sent.
    pub at: Instant,
    /// The SM, as it is now.
    pub manager: Manager,
    /// If it has become the master: how long it had been since any master last answered.
    pub masterless: Option<Duration>,
}

#[derive(Debug)]
struct PolledManager {
    manager: Manager,
    is_reported: bool,
    /// When the latest poll began, and whether it has yet to end.
    last_poll: Option<Instant>,
    is_waiting: bool,
    /// How many polls it has been sent since its last answer.
    polls_sent: u32,
    /// Whether its ActCount has risen with every poll so far.
    counts_answers: bool,
}

/// Polls the SMInfo of every port that has, or has had, IsSM set. Drive it as a [`Protocol`].
///
/// Polls use directed routes, so they arrive while no SM keeps the tables right.
#[derive(Debug)]
pub struct ManagerWatch {
    scanner: Scanner,
    polls: Window<Guid>,
    interval: Duration,
    managers: BTreeMap<Guid, PolledManager>,
    /// `None` while a search is under way.
    next_search: Option<Instant>,
    has_searched: bool,
    master_heard: Option<Instant>,
    changes: VecDeque<RoleChange>,
}

impl ManagerWatch {
    /// Searches the fabric with `scanner`, and then polls each SM every `interval`.
    pub fn new(mut scanner: Scanner, limits: Limits, interval: Duration) -> Self {
        scanner.discover();
        Self {
            scanner,
            polls: Window::new(limits, STREAM),
            interval,
            managers: BTreeMap::new(),
            next_search: None,
            has_searched: false,
            master_heard: None,
            changes: VecDeque::new(),
        }
    }

    /// What is known of the fabric.
    pub fn subnet(&self) -> &crate::Subnet {
        self.scanner.subnet()
    }

    /// Ends the watch, and gives back the scanner with what it has read.
    pub fn into_scanner(self) -> Scanner {
        self.scanner
    }

    /// The SMs, in the order of their GUIDs.
    pub fn managers(&self) -> impl Iterator<Item = &Manager> + Clone {
        self.managers.values().map(|polled| &polled.manager)
    }

    /// Whether the fabric has been searched, and every SM has answered or failed to.
    pub fn has_polled_all(&self) -> bool {
        self.has_searched && self.managers.values().all(|polled| polled.is_reported)
    }

    /// The next change of a role.
    pub fn poll_change(&mut self) -> Option<RoleChange> {
        self.changes.pop_front()
    }

    fn advance(&mut self, now: Instant) {
        while self.scanner.poll_change().is_some() {}
        match self.next_search {
            None if self.scanner.is_idle() => {
                self.update_managers();
                (self.next_search, self.has_searched) = (Some(now + SEARCH_INTERVAL), true);
            }
            Some(due) if due <= now => {
                self.scanner.discover();
                self.next_search = None;
            }
            _ => {}
        }
        while let Some(guid) = self.polls.poll_failed() {
            self.note_answer(now, guid, None);
        }
        for (index, (&guid, polled)) in self.managers.iter_mut().enumerate() {
            if !polled.is_waiting && polled.last_poll.is_none_or(|last| last + self.interval <= now)
            {
                (polled.last_poll, polled.is_waiting) = (Some(now), true);
                self.polls.push(index, guid);
            }
        }
    }

    fn update_managers(&mut self) {
        let subnet = self.scanner.subnet();
        for (place, port) in subnet.end_ports() {
            let Some(info) = port.info() else { continue };
            let (guid, lid) = (port.guid(), info.lid());
            if let Some(PolledManager { manager, .. }) = self.managers.get_mut(&guid) {
                (manager.port, manager.lid) = (subnet.name(place), lid);
            } else if info.capability_mask().contains(CapabilityMask::IS_SM) {
                let (port, role, heard, progressed) = (subnet.name(place), None, None, None);
                let manager = Manager { guid, port, lid, role, act_count: 0, heard, progressed };
                self.managers.insert(
                    guid,
                    PolledManager {
                        manager,
                        is_reported: false,
                        last_poll: None,
                        is_waiting: false,
                        polls_sent: 0,
                        counts_answers: true,
                    },
                );
            }
        }
    }

    fn note_answer(&mut self, now: Instant, guid: Guid, answer: Option<SmInfo>) {
        let (managers, switches) = (self.managers.len(), self.subnet().switches().count());
        let Some(polled) = self.managers.get_mut(&guid) else { return };
        let (manager, role) =
            (&mut polled.manager, answer.map(|info| (info.state(), info.priority())));
        let (was_master, earlier) =
            (manager.is_master(), std::mem::replace(&mut manager.role, role));
        if let Some(info) = answer {
            let own_polls = std::mem::take(&mut polled.polls_sent);
            if let Some((_, last)) = manager.heard {
                let rise = info.act_count().wrapping_sub(manager.act_count);
                polled.counts_answers &= rise > 0;
                let explained =
                    u64::from(own_polls) + polls_of_others(managers, switches, now - last);
                if u64::from(rise) > if polled.counts_answers { explained } else { 0 } {
                    manager.progressed = Some(now);
                }
            }
            manager.act_count = info.act_count();
            manager.heard = Some((manager.heard.map_or(now, |(first, _)| first), now));
        }
        let master_heard = manager.is_master().then(|| self.master_heard.replace(now)).flatten();
        polled.is_waiting = false;
        if !std::mem::replace(&mut polled.is_reported, true) || earlier != role {
            let at = polled.last_poll.filter(|_| answer.is_none()).unwrap_or(now);
            let masterless = master_heard.filter(|_| !was_master).map(|heard| now - heard);
            self.changes.push_back(RoleChange { at, manager: manager.clone(), masterless });
            // It may be a link on the way that has failed, and not the SM.
            if let Some(place) =
                self.scanner.subnet().port_by_guid(guid).filter(|_| answer.is_none())
            {
                self.scanner.check_route(place);
            }
        }
    }
}

/// How much of a rise within `time` may be answers to the other SMs and one more tool. Even the
/// lightest sweep sends an SMP to each switch, so that much is work whoever polls.
fn polls_of_others(managers: usize, switches: usize, time: Duration) -> u64 {
    const FASTEST_POLLS: Duration = Duration::from_millis(50);
    let rounds = time.as_nanos().div_ceil(FASTEST_POLLS.as_nanos()).max(1);
    let most = (managers as u128 * rounds).min(switches.saturating_sub(1) as u128);
    most.try_into().unwrap_or(u64::MAX)
}

impl Protocol for ManagerWatch {
    fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        match self.polls.handle_mad(received, mad) {
            Some(guid) => {
                let reply = Smp::parse(mad).ok().filter(|reply| reply.status().is_ok());
                self.note_answer(now, guid, reply.map(|reply| reply.data_as()));
            }
            None => self.scanner.handle_mad(now, received, mad),
        }
        self.advance(now);
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.polls.handle_timeout(now);
        self.scanner.handle_timeout(now);
        self.advance(now);
    }

    fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        let (subnet, mut unreachable) = (self.scanner.subnet(), Vec::new());
        let poll = self.polls.poll_transmit(now, mad, |&mut guid, _, mad| {
            let place = subnet.port_by_guid(guid);
            let request = place.and_then(|place| subnet.get_request(place.item(Register::SmInfo)));
            unreachable.extend(request.is_none().then_some(guid));
            mad.extend_from_slice(request?.as_bytes());
            self.managers.get_mut(&guid)?.polls_sent += 1;
            Some(Address::directed())
        });
        unreachable.into_iter().for_each(|guid| self.note_answer(now, guid, None));
        poll.or_else(|| self.scanner.poll_transmit(now, mad))
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let resting = self.managers.values().filter(|polled| !polled.is_waiting);
        let polls = resting.filter_map(|polled| Some(polled.last_poll? + self.interval));
        let search = self.next_search.or(self.scanner.is_idle().then_some(Instant::ZERO));
        let others = [self.polls.poll_timeout(), self.scanner.poll_timeout(), search];
        polls.chain(others.into_iter().flatten()).min()
    }
}
