//! Typed requests of any class, where they go, and why they fail.

use std::fmt;

use ibfab_wire::mad::{Class, ClassAttribute, ClassPortInfo, MAD_LEN, MadHeader, Method, Status};
use ibfab_wire::perf::{PerPort, PerfMad};
use ibfab_wire::smp::{DirectedRoute, Smp};
use ibfab_wire::{Attribute, DecodeError, Layout, Lid, MKey, PortNum};

use crate::PortStatus;
use crate::{Address, TransportError};

/// The node that a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    /// The port with this LID. An SM must have routed the subnet.
    Lid(Lid),
    /// The node at the end of this directed route (DR). That needs no LIDs, but only SMPs can use it.
    Route(DirectedRoute),
    /// Exactly this address, for another partition or SL, or with a global route.
    Address(Address),
}

impl From<Lid> for Destination {
    fn from(lid: Lid) -> Self {
        Self::Lid(lid)
    }
}

impl From<DirectedRoute> for Destination {
    fn from(route: DirectedRoute) -> Self {
        Self::Route(route)
    }
}

impl From<Address> for Destination {
    fn from(address: Address) -> Self {
        Self::Address(address)
    }
}

impl Destination {
    /// Makes an SMP LID-routed or directed-route, as this destination needs, and returns it with its
    /// address.
    pub fn aim(&self, smp: Smp) -> (Smp, Address) {
        match self {
            Self::Lid(lid) => (smp, Address::smp(*lid)),
            Self::Route(route) => (smp.via(route), Address::directed()),
            Self::Address(address) => (smp, Address { qp: 0, ..*address }),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lid(lid) | Self::Address(Address { lid, .. }) => write!(f, "LID {lid}"),
            Self::Route(route) => write!(f, "directed route {route}"),
        }
    }
}

/// Why a request brought no usable answer.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The local port failed.
    #[error(transparent)]
    Transport(#[from] TransportError),
    /// Every attempt timed out.
    #[error("no answer in {attempts} attempts: the node is down, has no route, or wants a key")]
    #[non_exhaustive]
    NoAnswer {
        /// Where the request was sent.
        to: Address,
        /// How often the request was sent.
        attempts: u16,
    },
    /// The answer has an error status.
    #[error("the node refused with status {0}")]
    Refused(Status),
    /// The request or its answer is not a MAD of the kind expected.
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    /// The request has a directed route, and is not an SMP.
    #[error("class {0} cannot follow a directed route: give the node's LID")]
    NeedsLid(Class),
}

/// A Get or Set whose answer is an `A`. A client sends it, alone or in a batch.
///
/// ```
/// use ibfab_mad::Request;
/// use ibfab_wire::cc::{CcKey, CongestionInfo};
/// use ibfab_wire::perf::PortXmitDiscardDetails;
/// use ibfab_wire::smp::{DirectedRoute, PortInfo};
/// use ibfab_wire::{Lid, PortNum};
///
/// let port = Request::<PortInfo>::get(DirectedRoute::LOCAL, 1);
/// let discards = Request::<PortXmitDiscardDetails>::counters(Lid::new(4), PortNum::new(17));
/// let congestion = Request::<CongestionInfo>::get(Lid::new(4), 0).with_key(CcKey::new(7));
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Request<A> {
    to: Destination,
    mad: [u8; MAD_LEN],
    key: Option<u64>,
    decoder: Decoder<A>,
}

impl<A: ClassAttribute> Request<A> {
    /// Reads an attribute. The `modifier` picks a port or a block: see the attribute's `modifier`.
    pub fn get(to: impl Into<Destination>, modifier: u32) -> Self {
        Self::new(to.into(), A::default().to_mad(Method::Get, modifier), A::from_mad)
    }

    /// Writes an attribute. The answer is the attribute as the node then has it.
    pub fn set(to: impl Into<Destination>, modifier: u32, attribute: &A) -> Self {
        Self::new(to.into(), attribute.to_mad(Method::Set, modifier), A::from_mad)
    }
}

