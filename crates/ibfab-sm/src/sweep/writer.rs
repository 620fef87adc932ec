//! Sends the Sets of a sweep as directed-route (DR) SMPs, and stores the SMAs' answers in the
//! cached subnet.

use std::collections::BTreeMap;

use ibfab_mad::{Address, Instant, Limits, Received, Totals, Transmit, Window};
use ibfab_scan::{Block, DeviceId, Item, Place, Register, Scanner, Subnet};
use ibfab_wire::mad::Status;
use ibfab_wire::smp::{BaseSpeeds, ExtSpeeds, LinkWidths, PortInfo, PortState, Smp, SwitchInfo};
use ibfab_wire::{Guid, Layout};

use super::batch::PendingSet;
use super::ignored_fields::{IgnoredFields, fields_of};
use crate::Event;
use crate::event::Events;
use crate::shared_state::SetTotals;

/// The streams of transaction IDs. Each period as master uses the other stream, so that a late
/// answer to an earlier period's Set is not mistaken for a new one.
const STREAMS: [u8; 2] = [2, 5];

/// A node that answers Gets but ignores this many Sets in a row probably has an unknown M_Key.
const MAX_UNANSWERED_SETS: u8 = 3;

#[derive(Debug)]
pub(super) struct Writer {
    window: Window<PendingSet>,
    pub(super) ignored: IgnoredFields,
    /// By node: the Sets in a row that got no answer.
    unanswered_sets: BTreeMap<Guid, u8>,
    /// The Sets that failed, with the status of those that were refused.
    pub(super) failures: Vec<(Item, Option<Status>)>,
    /// The host ports that have been sent ClientReregister.
    pub(super) reregistered: Vec<Place>,
    /// Host ports whose MTU or VLs changed while they were up.
    pub(super) resized: Vec<Guid>,
    /// A dry run sends nothing, and reports each Set as an event.
    is_dry_run: bool,
    /// The LFT blocks sent, and the window's totals, since they were last counted.
    uncounted_blocks: u64,
    counted: Totals,
    /// The shape of the subnet when it was last checked that the ports named here exist.
    shape: u64,
}

impl Writer {
    pub(super) fn new(limits: Limits, term: u64, is_dry_run: bool) -> Self {
        Self {
            window: Window::new(limits, STREAMS[usize::from(term.is_multiple_of(2))]),
            ignored: IgnoredFields::default(),
            unanswered_sets: BTreeMap::new(),
            failures: Vec::new(),
            reregistered: Vec::new(),
            resized: Vec::new(),
            is_dry_run,
            uncounted_blocks: 0,
            counted: Totals::default(),
            shape: 0,
        }
    }

    pub(super) fn set_limits(&mut self, limits: Limits) {
        self.window.set_limits(limits);
    }

    /// Adds what has been sent since the last call.
    pub(super) fn count(&mut self, set_totals: &mut SetTotals) {
        let now = self.window.totals();
        let earlier = std::mem::replace(&mut self.counted, now);
        set_totals.sets += now.requests - earlier.requests;
        set_totals.retries += now.retries - earlier.retries;
        set_totals.ended += (now.answered + now.failed) - (earlier.answered + earlier.failed);
        set_totals.lft_sets += std::mem::take(&mut self.uncounted_blocks);
    }

    pub(super) fn is_idle(&self) -> bool {
        self.window.is_empty()
    }

    pub(super) fn abort(&mut self) {
        self.window.clear();
        self.failures.clear();
        self.reregistered.clear();
        self.resized.clear();
    }

    pub(super) fn expects_answers(&self) -> bool {
        self.window.expects_answers()
    }

    /// Gives up the Sets that have not ended. It is unknown whether those in flight arrived, so
    /// their attributes are dropped from the cache.
    pub(super) fn interrupt(&mut self, scanner: &mut Scanner) {
        self.follow(scanner.subnet());
        self.failures.extend(self.window.in_flight().map(|write| (write.item, None)));
        self.failures.iter().for_each(|&(item, _)| scanner.forget(item));
        self.window.clear();
    }

    /// Drops the Sets for nodes that have gone. A scan may run beside the Sets and find that out.
    pub(super) fn follow(&mut self, subnet: &Subnet) {
        if std::mem::replace(&mut self.shape, subnet.shape_revision()) != subnet.shape_revision() {
            self.window.retain(|write| exists(subnet, write.item.place));
            self.failures.retain(|(item, _)| exists(subnet, item.place));
            self.reregistered.retain(|&place| exists(subnet, place));
        }
    }

