//! What a rule works with: the [`RuleContext`] that it reads, and the [`SmpBatch`] in which it says
//! what attributes should hold. The batch turns that into Sets for whatever differs from the cached
//! subnet.

use std::sync::Arc;

use ibfab_policy::{LaneSettings, PortKind};
use ibfab_route::{BLOCK, Routes};
use ibfab_scan::{Block, Item, Place, Register, Subnet};
use ibfab_wire::smp::{PortInfo, PortState, SmpAttribute};

use super::ignored_fields::IgnoredFields;
use super::plan::Plan;
use crate::shared_state::SharedState;
use crate::silent_nodes::SilentNodes;
use crate::{Config, Mode, Policy, Saved, Setting, Source};

/// All that a rule may read.
#[derive(Clone, Copy)]
pub(crate) struct RuleContext<'a> {
    pub(super) subnet: &'a Subnet,
    pub(super) policy: &'a Policy,
    /// The SM's configuration, with the policy's value for each of its settings.
    pub(super) config: &'a Config,
    pub(super) plan: &'a Plan,
    pub(super) saved: &'a Saved,
    pub(super) silent: &'a SilentNodes,
    /// A dry run must not read an attribute again, because that would undo a Set that it has
    /// simulated.
    pub(super) is_dry_run: bool,
}

impl<'a> RuleContext<'a> {
    pub(super) fn new(shared: &'a SharedState, plan: &'a Plan) -> Self {
        let SharedState { policy, saved, silent, .. } = shared;
        let (subnet, is_dry_run) = (shared.subnet(), shared.mode == Mode::DryRun);
        Self { subnet, policy, config: policy.config(), plan, saved, silent, is_dry_run }
    }

    /// The QoS settings that a port is to get, if any. Tables that were only observed on sample
    /// ports go to the ports that come up, since the Active ones have their own.
    pub(super) fn qos_of(self, place: Place) -> Option<LaneSettings<'a>> {
        let was_observed = self.policy.source(Setting::QosTables) == Source::Fabric;
        let is_due = !was_observed || self.subnet[place].state() < PortState::Active;
        let kind = || PortKind::of(self.subnet[place.device].info().node_type(), place.port);
        self.policy.qos_tables().filter(|_| is_due).map(|qos| qos.lanes(kind()))
    }
}

/// A Set that has been queued.
#[derive(Debug)]
pub(super) struct PendingSet {
    pub(super) item: Item,
    /// The state of the port when the Set was queued.
    pub(super) earlier_state: PortState,
    value: SetValue,
}

#[derive(Debug)]
enum SetValue {
    Bytes(Box<Block>),
    /// An LFT block, as a reference into the routes. Copies of all the blocks would double the SM's
    /// memory.
    Forwarding {
        routes: Arc<Routes>,
        row: usize,
    },
}

impl PendingSet {
    /// What the attribute should hold afterwards.
    pub(super) fn wanted(&self) -> Block {
        match (&self.value, self.item.register) {
            (SetValue::Bytes(block), _) => **block,
            (SetValue::Forwarding { routes, row }, Register::Forwarding { block }) => {
                routes.tables().row(*row).as_chunks::<BLOCK>().0[usize::from(block)]
            }
            (SetValue::Forwarding { .. }, _) => unreachable!("made for forwarding blocks alone"),
        }
    }
}

/// The Gets and Sets that one round of a rule calls for. The rule is applied again until there are
/// none.
pub(crate) struct SmpBatch<'a> {
    subnet: &'a Subnet,
    ignored: &'a IgnoredFields,
    round: u8,
    pub(super) reads: Vec<Item>,
    pub(super) writes: Vec<PendingSet>,
}

impl<'a> SmpBatch<'a> {
    pub(super) fn new(subnet: &'a Subnet, ignored: &'a IgnoredFields, round: u8) -> Self {
        Self { subnet, ignored, round, reads: Vec::new(), writes: Vec::new() }
    }

    pub(super) fn is_first_round(&self) -> bool {
        self.round == 0
    }

