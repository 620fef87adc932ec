//! The options that say who sends what.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use clap::ValueEnum;
use ibfab::flow::{Crowd, Matrix, Pattern, Size, Traffic, TrafficJob};
use ibfab::route::host_order;
use ibfab::topo::{Cluster, Fabric, HostList, Port, PortId};
use ibfab::wire::Sl;

use crate::exit::Failure;
use crate::input;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Traffic")]
pub(super) struct WorkloadOptions {
    /// Who sends to whom [default: uniform, or matrix with --matrix]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    pattern: Option<PatternName>,
    /// The share of line rate that senders offer. Several values, separated by commas, give a table
    #[arg(long, value_name = "SHARE", default_value = "1", value_delimiter = ',', value_parser = share)]
    pub(super) load: Vec<f64>,
    /// Stop after each sender has sent this much, and report the time taken [default: no limit;
    /// 4MiB for collectives]
    #[arg(long, value_name = "SIZE")]
    bytes: Option<Size>,
    /// The payload of a message [default: one full packet]
    #[arg(long, value_name = "SIZE")]
    message: Option<Size>,
    /// Run the pattern once on each rail, all at once [default pattern: ring-allreduce]
    #[arg(long, conflicts_with_all = ["job", "target", "matrix"])]
    by_rail: bool,
    /// A file with the hosts that take part, in order: one on each line, or a Slurm hostlist
    /// [default: all hosts, by name]
    #[arg(long, value_name = "FILE")]
    host_file: Option<PathBuf>,
    /// For shift: how many hosts further on each host sends [default: the hosts of one leaf]
    #[arg(long, value_name = "HOSTS")]
    shift: Option<usize>,
    /// For leaf-local and pod-local: the share of messages that stay local [default: 1]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    local_share: Option<f64>,
    /// For hot-spot and incast: the host that is sent to. For broadcast: the sender [default: the
    /// first host]
    #[arg(long, value_name = "HOST")]
    target: Option<String>,
    /// For hot-spot and incast: how many hosts send to the target [default: an eighth for hot-spot,
    /// all for incast]
    #[arg(long, value_name = "N")]
    senders: Option<usize>,
    /// For hot-spot and incast: the SL of those senders. Other traffic has SL 0
    #[arg(long, value_name = "SL")]
    hot_sl: Option<Sl>,
    /// For matrix: a CSV file of source,destination,share lines
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Add a job, such as uniform=1-64 or shift@50%=hosts.txt; may be repeated. HOSTS is a file, or
    /// a range of positions in the hosts sorted by name, counting from 1
    #[arg(long, value_name = "PATTERN[@LOAD]=HOSTS", value_parser = job)]
    #[arg(conflicts_with_all = ["pattern", "host_file", "shift", "local_share", "target", "senders", "hot_sl", "matrix"])]
    job: Vec<JobOption>,
}

#[derive(Clone, Debug)]
struct JobOption {
    text: String,
    pattern: PatternName,
    load: f64,
    hosts: String,
}

fn job(text: &str) -> Result<JobOption, &'static str> {
    let (traffic, hosts) = text.split_once('=').ok_or("expected a job such as uniform=1-64")?;
    let (pattern, load) = traffic.split_once('@').unwrap_or((traffic, "1"));
    let pattern = PatternName::from_str(pattern.trim(), true)
        .ok()
        .filter(|&name| name != PatternName::Matrix);
    let pattern = pattern.ok_or("expected a name that --pattern takes, other than matrix")?;
    Ok(JobOption { text: text.to_owned(), pattern, load: share(load)?, hosts: hosts.to_owned() })
}

