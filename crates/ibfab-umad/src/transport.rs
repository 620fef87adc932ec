//! The transport: a port's files, and the wait for the next MAD.

use std::os::fd::RawFd;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;
use std::{io, thread};

use ibfab_mad::{Instant, Listener, PortStatus, Received, Transmit, Transport, TransportError};
use ibfab_wire::Guid;
use ibfab_wire::mad::Class;

use crate::file::UmadFile;
use crate::outgoing::{self, Outgoing};
use crate::pacing::Pacing;
use crate::selector::QueuePairs;
use crate::sys::{self, Descriptor, EventFd};
use crate::{Error, LinkLayer, LocalPort, PortSelector, Sysfs};

/// ibsim's `poll` overflows on very long timeouts.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// How many MADs in a row come from one file while the other has some too.
const TURN_LENGTH: usize = 32;

/// A local HCA port, open for MADs on QP0 and QP1 through `/dev/infiniband/umad*`.
///
/// It starts no thread. The kernel segments and reassembles RMPP messages, and never repeats a
/// request. A [`TransportError`] from it holds an [`Error`].
///
/// # In an event loop
///
/// On tokio, use `AsyncUmad`, from the `tokio` feature. In any other loop, wait until one of the
/// [`descriptors`](Self::descriptors) is readable, then call [`try_receive`](Self::try_receive)
/// until it returns `None`. Sending never waits for the fabric.
#[derive(Debug)]
pub struct Umad {
    port: LocalPort,
    /// The port whose `issm` file counts: the one with QP0, if any has it.
    manager_port: LocalPort,
    /// The port with QP1, whose P_Key table the addresses of general services index.
    general_port: LocalPort,
    /// QP1's file, and after it QP0's. Each has its own queue, so that SMPs never wait behind a
    /// storm of path queries.
    files: Vec<UmadFile>,
    /// The file that is read first, and how many MADs it has given in a row.
    turn: usize,
    streak: usize,
    issm: Option<Descriptor>,
    /// It is made when the first waker is asked for.
    wake_up: Option<Arc<EventFd>>,
    pacing: Pacing,
    refused: u64,
    epoch: std::time::Instant,
}

impl Umad {
    /// Opens the InfiniBand port that `selector` stands for.
    ///
    /// # Errors
    /// If there is no such port, or its device file is missing or out of this user's reach.
    pub fn open(selector: &PortSelector) -> Result<Self, Error> {
        Self::open_port(&Sysfs::default().select(selector)?)
    }

    /// Opens `port`, whatever its link layer. On Ethernet there is only QP1, and every address
    /// needs a global route.
    ///
    /// # Errors
    /// If its device file is missing or out of this user's reach.
    pub fn open_port(port: &LocalPort) -> Result<Self, Error> {
        let all = Sysfs::of(port).ports()?;
        let QueuePairs { qp0, qp1 } = QueuePairs::of(port, &all);
        let open = |port: &LocalPort| UmadFile::open(Sysfs::of(port).device_file("umad", port)?);
        let general = open(qp1)?;
        // ibsim has one queue, however often it is opened.
        let management = qp0.filter(|_| !general.is_ibsim()).map(open).transpose()?;
        Ok(Self {
            port: port.clone(),
            manager_port: qp0.unwrap_or(qp1).clone(),
            general_port: qp1.clone(),
            files: [general].into_iter().chain(management).collect(),
            turn: 0,
            streak: 0,
            issm: None,
            wake_up: None,
            pacing: Pacing::default(),
            refused: 0,
            epoch: std::time::Instant::now(),
        })
    }

    /// The port, as it was when it was chosen.
    pub fn port(&self) -> &LocalPort {
        &self.port
    }

