//! `ibfab query`: reads an attribute of a node, or records of subnet administration.

mod show;

use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use ibfab::mad::{Destination, Limits, Transport};
use ibfab::sa::{self, Search};
use ibfab::scan::query::{Query, Target, attribute_named};
use ibfab::wire::catalog::{self, Entry};
use ibfab::wire::cc::CcKey;
use ibfab::wire::mad::Class;
use ibfab::wire::sa::PathRecord;
use ibfab::wire::{self, PKey, Sl, SmKey};

use self::show::{OutputFormat, RawAttribute};
use crate::exit::{Failure, Outcome};
use crate::keys::secret;
use crate::port::Pace;
use crate::scan::ScanArguments;
use crate::{output, target};

/// Read an attribute of a node or records of the SA, like smpquery and saquery. Changes nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab query --list
  ibfab query NodeInfo                       of the local node
  ibfab query PortInfo 'leaf1[5]'
  ibfab query PortCountersExtended 17        by LID
  ibfab query LinearForwardingTable 0,1      by directed route
  ibfab query NodeRecord NodeType=Switch
  ibfab query PathRecord SLID=1 DLID=7 --json
  ibfab query 0x15 leaf1 --modifier 5        by number, in hex

Exits 1 if nothing answers, or no record matches.")]
pub(crate) struct Arguments {
    /// The attribute or record: a name in any case, or a number
    #[arg(required_unless_present = "list")]
    attribute: Option<String>,
    #[arg(value_name = "PORT | FIELD=VALUE", help = format!(
        "For an attribute: {} [default: the local port]\nFor SA records: the field values to match",
        target::HELP.replacen('A', "a", 1),
    ))]
    words: Vec<String>,
    /// List the attributes and records that have a name
    #[arg(long, conflicts_with = "attribute")]
    list: bool,
    /// The management class: Subn, SubnAdm, Perf, CC or a number [default: the attribute's, or Subn]
    #[arg(long, value_parser = class)]
    class: Option<Class>,
    /// Send only this AttributeModifier [default: every modifier that the port and the table need]
    #[arg(long, value_name = "N", value_parser = number::<u32>)]
    modifier: Option<u32>,
    /// Print the bytes in hex, keys included
    #[arg(long)]
    raw: bool,
    /// Print JSON: a list with an object for each block, port or record
    #[arg(long)]
    json: bool,
    /// The SA_Key, which makes the SA treat the request as trusted
    #[arg(long, value_name = "KEY", value_parser = secret::<SmKey>())]
    sa_key: Option<SmKey>,
    /// The CC_Key, for congestion control attributes
    #[arg(long, value_name = "KEY", value_parser = secret::<CcKey>())]
    cc_key: Option<CcKey>,
    #[command(flatten)]
    scan: ScanArguments,
}

fn number<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    wire::parse_number(text)
        .ok_or_else(|| format!("expected a number of {} bits", 8 * size_of::<T>()))
}

fn class(text: &str) -> Result<Class, ibfab::wire::ParseError> {
    number(text).map(Class::from_code).or_else(|_| text.parse())
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let Some(name) = &arguments.attribute else {
        output::print(show::list)?;
        return Ok(ExitCode::SUCCESS);
    };
    let id = number::<u16>(name).ok();
    let style = OutputFormat { is_raw: arguments.raw || id.is_some(), is_json: arguments.json };
    let class = arguments.class.unwrap_or(Class::SubnetLidRouted);
    let entry = match id {
        Some(id) if class != Class::SubnetAdministration => {
            return ask_node(&arguments, Query::raw(class, id), style);
        }
        Some(id) => catalog::by_id(class, id).context("subnet administration has no such record"),
        None => find_entry(name, arguments.class, !arguments.words.is_empty()),
    };
    match entry.map_err(Failure::bad_input)? {
        entry if entry.class() == Class::SubnetAdministration => ask_sa(&arguments, entry, style),
        entry => ask_node(&arguments, Query::of(entry), style),
    }
}