    pub(super) fn round(&self) -> u8 {
        self.round
    }

    /// Queues a Get, which is sent after this round's Sets have ended.
    pub(super) fn read(&mut self, item: Item) {
        self.reads.push(item);
    }

    /// Queues a Get if the attribute is not cached, and returns whether the rule should wait for
    /// it. After the first round no rule waits, because the node may refuse.
    pub(super) fn read_first(&mut self, item: Item) -> bool {
        let must_wait = self.is_first_round() && self.subnet.block(item).is_none();
        if must_wait {
            self.read(item);
        }
        must_wait
    }

    /// Queues a Set, unless the attribute has this value already or differs only in fields that the
    /// port ignores.
    pub(super) fn ensure<A: SmpAttribute>(&mut self, item: Item, attribute: &A) {
        let mut wanted = [0; _];
        wanted[..size_of::<A>()].copy_from_slice(attribute.as_ref());
        let is_done = |current: Block| {
            current == wanted || self.ignored.excuses(self.subnet, item, &current, &wanted)
        };
        if !self.subnet.block(item).is_some_and(is_done) {
            self.write(item, SetValue::Bytes(Box::new(wanted)));
        }
    }

    fn write(&mut self, item: Item, value: SetValue) {
        self.writes.push(PendingSet {
            item,
            earlier_state: self.subnet[item.place].state(),
            value,
        });
    }

    /// [`ensure`](Self::ensure) for a port's PortInfo, as `change` leaves the one that was last
    /// read.
    pub(super) fn ensure_port_info(&mut self, place: Place, change: impl FnOnce(&mut PortInfo)) {
        if let Some([_, wanted]) = self.port_change(place, change) {
            self.ensure(place.item(Register::PortInfo), &wanted);
        }
    }

    /// [`ensure_port_info`](Self::ensure_port_info) for several ports of one switch. One port goes
    /// first, and the others are not sent a change that it ignored. Otherwise a new master would
    /// try that change on every port of the subnet.
    pub(super) fn ensure_port_info_on_switch(
        &mut self,
        places: impl Iterator<Item = Place>,
        change: impl Fn(Place, &mut PortInfo),
    ) {
        let mut ignored_changes = Vec::new();
        for place in places {
            let Some([current, wanted]) = self.port_change(place, |info| change(place, info))
            else {
                continue;
            };
            let (item, was, will_be) =
                (place.item(Register::PortInfo), current.as_bytes(), wanted.as_bytes());
            let flips: Block = std::array::from_fn(|at| was[at] ^ will_be[at]);
            if self.ignored.excuses(self.subnet, item, was, will_be) {
                ignored_changes.push(flips);
            } else if !ignored_changes.contains(&flips) {
                self.ensure(item, &wanted);
                if self.is_first_round() {
                    return;
                }
            }
        }
    }

    /// A port's PortInfo before and after `change`, if they differ.
    fn port_change(
        &self,
        place: Place,
        change: impl FnOnce(&mut PortInfo),
    ) -> Option<[PortInfo; 2]> {
        let current = *self.subnet[place].info()?;
        let mut wanted = current;
        change(&mut wanted);
        (wanted != current).then_some([current, wanted])
    }

    /// Queues a Set for each of the first `blocks` LFT blocks of a switch that differs from a row
    /// of `routes`.
    pub(super) fn ensure_lft_blocks(
        &mut self,
        switch: Place,
        routes: &Arc<Routes>,
        row: usize,
        blocks: u16,
    ) {
        let current = self.subnet[switch.device].forwarding_blocks();
        let wanted = routes.tables().row(row).as_chunks::<BLOCK>().0;
        for (block, wanted) in (0..blocks).zip(wanted) {
            if current.get(usize::from(block)).and_then(Option::as_ref) != Some(wanted) {
                let value = SetValue::Forwarding { routes: Arc::clone(routes), row };
                self.write(switch.item(Register::Forwarding { block }), value);
            }
        }
    }
}
