//! One port of a live subnet.

use ibfab_wire::smp::{PortInfo, PortState};
use ibfab_wire::{Guid, MKey, PortNum};

use super::{Block, Place, Register};
use crate::Obstacle;

/// What is known of the far end of a port's link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FarEnd {
    /// There is no link, or it has not been probed yet.
    Unknown,
    /// A probe reached this port of a known node, which has yet to confirm it from its side.
    Seen {
        node: Guid,
        port: PortNum,
    },
    Linked(Place),
    Blocked(Obstacle),
}

/// A port, with what has been read from it.
#[derive(Clone, Debug)]
pub struct DevicePort {
    pub(crate) info: Option<PortInfo>,
    pub(crate) guid: Guid,
    pub(crate) far: FarEnd,
    /// The key that last worked on this end port.
    pub(crate) m_key: MKey,
    epoch: u64,
    /// Sorted by register.
    blocks: Vec<(Register, Block)>,
    /// By input port. Kept apart since a switch has one for each pair of ports.
    sl_to_vl: Vec<Option<[u8; 8]>>,
}

impl DevicePort {
    pub(super) fn new(epoch: u64) -> Self {
        Self {
            info: None,
            guid: Guid::ZERO,
            far: FarEnd::Unknown,
            m_key: MKey::ZERO,
            epoch,
            blocks: Vec::new(),
            sl_to_vl: Vec::new(),
        }
    }

    /// The PortInfo, as last read.
    #[inline]
    pub fn info(&self) -> Option<&PortInfo> {
        self.info.as_ref()
    }

    /// The logical state; Down if it is not known.
    #[inline]
    pub fn state(&self) -> PortState {
        self.info.as_ref().map_or(PortState::Down, PortInfo::state)
    }

    /// The GUID of an end port; zero on the other ports of a switch.
    #[inline]
    pub fn guid(&self) -> Guid {
        self.guid
    }

    /// The port at the far end of the link.
    #[inline]
    pub fn peer(&self) -> Option<Place> {
        match self.far {
            FarEnd::Linked(peer) => Some(peer),
            _ => None,
        }
    }

    /// The M_Key that opens this end port.
    pub fn m_key(&self) -> MKey {
        self.m_key
    }

    /// A number that changes whenever the port restarts, or its slot goes to another device.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub(super) fn restart(&mut self, epoch: u64) {
        self.epoch = epoch;
        self.forget_tables();
    }

    pub(super) fn forget_tables(&mut self) {
        self.blocks = Vec::new();
        self.sl_to_vl = Vec::new();
    }

    /// The attributes of this port that are kept as plain blocks and have been read.
    pub(super) fn registers(&self) -> impl Iterator<Item = Register> {
        let inputs = (0..=u8::MAX).map(PortNum::new).zip(&self.sl_to_vl);
        let maps = inputs.filter_map(|(input, map)| map.map(|_| Register::SlToVl { input }));
        self.blocks.iter().map(|&(register, _)| register).chain(maps)
    }

    pub(super) fn block(&self, register: Register) -> Option<Block> {
        if let Register::SlToVl { input } = register {
            let mut block = [0; 64];
            block[..8].copy_from_slice(self.sl_to_vl.get(input.index())?.as_ref()?);
            return Some(block);
        }
        self.position(register).ok().map(|position| self.blocks[position].1)
    }

    pub(super) fn set_block(&mut self, register: Register, block: Option<&Block>) {
        if let Register::SlToVl { input } = register {
            let map = block.and_then(|block| block.first_chunk().copied());
            return set_growing(&mut self.sl_to_vl, input.index(), map);
        }
        match (self.position(register), block) {
            (Ok(position), Some(block)) => self.blocks[position].1 = *block,
            (Ok(position), None) => drop(self.blocks.remove(position)),
            (Err(position), Some(block)) => {
                self.blocks.reserve_exact(1);
                self.blocks.insert(position, (register, *block));
            }
            (Err(_), None) => {}
        }
    }

    /// The map that all of so many inputs have, if they have the same.
    pub(super) fn common_sl_to_vl(&self, inputs: usize) -> Option<Block> {
        let maps = self.sl_to_vl.get(..inputs)?;
        let first = self.block(Register::SlToVl { input: PortNum::MANAGEMENT });
        first.filter(|_| maps.iter().all(|map| *map == maps[0]))
    }

    pub(super) fn set_all_sl_to_vl(&mut self, inputs: usize, block: Option<&Block>) {
        self.sl_to_vl = vec![block.and_then(|block| block.first_chunk().copied()); inputs];
    }

    fn position(&self, register: Register) -> Result<usize, usize> {
        self.blocks.binary_search_by_key(&register, |&(register, _)| register)
    }
}

pub(super) fn set_growing<T: Clone>(slots: &mut Vec<Option<T>>, index: usize, value: Option<T>) {
    if index >= slots.len() {
        slots.resize(index + 1, None);
    }
    slots[index] = value;
}
