//! A fabric with all the evidence about it, wherever that came from.

mod paths;
mod sl2vl;
mod surveyor;

use std::fmt;
use std::path::Path;

use ibfab_client::ClientError;
use ibfab_route::Routes;
use ibfab_route::format::{FileError, SavedTables};
use ibfab_scan::counters::Sample;
use ibfab_scan::{Manager, Subnet};
use ibfab_topo::{Fabric, Facts, OpenError, Parsed, Warning, WarningKind, topology_file};
use ibfab_wire::{Guid, Lid};

pub use self::paths::PathSpecError;
pub use self::surveyor::{Progress, Surveyor};
use super::evidence::OwnPort;
use super::inspection::Inspection;

/// Why a saved fabric cannot be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SurveyError {
    /// The topology cannot be read.
    #[error(transparent)]
    Topology(#[from] OpenError),
    /// The forwarding tables cannot be read.
    #[error(transparent)]
    Tables(#[from] FileError),
}

/// Something that makes a [`Survey`]'s routes less sure than they seem.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Caveat {
    /// The saved tables give this LID to the port with this GUID, and the saved fabric does not.
    MovedLid(Lid, Guid),
    /// The routes may be spread over several VLs, but the SA did not give the paths' SLs.
    UnknownSls(ClientError),
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MovedLid(lid, guid) => write!(
                f,
                "the tables give LID {lid} to {guid}, but the fabric does not: were they saved at \
                 the same time?"
            ),
            Self::UnknownSls(error) => write!(f, "cannot learn the paths' SLs: {error}"),
        }
    }
}

/// A saved or live fabric, and what else could be learnt of it.
///
/// ```
/// use ibfab_report::findings::{Severity, Survey};
/// use ibfab_testbed::Testbed;
/// use ibfab_topo::{Generator, Shape};
///
/// let testbed = Testbed::start(&Generator::new(Shape::KAry { radix: 4 }).generate()?)?;
/// let survey = Survey::live(testbed.default_port())?;
/// assert!(survey.inspection().findings().iter().all(|it| it.severity < Severity::Error));
/// assert!(survey.inspection().skipped().is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The nodes, cables and LIDs.
    pub fabric: Fabric,
    /// The forwarding tables, as far as they were read. A file without tables has none.
    pub routes: Option<Routes>,
    /// What is wrong with the file that the fabric came from.
    pub warnings: Vec<Warning>,
    /// What that file says of the ports' states and settings.
    pub facts: Facts,
    /// What is in doubt about the routes.
    pub caveats: Vec<Caveat>,
    /// The attributes of a live fabric.
    pub subnet: Option<Subnet>,
    /// The subnet managers, if they were looked for or saved.
    pub managers: Option<Vec<Manager>>,
    /// An earlier and a later sample of the counters, if they were watched or saved.
    pub counters: Option<[Sample; 2]>,
    /// The ports of the machine that read a live fabric. A transport knows only its own port, so
    /// this is empty until you fill it, for example from `OwnPort::all`.
    pub own_ports: Vec<OwnPort>,
}

impl Survey {
    /// Opens a saved fabric: a file, or a folder of dumps with its tables if it has any.
    ///
    /// # Errors
    /// If the topology or the tables cannot be read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, SurveyError> {
        let path = path.as_ref();
        let survey = Self::from(ibfab_topo::open(path)?);
        let tables = path.is_dir().then(|| SavedTables::beside(topology_file(path))).transpose()?;
        Ok(tables.flatten().iter().fold(survey, Self::with_tables))
    }

    /// Takes its routes from saved LFTs. A fabric without LIDs gets the LIDs that the dump names.
    #[must_use]
    pub fn with_tables(mut self, tables: &SavedTables) -> Self {
        tables.lend_lids(&mut self.fabric);
        let moved = tables.first_moved_lid(&self.fabric);
        self.caveats = Vec::from_iter(moved.map(|(lid, guid)| Caveat::MovedLid(lid, guid)));
        Self { routes: Some(tables.routes(&self.fabric)), ..self }
    }

    /// Whether its file, if it has one, is neither damaged, partial nor cut short.
    pub fn is_whole(&self) -> bool {
        self.warnings.iter().all(|warning| warning.kind() == WarningKind::Skipped)
    }

    /// All the evidence, ready to be judged.
    pub fn inspection(&self) -> Inspection<'_> {
        let inspection = (Inspection::new(&self.fabric).with_file_warnings(&self.warnings))
            .with_facts(&self.facts)
            .with_own_ports(&self.own_ports)
            .with_routes(self.routes.as_ref())
            .with_subnet(self.subnet.as_ref())
            .with_managers(self.managers.as_deref());
        match &self.counters {
            Some([earlier, later]) => inspection.with_counters(earlier, later),
            None => inspection,
        }
    }
}

impl From<Fabric> for Survey {
    fn from(fabric: Fabric) -> Self {
        let (routes, warnings, caveats, subnet, managers, counters) = Default::default();
        let (facts, own_ports) = Default::default();
        Self { fabric, routes, warnings, facts, caveats, subnet, managers, counters, own_ports }
    }
}

impl From<Parsed> for Survey {
    fn from(parsed: Parsed) -> Self {
        let Parsed { fabric, warnings, facts, .. } = parsed;
        let managers = facts.managers.as_ref().map(|saved| {
            saved.iter().filter_map(|manager| Manager::saved(&fabric, manager)).collect()
        });
        Self { warnings, managers, counters: Sample::saved(&facts), facts, ..fabric.into() }
    }
}
