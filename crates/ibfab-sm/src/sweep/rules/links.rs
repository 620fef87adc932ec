//! Writes the link parameters in PortInfo, and takes each port from Init through Armed to Active.

use std::ops::BitAnd;

use ibfab_scan::{Place, Register, Subnet};
use ibfab_wire::smp::{DataVls, ExtSpeeds, ExtendedPortInfo, PortInfo, PortState, VendorSpeeds};
use ibfab_wire::{Mtu, PortNum};

use super::{isolation, p_key_tables, vlarb};
use crate::cached::is_past_init;
use crate::sweep::batch::{RuleContext, SmpBatch};
use crate::{Setting, Source};

/// Sets what both ends of a link must agree on, and the limits of this end.
pub(crate) fn set_parameters(context: RuleContext<'_>, place: Place, info: &mut PortInfo) {
    let RuleContext { subnet, config, .. } = context;
    vlarb::set_high_limit(context, place, info);
    let Some(peer) = subnet[place].peer() else { return };
    let Some((mtu, vls)) = mtu_and_vls(context, place) else { return };
    let links = &config.links;
    info.set_neighbor_mtu(mtu)
        .set_operational_vls(vls)
        .set_local_phy_errors(links.physical_error_threshold)
        .set_overrun_errors(links.overrun_threshold);
    if subnet[place.device].is_switch() {
        let queue = if subnet[peer.device].is_switch() { links.to_switch } else { links.to_host };
        info.set_hoq_life(queue.head_of_queue_life).set_vl_stall_count(queue.stall_count);
        p_key_tables::set_enforcement(context, place, info);
    } else if subnet[place.device].info().node_type() == ibfab_wire::NodeType::Router {
        info.set_hoq_life(links.to_host.head_of_queue_life);
    }
    enable_rates(context, place, peer, info);
}

/// The NeighborMTU and OperationalVLs that a port's link is to run. A change of either restarts a
/// host's link, so a live link keeps the values that its ends agree on, unless an operator has
/// stated the number of VLs.
pub(crate) fn mtu_and_vls(context: RuleContext<'_>, place: Place) -> Option<(Mtu, DataVls)> {
    let RuleContext { subnet, policy, .. } = context;
    let peer = subnet[place].peer()?;
    let (near, far) = (subnet[place].info()?, subnet[peer].info()?);
    let is_up = is_past_init(subnet, place) && is_past_init(subnet, peer);

    let (mtu, vls) = (near.neighbor_mtu(), near.operational_vls());
    let keeps_mtu = is_up && mtu == far.neighbor_mtu() && mtu.bytes().is_some();
    let keeps_vls = is_up && vls == far.operational_vls() && vls.count().is_some();
    let (most_mtu, most_vls) = (near.common_mtu(far), near.common_vls(far));
    let vls =
        if keeps_vls && !policy.is_given(Setting::MaxVls) { vls } else { policy.links().max_vls };
    Some((if keeps_mtu { mtu.min(most_mtu) } else { most_mtu }, vls.min(most_vls)))
}

