//! The headers that follow the base transport header, as its opcode demands.

use crate::{Field, Fields, Layout};

/// A header that some opcodes have after the base transport header.
///
/// It cannot be implemented outside this crate.
pub trait Extension: Layout + Ordered {}

/// Seals [`Extension`].
pub trait Ordered {
    /// The header's place in the order that all packets keep.
    const ORDER: usize;
}

macro_rules! extensions {
    ($($order:literal, $flag:ident, $header:ident;)+) => {
        bitflags::bitflags! {
            /// The extension headers of one opcode.
            #[derive(Clone, Copy)]
            pub(super) struct Extensions: u16 { $(const $flag = 1 << $order;)+ }
        }

        const HEADERS: &[(&str, &[Field], usize)] =
            &[$(($header::NAME, $header::FIELDS, $header::LEN)),+];

        $(impl Extension for $header {})+

        $(impl Ordered for $header {
            const ORDER: usize = $order;
        })+
    };
}

extensions! {
     0, RDETH,          Rdeth;
     1, DETH,           Deth;
     2, XRC_ETH,        XrcEth;
     3, FETH,           Feth;
     4, RETH,           Reth;
     5, ATOMIC_ETH,     AtomicEth;
     6, AETH,           Aeth;
     7, ATOMIC_ACK_ETH, AtomicAckEth;
     8, IMM_DT,         ImmDt;
     9, IETH,           Ieth;
    10, CNP_PADDING,    CnpPadding;
}

impl Extensions {
    /// The most that any opcode has: those of a reliable datagram's atomic request.
    pub(super) const MAX_LEN: usize = Rdeth::LEN + Deth::LEN + AtomicEth::LEN;

    /// The size of all the headers.
    #[inline]
    pub(super) fn len(self) -> usize {
        self.len_before(HEADERS.len())
    }

    /// Where `H` starts among the headers, if it is one of them.
    #[inline]
    pub(super) fn offset_of<H: Extension>(self) -> Option<usize> {
        self.has(H::ORDER).then(|| self.len_before(H::ORDER))
    }

    /// The fields of each header that `bytes` holds in full.
    pub(super) fn fields(self, mut bytes: &[u8]) -> impl Iterator<Item = Fields<'_>> {
        (0..HEADERS.len()).filter(move |&order| self.has(order)).map_while(move |order| {
            let (name, fields, len) = HEADERS[order];
            Some(Fields::new(name, fields, bytes.split_off(..len)?))
        })
    }

    #[inline]
    fn has(self, order: usize) -> bool {
        self.bits() >> order & 1 != 0
    }

    #[inline]
    fn len_before(self, end: usize) -> usize {
        (0..end).filter(|&order| self.has(order)).map(|order| HEADERS[order].2).sum()
    }
}

layout! {
    /// The reliable datagram extended transport header (RDETH).
    #[doc(alias = "RDETH")]
    pub struct Rdeth[4] {
        ee_context, set_ee_context: u32 = 8, 24, "EECnxt", hex;
    } reserved { 0, 8; }
}

layout! {
    /// The datagram extended transport header (DETH), which gives the Q_Key and the sender's queue
    /// pair.
    #[doc(alias = "DETH")]
    pub struct Deth[8] {
        q_key,     set_q_key:     u32 =  0, 32, "Q_Key", hex;
        source_qp, set_source_qp: u32 = 40, 24, "SrcQP", hex;
    } reserved { 32, 8; }
}

layout! {
    /// The XRC extended transport header (XRCETH), which picks the shared receive queue.
    #[doc(alias = "XRCETH")]
    pub struct XrcEth[4] {
        srq, set_srq: u32 = 8, 24, "XRCSRQ", hex;
    } reserved { 0, 8; }
}

layout! {
    /// The flush extended transport header (FETH).
    #[doc(alias = "FETH")]
    pub struct Feth[4] {
        selectivity, set_selectivity: u8 = 26, 2, "SEL";
        placement,   set_placement:   u8 = 28, 4, "PLT", hex;
    } reserved { 0, 26; }
}

