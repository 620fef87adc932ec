//! Reads one file.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use ibfab_wire::{Escaped, Guid, Lid, PortNum};
use rusqlite::{Connection, OptionalExtension, Result, Row};

use super::schema::{self, SPANS, guid, number};
use crate::{Entry, Error, Kind, NodeOrPort, Query, Subject, Time};

/// The counters that one entry of errors is expected to have at most, over all its buckets.
const ROWS_PER_ENTRY: usize = 64;

#[derive(Debug)]
pub(crate) struct Reader {
    path: PathBuf,
    connection: Connection,
}

/// A description that a node has, or had.
pub(crate) struct Name {
    pub(crate) node: Guid,
    pub(crate) description: String,
    /// Whether the node has it now, and is there.
    pub(crate) is_current: bool,
}

/// One counter of one port in one minute, hour or day.
struct Bucket {
    port: (i64, u8),
    start: i64,
    end: i64,
    counter: String,
    count: i64,
}

impl Reader {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let connection = match schema::open(path, false)? {
            (connection, true) => Ok(connection),
            // Its manager was stopped before it had written anything.
            (_, false) => {
                Connection::open_in_memory().and_then(|it| schema::create(&it).map(|()| it))
            }
        };
        Ok(Self { connection: connection.map_err(|it| Error::of(path, &it))?, path: path.into() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn names(&self) -> Result<Vec<Name>> {
        let question = "SELECT node, description, until IS NULL AND left_at IS NULL
                        FROM names JOIN nodes USING (node)";
        self.rows(question, |row| {
            Ok(Name { node: guid(row.get(0)?), description: row.get(1)?, is_current: row.get(2)? })
        })
    }

    pub(crate) fn ports_of(&self, node: Guid) -> Result<Vec<PortNum>> {
        let question = format!("SELECT port FROM ports WHERE node = {}", number(node));
        self.rows(&question, |row| row.get(0).map(PortNum::new))
    }

    /// The ports that last had this LID or GUID. One that is up hides those that are not.
    pub(crate) fn owners(
        &self,
        lid: Option<Lid>,
        port: Option<Guid>,
    ) -> Result<Vec<(Guid, PortNum)>> {
        let question = "WITH owners AS (SELECT * FROM ports WHERE lid = ? OR guid = ?)
                        SELECT node, port FROM owners WHERE is_up = (SELECT max(is_up) FROM owners)";
        let owner = |row: &Row<'_>| Ok((guid(row.get(0)?), PortNum::new(row.get(1)?)));
        let mut statement = self.connection.prepare(question)?;
        statement.query_map((lid.map(Lid::get), port.map(number)), owner)?.collect()
    }

    /// The latest entries that fit: more than the query's limit, if there are.
    pub(crate) fn entries(&self, query: &Query) -> Result<Vec<Entry>> {
        // Pruning must not move a horizon between two questions.
        let _snapshot = self.connection.unchecked_transaction()?;
        let mut entries = self.events(query)?;
        if query.wants(Kind::Errors) {
            entries.extend(self.episodes(self.buckets(query)?)?);
        }
        Ok(entries)
    }

    /// Only numbers and the names of kinds are written into a question.
    fn events(&self, query: &Query) -> Result<Vec<Entry>> {
        let unwanted = Kind::ALL.iter().filter(|&&kind| !query.wants(kind));
        let unwanted = Vec::from_iter(unwanted.map(|kind| format!("'{kind}'"))).join(",");
        // With a subject, the plus keeps SQLite from walking through all time.
        let (time, subject) = match &query.subject {
            None => ("time", "true".to_owned()),
            Some(subject @ Subject { port: None, .. }) => {
                ("+time", format!("(node IN ({0}) OR peer_node IN ({0}))", nodes_of(subject)))
            }
            Some(subject @ Subject { port: Some(port), .. }) => {
                let (node, port) = (nodes_of(subject), port.get());
                let near =
                    format!("node = {node} AND port = {port} OR node = {node} AND port IS NULL");
                ("+time", format!("({near} OR peer_node = {node} AND peer_port = {port})"))
            }
        };
        let question = format!(
            "SELECT time, kind, node, description, port, peer_node, peer_description, peer_port,
                    fields, summary
             FROM events WHERE {subject} AND {time} BETWEEN {} AND {} AND kind NOT IN ({unwanted})
             ORDER BY {time} DESC, id DESC LIMIT {}",
            query.since,
            query.until,
            as_limit(query.limit.saturating_add(1)),
        );
        let mut entries = self.rows(&question, event)?;
        entries.retain(|entry| query.wants(entry.kind));
        entries.reverse();
        Ok(entries)
    }

    /// Each period is read from the finest span that is whole for it.
    fn buckets(&self, query: &Query) -> Result<Vec<Bucket>> {
        let mut buckets = Vec::new();
        let mut finer_from = i64::MAX;
        let most = match query.subject {
            Some(_) => usize::MAX,
            None => query.limit.saturating_add(1).saturating_mul(ROWS_PER_ENTRY),
        };
        for span in SPANS {
            let horizon = "SELECT start FROM horizons WHERE span = ?";
            let horizon: i64 = self.connection.query_row(horizon, [span], |row| row.get(0))?;
            let first = horizon.max(query.since.saturating_sub(span - 1));
            let last = query.until.min(finer_from.saturating_sub(1));
            finer_from = horizon;
            let period = format!("span = {span} AND start BETWEEN {first} AND {last}");
            let columns = "errors.node, errors.port, start, start + span, counter, count";
            let question = match &query.subject {
                None => format!(
                    "SELECT {columns} FROM errors WHERE {period} ORDER BY start DESC LIMIT {}",
                    as_limit(most - buckets.len())
                ),
                // A cable's errors are counted at both of its ends.
                Some(subject) => {
                    let nodes = nodes_of(subject);
                    let port =
                        |table| subject.port.map(|it| format!("AND {table}.port = {}", it.get()));
                    let (own, near) =
                        (port("errors").unwrap_or_default(), port("ports").unwrap_or_default());
                    let period = period.replace("start", "+start");
                    format!(
                        "SELECT {columns} FROM errors WHERE {period} AND node IN ({nodes}) {own}
                         UNION SELECT {columns} FROM ports CROSS JOIN errors
                         ON errors.node = peer_node AND errors.port = peer_port
                         WHERE {period} AND ports.node IN ({nodes}) {near} AND start + span > peer_since"
                    )
                }
            };
            buckets.extend(self.rows(&question, |row| {
                let (port, start, end) = ((row.get(0)?, row.get(1)?), row.get(2)?, row.get(3)?);
                Ok(Bucket { port, start, end, counter: row.get(4)?, count: row.get(5)? })
            })?);
        }
        Ok(buckets)
    }

    /// One entry for each run of a port's buckets with no quiet one between them.
    fn episodes(&self, mut buckets: Vec<Bucket>) -> Result<Vec<Entry>> {
        buckets.sort_by_key(|it| (it.port, it.start));
        let name = "SELECT description FROM names WHERE node = ? AND until IS NULL";
        let (mut name, mut names) = (self.connection.prepare(name)?, HashMap::new());
        let mut entries = Vec::new();
        for run in buckets.chunk_by(|a, b| a.port == b.port && b.start <= a.end) {
            let (node, port) = run[0].port;
            let description: &String = match names.get(&node) {
                Some(known) => known,
                None => {
                    let found = name.query_row([node], |row| row.get(0)).optional()?;
                    names.entry(node).or_insert(found.unwrap_or_default())
                }
            };
            let (description, port) = (description.clone(), Some(PortNum::new(port)));
            entries.push(episode(NodeOrPort { node_guid: guid(node), description, port }, run));
        }
        Ok(entries)
    }

    fn rows<T>(&self, question: &str, read: impl FnMut(&Row<'_>) -> Result<T>) -> Result<Vec<T>> {
        self.connection.prepare(question)?.query_map([], read)?.collect()
    }
}

fn episode(place: NodeOrPort, run: &[Bucket]) -> Entry {
    let mut sums = BTreeMap::<_, u64>::new();
    for bucket in run {
        let sum = sums.entry(bucket.counter.as_str()).or_default();
        *sum = sum.saturating_add(bucket.count.unsigned_abs());
    }
    let [start, end] = [run[0].start, run[run.len() - 1].end].map(Time::from_unix_millis);
    let rises = Vec::from_iter(sums.iter().map(|(name, sum)| format!("{} +{sum}", Escaped(name))));
    let length = match (end.unix_millis() - start.unix_millis()) / SPANS[0] {
        minutes @ ..120 => format!("{minutes} min"),
        minutes @ ..2880 => format!("{} h", (minutes + 59) / 60),
        minutes => format!("{} days", (minutes + 1439) / 1440),
    };
    let summary = format!("{place}: {} within {length}", rises.join(", "));
    let entry = Entry::new(start, Kind::Errors, summary).at(place).with("until", end.to_string());
    sums.into_iter().fold(entry, |entry, (counter, sum)| entry.with(counter, sum))
}

fn event(row: &Row<'_>) -> Result<Entry> {
    let place = |first: usize| -> Result<_> {
        let Some(node) = row.get(first)? else { return Ok(None) };
        let port = row.get::<_, Option<u8>>(first + 2)?.map(PortNum::new);
        Ok(Some(NodeOrPort { node_guid: guid(node), description: row.get(first + 1)?, port }))
    };
    Ok(Entry {
        time: Time::from_unix_millis(row.get(0)?),
        kind: row.get::<_, String>(1)?.parse().unwrap_or(Kind::Other),
        at: place(2)?,
        peer: place(5)?,
        fields: serde_json::from_str(&row.get::<_, String>(8)?).unwrap_or_default(),
        summary: row.get(9)?,
    })
}

fn nodes_of(subject: &Subject) -> String {
    Vec::from_iter(subject.nodes.iter().map(|&node| number(node).to_string())).join(",")
}

fn as_limit(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}
