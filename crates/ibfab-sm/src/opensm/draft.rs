//! The settings while the keys are being applied one by one.

use std::time::Duration;

use ibfab_mad::Limits;
use ibfab_sa::{Partitions, Qos};

use super::Settings;
use super::settings::RoutingInputs;
use super::value::Parsed;
use crate::Config;

/// What single keys have said, where the setting depends on several.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) settings: Settings,
    pub(super) routing: RoutingInputs,
    pub(super) polling_timeout: Option<Duration>,
    pub(super) polling_retries: Option<u32>,
    pub(super) insists_on_polling: bool,
    pub(super) poll_interval: Option<Duration>,
    pub(super) dead_after: Option<Duration>,
    pub(super) stalled_after: Option<Duration>,
    pub(super) partitions: Partitions,
    pub(super) allows_both_memberships: bool,
    pub(super) forbids_enforcement: bool,
    pub(super) qos: Qos,
    pub(super) has_qos: bool,
    pub(super) health_mode: Option<ibfab_health::Mode>,
    pub(super) has_perfmgr: Option<bool>,
}

impl Draft {
    pub(super) fn config(&mut self) -> &mut Config {
        &mut self.settings.config
    }

    pub(super) fn limit(&mut self, change: impl FnOnce(Limits) -> Limits) -> Parsed {
        self.config().limits = change(self.config().limits);
        Ok(())
    }
}
