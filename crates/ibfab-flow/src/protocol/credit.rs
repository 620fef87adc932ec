//! The credit counters of one VL in one direction of a link.
//!
//! The sender counts the blocks that it has sent, in FCTBS (flow control total blocks sent). The
//! receiver counts the blocks that have arrived, in ABR (adjusted blocks received), and advertises
//! FCCL (flow control credit limit), which is ABR plus its free buffer. A packet may be sent if
//! FCTBS would not then pass FCCL. All three counters have 12 bits and wrap.

/// Credit is counted in blocks of this many bytes.
pub const BLOCK_BYTES: u16 = 64;

/// The most credit that a receiver can grant at once, in blocks: 128 KiB, however large its buffer.
pub const MAX_CREDIT: u16 = 2048;

/// How many blocks a packet costs. `bytes` runs from the LRH through the VCRC.
#[inline]
pub const fn blocks_for(bytes: u16) -> u16 {
    bytes.div_ceil(BLOCK_BYTES)
}

/// A running count of blocks, which has 12 bits and wraps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BlockCount(u16);

impl BlockCount {
    /// The count with the low 12 bits of `blocks`.
    #[inline]
    pub const fn new(blocks: u16) -> Self {
        Self(blocks & 0xfff)
    }

    /// The count, from 0 to 4095.
    #[inline]
    pub const fn get(self) -> u16 {
        self.0
    }

    #[inline]
    const fn plus(self, blocks: u16) -> Self {
        Self::new(self.0.wrapping_add(blocks))
    }

    #[inline]
    const fn since(self, earlier: Self) -> u16 {
        Self::new(self.0.wrapping_sub(earlier.0)).0
    }
}

/// A packet has to wait for credit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a packet of {needed} blocks must wait: there is credit for {credit}")]
#[non_exhaustive]
pub struct NoCredit {
    /// The size of the packet, in blocks.
    pub needed: u16,
    /// How many blocks could have been sent.
    pub credit: u16,
}

/// A packet found no room and is dropped. On a data VL, its sender broke the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a packet of {needed} blocks is dropped: the buffer has room for {free}")]
#[non_exhaustive]
pub struct Overrun {
    /// The size of the packet, in blocks.
    pub needed: u16,
    /// How many blocks would have fitted.
    pub free: u32,
}

/// The sending end of one data VL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CreditSender {
    /// FCTBS: the blocks sent since the link came up.
    fctbs: BlockCount,
    /// The last FCCL that the receiver advertised.
    fccl: BlockCount,
}

impl CreditSender {
    /// A sender on a link that has just come up. It has no credit yet.
    pub const fn new() -> Self {
        Self { fctbs: BlockCount(0), fccl: BlockCount(0) }
    }

    /// How many blocks may be sent now.
    #[inline]
    pub const fn credit(self) -> u16 {
        // Half of the counter's range is ahead of the count, and the other half behind it.
        match self.fccl.since(self.fctbs) {
            ahead @ 0..=MAX_CREDIT => ahead,
            _ => 0,
        }
    }

    /// Whether a packet of this many blocks may go. Credit must cover all of it.
    #[inline]
    pub const fn can_send(self, blocks: u16) -> bool {
        blocks <= self.credit()
    }

    /// Spends the credit for a packet.
    ///
    /// # Errors
    /// If there is not enough, in which case none is spent.
    #[inline]
    pub const fn send(&mut self, blocks: u16) -> Result<(), NoCredit> {
        if !self.can_send(blocks) {
            return Err(NoCredit { needed: blocks, credit: self.credit() });
        }
        self.fctbs = self.fctbs.plus(blocks);
        Ok(())
    }

    /// FCTBS, for the next flow-control packet.
    #[inline]
    #[doc(alias("FCTBS"))]
    pub const fn total_sent(self) -> BlockCount {
        self.fctbs
    }

    /// Takes the FCCL of a flow-control packet. It is absolute, so it makes up for any that were
    /// lost.
    #[inline]
    #[doc(alias("FCCL"))]
    pub const fn set_limit(&mut self, limit: BlockCount) {
        self.fccl = limit;
    }
}

/// The receiving end of one data VL, which accounts for its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CreditReceiver {
    /// ABR: the blocks received, adjusted for those that never arrived.
    abr: BlockCount,
    capacity: u32,
    free: u32,
}

impl CreditReceiver {
    /// A receiver whose buffer is empty and holds this many blocks.
    pub const fn new(capacity: u32) -> Self {
        Self { abr: BlockCount(0), capacity, free: capacity }
    }

    /// How many blocks of the buffer are free.
    #[inline]
    pub const fn free(self) -> u32 {
        self.free
    }

    /// FCCL, for the next flow-control packet.
    #[inline]
    #[doc(alias("FCCL"))]
    pub fn limit(self) -> BlockCount {
        self.abr.plus(u16::try_from(self.free).unwrap_or(u16::MAX).min(MAX_CREDIT))
    }

    /// Takes a packet into the buffer.
    ///
    /// # Errors
    /// If it does not fit, in which case it is not counted.
    #[inline]
    pub const fn receive(&mut self, blocks: u16) -> Result<(), Overrun> {
        let Some(free) = self.free.checked_sub(blocks as u32) else {
            return Err(Overrun { needed: blocks, free: self.free });
        };
        self.free = free;
        self.abr = self.abr.plus(blocks);
        Ok(())
    }

    /// Frees the room of a packet that has left the buffer. It frees no more than is in use.
    #[inline]
    pub fn release(&mut self, blocks: u16) {
        self.free = self.free.saturating_add(blocks.into()).min(self.capacity);
    }

    /// Takes the FCTBS of a flow-control packet. Whatever was sent before that packet has either
    /// arrived or been lost, so this wins back the credit of lost packets.
    #[inline]
    #[doc(alias("ABR"))]
    pub const fn synchronize(&mut self, total_sent: BlockCount) {
        self.abr = total_sent;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn part_of_a_block_costs_a_block() {
        assert_eq!([1, 64, 65, 4122].map(blocks_for), [1, 1, 2, 65]);
    }

    #[test]
    fn a_packet_may_go_when_the_modular_rule_says_so() {
        for total_sent in [0, 1, 2047, 2048, 4000, 4095].map(BlockCount::new) {
            for (credit, blocks) in (0..=MAX_CREDIT).flat_map(|credit| [(credit, 1), (credit, 65)])
            {
                let limit = total_sent.plus(credit);
                let left = i32::from(limit.get()) - i32::from(total_sent.get()) - i32::from(blocks);
                let sender = CreditSender { fctbs: total_sent, fccl: limit };
                assert_eq!(sender.can_send(blocks), left.rem_euclid(4096) <= 2048, "{sender:?}");
            }
        }
    }

    #[test]
    fn a_large_buffer_grants_128_kib() {
        let mut receiver = CreditReceiver::new(100_000);
        assert_eq!(receiver.limit().get(), 2048);
        receiver.receive(65).unwrap();
        assert_eq!(receiver.limit().get(), 2048 + 65);
    }

    #[test]
    fn a_dropped_packet_is_not_counted() {
        let mut receiver = CreditReceiver::new(64);
        assert_eq!(receiver.receive(65), Err(Overrun { needed: 65, free: 64 }));
        assert_eq!(receiver, CreditReceiver::new(64));
    }
}
