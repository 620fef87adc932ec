//! The records of a GetTable response, read in place in the receive buffer.

use std::marker::PhantomData;
use std::ops::Index;
use std::slice::ChunksExact;
use std::{fmt, iter};

use bytes::Bytes;
use ibfab_wire::DecodeError;
use ibfab_wire::sa::{SaAttribute, SaHeader, SaMessage, SaStatus};

use crate::ClientError;
use crate::error::Result;

/// The records of an answer from subnet administration.
///
/// It is a view of the buffer that the transport filled: no record is copied, and a clone shares
/// the buffer. Only the shorter records of an older administrator are copied once, to pad them.
#[derive(Clone)]
pub struct Table<R> {
    /// Whole records, each `stride` bytes long, and no shorter than an `R`.
    records: Bytes,
    stride: usize,
    record: PhantomData<R>,
}

impl<R: SaAttribute> Table<R> {
    /// Views the records of a message: all of a table, or the one of a single MAD.
    ///
    /// # Errors
    /// If the message is cut short, is of another class, or names another attribute.
    pub fn parse(message: Bytes) -> std::result::Result<Self, DecodeError> {
        let parsed = SaMessage::parse(&message)?;
        let typed = parsed.records::<R>()?;
        let (count, stride) = (typed.len(), parsed.raw_records().next().map_or(0, <[u8]>::len));
        let records = match stride < size_of::<R>() {
            true => typed.flat_map(|record| record.as_ref().to_vec()).collect(),
            false => message.slice(SaHeader::LEN..SaHeader::LEN + count * stride),
        };
        Ok(Self { records, stride: stride.max(size_of::<R>()), record: PhantomData })
    }

    /// How many records there are.
    pub fn len(&self) -> usize {
        self.records.len() / self.stride
    }

    /// Whether no record matched.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The record at `index`.
    pub fn get(&self, index: usize) -> Option<&R> {
        self.records.chunks_exact(self.stride).nth(index).map(view)
    }

    /// Every record, in the SA's order.
    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    /// The bytes of all records, [`stride`](Self::stride) apart.
    pub fn bytes(&self) -> &Bytes {
        &self.records
    }

    /// How many bytes each record takes, with its padding.
    pub fn stride(&self) -> usize {
        self.stride
    }
}

fn view<R: SaAttribute>(bytes: &[u8]) -> &R {
    R::view(bytes).expect("a table's stride is at least a record's length")
}

/// The record that answers a Get, a Set or a Delete.
pub(crate) fn single<R: SaAttribute>(answer: &[u8]) -> Result<R> {
    SaMessage::parse(answer)?.records()?.next().ok_or(ClientError::Refused(SaStatus::NoRecords))
}

impl<'a, R: SaAttribute> IntoIterator for &'a Table<R> {
    type Item = &'a R;
    type IntoIter = iter::Map<ChunksExact<'a, u8>, fn(&'a [u8]) -> &'a R>;

    fn into_iter(self) -> Self::IntoIter {
        self.records.chunks_exact(self.stride).map(view)
    }
}

impl<R: SaAttribute> Index<usize> for Table<R> {
    type Output = R;

    fn index(&self, index: usize) -> &R {
        self.get(index).expect("the index is past the table's end")
    }
}

impl<R: SaAttribute> fmt::Debug for Table<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

#[cfg(test)]
mod tests {
    use ibfab_wire::Lid;
    use ibfab_wire::mad::Method;
    use ibfab_wire::sa::{NodeRecord, PathRecord, Query};

    use super::*;

    /// Three records whose first two bytes count from 1, and a stray byte.
    fn message(stride: u16) -> Bytes {
        let request = Query::<NodeRecord>::new().request(Method::GetTable).sa_header();
        let header = *request.table_response::<NodeRecord>().set_attribute_offset(stride / 8);
        let record = |lid| [0, lid].into_iter().chain(iter::repeat(9)).take(stride.into());
        header.as_bytes().iter().copied().chain((1..=3).flat_map(record)).chain([7]).collect()
    }

    #[test]
    fn records_are_read_where_they_arrived() {
        let message = message(120);
        let table = Table::<NodeRecord>::parse(message.clone()).unwrap();
        assert!(table.iter().map(NodeRecord::lid).eq([1, 2, 3].map(Lid::new)));
        assert_eq!(table[2].as_bytes().as_ptr(), message[SaHeader::LEN + 240..].as_ptr());
        assert_eq!((table.len(), table.get(3)), (3, None));
        assert!(Table::<PathRecord>::parse(message).is_err());
    }

    #[test]
    fn short_records_are_padded_and_no_stride_is_no_record() {
        let table = Table::<NodeRecord>::parse(message(48)).unwrap();
        assert_eq!((table[2].lid(), &table[2].as_bytes()[47..49]), (Lid::new(3), &[9, 0][..]));
        assert!(Table::<NodeRecord>::parse(message(0)).unwrap().is_empty());
    }
}