impl<A: PerPort> Request<A> {
    /// Reads the counters of one port of a node.
    pub fn counters(to: impl Into<Destination>, port: PortNum) -> Self {
        let decode = |mad: &[u8]| PerfMad::parse(mad)?.attribute();
        Self::new(to.into(), *PerfMad::read::<A>(port).as_bytes(), decode)
    }
}

impl Request<ClassPortInfo> {
    /// Asks the agent of a standard class what it can do.
    pub fn class_port_info(to: impl Into<Destination>, class: Class) -> Self {
        let mut mad = [0; MAD_LEN];
        let header = MadHeader::new(class, Method::Get, ClassPortInfo::ID, 0);
        mad[..MadHeader::LEN].copy_from_slice(header.as_bytes());
        Self::new(to.into(), mad, |mad| {
            let data = mad.get(MadHeader::view(mad)?.class().header_len()..);
            ClassPortInfo::view(data.unwrap_or_default()).copied()
        })
    }
}

impl<A> Request<A> {
    fn new(
        to: Destination,
        mad: [u8; MAD_LEN],
        decode: fn(&[u8]) -> Result<A, DecodeError>,
    ) -> Self {
        Self { to, mad, key: None, decoder: Decoder(decode) }
    }

    /// Gives the key of the request's class, such as the CC_Key, or an M_Key in place of the
    /// client's. A vendor's class keeps no key in its headers, so there this does nothing.
    pub fn with_key(self, key: impl Into<u64>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// If this is a GMP to a bare LID, sends it in the default partition of the `local` port. The
    /// port is not consulted for any other request.
    #[doc(hidden)]
    pub fn sent_from(self, local: impl FnOnce() -> Option<PortStatus>) -> Self {
        let is_general =
            MadHeader::view(&self.mad).is_ok_and(|it| !it.class().is_subnet_management());
        match self.to {
            Destination::Lid(lid) if is_general => Self {
                to: local().map_or(self.to, |it| Destination::Address(it.general(lid))),
                ..self
            },
            _ => self,
        }
    }

    /// Where to send which bytes.
    #[doc(hidden)]
    pub fn encode(&self, m_key: MKey) -> Result<(Address, [u8; MAD_LEN]), RequestError> {
        let mut mad = self.mad;
        let class = MadHeader::view(&mad)?.class();
        if class.is_subnet_management() {
            let key = self.key.map_or(m_key, MKey::new);
            let (smp, address) = self.to.aim(Smp::from_bytes(mad).with_m_key(key));
            return Ok((address, *smp.as_bytes()));
        }
        if let Some(key) = self.key.filter(|_| has_key_after_header(class)) {
            mad[MadHeader::LEN..][..8].copy_from_slice(&key.to_be_bytes());
        }
        match self.to {
            Destination::Lid(lid) => Ok((Address::general(lid), mad)),
            Destination::Address(address) => Ok((address, mad)),
            Destination::Route(_) => Err(RequestError::NeedsLid(class)),
        }
    }

    #[doc(hidden)]
    pub fn decoder(&self) -> Decoder<A> {
        self.decoder
    }
}

/// Whether the eight bytes after the common header hold the class's key.
pub(crate) fn has_key_after_header(class: Class) -> bool {
    !class.has_rmpp() && class.header_len() > MadHeader::LEN
}

impl<A> fmt::Debug for Request<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = MadHeader::view(&self.mad).ok();
        f.debug_struct("Request").field("to", &self.to).field("header", &header).finish()
    }
}

/// Reads the answer to a [`Request`].
#[doc(hidden)]
#[derive(Debug)]
pub struct Decoder<A>(fn(&[u8]) -> Result<A, DecodeError>);

impl<A> Decoder<A> {
    #[doc(hidden)]
    pub fn decode(self, answer: &[u8]) -> Result<A, RequestError> {
        match MadHeader::view(answer)?.status() {
            Status::OK => Ok(self.0(answer)?),
            status => Err(RequestError::Refused(status)),
        }
    }
}

impl<A> Clone for Decoder<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Decoder<A> {}
