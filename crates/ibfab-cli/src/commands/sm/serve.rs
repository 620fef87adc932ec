//! The subnet manager as a daemon.

use std::panic;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use ibfab::sm::Mode;
use ibfab_daemon::{Background, Daemon, Log, PidFile, Signals, Systemd, journal};

use super::Setup;
use crate::exit::{Failure, Outcome};
use crate::folders::{CACHE_FOLDER, DUMP_FOLDER};

/// The log of a daemon in the background, in the dump folder.
const LOG_FILE: &str = "ibfab-sm.log";

pub(super) fn run(setup: Setup) -> Outcome {
    let background = Background::enter();
    if setup.settings.detaches && background.is_none() {
        return Ok(Background::launch().context("cannot start in the background")?);
    }
    let signals = Signals::catch()?;
    let _pid_file = setup.arguments.pidfile.as_deref().map(PidFile::create).transpose()?;
    let runner = setup.runner(Mode::Daemon)?;

    let default_log = background.as_ref().and(setup.dump_folder()).map(|it| it.join(LOG_FILE));
    let log_file = setup.settings.log.file.as_ref().or(default_log.as_ref());
    let logs_to_stderr = log_file.is_none_or(|file| file == Path::new("stderr"));
    let log = start_log(&setup, default_log)?;
    if let Some(background) = background {
        // Whoever started us is still there to hear that the log cannot be opened.
        log.flush();
        background.announce_start();
    }
    let Setup { arguments, options, settings, .. } = setup;
    let ended = Daemon::new(runner, options, settings)
        .with_log(log.clone())
        .with_systemd(Systemd::from_environment())
        .with_socket_folder(arguments.folder(CACHE_FOLDER))
        .with_history_folder(arguments.folder(CACHE_FOLDER))
        .with_dump_folder(arguments.folder(DUMP_FOLDER))
        .run(&signals)
        .context("the local port failed")
        .inspect_err(|error| tracing::error!("{error:#}"));
    log.flush();
    match ended {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(_) if logs_to_stderr => Ok(ExitCode::FAILURE),
        Err(error) => Err(error.into()),
    }
}

/// Opens the log, sends panics there too, and begins it with the findings.
pub(super) fn start_log(setup: &Setup, default_file: Option<PathBuf>) -> Result<Log, Failure> {
    let log = Log::start(&setup.settings.log, default_file);
    tracing::subscriber::set_global_default(log.subscriber())?;
    let (usual_hook, panic_log) = (panic::take_hook(), log.clone());
    panic::set_hook(Box::new(move |panic| {
        tracing::error!("{panic}");
        // The usual hook would wait for ever on a standard error that nobody reads.
        if panic_log.flush() {
            usual_hook(panic);
        }
    }));
    journal::record_findings(&setup.findings);
    Ok(log)
}
