//! The work order: which cables to move, add and remove so that a fabric matches its plan.

use std::collections::{HashMap, HashSet};
use std::fmt;

use ibfab_text::Quoted;
use ibfab_wire::{Escaped, LinkRate};

use super::{Change, Comparison};
use crate::{Node, Port};

/// A port that a [`Step`] is about. It displays with the name that is most likely on its label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Socket<'a> {
    /// The port in the plan, if it is there.
    pub planned: Option<Port<'a>>,
    /// The port in the fabric, if it is there.
    pub built: Option<Port<'a>>,
}

/// One step of a [work order](Comparison::work_order). It displays as an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step<'a> {
    /// Bring up a switch of the plan, with its cables.
    Install(Node<'a>),
    /// Take out a cable that the plan has no use for.
    Unplug([Socket<'a>; 2]),
    /// Move one plug. The port that it goes to is free by then.
    #[non_exhaustive]
    Move {
        /// Where the plug is.
        from: Socket<'a>,
        /// Where it belongs.
        to: Socket<'a>,
    },
    /// Exchange the plugs in two ports.
    Swap([Socket<'a>; 2]),
    /// Lay a cable, or find out why the one that is there has no link.
    Connect([Socket<'a>; 2]),
    /// Reseat or replace a cable whose link is slower than planned.
    #[non_exhaustive]
    Reseat {
        /// Its ends.
        ends: [Socket<'a>; 2],
        /// The rate that it should have.
        planned: LinkRate,
    },
    /// Give a node the name that it has in the plan.
    #[non_exhaustive]
    Rename {
        /// The node in the fabric.
        built: Node<'a>,
        /// The node in the plan.
        planned: Node<'a>,
    },
}

impl<'a> Step<'a> {
    /// A name for the kind of step that scripts may rely on, such as `move`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Install(_) => "install",
            Self::Unplug(_) => "unplug",
            Self::Move { .. } => "move",
            Self::Swap(_) => "swap",
            Self::Connect(_) => "connect",
            Self::Reseat { .. } => "reseat",
            Self::Rename { .. } => "rename",
        }
    }

    /// Its two ports, unless it is about a whole node. A move goes from the first to the second.
    pub fn sockets(&self) -> Option<[Socket<'a>; 2]> {
        match *self {
            Self::Unplug(ends) | Self::Swap(ends) | Self::Connect(ends) => Some(ends),
            Self::Reseat { ends, .. } => Some(ends),
            Self::Move { from, to } => Some([from, to]),
            Self::Install(_) | Self::Rename { .. } => None,
        }
    }

    /// A rough measure of the walking that it takes.
    fn effort(&self) -> usize {
        let (Self::Move { from: one, to: other } | Self::Swap([one, other])) = self else {
            return 5;
        };
        let (one, other) = (one.port().node(), other.port().node());
        match () {
            () if one == other => 0,
            () if one.host_name().is_some() && one.host_name() == other.host_name() => 1,
            () if one.is_switch() && other.is_switch() => 2,
            () => 3,
        }
    }
}

impl<'a> Socket<'a> {
    /// The port in the fabric, or else the one in the plan.
    pub fn port(&self) -> Port<'a> {
        self.built.or(self.planned).expect("a socket is in one of the two")
    }
}

impl<'a> Comparison<'a> {
    /// The steps that make the new fabric as the old one is, to be done in their order.
    ///
    /// No cable that is right is touched. A wrong one has only one of its plugs moved if that can
    /// correct it, at the end where the two ports are nearer to each other. What a fabric with
    /// [gaps](crate::Fabric::gaps) lacks may only be unseen, and gets no step.
    pub fn work_order(&self) -> Vec<Step<'a>> {
        let planned = self.pairing.old.ports().filter_map(|port| Some((self.port(port)?, port)));
        let rewiring = Rewiring { comparison: self, planned: planned.collect() };
        let changes = self.changes();
        let mut steps = Vec::from_iter(changes.iter().filter_map(|change| match *change {
            Change::NodeMissing(node) if node.is_switch() => Some(Step::Install(node)),
            _ => None,
        }));
        steps.extend(rewiring.steps());
        steps.extend(changes.iter().filter_map(|change| match *change {
            Change::RateChanged { old, new } if new.rate() < old.rate() => {
                let ends = new.ends().map(|end| rewiring.at_built(end));
                Some(Step::Reseat { ends, planned: old.rate()? })
            }
            Change::NodeRenamed { old, new } => Some(Step::Rename { built: new, planned: old }),
            _ => None,
        }));
        if !self.pairing.new.gaps().is_empty() {
            steps.retain(|step| !matches!(step, Step::Install(_) | Step::Connect(_)));
        }
        steps
    }
}

/// Each port lacks at most one planned cable and has at most one wrong one. So those cables form
/// chains and rings, in which the two kinds take turns.
struct Rewiring<'c, 'a> {
    comparison: &'c Comparison<'a>,
    /// For each built port, the planned one.
    planned: HashMap<Port<'a>, Port<'a>>,
}

impl<'a> Rewiring<'_, 'a> {
    fn at_built(&self, port: Port<'a>) -> Socket<'a> {
        Socket { planned: self.planned.get(&port).copied(), built: Some(port) }
    }

    fn at_planned(&self, port: Port<'a>) -> Socket<'a> {
        Socket { planned: Some(port), built: self.comparison.port(port) }
    }

    fn wanted(&self, socket: Socket<'a>) -> Option<Socket<'a>> {
        let far = socket.planned?.peer()?;
        let is_absent = |it: Port<'a>| {
            it.node().is_built_in()
                || (it.node().is_switch() && self.comparison.node(it.node()).is_none())
        };
        (!is_absent(far) && !is_absent(socket.planned?)).then(|| self.at_planned(far))
    }

    fn present(&self, socket: Socket<'a>) -> Option<Socket<'a>> {
        let far = socket.built?.peer()?;
        if far.cable()?.joins_switches() && !self.comparison.covers_switch_cables {
            return None;
        }
        (!far.node().is_built_in() && !socket.built?.node().is_built_in())
            .then(|| self.at_built(far))
    }

    fn steps(&self) -> Vec<Step<'a>> {
        let (old, new) = (self.comparison.pairing.old, self.comparison.pairing.new);
        let unplanned = new.ports().filter(|port| !self.planned.contains_key(port));
        let sockets =
            old.ports().map(|it| self.at_planned(it)).chain(unplanned.map(|it| self.at_built(it)));
        let wrong = sockets.filter(|&it| self.wanted(it) != self.present(it));
        let (ends, rest): (Vec<_>, Vec<_>) =
            wrong.partition(|&it| self.wanted(it).is_none() || self.present(it).is_none());

        let (mut steps, mut seen) = (Vec::new(), HashSet::new());
        for first in ends.into_iter().chain(rest) {
            let (mut walk, mut next) = (Vec::new(), Some(first));
            let mut by_plan = self.wanted(first).is_some();
            while let Some(socket) = next.filter(|&socket| seen.insert(socket)) {
                walk.push(socket);
                next = if by_plan { self.wanted(socket) } else { self.present(socket) };
                by_plan = !by_plan;
            }
            let mut back: Vec<_> = walk.iter().copied().rev().collect();
            let ways = match next {
                _ if walk.is_empty() => continue,
                None => [self.rewire_chain(&walk), self.rewire_chain(&back)],
                Some(_) => {
                    back.rotate_right(2);
                    [rewire_ring(&walk), rewire_ring(&back)]
                }
            };
            steps.extend(
                ways.into_iter().min_by_key(|way| way.iter().map(Step::effort).sum::<usize>()),
            );
        }
        steps.concat()
    }

    /// Each wrong cable keeps its first end. Its other end goes where the cable before it was.
    fn rewire_chain(&self, chain: &[Socket<'a>]) -> Vec<Step<'a>> {
        let (mut steps, mut chain) = (Vec::new(), chain);
        if let [one, other, ..] = *chain
            && self.wanted(one).is_none()
        {
            steps.push(Step::Unplug([one, other]));
            chain = &chain[1..];
        }
        while let [to, kept, ref rest @ ..] = *chain {
            match rest.first() {
                Some(&from) if to.built.is_some() => steps.push(Step::Move { from, to }),
                Some(&from) => {
                    steps.extend([Step::Unplug([kept, from]), Step::Connect([to, kept])])
                }
                None => steps.push(Step::Connect([to, kept])),
            }
            chain = &chain[2..];
        }
        steps
    }
}

/// No port of a ring is free, so plugs change places. Each swap puts at least one right.
fn rewire_ring<'a>(ring: &[Socket<'a>]) -> Vec<Step<'a>> {
    let moving: Vec<_> = ring.iter().copied().step_by(2).collect();
    moving.array_windows().map(|&ends| Step::Swap(ends)).collect()
}

impl fmt::Display for Socket<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.port();
        // A rack has the plan's names on its switches, and a host its own on its adapters.
        let is_own = port.node().host_name().is_some();
        let node = self.planned.filter(|_| !is_own).unwrap_or(port).node();
        match node.has_factory_name() {
            true => write!(f, "{node}")?,
            false => write!(f, "{}", Quoted(node.short_name()))?,
        }
        match self.planned.and_then(Port::panel_label).or(port.panel_label()) {
            Some(label) => write!(f, " port {}", Escaped(label)),
            None => write!(f, " port {}", port.number()),
        }
    }
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Install(switch) => {
                let (name, cables) = (Quoted(switch.short_name()), switch.links().count());
                write!(f, "Power on or install {name}, with its {cables} cables")
            }
            Self::Unplug([one, other]) => write!(f, "Take out the cable from {one} to {other}"),
            Self::Move { from, to } => write!(f, "Move the plug in {from} to {to}"),
            Self::Swap([one, other]) => write!(f, "Swap the plugs in {one} and {other}"),
            Self::Connect([one, other]) => {
                write!(f, "Connect {one} to {other}, or see why it has no link")
            }
            Self::Reseat { ends: [one, other], planned } => {
                write!(f, "Reseat or replace the cable from {one} to {other}, to get {planned}")
            }
            Self::Rename { built, planned } => {
                write!(f, "Give the name {} to {built}", Quoted(planned.short_name()))?;
                let socket = built.usual_port().peer().filter(|_| !built.is_switch());
                socket.iter().try_for_each(|socket| write!(f, ", on {socket}"))
            }
        }
    }
}
