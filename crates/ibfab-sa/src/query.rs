//! What a Get or a GetTable is answered from, and the search that a long one becomes.

use std::fmt;
use std::ops::Range;

use crate::Config;
use crate::answer::Answer;
use crate::registry::Registry;
use crate::request::Outcome;
use crate::view::View;

/// Everything that an answer is made from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Context<'a> {
    pub(crate) view: &'a View,
    pub(crate) config: &'a Config,
    pub(crate) registry: &'a Registry,
}

/// The result of looking at a query: a refusal, `None` if the answer is complete, or the search
/// that is still to be done.
pub(crate) type QueryOutcome = Outcome<Option<Search>>;

pub(crate) type SearchStep = dyn Fn(Context<'_>, usize, &mut Answer) + Send + Sync;

/// A search that is too long to do at once, as numbered steps.
pub(crate) struct Search {
    pub(crate) steps: Range<usize>,
    pub(crate) step: Box<SearchStep>,
}

impl Search {
    pub(crate) fn new(
        steps: Range<usize>,
        step: impl Fn(Context<'_>, usize, &mut Answer) + Send + Sync + 'static,
    ) -> Self {
        Self { steps, step: Box::new(step) }
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search").field("steps", &self.steps).finish_non_exhaustive()
    }
}
