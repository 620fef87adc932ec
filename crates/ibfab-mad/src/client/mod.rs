//! The blocking client, which sends typed requests alone or in batches.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use ibfab_wire::mad::{ClassAttribute, MadHeader};
use ibfab_wire::{Layout, Lid, MKey};

use crate::{Address, Destination, Exchange, Instant, Limits, Protocol, Pump, Received};
use crate::{Request, RequestError, Transmit, Transport, TransportError};

/// Past this many, an unsolicited MAD is dropped as a full receive queue would drop it.
const MAX_UNSOLICITED: usize = 4096;

/// Sends requests of any class, and blocks until they are answered or have used up their retries.
///
/// It follows an agent that redirects a request, and asks a busy one again after a pause.
#[derive(Debug)]
pub struct Client<T> {
    transport: T,
    pump: Pump,
    core: Core,
    limits: Option<Limits>,
    m_key: MKey,
}

impl<T: Transport> Client<T> {
    /// A client with the default [`Limits`] and no M_Key.
    pub fn new(transport: T) -> Self {
        let exchange = Exchange::new(Limits::default(), 0);
        let core = Core { exchange, unsolicited: VecDeque::new() };
        Self { transport, pump: Pump::default(), core, limits: None, m_key: MKey::ZERO }
    }

    /// Sets the timeout, the retries, and how many requests of a batch are in flight.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.core.exchange.set_limits(limits);
        Self { limits: Some(limits), ..self }
    }

    /// Sets the M_Key that SMPs carry.
    #[must_use]
    pub fn with_m_key(self, m_key: MKey) -> Self {
        Self { m_key, ..self }
    }

    /// The transport.
    pub fn transport(&self) -> &T {
        &self.transport
    }

    /// The transport, for sending and receiving between requests.
    pub fn transport_mut(&mut self) -> &mut T {
        &mut self.transport
    }

    /// Gives the transport back.
    pub fn into_transport(self) -> T {
        self.transport
    }

    /// The transport, the limits if any were set, and the M_Key.
    #[doc(hidden)]
    pub fn into_parts(self) -> (T, Option<Limits>, MKey) {
        (self.transport, self.limits, self.m_key)
    }

    /// The address of QP1 at `lid`, with the local port's index of the default P_Key. A GMP to a bare
    /// LID goes to this address.
    pub fn general(&self, lid: Lid) -> Address {
        self.transport.status().map_or(Address::general(lid), |local| local.general(lid))
    }

    /// Reads an attribute. The `modifier` picks a port or a block: see the attribute's `modifier`.
    ///
    /// # Errors
    /// If the node does not answer or refuses, or the transport fails.
    pub fn get<A: ClassAttribute>(
        &mut self,
        to: impl Into<Destination>,
        modifier: u32,
    ) -> Result<A, RequestError> {
        self.send(Request::get(to, modifier))
    }

    /// Writes an attribute, and returns it as the node now has it.
    ///
    /// # Errors
    /// If the node does not answer or refuses, or the transport fails.
    pub fn set<A: ClassAttribute>(
        &mut self,
        to: impl Into<Destination>,
        modifier: u32,
        attribute: &A,
    ) -> Result<A, RequestError> {
        self.send(Request::set(to, modifier, attribute))
    }

    /// Sends any typed request, and returns its answer.
    ///
    /// # Errors
    /// If the node does not answer or refuses, or the transport fails.
    pub fn send<A>(&mut self, request: Request<A>) -> Result<A, RequestError> {
        self.batch([request])?.remove(0)
    }

    /// Sends many requests, as many at once as the limits allow, and returns the outcome of each in
    /// the order given. They may reach their nodes in another order.
    ///
    /// # Errors
    /// If the transport fails.
    pub fn batch<A>(
        &mut self,
        requests: impl IntoIterator<Item = Request<A>>,
    ) -> Result<Vec<Result<A, RequestError>>, TransportError> {
        self.core.exchange.clear();
        let (mut decoders, mut outcomes) = (Vec::new(), Vec::new());
        let mut local = None;
        for (index, request) in requests.into_iter().enumerate() {
            let request =
                request.sent_from(|| *local.get_or_insert_with(|| self.transport.status()));
            let queued = (request.encode(self.m_key))
                .map(|(to, mad)| self.core.exchange.push(index, to, mad.to_vec()));
            decoders.push(request.decoder());
            outcomes.push(queued.err().map(Err));
        }
        self.run(|index, answer| {
            outcomes[index] = Some(answer.and_then(|answer| decoders[index].decode(&answer)));
        })?;
        Ok(outcomes.into_iter().map(|it| it.expect("each request has an outcome")).collect())
    }

    /// Sends a MAD of any class, and returns the bytes of its answer, whatever their status.
    ///
    /// # Errors
    /// If `mad` lacks a header, nothing answers, or the transport fails.
    pub fn request(&mut self, to: Address, mad: &[u8]) -> Result<Vec<u8>, RequestError> {
        self.core.exchange.clear();
        self.core.exchange.push(0, to, mad.to_vec());
        let mut outcome = None;
        self.run(|_, answer| outcome = Some(answer))?;
        outcome.expect("each request has an outcome").map(Vec::from)
    }

    /// Waits at most `timeout` for a MAD that the transport [listens](Transport::listen) to, such
    /// as a trap. Up to 4,096 that came during requests are kept, and come first.
    ///
    /// # Errors
    /// If the transport fails.
    pub fn next_unsolicited(
        &mut self,
        timeout: Duration,
    ) -> Result<Option<(Address, Vec<u8>)>, TransportError> {
        let deadline = self.transport.now() + timeout;
        while self.core.unsolicited.is_empty() {
            let left = deadline - self.transport.now();
            self.pump.wait(&mut self.transport, &mut self.core, left)?;
            if self.transport.now() >= deadline {
                break;
            }
        }
        Ok(self.core.unsolicited.pop_front())
    }

    fn run(
        &mut self,
        mut on_outcome: impl FnMut(usize, Result<Bytes, RequestError>),
    ) -> Result<(), TransportError> {
        self.pump.run_until(&mut self.transport, &mut self.core, |Core { exchange, .. }| {
            while let Some((index, outcome)) = exchange.poll_outcome() {
                on_outcome(index, outcome);
            }
            exchange.is_idle()
        })
    }
}

#[derive(Debug)]
struct Core {
    exchange: Exchange<usize>,
    unsolicited: VecDeque<(Address, Vec<u8>)>,
}

impl Protocol for Core {
    fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        self.handle_buffer(now, received, &mut mad.to_vec());
    }

    fn handle_buffer(&mut self, now: Instant, received: Received, mad: &mut Vec<u8>) {
        match received {
            Received::From(from) if MadHeader::view(mad).is_ok_and(|it| !it.is_response()) => {
                if self.unsolicited.len() < MAX_UNSOLICITED {
                    self.unsolicited.push_back((from, std::mem::take(mad)));
                }
            }
            _ => self.exchange.handle_buffer(now, received, mad),
        }
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.exchange.handle_timeout(now);
    }

    fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        self.exchange.poll_transmit(now, mad)
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.exchange.poll_timeout()
    }
}
