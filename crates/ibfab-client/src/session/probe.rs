//! Asks the local port for its addresses by SMPs, on a transport that cannot tell them.

use bytes::Bytes;
use ibfab_mad::{Address, Exchange, Limits, PortStatus, Request, RequestError, Ticket};
use ibfab_wire::smp::{DirectedRoute, NodeInfo, PKeyTable, PortInfo, Smp, SmpAttribute};
use ibfab_wire::{Guid, MKey, NodeType, PortNum};

const STREAM: u8 = 6;

/// What is being read, with what was learnt before.
pub(super) enum Step {
    Node,
    Port(Guid),
    PKeys(Guid, PortInfo),
}

impl Ticket for Step {}

#[derive(Debug)]
pub(super) struct StatusProbe {
    pub(super) exchange: Exchange<Step>,
    m_key: MKey,
}

impl StatusProbe {
    pub(super) fn new(limits: Limits, m_key: MKey) -> Self {
        Self { exchange: Exchange::new(limits, STREAM), m_key }
    }

    pub(super) fn start(&mut self) {
        self.ask::<NodeInfo>(Step::Node, 0);
    }

    pub(super) fn is_running(&self) -> bool {
        !self.exchange.is_idle()
    }

    /// Takes the next step, and returns the status after the last.
    pub(super) fn poll_status(&mut self) -> Option<Result<PortStatus, RequestError>> {
        let (step, answer) = self.exchange.poll_outcome()?;
        answer.and_then(|answer| self.advance(step, &answer)).transpose()
    }

    fn advance(&mut self, step: Step, answer: &Bytes) -> Result<Option<PortStatus>, RequestError> {
        match step {
            Step::Node => {
                let node: NodeInfo = decode(answer)?;
                let is_switch = node.node_type() == NodeType::Switch;
                let number = if is_switch { PortNum::MANAGEMENT } else { node.local_port_num() };
                self.ask::<PortInfo>(Step::Port(node.port_guid()), number.get().into());
            }
            Step::Port(guid) => self.ask::<PKeyTable>(Step::PKeys(guid, decode(answer)?), 0),
            Step::PKeys(guid, port) => {
                return Ok(Some(PortStatus::of(
                    guid,
                    &port,
                    decode::<PKeyTable>(answer)?.p_keys(),
                )));
            }
        }
        Ok(None)
    }

    fn ask<A: SmpAttribute>(&mut self, step: Step, modifier: u32) {
        let smp = Smp::get::<A>(modifier).via(&DirectedRoute::LOCAL).with_m_key(self.m_key);
        self.exchange.push(step, Address::directed(), smp.as_bytes().to_vec());
    }
}

fn decode<A: SmpAttribute>(answer: &[u8]) -> Result<A, RequestError> {
    Request::<A>::get(DirectedRoute::LOCAL, 0).decoder().decode(answer)
}
