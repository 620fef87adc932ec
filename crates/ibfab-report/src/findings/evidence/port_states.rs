//! The states and settings of ports, in one form whether they were read live or from a file. A
//! check that needs them is thus written once, and gives the same result for both.

use std::borrow::Cow;

use ibfab_topo::{Fabric, Facts, Port, PortFacts};
use ibfab_wire::PKey;
use ibfab_wire::smp::PortState;

use super::live::LiveSubnet;

#[derive(Debug)]
pub(in crate::findings) struct PortStates<'a> {
    pub(in crate::findings) fabric: &'a Fabric,
    /// By port id. It is empty if nothing is known.
    ports: Vec<Option<Cow<'a, PortFacts>>>,
}

impl<'a> PortStates<'a> {
    pub(in crate::findings) fn new(
        fabric: &'a Fabric,
        live: Option<&LiveSubnet<'_>>,
        saved: Option<&'a Facts>,
    ) -> Self {
        let ports = match (live, saved.filter(|it| it.ports().next().is_some())) {
            (Some(live), _) => fabric.ports().map(|it| read(live, it).map(Cow::Owned)).collect(),
            (_, Some(saved)) => {
                fabric.ports().map(|it| saved.port(it).map(Cow::Borrowed)).collect()
            }
            _ => Vec::new(),
        };
        Self { fabric, ports }
    }

    /// One fact of a port, if it is known.
    pub(in crate::findings) fn get<'s, T>(
        &'s self,
        port: Port<'_>,
        fact: impl FnOnce(&'s PortFacts) -> Option<T>,
    ) -> Option<T> {
        fact(self.ports.get(port.id().index())?.as_deref()?)
    }

    /// That fact of both ends of the cable at `port`. Some files give only one end's.
    pub(in crate::findings) fn ends<T: Copy>(
        &self,
        port: Port<'_>,
        fact: impl Fn(&PortFacts) -> Option<T>,
    ) -> Option<[T; 2]> {
        let (near, far) = (self.get(port, &fact), self.get(port.peer()?, &fact));
        Some([near.or(far)?, far.or(near)?])
    }

    /// Whether the cable at `port` is known to be Active.
    pub(in crate::findings) fn is_active(&self, port: Port<'_>) -> bool {
        self.ends(port, |it| it.state) == Some([PortState::Active; 2])
    }

    /// A port's P_Key table, if it is known.
    pub(in crate::findings) fn p_keys(&self, port: Port<'_>) -> Option<&[PKey]> {
        self.get(port, |it| it.p_keys.as_deref())
    }

    /// Whether inbound partition enforcement lets a packet with `key` enter a switch by `port`. A
    /// limited member cannot pose as a full one.
    pub(in crate::findings) fn allows_inbound(&self, port: Port<'_>, key: PKey) -> bool {
        let table = self.enforced_p_keys(port, |it| it.enforces_inbound);
        table.is_none_or(|keys| keys.iter().any(|&own| key == own || key == own.limited()))
    }

    /// Whether outbound partition enforcement lets a packet with `key` leave a switch by `port`.
    pub(in crate::findings) fn allows_outbound(&self, port: Port<'_>, key: PKey) -> bool {
        let table = self.enforced_p_keys(port, |it| it.enforces_outbound);
        table.is_none_or(|keys| keys.iter().any(|own| own.matches(key)))
    }

    fn enforced_p_keys(&self, port: Port<'_>, enforces: fn(&PortFacts) -> bool) -> Option<&[PKey]> {
        self.get(port, |it| {
            it.p_keys.as_deref().filter(|_| port.node().is_switch() && enforces(it))
        })
    }

    /// The first end of each cable.
    pub(in crate::findings) fn cables(&self) -> impl Iterator<Item = Port<'a>> + Clone + use<'a> {
        self.fabric.cables().map(|cable| cable.ends()[0])
    }
}

fn read(live: &LiveSubnet<'_>, port: Port<'_>) -> Option<PortFacts> {
    let (subnet, place) = (live.subnet, live.place(port)?);
    let (info, mut facts) = (subnet[place].info()?, PortFacts::default());
    (facts.state, facts.physical_state) = (Some(info.state()), Some(info.physical_state()));
    (facts.mtu, facts.vls) = (Some(info.neighbor_mtu()), Some(info.operational_vls()));
    (facts.best_rate, facts.best_enabled_rate) =
        (subnet.best_rate(place), subnet.best_enabled_rate(place));
    (facts.enforces_inbound, facts.enforces_outbound) =
        (info.enforces_inbound(), info.enforces_outbound());
    facts.master_lid = (port.end_port() == port).then(|| info.master_sm_lid());
    facts.p_keys = subnet.p_keys(place);
    Some(facts)
}
