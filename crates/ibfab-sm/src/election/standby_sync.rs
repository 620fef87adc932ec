//! Carries the master's sync message to its standbys.
//!
//! The sync message holds the parts of the policy that no port shows. Each answer to a poll names
//! the version of the message, and a standby that lacks that version asks for it one chunk at a
//! time.

use std::time::Duration;

use ibfab_mad::{Instant, Limits, Window};
use ibfab_wire::Guid;
use ibfab_wire::smp::{SmState, Smp};

use super::Election;
use super::extension::{CHUNK, SyncVersion};
use crate::Health;

const STREAM: u8 = 8;

/// The size limit of a sync message: room for the multicast groups and the absent ports of the
/// largest subnet.
const MOST_BYTES: u32 = 4 << 20;

/// How long a handover waits for the successor to acknowledge the sync message. A new SM can read
/// the largest subnet twice in this time.
const SYNC_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct PublishedSync {
    version: SyncVersion,
    bytes: Vec<u8>,
}

impl PublishedSync {
    pub(super) fn add_to(&self, answer: &mut Smp, offset: u32) {
        self.version.add_to(answer, self.bytes.get(offset as usize..).unwrap_or_default());
    }
}

/// The request for one chunk.
#[derive(Debug)]
pub(super) struct Chunk {
    pub(super) master: Guid,
    pub(super) offset: u32,
}

#[derive(Debug)]
pub(super) struct SyncDownload {
    pub(super) chunks: Window<Chunk>,
    /// The master and the version of the message that is being fetched, or was fetched last.
    source: Option<(Guid, SyncVersion)>,
    bytes: Vec<u8>,
    /// The digests of the last message that arrived, and of the last that was acknowledged.
    delivered: u32,
    pub(super) acknowledged: u32,
}

impl SyncDownload {
    pub(super) fn new(limits: Limits) -> Self {
        let chunks = Window::new(limits, STREAM);
        Self { chunks, source: None, bytes: Vec::new(), delivered: 0, acknowledged: 0 }
    }

    /// Abandons the download. The next answer to a poll starts it again.
    pub(super) fn stop(&mut self) {
        self.chunks.clear();
        (self.source, self.bytes, self.acknowledged) = (None, Vec::new(), 0);
    }

    /// Starts a download if the master's answer to a poll names a new version.
    pub(super) fn follow(&mut self, master: Guid, version: SyncVersion) {
        if self.source != Some((master, version)) && version.length <= MOST_BYTES {
            self.stop();
            (self.source, self.bytes) = (Some((master, version)), vec![0; version.length as usize]);
            for offset in (0..version.length).step_by(CHUNK) {
                self.chunks.push(0, Chunk { master, offset });
            }
        }
    }

    pub(super) fn take_answer(&mut self, Chunk { master, offset }: Chunk, answer: Option<&Smp>) {
        match answer.and_then(SyncVersion::in_answer) {
            Some((version, chunk)) if self.source == Some((master, version)) => {
                let slots = self.bytes.iter_mut().skip(offset as usize);
                slots.zip(chunk).for_each(|(slot, byte)| *slot = *byte);
            }
            _ => self.stop(),
        }
    }
}

impl Election {
    pub(crate) fn is_sync_message_wanted(&self) -> bool {
        self.is_sync_message_wanted
    }

    pub(crate) fn publish(&mut self, bytes: Vec<u8>) {
        self.published = PublishedSync { version: SyncVersion::of(&bytes), bytes };
    }

    /// Takes a sync message that has arrived whole. Each is returned once.
    pub(crate) fn poll_sync_message(&mut self) -> Option<Vec<u8>> {
        let download = &mut self.download;
        let (_, version) = download.source?;
        if download.bytes.is_empty() || !download.chunks.is_empty() {
            return None;
        }
        let bytes = std::mem::take(&mut download.bytes);
        if SyncVersion::of(&bytes) != version {
            download.stop();
            return None;
        }
        download.delivered = version.digest;
        Some(bytes)
    }

    /// Acknowledges the last sync message, which tells the master that a takeover would now lose
    /// nothing of it.
    pub(crate) fn confirm_sync_message(&mut self) {
        self.download.acknowledged = self.download.delivered;
    }

    /// Whether every live ibfab standby has acknowledged the last sync message.
    pub(crate) fn are_standbys_synced(&self) -> bool {
        let standbys =
            self.peers().filter(|it| it.state == SmState::Standby && it.health == Health::Alive);
        let mut records = standbys.filter_map(|it| self.peers.get(&it.guid));
        records.all(|it| !it.is_ibfab || it.acknowledged == self.published.version.digest)
    }

    /// Whether the subnet can be handed to `successor` yet. An ibfab is first given time to
    /// acknowledge the sync message.
    pub(super) fn is_synced(&mut self, now: Instant, successor: Guid) -> bool {
        let PublishedSync { version, .. } = self.published;
        self.peers.get_mut(&successor).is_some_and(|successor| {
            let has_acknowledged = version.length > 0 && successor.acknowledged == version.digest;
            let waited = now - *successor.successor_since.get_or_insert(now);
            let is_synced = !successor.is_ibfab || has_acknowledged || waited >= SYNC_TIMEOUT;
            successor.successor_since.take_if(|_| is_synced);
            is_synced
        })
    }
}
