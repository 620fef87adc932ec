//! The nodes and ports as they were last recorded. Comparing them with the current fabric finds the
//! changes that the subnet manager reports no event for, and those made while it was not running.

use std::collections::{HashMap, HashSet};

use ibfab_topo::{Fabric, Port};
use ibfab_wire::{Guid, Lid, LinkRate, PortNum};
use rusqlite::{Connection, Result, Row, params};

use super::schema::{guid, number};
use crate::{Entry, Kind, NodeOrPort, Time, Value};

/// A node keeps its latest name, and so many before it.
const FORMER_NAMES: u8 = 4;

type PortKey = (Guid, PortNum);

#[derive(Debug, Default)]
pub(super) struct Inventory {
    nodes: HashMap<Guid, NodeState>,
    ports: HashMap<PortKey, PortState>,
    /// What entries have told since the last comparison.
    reported: HashSet<(Kind, Guid, Option<PortNum>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct NodeState {
    description: String,
    is_present: bool,
}

/// A port that is down keeps what it last had.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct PortState {
    guid: Option<Guid>,
    lid: Option<Lid>,
    rate: Option<LinkRate>,
    is_up: bool,
    peer: Option<PortKey>,
    /// Since when it has had no other peer.
    peer_since: i64,
}

pub(super) enum Update {
    Node(Guid, NodeState),
    Port(PortKey, PortState),
}

impl Inventory {
    pub(super) fn load(connection: &Connection) -> Result<Self> {
        let node = |row: &Row<'_>| {
            Ok((guid(row.get(0)?), NodeState { description: row.get(1)?, is_present: row.get(2)? }))
        };
        let port = |row: &Row<'_>| {
            let peer = row.get::<_, Option<i64>>(6)?.zip(row.get::<_, Option<u8>>(7)?);
            let state = PortState {
                guid: row.get::<_, Option<i64>>(2)?.map(guid),
                lid: row.get::<_, Option<u16>>(3)?.map(Lid::new),
                rate: row.get::<_, Option<String>>(4)?.and_then(|it| it.parse().ok()),
                is_up: row.get(5)?,
                peer: peer.map(|(node, port)| (guid(node), PortNum::new(port))),
                peer_since: row.get(8)?,
            };
            Ok(((guid(row.get(0)?), PortNum::new(row.get(1)?)), state))
        };
        let nodes = "SELECT node, description, left_at IS NULL FROM nodes JOIN names USING (node)
                     WHERE until IS NULL";
        Ok(Self {
            nodes: connection.prepare(nodes)?.query_map([], node)?.collect::<Result<_>>()?,
            ports: connection
                .prepare("SELECT * FROM ports")?
                .query_map([], port)?
                .collect::<Result<_>>()?,
            reported: HashSet::new(),
        })
    }

    pub(super) fn note_reported(&mut self, entry: &Entry) {
        if matches!(entry.kind, Kind::NodeJoined | Kind::NodeLeft | Kind::LinkUp | Kind::LinkDown) {
            let places = entry.at.iter().chain(&entry.peer);
            self.reported.extend(places.map(|it| (entry.kind, it.node_guid, it.port)));
        }
    }

    pub(super) fn forget_reported(&mut self) {
        self.reported = HashSet::new();
    }

    /// What is new in `fabric`, as entries and as rows.
    pub(super) fn compare(&self, time: Time, fabric: &Fabric) -> (Vec<Entry>, Vec<Update>) {
        let mut comparison =
            Comparison { old: self, time, fabric, entries: Vec::new(), updates: Vec::new() };
        comparison.find_losses();
        comparison.compare_nodes();
        fabric.ports().for_each(|port| comparison.compare_port(port));
        let Comparison { mut entries, updates, .. } = comparison;
        entries.retain(|entry| {
            let was_told =
                |it: &NodeOrPort| self.reported.contains(&(entry.kind, it.node_guid, it.port));
            !self.nodes.is_empty() && !entry.at.iter().chain(&entry.peer).all(was_told)
        });
        (entries, updates)
    }

    pub(super) fn save(connection: &Connection, time: Time, updates: &[Update]) -> Result<()> {
        let mut save_node = connection.prepare("REPLACE INTO nodes VALUES (?, ?)")?;
        let mut end_name =
            connection.prepare("UPDATE names SET until = ? WHERE node = ? AND until IS NULL")?;
        let mut save_name = connection.prepare("REPLACE INTO names VALUES (?, ?, NULL)")?;
        let mut drop_names = connection.prepare(
            "DELETE FROM names WHERE node = ?1 AND description IN (SELECT description FROM names
             WHERE node = ?1 AND until IS NOT NULL ORDER BY until DESC LIMIT -1 OFFSET ?2)",
        )?;
        let mut save_port =
            connection.prepare("REPLACE INTO ports VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        let time = time.unix_millis();
        for update in updates {
            match update {
                Update::Node(node, NodeState { description, is_present }) => {
                    let node = number(*node);
                    save_node.execute((node, (!is_present).then_some(time)))?;
                    end_name.execute((time, node))?;
                    save_name.execute((node, description))?;
                    drop_names.execute((node, FORMER_NAMES))?
                }
                Update::Port((node, port), it) => save_port.execute(params![
                    number(*node),
                    port.get(),
                    it.guid.map(number),
                    it.lid.map(Lid::get),
                    it.rate.map(|rate| rate.to_string()),
                    it.is_up,
                    it.peer.map(|(node, _)| number(node)),
                    it.peer.map(|(_, port)| port.get()),
                    it.peer_since,
                ])?,
            };
        }
        Ok(())
    }

    pub(super) fn apply(&mut self, updates: &[Update]) {
        for update in updates {
            match update {
                Update::Node(node, state) => _ = self.nodes.insert(*node, state.clone()),
                Update::Port(port, state) => _ = self.ports.insert(*port, *state),
            }
        }
    }

    fn place(&self, node_guid: Guid, port: Option<PortNum>) -> NodeOrPort {
        let description = self.nodes.get(&node_guid).map(|it| it.description.clone());
        NodeOrPort { node_guid, description: description.unwrap_or_default(), port }
    }
}

