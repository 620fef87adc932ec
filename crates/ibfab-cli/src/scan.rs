//! The flags that every command which reads a live fabric has, and the scanners and clients made from them.

use std::time::Duration;

use anyhow::anyhow;
use ibfab::mad::{Client, Limits, Transport, TransportError};
use ibfab::sa;
use ibfab::scan::{Bounds, LocalPortSilent, Scanner, Subnet};
use ibfab::sm::opensm::AccessKeys;

use crate::exit::Failure;
use crate::keys::KeyArguments;
use crate::port::PortArguments;
use crate::progress::Spinner;

/// How to read a live fabric.
#[derive(Debug, clap::Args)]
pub(crate) struct ScanArguments {
    #[command(flatten)]
    keys: KeyArguments,
    /// Keep at most this many MADs outstanding
    #[arg(short = 'n', long, value_name = "N", default_value_t = Limits::default().in_flight())]
    window: usize,
    /// Wait this many milliseconds for each response [default: 200, and 2000 for the SA]
    #[arg(short, long, value_name = "MS")]
    timeout: Option<u64>,
    #[command(flatten)]
    pub(crate) port: PortArguments,
}

impl ScanArguments {
    pub(crate) fn limits(&self) -> Limits {
        let limits = Limits::default().with_in_flight(self.window);
        self.timeout.map_or(limits, |millis| limits.with_timeout(Duration::from_millis(millis)))
    }

    /// A client of subnet administration, which keeps its own timeout unless one was given.
    pub(crate) fn sa_client<T: Transport>(&self, transport: T) -> Result<sa::Client<T>, Failure> {
        let keys = self.keys(&transport)?;
        let local = Client::new(transport).with_m_key(keys.m_key());
        let local = if self.timeout.is_some() { local.with_limits(self.limits()) } else { local };
        Ok(sa::Client::connect_with(local)?.with_key(keys.sa_key()))
    }

    pub(crate) fn keys(&self, transport: &impl Transport) -> Result<&AccessKeys, Failure> {
        self.keys.load(transport.port_guid())
    }

    /// A client for single requests, with the same timeout and key.
    pub(crate) fn client<T: Transport>(&self, transport: T) -> Result<Client<T>, Failure> {
        let m_key = self.keys(&transport)?.m_key();
        Ok(Client::new(transport).with_limits(self.limits()).with_m_key(m_key))
    }

    pub(crate) fn scanner(&self, transport: &impl Transport) -> Result<Scanner, Failure> {
        let mut scanner = Scanner::new(self.limits());
        scanner.set_keyring(self.keys(transport)?.keyring());
        Ok(scanner)
    }

    /// Reads every node and cable through a port that is open, with progress on a terminal.
    pub(crate) fn discover_on(&self, transport: &mut impl Transport) -> Result<Subnet, Failure> {
        self.discover_within(transport, Bounds::default())
    }

    pub(crate) fn discover_within(
        &self,
        transport: &mut impl Transport,
        bounds: Bounds,
    ) -> Result<Subnet, Failure> {
        let (mut scanner, mut progress) = (self.scanner(transport)?, Spinner::new());
        let show =
            |subnet: &Subnet| progress.show(|| format!("discovery: {} nodes", subnet.slots()));
        scanner.set_bounds(bounds);
        scanner.discover_on(transport, show).map_err(Self::explain)?;
        Ok(scanner.into_subnet())
    }

    /// Names the flags that help when a scan did not get as far as the local port.
    pub(crate) fn explain(error: impl Into<TransportError>) -> Failure {
        let advice = "the local port does not answer; if it has an M_Key, give --manager-keys, \
                      --key-file or --m-key";
        let error = error.into();
        match error.downcast_ref::<LocalPortSilent>() {
            Some(_) => anyhow!(advice).into(),
            None => error.into(),
        }
    }
}
