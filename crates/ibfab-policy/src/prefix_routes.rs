//! Prefix routes, which say which router leads to each other subnet.

use std::path::Path;

use ibfab_wire::{GidPrefix, Guid};

use crate::file::{self, FileError, Parsed, expected};

/// OpenSM's prefix routes file: on each line a subnet prefix and the port GUID of its router.
///
/// Either may be `*`. The first line that fits counts, unless its router is not in the subnet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PrefixRoutes(Vec<(Option<GidPrefix>, Option<Guid>)>);

impl PrefixRoutes {
    /// Reads a file. If there is none, no other subnet can be reached.
    ///
    /// # Errors
    /// If it cannot be read, or a line is not a prefix and a GUID.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        file::load(path.as_ref(), Self::parse)
    }

    /// Reads the contents of a file.
    ///
    /// # Errors
    /// If a line is not a prefix and a GUID.
    pub fn parse(bytes: &[u8]) -> Result<Self, FileError> {
        let text = file::decode(bytes)?;
        let routes = file::lines(&text)
            .map(|(number, line)| route(line).map_err(|problem| FileError::at(number, problem)));
        routes.collect::<Result<_, _>>().map(Self)
    }

    /// The port GUIDs of the routers that lead to a subnet, best first. `None` is any router.
    pub fn routers_to(&self, subnet: GidPrefix) -> impl Iterator<Item = Option<Guid>> {
        let leads_there = move |prefix: Option<GidPrefix>| prefix.is_none_or(|own| own == subnet);
        self.0.iter().filter(move |(prefix, _)| leads_there(*prefix)).map(|&(_, router)| router)
    }
}

fn route(line: &str) -> Parsed<(Option<GidPrefix>, Option<Guid>)> {
    let [prefix, guid] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(expected("a subnet prefix and a router's port GUID", line));
    };
    let field = |text: &str, what| match text {
        "*" => Ok(None),
        _ => match text.parse::<Guid>() {
            Ok(number) => Ok(Some(number.get()).filter(|&number| number != 0)),
            Err(_) => Err(expected(what, text)),
        },
    };
    let prefix = field(prefix, "a subnet prefix in hex, or *")?.map(GidPrefix::new);
    Ok((prefix, field(guid, "a port GUID in hex, or *")?.map(Guid::new)))
}
