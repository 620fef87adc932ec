//! Tells systemd, through the `sd-notify` crate, that the daemon is ready and that it still works.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};
use std::{env, thread};

use sd_notify::NotifyState;

/// The watchdog is fed this often in each of its periods.
const FEEDS_PER_PERIOD: u32 = 4;
/// The most notifications that wait for a systemd that is not reading. Later ones are dropped.
const MAX_QUEUED: usize = 1024;
/// How long a daemon that ends waits for its last notifications to be sent.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Debug)]
enum Notification {
    State(NotifyState<'static>),
    Status(String),
    /// The sender is dropped once all earlier notifications have been sent.
    Flush(SyncSender<()>),
}

/// The service manager of a unit with `Type=notify`. The default value notifies nobody.
#[derive(Debug, Default)]
pub struct Systemd {
    /// `sd_notify::notify` blocks while systemd is not reading, so another thread calls it.
    queue: Option<SyncSender<Notification>>,
    feed_interval: Option<Duration>,
    last_feed: Option<Instant>,
}

impl Systemd {
    /// The service manager that `NOTIFY_SOCKET` and `WATCHDOG_USEC` describe, if there is one.
    pub fn from_environment() -> Self {
        if env::var_os("NOTIFY_SOCKET").is_none() {
            return Self::default();
        }
        let (queue, notifications) = mpsc::sync_channel(MAX_QUEUED);
        thread::spawn(move || send_all(notifications));
        let feed_interval = sd_notify::watchdog_enabled().map(|period| period / FEEDS_PER_PERIOD);
        Self { queue: Some(queue), feed_interval, last_feed: None }
    }

    pub(crate) fn notify_ready(&self) {
        self.notify(Notification::State(NotifyState::Ready));
    }

    pub(crate) fn notify_stopping(&self) {
        self.notify(Notification::State(NotifyState::Stopping));
    }

    /// Sets the line that `systemctl status` shows.
    pub(crate) fn notify_status(&self, status: String) {
        self.notify(Notification::Status(status));
    }

    /// How long the daemon may sleep before it looks at the watchdog again.
    pub(crate) fn max_sleep(&self) -> Option<Duration> {
        self.feed_interval.map(|interval| interval / 2)
    }

    /// Feeds the watchdog if that is due, and the manager `is_working`.
    pub(crate) fn feed_watchdog(&mut self, is_working: impl FnOnce() -> bool) {
        let is_due = |interval| self.last_feed.is_none_or(|last| last.elapsed() >= interval);
        if self.feed_interval.is_some_and(is_due) && is_working() {
            self.last_feed = Some(Instant::now());
            self.notify(Notification::State(NotifyState::Watchdog));
        }
    }

    fn notify(&self, notification: Notification) {
        _ = self.queue.as_ref().map(|queue| queue.try_send(notification));
    }
}

impl Drop for Systemd {
    fn drop(&mut self) {
        let (done, is_done) = mpsc::sync_channel(0);
        self.notify(Notification::Flush(done));
        _ = is_done.recv_timeout(FLUSH_TIMEOUT);
    }
}

fn send_all(notifications: Receiver<Notification>) {
    for notification in notifications {
        let sent = match notification {
            Notification::State(state) => sd_notify::notify(&[state]),
            Notification::Status(status) => sd_notify::notify(&[NotifyState::Status(&status)]),
            Notification::Flush(_done) => continue,
        };
        if let Err(error) = sent {
            tracing::warn!("cannot reach systemd at $NOTIFY_SOCKET: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_watchdog_is_fed_only_when_due_and_only_by_a_manager_that_works() {
        let (queue, notifications) = mpsc::sync_channel(1);
        let feed_interval = Some(Duration::from_secs(3600));
        let mut systemd = Systemd { queue: Some(queue), feed_interval, last_feed: None };
        let fed = [false, true, true].map(|is_working| {
            systemd.feed_watchdog(|| is_working);
            matches!(notifications.try_recv(), Ok(Notification::State(NotifyState::Watchdog)))
        });
        assert_eq!(fed, [false, true, false]);
    }
}
