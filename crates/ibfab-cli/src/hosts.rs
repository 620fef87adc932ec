//! The flag `--hosts` of `check` and `report`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use ibfab::topo::HostList;

use crate::exit::Failure;
use crate::input;

/// The value of `--hosts`: a file, `-`, or the list itself.
#[derive(Debug)]
pub(crate) struct Hosts {
    pub(crate) list: HostList,
    /// The value, if no file has that name.
    literal: Option<PathBuf>,
}

impl Hosts {
    pub(crate) fn read(value: &Path) -> Result<Self, Failure> {
        let text = value.to_string_lossy();
        let is_file = value == "-" || value.exists() || text.contains('/');
        let (name, list) = match is_file {
            true => (input::name(value), HostList::read(&input::read_bytes(value)?)),
            false => ("--hosts".to_owned(), text.parse()),
        };
        let list = list.with_context(|| name.clone()).map_err(Failure::bad_input)?;
        if list.names().is_empty() {
            return Err(Failure::bad_input(anyhow!("{name} names no host")));
        }
        Ok(Self { list, literal: (!is_file).then(|| value.to_owned()) })
    }

    /// Fails if the value was probably meant as a file that does not exist: it is one word, no host
    /// has that name, and it ends in `.txt` or has no digit.
    pub(crate) fn ensure_no_missing_file(&self, absent: &[String]) -> Result<(), Failure> {
        match (&self.literal, self.list.names(), absent) {
            (Some(value), [name], [_])
                if name.ends_with(".txt") || !name.contains(char::is_numeric) =>
            {
                Err(Failure::bad_input(anyhow!(
                    "--hosts: {} is neither a file nor a host on the fabric",
                    value.display()
                )))
            }
            _ => Ok(()),
        }
    }
}
