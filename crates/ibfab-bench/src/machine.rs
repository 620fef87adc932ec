//! What the figures were measured on.

use std::{env, fmt, fs};

use serde::Serialize;

/// The machine and the versions behind some [`Results`](crate::Results).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Machine {
    /// The processor's name, or else its architecture.
    pub processor: String,
    /// The operating system.
    pub system: String,
    /// How many threads each linked engine had.
    pub threads: usize,
    /// The version of ibfab.
    pub ibfab: String,
    /// Whether debug assertions were on, which nearly always means that times are of no use.
    pub debug_build: bool,
    /// What OpenSM calls itself, if it took part.
    pub opensm: Option<String>,
}

impl Machine {
    pub(crate) fn this(threads: usize, opensm: Option<String>) -> Self {
        let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model =
            processors.lines().find_map(|it| it.strip_prefix("model name")?.split_once(':'));
        Self {
            processor: model.map_or(env::consts::ARCH, |(_, name)| name.trim()).to_owned(),
            system: env::consts::OS.to_owned(),
            threads,
            ibfab: env!("CARGO_PKG_VERSION").to_owned(),
            debug_build: cfg!(debug_assertions),
            opensm,
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { processor, system, threads, ibfab, .. } = self;
        write!(f, "ibfab {ibfab}{}", if self.debug_build { " (debug build)" } else { "" })?;
        self.opensm.iter().try_for_each(|opensm| write!(f, " and {opensm}"))?;
        write!(f, " on {processor}, {system}, {}", ibfab_text::counted(*threads, "thread"))
    }
}
