//! What to compare, and the loop that compares it.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::thread::{JoinHandle, available_parallelism};
use std::time::Duration;

use ibfab_route::Routes;
use ibfab_topo::{Damage, Fabric, Generator, LidCache, LidPolicy, Port};
use ibfab_wire::Lmc;

use crate::contender::Kind;
use crate::run::{Failure, Run, Task};
use crate::{
    Contender, Machine, RepairCost, Results, Row, Spread, Status, isolation, opensm, program,
    thread,
};

/// An engine is not run again once its runs on a fabric have taken this long.
const ENOUGH_SECONDS: f64 = 2.0;

/// Engines, fabrics, seeds and damage. [`run`](Self::run) tries every combination, one at a time.
#[derive(Clone)]
#[must_use]
pub struct Benchmark {
    contenders: Vec<Contender>,
    subjects: Vec<Subject>,
    seeds: Vec<u64>,
    damage: Vec<Damage>,
    lmc: Option<Lmc>,
    repeats: usize,
    threads: usize,
    limit: Duration,
    has_own_processes: bool,
    on_row: Arc<dyn Fn(&Row) + Send + Sync>,
}

#[derive(Clone, Debug)]
struct Subject {
    name: String,
    source: Source,
    /// The places of those that run on it, unless all do.
    contenders: Option<Vec<usize>>,
}

#[derive(Clone, Debug)]
enum Source {
    Given(Arc<Fabric>),
    Generated(Generator),
}

impl Benchmark {
    /// No engines and no fabrics yet; seed 1, no damage, three repeats, and a limit of ten minutes.
    pub fn new() -> Self {
        Self {
            contenders: Vec::new(),
            subjects: Vec::new(),
            seeds: vec![1],
            damage: vec![Damage::Cables(0.0)],
            lmc: None,
            repeats: 3,
            threads: available_parallelism().map_or(1, usize::from),
            limit: Duration::from_secs(600),
            has_own_processes: false,
            on_row: Arc::new(|_| {}),
        }
    }

    /// Adds an engine. If one has its name and VLs already, it gets a number after its name.
    pub fn with_contender(mut self, contender: Contender) -> Self {
        let is_free = |name: &String| {
            !self.contenders.iter().any(|it| it.name() == name && it.vls == contender.vls)
        };
        let numbered = (2_usize..).map(|number| format!("{} ({number})", contender.name()));
        let name = std::iter::once(contender.name().to_owned()).chain(numbered).find(is_free);
        self.contenders.push(contender.with_name(name.unwrap_or_default()));
        self
    }

    /// Adds a fabric. Its ports keep their LIDs, and those without get some.
    pub fn with_fabric(self, name: impl Into<String>, fabric: Fabric) -> Self {
        self.with_subject(name.into(), Source::Given(Arc::new(fabric)))
    }

    /// Adds a fabric that is generated anew with each seed.
    pub fn with_generator(self, name: impl Into<String>, generator: Generator) -> Self {
        self.with_subject(name.into(), Source::Generated(generator))
    }

    fn with_subject(mut self, name: String, source: Source) -> Self {
        self.subjects.push(Subject { name, source, contenders: None });
        self
    }

    /// Runs only these engines on the fabric that was added last. Those that the benchmark lacks,
    /// by name and VLs, are added to it.
    pub fn only_for(mut self, contenders: impl IntoIterator<Item = Contender>) -> Self {
        let places = contenders.into_iter().map(|contender| {
            self.contenders
                .iter()
                .position(|it| it.has_same_name_and_vls(&contender))
                .unwrap_or_else(|| {
                    self.contenders.push(contender);
                    self.contenders.len() - 1
                })
        });
        let places = Some(places.collect());
        if let Some(subject) = self.subjects.last_mut() {
            subject.contenders = places;
        }
        self
    }

    /// Sets the seeds of the generators and of the damage.
    pub fn with_seeds(self, seeds: impl IntoIterator<Item = u64>) -> Self {
        Self { seeds: seeds.into_iter().collect(), ..self }
    }

    /// Sets the kinds and levels of damage, each of which is tried alone. A share of 0 is the whole
    /// fabric. On a damaged one, each engine routes afresh, and also repairs its routes of the whole.
    pub fn with_damage(self, damage: impl IntoIterator<Item = Damage>) -> Self {
        Self { damage: damage.into_iter().collect(), ..self }
    }

    /// Gives each host 2^`lmc` LIDs. The default is as many as any host of the fabric has.
    pub fn with_lmc(self, lmc: Lmc) -> Self {
        Self { lmc: Some(lmc), ..self }
    }

