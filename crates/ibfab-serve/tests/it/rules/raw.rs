//! The bare system calls, written from `rdma/ib_user_mad.h` and sharing no code with what they test.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use ibfab_mad::{Address, GlobalRoute};
use ibfab_wire::{Gid, Lid, Sl};
use rustix::event::{PollFd, PollFlags, poll};

pub(crate) const WAIT_LIMIT: Duration = Duration::from_secs(30);
pub(crate) const SA: u8 = 0x03;
pub(crate) const GET: u8 = 0x01;
pub(crate) const GET_RESPONSE: u8 = 0x81;
pub(crate) const GET_TABLE: u8 = 0x12;
pub(crate) const GET_TABLE_RESPONSE: u8 = 0x92;

/// What a system call gives: a value or an errno.
pub(crate) type Outcome<T> = Result<T, i32>;

fn errno<T>(outcome: std::io::Result<T>) -> Outcome<T> {
    outcome.map_err(|error| error.raw_os_error().unwrap())
}

pub(crate) fn open(name: &str, flags: i32) -> Outcome<File> {
    let path = format!("/dev/infiniband/{name}");
    errno(File::options().read(true).write(true).custom_flags(flags).open(path))
}

/// A MAD of subnet administration, all zeros after its header.
pub(crate) fn mad(method: u8, tid: u64) -> Vec<u8> {
    let mut mad = [&[1, SA, 2, method, 0, 0, 0, 0][..], &tid.to_be_bytes(), &[0, 0x35]].concat();
    mad.resize(256, 0);
    mad
}

/// The fields of a written header that are not its address.
#[derive(Clone, Copy, Default)]
pub(crate) struct Via {
    pub(crate) agent: u32,
    pub(crate) timeout_ms: u32,
    pub(crate) retries: u32,
}

impl Via {
    /// The first agent, waiting longer than any test.
    pub(crate) const PATIENTLY: Self = Self { agent: 0, timeout_ms: 60_000, retries: 0 };

    pub(crate) fn timeout(timeout_ms: u32, retries: u32) -> Self {
        Self { agent: 0, timeout_ms, retries }
    }
}

#[derive(Debug)]
pub(crate) struct Message {
    pub(crate) agent: u32,
    pub(crate) status: u32,
    pub(crate) length: usize,
    pub(crate) from: Address,
    pub(crate) mad: Vec<u8>,
}

impl Message {
    pub(crate) fn parse(bytes: &[u8], header_size: usize) -> Self {
        let word = |at: usize| u32::from_ne_bytes(bytes[at..at + 4].try_into().unwrap());
        let mad = bytes[header_size..].to_vec();
        let mut from = Address::general(Lid::new(u16::from_be_bytes([bytes[28], bytes[29]])));
        (from.qp, from.sl) = (u32::from_be(word(20)), Sl::from_low_bits(bytes[30]));
        from.path_bits = bytes[31];
        from.global = (bytes[32] != 0).then(|| {
            let mut route = GlobalRoute::new(Gid::from_bytes(bytes[36..52].try_into().unwrap()));
            (route.gid_index, route.hop_limit, route.tclass) = (bytes[33], bytes[34], bytes[35]);
            route.flow_label = u32::from_be(word(52));
            route
        });
        if header_size == 64 {
            from.p_key_index = u16::from_ne_bytes([bytes[56], bytes[57]]);
        }
        Self { agent: word(0), status: word(4), length: word(16) as usize, from, mad }
    }

    pub(crate) fn tid(&self) -> u64 {
        u64::from_be_bytes(self.mad[8..16].try_into().unwrap())
    }
}

/// An open `umad0` that sends everything to one address.
pub(crate) struct Raw {
    file: File,
    to: Address,
    /// The size that the test expects, which is not always the one in force.
    pub(crate) header_size: usize,
}

impl Raw {
    pub(crate) fn open(to: Address, header_size: usize) -> Self {
        Self { file: open("umad0", libc::O_NONBLOCK).unwrap(), to, header_size }
    }

    /// A file with one agent of subnet administration, which listens to `methods`.
    pub(crate) fn with_agent(to: Address, methods: &[u8]) -> Self {
        let raw = Self::open(to, 64);
        assert_eq!(raw.register2(SA, methods, 0), Ok(0));
        raw
    }

