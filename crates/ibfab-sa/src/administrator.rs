//! The SA's state machine: it takes requests, and gives responses and Reports.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use ibfab_mad::{Address, Instant, Listener, Protocol, Received, Transmit};
use ibfab_route::Routes;
use ibfab_scan::Subnet;
use ibfab_wire::mad::{Class, Method};
use ibfab_wire::sa::{McMemberRecord, SaMad, SaMessage};
use ibfab_wire::smp::{GuidInfo, Notice, SmInfo};
use ibfab_wire::{Gid, Guid, Lid};

use crate::answer::Answer;
use crate::backlog::{Backlog, RunningSearch, WaitingSearch};
use crate::event::Events;
use crate::registry::{REPORT_STREAM, Registry};
use crate::request::{Refusal, Request};
use crate::view::View;
use crate::{Changes, Config, Event, MulticastMembers, dispatch};

/// The longest request is a MultiPathRecord with 255 sources and as many destinations.
const LONGEST_SEARCH: usize = SaMad::LEN + 2 * 255 * 16;

/// A subnet administrator (SA). Drive it as a [`Protocol`].
///
/// It takes and gives whole RMPP messages, and is silent until its first [`update`](Self::update).
/// A request about given ports is answered at once. A search of the whole subnet advances by a
/// slice in each [`handle_timeout`](Protocol::handle_timeout), so everything else goes first.
#[derive(Debug)]
pub struct Administrator {
    config: Config,
    subnet_timeout: u8,
    view: Arc<View>,
    registry: Registry,
    backlog: Backlog,
    outbox: VecDeque<(Address, Vec<u8>)>,
    /// A buffer that has been sent, for the next answer.
    spare: Vec<u8>,
    events: Events,
    totals: Totals,
    /// When the last search came or advanced, and so when the next slice is due.
    last_search: Instant,
    expects_update: bool,
}

/// Running totals of an [`Administrator`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Requests received.
    pub requests: u64,
    /// Those that got no answer: for a wrong key, an unknown port, a full queue or lack of routes.
    pub ignored: u64,
}

impl Administrator {
    /// The stream of transaction IDs that Reports use. Other windows on the port need another.
    pub const STREAM: u8 = REPORT_STREAM;

    /// An SA that knows no subnet yet.
    pub fn new(config: Config) -> Self {
        Self {
            config,
            subnet_timeout: 18,
            view: Arc::default(),
            registry: Registry::default(),
            backlog: Backlog::default(),
            outbox: VecDeque::new(),
            spare: Vec::new(),
            events: Events::default(),
            totals: Totals::default(),
            last_search: Instant::ZERO,
            expects_update: false,
        }
    }

    /// The requests that a transport must be asked to deliver.
    pub fn listener() -> Listener {
        use Method::*;
        let class = Class::SubnetAdministration;
        Listener::new(class, [Get, Set, GetTable, GetMulti, Delete])
    }

    /// Changes the settings. Ports and groups follow them from the next [`update`](Self::update).
    pub fn set_config(&mut self, config: Config) {
        self.config = config;
    }

    /// Sets the packet lifetime of paths and groups, 4.096 µs × 2^`exponent`, from the next
    /// [`update`](Self::update). It starts at 18.
    pub fn set_subnet_timeout(&mut self, exponent: u8) {
        self.subnet_timeout = exponent;
    }

    /// Sets the subnet managers that SMInfoRecord lists.
    #[doc(alias = "SMInfoRecord")]
    pub fn set_managers(&mut self, managers: impl IntoIterator<Item = SmInfo>) {
        self.registry.managers = managers.into_iter().collect();
    }

    /// Answers from this snapshot of the subnet from now on. Ports that have left lose their
    /// memberships and subscriptions, and subscribers are told which ports came and went.
    ///
    /// Without `routes`, requests for unicast paths get no answer, so that hosts repeat them.
    pub fn update(&mut self, subnet: &Subnet, routes: Option<Arc<Routes>>) {
        self.set_view(View::new(subnet.clone(), routes, &self.config, self.subnet_timeout));
    }

    /// As [`update`](Self::update), for a subnet that an earlier master routed on one VL, and whose
    /// tables have not been read yet. Every path is taken to exist. It has the least MTU of any
    /// link between switches, and no higher rate than the fastest.
    pub fn update_as_routed(&mut self, subnet: &Subnet) {
        let view = View::new(subnet.clone(), None, &self.config, self.subnet_timeout);
        self.set_view(view.presuming_routes());
    }

    /// Until the next [`update`](Self::update), a join that would be refused gets no answer. Call
    /// it before ports get P_Keys or addresses that the present snapshot lacks.
    ///
    /// Linux joins the moment that its port changes. It repeats an unanswered join within 0.3 s,
    /// but a refused one only after 2 s or more, and has no carrier meanwhile.
    pub fn expect_update(&mut self) {
        self.expects_update = true;
    }

    fn set_view(&mut self, view: View) {
        self.expects_update = false;
        let earlier = mem::replace(&mut self.view, Arc::new(view));
        if earlier.subnet().shape_revision() != self.view.subnet().shape_revision() {
            self.events.forget_reported();
        }
        self.registry.follow(&earlier, &self.view, &self.config, &mut self.events);
    }

    /// Ends the memberships that these ports asked for. Call it before the ports are sent
    /// ClientReregister if they have had another SM meanwhile, because that SM got their leaves.
    pub fn end_memberships(&mut self, ports: impl IntoIterator<Item = Guid>) {
        self.registry.end_memberships_of(&ports.into_iter().collect(), &self.view, &self.config);
    }