fn find_entry(name: &str, class: Option<Class>, has_port: bool) -> anyhow::Result<&'static Entry> {
    if let Some(entry) = attribute_named(name, class, has_port) {
        return Ok(entry);
    }
    let candidates: Vec<_> =
        class.map_or_else(|| catalog::all().collect(), |it| catalog::of_class(it).iter().collect());
    match ibfab::text::closest_name(name, candidates.iter().map(|entry| entry.name())) {
        Some(near) => bail!("there is no attribute {name:?}; did you mean {near}?"),
        None => bail!("there is no attribute {name:?}; `ibfab query --list` names them all"),
    }
}

fn ask_node(arguments: &Arguments, query: Query, style: OutputFormat) -> Outcome {
    let Arguments { scan, words, .. } = arguments;
    if let [_, second, ..] = &words[..] {
        let error = anyhow!("{second:?} is one word too many; name a port as in 'leaf1[5]'");
        return Err(Failure::bad_input(error));
    }
    let query = arguments.modifier.map_or(query, |modifier| query.with_modifier(modifier));

    let mut transport = scan.port.open_configured(Pace::Unbounded)?;
    let keys = scan.keys(&transport)?;
    let query = query.with_keys(keys.m_key(), arguments.cc_key.unwrap_or(keys.cc_key()));
    let target = match words.first() {
        Some(name) => name.parse().or_else(|_| find_target(scan, &mut transport, name))?,
        None => Target::LOCAL,
    };
    let sl = query.is_general().then(|| path_sl(&mut transport, target)).flatten();
    let query = sl.into_iter().fold(query, Query::with_sl);
    let is_limited = query.is_general() && transport.status().is_some_and(|it| !it.p_key.is_full());
    let answers = query.ask(&mut scan.client(transport)?, target).with_context(|| target.node);
    if answers.is_err() && is_limited {
        output::note(
            "the local port is no full member of the default partition, so only full members answer it",
        );
    }
    let answers = answers?;
    let items = answers.iter().map(|answer| RawAttribute {
        label: answer.label(),
        fields: answer.fields(),
        bytes: answer.data(),
    });
    style.print(&items.collect::<Vec<_>>())?;
    if answers.is_empty() {
        output::note("the table has no entries");
    }
    Ok(ExitCode::SUCCESS)
}

/// The SL of the SA's PathRecord to a LID. The query can do without it, so the SA gets only one
/// try.
fn path_sl(transport: &mut impl Transport, target: Target) -> Option<Sl> {
    let Destination::Lid(lid) = target.node else { return None };
    transport.status()?;
    let mut client =
        sa::Client::connect(transport).ok()?.with_limits(Limits::default().with_retries(0));
    let query =
        wire::sa::Query::new().with(PathRecord::SGID, client.gid()).with(PathRecord::DLID, lid);
    client.table(query.with(PathRecord::P_KEY, PKey::DEFAULT)).ok()?.first().map(PathRecord::sl)
}

fn find_target(
    scan: &ScanArguments,
    transport: &mut impl Transport,
    name: &str,
) -> Result<Target, Failure> {
    let subnet = scan.discover_on(transport)?;
    subnet.find_target(name).map_err(|error| target::explain(&subnet, error))
}

fn ask_sa(arguments: &Arguments, entry: &'static Entry, style: OutputFormat) -> Outcome {
    let Arguments { scan, words, .. } = arguments;
    let add = |search: Search, word: &String| -> anyhow::Result<Search> {
        let (name, value) = word.split_once('=').with_context(|| {
            format!("records are chosen by FIELD=VALUE, such as LID=7, and not by {word:?}")
        })?;
        Ok(search.with(name, value)?)
    };
    let search = words.iter().try_fold(Search::new(entry), add).map_err(Failure::bad_input)?;

    let client = scan.sa_client(scan.port.open_with_sa()?)?;
    let mut client = arguments.sa_key.into_iter().fold(client, sa::Client::with_key);
    let records = client.search(&search)?;
    let items = records.iter().map(|record| RawAttribute {
        label: "",
        fields: entry.decode(record).ok(),
        bytes: record.get(..entry.size()).unwrap_or(record),
    });
    style.print(&items.collect::<Vec<_>>())?;
    match records.is_empty() {
        true => Err(anyhow!("no {} matches", entry.name()).into()),
        false => Ok(ExitCode::SUCCESS),
    }
}
