//! Reads the P_Key tables of a live subnet, and looks keys up in them.

use ibfab_wire::PKey;
use ibfab_wire::smp::PKeyTable;

use crate::{Item, Place, Register, Scanner, Subnet};

impl Scanner {
    /// Reads the P_Key tables of these ports.
    pub fn read_p_key_tables(&mut self, ports: impl IntoIterator<Item = Place>) {
        for place in ports {
            self.subnet().p_key_blocks(place).for_each(|item| self.read(item));
        }
    }
}

impl Subnet {
    /// The valid entries of a port's P_Key table, if it has one and all of it has been read.
    #[doc(alias("P_Key", "P_KeyTable"))]
    pub fn p_keys(&self, place: Place) -> Option<Vec<PKey>> {
        let mut keys = Vec::new();
        for item in self.p_key_blocks(place) {
            keys.extend(self.attribute::<PKeyTable>(item)?.p_keys());
        }
        keys.truncate(self.p_key_capacity(place).into());
        (!keys.is_empty()).then(|| keys.into_iter().filter(|key| key.is_valid()).collect())
    }

    /// Whether a port of a switch drops the packets whose P_Key it lacks, in either direction.
    pub fn enforces_partitions(&self, place: Place) -> bool {
        let enforces =
            self[place].info().is_some_and(|it| it.enforces_inbound() || it.enforces_outbound());
        enforces && self.end_port(place) != place
    }

    /// How many entries the P_Key table of a port has: PartitionCap for an end port, and
    /// PartitionEnforcementCap for the external port of a switch.
    pub fn p_key_capacity(&self, place: Place) -> u16 {
        let device = &self[place.device];
        match self.end_port(place) == place {
            true => device.info().partition_cap(),
            false => device.switch_info().map_or(0, |it| it.partition_enforcement_cap()),
        }
    }

    /// The blocks of a port's P_Key table, whether or not they have been read.
    pub fn p_key_blocks(&self, place: Place) -> impl Iterator<Item = Item> + use<> {
        let count = usize::from(self.p_key_capacity(place)).div_ceil(PKeyTable::ENTRIES);
        (0..=u16::MAX).take(count).map(move |block| place.item(Register::PKeys { block }))
    }
}
