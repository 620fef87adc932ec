//! `ibfab design`: sizes a tree.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::anyhow;
use ibfab::topo::{Design, Loss, Plan};
use ibfab::wire::{LinkRate, Lmc};
use serde_json::{Value, json};

use crate::exit::{Failure, Outcome};
use crate::output;
use crate::output_path::OutputPath;

/// Size a fat tree or a rail-optimised cluster, and write its topology and cabling list
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab design --hosts 128 --radix 40
  ibfab design --hosts 2000 --radix 64 --oversubscription 2:1 --host-rate 4xNDR \\
      --topology plan.topo --cabling cables.csv
  ibfab design --servers 256 --rails 8 --storage 16 --radix 64 --host-rate 4xNDR
  ibfab design --radix 16        # the whole three-tier tree")]
pub(crate) struct Arguments {
    /// Host ports to connect [default: as many as fit]
    #[arg(long)]
    hosts: Option<usize>,
    /// Servers of a rail-optimised cluster, in place of --hosts
    #[arg(long, conflicts_with = "hosts", requires = "rails")]
    servers: Option<usize>,
    /// HCAs in each server. Each is cabled to a different leaf
    #[arg(long, requires = "servers")]
    rails: Option<usize>,
    /// Storage servers to add, on leaves of their own
    #[arg(long, value_name = "SERVERS", requires = "servers")]
    storage: Option<usize>,
    /// HCAs in each storage server
    #[arg(long, value_name = "ADAPTERS", default_value_t = 2, requires = "storage")]
    storage_adapters: usize,
    /// Ports on each switch
    #[arg(long)]
    radix: usize,
    /// The highest allowed ratio of a leaf's host bandwidth to its uplink bandwidth, such as 2 or
    /// 5:3
    #[arg(long, value_name = "RATIO", default_value = "1", value_parser = ratio)]
    oversubscription: f64,
    /// The rate of the hosts' links
    #[arg(long, value_name = "RATE", default_value = "4xHDR")]
    host_rate: LinkRate,
    /// The rate of the links between switches [default: the hosts' rate]
    #[arg(long, value_name = "RATE")]
    uplink_rate: Option<LinkRate>,
    /// Consider only trees with this many tiers of switches, from 1 to 3
    #[arg(long)]
    tiers: Option<usize>,
    /// Count LIDs for this LMC
    #[arg(short, long, default_value = "0")]
    lmc: Lmc,
    /// The number of the plan that --topology and --cabling write
    #[arg(long, value_name = "NUMBER", default_value_t = 1)]
    plan: usize,
    /// Write the plan's topology to this file in ibnetdiscover's format, or to standard output with
    /// -
    #[arg(long, value_name = "FILE", value_parser = OutputPath::or_stdout())]
    topology: Option<OutputPath>,
    /// Write the plan's cabling list to this CSV file, or to standard output with -
    #[arg(long, value_name = "FILE", value_parser = OutputPath::or_stdout())]
    cabling: Option<OutputPath>,
    /// Print the plans as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let mut files = arguments.topology.iter().chain(&arguments.cabling);
    let prints_a_file = files.any(OutputPath::is_stdout);
    if prints_a_file && arguments.json {
        return Err(Failure::bad_input(anyhow!("--json needs standard output for itself")));
    }
    let plans = arguments.design().plans().map_err(Failure::bad_input)?;
    let Some(chosen) = arguments.plan.checked_sub(1).and_then(|index| plans.get(index)) else {
        return Err(Failure::bad_input(anyhow!("--plan must be from 1 to {}", plans.len())));
    };
    if arguments.topology.is_some() || arguments.cabling.is_some() {
        let fabric = chosen.fabric()?;
        if let Some(path) = &arguments.topology {
            output::save(path, |out| write!(out, "{}", fabric.ibnetdiscover()))?;
        }
        if let Some(path) = &arguments.cabling {
            output::save(path, |out| write!(out, "{}", fabric.cabling_list()))?;
        }
    }
    if prints_a_file {
        chosen.caveats().iter().for_each(output::warn);
    } else if arguments.json {
        let plans: Vec<_> = plans.iter().map(to_json).collect();
        output::print_json(&json!({ "plans": plans }))?;
    } else {
        output::print(|out| write_table(out, &plans))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn design(&self) -> Design {
        let design = Design::new(self.radix)
            .with_oversubscription(self.oversubscription)
            .with_host_rate(self.host_rate)
            .with_uplink_rate(self.uplink_rate.unwrap_or(self.host_rate))
            .with_lmc(self.lmc);
        let design = self.hosts.map_or(design, |hosts| design.with_hosts(hosts));
        let design = self.servers.zip(self.rails).map_or(design, |(servers, rails)| {
            design
                .with_servers(servers, rails)
                .with_storage(self.storage.unwrap_or(0), self.storage_adapters)
        });
        self.tiers.map_or(design, |tiers| design.with_tiers(tiers))
    }
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    let (down, up) = text.split_once(':').unwrap_or((text, "1"));
    match (down.parse::<f64>(), up.parse::<f64>()) {
        (Ok(down), Ok(up)) => Ok(down / up),
        _ => Err("expected a ratio such as 2, 1.5 or 5:3"),
    }
}

/// The figures of one plan, under their titles.
fn column(plan: &Plan) -> Vec<(&'static str, String)> {
    let by_tier: Vec<_> = plan.switches_by_tier().iter().map(usize::to_string).collect();
    let pair_cables: Vec<_> =
        plan.upper_tiers().iter().map(|it| it.cables_per_pair.to_string()).collect();
    let or_dash = |text: String| if text.is_empty() { "-".to_owned() } else { text };
    let of_rails = [
        ("rails", plan.rails().to_string()),
        ("groups of servers", plan.groups().to_string()),
        ("leaves for storage", plan.storage_leaves().to_string()),
    ];
    let figures = [
        (if plan.rails() > 0 { "adapters" } else { "hosts" }, plan.hosts().to_string()),
        ("tiers", by_tier.len().to_string()),
        ("switches", plan.switches().to_string()),
        ("  leaves, spines, cores", by_tier.join(", ")),
        ("hosts on a leaf", plan.hosts_per_leaf().to_string()),
        ("uplinks of a leaf", plan.uplinks_per_leaf().to_string()),
        ("cables", (plan.hosts() + plan.switch_cables()).to_string()),
        ("  between switches", plan.switch_cables().to_string()),
        ("  for each pair, by tier", or_dash(pair_cables.join(", "))),
        ("spare ports", plan.spare_ports().to_string()),
        ("oversubscription", format!("{:.2}:1", plan.oversubscription())),
        ("  with a spine lost", or_dash(plan.spine_loss().map(describe).unwrap_or_default())),
        ("  with an uplink lost", or_dash(plan.cable_loss().map(describe).unwrap_or_default())),
        ("bisection, each way", format!("{} Gb/s", plan.bisection_mbps() / 1000)),
        ("paths between leaves", plan.paths_between_leaves().to_string()),
        ("LIDs", plan.lids().to_string()),
    ];
    of_rails.into_iter().filter(|_| plan.rails() > 0).chain(figures).collect()
}

fn describe(loss: Loss) -> String {
    let leaves = format!("{} {}", loss.leaves, if loss.leaves == 1 { "leaf" } else { "leaves" });
    match loss.oversubscription {
        Some(ratio) => format!("{ratio:.2}:1, {leaves}"),
        None => format!("cuts off {leaves}"),
    }
}

fn write_table(out: &mut dyn Write, plans: &[Plan]) -> io::Result<()> {
    let columns: Vec<_> = plans.iter().map(column).collect();
    let width = columns.iter().flatten().map(|(_, cell)| cell.len()).fold(6, usize::max) + 2;
    write!(out, "{:24}", "")?;
    (1..=plans.len()).try_for_each(|number| write!(out, "{:>width$}", format!("plan {number}")))?;
    for (row, (title, _)) in columns[0].iter().enumerate() {
        write!(out, "\n{title:24}")?;
        columns.iter().try_for_each(|column| write!(out, "{:>width$}", column[row].1))?;
    }
    writeln!(out)?;
    for (number, plan) in (1..).zip(plans) {
        plan.caveats()
            .iter()
            .try_for_each(|caveat| writeln!(out, "warning: plan {number}: {caveat}"))?;
    }
    Ok(())
}

fn to_json(plan: &Plan) -> Value {
    let loss = |loss: Loss| json!({ "leaves": loss.leaves, "share": loss.share, "oversubscription": loss.oversubscription });
    json!({
        "hosts": plan.hosts(),
        "rails": plan.rails(),
        "groups": plan.groups(),
        "storage_leaves": plan.storage_leaves(),
        "tiers": plan.switches_by_tier().len(),
        "switches": plan.switches(),
        "switches_by_tier": plan.switches_by_tier(),
        "hosts_per_leaf": plan.hosts_per_leaf(),
        "uplinks_per_leaf": plan.uplinks_per_leaf(),
        "cables": plan.hosts() + plan.switch_cables(),
        "switch_cables": plan.switch_cables(),
        "cables_per_pair": plan.upper_tiers().iter().map(|it| it.cables_per_pair).collect::<Vec<_>>(),
        "spare_ports": plan.spare_ports(),
        "oversubscription": plan.oversubscription(),
        "spine_loss": plan.spine_loss().map(loss),
        "cable_loss": plan.cable_loss().map(loss),
        "bisection_gbps": plan.bisection_mbps() as f64 / 1000.0,
        "paths_between_leaves": plan.paths_between_leaves(),
        "lids": plan.lids(),
        "warnings": plan.caveats().iter().map(ToString::to_string).collect::<Vec<_>>(),
    })
}
