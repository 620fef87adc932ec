//! A fabric as one web page, as a picture, as a Graphviz graph or as JSON.
//!
//! A [`Report`] needs only the graph. Routes add the load of each cable and the path between two
//! hosts, counters add errors and traffic, and findings lead to their places. Node descriptions
//! stay text in every format.
//!
//! ```
//! use ibfab_report::page::{Colouring, Report};
//! use ibfab_topo::{Generator, Shape};
//!
//! let fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
//! let report = Report::new(&fabric).with_title("Lab").with_colouring(Colouring::Rate);
//! assert!(report.to_html().contains("<title>Lab</title>"));
//! assert!(report.to_dot().starts_with("graph"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bands;
mod colours;
mod dot;
mod health;
mod html;
mod json;
mod layout;
mod names;
mod rails;
mod routing;
mod svg;

use ibfab_health::Verdict;
use ibfab_route::{Routes, Tiers};
use ibfab_scan::counters::{Growth, Sample};
use ibfab_text::counted;
use ibfab_topo::{Fabric, Node, Port};
use ibfab_wire::perf::Counter;

pub use self::colours::Colouring;
pub use self::health::HeldCable;
pub use self::routing::PlanError;
use self::routing::Routing;
use crate::findings::{Finding, Kind, Skipped};

/// A fabric and what is known of it, ready to be written in any format.
#[doc(alias("HTML", "Graphviz"))]
#[derive(Debug)]
#[must_use]
pub struct Report<'a> {
    fabric: &'a Fabric,
    title: String,
    /// The tier of each switch, from 0, if the fabric is a tree.
    tiers: Option<Vec<usize>>,
    routing: Option<Routing<'a>>,
    counters: Option<&'a Sample>,
    earlier_counters: Option<&'a Sample>,
    verdicts: Option<&'a [Verdict]>,
    holds: Option<&'a [HeldCable]>,
    findings: Option<&'a [Finding]>,
    skipped: &'a [Skipped],
    colouring: Option<Colouring>,
}

impl<'a> Report<'a> {
    /// A report on the nodes, cables and rates of `fabric`.
    pub fn new(fabric: &'a Fabric) -> Self {
        Self {
            fabric,
            title: "InfiniBand fabric".to_owned(),
            tiers: tiers_from_the_lowest(fabric),
            routing: None,
            counters: None,
            earlier_counters: None,
            verdicts: None,
            holds: None,
            findings: None,
            skipped: &[],
            colouring: None,
        }
    }

    /// Names the fabric.
    pub fn with_title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Adds the forwarding tables that the fabric has.
    #[doc(alias = "LFT")]
    pub fn with_routes(self, routes: &'a Routes) -> Self {
        Self { routing: Some(Routing::actual(self.fabric, routes)), ..self }
    }

    /// Adds the routes that our subnet manager would choose, for a fabric whose own are unknown.
    /// The report says that they are only planned.
    ///
    /// # Errors
    /// If the fabric has more ports than there are LIDs, or cannot be routed.
    pub fn with_planned_routes(self) -> Result<Self, PlanError> {
        Ok(Self { routing: Some(Routing::planned(self.fabric)?), ..self })
    }

    /// Adds the ports' error counters.
    pub fn with_counters(self, counters: impl Into<Option<&'a Sample>>) -> Self {
        Self { counters: counters.into(), ..self }
    }

    /// Adds a sample from before [the other](Self::with_counters), for each port's traffic, the
    /// errors that are new, and a verdict on each cable.
    pub fn with_earlier_counters(self, counters: impl Into<Option<&'a Sample>>) -> Self {
        Self { earlier_counters: counters.into(), ..self }
    }

    /// Adds the verdicts of a performance manager, in place of those that two samples give.
    pub fn with_verdicts(self, verdicts: impl Into<Option<&'a [Verdict]>>) -> Self {
        Self { verdicts: verdicts.into(), ..self }
    }

    /// Adds the cables that the subnet manager keeps out of the routes.
    pub fn with_holds(self, holds: impl Into<Option<&'a [HeldCable]>>) -> Self {
        Self { holds: holds.into(), ..self }
    }

