//! The main counters by name, whichever attribute holds them.

use core::fmt;
use core::str::FromStr;

use super::{PerfCapabilities, PortCounters, PortCountersExtended};
use crate::layout::Bits;
use crate::{Field, Layout, ParseError};

/// A row gives the counter's field, and the bit that selects it in the basic and the extended
/// attribute. Bits from 16 up are those of `CounterSelect2`.
macro_rules! counters {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $basic:expr, $extended:literal;)+) => {
        /// One of a port's main counters. It prints and parses as `perfquery` names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Counter { $($(#[$doc])* $variant,)+ }

        impl Counter {
            /// Every counter, in the order of [`Self::index`].
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            const FIELDS: &[CounterFields] = &[$(CounterFields::new($name, $basic, $extended)),+];
        }
    };
}

counters! {
    /// Minor errors seen on a lane.
    SymbolErrors = "SymbolErrorCounter", Some(0), 16;
    /// Times that the link retrained and stayed up.
    LinkErrorRecoveries = "LinkErrorRecoveryCounter", Some(1), 17;
    /// Times that the link failed to retrain and went down.
    LinkDowned = "LinkDownedCounter", Some(2), 18;
    /// Damaged packets received.
    RcvErrors = "PortRcvErrors", Some(3), 19;
    /// Packets received that an earlier hop had marked as damaged.
    RcvRemotePhysicalErrors = "PortRcvRemotePhysicalErrors", Some(4), 20;
    /// Packets received that the switch could not forward.
    RcvSwitchRelayErrors = "PortRcvSwitchRelayErrors", Some(5), 21;
    /// Packets dropped because the port was down or congested.
    XmitDiscards = "PortXmitDiscards", Some(6), 22;
    /// Packets not sent because of their partition, or because they were raw.
    XmitConstraintErrors = "PortXmitConstraintErrors", Some(7), 23;
    /// Packets dropped on arrival because of their partition, or because they were raw.
    RcvConstraintErrors = "PortRcvConstraintErrors", Some(8), 24;
    /// Times that physical errors passed their threshold.
    LinkIntegrityErrors = "LocalLinkIntegrityErrors", Some(9), 25;
    /// Times that buffer overruns passed their threshold.
    BufferOverruns = "ExcessiveBufferOverrunErrors", Some(10), 26;
    /// SMPs dropped for want of a buffer.
    Vl15Dropped = "VL15Dropped", Some(11), 27;
    /// Other MADs dropped for want of a buffer.
    Qp1Dropped = "QP1Dropped", Some(17), 29;
    /// Data sent, in units of four bytes.
    XmitData = "PortXmitData", Some(12), 0;
    /// Data received, in units of four bytes.
    RcvData = "PortRcvData", Some(13), 1;
    /// Packets sent.
    XmitPackets = "PortXmitPkts", Some(14), 2;
    /// Packets received.
    RcvPackets = "PortRcvPkts", Some(15), 3;
    /// Ticks in which the port had data but could not send it.
    XmitWait = "PortXmitWait", Some(16), 28;
    /// Unicast packets sent.
    UnicastXmitPackets = "PortUnicastXmitPkts", None, 4;
    /// Unicast packets received.
    UnicastRcvPackets = "PortUnicastRcvPkts", None, 5;
    /// Multicast packets sent.
    MulticastXmitPackets = "PortMulticastXmitPkts", None, 6;
    /// Multicast packets received.
    MulticastRcvPackets = "PortMulticastRcvPkts", None, 7;
}

/// The field that holds a counter in one attribute, and the CounterSelect bit that picks it.
#[derive(Clone, Copy)]
struct CounterField {
    field: Field,
    select_bit: u32,
}

impl CounterField {
    const fn new<L: Layout>(name: &str, select_bit: u32) -> Self {
        Self { field: Field::find(L::FIELDS, name).expect("no such counter"), select_bit }
    }

    const fn max(&self) -> u64 {
        u64::MAX >> (64 - self.field.width())
    }

    fn read(&self, bytes: &[u8]) -> u64 {
        u64::read(bytes, self.field.bit(), self.field.width())
    }

    fn write(&self, bytes: &mut [u8], value: u64) {
        value.min(self.max()).write(bytes, self.field.bit(), self.field.width());
    }
}

/// A counter's fields in PortCounters, if it is there, and in PortCountersExtended.
struct CounterFields {
    basic: Option<CounterField>,
    extended: CounterField,
}

impl CounterFields {
    const fn new(name: &str, basic_bit: Option<u32>, extended_bit: u32) -> Self {
        let basic = match basic_bit {
            Some(bit) => Some(CounterField::new::<PortCounters>(name, bit)),
            None => None,
        };
        Self { basic, extended: CounterField::new::<PortCountersExtended>(name, extended_bit) }
    }
}

impl Counter {
    /// How many counters there are.
    pub const COUNT: usize = Self::ALL.len();

    /// The counter's position in [`Self::ALL`], for indexing a table.
    pub const fn index(self) -> usize {
        self as usize
    }