    /// Times each engine so often on each fabric, or until its runs there have taken two seconds.
    pub fn with_repeats(self, repeats: usize) -> Self {
        Self { repeats: repeats.max(1), ..self }
    }

    /// Gives each linked engine this many threads. The default is one for each core.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: threads.max(1), ..self }
    }

    /// Gives up on a run after this long.
    ///
    /// A process is killed. An engine in this process is [cancelled](ibfab_route::Job::check_cancelled);
    /// if it takes no notice, it is not run again while it hangs, and later rows say that it does.
    pub fn with_limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Gives each run of a linked engine a process of its own. Its peak memory is then known, and
    /// even an endless loop or a stack overflow harms no other row.
    ///
    /// That process is this program, started again with the same arguments. It does one task when
    /// it reaches [`run`](Self::run), and exits. So the program may run only one benchmark, and what
    /// it does before that must be harmless to repeat.
    pub fn with_own_processes(self) -> Self {
        Self { has_own_processes: true, ..self }
    }

    /// Has `show` told of each row as soon as it is known.
    pub fn with_progress(self, show: impl Fn(&Row) + Send + Sync + 'static) -> Self {
        Self { on_row: Arc::new(show), ..self }
    }

    /// Runs it all. Whatever goes wrong is told in the rows that it concerns.
    pub fn run(&self) -> Results {
        isolation::serve_if_asked(&self.contenders, self.threads);
        let stuck = self.contenders.iter().map(|_| None).collect();
        let mut runner = Runner { benchmark: self, stuck, rows: Vec::new() };
        for subject in &self.subjects {
            self.seeds.iter().for_each(|&seed| runner.run_seed(subject, seed));
        }
        let has_opensm = self.contenders.iter().any(|it| matches!(it.kind, Kind::OpenSm { .. }));
        let machine = Machine::this(self.threads, has_opensm.then(opensm::version).flatten());
        Results { machine, seeds: self.seeds.clone(), repeats: self.repeats, rows: runner.rows }
    }

    fn whole_fabric(&self, source: &Source, seed: u64) -> Result<Fabric, Box<dyn Error>> {
        let mut fabric = match source {
            Source::Given(fabric) => Fabric::clone(fabric),
            Source::Generated(generator) => generator.clone().with_seed(seed).generate()?,
        };
        let in_use = fabric.host_ports().filter(|port| port.lid().is_some()).map(Port::lmc).max();
        let policy = LidPolicy::new().with_lmc(self.lmc.or(in_use).unwrap_or_default());
        policy.assign(&mut fabric, &mut LidCache::new())?;
        Ok(fabric)
    }
}

impl Default for Benchmark {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Benchmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fabrics: Vec<_> = self.subjects.iter().map(|subject| &subject.name).collect();
        let mut fields = f.debug_struct("Benchmark");
        fields.field("contenders", &self.contenders).field("fabrics", &fabrics);
        fields.field("seeds", &self.seeds).field("damage", &self.damage).finish_non_exhaustive()
    }
}

/// Contenders are known by their places in the benchmark.
struct Runner<'a> {
    benchmark: &'a Benchmark,
    /// For each contender, the thread of a run that would not stop.
    stuck: Vec<Option<JoinHandle<()>>>,
    rows: Vec<Row>,
}

