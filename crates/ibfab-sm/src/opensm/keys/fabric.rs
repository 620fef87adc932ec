//! OpenSM's keys for what is written to ports, for SMPs, sweeps and the election.

use ibfab_mad::Limits;
use ibfab_wire::smp::{BaseSpeeds, DataVls, ExtSpeeds, LinkWidths, Priority};
use ibfab_wire::{GidPrefix, Guid, Lmc, MKey, Sl, SmKey};

use super::When::{Not, On};
use super::{Key, applied, blocking, harmless, set, unsupported};

const ONE_WINDOW: &str =
    "only max_wire_smps limits the SMPs in flight, and a silent node cannot use them all up";

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    applied("guid", "0x0000000000000000", "the local port; 0 is the first with a link",
        |it, value| set(&mut it.settings.guid, Some(Guid::new(value.bits_64()?)).filter(|&guid| guid != Guid::ZERO))).at_start(),
    applied("subnet_prefix", "0xfe80000000000000", "the upper half of every GID",
        |it, value| set(&mut it.config().addressing.prefix, GidPrefix::new(value.bits_64()?))).at_start(),
    applied("lmc", "0", "each host port gets 2^LMC LIDs",
        |it, value| set(&mut it.config().addressing.lmc, Lmc::from_low_bits(value.number(0..=7)?))).at_start(),
    unsupported("lmc_esp0", On, "a switch gets one LID, whatever the LMC"),
    applied("reassign_lids", "FALSE", "number all ports afresh in the first sweep, which breaks open connections",
        |it, value| set(&mut it.config().addressing.reassigns_lids, value.boolean()?)).at_start(),
    applied("honor_guid2lid_file", "FALSE", "on becoming master, read guid2lid again, and give each port its LID from there",
        |it, value| set(&mut it.config().addressing.honors_saved_lids, value.boolean()?)),
    harmless("fsync_high_avail_files", "guid2lid and guid2mkey are always flushed to the disk"),
    applied("sm_sl", "0", "the SL on which ports reach the manager",
        |it, value| set(&mut it.config().addressing.sm_sl, Sl::from_low_bits(value.number(0..=15)?))),
    applied("subnet_timeout", "18", "how long a packet may take to cross the subnet: 4.096 us times 2^N",
        |it, value| set(&mut it.config().addressing.subnet_timeout, value.number(0..=31)?)),
    applied("no_clients_rereg", "FALSE", "do not ask hosts to join their groups again after a takeover",
        |it, value| set(&mut it.config().addressing.reregisters_clients, !value.boolean()?)),

    applied("m_key", "0x0000000000000000", "the M_Key of every port; 0 leaves them open",
        |it, value| set(&mut it.config().protection.m_key, MKey::new(value.bits_64()?))),
    applied("m_key_protection_level", "0", "0: anyone may read the M_Key; 1: it is hidden; 2 and 3: reads need it too",
        |it, value| set(&mut it.config().protection.level, value.number(0..=3)?)),
    applied("m_key_lease_period", "0", "seconds after a wrong M_Key until a port that no SM has contacted drops to level 0; 0 is never",
        |it, value| set(&mut it.config().protection.lease, Some(value.seconds(0..=u16::MAX.into())?).filter(|lease| !lease.is_zero()))),
    unsupported("m_key_lookup", Not(&["TRUE"]), "the SM always tries the keys in guid2mkey as well as m_key"),

    applied("packet_life_time", "0x12", "LifeTimeValue, how long a packet may stay in a switch: 4.096 us times 2^N; above 19 is unlimited",
        |it, value| set(&mut it.config().links.packet_life, value.number(0..=31)?)),
    applied("head_of_queue_lifetime", "0x12", "HOQLife of the ports that lead to a switch: 4.096 us times 2^N",
        |it, value| set(&mut it.config().links.to_switch.head_of_queue_life, value.number(0..=31)?)),
    applied("leaf_head_of_queue_lifetime", "0x10", "HOQLife of the ports that lead to a host: 4.096 us times 2^N",
        |it, value| set(&mut it.config().links.to_host.head_of_queue_life, value.number(0..=31)?)),
    applied("vl_stall_count", "0x07", "VLStallCount of the ports that lead to a switch: the drops in a row that stall a VL",
        |it, value| set(&mut it.config().links.to_switch.stall_count, value.number(0..=7)?)),
    applied("leaf_vl_stall_count", "0x07", "VLStallCount of the ports that lead to a host: the drops in a row that stall a VL",
        |it, value| set(&mut it.config().links.to_host.stall_count, value.number(0..=7)?)),
    applied("max_op_vls", "5", "the highest OperationalVLs of a link: 1 to 5 stand for 1, 2, 4, 8 and 15 VLs",
        |it, value| set(&mut it.config().links.max_vls, DataVls::from_code(value.number(1..=u8::MAX)?.min(5)))),
    applied("force_link_width", "255", "the widths to enable; 0 changes nothing, and 255 is all",
        |it, value| set(&mut it.config().links.widths, LinkWidths::from_bits_retain(match value.number(0..=255)? {
            32..=254 => return Err("expected a number from 0 to 31, or 255".into()),
            widths => widths,
        }))),
    applied("force_link_speed", "15", "the speeds up to QDR to enable; 0 changes nothing, and 15 is all",
        |it, value| set(&mut it.config().links.speeds, BaseSpeeds::from_bits_retain(match value.number(0..=15)? {
            speeds @ (0 | 1 | 3 | 5 | 7 | 15) => speeds,
            _ => return Err("expected 0, 1, 3, 5, 7 or 15".into()),
        }))),
    applied("force_link_speed_ext", "31", "the speeds from FDR up to enable; 0 changes nothing, 30 is none, and 31 is all",
        |it, value| set(&mut it.config().links.extended_speeds, ExtSpeeds::from_bits_retain(match value.number(0..=31)? {
            16..30 => return Err("expected a number from 0 to 15, or 30 or 31".into()),
            speeds => speeds,
        }))),
    applied("fdr10", "1", "0 leaves FDR10 as each port has it, 1 enables it, and any other number disables it",
        |it, value| set(&mut it.config().links.fdr10, Some(value.number(0..=u8::MAX)?).filter(|&code| code != 0).map(|code| code == 1))),
    applied("local_phy_errors_threshold", "0x08", "the physical errors that make a link retrain",
        |it, value| set(&mut it.config().links.physical_error_threshold, value.number(0..=15)?)),
    applied("overrun_errors_threshold", "0x08", "the buffer overruns that make a link retrain",
        |it, value| set(&mut it.config().links.overrun_threshold, value.number(0..=15)?)),
    applied("use_mfttop", "TRUE", "set MulticastFDBTop to cover the highest MLID in use",
        |it, value| set(&mut it.config().links.sets_multicast_top, value.boolean()?)),
    unsupported("enable_quirks", On, "paths to the oldest adapters are not limited to an MTU of 1024"),

    applied("max_wire_smps", "32", "the most SMPs in flight; 0, or more than 128, is 128",
        |it, value| {
            let window = match value.number(0..=usize::MAX)? { 0 => Limits::MAX_IN_FLIGHT, window => window };
            it.limit(|limits| limits.with_in_flight(window))
        }),
    harmless("max_wire_smps2", ONE_WINDOW),
    harmless("max_smps_timeout", ONE_WINDOW),
    applied("transaction_timeout", "200", "milliseconds to wait for the answer to an SMP",
        |it, value| value.milliseconds(1..=600_000).and_then(|timeout| it.limit(|limits| limits.with_timeout(timeout)))),
    applied("transaction_retries", "3", "how often an SMP is sent again",
        |it, value| value.number(0..=u8::MAX).and_then(|retries| it.limit(|limits| limits.with_retries(retries)))),
    harmless("long_transaction_timeout", "a late answer counts anyway, and a slow node is given longer"),

    applied("sweep_interval", "10", "seconds between light sweeps; 0 is never",
        |it, value| set(&mut it.config().sweeps.interval, value.period()?)),
    applied("force_heavy_sweep", "FALSE", "read every node and link in each sweep",
        |it, value| set(&mut it.config().sweeps.is_always_heavy, value.boolean()?)),
    applied("sweep_on_trap", "TRUE", "act on a trap at once",
        |it, value| set(&mut it.config().sweeps.acts_on_traps, value.boolean()?)),
    blocking("babbling_port_policy", On, "a port that floods us with traps is not disabled; its traps are only counted"),

    applied("sm_priority", "0", "the higher priority becomes master, and then the lower GUID",
        |it, value| set(&mut it.config().election.priority, Priority::from_low_bits(value.number(0..=15)?))),
    applied("sm_key", "0x0000000000000001", "managers with another key are reported, and take no part in the election",
        |it, value| set(&mut it.config().election.sm_key, SmKey::new(value.bits_64()?))),
    applied("sm_inactive", "FALSE", "stay Not Active until the master says otherwise",
        |it, value| set(&mut it.config().election.starts_inactive, value.boolean()?)).at_start(),
    unsupported("ignore_other_sm", On, "other managers always count, so this one may stand by"),
    applied("sminfo_polling_timeout", "10000", "milliseconds between polls of the master; the pair 10000 and 4 counts as unset",
        |it, value| set(&mut it.polling_timeout, Some(value.milliseconds(10..=3_600_000)?))),
    applied("polling_retry_number", "4", "the unanswered polls after which the master counts as dead",
        |it, value| set(&mut it.polling_retries, Some(value.number(0..=100_000)?))),
];