    /// Passes a trap that the subnet manager received on to those who subscribed to it.
    #[doc(alias("InformInfo", "Notice", "Report"))]
    pub fn forward_trap(&mut self, notice: &Notice) {
        self.registry.subscriptions.forward(notice, &self.view, &self.config.quotas);
    }

    /// Whether [`take_changes`](Self::take_changes) has anything to tell.
    pub fn has_changes(&self) -> bool {
        self.registry.changes != Changes::default()
    }

    /// What has changed since this was last asked.
    pub fn take_changes(&mut self) -> Changes {
        mem::take(&mut self.registry.changes)
    }

    /// The MLIDs that groups have, in ascending order.
    #[doc(alias = "MLID")]
    pub fn multicast_lids(&self) -> impl DoubleEndedIterator<Item = Lid> {
        self.registry.groups.lids()
    }

    /// What all members of the group with this GID share, if there is such a group.
    #[doc(alias("MCMemberRecord", "MGID"))]
    pub fn group(&self, mgid: Gid) -> Option<McMemberRecord> {
        self.registry.groups.get(mgid).map(|group| *group.record())
    }

    /// The ports that an MLID must connect, if there are any.
    pub fn multicast_members(&self, lid: Lid) -> Option<MulticastMembers> {
        self.registry.groups.members_of(lid)
    }

    /// Each block of a GUID table that has or had an alias: port GUID, block number and contents.
    #[doc(alias("GUIDInfo", "GUIDInfoRecord"))]
    pub fn alias_blocks(&self) -> impl Iterator<Item = (Guid, u8, GuidInfo)> {
        self.registry.aliases.blocks()
    }

    /// The next thing to log.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop()
    }

    /// What it has done so far.
    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// Answers a request or queues its search. Returns whether it did either.
    ///
    /// A search waits in the backlog as its bare request, and is served again when its port has the
    /// `turn`.
    #[inline]
    fn serve(&mut self, now: Instant, from: Address, mad: &[u8], turn: Option<Lid>) -> bool {
        let Self { view, config, registry, events, outbox, .. } = self;
        let (Some(requester), Ok(message)) = (view.port_by_lid(from.lid), SaMessage::parse(mad))
        else {
            return false;
        };
        let key = message.header().sm_key();
        if !key.is_zero() && key != config.sa_key {
            events.push(Event::WrongKey(view.name(requester)));
            return false;
        }
        if outbox.len() >= config.quotas.searches {
            return false;
        }

        let request = Request { message, from, requester, is_trusted: !key.is_zero(), now };
        let buffer = mem::take(&mut self.spare);
        let mut answer = Answer::new(message.header(), buffer, config.quotas.table_bytes);
        let outcome = dispatch::serve((view, config), (registry, events), &request, &mut answer);
        let is_join =
            || request.method() == Method::Set && message.header().carries::<McMemberRecord>();
        let reply = match (outcome, turn) {
            (Err(Refusal::Sa(_)), _) if self.expects_update && is_join() => return false,
            (Ok(None), _) => answer.finish(),
            (Err(Refusal::Common(status)), _) => answer.refuse(status, message.data()),
            (Err(Refusal::Sa(status)), _) => answer.refuse(status.into(), message.data()),
            (Err(Refusal::Silence), _) => return false,
            (Ok(Some(search)), Some(port)) => {
                self.backlog
                    .start(port, RunningSearch { from, search, answer, view: Arc::clone(view) });
                return true;
            }
            (Ok(Some(_)), None) => {
                self.last_search = now;
                let search =
                    WaitingSearch { from, request: mad[..mad.len().min(LONGEST_SEARCH)].into() };
                let is_queued = self.backlog.push(requester.lid, search, &config.quotas);
                if !is_queued {
                    events.push(Event::OverQuota { port: view.name(requester), what: "searches" });
                }
                return is_queued;
            }
        };
        outbox.push_back((from, reply));
        true
    }
}

impl Protocol for Administrator {
    fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        match (received, SaMessage::parse(mad)) {
            (Received::From(from), Ok(message)) if !message.header().is_response() => {
                self.totals.requests += 1;
                self.totals.ignored += u64::from(!self.serve(now, from, mad, None));
            }
            _ => self.registry.subscriptions.reports.handle_mad(received, mad),
        }
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.registry.services.expire(now);
        self.registry.subscriptions.reports.handle_timeout(now);
        self.last_search = now;
        while let Some((port, WaitingSearch { from, request })) =
            self.backlog.take_waiting(now, &self.view, &self.config.quotas)
        {
            self.totals.ignored += u64::from(!self.serve(now, from, &request, Some(port)));
        }
        self.outbox.extend(self.backlog.advance(now, &self.config, &self.registry));
    }

    fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        let Some((to, reply)) = self.outbox.pop_front() else {
            return self.registry.subscriptions.reports.poll_transmit(now, mad);
        };
        if reply.capacity() <= 4 * SaMad::LEN {
            mad.clone_from(&reply);
            self.spare = reply;
        } else {
            *mad = reply;
        }
        Some(Transmit::response(to))
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let search = self.backlog.poll_timeout(self.last_search, &self.view, &self.config.quotas);
        let report = self.registry.subscriptions.reports.poll_timeout();
        [search, report, self.registry.services.next_expiry()].into_iter().flatten().min()
    }
}
