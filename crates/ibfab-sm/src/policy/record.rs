//! The policy record: all that an SM knows of the policy, in the form that is stored in
//! `policy.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::LazyLock;

use ibfab_policy::{Partitions, Qos, QosPolicy};
use serde::{Deserialize, Serialize};

use super::drains::Drains;
use super::groups::ListedGroups;
use super::numeric::{NUMBERS, Number};
use super::tracked::Tracked;
use super::values::{OPEN, PartitionFile, QosTables, qos_of, tables_of};
use super::{Observation, Policy};
use crate::holds::SharedHolds;
use crate::setting::StatedBy;
use crate::{Config, Drain, Setting, Source};

pub(crate) const VERSION: u32 = 1;

pub(super) static DEFAULTS: LazyLock<Config> = LazyLock::new(Config::default);

/// What an SM knows of the policy: the last value that it was given for each setting, and what
/// other masters have put in force since. A program that has no [`Store`](crate::Store) keeps it
/// [as bytes](Self::to_bytes), which hold the M_Key.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyRecord {
    /// Zero until a configuration has been seen.
    version: u32,
    generation: u64,
    pub(super) numbers: BTreeMap<Setting, Tracked<u64>>,
    pub(super) partitions: Tracked<PartitionFile>,
    /// The partitions that this SM last replaced, until it sees another master know of that.
    pub(super) superseded: Option<PartitionFile>,
    pub(super) listed_groups: Option<ListedGroups>,
    pub(super) qos_tables: Tracked<QosTables>,
    pub(super) qos_policy: Tracked<String>,
    pub(super) drains: Drains,
    /// The cables that are damped or sick.
    #[serde(default)]
    pub(crate) holds: SharedHolds,
    /// Another SM has been seen as master, so no later start is a first one.
    has_met_master: bool,
    /// A record was stored, and could not be read.
    pub(super) is_lost: bool,
    /// An operator has asked for the configuration and the defaults, whatever is found.
    #[serde(skip)]
    pub(super) is_reset: bool,
}

/// Shows no value, since one is the M_Key.
impl fmt::Debug for PolicyRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PolicyRecord").field("generation", &self.generation).finish_non_exhaustive()
    }
}

impl PolicyRecord {
    /// The record as JSON, which states its version.
    pub fn to_bytes(&self) -> Vec<u8> {
        let stored = Self { version: VERSION, ..self.clone() };
        serde_json::to_vec_pretty(&stored).expect("every key is a name")
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave. If that is damaged, or from a later release,
    /// the result says only that there was a policy, so that no blank fabric is brought up open.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::parse(bytes).unwrap_or_else(|_| Self::lost())
    }

    pub(crate) fn lost() -> Self {
        Self { is_lost: true, ..Self::default() }
    }

