//! Writes a configuration file, as OpenSM's `-c` does.

use std::io;
use std::path::Path;

use ibfab_text::decode;

use super::given::GivenValues;
use super::keys::{Key, Source, Treatment};
use super::options::{self};
use super::value::Value;
use super::{Origin, Review, Verdict, text};
use crate::store::write_durably;

const HEADER: &str = "\
# Settings of ibfab sm, format 1. OpenSM reads this file too, and passes over the keys it lacks.
# Check a change with: ibfab sm --check -F FILE
";

/// OpenSM has defaults of its own for these, which `(null)` would take away.
const LEFT_UNSET: [&str; 2] = ["log_file", "dump_files_dir"];

impl Review {
    /// Writes every key that is applied, with its value or its default, and every other key that
    /// was given. The file may hold secrets, so it is its owner's alone.
    ///
    /// An older file is replaced only if each of its settings carries over or has been given anew.
    /// A copy of it is then kept as `NAME.~1~`, or with the next free number.
    ///
    /// # Errors
    /// If a value is invalid or cannot be put in such a file, or the file cannot be written. The
    /// kind is [`AlreadyExists`](io::ErrorKind::AlreadyExists) if a setting would be lost. An older
    /// file is untouched in each case.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        if let Some(finding) = self.findings().iter().find(|it| it.verdict == Verdict::Invalid) {
            return Err(io::Error::other(finding.to_string()));
        }
        let mut given = self.settings.entries.by_key.iter();
        if let Some((key, _)) = given.find(|(_, entry)| entry.value.contains(['#', '\n', '\r'])) {
            return Err(io::Error::other(format!("the value of {key} has a # or a line break")));
        }
        let (path, text) = (path.canonicalize().unwrap_or(path.to_owned()), self.template());
        if path.is_file() {
            let old = text::read_bytes(&path)?;
            if !old.is_empty() && old != text.as_bytes() {
                self.ensure_nothing_is_lost(&path, &decode(&old))?;
                keep_copy(&path, &old)?;
            }
        } else if path.exists() {
            // A device, such as /dev/stdout, must be written to and not replaced.
            return std::fs::write(path, text);
        }
        write_durably(&path, text.as_bytes(), true)
    }

    /// `-c` is easily typed for `-F`, and a running SM would obey the result at its next reload. A
    /// copy does not make up for that.
    fn ensure_nothing_is_lost(&self, path: &Path, old_text: &str) -> io::Result<()> {
        let refuse = |why: String| Err(io::Error::new(io::ErrorKind::AlreadyExists, why));
        let mut old = GivenValues::default();
        if !options::parse(old_text, path, &mut old).is_ok_and(|malformed| malformed.is_empty()) {
            return refuse("it exists, and is no configuration file; give another name".to_owned());
        }
        let lost = old.by_key.iter().filter(|(name, entry)| self.loses(name, Value(&entry.value)));
        let Some((name, _)) = lost.min_by_key(|(_, entry)| entry.order) else { return Ok(()) };
        refuse(format!(
            "it exists, and its {name} would be lost; read it with -F, or give another name"
        ))
    }

    /// Whether a key's `old` value would give way to one that nobody asked for.
    fn loses(&self, name: &str, old: Value<'_>) -> bool {
        let entries = &self.settings.entries;
        let Some(new) = entries.by_key.get(name) else {
            return !Key::named(name).is_some_and(|key| old.means(key.default_value()));
        };
        let is_asked_for = match new.origin {
            Origin::CommandLine => true,
            Origin::Line(..) => entries.is_file_named,
            Origin::Implied => false,
        };
        !is_asked_for && !old.means(&new.value)
    }

    fn template(&self) -> String {
        let (entries, mut text) = (&self.settings.entries, HEADER.to_owned());
        for key in Key::all() {
            let line = match (entries.value(key.name()), key.rule, key.source()) {
                (Some(value), ..) => format!("{} {}", key.name(), value.0),
                (None, Treatment::Applied(_), Source::OpenSm)
                    if !LEFT_UNSET.contains(&key.name()) =>
                {
                    format!("{} {}", key.name(), key.default_value())
                }
                (None, Treatment::Applied(_), _) => {
                    format!("#{} {}", key.name(), key.default_value())
                }
                (None, ..) => continue,
            };
            let kind = if key.is_applied() { "" } else { "Not applied: " };
            text += &format!("\n# {kind}{}\n{line}\n", key.note());
        }
        for (name, entry) in entries.by_key.iter().filter(|(name, _)| Key::named(name).is_none()) {
            text += &format!("\n# Unknown to ibfab\n{name} {}\n", entry.value);
        }
        text
    }
}

/// Writes `contents` under a name beside `path` that no file has.
fn keep_copy(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut copies = (1_u32..).map(|number| path.with_added_extension(format!("~{number}~")));
    let free = copies.find(|copy| copy.symlink_metadata().is_err());
    write_durably(&free.expect("the numbers have no end"), contents, true)
}
