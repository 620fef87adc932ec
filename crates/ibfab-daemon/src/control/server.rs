//! The daemon's side of the control socket: accepts clients, and reads their requests.

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde::de::IgnoredAny;

use super::feed::EventFeed;
use super::protocol::{
    Answer, CLIENT_TIMEOUT, Envelope, EventsRequest, Refusal, Request, VERSION, send_line,
};
use super::socket;

/// The most clients that are served at once. The connection of a further one is closed.
const MAX_CLIENTS: usize = 256;
const MAX_REQUEST_BYTES: u64 = 4096;

/// Listens on a thread of its own, until it is dropped. Each client has a thread too, so that a
/// slow one delays no other.
#[derive(Debug)]
pub(crate) struct ControlServer {
    path: PathBuf,
    is_stopped: Arc<AtomicBool>,
}

impl ControlServer {
    /// Listens at `path`. Requests for events are served from `feed`, and all others by `answer`.
    pub(crate) fn start(
        path: &Path,
        feed: Arc<EventFeed>,
        answer: impl Fn(Request) -> Answer + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let listener = socket::bind(path)?;
        let server = Self { path: path.to_owned(), is_stopped: Arc::default() };
        let is_stopped = server.is_stopped.clone();
        thread::spawn(move || {
            let mut clients = Vec::<JoinHandle<_>>::new();
            for stream in listener.incoming().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                clients.retain(|client| !client.is_finished());
                match stream {
                    Ok(stream) if clients.len() < MAX_CLIENTS => {
                        let (feed, answer) = (feed.clone(), answer.clone());
                        let serve = move || serve_client(stream, &feed, answer);
                        clients.extend(thread::Builder::new().spawn(serve));
                    }
                    Ok(_) => {}
                    Err(_) => thread::sleep(Duration::from_millis(100)),
                }
            }
        });
        Ok(server)
    }
}

impl Drop for ControlServer {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        // The listening thread is blocked in `accept`, and only a connection wakes it.
        _ = socket::connect(&self.path);
        _ = fs::remove_file(&self.path);
    }
}

fn serve_client(
    mut stream: UnixStream,
    feed: &EventFeed,
    answer: impl Fn(Request) -> Answer,
) -> io::Result<()> {
    stream.set_read_timeout(Some(CLIENT_TIMEOUT))?;
    stream.set_write_timeout(Some(CLIENT_TIMEOUT))?;
    let mut line = Vec::new();
    BufReader::new((&stream).take(MAX_REQUEST_BYTES)).read_until(b'\n', &mut line)?;
    match serde_json::from_slice(&line) {
        Ok(Envelope { version: VERSION, request: EventsRequest::Events { follow } }) => {
            feed.serve(follow, &mut stream)
        }
        _ => send_line(&mut stream, &read_request(&line).and_then(answer)),
    }
}

/// The version is read first, since another version's requests may have any shape.
fn read_request(line: &[u8]) -> Result<Request, Refusal> {
    let read = match serde_json::from_slice::<Envelope<IgnoredAny>>(line) {
        Ok(Envelope { version: VERSION, .. }) => serde_json::from_slice(line)
            .map(|Envelope { request, .. }| request)
            .map_err(|_| "this manager knows no such request; it may be an older release".into()),
        Ok(Envelope { version, .. }) => Err(format!(
            "the request has protocol version {version}, and this manager speaks version {VERSION}"
        )),
        Err(_) => Err(format!("expected a request of protocol version {VERSION}")),
    };
    read.map_err(Refusal::bad_input)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::sync::mpsc;

    use ibfab_history::{Entry, Kind, Time, Value};

    use super::super::client::events;
    use super::super::feed::MAX_KEPT_EVENTS;
    use super::*;

    #[test]
    fn a_client_that_waits_for_its_answer_delays_no_other() {
        let (folder, (sender, requests)) = (tempfile::tempdir().unwrap(), mpsc::channel());
        let path = folder.path().join("socket");
        let wait_for_answer = move |_| {
            let (reply, answer) = mpsc::channel();
            sender.send(reply).unwrap();
            answer.recv().unwrap_or(Err(Refusal::failed("the test has ended")))
        };
        let _server = ControlServer::start(&path, Arc::default(), wait_for_answer).unwrap();
        let mut unanswered = Vec::new();
        for _ in 0..3 {
            let mut client = socket::connect(&path).unwrap();
            client.write_all(b"{\"version\":1,\"request\":\"status\"}\n").unwrap();
            unanswered.push((client, requests.recv_timeout(Duration::from_secs(30)).unwrap()));
        }
    }

    #[test]
    fn a_follower_that_does_not_read_holds_nobody_up_and_learns_what_it_missed() {
        let (folder, feed) = (tempfile::tempdir().unwrap(), Arc::<EventFeed>::default());
        let path = folder.path().join("socket");
        let refuse = |_| Err(Refusal::failed("only events are served"));
        let _server = ControlServer::start(&path, feed.clone(), refuse).unwrap();
        let numbered = |number: u64| Entry::new(Time::now(), Kind::Trap, "").with("number", number);
        feed.add(numbered(0));

        let (follower, last) = (events(&path, true).unwrap(), 5 * MAX_KEPT_EVENTS as u64);
        (1..=last).for_each(|number| feed.add(numbered(number)));
        assert_eq!(events(&path, false).unwrap().count(), MAX_KEPT_EVENTS);
        feed.close();

        let (mut expected, mut gaps) = (1, 0);
        for entry in follower.map(Result::unwrap) {
            if let Some(Value::Count(lost)) = entry.fields.get("lost") {
                (expected, gaps) = (expected + lost, gaps + 1);
            } else {
                assert_eq!(entry.fields["number"], Value::Count(expected));
                expected += 1;
            }
        }
        assert!(gaps > 0 && expected == last + 1, "{gaps} gaps, up to {expected}");
    }
}
