//! Sizes a fat tree for a number of hosts.

mod bisection;
mod plan;
mod rails;
mod search;

use ibfab_wire::{LinkRate, LinkSpeed, LinkWidth, Lmc};

pub use self::plan::{Caveat, Loss, Plan};
use self::rails::{RailLayout, Servers};
use crate::limits::MAX_NODES;

/// The tallest tree that is planned. Three tiers of today's switches outgrow a subnet's LIDs.
const MAX_TIERS: usize = 3;

/// What a fabric must offer, from which [`plans`](Self::plans) follow.
///
/// ```
/// use ibfab_topo::Design;
///
/// let plans = Design::new(40).with_hosts(128).plans()?;
/// assert_eq!(plans[0].switches_by_tier(), [7, 4]);
///
/// let whole = &Design::new(16).plans()?[0];
/// assert_eq!((whole.hosts(), whole.switches()), (1024, 320));
///
/// let cluster = &Design::new(64).with_servers(128, 8).with_storage(12, 2).plans()?[0];
/// assert_eq!((cluster.groups(), cluster.switches_by_tier()), (4, vec![34, 32]));
/// # Ok::<(), ibfab_topo::DesignError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Design {
    radix: usize,
    hosts: Option<usize>,
    servers: Option<Servers>,
    storage: Servers,
    tiers: Option<usize>,
    oversubscription: f64,
    host_rate: LinkRate,
    uplink_rate: Option<LinkRate>,
    lmc: Lmc,
}

/// Why no tree meets a [`Design`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DesignError {
    /// A number is out of range.
    #[error("{rule}")]
    #[non_exhaustive]
    Invalid {
        /// The rule that it breaks.
        rule: &'static str,
    },
    /// The switches are too small.
    #[error(
        "a {tiers}-tier tree of these switches holds at most {most} hosts, not {hosts}: \
         it needs more ports, more oversubscription or faster uplinks"
    )]
    #[non_exhaustive]
    TooManyHosts {
        /// How many were asked for.
        hosts: usize,
        /// The height of the tallest tree that was tried.
        tiers: usize,
        /// How many that tree holds.
        most: usize,
    },
    /// The switches cannot join all the leaves of a rail-optimised tree.
    #[error(
        "the servers need {leaves} leaves, which a {tiers}-tier tree of these switches cannot join: \
         it needs more tiers, more ports or more oversubscription"
    )]
    #[non_exhaustive]
    TooManyLeaves {
        /// How many the servers need.
        leaves: usize,
        /// The height of the tallest tree that was tried.
        tiers: usize,
    },
    /// The tree is too tall: some leaf would have no host.
    #[error("{hosts} hosts are too few for {tiers} tiers")]
    #[non_exhaustive]
    TooFewHosts {
        /// How many were asked for.
        hosts: usize,
        /// The height that was asked for.
        tiers: usize,
    },
}

impl Design {
    /// The whole three-tier tree of switches with `radix` ports, at 4xHDR and not oversubscribed.
    pub fn new(radix: usize) -> Self {
        Self {
            radix,
            hosts: None,
            servers: None,
            storage: Servers::default(),
            tiers: None,
            oversubscription: 1.0,
            host_rate: LinkRate::new(LinkWidth::X4, LinkSpeed::Hdr),
            uplink_rate: None,
            lmc: Lmc::ZERO,
        }
    }

    /// Plans for this many host ports, rather than for as many as fit.
    pub fn with_hosts(self, hosts: usize) -> Self {
        Self { hosts: Some(hosts), servers: None, ..self }
    }

    /// Plans a rail-optimised tree in place of a number of hosts. Each server has an adapter on
    /// each of `rails` leaves, which it shares with the other servers of its group.
    pub fn with_servers(self, servers: usize, rails: usize) -> Self {
        Self { servers: Some(Servers { count: servers, adapters: rails }), hosts: None, ..self }
    }

    /// Adds storage servers to a [rail-optimised](Self::with_servers) tree, on leaves of their own.
    /// Each of a server's `adapters` is on another leaf.
    pub fn with_storage(self, servers: usize, adapters: usize) -> Self {
        Self { storage: Servers { count: servers, adapters }, ..self }
    }

    /// Considers only trees of this height, from 1 to 3.
    pub fn with_tiers(self, tiers: usize) -> Self {
        Self { tiers: Some(tiers), ..self }
    }

    /// Lets a leaf's hosts have up to this many times the bandwidth of its uplinks. The tiers
    /// above the leaves are never oversubscribed.
    pub fn with_oversubscription(self, oversubscription: f64) -> Self {
        Self { oversubscription, ..self }
    }