    /// The error is the number of the line at fault, since a message could quote the M_Key.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, usize> {
        let record: Self = serde_json::from_slice(bytes).map_err(|error| error.line())?;
        if record.version == VERSION { Ok(record) } else { Err(1) }
    }

    pub(crate) fn stated_version(bytes: &[u8]) -> Option<u32> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        serde_json::from_slice(bytes).ok().map(|Versioned { version }| version)
    }

    /// What was in force by the record of another port's SM, whose instructions are not ours.
    pub(crate) fn into_inherited(self) -> Self {
        Self {
            version: 0,
            has_met_master: false,
            numbers: self.numbers.into_iter().map(|(key, it)| (key, it.into_inherited())).collect(),
            partitions: self.partitions.into_inherited(),
            qos_tables: self.qos_tables.into_inherited(),
            qos_policy: self.qos_policy.into_inherited(),
            drains: self.drains.into_inherited(),
            ..self
        }
    }

    /// Whether it was written by an SM of this port.
    pub(crate) fn has_history(&self) -> bool {
        self.version > 0
    }

    /// Changes what is tracked of one number. Nothing is stored of those that nothing is known of.
    pub(super) fn update(&mut self, number: &Number, change: impl FnOnce(&mut Tracked<u64>, &u64)) {
        let mut tracked = self.numbers.remove(&number.setting).unwrap_or_default();
        change(&mut tracked, &(number.get)(&DEFAULTS));
        self.numbers.extend((!tracked.is_blank()).then_some((number.setting, tracked)));
    }

    /// Takes a configuration that has just been read.
    pub(crate) fn apply_config(&mut self, config: &Config) {
        let has_history = std::mem::replace(&mut self.version, VERSION) > 0;
        let how_stated = |setting| config.stated_by.get(&setting).copied();
        let (partitions, earlier) = (own_partitions(config), self.partitions.given().cloned());
        let is_stated = config.administration.partitions.is_stated();
        let of_partitions =
            is_stated.then(|| how_stated(Setting::Partitions).unwrap_or(StatedBy::Program));
        // A default partition file that a package has installed is not an operator's decision.
        let is_dated =
            has_history && (!has_stock_partitions(config) || self.partitions.is_stated());
        self.partitions.apply_config(partitions, &OPEN, of_partitions, is_dated);
        if self.partitions.is_new() && self.partitions.given() != earlier.as_ref() {
            self.forget_what_went_with_partitions();
        }
        for number in NUMBERS {
            // Stated partitions are enforced from the moment that nothing says otherwise.
            let is_implied = is_stated && number.setting == Setting::Enforcement;
            let how_stated = match how_stated(number.setting) {
                None | Some(StatedBy::GeneratedFile) if is_implied => Some(StatedBy::OtherLines),
                how_stated => how_stated,
            };
            let value = (number.get)(config);
            self.update(number, |it, default| {
                it.apply_config(value, default, how_stated, has_history)
            });
        }
        let (tables, policy) = own_qos(config);
        self.qos_tables.apply_config(tables, &None, how_stated(Setting::QosTables), has_history);
        self.qos_policy.apply_config(
            policy,
            &String::new(),
            how_stated(Setting::QosPolicy),
            has_history,
        );
        let has_drains =
            !config.drains.is_empty() || how_stated(Setting::Drains) != Some(StatedBy::MissingFile);
        self.drains.apply_config(has_drains.then_some(&config.drains));
    }

    /// The groups and the enforcement of other partitions say nothing about new ones.
    pub(super) fn forget_what_went_with_partitions(&mut self) {
        self.listed_groups = None;
        self.numbers.entry(Setting::Enforcement).and_modify(Tracked::forget_inherited);
    }

    /// Forgets what was stored or inherited: each setting gets its configured or default value.
    pub(crate) fn reset(&mut self, config: &Config) {
        self.partitions.impose(own_partitions(config), &OPEN);
        for number in NUMBERS {
            self.update(number, |it, default| it.impose((number.get)(config), default));
        }
        let (tables, policy) = own_qos(config);
        self.qos_tables.impose(tables, &None);
        self.qos_policy.impose(policy, &String::new());
        self.drains.reset();
        (self.listed_groups, self.is_lost, self.is_reset) = (None, false, true);
    }

    pub(crate) fn meet_master(&mut self) {
        self.has_met_master = true;
    }

    /// Decides whether the configuration of a first start is newer than what the subnet holds. On
    /// the last master's own port it is, because an operator has replaced that master. Elsewhere
    /// the files may be those of a forgotten standby, so they may add and tighten, but replace
    /// nothing.
    pub(crate) fn date_first_start(&mut self, config: &Config, observation: Observation<'_>) {
        if self.has_met_master {
            return;
        }
        let (was_new, was_last_master) = (self.partitions.is_new(), observation.was_last_master);
        if !has_stock_partitions(config) {
            let both = self.partitions.given().zip(self.partitions.inherited());
            let tightens =
                both.is_some_and(|(given, found)| given.is_within(found, observation.subnet));
            self.partitions.date_first_start(&OPEN, was_last_master || tightens);
        }
        if self.partitions.is_new() && !was_new {
            self.forget_what_went_with_partitions();
        }
        for number in NUMBERS {
            self.update(number, |it, default| it.date_first_start(default, was_last_master));
        }
        self.qos_tables.date_first_start(&None, was_last_master);
        self.qos_policy.date_first_start(&String::new(), was_last_master);
    }

    /// Notes that a sweep has written the policy to the ports, except for the settings that it left
    /// `unmet`.
    pub(crate) fn mark_in_force(&mut self, unmet: &[Setting]) {
        let is_met = |setting| !unmet.contains(&setting);
        for (_, tracked) in self.numbers.iter_mut().filter(|(setting, _)| is_met(**setting)) {
            tracked.mark_in_force();
        }
        if is_met(Setting::Partitions) {
            self.superseded =
                self.partitions.replaced().first().cloned().or(self.superseded.take());
            self.partitions.mark_in_force();
        }
        self.qos_tables.mark_in_force();
        self.qos_policy.mark_in_force();
        self.drains.mark_in_force();
        self.is_reset = false;
    }

    pub(crate) fn add_drain(&mut self, drain: Drain) {
        self.drains.add(drain);
    }

    pub(crate) fn release_drains(&mut self, is_released: impl Fn(&Drain) -> bool) {
        self.drains.release(is_released);
    }

    /// The policy that results for an SM with the configuration `own`. Its generation is above that
    /// of the `earlier` policy if any value differs.
    pub(crate) fn policy(&mut self, own: &Config, earlier: Option<&Policy>) -> Policy {
        let mut policy = Policy {
            generation: self.generation,
            config: own.clone(),
            sources: BTreeMap::new(),
            overruled: BTreeSet::new(),
            new: BTreeSet::new(),
            chosen: BTreeSet::new(),
            undone_qos: self.qos_tables.replaced().iter().any(Option::is_some).then(Qos::default),
            replaced_partitions: self.partitions.replaced().iter().map(|it| it.0.clone()).collect(),
        };
        let blank = Tracked::default();
        for Number { setting, get, set } in NUMBERS {
            let (tracked, default) = (self.numbers.get(setting).unwrap_or(&blank), get(&DEFAULTS));
            let value = *policy.take(*setting, tracked, &default);
            set(&mut policy.config, value);
        }
        self.add_qos(&mut policy);
        self.add_partitions(&mut policy);
        policy.config.drains = self.drains.in_force().to_vec();
        policy.note(Setting::Drains, self.drains.source(), self.drains.is_overruled());

        // Routes give way to QoS that is in force, where the configuration has not chosen both.
        if policy.config.administration.check_lanes(own.routing.vls()).is_err() {
            policy.config.routing.router = own.routing.router.clone().with_vls(1);
        }
        let is_changed = earlier.map_or(!policy.new.is_empty(), |it| !it.has_values_of(&policy));
        self.generation += u64::from(is_changed || self.generation == 0);
        Policy { generation: self.generation, ..policy }
    }

    fn add_qos(&self, policy: &mut Policy) {
        let mut qos = qos_of(policy.take(Setting::QosTables, &self.qos_tables, &None));
        if let Some(qos) = &mut qos {
            let none = String::new();
            let file = policy.take(Setting::QosPolicy, &self.qos_policy, &none);
            qos.policy = QosPolicy::parse(file.as_bytes()).unwrap_or_default();
        }
        policy.config.administration.qos = qos;
    }

    fn add_partitions(&self, policy: &mut Policy) {
        let PartitionFile(partitions) = policy.take(Setting::Partitions, &self.partitions, &OPEN);
        let has_qos = policy.qos().is_some();
        let mut groups: Vec<_> = partitions.groups(has_qos).collect();
        // Partitions that were found on the fabric have only the usual broadcast groups.
        if let Some(PartitionFile(given)) = self.partitions.inherited().and(self.partitions.given())
        {
            groups = ListedGroups::answered(given.groups(has_qos)).over(groups.into_iter());
        }
        let listed = self.listed_groups.as_ref().map(|it| it.over(groups.iter().copied()));
        let partitions = Partitions::clone(partitions);
        policy.config.administration.partitions = match listed.filter(|it| *it != groups) {
            Some(listed) => {
                let is_stated = policy.source(Setting::Partitions) == Source::Config;
                policy.note(Setting::Groups, Source::Master, is_stated);
                partitions.with_groups(listed)
            }
            None if self.partitions.inherited().is_some() => partitions.with_groups(groups),
            None => partitions,
        };
    }
}

