//! Where settings come from: a file, and the flags that override it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ibfab_route::{Engine, Router};

use super::given::{GivenValues, MAX_KEYS};
use super::review::Review;
use super::value::Value;
use super::{Error, Finding, Flag, Origin, Settings, Verdict, overridden, text};

/// Where distributions keep OpenSM's files.
const SYSTEM_FOLDERS: [&str; 2] = ["/etc/opensm", "/etc/rdma"];

/// The files that OpenSM reads without being told to, and the keys that would name them.
const IMPLIED_FILES: [(&str, &str); 3] = [
    ("partition_config_file", "partitions.conf"),
    ("qos_policy_file", "qos-policy.conf"),
    ("prefix_routes_file", "prefix-routes.conf"),
];

const MAX_MALFORMED_LINES: usize = 20;

/// A configuration file and the flags that override it. Files are read anew for each review.
#[derive(Clone, Debug, Default)]
pub struct Options {
    file: Option<PathBuf>,
    overridden_files: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    overrides: GivenValues,
    verbosity: u8,
}

impl Options {
    /// No file and no flags, which gives the defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// As OpenSM starts: `opensm.conf`, `partitions.conf`, `qos-policy.conf` and
    /// `prefix-routes.conf` are read from `/etc/opensm` or `/etc/rdma`, if they are there.
    pub fn system() -> Self {
        Self::in_folders(SYSTEM_FOLDERS)
    }