    /// Sets the rate of the hosts' links.
    pub fn with_host_rate(self, host_rate: LinkRate) -> Self {
        Self { host_rate, ..self }
    }

    /// Sets the rate of the links between switches, which is otherwise that of the hosts.
    pub fn with_uplink_rate(self, uplink_rate: LinkRate) -> Self {
        Self { uplink_rate: Some(uplink_rate), ..self }
    }

    /// Sets the LMC for which LIDs are counted.
    pub fn with_lmc(self, lmc: Lmc) -> Self {
        Self { lmc, ..self }
    }

    /// The plans worth weighing. There is at least one, and the first is the one to recommend:
    /// the lowest tree with the fewest switches that survives the loss of a spine, if any does.
    ///
    /// # Errors
    /// If a number is out of range, or the hosts do not fit.
    pub fn plans(&self) -> Result<Vec<Plan>, DesignError> {
        self.validate()?;
        let tallest = self.tiers.unwrap_or(MAX_TIERS);
        let most = self.most_hosts(tallest);
        if let Some(servers) = self.servers {
            return self.rail_plans(servers, tallest);
        }
        let hosts = self.hosts.unwrap_or(most.max(1));
        if hosts > most {
            return Err(DesignError::TooManyHosts { hosts, tiers: tallest, most });
        }
        let plans = search::shortlist(self, |tiers| search::candidates(self, hosts, tiers));
        plans.ok_or(DesignError::TooFewHosts { hosts, tiers: tallest })
    }

    fn rail_plans(&self, servers: Servers, tallest: usize) -> Result<Vec<Plan>, DesignError> {
        let layout = RailLayout::new(self, servers);
        let plans =
            layout.and_then(|it| search::shortlist(self, |tiers| it.candidates(self, tiers)));
        let leaves = layout.map_or(servers.ports() + self.storage.ports(), |it| it.leaves());
        plans.ok_or(DesignError::TooManyLeaves { leaves, tiers: tallest })
    }

    fn validate(&self) -> Result<(), DesignError> {
        let fits = |it: Servers, fewest| {
            (1..=MAX_NODES).contains(&it.count) && (fewest..=32).contains(&it.adapters)
        };
        let rules = [
            (
                self.servers.is_none_or(|it| fits(it, 2)),
                "a cluster has 1 to 500000 servers of 2 to 32 rails",
            ),
            (
                self.storage.count == 0 || self.servers.is_some(),
                "storage goes with servers and rails",
            ),
            (
                self.storage.count == 0 || fits(self.storage, 1),
                "storage is up to 500000 servers of 1 to 32 adapters",
            ),
            ((2..=254).contains(&self.radix), "a switch has 2 to 254 ports"),
            (self.hosts != Some(0), "there must be at least one host"),
            (self.tiers.is_none_or(|it| (1..=MAX_TIERS).contains(&it)), "a tree has 1 to 3 tiers"),
            ((0.01..=1000.0).contains(&self.oversubscription), "oversubscription is 0.01 to 1000"),
        ];
        let broken = rules.into_iter().find(|(holds, _)| !holds);
        broken.map_or(Ok(()), |(_, rule)| Err(DesignError::Invalid { rule }))
    }

    fn most_hosts_per_leaf(&self) -> usize {
        let fits = |&hosts: &usize| hosts + self.uplinks_needed(hosts) <= self.radix;
        (1..self.radix).take_while(fits).count()
    }

    fn most_hosts(&self, tiers: usize) -> usize {
        let per_leaf = self.most_hosts_per_leaf();
        match tiers {
            1 => self.radix,
            2 => self.radix * per_leaf,
            _ => self.radix * (self.radix / 2) * per_leaf,
        }
    }

    /// The fewest uplinks that a leaf with so many hosts may have.
    #[expect(clippy::cast_possible_truncation, reason = "the value is whole and small")]
    fn uplinks_needed(&self, hosts: usize) -> usize {
        let exact = self.oversubscription_of(hosts, 1) / self.oversubscription;
        // A ratio such as 5:3 is not exact in binary, and must not cost an uplink.
        (exact - 1e-9).ceil() as usize
    }

    fn oversubscription_of(&self, hosts: usize, uplinks: usize) -> f64 {
        (hosts as u64 * self.host_mbps()) as f64 / (uplinks as u64 * self.uplink_mbps()) as f64
    }

    fn switch_rate(&self) -> LinkRate {
        self.uplink_rate.unwrap_or(self.host_rate)
    }

    fn host_mbps(&self) -> u64 {
        self.host_rate.data_mbps().into()
    }

    fn uplink_mbps(&self) -> u64 {
        self.switch_rate().data_mbps().into()
    }
}
