//! The trait of a port that carries MADs.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use ibfab_wire::Guid;
use ibfab_wire::mad::{Class, Method};

use crate::{Address, Instant, PortStatus};

/// A local port that sends and receives MADs: an HCA's port on Linux, or a simulated port.
///
/// The transport picks the queue pair from each MAD's class, and sends a request of any class
/// without being told about it first. It never retries: a [`Window`](crate::Window) does.
///
/// Any crate may implement it. Whatever it gains will have a default, or be a new field of
/// [`Transmit`], [`Address`] or [`Listener`] that is safe to ignore.
pub trait Transport {
    /// The GUID of the port.
    fn port_guid(&self) -> Guid;

    /// The time on this transport's clock.
    fn now(&self) -> Instant;

    /// Asks for the unsolicited MADs that `listener` describes.
    ///
    /// # Errors
    /// If another program on the port already receives them.
    fn listen(&mut self, listener: Listener) -> Result<(), TransportError>;

    /// Sets or clears IsSM, which tells the subnet that a manager runs on this port.
    ///
    /// # Errors
    /// If another subnet manager holds the port.
    fn set_is_sm(&mut self, is_sm: bool) -> Result<(), TransportError>;

    /// Sends one MAD, or one whole RMPP message: its headers once, then all its data.
    ///
    /// # Errors
    /// If the port is unusable. A packet that is merely lost is no error.
    fn send(&mut self, transmit: &Transmit, mad: &[u8]) -> Result<(), TransportError>;

    /// Waits until `deadline` for a message, which replaces the contents of `mad`.
    ///
    /// A message that is already waiting is returned even if the deadline has passed. `None` may
    /// come early, after a signal for example.
    ///
    /// # Errors
    /// If the port is unusable.
    fn receive(
        &mut self,
        deadline: Instant,
        mad: &mut Vec<u8>,
    ) -> Result<Option<Received>, TransportError>;

    /// The port's addresses as they are now, if the transport can tell without sending a MAD.
    ///
    /// Without them, a client of subnet administration asks the port by SMPs, which need QP0 and
    /// the M_Key.
    fn status(&self) -> Option<PortStatus> {
        None
    }

    /// Whether the clock moves only inside [`receive`](Self::receive).
    ///
    /// A driver must then finish its background work before it waits, or virtual hours would
    /// pass in the meantime.
    fn has_virtual_time(&self) -> bool {
        false
    }

    /// A handle by which another thread makes [`receive`](Self::receive) return early: the call
    /// that is waiting, or else the next one that would wait.
    ///
    /// A transport that cannot be woken has none. Its driver must then keep its waits short.
    fn waker(&mut self) -> Option<Waker> {
        None
    }
}

/// A [`Transport`] that can wake an async task.
///
/// The task takes messages with [`receive`](Transport::receive) and a deadline that has passed,
/// which never blocks. Once that returns `None`, it waits here.
pub trait AsyncTransport: Transport {
    /// Ready if a message may have come since `receive` last returned `None`.
    ///
    /// # Errors
    /// If the port is unusable.
    fn poll_readable(&mut self, context: &mut Context<'_>) -> Poll<Result<(), TransportError>>;
}

macro_rules! forward_transport {
    ($pointer:ty) => {
        impl<T: Transport + ?Sized> Transport for $pointer {
            fn port_guid(&self) -> Guid {
                (**self).port_guid()
            }
            fn now(&self) -> Instant {
                (**self).now()
            }
            fn listen(&mut self, listener: Listener) -> Result<(), TransportError> {
                (**self).listen(listener)
            }
            fn set_is_sm(&mut self, is_sm: bool) -> Result<(), TransportError> {
                (**self).set_is_sm(is_sm)
            }
            fn send(&mut self, transmit: &Transmit, mad: &[u8]) -> Result<(), TransportError> {
                (**self).send(transmit, mad)
            }
            fn receive(
                &mut self,
                deadline: Instant,
                mad: &mut Vec<u8>,
            ) -> Result<Option<Received>, TransportError> {
                (**self).receive(deadline, mad)
            }
            fn status(&self) -> Option<PortStatus> {
                (**self).status()
            }
            fn has_virtual_time(&self) -> bool {
                (**self).has_virtual_time()
            }
            fn waker(&mut self) -> Option<Waker> {
                (**self).waker()
            }
        }

        impl<T: AsyncTransport + ?Sized> AsyncTransport for $pointer {
            fn poll_readable(
                &mut self,
                context: &mut Context<'_>,
            ) -> Poll<Result<(), TransportError>> {
                (**self).poll_readable(context)
            }
        }
    };
}

forward_transport!(&mut T);
forward_transport!(Box<T>);

/// Where a MAD is to go, and whether an answer is awaited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Transmit {
    /// The destination.
    pub to: Address,
    /// How long a request's answer is awaited. Linux discards an answer that comes later.
    pub timeout: Option<Duration>,
}

impl Transmit {
    /// A request, whose answer is awaited for `timeout`.
    pub fn request(to: Address, timeout: Duration) -> Self {
        Self { to, timeout: Some(timeout) }
    }

    /// A response, or anything else that expects no answer.
    pub fn response(to: Address) -> Self {
        Self { to, timeout: None }
    }
}

/// What [`Transport::receive`] put into the buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Received {
    /// A MAD, or a whole RMPP message, from this address.
    From(Address),
    /// At least the 24-byte header of one of our own requests, which will get no answer.
    ///
    /// Not every transport reports this, so a requester keeps its own deadline too.
    Unanswered,
}

/// The unsolicited MADs of one class that a program wants to receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Listener {
    class: Class,
    version: u8,
    methods: u128,
    oui: u32,
}

impl Listener {
    /// Listens to these request `methods` of a management class, in its [usual version](Class::version).
    pub fn new(class: Class, methods: impl IntoIterator<Item = Method>) -> Self {
        let bit = |method: Method| 1u128.checked_shl(method.code().into()).unwrap_or(0);
        let methods = methods.into_iter().fold(0, |mask, method| mask | bit(method));
        Self { class, version: class.version(), methods, oui: 0 }
    }

    /// Listens to another version of the class instead.
    #[must_use]
    pub fn with_version(self, version: u8) -> Self {
        Self { version, ..self }
    }

    /// Names the vendor, which classes 0x30 to 0x4F require.
    #[must_use]
    pub fn with_oui(self, oui: u32) -> Self {
        Self { oui, ..self }
    }

    /// The management class.
    pub fn class(self) -> Class {
        self.class
    }

    /// The class version.
    pub fn version(self) -> u8 {
        self.version
    }

    /// The methods: bit n stands for method n.
    pub fn method_mask(self) -> u128 {
        self.methods
    }

    /// The vendor's OUI, or 0.
    pub fn oui(self) -> u32 {
        self.oui
    }
}

/// Why a [`Transport`] failed, in that transport's own words.
#[derive(Clone, Debug)]
pub struct TransportError(Arc<dyn Error + Send + Sync>);

impl TransportError {
    /// Wraps a transport's own error.
    pub fn new(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(error.into().into())
    }

    /// The transport's own error, if it has type `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }
}

impl fmt::Display for TransportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for TransportError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}
