//! Finishes the settings after every key has been applied: the rules that depend on more than one
//! key.

use std::net::Ipv4Addr;
use std::time::Duration;

use ibfab_sa::{Enforcement, QosPolicy};
use ibfab_wire::{Escaped, Gid, PKey};

use super::draft::Draft;
use super::engines::{self};
use super::finding::Remark;
use super::given::GivenValues;
use super::value::Value;
use super::{Key, Origin, Settings, Verdict, health, stated_settings};

/// The polling timeout and retries of every file that `opensm -c` writes.
const STOCK_POLLING: (Duration, u32) = (Duration::from_secs(10), 4);

/// A silent master is polled at least this often before it counts as dead.
const POLLS_BEFORE_DEATH: u32 = 4;

const NO_PARTITIONS: &str =
    "the partitions in force stay until a reset, and a subnet that has none is open";

/// The keys that name a file which need not exist, and what follows if it does not.
const OPTIONAL_FILES: [(&str, &str); 8] = [
    ("partition_config_file", NO_PARTITIONS),
    ("qos_policy_file", "paths keep the levels that they have"),
    ("prefix_routes_file", "no other subnet can be reached"),
    ("root_guid_file", "the engine finds the top switches itself"),
    ("cn_guid_file", "every host is a compute node"),
    ("guid_routing_order_file", "hosts are routed in the usual order"),
    ("node_name_map_name", "nodes go by their own descriptions"),
    ("drain_file", "no drain begins or ends"),
];

impl Draft {
    pub(super) fn finish(
        mut self,
        entries: GivenValues,
        running: Option<&Settings>,
    ) -> (Settings, Vec<Remark>) {
        let mut remarks = missing_files(&entries);
        self.resolve_failover(&mut remarks);
        self.resolve_administration(&entries, &mut remarks);
        self.review_partitions(&entries, &mut remarks);
        self.resolve_damping(&mut remarks);
        health::resolve(&mut self, &entries, &mut remarks);
        engines::resolve(
            &mut self.routing,
            &entries,
            &mut self.settings.config.routing,
            &mut remarks,
        );
        self.settings.config.stated_by = stated_settings::of(&entries);
        let mut settings = Settings { entries, routing: self.routing, ..self.settings };
        settings.keep_program_changes(running);
        // Each key has checked its own range, so only QoS can be at fault.
        if let Err(conflict) = settings.config.check() {
            remarks.push(Remark::new("qos", Verdict::Invalid, conflict.to_string()));
        }
        (settings, remarks)
    }

    fn resolve_failover(&mut self, remarks: &mut Vec<Remark>) {
        let (timeout, retries) = (
            self.polling_timeout.unwrap_or(STOCK_POLLING.0),
            self.polling_retries.unwrap_or(STOCK_POLLING.1),
        );
        let is_unset = (timeout, retries) == STOCK_POLLING && !self.insists_on_polling;
        let set_aside = match self.dead_after {
            Some(_) => Some("failover_dead_ms takes its place"),
            None if is_unset => Some(
                "10000 ms and 4 retries are OpenSM's stock pair, which counts as unset; \
                 insist_on_polling TRUE makes it count",
            ),
            None => None,
        };
        let election = &mut self.settings.config.election;
        if let Some(note) = set_aside {
            let keys = ["sminfo_polling_timeout", "polling_retry_number"];
            remarks.extend(keys.map(|key| Remark::new(key, Verdict::Harmless, note)));
        } else {
            (election.poll_interval, election.dead_after) = (timeout, timeout * retries.max(1));
        }
        election.dead_after = self.dead_after.unwrap_or(election.dead_after);
        election.others_dead_after =
            (self.dead_after.is_some() || !is_unset).then_some(election.dead_after);
        let longest_interval = election.dead_after / POLLS_BEFORE_DEATH;
        election.poll_interval =
            self.poll_interval.unwrap_or(election.poll_interval.min(longest_interval));
        election.stalled_after =
            self.stalled_after.unwrap_or(election.stalled_after.max(election.dead_after * 2));

        let dead_after = election.dead_after;
        if election.poll_interval > longest_interval {
            let note = format!("expected at most a quarter of the detection time, {dead_after:?}");
            remarks.push(Remark::new("failover_poll_ms", Verdict::Invalid, note));
        }
        if election.stalled_after <= dead_after {
            let note = format!("expected more than the detection time, {dead_after:?}");
            remarks.push(Remark::new("failover_stalled_s", Verdict::Invalid, note));
        }
    }

