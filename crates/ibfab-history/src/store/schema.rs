//! The file's format, and its version.

use std::path::Path;
use std::time::Duration;

use ibfab_wire::Guid;
use rusqlite::{Connection, OpenFlags};

use crate::Error;

/// `IBfH`, which tells a history from any other database.
const APPLICATION_ID: i64 = 0x4942_6648;
/// A later version brings its migration from this one.
const VERSION: i64 = 1;
pub(super) const PAGE_BYTES: u64 = 4096;
/// How long a reader waits for the writer, and the writer for a reader.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// The lengths of time by which errors are counted, in milliseconds, from the finest.
pub(super) const SPANS: [i64; 3] = [60_000, 3_600_000, 86_400_000];

/// Times are milliseconds since 1970, and GUIDs are their 64 bits as a signed number.
const TABLES: &str = "
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, time INTEGER NOT NULL, kind TEXT NOT NULL, is_routine INTEGER NOT NULL,
        node INTEGER, description TEXT, port INTEGER,
        peer_node INTEGER, peer_description TEXT, peer_port INTEGER,
        fields TEXT NOT NULL, summary TEXT NOT NULL);
    CREATE INDEX events_by_time ON events (time);
    CREATE INDEX events_by_rank ON events (is_routine);
    CREATE INDEX events_by_node ON events (node, port) WHERE node IS NOT NULL;
    CREATE INDEX events_by_peer ON events (peer_node, peer_port) WHERE peer_node IS NOT NULL;

    -- Each rise is counted once in each span.
    CREATE TABLE errors (
        span INTEGER, node INTEGER, port INTEGER, start INTEGER, counter TEXT, count INTEGER NOT NULL,
        PRIMARY KEY (span, node, port, start, counter)) WITHOUT ROWID;
    CREATE INDEX errors_by_time ON errors (span, start);
    -- From when the errors of a span are whole. Before that, the next longer span has them.
    CREATE TABLE horizons (span INTEGER PRIMARY KEY, start INTEGER NOT NULL);
    INSERT INTO horizons VALUES (60000, 0), (3600000, 0), (86400000, 0);

    -- The fabric as it was last seen. `until` is null for a node's latest name.
    CREATE TABLE names (
        node INTEGER, description TEXT, until INTEGER, PRIMARY KEY (node, description)) WITHOUT ROWID;
    CREATE TABLE nodes (node INTEGER PRIMARY KEY, left_at INTEGER);
    CREATE TABLE ports (
        node INTEGER, port INTEGER, guid INTEGER, lid INTEGER, rate TEXT, is_up INTEGER NOT NULL,
        peer_node INTEGER, peer_port INTEGER, peer_since INTEGER NOT NULL,
        PRIMARY KEY (node, port)) WITHOUT ROWID;";

pub(super) fn number(guid: Guid) -> i64 {
    guid.get().cast_signed()
}

pub(super) fn guid(number: i64) -> Guid {
    Guid::new(number.cast_unsigned())
}

/// Opens a file, and says whether it has its tables yet.
///
/// A reader asks for write access too, if it may have it: after a crash, whoever comes first has
/// to undo the write that was cut short.
pub(super) fn open(path: &Path, creates: bool) -> Result<(Connection, bool), Error> {
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, creates);
    let look = || {
        // So that no name is taken for a URI.
        let connection = Connection::open_with_flags(Path::new(".").join(path), flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.pragma_update(None, "trusted_schema", false)?;
        let marks: (i64, i64, i64) = connection.query_row(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
             FROM pragma_application_id, pragma_user_version",
            [],
            |row| row.try_into(),
        )?;
        Ok((connection, marks))
    };
    match look().map_err(|error| Error::of(path, &error))? {
        (connection, (0, 0, 0)) => Ok((connection, false)),
        (connection, (APPLICATION_ID, VERSION, _)) => Ok((connection, true)),
        (_, (APPLICATION_ID, version, _)) => Err(Error::Newer { path: path.into(), version }),
        _ => Err(Error::Foreign(path.into())),
    }
}

/// SQLite's usual journal stays. A write-ahead log has no bound while someone reads, and does not
/// work in the shared folders that pairs of managers often use.
pub(super) fn create(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL; BEGIN; {TABLES}
         PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT;"
    ))
}
