//! Waiting for a guest, which on a busy machine is very slow.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a test waits for a guest before it fails.
pub const TIMEOUT: Duration = Duration::from_secs(300);

/// Waits until `condition` holds, within [`TIMEOUT`]. `what` names it in the panic.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        let asked = Instant::now();
        if condition() {
            return;
        }
        assert!(start.elapsed() < TIMEOUT, "waited {TIMEOUT:?} in vain for {what}");
        // Each check competes for the guest's one processor with the work that is awaited.
        let pause = (start.elapsed() / 16).max(asked.elapsed() * 2);
        sleep(pause.clamp(Duration::from_millis(5), Duration::from_millis(250)));
    }
}
