//! The client's side of the control socket: finds a daemon, and sends it requests.

use std::io::{self, BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ibfab_history::Entry;
use ibfab_sm::{Drain, HoldReason};
use ibfab_wire::Guid;

use super::protocol::{
    ANSWER_TIMEOUT, Answer, CLIENT_TIMEOUT, Envelope, EventsRequest, Refusal, Request, Response,
    VERSION, send_line,
};
use super::socket;

/// How often a client that waits for a drain asks whether it is complete.
const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Why [`ask`] has no response.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// No daemon of this user's answers at the socket.
    #[error("no subnet manager answers at {}: {cause}", socket.display())]
    #[non_exhaustive]
    NoAnswer {
        /// The socket.
        socket: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// The daemon did not do as it was asked.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// The default path of the control socket of the daemon that runs on the port with this GUID.
pub fn socket_in(folder: &Path, port: Guid) -> PathBuf {
    folder.join(format!("ibfab-sm-{port}.sock"))
}

/// The control sockets in `folder`, without those whose daemon has died. Another user's socket
/// cannot be tested, and is listed.
pub fn sockets_in(folder: &Path) -> Vec<PathBuf> {
    let is_ours = |name: &str| name.starts_with("ibfab-sm-") && name.ends_with(".sock");
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
    let mut paths: Vec<_> =
        named.map(|entry| entry.path()).filter(|path| !socket::is_stale(path)).collect();
    paths.sort();
    paths
}

/// Sends one request to the daemon at `socket`, and waits for its answer.
///
/// # Errors
/// If no daemon of this user's answers there, or it refuses.
pub fn ask(socket: &Path, request: &Request) -> Result<Response, AskError> {
    let no_answer = |cause| AskError::NoAnswer { socket: socket.into(), cause };
    Ok(exchange(socket, request).map_err(no_answer)??)
}

/// Asks the daemon at `socket` to drain a switch or a cable, and waits until no route crosses it.
///
/// # Errors
/// As for [`ask`], and if that takes longer than `timeout`. The drain then stays in force.
pub fn drain_and_wait(
    socket: &Path,
    drain: &Drain,
    timeout: Duration,
) -> Result<Response, AskError> {
    let (started, begun) = (Instant::now(), ask(socket, &Request::Drain(drain.clone()))?);
    while ask(socket, &Request::IsDrained(drain.clone()))? != Response::IsDrained(true) {
        if started.elapsed() > timeout {
            let reason = format!(
                "routes still cross {drain} after {timeout:?}; the drain stays in force, and \
                 ibfab sm ctl status says what holds the sweep up"
            );
            return Err(Refusal::failed(reason).into());
        }
        std::thread::sleep(DRAIN_POLL_INTERVAL);
    }
    let (Response::Draining(asked), Response::Holds(mut held)) =
        (&begun, ask(socket, &Request::Holds)?)
    else {
        return Ok(begun);
    };
    held.retain(|cable| {
        cable.reason == HoldReason::Drained && asked.iter().any(|it| it.ends == cable.ends)
    });
    Ok(Response::Drained(held))
}

fn exchange(socket: &Path, request: &Request) -> io::Result<Answer> {
    let mut stream = socket::connect(socket)?;
    stream.set_read_timeout(Some(ANSWER_TIMEOUT + CLIENT_TIMEOUT))?;
    send_line(&mut stream, &Envelope { version: VERSION, request })?;
    Ok(serde_json::from_reader(BufReader::new(stream))?)
}

/// The events that a daemon sends, in order. When they are followed, they end as the daemon stops.
#[derive(Debug)]
pub struct Events {
    lines: io::Lines<BufReader<UnixStream>>,
}

/// Asks the daemon at `socket` for its latest events or, with `follow`, for all events from now on.
///
/// # Errors
/// If no daemon of this user's answers there, or it is of an earlier release.
pub fn events(socket: &Path, follow: bool) -> Result<Events, AskError> {
    let start = || {
        let mut stream = socket::connect(socket)?;
        stream.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        send_line(
            &mut stream,
            &Envelope { version: VERSION, request: EventsRequest::Events { follow } },
        )?;
        let mut lines = BufReader::new(stream).lines();
        let answer: Answer =
            serde_json::from_str(&lines.next().ok_or(io::ErrorKind::UnexpectedEof)??)?;
        io::Result::Ok(answer.map(|_| Events { lines }))
    };
    Ok(start().map_err(|cause| AskError::NoAnswer { socket: socket.into(), cause })??)
}

impl Iterator for Events {
    type Item = io::Result<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = self.lines.find(|line| !line.as_ref().is_ok_and(String::is_empty))?;
        Some(line.and_then(|line| Ok(serde_json::from_str(&line)?)))
    }
}