    /// The descriptors that become readable when a MAD waits: one for QP1, and one for QP0 if the
    /// port has it. They stay the same for as long as the port is open.
    ///
    /// When the adapter is removed they report an error (`POLLERR`) and are not readable, so wait
    /// for both.
    ///
    /// Under ibsim there is one. It is made up, and only a `poll` on it alone works.
    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        self.files.iter().map(|file| file.descriptor().raw())
    }

    /// Like [`Transport::receive`], but never waits.
    ///
    /// # Errors
    /// If the port is unusable.
    pub fn try_receive(&mut self, mad: &mut Vec<u8>) -> Result<Option<Received>, Error> {
        if self.streak >= TURN_LENGTH {
            self.pass_turn();
        }
        for _ in 0..self.files.len() {
            if let Some(received) = self.files[self.turn].receive(mad)? {
                self.streak += 1;
                if received == Received::Unanswered || outgoing::is_response(mad) {
                    self.pacing.request_ended();
                }
                return Ok(Some(received));
            }
            self.pass_turn();
        }
        Ok(None)
    }

    fn pass_turn(&mut self) {
        (self.turn, self.streak) = ((self.turn + 1) % self.files.len(), 0);
    }

    /// How many MADs the kernel refused to send, for a bad address or route, for example. They
    /// count as lost packets, and not as errors.
    pub fn refused_mads(&self) -> u64 {
        self.refused
    }

    #[cfg(feature = "tokio")]
    pub(crate) fn path(&self) -> &std::path::Path {
        self.files[0].path()
    }

    fn file_for(&mut self, class: Class) -> Result<&mut UmadFile, Error> {
        if !class.is_subnet_management() {
            return Ok(&mut self.files[0]);
        }
        let file = self.files.last_mut().filter(|_| self.manager_port.has_qp0());
        file.ok_or_else(|| Error::NoQp0 { port: self.port.clone().into() })
    }

    fn open_issm(&mut self) -> Result<Descriptor, Error> {
        // ibsim hands a manager these classes unasked, and crashes if they have no agent.
        if self.manager_port.has_qp0() {
            for class in
                [Class::SubnetDirected, Class::SubnetLidRouted, Class::SubnetAdministration]
            {
                let file = self.file_for(class)?;
                file.any_agent(class, 0)?;
                file.expect_stragglers();
            }
        }
        let path = match Sysfs::of(&self.port).device_file("issm", &self.manager_port) {
            // Newer kernels give only a port with QP0 this file.
            Err(Error::NoDeviceFile { port, .. }) if !port.has_qp0() => Err(Error::NoQp0 { port }),
            path => path,
        }?;
        Descriptor::open_device(&path).map_err(|cause| match cause.kind() {
            io::ErrorKind::WouldBlock => {
                Error::AnotherManager { port: self.port.clone().into(), path }
            }
            _ => Error::io("open", path, cause),
        })
    }

    fn sleep(&self, duration: Duration) {
        let millis = duration.min(LONGEST_SLEEP).as_nanos().div_ceil(1_000_000);
        let second = self.files.get(1).map(UmadFile::descriptor);
        let (first, millis) = (self.files[0].descriptor(), millis.try_into().unwrap_or(0));
        sys::wait_for_input(first, second, self.wake_up.as_deref(), millis);
    }
}

impl Transport for Umad {
    fn port_guid(&self) -> Guid {
        self.port.guid
    }

    fn now(&self) -> Instant {
        Instant::ZERO + self.epoch.elapsed()
    }

    fn listen(&mut self, listener: Listener) -> Result<(), TransportError> {
        Ok(self.file_for(listener.class())?.listen(listener)?)
    }

    fn set_is_sm(&mut self, is_sm: bool) -> Result<(), TransportError> {
        if is_sm != self.issm.is_some() {
            self.issm = is_sm.then(|| self.open_issm()).transpose()?;
        }
        Ok(())
    }

    fn send(&mut self, transmit: &Transmit, mad: &[u8]) -> Result<(), TransportError> {
        if self.port.link_layer == LinkLayer::Ethernet && transmit.to.global.is_none() {
            let reason = "on an Ethernet port its address needs a global route";
            return Err(Error::Unsendable { len: mad.len(), reason }.into());
        }
        let mad = Outgoing::new(mad)?;
        if !self.file_for(mad.header.class())?.send(transmit, mad)? {
            self.refused += 1;
        } else if let Some(timeout) = transmit.timeout.filter(|_| !mad.header.is_response()) {
            self.pacing.request_sent(self.now(), timeout);
        }
        Ok(())
    }

    fn receive(
        &mut self,
        deadline: Instant,
        mad: &mut Vec<u8>,
    ) -> Result<Option<Received>, TransportError> {
        loop {
            if let Some(received) = self.try_receive(mad)? {
                return Ok(Some(received));
            }
            let now = self.now();
            if now >= deadline {
                return Ok(None);
            }
            if !self.pacing.should_yield(now) {
                // One sleep only, so that a signal gives control back to the caller.
                self.sleep(deadline - now);
                return Ok(self.try_receive(mad)?);
            }
            thread::yield_now();
            self.pacing.yielded(now, self.now());
        }
    }

    fn status(&self) -> Option<PortStatus> {
        // ibsim writes its sysfs once, when the program starts.
        (!self.files[0].is_ibsim()).then(|| self.general_port.read_status())
    }

    fn waker(&mut self) -> Option<Waker> {
        // ibsim's `poll` waits for its own descriptor alone.
        if self.wake_up.is_none() && !self.files[0].is_ibsim() {
            self.wake_up = EventFd::new().ok().map(Arc::new);
        }
        self.wake_up.clone().map(Waker::from)
    }
}

impl Drop for Umad {
    fn drop(&mut self) {
        self.issm = None;
        if self.pacing.awaits_answers() {
            self.files.iter_mut().for_each(UmadFile::expect_stragglers);
        }
    }
}
