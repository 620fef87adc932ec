//! The keys that files and flags have given, each with its value and its origin.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ibfab_route::Router;

use super::value::Value;

/// A file with more than this is no configuration.
pub(super) const MAX_KEYS: usize = 2000;

/// Adds one of the program's own engines to a router.
pub(super) type OwnEngine = Arc<dyn Fn(Router) -> Router + Send + Sync>;

/// Where a key got its value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// A file, and the line in it, counting from 1.
    Line(Arc<Path>, usize),
    /// The command line.
    CommandLine,
    /// Nowhere: a file was found where OpenSM looks for it.
    Implied,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(path, line) => write!(f, "{}:{line}", path.display()),
            Self::CommandLine => f.write_str("command line"),
            Self::Implied => f.write_str("by default"),
        }
    }
}

/// The value that a key ends up with.
#[derive(Clone)]
pub(super) struct GivenValue {
    pub(super) value: String,
    pub(super) origin: Origin,
    /// Its place among all that were given.
    pub(super) order: usize,
    /// It was written `key = value`, which OpenSM does not understand.
    pub(super) has_equals_sign: bool,
}

/// Keys and their values. As in OpenSM, the last value given counts.
#[derive(Clone, Default)]
pub(super) struct GivenValues {
    pub(super) by_key: BTreeMap<String, GivenValue>,
    /// The values that a later one replaced. They have no effect, but may be mistakes.
    pub(super) overridden: Vec<(String, GivenValue)>,
    /// The program's own engines, which `routing_engine` may name.
    pub(super) engines: BTreeMap<String, OwnEngine>,
    pub(super) given: usize,
    /// The configuration file, if it has any key.
    pub(super) file: Option<Arc<Path>>,
    /// The file was asked for by name, and not found in a usual place.
    pub(super) is_file_named: bool,
}

impl GivenValues {
    pub(super) fn insert(&mut self, key: &str, value: &str, origin: Origin, has_equals_sign: bool) {
        self.given += 1;
        if let Origin::Line(path, _) = &origin {
            self.file = Some(path.clone());
        }
        let entry =
            GivenValue { value: value.to_owned(), origin, order: self.given, has_equals_sign };
        let key = key.to_ascii_lowercase();
        let Some(earlier) = self.by_key.insert(key.clone(), entry) else { return };
        if earlier.origin == Origin::CommandLine || self.overridden.len() < MAX_KEYS {
            self.overridden.push((key, earlier));
        }
    }

    /// Every value, in the order given.
    pub(super) fn in_order(&self) -> Vec<(&String, &GivenValue)> {
        let overridden = self.overridden.iter().map(|(key, entry)| (key, entry));
        let mut all: Vec<_> = self.by_key.iter().chain(overridden).collect();
        all.sort_by_key(|(_, entry)| entry.order);
        all
    }

    pub(super) fn value(&self, key: &str) -> Option<Value<'_>> {
        self.by_key.get(key).map(|entry| Value(&entry.value))
    }
}

/// Shows no value, since some are secret.
impl fmt::Debug for GivenValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.by_key.keys()).finish()
    }
}
