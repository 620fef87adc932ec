//! Reduces the entries of a period to its net changes: a link that went down and came back is none.

use std::collections::HashMap;
use std::hash::Hash;

use crate::{Entry, Kind, NodeOrPort, Value};

/// The kinds that are recorded only when something changes.
pub(crate) const CHANGES: [Kind; 7] = [
    Kind::NodeJoined,
    Kind::NodeLeft,
    Kind::LinkUp,
    Kind::LinkDown,
    Kind::Renamed,
    Kind::RateChanged,
    Kind::LidChanged,
];
/// Those that a manager tells again when it starts, so that only earlier ones say what is new.
pub(crate) const STATES: [Kind; 3] = [Kind::Held, Kind::Released, Kind::Verdict];

/// The last of `entries` for everything that did not end as it began. `earlier` has the [`STATES`]
/// from before them. Both are in the order of time.
pub(crate) fn lasting(earlier: &[Entry], entries: &[Entry]) -> Vec<Entry> {
    let before: HashMap<_, _> = earlier.iter().map(|entry| (topic(entry), entry)).collect();
    let mut runs = HashMap::<_, [usize; 2]>::new();
    for (index, entry) in entries.iter().enumerate() {
        runs.entry(topic(entry)).or_insert([index; 2])[1] = index;
    }
    let mut runs: Vec<_> = runs.into_values().collect();
    runs.sort_by_key(|&[_, last]| last);
    let lasting = runs.into_iter().filter_map(|run| {
        let [first, last] = run.map(|index| &entries[index]);
        if !STATES.contains(&last.kind) {
            return net_change(first, last);
        }
        // A release shows that there was a hold, even if its entry has been dropped.
        let unknown = (first.kind == Kind::Released).then_some("held");
        let was = before.get(&topic(last)).map_or(unknown, |&entry| bad_state(entry));
        (was != bad_state(last)).then(|| last.clone())
    });
    lasting.collect()
}

/// What an entry tells the state of. A cable may be held for several reasons at once.
fn topic(entry: &Entry) -> impl Eq + Hash {
    let kind = match entry.kind {
        Kind::NodeLeft => Kind::NodeJoined,
        Kind::LinkDown => Kind::LinkUp,
        Kind::Released => Kind::Held,
        kind => kind,
    };
    let mut ends = [&entry.at, &entry.peer].map(|it| it.as_ref().map(NodeOrPort::key));
    ends.sort();
    (kind, ends, text(entry, "reason"))
}

fn bad_state(entry: &Entry) -> Option<&str> {
    match entry.kind {
        Kind::Held => Some("held"),
        _ => text(entry, "condition").filter(|&condition| condition != "healthy"),
    }
}

fn text<'a>(entry: &'a Entry, field: &str) -> Option<&'a str> {
    match entry.fields.get(field)? {
        Value::Text(text) => Some(text),
        _ => None,
    }
}

fn net_change(first: &Entry, last: &Entry) -> Option<Entry> {
    let Some(from) = first.fields.get("from") else {
        return (first.kind == last.kind).then(|| last.clone());
    };
    let to = last.fields.get("to").filter(|&to| to != from)?;
    let (at, peer) = (last.at.clone()?, last.peer.clone());
    Some(Entry::change(last.time, last.kind, (at, peer), [from.clone(), to.clone()]))
}
