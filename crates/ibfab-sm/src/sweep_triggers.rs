//! What makes the SM read the subnet again, and which part of it: traps, the periodic light sweep,
//! and the background audit.
//!
//! - A trap names a node. For Trap 128 (link state change) that switch's SwitchInfo is read, and
//!   its ports if PortStateChange is set.
//! - A light sweep does the same for every switch.
//! - A heavy sweep reads every node, port and link.
//! - The audit reads one switch at a time with its tables and its hosts, to find what no trap
//!   reports.

use std::collections::BTreeSet;
use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_scan::{DeviceId, Item, Place, Register, Scanner};
use ibfab_wire::smp::{Notice, Trap};
use ibfab_wire::{Lid, PortNum};

use crate::event::Events;
use crate::{Cause, Event, SweepConfig, Warning};

/// How often the local port is read. That soon shows a lost link or a rival master, and gives an
/// idle master's ActCount real work to count.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// At most this many traps are reported as events in each span of time.
const TRAP_REPORTS: (u64, Duration) = (50, Duration::from_secs(10));

/// What a trap says to read again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum TrapHint {
    /// The links of the switch with this LID.
    Links(Lid),
    /// The capabilities and the description of the port with this LID.
    Port(Lid),
    /// The NodeInfo of the node with this LID.
    Node(Lid),
}

#[derive(Debug)]
pub(crate) struct SweepTriggers {
    /// However many traps arrive, there are at most three hints for each LID.
    hints: BTreeSet<TrapHint>,
    /// The hints that the current scan has followed. The same hint then waits for the next scan, so
    /// that a flood of traps cannot keep a scan from ending.
    followed: BTreeSet<TrapHint>,
    /// The switches whose hints are waiting, and whose trunks have not been read meanwhile.
    suspects: BTreeSet<Lid>,
    /// The switches whose trunks have been read in the current scan.
    checked: BTreeSet<Lid>,
    /// Traps have had their turn, so timers and joins are next, however many more traps wait.
    timers_go_next: bool,
    last_heartbeat: Instant,
    last_light_sweep: Instant,
    last_audit: Instant,
    audited: Option<DeviceId>,
    switches: u32,
    trap_span_start: Instant,
    traps_in_span: u64,
}

impl SweepTriggers {
    pub(crate) fn new(now: Instant) -> Self {
        Self {
            hints: BTreeSet::new(),
            followed: BTreeSet::new(),
            suspects: BTreeSet::new(),
            checked: BTreeSet::new(),
            timers_go_next: false,
            last_heartbeat: now,
            last_light_sweep: now,
            last_audit: now,
            audited: None,
            switches: 1,
            trap_span_start: now,
            traps_in_span: 0,
        }
    }

    /// Notes what a trap says to read again, and reports the trap as an event.
    pub(crate) fn note_trap(
        &mut self,
        now: Instant,
        notice: &Notice,
        scanner: &Scanner,
        config: &SweepConfig,
        events: &mut Events,
    ) {
        let hint = match notice.trap() {
            Some(Trap::LinkStateChanged(switch)) => Some(TrapHint::Links(switch.lid())),
            Some(Trap::LocalChanges(port)) => Some(TrapHint::Port(port.lid())),
            Some(Trap::SystemImageChanged(node)) => Some(TrapHint::Node(node.lid())),
            // A wrong key starts the port's lease, and only the right one stops it.
            Some(Trap::BadMKey(_)) => Some(TrapHint::Port(notice.issuer_lid())),
            // These errors make a link retrain, which may be over before anyone looks.
            Some(
                Trap::LinkIntegrity(port)
                | Trap::BufferOverrun(port)
                | Trap::FlowControlTimeout(port),
            ) => Some(TrapHint::Links(port.lid())),
            _ => None,
        };
        let hint = hint.filter(|hint| config.acts_on_traps || !matches!(hint, TrapHint::Links(_)));
        self.hints.extend(hint);
        if let Some(TrapHint::Links(lid)) = hint {
            self.suspects.insert(lid);
        }

        self.close_trap_span(now, events);
        self.traps_in_span += 1;
        if self.traps_in_span <= TRAP_REPORTS.0 {
            let (lid, subnet) = (notice.issuer_lid(), scanner.subnet());
            events.push_back(Event::Trap {
                number: notice.trap_number(),
                meaning: notice.trap().map(|trap| trap.to_string()),
                lid,
                sender: subnet.port_by_lid(lid).map(|place| subnet.name(place)),
            });
        }
    }

