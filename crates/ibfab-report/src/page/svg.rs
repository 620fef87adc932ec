//! Writes the drawing as SVG, for the page or as a picture of its own.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter, Write};

use ibfab_topo::{NodeId, Port};
use ibfab_wire::Escaped;

use super::Report;
use super::colours::{Colour, ColourScale, LegendEntry, cable_numbers, scales};
use super::layout::{Bundle, Frame, Layout, LayoutKind, LinePath, LineShape, Point, Tile};
use crate::findings::Severity;

const STYLE: &str = include_str!("assets/drawing.css");
/// The height of a picture's title and legend.
const HEADER: f32 = 52.0;

pub(super) struct Drawing<'a> {
    report: &'a Report<'a>,
    pub(super) layout: Layout<'a>,
    pub(super) scales: Vec<ColourScale>,
    pub(super) cable_numbers: Vec<Option<usize>>,
    /// The worst finding at each node, but for notes.
    flags: HashMap<NodeId, Severity>,
}

impl<'a> Drawing<'a> {
    pub(super) fn new(report: &'a Report<'a>) -> Self {
        let mut flags = HashMap::new();
        let findings = report.findings.into_iter().flatten();
        for finding in findings.filter(|finding| finding.severity > Severity::Note) {
            for node in finding.places.iter().filter_map(|place| place.at.node_in(report.fabric)) {
                let worst = flags.entry(node.id()).or_insert(finding.severity);
                *worst = finding.severity.max(*worst);
            }
        }
        let layout = Layout::new(report.fabric, report.tiers.as_deref(), report.missing_cables());
        Self { report, layout, scales: scales(report), cable_numbers: cable_numbers(report), flags }
    }