/// The widths or speeds to enable, of the `allowed` ones that the port supports. A port that has
/// been limited to fewer stays so, until the setting itself is changed.
fn rates_to_enable<R>(context: RuleContext<'_>, setting: Setting, enabled: R, allowed: R) -> R
where
    R: BitAnd<Output = R> + Copy + Default + PartialEq,
{
    let (none, policy) = (R::default(), context.policy);
    match policy.source(setting) {
        // That would leave the port nothing at all.
        _ if allowed == none => enabled,
        _ if policy.is_new(setting) => allowed,
        Source::Default => enabled,
        _ if enabled & allowed == none && enabled != none => allowed,
        _ => enabled & allowed,
    }
}

fn enable_rates(context: RuleContext<'_>, place: Place, peer: Place, info: &mut PortInfo) {
    let links = context.policy.links();
    let (enabled, allowed) =
        (info.link_width_enabled(), links.widths & info.link_width_supported());
    info.set_link_width_enabled(rates_to_enable(context, Setting::LinkWidths, enabled, allowed));
    let (enabled, allowed) =
        (info.link_speed_enabled(), links.speeds & info.link_speed_supported());
    info.set_link_speed_enabled(rates_to_enable(context, Setting::LinkSpeeds, enabled, allowed));

    let has_extended = |end| context.subnet.capabilities(end).has_extended_speeds();
    if links.extended_speeds != ExtSpeeds::NO_CHANGE && has_extended(place) && has_extended(peer) {
        let allowed = links.extended_speeds & info.link_speed_ext_supported();
        let enabled = info.link_speed_ext_enabled();
        info.set_link_speed_ext_enabled(match links.extended_speeds {
            speeds if speeds == ExtSpeeds::DISABLED || allowed.is_empty() => ExtSpeeds::empty(),
            _ => rates_to_enable(context, Setting::ExtendedSpeeds, enabled, allowed),
        });
    }
}

/// Enables or disables FDR10, which is in the vendor's ExtendedPortInfo. A scan reads that
/// attribute where a link runs at QDR. FDR10 is enabled on a link to a node that has just started,
/// unless the port's speed has been limited.
pub(crate) fn enable_fdr10(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    let (subnet, Some(is_wanted)) = (context.subnet, context.policy.links().fdr10) else { return };
    let is_fresh = |place: Place| {
        subnet[subnet.end_port(place)].info().is_some_and(|it| !it.master_sm_lid().is_unicast())
    };
    for (place, port) in subnet.ports() {
        let item = place.item(Register::VendorPortInfo);
        let Some(mut vendor) = subnet.attribute::<ExtendedPortInfo>(item) else { continue };
        let is_unlimited = port.info().is_some_and(|info| {
            info.link_speed_enabled() == info.link_speed_supported()
                && info.link_speed_ext_enabled() == info.link_speed_ext_supported()
        });
        let has_started = is_fresh(place) || port.peer().is_some_and(is_fresh);
        let is_due =
            !is_wanted || context.policy.is_new(Setting::Fdr10) || (has_started && is_unlimited);
        let speeds = if is_wanted { vendor.link_speed_supported() } else { VendorSpeeds::empty() };
        if is_due && speeds != vendor.link_speed_enabled() {
            batch.ensure(item, vendor.set_state_change_enable(1).set_link_speed_enabled(speeds));
        }
    }
}

fn switch_ports(subnet: &Subnet) -> impl Iterator<Item = Place> {
    subnet.switches().flat_map(|(id, _)| subnet.links_of(id)).map(|(near, _)| near)
}

/// Writes the parameters of the switch ports that are past Init, which need not wait for the
/// routes.
pub(crate) fn configure_live(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    let subnet = context.subnet;
    for (switch, _) in subnet.switches() {
        let ports = subnet.links_of(switch).map(|(near, _)| near);
        let live = ports.filter(|&place| subnet[place].state() > PortState::Init);
        batch.ensure_port_info_on_switch(live, |place, info| set_parameters(context, place, info));
    }
}

/// Writes OperationalVLs to the switch ports in Init. A port sets up the credits of its VLs in that
/// state, so the field gets a Set of its own. All other parameters travel with the Set that arms
/// the port.
pub(crate) fn set_operational_vls(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    for place in
        switch_ports(context.subnet).filter(|&it| context.subnet[it].state() == PortState::Init)
    {
        batch.ensure_port_info(place, |info| {
            let mut wanted = *info;
            set_parameters(context, place, &mut wanted);
            if wanted.operational_vls() != info.operational_vls() {
                *info = wanted;
            }
        });
    }
}

/// Takes links down. Each trains again, and then waits in Init.
pub(crate) fn restart(places: &[Place], subnet: &Subnet, batch: &mut SmpBatch<'_>) {
    for &place in places {
        batch.ensure_port_info(place, |info| _ = info.set_state(PortState::Down));
        for end in subnet[place].peer().into_iter().chain([place]) {
            batch.read(end.item(Register::PortInfo));
        }
    }
}

/// The ports that an SM brings to Active: those with a link, and the enhanced port 0 of a switch,
/// which is Down while nothing runs behind it.
pub(crate) fn ports_to_activate(subnet: &Subnet) -> impl Iterator<Item = Place> {
    let is_enhanced = |place: Place| {
        place.port == PortNum::MANAGEMENT
            && subnet[place.device].switch_info().is_some_and(|switch| switch.enhanced_port0())
            && subnet[place].state().has_link()
    };
    let ports =
        subnet.ports().filter(move |&(place, port)| port.peer().is_some() || is_enhanced(place));
    ports.map(|(place, _)| place)
}

pub(crate) fn are_all_active(subnet: &Subnet) -> bool {
    subnet.ports().all(|(_, port)| port.peer().is_none() || port.state() == PortState::Active)
}

/// The links between switches, if routes are about to move onto them. They come up first, so that
/// no packet is sent down a link that cannot carry it yet.
fn trunks(context: RuleContext<'_>) -> impl Iterator<Item = Place> {
    let subnet = context.subnet;
    let leads_to_switch =
        |place: &Place| subnet[*place].peer().is_some_and(|it| subnet[it.device].is_switch());
    let is_rerouting = !context.plan.stages.is_empty();
    is_rerouting.then(|| switch_ports(subnet).filter(leads_to_switch)).into_iter().flatten()
}

pub(crate) fn arm_trunks(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    arm(context, trunks(context), batch);
}

pub(crate) fn activate_trunks(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    activate(context, trunks(context), batch);
}

pub(crate) fn arm_all(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    arm(context, ports_to_activate(context.subnet), batch);
}

pub(crate) fn activate_all(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    activate(context, ports_to_activate(context.subnet), batch);
}

fn arm(context: RuleContext<'_>, places: impl Iterator<Item = Place>, batch: &mut SmpBatch<'_>) {
    for place in places.filter(|&place| context.subnet[place].state() == PortState::Init) {
        batch.ensure_port_info(place, |info| {
            set_parameters(context, place, info.set_state(PortState::Armed))
        });
    }
}

/// A port may go Active only once the other end is at least Armed, and a host's link only once the
/// partitions are in force on it.
fn activate(
    context: RuleContext<'_>,
    places: impl Iterator<Item = Place>,
    batch: &mut SmpBatch<'_>,
) {
    let subnet = context.subnet;
    for place in places.filter(|&place| subnet[place].state() == PortState::Armed) {
        if subnet[place].peer().is_none_or(|peer| subnet[peer].state() >= PortState::Armed)
            && isolation::may_carry_traffic(context, place)
        {
            batch.ensure_port_info(place, |info| _ = info.set_state(PortState::Active));
        }
    }
}