impl JobOption {
    fn hosts(&self, fabric: &Fabric) -> Result<Vec<PortId>, Failure> {
        let place = |text: &str| text.trim().parse::<usize>().ok();
        let places =
            self.hosts.split_once('-').and_then(|(first, last)| place(first).zip(place(last)));
        let Some((first, last)) = places else { return read_hosts(Path::new(&self.hosts), fabric) };
        let all = host_order(fabric).into_iter().filter(|port| !port.node().is_built_in());
        let all: Vec<_> = all.map(Port::id).collect();
        let hosts = first.checked_sub(1).and_then(|start| all.get(start..last));
        let problem = || anyhow!("--job {}: the hosts are 1-{}", self.text, all.len());
        hosts.map(<[_]>::to_vec).ok_or_else(|| Failure::bad_input(problem()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum PatternName {
    Uniform,
    #[value(aliases = ["local", "leaf"])]
    LeafLocal,
    #[value(alias = "pod")]
    PodLocal,
    #[value(alias = "hotspot")]
    HotSpot,
    Incast,
    Permutation,
    Shift,
    #[value(alias = "alltoall")]
    AllToAll,
    #[value(alias = "multicast")]
    Broadcast,
    #[value(aliases = ["ring", "allreduce", "allreduce-ring"])]
    RingAllreduce,
    #[value(aliases = ["tree", "allreduce-tree"])]
    TreeAllreduce,
    Matrix,
}

/// A number, or a percentage.
pub(super) fn share(text: &str) -> Result<f64, &'static str> {
    let (number, scale) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let number: f64 = number.trim().parse().map_err(|_| "expected a share, such as 0.5 or 50%")?;
    Ok(number / scale)
}

impl WorkloadOptions {
    pub(super) fn apply<'a>(
        &self,
        traffic: Traffic<'a>,
        fabric: &Fabric,
    ) -> Result<Traffic<'a>, Failure> {
        let usual = if self.matrix.is_some() { PatternName::Matrix } else { PatternName::Uniform };
        let usual = if self.by_rail { PatternName::RingAllreduce } else { usual };
        let pattern = self.pattern(self.pattern.unwrap_or(usual), fabric)?;
        let mut traffic = traffic.with_pattern(pattern.clone());
        for job in &self.job {
            let (hosts, pattern) = (job.hosts(fabric)?, self.pattern(job.pattern, fabric)?);
            traffic =
                traffic.with_job(TrafficJob::new(&job.text, hosts, pattern).with_load(job.load));
        }
        traffic = self.bytes.into_iter().fold(traffic, Traffic::with_bytes);
        traffic = self.message.into_iter().fold(traffic, Traffic::with_message);
        let hosts = self.host_file.as_deref().map(|path| read_hosts(path, fabric)).transpose()?;
        if self.by_rail {
            let jobs = TrafficJob::by_rail(fabric, hosts.as_deref(), &pattern);
            return Ok(jobs
                .map_err(Failure::bad_input)?
                .into_iter()
                .fold(traffic, Traffic::with_job));
        }
        Ok(hosts.into_iter().fold(traffic, Traffic::with_hosts))
    }

    fn pattern(&self, name: PatternName, fabric: &Fabric) -> Result<Pattern, Failure> {
        self.check_that_options_fit(name).map_err(Failure::bad_input)?;
        let target =
            self.target.as_deref().map(|name| fabric.find_host_port(name).context("--target"));
        let target = target.transpose().map_err(Failure::bad_input)?.map(|port| port.id());
        let mut crowd = target.into_iter().fold(Crowd::new(), Crowd::with_target);
        crowd = self
            .senders
            .into_iter()
            .fold(crowd, Crowd::with_senders)
            .with_sl(self.hot_sl.unwrap_or_default());
        let share = self.local_share.unwrap_or(1.0);
        Ok(match name {
            PatternName::Uniform => Pattern::Uniform,
            PatternName::LeafLocal => Pattern::LocalToLeaf { share },
            PatternName::PodLocal => Pattern::LocalToPod { share },
            PatternName::HotSpot => Pattern::HotSpot(crowd),
            PatternName::Incast => Pattern::Incast(crowd),
            PatternName::Permutation => Pattern::Permutation,
            PatternName::Shift => Pattern::Shift { by: self.shift },
            PatternName::AllToAll => Pattern::AllToAll,
            PatternName::Broadcast => Pattern::Broadcast { root: target },
            PatternName::RingAllreduce => Pattern::RingAllReduce,
            PatternName::TreeAllreduce => Pattern::TreeAllReduce,
            PatternName::Matrix => {
                let path = self
                    .matrix
                    .as_deref()
                    .context("the pattern matrix needs --matrix FILE")
                    .map_err(Failure::bad_input)?;
                let matrix = Matrix::parse(&input::read_bytes(path)?, fabric);
                Pattern::Matrix(
                    matrix
                        .with_context(|| path.display().to_string())
                        .map_err(Failure::bad_input)?,
                )
            }
        })
    }

    /// Refuses an option that the pattern would ignore, since it is probably a mistake.
    fn check_that_options_fit(&self, name: PatternName) -> anyhow::Result<()> {
        let has_crowd = matches!(name, PatternName::HotSpot | PatternName::Incast);
        let options = [
            ("--shift", self.shift.is_some(), name == PatternName::Shift),
            (
                "--local-share",
                self.local_share.is_some(),
                matches!(name, PatternName::LeafLocal | PatternName::PodLocal),
            ),
            ("--target", self.target.is_some(), has_crowd || name == PatternName::Broadcast),
            ("--senders", self.senders.is_some(), has_crowd),
            ("--hot-sl", self.hot_sl.is_some(), has_crowd),
            ("--matrix", self.matrix.is_some(), name == PatternName::Matrix),
            (
                "--message",
                self.message.is_some(),
                !matches!(name, PatternName::AllToAll | PatternName::RingAllreduce),
            ),
        ];
        match options.into_iter().find(|&(_, is_given, fits)| is_given && !fits) {
            Some((option, ..)) => {
                Err(anyhow!("{option} does not apply to this --pattern: see --help"))
            }
            None => Ok(()),
        }
    }
}

fn read_hosts(path: &Path, fabric: &Fabric) -> Result<Vec<PortId>, Failure> {
    let bytes = input::read_bytes(path)?;
    // Slurm's ranges, and servers with several adapters, are no single ports.
    let hosts = fabric.find_host_ports(&bytes).or_else(|error| {
        let Ok(list) = HostList::read(&bytes) else { return Err(error.into()) };
        let found = Cluster::new(fabric).find_hosts(&list);
        match found.absent.first() {
            None => Ok(found.ports),
            Some(name)
                if !found.ports.is_empty() && !ibfab::text::decode(&bytes).contains(name) =>
            {
                Err(anyhow!("no host is named {name}"))
            }
            Some(_) => Err(error.into()),
        }
    });
    let hosts = hosts.with_context(|| path.display().to_string()).map_err(Failure::bad_input)?;
    Ok(hosts.into_iter().map(Port::id).collect())
}
