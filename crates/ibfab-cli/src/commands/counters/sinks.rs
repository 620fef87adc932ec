//! Where readings go, besides the screen: a file of CSV, a plot, and Prometheus.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::{Context, anyhow};
use ibfab::mad::Instant;
use ibfab::report::counters::{History, MAX_RECORDING_BYTES, Recorder, Table, replay};
use ibfab::report::metrics::Exporter;
use ibfab::text::Bounded;

use super::Arguments;
use crate::exit::Failure;
use crate::{input, output};

pub(super) struct Sinks<'a> {
    arguments: &'a Arguments,
    /// It is made with the first table, which says what columns there are.
    recorder: Option<Recorder>,
    csv_file: Option<File>,
    history: History,
    latest: Arc<Mutex<Option<Arc<Table>>>>,
    _exporter: Option<Exporter>,
}

pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse());
    address.map_err(|_| "expected a port, or an IP address and a port such as 0.0.0.0:9316")
}

impl<'a> Sinks<'a> {
    /// Fails at the start, and not after an hour of watching, if something cannot be written.
    pub(super) fn open(arguments: &'a Arguments) -> anyhow::Result<Self> {
        arguments.plot.as_deref().map_or(Ok(()), output::ensure_writable)?;
        let latest = Arc::<Mutex<Option<Arc<Table>>>>::default();
        let serve = |address| {
            let latest = latest.clone();
            let source = move |set| {
                let table = latest.lock().ok()?.clone();
                table.map(|table| table.to_metric_set(set))
            };
            let exporter = Exporter::bind_sets(address, source)
                .with_context(|| format!("cannot listen at {address}"))?;
            output::note(format_args!("metrics are at http://{}/metrics", exporter.address()));
            anyhow::Ok(exporter)
        };
        let _exporter = arguments.listen.map(serve).transpose()?;
        let history = History::new(arguments.plot_counter);
        Ok(Self { arguments, recorder: None, csv_file: None, history, latest, _exporter })
    }

    pub(super) fn add(&mut self, table: &Arc<Table>, now: Instant) -> anyhow::Result<()> {
        if let Ok(mut latest) = self.latest.lock() {
            *latest = Some(table.clone());
        }
        if self.arguments.plot.is_some() {
            self.history.add_table(table);
        }
        let Some(path) = &self.arguments.csv else { return Ok(()) };
        self.record(path, table, now)
            .with_context(|| format!("cannot record in {}", path.display()))
    }

    fn record(&mut self, path: &Path, table: &Table, now: Instant) -> anyhow::Result<()> {
        let mut rows = Vec::new();
        let recorder = match &self.recorder {
            Some(recorder) => recorder,
            None => {
                let origin = SystemTime::UNIX_EPOCH.elapsed()?.saturating_sub(now - Instant::ZERO);
                let recorder = Recorder::new(table, origin);
                match self.arguments.prints_csv() {
                    true => rows = recorder.titles().into_bytes(),
                    false => self.csv_file = Some(open_recording(path, &recorder)?),
                }
                self.recorder.insert(recorder)
            }
        };
        recorder.write(&mut rows, table, now)?;
        let Some(file) = &mut self.csv_file else {
            return Ok(output::print(|out| out.write_all(&rows))?);
        };
        // On a full disk, the file keeps whole readings only.
        let length = file.metadata()?.len();
        Ok(file.write_all(&rows).inspect_err(|_| _ = file.set_len(length))?)
    }

    pub(super) fn replay(&mut self, path: &Path) -> Result<(), Failure> {
        let read = |history: &mut History| -> anyhow::Result<()> {
            let source: Box<dyn Read> = if path == "-" {
                Box::new(io::stdin())
            } else {
                Box::new(Bounded::open(path, MAX_RECORDING_BYTES)?)
            };
            Ok(replay(BufReader::new(source), |port, reading| history.add(port, reading))?)
        };
        read(&mut self.history).with_context(|| input::name(path)).map_err(Failure::bad_input)
    }

    pub(super) fn finish(self) -> anyhow::Result<()> {
        let Arguments { plot: Some(path), plot_counter, top, .. } = self.arguments else {
            return Ok(());
        };
        let svg = self.history.to_svg(top.unwrap_or(6)).ok_or_else(|| {
            anyhow!("there is nothing to plot: no port has two usable readings of {plot_counter}")
        })?;
        output::save(path, |out| out.write_all(svg.as_bytes()))
    }
}

/// Opens a new recording, or an earlier one to add to. Any other file is left alone.
fn open_recording(path: &Path, recorder: &Recorder) -> anyhow::Result<File> {
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    if file.metadata()?.is_file() {
        recorder.prepare(&file)?;
    } else {
        // A pipe has no earlier rows to check.
        file.write_all(recorder.titles().as_bytes())?;
    }
    Ok(file)
}
