//! Writes a store from a thread of its own, so that no disk can hold up its caller.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ibfab_sm::Event;
use ibfab_topo::Fabric;

use crate::{Entry, Error, ErrorRise, Store, Time};

/// So many entries, and so many rises, wait for a slow or failing disk. Further ones are lost.
const MOST_WAITING: usize = 1 << 15;
/// Events come in bursts, which are written together, once the manager has dealt with them.
const GATHERING: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(5);
/// How long dropping a recorder waits for what is not yet written.
const FINAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Adds to a [`Store`] without ever waiting for it.
///
/// While the file cannot be written, it keeps what it can and tries again. What it had to drop is
/// counted, and marked in the history by a [gap](crate::Kind::Gap). A damaged file is renamed to
/// `FILE.damaged`, and begun anew.
#[derive(Debug)]
pub struct Recorder {
    shared: Arc<Shared>,
}

/// How a [`Recorder`] is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecorderStatus {
    /// The size of the file.
    pub bytes: u64,
    /// The entries and rises that were dropped since it started.
    pub lost: u64,
    /// Why the last write failed, if it did.
    pub problem: Option<Error>,
}

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    waiting: Batch,
    status: RecorderStatus,
    is_writing: bool,
    is_hurried: bool,
    is_stopped: bool,
}

#[derive(Debug, Default)]
struct Batch {
    entries: Vec<Entry>,
    rises: Vec<ErrorRise>,
    /// Only the latest is compared.
    fabric: Option<(Time, Arc<Fabric>)>,
    /// When the first was dropped, and how many were.
    lost: Option<(Time, u64)>,
}

impl Batch {
    fn is_empty(&self) -> bool {
        self.entries.is_empty()
            && self.rises.is_empty()
            && self.fabric.is_none()
            && self.lost.is_none()
    }
}

impl Recorder {
    /// Starts the thread, which opens the file as [`Store::open`] does and makes its folder. It calls
    /// `complain` with each problem that differs from the last.
    ///
    /// # Errors
    /// If no thread can be started.
    pub fn start(
        path: impl Into<PathBuf>,
        max_bytes: u64,
        complain: impl FnMut(&Error) + Send + 'static,
    ) -> std::io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let writer = Writer { path: path.into(), max_bytes, store: None, batch: Batch::default() };
        let theirs = Arc::clone(&shared);
        std::thread::Builder::new()
            .name("history".into())
            .spawn(move || writer.run(&theirs, complain))?;
        Ok(Self { shared })
    }

    /// Adds a subnet manager's event: errors to the ports' sums, and any other as an entry.
    pub fn add_event(&self, time: Time, event: &Event) {
        match event {
            Event::Health(ibfab_health::Event::Errors(it)) => {
                self.add_errors(ErrorRise::of(time, it))
            }
            _ => Entry::of(time, event).into_iter().for_each(|entry| self.add(entry)),
        }
    }

    /// As [`Store::add`].
    pub fn add(&self, entry: Entry) {
        self.queue(|state| match state.waiting.entries.len() < MOST_WAITING {
            true => state.waiting.entries.push(entry),
            false => state.count_lost_entry(entry.time),
        });
    }

    /// As [`Store::add_errors`].
    pub fn add_errors(&self, rises: impl IntoIterator<Item = ErrorRise>) {
        self.queue(|state| {
            for rise in rises {
                match state.waiting.rises.len() < MOST_WAITING {
                    true => state.waiting.rises.push(rise),
                    false => state.count_lost_entry(rise.time),
                }
            }
        });
    }

    /// As [`Store::note_fabric`].
    pub fn note_fabric(&self, time: Time, fabric: Arc<Fabric>) {
        self.queue(|state| state.waiting.fabric = Some((time, fabric)));
    }

    /// How it is doing.
    pub fn status(&self) -> RecorderStatus {
        self.shared.lock().status.clone()
    }

    /// Waits until all is written, but no longer than `timeout`. Says whether all is.
    pub fn flush(&self, timeout: Duration) -> bool {
        let mut state = self.shared.lock();
        state.is_hurried = true;
        self.shared.changed.notify_all();
        let is_busy = |it: &State| it.is_writing || !it.waiting.is_empty();
        let state = self.shared.wait(state, timeout, is_busy);
        !is_busy(&state)
    }

    fn queue(&self, add: impl FnOnce(&mut State)) {
        let mut state = self.shared.lock();
        let was_empty = state.waiting.is_empty();
        add(&mut state);
        if was_empty {
            self.shared.changed.notify_all();
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.flush(FINAL_FLUSH_TIMEOUT);
        self.shared.lock().is_stopped = true;
        self.shared.changed.notify_all();
    }
}

