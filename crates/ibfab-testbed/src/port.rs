//! The transport that the code under test gets.

use std::collections::VecDeque;

use ibfab_mad::{Instant, Listener, PortStatus, Received, Transmit, Transport, TransportError};
use ibfab_sim::{ClientError, ClientId, Simulator};
use ibfab_topo::PortId;
use ibfab_wire::Guid;

use crate::Testbed;
use crate::subnet::OpenPort;

/// A port on a [`Testbed`]. While it waits, the managers run and virtual time passes.
///
/// Dropping it is like killing the program that holds it.
#[derive(Debug)]
pub struct TestPort {
    pub(crate) testbed: Testbed,
    pub(crate) client: ClientId,
    guid: Guid,
    /// Wakes the waiting task when the subnet next has something to do.
    #[cfg(feature = "tokio")]
    pub(crate) timer: Option<std::pin::Pin<Box<tokio::time::Sleep>>>,
}

impl TestPort {
    pub(crate) fn open(testbed: &Testbed, port: PortId) -> Self {
        let mut subnet = testbed.lock();
        let guid = subnet.simulator.node_info(port).port_guid();
        let client = subnet.simulator.attach(port);
        let open = OpenPort { guid, inbox: VecDeque::new(), failure: None, waker: None };
        subnet.ports.insert(client, open);
        Self {
            testbed: testbed.clone(),
            client,
            guid,
            #[cfg(feature = "tokio")]
            timer: None,
        }
    }

    /// The testbed that this port is on.
    pub fn testbed(&self) -> &Testbed {
        &self.testbed
    }

    fn call(
        &self,
        call: impl FnOnce(&mut Simulator, ClientId) -> Result<(), ClientError>,
    ) -> Result<(), TransportError> {
        let mut subnet = self.testbed.lock();
        subnet.port(self.client).failure.clone().map_or(Ok(()), Err)?;
        subnet.wake_ports(Some(self.client));
        call(&mut subnet.simulator, self.client).map_err(TransportError::new)
    }
}

impl Transport for TestPort {
    fn port_guid(&self) -> Guid {
        self.guid
    }

    fn now(&self) -> Instant {
        self.testbed.now()
    }

    fn listen(&mut self, listener: Listener) -> Result<(), TransportError> {
        self.call(|simulator, client| simulator.listen(client, listener))
    }

    fn set_is_sm(&mut self, is_sm: bool) -> Result<(), TransportError> {
        self.call(|simulator, client| simulator.set_is_sm(client, is_sm))
    }

    fn send(&mut self, transmit: &Transmit, mad: &[u8]) -> Result<(), TransportError> {
        self.call(|simulator, client| simulator.send(client, &transmit.to, mad))
    }

    fn receive(
        &mut self,
        deadline: Instant,
        mad: &mut Vec<u8>,
    ) -> Result<Option<Received>, TransportError> {
        self.testbed.run(deadline.max(self.now()), |subnet| subnet.port(self.client).is_readable());
        let mut subnet = self.testbed.lock_without_catching_up();
        let port = subnet.port(self.client);
        port.failure.clone().map_or(Ok(()), Err)?;
        Ok(port.inbox.pop_front().map(|(from, message)| {
            *mad = message;
            Received::From(from)
        }))
    }

    fn status(&self) -> Option<PortStatus> {
        self.testbed.lock().simulator.status(self.client)
    }

    fn has_virtual_time(&self) -> bool {
        true
    }
}

impl Drop for TestPort {
    fn drop(&mut self) {
        let mut subnet = self.testbed.lock_without_catching_up();
        subnet.simulator.detach(self.client);
        subnet.ports.remove(&self.client);
        subnet.wake_ports(None);
    }
}