impl Runner<'_> {
    fn run_seed(&mut self, subject: &Subject, seed: u64) {
        let benchmark = self.benchmark;
        let whole = benchmark.whole_fabric(&subject.source, seed).map_err(Failure::not_run);
        let everyone = || (0..benchmark.contenders.len()).collect();
        for place in subject.contenders.clone().unwrap_or_else(everyone) {
            let (contender, mut earlier) = (&benchmark.contenders[place], None);
            for &damage in &benchmark.damage {
                let mut row = Row {
                    fabric: subject.name.clone(),
                    hosts: whole.as_ref().map_or(0, |fabric| fabric.host_ports().count()),
                    switches: 0,
                    damage,
                    seed,
                    engine: contender.name().to_owned(),
                    vls_allowed: contender.vls,
                    status: Status::NotRun,
                    notes: Vec::new(),
                    seconds: None,
                    peak_megabytes: None,
                    scores: None,
                    repair: None,
                };
                let whole = whole.as_ref().map_err(Failure::clone);
                if let Err(failure) =
                    whole.and_then(|it| self.fill(&mut row, place, it, &mut earlier))
                {
                    (row.status, row.notes) = (failure.status, vec![failure.reason]);
                }
                (benchmark.on_row)(&row);
                self.rows.push(row);
            }
        }
    }

    /// `earlier` keeps the contender's routes of the whole fabric, once they have been tried for.
    fn fill(
        &mut self,
        row: &mut Row,
        place: usize,
        whole: &Fabric,
        earlier: &mut Option<Result<Routes, Failure>>,
    ) -> Result<(), Failure> {
        let fabric = row.damage.apply(whole, row.seed).map_err(Failure::not_run)?;
        row.switches = fabric.switch_count();
        let task = Arc::new(Task { fabric, earlier: None });
        let outcome = self.repeat(place, &task);
        let is_whole = row.damage.share() == 0.0;
        if is_whole {
            *earlier = Some(outcome.as_ref().map(|it| it.0.routes.clone()).map_err(Failure::clone));
        }
        let (run, seconds) = outcome?;
        (row.seconds, row.peak_megabytes) = (Some(seconds), run.megabytes);
        row.judge(&task.fabric, &run);
        if (0..self.stuck.len()).any(|other| self.hangs(other)) {
            row.notes.push("timed while another engine hung".to_owned());
        }
        if !is_whole {
            let earlier = earlier.get_or_insert_with(|| {
                let task = Arc::new(Task { fabric: whole.clone(), earlier: None });
                self.run_once(place, &task).map(|run| run.routes)
            });
            let earlier = earlier.as_ref().map_err(Failure::clone);
            match earlier.and_then(|it| self.repair(place, &task.fabric, it, (run, seconds))) {
                Ok(cost) => row.repair = Some(cost),
                Err(Failure { status, reason }) => {
                    row.notes.push(format!("repair {status}: {reason}"))
                }
            }
        }
        Ok(())
    }

    /// A program cannot be given earlier tables, so its `afresh` run is its repair.
    fn repair(
        &mut self,
        place: usize,
        fabric: &Fabric,
        earlier: &Routes,
        afresh: (Run, Spread),
    ) -> Result<RepairCost, Failure> {
        let fresh_routes = afresh.0.routes.clone();
        let (run, seconds) = match self.benchmark.contenders[place].kind {
            Kind::Engine { .. } => {
                let task = Task { fabric: fabric.clone(), earlier: Some(earlier.clone()) };
                self.repeat(place, &Arc::new(task))?
            }
            _ => afresh,
        };
        let is_own_repair = matches!(self.benchmark.contenders[place].kind, Kind::Engine { .. });
        let is_sound =
            |routes| ibfab_route::check::Checker::new(fabric, routes).safety().is_sound();
        if is_own_repair && !is_sound(&run.routes) && is_sound(&fresh_routes) {
            return Err(Failure::new("it loses routes or has a credit loop"));
        }
        Ok(RepairCost::new(fabric, earlier, &run.routes, seconds))
    }

    /// The first run, and the times of all.
    fn repeat(&mut self, place: usize, task: &Arc<Task>) -> Result<(Run, Spread), Failure> {
        let first = self.run_once(place, task)?;
        let mut times = vec![first.seconds];
        while times.len() < self.benchmark.repeats && times.iter().sum::<f64>() < ENOUGH_SECONDS {
            times.push(self.run_once(place, task)?.seconds);
        }
        Ok((first, Spread::of(times).expect("there was a run")))
    }

    fn hangs(&self, place: usize) -> bool {
        self.stuck[place].as_ref().is_some_and(|thread| !thread.is_finished())
    }

    fn run_once(&mut self, place: usize, task: &Arc<Task>) -> Result<Run, Failure> {
        let &Benchmark { limit, threads, has_own_processes, .. } = self.benchmark;
        let (contender, fabric) = (&self.benchmark.contenders[place], &task.fabric);
        match &contender.kind {
            Kind::OpenSm { engine, has_roots } => {
                opensm::run((engine, *has_roots), fabric, contender.vls, limit)
            }
            Kind::Program { program, arguments } => {
                program::run((program, arguments), fabric, contender.vls, limit)
            }
            Kind::Engine { .. } if has_own_processes => {
                isolation::run((place, contender), task, limit)
            }
            Kind::Engine { .. } if self.hangs(place) => {
                Err(Failure::not_run("it still hangs in an earlier run"))
            }
            Kind::Engine { .. } => {
                let router = contender.router().expect("a linked engine has a router");
                thread::run(router, task, threads, limit, &mut self.stuck[place])
            }
        }
    }
}
