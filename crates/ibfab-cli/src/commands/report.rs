//! `ibfab report`: draws a fabric, or writes it for other programs.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{anyhow, bail};
use ibfab::health::Verdict;
use ibfab::report::findings::Survey;
use ibfab::report::page::{Colouring, HeldCable, Report};
use ibfab::report::slurm::TopologyConf;
use ibfab::topo::{Fabric, HostList};
use ibfab_daemon::control::{self, MasterView};

use crate::exit::{Failure, Outcome};
use crate::folders::CACHE_FOLDER;
use crate::hosts::Hosts;
use crate::output_path::OutputPath;
use crate::source::{LoadedFabric, SourceArguments};
use crate::{input, output};

/// Draw a live or saved fabric as one web page, or write it for other programs
///
/// The page shows the topology, the servers on each rail, the links with the most load, the lowest
/// rate or the most errors, what `ibfab check` finds, and the path between any two hosts. It needs
/// no other file and no network.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab report --out fabric.html                       the live fabric, with its error counters
  ibfab report site.topo --tables lfts --out site.html
  ibfab report site.topo --colour rate --out site.svg
  ibfab report --out topology.conf                     for Slurm
  ibfab report --format slurm-block --hosts 'gpu[001-256]'
  ibfab report site.topo --format dot | dot -Tpdf > site.pdf")]
