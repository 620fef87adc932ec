//! Round trips, in the protocol of `ibping`: a vendor MAD that comes back with the host's name.
//!
//! Both ends need a LID and a route, so a subnet manager must have brought the fabric up.

use std::time::Duration;

use ibfab_mad::{Client, Instant, Listener, Received, RequestError, Transmit};
use ibfab_mad::{Transport, TransportError};
use ibfab_wire::mad::{Class, Method, Status, VendorMad};
use ibfab_wire::smp::NodeDescription;
use ibfab_wire::{Lid, Text};

const CLASS: Class = Class::from_code(0x32);

/// The answer to a ping.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pong {
    /// What the far end calls itself. Its owner chose it, so escape it before you show it.
    pub name: String,
    /// The time from the first attempt to the answer.
    pub round_trip: Duration,
}

/// Pings the [`Responder`], or the `ibping -S`, behind `lid`. To see losses, allow no retries.
///
/// # Errors
/// If nothing answers, the host has no responder, or the transport fails.
#[doc(alias = "ibping")]
pub fn ping(client: &mut Client<impl Transport>, lid: Lid) -> Result<Pong, RequestError> {
    timed(client, |client| {
        let request = VendorMad::new(CLASS, VendorMad::OPENIB_OUI, Method::Get, 0, 0);
        let answer = client.request(client.general(lid), request.as_bytes())?;
        let answer = VendorMad::parse(&answer)?;
        if !answer.status().is_ok() {
            return Err(RequestError::Refused(answer.status()));
        }
        let data = answer.data();
        let name = data.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(String::from_utf8_lossy(name).into_owned())
    })
}

/// Asks the node behind `lid` for its description, which needs no program to run there.
///
/// # Errors
/// If nothing answers, or the transport fails.
pub fn ping_agent(client: &mut Client<impl Transport>, lid: Lid) -> Result<Pong, RequestError> {
    timed(client, |client| {
        Ok(client.get::<NodeDescription>(lid, 0)?.text().unescaped().to_string())
    })
}

fn timed<T: Transport>(
    client: &mut Client<T>,
    exchange: impl FnOnce(&mut Client<T>) -> Result<String, RequestError>,
) -> Result<Pong, RequestError> {
    let start = client.transport().now();
    let name = exchange(client)?;
    Ok(Pong { name, round_trip: client.transport().now() - start })
}

/// Answers the pings that reach a port.
#[derive(Debug)]
pub struct Responder<T> {
    transport: T,
    name: [u8; 216],
    buffer: Vec<u8>,
}

impl<T: Transport> Responder<T> {
    /// Listens on `transport`. Answers carry the first 215 bytes of `name`.
    ///
    /// # Errors
    /// If another program answers pings on this port.
    pub fn new(mut transport: T, name: &str) -> Result<Self, TransportError> {
        let listener = Listener::new(CLASS, [Method::Get]);
        transport.listen(listener.with_oui(VendorMad::OPENIB_OUI))?;
        // `ibping` prints up to the first NUL, wherever that is.
        let (text, mut name) = (Text::<215>::new(name), [0; 216]);
        name[..text.as_bytes().len()].copy_from_slice(text.as_bytes());
        Ok(Self { transport, name, buffer: Vec::new() })
    }

    /// Waits at most `timeout` for a ping and answers it. Returns the LID that it came from.
    ///
    /// # Errors
    /// If the transport fails.
    pub fn answer(&mut self, timeout: Duration) -> Result<Option<Lid>, TransportError> {
        let deadline: Instant = self.transport.now() + timeout;
        let received = self.transport.receive(deadline, &mut self.buffer)?;
        let request = VendorMad::parse(&self.buffer).ok();
        let request = request.filter(|mad| mad.class() == CLASS && mad.method() == Method::Get);
        let (Some(Received::From(from)), Some(request)) = (received, request) else {
            return Ok(None);
        };
        let mut answer = request.response_with_status(Status::OK);
        self.transport.send(&Transmit::response(from), answer.set_data(self.name).as_bytes())?;
        Ok(Some(from.lid))
    }
}
