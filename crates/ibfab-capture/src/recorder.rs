//! Recording what passes through a transport.

use std::io::{self, Write};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, SystemTime};

use ibfab_mad::rmpp::{Sender, Settings};
use ibfab_mad::{Address, AsyncTransport, Instant, Listener, PortStatus, Received, Transmit};
use ibfab_mad::{Transport, TransportError};
use ibfab_wire::catalog::Catalog;
use ibfab_wire::mad::{MAD_LEN, MadHeader, RmppHeader};
use ibfab_wire::packet::{Builder, Grh, Lrh};
use ibfab_wire::smp::{PortInfo, Smp};
use ibfab_wire::{Gid, Guid, Layout, Lid, PKey, Vl};

use crate::Writer;

/// A transport that writes every MAD that it sends or receives to a capture, with keys blanked.
///
/// A transport shows MADs but not packets, so each packet's other headers are made up from the
/// MAD's address, and a long message appears as its RMPP segments without their ACKs. It
/// expects whole messages, so it goes around an [`rmpp::Layer`](ibfab_mad::rmpp::Layer), not inside.
///
/// A full disk must not stop a subnet manager. If the output fails, the recorder logs a warning
/// and goes on without it; [`Self::finish`] returns the error.
#[derive(Debug)]
pub struct Recorder<T, W> {
    inner: T,
    writer: io::Result<Writer<W>>,
    /// The time since 1970 at which the transport's clock started.
    epoch: Duration,
    last_flush: Instant,
    local_lid: Lid,
    catalog: Catalog,
}

/// The capture is flushed when the port falls quiet, and this often while it is busy.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Out,
    In,
}

impl<T: Transport, W: Write> Recorder<T, W> {
    /// Records `inner` to `writer`. Virtual time counts from 1970, so equal runs give equal files.
    pub fn new(inner: T, writer: Writer<W>) -> Self {
        let wall_clock =
            SystemTime::UNIX_EPOCH.elapsed().ok().filter(|_| !inner.has_virtual_time());
        let epoch = wall_clock.unwrap_or_default().saturating_sub(inner.now() - Instant::ZERO);
        Self {
            last_flush: inner.now(),
            inner,
            writer: Ok(writer),
            epoch,
            local_lid: Lid::UNASSIGNED,
            catalog: Catalog::STANDARD,
        }
    }

    /// Gives the local port's LID. Otherwise it is 0 until the port's own PortInfo passes by.
    #[must_use]
    pub fn with_local_lid(self, local_lid: Lid) -> Self {
        Self { local_lid, ..self }
    }

    /// Blanks the keys in the attributes of `catalog` too, and keeps their other fields.
    #[must_use]
    pub fn with_catalog(self, catalog: Catalog) -> Self {
        Self { catalog, ..self }
    }

    /// The transport underneath.
    pub fn transport(&self) -> &T {
        &self.inner
    }

    /// The transport underneath, for use that is not recorded.
    pub fn transport_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    /// Flushes the capture and gives the transport back.
    ///
    /// # Errors
    /// If the output failed at any time.
    pub fn finish(self) -> io::Result<T> {
        self.writer?.flush()?;
        Ok(self.inner)
    }

    fn record(&mut self, direction: Direction, peer: &Address, message: &[u8]) {
        let Ok(header) = MadHeader::view(message) else { return };
        let (lrh, grh) = self.route_headers(direction, peer, header);
        let (source_qp, destination_qp) = direction.order(header.class().queue_pair(), peer.qp);
        let time = self.epoch + (self.inner.now() - Instant::ZERO);
        let catalog = self.catalog;
        self.with_writer(|writer| {
            for_each_mad(message, catalog, |mad| {
                let mut buffer = [0; 2 * MAD_LEN];
                let builder = Builder::mad(mad, PKey::DEFAULT, source_qp, destination_qp);
                writer.write(
                    time,
                    builder.write(&lrh, grh.as_ref(), &mut buffer).map_err(io::Error::other)?,
                )
            })
        });
    }

