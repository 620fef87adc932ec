//! The trait of a state machine that speaks MADs, and the loop that runs one.

use std::time::Duration;

use crate::{Instant, Received, Transmit, Transport, TransportError};

/// A state machine that speaks MADs, does no I/O and reads no clock.
///
/// Feed it one input, drain [`poll_transmit`](Self::poll_transmit), then wait for a MAD or for
/// [`poll_timeout`](Self::poll_timeout). A [`Pump`] does just that.
pub trait Protocol {
    /// Takes what the transport received. Anything malformed or unexpected is dropped.
    fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]);

    /// Like [`handle_mad`](Self::handle_mad), but may keep the buffer, so that a long message
    /// need not be copied. A [`Pump`] calls this one.
    fn handle_buffer(&mut self, now: Instant, received: Received, mad: &mut Vec<u8>) {
        self.handle_mad(now, received, mad);
    }

    /// Runs the timers that are due at `now`. Calling it early does no harm.
    fn handle_timeout(&mut self, now: Instant);

    /// Replaces the contents of `mad` with the next MAD to send, if there is one.
    fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit>;

    /// When [`handle_timeout`](Self::handle_timeout) is next due. Call this after
    /// [`poll_transmit`](Self::poll_transmit), since sending starts timers.
    fn poll_timeout(&self) -> Option<Instant>;
}

/// Moves MADs between a [`Transport`] and a [`Protocol`].
#[derive(Debug, Default)]
pub struct Pump {
    buffer: Vec<u8>,
    received_while_overdue: u32,
}

impl Pump {
    /// After a pause, answers that are already queued must count before their requests expire.
    /// A flood must not hold the timers off for ever, though.
    const BACKLOG_BEFORE_TIMERS: u32 = 256;

    /// Sends everything that `protocol` has ready.
    ///
    /// # Errors
    /// If the transport fails.
    pub fn flush(
        &mut self,
        transport: &mut impl Transport,
        protocol: &mut impl Protocol,
    ) -> Result<(), TransportError> {
        let now = transport.now();
        while let Some(transmit) = protocol.poll_transmit(now, &mut self.buffer) {
            transport.send(&transmit, &self.buffer)?;
        }
        Ok(())
    }

    /// Waits at most `timeout` for one MAD or timer, and hands it to `protocol`.
    ///
    /// # Errors
    /// If the transport fails.
    pub fn wait(
        &mut self,
        transport: &mut impl Transport,
        protocol: &mut impl Protocol,
        timeout: Duration,
    ) -> Result<(), TransportError> {
        self.step(transport, protocol, timeout).map(drop)
    }

    /// Hands `protocol` a MAD that is waiting, or else the time. Returns whether there was a MAD.
    ///
    /// # Errors
    /// If the transport fails.
    pub fn try_receive(
        &mut self,
        transport: &mut impl Transport,
        protocol: &mut impl Protocol,
    ) -> Result<bool, TransportError> {
        self.step(transport, protocol, Duration::ZERO)
    }

    fn step(
        &mut self,
        transport: &mut impl Transport,
        protocol: &mut impl Protocol,
        timeout: Duration,
    ) -> Result<bool, TransportError> {
        let (limit, timer) = (transport.now() + timeout, protocol.poll_timeout());
        let deadline = timer.map_or(limit, |timer| timer.min(limit));
        let received = transport.receive(deadline, &mut self.buffer)?;
        let now = transport.now();
        if let Some(received) = received {
            protocol.handle_buffer(now, received, &mut self.buffer);
            self.received_while_overdue += u32::from(timer.is_some_and(|timer| timer <= now));
        }
        if received.is_none() || self.received_while_overdue >= Self::BACKLOG_BEFORE_TIMERS {
            self.received_while_overdue = 0;
            protocol.handle_timeout(now);
        }
        Ok(received.is_some())
    }

    /// Runs `protocol` until `done` says so. `done` is asked after every step.
    ///
    /// # Errors
    /// If the transport fails.
    pub fn run_until<P: Protocol>(
        &mut self,
        transport: &mut impl Transport,
        protocol: &mut P,
        mut done: impl FnMut(&mut P) -> bool,
    ) -> Result<(), TransportError> {
        loop {
            self.flush(transport, protocol)?;
            if done(protocol) {
                return Ok(());
            }
            self.wait(transport, protocol, Duration::from_millis(100))?;
        }
    }
}
