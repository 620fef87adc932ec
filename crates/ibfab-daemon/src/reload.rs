//! Reads the configuration again, on a thread of its own, so that a slow file system cannot delay
//! the manager.

use std::sync::mpsc::{self, SyncSender};
use std::thread;

use ibfab_sm::opensm::{self, Finding, Options, Review, Settings};
use ibfab_sm::{Drain, SweepReport, Warning};
use ibfab_wire::Escaped;
use tracing::warn;

use crate::control::{Answer, Refusal, Reply, Response};
use crate::journal;

const MAX_QUEUED_RELOADS: usize = 4;

/// Who has asked for the files to be read.
#[derive(Debug)]
pub(crate) enum ReloadOrigin {
    Signal,
    Reload(Reply),
    Reset(Reply),
    /// The manager itself, because it is taking over or has seen the policy change.
    Manager,
}

pub(crate) type ReloadOutcome = Result<Box<Reloaded>, Refusal>;

/// Settings that have passed their review.
#[derive(Debug)]
pub(crate) struct Reloaded {
    pub(crate) settings: Settings,
    needing_restart: Vec<&'static str>,
    findings: Vec<Finding>,
}

impl Reloaded {
    /// Logs that the new settings are in use, and returns the same lines for the operator who
    /// asked.
    pub(crate) fn announce(&self, must_reroute: bool) -> Vec<String> {
        let rerouting = if must_reroute { ", and routing afresh" } else { "" };
        let mut lines = vec![format!("reloaded the configuration{rerouting}")];
        journal::record_findings(&self.findings);
        tracing::info!(event = "reload", "{}", lines[0]);
        if !self.needing_restart.is_empty() {
            lines.push(format!("these keys need a restart: {}", self.needing_restart.join(", ")));
            warn!(event = "reload", "{}", lines[1]);
        }
        journal::record_settings(&self.settings.config);
        let warnings = self.findings.iter().filter(|finding| finding.needs_attention());
        lines.extend(warnings.map(|warning| format!("warning: {warning}")));
        lines
    }
}

/// Starts the thread. It reads the files for each request that is sent to it, compares them with
/// the running settings in the request, and calls `on_done`.
pub(crate) fn start(
    options: Options,
    on_done: impl Fn(ReloadOutcome, ReloadOrigin) + Send + 'static,
) -> SyncSender<(ReloadOrigin, Settings)> {
    let (requests, to_do) = mpsc::sync_channel(MAX_QUEUED_RELOADS);
    thread::spawn(move || {
        for (origin, running) in to_do {
            let review = match origin {
                ReloadOrigin::Reset(_) => options.review_for_reset(&running),
                _ => options.review_for_reload(&running),
            };
            let outcome = review.and_then(accept).map(Box::new).map_err(|error| refuse(&error));
            on_done(outcome, origin);
        }
    });
    requests
}

fn accept(review: Review) -> Result<Reloaded, opensm::Error> {
    let (findings, needing_restart) =
        (review.findings().to_vec(), review.needing_restart().to_vec());
    Ok(Reloaded { settings: review.into_settings()?, needing_restart, findings })
}

fn refuse(error: &opensm::Error) -> Refusal {
    const KEPT: &str = "the configuration was not reloaded, and the old settings stay";
    let problems = error.to_string();
    problems.lines().for_each(|problem| tracing::error!(event = "reload", "{problem}"));
    tracing::error!(event = "reload", "{KEPT}");
    Refusal::bad_input(format!("{problems}\n{KEPT}"))
}

/// A reload whose operator waits for the result of the sweep that applies it.
#[derive(Debug)]
pub(crate) struct PendingReload {
    pub(crate) reply: Reply,
    pub(crate) lines: Vec<String>,
    /// The generation of the policy that resulted, and the drains that it added.
    pub(crate) generation: u64,
    pub(crate) new_drains: Vec<Drain>,
}

impl PendingReload {
    /// Answers the operator, and lists what the sweep could not apply. `sweep` is `None` if the
    /// manager is not the master.
    pub(crate) fn answer(self, sweep: Option<&SweepReport>) {
        _ = self.reply.send(self.outcome(sweep));
    }

    fn outcome(&self, sweep: Option<&SweepReport>) -> Answer {
        let mut faults = Vec::new();
        if let Some(sweep) = sweep {
            faults.extend(sweep.unmet.iter().map(Warning::to_string));
            let unknown = sweep.idle_drains.iter().filter(|drain| self.new_drains.contains(drain));
            let refusal = |it: &Drain| {
                format!("not draining \"{}\": no node has that name or GUID", Escaped(&it.node))
            };
            faults.extend(unknown.map(refusal));
            if faults.is_empty() && !sweep.has_enforced(sweep.generation) {
                faults.push(sweep.to_string());
            }
        }
        match faults.is_empty() {
            true => Ok(Response::Done(self.lines.join("\n"))),
            false => Err(Refusal::failed(format!(
                "{}\napart from that, the SM {}",
                faults.join("\n"),
                self.lines[0]
            ))),
        }
    }
}