    /// Whether a node has let so many Sets time out that it would only hold up the others.
    pub(super) fn has_given_up_on(&self, node: Guid) -> bool {
        self.unanswered_sets
            .get(&node)
            .is_some_and(|&unanswered_sets| unanswered_sets >= MAX_UNANSWERED_SETS)
    }

    /// The nodes that have yet to answer a Set, if no answer is expected soon.
    pub(super) fn late_nodes(&self) -> impl Iterator<Item = DeviceId> {
        let is_stuck = !self.expects_answers();
        self.window.in_flight().take_while(move |_| is_stuck).map(|write| write.item.place.device)
    }

    pub(super) fn is_slow(&self, node: DeviceId) -> bool {
        self.window.is_slow(node.index())
    }

    pub(super) fn reset_unanswered_sets(&mut self) {
        self.unanswered_sets.clear();
    }

    pub(super) fn push(&mut self, write: PendingSet, scanner: &mut Scanner, events: &mut Events) {
        let device = write.item.place.device;
        if self.is_dry_run {
            events.push_back(self.simulate(&write, scanner));
        } else if !self.has_given_up_on(scanner.subnet()[device].guid()) {
            self.window.push(device.index(), write);
        }
    }

    /// Acts as if the node had taken the Set, and tells what it would have changed.
    fn simulate(&mut self, write: &PendingSet, scanner: &mut Scanner) -> Event {
        let (item, wanted) = (write.item, write.wanted());
        let current = scanner.subnet().block(item).unwrap_or([0; _]);
        let changed = fields_of(item.register).filter(|field| field.differs(&current, &wanted));
        let describe = |it: ibfab_wire::Field| {
            format!("{} {} -> {}", it.name(), it.value(&current), it.value(&wanted))
        };
        let fields = changed.map(describe).collect();
        self.take_answer(write, wanted, scanner);
        Event::WouldWrite {
            port: scanner.subnet().name(item.place),
            register: item.register,
            fields,
        }
    }

    pub(super) fn poll_transmit(
        &mut self,
        now: Instant,
        subnet: &Subnet,
        mad: &mut Vec<u8>,
    ) -> Option<Transmit> {
        self.follow(subnet);
        self.window.poll_transmit(now, mad, |write, attempt, mad| {
            let (item, wanted) = (write.item, write.wanted());
            let mut smp = subnet.set_request(item, &on_the_wire(subnet, write))?;
            // If it was the answer that got lost, the port has its new key already.
            if attempt % 2 == 1 && sets_key(subnet, item) {
                smp.set_m_key(PortInfo::from_bytes(wanted).m_key());
            }
            let is_block = matches!(item.register, Register::Forwarding { .. });
            self.uncounted_blocks += u64::from(is_block && attempt == 0);
            mad.extend_from_slice(smp.as_bytes());
            Some(Address::directed())
        })
    }

    /// Returns whether this was the answer to a Set.
    pub(super) fn handle_mad(
        &mut self,
        received: Received,
        mad: &[u8],
        scanner: &mut Scanner,
    ) -> bool {
        self.follow(scanner.subnet());
        let write = self.window.handle_mad(received, mad);
        match (&write, Smp::parse(mad)) {
            (Some(write), Ok(answer)) if answer.status().is_ok() => {
                self.take_answer(write, answer.data(), scanner);
            }
            (Some(write), answer) => {
                let status = answer.map_or(Status::INVALID_FIELD, |answer| answer.status());
                self.failures.push((write.item, Some(status)));
            }
            (None, _) if received == Received::Unanswered => self.follow_up_timeouts(scanner),
            (None, _) => {}
        }
        write.is_some()
    }

    fn take_answer(&mut self, write: &PendingSet, mut answer: Block, scanner: &mut Scanner) {
        let (item, wanted) = (write.item, write.wanted());
        if !self.unanswered_sets.is_empty() {
            self.unanswered_sets.remove(&scanner.subnet()[item.place.device].guid());
        }
        if sets_key(scanner.subnet(), item) {
            let answered = self.take_end_port(item.place, wanted, answer, scanner.subnet());
            scanner.record_m_key(item.place, answered.m_key());
            answer = *answered.as_bytes();
        }
        self.ignored.learn(scanner.subnet(), item, &wanted, &answer);
        // A link that has dropped must be followed up, which only a read does.
        match shows_dropped_link(scanner.subnet(), item, wanted, answer) {
            true => self.failures.push((item, None)),
            false => scanner.record(item, &answer),
        }
    }

