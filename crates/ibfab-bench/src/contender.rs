//! The engines that can take part.

use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;

use ibfab_route::{Engine, Router, UnknownEngine};

/// The data VLs that hardware usually has.
const USUAL_VLS: u8 = 8;

/// An engine in a [`Benchmark`](crate::Benchmark), with its name and the VLs that it may use.
#[derive(Clone)]
#[must_use]
pub struct Contender {
    name: String,
    pub(crate) vls: u8,
    pub(crate) kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Engine { engine: Arc<dyn Engine>, options: Router },
    OpenSm { engine: String, has_roots: bool },
    Program { program: OsString, arguments: Vec<OsString> },
}

impl Contender {
    fn new(name: String, engine: &str, kind: Kind) -> Self {
        let vls = if engine == "torus-2QoS" { USUAL_VLS } else { Router::default_vls(engine) };
        Self { name, vls, kind }
    }

    fn shared(engine: Arc<dyn Engine>) -> Self {
        let name = engine.name().to_owned();
        Self::new(name.clone(), &name, Kind::Engine { engine, options: Router::new() })
    }

    /// One of ibfab's engines, by the name that `ibfab route -R` takes.
    ///
    /// # Errors
    /// If there is none of that name.
    pub fn built_in(name: &str) -> Result<Self, UnknownEngine> {
        Router::built_in_engine(name).map(Self::shared)
    }

    /// All of ibfab's engines that compute routes.
    pub fn all_built_in() -> Vec<Self> {
        let names = Router::engine_names().into_iter().filter(|name| name != "file");
        names.filter_map(|name| Self::built_in(&name).ok()).collect()
    }

    /// An engine of your own. It is called and timed exactly as a built-in one is.
    pub fn engine(engine: impl Engine + 'static) -> Self {
        Self::shared(Arc::new(engine))
    }

    /// An engine of OpenSM, which runs for one sweep on an ibsim of its own. Both must be installed.
    ///
    /// With `+roots` after its name, as in `ftree+roots`, it gets a list of the top switches.
    /// `torus-2QoS` gets a description of the torus. On several VLs, OpenSM is asked for the SL of
    /// each path, which is not timed.
    pub fn opensm(engine: &str) -> Self {
        let bare = engine.strip_suffix("+roots");
        let (has_roots, bare) = (bare.is_some(), bare.unwrap_or(engine));
        Self::new(format!("OpenSM {engine}"), bare, Kind::OpenSm { engine: bare.into(), has_roots })
    }

    /// Any program that writes tables. It is timed from its start to its end.
    ///
    /// In its arguments, `{topology}` stands for a file in the format of `ibnetdiscover`, with
    /// LIDs, and `{vls}` for the VLs that it may use. It writes tables as in `opensm-lfts.dump`,
    /// to the file `{tables}`, or into the folder `{folder}` with a `psl` file of SLs, or else to
    /// standard output.
    pub fn program(
        name: impl Into<String>,
        program: impl Into<OsString>,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let arguments = arguments.into_iter().map(Into::into).collect();
        Self::new(name.into(), "", Kind::Program { program: program.into(), arguments })
    }

    /// Another name for it in tables and plots.
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Lets it use this many VLs, from 1 to 15. The default is 1, but 8 for the engines
    /// that [cannot do without VLs](Router::default_vls).
    pub fn with_vls(self, vls: u8) -> Self {
        Self { vls: vls.clamp(1, 15), ..self }
    }

    /// Gives a built-in engine, or your own, the roots, lists of hosts and limit on VLs of a
    /// router that names no engine.
    pub fn with_options(mut self, router: Router) -> Self {
        if let Kind::Engine { options, .. } = &mut self.kind {
            self.vls = router.vls().unwrap_or(self.vls);
            *options = router;
        }
        self
    }

    /// Its name in tables and plots.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many VLs it may use.
    pub fn vls(&self) -> u8 {
        self.vls
    }

    pub(crate) fn has_same_name_and_vls(&self, other: &Self) -> bool {
        (&self.name, self.vls) == (&other.name, other.vls)
    }

    /// The router of an engine that is linked into this program. Nothing stands in for the engine.
    pub(crate) fn router(&self) -> Option<Router> {
        let Kind::Engine { engine, options } = &self.kind else { return None };
        let router = options.clone().with_unchecked_engine(Arc::clone(engine)).with_vls(self.vls);
        router.with_engines("no_fallback").ok()
    }
}

impl fmt::Debug for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Contender");
        fields.field("name", &self.name).field("vls", &self.vls).finish_non_exhaustive()
    }
}
