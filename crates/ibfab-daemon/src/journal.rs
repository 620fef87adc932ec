//! What a daemon logs, as `tracing` events. The field `event` names the kind of each.

use std::time::Duration;

use ibfab_health::{Cause, Condition};
use ibfab_sm::opensm::{Finding, LogSettings};
use ibfab_sm::{Config, Event, Health, SweepReport};
use tracing::{debug, info, warn};

/// Logs something that the manager did or saw.
pub fn record(event: &Event) {
    record_for(event, &LogSettings::default());
}

pub(crate) fn record_for(event: &Event, log: &LogSettings) {
    match event {
        Event::Health(event) => record_health(event, log),
        Event::RoleChanged { state, .. } => info!(event = "role", %state, "{event}"),
        Event::Peer(peer) if matches!(peer.health, Health::Alive | Health::Unheard) => {
            info!(event = "peer", port_guid = %peer.guid, "{event}");
        }
        Event::Peer(peer) => warn!(event = "peer", port_guid = %peer.guid, "{event}"),
        Event::Phase(phase) => debug!(event = "phase", "{phase}"),
        Event::Policy { generation, .. } => info!(event = "policy", generation, "{event}"),
        Event::ConfigWanted => debug!(event = "reload", "{event}"),
        Event::Change(_) => info!(event = "change", "{event}"),
        Event::Trap { number, .. } => info!(event = "trap", number, "{event}"),
        Event::Held(_) => warn!(event = "hold", "{event}"),
        Event::Released(_) => info!(event = "release", "{event}"),
        Event::Swept(report) => record_sweep(report),
        Event::Warning(_) => warn!(event = "warning", "{event}"),
        _ => info!("{event}"),
    }
}

fn record_health(event: &ibfab_health::Event, log: &LogSettings) {
    use ibfab_health::Event::{Errors, Recovered, Storm, Verdict};
    let is_wanted = match event {
        Errors(_) => log.has_port_errors,
        Verdict(it) if it.cause == Cause::SlowHost => true,
        Verdict(it) => it.condition != Condition::Congested || log.has_congestion,
        Recovered { was, .. } => *was != Condition::Congested || log.has_congestion,
        _ => true,
    };
    match event {
        Verdict(it) if it.condition == Condition::Sick => warn!(event = "health", "{event}"),
        Storm { .. } => warn!(event = "health", "{event}"),
        _ if is_wanted => info!(event = "health", "{event}"),
        _ => debug!(event = "health", "{event}"),
    }
}

fn record_sweep(report: &SweepReport) {
    let (cause, seconds, up) = (report.cause, seconds(report.elapsed), report.is_up());
    let (sets, lft_sets) = (report.smps.sets, report.smps.lft_sets);
    if let Some(routing) = report.routing.as_ref().filter(|routing| routing.repair.is_none()) {
        let reason = if routing.reason.is_empty() { "" } else { ": " };
        info!(
            event = "routing",
            "routed by {} on {} VL(s){reason}{}", routing.engine, routing.vls, routing.reason
        );
    }
    match up {
        true => info!(event = "sweep", %cause, up, seconds, sets, lft_sets, "{report}"),
        false => warn!(event = "sweep", %cause, up, seconds, sets, lft_sets, "{report}"),
    }
}

/// Logs a warning for each key of the configuration that needs attention.
pub fn record_findings(findings: &[Finding]) {
    for finding in findings {
        match finding.needs_attention() {
            true => warn!(event = "configuration", "{finding}"),
            false => debug!(event = "configuration", "{finding}"),
        }
    }
}

/// Describes, in one sentence, the timeouts after which a standby replaces the master.
#[doc(hidden)]
pub fn detection_time(config: &Config) -> String {
    let election = &config.election;
    format!(
        "a master counts as dead after {:?} of silence, polled every {:?}, and as stalled after \
         {:?} without progress; one that is not an ibfab gets {:?} unless it is known to be dead",
        election.dead_after,
        election.poll_interval,
        election.stalled_after,
        election.dead_after_for_others()
    )
}

pub(crate) fn record_settings(config: &Config) {
    let detection_seconds = seconds(config.election.dead_after);
    let (priority, window) = (config.election.priority, config.limits.in_flight());
    info!(
        event = "settings",
        detection_seconds,
        "priority {priority}, {window} SMPs in flight; {}",
        detection_time(config)
    );
}

/// A duration in seconds, rounded down to the microsecond.
pub(crate) fn seconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e6
}
