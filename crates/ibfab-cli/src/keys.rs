//! The M_Key and other keys that a command sends: from a flag, from a file, or from the SM on this
//! host.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::OnceLock;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, Command};
use ibfab::sm::Store;
use ibfab::sm::opensm::{AccessKeys, Error, Options};
use ibfab::wire::{Guid, MKey, ParseError};

use crate::exit::Failure;
use crate::folders::CACHE_FOLDER;

/// Without any of these flags no key is sent, since the subnet may be somebody else's.
#[derive(Debug, clap::Args)]
pub(crate) struct KeyArguments {
    /// The M_Key of a protected subnet. Other users of this machine can see it in the process list
    #[arg(short = 'y', long, alias = "m_key", value_name = "KEY")]
    #[arg(value_parser = secret::<MKey>(), conflicts_with_all = ["key_file", "manager_keys"])]
    m_key: Option<MKey>,
    /// Read keys from this file, which holds either one M_Key, or m_key, sa_key and cc_key lines as
    /// in opensm.conf
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Use the keys of this machine's SM, from its opensm.conf and guid2mkey. --key-file then names
    /// its configuration file
    #[arg(long, conflicts_with = "sim")]
    manager_keys: bool,
    #[arg(skip)]
    loaded: OnceLock<AccessKeys>,
}

impl KeyArguments {
    /// The keys to send from the `local` port. Files are read only once, since one may be a pipe.
    pub(crate) fn load(&self, local: Guid) -> Result<&AccessKeys, Failure> {
        if let Some(keys) = self.loaded.get() {
            return Ok(keys);
        }
        let keys = self.read(local).map_err(|error| match error {
            Error::OtherSubnet { .. } => Failure::bad_input(anyhow::anyhow!(
                "{error}; choose the manager's port with --port, or give --key-file alone"
            )),
            error => Failure::bad_input(error),
        })?;
        Ok(self.loaded.get_or_init(|| keys))
    }

    fn read(&self, local: Guid) -> Result<AccessKeys, Error> {
        if self.manager_keys {
            let options = self.key_file.iter().fold(Options::system(), Options::with_file);
            return AccessKeys::of_manager(&options, &Store::new(CACHE_FOLDER.path()), local);
        }
        match &self.key_file {
            Some(path) => AccessKeys::from_file(path),
            None => Ok(self.m_key.map(AccessKeys::from).unwrap_or_default()),
        }
    }
}

/// The parser for a key. Unlike the usual one, it does not quote a bad value.
pub(crate) fn secret<T>() -> Secret<T> {
    Secret(PhantomData)
}

#[derive(Clone)]
pub(crate) struct Secret<T>(PhantomData<T>);

impl<T: FromStr<Err = ParseError> + Clone + Send + Sync + 'static> TypedValueParser for Secret<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &Command,
        argument: Option<&Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        value.to_string_lossy().parse().map_err(|problem| {
            let flag = argument.and_then(Arg::get_long).unwrap_or_default();
            command.clone().error(ErrorKind::ValueValidation, format!("--{flag}: {problem}"))
        })
    }
}
