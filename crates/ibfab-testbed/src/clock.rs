//! Keeps the virtual clock in step with tokio's, once a task has waited on a port.
//!
//! Only tokio's elapsed time is added, so a test can still jump ahead with `run_for`.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use ibfab_mad::{AsyncTransport, TransportError};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use crate::{TestPort, Testbed};

impl Testbed {
    pub(crate) fn follow_tokio(&self) {
        let mut subnet = self.lock_without_catching_up();
        // Outside its runtime, tokio tells the real time even if the runtime's is paused.
        let Some(seen) = subnet.tokio_time.as_mut().filter(|_| Handle::try_current().is_ok())
        else {
            return;
        };
        let now = Instant::now();
        let elapsed = now - std::mem::replace(seen, now);
        if !elapsed.is_zero() {
            let deadline = subnet.simulator.now() + elapsed;
            drop(subnet);
            self.run(deadline, |_| false);
        }
    }
}

impl AsyncTransport for TestPort {
    fn poll_readable(&mut self, context: &mut Context<'_>) -> Poll<Result<(), TransportError>> {
        let mut subnet = self.testbed.lock();
        subnet.tokio_time.get_or_insert_with(Instant::now);
        if subnet.port(self.client).is_readable() {
            return Poll::Ready(Ok(()));
        }
        subnet.port(self.client).waker = Some(context.waker().clone());
        let Some(next) = subnet.next_event_time() else { return Poll::Pending };
        let wait = (next - subnet.simulator.now()).min(Duration::from_secs(3600));
        drop(subnet);

        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(wait)));
        timer.as_mut().reset(Instant::now() + wait);
        ready!(timer.as_mut().poll(context));
        Poll::Ready(Ok(()))
    }
}
