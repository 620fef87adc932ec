//! The settings that are a single number, and how each is read from a [`Config`] and written to
//! one.

use std::time::Duration;

use ibfab_policy::Enforcement;
use ibfab_wire::smp::{BaseSpeeds, DataVls, ExtSpeeds, LinkWidths};
use ibfab_wire::{GidPrefix, Lmc, MKey, Sl};

use crate::{Config, Setting};

/// A setting that is one number.
pub(super) struct Number {
    pub(super) setting: Setting,
    pub(super) get: fn(&Config) -> u64,
    /// Accepts any number and clamps it, because the number may come from a damaged file or from
    /// another SM.
    pub(super) set: fn(&mut Config, u64),
}

const ENFORCEMENTS: [Enforcement; 5] = {
    use Enforcement::*;
    [Auto, Off, Inbound, Outbound, Both]
};

pub(super) fn enforcement_number(enforcement: Enforcement) -> u64 {
    (0..).zip(ENFORCEMENTS).find(|&(_, it)| it == enforcement).map_or(0, |(number, _)| number)
}

pub(super) fn enforcement_of(number: u64) -> Enforcement {
    ENFORCEMENTS[usize::from(up_to(4, number))]
}

fn up_to(most: u8, number: u64) -> u8 {
    u8::try_from(number).map_or(most, |number| number.min(most))
}

const fn number(setting: Setting, get: fn(&Config) -> u64, set: fn(&mut Config, u64)) -> Number {
    Number { setting, get, set }
}

/// A field of type `u8`, and the most that its attribute holds.
macro_rules! field {
    ($setting:ident, $($field:ident).+, $most:literal) => {
        number(Setting::$setting, |it| it.$($field).+.into(), |it, n| it.$($field).+ = up_to($most, n))
    };
}

#[rustfmt::skip]
pub(super) const NUMBERS: &[Number] = &[
    number(Setting::Enforcement, |it| enforcement_number(it.administration.enforcement),
        |it, n| it.administration.enforcement = enforcement_of(n)),
    number(Setting::MKey, |it| it.protection.m_key.get(), |it, n| it.protection.m_key = MKey::new(n)),
    field!(MKeyLevel, protection.level, 3),
    number(Setting::MKeyLease, |it| it.protection.lease_period().into(),
        |it, n| it.protection.lease = (n > 0).then(|| Duration::from_secs(n))),
    number(Setting::SubnetPrefix, |it| it.addressing.prefix.get(), |it, n| it.addressing.prefix = GidPrefix::new(n)),
    number(Setting::Lmc, |it| it.addressing.lmc.get().into(), |it, n| it.addressing.lmc = Lmc::from_low_bits(up_to(7, n))),
    field!(SubnetTimeout, addressing.subnet_timeout, 31),
    number(Setting::SmSl, |it| it.addressing.sm_sl.get().into(), |it, n| it.addressing.sm_sl = Sl::from_low_bits(up_to(15, n))),
    field!(PacketLife, links.packet_life, 31),
    field!(HoqLifeToSwitch, links.to_switch.head_of_queue_life, 31),
    field!(HoqLifeToHost, links.to_host.head_of_queue_life, 31),
    field!(StallCountToSwitch, links.to_switch.stall_count, 7),
    field!(StallCountToHost, links.to_host.stall_count, 7),
    field!(PhysicalErrorThreshold, links.physical_error_threshold, 15),
    field!(OverrunThreshold, links.overrun_threshold, 15),
    number(Setting::MaxVls, |it| it.links.max_vls.code().into(),
        |it, n| it.links.max_vls = DataVls::from_code(up_to(5, n).max(1))),
    number(Setting::LinkWidths, |it| it.links.widths.bits().into(),
        |it, n| it.links.widths = LinkWidths::from_bits_retain(up_to(255, n))),
    number(Setting::LinkSpeeds, |it| it.links.speeds.bits().into(),
        |it, n| it.links.speeds = BaseSpeeds::from_bits_retain(up_to(15, n))),
    number(Setting::ExtendedSpeeds, |it| it.links.extended_speeds.bits().into(),
        |it, n| it.links.extended_speeds = ExtSpeeds::from_bits_retain(up_to(31, n))),
    number(Setting::Fdr10, |it| it.links.fdr10.map_or(0, |is_on| if is_on { 1 } else { 2 }),
        |it, n| it.links.fdr10 = (n > 0).then_some(n == 1)),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_has_a_field_of_its_own_and_takes_any_value() {
        for (Number { setting, get, set }, value) in NUMBERS.iter().zip([2, 3].into_iter().cycle())
        {
            let (mut config, default) = (Config::default(), Config::default());
            set(&mut config, value);
            let changed = NUMBERS.iter().filter(|it| (it.get)(&config) != (it.get)(&default));
            assert!(changed.map(|it| it.setting).eq([*setting]), "{setting}");
            set(&mut config, get(&default));
            assert_eq!(get(&config), get(&default), "{setting}");
            set(&mut config, u64::MAX);
            assert_eq!(config.check(), Ok(()), "{setting}");
        }
    }
}
