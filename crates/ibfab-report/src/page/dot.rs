//! Writes the fabric in Graphviz's language.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use ibfab_topo::Cable;
use ibfab_wire::Escaped;

use super::colours::{Colour, scales};
use super::{Report, names};

pub(super) fn graph(report: &Report<'_>) -> impl Display {
    fmt::from_fn(move |f| {
        writeln!(f, "graph fabric {{")?;
        writeln!(f, "  label={}; labelloc=t; fontname=\"sans-serif\";", quoted(&report.title))?;
        match report.tiers {
            Some(_) => writeln!(f, "  rankdir=LR; ranksep=3; nodesep=0.1; splines=false;")?,
            None => writeln!(f, "  layout=neato; overlap=false; outputorder=edgesfirst;")?,
        }
        writeln!(f, "  node [shape=box, fontname=\"sans-serif\", fontsize=10, height=0.25];")?;
        write_nodes(f, report)?;
        write_edges(f, report)?;
        writeln!(f, "}}")
    })
}

fn write_nodes(f: &mut Formatter<'_>, report: &Report<'_>) -> fmt::Result {
    let mut tiers = BTreeMap::<_, Vec<_>>::new();
    report.fabric.nodes().for_each(|node| tiers.entry(report.tier(node)).or_default().push(node));
    let names = names::distinct_by(report.fabric, |node| node.description().to_owned());
    for (tier, nodes) in tiers {
        writeln!(f, "  {{{}", if tier.is_some() { " rank=same;" } else { "" })?;
        for node in nodes {
            let style = if node.is_switch() { "filled" } else { "rounded" };
            let label = quoted(&names[node.id().index()]);
            writeln!(f, "    \"{}\" [label={label}, style={style}];", node.guid())?;
        }
        writeln!(f, "  }}")?;
    }
    Ok(())
}

fn write_edges(f: &mut Formatter<'_>, report: &Report<'_>) -> fmt::Result {
    let colours = scales(report).swap_remove(0).colours;
    let mut edges = BTreeMap::<_, (Colour, Vec<Cable<'_>>)>::new();
    for (cable, colour) in report.fabric.cables().zip(colours) {
        let edge = edges.entry(cable.ends().map(|end| end.node().id()));
        let (worst, cables) = edge.or_insert((colour, Vec::new()));
        *worst = colour.max(*worst);
        cables.push(cable);
    }
    for (colour, cables) in edges.into_values() {
        // Graphviz ranks the first node of an edge before the second.
        let mut ends = [0, 1];
        ends.sort_by_key(|&end| Reverse(report.tier(cables[0].ends()[end].node())));
        let [upper, lower] = ends.map(|end| cables[0].ends()[end].node().guid());
        let describe = |cable: &Cable<'_>| {
            let [one, other] = ends.map(|end| cable.ends()[end].number());
            let rate = cable.rate().map(|rate| format!(", {rate}")).unwrap_or_default();
            format!("port {one} to {other}{rate}")
        };
        let ports = cables.iter().map(describe).collect::<Vec<_>>().join("\\n");
        let (colour, width) = (colour.rgb(), (cables.len() as f32).sqrt());
        write!(f, "  \"{upper}\" -- \"{lower}\" ")?;
        writeln!(f, "[color=\"{colour}\", penwidth={width:.1}, tooltip=\"{ports}\"];")?;
    }
    Ok(())
}

/// Graphviz reads escapes such as `\N`, and entities such as `&lt;`, inside a quoted label.
fn quoted(text: &str) -> String {
    let text = Escaped(text).to_string().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;"))
}
