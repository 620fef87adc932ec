//! OpenSM's keys and flags, and the settings that they result in.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use ibfab_wire::{MKey, SmKey};
use tempfile::TempDir;

use super::*;
use crate::Drain;

/// A folder in which `@` stands for the folder itself.
struct Site(TempDir);

impl Site {
    fn new(text: &str) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        site.write("opensm.conf", text);
        site
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text.replace('@', self.0.path().to_str().unwrap()))
            .unwrap();
    }

    fn options(&self) -> Options {
        Options::in_folders([self.0.path()])
    }

    fn settings(&self) -> Settings {
        self.options().review().unwrap().into_settings().unwrap()
    }

    fn refusal(&self) -> String {
        self.options().review().unwrap().into_settings().unwrap_err().to_string()
    }

    fn verdicts(&self) -> Vec<Verdict> {
        self.options().review().unwrap().findings().iter().map(|it| it.verdict).collect()
    }

    fn reload(&self, running: &Settings) -> Review {
        self.options().review_for_reload(running).unwrap()
    }
}

fn flag(long: &str) -> &'static Flag {
    Flag::all().iter().find(|flag| flag.long() == long).unwrap()
}

/// All that a daemon acts on. Secrets print alike, so they are added.
fn effect(settings: &Settings) -> String {
    let Settings {
        config,
        guid,
        detaches,
        log,
        dump_folder,
        dumps_tables,
        control_socket,
        metrics_address,
        history_max_bytes,
        routing,
        ..
    } = settings;
    // A file that names a default does not change what it is.
    let config = crate::Config { stated_by: Default::default(), ..config.clone() };
    let history_max_bytes = history_max_bytes.unwrap_or(256 << 20);
    let keys = (
        config.protection.m_key.get(),
        config.election.sm_key.get(),
        config.administration.sa_key.get(),
    );
    format!(
        "{config:?} {keys:?} {guid:?} {detaches} {log:?} {dump_folder:?} {dumps_tables} {control_socket:?} {metrics_address:?} {history_max_bytes:?} {routing:?}"
    )
}

#[test]
fn no_name_is_in_the_tables_twice_and_every_flag_has_its_key() {
    assert_eq!(Key::all().map(Key::name).collect::<BTreeSet<_>>().len(), Key::all().count());
    assert!(Flag::all().iter().all(|flag| flag.key().is_some() || flag.long() == "debug"));
}

#[test]
fn every_default_in_the_table_is_the_real_one() {
    let plain = effect(&Site::new("").settings());
    // A detection time that is given holds for masters of other kinds too.
    let keys = Key::all().filter(|key| key.name() != "failover_dead_ms");
    for key in keys.filter(|key| !key.default_value().starts_with('/')) {
        let site = Site::new(&format!("{} {}", key.name(), key.default_value()));
        assert_eq!(effect(&site.settings()), plain, "{}", key.name());
    }
}

#[test]
fn every_applied_switch_and_number_changes_the_settings() {
    let plain = effect(&Site::new("qos TRUE").settings());
    for key in Key::all().filter(|key| key.treatment().starts_with("applied")) {
        let value =
            match (key.name(), key.default_value(), value::Value(key.default_value()).integer()) {
                ("qos", ..) | (_, "TRUE", _) => "FALSE".into(),
                (_, "FALSE", _) => "TRUE".into(),
                ("force_link_width" | "force_link_speed" | "log_flags", ..) => "1".into(),
                // It counts only with its engine.
                ("nue_max_num_vls", ..) => continue,
                (.., Some(number @ 0..=1)) => (number + 1).to_string(),
                (.., Some(number)) => (number - 1).to_string(),
                _ => continue,
            };
        let site = Site::new(&format!("qos TRUE\n{} {value}", key.name()));
        assert_ne!(effect(&site.settings()), plain, "{}", key.name());
    }
}

