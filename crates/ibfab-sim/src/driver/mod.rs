//! A port as an operating system's driver sees it: queue pairs, local MADs and events.
//!
//! This is the adapter's half of the verbs. The driver keeps only its work queues.

mod events;
mod hop_pointer;
mod queue_pairs;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use ibfab_topo::PortId;
use ibfab_wire::mad::{MAD_LEN, Method};
use ibfab_wire::smp::{CapabilityMask, ChangeFlags};
use ibfab_wire::{Gid, Lid};

pub use self::events::PortEvent;
use self::events::PortView;
pub use self::queue_pairs::{Datagram, QueuePair};
use crate::agent::{is_for_gmp_agent, is_for_sma};
use crate::packet::{Envelope, Packet};
use crate::{ClientError, ClientId, Simulator};

/// What a port has finished for its [driver](Simulator::attach_driver).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Completion {
    /// A queue pair has received a datagram.
    Received(Datagram),
    /// An agent has taken the MAD of [`process_mad`](Simulator::process_mad), and this is its
    /// answer. There is none to a TrapRepress or to a wrong M_Key, nor from a silent node.
    Processed(Option<Vec<u8>>),
}

#[derive(Debug)]
pub(crate) struct Driver {
    queue_pairs: BTreeMap<u32, QueuePair>,
    /// MLID, MGID and queue pair.
    attachments: BTreeSet<(Lid, Gid, u32)>,
    completions: VecDeque<Completion>,
    /// What the driver has added to the port's own capabilities, apart from IsSM.
    capabilities: CapabilityMask,
    /// The port as of the last events.
    seen: PortView,
}

impl Simulator {
    /// Attaches the driver of a real operating system, whose MAD layer handles directed routes as
    /// Linux's does. It gets what [`attach_raw`](Self::attach_raw) would, and datagrams.
    ///
    /// A driver uses [`post_send`](Self::post_send) and [`poll_completion`](Self::poll_completion)
    /// in place of `send` and `receive`.
    ///
    /// # Errors
    /// If the port has a driver.
    pub fn attach_driver(&mut self, port: PortId) -> Result<ClientId, ClientError> {
        let port = self.devices.end_port(port);
        if self.clients.driver_on(port).is_some() {
            return Err(ClientError::DriverTaken);
        }
        let driver = Driver {
            queue_pairs: BTreeMap::new(),
            attachments: BTreeSet::new(),
            completions: VecDeque::new(),
            capabilities: CapabilityMask::empty(),
            seen: PortView::of(&self.devices[port]),
        };
        let client = self.attach_raw(port);
        self.clients.make_driver(client, driver).map(|()| client)
    }

    /// Offers a MAD to the node's own agents, without the wire, and says whether it is theirs.
    /// If so, one [`Completion::Processed`] follows.
    ///
    /// # Errors
    /// If the client is no driver.
    pub fn process_mad(
        &mut self,
        driver: ClientId,
        mad: &[u8; MAD_LEN],
    ) -> Result<bool, ClientError> {
        let (port, state) = self.clients.driver_mut(driver)?;
        let envelope = Envelope::smp(Lid::PERMISSIVE, Lid::PERMISSIVE);
        let mut packet = Packet { mad: self.buffers.copy_of(mad), envelope };
        if !is_for_sma(packet.header()) && !is_for_gmp_agent(packet.header()) {
            return Ok(false);
        }
        match packet.header().method() {
            Method::TrapRepress => state.completions.push_back(Completion::Processed(None)),
            _ => packet.envelope.caller = Some(driver),
        }
        self.arrive(port, packet);
        Ok(true)
    }

    /// Sets and clears bits of the port's CapabilityMask, such as IsSM, which the port reports with
    /// trap 144. The node's own capabilities stay.
    ///
    /// # Errors
    /// If the client is no driver, or another client has set IsSM.
    pub fn change_capabilities(
        &mut self,
        driver: ClientId,
        set: CapabilityMask,
        clear: CapabilityMask,
    ) -> Result<(), ClientError> {
        self.clients.driver_mut(driver)?;
        if (set | clear).contains(CapabilityMask::IS_SM) {
            self.set_is_sm(driver, !clear.contains(CapabilityMask::IS_SM))?;
        }
        let (port, state) = self.clients.driver_mut(driver)?;
        let fixed = self.devices.node_of(port).capabilities.mask | CapabilityMask::IS_SM;
        let (old, new) = (state.capabilities, (state.capabilities | set) - clear - fixed);
        if new != old {
            state.capabilities = new;
            let info = &mut self.devices[port].info;
            info.set_capability_mask((info.capability_mask() - old) | new);
            self.raise_local_changes(port, ChangeFlags::empty());
        }
        Ok(())
    }

    /// The driver's oldest completion.
    pub fn poll_completion(&mut self, driver: ClientId) -> Option<Completion> {
        self.clients.driver_mut(driver).ok()?.1.completions.pop_front()
    }

    /// Ends a call of [`process_mad`](Self::process_mad).
    pub(crate) fn return_to(&mut self, caller: ClientId, answer: Option<Vec<u8>>) {
        if let Ok((_, driver)) = self.clients.driver_mut(caller) {
            driver.completions.push_back(Completion::Processed(answer));
        }
    }
}
