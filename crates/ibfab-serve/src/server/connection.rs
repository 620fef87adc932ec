//! One client's connection. Nothing here ever waits for the client.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::event::epoll::{self, EventData, EventFlags};

use crate::protocol::{self, LONGEST_PAYLOAD, Prefix};

/// With this much unread, further messages for a client are lost, as on a full receive queue.
const MAX_UNREAD: usize = 32 << 20;
/// More than a socket holds, so one turn sees all that a client did before it, yet ends.
const MAX_INPUT_PER_TURN: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Its one call has not arrived yet.
    Calling,
    /// Its call has arrived, and any further frame is ignored.
    Called,
    /// It is an open `umad` or `issm` file.
    File,
    /// It is a guest's adapter.
    Adapter,
}

#[derive(Debug)]
pub(super) struct Connection {
    stream: UnixStream,
    pub(super) role: Role,
    input: Vec<u8>,
    output: VecDeque<u8>,
    awaits_room: bool,
}

impl Connection {
    pub(super) fn new(stream: UnixStream, poller: &OwnedFd, id: u32) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        epoll::add(poller, &stream, EventData::new_u64(id.into()), EventFlags::IN)?;
        let (input, output) = Default::default();
        Ok(Self { stream, role: Role::Calling, input, output, awaits_room: false })
    }

    /// Hands each whole frame that has arrived to `take`. False once the connection is over.
    pub(super) fn receive(&mut self, mut take: impl FnMut(&mut Role, Prefix, &[u8])) -> bool {
        let is_open =
            match (&self.stream).take(MAX_INPUT_PER_TURN as u64).read_to_end(&mut self.input) {
                Ok(count) => count == MAX_INPUT_PER_TURN,
                Err(error) => error.kind() == io::ErrorKind::WouldBlock,
            };
        let mut rest = &self.input[..];
        while let Some(prefix) = Prefix::parse(rest) {
            if prefix.length > LONGEST_PAYLOAD {
                return false;
            }
            let Some((payload, after)) = rest[Prefix::SIZE..].split_at_checked(prefix.length)
            else {
                break;
            };
            take(&mut self.role, prefix, payload);
            rest = after;
        }
        self.input.drain(..self.input.len() - rest.len());
        is_open
    }

    pub(super) fn queue(&mut self, code: u32, subject: u32, payload: &[u8]) {
        protocol::push_frame(&mut self.output, code, subject, &[payload]);
    }

    /// Queues what came from the fabric, and so may be lost.
    pub(super) fn queue_packet(&mut self, code: u32, subject: u32, payload: &[u8]) {
        if self.output.len() < MAX_UNREAD {
            self.queue(code, subject, payload);
        }
    }

    /// Sends what the socket takes, and asks to be told when it takes more.
    pub(super) fn flush(&mut self, poller: &OwnedFd, id: u32) -> io::Result<()> {
        while !self.output.is_empty() {
            match self.stream.write(self.output.as_slices().0) {
                Ok(count) => drop(self.output.drain(..count)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                // The client has gone. What it wrote before is still to be read.
                Err(_) => self.output.clear(),
            }
        }
        if self.awaits_room == self.output.is_empty() {
            self.awaits_room = !self.awaits_room;
            let mut events = EventFlags::IN;
            events.set(EventFlags::OUT, self.awaits_room);
            epoll::modify(poller, &self.stream, EventData::new_u64(id.into()), events)?;
        }
        Ok(())
    }

    /// Closing the socket is not enough while a forked child holds a copy of it.
    pub(super) fn close(self, poller: &OwnedFd) -> io::Result<()> {
        Ok(epoll::delete(poller, &self.stream)?)
    }
}
