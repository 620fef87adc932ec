//! The options that inject faults.

use std::fmt::Display;

use anyhow::{Context, anyhow};
use ibfab::flow::{Fault, Time};
use ibfab::topo::{Fabric, PortId};

use super::workload::share;
use crate::commands::link::options::metres;

#[derive(Debug, clap::Args)]
#[command(
    next_help_heading = "Faults (each can be repeated; a CABLE is a host, or NODE[PORT] of either end)"
)]
pub(super) struct FaultOptions {
    /// A host that accepts packets at only this share of its line rate
    #[arg(long, value_name = "HOST=SHARE")]
    slow: Vec<String>,
    /// A cable that runs at another rate, such as 1xHDR
    #[arg(long, value_name = "CABLE=RATE")]
    degrade: Vec<String>,
    /// A cable with this bit error rate
    #[arg(long, value_name = "CABLE=BER")]
    noisy: Vec<String>,
    /// A cable of this length
    #[arg(long, value_name = "CABLE=LENGTH")]
    long: Vec<String>,
    /// A cable that is pulled, at the start unless a time is given
    #[arg(long, value_name = "CABLE[=TIME]")]
    pull: Vec<String>,
    /// Reroute this long after the last cable is pulled [default: never]
    #[arg(long, value_name = "TIME", requires = "pull")]
    pub(super) reroute_after: Option<Time>,
}

impl FaultOptions {
    pub(super) fn faults(&self, fabric: &Fabric) -> anyhow::Result<Vec<Fault>> {
        let host = |name: &str| Ok(fabric.find_host_port(name)?.id());
        let cable = |name: &str| Ok(fabric.find_cabled_port(name)?.id());
        let at_the_start =
            |text: &String| if text.contains('=') { text.clone() } else { format!("{text}=0") };
        let pulls: Vec<String> = self.pull.iter().map(at_the_start).collect();
        let kinds = [
            parse("--slow", &self.slow, host, share, Fault::SlowReceiver)?,
            parse("--degrade", &self.degrade, cable, str::parse, Fault::Degraded)?,
            parse("--noisy", &self.noisy, cable, str::parse, Fault::Noisy)?,
            parse("--long", &self.long, cable, metres, Fault::Long)?,
            parse("--pull", &pulls, cable, str::parse, Fault::Pulled)?,
        ];
        Ok(kinds.concat())
    }
}

fn parse<T, E: Display>(
    option: &str,
    texts: &[String],
    find: impl Fn(&str) -> anyhow::Result<PortId>,
    parse_value: impl Fn(&str) -> Result<T, E>,
    fault: fn(PortId, T) -> Fault,
) -> anyhow::Result<Vec<Fault>> {
    let parse_one = |text: &str| -> anyhow::Result<Fault> {
        let (name, value) = text.rsplit_once('=').context("expected a name, then = and a value")?;
        Ok(fault(
            find(name.trim())?,
            parse_value(value.trim()).map_err(|error| anyhow!("{error}"))?,
        ))
    };
    texts.iter().map(|text| parse_one(text).with_context(|| format!("{option} {text}"))).collect()
}