#[test]
fn values_are_read_as_opensm_reads_them() {
    let text = "\u{feff}# site\r\n\tsm_priority 1\r\nsm_priority\t010 # octal\r\nm_key 0XAb\r\n\
                log_prefix \"fabric a\"\r\nmax_wire_smps 4\r\nlfts_file (null)\r\n";
    let Settings { config, log, .. } = Site::new(text).settings();
    assert_eq!((config.election.priority.get(), config.limits.in_flight()), (8, 4));
    assert_eq!(
        (config.protection.m_key, log.prefix.as_deref()),
        (MKey::new(0xab), Some("fabric a"))
    );
}

#[test]
fn a_line_that_opensm_would_misread_is_applied_with_a_warning() {
    let review =
        Site::new("qos true\nsm_priority = 3\nsweep_on_trap false").options().review().unwrap();
    let surprises: Vec<_> = review.findings().iter().map(Finding::needs_attention).collect();
    assert_eq!(surprises, [true, true, false]);
    assert_eq!(review.into_settings().unwrap().config.election.priority.get(), 3);
}

#[test]
fn flags_override_the_file_and_smkey_is_hexadecimal() {
    let site = Site::new("sm_priority 3\nlog_flags 0x01");
    let options = site
        .options()
        .with_flag(flag("priority"), "9")
        .with_flag(flag("smkey"), "10")
        .with_flag(flag("verbose"), "");
    let Settings { config, log, .. } = options.review().unwrap().into_settings().unwrap();
    assert_eq!((config.election.priority.get(), config.election.sm_key), (9, SmKey::new(16)));
    assert_eq!(log.level, LogLevel::Info);
}

#[test]
fn every_mistake_is_named_with_its_line() {
    let refusal = Site::new("lmc 8\n\nsm_priority\nqos maybe\n[section]").refusal();
    let expected = [
        ":1: lmc: expected a number from 0 to 7",
        ":3: sm_priority: expected",
        ":4: qos: expected TRUE or FALSE",
        ":5: expected the name of a key",
    ];
    assert!(
        expected.iter().all(|text| refusal.contains(&format!("opensm.conf{text}"))),
        "{refusal}"
    );
}

#[test]
fn a_secret_is_never_repeated_however_it_is_mistyped() {
    let lines = [
        "m_key 0x5ec2e7",
        "m_key 0x5ec2e7z",
        "m_key0x5ec2e7",
        "mkey 0x5ec2e7",
        "0x5ec2e7",
        "ab5ec2e7",
        "sm_key:5ec2e7",
        "cc_key 0x5ec2e7",
        "lmc 0 m_key 0x5ec2e7",
    ];
    for line in lines {
        let review = Site::new(line).options().review().unwrap();
        let printed = format!("{review:?} {review:x?}");
        assert!(!printed.contains("5ec2e7") && !printed.contains(&0x5ec2e7.to_string()), "{line}");
    }
}

#[test]
fn the_stock_polling_pair_counts_only_if_insisted_on() {
    let stock = "sminfo_polling_timeout 10000\npolling_retry_number 4\n";
    let cases = [
        (stock.to_owned(), 800),
        (format!("{stock}insist_on_polling TRUE"), 40_000),
        ("sminfo_polling_timeout 1000".into(), 4000),
        ("polling_retry_number 3".into(), 30_000),
        ("sminfo_polling_timeout 1000\nfailover_dead_ms 300".into(), 300),
    ];
    for (text, milliseconds) in cases {
        let election = Site::new(&text).settings().config.election;
        assert_eq!(election.dead_after, Duration::from_millis(milliseconds), "{text}");
        let is_unset = text.is_empty() || text == stock;
        let for_others = if is_unset { Duration::from_secs(40) } else { election.dead_after };
        assert_eq!(election.dead_after_for_others(), for_others, "{text}");
        assert!(election.poll_interval * 4 <= election.dead_after);
        assert!(election.stalled_after > election.dead_after);
    }
}

