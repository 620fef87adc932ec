//! Queries for every record other than PathRecord and MultiPathRecord.

pub(crate) mod nodes;
pub(crate) mod registrations;
pub(crate) mod tables;

use ibfab_scan::Place;
use ibfab_wire::Lid;
use ibfab_wire::sa::{Component, Query, Record};

use crate::answer::Answer;
use crate::query::{Context, QueryOutcome, Search};
use crate::request::Request;
use crate::view::{EndPort, View};

/// Offers the records that one end port gives rise to.
type Lister<R> = fn(Context<'_>, &EndPort, &Query<R>, &mut Answer);

/// Answers a query for records that belong to the end port with a LID.
pub(crate) fn of_ports<R: Record>(
    context: Context<'_>,
    request: &Request<'_>,
    answer: &mut Answer,
    lid: Component<R, Lid>,
    list: Lister<R>,
) -> QueryOutcome {
    let query = request.query::<R>()?;
    let (lid, query) = (query.get(lid), query.without(lid));
    visit(context, request, answer, lid, move |context, port, answer| {
        list(context, port, &query, answer);
    })
}

/// Lists the port with `lid` at once, or else every port in due course, as far as the requester
/// may see them. Any of a port's LIDs finds it.
fn visit(
    context: Context<'_>,
    request: &Request<'_>,
    answer: &mut Answer,
    lid: Option<Lid>,
    list: impl Fn(Context<'_>, &EndPort, &mut Answer) + Send + Sync + 'static,
) -> QueryOutcome {
    let requester = *request.requester;
    let list_if_visible = move |context: Context<'_>, port: &EndPort, answer: &mut Answer| {
        if context.view.can_see(&requester, port) {
            list(context, port, answer);
        }
    };
    let Some(lid) = lid else {
        return Ok(Some(Search::new(
            0..context.view.ports().len(),
            move |context, index, answer| {
                list_if_visible(context, &context.view.ports()[index], answer);
            },
        )));
    };
    if let Some(port) = context.view.port_by_lid(lid) {
        list_if_visible(context, port, answer);
    }
    Ok(None)
}

/// The ports whose records have the LID of an end port: the port itself, or all the ports of its
/// switch.
fn places(view: &View, port: &EndPort) -> impl Iterator<Item = Place> + Clone {
    let (device, own) = (view.device(port), port.place);
    let all = device.ports().map(move |(number, _)| own.device.port(number));
    all.filter(move |&place| device.is_switch() || place == own)
}
