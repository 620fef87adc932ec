//! The modifiers that together cover an attribute: its port, and each block of a table.

use ibfab_mad::{Destination, Transport};
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{self, NodeRecord, SaMessage};
use ibfab_wire::smp::NodeInfo;
use ibfab_wire::smp::*;
use ibfab_wire::{Attribute, Lid, NodeType, PortNum};

use super::{QueryError, RunningQuery};

/// One request's worth of an attribute.
#[derive(Clone, Debug, Default)]
pub(super) struct Part {
    pub(super) label: String,
    pub(super) modifier: u32,
    /// What goes into `PortSelect`.
    pub(super) port: PortNum,
}

fn part(label: String, modifier: u32) -> Part {
    Part { label, modifier, ..Part::default() }
}

/// The blocks that hold `count` entries, each with the words for its range.
fn blocks(first: u16, count: u16, size: usize) -> impl Iterator<Item = (u16, String)> {
    let (first, end) = (usize::from(first), usize::from(first) + usize::from(count));
    let range = move |start: usize| format!("{start} to {}", (start + size).min(end) - 1);
    (0..=u16::MAX).zip((first..end).step_by(size).map(range))
}

impl<T: Transport> RunningQuery<'_, T> {
    pub(super) fn smp_parts(&mut self, id: u16) -> Result<Vec<Part>, QueryError> {
        Ok(match id {
            PortInfo::ID => {
                let port = self.port()?;
                let capabilities = self.end_port_info()?.capabilities();
                vec![part(format!("port {port}"), PortInfo::modifier(port, capabilities))]
            }
            PortInfoExtended::ID | ExtendedPortInfo::ID => {
                let port = self.port()?;
                vec![part(format!("port {port}"), port.get().into())]
            }
            GuidInfo::ID => blocks(0, self.end_port_info()?.guid_cap().into(), GuidInfo::ENTRIES)
                .map(|(block, range)| part(format!("entries {range}"), block.into()))
                .collect(),
            PKeyTable::ID => self.p_key_parts()?,
            SlToVlTable::ID => self.sl2vl_parts()?,
            VlArbitrationTable::ID => self.vlarb_parts()?,
            LinearForwardingTable::ID => {
                let top = self.switch_info()?.linear_fdb_top().get().min(0xbfff);
                blocks(0, top + 1, LinearForwardingTable::ENTRIES)
                    .map(|(block, range)| part(format!("LIDs {range}"), block.into()))
                    .collect()
            }
            MulticastForwardingTable::ID => self.mft_parts()?,
            _ => vec![Part::default()],
        })
    }

    /// The port that was named, or else every port of a switch or the one reached on a host.
    pub(super) fn counter_parts(&mut self) -> Result<Vec<Part>, QueryError> {
        let ports = match self.target.port {
            Some(port) => port.get()..=port.get(),
            None => {
                match self.node_info().or_else(|error| self.recorded_node_info().ok_or(error))? {
                    info if info.node_type() == NodeType::Switch => 1..=info.num_ports(),
                    info => info.local_port_num().get()..=info.local_port_num().get(),
                }
            }
        };
        let part = |port| Part { label: format!("port {port}"), modifier: 0, port };
        Ok(ports.map(PortNum::new).map(part).collect())
    }

    /// Counters need no M_Key, so a node that ignores SMPs is looked up in the SA.
    fn recorded_node_info(&mut self) -> Option<NodeInfo> {
        let Destination::Lid(lid) = self.target.node else { return None };
        let request = sa::Query::new().with(NodeRecord::LID, lid).request(Method::Get);
        let to = self.client.transport().status()?.administrator;
        let answer = self.exchange(to, request.as_bytes()).ok()?;
        Some(SaMessage::parse(&answer).ok()?.attribute::<NodeRecord>().ok()?.node_info())
    }

    fn p_key_parts(&mut self) -> Result<Vec<Part>, QueryError> {
        let port = self.own_port()?;
        let count = match self.is_switch()? && port != PortNum::MANAGEMENT {
            true => self.switch_info()?.partition_enforcement_cap(),
            false => self.node_info()?.partition_cap(),
        };
        let part = |(block, range)| {
            part(format!("port {port}, entries {range}"), PKeyTable::modifier(port, block))
        };
        Ok(blocks(0, count, PKeyTable::ENTRIES).map(part).collect())
    }

    fn sl2vl_parts(&mut self) -> Result<Vec<Part>, QueryError> {
        let output = self.own_port()?;
        if !self.is_switch()? {
            return Ok(vec![part(format!("port {output}"), 0)]);
        }
        let part = |input| {
            part(
                format!("from port {input} to port {output}"),
                SlToVlTable::modifier(input, output),
            )
        };
        Ok((0..=self.node_info()?.num_ports()).map(PortNum::new).map(part).collect())
    }

    fn vlarb_parts(&mut self) -> Result<Vec<Part>, QueryError> {
        use VlArbitrationBlock::{High, HighUpper, Low, LowUpper};
        let port = self.own_port()?;
        let info: PortInfo = self.get(port.get().into())?;
        let tables = [
            ("low", info.vl_arbitration_low_cap(), [Low, LowUpper]),
            ("high", info.vl_arbitration_high_cap(), [High, HighUpper]),
        ];
        let parts = tables.into_iter().flat_map(|(priority, count, codes)| {
            let ranges = blocks(0, count.into(), VlArbitrationTable::ENTRIES);
            ranges.zip(codes).map(move |((_, range), code)| {
                let label = format!("port {port}, {priority} priority, entries {range}");
                part(label, VlArbitrationTable::modifier(port, code))
            })
        });
        Ok(parts.collect())
    }

    fn mft_parts(&mut self) -> Result<Vec<Part>, QueryError> {
        const FIRST: u16 = 0xc000;
        const WIDTH: u8 = MulticastForwardingTable::PORTS_PER_POSITION;
        let (switch, ports) = (self.switch_info()?, self.node_info()?.num_ports());
        // A top of zero means that the switch has none, and uses its whole table.
        let in_use = match switch.multicast_fdb_top() {
            Lid::UNASSIGNED => !FIRST,
            top => top.get().saturating_sub(FIRST - 1),
        };
        let count = in_use.min(switch.multicast_fdb_cap());
        let parts = blocks(FIRST, count, MulticastForwardingTable::ENTRIES).flat_map(|block| {
            (0..=ports / WIDTH).map(move |position| {
                let label = format!("LIDs {}, ports from {}", block.1, position * WIDTH);
                part(label, MulticastForwardingTable::modifier(block.0, position))
            })
        });
        Ok(parts.collect())
    }

    fn is_switch(&mut self) -> Result<bool, QueryError> {
        Ok(self.node_info()?.node_type() == NodeType::Switch)
    }

    fn switch_info(&mut self) -> Result<SwitchInfo, QueryError> {
        if self.is_switch()? { self.get(0) } else { Err(QueryError::NotASwitch) }
    }

    /// The port that holds the LID and the capabilities: 0 on a switch, else the one reached.
    fn end_port(&mut self) -> Result<PortNum, QueryError> {
        Ok(if self.is_switch()? { PortNum::MANAGEMENT } else { self.node_info()?.local_port_num() })
    }

    pub(super) fn end_port_info(&mut self) -> Result<PortInfo, QueryError> {
        let port = self.end_port()?;
        self.get(port.get().into())
    }

    fn port(&mut self) -> Result<PortNum, QueryError> {
        let ports = self.node_info()?.num_ports();
        match self.target.port {
            Some(port) if port.get() > ports => Err(QueryError::NoSuchPort { port, ports }),
            Some(port) => Ok(port),
            None => self.end_port(),
        }
    }

    /// A host ignores the port in these modifiers, and would answer for the one that was reached.
    fn own_port(&mut self) -> Result<PortNum, QueryError> {
        let (port, reached) = (self.port()?, self.end_port()?);
        match self.is_switch()? || port == reached {
            true => Ok(port),
            false => Err(QueryError::OtherPort { port, reached }),
        }
    }
}
