//! A log that never makes its writers wait, and never grows without bound.

mod line;
mod repeats;
mod sink;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use ibfab_sm::opensm::{LogLevel, LogSettings};
use tracing::subscriber::Interest;
use tracing::{Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use self::line::Line;
use self::repeats::RepeatFilter;
use self::sink::Sink;

/// The most lines that wait for a slow disk or pipe. Later ones are counted, and dropped.
const QUEUED_LINES: usize = 4096;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

enum Message {
    Line(Line),
    /// Wakes the thread, so that it takes `Shared::next_settings`.
    Wake,
    Flush(SyncSender<()>),
}

#[derive(Debug, Default)]
struct Shared {
    level: AtomicU8,
    lost: AtomicU64,
    /// Kept beside the queue, so that a full queue cannot lose them.
    next_settings: Mutex<Option<LogSettings>>,
}

/// Writes `tracing`'s events on a thread of its own. Clones are the same log.
///
/// A file is rotated at its size limit, and repeats are folded into a count. Lines that cannot be
/// written are dropped, and a later line says how many.
#[derive(Clone, Debug)]
pub struct Log {
    queue: SyncSender<Message>,
    shared: Arc<Shared>,
    default_file: Option<PathBuf>,
}

impl Log {
    /// Opens the log: the file that `settings` name, or else `default_file`, or else standard
    /// error. If the file cannot be opened, the log goes to standard error and says why.
    pub fn start(settings: &LogSettings, default_file: Option<PathBuf>) -> Self {
        let (queue, messages) = mpsc::sync_channel(QUEUED_LINES);
        let log = Self { queue, shared: Arc::default(), default_file };
        log.reopen(settings);
        let shared = log.shared.clone();
        thread::spawn(move || write_lines(&messages, &shared));
        log
    }

    /// The subscriber to install.
    pub fn subscriber(&self) -> impl Subscriber + Send + Sync + use<> {
        tracing_subscriber::registry().with(QueueLayer(self.clone()))
    }

    /// Takes new settings, and opens the file anew, as is needed after it has been moved away.
    pub fn reopen(&self, settings: &LogSettings) {
        let mut settings = settings.clone();
        settings.file = settings.file.or(self.default_file.clone());
        self.shared.level.store(settings.level as u8, Ordering::Relaxed);
        *self.shared.next_settings.lock().unwrap_or_else(PoisonError::into_inner) = Some(settings);
        _ = self.queue.try_send(Message::Wake);
    }

    /// Waits until all lines are written, but for no more than two seconds. Returns whether they are.
    pub fn flush(&self) -> bool {
        let (deadline, (done, is_done)) = (Instant::now() + FLUSH_TIMEOUT, mpsc::sync_channel(1));
        while self.queue.try_send(Message::Flush(done.clone())).is_err()
            && Instant::now() < deadline
        {
            thread::sleep(Duration::from_millis(10));
        }
        is_done.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok()
    }

    /// How many lines could not be written.
    pub(crate) fn lines_lost(&self) -> u64 {
        self.shared.lost.load(Ordering::Relaxed)
    }
}

/// Puts events in the log's queue. It is a type of its own so that `tracing-subscriber` stays out
/// of the public API.
struct QueueLayer(Log);

impl<S: Subscriber> Layer<S> for QueueLayer {
    /// A reload can change the level, so `tracing` must not cache the result of `enabled`.
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        let needed = match *metadata.level() {
            Level::ERROR | Level::WARN => LogLevel::Warning,
            Level::INFO => LogLevel::Info,
            _ => LogLevel::Debug,
        };
        needed as u8 <= self.0.shared.level.load(Ordering::Relaxed)
    }

    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        if self.0.queue.try_send(Message::Line(Line::of(event))).is_err() {
            self.0.shared.lost.fetch_add(1, Ordering::Relaxed);
        }
    }
}

