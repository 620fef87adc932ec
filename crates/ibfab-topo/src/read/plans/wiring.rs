//! Collects the cables of a plan as they were written, and builds a fabric from them.

use std::collections::HashMap;

use ibfab_wire::{Guid, LinkRate, PortNum};

use super::kinds::{self, Kind};
use super::labels::{self, Label, Panel};
use super::refusal;
use crate::limits::{MAX_NODES, MAX_PORTS};
use crate::read::{Format, Parsed, ReadError, Warning, WarningKind, excerpt};
use crate::{Fabric, FabricBuilder, NodeSpec};

/// A locally administered prefix that neither hardware nor a generated fabric has.
const GUID_PREFIX: u64 = 0x0200_7000_0000_0000;
/// Leaves room for port GUIDs between node GUIDs.
const GUID_STRIDE: u64 = 0x100;
/// More than this are one cause, and say no more.
const MOST_WARNINGS: usize = 1000;

/// One end of a cable, in the plan's own words.
#[derive(Debug, Default)]
pub(super) struct End {
    pub(super) name: String,
    pub(super) adapter: String,
    pub(super) port: String,
    /// What the plan says it is.
    pub(super) kind: Option<Kind>,
    /// What the title of its column suggests.
    pub(super) likely: Option<Kind>,
}

#[derive(Debug)]
pub(super) struct Cable {
    line: usize,
    pub(super) ends: [End; 2],
    /// A number for each end's name.
    pub(super) names: [usize; 2],
    rate: Option<LinkRate>,
}

#[derive(Debug, Default)]
pub(super) struct Wiring {
    pub(super) cables: Vec<Cable>,
    /// By name in lower case.
    names: HashMap<String, usize>,
    warnings: Vec<Warning>,
}

/// A node's port, with the node as its description and whether it is a switch.
type Plug = (String, bool, PortNum);

impl Wiring {
    pub(super) fn name_count(&self) -> usize {
        self.names.len()
    }

    pub(super) fn warn(&mut self, warning: Warning) {
        if self.warnings.len() < MOST_WARNINGS {
            self.warnings.push(warning);
        }
    }

    pub(super) fn add(&mut self, line: usize, ends: [End; 2], rate: &str) -> Result<(), ReadError> {
        if ends.iter().any(|end| end.name.is_empty()) {
            return Err(refusal(line, "one end of the cable has a port but no name"));
        } else if self.names.len() >= MAX_NODES {
            return Err(ReadError::TooLarge { limit: MAX_NODES, unit: "nodes" });
        } else if self.cables.len() >= 2 * MAX_NODES {
            return Err(ReadError::TooLarge { limit: 2 * MAX_NODES, unit: "cables" });
        }
        let (text, rate) = (rate, labels::rate(rate));
        if rate.is_none() && !text.is_empty() {
            let message =
                format!("{} is no rate such as 4xNDR or 400G, so any will pass", excerpt(text));
            self.warn(Warning::new(line, WarningKind::Skipped, message));
        }
        let names = ends.each_ref().map(|end| {
            let next = self.names.len();
            *self.names.entry(end.name.to_lowercase()).or_insert(next)
        });
        self.cables.push(Cable { line, ends, names, rate });
        Ok(())
    }