impl Policy {
    /// The value of a setting, whose source is noted.
    fn take<'a, T>(&mut self, setting: Setting, tracked: &'a Tracked<T>, default: &'a T) -> &'a T
    where
        T: Clone + PartialEq,
    {
        self.note(setting, tracked.source(default), tracked.is_overruled());
        self.new.extend(tracked.is_new().then_some(setting));
        self.chosen.extend(tracked.given().or(tracked.inherited()).map(|_| setting));
        tracked.value(default)
    }

    fn note(&mut self, setting: Setting, source: Source, is_overruled: bool) {
        self.sources.extend((source != Source::Default).then_some((setting, source)));
        self.overruled.extend(is_overruled.then_some(setting));
    }
}

fn own_partitions(config: &Config) -> PartitionFile {
    let partitions = &config.administration.partitions;
    if partitions.is_stated() { partitions.clone().into() } else { OPEN.clone() }
}

fn has_stock_partitions(config: &Config) -> bool {
    config.administration.partitions.is_open()
        && config.stated_by.get(&Setting::Partitions) == Some(&StatedBy::GeneratedFile)
}

fn own_qos(config: &Config) -> (QosTables, String) {
    let qos = config.administration.qos.as_ref();
    (tables_of(qos), qos.map(|qos| qos.policy.to_string()).unwrap_or_default())
}
