//! Updates the policy record from what the ports hold and from what the master says.

use ibfab_policy::Partitions;
use ibfab_wire::Guid;

use super::numeric::NUMBERS;
use super::observed::{
    ObservedEnforcement, ObservedPKeyTables, ObservedPartitions, ObservedQosTables, ObservedVls,
    observed_number,
};
use super::tracked::{Evidence, Exactly};
use super::values::{OPEN, PartitionFile};
use super::{Observation, PolicyRecord, SyncMessage};
use crate::{Setting, Source};

impl PolicyRecord {
    pub(crate) fn observe(&mut self, observation: Observation<'_>) {
        if !self.is_reset {
            let are_partitions_in_force = self.observe_partitions(observation);
            self.observe_numbers(observation);
            self.observe_qos(observation);
            self.observe_groups(observation, are_partitions_in_force);
        }
    }

    /// A master's drains count from the moment that they are given.
    pub(crate) fn follow_drains(&mut self, sync_message: &SyncMessage) {
        self.drains.follow(&sync_message.drains);
    }

    /// Returns whether the ports hold the partitions that result.
    fn observe_partitions(&mut self, observation: Observation<'_>) -> bool {
        let seen = ObservedPKeyTables::on(observation.subnet, observation.is_representative);
        if std::mem::take(&mut self.is_lost) && seen.is_blank() && self.partitions.is_blank() {
            self.partitions.inherit(Partitions::of_ports([]).into(), Source::Fabric);
        }
        // A configured value that was never in force says nothing about the P_Keys that ports once
        // had.
        let earlier = match self.partitions.replaced().first() {
            _ if self.partitions.is_undated() => OPEN.clone(),
            replaced => replaced.unwrap_or(self.partitions.value(&OPEN)).clone(),
        };
        let is_noted = self.partitions.inherited().is_some();
        let Some(held) = ObservedPartitions::new(seen, (&earlier.0, is_noted), observation) else {
            return false;
        };
        let is_deliberate = observation.is_chosen(Setting::Partitions)
            && observation.sync_message.is_some_and(|it| it.is_open == held.fits(&[&*OPEN]));
        // Ports may be looser because this SM had not finished tightening them, or because one that
        // never heard of the change has undone it.
        let value = self.partitions.value(&OPEN);
        let is_undone = self.superseded.as_ref().is_some_and(|it| held.fits(&[it]));
        self.superseded.take_if(|_| observation.is_standby && !is_undone);
        if held.fits(&[value])
            || !((observation.was_last_master || is_undone) && held.covers(&value.0))
        {
            self.partitions.observe(
                &held,
                &OPEN,
                observation.observer(Source::Fabric, is_deliberate),
            );
        }
        held.fits(&[self.partitions.value(&OPEN)])
    }

    fn observe_numbers(&mut self, observation: Observation<'_>) {
        let PartitionFile(partitions) = self.partitions.value(&OPEN).clone();
        let are_own = self.partitions.given().is_some() && self.partitions.inherited().is_none();
        let (are_new, is_mostly_unknown) =
            (self.partitions.is_new(), observation.is_mostly_unknown());
        for number in NUMBERS {
            let setting = number.setting;
            let heard = observation.sync_message.and_then(|it| it.numbers.get(&setting).copied());
            let is_meant =
                observation.is_chosen(setting) || (is_mostly_unknown && !setting.is_protective());
            let on_fabric = |is_deliberate| observation.observer(Source::Fabric, is_deliberate);
            self.update(number, |tracked, default| match (setting, heard) {
                (_, Some(heard)) if !setting.is_protective() => {
                    tracked.observe(
                        &Exactly(heard),
                        default,
                        observation.observer(Source::Master, is_meant),
                    );
                }
                (Setting::Enforcement, _) => {
                    let Some(held) = ObservedEnforcement::on(observation.subnet, &partitions)
                    else {
                        return;
                    };
                    let is_deliberate = is_meant && heard.is_some_and(|heard| held.fits(&[&heard]));
                    // For enforcement the default is the strict value, so a configured value could
                    // loosen what is in force.
                    if !partitions.is_open() && held.is_whole() && held.fits(&[default]) && !are_new
                    {
                        return tracked.keep_default(default, on_fabric(true));
                    }
                    // Partitions from this SM's configuration are enforced as that configuration
                    // says.
                    match are_own && !is_deliberate && (are_new || !held.is_whole()) {
                        true => tracked.forget_inherited(),
                        false => tracked.observe(&held, default, on_fabric(is_deliberate)),
                    }
                }
                (Setting::MaxVls, _) => {
                    let Some(held) = ObservedVls::on(observation.subnet) else { return };
                    tracked.observe(&held, default, on_fabric(is_meant));
                }
                _ => {
                    let Some(held) = observed_number(observation.subnet, setting) else { return };
                    let is_deliberate = is_meant && heard.is_none_or(|heard| heard == held);
                    tracked.observe(&Exactly(held), default, on_fabric(is_deliberate));
                }
            });
        }
    }

    fn observe_qos(&mut self, observation: Observation<'_>) {
        let is_meant = observation.is_chosen(Setting::QosTables) || observation.is_mostly_unknown();
        if let Some(SyncMessage { qos_tables, qos_policy, .. }) = observation.sync_message {
            let observer = observation.observer(Source::Master, is_meant);
            self.qos_tables.observe(&Exactly(qos_tables.clone()), &None, observer);
            self.qos_policy.observe(&Exactly(qos_policy.clone()), &String::new(), observer);
        } else if let Some(held) = ObservedQosTables::on(observation.subnet) {
            self.qos_tables.observe(&held, &None, observation.observer(Source::Fabric, is_meant));
        }
    }

    fn observe_groups(&mut self, observation: Observation<'_>, are_partitions_in_force: bool) {
        let Some(listed) = observation.sync_message.map(|it| &it.groups).or(observation.groups)
        else {
            return;
        };
        let are_usual = listed.iter().eq(OPEN.0.groups(false));
        let is_wiped = are_usual && !observation.is_chosen(Setting::Partitions);
        let is_outranked = self.partitions.is_new() || !are_partitions_in_force;
        self.listed_groups = (!is_wiped && !is_outranked).then(|| listed.clone());
    }

    /// Keeps the P_Keys of ports that arrive with their links already up, as after a merge or a
    /// silence, unless an operator's partitions say which keys they are to have. The partitions of
    /// a small subnet do not override those of a larger one.
    pub(crate) fn admit(
        &mut self,
        observation: Observation<'_>,
        is_newcomer: &dyn Fn(Guid) -> bool,
    ) {
        let PartitionFile(partitions) = self.partitions.value(&OPEN);
        let is_given = self.partitions.inherited().is_none() && !partitions.is_open();
        if (!is_given && !self.partitions.is_new()) || observation.is_mostly_unknown() {
            let widened = ObservedPKeyTables::on(observation.subnet, is_newcomer).added_to(
                partitions,
                is_given,
                observation.subnet,
            );
            widened.into_iter().for_each(|it| self.partitions.inherit(it.into(), Source::Fabric));
        }
    }
}