    fn resolve_administration(&mut self, entries: &GivenValues, remarks: &mut Vec<Remark>) {
        let administration = &mut self.settings.config.administration;
        administration.partitions = std::mem::take(&mut self.partitions)
            .with_both_memberships(self.allows_both_memberships);
        if self.forbids_enforcement {
            administration.enforcement = Enforcement::Off;
        }
        if !self.has_qos {
            return remarks.extend(idle_qos_keys(entries));
        }
        match entries.value("qos_policy_file").and_then(Value::text).map(QosPolicy::load) {
            Some(Ok(policy)) => self.qos.policy = policy,
            Some(Err(error)) => {
                remarks.push(Remark::new("qos_policy_file", Verdict::Invalid, error.to_string()));
            }
            None => {}
        }
        administration.qos = Some(std::mem::take(&mut self.qos));
    }

    fn review_partitions(&self, entries: &GivenValues, remarks: &mut Vec<Remark>) {
        let administration = &self.settings.config.administration;
        let Some(path) = entries.value("partition_config_file").filter(|it| it.names_a_file())
        else {
            return;
        };
        let mut groups = administration.partitions.groups(false);
        let has_ipoib = groups.any(|it| {
            it.mgid() == Gid::ipoib_group(Ipv4Addr::BROADCAST.into(), PKey::DEFAULT, it.scope())
        });
        let note = match administration.partitions.is_stated() {
            false => format!("{} defines no partition, so {NO_PARTITIONS}", Escaped(path.0)),
            true if has_ipoib || !administration.multicast.is_enabled => return,
            true => {
                "the default partition has no IPoIB group, so an interface such as ib0 gets no \
                     carrier; if hosts use it, add \"Default=0x7fff, ipoib: ;\""
                    .to_owned()
            }
        };
        remarks.push(Remark::surprise("partition_config_file", note));
    }

    fn resolve_damping(&self, remarks: &mut Vec<Remark>) {
        let damping = &self.settings.config.damping;
        if damping.first_hold > damping.longest_hold {
            let note = format!("expected at least the first hold, {:?}", damping.first_hold);
            remarks.push(Remark::new("damping_longest_hold_s", Verdict::Invalid, note));
        }
    }
}

/// Whoever has filled in a table or written a policy has perhaps forgotten to turn QoS on.
fn idle_qos_keys(entries: &GivenValues) -> impl Iterator<Item = Remark> {
    Key::all().filter(|key| key.name().starts_with("qos_")).filter_map(|key| {
        let value = entries.value(key.name())?;
        let is_surprising = match key.name() {
            "qos_policy_file" => value.names_a_file(),
            name => !name.ends_with("max_vls") && value.text().is_some_and(|text| text != "-1"),
        };
        let note = "it has no effect without qos TRUE or -Q, as in OpenSM";
        Some(Remark { is_surprising, ..Remark::new(key.name(), Verdict::Harmless, note) })
    })
}

/// Generated files name files that do not exist, and OpenSM does without them. A name that was
/// typed deserves a warning, and on the command line it is a mistake.
fn missing_files(entries: &GivenValues) -> Vec<Remark> {
    let remark = |(key, consequence): (&'static str, &str)| {
        let entry = entries.by_key.get(key)?;
        let path = Value(&entry.value).text().filter(|_| !Value(&entry.value).names_a_file())?;
        let is_stock = ["/partitions.conf", "/qos-policy.conf", "/prefix-routes.conf"]
            .iter()
            .any(|name| path.starts_with("/etc/") && path.ends_with(name));
        let missing = format!("there is no file {}", Escaped(path));
        let note = format!("{missing}, so {consequence}");
        Some(match entry.origin {
            _ if key == "drain_file" => Remark::new(key, Verdict::Applied, note),
            Origin::CommandLine if !is_stock || key == "partition_config_file" => {
                Remark::new(key, Verdict::Invalid, missing)
            }
            _ if is_stock => Remark::new(key, Verdict::Applied, note),
            _ => Remark::surprise(key, note),
        })
    };
    OPTIONAL_FILES.into_iter().filter_map(remark).collect()
}
