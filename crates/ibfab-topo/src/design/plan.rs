//! One fat tree that meets a design, with its switch count, cable count and bandwidth.

use std::fmt::{self, Display};

use ibfab_wire::{Lid, LinkRate};

use super::Design;
use super::bisection::Leaves;
use super::rails::RailLayout;
use crate::generate::{Blueprint, add_tiers};
use crate::{Fabric, GenerateError, Tier};

/// A tree that meets a [`Design`]. Hosts are spread evenly over its leaves, and servers over its groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub(super) design: Design,
    pub(super) hosts: usize,
    pub(super) tiers: Vec<Tier>,
    pub(super) rails: Option<RailLayout>,
}

/// What a failure costs the leaves that it touches.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Loss {
    /// How many leaves lose uplinks.
    pub leaves: usize,
    /// The share of its uplinks that each of them loses.
    pub share: f64,
    /// The oversubscription of the fullest of them afterwards, or `None` if they are cut off.
    pub oversubscription: Option<f64>,
}

/// Something to know before choosing a [`Plan`]. It displays as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caveat {
    /// Some leaves reach the others through one spine alone.
    SingleSpine,
    /// An uplink is slower than a host, so one flow cannot run at the host's rate between leaves.
    #[non_exhaustive]
    SlowUplinks {
        /// The rate of a host's link.
        host: LinkRate,
        /// The rate of an uplink.
        uplink: LinkRate,
    },
    /// The ports need more LIDs than one subnet has.
    #[non_exhaustive]
    TooManyLids {
        /// How many they need.
        needed: usize,
    },
}

impl Plan {
    /// How many host ports there are.
    pub fn hosts(&self) -> usize {
        self.hosts
    }

    /// The hosts on the fullest leaf. The others have as many or one fewer, storage apart.
    pub fn hosts_per_leaf(&self) -> usize {
        self.rails.map_or(self.hosts.div_ceil(self.leaves()), |it| it.hosts_per_leaf())
    }

    /// How many rails there are, or 0 if the tree is not rail-optimised.
    pub fn rails(&self) -> usize {
        self.rails.map_or(0, |it| it.compute.adapters)
    }

    /// How many groups of servers have a leaf on each rail.
    pub fn groups(&self) -> usize {
        self.rails.map_or(0, |it| it.groups)
    }

    /// How many of the leaves are for storage.
    pub fn storage_leaves(&self) -> usize {
        self.rails.map_or(0, |it| it.leaves() - it.rail_leaves())
    }

    /// The cables from each leaf to spines.
    pub fn uplinks_per_leaf(&self) -> usize {
        self.tiers.first().map_or(0, Tier::uplinks)
    }

    /// How each tier above the leaves is cabled, lowest first.
    pub fn upper_tiers(&self) -> &[Tier] {
        &self.tiers
    }

    /// How many switches each tier has, leaves first.
    pub fn switches_by_tier(&self) -> Vec<usize> {
        let mut counts = vec![self.leaves()];
        for (below, tier) in self.tiers.iter().enumerate() {
            counts.push(counts[below].div_ceil(tier.children) * tier.parents);
        }
        counts
    }

    /// How many switches there are in all.
    pub fn switches(&self) -> usize {
        self.switches_by_tier().iter().sum()
    }

    /// How many cables join switches. Each host has one more.
    pub fn switch_cables(&self) -> usize {
        self.switches_by_tier()
            .iter()
            .zip(&self.tiers)
            .map(|(below, up)| below * up.uplinks())
            .sum()
    }

    /// How many ports of switches have no cable.
    pub fn spare_ports(&self) -> usize {
        self.switches() * self.design.radix - self.hosts - 2 * self.switch_cables()
    }

    /// The bandwidth of the fullest leaf's hosts over that of its uplinks. One switch has 1.
    pub fn oversubscription(&self) -> f64 {
        self.oversubscription_with(self.uplinks_per_leaf()).unwrap_or(1.0)
    }

    /// The data rate that any half of the hosts can send to the other half, one way, in Mb/s.
    /// It is what the cables allow: routing may reach less. Storage does not count.
    pub fn bisection_mbps(&self) -> u64 {
        let of_rails = self.rails.map(|it| (it.rail_leaves(), it.compute.ports()));
        let (count, hosts) = of_rails.unwrap_or((self.leaves(), self.hosts));
        let host_mbps = self.design.host_mbps();
        let uplinks_mbps = self.uplinks_per_leaf() as u64 * self.design.uplink_mbps();
        Leaves { count, hosts, host_mbps, uplinks_mbps }.bisection_mbps()
    }

