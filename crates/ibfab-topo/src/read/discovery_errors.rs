//! Reads the lines of a dump that say that part of the fabric could not be discovered. These are
//! our own `# Partial:` comments, and the errors that `ibnetdiscover` and `iblinkinfo` print.

use ibfab_wire::smp::{DirectedRoute, NodeDescription, NodeInfo, PortInfo, SwitchInfo};
use ibfab_wire::{Attribute, PortNum};

use super::cursor::Cursor;
use crate::{Fabric, Gap, GapCause, Port, graph};

/// One such line.
#[derive(Clone, Copy, Debug)]
pub(super) struct DiscoveryError {
    pub(super) line: usize,
    gap: Gap,
    /// The port that was asked about, of the node at the route's end.
    asked_port: Option<PortNum>,
}

impl DiscoveryError {
    pub(super) fn new(line: usize, gap: Gap) -> Self {
        Self { line, gap, asked_port: None }
    }

    /// `Partial: "S-0002c90300001234"[5]: no answer at directed route 0,1,5`
    pub(super) fn in_our_comment(line: usize, comment: &str) -> Option<Self> {
        let mut cursor = Cursor::new(comment);
        cursor.expect("Partial:")?;
        let node = cursor.between('"', '"').and_then(graph::parse_usual_id);
        let number = cursor.between('[', ']').and_then(|number| number.parse().ok());
        cursor.eat(":");
        let text = cursor.rest();
        let (cause, route) = text.split_once(" at directed route ").unwrap_or((text, ""));
        let gap = Gap::new(GapCause::from_words(cause).unwrap_or(GapCause::Unexplored));
        let gap = Gap { port: node.map(|(_, guid)| guid).zip(number), ..gap };
        Some(Self::new(line, gap.with_route(route.parse().ok().filter(|_| !route.is_empty()))))
    }

    /// `src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1,5 Attr 0x11:0) bad status 110; ...`
    pub(super) fn in_tool_output(line: usize, text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let has_any = |words: &[&str]| words.iter().any(|it| text.contains(it));
        let after = |words: &str| text.split_once(words).map(|(_, rest)| Cursor::new(rest));
        if let Some(guid) = after("duplicate node: node with guid").and_then(|mut it| it.guid()) {
            return Some(Self::new(line, Gap::new(GapCause::DuplicateGuid(guid))));
        }
        if !has_any(&["dr path", "ibwarn", "query_smp.c"])
            || !has_any(&["bad status", "timed out", "failed", "can't reach"])
        {
            return None;
        }
        let request = after(" attr ").and_then(|mut cursor| {
            let attribute: u16 = cursor.hex()?;
            Some((
                attribute,
                cursor.expect(":").and_then(|()| cursor.number().map(PortInfo::parse_modifier)),
            ))
        });
        let (cause, asked_port) = match request {
            Some((PortInfo::ID, Some((port, _)))) => (GapCause::Unreadable, Some(port)),
            Some((NodeInfo::ID | NodeDescription::ID | SwitchInfo::ID | PortInfo::ID, _))
            | None => (GapCause::Silent, None),
            // Other makers' nodes refuse a vendor's attribute, and are none the worse for it.
            Some(_) => return None,
        };
        let route = after("dlid").and_then(|mut cursor| {
            cursor.word();
            cursor.word().trim_end_matches(|c: char| !c.is_ascii_digit()).parse().ok()
        });
        Some(Self { line, gap: Gap::new(cause).with_route(route), asked_port })
    }

    /// The gap, with its port if the route can be followed from the fabric's origin.
    pub(super) fn locate(self, fabric: &Fabric) -> Gap {
        let found = self.gap.route.filter(|_| self.gap.port.is_none()).and_then(|route| {
            let exit = last_exit(fabric.origin()?, &route);
            match self.asked_port {
                None => exit,
                Some(number) if route.is_local() => fabric.origin()?.node().port(number),
                Some(number) => exit?.peer().map_or(exit, |entry| entry.node().port(number)),
            }
        });
        found.map_or(self.gap, |port| self.gap.behind(port.node().guid(), port.number()))
    }
}

/// The port by which a route's last hop leaves.
fn last_exit<'a>(origin: Port<'a>, route: &DirectedRoute) -> Option<Port<'a>> {
    let mut hops = route.ports();
    let first = origin.node().port(hops.next()?)?;
    hops.try_fold(first, |exit, number| exit.peer()?.node().port(number))
}
