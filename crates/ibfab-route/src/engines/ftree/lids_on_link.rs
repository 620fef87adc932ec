//! Finds the LIDs whose routes from hosts cross a given link. It compares a whole LFT block at a
//! time, and walks against the routes until it reaches a leaf.

use crate::{BLOCK, SwitchGraph, SwitchLink, Tables};

/// A set of the LIDs of one block, a bit each.
type LidSet = u64;

/// The LIDs whose entry is `port`, found eight at a time.
#[inline]
fn sent_by(entries: &[u8; BLOCK], port: u8) -> LidSet {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    const LOW_BITS: u64 = 0x7f * EACH_BYTE;
    /// Multiplying by this gathers the top bits of the bytes in the top byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let mut lids = 0;
    for (index, &bytes) in entries.as_chunks().0.iter().enumerate() {
        let unlike = u64::from_le_bytes(bytes) ^ (u64::from(port) * EACH_BYTE);
        let is_zero = !(((unlike & LOW_BITS) + LOW_BITS) | unlike | LOW_BITS);
        lids |= is_zero.wrapping_mul(GATHER) >> 56 << (8 * index);
    }
    lids
}

/// Those of the `wanted` LIDs to which some host's route takes `link`, ascending. Most entries of a
/// spine serve no host. The tables must have no forwarding loop.
pub(super) fn lids_on_link(
    graph: &SwitchGraph,
    tables: &Tables,
    link: &SwitchLink,
    wanted: &[LidSet],
) -> Vec<usize> {
    let mut lids = Vec::new();
    for (block, &wanted) in wanted.iter().enumerate().filter(|&(_, &wanted)| wanted != 0) {
        let mut lids_in_block = lids_in_block(graph, tables, link, block, wanted);
        while lids_in_block != 0 {
            lids.push(block * BLOCK + lids_in_block.trailing_zeros() as usize);
            lids_in_block &= lids_in_block - 1;
        }
    }
    lids
}

fn lids_in_block(
    graph: &SwitchGraph,
    tables: &Tables,
    link: &SwitchLink,
    block: usize,
    wanted: LidSet,
) -> LidSet {
    let sent = wanted & sent_by(&tables.row(link.from).as_chunks().0[block], link.port);
    if sent == 0 || graph.hosts_at(link.from) > 0 {
        return sent;
    }
    let mut unseen = sent;
    for out in graph.links_from(link.from) {
        unseen ^= lids_in_block(graph, tables, &graph.links()[out.reverse], block, unseen);
        if unseen == 0 {
            break;
        }
    }
    sent ^ unseen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entries_of_a_port_are_found_whatever_lies_beside_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        let ports = [0, 1, 2, 127, 128, 129, 254, 255];
        for port in ports.into_iter().cycle().take(200) {
            let entries = std::array::from_fn(|_| ports[rng.usize(..ports.len())]);
            let expected = (0..BLOCK).filter(|&lid| entries[lid] == port).map(|lid| 1 << lid);
            assert_eq!(sent_by(&entries, port), expected.sum::<LidSet>());
        }
    }
}
