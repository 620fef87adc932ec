//! Finds out how a configuration states each setting of the policy: by a flag, by a typed line, or
//! in a generated file.

use std::collections::BTreeMap;

use super::Origin;
use super::given::GivenValues;
use super::value::Value;
use crate::Setting;
use crate::setting::StatedBy;

/// A file with this many keys was written by `-c`, or from such a file.
const KEYS_OF_A_GENERATED_FILE: usize = 40;

const KEYS: [(&str, Setting); 22] = [
    ("part_enforce", Setting::Enforcement),
    ("no_partition_enforcement", Setting::Enforcement),
    ("qos", Setting::QosTables),
    ("m_key", Setting::MKey),
    ("m_key_protection_level", Setting::MKeyLevel),
    ("m_key_lease_period", Setting::MKeyLease),
    ("subnet_prefix", Setting::SubnetPrefix),
    ("lmc", Setting::Lmc),
    ("subnet_timeout", Setting::SubnetTimeout),
    ("sm_sl", Setting::SmSl),
    ("packet_life_time", Setting::PacketLife),
    ("head_of_queue_lifetime", Setting::HoqLifeToSwitch),
    ("leaf_head_of_queue_lifetime", Setting::HoqLifeToHost),
    ("vl_stall_count", Setting::StallCountToSwitch),
    ("leaf_vl_stall_count", Setting::StallCountToHost),
    ("local_phy_errors_threshold", Setting::PhysicalErrorThreshold),
    ("overrun_errors_threshold", Setting::OverrunThreshold),
    ("max_op_vls", Setting::MaxVls),
    ("force_link_width", Setting::LinkWidths),
    ("force_link_speed", Setting::LinkSpeeds),
    ("force_link_speed_ext", Setting::ExtendedSpeeds),
    ("fdr10", Setting::Fdr10),
];

pub(super) fn is_generated(entries: &GivenValues) -> bool {
    let lines = entries.by_key.values().filter(|entry| matches!(entry.origin, Origin::Line(..)));
    lines.count() >= KEYS_OF_A_GENERATED_FILE
}

pub(super) fn of(entries: &GivenValues) -> BTreeMap<Setting, StatedBy> {
    let is_generated = is_generated(entries);
    let how_stated = |key| {
        let entry = entries.by_key.get(key).filter(|entry| Value(&entry.value).text().is_some())?;
        Some(match entry.origin {
            Origin::CommandLine => StatedBy::Program,
            Origin::Line(..) if !is_generated => StatedBy::FileLine,
            _ => StatedBy::GeneratedFile,
        })
    };
    let mut stated_by: BTreeMap<_, _> =
        KEYS.into_iter().filter_map(|(key, setting)| Some((setting, how_stated(key)?))).collect();
    // A partition file counts as chosen, unless its name is only a line of a generated file.
    if how_stated("partition_config_file") == Some(StatedBy::GeneratedFile) {
        stated_by.insert(Setting::Partitions, StatedBy::GeneratedFile);
    }
    if !entries.value("drain_file").is_some_and(Value::names_a_file) {
        stated_by.insert(Setting::Drains, StatedBy::MissingFile);
    }
    stated_by
}
