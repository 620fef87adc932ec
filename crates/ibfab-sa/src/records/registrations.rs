//! Queries for what hosts have registered: MCMemberRecord, ServiceRecord and InformInfoRecord.

use ibfab_wire::sa::{InformInfoRecord, ServiceRecord};

use crate::answer::Answer;
use crate::query::{Context, QueryOutcome, Search};
use crate::registry::MemberQuery;
use crate::request::Request;

pub(crate) fn find_groups(
    context: Context<'_>,
    request: &Request<'_>,
    answer: &mut Answer,
) -> QueryOutcome {
    let query = MemberQuery::of(request)?;
    if let Some(mgid) = query.single_group() {
        context.registry.groups.get(mgid).inspect(|group| query.list(context.view, group, answer));
        return Ok(None);
    }
    Ok(Some(Search::new(0..1, move |Context { view, registry, .. }, _, answer| {
        query.list_all(view, &registry.groups, answer);
    })))
}

pub(crate) fn find_services(request: &Request<'_>) -> QueryOutcome {
    let (query, requester) = (request.query::<ServiceRecord>()?, *request.requester);
    Ok(Some(Search::new(0..1, move |Context { view, registry, .. }, _, answer| {
        registry.services.list(&query, &requester, view, answer);
    })))
}

pub(crate) fn find_subscriptions(request: &Request<'_>) -> QueryOutcome {
    let query = request.query::<InformInfoRecord>()?;
    let (requester, is_trusted) = (*request.requester, request.is_trusted);
    Ok(Some(Search::new(0..1, move |Context { view, registry, .. }, _, answer| {
        registry.subscriptions.list(&query, (&requester, is_trusted), view, answer);
    })))
}
