//! The blocking SA client.

use std::time::Duration;

use bytes::Bytes;
use ibfab_mad::{Instant, Limits, PortStatus, Pump, Transport};
use ibfab_topo::Fabric;
use ibfab_wire::mad::{ClassPortInfo, Method};
use ibfab_wire::sa::*;
use ibfab_wire::smp::GuidInfo;
use ibfab_wire::{Gid, Guid, SmKey};

use crate::error::Result;
use crate::event::EventQueue;
use crate::session::{Reports, Session, SubscriptionUpdate};
use crate::table::single;
use crate::{Event, Search, Table, fabric, queries};

/// The longest that one wait lasts.
const MAX_WAIT: Duration = Duration::from_secs(1);

/// A blocking client of subnet administration (SA), with typed records.
///
/// [`get`](Self::get), [`table`](Self::table), [`set`](Self::set) and [`delete`](Self::delete) work
/// for every record; the other methods make the common queries. When another manager becomes
/// master, the client follows: requests under way start afresh, and subscriptions are made again.
/// It has no thread, so all this happens only during its calls.
///
/// ```
/// # use ibfab_topo::{Generator, Shape};
/// # let fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
/// # let port = ibfab_testbed::Testbed::start(&fabric)?.default_port();
/// use ibfab_wire::sa::{NodeRecord, Query};
///
/// let mut client = ibfab_client::Client::connect(port)?;
/// for node in client.table(Query::<NodeRecord>::new())? {
///     let path = client.path_to(ibfab_wire::Gid::link_local(node.node_info().port_guid()))?;
///     println!("{}: LID {}, {}", node.description(), path.dlid(), path.rate());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Client<T> {
    transport: T,
    pump: Pump,
    session: Session<usize>,
    events: EventQueue,
    /// What came of the subscription that is being made.
    subscribed: Option<Result<()>>,
    is_listening: bool,
}

#[expect(clippy::missing_errors_doc, reason = "all fail alike, as `ClientError` describes")]
impl<T: Transport> Client<T> {
    /// Learns from the local port who it is and where the subnet manager is. On Linux that takes
    /// no SMP, and so no M_Key.
    pub fn connect(transport: T) -> Result<Self> {
        Self::connect_with(ibfab_mad::Client::new(transport))
    }

    /// The same with the limits that `local` was given. Its M_Key is needed only if the transport
    /// [cannot tell](Transport::status) the port's addresses.
    pub fn connect_with(local: ibfab_mad::Client<T>) -> Result<Self> {
        let (transport, limits, m_key) = local.into_parts();
        let mut client = Self {
            transport,
            pump: Pump::default(),
            session: Session::new(limits, m_key),
            events: EventQueue::default(),
            subscribed: None,
            is_listening: false,
        };
        client.session.read_port();
        client.run(|client| client.session.reading())??;
        Ok(client)
    }

    /// Sets the SM_Key, which makes the SA trust the requests.
    #[must_use]
    pub fn with_key(mut self, key: SmKey) -> Self {
        self.session.set_key(key);
        self
    }

