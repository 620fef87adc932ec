//! Hosts that ask the SA as Linux's IPoIB does, with its component masks and its timers.
//!
//! They join the broadcast group first, and describe every other group by its record. They join
//! send-only without asking whether the SA can. When the port comes up, gets another LID or is told
//! to register again, they join again and leave nothing, and ask again for each path.

use std::collections::BTreeMap;
use std::time::Duration;

use ibfab_mad::{Address, Instant};
use ibfab_sim::{ClientId, Simulator};
use ibfab_topo::PortId;
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{
    ComponentMask, JoinState, McMemberRecord as Member, PathRecord, Query, Record, SaMad,
    SaMessage, SaStatus, Selector,
};
use ibfab_wire::smp::PortState;
use ibfab_wire::{Gid, Lid, PKey, Sl};

use crate::lab::{Lab, millis};

pub(crate) const BROADCAST: Gid = Gid::ipoib_broadcast(PKey::DEFAULT);

/// How often hosts look at their ports.
const TICK: Duration = Duration::from_millis(50);
/// Linux sends each request so often before it gives up.
const ATTEMPTS: u32 = 11;
const JOIN_TIMEOUT: Duration = Duration::from_millis(300);
const PATH_TIMEOUT: Duration = Duration::from_millis(100);
/// After a join has failed, IPoIB waits 2 s, and then twice as long each time, up to this.
const LONGEST_BACKOFF: Duration = Duration::from_secs(16);

/// The components of IPoIB's requests, as a real kernel sends them.
const JOIN_BROADCAST: u64 = 0x1_0083;
const JOIN_OTHER: u64 = 0x1_73f7;
const LEAVE: u64 = 0x1_0003;
const FIND_PATH: u64 = 0x340c;

/// A request that is repeated until it succeeds.
#[derive(Clone, Copy, Debug)]
struct PendingRequest {
    /// Answers to earlier requests do not count.
    tid: u32,
    due: Instant,
    attempts: u32,
    backoff: Duration,
}

impl PendingRequest {
    fn new(last_tid: &mut u32) -> Self {
        *last_tid += 1;
        Self { tid: *last_tid, due: Instant::ZERO, attempts: 0, backoff: Duration::from_secs(1) }
    }

    /// The TID, if the request is to be sent now.
    fn take_turn(&mut self, now: Instant, timeout: Duration) -> Option<u64> {
        (now >= self.due).then(|| {
            (self.due, self.attempts) = (now + timeout, self.attempts + 1);
            self.tid.into()
        })
    }

    fn back_off(&mut self, now: Instant) {
        self.backoff = (self.backoff * 2).min(LONGEST_BACKOFF);
        (self.due, self.attempts) = (now + self.backoff, 0);
    }
}

/// A host is in a group to receive, to send, or both, and joins once for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    Receive,
    Send,
}

/// What a host wants of one group, and how far it has got.
#[derive(Clone, Copy, Debug)]
struct Membership {
    is_member: bool,
    pending: Option<PendingRequest>,
    /// The last answer.
    record: Member,
    made: Instant,
}

/// The way to a neighbour.
#[derive(Clone, Copy, Debug)]
struct Path {
    pending: Option<PendingRequest>,
    /// The next question is the last answer, with all that the mask does not cover left in it.
    record: PathRecord,
}

struct Host {
    client: ClientId,
    /// The port's LID and how often it had been told to register again, when it was last Active.
    registration: Option<(Lid, u32)>,
    /// Its GID as of then. A new prefix alone changes nothing.
    gid: Gid,
    memberships: BTreeMap<(Gid, Purpose), Membership>,
    /// When it last asked to leave each group.
    leaves: BTreeMap<Gid, Instant>,
    paths: BTreeMap<PortId, Path>,
    refused_joins: usize,
}

#[derive(Default)]
pub(crate) struct Hosts {
    hosts: BTreeMap<PortId, Host>,
    last_tid: u32,
}