#[test]
fn a_protection_that_we_lack_stops_the_start_only_if_it_would_take_effect() {
    let site =
        Site::new("m_key_per_port FALSE\nheld_back_sw_file @/held\nsharp_enabled 1\nar_mode 3");
    assert_eq!(site.verdicts(), [Verdict::Harmless; 4]);

    site.write("held", "0x1");
    let text = "m_key_per_port TRUE\nheld_back_sw_file @/held\nvirt_enabled 2\nrouting_engine ar_updn,ftree\n";
    site.write("opensm.conf", text);
    let refusal = site.refusal();
    assert!(refusal.contains("adaptive routing would be lost") && refusal.contains("SR-IOV"));
    assert!(refusal.ends_with(
        "--allow-unsupported m_key_per_port,held_back_sw_file,virt_enabled,routing_engine"
    ));

    site.write("opensm.conf", &format!("{text}allow_unsupported m_key_per_port, virt_enabled"));
    assert!(site.refusal().ends_with("--allow-unsupported held_back_sw_file,routing_engine"));
    site.write("opensm.conf", &format!("{text}allow_unsupported all"));
    assert_eq!(site.settings().routing.engines, ["auto", "ftree"]);
}

#[test]
fn a_missing_engine_and_a_misspelled_key_are_warnings() {
    let site = Site::new("routing_engine torus-2QoS\nsm_priorty 3");
    assert_eq!(site.verdicts(), [Verdict::Unsupported, Verdict::Unknown]);
    assert!(site.options().review().unwrap().findings()[1].note.contains("sm_priority?"));
    assert_eq!(site.settings().routing.engines, ["auto"]);
}

#[test]
fn a_missing_file_is_a_warning_in_the_file_and_a_mistake_in_a_flag() {
    let site = Site::new("partition_config_file @/none");
    let review = site.options().review().unwrap();
    assert!(review.findings()[0].needs_attention() && review.into_settings().is_ok());
    let review =
        site.options().with_flag(flag("root_guid_file"), "/no/such/file").review().unwrap();
    assert!(review.into_settings().is_err());
}

#[test]
fn a_partition_file_that_is_named_by_a_flag_must_exist() {
    let site = Site::new("");
    let review = site.options().with_flag(flag("Pconfig"), "/no/such/file").review().unwrap();
    let error = review.into_settings().unwrap_err().to_string();
    assert!(error.contains("/no/such/file"), "{error}");
}

#[test]
fn a_reload_keeps_what_needs_a_restart_and_notices_new_roots() {
    let site = Site::new("lmc 1\nroot_guid_file @/roots\ndrain_file @/drains");
    site.write("roots", "spine1");
    let running = site.settings();

    site.write("drains", "switch spine2");
    site.write(
        "opensm.conf",
        "lmc 2\nguid 0x0\nsm_priority 5\nroot_guid_file @/roots\ndrain_file @/drains",
    );
    let review = site.reload(&running);
    assert_eq!(review.needing_restart(), ["lmc"]);
    let next = review.into_settings().unwrap();
    assert_eq!((next.config.addressing.lmc.get(), next.config.election.priority.get()), (1, 5));
    assert_eq!(next.config.drains, [Drain::switch("spine2")]);
    assert!(!next.routes_differently_from(&running));

    site.write("roots", "spine2");
    assert!(site.reload(&next).into_settings().unwrap().routes_differently_from(&next));
}

#[test]
fn a_file_that_vanishes_does_not_undo_its_settings() {
    let site = Site::new("m_key 0x1");
    site.write("partitions.conf", "Default=0x7fff : ALL=limited, SELF=full;");
    let running = site.settings();
    assert!(!running.config.administration.partitions.is_open());

    fs::remove_file(site.0.path().join("partitions.conf")).unwrap();
    let reloaded = site.reload(&running).into_settings().unwrap();
    assert!(!reloaded.config.administration.partitions.is_stated(), "it is no instruction");
    site.write("opensm.conf", "");
    assert!(site.options().review_for_reload(&running).is_err());
    fs::remove_file(site.0.path().join("opensm.conf")).unwrap();
    assert!(site.options().review_for_reload(&running).is_err());
}

