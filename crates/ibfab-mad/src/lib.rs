//! Transactions over InfiniBand management datagrams (MADs), on any [`Transport`].
//!
//! A [`Client`] sends typed [`Request`]s of any class, alone or in batches, and an [`Agent`]
//! answers them. Beneath both, a state machine keeps many requests in a [`Window`], implements
//! [`Protocol`], and is driven by a [`Pump`]. Nothing here knows what an answer means.
//!
//! ```
//! use ibfab_mad::{Address, Instant, Limits, Received, Window};
//! use ibfab_wire::smp::{DirectedRoute, NodeInfo, Smp};
//!
//! // A request is any value. It becomes bytes only when its turn comes.
//! let mut window = Window::<DirectedRoute>::new(Limits::default(), 8);
//! window.push(0, "0,1,5".parse()?);
//! let mut mad = Vec::new();
//! window.poll_transmit(Instant::ZERO, &mut mad, |route, _attempt, mad| {
//!     mad.extend(Smp::get::<NodeInfo>(0).via(route).as_bytes());
//!     Some(Address::directed())
//! });
//!
//! // The answer finds its request, and a duplicate finds none.
//! let answer = Smp::parse(&mad)?.response(&NodeInfo::default());
//! let from = Received::From(Address::directed());
//! assert_eq!(window.handle_mad(from, answer.as_bytes()), Some("0,1,5".parse()?));
//! assert_eq!(window.handle_mad(from, answer.as_bytes()), None);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod rmpp;

mod address;
mod agent;
mod client;
mod exchange;
mod port_status;
mod protocol;
mod request;
mod time;
mod transport;
mod window;

pub use address::{Address, GlobalRoute};
pub use agent::{Agent, Call};
pub use client::Client;
#[doc(hidden)]
pub use exchange::{Exchange, Ticket};
pub use port_status::PortStatus;
pub use protocol::{Protocol, Pump};
#[doc(hidden)]
pub use request::Decoder;
pub use request::{Destination, Request, RequestError};
pub use time::Instant;
pub use transport::{AsyncTransport, Listener, Received, Transmit, Transport, TransportError};
#[doc(alias("window", "maxsmps"))]
pub use window::Limits;
pub use window::{Totals, Window};