    fn route_headers(
        &self,
        direction: Direction,
        peer: &Address,
        mad: &MadHeader,
    ) -> (Lrh, Option<Grh>) {
        let local_lid = match peer.lid {
            Lid::PERMISSIVE => Lid::PERMISSIVE,
            _ => Lid::new(self.local_lid.get() | u16::from(peer.path_bits)),
        };
        let (slid, dlid) = direction.order(local_lid, peer.lid);
        let mut lrh = Lrh::new(slid, dlid, peer.sl);
        lrh.set_vl(if mad.class().is_subnet_management() { Vl::MANAGEMENT } else { Vl::ZERO });

        let grh = peer.global.map(|route| {
            let (sgid, dgid) = direction.order(Gid::link_local(self.inner.port_guid()), route.gid);
            *Grh::new(sgid, dgid, route.hop_limit)
                .set_tclass(route.tclass)
                .set_flow_label(route.flow_label)
        });
        (lrh, grh)
    }

    fn learn_local_lid(&mut self, mad: &[u8]) {
        if let Ok(smp) = Smp::parse(mad)
            && smp.is_returning()
            && smp.hop_count() == 0
            && let Ok(port) = smp.attribute::<PortInfo>()
            && port.lid().is_unicast()
        {
            self.local_lid = port.lid();
        }
    }

    fn with_writer(&mut self, write: impl FnOnce(&mut Writer<W>) -> io::Result<()>) {
        if let Ok(writer) = &mut self.writer
            && let Err(error) = write(writer)
        {
            tracing::warn!("the capture cannot be written, and stops here: {error}");
            self.writer = Err(error);
        }
    }
}

impl Direction {
    /// The source and the destination.
    fn order<End>(self, local: End, peer: End) -> (End, End) {
        if self == Self::Out { (local, peer) } else { (peer, local) }
    }
}

/// Hands `write` the MADs that carry `message`, with their keys blanked.
fn for_each_mad(
    message: &[u8],
    catalog: Catalog,
    mut write: impl FnMut(&[u8; MAD_LEN]) -> io::Result<()>,
) -> io::Result<()> {
    if RmppHeader::of(message).is_some() {
        let mut blank = message.to_vec();
        catalog.blank_keys(&mut blank);
        if let Ok(sender) = Sender::new(blank, Settings::default()) {
            return sender.segments().try_for_each(|segment| write(&segment));
        }
    }
    let (mut mad, len) = ([0; MAD_LEN], message.len().min(MAD_LEN));
    mad[..len].copy_from_slice(&message[..len]);
    catalog.blank_keys(&mut mad);
    write(&mad)
}

impl<T: Transport, W: Write> Transport for Recorder<T, W> {
    fn port_guid(&self) -> Guid {
        self.inner.port_guid()
    }

    fn now(&self) -> Instant {
        self.inner.now()
    }

    fn listen(&mut self, listener: Listener) -> Result<(), TransportError> {
        self.inner.listen(listener)
    }

    fn set_is_sm(&mut self, is_sm: bool) -> Result<(), TransportError> {
        self.inner.set_is_sm(is_sm)
    }

    fn send(&mut self, transmit: &Transmit, mad: &[u8]) -> Result<(), TransportError> {
        self.inner.send(transmit, mad)?;
        self.record(Direction::Out, &transmit.to, mad);
        Ok(())
    }

    fn receive(
        &mut self,
        deadline: Instant,
        mad: &mut Vec<u8>,
    ) -> Result<Option<Received>, TransportError> {
        let received = self.inner.receive(deadline, mad)?;
        let now = self.inner.now();
        if received.is_none() || now - self.last_flush >= FLUSH_INTERVAL {
            self.last_flush = now;
            self.with_writer(Writer::flush);
        }
        if let Some(Received::From(peer)) = &received {
            self.learn_local_lid(mad);
            self.record(Direction::In, peer, mad);
        }
        Ok(received)
    }

    fn status(&self) -> Option<PortStatus> {
        self.inner.status()
    }

    fn has_virtual_time(&self) -> bool {
        self.inner.has_virtual_time()
    }

    fn waker(&mut self) -> Option<Waker> {
        self.inner.waker()
    }
}

impl<T: AsyncTransport, W: Write> AsyncTransport for Recorder<T, W> {
    fn poll_readable(&mut self, context: &mut Context<'_>) -> Poll<Result<(), TransportError>> {
        self.inner.poll_readable(context)
    }
}
