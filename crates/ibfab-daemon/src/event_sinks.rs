//! Passes the manager's events on to the history, and to clients that follow them.

use std::path::Path;
use std::sync::Arc;

use ibfab_history::{Entry, Error, History, Kind, Recorder, Store, Time};
use ibfab_sm::opensm::Settings;
use ibfab_sm::{Event, SubnetManager};
use ibfab_wire::Guid;
use tracing::{info, warn};

use crate::control::{EventFeed, HistorySummary};

#[derive(Debug, Default)]
pub(crate) struct EventSinks {
    feed: Arc<EventFeed>,
    recorder: Option<Recorder>,
}

impl EventSinks {
    pub(crate) fn feed(&self) -> Arc<EventFeed> {
        self.feed.clone()
    }

    pub(crate) fn start(&mut self, folder: Option<&Path>, port: Guid, settings: &Settings) {
        let max_bytes = settings.history_max_bytes.unwrap_or(Store::USUAL_BYTES);
        if let Some(path) = folder.filter(|_| max_bytes > 0).map(|it| History::file_in(it, port)) {
            info!(event = "history", "the history is {}", path.display());
            let warn_of = |error: &Error| match error {
                Error::Damaged(_) => {
                    warn!(event = "history", "{error}; it is set aside, and begun anew")
                }
                _ => warn!(event = "history", "the history is not being written: {error}"),
            };
            self.recorder = Recorder::start(path, max_bytes, warn_of)
                .inspect_err(|error| warn!(event = "history", "no history: {error}"))
                .ok();
        }
        let summary = format!("ibfab {} starts on port {port}", env!("CARGO_PKG_VERSION"));
        let entry =
            Entry::new(Time::now(), Kind::Start, summary).with("port_guid", port.to_string());
        self.recorder.iter().for_each(|recorder| recorder.add(entry.clone()));
        self.feed.add(entry);
    }

    pub(crate) fn record(&self, event: &Event, manager: &SubnetManager) {
        let now = Time::now();
        Entry::of(now, event).into_iter().for_each(|entry| self.feed.add(entry));
        self.recorder.iter().for_each(|recorder| recorder.add_event(now, event));
        if let (Event::Swept(sweep), Some(recorder), Some(fabric)) =
            (event, &self.recorder, manager.fabric())
            && sweep.error.is_none()
        {
            recorder.note_fabric(now, Arc::clone(fabric));
        }
    }

    pub(crate) fn summary(&self) -> Option<HistorySummary> {
        let status = self.recorder.as_ref()?.status();
        let problem = status.problem.map(|it| it.to_string());
        Some(HistorySummary { bytes: status.bytes, lost: status.lost, problem })
    }
}

impl Drop for EventSinks {
    fn drop(&mut self) {
        self.feed.close();
    }
}