impl Hosts {
    /// Has a host join a group, which it creates if need be, or leave it.
    pub(crate) fn membership(&mut self, lab: &mut Lab, port: PortId, group: Gid, is_member: bool) {
        self.add_membership(lab, port, (group, Purpose::Receive), is_member);
    }

    /// Has a host keep sending to a group, which it creates if need be.
    pub(crate) fn send_to(&mut self, lab: &mut Lab, port: PortId, group: Gid) {
        self.add_membership(lab, port, (group, Purpose::Send), true);
    }

    /// Has a host keep talking to another, in a partition.
    pub(crate) fn talk_to(&mut self, lab: &mut Lab, port: PortId, peer: PortId, p_key: PKey) {
        let record = *PathRecord::default()
            .set_sgid(gid_of(&lab.sim, port))
            .set_dgid(gid_of(&lab.sim, peer))
            .set_p_key(p_key)
            .set_num_paths(1);
        let pending = Some(PendingRequest::new(&mut self.last_tid));
        self.host(lab, port).paths.insert(peer, Path { pending, record });
    }

    fn add_membership(
        &mut self,
        lab: &mut Lab,
        port: PortId,
        key: (Gid, Purpose),
        is_member: bool,
    ) {
        let (pending, made) = (Some(PendingRequest::new(&mut self.last_tid)), lab.sim.now());
        let membership = Membership { is_member, pending, record: Member::default(), made };
        self.host(lab, port).memberships.insert(key, membership);
    }

    fn host(&mut self, lab: &mut Lab, port: PortId) -> &mut Host {
        self.hosts.entry(port).or_insert_with(|| Host {
            client: lab.sim.attach(port),
            registration: None,
            gid: gid_of(&lab.sim, port),
            memberships: BTreeMap::new(),
            leaves: BTreeMap::new(),
            paths: BTreeMap::new(),
            refused_joins: 0,
        })
    }

    /// Every host of the lab, joining `group`.
    pub(crate) fn all_in(lab: &mut Lab, group: Gid) -> Self {
        let mut hosts = Self::default();
        lab.hosts().into_iter().for_each(|port| hosts.membership(lab, port, group, true));
        hosts
    }

    /// Says once more what an earlier request may have undone, if the fabric held that up for as
    /// long as `delay`: every leave, and each join that came so soon after a leave.
    pub(crate) fn repeat_overtaken(&mut self, delay: Duration) {
        for Host { memberships, leaves, .. } in self.hosts.values_mut() {
            for ((group, _), membership) in memberships {
                if !membership.is_member
                    || leaves.get(group).is_some_and(|&at| membership.made <= at + delay)
                {
                    membership.pending = Some(PendingRequest::new(&mut self.last_tid));
                }
            }
        }
    }

    pub(crate) fn run_for(&mut self, lab: &mut Lab, duration: Duration) {
        let end = lab.sim.now() + duration;
        while lab.sim.now() < end {
            for (&port, host) in &mut self.hosts {
                host.tick(&mut lab.sim, port, &mut self.last_tid);
            }
            lab.run_for(TICK.min(end - lab.sim.now()));
        }
    }

    /// The hosts that want to receive what is sent to `group`.
    pub(crate) fn members(&self, group: Gid) -> Vec<PortId> {
        self.wishing(group, Purpose::Receive).map(|(port, _)| port).collect()
    }

    fn wishing(&self, group: Gid, purpose: Purpose) -> impl Iterator<Item = (PortId, &Membership)> {
        self.hosts.iter().filter_map(move |(&port, host)| {
            Some((
                port,
                host.memberships
                    .get(&(group, purpose))
                    .filter(|membership| membership.is_member)?,
            ))
        })
    }

    pub(crate) fn mlid(&self, port: PortId, group: Gid) -> Lid {
        self.hosts[&port].memberships[&(group, Purpose::Receive)].record.mlid()
    }