#[test]
fn a_written_file_gives_the_same_settings() {
    let site = Site::new(
        "m_key 0x12\nfailover_dead_ms 500\nperfmgr TRUE\nrouting_engine dfsssp\npartition_config_file (null)",
    );
    let (before, path) = (site.settings(), site.0.path().join("opensm.conf"));
    site.options().review().unwrap().save(&path).unwrap();
    assert_eq!(effect(&site.settings()), effect(&before));
    assert_eq!(before.config.routing.vls(), 8);
    assert!(fs::read_to_string(&path).unwrap().contains("\nperfmgr TRUE\n"));
}

#[test]
fn qos_tables_without_qos_earn_a_warning_unless_they_are_unset() {
    let review = Site::new("qos_high_limit -1\nqos_ca_vlarb_low 0:64").options().review().unwrap();
    let warned: Vec<_> = review.findings().iter().map(Finding::needs_attention).collect();
    assert_eq!(warned, [false, true]);
}

#[derive(Clone)]
struct OwnEngine;

impl ibfab_route::Engine for OwnEngine {
    fn name(&self) -> &str {
        "own"
    }

    fn route(
        &self,
        _: &ibfab_route::Job<'_>,
    ) -> Result<ibfab_route::Routes, ibfab_route::RouteError> {
        Err(ibfab_route::RouteError::unsuitable("own", "it was asked"))
    }
}

fn asks_own_engine(settings: &Settings) -> bool {
    format!("{:?}", settings.config.routing.router).contains("own")
}

#[test]
fn a_reload_keeps_what_the_program_has_changed_until_the_file_changes_it() {
    let site = Site::new("sweep_interval 20");
    let mut running = site.settings();
    running.config.routing.router = ibfab_route::Router::new().with_engine(OwnEngine);
    running.config.damping.flaps = 9;
    site.write("opensm.conf", "sweep_interval 30");
    let reloaded = site.reload(&running).into_settings().unwrap();
    assert!(asks_own_engine(&reloaded) && reloaded.config.damping.flaps == 9);
    assert_eq!(reloaded.config.sweeps.interval, Some(Duration::from_secs(30)));

    site.write("opensm.conf", "routing_engine updn");
    assert!(!asks_own_engine(&site.reload(&reloaded).into_settings().unwrap()));
}

#[test]
fn a_file_can_name_an_engine_of_the_program() {
    let site = Site::new("routing_engine own,updn");
    let review = site.options().with_engine(OwnEngine).review().unwrap();
    assert!(!review.findings().iter().any(Finding::needs_attention));
    assert!(asks_own_engine(&review.into_settings().unwrap()));
}

#[test]
fn perfmgr_keys_apply_but_not_the_stock_values_of_a_generated_file() {
    let stock = "perfmgr FALSE\nperfmgr_sweep_time_s 180\nperfmgr_max_outstanding_queries 500\n\
                 perfmgr_log_errors TRUE\nperfmgr_xmit_wait_threshold 65535\n";
    let typed = Site::new(stock).settings();
    let health = &typed.config.health;
    assert_eq!((health.mode, health.interval.as_secs()), (ibfab_health::Mode::Off, 180));
    assert_eq!(
        (health.in_flight, health.wait_ticks, typed.log.has_port_errors),
        (500, Some(65_535), true)
    );

    let filler: String = (0..40).map(|number| format!("unknown_{number} 1\n")).collect();
    let generated = Site::new(&format!("{filler}{stock}")).settings();
    assert_eq!((generated.config.health, generated.log), Default::default());
    let edited =
        Site::new(&format!("{filler}{stock}perfmgr_sweep_time_s 60\nhealth drain")).settings();
    let health = &edited.config.health;
    assert_eq!((health.mode, health.interval.as_secs()), (ibfab_health::Mode::Drain, 60));
}
