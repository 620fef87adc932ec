//! The keys that OpenSM lacks.

use std::net::{Ipv4Addr, SocketAddr};

use ibfab_health::Mode;
use ibfab_wire::Escaped;

use super::{Key, applied, set};
use crate::VendorFeature;
use crate::opensm::draft::Draft;
use crate::opensm::value::{NULL, Parsed, Value};
use crate::opensm::{LogFormat, drains};

const DAY: u64 = 86_400;

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    applied("failover_dead_ms", "800", "how long a master must be silent, by every route, to count as dead; unset, one that is not an ibfab gets 40 s",
        |it, value| set(&mut it.dead_after, Some(value.milliseconds(40..=DAY * 1000)?))),
    applied("failover_poll_ms", "100", "how often a standby polls the master; at most a quarter of failover_dead_ms",
        |it, value| set(&mut it.poll_interval, Some(value.milliseconds(10..=DAY * 1000)?))),
    applied("failover_stalled_s", "30", "how long a master may answer without making progress; ten minutes of routing count as progress",
        |it, value| set(&mut it.stalled_after, Some(value.seconds(1..=7 * DAY)?))),
    applied("insist_on_polling", "FALSE", "honour sminfo_polling_timeout 10000 and polling_retry_number 4, which give 40 s",
        |it, value| set(&mut it.insists_on_polling, value.boolean()?)),
    applied("audit_period_s", "600", "how long the background audit takes to read everything; 0 is never",
        |it, value| set(&mut it.config().sweeps.audit_period, value.period()?)),

    applied("routing_vls", "1", "the VLs that routes may use; dfsssp, lash, dateline and perhop get 8 unless told",
        |it, value| set(&mut it.routing.vls, Some(value.number(1..=15)?))),
    applied("adopt_tables", "TRUE", "on becoming master, keep the LFTs that are complete and free of loops; if routing_engine is set, only when taking over from another master",
        |it, value| set(&mut it.config().routing.adopts_tables, value.boolean()?)),

    applied("damping_flaps", "3", "how often a link may go down before it is held out of the routes; 0 is no damping",
        |it, value| set(&mut it.config().damping.flaps, value.number(0..=1000)?)),
    applied("damping_first_hold_s", "30", "how long a damped link must stay up before routes use it again; each further hold is twice as long",
        |it, value| set(&mut it.config().damping.first_hold, value.seconds(1..=7 * DAY)?)),
    applied("damping_longest_hold_s", "3600", "the longest hold",
        |it, value| set(&mut it.config().damping.longest_hold, value.seconds(1..=7 * DAY)?)),
    applied("damping_memory_s", "600", "how long a link must stay up for its flaps to be forgotten",
        |it, value| set(&mut it.config().damping.memory, value.seconds(1..=7 * DAY)?)),
    applied("drain_file", NULL, "a file that lists the switches and cables to keep traffic away from",
        read_drains),

    applied("health", "report", "off; report, which reads the counters and names sick cables; or drain, which also routes round them",
        |it, value| set(&mut it.health_mode, Some(value.one_of(&[("off", Mode::Off), ("report", Mode::Report), ("drain", Mode::Drain)])?))),
    applied("health_mads_per_s", "1000", "the most MADs that are sent in a second to read counters",
        |it, value| set(&mut it.config().health.requests_per_second, value.number(1..=1_000_000)?)),
    applied("health_ber_limit", "1e-12", "the bit error rate that a sound cable stays under",
        |it, value| set(&mut it.config().health.bit_error_limit, error_rate(value.0)?)),
    applied("health_first_hold_s", "300", "how long a drained cable must be free of errors to be tried again; each further wait is four times as long",
        |it, value| set(&mut it.config().health.first_hold, value.seconds(10..=7 * DAY)?)),
    applied("health_trials", "2", "how many times a drained sick cable is put back on trial before it stays drained",
        |it, value| set(&mut it.config().health.trials, value.number(0..=10)?)),

    applied("dump_tables", "FALSE", "write the topology and the tables to the dump folder after each change",
        |it, value| value.boolean().map(|dumps| it.settings.dumps_tables |= dumps)),
    applied("log_format", "text", "text, or json for one object on each line",
        |it, value| set(&mut it.settings.log.format, value.one_of(&[("text", LogFormat::Text), ("json", LogFormat::Json)])?)),
    applied("control_socket", NULL, "the socket for ibfab sm ctl; unset, it is ibfab-sm-GUID.sock in the cache folder",
        |it, value| set(&mut it.settings.control_socket, value.path())).at_start(),
    applied("metrics_address", NULL, "serve Prometheus metrics on this port of 127.0.0.1, or at ADDRESS:PORT",
        |it, value| set(&mut it.settings.metrics_address, value.text().map(address).transpose()?)).at_start(),
    applied("history_max_mb", "256", "the most that the history in the cache folder may take, in MiB; 0 is no history",
        |it, value| set(&mut it.settings.history_max_bytes, Some(value.number::<u64>(0..=1 << 20)? << 20))).at_start(),
    // It is read again once every other key has its verdict.
    applied("allow_unsupported", NULL, "the keys that are not to stop the start or a takeover, with commas between them, or all",
        |it, value| {
            let allowed = VendorFeature::ALL.into_iter().filter(|feature| value.allows(feature.key()));
            set(&mut it.settings.config.election.expendable, allowed.collect())
        }),
];

fn read_drains(draft: &mut Draft, value: Value<'_>) -> Parsed {
    if value.names_a_file() {
        let drains = drains::parse(&ibfab_text::decode(&value.file_bytes()?));
        draft.config().drains =
            drains.map_err(|problem| format!("{}:{problem}", Escaped(value.0)))?;
    }
    Ok(())
}

fn error_rate(text: &str) -> Parsed<f64> {
    let rate = text.parse().ok().filter(|rate| (1e-18..=1e-3).contains(rate));
    rate.ok_or_else(|| "expected a rate from 1e-18 to 1e-3, such as 1e-12".into())
}

fn address(text: &str) -> Parsed<SocketAddr> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse());
    address.map_err(|_| "expected a port, or an IP address and a port such as 0.0.0.0:9315".into())
}