    /// Each of these keeps a host out of its group for 2 s or more.
    pub(crate) fn refused_joins(&self) -> usize {
        self.hosts.values().map(|host| host.refused_joins).sum()
    }

    /// What is wrong with a group, unless packets reach each other member exactly once, and nobody
    /// else. A dozen members take turns to send, and so does each host that only sends.
    pub(crate) fn fault(&self, lab: &Lab, group: Gid) -> Option<String> {
        let (members, name) = (self.members(group), |port| lab.sim.blueprint().port(port));
        let [receivers, senders] = [Purpose::Receive, Purpose::Send]
            .map(|purpose| Vec::from_iter(self.wishing(group, purpose)));
        if let Some(&(port, _)) = receivers.iter().chain(&senders).find(|it| it.1.pending.is_some())
        {
            return Some(format!("{} could not join {group}", name(port)));
        }
        let some_receivers = receivers.iter().step_by(members.len().div_ceil(12).max(1));
        some_receivers.chain(&senders).find_map(|&(sender, membership)| {
            let mut to = Address::general(membership.record.mlid());
            to.p_key_index = index_of(&lab.sim, sender, group.ipoib_partition()?);
            let trace = lab.sim.trace(sender, &to);
            let others = members.iter().filter(|&&member| member != sender);
            let reached = trace.receivers();
            (!others.eq(reached)).then(|| {
                format!(
                    "{} reaches {reached:?} of {members:?} in {group}: {:?}",
                    name(sender),
                    trace.drops()
                )
            })
        })
    }

    /// How many paths lead to a LID that their neighbour no longer has.
    pub(crate) fn stale_paths(&self, lab: &Lab) -> usize {
        let paths = self.hosts.values().flat_map(|host| &host.paths);
        paths.filter(|&(&peer, path)| path.record.dlid() != lab.sim.port_info(peer).lid()).count()
    }

    /// The first host that waits for a path, or whose path does not lead to its neighbour. Stale
    /// paths are passed over: a neighbour may return from another subnet with another LID.
    pub(crate) fn path_fault(&self, lab: &Lab) -> Option<String> {
        let name = |port| lab.sim.blueprint().port(port);
        let paths =
            self.hosts.iter().flat_map(|(&port, host)| host.paths.iter().map(move |it| (port, it)));
        paths.into_iter().find_map(|(port, (&peer, Path { pending, record }))| {
            if pending.is_some() {
                return Some(format!("{} has no path to {}", name(port), name(peer)));
            }
            let to = Address::general(record.dlid()).with_sl(record.sl());
            let trace =
                lab.sim.trace(port, &to.with_p_key_index(index_of(&lab.sim, port, record.p_key())));
            (record.dlid() == lab.sim.port_info(peer).lid() && !trace.reaches_only(peer))
                .then(|| format!("{} misses {}: {:?}", name(port), name(peer), trace.drops()))
        })
    }

    #[track_caller]
    pub(crate) fn assert_connected(&self, lab: &Lab, group: Gid) {
        if let Some(fault) = self.fault(lab, group) {
            panic!("{}{fault}", lab.timeline());
        }
    }
}

impl Host {
    fn tick(&mut self, sim: &mut Simulator, port: PortId, last_tid: &mut u32) {
        let mut mad = Vec::new();
        while sim.receive(self.client, &mut mad).is_some() {
            self.take_answer(SaMessage::parse(&mad).unwrap(), sim.now());
        }
        let info = sim.port_info(port);
        let is_active = info.state() == PortState::Active;
        let registration = is_active.then(|| (info.lid(), sim.reregistrations(port)));
        if std::mem::replace(&mut self.registration, registration) != registration {
            self.gid = gid_of(sim, port);
            let joined = self.memberships.values_mut().filter(|membership| membership.is_member);
            let paths = self.paths.values_mut().map(|path| &mut path.pending);
            for pending in joined.map(|membership| &mut membership.pending).chain(paths) {
                *pending = Some(PendingRequest::new(last_tid));
            }
        }
        if is_active {
            self.ask_for_groups(sim, port);
            self.ask_for_paths(sim, port);
        }
    }