struct Comparison<'a> {
    old: &'a Inventory,
    time: Time,
    fabric: &'a Fabric,
    entries: Vec<Entry>,
    updates: Vec<Update>,
}

fn key(port: Port<'_>) -> PortKey {
    (port.node().guid(), port.number())
}

fn place(port: Port<'_>) -> NodeOrPort {
    NodeOrPort::from(&port.label())
}

impl Comparison<'_> {
    fn find_losses(&mut self) {
        let (old, fabric) = (self.old, self.fabric);
        let port_at = |(node, port): PortKey| fabric.node_by_guid(node)?.port(port);
        let is_lost =
            |at, it: &PortState| port_at(at).is_none_or(|port| port.peer().map(key) != it.peer);
        let mut ports: Vec<_> =
            old.ports.iter().filter(|&(&at, it)| it.is_up && is_lost(at, it)).collect();
        ports.sort_by_key(|&(&at, _)| at);
        for (&at, &state) in ports {
            if let Some(peer) = state.peer.filter(|&peer| at < peer) {
                let ends = [at, peer].map(|(node, port)| old.place(node, Some(port)));
                self.add_link(Kind::LinkDown, "down", ends);
            }
            if port_at(at).is_none() {
                self.updates.push(Update::Port(at, PortState { is_up: false, ..state }));
            }
        }
        let is_gone = |node, it: &NodeState| it.is_present && fabric.node_by_guid(node).is_none();
        let mut nodes: Vec<_> = old.nodes.iter().filter(|&(&node, it)| is_gone(node, it)).collect();
        nodes.sort_by_key(|&(&node, _)| node);
        for (&node, state) in nodes {
            let place = old.place(node, None);
            self.entries
                .push(Entry::new(self.time, Kind::NodeLeft, format!("{place} left")).at(place));
            self.updates.push(Update::Node(node, NodeState { is_present: false, ..state.clone() }));
        }
    }

    fn compare_nodes(&mut self) {
        for node in self.fabric.nodes() {
            let old = self.old.nodes.get(&node.guid());
            let is_joining = old.is_none_or(|it| !it.is_present);
            let former = old.map(|it| &it.description).filter(|&it| it != node.description());
            if !is_joining && former.is_none() {
                continue;
            }
            let (place, description) =
                (NodeOrPort::from(&node.label()), node.description().to_owned());
            if is_joining {
                let joined = Entry::new(self.time, Kind::NodeJoined, format!("{place} joined"));
                self.entries.push(joined.at(place.clone()));
            }
            if let Some(former) = former {
                let names = [former, &description].map(|it| it.clone().into());
                self.entries.push(Entry::change(self.time, Kind::Renamed, (place, None), names));
            }
            self.updates
                .push(Update::Node(node.guid(), NodeState { description, is_present: true }));
        }
    }

    fn compare_port(&mut self, port: Port<'_>) {
        let old = self.old.ports.get(&key(port)).copied().unwrap_or_default();
        let (peer, is_end_port) = (port.peer(), port.end_port() == port);
        let is_new_peer = peer.is_some_and(|peer| old.peer.is_some_and(|it| it != key(peer)));
        let new = PortState {
            guid: is_end_port.then(|| port.guid()),
            lid: port.lid().filter(|_| is_end_port).or(old.lid),
            rate: port.rate().or(old.rate),
            is_up: peer.is_some() || port.number() == PortNum::MANAGEMENT,
            peer: peer.map(key).or(old.peer),
            peer_since: if is_new_peer { self.time.unix_millis() } else { old.peer_since },
        };
        if new == old {
            return;
        }
        self.updates.push(Update::Port(key(port), new));
        if let Some((from, to)) = old.lid.zip(new.lid).filter(|(from, to)| from != to) {
            let lids = [from, to].map(|lid| u64::from(lid.get()).into());
            self.entries.push(Entry::change(
                self.time,
                Kind::LidChanged,
                (place(port), None),
                lids,
            ));
        }
        let Some(peer) = peer.filter(|&peer| key(port) < key(peer)) else { return };
        if !old.is_up || is_new_peer {
            self.add_link(Kind::LinkUp, "up", [port, peer].map(place));
        }
        if let Some((from, to)) =
            old.rate.zip(new.rate).filter(|(from, to)| from != to && !is_new_peer)
        {
            let (ends, rates) =
                ((place(port), Some(place(peer))), [from, to].map(|it| it.to_string().into()));
            self.entries.push(Entry::change(self.time, Kind::RateChanged, ends, rates));
        }
    }

    fn add_link(&mut self, kind: Kind, state: &str, ends: [NodeOrPort; 2]) {
        let summary = format!("link {state}: {} to {}", ends[0], ends[1]);
        self.entries.push(Entry::new(self.time, kind, summary).between(ends));
    }
}

impl Entry {
    /// Something of a node, port or cable has gone from one value to another.
    pub(crate) fn change(
        time: Time,
        kind: Kind,
        (at, peer): (NodeOrPort, Option<NodeOrPort>),
        [from, to]: [Value; 2],
    ) -> Self {
        let what = match kind {
            Kind::Renamed => "description",
            Kind::LidChanged => "LID",
            _ => "rate",
        };
        let far = peer.as_ref().map(|peer| format!(" to {peer}")).unwrap_or_default();
        let summary = format!("{at}{far}: {what} {to}, was {from}");
        Self { peer, ..Self::new(time, kind, summary).at(at).with("from", from).with("to", to) }
    }
}
