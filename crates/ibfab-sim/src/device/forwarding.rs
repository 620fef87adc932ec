//! A switch's LFT and MFT. They take memory as they are written, and hold garbage until then.

use std::collections::BTreeMap;

use ibfab_wire::{Lid, PortNum};

/// LIDs in one block of the LFT.
pub(crate) const LFT_BLOCK_LEN: usize = 64;
/// LIDs in one block of the MFT.
pub(crate) const MFT_BLOCK_LEN: usize = 32;
/// Ports in one mask of the MFT.
pub(crate) const MASK_WIDTH: usize = 16;

/// The garbage in an entry that was never written. It is the same each time that it is read.
fn stale_contents(seed: u64, index: usize) -> fastrand::Rng {
    fastrand::Rng::with_seed(seed ^ index as u64)
}

/// The port for each unicast LID.
#[derive(Debug)]
pub(crate) struct Lft {
    blocks: Vec<Option<[u8; LFT_BLOCK_LEN]>>,
    /// The blocks below this one have all been written.
    first_unwritten: usize,
    seed: u64,
    port_count: u8,
}

impl Lft {
    pub(crate) fn new(seed: u64, port_count: u8) -> Self {
        Self { blocks: Vec::new(), first_unwritten: 0, seed, port_count }
    }

    pub(crate) fn port(&self, lid: Lid) -> PortNum {
        PortNum::new(match self.blocks.get(lid.index() / LFT_BLOCK_LEN) {
            Some(Some(block)) => block[lid.index() % LFT_BLOCK_LEN],
            _ => self.garbage(lid.index()),
        })
    }

    pub(crate) fn block(&self, block: usize) -> [u8; LFT_BLOCK_LEN] {
        let garbage = || std::array::from_fn(|entry| self.garbage(block * LFT_BLOCK_LEN + entry));
        self.blocks.get(block).copied().flatten().unwrap_or_else(garbage)
    }

    pub(crate) fn set_block(&mut self, block: usize, ports: [u8; LFT_BLOCK_LEN]) {
        if self.blocks.len() <= block {
            self.blocks.resize(block + 1, None);
        }
        self.blocks[block] = Some(ports);
        while let Some(Some(_)) = self.blocks.get(self.first_unwritten) {
            self.first_unwritten += 1;
        }
    }

    pub(crate) fn set_port(&mut self, lid: Lid, port: PortNum) {
        let mut block = self.block(lid.index() / LFT_BLOCK_LEN);
        block[lid.index() % LFT_BLOCK_LEN] = port.get();
        self.set_block(lid.index() / LFT_BLOCK_LEN, block);
    }

    /// The first block that was never written, if the table holds one at or below `top`.
    pub(crate) fn unwritten_block(&self, top: Lid) -> Option<usize> {
        let exposed = top != Lid::UNASSIGNED && self.first_unwritten <= top.index() / LFT_BLOCK_LEN;
        exposed.then_some(self.first_unwritten)
    }

    fn garbage(&self, index: usize) -> u8 {
        stale_contents(self.seed, index).u8(0..=self.port_count)
    }
}

/// The ports for each multicast LID, as masks of 16 ports. A mask's position is its port / 16.
#[derive(Debug)]
pub(crate) struct Mft {
    blocks: BTreeMap<(usize, usize), [u16; MFT_BLOCK_LEN]>,
    seed: u64,
    port_count: u8,
}

impl Mft {
    pub(crate) fn new(seed: u64, port_count: u8) -> Self {
        Self { blocks: BTreeMap::new(), seed, port_count }
    }

    pub(crate) fn positions(&self) -> usize {
        usize::from(self.port_count) / MASK_WIDTH + 1
    }

    pub(crate) fn block(&self, block: usize, position: usize) -> [u16; MFT_BLOCK_LEN] {
        self.blocks.get(&(block, position)).copied().unwrap_or_else(|| {
            let mut garbage = stale_contents(self.seed, block * MASK_WIDTH + position);
            std::array::from_fn(|_| garbage.u16(..) & self.existing_ports(position))
        })
    }

    pub(crate) fn set_block(&mut self, block: usize, position: usize, masks: [u16; MFT_BLOCK_LEN]) {
        let existing = self.existing_ports(position);
        self.blocks.insert((block, position), masks.map(|mask| mask & existing));
    }

    /// The ports in the entry of `lid`, which is a multicast LID.
    pub(crate) fn ports(&self, lid: Lid) -> Vec<PortNum> {
        let index = lid.index() - Lid::MIN_MULTICAST.index();
        let mask = |position| self.block(index / MFT_BLOCK_LEN, position)[index % MFT_BLOCK_LEN];
        let masks: Vec<u16> = (0..self.positions()).map(mask).collect();
        let is_member = |port: &PortNum| {
            masks[port.index() / MASK_WIDTH] >> (port.index() % MASK_WIDTH) & 1 == 1
        };
        (0..=self.port_count).map(PortNum::new).filter(is_member).collect()
    }

    pub(crate) fn set_ports(&mut self, lid: Lid, ports: &[PortNum]) {
        let index = lid.index() - Lid::MIN_MULTICAST.index();
        for position in 0..self.positions() {
            let own = ports.iter().filter(|port| port.index() / MASK_WIDTH == position);
            let mut masks = self.block(index / MFT_BLOCK_LEN, position);
            masks[index % MFT_BLOCK_LEN] =
                own.fold(0, |mask, port| mask | 1 << (port.index() % MASK_WIDTH));
            self.set_block(index / MFT_BLOCK_LEN, position, masks);
        }
    }

    fn existing_ports(&self, position: usize) -> u16 {
        let ports = (usize::from(self.port_count) + 1).saturating_sub(position * MASK_WIDTH);
        if ports >= MASK_WIDTH { u16::MAX } else { (1 << ports) - 1 }
    }
}