    /// The element for a page, whose script finds nodes and cables by their `data-` attributes.
    pub(super) fn element(&self) -> impl Display {
        let Point { x, y } = self.layout.size;
        fmt::from_fn(move |f| {
            write!(f, r#"<svg id="drawing" viewBox="0 0 {x:.0} {y:.0}" role="img""#)?;
            writeln!(f, r#" tabindex="0" aria-label="{}">"#, self.report.summary())?;
            self.write_style(f)?;
            self.write_body(f)?;
            write!(f, r#"<g id="highlight"></g></svg>"#)
        })
    }

    pub(super) fn picture(&self) -> impl Display {
        let (x, y) = (self.layout.size.x, self.layout.size.y + HEADER);
        fmt::from_fn(move |f| {
            write!(f, r#"<svg xmlns="http://www.w3.org/2000/svg" width="{x:.0}" height="{y:.0}""#)?;
            writeln!(f, r#" viewBox="0 0 {x:.0} {y:.0}">"#)?;
            self.write_style(f)?;
            writeln!(f, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
            self.write_header(f)?;
            writeln!(f, r#"<g transform="translate(0 {HEADER})">"#)?;
            self.write_body(f)?;
            writeln!(f, "</g></svg>")
        })
    }

    fn write_style(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "<style>\n{STYLE}")?;
        for colour in Colour::all() {
            writeln!(f, ".s{} {{ color: {}; }}", u8::from(colour), colour.rgb())?;
        }
        writeln!(f, "</style>")
    }

    fn write_header(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (title, summary) = (escape_markup(&self.report.title), self.report.summary());
        write!(f, r#"<text class="heading" x="8" y="22"><tspan class="title">{title}</tspan>"#)?;
        writeln!(f, r#"<tspan dx="12">{summary}</tspan></text>"#)?;
        write!(f, r#"<text class="heading" x="8" y="42">{}"#, self.scales[0].heading)?;
        for LegendEntry { colour, meaning, .. } in &self.scales[0].legend {
            write!(f, r#"<tspan dx="14" fill="{}">■</tspan> {meaning}"#, colour.rgb())?;
        }
        writeln!(f, "</text>")
    }

    fn write_body(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let layout = &self.layout;
        // The more lines there are, the fainter the ordinary ones, and the worst lie on top.
        let mut bundles: Vec<_> = layout.bundles.iter().enumerate().collect();
        bundles.sort_by_cached_key(|(_, bundle)| self.colour(bundle.ports()));
        let opacity = (8.0 / (bundles.len() as f32).sqrt()).clamp(0.2, 0.8);
        let opacity = if layout.figure == LayoutKind::Grid { 0.9 } else { opacity };
        writeln!(f, r#"<g id="lines" stroke-opacity="{opacity:.2}">"#)?;
        bundles.iter().try_for_each(|&(number, bundle)| self.write_bundle(f, number, bundle))?;
        writeln!(f, "</g>")?;

        for (Point { x, y }, [name, size]) in &layout.captions {
            write!(f, r#"<text class="heading" x="{x:.0}" y="{y:.0}">"#)?;
            writeln!(
                f,
                r#"<tspan class="tier">{name}</tspan><tspan x="{x:.0}" dy="15">{size}</tspan></text>"#
            )?;
        }
        layout.frames.iter().try_for_each(|frame| write_frame(f, frame))?;
        for (number, line_path) in layout.gaps.iter().enumerate() {
            writeln!(f, r#"<path class="gap" data-gap="{number}" d="{line_path}"/>"#)?;
        }
        writeln!(f, r#"<g id="tiles">"#)?;
        for tile in &layout.tiles {
            self.write_box(f, tile)?;
            if layout.has_dots { self.write_dots(f, tile) } else { self.write_block(f, tile) }?;
        }
        writeln!(f, "</g>")
    }

    fn write_bundle(
        &self,
        f: &mut Formatter<'_>,
        number: usize,
        bundle: &Bundle<'_>,
    ) -> fmt::Result {
        let colour = self.colour(bundle.ports());
        let thinnest = match self.layout.figure {
            LayoutKind::Grid => 2.2,
            _ if self.layout.bundles.len() < 100 => 1.5,
            _ => 1.0,
        };
        let width = (thinnest * (bundle.cables.len() as f32).powf(0.33)).min(14.0);
        write!(
            f,
            r#"<path class="line s{colour}" data-bundle="{number}" stroke-width="{width:.1}""#
        )?;
        writeln!(f, r#" d="{}"/>"#, bundle.line_path)
    }

    fn write_box(&self, f: &mut Formatter<'_>, tile: &Tile<'_>) -> fmt::Result {
        let (size, number) = (tile.tile_size.size, tile.node.id().index());
        let flag = self.flag(tile.node.id());
        write!(f, r#"<g class="box{flag}" data-node="{number}" transform="{}">"#, placed(tile))?;
        let (left, top) = (-size.x / 2.0, -size.y / 2.0);
        write!(
            f,
            r#"<rect x="{left:.1}" y="{top:.1}" width="{:.1}" height="{:.1}" rx="2"/>"#,
            size.x, size.y
        )?;
        if !tile.label.is_empty() {
            // Upright labels are turned so that none is upside down.
            let turn = if tile.angle > 180.0 { 90 } else { -90 };
            let turn = if size.y > size.x { turn } else { 0 };
            write!(
                f,
                r#"<text y="3.5" transform="rotate({turn})">{}</text>"#,
                escape_markup(&tile.label)
            )?;
        }
        writeln!(f, "</g>")
    }

    fn write_dots(&self, f: &mut Formatter<'_>, tile: &Tile<'_>) -> fmt::Result {
        let radius = 0.41 * tile.tile_size.pitch;
        for (port, Point { x, y }) in tile.dots() {
            let (colour, cable) = (self.colour([port]), self.cable_numbers[port.id().index()]);
            let flag = port.peer().map_or("", |host| self.flag(host.node().id()));
            write!(
                f,
                r#"<circle class="dot s{colour}{flag}" data-cable="{}""#,
                cable.unwrap_or(0)
            )?;
            writeln!(f, r#" cx="{x:.1}" cy="{y:.1}" r="{radius:.1}"/>"#)?;
        }
        Ok(())
    }

    fn write_block(&self, f: &mut Formatter<'_>, tile: &Tile<'_>) -> fmt::Result {
        let ports = || tile.dots().map(|(port, _)| port);
        let (size, depth) = (tile.tile_size.size, tile.tile_size.depth(ports().count()));
        if depth == 0.0 {
            return Ok(());
        }
        let (colour, number) = (self.colour(ports()), tile.node.id().index());
        write!(
            f,
            r#"<rect class="dot s{colour}" data-node="{number}" transform="{}""#,
            placed(tile)
        )?;
        let (left, top) = (-size.x / 2.0, size.y / 2.0 + 1.0);
        writeln!(f, r#" x="{left:.1}" y="{top:.1}" width="{:.1}" height="{depth:.1}"/>"#, size.x)
    }

    /// The worst shade among the cables at these ports.
    fn colour<'p>(&self, ports: impl IntoIterator<Item = Port<'p>>) -> u8 {
        let cables = ports.into_iter().filter_map(|port| self.cable_numbers[port.id().index()]);
        cables.map(|cable| self.scales[0].colours[cable].into()).max().unwrap_or(0)
    }

    fn flag(&self, node: NodeId) -> &'static str {
        match self.flags.get(&node) {
            Some(Severity::Error) => " has-error",
            Some(_) => " has-warning",
            None => "",
        }
    }
}

fn write_frame(f: &mut Formatter<'_>, frame: &Frame) -> fmt::Result {
    let Frame { group, corner, size, caption } = frame;
    write!(f, r#"<g class="frame" data-group="{group}" transform="translate({corner})">"#)?;
    write!(f, r#"<rect width="{:.1}" height="{:.1}" rx="4"/>"#, size.x, size.y)?;
    for (line, y) in caption.iter().zip((14..).step_by(12)) {
        write!(f, r#"<text x="{:.1}" y="{y}">{}</text>"#, size.x / 2.0, escape_markup(line))?;
    }
    writeln!(f, "</g>")
}

fn placed(tile: &Tile<'_>) -> String {
    match tile.angle {
        0.0 => format!("translate({})", tile.centre),
        angle => format!("translate({}) rotate({angle:.2})", tile.centre),
    }
}

impl Display for LinePath {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [from, to] = self.ends;
        match self.via {
            LineShape::Line => write!(f, "M{from}L{to}"),
            LineShape::Bend(bend) => write!(f, "M{from}Q{bend} {to}"),
            LineShape::Stubs([out, back]) => write!(f, "M{from}L{out}M{back}L{to}"),
        }
    }
}

impl Display for Point {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1} {:.1}", self.x, self.y)
    }
}

/// Any text, made fit for an element of HTML or XML.
pub(super) fn escape_markup(text: &str) -> impl Display {
    let text = Escaped(text).to_string();
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|character| match character {
            '<' | '>' | '&' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            // XML forbids these two.
            '\u{fffe}' | '\u{ffff}' => f.write_char(char::REPLACEMENT_CHARACTER),
            _ => f.write_char(character),
        })
    })
}
