//! Gives one key its verdict, and applies its value to the draft.

use super::draft::Draft;
use super::given::GivenValue;
use super::keys::{Key, Source, Treatment};
use super::value::{NULL, Value};
use super::{Finding, Flag, Origin, Verdict};

pub(super) fn judge(name: &str, entry: &GivenValue, draft: &mut Draft) -> Finding {
    let finding = |verdict, note: &str| Finding::new(name, entry.origin.clone(), verdict, note);
    let value = Value(&entry.value);
    let is_no_number = value.0 != NULL && value.integer().is_none();
    if entry.origin == Origin::CommandLine && is_no_number && Flag::gives_a_number_to(name) {
        return finding(Verdict::Invalid, "expected a number");
    }
    let Some(key) = Key::named(name) else { return finding(Verdict::Unknown, &suggestion(name)) };
    match key.rule {
        Treatment::Harmless => finding(Verdict::Harmless, key.note()),
        Treatment::Unsupported(when) if when.holds(value) => {
            finding(Verdict::Unsupported, key.note())
        }
        Treatment::Blocking(when) if when.holds(value) => finding(Verdict::Blocking, key.note()),
        Treatment::Unsupported(_) | Treatment::Blocking(_) => {
            finding(Verdict::Harmless, "as it is set, it asks for nothing that we lack")
        }
        Treatment::Applied(_) if entry.value == NULL => finding(Verdict::Applied, key.note()),
        Treatment::Applied(apply) => {
            match (apply(draft, value), difference_from_opensm(key, entry)) {
                (Err(problem), _) => finding(Verdict::Invalid, &problem),
                (Ok(()), Some(note)) => {
                    Finding { is_surprising: true, ..finding(Verdict::Applied, note) }
                }
                (Ok(()), None) => finding(Verdict::Applied, key.note()),
            }
        }
    }
}

/// A note for a line that ibfab reads as it is meant but OpenSM does not, so that the same file
/// would configure two different fabrics.
fn difference_from_opensm(key: &Key, entry: &GivenValue) -> Option<&'static str> {
    let is_boolean = matches!(key.default_value(), "TRUE" | "FALSE");
    if key.source() == Source::Ibfab {
        None
    } else if entry.has_equals_sign {
        Some("applied, but OpenSM would not understand the = sign; remove it")
    } else if is_boolean && entry.value != "TRUE" && Value(&entry.value).boolean() == Ok(true) {
        Some("taken as TRUE, but OpenSM would take it as FALSE; write TRUE or FALSE")
    } else {
        None
    }
}

fn suggestion(name: &str) -> String {
    match ibfab_text::closest_name(name, Key::all().map(|key| key.name())) {
        Some(key) => format!("it has no effect; did you mean {key}?"),
        None => "it has no effect".to_owned(),
    }
}
