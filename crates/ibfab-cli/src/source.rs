//! The fabric that a command looks at: a saved one with its tables, or else the live one.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use ibfab::mad::Transport;
use ibfab::report::findings::{OwnPort, Survey, Surveyor};
use ibfab::route::format::SavedTables;
use ibfab::topo::{NodeNames, topology_file};
use ibfab::umad::Sysfs;

use crate::exit::Failure;
use crate::port::Pace;
use crate::progress::Spinner;
use crate::scan::ScanArguments;
use crate::{input, output};

/// The flags that go with a command's optional FILE. Flatten them last, since they start a help
/// heading.
#[derive(Debug, clap::Args)]
pub(crate) struct SourceArguments {
    /// The LFTs of the saved fabric: an opensm-lfts.dump, an .fdbs file, the output of dump_fts or
    /// ibroute, or a folder
    #[arg(long, value_name = "PATH")]
    tables: Option<PathBuf>,
    /// Name nodes from this node name map, which has a GUID and a quoted name on each line
    #[arg(long, value_name = "FILE")]
    node_name_map: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) scan: ScanArguments,
}

/// A survey whose warnings have been printed. For a live fabric, `surveyor` can read more of it.
pub(crate) struct LoadedFabric {
    pub(crate) survey: Survey,
    pub(crate) surveyor: Option<Surveyor<Box<dyn Transport>>>,
}

impl SourceArguments {
    /// Reads `file` and its tables or, without one, the live fabric with its tables and managers.
    pub(crate) fn load(&self, file: Option<&Path>) -> Result<LoadedFabric, Failure> {
        let names = self.names()?;
        let mut source = match file {
            Some(file) => LoadedFabric { survey: self.read_saved(file)?, surveyor: None },
            None => self.read_live()?,
        };
        source.survey.caveats.iter().for_each(output::warn);
        input::apply_names(&names, &mut source.survey.fabric);
        Ok(source)
    }

    /// Reads the live fabric's nodes and cables, but none of its tables.
    pub(crate) fn discover(&self) -> Result<LoadedFabric, Failure> {
        let (names, mut surveyor, mut progress) = (self.names()?, self.open()?, Spinner::new());
        let survey = surveyor.discover(move |stage| progress.show(|| stage));
        let mut survey = survey.map_err(ScanArguments::explain)?;
        survey.subnet.iter().flat_map(|subnet| subnet.problems()).for_each(output::warn);
        input::apply_names(&names, &mut survey.fabric);
        Ok(LoadedFabric { survey, surveyor: Some(surveyor) })
    }

    pub(crate) fn names(&self) -> Result<NodeNames, Failure> {
        input::read_node_names(self.node_name_map.as_deref())
    }

    fn open(&self) -> Result<Surveyor<Box<dyn Transport>>, Failure> {
        if self.tables.is_some() {
            let advice = "--tables goes with a saved fabric: name its file too";
            return Err(Failure::bad_input(anyhow!(advice)));
        }
        let transport = self.scan.port.open_configured(Pace::Unbounded)?;
        let keyring = self.scan.keys(&transport)?.keyring();
        Ok(Surveyor::new(transport).with_limits(self.scan.limits()).with_keyring(keyring))
    }

    fn read_saved(&self, file: &Path) -> Result<Survey, Failure> {
        if self.scan.port.is_simulated() {
            return Err(Failure::bad_input(anyhow!("give either a saved fabric or --sim")));
        }
        let survey = match self.tables.is_some() || file == "-" {
            true => input::parse_fabric(file)?.into(),
            false => Survey::open(file).map_err(Failure::bad_input)?,
        };
        input::print_warnings(&topology_file(file), &survey.warnings);
        let tables = self.tables.as_ref().map(SavedTables::read).transpose();
        Ok(tables.map_err(Failure::bad_input)?.iter().fold(survey, Survey::with_tables))
    }

    fn read_live(&self) -> Result<LoadedFabric, Failure> {
        let (mut surveyor, mut progress) = (self.open()?, Spinner::new());
        let survey = surveyor.survey_showing(move |stage| progress.show(|| stage));
        let mut survey = survey.map_err(ScanArguments::explain)?;
        if self.scan.port.is_simulated() {
            // The built-in simulation's manager leaves after one sweep.
            (survey.managers, survey.warnings) = (None, self.scan.port.sim_warnings().to_vec());
        } else {
            survey.own_ports = OwnPort::all(&Sysfs::default()).unwrap_or_default();
        }
        Ok(LoadedFabric { survey, surveyor: Some(surveyor) })
    }
}

impl LoadedFabric {
    /// The survey, with a live fabric's counters watched for `period`, unless that is zero.
    pub(crate) fn with_counters(mut self, period: Duration) -> Result<Survey, Failure> {
        if let Some(mut surveyor) = self.surveyor.filter(|_| !period.is_zero()) {
            surveyor.watch_counters(&mut self.survey, period)?;
        }
        Ok(self.survey)
    }
}
