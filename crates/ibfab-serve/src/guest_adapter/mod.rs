//! A simulated HCA whose driver is a kernel module in a virtual machine.
//!
//! It does no I/O. The server passes in the guest's frames, and takes out those for the guest.

mod frames;

use ibfab_sim::{ClientError, ClientId, Completion, QueuePair, Simulator};
use ibfab_topo::{NodeId, PortId};
use ibfab_wire::smp::CapabilityMask;
use ibfab_wire::{Gid, Lid, NodeType};
use rustix::io::Errno;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

pub(crate) use self::frames::RECEIVE;
use crate::protocol::{self, Prefix};

/// A frame for the guest.
#[derive(Debug)]
pub(crate) struct Frame {
    pub(crate) code: u32,
    pub(crate) port: u32,
    pub(crate) payload: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct Adapter {
    node: NodeId,
    /// From port 1 up.
    ports: Vec<Port>,
    is_announced: bool,
    /// The call's return waits for the frames that tell what the call changed.
    returning: Option<Frame>,
}

#[derive(Debug)]
struct Port {
    id: PortId,
    driver: ClientId,
    shown: frames::Port,
}

impl Adapter {
    /// Becomes the driver of all ports of `node`, or says why it cannot.
    pub(crate) fn plug(simulator: &mut Simulator, node: NodeId) -> Result<Self, String> {
        let planned = simulator.blueprint().node(node);
        let name = planned.to_string();
        if planned.node_type() != NodeType::Ca || planned.port_count() > frames::MAX_PORTS {
            return Err(format!("{name} is not an adapter of up to {} ports", frames::MAX_PORTS));
        }
        let ids: Vec<_> = planned.ports().map(ibfab_topo::Port::id).collect();
        let mut adapter = Self { node, ports: Vec::new(), is_announced: false, returning: None };
        for id in ids {
            let Ok(driver) = simulator.attach_driver(id) else {
                adapter.unplug(simulator);
                return Err(format!("a guest already has {name}"));
            };
            adapter.ports.push(Port { id, driver, shown: frames::Port::new_zeroed() });
        }
        Ok(adapter)
    }

    /// The links stay up, as when a host hangs.
    pub(crate) fn unplug(self, simulator: &mut Simulator) {
        self.ports.iter().for_each(|port| simulator.detach(port.driver));
    }

    pub(crate) fn has_port(&self, id: PortId) -> bool {
        self.ports.iter().any(|port| port.id == id)
    }

    /// Carries out one of the guest's frames. One that makes no sense is a lost packet, or a call
    /// that fails.
    pub(crate) fn take(&mut self, simulator: &mut Simulator, prefix: Prefix, payload: &[u8]) {
        let index = (prefix.subject as usize).wrapping_sub(1);
        let driver = self.ports.get(index).map(|port| port.driver);
        if prefix.code < frames::PROCESS_MAD {
            driver.and_then(|driver| post(simulator, driver, prefix.code, payload));
            return;
        }
        let result = driver.and_then(|driver| self.call(simulator, driver, prefix.code, payload));
        self.returning = match result {
            Some(CallResult::Later) => None,
            Some(CallResult::With(result)) => Some(returned(result, &[])),
            None => Some(returned(-Errno::INVAL.raw_os_error(), &[])),
        };
    }

    fn call(
        &self,
        simulator: &mut Simulator,
        driver: ClientId,
        code: u32,
        payload: &[u8],
    ) -> Option<CallResult> {
        match code {
            frames::PROCESS_MAD => {
                let is_taken = simulator.process_mad(driver, payload.try_into().ok()?).ok()?;
                return Some(if is_taken {
                    CallResult::Later
                } else {
                    CallResult::With(frames::MAD_PASSED_BY)
                });
            }
            frames::CAPABILITIES => {
                let [set, clear] = protocol::words(payload)?.map(CapabilityMask::from_bits_retain);
                simulator.change_capabilities(driver, set, clear).ok()?;
            }
            frames::DESCRIBE => {
                let text = payload.split(|&byte| byte == 0).next()?;
                simulator.set_description(self.node, &String::from_utf8_lossy(text));
            }
            _ => return None,
        }
        Some(CallResult::With(0))
    }

    /// What the guest has not been told. A port's new state comes before all that follows from it.
    pub(crate) fn news(&mut self, simulator: &mut Simulator) -> Vec<Frame> {
        let mut news = Vec::new();
        for (number, port) in (1..).zip(&mut self.ports) {
            let state = frames::Port::of(simulator, port.id);
            if state.as_bytes() != port.shown.as_bytes() {
                news.push(Frame::new(frames::PORT, number, state.as_bytes()));
                port.shown = state;
            }
        }
        if !std::mem::replace(&mut self.is_announced, true) {
            let node = frames::Node::of(simulator, self.ports[0].id);
            news.push(Frame::new(frames::NODE, 1, node.as_bytes()));
        }
        for (number, port) in (1..).zip(&self.ports) {
            let events = simulator.take_port_events(port.driver).into_iter();
            let codes = events.filter_map(frames::event_code);
            news.extend(codes.map(|code| Frame::new(frames::EVENT, number, code.as_bytes())));
            while let Some(completion) = simulator.poll_completion(port.driver) {
                news.extend(completed(number, completion));
            }
        }
        news.extend(self.returning.take());
        news
    }
}

impl Frame {
    fn new(code: u32, port: u32, payload: impl Into<Vec<u8>>) -> Self {
        Self { code, port, payload: payload.into() }
    }
}

enum CallResult {
    With(i32),
    /// A completion will bring the result.
    Later,
}

fn returned(result: i32, mad: &[u8]) -> Frame {
    Frame::new(frames::RETURN, 1, [result.as_bytes(), mad].concat())
}

fn completed(port: u32, completion: Completion) -> Option<Frame> {
    Some(match completion {
        Completion::Received(it) => Frame::new(RECEIVE, port, frames::Datagram::received(&it)),
        Completion::Processed(Some(answer)) => returned(frames::MAD_ANSWERED, &answer),
        Completion::Processed(None) => returned(frames::MAD_CONSUMED, &[]),
        _ => return None,
    })
}

/// A frame that gets no answer.
fn post(simulator: &mut Simulator, driver: ClientId, code: u32, payload: &[u8]) -> Option<()> {
    let outcome: Result<(), ClientError> = match code {
        frames::SEND => {
            let (request, bytes) = frames::Datagram::read_from_prefix(payload).ok()?;
            let to = request.destination();
            simulator.post_send(driver, request.local_qp, &to, request.q_key, bytes)
        }
        frames::QP_READY | frames::QP_STOPPED => {
            let context = frames::QueuePair::read_from_bytes(payload).ok()?;
            let ready = QueuePair::new(context.q_key, context.p_key_index.try_into().ok()?);
            let ready = (code == frames::QP_READY).then_some(ready);
            simulator.set_queue_pair(driver, context.number, ready)
        }
        frames::ATTACH | frames::DETACH => {
            let frames::Attachment { qp, mlid, mgid } = FromBytes::read_from_bytes(payload).ok()?;
            let group = (Gid::from_bytes(mgid), Lid::new(mlid.try_into().ok()?));
            simulator.set_attached(driver, qp, group, code == frames::ATTACH)
        }
        _ => return None,
    };
    outcome.ok()
}
