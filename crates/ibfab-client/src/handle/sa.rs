//! A handle's queries to the SA.

use std::convert::identity;

use bytes::Bytes;
use ibfab_topo::Fabric;
use ibfab_wire::Gid;
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{
    JoinState, McMemberRecord, MultiPathRecord, PathRecord, Query, Record, SaMad,
};

use super::{Command, Handle};
use crate::error::Result;
use crate::table::single;
use crate::{Table, fabric, queries};

#[expect(clippy::missing_errors_doc, reason = "all fail alike, as `ClientError` describes")]
impl Handle {
    /// The local port's GID. Like every call here, it fails until the port has been Active.
    pub async fn gid(&self) -> Result<Gid> {
        let known = *self.0.shared.active_status();
        Ok(match known {
            Some(active_status) => active_status.gid,
            None => self.call(Command::ReadPort).await??.gid,
        })
    }

    /// The one record that `query` matches.
    pub async fn record<R: Record>(&self, query: Query<R>) -> Result<R> {
        single(&self.ask(query.request(Method::Get)).await?)
    }

    /// Every record that `query` matches.
    pub async fn records<R: Record>(&self, query: Query<R>) -> Result<Table<R>> {
        Ok(Table::parse(self.ask(query.request(Method::GetTable)).await?)?)
    }

    /// Registers a membership, a service or alias GUIDs, and returns the record as it now stands.
    pub async fn set_record<R: Record>(&self, query: Query<R>) -> Result<R> {
        single(&self.ask(query.request(Method::Set)).await?)
    }

    /// Takes back what [`set_record`](Self::set_record) registered.
    pub async fn delete_record<R: Record>(&self, query: Query<R>) -> Result<R> {
        single(&self.ask(query.request(Method::Delete)).await?)
    }

    /// The fabric that the master knows, with no SMP. See [`Client::fabric`](crate::Client::fabric).
    pub async fn fabric(&self) -> Result<Fabric> {
        let (origin, requests) = (self.gid().await?.guid(), fabric::requests().into());
        let answers = self.exchange_all(&self.0.sa_queue, requests, Command::AskSa, identity);
        fabric::assemble(answers.await?, origin)
    }

    /// The GIDs of the ports of every node with this description.
    pub async fn gids_of(&self, description: &str) -> Result<Vec<Gid>> {
        let nodes = self.records(queries::nodes_named(description)).await?;
        Ok(queries::gids_of(&nodes, self.gid().await?))
    }

    /// A path from the local port to `destination` that works both ways, as a connection needs.
    pub async fn path_to(&self, destination: Gid) -> Result<PathRecord> {
        self.record(queries::path(self.gid().await?, destination)).await
    }

    /// [`path_to`](Self::path_to) for many destinations, with many in flight. The outcomes are in
    /// the order given.
    pub fn paths_to<D: IntoIterator<Item = Gid>>(
        &self,
        destinations: D,
    ) -> impl Future<Output = Result<Vec<Result<PathRecord>>>> + Send + use<'_, D> {
        self.paths_to_all(destinations.into_iter().collect())
    }

    async fn paths_to_all(&self, destinations: Vec<Gid>) -> Result<Vec<Result<PathRecord>>> {
        let source = self.gid().await?;
        let command =
            |waiter, gid| Command::AskSa(waiter, queries::path(source, gid).request(Method::Get));
        let decode = |answer: Result<Bytes>| single(&answer?);
        Ok(self.exchange_all(&self.0.sa_queue, destinations, command, decode).await?)
    }

    /// Paths from any of `sources` to any of `destinations`, that meet the other components of `query`.
    pub async fn paths_between(
        &self,
        sources: &[Gid],
        destinations: &[Gid],
        query: Query<MultiPathRecord>,
    ) -> Result<Table<PathRecord>> {
        Ok(Table::parse(self.ask(queries::paths_between(sources, destinations, query)?).await?)?)
    }

    /// Joins a group that exists.
    pub async fn join(&self, group: Gid, state: JoinState) -> Result<McMemberRecord> {
        self.set_record(queries::membership(self.gid().await?, group, state)).await
    }

    /// Gives up `state` in a group.
    pub async fn leave(&self, group: Gid, state: JoinState) -> Result<McMemberRecord> {
        self.delete_record(queries::membership(self.gid().await?, group, state)).await
    }

    async fn ask(&self, request: SaMad) -> Result<Bytes> {
        self.gid().await?;
        let command = |waiter| Command::AskSa(waiter, request);
        self.exchange(&self.0.sa_queue, command).await?
    }
}
