//! NodeRecord, PortInfoRecord, SwitchInfoRecord, LinkRecord and SMInfoRecord.

use ibfab_wire::sa::{
    LinkRecord, NodeRecord, PortInfoRecord, Query, SmInfoRecord, SwitchInfoRecord,
};
use ibfab_wire::smp::{BaseSpeeds, NodeDescription, PortInfo};
use ibfab_wire::{LinkSpeed, MKey, SmKey};

use super::{places, visit};
use crate::answer::Answer;
use crate::query::{Context, QueryOutcome};
use crate::request::Request;
use crate::view::EndPort;

pub(crate) fn node(
    context: Context<'_>,
    port: &EndPort,
    query: &Query<NodeRecord>,
    answer: &mut Answer,
) {
    let device = context.view.device(port);
    let mut info = *device.info();
    info.set_port_guid(port.guid).set_local_port_num(port.place.port);
    let mut record = *NodeRecord::default().set_lid(port.lid).set_node_info(info);
    answer.offer(query, record.set_description(NodeDescription::new(device.description())));
}

pub(crate) fn switch(
    context: Context<'_>,
    port: &EndPort,
    query: &Query<SwitchInfoRecord>,
    answer: &mut Answer,
) {
    if let Some(&info) = context.view.device(port).switch_info() {
        answer.offer(query, SwitchInfoRecord::default().set_lid(port.lid).set_switch_info(info));
    }
}

pub(crate) fn find_ports(
    context: Context<'_>,
    request: &Request<'_>,
    answer: &mut Answer,
) -> QueryOutcome {
    use PortInfoRecord as Record;
    let mut query = request.query::<Record>()?;
    let lid = query.get(Record::LID);
    let options = query.get(Record::OPTIONS).unwrap_or(0);

    // With this modifier, a port may have more capabilities than the query names.
    let (mut least, mut least2) = Default::default();
    if request.message.header().modifier() & Record::MATCH_CAPABILITY_MASK != 0 {
        least = query.get(Record::CAPABILITY_MASK).unwrap_or_default();
        least2 = query.get(Record::CAPABILITY_MASK2).unwrap_or_default();
        query = query.without(Record::CAPABILITY_MASK | Record::CAPABILITY_MASK2);
    }
    let query = query.without(Record::LID);

    visit(context, request, answer, lid, move |context, port, answer| {
        let subnet = context.view.subnet();
        for place in places(context.view, port) {
            let Some(mut info) = subnet[place].info().copied() else { continue };
            if !info.capability_mask().contains(least) || !info.capability_mask2().contains(least2)
            {
                continue;
            }
            let knows_extended = options & Record::KNOWS_EXTENDED_SPEEDS != 0;
            if !knows_extended && subnet.capabilities(place).has_extended_speeds() {
                show_extended_speed_as_qdr(&mut info);
            }
            // The M_Key is cleared before the record is matched, or a query could be used to guess
            // it.
            info.set_m_key(MKey::ZERO);

            let mut record = *Record::default().set_lid(port.lid).set_port(place.port);
            answer.offer(&query, record.set_options(options).set_port_info(info));
        }
    })
}

/// A requester that reads only the base speeds should take a faster link for the fastest it knows.
fn show_extended_speed_as_qdr(info: &mut PortInfo) {
    if !info.link_speed_ext_active().is_empty() {
        let qdr = BaseSpeeds::only(LinkSpeed::Qdr);
        info.set_link_speed_supported(info.link_speed_supported() | qdr);
        info.set_link_speed_enabled(info.link_speed_enabled() | qdr);
        info.set_link_speed_active(info.link_speed_active() | qdr);
    }
}

pub(crate) fn find_links(
    context: Context<'_>,
    request: &Request<'_>,
    answer: &mut Answer,
) -> QueryOutcome {
    let (mut query, requester) = (request.query::<LinkRecord>()?, *request.requester);
    for end in [LinkRecord::SOURCE_LID, LinkRecord::DESTINATION_LID] {
        if let Some(port) = query.get(end).and_then(|lid| context.view.port_by_lid(lid)) {
            query = query.with(end, port.lid);
        }
    }
    let source = query.get(LinkRecord::SOURCE_LID);
    visit(context, request, answer, source, move |Context { view, .. }, port, answer| {
        for near in places(view, port) {
            let Some(far) = view.subnet()[near].peer() else { continue };
            if let Some(peer) = view.port_at(far).filter(|peer| view.can_see(&requester, peer)) {
                let mut link = LinkRecord::default();
                link.set_source_lid(port.lid).set_source_port(near.port);
                answer.offer(
                    &query,
                    link.set_destination_lid(peer.lid).set_destination_port(far.port),
                );
            }
        }
    })
}

pub(crate) fn find_managers(
    Context { view, registry, .. }: Context<'_>,
    request: &Request<'_>,
    answer: &mut Answer,
) -> QueryOutcome {
    let mut query = request.query::<SmInfoRecord>()?;
    if let Some(port) = query.get(SmInfoRecord::LID).and_then(|lid| view.port_by_lid(lid)) {
        query = query.with(SmInfoRecord::LID, port.lid);
    }
    for mut info in registry.managers.iter().copied() {
        let port = view.port_by_guid(info.guid());
        if let Some(port) = port.filter(|port| view.can_see(request.requester, port)) {
            info.set_sm_key(SmKey::ZERO);
            answer.offer(&query, SmInfoRecord::default().set_lid(port.lid).set_sm_info(info));
        }
    }
    Ok(None)
}
