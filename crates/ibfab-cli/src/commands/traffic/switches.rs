//! The options that say how switches forward and queue.

use std::path::PathBuf;

use anyhow::Context;
use ibfab::flow::protocol::{Arbitration, ArbitrationTable};
use ibfab::flow::{Paths, Queues, Time, Traffic};
use ibfab::route::format::SavedTables;
use ibfab::route::{Router, Routes};
use ibfab::topo::{Fabric, LidCache, LidPolicy};
use ibfab::wire::{Lmc, Vl};

use crate::exit::Failure;
use crate::output;

#[derive(Debug, clap::Args)]
#[command(
    next_help_heading = "Routes and switches (the default delays are assumptions, not measurements)"
)]
pub(super) struct SwitchOptions {
    /// The routing engines to try in turn, as for ibfab route
    #[arg(
        short = 'R',
        long,
        alias = "routing_engine",
        value_name = "NAMES",
        default_value = "auto"
    )]
    engine: String,
    /// Use these tables: a folder from ibfab route, an opensm-lfts.dump or the output of dump_fts
    #[arg(long, value_name = "PATH", conflicts_with_all = ["engine", "vls", "lmc"])]
    tables: Option<PathBuf>,
    /// Let the routes use up to this many VLs [default: as for ibfab route]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=15))]
    vls: Option<u8>,
    /// Give each host 2^LMC LIDs [default: as in FILE, or 2 for --paths lmc]
    #[arg(short, long)]
    lmc: Option<Lmc>,
    /// How packets choose a path: static follows the LFTs, lmc spreads packets over a host's LIDs,
    /// and adaptive models adaptive routing, which ibfab sm does not configure
    #[arg(long, value_name = "CHOICE", default_value_t = Paths::Static)]
    paths: Paths,
    /// Give each input port one FIFO queue for each VL, instead of virtual output queues
    #[arg(long)]
    fifo: bool,
    /// The latency of an idle switch [default: 130ns]
    #[arg(long, value_name = "TIME")]
    switch_delay: Option<Time>,
    /// The time that a host takes to pass on a message of an AllReduce [default: 600ns]
    #[arg(long, value_name = "TIME")]
    host_delay: Option<Time>,
    /// The length of one tick of the PortXmitWait counter [default: 4ns]
    #[arg(long, value_name = "TIME")]
    tick: Option<Time>,
    /// The SL2VL table, as in OpenSM's qos_sl2vl. SLs that are left out get VL 0 [default: VL = SL]
    #[arg(long, value_name = "VL,...", value_parser = sl_to_vl)]
    sl2vl: Option<[Vl; 16]>,
    /// The high-priority VLArb table, as in OpenSM's qos_vlarb_high [default: empty]
    #[arg(long, value_name = "VL:WEIGHT,...")]
    vlarb_high: Option<Box<str>>,
    /// The low-priority VLArb table, as in OpenSM's qos_vlarb_low [default: weight 64 for every VL]
    #[arg(long, value_name = "VL:WEIGHT,...")]
    vlarb_low: Option<Box<str>>,
    /// VLHighLimit: how many units of 4 KiB the high-priority table may send before the
    /// low-priority one gets a turn. 255 means no limit
    #[arg(long, value_name = "N", default_value_t = 0)]
    high_limit: u8,
}

fn sl_to_vl(text: &str) -> Result<[Vl; 16], String> {
    let mut vls = [Vl::ZERO; 16];
    for (sl, vl) in text.split_terminator(',').enumerate() {
        *vls.get_mut(sl).ok_or("there are only 16 SLs")? =
            vl.trim().parse().map_err(|error| format!("{error}"))?;
    }
    Ok(vls)
}

impl SwitchOptions {
    pub(super) fn router(&self) -> Result<Router, Failure> {
        let router = Router::new().with_engines(&self.engine).map_err(Failure::bad_input)?;
        Ok(self.vls.into_iter().fold(router, Router::with_vls))
    }

    /// Gives the fabric LIDs where it has none, and reads or computes its routes.
    pub(super) fn routes(&self, fabric: &mut Fabric, router: &Router) -> Result<Routes, Failure> {
        let saved =
            self.tables.as_ref().map(SavedTables::read).transpose().map_err(Failure::bad_input)?;
        // Saved tables lead only to the LIDs that the fabric has.
        let paths = if saved.is_some() { Paths::Static } else { self.paths };
        let lmc = self.lmc.unwrap_or_else(|| paths.lmc_for(fabric));
        LidPolicy::new()
            .with_lmc(lmc)
            .assign(fabric, &mut LidCache::new())
            .context("cannot give every port a LID")?;

        let Some(saved) = saved else {
            let routes = router.route(fabric)?;
            routes.warnings().iter().for_each(output::warn);
            return Ok(routes);
        };
        if let [first, ..] = saved.missing_switches(fabric)[..] {
            let (missing, all) = (saved.missing_switches(fabric).len(), fabric.switch_count());
            let problem = format!(
                "there is no table for {missing} of the {all} switches, such as {}",
                fabric.node(first)
            );
            if missing == all {
                return Err(Failure::bad_input(anyhow::anyhow!(problem)));
            }
            output::warn(problem);
        }
        Ok(saved.routes_by_guid(fabric))
    }

    pub(super) fn apply<'a>(&self, traffic: Traffic<'a>) -> anyhow::Result<Traffic<'a>> {
        let usual = Arbitration::default();
        let table = |text: &Option<Box<str>>, usual: ArbitrationTable| {
            text.as_deref().map_or(Ok(usual), str::parse)
        };
        let arbitration = usual
            .with_high(table(&self.vlarb_high, usual.high).context("--vlarb-high")?)
            .with_low(table(&self.vlarb_low, usual.low).context("--vlarb-low")?)
            .with_high_limit(self.high_limit);
        let queues = if self.fifo { Queues::Fifo } else { Queues::VirtualOutput };
        let mut traffic =
            traffic.with_paths(self.paths).with_queues(queues).with_arbitration(arbitration);
        traffic = self.switch_delay.into_iter().fold(traffic, Traffic::with_switch_delay);
        traffic = self.host_delay.into_iter().fold(traffic, Traffic::with_host_delay);
        traffic = self.tick.into_iter().fold(traffic, Traffic::with_tick);
        Ok(self.sl2vl.into_iter().fold(traffic, Traffic::with_sl_to_vl))
    }
}
