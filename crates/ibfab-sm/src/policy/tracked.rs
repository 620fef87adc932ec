//! Decides which value of one setting is in force: the one that an operator gave this SM (the
//! instruction), or the one that another master has put on the ports.
//!
//! There is no common clock. Which of two values is the newer follows only from the order in which
//! this SM saw them change.

use serde::{Deserialize, Serialize};

use crate::Source;
use crate::setting::StatedBy;

/// How many replaced values are remembered while no sweep has put the new value in force.
const MOST_REPLACED: usize = 4;

/// What the fabric, or another master, shows of one setting.
pub(super) trait Evidence<T> {
    /// Whether all that was seen agrees with at least one of these values.
    fn fits(&self, values: &[&T]) -> bool;
    /// A value that agrees with the evidence.
    fn value(&self) -> T;
}

/// Evidence that gives the value itself.
pub(super) struct Exactly<T>(pub(super) T);

impl<T: Clone + PartialEq> Evidence<T> for Exactly<T> {
    fn fits(&self, values: &[&T]) -> bool {
        values.contains(&&self.0)
    }

    fn value(&self) -> T {
        self.0.clone()
    }
}

/// Who gathered a piece of evidence, and in which circumstances.
#[derive(Clone, Copy, Debug)]
pub(super) struct Observer {
    pub(super) source: Source,
    /// An ibfab master says that its operator chose the value, so even a default is deliberate.
    pub(super) is_deliberate: bool,
    /// Another master is at work, and this SM is its standby.
    pub(super) is_standby: bool,
    /// No other SM has been master since this one was.
    pub(super) was_last_master: bool,
}

/// Whether the last instruction is newer than the value in force.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Recency {
    /// It is in force, or another master has since put something else in force.
    #[default]
    Settled,
    /// It was there when this SM first started, so its age is not known.
    Undated,
    /// It was given after the value in force, which it has yet to replace.
    New,
}

/// What is known of one setting: the last instruction, and any value that another master has put in
/// force instead.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Tracked<T> {
    /// The last instruction. It stays when the configuration no longer states the setting.
    given: Option<T>,
    #[serde(rename = "standing")]
    recency: Recency,
    /// The configuration still gives it.
    is_stated: bool,
    /// The configuration has a line for the setting, if only with its default.
    is_mentioned: bool,
    /// That line is one of a generated file.
    #[serde(default)]
    is_generated: bool,
    /// While the instruction is new: the earlier values that some ports may still hold.
    replaced: Vec<T>,
    /// What another SM has put in force instead.
    inherited: Option<(T, Source)>,
}

impl<T> Default for Tracked<T> {
    fn default() -> Self {
        Self {
            given: None,
            recency: Recency::Settled,
            is_stated: false,
            is_mentioned: false,
            is_generated: false,
            replaced: Vec::new(),
            inherited: None,
        }
    }
}

impl<T: Clone + PartialEq> Tracked<T> {
    pub(super) fn value<'a>(&'a self, default: &'a T) -> &'a T {
        self.inherited().or(self.given.as_ref()).unwrap_or(default)
    }

    pub(super) fn inherited(&self) -> Option<&T> {
        self.inherited.as_ref().map(|(value, _)| value)
    }

    pub(super) fn given(&self) -> Option<&T> {
        self.given.as_ref()
    }

    pub(super) fn replaced(&self) -> &[T] {
        &self.replaced
    }

    pub(super) fn is_stated(&self) -> bool {
        self.is_stated
    }

    pub(super) fn is_new(&self) -> bool {
        self.recency == Recency::New
    }

