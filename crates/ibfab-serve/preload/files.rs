//! Open umad files: sockets on which every frame is one `read` or `write`.

use std::ffi::c_int;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::c::{self, Errno};
use crate::outbox::Outbox;
use crate::protocol::{self, FileState, LONGEST_PAYLOAD, Prefix};
use crate::reader::{MAD_SIZE, Reader};
use crate::server;

const MAX_FILES: usize = 256;
/// How many of the latest transactions are remembered, to spot one that may be a duplicate.
const REMEMBERED: usize = 1024;
/// A file gets an outbox with this write. Most tools end before it.
const BUSY_FROM: u64 = 1000;
/// In the header before a MAD.
const GID_INDEX: usize = 33;
const DIRECTED_CLASS: u8 = 0x81;
const VACANT: RawFd = -1;

/// Every `read` and `write` of the program searches this, even in a signal handler: no lock.
static DESCRIPTORS: [AtomicI32; MAX_FILES] = [const { AtomicI32::new(VACANT) }; MAX_FILES];
static FILES: [UmadFile; MAX_FILES] = [const { UmadFile::vacant() }; MAX_FILES];

pub(crate) struct UmadFile {
    /// Tells the socket from whatever gets its descriptor after a `close`.
    inode: AtomicU64,
    header_size: AtomicUsize,
    reader: Mutex<Reader>,
    writer: Mutex<Writer>,
}

struct Writer {
    /// The server's number for the file.
    number: u32,
    state: FileState,
    recent: Vec<u64>,
    writes: u64,
    outbox: Option<Outbox>,
}

/// The umad file behind `fd`, if it is one.
pub(crate) fn find(fd: RawFd) -> Option<&'static UmadFile> {
    let mut slots = DESCRIPTORS.iter().zip(&FILES).filter(|_| fd != VACANT);
    let (_, file) = slots.find(|(held, _)| held.load(Ordering::Acquire) == fd)?;
    file.is_at(fd).then_some(file)
}

pub(crate) fn open(name: &[u8], flags: c_int) -> Result<RawFd, Errno> {
    let can_wait = flags & c::O_NONBLOCK == 0;
    let reply =
        server::call(protocol::OPEN, server::node()?, &[&[can_wait.into()], name])?.check()?;
    reply.connection.set_nonblocking(!can_wait)?;
    if name.starts_with(b"umad") {
        remember(reply.connection.as_raw_fd(), reply.subject)?;
    }
    Ok(reply.connection.into_raw_fd())
}

fn remember(fd: RawFd, number: u32) -> Result<(), Errno> {
    static CLAIMING: Mutex<()> = Mutex::new(());
    let _claiming = lock(&CLAIMING);
    for (held, file) in DESCRIPTORS.iter().zip(&FILES) {
        if !file.is_at(held.load(Ordering::Acquire)) {
            held.store(VACANT, Ordering::Release);
        }
    }
    let mut slots = DESCRIPTORS.iter().zip(&FILES);
    let vacancy = slots.find(|(held, _)| held.load(Ordering::Acquire) == VACANT);
    let (held, file) = vacancy.ok_or(Errno::TOO_MANY_FILES)?;
    *lock(&file.reader) = Reader::new();
    *lock(&file.writer) = Writer::new(number, vec![0; REMEMBERED]);
    file.header_size.store(FileState::FRESH.header_size as usize, Ordering::Relaxed);
    file.inode.store(inode(fd).ok_or(Errno::IO)?, Ordering::Relaxed);
    held.store(fd, Ordering::Release);
    Ok(())
}

impl UmadFile {
    const fn vacant() -> Self {
        Self {
            inode: AtomicU64::new(0),
            header_size: AtomicUsize::new(0),
            reader: Mutex::new(Reader::new()),
            writer: Mutex::new(Writer::new(0, Vec::new())),
        }
    }

    fn is_at(&self, fd: RawFd) -> bool {
        fd != VACANT && inode(fd) == Some(self.inode.load(Ordering::Relaxed))
    }

    /// Returns what is to be copied over the argument, and the outcome.
    pub(crate) fn ioctl(&self, number: u8, argument: &[u8]) -> (Vec<u8>, Result<(), Errno>) {
        let mut writer = lock(&self.writer);
        let mut reply = match server::call(protocol::IOCTL, writer.number, &[&[number], argument]) {
            Ok(reply) => reply,
            Err(errno) => return (Vec::new(), Err(errno)),
        };
        let mut changed = Vec::new();
        if let Some([header_size, agents, rmpp_agents, first_hop]) = protocol::words(&reply.payload)
        {
            writer.state = FileState { header_size, agents, rmpp_agents, first_hop };
            self.header_size.store(header_size as usize, Ordering::Relaxed);
            changed = reply.payload.split_off(size_of::<FileState>());
        }
        (changed, reply.check().map(drop))
    }

