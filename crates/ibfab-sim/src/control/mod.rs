//! Faults and inspection as lines of text, for a simulator that runs as a server.

mod apply;

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use ibfab_topo::FindError;
use ibfab_wire::perf::Counter;
use ibfab_wire::{Lid, LinkRate, Mtu, PKey, PortNum};

use crate::FaultError;

/// One command for a running simulator, such as `pull leaf1[17]`. [`Control::HELP`] lists them.
///
/// Words are quoted as in a shell.
#[derive(Clone, Debug, PartialEq)]
pub struct Control {
    words: Vec<String>,
    action: Action,
}

/// Nodes and ports are still names here: only the simulator knows what they stand for.
#[derive(Clone, Debug, PartialEq)]
enum Action {
    Pull(String),
    Restore(String),
    Cable(String, String),
    Degrade(String, LinkRate),
    Reboot(String),
    Silence(String, bool),
    Describe(String, String),
    Slow(String, Duration),
    Twin(String, String),
    LftCapacity(String, u16),
    MftCapacity(String, u16),
    Route(String, Lid, PortNum),
    MulticastRoute(String, Lid, Vec<PortNum>),
    PKey(String, u16, PKey),
    Mtu(String, Mtu),
    Count(String, Vec<(Counter, u64)>),
    Rise(String, Vec<(Counter, f64)>),
    Narrow(String),
    Traffic(f64),
    Noisy(String, f64, bool),
    SlowHost(String, f64),
    Drop(f64, Option<String>),
    Delay(f64, Duration),
    Duplicate(f64),
    Show(String),
    Trace(String, Lid),
    Topology,
    Stats,
    Violations,
}

/// Why a [`Control`] cannot be read or carried out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ControlError {
    /// The words are not a command.
    #[error("{0}")]
    Usage(String),
    /// A name does not lead to one node or port.
    #[error(transparent)]
    Find(#[from] FindError),
    /// The fault does not fit the fabric as it is.
    #[error(transparent)]
    Fault(#[from] FaultError),
}

impl Control {
    /// The commands, one a line, and how nodes and ports are named.
    pub const HELP: &str = "\
pull NODE|PORT              Pull the cable at a port, or every cable of a node
restore NODE|PORT           Put pulled cables back
cable PORT PORT             Join two free ports
degrade PORT RATE           Retrain a link at no more than RATE, such as 1xSDR
reboot NODE                 Power-cycle a node
silence NODE                Make a node stop answering
wake NODE                   Make it answer again
slow NODE MILLISECONDS      Make a node answer each SMP so much later
twin NODE ORIGINAL          Give a node the GUIDs of another, and power-cycle it
lft SWITCH ENTRIES          Give a switch an LFT of this size, and power-cycle it
mft SWITCH ENTRIES          Give a switch an MFT of this size, and power-cycle it
describe NODE TEXT          Change a node's description
route SWITCH LID NUMBER     Overwrite one entry of a forwarding table
mroute SWITCH MLID [N]...   Overwrite one entry of a multicast table
pkey PORT INDEX KEY         Overwrite one entry of a P_Key table
mtu PORT BYTES              Give a port this largest MTU, and retrain its link
counter PORT NAME=VALUE...  Set counters, such as SymbolErrorCounter=7
rise PORT NAME=RATE...      Make counters rise by so much a second
narrow NODE                 Give a node only the narrow counters
traffic PERCENT             Make each host send that share of its rate, evenly to all others
noisy PORT RATE [fec]       Give a cable a bit error rate, such as 1e-9, or one before FEC
slow-host PORT PERCENT      Make a host take packets in at that share of its rate
drop PERCENT [NODE]         Lose that share of all packets, or of those for one node
delay PERCENT MILLISECONDS  Hold that share of packets back for up to so long
duplicate PERCENT           Deliver that share of packets twice
show PORT                   Print a port's PortInfo
trace PORT LID              Follow a data packet to a unicast or multicast LID
topology                    Print the fabric as it is now
stats                       Print counts of SMPs and of dropped packets
violations                  Print the rules that managers have broken

A NODE is an id from the topology file, a description, a host name or a GUID.
A PORT is NODE[NUMBER]. A NODE alone is a switch's port 0, or a host's first cabled port.";

    /// Reads a command that is already split into words.
    ///
    /// # Errors
    /// If the words are not a command.
    pub fn from_words(words: Vec<String>) -> Result<Self, ControlError> {
        let borrowed: Vec<&str> = words.iter().map(String::as_str).collect();
        Ok(Self { action: parse(&borrowed).map_err(ControlError::Usage)?, words })
    }

    /// Whether each line of the answer is a problem, so that an empty answer means all is well.
    pub fn lists_problems(&self) -> bool {
        self.action == Action::Violations
    }
}

impl FromStr for Control {
    type Err = ControlError;

    fn from_str(line: &str) -> Result<Self, Self::Err> {
        let unclosed = || ControlError::Usage("a quotation mark is not closed".to_owned());
        Self::from_words(shlex::split(line).ok_or_else(unclosed)?)
    }
}

/// The command as a line that reads back the same.
impl Display for Control {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let line = shlex::Quoter::new().allow_nul(true).join(self.words.iter().map(String::as_str));
        f.write_str(&line.unwrap_or_default())
    }
}

