//! Writes a report as the text that `ibfab traffic` prints.

use std::fmt;

use ibfab_wire::Escaped;

use super::{CableUse, Level, Losses, Report};
use crate::Paths;

const VICTIMS_NAMED: usize = 5;

/// Writes a label and a value on one line, or returns the error.
macro_rules! row {
    ($f:expr, $label:expr, $($value:tt)*) => {
        writeln!($f, "{:<16} {}", $label, format_args!($($value)*))?
    };
}
pub(crate) use row;

/// Shows a share as a percentage.
pub(crate) struct Percent(pub(crate) f64);

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.0 > 0.0 && self.0 < 0.01 { 3 } else { 1 };
        f.pad(&format!("{:.decimals$}%", 100.0 * self.0))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_setting(f)?;
        self.write_results(f)?;
        super::jobs::write_table(f, &self.jobs)?;
        if let Some(deadlock) = &self.deadlock_cycle {
            writeln!(
                f,
                "\nDeadlock on VL {}, found at {}. Each port waits for the next, and the last for the first:",
                deadlock.vl, deadlock.found_at
            )?;
            deadlock
                .cycle
                .iter()
                .try_for_each(|port| writeln!(f, "  {port} ({})", port.node_guid))?;
        }
        self.write_cables(f, "Busiest cables", &self.busiest_cables)?;
        self.write_cables(f, "Most stalled cables", &self.most_stalled_cables)?;
        self.write_victims(f)
    }
}

impl Report {
    fn has_packets(&self) -> bool {
        self.level == Level::Packet
    }

    fn write_setting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        row!(
            f,
            "Traffic",
            "{} among {} hosts, at a load of {}",
            self.pattern,
            self.hosts,
            Percent(self.load)
        );
        let engine = if self.engine.is_empty() { "the given tables" } else { &self.engine };
        let caveat =
            if self.paths == Paths::Adaptive { " (modelled, and not programmed)" } else { "" };
        row!(f, "Paths", "{}{caveat}, from {}", self.paths, Escaped(engine));
        let runs = if self.runs > 1 { format!(", {} runs", self.runs) } else { String::new() };
        if self.has_packets() {
            row!(
                f,
                "Model",
                "packet level, {} measured{runs}, {} packet-hops",
                self.measured,
                self.packet_hops
            );
        } else {
            row!(f, "Model", "flow level{runs}: no queues, deadlock or spreading congestion");
        }
        Ok(())
    }

    fn write_results(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plus_or_minus = |margin: Option<String>| {
            margin.map(|margin| format!(" +/- {margin}")).unwrap_or_default()
        };
        let margin =
            plus_or_minus(self.throughput_margin.map(|margin| Percent(margin).to_string()));
        let slowest = match self.senders.len() {
            1 => String::new(),
            all => {
                format!(", and {} for the slowest of {all} senders", Percent(self.least_throughput))
            }
        };
        row!(f, "Throughput", "{}{margin} of line rate{slowest}", Percent(self.throughput));
        if let Some(time) = self.completion_time {
            row!(
                f,
                "Completion",
                "{time}{}",
                plus_or_minus(self.completion_margin.map(|margin| margin.to_string()))
            );
        }
        if self.unfinished {
            row!(f, "Completion", "never: some messages did not arrive");
        }
        for (label, latency) in
            [("Packet latency", self.latency), ("Message latency", self.message_latency)]
        {
            if let Some(latency) = latency {
                row!(f, label, "{latency}");
            }
        }
        match self.reorder_depth {
            0 if self.has_packets() => row!(f, "Reordered", "none"),
            0 => {}
            depth => row!(
                f,
                "Reordered",
                "{} of packets, by up to {depth} places",
                Percent(self.reordered)
            ),
        }
        if self.losses != Losses::default() {
            row!(f, "Losses", "{}", self.losses);
        }
        if self.unroutable > 0.0 {
            row!(
                f,
                "Unroutable",
                "{} of the traffic has no working route",
                Percent(self.unroutable)
            );
        }
        Ok(())
    }

    fn write_cables(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &str,
        cables: &[CableUse],
    ) -> fmt::Result {
        if cables.is_empty() {
            return Ok(());
        }
        let waits = if self.has_packets() { "  stalled  PortXmitWait" } else { "" };
        writeln!(f, "\n{title}\n    busy{waits}  cable")?;
        for cable in cables {
            write!(f, "{:>8}", Percent(cable.busy))?;
            if self.has_packets() {
                write!(f, " {:>8} {:>13}", Percent(cable.stalled), cable.xmit_wait)?;
            }
            writeln!(f, "  {} -> {}", cable.from, cable.to)?;
        }
        Ok(())
    }

    fn write_victims(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.victims.is_empty() {
            return Ok(());
        }
        writeln!(f, "\nVictims of congestion: {}, which use no full cable", self.victims.len())?;
        writeln!(f, "     got     fair  host")?;
        self.victims.iter().take(VICTIMS_NAMED).try_for_each(|victim| {
            writeln!(
                f,
                "{:>8} {:>8}  {}",
                Percent(victim.throughput),
                Percent(victim.fair_throughput),
                victim.host
            )
        })
    }
}