    /// Whether nothing is known of the setting.
    pub(super) fn is_blank(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the value is an instruction that nothing has shown to be in force.
    pub(super) fn is_undated(&self) -> bool {
        self.recency == Recency::Undated && self.inherited.is_none()
    }

    /// Whether the configuration asks for another value than the one in force.
    pub(super) fn is_overruled(&self) -> bool {
        self.is_stated && self.inherited.is_some()
    }

    pub(super) fn source(&self, default: &T) -> Source {
        match (&self.inherited, &self.given) {
            (Some((_, source)), _) => *source,
            (None, Some(_)) if self.is_stated => Source::Config,
            (None, Some(given)) if given != default => Source::Cache,
            (None, _) => Source::Default,
        }
    }

    /// Takes what a configuration says. `has_history` tells whether an earlier one was seen.
    pub(super) fn apply_config(
        &mut self,
        value: T,
        default: &T,
        how_stated: Option<StatedBy>,
        has_history: bool,
    ) {
        self.is_stated = match how_stated {
            _ if value != *default => true,
            Some(StatedBy::Program) => true,
            Some(StatedBy::FileLine) => self.is_stated || (has_history && !self.is_mentioned),
            Some(StatedBy::GeneratedFile) => self.is_stated && self.is_generated,
            Some(StatedBy::OtherLines) => self.is_stated,
            Some(StatedBy::MissingFile) | None => false,
        };
        (self.is_mentioned, self.is_generated) =
            (how_stated.is_some(), how_stated == Some(StatedBy::GeneratedFile));
        if self.is_stated && self.given.as_ref() != Some(&value) {
            match has_history {
                true => self.impose(value, default),
                // What was in force stays so until the fabric has been looked at.
                false => {
                    let earlier = self.given.replace(value).map(|given| (given, Source::Cache));
                    self.inherited = self.inherited.take().or(earlier);
                    (self.recency, self.replaced) = (Recency::Undated, Vec::new());
                }
            }
        }
    }

    /// Makes `value` the newest, whatever is in force.
    pub(super) fn impose(&mut self, value: T, default: &T) {
        self.replaced.push(self.value(default).clone());
        self.replaced.drain(..self.replaced.len().saturating_sub(MOST_REPLACED));
        (self.given, self.inherited, self.recency) = (Some(value), None, Recency::New);
    }

    /// An instruction of unknown age counts as new if it displaces nothing, or if `may_displace`.
    pub(super) fn date_first_start(&mut self, default: &T, may_displace: bool) {
        if self.inherited.is_some() && !may_displace {
            return;
        }
        if let Some(given) = self.given.clone().filter(|_| self.recency == Recency::Undated) {
            self.impose(given, default);
        }
    }

    /// Notes that the value has been written to the ports.
    pub(super) fn mark_in_force(&mut self) {
        (self.recency, self.replaced) = (Recency::Settled, Vec::new());
    }

    pub(super) fn inherit(&mut self, value: T, source: Source) {
        self.inherited = Some((value, source));
        if self.is_new() {
            self.mark_in_force();
        }
    }

    pub(super) fn forget_inherited(&mut self) {
        self.inherited = None;
    }

    /// The default is found in force, and outranks any instruction that is not known to be newer.
    pub(super) fn keep_default(&mut self, default: &T, observer: Observer) {
        if self.recency == Recency::Undated && !observer.was_last_master {
            self.mark_in_force();
        }
        self.observe(&Exactly(default.clone()), default, observer);
    }

    /// What another SM's record says is in force, without its instructions.
    pub(super) fn into_inherited(self) -> Self {
        let given = self.given.map(|given| (given, Source::Master));
        Self { inherited: self.inherited.or(given), ..Self::default() }
    }

    /// Weighs what is found to be in force against what is known.
    pub(super) fn observe(&mut self, evidence: &impl Evidence<T>, default: &T, observer: Observer) {
        let is_given_in_force = self.given.as_ref().is_some_and(|given| evidence.fits(&[given]));
        if self.is_new() {
            let replaced: Vec<_> = self.replaced.iter().collect();
            if observer.is_standby && is_given_in_force && !evidence.fits(&replaced) {
                return self.mark_in_force();
            }
            let known: Vec<_> = replaced.into_iter().chain(&self.given).collect();
            if observer.was_last_master || evidence.fits(&known) {
                return;
            }
        }
        let value = self.value(default);
        if is_given_in_force {
            self.inherited = None;
            self.mark_in_force();
        } else if evidence.fits(&[value]) {
        } else if !observer.is_deliberate && evidence.fits(&[value, default]) {
            // An SM without a configuration has reset the value on some ports or on all. The next
            // sweep puts it back.
        } else if evidence.fits(&[default]) && self.recency == Recency::Undated {
            // The instruction takes nothing away, whatever its age.
            self.inherited = None;
        } else if evidence.fits(&[default]) && self.given.is_none() {
            self.inherited = None;
        } else {
            self.inherit(evidence.value(), observer.source);
            // A live master has overruled it, so it is the older whatever that master does next.
            if observer.is_standby {
                self.mark_in_force();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT: u64 = 0;
    const TAKEOVER: Observer = Observer {
        source: Source::Fabric,
        is_deliberate: false,
        is_standby: false,
        was_last_master: false,
    };
    const UNDER_OURS: Observer = Observer { is_deliberate: true, is_standby: true, ..TAKEOVER };

    fn started_with(value: u64, how_stated: Option<StatedBy>) -> Tracked<u64> {
        let mut tracked = Tracked::default();
        tracked.apply_config(value, &DEFAULT, how_stated, false);
        tracked
    }

    fn in_force(value: u64) -> Tracked<u64> {
        let mut tracked = started_with(value, Some(StatedBy::FileLine));
        tracked.mark_in_force();
        tracked
    }

    fn see(tracked: &mut Tracked<u64>, value: u64, observer: Observer) -> (u64, Source) {
        tracked.observe(&Exactly(value), &DEFAULT, observer);
        (*tracked.value(&DEFAULT), tracked.source(&DEFAULT))
    }

    fn reload(
        tracked: &mut Tracked<u64>,
        value: u64,
        how_stated: Option<StatedBy>,
    ) -> (u64, Source) {
        tracked.apply_config(value, &DEFAULT, how_stated, true);
        (*tracked.value(&DEFAULT), tracked.source(&DEFAULT))
    }

    #[test]
    fn without_an_instruction_what_is_found_stays() {
        for how_stated in [None, Some(StatedBy::FileLine), Some(StatedBy::GeneratedFile)] {
            let mut tracked = started_with(DEFAULT, how_stated);
            assert_eq!(see(&mut tracked, 7, TAKEOVER), (7, Source::Fabric));
            tracked.date_first_start(&DEFAULT, true);
            assert_eq!(reload(&mut tracked, DEFAULT, how_stated), (7, Source::Fabric));
        }
    }

    #[test]
    fn a_configuration_that_falls_silent_leaves_its_last_value() {
        assert_eq!(reload(&mut in_force(7), DEFAULT, None), (7, Source::Cache));
    }

    #[test]
    fn a_line_that_changes_to_the_default_is_an_instruction() {
        for how_stated in [StatedBy::FileLine, StatedBy::GeneratedFile] {
            let mut tracked = in_force(7);
            reload(&mut tracked, 7, Some(how_stated));
            assert_eq!(reload(&mut tracked, DEFAULT, Some(how_stated)), (0, Source::Config));
        }
    }

    #[test]
    fn a_generated_file_that_replaces_a_typed_one_changes_nothing() {
        assert_eq!(
            reload(&mut in_force(7), DEFAULT, Some(StatedBy::GeneratedFile)),
            (7, Source::Cache)
        );
    }

    #[test]
    fn a_default_that_appears_counts_only_if_somebody_typed_it() {
        for (how_stated, value) in [(StatedBy::FileLine, DEFAULT), (StatedBy::GeneratedFile, 7)] {
            let mut tracked = started_with(DEFAULT, None);
            see(&mut tracked, 7, TAKEOVER);
            assert_eq!(reload(&mut tracked, DEFAULT, Some(how_stated)).0, value);
        }
    }

    #[test]
    fn an_unchanged_instruction_yields_to_a_later_master_and_says_so() {
        let mut tracked = in_force(7);
        assert_eq!(see(&mut tracked, 8, TAKEOVER), (8, Source::Fabric));
        assert_eq!(reload(&mut tracked, 7, Some(StatedBy::FileLine)), (8, Source::Fabric));
        assert!(tracked.is_overruled());
        assert_eq!(see(&mut tracked, 7, TAKEOVER), (7, Source::Config));
    }

    #[test]
    fn a_change_outranks_what_was_in_force_before_it_but_not_what_came_after() {
        let mut tracked = in_force(7);
        reload(&mut tracked, 8, Some(StatedBy::FileLine));
        assert_eq!(see(&mut tracked, 7, UNDER_OURS), (8, Source::Config));
        assert_eq!(see(&mut tracked, 9, UNDER_OURS), (9, Source::Fabric));
    }

    #[test]
    fn a_change_that_the_master_has_made_too_is_no_longer_new() {
        let mut tracked = in_force(7);
        reload(&mut tracked, 8, Some(StatedBy::FileLine));
        see(&mut tracked, 8, UNDER_OURS);
        assert_eq!(see(&mut tracked, 7, UNDER_OURS), (7, Source::Fabric));
    }

    #[test]
    fn a_wiped_value_is_put_back_unless_a_master_of_ours_means_it() {
        assert_eq!(see(&mut in_force(7), DEFAULT, TAKEOVER), (7, Source::Config));
        assert_eq!(see(&mut in_force(7), DEFAULT, UNDER_OURS), (0, Source::Fabric));
    }

    #[test]
    fn an_instruction_of_unknown_age_adds_but_never_replaces() {
        assert_eq!(see(&mut started_with(7, None), DEFAULT, UNDER_OURS), (7, Source::Config));
        assert_eq!(see(&mut started_with(7, None), 8, UNDER_OURS), (8, Source::Fabric));
    }

    #[test]
    fn an_instruction_that_a_master_has_overruled_does_not_come_back_with_the_default() {
        let mut tracked = started_with(7, None);
        see(&mut tracked, 8, UNDER_OURS);
        assert_eq!(see(&mut tracked, DEFAULT, UNDER_OURS), (DEFAULT, Source::Fabric));
    }

    #[test]
    fn a_first_start_replaces_what_it_finds_only_with_leave() {
        let mut tracked = started_with(7, None);
        see(&mut tracked, 8, TAKEOVER);
        tracked.date_first_start(&DEFAULT, false);
        assert_eq!(tracked.value(&DEFAULT), &8);
        tracked.date_first_start(&DEFAULT, true);
        assert_eq!((tracked.value(&DEFAULT), tracked.replaced()), (&7, &[8][..]));
    }
}