layout! {
    /// The RDMA extended transport header (RETH), which names the remote memory to read or write.
    #[doc(alias = "RETH")]
    pub struct Reth[16] {
        address, set_address: u64 =  0, 64, "VA", hex;
        r_key,   set_r_key:   u32 = 64, 32, "R_Key", hex;
        /// It is the size of the whole transfer, in bytes.
        length,  set_length:  u32 = 96, 32, "DMALen";
    }
}

layout! {
    /// The extended transport header of an atomic request (AtomicETH).
    #[doc(alias = "AtomicETH")]
    pub struct AtomicEth[28] {
        address,     set_address:     u64 =   0, 64, "VA", hex;
        r_key,       set_r_key:       u32 =  64, 32, "R_Key", hex;
        swap_or_add, set_swap_or_add: u64 =  96, 64, "SwapDt", hex;
        compare,     set_compare:     u64 = 160, 64, "CmpDt", hex;
    }
}

layout! {
    /// The acknowledge extended transport header (AETH).
    #[doc(alias = "AETH")]
    pub struct Aeth[4] {
        syndrome, set_syndrome: Syndrome = 0,  8, "Syndrome";
        /// It counts the messages that the responder has completed.
        msn,      set_msn:      u32      = 8, 24, "MSN";
    }
}

layout! {
    /// The extended transport header that answers an atomic request (AtomicAckETH).
    #[doc(alias = "AtomicAckETH")]
    pub struct AtomicAckEth[8] {
        original, set_original: u64 = 0, 64, "OrigRemDt", hex;
    }
}

layout! {
    /// Four bytes that the receiver gets with its completion.
    pub struct ImmDt[4] {
        data, set_data: u32 = 0, 32, "ImmDt", hex;
    }
}

layout! {
    /// The invalidate extended transport header (IETH), which names the R_Key to revoke.
    #[doc(alias = "IETH")]
    pub struct Ieth[4] {
        r_key, set_r_key: u32 = 0, 32, "R_Key", hex;
    }
}

layout! {
    /// The sixteen bytes that fill a congestion notification packet (CNP).
    pub struct CnpPadding[16] {} reserved { 0, 128; }
}

/// What an acknowledgement says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Syndrome {
    /// All is well. The five bits encode how many more messages the responder has room for.
    Ack(u8),
    /// The responder has no buffer. The five bits encode how long to wait.
    ReceiverNotReady(u8),
    /// The request was refused.
    Nak(Nak),
    /// A byte that has no meaning here.
    #[non_exhaustive]
    Unknown(u8),
}

impl Syndrome {
    /// What a wire code stands for.
    pub const fn from_code(code: u8) -> Self {
        match (code >> 5, code & 0x1f) {
            (0, credit) => Self::Ack(credit),
            (1, timer) => Self::ReceiverNotReady(timer),
            (3, reason) => Self::Nak(Nak::from_code(reason)),
            _ => Self::Unknown(code),
        }
    }

    /// The wire code.
    pub const fn code(self) -> u8 {
        match self {
            Self::Ack(credit) => credit & 0x1f,
            Self::ReceiverNotReady(timer) => 1 << 5 | timer & 0x1f,
            Self::Nak(reason) => 3 << 5 | reason.code() & 0x1f,
            Self::Unknown(code) => code,
        }
    }
}

impl core::fmt::Display for Syndrome {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match self {
            Self::Ack(credit) => write!(f, "ACK(credit code {credit})"),
            Self::ReceiverNotReady(timer) => write!(f, "RNR(timer code {timer})"),
            Self::Nak(reason) => write!(f, "NAK({reason})"),
            Self::Unknown(code) => write!(f, "unknown({code:#x})"),
        }
    }
}

field_type!(Syndrome as u8, 8, Self::from_code, Self::code);

codes! {
    /// Why a request was refused.
    pub enum Nak, "a reason for a NAK" {
        /// A packet is missing before this one.
        SequenceError = 0, "sequence error";
        /// The request makes no sense here.
        InvalidRequest = 1, "invalid request";
        /// The R_Key does not allow it.
        RemoteAccessError = 2, "remote access error";
        /// The responder failed.
        RemoteOperationalError = 3, "remote operational error";
        /// The reliable datagram makes no sense here.
        InvalidRdRequest = 4, "invalid RD request";
    }
}
