//! The drains in force. Each drain is independent of the others, so the lists from the
//! configuration, from commands and from a master add up.

use serde::{Deserialize, Serialize};

use crate::{Drain, Source};

/// The oldest come first, so that of two drains that cannot both be applied the newer is refused.
type List = Vec<Drain>;

fn is_subset(some: &[Drain], all: &[Drain]) -> bool {
    some.iter().all(|drain| all.contains(drain))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Drains {
    in_force: List,
    /// What this SM's configuration last listed, and whether it still does.
    given: List,
    is_stated: bool,
    /// What the last master, this one or another, had in force.
    of_master: List,
    /// Those in force that an operator has given this SM as a command.
    #[serde(default)]
    commanded: List,
}

impl Drains {
    pub(super) fn in_force(&self) -> &[Drain] {
        &self.in_force
    }

    /// Whether each drain in force came from this SM's own operator.
    fn are_own(&self) -> bool {
        is_subset(&self.in_force, &[&self.given[..], &self.commanded].concat())
    }

    pub(super) fn source(&self) -> Source {
        match self.are_own() {
            _ if self.in_force.is_empty() => Source::Default,
            true if !self.commanded.is_empty() => Source::Command,
            true if self.is_stated => Source::Config,
            true => Source::Cache,
            false => Source::Master,
        }
    }

    pub(super) fn is_overruled(&self) -> bool {
        self.is_stated && !(self.are_own() && is_subset(&self.given, &self.in_force))
    }

    pub(super) fn add(&mut self, drain: Drain) {
        for list in [&mut self.in_force, &mut self.commanded] {
            list.extend((!list.contains(&drain)).then(|| drain.clone()));
        }
    }

    /// Takes the drains that the configuration lists. Those that have appeared begin, and those
    /// that have gone end.
    pub(super) fn apply_config(&mut self, drains: Option<&[Drain]>) {
        self.is_stated = drains.is_some();
        if let Some(listed) = drains {
            let stays = |drain: &Drain| listed.contains(drain) || self.commanded.contains(drain);
            self.in_force.retain(|drain| stays(drain) || !self.given.contains(drain));
            for drain in listed.iter().filter(|drain| !self.given.contains(drain)) {
                self.in_force.extend((!self.in_force.contains(drain)).then(|| drain.clone()));
            }
            self.given = listed.to_vec();
        }
    }

    /// The same for what a master lists. Its drains are in force already, so they come first.
    pub(super) fn follow(&mut self, listed: &[Drain]) {
        self.in_force.retain(|drain| !listed.contains(drain) && !self.of_master.contains(drain));
        self.in_force.splice(..0, listed.iter().cloned());
        self.of_master = listed.to_vec();
        self.commanded.retain(|drain| self.in_force.contains(drain));
    }

    /// Notes that this SM, as master, has put the drains in force.
    pub(super) fn mark_in_force(&mut self) {
        self.of_master.clone_from(&self.in_force);
    }

    /// Ends the drains that `is_released` picks, but for those that the configuration lists.
    pub(super) fn release(&mut self, is_released: impl Fn(&Drain) -> bool) {
        let Self { in_force, given, is_stated, commanded, .. } = self;
        commanded.retain(|drain| !is_released(drain));
        in_force.retain(|drain| (*is_stated && given.contains(drain)) || !is_released(drain));
        given.retain(|drain| *is_stated || in_force.contains(drain));
    }

    pub(super) fn reset(&mut self) {
        self.given.retain(|_| self.is_stated);
        self.in_force.clone_from(&self.given);
        self.commanded.clear();
    }

    pub(super) fn into_inherited(self) -> Self {
        Self { of_master: self.in_force.clone(), in_force: self.in_force, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(names: &str) -> Vec<Drain> {
        names.split_whitespace().map(Drain::switch).collect()
    }

    fn names(drains: &Drains) -> String {
        drains.in_force.iter().map(|drain| drain.node.as_str()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_edit_of_our_own_list_leaves_the_drains_of_the_last_master() {
        let mut drains = Drains::default();
        drains.follow(&list("a"));
        drains.apply_config(Some(&list("b")));
        assert_eq!((names(&drains).as_str(), drains.source()), ("a b", Source::Master));
        drains.apply_config(Some(&[]));
        assert_eq!(names(&drains), "a");
        drains.release(|_| true);
        assert_eq!(names(&drains), "");
    }

    #[test]
    fn a_drain_that_the_master_has_ended_does_not_come_back_from_a_stale_list() {
        let mut drains = Drains::default();
        drains.apply_config(Some(&list("a b")));
        drains.follow(&list("a"));
        drains.follow(&[]);
        drains.apply_config(Some(&list("a b")));
        assert_eq!((names(&drains).as_str(), drains.is_overruled()), ("b", true));
    }

    #[test]
    fn the_drains_of_the_master_come_before_our_own() {
        let mut drains = Drains::default();
        drains.apply_config(Some(&list("a")));
        drains.follow(&list("b"));
        assert_eq!(names(&drains), "b a");
    }

    #[test]
    fn a_command_outlasts_every_edit_of_the_list_and_is_no_difference_from_it() {
        let mut drains = Drains::default();
        drains.apply_config(Some(&list("a")));
        list("a b").into_iter().for_each(|drain| drains.add(drain));
        drains.apply_config(Some(&[]));
        assert_eq!((names(&drains).as_str(), drains.source()), ("a b", Source::Command));
        assert!(!drains.is_overruled());
        drains.release(|_| true);
        assert_eq!((names(&drains).as_str(), drains.source()), ("", Source::Default));
    }

    #[test]
    fn a_list_that_is_missing_ends_no_drain() {
        let mut drains = Drains::default();
        drains.apply_config(Some(&list("a")));
        drains.apply_config(None);
        assert_eq!((names(&drains).as_str(), drains.source()), ("a", Source::Cache));
    }
}