fn write_lines(messages: &Receiver<Message>, shared: &Shared) {
    let (mut sink, mut repeats, mut losses_reported) = (Sink::new(), RepeatFilter::default(), 0);
    loop {
        let due = repeats.next_due().map(|due| due.saturating_duration_since(Instant::now()));
        let message = messages.recv_timeout(due.unwrap_or(Duration::MAX));
        let settings = shared.next_settings.lock().unwrap_or_else(PoisonError::into_inner).take();
        let mut lines = Vec::from_iter(settings.and_then(|settings| sink.open(settings)));
        let mut flushed = None;
        match message {
            Ok(Message::Line(line)) => repeats.push(Instant::now(), line, &mut lines),
            Ok(Message::Flush(done)) => {
                repeats.finish(&mut lines);
                flushed = Some(done);
            }
            Ok(Message::Wake) | Err(RecvTimeoutError::Timeout) => {
                repeats.expire(Instant::now(), &mut lines)
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let failures = lines.iter().filter(|line| sink.write(line).is_err()).count() as u64;
        let lost = shared.lost.fetch_add(failures, Ordering::Relaxed) + failures;
        if lost > losses_reported && failures == 0 {
            let notice =
                format!("{} line(s) of the log could not be written", lost - losses_reported);
            losses_reported = sink.write(&Line::warning(notice)).map_or(losses_reported, |()| lost);
        }
        _ = flushed.map(|done| done.try_send(()));
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use ibfab_sm::opensm::LogFormat;

    use super::*;

    fn settings(file: impl AsRef<Path>) -> LogSettings {
        let mut settings = LogSettings::default();
        settings.file = Some(file.as_ref().to_owned());
        settings
    }

    fn write(log: &Log, events: impl FnOnce()) {
        tracing::subscriber::with_default(log.subscriber(), events);
        log.flush();
    }

    #[test]
    fn a_log_stays_within_twice_its_limit_and_keeps_the_newest_lines() {
        let folder = tempfile::tempdir().unwrap();
        let mut settings = settings(folder.path().join("log"));
        settings.max_bytes = 1000;
        write(&Log::start(&settings, None), || (0..200).for_each(|n| tracing::info!("line {n}")));

        let [older, newer] =
            ["log.1", "log"].map(|it| fs::read_to_string(folder.path().join(it)).unwrap());
        assert!(older.len() <= 1000 && newer.len() <= 1000 && newer.ends_with("line 199\n"));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    #[test]
    fn logrotate_may_move_or_empty_the_log_and_keeps_its_older_files() {
        let folder = tempfile::tempdir().unwrap();
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        let (path, moved) = (folder.path().join("log"), folder.path().join("log.2"));
        let mut settings = settings(&path);
        settings.max_bytes = 100;
        let log = Log::start(&settings, None);
        write(&log, || tracing::info!("moved away"));
        fs::rename(&path, moved).unwrap();
        for n in 0..10 {
            write(&log, || tracing::info!("line {n}"));
            assert!(read("log").ends_with(&format!("line {n}\n")));
            fs::write(&path, "").unwrap();
        }
        assert!(!folder.path().join("log.1").exists());
        write(&log, || (0..10).for_each(|n| tracing::info!("line {n}")));
        assert!(read("log.1").contains("line") && read("log.2").ends_with("moved away\n"));
    }

    #[test]
    fn logrotate_may_put_a_new_file_in_the_place_of_the_log() {
        let folder = tempfile::tempdir().unwrap();
        let (path, moved) = (folder.path().join("log"), folder.path().join("log.old"));
        let log = Log::start(&settings(&path), None);
        write(&log, || tracing::info!("before"));
        fs::rename(&path, &moved).unwrap();
        fs::write(&path, "").unwrap();
        write(&log, || tracing::info!("after"));
        assert!(fs::read_to_string(moved).unwrap().ends_with("before\n"));
        assert!(fs::read_to_string(path).unwrap().ends_with("after\n"));
    }

    #[test]
    fn a_log_that_cannot_be_renamed_still_keeps_to_its_limit() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("log.1")).unwrap();
        let mut settings = settings(folder.path().join("log"));
        settings.max_bytes = 1000;
        write(&Log::start(&settings, None), || (0..200).for_each(|n| tracing::info!("line {n}")));
        let text = fs::read_to_string(folder.path().join("log")).unwrap();
        assert!(text.len() <= 1000 && text.ends_with("line 199\n"));
    }

    #[test]
    fn a_log_gets_the_folder_that_it_lacks() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/log");
        write(&Log::start(&settings(&path), None), || tracing::info!("first"));
        assert!(fs::read_to_string(path).unwrap().ends_with("first\n"));
    }

    #[test]
    fn lines_that_a_full_disk_refused_are_counted_once_there_is_room() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let log = Log::start(&settings("/dev/full"), None);
        write(&log, || (0..3).for_each(|n| tracing::info!("line {n}")));
        assert_eq!(log.lines_lost(), 3);

        log.reopen(&settings(&file));
        log.flush();
        assert!(fs::read_to_string(&file).unwrap().contains("3 line(s) of the log could not"));
    }

    #[test]
    fn text_from_the_fabric_stays_on_its_line_in_both_formats() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut settings = settings(&file);
        let log = Log::start(&settings, None);
        let event = || tracing::info!(node = "a \"b\"\n", sets = 3, "up\n\x1b[2J");
        write(&log, event);
        settings.format = LogFormat::Json;
        log.reopen(&settings);
        write(&log, event);

        let text = fs::read_to_string(&file).unwrap();
        let (plain, json) = text.trim_end().split_once('\n').unwrap();
        assert!(plain.ends_with(r#"INFO  up\n\u{1b}[2J  node="a \"b\"\n" sets=3"#), "{plain}");
        let json: serde_json::Value = serde_json::from_str(json).unwrap();
        assert_eq!((&json["node"], &json["sets"]), (&"a \"b\"\n".into(), &3.into()));
    }
}
