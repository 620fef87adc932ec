//! The SL2VL tables of a fabric's switches, by which a packet changes its VL at each hop.

use std::fmt;

use ibfab_topo::Fabric;
use ibfab_wire::smp::SlToVlTable;
use ibfab_wire::{Guid, PortNum, Sl, Vl};
use rayon::prelude::*;

/// The SL2VL tables of a fabric: for each switch and each pair of its ports, the VL on which each
/// SL leaves.
///
/// A packet keeps its SL from end to end, but each switch picks its next VL from that SL and the
/// two ports. VL 15 drops it. Switches are numbered as the rows of [`Tables`](crate::Tables) are.
///
/// ```
/// use ibfab_route::{Router, SlToVlTables};
/// use ibfab_topo::{Generator, LidCache, LidPolicy, NodeId, Shape};
/// use ibfab_wire::Vl;
///
/// let mut fabric = Generator::new(Shape::SlimFly { order: 5, hosts_per_switch: 1 }).generate()?;
/// LidPolicy::new().assign(&mut fabric, &mut LidCache::new())?;
///
/// // No shortest path has more than two hops. The second takes VL 1, whatever the SL.
/// let sl_to_vl = SlToVlTables::from_fn(&fabric, |switch, input, _output| {
///     let sender = fabric.node(NodeId::from_index(switch)).port(input).and_then(|it| it.peer());
///     let is_second_hop = sender.is_some_and(|port| port.node().is_switch());
///     [Vl::from_low_bits(is_second_hop.into()); 16]
/// });
/// let routes = Router::new().with_engines("minhop")?.route(&fabric)?.with_sl_to_vl_tables(sl_to_vl);
/// assert_eq!(routes.vls(), 2);
/// assert!(ibfab_route::check::Checker::new(&fabric, &routes).safety().is_flawless());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct SlToVlTables {
    /// By ascending GUID.
    pub(crate) switches: Vec<SwitchMaps>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SwitchMaps {
    pub(crate) guid: Guid,
    /// How many ports the switch has, with its port 0.
    pub(crate) ports: usize,
    /// By output, and then by input.
    pub(crate) maps: Vec<SlToVlTable>,
}

impl SlToVlTables {
    /// VL 0 for every SL on every pair of ports of every switch.
    pub fn new(fabric: &Fabric) -> Self {
        Self::from_fn(fabric, |_, _, _| [Vl::ZERO; 16])
    }

    /// Has `vls` give the VL of each SL for a switch, an input and an output, on all cores.
    pub fn from_fn(
        fabric: &Fabric,
        vls: impl Fn(usize, PortNum, PortNum) -> [Vl; 16] + Sync,
    ) -> Self {
        let sizes: Vec<_> = fabric.switches().map(|it| (it.guid(), it.port_count())).collect();
        let switches = sizes.into_par_iter().enumerate().map(|(switch, (guid, last))| {
            let ports = || (0..=last).map(PortNum::new);
            let ways = ports().flat_map(|output| ports().map(move |input| (input, output)));
            let map = |(input, output)| *SlToVlTable::default().set_vls(vls(switch, input, output));
            SwitchMaps { guid, ports: usize::from(last) + 1, maps: ways.map(map).collect() }
        });
        Self { switches: switches.collect() }
    }

    /// The VL of each SL from one port of a switch to another. It is VL 0 if there is no such pair
    /// of ports.
    #[inline]
    pub fn get(&self, switch: usize, input: PortNum, output: PortNum) -> SlToVlTable {
        let held = |switch: &SwitchMaps| Some(switch.maps[switch.place(input, output)?]);
        self.switches.get(switch).and_then(held).unwrap_or_default()
    }

    /// The same, to change.
    pub fn get_mut(
        &mut self,
        switch: usize,
        input: PortNum,
        output: PortNum,
    ) -> Option<&mut SlToVlTable> {
        let switch = self.switches.get_mut(switch)?;
        switch.place(input, output).map(|place| &mut switch.maps[place])
    }

    /// A bit for each VL that any of the first `sls` SLs takes anywhere.
    pub(crate) fn vls_of(&self, sls: u8) -> u16 {
        let of_map = |map: &SlToVlTable| {
            Sl::all().take(sls.into()).fold(0, |vls, sl| vls | 1 << map.vl(sl).get())
        };
        let runs = self.switches.iter().flat_map(|switch| switch.maps.chunk_by(PartialEq::eq));
        runs.fold(0, |vls, run| vls | of_map(&run[0]))
    }

    /// The tables of just these switches, in this order.
    pub(crate) fn for_switches(mut self, guids: &[Guid]) -> Self {
        let take = |&guid: &Guid| match self.switches.binary_search_by_key(&guid, |it| it.guid) {
            Ok(place) => {
                let known = &mut self.switches[place];
                SwitchMaps { guid, ports: known.ports, maps: std::mem::take(&mut known.maps) }
            }
            Err(_) => SwitchMaps { guid, ports: 0, maps: Vec::new() },
        };
        Self { switches: guids.iter().map(take).collect() }
    }
}

impl SwitchMaps {
    #[inline]
    fn place(&self, input: PortNum, output: PortNum) -> Option<usize> {
        (input.max(output).index() < self.ports)
            .then(|| output.index() * self.ports + input.index())
    }
}

impl fmt::Debug for SlToVlTables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SlToVlTables")
            .field("switches", &self.switches.len())
            .finish_non_exhaustive()
    }
}
