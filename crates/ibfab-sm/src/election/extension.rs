//! The extension that two ibfab SMs add to a Get of SMInfo and to its answer. It uses the 40 bytes
//! of the SMP that the attribute leaves free. Other SMs ignore those bytes, and are never sent an
//! answer that has them.
//!
//! | Bytes | In a Get | In its answer |
//! |---|---|---|
//! | 24 to 27 | `ibf1` | `ibf1` |
//! | 28 to 35 | Proof of the SM_Key | The digest and the length of the master's sync message |
//! | 36 to 63 | An offset in the sync message, the digest of the last one that was noted, and 1 if the sender is a master | The sync message from that offset on |

use ibfab_wire::smp::Smp;
use ibfab_wire::{Guid, SmKey};
use siphasher::sip::SipHasher24;

const START: usize = 24;
const SIGNATURE: [u8; 4] = *b"ibf1";

/// How much of a sync message one answer holds.
pub(super) const CHUNK: usize = 28;

/// A proof that the sender has the SM_Key, which does not reveal the key. The proof is valid in one
/// direction between two ports, so whoever poses as an SM in order to be polled cannot use it.
pub(super) fn proof(key: SmKey, from: Guid, to: Guid) -> u64 {
    let ports = [from, to].map(|guid| guid.get().to_be_bytes());
    SipHasher24::new_with_keys(key.get(), 0).hash(ports.as_flattened())
}

fn write(smp: &mut Smp, fields: &[&[u8]]) {
    let bytes = SIGNATURE.iter().chain(fields.iter().copied().flatten());
    smp.data_bytes_mut()[START..].iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = *byte);
}

fn fields(smp: &Smp) -> Option<&[u8]> {
    smp.data_bytes()[START..].strip_prefix(&SIGNATURE)
}

/// The extension as it appears in a Get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct PollExtension {
    pub(super) proof: u64,
    pub(super) offset: u32,
    pub(super) acknowledged: u32,
    pub(super) is_master: bool,
}

impl PollExtension {
    pub(super) fn add_to(self, get: &mut Smp) {
        let [offset, acknowledged] = [self.offset, self.acknowledged].map(u32::to_be_bytes);
        write(get, &[&self.proof.to_be_bytes(), &offset, &acknowledged, &[self.is_master.into()]]);
    }

    pub(super) fn of(get: &Smp) -> Option<Self> {
        let (proof, rest) = fields(get)?.split_first_chunk()?;
        let (offset, rest) = rest.split_first_chunk()?;
        let (acknowledged, rest) = rest.split_first_chunk()?;
        let [offset, acknowledged] = [*offset, *acknowledged].map(u32::from_be_bytes);
        Some(Self {
            proof: u64::from_be_bytes(*proof),
            offset,
            acknowledged,
            is_master: *rest.first()? == 1,
        })
    }
}

/// Identifies a master's sync message. A master that has none yet gives the length zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct SyncVersion {
    pub(super) digest: u32,
    pub(super) length: u32,
}

impl SyncVersion {
    pub(super) fn of(sync_message: &[u8]) -> Self {
        let [a, b, c, d, ..] = SipHasher24::new().hash(sync_message).to_be_bytes();
        Self {
            digest: u32::from_be_bytes([a, b, c, d]),
            length: sync_message.len().try_into().unwrap_or(0),
        }
    }

    pub(super) fn add_to(self, answer: &mut Smp, chunk: &[u8]) {
        write(answer, &[&self.digest.to_be_bytes(), &self.length.to_be_bytes(), chunk]);
    }

    /// The version that an answer names, and the chunk that it carries.
    pub(super) fn in_answer(answer: &Smp) -> Option<(Self, &[u8])> {
        let (digest, rest) = fields(answer)?.split_first_chunk()?;
        let (length, chunk) = rest.split_first_chunk()?;
        let (digest, length) = (u32::from_be_bytes(*digest), u32::from_be_bytes(*length));
        Some((Self { digest, length }, chunk))
    }
}