    fn close_trap_span(&mut self, now: Instant, events: &mut Events) {
        if now - self.trap_span_start >= TRAP_REPORTS.1 {
            let unreported = self.traps_in_span.saturating_sub(TRAP_REPORTS.0);
            events
                .extend((unreported > 0).then_some(Event::Warning(Warning::TrapFlood(unreported))));
            (self.trap_span_start, self.traps_in_span) = (now, 0);
        }
    }

    /// Notes the switches whose answer to a Set showed PortStateChange. Their Trap 128 may have had
    /// no route to the SM yet.
    pub(crate) fn note_port_changes(&mut self, scanner: &Scanner) {
        let switches = scanner.subnet().switches().map(|(_, switch)| switch);
        let changed =
            switches.filter(|it| it.switch_info().is_some_and(|info| info.port_state_change()));
        let lids =
            changed.filter_map(|switch| Some(switch.port(PortNum::MANAGEMENT)?.info()?.lid()));
        self.hints.extend(lids.map(TrapHint::Links));
    }

    /// Has the scanner read what traps point to. Returns whether there was anything.
    pub(crate) fn read_trap_sources(&mut self, scanner: &mut Scanner) -> bool {
        if scanner.is_idle() {
            if self.timers_go_next {
                return false;
            }
            self.followed.clear();
        }
        let fresh: Vec<_> = self.hints.extract_if(.., |hint| self.followed.insert(*hint)).collect();
        // Past a point, asking every switch is quicker than looking up every LID.
        let (mut checks_all, mut senders) = (fresh.len() > 256, Vec::new());
        for &hint in &fresh {
            let (TrapHint::Links(lid) | TrapHint::Port(lid) | TrapHint::Node(lid)) = hint;
            if hint == TrapHint::Links(lid) {
                self.suspects.remove(&lid);
                if fresh.len() > 256 {
                    continue;
                }
            }
            let subnet = scanner.subnet();
            match (hint, subnet.port_by_lid(lid)) {
                (TrapHint::Links(_), Some(place)) if subnet[place.device].is_switch() => {
                    scanner.check_switch(place.device);
                    senders.push(place);
                }
                (TrapHint::Node(_), Some(place)) => scanner.read(place.item(Register::NodeInfo)),
                (_, Some(place)) => {
                    scanner.read(place.item(Register::PortInfo));
                    scanner.read(place.item(Register::NodeDescription));
                }
                // A trap from an unknown LID can only have come over a new link, so every switch is
                // asked.
                (_, None) => checks_all |= self.followed.insert(TrapHint::Links(Lid::UNASSIGNED)),
            }
        }
        // The link that a trap is about may lie on the way to its sender.
        if checks_all {
            check_every_switch(scanner);
            scanner.check_all_routes();
        } else if !senders.is_empty() {
            scanner.check_routes(senders);
        }
        let has_followed = !scanner.is_idle() && !fresh.is_empty();
        self.timers_go_next |= has_followed;
        has_followed
    }

    /// Whether a switch has reported a change that is not being followed, and may be a lost trunk.
    pub(crate) fn suspects_trunks(&self, scanner: &Scanner) -> bool {
        self.suspects.iter().any(|lid| scanner.is_idle() || !self.checked.contains(lid))
    }

    /// Has the scanner read the trunks of those switches. Their hints are still followed later.
    pub(crate) fn check_trunks(&mut self, scanner: &mut Scanner) -> bool {
        if scanner.is_idle() {
            self.checked.clear();
        }
        let lids: BTreeSet<_> =
            self.suspects.extract_if(.., |&lid| self.checked.insert(lid)).collect();
        let subnet = scanner.subnet();
        let switches = subnet.switches().map(|(id, _)| id.port(PortNum::MANAGEMENT));
        let is_suspect =
            |&place: &Place| subnet[place].info().is_some_and(|it| lids.contains(&it.lid()));
        let suspects: Vec<_> = switches.filter(is_suspect).collect();
        if suspects.is_empty() {
            return false;
        }
        suspects.iter().for_each(|switch| scanner.check_trunks(switch.device));
        scanner.check_routes(suspects);
        true
    }

