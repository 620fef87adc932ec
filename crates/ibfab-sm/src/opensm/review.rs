//! The review of a whole configuration: a finding for every key, and the settings that result.

use super::draft::Draft;
use super::given::GivenValues;
use super::judge::judge;
use super::keys::{Key, Treatment};
use super::value::{NULL, Value};
use super::{Error, Finding, Settings, Verdict, overridden};

/// A configuration, with a finding for each key that was given.
#[derive(Debug)]
pub struct Review {
    findings: Vec<Finding>,
    needing_restart: Vec<&'static str>,
    pub(super) settings: Settings,
}

impl Review {
    pub(super) fn of(
        mut entries: GivenValues,
        mut findings: Vec<Finding>,
        running: Option<&Settings>,
    ) -> Self {
        let needing_restart =
            running.map_or_else(Vec::new, |running| pin(&mut entries, &running.entries));
        let mistakes = overridden::mistakes(&mut entries, running.is_some());
        let mut in_order: Vec<_> = entries.by_key.iter().collect();
        in_order.sort_by_key(|(_, entry)| entry.order);

        let mut draft = Draft::default();
        findings.extend(in_order.into_iter().map(|(name, entry)| judge(name, entry, &mut draft)));
        let (settings, remarks) = draft.finish(entries, running);
        remarks.into_iter().for_each(|remark| remark.amend(&mut findings));
        allow(&settings.entries, &mut findings);
        findings.extend(mistakes);
        Self { findings, needing_restart, settings }
    }

    /// One finding for each key, in the order given. Lines that have no key come first. Last come
    /// the overridden values that are wrong, or that name a file.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The keys whose new values a reload cannot apply.
    pub fn needing_restart(&self) -> &[&'static str] {
        &self.needing_restart
    }

    /// The settings.
    ///
    /// # Errors
    /// If any finding [stops the start](Verdict::stops_the_start).
    pub fn into_settings(mut self) -> Result<Settings, Error> {
        self.findings.retain(|finding| finding.verdict.stops_the_start());
        if self.findings.is_empty() {
            Ok(self.settings)
        } else {
            Err(Error::Refused(self.findings))
        }
    }
}

/// Gives the keys that need a restart their `running` values, and returns those that had others.
fn pin(entries: &mut GivenValues, running: &GivenValues) -> Vec<&'static str> {
    let mut pinned = Vec::new();
    for key in Key::all().filter(|key| key.needs_restart()) {
        let [wanted, current] = [&*entries, running]
            .map(|it| it.value(key.name()).unwrap_or(Value(key.default_value())));
        let is_valid = |rule: &Treatment| match rule {
            Treatment::Applied(apply) => {
                wanted.0 == NULL || apply(&mut Draft::default(), wanted).is_ok()
            }
            _ => true,
        };
        // A bad value stays, to be refused now and not at the next restart.
        if wanted.means(current.0) || !is_valid(&key.rule) {
            continue;
        }
        pinned.push(key.name());
        match running.by_key.get(key.name()) {
            Some(entry) => entries.by_key.insert(key.name().to_owned(), entry.clone()),
            None => entries.by_key.remove(key.name()),
        };
    }
    pinned
}

/// Lets the blocking keys that `allow_unsupported` names pass with a warning.
fn allow(entries: &GivenValues, findings: &mut [Finding]) {
    let allowed = entries.value("allow_unsupported");
    for finding in findings.iter_mut().filter(|finding| finding.verdict == Verdict::Blocking) {
        if allowed.is_some_and(|allowed| allowed.allows(&finding.key)) {
            finding.verdict = Verdict::Unsupported;
        }
    }
}
