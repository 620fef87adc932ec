//! Seeded damage to any fabric.

use std::fmt;
use std::str::FromStr;

use fastrand::Rng;
use ibfab_wire::{LinkRate, LinkWidth, ParseError};

use crate::generate::{require, shuffle};
use crate::{Cable, Fabric, GenerateError, Islands, Node};

/// A kind of damage, with the share from 0 to 1 of the parts that it strikes.
///
/// It is written `cables:0.02`, `switches:0.1` or `slow:0.05`.
///
/// ```
/// use ibfab_topo::{Damage, Generator, Shape};
///
/// let whole = Generator::new(Shape::KAry { radix: 8 }).generate()?;
/// let damaged = Damage::Switches(0.125).apply(&whole, 7)?;
/// assert_eq!((whole.switch_count(), damaged.switch_count()), (80, 74));
/// # Ok::<(), ibfab_topo::GenerateError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Damage {
    /// Cables between switches are missing.
    Cables(f64),
    /// Switches that have no hosts are missing.
    Switches(f64),
    /// Cables between switches run at 1x, on one physical lane. One of unknown rate stays as it is.
    Slow(f64),
}

impl Damage {
    /// The word for the kind: `cables`, `switches` or `slow`.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Cables(_) => "cables",
            Self::Switches(_) => "switches",
            Self::Slow(_) => "slow",
        }
    }

    /// The share of the parts that it strikes.
    pub fn share(self) -> f64 {
        let (Self::Cables(share) | Self::Switches(share) | Self::Slow(share)) = self;
        share
    }

    /// The fabric with this damage, which never splits it. Ports keep their LIDs. With one seed, a
    /// greater share strikes all that a smaller one does.
    ///
    /// # Errors
    /// If the share is not from 0 to 1, or the fabric cannot spare so much.
    pub fn apply(self, fabric: &Fabric, seed: u64) -> Result<Fabric, GenerateError> {
        require((0.0..=1.0).contains(&self.share()), "the share to damage must be from 0 to 1")?;
        let mut rng = Rng::with_seed(seed);
        let mut cables: Vec<_> = fabric.cables().filter(|cable| cable.joins_switches()).collect();
        shuffle(&mut cables, &mut rng);
        let wanted = self.of(cables.len());
        let mut builder = fabric.to_builder();
        match self {
            Self::Cables(_) => {
                let mut islands = Islands::new(fabric.switch_count());
                cables.retain(|&cable| !islands.join(cable));
                if cables.len() < wanted {
                    return Err(GenerateError::TooManyCuts { wanted, possible: cables.len() });
                }
                for cable in cables.iter().rev().take(wanted) {
                    builder.disconnect(cable.ends()[0].key())?;
                }
            }
            Self::Switches(_) => {
                for switch in self.spare_switches(fabric, &cables, &mut rng)? {
                    builder.remove_node(switch.key());
                }
            }
            Self::Slow(_) => {
                for cable in &cables[..wanted] {
                    let rate = cable.rate().map(|rate| LinkRate::new(LinkWidth::X1, rate.speed));
                    builder.set_rate(cable.ends()[0].key(), rate)?;
                }
            }
        }
        Ok(builder.build()?)
    }

    #[expect(clippy::cast_possible_truncation, reason = "a share of a count fits the count")]
    fn of(self, count: usize) -> usize {
        (self.share() * count as f64).round() as usize
    }

    fn spare_switches<'a>(
        self,
        fabric: &'a Fabric,
        cables: &[Cable<'_>],
        rng: &mut Rng,
    ) -> Result<Vec<Node<'a>>, GenerateError> {
        let mut candidates: Vec<_> = fabric.switches().collect();
        candidates.retain(|switch| !switch.has_hosts());
        let rule = "every switch has hosts, so none can go: damage cables instead";
        require(self.share() == 0.0 || !candidates.is_empty(), rule)?;
        shuffle(&mut candidates, rng);

        let pieces = |is_gone: &[bool]| {
            let mut islands = Islands::new(is_gone.len());
            let left = cables.iter().filter(|it| ends(**it).iter().all(|&end| !is_gone[end]));
            let joins = left.filter(|&&cable| islands.join(cable)).count();
            is_gone.iter().filter(|&&is_gone| !is_gone).count() - joins
        };
        let mut is_gone = vec![false; fabric.switch_count()];
        let (wanted, at_first) = (self.of(candidates.len()), pieces(&is_gone));
        let can_go = |switch: &Node<'_>| {
            is_gone[switch.id().index()] = true;
            let can_go = pieces(&is_gone) <= at_first;
            is_gone[switch.id().index()] = can_go;
            can_go
        };
        let gone: Vec<_> = candidates.into_iter().filter(can_go).take(wanted).collect();
        require(gone.len() == wanted, "losing so many switches would split the fabric")?;
        Ok(gone)
    }
}

fn ends(cable: Cable<'_>) -> [usize; 2] {
    cable.ends().map(|end| end.node().id().index())
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind(), self.share())
    }
}

impl FromStr for Damage {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parse = || {
            let (kind, share) = text.split_once(':')?;
            let share = share.trim().parse().ok().filter(|it| (0.0..=1.0).contains(it))?;
            let all = [Self::Cables(share), Self::Switches(share), Self::Slow(share)];
            all.into_iter().find(|damage| damage.kind().eq_ignore_ascii_case(kind.trim()))
        };
        let form = "cables, switches or slow, and a share from 0 to 1, as in cables:0.02";
        parse().ok_or(ParseError::expected(form))
    }
}
