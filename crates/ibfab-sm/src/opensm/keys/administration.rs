//! OpenSM's keys for partitions, QoS, multicast, the SA and congestion control.

use ibfab_sa::{Enforcement, Partitions, PrefixRoutes};
use ibfab_wire::SmKey;
use ibfab_wire::sa::Rate;

use super::When::{FileExists, On};
use super::{Key, applied, harmless, set, unsupported};
use crate::opensm::draft::Draft;
use crate::opensm::value::{NULL, Parsed, Value};

const NO_MAX_VLS: &str = "it has no effect in OpenSM either; max_op_vls limits the VLs";
const NO_SA_FILE: &str =
    "groups, services and subscriptions are not kept in a file; hosts are asked to register again";
const CONGESTION: &str = "it has an effect only with congestion_control";

/// `both` is OpenSM's stock value, and `Auto` checks both ways whenever a check could fail.
const ENFORCEMENTS: [(&str, Enforcement); 4] = [
    ("both", Enforcement::Auto),
    ("in", Enforcement::Inbound),
    ("out", Enforcement::Outbound),
    ("off", Enforcement::Off),
];

/// The last of the rates that came with FDR and EDR: 300 Gb/s.
const LAST_ORIGINAL_RATE: Rate = Rate::from_code(18);

/// A key that [`ibfab_sa::Qos`] reads.
macro_rules! qos {
    ($name:literal, $default:expr, $note:literal) => {
        applied($name, $default, $note, |it, value| {
            it.qos.set($name, value.0).map_err(|error| error.to_string())
        })
    };
}

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    applied("partition_config_file", "/etc/opensm/partitions.conf", "the partitions; without the file, those in force stay",
        read_partitions),
    applied("part_enforce", "both", "which packets of hosts a switch checks, once there are partitions: both, in, out or off",
        |it, value| set(&mut it.config().administration.enforcement, value.one_of(&ENFORCEMENTS)?)),
    applied("no_partition_enforcement", "FALSE", "the same as part_enforce off",
        |it, value| set(&mut it.forbids_enforcement, value.boolean()?)),
    applied("allow_both_pkeys", "FALSE", "a port may be both a full and a limited member",
        |it, value| set(&mut it.allows_both_memberships, value.boolean()?)),
    applied("keep_pkey_indexes", "TRUE", "each P_Key stays where it is in a port's table",
        |it, value| set(&mut it.config().administration.keeps_p_key_indexes, value.boolean()?)),

    applied("sa_key", "0x0000000000000001", "a query with this key is trusted",
        |it, value| set(&mut it.config().administration.sa_key, SmKey::new(value.bits_64()?))),
    applied("sm_assigned_guid", "0x00", "the fourth byte of each alias GUID that this SM assigns",
        |it, value| set(&mut it.config().administration.alias_guid_byte, value.number(0..=u8::MAX)?)),
    applied("prefix_routes_file", "/etc/opensm/prefix-routes.conf", "which router leads to which other subnet",
        |it, value| {
            let routes = value.text().map(PrefixRoutes::load).transpose().map_err(|error| error.to_string())?;
            set(&mut it.config().administration.prefix_routes, routes.unwrap_or_default())
        }),
    applied("max_rate_enum", "24", "the highest rate code that the SA reports for a path or a multicast group",
        |it, value| cap_rate(it, Rate::from_code(value.number(2..=63)?.min(Rate::MAX.code())))),
    applied("use_original_extended_sa_rates_only", "FALSE", "no path or group is said to be faster than 300 Gb/s",
        |it, value| cap_rate(it, if value.boolean()? { LAST_ORIGINAL_RATE } else { Rate::MAX })),
    applied("disable_multicast", "FALSE", "have no groups, and so no IPoIB",
        |it, value| set(&mut it.config().administration.multicast.is_enabled, !value.boolean()?)),
    applied("ipoib_mcgroup_creation_validation", "TRUE", "refuse a new group that disagrees with its broadcast group",
        |it, value| set(&mut it.config().administration.multicast.validates_creation, value.boolean()?)),
    applied("mcgroup_join_validation", "TRUE", "refuse a join whose parameters are not the group's",
        |it, value| set(&mut it.config().administration.multicast.validates_joins, value.boolean()?)),
    applied("consolidate_ipv6_snm_req", "FALSE", "the IPv6 solicited-node groups of a partition share one MLID; if FALSE, they share only once they use an eighth of the MLIDs",
        |it, value| set(&mut it.config().administration.multicast.shares_solicited_node_lid, value.boolean()?)),
    harmless("drop_event_subscriptions", "the subscriptions of a port that leaves always end, and it is asked to register again when it returns"),
    harmless("max_msg_fifo_timeout", "the queries that wait are bounded by count, for each port"),
    unsupported("sa_db_file", FileExists, NO_SA_FILE),
    unsupported("sa_db_dump", On, NO_SA_FILE),

    applied("qos", "FALSE", "set the SL2VL and VLArb tables, and follow the QoS policy",
        |it, value| set(&mut it.has_qos, value.boolean()?)),
    // It is read only if QoS is on.
    applied("qos_policy_file", "/etc/opensm/qos-policy.conf", "which SL and limits each path gets", |_, _| Ok(())),
    harmless("qos_max_vls", NO_MAX_VLS),
    qos!("qos_high_limit", "-1", "VLHighLimit, for ports of every kind"),
    qos!("qos_vlarb_high", NULL, "the high-priority VLArb table, for ports of every kind"),
    qos!("qos_vlarb_low", NULL, "the low-priority VLArb table, for ports of every kind"),
    qos!("qos_sl2vl", NULL, "the SL2VL table, for ports of every kind"),
    harmless("qos_ca_max_vls", NO_MAX_VLS),
    qos!("qos_ca_high_limit", "-1", "VLHighLimit, for HCAs"),
    qos!("qos_ca_vlarb_high", NULL, "the high-priority VLArb table, for HCAs"),
    qos!("qos_ca_vlarb_low", NULL, "the low-priority VLArb table, for HCAs"),
    qos!("qos_ca_sl2vl", NULL, "the SL2VL table, for HCAs"),
    harmless("qos_swe_max_vls", NO_MAX_VLS),
    qos!("qos_swe_high_limit", "-1", "VLHighLimit, for external switch ports"),
    qos!("qos_swe_vlarb_high", NULL, "the high-priority VLArb table, for external switch ports"),
    qos!("qos_swe_vlarb_low", NULL, "the low-priority VLArb table, for external switch ports"),
    qos!("qos_swe_sl2vl", NULL, "the SL2VL table, for external switch ports"),
    harmless("qos_sw0_max_vls", NO_MAX_VLS),
    qos!("qos_sw0_high_limit", "-1", "VLHighLimit, for port 0 of switches"),
    qos!("qos_sw0_vlarb_high", NULL, "the high-priority VLArb table, for port 0 of switches"),
    qos!("qos_sw0_vlarb_low", NULL, "the low-priority VLArb table, for port 0 of switches"),
    qos!("qos_sw0_sl2vl", NULL, "the SL2VL table, for port 0 of switches"),
    harmless("qos_rtr_max_vls", NO_MAX_VLS),
    qos!("qos_rtr_high_limit", "-1", "VLHighLimit, for routers"),
    qos!("qos_rtr_vlarb_high", NULL, "the high-priority VLArb table, for routers"),
    qos!("qos_rtr_vlarb_low", NULL, "the low-priority VLArb table, for routers"),
    qos!("qos_rtr_sl2vl", NULL, "the SL2VL table, for routers"),
    harmless("use_optimized_slvl", "one SMP sets many SL2VL tables wherever a switch offers that"),
    harmless("suppress_sl2vl_mad_status_errors", "refused Sets are summed up in one warning"),

    unsupported("congestion_control", On, "congestion control is not set up; nodes keep what they have until they restart"),
    harmless("cc_key", "OpenSM sends it only with congestion_control, and locks no port with it"),
    harmless("cc_max_outstanding_mads", CONGESTION),
    harmless("cc_cct", CONGESTION),
    harmless("cc_sw_cong_setting_control_map", CONGESTION),
    harmless("cc_sw_cong_setting_victim_mask", CONGESTION),
    harmless("cc_sw_cong_setting_credit_mask", CONGESTION),
    harmless("cc_sw_cong_setting_threshold", CONGESTION),
    harmless("cc_sw_cong_setting_packet_size", CONGESTION),
    harmless("cc_sw_cong_setting_credit_starvation_threshold", CONGESTION),
    harmless("cc_sw_cong_setting_credit_starvation_return_delay", CONGESTION),
    harmless("cc_sw_cong_setting_marking_rate", CONGESTION),
    harmless("cc_ca_cong_setting_port_control", CONGESTION),
    harmless("cc_ca_cong_setting_control_map", CONGESTION),
    harmless("cc_ca_cong_setting_ccti_timer", CONGESTION),
    harmless("cc_ca_cong_setting_ccti_increase", CONGESTION),
    harmless("cc_ca_cong_setting_trigger_threshold", CONGESTION),
    harmless("cc_ca_cong_setting_ccti_min", CONGESTION),
];

fn read_partitions(draft: &mut Draft, value: Value<'_>) -> Parsed {
    if value.names_a_file() {
        draft.partitions = Partitions::load(value.0).map_err(|error| error.to_string())?;
    }
    Ok(())
}

/// Two keys limit the rate, and the lower limit holds.
fn cap_rate(draft: &mut Draft, limit: Rate) -> Parsed {
    let rate = &mut draft.config().administration.max_rate;
    set(rate, limit.min(*rate))
}
