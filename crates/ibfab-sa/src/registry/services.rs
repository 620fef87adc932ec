//! The services that hosts advertise (ServiceRecord), each for as long as its lease lasts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_wire::sa::{Query, ServiceKey, ServiceRecord};
use ibfab_wire::{Gid, Guid, PKey};

use super::port_counts::PortCounts;
use super::{ChangeRequest, Registry};
use crate::answer::Answer;
use crate::request::{DENIED, INVALID, NO_RECORDS, Outcome, require};
use crate::view::{EndPort, View};

/// What tells one service from another.
type Identity = (u64, Gid, PKey);

fn identity(record: &ServiceRecord) -> Identity {
    (record.id(), record.gid(), record.p_key())
}

#[derive(Debug)]
struct Service {
    record: ServiceRecord,
    /// The port that registered it.
    owner: Guid,
    expiry: Option<Instant>,
}

#[derive(Debug, Default)]
pub(crate) struct Services {
    all: BTreeMap<Identity, Service>,
    expiries: BTreeSet<(Instant, Identity)>,
    counts: PortCounts,
}

impl Services {
    pub(crate) fn next_expiry(&self) -> Option<Instant> {
        self.expiries.first().map(|&(expiry, _)| expiry)
    }

    pub(crate) fn expire(&mut self, now: Instant) {
        while let Some(&(_, identity)) = self.expiries.first().filter(|(expiry, _)| *expiry <= now)
        {
            self.remove(identity);
        }
    }

    /// Adds the services that `query` asks for and that `requester` may see to `answer`.
    pub(crate) fn list(
        &self,
        query: &Query<ServiceRecord>,
        requester: &EndPort,
        view: &View,
        answer: &mut Answer,
    ) {
        let query = query.without(ServiceRecord::LEASE);
        let id = query.get(ServiceRecord::SERVICE_ID);
        let first = (id.unwrap_or(0), Gid::ZERO, PKey::INVALID);
        let last = (id.unwrap_or(u64::MAX), Gid::new(u128::MAX), PKey::DEFAULT);
        for (_, Service { record, owner, .. }) in self.all.range(first..=last) {
            let is_visible = match record.p_key().is_valid() {
                true => view.keys(requester).has(record.p_key()),
                false => {
                    view.port_by_guid(*owner).is_some_and(|port| view.can_see(requester, port))
                }
            };
            if is_visible && query.matches(record) {
                answer.push(&without_key(*record));
            }
        }
    }

    fn insert(&mut self, service: Service) {
        let identity = identity(&service.record);
        self.remove(identity);
        self.counts.add(service.owner);
        self.expiries.extend(service.expiry.map(|expiry| (expiry, identity)));
        self.all.insert(identity, service);
    }

    fn remove(&mut self, identity: Identity) -> Option<ServiceRecord> {
        let service = self.all.remove(&identity)?;
        self.counts.remove(service.owner);
        if let Some(expiry) = service.expiry {
            self.expiries.remove(&(expiry, identity));
        }
        Some(service.record)
    }
}

/// A record as requesters are shown it.
fn without_key(mut record: ServiceRecord) -> ServiceRecord {
    *record.set_key(ServiceKey::ZERO)
}

impl Registry {
    pub(crate) fn register_service(
        &mut self,
        change: &mut ChangeRequest<'_>,
    ) -> Outcome<ServiceRecord> {
        let query = self.checked_service(change)?;
        require(query.mask().contains(ServiceRecord::SERVICE_ID | ServiceRecord::GID), INVALID)?;
        let (mut record, owner) = (*query.record(), change.request.requester.guid);
        if self.services.all.get(&identity(&record)).is_none_or(|known| known.owner != owner) {
            let allowed = change.config.quotas.services_per_port;
            change.require_room(self.services.counts.of(owner), allowed, "services")?;
        }

        let lease = query.get(ServiceRecord::LEASE).unwrap_or(ServiceRecord::ENDLESS_LEASE);
        let expiry = change.request.now + Duration::from_secs(lease.into());
        let expiry = (lease != ServiceRecord::ENDLESS_LEASE).then_some(expiry);
        self.services.insert(Service { record: *record.set_lease(lease), owner, expiry });
        let p_key = query.get(ServiceRecord::P_KEY).unwrap_or(PKey::DEFAULT);
        Ok(without_key(*record.set_p_key(p_key)))
    }

    pub(crate) fn withdraw_service(
        &mut self,
        change: &ChangeRequest<'_>,
    ) -> Outcome<ServiceRecord> {
        let query = self.checked_service(change)?;
        self.services.remove(identity(query.record())).map(without_key).ok_or(NO_RECORDS)
    }

    /// The request's query, if the requester may make it.
    fn checked_service(&self, change: &ChangeRequest<'_>) -> Outcome<Query<ServiceRecord>> {
        let ChangeRequest { view, request, .. } = change;
        let query = request.query::<ServiceRecord>()?;
        let record = query.record();
        // Some programs leave the prefix zero, so it does not count.
        let provider = self.aliases.port_with(view, view.gid(record.gid().guid()));

        // The P_Key is part of the identity, so it counts even if the mask does not name it.
        if query.get(ServiceRecord::P_KEY).is_some() || record.p_key().is_valid() {
            let is_member = |port| view.keys(port).has(record.p_key());
            let provider_is_member = record.gid().is_multicast() || provider.is_some_and(is_member);
            require(is_member(request.requester) && provider_is_member, INVALID)?;
        }
        if let Some(known) = self.services.all.get(&identity(record)) {
            let owners = [Some(known.owner), provider.map(|port| port.guid)];
            let has_key = record.key() != ServiceKey::ZERO && record.key() == known.record.key();
            let is_owner = owners.contains(&Some(request.requester.guid));
            require(is_owner || has_key || request.is_trusted, DENIED)?;
        }
        Ok(query)
    }
}
