//! Puts the drawing, the data and the files of `assets` together as one page.

use std::collections::BTreeMap;

use ibfab_topo::{Node, Port};
use ibfab_wire::{Escaped, Lid};
use serde::Serialize;

use super::Report;
use super::colours::ColourScale;
use super::json::Document;
use super::layout::{LayoutKind, Point};
use super::names;
use super::rails::Rails;
use super::svg::{Drawing, escape_markup};

const TEMPLATE: &str = include_str!("assets/page.html");
const STYLE: &str = include_str!("assets/page.css");
/// Each needs only those before it.
const MODULES: &[&str] = &[
    include_str!("assets/fabric.js"),
    include_str!("assets/routes.js"),
    include_str!("assets/search.js"),
    include_str!("assets/words.js"),
    include_str!("assets/address.js"),
    include_str!("assets/dom.js"),
    include_str!("assets/drawing.js"),
    include_str!("assets/blocks.js"),
    include_str!("assets/matrix.js"),
    include_str!("assets/rails.js"),
    include_str!("assets/cables.js"),
    include_str!("assets/health.js"),
    include_str!("assets/outline.js"),
    include_str!("assets/details.js"),
    include_str!("assets/findings.js"),
    include_str!("assets/pointer.js"),
    include_str!("assets/main.js"),
];

/// What the script is given. `assets/fabric.js` declares the same shape.
#[derive(Serialize)]
struct ScriptData<'a> {
    #[serde(flatten)]
    document: Document<'a>,
    names: Vec<String>,
    built_in: Vec<usize>,
    /// The data rate of each link rate.
    megabits: BTreeMap<String, u32>,
    scales: &'a [ColourScale],
    groups: Vec<GroupRecord<'a>>,
    #[serde(flatten)]
    rails: Rails<'a>,
    /// The pairs of switches that lack a cable.
    missing: Vec<[usize; 2]>,
    figure: LayoutKind,
    /// For each node that has a box, the two points where cables meet it.
    anchors: Vec<Option<[[f32; 2]; 2]>>,
    /// For each cable of a host, the place of its dot.
    dots: Vec<Option<[f32; 2]>>,
    /// The cables of each line.
    bundles: Vec<Vec<usize>>,
    tables: Option<Vec<String>>,
    /// For each cable, the LIDs under which the tables know its ends, or 0.
    targets: Option<Vec<[u16; 2]>>,
}

#[derive(Serialize)]
struct GroupRecord<'a> {
    title: &'a str,
    members: Vec<usize>,
}

pub(super) fn page(report: &Report<'_>) -> String {
    let drawing = Drawing::new(report);
    // The template is split at its slots first, so text that fills one slot cannot be taken for
    // another.
    let mut page = String::new();
    for (index, part) in TEMPLATE.split("@@").enumerate() {
        page += &match part {
            text if index % 2 == 0 => text.to_owned(),
            "title" => escape_markup(&report.title).to_string(),
            "summary" => report.summary(),
            "style" => format!("<style>\n{STYLE}</style>"),
            "drawing" => drawing.element().to_string(),
            "scripts" => scripts(&ScriptData::new(report, &drawing)),
            slot => unreachable!("the template has no slot named {slot}"),
        };
    }
    page
}

fn scripts(data: &ScriptData<'_>) -> String {
    // Without a `<`, nothing in the data can end its element.
    let data = serde_json::to_string(data).expect("every key is a string").replace('<', r"\u003c");
    // Joined into one, the modules need not import each other. Their imports come first.
    let bodies = MODULES.iter().map(|it| it.rsplit_once(".js\";\n").map_or(*it, |(_, body)| body));
    let code: String = bodies.collect();
    let data = format!(r#"<script id="data" type="application/json">{data}</script>"#);
    format!("{data}\n<script type=\"module\">\n{code}</script>")
}

impl<'a> ScriptData<'a> {
    fn new(report: &'a Report<'a>, drawing: &'a Drawing<'a>) -> Self {
        let (fabric, layout, routing) = (report.fabric, &drawing.layout, report.routing.as_ref());
        let number = |port: Port<'_>| drawing.cable_numbers[port.id().index()];
        let rounded = |Point { x, y }| [x, y].map(|value| (10.0 * value).round() / 10.0);

        let mut anchors = vec![None; fabric.node_count()];
        let mut dots = vec![None; fabric.cables().count()];
        for tile in &layout.tiles {
            anchors[tile.node.id().index()] = Some(tile.anchors().map(rounded));
            for (cable, dot) in tile.dots().filter_map(|(port, dot)| Some((number(port)?, dot))) {
                dots[cable] = Some(rounded(dot));
            }
        }
        let shown = |text: &str| Escaped(text).to_string();
        let bundles = layout.bundles.iter();
        let targets = routing.map(|routing| {
            let lid = |end| routing.lid(end).map_or(0, Lid::get);
            fabric.cables().map(|cable| cable.ends().map(lid)).collect()
        });
        let index = |node: Node<'_>| node.id().index();
        let rates = fabric.cables().filter_map(|cable| cable.rate());
        let groups = layout.groups.iter().map(|group| GroupRecord {
            title: &group.title,
            members: group.members.iter().copied().map(index).collect(),
        });
        Self {
            document: Document::new(report, shown),
            names: names::distinct(fabric),
            built_in: fabric.nodes().filter(|node| node.is_built_in()).map(index).collect(),
            megabits: rates.map(|rate| (rate.to_string(), rate.data_mbps())).collect(),
            groups: groups.collect(),
            rails: Rails::new(fabric, number),
            missing: layout.missing.iter().map(|pair| pair.map(index)).collect(),
            figure: layout.figure,
            scales: &drawing.scales,
            anchors,
            dots,
            bundles: bundles.map(|bundle| bundle.ports().filter_map(number).collect()).collect(),
            tables: routing.map(|routing| routing.packed_tables()),
            targets,
        }
    }
}
