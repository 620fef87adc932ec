//! Makes fabrics of well-known shapes, whole or damaged.

mod blueprint;
mod meshes;
mod shape;
mod sites;
mod slim_fly;
mod trees;

use fastrand::Rng;
use ibfab_wire::{LinkRate, LinkSpeed, LinkWidth};

pub(crate) use self::blueprint::{Blueprint, numbered, shuffle};
pub use self::shape::Shape;
pub use self::sites::{Director, Pod};
pub use self::trees::Tier;
pub(crate) use self::trees::add_tiers;
use crate::{BuildError, Fabric};

/// Why a fabric could not be generated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GenerateError {
    /// The sizes do not make the shape.
    #[error("{rule}")]
    #[non_exhaustive]
    Invalid {
        /// The rule that they break.
        rule: &'static str,
    },
    /// The fabric would be past one of the [`limits`](crate::limits), or a switch past 254 ports.
    #[error("the fabric would have more than {limit} {unit}, which is the limit")]
    #[non_exhaustive]
    TooLarge {
        /// The limit.
        limit: usize,
        /// What it counts.
        unit: &'static str,
    },
    /// Cutting so many cables would split the fabric.
    #[error("cutting {wanted} cables would split the fabric: at most {possible} can go")]
    #[non_exhaustive]
    TooManyCuts {
        /// How many were to be cut.
        wanted: usize,
        /// How many can be.
        possible: usize,
    },
    /// The shape's nodes and cables are not a fabric.
    #[error(transparent)]
    Build(#[from] BuildError),
}

/// Makes a fabric of some [`Shape`]. Equal settings give equal fabrics.
///
/// Hosts are named in cabling order, and no port has a LID.
///
/// ```
/// use ibfab_topo::{Generator, Shape};
///
/// let fabric = Generator::new(Shape::KAry { radix: 8 }).with_cut(0.05).with_seed(7).generate()?;
/// assert_eq!((fabric.host_ports().count(), fabric.switch_count()), (128, 80));
/// # Ok::<(), ibfab_topo::GenerateError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Generator {
    shape: Shape,
    cut: f64,
    strays: usize,
    seed: u64,
    rate: LinkRate,
    shuffle_ports: bool,
    shuffle_guids: bool,
}

impl Generator {
    /// A generator of the whole shape at 4xHDR, with ports and GUIDs in order, and seed 1.
    pub fn new(shape: Shape) -> Self {
        let rate = LinkRate::new(LinkWidth::X4, LinkSpeed::Hdr);
        Self {
            shape,
            cut: 0.0,
            strays: 0,
            seed: 1,
            rate,
            shuffle_ports: false,
            shuffle_guids: false,
        }
    }

    /// Leaves out this share, from 0 to 1, of the cables between switches, but never one whose
    /// loss would split the fabric. The other cables keep their ports.
    pub fn with_cut(self, share: f64) -> Self {
        Self { cut: share, ..self }
    }

    /// Plugs one end of so many cables between switches into some other switch, but never one
    /// whose loss would split the fabric.
    pub fn with_strays(self, strays: usize) -> Self {
        Self { strays, ..self }
    }

    /// Sets the seed of every random choice.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the rate of every link.
    pub fn with_rate(self, rate: LinkRate) -> Self {
        Self { rate, ..self }
    }

    /// Plugs each switch's cables into its ports in a random order.
    pub fn with_shuffled_ports(self, shuffle_ports: bool) -> Self {
        Self { shuffle_ports, ..self }
    }

    /// Deals out GUIDs in a random order, as on delivered hardware.
    pub fn with_shuffled_guids(self, shuffle_guids: bool) -> Self {
        Self { shuffle_guids, ..self }
    }

    /// Makes the fabric.
    ///
    /// # Errors
    /// If the sizes do not make the shape or are too large, or the cuts would split the fabric.
    pub fn generate(&self) -> Result<Fabric, GenerateError> {
        require((0.0..=1.0).contains(&self.cut), "the share of cables to cut must be from 0 to 1")?;
        // One stream for each choice, so that changing one option leaves the others' results alone.
        let mut seeds = Rng::with_seed(self.seed);
        let [mut for_shape, mut for_cuts, for_ports, for_guids, mut for_strays] =
            [(); 5].map(|()| seeds.fork());

        let mut blueprint = Blueprint::new(self.rate, self.rate);
        self.shape.draw(&mut blueprint, &mut for_shape)?;
        blueprint.cut(self.cut, &mut for_cuts)?;
        blueprint.misplug(self.strays, &mut for_strays)?;
        let (ports, guids) = (self.shuffle_ports, self.shuffle_guids);
        Ok(blueprint.build(ports.then_some(for_ports), guids.then_some(for_guids))?)
    }
}

pub(crate) fn require(holds: bool, rule: &'static str) -> Result<(), GenerateError> {
    if holds { Ok(()) } else { Err(GenerateError::Invalid { rule }) }
}