    /// How many shortest paths join two leaves that are furthest apart, counting parallel cables.
    /// One switch has none.
    pub fn paths_between_leaves(&self) -> usize {
        let choices = self.tiers.iter().map(|tier| tier.uplinks() * tier.cables_per_pair);
        choices.reduce(|below, above| below * above).unwrap_or(0)
    }

    /// How many LIDs the ports need at the design's LMC.
    pub fn lids(&self) -> usize {
        self.hosts * usize::from(self.design.lmc.count()) + self.switches()
    }

    /// What losing one spine costs, if there are spines.
    pub fn spine_loss(&self) -> Option<Loss> {
        self.tiers.first().map(|spines| self.loss(spines.children, spines.cables_per_pair))
    }

    /// What losing one cable between a leaf and a spine costs, if there are spines.
    pub fn cable_loss(&self) -> Option<Loss> {
        self.tiers.first().map(|_| self.loss(1, 1))
    }

    /// What speaks against the plan.
    pub fn caveats(&self) -> Vec<Caveat> {
        let (host, uplink) = (self.design.host_rate, self.design.switch_rate());
        let are_slow = !self.tiers.is_empty() && uplink.data_mbps() < host.data_mbps();
        // The block of LIDs that holds LID 0 is of no use to a host.
        let blocks = (Lid::MAX_UNICAST.index() + 1) / usize::from(self.design.lmc.count()) - 1;
        let lids_run_out = self.lids() > Lid::MAX_UNICAST.index() || self.hosts > blocks;
        let caveats = [
            self.has_single_spine().then_some(Caveat::SingleSpine),
            are_slow.then_some(Caveat::SlowUplinks { host, uplink }),
            lids_run_out.then_some(Caveat::TooManyLids { needed: self.lids() }),
        ];
        caveats.into_iter().flatten().collect()
    }

    /// The planned fabric. Hosts take a leaf's lowest ports and uplinks its highest.
    ///
    /// # Errors
    /// If it is past the [`limits`](crate::limits).
    pub fn fabric(&self) -> Result<Fabric, GenerateError> {
        let radix = self.design.radix;
        let mut blueprint = Blueprint::new(self.design.host_rate, self.design.switch_rate());
        if let Some(rails) = self.rails {
            rails.draw(&mut blueprint, radix - self.uplinks_per_leaf(), &self.tiers)?;
            return Ok(blueprint.build(None, None)?);
        }
        let leaves = blueprint.add_switches("leaf", self.leaves())?;
        for (index, leaf) in leaves.clone().enumerate() {
            blueprint.add_hosts(leaf..leaf + 1, (self.hosts - index).div_ceil(leaves.len()))?;
            blueprint.skip_ports(leaf, radix - self.uplinks_per_leaf())?;
        }
        add_tiers(&mut blueprint, leaves, &self.tiers)?;
        Ok(blueprint.build(None, None)?)
    }

    pub(super) fn has_single_spine(&self) -> bool {
        self.tiers.first().is_some_and(|spines| spines.parents == 1)
    }

    fn leaves(&self) -> usize {
        self.rails.map_or(self.tiers.iter().map(|tier| tier.children).product(), |it| it.leaves())
    }

    fn loss(&self, leaves: usize, uplinks: usize) -> Loss {
        let share = uplinks as f64 / self.uplinks_per_leaf() as f64;
        Loss {
            leaves,
            share,
            oversubscription: self.oversubscription_with(self.uplinks_per_leaf() - uplinks),
        }
    }

    fn oversubscription_with(&self, uplinks: usize) -> Option<f64> {
        (uplinks > 0).then(|| self.design.oversubscription_of(self.hosts_per_leaf(), uplinks))
    }
}

impl Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SingleSpine => f.write_str("each leaf has one spine, whose loss cuts it off"),
            Self::SlowUplinks { host, uplink } => write!(
                f,
                "uplinks are {uplink}, so no flow between leaves can run at a host's {host}"
            ),
            Self::TooManyLids { needed } => write!(
                f,
                "{needed} LIDs do not fit the {} of one subnet: lower the LMC or split the fabric",
                Lid::MAX_UNICAST
            ),
        }
    }
}
