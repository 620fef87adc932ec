//! One request to the SA, its sender, and the statuses with which it can be refused.

use ibfab_mad::{Address, Instant};
use ibfab_wire::FieldType;
use ibfab_wire::mad::{Method, Status};
use ibfab_wire::sa::{Component, Limit, Query, Record, SaMessage, SaStatus, Selector};

use crate::view::EndPort;

/// A request from a known port.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    pub(crate) message: SaMessage<'a>,
    pub(crate) from: Address,
    pub(crate) requester: &'a EndPort,
    pub(crate) is_trusted: bool,
    pub(crate) now: Instant,
}

impl Request<'_> {
    #[inline]
    pub(crate) fn method(&self) -> Method {
        self.message.header().method()
    }

    #[inline]
    pub(crate) fn query<R: Record>(&self) -> Outcome<Query<R>> {
        self.message.query().or(Err(INVALID))
    }
}

/// Why a request is not carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// It is answered with a status that every class has.
    Common(Status),
    /// It is answered with a status of the SA class.
    Sa(SaStatus),
    /// It is not answered. Hosts repeat a request then, while they give up after any status.
    Silence,
}

pub(crate) type Outcome<T = ()> = Result<T, Refusal>;

pub(crate) const INVALID: Refusal = Refusal::Sa(SaStatus::InvalidRequest);
pub(crate) const INVALID_GID: Refusal = Refusal::Sa(SaStatus::InvalidGid);
pub(crate) const INSUFFICIENT: Refusal = Refusal::Sa(SaStatus::InsufficientComponents);
pub(crate) const NO_RECORDS: Refusal = Refusal::Sa(SaStatus::NoRecords);
pub(crate) const NO_RESOURCES: Refusal = Refusal::Sa(SaStatus::NoResources);
pub(crate) const DENIED: Refusal = Refusal::Sa(SaStatus::Denied);

/// Goes on only if `condition` holds.
#[inline]
pub(crate) fn require(condition: bool, otherwise: Refusal) -> Outcome {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// What a query demands of an MTU, a rate or a lifetime. As with OpenSM, which hosts are tested
/// against, a value without its selector demands nothing.
#[inline]
pub(crate) fn demand<R: Record, T: FieldType>(
    query: &Query<R>,
    selector: Component<R, Selector>,
    value: Component<R, T>,
) -> Option<Limit<T>> {
    let selector = query.get(selector).filter(|&selector| selector != Selector::Best)?;
    Some(Limit { selector, value: query.get(value)? })
}
