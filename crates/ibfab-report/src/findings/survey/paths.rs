//! Finds the paths to trace in a survey, from the names of their ends.

use ibfab_topo::{FindError, Port, PortLabel};
use ibfab_wire::Lid;

use super::Survey;
use crate::findings::trace::{PathSpec, Tracer};

/// Why two names give no path to trace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PathSpecError {
    /// No node or port has the name, or several do.
    #[error(transparent)]
    Find(#[from] FindError),
    /// No start was named, and the fabric has no origin.
    #[error("the file does not say where it was made: name two ports")]
    NoOrigin,
    /// One end has no LID.
    #[error("{0} has no LID, so no route leads there; ibfab check may say why")]
    NoLid(PortLabel),
}

impl Survey {
    /// The path from one port to another, and the path back. Without `from`, the path starts at the
    /// port from which the fabric was read.
    ///
    /// On a live fabric, `to` may be a LID that no port has any more. The LFTs still show where
    /// that port was, and there is no path back.
    ///
    /// # Errors
    /// If a name fits no port or several, or a port has no LID.
    pub fn path_specs(&self, from: Option<&str>, to: &str) -> Result<Vec<PathSpec>, PathSpecError> {
        let addressed = |(port, lid): (Port<'_>, Option<Lid>)| {
            lid.map(|lid| (port.id(), lid)).ok_or_else(|| PathSpecError::NoLid(port.label()))
        };
        for name in from.into_iter().chain([to]) {
            if let Err(several @ FindError::SeveralCables { .. }) = self.fabric.find_only_port(name)
            {
                return Err(several.into());
            }
        }
        let (from, own_lid) = addressed(match from {
            Some(name) => self.fabric.find_address(name)?,
            None => self.fabric.origin().map(|it| (it, it.lid())).ok_or(PathSpecError::NoOrigin)?,
        })?;
        match self.fabric.find_address(to) {
            Err(FindError::UnknownLid(lid)) if lid.is_unicast() && self.subnet.is_some() => {
                Ok(vec![PathSpec::new(from, None, lid)])
            }
            found => {
                let (to, lid) = addressed(found?)?;
                Ok(vec![PathSpec::new(from, Some(to), lid), PathSpec::new(to, Some(from), own_lid)])
            }
        }
    }

    /// A tracer for this survey's routes, if it has any.
    pub fn tracer(&self) -> Option<Tracer<'_>> {
        Some(
            Tracer::new(&self.fabric, self.routes.as_ref()?, self.subnet.as_ref())
                .with_facts(&self.facts),
        )
    }
}
