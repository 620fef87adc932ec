//! Whether a subnet has exactly one master SM, and that SM is making progress.

use std::time::Duration;

use ibfab_scan::Manager;

/// Why a subnet does not have exactly one working master subnet manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MasterProblem {
    /// No manager answers as the master.
    #[error("the subnet has no master")]
    Missing,
    /// The master's ActCount has not shown that it sweeps.
    #[error("the master answers, but makes no progress")]
    Stalled,
    /// More than one manager answers as the master.
    #[error("the subnet has {masters} masters")]
    #[non_exhaustive]
    Several {
        /// How many.
        masters: usize,
    },
}

impl MasterProblem {
    /// Whether every master has made progress, or has been polled for `timeout` without any.
    pub fn can_judge<'a>(
        managers: impl IntoIterator<Item = &'a Manager>,
        timeout: Duration,
    ) -> bool {
        let mut masters = managers.into_iter().filter(|it| it.is_master());
        masters.all(|it| it.progressed.is_some() || it.still_for() >= timeout)
    }

    /// The problem with a subnet's managers, if there is one. Poll them until
    /// [`can_judge`](Self::can_judge) first.
    pub fn find<'a>(managers: impl IntoIterator<Item = &'a Manager>) -> Option<Self> {
        let masters: Vec<_> = managers.into_iter().filter(|it| it.is_master()).collect();
        match masters[..] {
            [] => Some(Self::Missing),
            [master] => (master.is_progressing() == Some(false)).then_some(Self::Stalled),
            _ => Some(Self::Several { masters: masters.len() }),
        }
    }
}
