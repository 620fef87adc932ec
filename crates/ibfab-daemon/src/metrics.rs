//! A daemon's status, for Prometheus.

use std::fmt::Display;

use ibfab_health::{Condition, Handling};
use ibfab_report::metrics::{Metric, Page};
use ibfab_sm::HoldReason;
use ibfab_topo::PortLabel;
use ibfab_wire::Escaped;
use ibfab_wire::smp::SmState;

use crate::control::{Counts, HealthReport, Status, SweepSummary};

pub(crate) fn page(status: &Status, health: Option<&HealthReport>) -> Page {
    let mut page = Page::new();
    page.gauge("ibfab_sm_info", "The manager's port and release.").sample(
        &[("port_guid", &status.guid.to_string()), ("version", env!("CARGO_PKG_VERSION"))],
        1,
    );
    let mut states = page.gauge("ibfab_sm_state", "1 for the manager's state in the election.");
    for state in SmState::ALL {
        states.sample(&[("state", &state.to_string())], u8::from(*state == status.state));
    }
    page.gauge("ibfab_sm_priority", "The manager's priority.").sample(&[], status.priority.get());
    page.gauge("ibfab_sm_detection_seconds", "How long a master must be silent to count as dead.")
        .sample(&[], status.detection_seconds);
    let mut peers = page.gauge("ibfab_sm_peer", "1 for each other manager.");
    for peer in &status.peers {
        let (guid, state) = (peer.guid.to_string(), peer.state.to_string());
        peers.sample(&[("port_guid", &guid), ("state", &state), ("health", &peer.health)], 1);
    }
    let mut held = page.gauge("ibfab_sm_held_cables", "Cables that routes avoid.");
    for reason in [HoldReason::Damped, HoldReason::Drained, HoldReason::Sick] {
        let count = status.holds.iter().filter(|cable| cable.reason == reason).count();
        held.sample(&[("reason", reason.name())], count);
    }
    let mut held = page.gauge("ibfab_sm_held_cable", "1 for each cable that is held.");
    for cable in &status.holds {
        add_cable(&mut held, &cable.ends, &[("reason", cable.reason.name())], 1);
    }
    if let Some(health) = health {
        add_health(&mut page, health);
    }
    if let Some(sweep) = &status.last_sweep {
        add_sweep(&mut page, sweep);
    }
    if let Some(policy) = &status.policy {
        page.gauge("ibfab_sm_policy_generation", "Rises whenever the policy changes.")
            .sample(&[], policy.generation);
        page.gauge(
            "ibfab_sm_policy_differences",
            "Settings for which the files name other values.",
        )
        .sample(&[], policy.differences.len());
    }
    if let Some(history) = &status.history {
        page.gauge("ibfab_sm_history_bytes", "The size of the history.").sample(&[], history.bytes);
        page.gauge("ibfab_sm_history_failing", "1 while the history cannot be written.")
            .sample(&[], u8::from(history.problem.is_some()));
        page.counter("ibfab_sm_history_lost_total", "Entries that the history could not take.")
            .sample(&[], history.lost);
    }
    add_counts(&mut page, &status.counts);
    page
}

/// Adds a sample for a cable, with the labels that `ibfab counters` gives a port.
fn add_cable(
    metric: &mut Metric<'_>,
    ends: &[PortLabel; 2],
    more: &[(&str, &str)],
    value: impl Display,
) {
    let names =
        ["description", "node_guid", "port", "peer_description", "peer_node_guid", "peer_port"];
    let values = ends.each_ref().map(|end| {
        let node = end.node();
        [Escaped(node.description()).to_string(), node.guid().to_string(), end.number().to_string()]
    });
    let labels = names.into_iter().zip(values.as_flattened().iter().map(String::as_str));
    metric.sample(&Vec::from_iter(labels.chain(more.iter().copied())), value);
}

