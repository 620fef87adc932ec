//! The flow control of one port: the credit counters of every VL in both directions, and the timer
//! for flow-control packets.

use ibfab_wire::Vl;
use ibfab_wire::packet::FlowControlPacket;

use super::{BlockCount, CreditReceiver, CreditSender, NoCredit, Overrun, blocks_for};

/// Each data VL sends a flow-control packet at least this often, in symbol times: the time that
/// one lane takes to carry a byte.
pub const UPDATE_PERIOD: u64 = 65_536;

/// What a flow-control packet says about one VL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlowControl {
    /// The data VL.
    pub vl: Vl,
    /// FCTBS: how many blocks the packet's sender has sent.
    pub total_sent: BlockCount,
    /// FCCL: how far the other end's own count may go.
    pub limit: BlockCount,
}

/// The six bytes that an Active port puts on the wire.
impl From<FlowControl> for FlowControlPacket {
    fn from(FlowControl { vl, total_sent, limit }: FlowControl) -> Self {
        Self::new(Self::NORMAL, vl, total_sent.get(), limit.get())
    }
}

impl FlowControl {
    /// What a packet says, unless its CRC is wrong.
    pub fn read(packet: &FlowControlPacket) -> Option<Self> {
        packet.lpcrc_ok().then(|| Self {
            vl: packet.vl(),
            total_sent: BlockCount::new(packet.blocks_sent()),
            limit: BlockCount::new(packet.credit_limit()),
        })
    }
}

/// The flow control of one end of a link that has `VLS` data VLs, and VL15.
///
/// Time is the caller's count of symbol times since the link came up. Packets, of flow control and
/// of data alike, must reach the wire in the order in which they were granted or polled here.
///
/// ```
/// use ibfab_flow::protocol::LinkEnd;
/// use ibfab_wire::Vl;
///
/// let (mut near, mut far) = (LinkEnd::<2>::new(512), LinkEnd::<2>::new(512));
/// assert!(near.send(Vl::ZERO, 4122).is_err());
/// assert!(near.send(Vl::MANAGEMENT, 290).is_ok());
///
/// while let Some(packet) = far.poll_flow_control(0) {
///     near.handle_flow_control(packet);
/// }
/// assert!(near.send(Vl::ZERO, 4122).is_ok());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkEnd<const VLS: usize> {
    vls: [VlState; VLS],
    /// VL15 has room for one packet, and no credits.
    holds_management: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct VlState {
    sender: CreditSender,
    receiver: CreditReceiver,
    advertised: BlockCount,
    update_due: u64,
}

impl VlState {
    fn next_update(&self) -> u64 {
        if self.receiver.limit() == self.advertised { self.update_due } else { 0 }
    }
}

impl<const VLS: usize> LinkEnd<VLS> {
    /// A port that has just come up, with a buffer of this many blocks for each data VL.
    pub const fn new(buffer_blocks: u32) -> Self {
        const { assert!(VLS >= 1 && VLS <= 15, "a link has 1 to 15 data VLs") };
        let state = VlState {
            sender: CreditSender::new(),
            receiver: CreditReceiver::new(buffer_blocks),
            advertised: BlockCount::new(0),
            update_due: 0,
        };
        Self { vls: [state; VLS], holds_management: false }
    }

    /// How many blocks a data VL may send now.
    pub fn credit(&self, vl: Vl) -> u16 {
        self.vls.get(vl.index()).map_or(0, |state| state.sender.credit())
    }

    /// Spends the credit for a packet of this many bytes. VL15 needs no credit.
    ///
    /// # Errors
    /// If the VL lacks credit, as one that the link does not have always does.
    pub fn send(&mut self, vl: Vl, bytes: u16) -> Result<(), NoCredit> {
        match self.vls.get_mut(vl.index()) {
            Some(state) => state.sender.send(blocks_for(bytes)),
            None if vl == Vl::MANAGEMENT => Ok(()),
            None => Err(NoCredit { needed: blocks_for(bytes), credit: 0 }),
        }
    }

