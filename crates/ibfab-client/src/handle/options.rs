//! A handle's limits and keys.

use ibfab_mad::Limits;
use ibfab_wire::{MKey, SmKey};

/// The limits and keys of a [`Handle`](super::Handle).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(super) limits: Option<Limits>,
    pub(super) sa_limits: Option<Limits>,
    pub(super) m_key: MKey,
    pub(super) sa_key: SmKey,
}

impl Options {
    /// Sets the timeout, the retries and the requests in flight. Without it, nodes get the default
    /// [`Limits`], and subnet administration gets those with a timeout of two seconds.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits: Some(limits), ..self }
    }

    /// Gives subnet administration limits of its own.
    pub fn with_sa_limits(self, limits: Limits) -> Self {
        Self { sa_limits: Some(limits), ..self }
    }

    /// Sets the M_Key that SMPs carry.
    pub fn with_m_key(self, m_key: MKey) -> Self {
        Self { m_key, ..self }
    }

    /// Sets the key that makes subnet administration trust the requests.
    pub fn with_sa_key(self, sa_key: SmKey) -> Self {
        Self { sa_key, ..self }
    }
}
