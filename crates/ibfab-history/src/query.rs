//! A query, which says which entries are wanted.

use ibfab_wire::{Guid, PortNum};

use crate::{Kind, Time};

/// Some nodes, or one port with its cable. [`History::find`](crate::History::find) makes one from a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub(crate) nodes: Vec<Guid>,
    pub(crate) port: Option<PortNum>,
}

impl Subject {
    /// These nodes, with all their ports and cables.
    pub fn nodes(nodes: impl IntoIterator<Item = Guid>) -> Self {
        Self { nodes: nodes.into_iter().collect(), port: None }
    }

    /// A port and its cable, with what happened to its node as a whole.
    pub fn port(node: Guid, port: PortNum) -> Self {
        Self { nodes: vec![node], port: Some(port) }
    }
}

/// A question to a [`History`](crate::History).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Query {
    pub(crate) subject: Option<Subject>,
    pub(crate) since: i64,
    pub(crate) until: i64,
    pub(crate) kinds: Option<Vec<Kind>>,
    pub(crate) limit: usize,
}

impl Query {
    /// How many entries an answer has at most, unless [`limited_to`](Self::limited_to) says otherwise.
    pub const USUAL_LIMIT: usize = 1000;

    /// Asks about the whole fabric and all time, without [routine](Kind::is_routine) entries.
    pub fn new() -> Self {
        Self {
            subject: None,
            since: i64::MIN,
            until: i64::MAX,
            kinds: None,
            limit: Self::USUAL_LIMIT,
        }
    }

    /// Asks only about a subject, with its routine entries too.
    pub fn about(self, subject: Subject) -> Self {
        Self { subject: Some(subject), ..self }
    }

    /// Leaves out what happened before `time`. Errors are counted by the minute, hour or day, and
    /// the one that `time` lies in is included whole.
    pub fn since(self, time: Time) -> Self {
        Self { since: time.unix_millis(), ..self }
    }

    /// Leaves out what happened after `time`.
    pub fn until(self, time: Time) -> Self {
        Self { until: time.unix_millis(), ..self }
    }

    /// Asks for just these kinds.
    pub fn of_kinds(self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        Self { kinds: Some(kinds.into_iter().collect()), ..self }
    }

    /// Keeps only the latest `count` entries.
    pub fn limited_to(self, count: usize) -> Self {
        Self { limit: count, ..self }
    }

    pub(crate) fn wants(&self, kind: Kind) -> bool {
        let usually = self.subject.is_some() || !kind.is_routine();
        self.kinds.as_ref().map_or(usually, |kinds| kinds.contains(&kind))
    }
}

impl Default for Query {
    fn default() -> Self {
        Self::new()
    }
}
