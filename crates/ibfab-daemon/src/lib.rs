//! Runs ibfab's subnet manager as a Unix service.
//!
//! A [`Daemon`] drives a [`Runner`](ibfab_sm::Runner), and adds what an operator expects of a
//! service: signals, reloads, a [control socket](control), metrics, a history, dumps and systemd's
//! notifications. Whatever can block runs on another thread, so no disk, pipe or client delays the
//! manager. The daemon logs through `tracing`, and [`Log`] is a subscriber that never blocks.
//!
//! ```
//! use ibfab_daemon::{Daemon, Signals};
//! use ibfab_sim::{Options, SharedSimulator, Simulator};
//! use ibfab_sm::{Mode, Runner, opensm};
//! use ibfab_topo::{Generator, Shape};
//!
//! let fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
//! let port = SharedSimulator::paced(Simulator::new(&fabric, Options::default())).default_port()?;
//!
//! let options = opensm::Options::new();
//! let settings = options.review()?.into_settings()?;
//! let runner = Runner::new(port, Mode::Daemon, settings.config.clone())?;
//!
//! let signals = Signals::default(); // or `Signals::catch()?`, for those of the process
//! signals.stop();
//! Daemon::new(runner, options, settings).run(&signals)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each module uses only those in the lines above it:
//   background, journal, log, pid_file, signals, systemd   what any Unix service needs
//   control                                                the control socket, and its messages
//   dump, event_sinks, metrics, reload                     work that is done on other threads
//   inbox                                                  their messages to the manager's thread
//   daemon                                                 the loop that ties them together
mod background;
pub mod control;
mod daemon;
mod dump;
mod event_sinks;
mod inbox;
pub mod journal;
mod log;
mod metrics;
mod pid_file;
mod reload;
mod signals;
mod systemd;

#[doc(alias = "daemonize")]
pub use background::Background;
#[doc(alias("opensm", "SM"))]
pub use daemon::Daemon;
#[doc(alias("LFT", "MFT", "opensm-lfts.dump"))]
pub use dump::Snapshot;
#[doc(alias("log_file", "log_max_size", "logrotate"))]
pub use log::Log;
pub use pid_file::PidFile;
pub use signals::Signals;
#[doc(alias("sd_notify", "watchdog"))]
pub use systemd::Systemd;
