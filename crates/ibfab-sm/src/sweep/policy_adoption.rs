//! The first step of a sweep. After a takeover or a merge, the master reads which policy is in
//! force on the ports before it writes any.

use ibfab_scan::{Change, Subnet};
use ibfab_wire::Guid;

use super::{Takeover, TakeoverStart};
use crate::cached::commonest_sm_lid;
use crate::policy::{Observation, observed};
use crate::shared_state::SharedState;
use crate::{Event, Setting, Source, Warning, vendor};

/// Why the policy must be read from the ports before the sweep goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ReadReason {
    Nothing,
    /// Ports have arrived, perhaps from a subnet that has its own partitions.
    Arrivals,
    /// Another master has been at work beside this one.
    Rival,
    Takeover {
        has_met_master: bool,
        was_last_master: bool,
    },
}

#[derive(Debug)]
pub(super) struct PolicyAdoption {
    due: ReadReason,
    /// The tables have been asked for. Those that are still unknown were refused.
    has_asked: bool,
    /// The text of the last policy event.
    announced: String,
    /// A master whose subnet has been merged with this one.
    pub(super) displaced: Option<Guid>,
    /// That same master, once a vendor feature that must not be lost has been found in use.
    pub(super) give_back_to: Option<Guid>,
}

impl PolicyAdoption {
    pub(super) fn new(Takeover { start, has_met_master }: Takeover, subnet: &Subnet) -> Self {
        let own_lid = subnet.local().and_then(|it| Some(subnet[subnet.end_port(it)].info()?.lid()));
        let was_last_master = !has_met_master
            && start == TakeoverStart::AfterDiscovery
            && commonest_sm_lid(subnet).is_some_and(|lid| Some(lid) == own_lid);
        let due = ReadReason::Takeover { has_met_master, was_last_master };
        Self {
            due,
            has_asked: false,
            announced: String::new(),
            displaced: None,
            give_back_to: None,
        }
    }

    pub(super) fn note_change(&mut self, change: &Change) {
        if matches!(change, Change::Joined(_) | Change::LinkUp(_)) {
            self.has_asked = false;
            if self.due == ReadReason::Nothing {
                self.due = ReadReason::Arrivals;
            }
        }
    }

    pub(super) fn note_rival(&mut self) {
        self.has_asked = false;
        self.due = match self.due {
            ReadReason::Takeover { .. } => {
                ReadReason::Takeover { has_met_master: true, was_last_master: false }
            }
            _ => ReadReason::Rival,
        };
    }

    /// Returns whether the policy has been determined. If it has not, tables are being read for it.
    pub(super) fn adopt(&mut self, shared: &mut SharedState) -> bool {
        let earlier = shared.fabric.clone();
        let is_known =
            |guid: Guid| earlier.as_ref().is_some_and(|it| it.port_by_guid(guid).is_some());
        let is_newcomer = |guid: Guid| !is_known(guid);
        if self.due == ReadReason::Arrivals
            && Observation::of(shared.subnet(), &shared.saved.lids).is_mostly_unknown()
        {
            self.note_rival();
        }
        if !std::mem::replace(&mut self.has_asked, true) {
            let mut unread = match self.due {
                ReadReason::Nothing => Vec::new(),
                ReadReason::Arrivals => observed::unread_p_keys(shared.subnet(), &is_newcomer),
                ReadReason::Rival | ReadReason::Takeover { .. } => {
                    observed::unread(shared.subnet())
                }
            };
            if self.follows_another() || self.displaced.is_some() {
                unread.extend(vendor::registers(shared.subnet()));
            }
            unread.into_iter().for_each(|item| shared.scanner.read(item));
            if !shared.scanner.is_idle() {
                return false;
            }
        }
        let displaced = self.displaced.take();
        if self.follows_another() || displaced.is_some() {
            let in_use: Vec<_> = vendor::in_use(shared.subnet()).collect();
            let is_needed =
                |(feature, _): &(_, _)| !shared.config.election.expendable.contains(feature);
            self.give_back_to = displaced.filter(|_| in_use.iter().any(is_needed));
            if self.give_back_to.is_some() {
                return false;
            }
            in_use.into_iter().for_each(|(feature, example)| {
                shared.warn(Warning::Unmaintained { feature, example })
            });
        }
        let due = std::mem::replace(&mut self.due, ReadReason::Nothing);
        if due != ReadReason::Nothing {
            shared.update_policy(|record, shared| {
                let observation = Observation::of(shared.subnet(), &shared.saved.lids);
                if let ReadReason::Takeover { has_met_master, was_last_master } = due {
                    let observation = Observation { was_last_master, ..observation };
                    record.observe(observation);
                    match has_met_master {
                        true => record.meet_master(),
                        false => record.date_first_start(&shared.config, observation),
                    }
                    return;
                }
                if due == ReadReason::Rival {
                    record.observe(Observation { is_representative: &is_known, ..observation });
                }
                record.admit(observation, &is_newcomer);
            });
        }
        // The sample SL2VL and VLArb tables are dropped from the cache. No rule would keep them up
        // to date, and the SA answers from the cache.
        if matches!(due, ReadReason::Rival | ReadReason::Takeover { .. })
            && shared.policy.qos_tables().is_none()
            && shared.config.routing.vls() == 1
        {
            observed::qos_table_samples(shared.subnet())
                .into_iter()
                .for_each(|it| shared.scanner.forget(it));
        }
        shared.save_policy();
        self.announce(shared);
        true
    }

    fn follows_another(&self) -> bool {
        matches!(self.due, ReadReason::Takeover { was_last_master: false, .. })
    }

    fn announce(&mut self, shared: &mut SharedState) {
        let (policy, sources) = (&shared.policy, shared.policy.to_string());
        if sources == self.announced {
            return;
        }
        self.announced.clone_from(&sources);
        let (source, differences) = (policy.source(Setting::Partitions), policy.differences());
        let is_unconfigured =
            source != Source::Config && differences.clone().all(|it| it != Setting::Partitions);
        let kept = (is_unconfigured && !policy.partitions().is_open()).then_some(source);
        let overruled = Some(differences.collect::<Vec<_>>()).filter(|it| !it.is_empty());
        let warnings = [kept.map(Warning::PartitionsKept), overruled.map(Warning::ConfigOverruled)];
        shared.events.push_back(Event::Policy { generation: policy.generation(), sources });
        shared.events.extend(warnings.into_iter().flatten().map(Event::Warning));
    }
}
