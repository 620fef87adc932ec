//! Builds the SLs and SL2VL tables for the engines that change a packet's VL from hop to hop:
//! `dateline` and `perhop`.

use ibfab_wire::{PortNum, Vl};

use crate::{Job, Routes, SlToVlTables, Tables};

/// A way to keep routes free of credit loops with SL2VL tables.
pub(super) trait SlToVlScheme: Sync {
    /// How many SLs and how many VLs it takes, each from 0 up.
    fn needs(&self) -> (u8, u8);

    /// The SL between two switches, which is the same both ways.
    fn sl(&self, one: usize, other: usize) -> u8;

    /// The VL on `link` of a packet that came by another link, or else has just started.
    fn vl(&self, sl: u8, came_by: Option<usize>, link: usize) -> u8;

    /// Whether SL 0 and one VL could be kept for multicast, which then has room on any graph.
    fn can_spare_sl_0(&self, allowed_vls: u8) -> bool {
        let (sls, vls) = self.needs();
        sls < 16 && vls < allowed_vls
    }

    /// Gives `tables` their SLs and SL2VL tables. SLs that no path has take the VLs of the others
    /// in turn, so with one SL it does not matter which a host uses.
    fn apply(&self, job: &Job<'_>, tables: Tables, spares_sl_0: bool) -> Routes {
        let (graph, (sls, vls), first_sl) = (job.graph(), self.needs(), u8::from(spares_sl_0));
        let routes = Routes::new(tables);
        if vls == 1 && !spares_sl_0 {
            return routes;
        }
        let path_sls = job.sls_by_switches(|from, to| first_sl + self.sl(from, to));
        let maps = SlToVlTables::from_fn(job.fabric(), |switch, input, output| {
            let link_at = |port: PortNum| Some(graph.follow(switch, port.get())?.0);
            let mut map = [Vl::ZERO; 16];
            if let Some(link) = link_at(output) {
                let came_by = link_at(input).map(|back| graph.links()[back].reverse);
                let vl_of = |sl: u8| self.vl(sl % sls, came_by, link);
                for (vl, sl) in map.iter_mut().zip(0_u8..) {
                    *vl = Vl::from_low_bits(sl.checked_sub(first_sl).map_or(vls, vl_of));
                }
            }
            map
        });
        routes.with_sls(path_sls).with_sl_to_vl_tables(maps)
    }
}
