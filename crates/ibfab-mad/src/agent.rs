//! An agent that answers the Gets and Sets of some attributes.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt;

use ibfab_wire::Layout;
use ibfab_wire::mad::{Class, ClassAttribute, MAD_LEN, MadHeader, Method, RmppHeader, Status};

use crate::request::has_key_after_header;
use crate::{Address, Instant, Listener, Protocol, Pump, Received, Transmit};
use crate::{Transport, TransportError};

type Mad = [u8; MAD_LEN];

/// Turns a request into the data of its answer, or returns `None` if it is for another attribute.
type Handler = Box<dyn FnMut(Address, &mut Mad) -> Option<Status> + Send>;

/// A Get or Set that has reached an [`Agent`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Call<A> {
    /// Who asks.
    pub from: Address,
    /// Whether this is a Set.
    pub is_set: bool,
    /// The attribute modifier.
    pub modifier: u32,
    /// What the request carries: in a Set the new value, and in a Get usually zeros.
    pub attribute: A,
    /// The key in the headers, such as the M_Key, or 0 in a class that has none.
    pub key: u64,
}

impl<A: fmt::Debug> fmt::Debug for Call<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Call").field("from", &self.from).field("is_set", &self.is_set))
            .field("modifier", &self.modifier)
            .field("attribute", &self.attribute)
            .finish_non_exhaustive()
    }
}

/// Answers Gets and Sets, with one handler for each attribute.
///
/// [`serve`](Self::serve) runs it on a port, and so does a [`Pump`], since it is a [`Protocol`].
/// The simulator can put one inside a node. A client repeats a request whose answer was lost, so a
/// handler may see the same Set twice.
///
/// ```
/// use ibfab_mad::{Address, Agent, Call};
/// use ibfab_wire::mad::{ClassAttribute, Method, Status};
/// use ibfab_wire::smp::LedInfo;
///
/// let mut led = LedInfo::default();
/// let mut agent = Agent::new(move |call: Call<LedInfo>| match call.modifier {
///     0 if call.is_set => Ok({ led = call.attribute; led }),
///     0 => Ok(led),
///     _ => Err(Status::INVALID_FIELD),
/// });
///
/// let lit = LedInfo::from_bytes([0x80, 0, 0, 0]);
/// let answer = agent.answer(Address::directed(), &lit.to_mad(Method::Set, 0)).unwrap();
/// assert_eq!(LedInfo::from_mad(&answer)?, lit);
/// # Ok::<(), ibfab_wire::DecodeError>(())
/// ```
#[derive(Default)]
pub struct Agent {
    handlers: Vec<Handler>,
    listeners: Vec<Listener>,
    answers: VecDeque<(Address, Mad)>,
}

impl Agent {
    /// An agent for one attribute. `handler` returns its value, or the status of a refusal.
    pub fn new<A: ClassAttribute>(
        mut handler: impl FnMut(Call<A>) -> Result<A, Status> + Send + 'static,
    ) -> Self {
        let handler = move |from: Address, mad: &mut Mad| {
            let (attribute, header) = (A::from_mad(mad).ok()?, *MadHeader::view(mad).ok()?);
            let key =
                mad[MadHeader::LEN..].first_chunk().filter(|_| has_key_after_header(A::CLASS));
            let key = key.map_or(0, |&key| u64::from_be_bytes(key));
            let (is_set, modifier) = (header.method() == Method::Set, header.modifier());
            let versions = (header.base_version(), header.class_version());
            if versions != (MadHeader::BASE_VERSION, A::CLASS.version()) {
                return Some(Status::BAD_VERSION);
            }
            let outcome = handler(Call { from, is_set, modifier, attribute, key }).map(|value| {
                mad[A::CLASS.header_len()..][..size_of::<A>()].copy_from_slice(value.as_ref());
            });
            Some(outcome.err().unwrap_or(Status::OK))
        };
        let directed = A::CLASS.is_subnet_management().then_some(Class::SubnetDirected);
        let listener = |class| Listener::new(class, [Method::Get, Method::Set]).with_oui(A::OUI);
        let listeners = [A::CLASS].into_iter().chain(directed).map(listener).collect();
        Self { handlers: vec![Box::new(handler)], listeners, answers: VecDeque::new() }
    }

    /// Adds the attributes of `other`. For one that both have, `other` answers.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.handlers.extend(other.handlers);
        for listener in other.listeners {
            if !self.listeners.contains(&listener) {
                self.listeners.push(listener);
            }
        }
        self
    }

    /// What a transport must [listen](Transport::listen) to for this agent.
    pub fn listeners(&self) -> &[Listener] {
        &self.listeners
    }

    /// The answer to `mad`, if that is a Get or Set of one of this agent's attributes.
    pub fn answer(&mut self, from: Address, mad: &[u8]) -> Option<[u8; MAD_LEN]> {
        let mut mad = request_in(mad)?;
        let status = self.handlers.iter_mut().rev().find_map(|handler| handler(from, &mut mad))?;
        response(mad, status)
    }

    /// Answers on `transport` for as long as that works.
    ///
    /// # Errors
    /// If another program on the port receives these requests, or the transport fails.
    pub fn serve(&mut self, mut transport: impl Transport) -> Result<Infallible, TransportError> {
        self.listeners.iter().try_for_each(|&listener| transport.listen(listener))?;
        loop {
            Pump::default().run_until(&mut transport, self, |_| false)?;
        }
    }

    /// The requester of an attribute that the agent lacks should not have to wait for its timeout.
    fn refusal(&self, mad: &[u8]) -> Option<Mad> {
        let class = MadHeader::view(mad).ok()?.class();
        self.listeners.iter().find(|listener| listener.class() == class)?;
        response(request_in(mad)?, Status::UNSUPPORTED_ATTRIBUTE)
    }
}

/// A Get or Set at the length of one MAD. A short RMPP message is padded.
fn request_in(message: &[u8]) -> Option<Mad> {
    let header = MadHeader::view(message).ok()?;
    matches!(header.method(), Method::Get | Method::Set).then(|| {
        let (mut mad, len) = ([0; MAD_LEN], message.len().min(MAD_LEN));
        mad[..len].copy_from_slice(&message[..len]);
        mad
    })
}

fn response(mut mad: Mad, status: Status) -> Option<Mad> {
    let header = MadHeader::view_mut(&mut mad).ok()?;
    *header = header.response(status);
    if header.class().has_rmpp() {
        mad[RmppHeader::OFFSET..][..RmppHeader::LEN].fill(0);
    }
    Some(mad)
}

impl Protocol for Agent {
    fn handle_mad(&mut self, _now: Instant, received: Received, mad: &[u8]) {
        if let Received::From(from) = received
            && let Some(answer) = self.answer(from, mad).or_else(|| self.refusal(mad))
        {
            self.answers.push_back((from, answer));
        }
    }

    fn handle_timeout(&mut self, _now: Instant) {}

    fn poll_transmit(&mut self, _now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        let (to, answer) = self.answers.pop_front()?;
        mad.clear();
        mad.extend_from_slice(&answer);
        Some(Transmit::response(to))
    }

    fn poll_timeout(&self) -> Option<Instant> {
        None
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("listeners", &self.listeners).finish_non_exhaustive()
    }
}
