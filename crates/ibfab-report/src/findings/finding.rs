//! One thing that is wrong with a fabric, or worth knowing about it.

use ibfab_text::{counted, keywords};

use super::kind::Kind;
use super::place::Place;

keywords! {
    /// How much a [`Finding`] matters. The worst is the greatest.
    pub enum Severity {
        /// It may well be so by design.
        Note = "note",
        /// The fabric works, but slower or less safely than it could.
        Warning = "warning",
        /// Traffic is lost or can stall, or part of the fabric could not be judged.
        Error = "error",
    }
}

/// One thing that is wrong with a fabric or worth knowing, with every place where it is so.
///
/// Node descriptions in its texts are safe for a terminal. Escape them for anything else.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// What it is about.
    pub kind: Kind,
    /// What is wrong, as a headline without a full stop.
    pub cause: String,
    /// Where it is so. Some findings have no place, and some have thousands.
    pub places: Vec<Place>,
    /// What to do about it.
    pub next_step: String,
}

/// The severity, kind and advice of a finding. [`Kind::error`], [`Kind::warning`] and
/// [`Kind::note`] make one, and the check then adds the places.
#[derive(Clone, Copy)]
pub(super) struct FindingTemplate {
    pub(super) severity: Severity,
    pub(super) kind: Kind,
    pub(super) next_step: &'static str,
}

impl FindingTemplate {
    pub(super) fn because(self, cause: impl Into<String>, places: Vec<Place>) -> Finding {
        let Self { severity, kind, next_step } = self;
        Finding { severity, kind, cause: cause.into(), places, next_step: next_step.to_owned() }
    }

    /// A finding such as "3 links below their rate", unless there is no place.
    pub(super) fn on(
        self,
        places: impl IntoIterator<Item = Place>,
        noun: &str,
        trouble: &str,
    ) -> Option<Finding> {
        let places: Vec<_> = places.into_iter().collect();
        let cause = format!("{} {trouble}", counted(places.len(), noun));
        (!places.is_empty()).then(|| self.because(cause, places))
    }
}

impl Kind {
    pub(super) const fn error(self, next_step: &'static str) -> FindingTemplate {
        FindingTemplate { severity: Severity::Error, kind: self, next_step }
    }

    pub(super) const fn warning(self, next_step: &'static str) -> FindingTemplate {
        FindingTemplate { severity: Severity::Warning, kind: self, next_step }
    }

    pub(super) const fn note(self, next_step: &'static str) -> FindingTemplate {
        FindingTemplate { severity: Severity::Note, kind: self, next_step }
    }
}
