//! Finding the M_Key that opens each node.

use ibfab_wire::MKey;
use ibfab_wire::smp::PortInfo;

use super::{Request, Scanner, Task};
use crate::{Keyring, Place, Subnet};

/// The key for a request's next attempt.
///
/// A wrong key looks just like a lost packet, and raises a trap. So a key that has worked gets a
/// whole round of retries before the others take turns.
pub(super) fn choose(subnet: &Subnet, keyring: &Keyring, request: &mut Request) -> MKey {
    let answerer = match request.task {
        Task::Probe(place) => subnet[place].peer(),
        task => task.place(),
    };
    let port = answerer.map(|place| &subnet[subnet.end_port(place)]);
    let known = port.map(|port| port.m_key()).filter(|key| !key.is_zero());
    request.key = match known {
        Some(key) if request.round == 0 && request.keys_tried == 0 => key,
        _ => {
            let keys = keyring.keys_for(port.map(|port| port.guid()));
            let key = keys.cycle().nth(request.keys_tried.into()).unwrap_or(MKey::ZERO);
            request.keys_tried = request.keys_tried.wrapping_add(1);
            key
        }
    };
    request.key
}

impl Scanner {
    /// Learns an end port's key from its PortInfo. Returns false if the read was sent again,
    /// because the port hides its key from the one that was tried.
    pub(super) fn learn_key(&mut self, request: Request, place: Place, info: &PortInfo) -> bool {
        let port = &self.subnet[place];
        let may_be_hidden = info.m_key().is_zero() && info.m_key_protect_bits() == 1;
        let untried = self.keyring.keys_for(Some(port.guid())).nth(request.keys_tried.into());
        if may_be_hidden && untried.is_some_and(|key| !key.is_zero()) {
            self.submit(Request { round: request.round.max(1), ..request });
            return false;
        }
        if port.m_key() != info.m_key() {
            self.subnet.port_mut(place).m_key = info.m_key();
        }
        true
    }
}
