//! Reads any attribute of any node, when the attribute is chosen at run time. It only ever Gets.
//!
//! ```
//! use ibfab_mad::Client;
//! use ibfab_scan::query::Query;
//! use ibfab_sim::{Options, SharedSimulator, Simulator};
//! use ibfab_topo::{Generator, Shape};
//! use ibfab_wire::catalog;
//!
//! let fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
//! let port = SharedSimulator::new(Simulator::new(&fabric, Options::default())).default_port()?;
//!
//! let query = Query::of(catalog::by_name("PortInfo").unwrap());
//! let answers = query.ask(&mut Client::new(port), "0,1[3]".parse()?)?;
//! assert_eq!(answers[0].fields().unwrap().get("PortState").unwrap().to_string(), "Init");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod names;
mod parts;
mod target;

use ibfab_mad::{Address, Client, Destination, RequestError, Transport};
use ibfab_wire::catalog::{self, Entry};
use ibfab_wire::cc::{CcKey, CcMad, CongestionLog};
use ibfab_wire::mad::{Class, MAD_LEN, MadHeader, Method};
use ibfab_wire::perf::{PerPort, PerfMad, PortCounters};
use ibfab_wire::smp::{NodeInfo, Smp, SmpAttribute};
use ibfab_wire::{DecodeError, Fields, Layout, MKey, PortNum, Sl};

pub use self::names::{NameError, attribute_named};
use self::parts::Part;
pub use self::target::NotATarget;
#[doc(alias = "DR")]
pub use self::target::Target;

/// Why a [`Query`] has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum QueryError {
    /// The node is silent or refuses, or the local port failed.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// Nodes do not answer a plain Get of this class.
    #[error("class {0} has no attributes to get from a node")]
    Class(Class),
    /// The attribute is one of switches.
    #[error("only a switch has this table")]
    NotASwitch,
    /// The node lacks the port.
    #[error("there is no port {port}: the node has {ports}")]
    #[non_exhaustive]
    NoSuchPort {
        /// The port that was named.
        port: PortNum,
        /// How many the node has.
        ports: u8,
    },
    /// A host shows a port's tables only through that port.
    #[error("this way leads to port {reached}; ask port {port} by its own LID or route")]
    #[non_exhaustive]
    OtherPort {
        /// The port that was named.
        port: PortNum,
        /// The port by which the request arrives.
        reached: PortNum,
    },
    /// The class travels by LID, and the node has none.
    #[error("the node has no LID, which this class needs: start a subnet manager")]
    NoLid,
}

impl From<DecodeError> for QueryError {
    fn from(error: DecodeError) -> Self {
        Self::Request(error.into())
    }
}

/// An attribute to ask a node for.
#[doc(alias("smpquery", "perfquery", "SMA"))]
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Query {
    class: Class,
    id: u16,
    entry: Option<&'static Entry>,
    modifier: Option<u32>,
    m_key: MKey,
    cc_key: CcKey,
    sl: Option<Sl>,
}

impl Query {
    /// Asks for the whole of an attribute: every block in use, if it is a table.
    pub fn of(entry: &'static Entry) -> Self {
        Self { entry: Some(entry), modifier: None, ..Self::raw(entry.class(), entry.id()) }
    }

    /// Asks once for an attribute by its number, with modifier 0.
    pub fn raw(class: Class, id: u16) -> Self {
        let (m_key, cc_key) = (MKey::ZERO, CcKey::ZERO);
        Self { class, id, entry: None, modifier: Some(0), m_key, cc_key, sl: None }
    }

    /// Asks once, with just this modifier.
    pub fn with_modifier(self, modifier: u32) -> Self {
        Self { modifier: Some(modifier), ..self }
    }

    /// Sets the key for subnet management, and that for congestion control.
    pub fn with_keys(self, m_key: MKey, cc_key: CcKey) -> Self {
        Self { m_key, cc_key, ..self }
    }

    /// Sends on this SL, unless it is an SMP. Otherwise it takes the SL that leads to the master.
    pub fn with_sl(self, sl: Sl) -> Self {
        Self { sl: Some(sl), ..self }
    }

    /// Whether the attribute's class travels as data does: by LID, on an SL and in a partition.
    pub fn is_general(&self) -> bool {
        !self.class.is_subnet_management()
    }