    /// Adds what an inspection found. Places at nodes that this fabric lacks are left out.
    pub fn with_findings(self, findings: &'a [Finding]) -> Self {
        Self { findings: Some(findings), ..self }
    }

    /// Adds [what the inspection could not judge](crate::findings::Inspection::skipped), so that
    /// few findings are not taken for good health.
    pub fn with_skipped(self, skipped: &'a [Skipped]) -> Self {
        Self { skipped, ..self }
    }

    /// Chooses what the colours of cables mean at first. By default, and if the report lacks what
    /// `colouring` needs, that is load where there are routes, and rate otherwise.
    pub fn with_colouring(self, colouring: impl Into<Option<Colouring>>) -> Self {
        Self { colouring: colouring.into(), ..self }
    }

    /// One web page that needs no other file and no network.
    pub fn to_html(&self) -> String {
        html::page(self)
    }

    /// The page's drawing as a picture, with its title and legend.
    pub fn to_svg(&self) -> String {
        svg::Drawing::new(self).picture().to_string()
    }

    /// A graph for Graphviz, with one edge for the cables between each two nodes.
    pub fn to_dot(&self) -> String {
        dot::graph(self).to_string()
    }

    /// Every node, cable and finding, as one JSON document with a `version`.
    pub fn to_json(&self) -> String {
        json::document(self)
    }

    /// The tier of a switch of a tree, from 1 as people count them.
    fn tier(&self, node: Node<'_>) -> Option<usize> {
        Some(self.tiers.as_ref()?.get(node.id().index())? + 1)
    }

    fn growth(&self, port: Port<'_>) -> Option<Growth<'a>> {
        let growth = self.counters?.growth(self.earlier_counters?, port)?;
        (!growth.elapsed().is_zero()).then_some(growth)
    }

    /// The bits that a port sends each second, by its own count or else by its peer's.
    fn sent(&self, port: Port<'_>) -> Option<u64> {
        let counted = |port, counter| self.growth(port)?.bits_per_second(counter);
        let bits =
            counted(port, Counter::XmitData).or_else(|| counted(port.peer()?, Counter::RcvData));
        #[expect(clippy::cast_possible_truncation, reason = "it is far below 2^64")]
        bits.map(|bits| bits.round() as u64)
    }

    /// The pairs of switches between which the findings miss a cable.
    fn missing_cables(&self) -> Vec<[Node<'a>; 2]> {
        let findings = self.findings.into_iter().flatten();
        let places = findings.filter(|it| it.kind == Kind::MissingCable).flat_map(|it| &it.places);
        let pairs = places.filter_map(|place| {
            Some([place.at.node_in(self.fabric)?, place.peer.as_ref()?.node_in(self.fabric)?])
        });
        pairs.filter(|pair| pair.iter().all(|node| node.is_switch())).collect()
    }

    fn summary(&self) -> String {
        let hosts = counted(self.fabric.host_ports().count(), "host port");
        let hosts = match self.fabric.host_ports().filter(|it| it.node().is_built_in()).count() {
            0 => hosts,
            built_in => format!("{hosts} ({built_in} inside switches)"),
        };
        let switches = counted(self.fabric.switch_count(), "switch");
        let cables = counted(self.fabric.cables().count(), "cable");
        let shape = match self.tiers.as_ref().map(|tiers| tiers.iter().max()) {
            Some(Some(top)) => format!(" in {}", counted(top + 1, "tier")),
            Some(None) => String::new(),
            None => " that form no tree".to_owned(),
        };
        format!("{hosts}, {switches}{shape}, {cables}")
    }
}

fn tiers_from_the_lowest(fabric: &Fabric) -> Option<Vec<usize>> {
    let tiers = Some(Tiers::find(fabric)).filter(Tiers::is_tree)?;
    let levels = || fabric.switches().filter_map(|switch| tiers.of(switch));
    let lowest = levels().min().unwrap_or(0);
    Some(levels().map(|level| level.abs_diff(lowest) as usize).collect())
}