    fn take_end_port(
        &mut self,
        place: Place,
        wanted: Block,
        answer: Block,
        subnet: &Subnet,
    ) -> PortInfo {
        let (wanted, mut answer) = (PortInfo::from_bytes(wanted), PortInfo::from_bytes(answer));
        // A protected port hides its new key from the Set that carried the old one.
        if answer.m_key().is_zero() && answer.m_key_protect_bits() > 0 {
            answer.set_m_key(wanted.m_key());
        }
        if wanted.client_reregister() {
            self.reregistered.push(place);
        }
        let size = |info: &PortInfo| (info.neighbor_mtu(), info.operational_vls());
        let was_resized = |earlier: &PortInfo| {
            earlier.state() > PortState::Init && size(earlier) != size(&answer)
        };
        if !subnet[place.device].is_switch() && subnet[place].info().is_some_and(was_resized) {
            self.resized.push(subnet[place].guid());
        }
        answer
    }

    pub(super) fn handle_timeout(&mut self, now: Instant, scanner: &mut Scanner) {
        self.follow(scanner.subnet());
        self.window.handle_timeout(now);
        self.follow_up_timeouts(scanner);
    }

    /// Has the routes of overdue Sets checked, so that a retry takes another route. If a Set has
    /// failed for good, the node's other Sets would fail just as slowly, so they are left for the
    /// next round.
    fn follow_up_timeouts(&mut self, scanner: &mut Scanner) {
        scanner.doubt_routes(self.window.overdue().map(|write| write.item.place));
        let subnet = scanner.subnet();
        while let Some(PendingSet { item, .. }) = self.window.poll_failed() {
            let device = item.place.device;
            self.window.withdraw(device.index()).for_each(drop);
            let unanswered_sets = self.unanswered_sets.entry(subnet[device].guid()).or_default();
            *unanswered_sets = unanswered_sets.saturating_add(1);
            self.failures.push((item, None));
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.window.poll_timeout()
    }
}

pub(super) fn exists(subnet: &Subnet, place: Place) -> bool {
    subnet.device(place.device).is_some_and(|device| device.port(place.port).is_some())
}

fn shows_dropped_link(subnet: &Subnet, item: Item, wanted: Block, answer: Block) -> bool {
    let [wanted, answer] = [wanted, answer].map(|block| PortInfo::from_bytes(block).state());
    item.register == Register::PortInfo && answer < wanted.min(subnet[item.place].state())
}

fn sets_key(subnet: &Subnet, item: Item) -> bool {
    item.register == Register::PortInfo && subnet.end_port(item.place) == item.place
}

/// The data of the Set. A Set writes every field, and some fields mean one thing in a Set and
/// another in a Get.
fn on_the_wire(subnet: &Subnet, write: &PendingSet) -> Block {
    let (item, mut wanted) = (write.item, write.wanted());
    match (item.register, subnet[item.place].info(), subnet[item.place.device].switch_info()) {
        (Register::PortInfo, Some(current), _) => {
            let mut wanted = PortInfo::from_bytes(wanted);
            // A Set that was to leave the state alone still does, if that has changed since.
            if wanted.state() == write.earlier_state {
                wanted.set_state(current.state());
            }
            *port_set(current, &wanted).as_bytes()
        }
        (Register::SwitchInfo, _, Some(current)) => {
            // Writing 1 clears PortStateChange, and writing 0 leaves it alone.
            if let Ok(info) = SwitchInfo::view_mut(&mut wanted) {
                info.set_port_state_change(
                    current.port_state_change() && !info.port_state_change(),
                );
            }
            wanted
        }
        _ => wanted,
    }
}

fn port_set(current: &PortInfo, wanted: &PortInfo) -> PortInfo {
    let mut set = wanted.for_set();
    set.set_client_reregister(wanted.client_reregister());
    if wanted.state() != current.state() {
        set.set_state(wanted.state());
    }
    // Not every port takes its supported mask for "all that are supported", but each takes the
    // code.
    let (widths, speeds) = (wanted.link_width_enabled(), wanted.link_speed_enabled());
    let extended = wanted.link_speed_ext_enabled();
    if widths != current.link_width_enabled() {
        let is_all = widths == current.link_width_supported();
        set.set_link_width_enabled(if is_all { LinkWidths::ALL_SUPPORTED } else { widths });
    }
    if speeds != current.link_speed_enabled() {
        let is_all = speeds == current.link_speed_supported();
        set.set_link_speed_enabled(if is_all { BaseSpeeds::ALL_SUPPORTED } else { speeds });
    }
    if extended != current.link_speed_ext_enabled() {
        set.set_link_speed_ext_enabled(match extended {
            _ if extended == current.link_speed_ext_supported() => ExtSpeeds::ALL_SUPPORTED,
            _ if extended.is_empty() => ExtSpeeds::DISABLED,
            _ => extended,
        });
    }
    set
}