    /// Sets the timeout, which starts at two seconds, the retries, and how many requests of a batch
    /// are in flight.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.session.set_limits(limits);
        self
    }

    /// The transport.
    pub fn transport(&self) -> &T {
        &self.transport
    }

    /// The transport, to use directly. The client never sees a Report that is received in this way.
    pub fn transport_mut(&mut self) -> &mut T {
        &mut self.transport
    }

    /// Gives the transport back.
    pub fn into_transport(self) -> T {
        self.transport
    }

    /// The local port's GID.
    pub fn gid(&self) -> Gid {
        self.active_status().gid
    }

    /// The one record that `query` matches.
    pub fn get<R: Record>(&mut self, query: Query<R>) -> Result<R> {
        single(&self.ask(query.request(Method::Get))?)
    }

    /// [`get`](Self::get) for many queries, with many in flight. The outcomes are in the order
    /// given. The batch as a whole fails only if the transport does.
    pub fn batch<R: Record>(
        &mut self,
        queries: impl IntoIterator<Item = Query<R>>,
    ) -> Result<Vec<Result<R>>> {
        let requests = queries.into_iter().map(|query| query.request(Method::Get));
        self.ask_all(requests, |answer| single(&answer?))
    }

    /// Every record that `query` matches, as a view of the answer.
    pub fn records<R: Record>(&mut self, query: Query<R>) -> Result<Table<R>> {
        Ok(Table::parse(self.ask(query.request(Method::GetTable))?)?)
    }

    /// Every record that `query` matches, as a copy to keep or sort.
    pub fn table<R: Record>(&mut self, query: Query<R>) -> Result<Vec<R>> {
        Ok(self.records(query)?.iter().copied().collect())
    }

    /// The bytes of every record that `search` finds.
    pub fn search(&mut self, search: &Search) -> Result<Vec<Vec<u8>>> {
        let answer = self.ask(search.request())?;
        Ok(SaMessage::parse(&answer)?.raw_records().map(<[u8]>::to_vec).collect())
    }

    /// Registers a membership, a service or alias GUIDs, and returns the record as it now stands.
    pub fn set<R: Record>(&mut self, query: Query<R>) -> Result<R> {
        single(&self.ask(query.request(Method::Set))?)
    }

    /// Takes back what [`set`](Self::set) registered.
    pub fn delete<R: Record>(&mut self, query: Query<R>) -> Result<R> {
        single(&self.ask(query.request(Method::Delete))?)
    }

    /// The SA's ClassPortInfo, which lists its optional features.
    pub fn class_port_info(&mut self) -> Result<ClassPortInfo> {
        let request = SaMad::request(Method::Get, &ClassPortInfo::default(), ComponentMask::EMPTY);
        single(&self.ask(request)?)
    }

    /// The nodes, cables, rates and LIDs that the master knows, in four queries and no SMP.
    ///
    /// It has only what the local port's partitions let it see, and a [gap](Fabric::gaps) at each
    /// link to what they hide. FDR10 reads as QDR, since only a
    /// vendor's SMP tells them apart.
    pub fn fabric(&mut self) -> Result<Fabric> {
        let answers = self.ask_all(fabric::requests(), |answer| answer)?;
        fabric::assemble(answers, self.gid().guid())
    }

    /// The GIDs of the ports of every node with this description, as far as the local port may
    /// see them.
    pub fn gids_of(&mut self, description: &str) -> Result<Vec<Gid>> {
        Ok(queries::gids_of(&self.records(queries::nodes_named(description))?, self.gid()))
    }

    /// The PathRecord from the local port to `destination`. The path is reversible, as a connection
    /// needs.
    #[doc(alias = "PathRecord")]
    pub fn path_to(&mut self, destination: Gid) -> Result<PathRecord> {
        self.get(queries::path(self.gid(), destination))
    }

    /// [`path_to`](Self::path_to) for many destinations, as a [batch](Self::batch).
    pub fn paths_to(
        &mut self,
        destinations: impl IntoIterator<Item = Gid>,
    ) -> Result<Vec<Result<PathRecord>>> {
        let source = self.gid();
        self.batch(destinations.into_iter().map(|gid| queries::path(source, gid)))
    }

    /// Paths from any of `sources` to any of `destinations`, that meet the other components of `query`.
    pub fn paths_between(
        &mut self,
        sources: &[Gid],
        destinations: &[Gid],
        query: Query<MultiPathRecord>,
    ) -> Result<Vec<PathRecord>> {
        let answer = self.ask(queries::paths_between(sources, destinations, query)?)?;
        Ok(SaMessage::parse(&answer)?.records()?.collect())
    }

    /// Joins a multicast group that exists. To create a group, [`set`](Self::set) an MCMemberRecord
    /// that describes it.
    #[doc(alias = "MCMemberRecord")]
    pub fn join(&mut self, group: Gid, state: JoinState) -> Result<McMemberRecord> {
        self.set(queries::membership(self.gid(), group, state))
    }

    /// Gives up `state` in a group.
    pub fn leave(&mut self, group: Gid, state: JoinState) -> Result<McMemberRecord> {
        self.delete(queries::membership(self.gid(), group, state))
    }

    /// Asks for `alias` in an entry of the local port's GUID table, or for any GUID if it is zero.
    /// Returns what was granted: zero, if another port has that alias.
    pub fn add_alias(&mut self, entry: u8, alias: Guid) -> Result<Guid> {
        let (block, slot) = (entry / 8, usize::from(entry) % GuidInfo::ENTRIES);
        let mut record =
            *GuidInfoRecord::default().set_lid(self.active_status().lid).set_block(block);
        record.set_table(*GuidInfo::default().set_guids([alias; GuidInfo::ENTRIES]));
        let mask =
            GuidInfoRecord::LID | GuidInfoRecord::BLOCK | GuidInfoRecord::GUIDS.element(slot);
        Ok(self.set(Query::from_parts(record, mask))?.table().guids()[slot])
    }

    /// Subscribes to traps with an InformInfo, or unsubscribes if the InformInfo says so. See
    /// [`InformInfo::subscription`].
    #[doc(alias("InformInfo", "trap"))]
    pub fn subscribe(&mut self, subscription: InformInfo) -> Result<()> {
        if !subscription.subscribes() {
            self.session.subscriptions.forget(&subscription);
            let request = SaMad::request(Method::Set, &subscription, ComponentMask::EMPTY);
            return self.ask(request).map(drop);
        }
        if !self.is_listening {
            self.transport.listen(Reports::listener())?;
            self.is_listening = true;
        }
        self.subscribed = None;
        self.session.subscriptions.add(subscription);
        self.run(|client| client.subscribed.take())?
    }

    /// Waits at most `timeout` for a report, or for word that reports may have been lost. Those
    /// that came during other calls are kept, and come first.
    pub fn next_event(&mut self, timeout: Duration) -> Result<Option<Event>> {
        self.run_until(self.transport.now() + timeout, |client| client.events.pop())
    }

    /// Like [`next_event`](Self::next_event), for a program that keeps no state from reports and
    /// so need not know of those that it missed.
    pub fn next_report(&mut self, timeout: Duration) -> Result<Option<NoticeReport>> {
        self.run_until(self.transport.now() + timeout, |client| {
            std::iter::from_fn(|| client.events.pop()).find_map(|event| match event {
                Event::Report(report) => Some(report),
                Event::Missed(_) => None,
            })
        })
    }

    fn active_status(&self) -> PortStatus {
        self.session.active_status().expect("a client is made only on an Active port")
    }

    fn ask(&mut self, request: SaMad) -> Result<Bytes> {
        self.ask_all([request], |answer| answer)?.remove(0)
    }

    fn ask_all<A>(
        &mut self,
        requests: impl IntoIterator<Item = SaMad>,
        decode: impl Fn(Result<Bytes>) -> A,
    ) -> Result<Vec<A>> {
        self.session.abandon_queries();
        let mut outcomes = Vec::new();
        for request in requests {
            self.session.push(outcomes.len(), request);
            outcomes.push(None);
        }
        self.run(|Self { session, .. }| {
            while let Some((index, answer)) = session.poll_outcome() {
                outcomes[index] = Some(decode(answer));
            }
            (!session.has_queries()).then_some(())
        })?;
        Ok(outcomes.into_iter().map(|it| it.expect("each request has an outcome")).collect())
    }

    /// Runs the session until `poll` has something. Every request ends, so that happens.
    fn run<A>(&mut self, mut poll: impl FnMut(&mut Self) -> Option<A>) -> Result<A> {
        loop {
            if let Some(found) = self.run_until(self.transport.now() + MAX_WAIT, &mut poll)? {
                return Ok(found);
            }
        }
    }

    fn run_until<A>(
        &mut self,
        deadline: Instant,
        mut poll: impl FnMut(&mut Self) -> Option<A>,
    ) -> Result<Option<A>> {
        let mut has_waited = false;
        loop {
            self.session.refresh(&self.transport);
            self.pump.flush(&mut self.transport, &mut self.session)?;
            self.collect_events();
            let (found, left) = (poll(self), deadline - self.transport.now());
            if found.is_some() || (has_waited && left.is_zero()) {
                return Ok(found);
            }
            self.pump.wait(&mut self.transport, &mut self.session, left)?;
            has_waited = true;
        }
    }

    fn collect_events(&mut self) {
        while let Some((_, update)) = self.session.subscriptions.poll_update() {
            match update {
                SubscriptionUpdate::Made(outcome) => self.subscribed = Some(outcome),
                SubscriptionUpdate::Missed(why) => self.events.push(Event::Missed(why)),
            }
        }
        while let Some(report) = self.session.poll_report() {
            self.events.push(Event::Report(report));
        }
    }
}