    /// The counter's usual name.
    pub const fn name(self) -> &'static str {
        self.fields().extended.field.name()
    }

    /// Whether it counts something going wrong, rather than traffic.
    pub const fn is_error(self) -> bool {
        self.index() < Self::XmitData.index()
    }

    /// The value at which it stops in [`PortCounters`], if it is there.
    pub fn basic_max(self) -> Option<u64> {
        self.fields().basic.as_ref().map(CounterField::max)
    }

    /// Whether it counts in the [`PortCounters`] of a PMA with these capabilities.
    pub const fn is_in_basic(self, agent: PerfCapabilities) -> bool {
        match self {
            Self::XmitWait => agent.contains(PerfCapabilities::XMIT_WAIT),
            Self::Qp1Dropped => agent.contains(PerfCapabilities::QP1_DROPPED),
            _ => self.fields().basic.is_some(),
        }
    }

    /// Whether it counts in the [`PortCountersExtended`] of a PMA with these capabilities.
    pub const fn is_in_extended(self, agent: PerfCapabilities) -> bool {
        match self {
            Self::XmitData | Self::RcvData | Self::XmitPackets | Self::RcvPackets => {
                agent.has_extended()
            }
            _ if self.fields().basic.is_none() => agent.contains(PerfCapabilities::EXTENDED_WIDTH),
            _ => agent.contains(PerfCapabilities::EXTENDED_ERRORS) && self.is_in_basic(agent),
        }
    }

    const fn fields(self) -> &'static CounterFields {
        &Self::FIELDS[self.index()]
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Counter {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = Self::ALL.iter().find(|counter| text.eq_ignore_ascii_case(counter.name()));
        named.copied().ok_or(ParseError::expected("a counter such as SymbolErrorCounter"))
    }
}

serde_as_text!(Counter);

impl PortCounters {
    /// The value of `counter`, if this attribute has it.
    pub fn counter(&self, counter: Counter) -> Option<u64> {
        counter.fields().basic.map(|place| place.read(self.as_bytes()))
    }

    /// Writes `counter` if this attribute has it, stopping at its highest value.
    pub fn set_counter(&mut self, counter: Counter, value: u64) -> &mut Self {
        if let Some(place) = counter.fields().basic {
            place.write(self.as_mut_bytes(), value);
        }
        self
    }

    /// Whether a Set of this attribute writes `counter`.
    pub fn selects(&self, counter: Counter) -> bool {
        counter.fields().basic.is_some_and(|place| self.selection() >> place.select_bit & 1 != 0)
    }

    /// Makes a Set of this attribute write `counter` too.
    pub fn select(&mut self, counter: Counter) -> &mut Self {
        let bit = counter.fields().basic.map_or(0, |place| 1 << place.select_bit);
        let [_, second, first @ ..] = (self.selection() | bit).to_be_bytes();
        self.set_counter_select(u16::from_be_bytes(first)).set_counter_select2(second)
    }

    fn selection(&self) -> u32 {
        u32::from(self.counter_select2()) << 16 | u32::from(self.counter_select())
    }
}

impl PortCountersExtended {
    /// The value of `counter`.
    pub fn counter(&self, counter: Counter) -> u64 {
        counter.fields().extended.read(self.as_bytes())
    }

    /// Writes `counter`.
    pub fn set_counter(&mut self, counter: Counter, value: u64) -> &mut Self {
        counter.fields().extended.write(self.as_mut_bytes(), value);
        self
    }

    /// Whether a Set of this attribute writes `counter`.
    pub fn selects(&self, counter: Counter) -> bool {
        match counter.fields().extended.select_bit {
            bit @ ..16 => self.counter_select() >> bit & 1 != 0,
            bit => self.counter_select2() >> (bit - 16) & 1 != 0,
        }
    }

    /// Makes a Set of this attribute write `counter` too.
    pub fn select(&mut self, counter: Counter) -> &mut Self {
        match counter.fields().extended.select_bit {
            bit @ ..16 => self.set_counter_select(self.counter_select() | 1 << bit),
            bit => self.set_counter_select2(self.counter_select2() | 1 << (bit - 16)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selecting_everything_gives_the_masks_that_perfquery_sends() {
        let (mut basic, mut extended) = (PortCounters::default(), PortCountersExtended::default());
        for &counter in Counter::ALL {
            assert!(!basic.selects(counter) && !extended.selects(counter));
            assert_eq!(basic.select(counter).selects(counter), counter.basic_max().is_some());
            assert!(extended.select(counter).selects(counter));
        }
        assert_eq!((basic.counter_select(), basic.counter_select2()), (0xffff, 0x3));
        assert_eq!((extended.counter_select(), extended.counter_select2()), (0xff, 0x3fff));
    }

    #[test]
    fn a_four_bit_counter_stops_at_15_and_spares_its_neighbour() {
        let mut counters = PortCounters::default();
        counters.set_counter(Counter::LinkIntegrityErrors, 99);
        assert_eq!((counters.link_integrity_errors(), counters.buffer_overruns()), (15, 0));
    }
}
