//! Packets, and the queues that they wait in.

use ibfab_wire::{Lid, Sl, Vl};

use super::pool::Pool;
use crate::Time;
use crate::protocol::blocks_for;

/// In place of a number: no packet, port or count.
pub(super) const NONE: u32 = u32::MAX;

/// A packet's connection, and its packet sequence number (PSN) in that connection.
#[derive(Clone, Copy, Debug)]
pub(super) struct Psn {
    pub(super) connection: u32,
    pub(super) sequence: u64,
    pub(super) is_resent: bool,
}

/// What the receiver needs to know of a packet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    /// The fields of a [`Psn`], which pack more tightly on their own.
    Tracked { connection: u32, sequence: u64, is_resent: bool },
    /// If no packet can be lost or overtaken, a connection forgets a packet once it has left.
    Untracked { stream: u32, ready_at: Time },
}

/// A packet fills one cache line.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(super) struct Packet {
    pub(super) origin: Origin,
    /// When its first bit left the source.
    pub(super) sent_at: Time,
    /// When its last bit is through the switch that it is in.
    pub(super) tail_at: Time,
    /// The host that it is for, or `NONE` for multicast.
    pub(super) target: u32,
    /// The port whose buffer it is in or is on its way to, or `NONE` at its source.
    pub(super) input: u32,
    /// For a copy of a multicast packet, the count of copies that share its room in the buffer.
    pub(super) sharers: u32,
    /// The next packet in the same [`Queue`].
    pub(super) next: u32,
    /// The next packet from the same input for the same output.
    pub(super) behind: u32,
    /// Its size, with headers.
    pub(super) bytes: u16,
    pub(super) dlid: Lid,
    pub(super) switches_crossed: u16,
    /// The VL on which it is to leave, or is on its way.
    pub(super) vl: Vl,
    /// The VL whose buffer it is in or is on its way to.
    pub(super) input_vl: Vl,
    /// The SL of its stream. `layer` is the SL that the routes give its path.
    pub(super) class: Sl,
    pub(super) layer: u8,
    /// Whether its stream may post another message once this has left.
    pub(super) ends_message: bool,
}

const _: () = assert!(size_of::<Packet>() == 64);

impl Packet {
    #[inline]
    pub(super) fn psn(&self) -> Option<Psn> {
        match self.origin {
            Origin::Tracked { connection, sequence, is_resent } => {
                Some(Psn { connection, sequence, is_resent })
            }
            Origin::Untracked { .. } => None,
        }
    }

    #[inline]
    pub(super) fn blocks(&self) -> u16 {
        blocks_for(self.bytes)
    }

    #[inline]
    pub(super) fn buffer_space(&self) -> BufferSpace {
        BufferSpace {
            input: self.input,
            sharers: self.sharers,
            blocks: self.blocks(),
            vl: self.input_vl,
        }
    }
}

/// The part of an input buffer that a packet holds until it has left the switch.
#[derive(Clone, Copy, Debug)]
pub(super) struct BufferSpace {
    pub(super) input: u32,
    pub(super) sharers: u32,
    pub(super) blocks: u16,
    pub(super) vl: Vl,
}

/// Packets in line, linked through their `next`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Queue {
    first: u32,
    last: u32,
}

impl Queue {
    pub(super) const EMPTY: Self = Self { first: NONE, last: NONE };

    #[inline]
    pub(super) fn first(self) -> Option<u32> {
        (self.first != NONE).then_some(self.first)
    }

    #[inline]
    pub(super) fn push(&mut self, packets: &mut Pool<Packet>, packet: u32) {
        packets[packet].next = NONE;
        match self.first {
            NONE => self.first = packet,
            _ => packets[self.last].next = packet,
        }
        self.last = packet;
    }

    #[inline]
    pub(super) fn pop(&mut self, packets: &Pool<Packet>) -> Option<u32> {
        let packet = self.first()?;
        self.first = packets[packet].next;
        Some(packet)
    }

    pub(super) fn iter(self, packets: &Pool<Packet>) -> impl Iterator<Item = u32> {
        std::iter::successors(self.first(), |&packet| {
            Some(packets[packet].next).filter(|&next| next != NONE)
        })
    }
}
