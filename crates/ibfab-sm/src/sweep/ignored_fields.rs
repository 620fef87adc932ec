//! The fields for which a device accepts a Set and then keeps its old value. They are remembered,
//! so that every sweep does not send the same Set again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ibfab_scan::{Block, Item, Register, Subnet};
use ibfab_topo::PortLabel;
use ibfab_wire::smp::{ExtendedPortInfo, PortInfo, PortState, SwitchInfo};
use ibfab_wire::{Field, Layout, Lid};

use crate::Warning;

/// Remembers, for each attribute, the bits that would not change, until its port restarts.
#[derive(Debug, Default)]
pub(super) struct IgnoredFields {
    /// The port's epoch, and the bits.
    bits: HashMap<Item, (u64, Block)>,
    /// What has yet to be reported: how many ports ignored these bits, and the first of them.
    news: BTreeMap<(Register, Block), (usize, PortLabel)>,
    reported: BTreeSet<String>,
}

impl IgnoredFields {
    /// Whether `current` differs from `wanted` only in bits that the port ignores.
    pub(super) fn excuses(
        &self,
        subnet: &Subnet,
        item: Item,
        current: &Block,
        wanted: &Block,
    ) -> bool {
        self.bits_of(subnet, item).is_some_and(|ignored| {
            (0..ignored.len()).all(|at| (current[at] ^ wanted[at]) & !ignored[at] == 0)
        })
    }

    fn bits_of(&self, subnet: &Subnet, item: Item) -> Option<&Block> {
        let (epoch, bits) = self.bits.get(&item)?;
        (*epoch == subnet[item.place].epoch()).then_some(bits)
    }

    /// Compares a node's `answer` with what was wanted. The cached subnet still holds the earlier
    /// value.
    pub(super) fn learn(&mut self, subnet: &Subnet, item: Item, wanted: &Block, answer: &Block) {
        if wanted == answer {
            return;
        }
        let earlier = subnet.block(item);
        let asked = |at: usize| earlier.map_or(0xff, |earlier| earlier[at] ^ wanted[at]);
        let mut bits = std::array::from_fn(|at| asked(at) & (wanted[at] ^ answer[at]));
        keep_settings(item.register, &mut bits);
        let known = self.bits_of(subnet, item).copied().unwrap_or([0; _]);
        let all: Block = std::array::from_fn(|at| bits[at] | known[at]);
        if all != known {
            self.bits.insert(item, (subnet[item.place].epoch(), all));
            let first = || (0, subnet.name(item.place));
            self.news.entry((item.register, bits)).or_insert_with(first).0 += 1;
        }
    }

    /// One warning for each field that has never been reported.
    pub(super) fn warnings(&mut self) -> Vec<Warning> {
        let mut by_field = BTreeMap::<String, (usize, PortLabel)>::new();
        for ((register, bits), (ports, example)) in std::mem::take(&mut self.news) {
            for field in names(register, &bits) {
                by_field.entry(field).or_insert_with(|| (0, example.clone())).0 += ports;
            }
        }
        let unreported =
            by_field.into_iter().filter(|(field, _)| self.reported.insert(field.clone()));
        unreported
            .map(|(field, (ports, example))| Warning::Ignored { field, ports, example })
            .collect()
    }
}

/// Clears the bits that must never count as ignored: port states, requests such as
/// ClientReregister, and all of the LFT, the MFT and the P_Key tables.
fn keep_settings(register: Register, bits: &mut Block) {
    match register {
        Register::PortInfo => {
            let mut info = PortInfo::from_bytes(*bits);
            *bits = *info.set_state(PortState::NoChange).set_client_reregister(false).as_bytes();
        }
        Register::SwitchInfo => {
            if let Ok(info) = SwitchInfo::view_mut(bits) {
                info.set_port_state_change(false).set_linear_fdb_top(Lid::UNASSIGNED);
            }
        }
        Register::VendorPortInfo => {
            *bits = *ExtendedPortInfo::from_bytes(*bits).set_state_change_enable(0).as_bytes();
        }
        Register::Forwarding { .. } | Register::Multicast { .. } | Register::PKeys { .. } => {
            bits.fill(0);
        }
        _ => {}
    }
}

/// The fields of an attribute, if it has named ones.
pub(super) fn fields_of(register: Register) -> impl Iterator<Item = Field> {
    Field::flatten(match register {
        Register::PortInfo => PortInfo::FIELDS,
        Register::SwitchInfo => SwitchInfo::FIELDS,
        _ => &[],
    })
}

fn names(register: Register, bits: &Block) -> Vec<String> {
    let fields = fields_of(register).filter(|field| field.differs(bits, &[0; 64]));
    let names: Vec<_> = fields.map(|field| format!("{register}.{}", field.name())).collect();
    if names.is_empty() { vec![format!("part of {register}")] } else { names }
}
