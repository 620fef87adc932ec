//! Builds the response to one request, record by record.

use ibfab_wire::Attribute;
use ibfab_wire::mad::{Method, RmppHeader, RmppType, Status};
use ibfab_wire::sa::{MultiPathRecord, PathRecord, Query, Record};
use ibfab_wire::sa::{SaAttribute, SaHeader, SaMad, SaStatus};

/// A response that is being built: one record for a Get, or a table of them for a GetTable.
#[derive(Debug)]
pub(crate) struct Answer {
    request: SaHeader,
    is_table: bool,
    /// Room for the headers, then the records.
    bytes: Vec<u8>,
    most_bytes: usize,
    count: usize,
    /// How many candidates were looked at, as a measure of the time spent.
    effort: usize,
}

impl Answer {
    /// An empty answer to `request`, which reuses `buffer`.
    #[inline]
    pub(crate) fn new(request: &SaHeader, mut buffer: Vec<u8>, most_bytes: usize) -> Self {
        buffer.clear();
        buffer.extend_from_slice(&[0; SaHeader::LEN]);
        let is_table = matches!(request.method(), Method::GetTable | Method::GetMulti);
        Self { request: *request, is_table, bytes: buffer, most_bytes, count: 0, effort: 0 }
    }

    #[inline]
    pub(crate) fn push<A: SaAttribute>(&mut self, record: &A) {
        if !self.is_overfull() {
            self.bytes.extend_from_slice(record.as_ref());
            self.bytes.extend_from_slice(&[0; 8][..A::STRIDE - size_of::<A>()]);
            self.count += 1;
        }
    }

    /// Adds `record` if `query` asks for it.
    pub(crate) fn offer<R: Record>(&mut self, query: &Query<R>, record: &R) {
        self.note_effort();
        if query.matches(record) {
            self.push(record);
        }
    }

    #[inline]
    pub(crate) fn note_effort(&mut self) {
        self.effort += 1;
    }

    pub(crate) fn effort(&self) -> usize {
        self.effort
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn tid(&self) -> u64 {
        self.request.tid()
    }

    /// Whether there are more records than can be sent, so that searching on is pointless.
    #[inline]
    pub(crate) fn is_overfull(&self) -> bool {
        if self.is_table { self.bytes.len() > self.most_bytes } else { self.count > 1 }
    }

    /// The message to send.
    #[inline]
    pub(crate) fn finish(mut self) -> Vec<u8> {
        match (self.is_table, self.is_overfull()) {
            (true, true) => return self.refuse(SaStatus::NoResources.into(), &[]),
            (false, true) => return self.refuse(SaStatus::TooManyRecords.into(), &[]),
            (false, _) if self.count == 0 => return self.refuse(SaStatus::NoRecords.into(), &[]),
            _ => {}
        }
        let stride = match self.count {
            0 | 1 => self.bytes.len() - SaHeader::LEN,
            count => (self.bytes.len() - SaHeader::LEN) / count,
        };
        let mut header = self.header(Status::OK);
        header.set_attribute_offset(u16::try_from(stride / 8).expect("a record fits in a MAD"));
        if self.is_table {
            header.set_rmpp(RmppHeader::new(RmppType::Data));
        } else {
            self.bytes.resize(SaMad::LEN, 0);
        }
        self.bytes[..SaHeader::LEN].copy_from_slice(header.as_bytes());
        self.bytes
    }

    /// The message that refuses the request, and repeats its `data`.
    pub(crate) fn refuse(mut self, status: Status, data: &[u8]) -> Vec<u8> {
        let header = self.header(status);
        self.bytes.clear();
        self.bytes.extend(header.as_bytes().iter().chain(data).take(SaMad::LEN));
        self.bytes.resize(SaMad::LEN, 0);
        self.bytes
    }

    #[inline]
    fn header(&self, status: Status) -> SaHeader {
        let mut header = self.request.response(status);
        if header.carries::<MultiPathRecord>() {
            header.set_attribute_id(PathRecord::ID);
        }
        header
    }
}