    fn ask_for_groups(&mut self, sim: &mut Simulator, port: PortId) {
        let now = sim.now();
        let waiting =
            self.memberships.iter().filter(|(_, membership)| membership.pending.is_some());
        for (group, purpose) in Vec::from_iter(waiting.map(|(&key, _)| key)) {
            let Some((method, query)) = self.request(sim, port, group, purpose) else { continue };
            let pending =
                self.memberships.get_mut(&(group, purpose)).and_then(|it| it.pending.as_mut());
            let pending = pending.expect("it is waiting");
            if pending.attempts == ATTEMPTS && now >= pending.due {
                pending.back_off(now);
            }
            if let Some(tid) = pending.take_turn(now, JOIN_TIMEOUT) {
                self.leaves.extend((method == Method::Delete).then_some((group, now)));
                send(sim, self.client, port, query.request(method).with_tid(tid));
            }
        }
    }

    /// `None` while the group must wait for the broadcast group, or that for its P_Key. A host that
    /// is not in the broadcast group at all stands for a program of its own, which names no MTU or
    /// rate.
    fn request(
        &self,
        sim: &Simulator,
        port: PortId,
        group: Gid,
        purpose: Purpose,
    ) -> Option<(Method, Query<Member>)> {
        let state =
            if purpose == Purpose::Send { JoinState::SEND_ONLY_FULL } else { JoinState::FULL };
        let plain = membership(sim, port, group).with(Member::JOIN_STATE, state);
        let plain = plain.with(Member::PORT_GID, self.gid);
        let broadcast = Gid::ipoib_broadcast(plain.record().p_key());
        let has_p_key =
            sim.p_keys(port).iter().any(|key| key.base() == plain.record().p_key().base());
        let (method, mut record, mask) = match self.memberships.get(&(broadcast, Purpose::Receive))
        {
            _ if !self.memberships[&(group, purpose)].is_member => {
                (Method::Delete, *plain.record(), LEAVE)
            }
            _ if group == broadcast && !has_p_key => return None,
            _ if group == broadcast => (Method::Set, *plain.record(), JOIN_BROADCAST),
            Some(Membership { is_member: true, pending: Some(_), .. }) => return None,
            Some(Membership { is_member: true, record, .. }) => (Method::Set, *record, JOIN_OTHER),
            _ => return Some((Method::Set, plain)),
        };
        if mask == JOIN_OTHER {
            record
                .set_mgid(group)
                .set_port_gid(self.gid)
                .set_mlid(Lid::UNASSIGNED)
                .set_join_state(state);
            record.set_mtu_selector(Selector::Exactly).set_rate_selector(Selector::Exactly);
        }
        Some((method, Query::from_parts(record, ComponentMask::new(mask))))
    }

    /// A question that fails is asked again with the next packet, and packets keep coming.
    fn ask_for_paths(&mut self, sim: &mut Simulator, port: PortId) {
        for Path { pending, record } in self.paths.values_mut() {
            if let Some(tid) = pending.as_mut().and_then(|it| it.take_turn(sim.now(), PATH_TIMEOUT))
            {
                let query = Query::from_parts(*record, ComponentMask::new(FIND_PATH));
                send(sim, self.client, port, query.request(Method::Get).with_tid(tid));
            }
        }
    }