fn parse(words: &[&str]) -> Result<Action, String> {
    Ok(match *words {
        ["pull", place] => Action::Pull(place.into()),
        ["restore", place] => Action::Restore(place.into()),
        ["cable", port, peer] => Action::Cable(port.into(), peer.into()),
        ["degrade", port, rate] => Action::Degrade(port.into(), value(rate)?),
        ["reboot", node] => Action::Reboot(node.into()),
        ["silence", node] => Action::Silence(node.into(), true),
        ["wake", node] => Action::Silence(node.into(), false),
        ["slow", node, time] => Action::Slow(node.into(), Duration::from_millis(value(time)?)),
        ["twin", node, original] => Action::Twin(node.into(), original.into()),
        ["lft", switch, entries] => Action::LftCapacity(switch.into(), value(entries)?),
        ["mft", switch, entries] => Action::MftCapacity(switch.into(), value(entries)?),
        ["describe", node, ref words @ ..] if !words.is_empty() => {
            Action::Describe(node.into(), words.join(" "))
        }
        ["route", switch, lid, port] => Action::Route(switch.into(), value(lid)?, value(port)?),
        ["mroute", switch, lid, ref ports @ ..] => Action::MulticastRoute(
            switch.into(),
            value(lid)?,
            ports.iter().copied().map(value).collect::<Result<_, _>>()?,
        ),
        ["pkey", port, index, key] => Action::PKey(port.into(), value(index)?, value(key)?),
        ["mtu", port, mtu] => Action::Mtu(port.into(), value(mtu)?),
        ["counter", port, ref settings @ ..] if !settings.is_empty() => Action::Count(
            port.into(),
            settings.iter().map(|it| setting("counter", it, value)).collect::<Result<_, _>>()?,
        ),
        ["rise", port, ref settings @ ..] if !settings.is_empty() => Action::Rise(
            port.into(),
            settings.iter().map(|it| setting("rise", it, rate)).collect::<Result<_, _>>()?,
        ),
        ["narrow", node] => Action::Narrow(node.into()),
        ["traffic", percent] => Action::Traffic(share(percent)?),
        ["noisy", port, rate] => Action::Noisy(port.into(), bit_error_rate(rate)?, false),
        ["noisy", port, rate, "fec"] => Action::Noisy(port.into(), bit_error_rate(rate)?, true),
        ["slow-host", port, percent] => Action::SlowHost(port.into(), share(percent)?),
        ["drop", percent] => Action::Drop(share(percent)?, None),
        ["drop", percent, node] => Action::Drop(share(percent)?, Some(node.into())),
        ["delay", percent, time] => {
            Action::Delay(share(percent)?, Duration::from_millis(value(time)?))
        }
        ["duplicate", percent] => Action::Duplicate(share(percent)?),
        ["show", port] => Action::Show(port.into()),
        ["trace", port, lid] => Action::Trace(port.into(), value(lid)?),
        ["topology"] => Action::Topology,
        ["stats"] => Action::Stats,
        ["violations"] => Action::Violations,
        _ => return Err(usage(words.first().copied().unwrap_or_default())),
    })
}

/// The form of `command`, or the names of all commands if it is none.
fn usage(command: &str) -> String {
    let lines = Control::HELP.lines().take_while(|line| !line.is_empty());
    let forms = lines.filter_map(|line| line.split("  ").next());
    let name = |form: &'static str| form.split(' ').next().unwrap_or(form);
    match forms.clone().find(|form| name(form) == command) {
        Some(form) => format!("usage: {form}"),
        None => {
            let names: Vec<_> = forms.map(name).collect();
            format!("{command:?} is not one of the commands: {}", names.join(", "))
        }
    }
}

fn value<T: FromStr<Err: Display>>(word: &str) -> Result<T, String> {
    word.parse().map_err(|error| format!("{word:?}: {error}"))
}

fn share(percent: &str) -> Result<f64, String> {
    let number = percent.strip_suffix('%').unwrap_or(percent).parse::<f64>().ok();
    let number = number.filter(|number| (0.0..=100.0).contains(number));
    number
        .map(|it| it / 100.0)
        .ok_or_else(|| format!("{percent:?} is not a percentage from 0 to 100"))
}

fn rate(word: &str) -> Result<f64, String> {
    let number = word.parse().ok().filter(|number| (0.0..=1e15).contains(number));
    number.ok_or_else(|| format!("{word:?} is not a rate from 0 to 1e15"))
}

fn bit_error_rate(word: &str) -> Result<f64, String> {
    let number = word.parse().ok().filter(|number| (0.0..=1.0).contains(number));
    number.ok_or_else(|| format!("{word:?} is not a bit error rate from 0 to 1, such as 1e-9"))
}

fn setting<T>(
    command: &str,
    word: &str,
    read: fn(&str) -> Result<T, String>,
) -> Result<(Counter, T), String> {
    let (name, number) = word.split_once('=').ok_or_else(|| usage(command))?;
    Ok((value(name)?, read(number)?))
}
