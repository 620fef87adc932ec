//! Dispatches each request by its method and attribute to the code that serves it.

use ibfab_wire::Attribute;
use ibfab_wire::mad::{Class, ClassPortInfo, MadHeader, Method, Status};
use ibfab_wire::sa::*;

use crate::answer::Answer;
use crate::event::Events;
use crate::paths::multi;
use crate::query::{Context, QueryOutcome};
use crate::records::{self, nodes, registrations, tables};
use crate::registry::{ChangeRequest, Registry};
use crate::request::{INVALID, Outcome, Refusal, Request, require};
use crate::view::View;
use crate::{Config, paths};

const UNSUPPORTED: Refusal = Refusal::Common(Status::UNSUPPORTED_ATTRIBUTE);

#[inline]
pub(crate) fn serve(
    (view, config): (&View, &Config),
    (registry, events): (&mut Registry, &mut Events),
    request: &Request<'_>,
    answer: &mut Answer,
) -> QueryOutcome {
    let header = request.message.header();
    let versions = (MadHeader::BASE_VERSION, Class::SubnetAdministration.version());
    let is_known = (header.base_version(), header.class_version()) == versions;
    require(is_known, Refusal::Common(Status::BAD_VERSION))?;

    match request.method() {
        Method::Get | Method::GetTable => find(Context { view, config, registry }, request, answer),
        Method::GetMulti if header.carries::<MultiPathRecord>() => {
            multi::find(Context { view, config, registry }, request)
        }
        Method::GetMulti => Err(UNSUPPORTED),
        Method::Set | Method::Delete => {
            change(registry, &mut ChangeRequest { view, config, request, events }, answer)
                .map(|()| None)
        }
        _ => Err(Refusal::Common(Status::UNSUPPORTED_METHOD)),
    }
}

#[inline]
fn find(context: Context<'_>, request: &Request<'_>, answer: &mut Answer) -> QueryOutcome {
    use records::of_ports;
    match request.message.header().attribute_id() {
        PathRecord::ID => paths::find(context, request, answer),
        NodeRecord::ID => of_ports(context, request, answer, NodeRecord::LID, nodes::node),
        PortInfoRecord::ID => nodes::find_ports(context, request, answer),
        LinkRecord::ID => nodes::find_links(context, request, answer),
        SwitchInfoRecord::ID => {
            of_ports(context, request, answer, SwitchInfoRecord::LID, nodes::switch)
        }
        SmInfoRecord::ID => nodes::find_managers(context, request, answer),
        LftRecord::ID => of_ports(context, request, answer, LftRecord::LID, tables::lft),
        MftRecord::ID => of_ports(context, request, answer, MftRecord::LID, tables::mft),
        GuidInfoRecord::ID => {
            of_ports(context, request, answer, GuidInfoRecord::LID, tables::guids)
        }
        PKeyTableRecord::ID => {
            require(request.is_trusted, INVALID)?;
            of_ports(context, request, answer, PKeyTableRecord::LID, tables::p_keys)
        }
        SlToVlRecord::ID => of_ports(context, request, answer, SlToVlRecord::LID, tables::sl2vl),
        VlArbitrationRecord::ID => {
            of_ports(context, request, answer, VlArbitrationRecord::LID, tables::vlarb)
        }
        McMemberRecord::ID => registrations::find_groups(context, request, answer),
        ServiceRecord::ID => registrations::find_services(request),
        InformInfoRecord::ID => registrations::find_subscriptions(request),
        ClassPortInfo::ID if request.method() == Method::Get => {
            answer.push(&class_port_info(context.config));
            Ok(None)
        }
        _ => Err(UNSUPPORTED),
    }
}

fn change(registry: &mut Registry, change: &mut ChangeRequest<'_>, answer: &mut Answer) -> Outcome {
    let request = change.request;
    match (request.message.header().attribute_id(), request.method()) {
        (McMemberRecord::ID, Method::Set) => answer.push(&registry.join(change)?),
        (McMemberRecord::ID, _) => answer.push(&registry.leave(change)?),
        (ServiceRecord::ID, Method::Set) => answer.push(&registry.register_service(change)?),
        (ServiceRecord::ID, _) => answer.push(&registry.withdraw_service(change)?),
        (GuidInfoRecord::ID, Method::Set) => answer.push(&registry.add_aliases(change)?),
        (GuidInfoRecord::ID, _) => answer.push(&registry.remove_aliases(change)?),
        (InformInfo::ID, Method::Set) => answer.push(&registry.subscriptions.set(change)?),
        _ => return Err(UNSUPPORTED),
    }
    Ok(())
}

fn class_port_info(config: &Config) -> ClassPortInfo {
    /// 4.096 µs × 2^16 is 268 ms.
    const RESPONSE_TIME: u8 = 16;
    const GENERAL_SERVICES_Q_KEY: u32 = 0x8001_0000;
    use SaCapabilities as Can;

    let mut can = Can::GET_SET_NOTICE
        | Can::MULTIPATH
        | Can::CAPABILITY_MASK_MATCH
        | Can::CAPABILITY_MASK2_MATCH
        | Can::MULTICAST_FDB_TOP
        | Can::ALIAS_GUIDS
        | Can::FULL_PORT_INFO_RECORD
        | Can::EXTENDED_SPEEDS
        | Can::MULTICAST_SERVICES
        | Can::SEND_ONLY_FULL_MEMBER
        | Can::LINK_WIDTH_2X
        | Can::LINK_SPEED_HDR
        | Can::LINK_SPEED_NDR;
    can.set(Can::MULTICAST, config.multicast.is_enabled);
    can.set(Can::QOS, config.qos.is_some());

    let mut info = ClassPortInfo::new(Class::SubnetAdministration);
    can.write_to(&mut info);
    *info
        .set_resp_time_value(RESPONSE_TIME)
        .set_redirect_qp(1)
        .set_redirect_q_key(GENERAL_SERVICES_Q_KEY)
        .set_trap_q_key(GENERAL_SERVICES_Q_KEY)
}