impl State {
    fn count_lost_entry(&mut self, time: Time) {
        self.waiting.lost.get_or_insert((time, 0)).1 += 1;
        self.status.lost += 1;
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        longest: Duration,
        goes_on: impl Fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        let waited =
            self.changed.wait_timeout_while(state, longest, |it| !it.is_stopped && goes_on(it));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

struct Writer {
    path: PathBuf,
    max_bytes: u64,
    store: Option<Store>,
    /// What has left the queue, and is not yet written.
    batch: Batch,
}

impl Writer {
    /// The lock is never held while the disk is used.
    fn run(mut self, shared: &Shared, mut complain: impl FnMut(&Error)) {
        let mut problem = None;
        loop {
            let is_retry = !self.batch.is_empty();
            let mut state = shared.lock();
            if !is_retry {
                state = shared.wait(state, Duration::MAX, |it| it.waiting.is_empty());
            }
            state =
                shared.wait(state, if is_retry { RETRY } else { GATHERING }, |it| !it.is_hurried);
            if state.is_stopped {
                return;
            }
            if !is_retry {
                self.batch = std::mem::take(&mut state.waiting);
            }
            state.is_hurried &= !state.waiting.is_empty() && problem.is_none();
            state.is_writing = true;
            drop(state);

            let outcome = self.write().err();
            if let Some(error) = outcome.as_ref().filter(|_| outcome != problem) {
                complain(error);
            }
            problem = outcome;
            let bytes = fs::metadata(&self.path).map_or(0, |it| it.len());
            let mut state = shared.lock();
            (state.status.bytes, state.status.problem) = (bytes, problem.clone());
            state.is_writing = !self.batch.is_empty();
            shared.changed.notify_all();
        }
    }

    fn write(&mut self) -> Result<(), Error> {
        // A file that someone has removed is begun anew.
        let store = self.store.take().filter(|_| self.path.exists());
        let outcome = store.map_or_else(|| self.open(), Ok).and_then(|mut store| {
            self.batch.write_to(&mut store)?;
            self.store = Some(store);
            Ok(())
        });
        if matches!(outcome, Err(Error::Damaged(_))) {
            _ = fs::rename(&self.path, self.path.with_added_extension("damaged"));
        }
        outcome
    }

    fn open(&self) -> Result<Store, Error> {
        // If this fails, so does opening the file.
        _ = self.path.parent().map(fs::create_dir_all);
        Store::open(&self.path, self.max_bytes)
    }
}

impl Batch {
    /// Each write is whole or undone, and what is written is taken out, so a retry adds nothing twice.
    fn write_to(&mut self, store: &mut Store) -> Result<(), Error> {
        self.entries.extend(self.lost.take().map(|(time, count)| Entry::gap(time, count)));
        while !self.entries.is_empty() {
            let count = self.entries.len().min(store.batch());
            store.add(&self.entries[..count])?;
            self.entries.drain(..count);
        }
        while !self.rises.is_empty() {
            let count = self.rises.len().min(store.batch());
            store.add_errors(&self.rises[..count])?;
            self.rises.drain(..count);
        }
        // The next fabric makes up for one that is not noted, and one too large must not block all else.
        let fabric = self.fabric.take();
        fabric.map_or(Ok(()), |(time, fabric)| store.note_fabric(time, &fabric))
    }
}
