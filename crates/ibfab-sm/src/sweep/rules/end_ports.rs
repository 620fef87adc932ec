//! Writes the PortInfo of end ports (HCA ports, router ports and port 0 of each switch): LID, LMC,
//! subnet prefix, M_Key, MasterSMLID and ClientReregister.

use ibfab_scan::{Place, Register, Scanner};
use ibfab_wire::smp::{CapabilityMask, PortInfo, PortState};
use ibfab_wire::{Guid, Lid, Sl};

use super::{links, vlarb};
use crate::m_keys::m_key_for;
use crate::sweep::batch::{RuleContext, SmpBatch};

/// Reads the PortInfo of the end ports with the chosen GUIDs again.
pub(crate) fn reread_end_ports(scanner: &mut Scanner, is_chosen: impl Fn(Guid) -> bool) {
    let ports = scanner.subnet().end_ports().filter(|(_, port)| is_chosen(port.guid()));
    for place in ports.map(|(place, _)| place).collect::<Vec<_>>() {
        scanner.read(place.item(Register::PortInfo));
    }
}

/// After a takeover, sets MasterSMLID on every port before anything else is done, so that traps and
/// SA queries reach this SM while it reads the subnet. No LID changes.
pub(crate) fn claim(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    let lid_of = |place: Place| {
        context.subnet[place].info().map(PortInfo::lid).filter(|lid| lid.is_unicast())
    };
    let Some(own_lid) = context.subnet.local().and_then(lid_of) else { return };
    // The last master's own port may not have been read again, and a Set would put old values back.
    let is_last_master = |place: Place| {
        let points_at_itself = |info: &PortInfo| info.master_sm_lid() == info.lid();
        context.subnet[place].info().is_some_and(points_at_itself) && lid_of(place) != Some(own_lid)
    };
    let ports = context.subnet.end_ports().map(|(place, _)| place);
    for place in ports.filter(|&place| lid_of(place).is_some() && !is_last_master(place)) {
        batch.ensure_port_info(place, |info| point_at_manager(context, place, own_lid, info));
    }
}

/// The SM's own LID comes first, since every other port is about to be pointed at it.
pub(crate) fn address_own(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    address(context, context.subnet.local().into_iter(), batch);
}

/// Gives every end port its addresses and its M_Key.
pub(crate) fn address_all(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    address(context, context.subnet.end_ports().map(|(place, _)| place), batch);
}

/// Writes the end ports again after routing, if that is needed. Routes on several VLs decide each
/// port's MasterSMSL. And once the SA knows of new addresses, every host must be sent
/// ClientReregister.
pub(crate) fn follow_routes(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    let must_all_register = context.plan.takes_registrations && context.plan.registered.is_empty();
    if context.config.routing.vls() > 1 || must_all_register {
        address_all(context, batch);
    }
}

fn address(
    context: RuleContext<'_>,
    places: impl Iterator<Item = Place>,
    batch: &mut SmpBatch<'_>,
) {
    let RuleContext { subnet, config, plan, .. } = context;
    let planned = |place: Place| plan.fabric.as_ref()?.port_by_guid(subnet[place].guid());
    let Some(own_lid) = subnet.local().and_then(planned).and_then(|port| port.lid()) else {
        return;
    };
    for (place, port) in places.filter_map(|place| Some((place, planned(place)?))) {
        batch.ensure_port_info(place, |info| {
            info.set_gid_prefix(config.addressing.prefix)
                .set_lid(port.reported_lid())
                .set_lmc(port.lmc())
                .set_subnet_timeout(config.addressing.subnet_timeout);
            point_at_manager(context, place, own_lid, info);
            if let Some(sl) = sl_to_manager(context, place, own_lid) {
                info.set_master_sm_sl(sl);
            }
            protect(context, place, info);
            if !subnet[place.device].is_switch() {
                links::set_parameters(context, place, info);
            } else if port.node().has_enhanced_port0() {
                info.set_neighbor_mtu(info.mtu_cap())
                    .set_local_phy_errors(config.links.physical_error_threshold)
                    .set_overrun_errors(config.links.overrun_threshold);
                vlarb::set_high_limit(context, place, info);
            }
        });
    }
}

/// Sets MasterSMLID and, for a host that has not registered with this SM, ClientReregister. A
/// host's multicast groups and subscriptions live in the SA of its master, so it must make them
/// again with a new one.
fn point_at_manager(context: RuleContext<'_>, place: Place, own_lid: Lid, info: &mut PortInfo) {
    let port = &context.subnet[place];
    let is_unknown_here = info.master_sm_lid() != own_lid
        || (context.plan.takes_registrations
            && context.plan.registered.get(&place) != Some(&port.epoch()));
    let can_reregister = info.capability_mask().contains(CapabilityMask::CLIENT_REREGISTRATION);
    // On several VLs no path has an SL until the routes are known.
    let plan = context.plan;
    let can_answer = context.config.routing.vls() == 1
        || plan.answers_paths
        || !plan.takes_registrations
        || port.state() < PortState::Active;
    info.set_master_sm_lid(own_lid).set_client_reregister(
        is_unknown_here
            && can_answer
            && can_reregister
            && context.config.addressing.reregisters_clients,
    );
}

/// The MasterSMSL of a port. `None` while the routes that decide it are still to come.
fn sl_to_manager(context: RuleContext<'_>, place: Place, own_lid: Lid) -> Option<Sl> {
    let RuleContext { subnet, config, plan, .. } = context;
    if config.routing.vls() == 1 {
        return Some(config.addressing.sm_sl);
    }
    let routed = plan.routed.as_ref()?;
    if routed.routes.vls() == 1 {
        return Some(config.addressing.sm_sl);
    }
    let switch = if subnet[place.device].is_switch() { place } else { subnet[place].peer()? };
    Some(routed.routes.sl(routed.row_of(subnet[switch.device].guid())?, own_lid))
}

/// A key is set only once it is safely on disk, or a crash could lock every SM out.
fn protect(context: RuleContext<'_>, place: Place, info: &mut PortInfo) {
    let (protection, port) = (context.policy.protection(), &context.subnet[place]);
    let m_key = m_key_for(port, context.policy);
    if m_key == port.m_key() || context.saved.keys.allows(port.guid(), m_key) {
        info.set_m_key(m_key)
            .set_m_key_protect_bits(protection.level)
            .set_m_key_lease_period(protection.lease_period());
    }
}
