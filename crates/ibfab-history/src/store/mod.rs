//! One SQLite file, and how it is written.

mod inventory;
mod prune;
mod read;
mod schema;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ibfab_topo::Fabric;
use ibfab_wire::{Guid, PortNum};
use rusqlite::{Connection, params};

use self::inventory::Inventory;
pub(crate) use self::read::{Name, Reader};
use self::schema::{PAGE_BYTES, SPANS, number};
use crate::{Entry, Error, ErrorRise, Kind, NodeOrPort, Time, Value};

const LONGEST_SUMMARY: usize = 2000;
/// Entries beyond these many in an hour, for one place or for one kind without a place, count as
/// routine, so that one flapping link cannot push out the story of all others.
const USUAL_PER_HOUR: u32 = 20;

/// A history that is open to be written. Each call waits for the disk: see [`Recorder`](crate::Recorder).
///
/// The file never grows past its limit. Room is made by dropping the oldest of whatever takes
/// more than its share: routine entries, other entries, and errors by the minute, hour and day.
#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    connection: Connection,
    most_pages: i64,
    inventory: Inventory,
    /// The present hour, and the entries that each source has had in it.
    hour: i64,
    entries_from: HashMap<Source, u32>,
}

type Source = Result<(Guid, Option<PortNum>), Kind>;

impl Store {
    /// The limit that a subnet manager has unless it is told otherwise: 256 MiB.
    pub const USUAL_BYTES: u64 = 256 << 20;
    /// A lower limit is taken for this one.
    pub const FEWEST_BYTES: u64 = 1 << 20;

    /// Opens the file, or makes it. One that is larger than `max_bytes` is cut down.
    ///
    /// # Errors
    /// If it cannot be written, or is something else, or is from a later release.
    pub fn open(path: impl Into<PathBuf>, max_bytes: u64) -> Result<Self, Error> {
        let path = path.into();
        let (connection, has_tables) = schema::open(&path, true)?;
        let most_pages = (max_bytes.max(Self::FEWEST_BYTES) / PAGE_BYTES).cast_signed();
        let prepare = || {
            if !has_tables {
                schema::create(&connection)?;
            }
            prune::shrink(&connection, most_pages)?;
            Inventory::load(&connection)
        };
        let inventory = prepare().map_err(|error| Error::of(&path, &error))?;
        Ok(Self { path, connection, most_pages, inventory, hour: 0, entries_from: HashMap::new() })
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds entries.
    ///
    /// # Errors
    /// If the file cannot be written. Some of many entries may have been added.
    pub fn add(&mut self, entries: &[Entry]) -> Result<(), Error> {
        for entries in entries.chunks(self.batch()) {
            let ranks: Vec<_> = entries.iter().map(|entry| self.is_routine(entry)).collect();
            self.write(|connection| insert(connection, entries.iter().zip(ranks)))?;
            entries.iter().for_each(|entry| self.inventory.note_reported(entry));
        }
        Ok(())
    }

    /// Adds to the ports' error history.
    ///
    /// # Errors
    /// If the file cannot be written. Some of many rises may have been added.
    pub fn add_errors(&mut self, rises: &[ErrorRise]) -> Result<(), Error> {
        let count = |connection: &Connection, rises: &[ErrorRise]| {
            // A sum that overflows becomes a fraction, which the cast brings back.
            let mut add = connection.prepare(
                "INSERT INTO errors SELECT ?1, ?2, ?3, ?4, ?5, ?6
                 WHERE ?4 >= (SELECT start FROM horizons WHERE span = ?1)
                 ON CONFLICT DO UPDATE SET count = CAST(count + ?6 AS INTEGER)",
            )?;
            for rise in rises.iter().filter(|rise| rise.count > 0) {
                let (node, port) = (number(rise.node_guid), rise.port.get());
                let count = i64::try_from(rise.count).unwrap_or(i64::MAX);
                for span in SPANS {
                    let start = rise.time.unix_millis().div_euclid(span) * span;
                    add.execute(params![span, node, port, start, rise.counter, count])?;
                }
            }
            Ok(())
        };
        rises.chunks(self.batch()).try_for_each(|rises| self.write(|it| count(it, rises)))
    }

    /// Compares a fabric with the one that was noted last, even before a restart, and adds an entry
    /// for each difference that no [added](Self::add) entry has told of. The first fabric adds none.
    /// Nodes can be [found](crate::History::find) by name once they have been noted.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn note_fabric(&mut self, time: Time, fabric: &Fabric) -> Result<(), Error> {
        let (entries, updates) = self.inventory.compare(time, fabric);
        self.add(&entries)?;
        // These rows lie side by side, so many more fit into a write.
        for updates in updates.chunks(8 * self.batch()) {
            self.write(|connection| Inventory::save(connection, time, updates))?;
            self.inventory.apply(updates);
        }
        self.inventory.forget_reported();
        Ok(())
    }

    /// The most rows in one write. They must fit into the room that pruning leaves.
    pub(crate) fn batch(&self) -> usize {
        usize::try_from(self.most_pages / 16).unwrap_or(usize::MAX).min(4096)
    }

    fn is_routine(&mut self, entry: &Entry) -> bool {
        let hour = entry.time.unix_millis() / SPANS[1];
        if std::mem::replace(&mut self.hour, hour) != hour {
            self.entries_from.clear();
        }
        if entry.kind.is_routine() {
            return true;
        }
        let source = entry.at.as_ref().map(NodeOrPort::key).ok_or(entry.kind);
        let count = self.entries_from.entry(source).or_default();
        *count += 1;
        // What was decided about a noisy cable matters more than its noise.
        let is_sick =
            matches!(entry.fields.get("condition"), Some(Value::Text(it)) if it == "sick");
        let is_decision = is_sick || matches!(entry.kind, Kind::Held | Kind::Released);
        *count > USUAL_PER_HOUR && !is_decision
    }

    fn write(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<(), Error> {
        let write = || {
            prune::make_room(&self.connection, self.most_pages)?;
            let transaction = self.connection.unchecked_transaction()?;
            change(&transaction)?;
            transaction.commit()
        };
        write().map_err(|error| Error::of(&self.path, &error))
    }
}

fn insert<'a>(
    connection: &Connection,
    entries: impl Iterator<Item = (&'a Entry, bool)>,
) -> rusqlite::Result<()> {
    let mut insert =
        connection.prepare("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (entry, is_routine) in entries {
        let [at, peer] = [&entry.at, &entry.peer].map(|place| {
            let place = place.as_ref();
            let port = place.and_then(|it| it.port).map(PortNum::get);
            (place.map(|it| number(it.node_guid)), place.map(|it| &it.description), port)
        });
        let fields = serde_json::to_string(&entry.fields).expect("every key is a string");
        let summary = &entry.summary[..entry.summary.floor_char_boundary(LONGEST_SUMMARY)];
        let (time, kind) = (entry.time.unix_millis(), entry.kind.name());
        insert.execute(params![
            time, kind, is_routine, at.0, at.1, at.2, peer.0, peer.1, peer.2, fields, summary
        ])?;
    }
    Ok(())
}