fn add_health(page: &mut Page, health: &HealthReport) {
    let summary = &health.summary;
    let mut troubled =
        page.gauge("ibfab_sm_troubled_cables", "Cables that are not simply healthy.");
    for (condition, count) in [
        (Condition::Sick, summary.sick),
        (Condition::Suspect, summary.suspect),
        (Condition::Congested, summary.congested),
        (Condition::Unknown, summary.unknown),
        (Condition::Victim, summary.victims),
    ] {
        troubled.sample(&[("condition", condition.name())], count);
    }
    page.gauge("ibfab_sm_error_storm", "1 while there are errors everywhere at once.")
        .sample(&[], u8::from(summary.is_storm));
    page.gauge("ibfab_sm_watched_ports", "Ports whose counters it reads.")
        .sample(&[], summary.ports);
    page.counter("ibfab_sm_health_requests_total", "Requests for counters.")
        .sample(&[], summary.requests);

    let verdicts = || health.cables.iter().chain(&health.congestion).map(|it| &it.verdict);
    let mut metric =
        page.gauge("ibfab_sm_cable_verdict", "1 for each sick, suspect or congested cable.");
    for verdict in verdicts() {
        let handling = match verdict.handling {
            Some(Handling::Drained) => "drained",
            Some(Handling::KeptOut) => "kept_out",
            Some(_) => "proposed",
            None => "none",
        };
        let (condition, cause) = (verdict.condition.name(), verdict.cause.name());
        let labels = [("condition", condition), ("cause", cause), ("handling", handling)];
        add_cable(&mut metric, &verdict.ends, &labels, 1);
    }
    let mut metric =
        page.gauge("ibfab_sm_cable_bit_error_ratio", "Their recent errors for each bit.");
    for (verdict, ratio) in verdicts().filter_map(|it| Some((it, it.evidence.bit_error_rate?))) {
        add_cable(&mut metric, &verdict.ends, &[], ratio);
    }
}

fn add_sweep(page: &mut Page, sweep: &SweepSummary) {
    let gauges = [
        (
            "ibfab_sm_subnet_up",
            "1 if every known host is Active and routed, and the policy is in force.",
            sweep.up.into(),
        ),
        ("ibfab_sm_switches", "Switches in the subnet.", sweep.switches),
        ("ibfab_sm_hosts", "Adapters and routers in the subnet.", sweep.hosts),
        ("ibfab_sm_cables", "Cables in the subnet.", sweep.cables),
        ("ibfab_sm_inactive_ports", "Ports with a link that are not Active.", sweep.inactive_ports),
        ("ibfab_sm_blocked_ports", "Ports that discovery cannot see past.", sweep.blocked_ports),
    ];
    for (name, help, value) in gauges {
        page.gauge(name, help).sample(&[], value);
    }
    page.gauge("ibfab_sm_last_sweep_seconds", "How long the last sweep took.")
        .sample(&[], sweep.seconds);
}

fn add_counts(page: &mut Page, counts: &Counts) {
    let mut sweeps = page.counter("ibfab_sm_sweeps_total", "Sweeps that had something to do.");
    for (cause, count) in &counts.sweeps {
        sweeps.sample(&[("cause", cause)], count);
    }
    page.counter("ibfab_sm_smps_total", "SMPs sent to read or configure the subnet.")
        .sample(&[("method", "get")], counts.gets)
        .sample(&[("method", "set")], counts.sets);
    let counters = [
        ("ibfab_sm_lft_sets_total", "Forwarding blocks written.", counts.lft_sets),
        ("ibfab_sm_retries_total", "SMPs sent again.", counts.retries),
        ("ibfab_sm_sa_requests_total", "Requests to subnet administration.", counts.sa_requests),
        ("ibfab_sm_role_changes_total", "Changes of state in the election.", counts.role_changes),
        ("ibfab_sm_changes_total", "Changes of the subnet.", counts.changes),
        ("ibfab_sm_traps_total", "Traps received.", counts.traps),
        ("ibfab_sm_warnings_total", "Warnings of the manager.", counts.warnings),
        ("ibfab_sm_failed_reloads_total", "Reloads that were refused.", counts.failed_reloads),
        (
            "ibfab_sm_log_lines_lost_total",
            "Lines that the log could not take.",
            counts.log_lines_lost,
        ),
    ];
    for (name, help, value) in counters {
        page.counter(name, help).sample(&[], value);
    }
}
