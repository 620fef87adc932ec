//! The selectors of a query (greater than, less than, exactly, best), applied to MTU, rate and
//! packet lifetime.

use ibfab_wire::Mtu;
use ibfab_wire::sa::{Limit, Rate, Selector};

use crate::request::{INVALID, Outcome, require};

/// A quantity of which a host may use less than it could.
pub(crate) trait Scale: Copy + Ord {
    /// The largest value below this one.
    fn below(self) -> Option<Self>;

    fn is_known(self) -> bool;
}

impl Scale for Mtu {
    fn below(self) -> Option<Self> {
        Self::ALL.iter().copied().filter(|&mtu| mtu < self).max()
    }

    fn is_known(self) -> bool {
        self.bytes().is_some()
    }
}

impl Scale for Rate {
    fn below(self) -> Option<Self> {
        Self::all().filter(|&rate| rate < self).max()
    }

    fn is_known(self) -> bool {
        self.mbps().is_some()
    }
}

/// The exponent of a packet lifetime.
impl Scale for u8 {
    fn below(self) -> Option<Self> {
        self.checked_sub(1)
    }

    fn is_known(self) -> bool {
        true
    }
}

/// Refuses a demand whose value is no code of its scale.
#[inline]
pub(crate) fn checked<T: Scale>(demand: Option<Limit<T>>) -> Outcome<Option<Limit<T>>> {
    require(demand.is_none_or(|demand| demand.value.is_known()), INVALID).map(|()| demand)
}

/// The largest value up to `most` that meets `demand`.
#[inline]
pub(crate) fn best<T: Scale>(most: T, demand: Option<Limit<T>>) -> Option<T> {
    let Some(Limit { selector, value }) = demand else { return Some(most) };
    match selector {
        Selector::GreaterThan => (most > value).then_some(most),
        Selector::LessThan => Some(most.min(value.below()?)),
        Selector::Exactly => (most >= value).then_some(value),
        Selector::Best => Some(most),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_demand_can_lower_a_value_but_not_raise_it() {
        let meet = |selector, value| best(Mtu::B2048, Some(Limit { selector, value }));
        assert_eq!(meet(Selector::GreaterThan, Mtu::B1024), Some(Mtu::B2048));
        assert_eq!(meet(Selector::GreaterThan, Mtu::B2048), None);
        assert_eq!(meet(Selector::LessThan, Mtu::B2048), Some(Mtu::B1024));
        assert_eq!(meet(Selector::LessThan, Mtu::B256), None);
        assert_eq!(meet(Selector::Exactly, Mtu::B512), Some(Mtu::B512));
        assert_eq!(meet(Selector::Exactly, Mtu::B4096), None);
    }

    #[test]
    fn the_rate_below_another_goes_by_speed() {
        assert_eq!(Rate::at_most(56_000).and_then(Rate::below), Rate::at_most(50_000));
    }
}
