//! The end of a sweep: checks by the nodes' own answers that every port is Active, addressed and
//! routed, and makes the report.

use ibfab_mad::Instant;
use ibfab_scan::{Place, Subnet};
use ibfab_topo::{Fabric, PortLabel};
use ibfab_wire::smp::PortState;

use super::batch::RuleContext;
use super::rules::{isolation, links, p_key_tables};
use super::{Sweep, Sweeper, lid_assignment};
use crate::holds::is_idle;
use crate::m_keys::m_key_for;
use crate::shared_state::SharedState;
use crate::{Event, Setting, SmpCounts, SweepError, SweepReport, Warning};

impl Sweeper {
    pub(super) fn finish(&mut self, sweep: Sweep, now: Instant, shared: &mut SharedState) {
        self.sa.release_join_responses();
        self.update_sa(now, shared);
        let is_whole = !sweep.is_for_registrations();
        let mut report = SweepReport { elapsed: now - sweep.started, ..sweep.report };
        let (smps, before) = (shared.smps(), sweep.smps_at_start);
        report.smps = SmpCounts {
            gets: smps.gets - before.gets,
            sets: smps.sets - before.sets,
            lft_sets: smps.lft_sets - before.lft_sets,
            retries: smps.retries - before.retries,
        };
        self.inspect(&mut report, shared);

        let is_new = |problem: &&ibfab_scan::Problem| !self.last.problems.contains(problem);
        let problems = report.problems.iter().filter(is_new).cloned().map(Warning::Problem);
        // A drain is warned of as it is refused.
        let is_news = |it: &&Warning| {
            !self.last.unmet.contains(it) && !matches!(it, Warning::DrainRefused { .. })
        };
        let unmet = report.unmet.iter().filter(is_news).cloned();
        let warnings = problems.chain(self.writer.ignored.warnings()).chain(sweep.unwritten);
        shared.events.extend(warnings.chain(unmet).map(Event::Warning));
        let was_up = shared.last_report.as_ref().is_none_or(SweepReport::is_up);
        if sweep.is_always_reported
            || report.smps.sets > 0
            || report.routing.is_some()
            || !(report.is_up() && was_up)
        {
            shared.events.push_back(Event::Swept(Box::new(report.clone())));
        }

        if is_whole && report.error.is_none() {
            shared.update_policy(|record, _| record.mark_in_force(&settings_not_in_force(&report)));
            shared.save_policy();
            self.last.generation = Some(report.generation);
        }
        self.last.problems.clone_from(&report.problems);
        self.last.unmet.clone_from(&report.unmet);
        self.last.revision = Some(shared.subnet().revision());
        self.last.count += 1;
        self.last.has_moved_routes = report.smps.lft_sets > 0 || report.routing.is_some();
        shared.last_report = Some(report);
    }

    fn inspect(&self, report: &mut SweepReport, shared: &SharedState) {
        let (subnet, context) = (shared.subnet(), RuleContext::new(shared, &self.plan));
        report.switches = subnet.switches().count();
        report.hosts = subnet.devices().count() - report.switches;
        report.cables = subnet.ports().filter(|(_, port)| port.peer().is_some()).count() / 2;
        report.problems = subnet.problems().collect();
        report.inactive = inactive(context);
        report.silent = shared.silent.hosts(subnet);
        report.lost_routes = self.plan.routed.as_ref().map_or(0, |routed| routed.lost);
        if let (None, Some(fabric)) = (&report.error, &self.plan.fabric) {
            report.misaddressed = misaddressed(subnet, fabric, shared.policy.addressing().prefix);
            report.unmet = unmet_on_ports(context);
            report.unmet.extend(self.sa.refused_groups(&shared.policy));
            for (drain, reason) in shared.holds.refused().map(|(it, why)| (it.clone(), why.clone()))
            {
                match is_idle(&drain, fabric, &shared.config.node_names) {
                    true => report.idle_drains.push(drain),
                    false => report.unmet.push(Warning::DrainRefused { drain, reason }),
                }
            }
        }
        if report.error.is_none() && is_isolated(subnet) {
            report.error = Some(SweepError::Isolated);
        }
    }
}

/// Whether another sweep may do better even though nothing has changed.
pub(super) fn is_worth_retrying(report: &SweepReport) -> bool {
    !report.is_finished() || report.unmet.iter().any(|it| matches!(it, Warning::NotInForce { .. }))
}

/// The settings whose earlier values some ports may still hold.
fn settings_not_in_force(report: &SweepReport) -> Vec<Setting> {
    let unmet = report.unmet.iter().filter_map(|warning| match warning {
        Warning::NotInForce { setting, .. } => Some(*setting),
        _ => None,
    });
    unmet.chain((report.unwritten > 0).then_some(Setting::Partitions)).collect()
}

/// Warnings for the ports that lack their P_Keys, partition enforcement or M_Key. A device that
/// ignores these Sets is not excused.
fn unmet_on_ports(context: RuleContext<'_>) -> Vec<Warning> {
    let RuleContext { subnet, policy, .. } = context;
    let (mut keys, mut levels) = (Vec::new(), Vec::new());
    for (place, port) in subnet.end_ports() {
        let level = port.info().map(|info| info.m_key_protect_bits());
        if port.m_key() != m_key_for(port, policy) {
            keys.push(place);
        } else if !port.m_key().is_zero() && level != Some(policy.protection().level) {
            levels.push(place);
        }
    }
    let lacking: [(_, Vec<Place>); 4] = [
        (Setting::Partitions, isolation::exposed(context)),
        (Setting::Enforcement, isolation::unenforced(context).collect()),
        (Setting::MKey, keys),
        (Setting::MKeyLevel, levels),
    ];
    let warnings = lacking.into_iter().filter_map(|(setting, ports)| {
        Some(Warning::NotInForce {
            setting,
            ports: ports.len(),
            example: subnet.name(*ports.first()?),
        })
    });
    warnings.chain(p_key_tables::overflow(context)).collect()
}

/// A switch on its own is a subnet, but an HCA is not.
fn is_isolated(subnet: &Subnet) -> bool {
    subnet.local().is_some_and(|local| {
        subnet.links_of(local.device).next().is_none()
            && subnet[local.device].switch_info().is_none()
    })
}

fn inactive(RuleContext { subnet, silent, .. }: RuleContext<'_>) -> Vec<PortLabel> {
    let ports =
        links::ports_to_activate(subnet).filter(|&place| subnet[place].state() < PortState::Active);
    let left_out =
        lid_assignment::closed_ports(subnet).chain(silent.facing_duplicate_guids(subnet));
    ports.chain(left_out).map(|place| subnet.name(place)).collect()
}

/// The plan's LIDs are unique, and so are the GUIDs of a scan. So ports that have their planned
/// LID and the subnet's prefix have unique LIDs and GIDs.
fn misaddressed(subnet: &Subnet, fabric: &Fabric, prefix: ibfab_wire::GidPrefix) -> Vec<PortLabel> {
    let ports = subnet.end_ports().filter(|(_, port)| {
        let planned =
            fabric.port_by_guid(port.guid()).map(|it| (it.reported_lid(), it.lmc(), prefix));
        planned != port.info().map(|info| (info.lid(), info.lmc(), info.gid_prefix()))
    });
    ports.map(|(place, _)| subnet.name(place)).collect()
}