    /// As [`system`](Self::system), with other folders to look in.
    pub fn in_folders(folders: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { folders: folders.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Reads this file in place of `opensm.conf`. It must exist. Of several, only the last is read,
    /// and a review warns of the others.
    #[must_use]
    pub fn with_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.overridden_files.extend(self.file.replace(path.into()));
        self
    }

    /// Gives a key a value, whatever the file says. A bad value is a mistake even if a later one
    /// replaces it.
    #[must_use]
    pub fn with_key(mut self, key: &str, value: &str) -> Self {
        self.overrides.insert(key, value.trim(), Origin::CommandLine, false);
        self
    }

    /// Lets `routing_engine` and `-R` name this engine, by its [name](Engine::name).
    #[must_use]
    pub fn with_engine(mut self, engine: impl Engine + Clone + 'static) -> Self {
        let name = engine.name().to_owned();
        let add = move |router: Router| router.with_engine(engine.clone());
        self.overrides.engines.insert(name, Arc::new(add));
        self
    }

    /// Applies one use of a flag. One that takes no value is given an empty one.
    #[must_use]
    pub fn with_flag(mut self, flag: &Flag, value: &str) -> Self {
        match flag.assignment(value) {
            Some((key, value)) => self.with_key(key, &value),
            None => {
                self.verbosity = self.verbosity.saturating_add(flag.is_verbose().into());
                self
            }
        }
    }

    /// Reads every file and judges every key. It touches no fabric.
    ///
    /// # Errors
    /// If the configuration file cannot be read. Any other mistake is a finding.
    pub fn review(&self) -> Result<Review, Error> {
        let (entries, mut findings) = self.gather()?;
        let unread = self.overridden_files.iter().filter(|&path| Some(path) != self.file.as_ref());
        findings.extend(unread.filter_map(|path| overridden::configuration_file(path)));
        Ok(Review::of(entries, findings, None))
    }

    /// As [`review`](Self::review), for a daemon that is `running`. Keys that
    /// [need a restart](Review::needing_restart) keep the values that they have there. So does
    /// whatever the program has changed in those settings, unless the files have changed it too.
    ///
    /// # Errors
    /// If the configuration file cannot be read, or has lost all its keys.
    pub fn review_for_reload(&self, running: &Settings) -> Result<Review, Error> {
        let (entries, malformed) = self.gather_again(running)?;
        Ok(Review::of(entries, malformed, Some(running)))
    }

    /// The same before a [reset](crate::SubnetManager::reset_policy), which also changes the LMC
    /// and the subnet prefix.
    ///
    /// # Errors
    /// As for a reload.
    pub fn review_for_reset(&self, running: &Settings) -> Result<Review, Error> {
        let ((entries, malformed), mut running) = (self.gather_again(running)?, running.clone());
        for key in ["lmc", "subnet_prefix"] {
            running.entries.by_key.remove(key);
            running
                .entries
                .by_key
                .extend(entries.by_key.get(key).map(|it| (key.into(), it.clone())));
        }
        Ok(Review::of(entries, malformed, Some(&running)))
    }

    fn gather_again(&self, running: &Settings) -> Result<(GivenValues, Vec<Finding>), Error> {
        // A file that has gone, or is caught half saved, is no request for the defaults.
        let was_read = running.entries.file.as_deref().map(Path::to_path_buf);
        let options = Self { file: self.file.clone().or(was_read.clone()), ..self.clone() };
        let (entries, malformed) = options.gather()?;
        if let Some(path) = was_read.filter(|_| entries.file.is_none() && malformed.is_empty()) {
            let cause = std::io::Error::other(
                "it has no keys now; for the defaults, give it one and reset the policy",
            );
            return Err(Error::Unreadable { path, cause });
        }
        Ok((entries, malformed))
    }

    /// The configuration file that a review reads, if there is one.
    pub fn file_in_use(&self) -> Option<PathBuf> {
        self.file.clone().or_else(|| self.find("opensm.conf").map(PathBuf::from))
    }

    fn find(&self, name: &str) -> Option<String> {
        let mut paths = self.folders.iter().map(|folder| folder.join(name).display().to_string());
        paths.find(|path| Value(path).names_a_file())
    }

    /// Returns every key, and the lines that have none.
    pub(super) fn gather(&self) -> Result<(GivenValues, Vec<Finding>), Error> {
        let mut entries =
            GivenValues { is_file_named: self.file.is_some(), ..GivenValues::default() };
        entries.engines.clone_from(&self.overrides.engines);
        let mut malformed = Vec::new();
        for (key, name) in IMPLIED_FILES {
            if let Some(path) = self.find(name) {
                entries.insert(key, &path, Origin::Implied, false);
            }
        }
        if let Some(path) = self.file_in_use() {
            let read = text::read(&path).and_then(|text| parse(&text, &path, &mut entries));
            malformed = read.map_err(|cause| Error::Unreadable { path, cause })?;
        }
        for (key, entry) in self.overrides.in_order() {
            match is_key(key) {
                true => entries.insert(key, &entry.value, Origin::CommandLine, false),
                false => malformed.push(malformed_at(Origin::CommandLine)),
            }
        }
        for _ in 0..self.verbosity {
            let flags = entries.value("log_flags").and_then(Value::integer).unwrap_or(0x03);
            let flags = format!("{:#04x}", (flags << 1 | 1) & 0xff);
            entries.insert("log_flags", &flags, Origin::CommandLine, false);
        }
        Ok((entries, malformed))
    }
}

/// Adds the keys of a file to `entries`, and returns the lines that have none.
pub(super) fn parse(
    text: &str,
    path: &Path,
    entries: &mut GivenValues,
) -> std::io::Result<Vec<Finding>> {
    let (path, mut malformed) = (Arc::<Path>::from(path), Vec::new());
    for (number, line) in ibfab_text::numbered_lines(text) {
        let line = line.split('#').next().unwrap_or_default().trim_end();
        let (key, rest) =
            line.split_at(line.find(|c: char| c.is_whitespace() || c == '=').unwrap_or(line.len()));
        let origin = Origin::Line(path.clone(), number);
        if is_key(key) {
            let after_sign = rest.trim_start().strip_prefix('=');
            let value = text::unquote(after_sign.unwrap_or(rest).trim_start());
            entries.insert(key, value, origin, after_sign.is_some());
        } else if !line.is_empty() {
            malformed.push(malformed_at(origin));
        }
        if malformed.len() > MAX_MALFORMED_LINES || entries.by_key.len() > MAX_KEYS {
            let text = format!("by line {number}, it is clearly no file of OpenSM's options");
            return Err(std::io::Error::other(text));
        }
    }
    Ok(malformed)
}

/// Whether a word can be the name of a key, and so is safe to print: it cannot hold a secret.
fn is_key(word: &str) -> bool {
    word.len() <= 64
        && word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        && word.chars().any(|c| !c.is_ascii_hexdigit())
        && word.chars().filter(char::is_ascii_digit).count() <= 3
        && !word.to_ascii_lowercase().contains("0x")
}

fn malformed_at(origin: Origin) -> Finding {
    let note = "expected the name of a key, a space and a value; a comment begins with #";
    Finding::new("", origin, Verdict::Invalid, note)
}