    /// Has the scanner read whatever is due, and says why.
    pub(crate) fn run_due_timers(
        &mut self,
        now: Instant,
        scanner: &mut Scanner,
        config: &SweepConfig,
        is_master: bool,
        events: &mut Events,
    ) -> Option<Cause> {
        let [heartbeat, light_sweep, audit] =
            self.timers(config, is_master).map(|due| due.is_some_and(|due| due <= now));
        self.timers_go_next = false;
        if heartbeat {
            self.last_heartbeat = now;
            self.close_trap_span(now, events);
            match scanner.subnet().local() {
                Some(local) => scanner.read(local.item(Register::PortInfo)),
                None => scanner.discover(),
            }
        }
        if light_sweep {
            self.last_light_sweep = now;
            match config.is_always_heavy {
                true => scanner.discover(),
                false => check_every_switch(scanner),
            }
            scanner.retry_problems();
        }
        if audit {
            self.last_audit = now;
            self.audit_next_switch(scanner);
        }
        (heartbeat || light_sweep || audit).then_some(if light_sweep {
            Cause::LightSweep
        } else {
            Cause::Audit
        })
    }

    /// Reads one switch and its hosts from scratch, to find what no trap reports.
    fn audit_next_switch(&mut self, scanner: &mut Scanner) {
        let subnet = scanner.subnet();
        let switches = || subnet.switches().map(|(id, _)| id);
        self.switches = u32::try_from(switches().count()).unwrap_or(u32::MAX).max(1);
        self.audited = switches().find(|&id| Some(id) > self.audited).or(switches().next());
        let Some(id) = self.audited.or(subnet.local().map(|local| local.device)) else { return };

        let own_ports = subnet[id].ports().map(|(number, _)| id.port(number));
        let host_ports =
            subnet.links_of(id).map(|(_, far)| far).filter(|far| !subnet[far.device].is_switch());
        let blocks = (0..).zip(subnet[id].forwarding_blocks()).filter(|(_, block)| block.is_some());
        let blocks = blocks
            .map(|(block, _)| id.port(PortNum::MANAGEMENT).item(Register::Forwarding { block }));
        // A switch has an SL2VL table for each pair of ports, so each audit reads those of one
        // input.
        let inputs = u64::from(subnet[id].info().num_ports()) + 1;
        let turn = (self.last_audit - Instant::ZERO).as_secs() % inputs;
        let is_due = |item: &Item| match item.register {
            Register::SlToVl { input } if item.place.device == id => u64::from(input.get()) == turn,
            _ => true,
        };
        let tables: Vec<_> = own_ports
            .chain(host_ports)
            .flat_map(|place| subnet.tables_of(place))
            .filter(is_due)
            .chain(blocks)
            .collect();
        scanner.survey(id);
        tables.into_iter().for_each(|item| scanner.read(item));
    }

    fn timers(&self, config: &SweepConfig, is_master: bool) -> [Option<Instant>; 3] {
        [
            Some(self.last_heartbeat + HEARTBEAT),
            config.interval.filter(|_| is_master).map(|interval| self.last_light_sweep + interval),
            config.audit_period.map(|period| self.last_audit + period / self.switches),
        ]
    }

    pub(crate) fn poll_timeout(&self, config: &SweepConfig, is_master: bool) -> Option<Instant> {
        let traps = (is_master && !self.hints.is_empty()).then_some(Instant::ZERO);
        self.timers(config, is_master).into_iter().chain([traps]).flatten().min()
    }

    /// Restarts every timer, because the whole subnet has just been read.
    pub(crate) fn restart_timers(&mut self, now: Instant, scanner: &Scanner) {
        (self.last_heartbeat, self.last_light_sweep, self.last_audit) = (now, now, now);
        self.switches =
            u32::try_from(scanner.subnet().switches().count()).unwrap_or(u32::MAX).max(1);
    }
}

/// The reads of a light sweep: the SwitchInfo of every switch, for its PortStateChange.
fn check_every_switch(scanner: &mut Scanner) {
    for id in scanner.subnet().switches().map(|(id, _)| id).collect::<Vec<_>>() {
        scanner.check_switch(id);
    }
}