pub(crate) struct Arguments {
    /// A saved fabric, or - for standard input [default: the live fabric]
    file: Option<PathBuf>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "PATH", required_unless_present_any = ["format", "json"])]
    #[arg(value_parser = OutputPath::or_stdout())]
    out: Option<OutputPath>,
    /// What to write [default: by the ending of PATH: .html, .svg, .dot, .json, .conf or .yaml]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Colour the cables by load, rate, errors, traffic or health. A web page lets its reader
    /// change this [default: load]
    #[arg(long, alias = "color", value_name = "BY")]
    colour: Option<Colouring>,
    /// In the Slurm and Kubernetes formats, list only these hosts. Give a file of host names, or a
    /// Slurm hostlist
    #[arg(long, value_name = "FILE")]
    hosts: Option<PathBuf>,
    /// The heading [default: the name of FILE]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    #[command(flatten)]
    source: SourceArguments,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Html,
    Svg,
    Dot,
    Json,
    Slurm,
    SlurmBlock,
    SlurmYaml,
    K8sLabels,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let out = arguments.out.as_deref().filter(|&path| path != "-");
    let format = arguments.checked_format(out).map_err(Failure::bad_input)?;
    let hosts = arguments.hosts.as_deref().map(Hosts::read).transpose()?;
    let source = arguments.source.load(arguments.file.as_deref())?;
    let text = match format {
        Format::Html => arguments.render(source, |report| report.to_html())?,
        Format::Svg => arguments.render(source, |report| report.to_svg())?,
        Format::Dot => arguments.render(source, |report| report.to_dot())?,
        Format::Json => arguments.render(source, |report| report.to_json())?,
        Format::Slurm => topology_conf(&source.survey, hosts)?.to_string(),
        Format::SlurmBlock => topology_conf(&source.survey, hosts)?.blocks().to_string(),
        Format::SlurmYaml => topology_conf(&source.survey, hosts)?.yaml().to_string(),
        Format::K8sLabels => topology_conf(&source.survey, hosts)?.kubernetes_labels().to_string(),
    };
    match out {
        Some(path) => output::save(path, |out| out.write_all(text.as_bytes()))?,
        None => output::print(|out| out.write_all(text.as_bytes()))?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    /// What to write, unless the options are at odds.
    fn checked_format(&self, out: Option<&Path>) -> anyhow::Result<Format> {
        let ending = out.map(|path| path.extension().unwrap_or_default().to_ascii_lowercase());
        let by_ending = match ending.as_ref().map(|ending| ending.to_str()) {
            None | Some(Some("html" | "htm")) => Some(Format::Html),
            Some(Some("svg")) => Some(Format::Svg),
            Some(Some("dot" | "gv")) => Some(Format::Dot),
            Some(Some("json")) => Some(Format::Json),
            Some(Some("conf")) => Some(Format::Slurm),
            Some(Some("yaml" | "yml")) => Some(Format::SlurmYaml),
            Some(_) => None,
        };
        let Some(format) = self.format.or(self.json.then_some(Format::Json)).or(by_ending) else {
            bail!(
                "--out must end in .html, .svg, .dot, .json, .conf or .yaml, or --format must be given"
            );
        };
        if self.hosts.is_some()
            && matches!(format, Format::Html | Format::Svg | Format::Dot | Format::Json)
        {
            bail!("--hosts goes with the formats for a scheduler");
        }
        Ok(format)
    }

    fn render(
        &self,
        source: LoadedFabric,
        write: impl Fn(&Report<'_>) -> String,
    ) -> Result<String, Failure> {
        let survey = source.with_counters(Survey::USUAL_WATCH)?;
        if matches!(self.colour, Some(Colouring::Errors | Colouring::Traffic | Colouring::Health))
            && survey.counters.is_none()
        {
            let advice = "give an ibdiagnet folder, or leave the file out to read the live fabric";
            return Err(Failure::bad_input(anyhow!(
                "there are no error counters or traffic: {advice}"
            )));
        }
        let is_real = self.file.is_none() && !self.source.scan.port.is_simulated();
        let (verdicts, holds) = is_real.then(|| ask_master(&survey.fabric)).flatten().unzip();
        let inspection = survey.inspection();
        let (findings, skipped) = (inspection.findings(), inspection.skipped());
        let report = (Report::new(&survey.fabric).with_title(self.title(&survey.fabric)))
            .with_findings(&findings)
            .with_skipped(&skipped)
            .with_counters(survey.counters.as_ref().map(|[_, later]| later))
            .with_earlier_counters(survey.counters.as_ref().map(|[earlier, _]| earlier))
            .with_verdicts(verdicts.as_ref().and_then(Option::as_deref))
            .with_holds(holds.as_deref())
            .with_colouring(self.colour);
        Ok(write(&match &survey.routes {
            Some(routes) => report.with_routes(routes),
            None => report.with_planned_routes()?,
        }))
    }

    fn title(&self, fabric: &Fabric) -> String {
        self.title.clone().unwrap_or_else(|| match (&self.file, fabric.origin()) {
            (Some(file), _) => input::name(file.file_name().map_or(file, Path::new)),
            (None, Some(port)) => format!("Fabric of {}", port.node().description()),
            (None, None) => "Live fabric".to_owned(),
        })
    }
}

/// A scheduler's file cannot say that something is missing, so it is written only for a fabric that
/// was read whole.
fn topology_conf(survey: &Survey, hosts: Option<Hosts>) -> Result<TopologyConf<'_>, Failure> {
    if !survey.is_whole() {
        let problem =
            "the file is damaged or cut short, and Slurm would take it for the whole fabric";
        return Err(anyhow!(problem).into());
    }
    let conf = match &hosts {
        Some(hosts) => TopologyConf::for_hosts(&survey.fabric, &hosts.list),
        None => TopologyConf::new(&survey.fabric),
    };
    hosts.iter().try_for_each(|hosts| hosts.ensure_no_missing_file(conf.absent()))?;
    if !conf.absent().is_empty() {
        let absent = HostList::from_iter(conf.absent());
        output::warn(format_args!("hosts left out, since they are not on the fabric: {absent}"));
    }
    let advice = "name them with --node-name-map, or run rdma-ndd on their hosts";
    if conf.is_empty() {
        let problem = "no adapter on a switch has a description that names its host";
        return Err(anyhow!("{problem}: {advice}").into());
    }
    if let unnamed @ [first, ..] = conf.unnamed() {
        let count = unnamed.len();
        output::warn(format_args!("adapters left out, such as {first}: {count}; {advice}"));
    }
    Ok(conf)
}

/// The verdicts and holds of this fabric's master, if it runs on this machine.
fn ask_master(fabric: &Fabric) -> Option<(Option<Vec<Verdict>>, Vec<HeldCable>)> {
    let MasterView { verdicts, holds, .. } = control::master_of(&CACHE_FOLDER.path(), fabric)?;
    let holds = holds.into_iter().map(|it| HeldCable::new(it.ends, it.reason.name(), it.summary));
    Some((verdicts, holds.collect()))
}