    fn take_answer(&mut self, answer: SaMessage<'_>, now: Instant) {
        let (tid, status) = (answer.header().tid() & 0xffff_ffff, answer.header().status());
        let is_asked =
            |pending: Option<PendingRequest>| pending.is_some_and(|it| u64::from(it.tid) == tid);
        if let Some(path) =
            self.paths.values_mut().find(|it| is_asked(it.pending) && status.is_ok())
        {
            *path = Path { pending: None, record: *answer.attribute().unwrap() };
        }
        let Some(membership) = self.memberships.values_mut().find(|it| is_asked(it.pending)) else {
            return;
        };
        // A leave is refused if there is nothing to leave, which is as good.
        if status.is_ok() || !membership.is_member && status.class_code() != 0 {
            (membership.pending, membership.record) = (None, *answer.attribute().unwrap());
        } else if let Some(pending) =
            membership.pending.as_mut().filter(|pending| pending.attempts > 0)
        {
            self.refused_joins += 1;
            pending.back_off(now);
        }
    }
}

/// A broadcast group is only named. Any other is described, so that the first member creates it.
pub(crate) fn membership(sim: &Simulator, port: PortId, group: Gid) -> Query<Member> {
    let p_key = group.ipoib_partition().unwrap();
    let query = Query::new()
        .with(Member::MGID, group)
        .with(Member::PORT_GID, gid_of(sim, port))
        .with(Member::P_KEY, p_key)
        .with(Member::JOIN_STATE, JoinState::FULL);
    if group == Gid::ipoib_broadcast(p_key) {
        return query;
    }
    let query = query.with(Member::Q_KEY, Member::IPOIB_Q_KEY).with(Member::SL, Sl::ZERO);
    query.with(Member::FLOW_LABEL, 0).with(Member::TCLASS, 0)
}

pub(crate) fn gid_of(sim: &Simulator, port: PortId) -> Gid {
    Gid::from_parts(sim.port_info(port).gid_prefix(), sim.blueprint().port(port).guid())
}

pub(crate) fn index_of(sim: &Simulator, port: PortId, partition: PKey) -> u16 {
    let found = (0..).zip(sim.p_keys(port)).find(|(_, key)| key.base() == partition.base());
    found.map_or(0, |(index, _)| index)
}

pub(crate) fn send(sim: &mut Simulator, client: ClientId, port: PortId, request: SaMad) {
    let info = sim.port_info(port);
    let mut to = Address::general(info.master_sm_lid());
    (to.sl, to.p_key_index) = (info.master_sm_sl(), index_of(sim, port, PKey::DEFAULT));
    sim.send(client, &to, request.as_bytes()).unwrap();
}

/// Puts one request from `port`, and lets the manager act on it.
pub(crate) fn ask<R: Record>(
    lab: &mut Lab,
    port: PortId,
    method: Method,
    query: Query<R>,
) -> Result<R, SaStatus> {
    let (client, mut mad) = (lab.sim.attach(port), Vec::new());
    send(&mut lab.sim, client, port, query.request(method));
    lab.run_for(millis(50));
    lab.sim.receive(client, &mut mad).expect("an answer");
    lab.sim.detach(client);
    let answer = SaMessage::parse(&mad).unwrap();
    SaStatus::of(answer.header().status()).map_or_else(|| Ok(*answer.attribute().unwrap()), Err)
}

/// The ports by which the simulated switches forward `mlid`.
pub(crate) fn tree_in_use(lab: &Lab, mlid: Lid) -> Vec<PortId> {
    let ports = lab.sim.blueprint().switches().flat_map(|switch| {
        let numbers = lab.sim.multicast_ports(switch.id(), mlid);
        switch.ports().filter(move |port| numbers.contains(&port.number())).map(|port| port.id())
    });
    ports.collect()
}

/// A cable by which the tree of `mlid` leaves the switch of `host`.
pub(crate) fn branch(lab: &Lab, mlid: Lid, host: PortId) -> PortId {
    let uplinks = lab.uplinks(host).into_iter();
    let mut used = uplinks.map(|port| lab.sim.blueprint().port(port));
    used.find(|port| lab.sim.multicast_ports(port.node().id(), mlid).contains(&port.number()))
        .unwrap()
        .id()
}