    pub(super) fn into_parsed(
        mut self,
        format: Format,
        built: Option<&Fabric>,
    ) -> Result<Parsed, ReadError> {
        if self.cables.is_empty() {
            return Err(refusal(1, "the plan has no cable"));
        }
        let plugs = self.plugs(&kinds::decide(&self, built), built)?;
        let mut nodes = HashMap::<String, (&str, bool, u8)>::new();
        for (description, is_switch, port) in plugs.iter().flatten() {
            let node =
                nodes.entry(description.to_lowercase()).or_insert((description, *is_switch, 1));
            node.2 = node.2.max(port.get());
        }
        if nodes.len() > MAX_NODES {
            return Err(ReadError::TooLarge { limit: MAX_NODES, unit: "nodes" });
        } else if nodes.values().map(|node| usize::from(node.2) + 1).sum::<usize>() > MAX_PORTS {
            return Err(ReadError::TooLarge { limit: MAX_PORTS, unit: "ports" });
        }

        // GUIDs follow the names, so that the order of the rows makes no difference.
        let mut nodes = Vec::from_iter(nodes);
        nodes.sort_by(|(one, _), (other, _)| ibfab_text::natural_cmp(one, other));
        let (mut builder, mut keys) = (FabricBuilder::new(), HashMap::new());
        for (serial, (key, (description, is_switch, ports))) in (1..).zip(nodes) {
            let spec = if is_switch { NodeSpec::switch } else { NodeSpec::adapter };
            let spec = spec(Guid::new(GUID_PREFIX + serial * GUID_STRIDE), ports);
            keys.insert(key, builder.add_node(spec.with_description(description)));
        }
        let mut first_use = HashMap::new();
        for (cable, plugs) in self.cables.iter().zip(&plugs) {
            let ends = plugs.each_ref().map(|(name, _, port)| (keys[&name.to_lowercase()], *port));
            if builder.connect(ends[0], ends[1], cable.rate).is_err() {
                let side = usize::from(!first_use.contains_key(&ends[0]));
                let port = format!("port {} of {}", plugs[side].2, excerpt(&plugs[side].0));
                return Err(refusal(
                    cable.line,
                    match first_use.get(&ends[side]) {
                        Some(line) => format!(
                            "{port} has another cable on line {line}; do two nodes have that name?"
                        ),
                        None => format!("{port} is cabled to itself"),
                    },
                ));
            }
            for ((end, &port), (_, is_switch, _)) in cable.ends.iter().zip(&ends).zip(plugs) {
                if *is_switch && !matches!(Label::parse(&end.port), Ok(Label::Number(_))) {
                    builder.set_panel_label(port, &end.port).expect("the port was just cabled");
                }
            }
            ends.into_iter().for_each(|end| _ = first_use.entry(end).or_insert(cable.line));
        }
        let fabric =
            builder.build().map_err(|problem| ReadError::Impossible { line: 1, problem })?;
        if fabric.switch_count() > 1 && !fabric.cables().any(|cable| cable.joins_switches()) {
            let message = "no cable joins two switches, so only the hosts' cables can be compared";
            self.warn(Warning::new(self.cables[0].line, WarningKind::Skipped, message));
        }
        Ok(Parsed { fabric, format, warnings: self.warnings, facts: Default::default() })
    }

    fn plugs(&self, kinds: &[Kind], built: Option<&Fabric>) -> Result<Vec<[Plug; 2]>, ReadError> {
        let mut panels = vec![Panel::default(); kinds.len()];
        // No adapter has a port 0 or 3, so such numbers count a server's adapters.
        let mut numbers_are_adapters = false;
        for (end, name) in self.cables.iter().flat_map(|it| it.ends.iter().zip(it.names)) {
            if kinds[name] == Kind::Switch {
                Label::parse(&end.port).into_iter().for_each(|label| panels[name].note(label));
            } else if end.adapter.is_empty() && !end.name.contains(' ') {
                numbers_are_adapters |= matches!(labels::host_port(&end.port), ("", Some(0 | 3..)));
            }
        }
        let switches = built.into_iter().flat_map(Fabric::switches);
        let switches: HashMap<_, _> =
            switches.map(|it| (it.short_name().to_lowercase(), it)).collect();
        let switch_port = |end: &End, panel| {
            let own =
                switches.get(&end.name.to_lowercase()).and_then(|it| it.port_labelled(&end.port));
            own.map_or_else(
                || Ok(Label::parse(&end.port)?.number(panel)),
                |it| Ok(it.number().index()),
            )
        };
        let plug = |cable: &Cable, side: usize| {
            let (end, name) = (&cable.ends[side], cable.names[side]);
            let bad = |why| {
                refusal(
                    cable.line,
                    format!("{} is no port of {}: {why}", excerpt(&end.port), excerpt(&end.name)),
                )
            };
            let (description, number) = match kinds[name] {
                Kind::Switch => (end.name.clone(), switch_port(end, panels[name]).map_err(bad)?),
                Kind::Host => host_plug(end, numbers_are_adapters),
            };
            let number =
                u8::try_from(number).ok().filter(|it| (1..=PortNum::MAX.get()).contains(it));
            let number = number.ok_or_else(|| bad("ports are numbered from 1 to 254"))?;
            Ok((description, kinds[name] == Kind::Switch, PortNum::new(number)))
        };
        self.cables.iter().map(|cable| Ok([plug(cable, 0)?, plug(cable, 1)?])).collect()
    }
}

/// The description of a host's adapter, and the number of its port.
fn host_plug(end: &End, numbers_are_adapters: bool) -> (String, usize) {
    let (name, (in_port, port)) = (&end.name, labels::host_port(&end.port));
    match (labels::host_port(&end.adapter), in_port, port) {
        (("", Some(adapter)), ..) => (format!("{name} HCA-{adapter}"), port.unwrap_or(1)),
        (("", None), "", Some(adapter)) if numbers_are_adapters && !name.contains(' ') => {
            (format!("{name} HCA-{adapter}"), 1)
        }
        (("", None), "", _) => (name.clone(), port.unwrap_or(1)),
        (("", None), device, _) => (format!("{name} {device}"), port.unwrap_or(1)),
        ((device, own_port), ..) => (format!("{name} {device}"), port.or(own_port).unwrap_or(1)),
    }
}