    #[expect(unsafe_code, reason = "there is no safe ioctl that a preload library can see")]
    fn ioctl(&self, request: u32, words: &mut [u32]) -> Outcome<u32> {
        // SAFETY: `words` is as long as each caller's request says.
        let result =
            unsafe { libc::ioctl(self.file.as_raw_fd(), request as _, words.as_mut_ptr()) };
        errno(if result < 0 { Err(std::io::Error::last_os_error()) } else { Ok(words[0]) })
    }

    pub(crate) fn register(&self, class: u8, methods: &[u8]) -> Outcome<u32> {
        let [names, rmpp] =
            [[1, class, 2, 0], [0, 0, (class == SA).into(), 0]].map(u32::from_ne_bytes);
        self.ioctl(0xc01c_1b01, &mut [0, mask(methods), 0, 0, 0, names, rmpp])
    }

    pub(crate) fn register2(&self, class: u8, methods: &[u8], flags: u32) -> Outcome<u32> {
        let [names, rmpp] =
            [[class, 2, 0, 0], [(class == SA).into(), 0, 0, 0]].map(u32::from_ne_bytes);
        self.ioctl(0xc028_1b04, &mut [0, 1, names, flags, mask(methods), 0, 0, 0, 0, rmpp])
    }

    pub(crate) fn register_smps(&self, class: u8, methods: &[u8]) -> Outcome<u32> {
        let names = u32::from_ne_bytes([class, 1, 0, 0]);
        self.ioctl(0xc028_1b04, &mut [0, 0, names, 0, mask(methods), 0, 0, 0, 0, 0])
    }

    pub(crate) fn unregister(&self, agent: u32) -> Outcome<()> {
        self.ioctl(0x4004_1b02, &mut [agent]).map(drop)
    }

    pub(crate) fn enable_pkey(&self) -> Outcome<()> {
        self.ioctl(0x1b03, &mut [0]).map(drop)
    }

    pub(crate) fn write(&self, via: Via, mad: &[u8]) -> Outcome<()> {
        let mut bytes =
            [via.agent, 0, via.timeout_ms, via.retries, 0].map(u32::to_ne_bytes).concat();
        bytes.extend(self.to.qp.to_be_bytes());
        bytes.extend([0x80, 1, 0, 0]);
        bytes.extend(self.to.lid.get().to_be_bytes());
        bytes.extend([self.to.sl.get(), self.to.path_bits]);
        if let Some(route) = self.to.global {
            bytes.extend([1, route.gid_index, route.hop_limit, route.tclass]);
            bytes.extend(route.gid.to_bytes());
            bytes.extend(route.flow_label.to_be_bytes());
        }
        bytes.resize(56, 0);
        bytes.extend(self.to.p_key_index.to_ne_bytes());
        bytes.resize(self.header_size, 0);
        bytes.extend(mad);
        errno((&self.file).write(&bytes)).map(|count| assert_eq!(count, bytes.len()))
    }

    pub(crate) fn read_into(&self, buffer: &mut [u8]) -> Outcome<usize> {
        errno((&self.file).read(buffer))
    }

    /// Waits with a raw system call, which works only because the descriptor is real.
    pub(crate) fn is_readable_within(&self, time: Duration) -> bool {
        let mut entries = [PollFd::new(&self.file, PollFlags::IN)];
        poll(&mut entries, Some(&time.try_into().unwrap())).unwrap() == 1
    }

    #[track_caller]
    pub(crate) fn read(&self) -> Message {
        assert!(self.is_readable_within(WAIT_LIMIT), "nothing arrived");
        let mut buffer = vec![0; 1 << 20];
        let size = self.read_into(&mut buffer).unwrap();
        Message::parse(&buffer[..size], self.header_size)
    }

    #[track_caller]
    pub(crate) fn assert_silent(&self) {
        assert!(!self.is_readable_within(Duration::from_millis(150)), "got {:?}", self.read());
    }
}

/// The methods in use all fit the mask's first word, on a little-endian machine.
fn mask(methods: &[u8]) -> u32 {
    methods.iter().map(|method| 1 << method).sum()
}
