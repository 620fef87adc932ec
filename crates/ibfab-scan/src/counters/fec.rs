//! The counters of forward error correction (FEC) at one port.

use ibfab_topo::Port;
use ibfab_wire::LinkSpeed;
use ibfab_wire::perf::{PerfMad, PortExtendedSpeedsCounters, PortRsFecCounters};

/// The FEC counters of a port, over all its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FecCounts {
    /// The symbols that were corrected, or with a Fire code the blocks.
    pub corrected: u64,
    /// The blocks that could not be.
    pub uncorrectable: u64,
    /// A count of those has stopped at its highest value.
    pub is_saturated: bool,
}

impl FecCounts {
    /// Whether the link at `port` is fast enough to have them.
    pub fn may_exist_at(port: Port<'_>) -> bool {
        port.rate().is_some_and(|rate| rate.speed >= LinkSpeed::Fdr)
    }

    /// The attribute has two forms, and only an SMP tells which is in use. But both keep what was
    /// corrected in one place, and each reserves the bits where the other counts what was not.
    pub(super) fn of(answer: &PerfMad) -> Self {
        let (lanes, port): (PortExtendedSpeedsCounters, PortRsFecCounters) =
            (answer.data_as(), answer.data_as());
        let failed = lanes.uncorrectable_blocks().into_iter().chain([port.uncorrectable_blocks()]);
        let by_lane: u64 = lanes.correctable_blocks().into_iter().map(u64::from).sum();
        Self {
            corrected: by_lane.max(port.corrected_symbols().into()),
            is_saturated: failed.clone().any(|count| count == u32::MAX),
            uncorrectable: failed.map(u64::from).sum(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same_counts() {
        let lanes = |first, second| std::array::from_fn(|it| [first, second, 0][it.min(2)]);
        let mut by_lane = PortExtendedSpeedsCounters::default();
        by_lane.set_correctable_blocks(lanes(70, 30)).set_uncorrectable_blocks(lanes(2, 3));
        let mut by_port = PortRsFecCounters::default();
        by_port.set_correctable_symbols(lanes(70, 30)).set_corrected_symbols(100);
        by_port.set_correctable_blocks(90).set_uncorrectable_blocks(5);

        let expected = FecCounts { corrected: 100, uncorrectable: 5, is_saturated: false };
        assert_eq!(FecCounts::of(&PerfMad::set(&by_lane, 0)), expected);
        assert_eq!(FecCounts::of(&PerfMad::set(&by_port, 0)), expected);
    }
}
