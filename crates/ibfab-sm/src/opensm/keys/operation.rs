//! OpenSM's keys for the process: its log, dumps, console, plug-ins and performance manager.

use ibfab_topo::NodeNames;

use super::When::{FileExists, On};
use super::{Key, applied, harmless, set, unsupported};
use crate::opensm::LogLevel;
use crate::opensm::draft::Draft;
use crate::opensm::value::{NULL, Parsed, Value};

/// The bits of `log_flags`.
const INFO: u8 = 0x02;
const VERBOSE_OR_DEBUG: u8 = 0x0c;
const ROUTING: u8 = 0x40;

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    applied("daemon", "FALSE", "run in the background",
        |it, value| set(&mut it.settings.detaches, value.boolean()?)).at_start(),
    harmless("single_thread", "one thread manages, and others only route and write files"),
    harmless("exit_on_fatal", "a duplicate GUID or a damaged guid2lid is reported, and the subnet is still managed"),

    applied("log_file", NULL, "the log: a file, stdout or stderr; unset, it is stderr, or in the background ibfab-sm.log in the dump folder",
        |it, value| set(&mut it.settings.log.file, value.path())),
    applied("log_flags", "0x03", "0x01 logs warnings, 0x02 changes, 0x04 or 0x08 details; 0x40 dumps the tables",
        set_log_flags),
    applied("log_max_size", "0", "megabytes at which the log is renamed and begun anew; 0 is 100",
        |it, value| match value.number(0..=u64::from(u32::MAX))? {
            0 => Ok(()),
            megabytes => set(&mut it.settings.log.max_bytes, megabytes << 20),
        }),
    applied("accum_log_file", "TRUE", "add to the log of an earlier run; FALSE empties it",
        |it, value| set(&mut it.settings.log.erases, !value.boolean()?)).at_start(),
    applied("log_prefix", NULL, "text for each line of the log",
        |it, value| set(&mut it.settings.log.prefix, value.text().map(str::to_owned))),
    harmless("force_log_flush", "each line is written as it comes"),
    unsupported("per_module_logging_file", FileExists, "log_flags holds for the whole program"),
    applied("node_name_map_name", NULL, "a file of GUIDs and names, by which the log names nodes", set_node_names),
    applied("dump_files_dir", NULL, "the folder for dumps; unset, it is $OSM_TMP_DIR or /var/log",
        |it, value| set(&mut it.settings.dump_folder, value.path())),

    unsupported("console", On, "there is no console; use ibfab sm ctl"),
    harmless("console_port", "it has an effect only with console"),
    unsupported("event_plugin_name", On, "plug-ins are not loaded; the log and the metrics carry the events"),
    harmless("event_plugin_options", "it has an effect only with event_plugin_name"),
    applied("perfmgr", NULL, "FALSE is health off and TRUE is health report, unless health is given",
        |it, value| set(&mut it.has_perfmgr, Some(value.boolean()?))),
    applied("perfmgr_redir", "TRUE", "follow a PMA's redirection",
        |it, value| set(&mut it.config().health.follows_redirects, value.boolean()?)),
    applied("perfmgr_sweep_time_s", "10", "the time from one reading of every port's counters to the next, if health_mads_per_s allows",
        |it, value| set(&mut it.config().health.interval, value.seconds(1..=65_535)?)),
    applied("perfmgr_max_outstanding_queries", "8", "the most requests for counters in flight; more than 128 is 128",
        |it, value| set(&mut it.config().health.in_flight, value.number(1..=usize::MAX)?)),
    applied("perfmgr_ignore_cas", "FALSE", "read the counters of switches only",
        |it, value| set(&mut it.config().health.reads_hosts, !value.boolean()?)),
    harmless("perfmgr_rm_nodes", "the counters of a node that has left are forgotten"),
    applied("perfmgr_log_errors", "FALSE", "log every rise of an error counter, and not only the verdicts",
        |it, value| set(&mut it.settings.log.has_port_errors, value.boolean()?)),
    applied("perfmgr_query_cpi", "TRUE", "read each PMA's ClassPortInfo; FALSE reads only PortCounters",
        |it, value| set(&mut it.config().health.asks_capabilities, value.boolean()?)),
    applied("perfmgr_xmit_wait_log", "FALSE", "log the root of every congestion tree, and not only slow hosts",
        |it, value| set(&mut it.settings.log.has_congestion, value.boolean()?)),
    applied("perfmgr_xmit_wait_threshold", NULL, "the rise of PortXmitWait in one sweep time from which a port counts as waiting; unset, it is 5% of the time",
        |it, value| set(&mut it.config().health.wait_ticks, Some(value.number(0..=u64::MAX)?))),
    harmless("event_db_dump_file", "ibfab sm ctl health and ibfab history tell what the counters have shown"),
];

/// A damaged line costs only a name, so it does not stop the start.
fn set_node_names(draft: &mut Draft, value: Value<'_>) -> Parsed {
    let bytes = if value.names_a_file() { value.file_bytes()? } else { Vec::new() };
    set(&mut draft.config().node_names, NodeNames::parse(&bytes).0.into())
}

fn set_log_flags(draft: &mut Draft, value: Value<'_>) -> Parsed {
    let flags = value.number(0..=u8::MAX)?;
    draft.settings.dumps_tables |= flags & ROUTING != 0;
    draft.settings.log.level = match flags {
        _ if flags & VERBOSE_OR_DEBUG != 0 => LogLevel::Debug,
        _ if flags & INFO != 0 => LogLevel::Info,
        _ => LogLevel::Warning,
    };
    Ok(())
}