    /// Takes a packet that has arrived into its VL's buffer.
    ///
    /// # Errors
    /// If there is no room. That is normal on VL15, whose senders must retry.
    pub fn receive(&mut self, vl: Vl, bytes: u16) -> Result<(), Overrun> {
        match self.vls.get_mut(vl.index()) {
            Some(state) => state.receiver.receive(blocks_for(bytes)),
            None if vl == Vl::MANAGEMENT && !self.holds_management => {
                self.holds_management = true;
                Ok(())
            }
            None => Err(Overrun { needed: blocks_for(bytes), free: 0 }),
        }
    }

    /// Frees the room of a packet that has been forwarded or consumed.
    pub fn release(&mut self, vl: Vl, bytes: u16) {
        match self.vls.get_mut(vl.index()) {
            Some(state) => state.receiver.release(blocks_for(bytes)),
            None => self.holds_management &= vl != Vl::MANAGEMENT,
        }
    }

    /// Takes a flow-control packet from the other end. One for a VL that we lack is ignored.
    pub fn handle_flow_control(&mut self, packet: FlowControl) {
        if let Some(state) = self.vls.get_mut(packet.vl.index()) {
            state.sender.set_limit(packet.limit);
            state.receiver.synchronize(packet.total_sent);
        }
    }

    /// The next flow-control packet to send, ahead of any data: for a VL that has new credit to
    /// grant, or that has been silent for [`UPDATE_PERIOD`].
    pub fn poll_flow_control(&mut self, now: u64) -> Option<FlowControl> {
        let due = Vl::all().zip(&mut self.vls).filter(|(_, state)| state.next_update() <= now);
        let (vl, state) = due.min_by_key(|(_, state)| state.update_due)?;
        state.advertised = state.receiver.limit();
        state.update_due = now.saturating_add(UPDATE_PERIOD);
        Some(FlowControl { vl, total_sent: state.sender.total_sent(), limit: state.advertised })
    }

    /// When to [poll](Self::poll_flow_control) next, if nothing happens before. It may be past.
    pub fn poll_timeout(&self) -> u64 {
        self.vls.iter().map(VlState::next_update).fold(u64::MAX, u64::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vl15_takes_no_credit_and_drops_what_does_not_fit() {
        let mut end = LinkEnd::<1>::new(64);
        assert_eq!(end.send(Vl::MANAGEMENT, 290), Ok(()));
        assert_eq!(end.receive(Vl::MANAGEMENT, 290), Ok(()));
        assert!(end.receive(Vl::MANAGEMENT, 290).is_err());
        end.release(Vl::MANAGEMENT, 290);
        assert_eq!(end, LinkEnd::new(64));
    }

    #[test]
    fn a_packet_is_believed_only_with_its_crc() {
        let (total_sent, limit) = (BlockCount::new(0x10d), BlockCount::new(0x21b));
        let said = FlowControl { vl: Vl::from_low_bits(5), total_sent, limit };
        let mut packet = FlowControlPacket::from(said);
        assert_eq!((packet.lpcrc(), FlowControl::read(&packet)), ([0xf9, 0xc9], Some(said)));
        assert_eq!(FlowControl::read(packet.set_credit_limit(0x21c)), None);
    }

    #[test]
    fn an_idle_vl_speaks_once_a_period() {
        let mut end = LinkEnd::<1>::new(64);
        let first = end.poll_flow_control(10);
        assert_eq!(first.map(|packet| packet.limit.get()), Some(64));
        assert_eq!(end.poll_timeout(), 10 + UPDATE_PERIOD);
        assert_eq!(end.poll_flow_control(9 + UPDATE_PERIOD), None);
        assert_eq!(end.poll_flow_control(10 + UPDATE_PERIOD), first);
    }
}