    /// Asks `target`, and returns an answer for each block or port.
    ///
    /// # Errors
    /// If any of the requests fails, or the target cannot have the attribute.
    pub fn ask<T: Transport>(
        &self,
        client: &mut Client<T>,
        target: Target,
    ) -> Result<Vec<Answer>, QueryError> {
        use Class::{Communication, SubnetAdministration};
        if matches!(self.class, Communication | SubnetAdministration) || self.class.has_oui() {
            return Err(QueryError::Class(self.class));
        }
        let mut running = RunningQuery { client, query: self, target, node_info: None };
        let is_per_port = |entry: &Entry| entry.fields().any(|field| field.name() == "PortSelect");
        let parts = match self.modifier {
            None if self.class.is_subnet_management() => running.smp_parts(self.id)?,
            None if self.entry.is_some_and(is_per_port) => running.counter_parts()?,
            modifier => {
                let (modifier, port) = (modifier.unwrap_or(0), target.port.unwrap_or_default());
                vec![Part { modifier, port, ..Part::default() }]
            }
        };
        let answer = |part: Part| {
            let mad = running.fetch(&part)?;
            Ok(Answer { label: part.label, modifier: part.modifier, entry: self.entry, mad })
        };
        parts.into_iter().map(answer).collect()
    }
}

/// One block of an attribute, or the attribute of one port.
#[derive(Clone, Debug)]
pub struct Answer {
    label: String,
    modifier: u32,
    entry: Option<&'static Entry>,
    mad: Vec<u8>,
}

impl Answer {
    /// Which part this is, such as `LIDs 64 to 127`. Empty if the attribute has only one.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The modifier that asked for it.
    pub fn modifier(&self) -> u32 {
        self.modifier
    }

    /// The fields, unless the query was raw.
    pub fn fields(&self) -> Option<Fields<'_>> {
        let asked = self.entry?;
        self.log().map_or(asked, |(entry, _)| entry).decode(self.data()).ok()
    }

    /// All the data of the MAD. This reveals keys.
    pub fn data(&self) -> &[u8] {
        let class = MadHeader::view(&self.mad).map_or(Class::SubnetLidRouted, MadHeader::class);
        if let Some((_, log)) = self.log() {
            return log;
        }
        let start = class.header_len();
        let end = if class.is_subnet_management() { start + 64 } else { MAD_LEN };
        self.mad.get(start..end.min(self.mad.len())).unwrap_or_default()
    }

    /// A congestion log starts early, and tells by its content which of two forms it has.
    fn log(&self) -> Option<(&'static Entry, &[u8])> {
        let mad = CcMad::parse(&self.mad).ok()?;
        catalog::attribute_of(&self.mad).filter(|_| mad.attribute_id() == CongestionLog::ID)
    }
}

/// A query on its way, with what it has learnt of its target.
struct RunningQuery<'a, T> {
    client: &'a mut Client<T>,
    query: &'a Query,
    target: Target,
    node_info: Option<NodeInfo>,
}

impl<T: Transport> RunningQuery<'_, T> {
    fn fetch(&mut self, part: &Part) -> Result<Vec<u8>, QueryError> {
        let Query { class, id, cc_key, .. } = *self.query;
        if class.is_subnet_management() {
            return self.smp(id, part.modifier);
        }
        let lid = match self.target.node {
            Destination::Lid(lid) => lid,
            _ => self.end_port_info()?.lid(),
        };
        if !lid.is_unicast() {
            return Err(QueryError::NoLid);
        }
        let mut mad = [0; MAD_LEN];
        *MadHeader::view_mut(&mut mad)? = MadHeader::new(class, Method::Get, id, part.modifier);
        match class {
            // Every attribute that names a port does so where PortCounters does.
            Class::Performance => {
                PerfMad::view_mut(&mut mad)?.data_bytes_mut()[..size_of::<PortCounters>()]
                    .copy_from_slice(PortCounters::of_port(part.port).as_bytes());
            }
            Class::CongestionControl => _ = CcMad::view_mut(&mut mad)?.set_cc_key(cc_key),
            _ => {}
        }
        let to = self.client.general(lid);
        self.exchange(self.query.sl.map_or(to, |sl| to.with_sl(sl)), &mad)
    }

    fn smp(&mut self, id: u16, modifier: u32) -> Result<Vec<u8>, QueryError> {
        let request = Smp::new(Method::Get, id, modifier).with_m_key(self.query.m_key);
        let (request, address) = self.target.node.aim(request);
        self.exchange(address, request.as_bytes())
    }

    fn exchange(&mut self, to: Address, mad: &[u8]) -> Result<Vec<u8>, QueryError> {
        let answer = self.client.request(to, mad)?;
        let status = MadHeader::view(&answer)?.status();
        if status.is_ok() { Ok(answer) } else { Err(RequestError::Refused(status).into()) }
    }

    fn get<A: SmpAttribute>(&mut self, modifier: u32) -> Result<A, QueryError> {
        Ok(Smp::parse(&self.smp(A::ID, modifier)?)?.attribute()?)
    }

    fn node_info(&mut self) -> Result<NodeInfo, QueryError> {
        let info = self.node_info.map_or_else(|| self.get(0), Ok)?;
        Ok(*self.node_info.insert(info))
    }
}
