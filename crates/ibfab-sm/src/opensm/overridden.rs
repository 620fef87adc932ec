//! Values that a later one overrides. They have no effect, but a mistake in one is still a mistake:
//! `-p partitions.conf --priority 8` must not start an SM without partitions.

use std::path::Path;

use ibfab_wire::Escaped;

use super::draft::Draft;
use super::given::{GivenValue, GivenValues};
use super::judge::judge;
use super::value::Value;
use super::{Finding, Flag, Key, Origin, Verdict};

/// Takes the overridden values out of `entries`, and returns what there is to say of them.
pub(super) fn mistakes(entries: &mut GivenValues, is_reload: bool) -> Vec<Finding> {
    let overridden = std::mem::take(&mut entries.overridden);
    let mistake = |(name, entry): &(String, GivenValue)| match entry.origin {
        _ if entries.value(name).is_some_and(|last| last.0 == entry.value) => None,
        // The flags passed at the start. A file that one of them names in vain may since have gone.
        Origin::CommandLine if !is_reload => in_flag(name, entry),
        Origin::Line(..) if !Flag::gives_an_input_to(name) => in_line(name, entry),
        _ => None,
    };
    overridden.iter().filter_map(mistake).collect()
}

/// The finding for a configuration file that was named before another, if anything is lost.
pub(super) fn configuration_file(path: &Path) -> Option<Finding> {
    // /dev/null is how a script asks for no file.
    let is_empty = path.metadata().is_ok_and(|file| file.len() == 0);
    let path = path.to_string_lossy();
    (!is_empty).then(|| unread_file("", &path, Value(&path).names_a_file()))
}

fn in_flag(name: &str, entry: &GivenValue) -> Option<Finding> {
    let value = Value(&entry.value);
    if Flag::gives_an_input_to(name) && Key::named(name)?.is_applied() {
        // The SM itself makes the drain file, when there is something to drain.
        let is_sound = value.names_a_file() || name == "drain_file";
        return Some(unread_file(name, value.text()?, is_sound));
    }
    let note = format!("{}, though a later flag overrides it", problem(name, entry)?);
    Some(Finding::new(name, Origin::CommandLine, Verdict::Invalid, note))
}

/// OpenSM starts with such a file, and a flag is the way round a line that cannot be edited. So
/// this is only a warning.
fn in_line(name: &str, entry: &GivenValue) -> Option<Finding> {
    let note = format!("a later value overrides it, but it is wrong: {}", problem(name, entry)?);
    Some(warning(name, entry.origin.clone(), note))
}

fn problem(name: &str, entry: &GivenValue) -> Option<String> {
    let finding = judge(name, entry, &mut Draft::default());
    (finding.verdict == Verdict::Invalid).then_some(finding.note)
}

/// Whoever names two files may expect both to be read.
fn unread_file(name: &str, path: &str, is_sound: bool) -> Finding {
    let path = Escaped(path);
    if is_sound {
        let note = format!("{path} is not read, since a later flag takes its place");
        Finding { verdict: Verdict::Applied, ..warning(name, Origin::CommandLine, note) }
    } else {
        let note = format!("there is no file {path}, though a later flag takes its place");
        Finding::new(name, Origin::CommandLine, Verdict::Invalid, note)
    }
}

fn warning(name: &str, origin: Origin, note: String) -> Finding {
    Finding { is_surprising: true, ..Finding::new(name, origin, Verdict::Harmless, note) }
}
