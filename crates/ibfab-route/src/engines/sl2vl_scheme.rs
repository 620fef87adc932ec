//! What the engines share whose lanes change from hop to hop.

use ibfab_wire::{PortNum, Vl};

use crate::{Job, Routes, SlToVlTables, Tables};

/// A way to keep routes free of credit loops with SL2VL tables.
pub(super) trait Scheme: Sync {
    /// How many SLs and how many lanes it takes, each from 0 up.
    fn needs(&self) -> (u8, u8);

    /// The SL between two switches, which is the same both ways.
    fn sl(&self, one: usize, other: usize) -> u8;

    /// The lane on `link` of a packet that came by another link, or else has just started.
    fn lane(&self, sl: u8, came_by: Option<usize>, link: usize) -> u8;

    /// Whether SL 0 and one lane could be kept for multicast, which then has room on any graph.
    fn can_spare_sl_0(&self, allowed_lanes: u8) -> bool {
        let (sls, lanes) = self.needs();
        sls < 16 && lanes < allowed_lanes
    }

    /// Gives `tables` their SLs and SL2VL tables. SLs that no path has take the lanes of the others
    /// in turn, so with one SL it does not matter which a host uses.
    fn apply(&self, job: &Job<'_>, tables: Tables, spares_sl_0: bool) -> Routes {
        let (graph, (sls, lanes), first_sl) = (job.graph(), self.needs(), u8::from(spares_sl_0));
        let routes = Routes::new(tables);
        if lanes == 1 && !spares_sl_0 {
            return routes;
        }
        let path_sls = job.sls_by_switches(|from, to| first_sl + self.sl(from, to));
        let maps = SlToVlTables::from_fn(job.fabric(), |switch, input, output| {
            let link_at = |port: PortNum| Some(graph.follow(switch, port.get())?.0);
            let mut map = [Vl::ZERO; 16];
            if let Some(link) = link_at(output) {
                let came_by = link_at(input).map(|back| graph.links()[back].reverse);
                let lane = |sl: u8| self.lane(sl % sls, came_by, link);
                for (vl, sl) in map.iter_mut().zip(0_u8..) {
                    *vl = Vl::from_low_bits(sl.checked_sub(first_sl).map_or(lanes, lane));
                }
            }
            map
        });
        routes.with_sls(path_sls).with_sl_to_vl_tables(maps)
    }
}
