//! Every key that is known, and what is done about it.

mod administration;
mod fabric;
mod operation;
mod own;
mod routing;
mod vendor;

pub(super) use vendor::ADAPTIVE_ROUTING;

use super::draft::Draft;
use super::value::{NULL, Parsed, Value};

const TABLES: [(Source, &[Key]); 6] = [
    (Source::OpenSm, fabric::KEYS),
    (Source::OpenSm, routing::KEYS),
    (Source::OpenSm, administration::KEYS),
    (Source::OpenSm, operation::KEYS),
    (Source::Ibfab, own::KEYS),
    (Source::Vendor, vendor::KEYS),
];

/// Which subnet manager a key comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// OpenSM, as distributions ship it.
    OpenSm,
    /// The switch vendor's own build of OpenSM.
    Vendor,
    /// This one.
    Ibfab,
}

/// A key of `opensm.conf`, and what is done about it.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    name: &'static str,
    default: &'static str,
    note: &'static str,
    needs_restart: bool,
    pub(super) rule: Treatment,
}

/// Checks a value, and puts it in the settings.
type Apply = fn(&mut Draft, Value<'_>) -> Parsed;

#[derive(Clone, Copy, Debug)]
pub(super) enum Treatment {
    Applied(Apply),
    Harmless,
    /// Earns a warning when it would have taken effect.
    Unsupported(When),
    /// Stops the start when it would have taken effect.
    Blocking(When),
}

/// When an unsupported key would have taken effect.
#[derive(Clone, Copy, Debug)]
pub(super) enum When {
    /// It is neither unset, nor FALSE, nor zero.
    On,
    /// It has any value at all, even zero.
    Given,
    FileExists,
    /// It has none of these values.
    Not(&'static [&'static str]),
}

impl When {
    pub(super) fn holds(self, value: Value<'_>) -> bool {
        match self {
            Self::On => !value.is_off(),
            Self::Given => value.text().is_some(),
            Self::FileExists => value.names_a_file(),
            Self::Not(idle) => value.text().is_some() && !idle.iter().any(|idle| value.means(idle)),
        }
    }

    fn describe(self) -> String {
        match self {
            Self::On | Self::Given => "if set".to_owned(),
            Self::FileExists => "if the file exists".to_owned(),
            Self::Not(idle) => format!("unless {}", idle.join(" or ")),
        }
    }
}

impl Key {
    /// Every key: OpenSM's, then ours, then the vendor's.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        TABLES.into_iter().flat_map(|(_, keys)| keys)
    }

    /// The key with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|key| key.name == name)
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Which subnet manager it comes from.
    pub fn source(&self) -> Source {
        let table = TABLES.iter().find(|(_, keys)| keys.iter().any(|key| key.name == self.name));
        table.expect("keys are made only in the tables").0
    }

    /// The value that it has here when it is not given, or `(null)`.
    pub fn default_value(&self) -> &'static str {
        self.default
    }

    /// What is done about it, such as `applied` or `warning if the file exists`.
    pub fn treatment(&self) -> String {
        match self.rule {
            Treatment::Applied(_) if self.needs_restart => "applied at the start".to_owned(),
            Treatment::Applied(_) => "applied".to_owned(),
            Treatment::Harmless => "harmless".to_owned(),
            Treatment::Unsupported(when) => format!("warning {}", when.describe()),
            Treatment::Blocking(when) => format!("stops the start {}", when.describe()),
        }
    }

    /// What it does, why it is harmless, or what is lost without it.
    pub fn note(&self) -> &'static str {
        self.note
    }

    /// Whether it has an effect.
    pub fn is_applied(&self) -> bool {
        matches!(self.rule, Treatment::Applied(_))
    }

    /// Whether a reload cannot change it.
    pub fn needs_restart(&self) -> bool {
        self.needs_restart
    }

    const fn at_start(self) -> Self {
        Self { needs_restart: true, ..self }
    }
}

const fn key(name: &'static str, rule: Treatment, note: &'static str) -> Key {
    Key { name, default: NULL, note, needs_restart: false, rule }
}

const fn applied(
    name: &'static str,
    default: &'static str,
    note: &'static str,
    apply: Apply,
) -> Key {
    Key { default, ..key(name, Treatment::Applied(apply), note) }
}

const fn harmless(name: &'static str, why: &'static str) -> Key {
    key(name, Treatment::Harmless, why)
}

const fn unsupported(name: &'static str, when: When, loss: &'static str) -> Key {
    key(name, Treatment::Unsupported(when), loss)
}

const fn blocking(name: &'static str, when: When, loss: &'static str) -> Key {
    key(name, Treatment::Blocking(when), loss)
}

/// An assignment that is a whole rule.
fn set<T>(setting: &mut T, value: T) -> Parsed {
    *setting = value;
    Ok(())
}