    /// A plain write does not wait for the server. A doubtful one does, to learn its errno.
    pub(crate) fn write(&self, fd: RawFd, bytes: &[u8]) -> Result<usize, Errno> {
        if bytes.len() > LONGEST_PAYLOAD {
            return Err(Errno::NO_MEMORY);
        }
        let mut writer = lock(&self.writer);
        if !(writer.is_plain(bytes) && writer.post(fd, bytes)?) {
            server::call(protocol::WRITE, writer.number, &[bytes])?.check()?;
        }
        Ok(bytes.len())
    }

    /// Takes one message. One that does not fit stays where it is.
    pub(crate) fn read(&self, fd: RawFd, buffer: &mut [u8]) -> Result<usize, Errno> {
        let header_size = self.header_size.load(Ordering::Relaxed);
        if buffer.len() < header_size {
            return Err(Errno::INVALID);
        }
        lock(&self.reader).read(fd, header_size, buffer)
    }
}

impl Writer {
    const fn new(number: u32, recent: Vec<u64>) -> Self {
        Self { number, state: FileState::FRESH, recent, writes: 0, outbox: None }
    }

    /// Writes without waiting. False if the outbox refuses: only a call then keeps the order.
    fn post(&mut self, fd: RawFd, bytes: &[u8]) -> Result<bool, Errno> {
        self.writes += 1;
        if self.writes == BUSY_FROM {
            self.outbox = Outbox::open(self.number);
        }
        let (code, payload) = match &mut self.outbox {
            None => (protocol::WRITE, bytes),
            Some(outbox) => {
                let is_taken = outbox.push(bytes);
                if !(is_taken && outbox.needs_announcing()) {
                    return Ok(is_taken);
                }
                (protocol::COLLECT, &[][..])
            }
        };
        let mut frame = Vec::with_capacity(Prefix::SIZE + payload.len());
        protocol::push_frame(&mut frame, code, self.number, &[payload]);
        c::send_all(fd, &frame).map(|()| true)
    }

    /// Whether the agent exists, the size and the address are usual, and the transaction is new.
    fn is_plain(&mut self, bytes: &[u8]) -> bool {
        let mad = bytes.get(self.state.header_size as usize..).unwrap_or_default();
        let (Some([agent]), Some(start)) = (protocol::words(bytes), mad.first_chunk::<40>()) else {
            return false;
        };
        let is_among = |agents: u32| agents.checked_shr(agent).is_some_and(|bits| bits & 1 != 0);
        let is_sa_table = start[1] == 0x03 && start[26] & 1 != 0;
        let fits = mad.len() <= MAD_SIZE || (is_sa_table && is_among(self.state.rmpp_agents));
        let is_response = start[3] & 0x80 != 0;
        let low_tid = u32::from_be_bytes([start[12], start[13], start[14], start[15]]);
        let high_tid = u32::from_be_bytes([start[8], start[9], start[10], start[11]]);
        // A request's upper half will be replaced by its agent's.
        let owner = if is_response { !high_tid } else { agent.wrapping_add(1) };
        let key = u64::from(owner) << 32 | u64::from(low_tid);
        let remembered = &mut self.recent[low_tid as usize % REMEMBERED];
        is_among(self.state.agents)
            && std::mem::replace(remembered, key) != key
            && fits
            && bytes[GID_INDEX] == 0
            && (start[1] != DIRECTED_CLASS || self.starts_here(mad))
    }

    /// Whether a directed-route SMP is a request that is about to take a possible first hop.
    fn starts_here(&self, smp: &[u8]) -> bool {
        let (is_returning, hop_pointer, hops) = (smp[4] & 0x80 != 0, smp[6], smp[7]);
        let can_leave = match hops {
            // Its DrDLID must be the permissive one.
            0 => smp[34..36] == [0xff; 2],
            _ => smp.get(129).is_some_and(|&port| [0, port.into()].contains(&self.state.first_hop)),
        };
        !is_returning && hop_pointer == 0 && hops < 64 && can_leave
    }
}

fn inode(fd: RawFd) -> Option<u64> {
    // SAFETY: the file is never closed from here, and asking about a stale descriptor only fails.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(fd) });
    let metadata = file.metadata().ok()?;
    metadata.file_type().is_socket().then(|| metadata.ino())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
