//! The policy: the values that are to be in force on the subnet, and where each came from.
//!
//! A configuration may not state a setting, or may be older than what another master has put in
//! force. So a sweep never reads the configuration. The [`PolicyRecord`] weighs the configuration
//! against what was stored and against what is [`observed`] on the ports, and the result is the
//! [`Policy`] that a sweep writes.

mod drains;
mod groups;
mod numeric;
mod observation;
mod observe;
pub(crate) mod observed;
mod record;
mod sync_message;
mod tracked;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use ibfab_policy::{Enforcement, Partitions, Qos};

pub(crate) use self::groups::ListedGroups;
pub(crate) use self::observation::Observation;
pub use self::record::PolicyRecord;
pub(crate) use self::record::VERSION;
pub(crate) use self::sync_message::SyncMessage;
use crate::{AddressConfig, Config, Drain, LinkConfig, Protection, Setting, Source};

/// The partitions, QoS, M_Key, link parameters and drains that a master keeps in force, or that a
/// standby would keep if it took over now.
///
/// It displays as a sentence that says where it came from.
#[derive(Clone, Debug)]
pub struct Policy {
    generation: u64,
    /// The SM's configuration, with the value in force of each setting.
    config: Config,
    /// Those that are not [`Source::Default`].
    sources: BTreeMap<Setting, Source>,
    overruled: BTreeSet<Setting>,
    new: BTreeSet<Setting>,
    /// Those whose value some operator has chosen, even if it is the default.
    chosen: BTreeSet<Setting>,
    /// The partitions that new ones replace, which some ports may still have.
    replaced_partitions: Vec<Arc<Partitions>>,
    /// If QoS has just been turned off, the default SL2VL and VLArb tables that replace its tables.
    undone_qos: Option<Qos>,
}

impl Policy {
    /// A number that rises whenever a value changes. It outlives a restart.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Where the value of a setting came from.
    pub fn source(&self, setting: Setting) -> Source {
        self.sources.get(&setting).copied().unwrap_or(Source::Default)
    }

    /// Each setting that somebody has given a value, with its source.
    pub fn sources(&self) -> impl Iterator<Item = (Setting, Source)> + Clone {
        self.sources.iter().map(|(&setting, &source)| (setting, source))
    }

    /// The settings for which this SM's configuration names another value, which is not known to be
    /// newer than the one in force.
    pub fn differences(&self) -> impl Iterator<Item = Setting> + Clone {
        self.overruled.iter().copied()
    }

    /// Which ports may talk to which, and the groups that exist without members.
    pub fn partitions(&self) -> &Partitions {
        &self.config.administration.partitions
    }

    /// Which packets of hosts the switches check.
    pub fn enforcement(&self) -> Enforcement {
        self.config.administration.enforcement
    }

    /// How traffic classes share links, if QoS is on.
    pub fn qos(&self) -> Option<&Qos> {
        self.config.administration.qos.as_ref()
    }

    /// What end ports are told.
    pub fn addressing(&self) -> &AddressConfig {
        &self.config.addressing
    }

    /// What is set on links.
    pub fn links(&self) -> &LinkConfig {
        &self.config.links
    }

    /// How ports are locked against other SMs.
    pub fn protection(&self) -> &Protection {
        &self.config.protection
    }

    /// What traffic is kept away from.
    pub fn drains(&self) -> &[Drain] {
        &self.config.drains
    }

    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    /// Whether an operator has just changed the setting, and no sweep has yet put it in force.
    pub(crate) fn is_new(&self, setting: Setting) -> bool {
        self.new.contains(&setting)
    }

    /// Whether an operator of this SM asked for the value, now or earlier.
    pub(crate) fn is_given(&self, setting: Setting) -> bool {
        self.is_new(setting) || matches!(self.source(setting), Source::Config | Source::Cache)
    }

    /// The SL2VL and VLArb tables that ports are to get, if any.
    pub(crate) fn qos_tables(&self) -> Option<&Qos> {
        self.qos().or(self.undone_qos.as_ref())
    }

    pub(crate) fn replaced_partitions(&self) -> impl Iterator<Item = &Partitions> {
        self.replaced_partitions.iter().map(Arc::as_ref)
    }

    /// Whether the two have the same values, wherever those came from.
    fn has_values_of(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|policy| {
            let Config { addressing, links, protection, drains, .. } = &policy.config;
            let isolation = (policy.partitions(), policy.enforcement());
            (addressing, links, protection, drains, isolation, policy.qos())
        });
        one == other
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut by_source = BTreeMap::<Source, Vec<Setting>>::new();
        self.sources().for_each(|(it, source)| by_source.entry(source).or_default().push(it));
        write!(f, "generation {}: ", self.generation)?;
        for (source, settings) in &by_source {
            write!(f, "{} from {source}; ", Setting::list(settings))?;
        }
        let rest = if by_source.is_empty() { "everything" } else { "the rest" };
        write!(f, "{rest} from {}", Source::Default)?;
        if !self.overruled.is_empty() {
            let differences = Setting::list(&self.overruled);
            write!(f, "; this manager's configuration differs in {differences}")?;
        }
        Ok(())
    }
}
