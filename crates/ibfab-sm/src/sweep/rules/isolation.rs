//! Makes sure that no link carries traffic that the partitions forbid. If a P_Key table cannot be
//! corrected, its link is kept from going Active, or is taken down.

use ibfab_policy::{Partitions, PortKeys};
use ibfab_scan::Place;
use ibfab_wire::NodeType;
use ibfab_wire::smp::PortState;

use super::p_key_tables::{checks, is_enforcing_port};
use crate::Setting;
use crate::cached::{cached_p_keys, enforces, is_past_init};
use crate::silent_nodes::{Host, SilentNode};
use crate::sweep::batch::{RuleContext, SmpBatch};

/// Whether a port's table has no key beyond these. `None` if the table is not known.
fn is_within(context: RuleContext<'_>, table: Place, keys: &PortKeys) -> Option<bool> {
    cached_p_keys(context.subnet, table).map(|held| held.into_iter().all(|key| keys.cover(key)))
}

/// Whether a host can use only its own P_Keys. The table of its switch port counts if that port is
/// to enforce partitions. Its own table counts unless the switch port enforces them in both
/// directions. `None` if a table that counts has not been read.
fn is_confined(context: RuleContext<'_>, host: Place) -> Option<bool> {
    let subnet = context.subnet;
    let keys = context.policy.partitions().keys_of(subnet, host);
    let switch_port =
        subnet[host].peer().filter(|&switch_port| is_enforcing_port(context, switch_port));
    let checks_all = switch_port
        .and_then(|switch_port| subnet[switch_port].info())
        .is_some_and(|info| info.enforces_inbound() && info.enforces_outbound());
    let tables = switch_port.into_iter().chain((!checks_all).then_some(host));
    let verdicts: Vec<_> = tables.map(|table| is_within(context, table, &keys)).collect();
    if verdicts.contains(&Some(false)) { Some(false) } else { verdicts.into_iter().min()? }
}

/// Reads the P_Key table behind each Armed link once more, because the node may have restarted
/// since it was given its keys. A node that restarts after it is armed cannot go Active, so this is
/// the last moment that needs a check.
pub(crate) fn confirm_keys(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    let subnet = context.subnet;
    if batch.is_first_round() && !context.is_dry_run && !context.policy.partitions().is_open() {
        let armed = subnet.end_ports().filter(|(_, port)| port.state() == PortState::Armed);
        for (host, port) in armed {
            let table = port
                .peer()
                .filter(|&switch_port| is_enforcing_port(context, switch_port))
                .unwrap_or(host);
            subnet.p_key_blocks(table).take(1).for_each(|block| batch.read(block));
        }
    }
}

/// Whether the link of this port may go Active.
pub(crate) fn may_carry_traffic(context: RuleContext<'_>, place: Place) -> bool {
    let subnet = context.subnet;
    let ends = [place].into_iter().chain(subnet[place].peer());
    let mut hosts = ends.filter(|end| !subnet[end.device].is_switch());
    context.policy.partitions().is_open()
        || hosts.all(|host| is_confined(context, host) == Some(true))
}

/// The ports whose live links lead, or may lead, to more P_Keys than the partitions allow.
pub(crate) fn exposed(context: RuleContext<'_>) -> Vec<Place> {
    let RuleContext { subnet, policy, .. } = context;
    if policy.partitions().is_open() && policy.replaced_partitions().all(Partitions::is_open) {
        return Vec::new();
    }
    let hosts = subnet.end_ports().filter(|&(place, _)| Some(place) != subnet.local());
    let unconfined = hosts.filter_map(|(host, port)| {
        port.peer()
            .filter(|&peer| is_past_init(subnet, peer) && is_confined(context, host) == Some(false))
    });
    let silent = context.silent.ports(subnet).filter(|&(port, node)| {
        is_past_init(subnet, port)
            && match node {
                Some(node) => {
                    node.hosts().iter().any(|host| has_lost_keys(context, host))
                        || matches!(node, SilentNode::Host(host) if admits_too_much(context, port, host))
                }
                None => may_hide_lost_keys(context, port),
            }
    });
    unconfined.chain(silent.map(|(port, _)| port)).collect()
}

/// Whether the new partitions take a key from a host, which cannot be told so.
fn has_lost_keys(context: RuleContext<'_>, host: &Host) -> bool {
    let keys = |partitions: &Partitions| partitions.keys(host.guid, host.node_type, false);
    let left = keys(context.policy.partitions());
    context.subnet.port_by_guid(host.guid).is_none()
        && context
            .policy
            .replaced_partitions()
            .any(|old| keys(old).iter().any(|it| !left.cover(it)))
}

/// Whether a silent host's switch port still lets through what it should not.
fn admits_too_much(context: RuleContext<'_>, switch_port: Place, host: &Host) -> bool {
    let keys = context.policy.partitions().keys(host.guid, host.node_type, false);
    enforces(context.subnet, switch_port) && is_within(context, switch_port, &keys) == Some(false)
}

/// Whether the link to an unknown node must be taken down. It stays up only if the partitions have
/// not just changed, and its switch port's table is one that some absent port would have.
fn may_hide_lost_keys(context: RuleContext<'_>, port: Place) -> bool {
    let RuleContext { subnet, policy, saved, .. } = context;
    let partitions = policy.partitions();
    if policy.is_new(Setting::Partitions) {
        return !partitions.is_open();
    }
    let known = saved.lids.iter().map(|(guid, _)| guid).chain(partitions.listed_ports());
    let absent = known.filter(|&guid| subnet.port_by_guid(guid).is_none());
    let mut candidates = absent.chain([ibfab_wire::Guid::ZERO]);
    let fits =
        |guid| is_within(context, port, &partitions.keys(guid, NodeType::Ca, false)) != Some(false);
    policy.is_given(Setting::Partitions) && enforces(subnet, port) && !candidates.any(fits)
}

/// The live switch ports that should enforce partitions on their hosts, and do not.
pub(crate) fn unenforced(context: RuleContext<'_>) -> impl Iterator<Item = Place> {
    let (subnet, policy) = (context.subnet, context.policy);
    let is_wanted = policy.enforcement().directions(policy.partitions()) != (false, false);
    let switch_ports =
        subnet.end_ports().take_while(move |_| is_wanted).filter_map(|(_, host)| host.peer());
    switch_ports.filter(move |&switch_port| {
        let (inbound, outbound) = checks(context, switch_port);
        let lacks = |it: &ibfab_wire::smp::PortInfo| {
            (inbound && !it.enforces_inbound()) || (outbound && !it.enforces_outbound())
        };
        is_past_init(subnet, switch_port) && subnet[switch_port].info().is_some_and(lacks)
    })
}
