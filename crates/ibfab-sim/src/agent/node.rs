//! The SMA's NodeInfo, NodeDescription and LedInfo.

use ibfab_wire::smp::{LedInfo, NodeDescription, NodeInfo};

use super::{Refusal, Request};
use crate::Simulator;

impl<A> Request<A> {
    fn expect_get(&self) -> Result<(), Refusal> {
        if self.value.is_none() { Ok(()) } else { Err(Refusal::Unsupported) }
    }

    pub(super) fn expect_no_modifier(&self) -> Result<(), Refusal> {
        if self.modifier == 0 { Ok(()) } else { Err(Refusal::BadModifier) }
    }
}

impl Simulator {
    pub(super) fn serve_node_info(
        &mut self,
        request: Request<NodeInfo>,
    ) -> Result<NodeInfo, Refusal> {
        request.expect_get()?;
        request.expect_no_modifier()?;
        Ok(self.node_info(request.entry))
    }

    pub(super) fn serve_description(
        &mut self,
        request: Request<NodeDescription>,
    ) -> Result<NodeDescription, Refusal> {
        request.expect_get()?;
        request.expect_no_modifier()?;
        Ok(self.devices.node_of(request.entry).description)
    }

    pub(super) fn serve_led(&mut self, request: Request<LedInfo>) -> Result<LedInfo, Refusal> {
        request.expect_no_modifier()?;
        let led = &mut self.devices.node_of_mut(request.entry).led;
        if let Some(value) = request.value {
            led.set_on(value.is_on());
        }
        Ok(*led)
    }
}
