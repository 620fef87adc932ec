//! A pool of booted guests that tests share, since a boot takes longer than most tests do.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::panicking;

use crate::Guest;

/// Each takes half a gigabyte at most. Tests mostly wait, so two cores carry this many.
const MAX_GUESTS: usize = 4;

struct Pool {
    idle: Vec<Guest>,
    leased: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { idle: Vec::new(), leased: 0 });
static RETURNED: Condvar = Condvar::new();

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A guest with no host in it, for one test alone. If that test fails, no other gets the guest.
#[derive(Debug)]
pub struct Lease(Option<Guest>);

impl Lease {
    /// Takes an idle guest, boots one, or waits for one.
    pub fn take() -> Self {
        let waited = RETURNED.wait_while(pool(), |pool| pool.leased == MAX_GUESTS);
        let mut pool = waited.unwrap_or_else(PoisonError::into_inner);
        pool.leased += 1;
        let mut lease = Self(pool.idle.pop());
        drop(pool);
        lease.0.get_or_insert_with(Guest::boot);
        lease
    }
}

impl Deref for Lease {
    type Target = Guest;

    fn deref(&self) -> &Guest {
        self.0.as_ref().expect("it was booted")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A kernel that has died fails the test here, but its place must still be given back.
        let console_tail = |guest: &Guest| guest.console_tail("dmesg -c | tail -n 50");
        let log = catch_unwind(AssertUnwindSafe(|| self.0.as_ref().map(console_tail)));
        let mut pool = pool();
        pool.leased -= 1;
        pool.idle.extend(self.0.take().filter(|_| log.is_ok() && !panicking()));
        drop(pool);
        RETURNED.notify_one();
        match log {
            Ok(log) => eprintln!("the guest's kernel logged:\n{}", log.unwrap_or_default()),
            Err(failure) => resume_unwind(failure),
        }
    }
}
