//! The Unix signals that a daemon handles.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Waker;
use std::thread;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};
use signal_hook::{flag, iterator};

/// Requests that wake a [`Daemon`](crate::Daemon). Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Signals {
    pub(crate) stop: Arc<AtomicBool>,
    pub(crate) reload: Arc<AtomicBool>,
    pub(crate) reopen_log: Arc<AtomicBool>,
    daemon: Arc<Mutex<Option<Waker>>>,
}

impl Signals {
    /// From now on SIGTERM and SIGINT ask for a stop, SIGHUP for a reload, and SIGUSR1 for the log
    /// to be opened anew. A limit on the size of files fails a write, and no longer ends the process.
    ///
    /// # Errors
    /// If a handler cannot be installed.
    pub fn catch() -> io::Result<Self> {
        flag::register(SIGXFSZ, Arc::default())?;
        let mut caught = iterator::Signals::new([SIGTERM, SIGINT, SIGHUP, SIGUSR1])?;
        let signals = Self::default();
        let requests = signals.clone();
        thread::Builder::new().spawn(move || {
            for signal in &mut caught {
                requests.raise(match signal {
                    SIGHUP => &requests.reload,
                    SIGUSR1 => &requests.reopen_log,
                    _ => &requests.stop,
                });
            }
        })?;
        Ok(signals)
    }

    /// Asks the daemon to hand the subnet over and return.
    pub fn stop(&self) {
        self.raise(&self.stop);
    }

    /// Asks the daemon to read its configuration again.
    pub fn reload(&self) {
        self.raise(&self.reload);
    }

    fn raise(&self, request: &AtomicBool) {
        request.store(true, Ordering::Relaxed);
        let daemon = self.daemon.lock().unwrap_or_else(PoisonError::into_inner);
        daemon.iter().for_each(Waker::wake_by_ref);
    }

    /// Wakes `daemon` for each request, and once now for any that were made before.
    pub(crate) fn wake(&self, daemon: Waker) {
        self.daemon.lock().unwrap_or_else(PoisonError::into_inner).insert(daemon).wake_by_ref();
    }
}

/// Whether a request has been made since it was last taken.
pub(crate) fn take(request: &AtomicBool) -> bool {
    request.swap(false, Ordering::Relaxed)
}
