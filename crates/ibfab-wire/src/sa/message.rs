//! The messages of subnet administration: single MADs, and tables of any length.

use super::{ComponentMask, Query, Record, SaAttribute};
use crate::mad::{Class, MadHeader, Method, RmppHeader, RmppType, Status};
use crate::{DecodeError, Layout, SmKey};

layout! {
    /// The headers that start every SA message. It has the accessors of its [`MadHeader`] too.
    pub struct SaHeader[56] {
        header,           set_header:           MadHeader     =   0, 192, "Header";
        rmpp,             set_rmpp:             RmppHeader    = 192,  96, "RMPP";
        /// A trusted requester gives the subnet manager's key. It is 0 in every response.
        sm_key,           set_sm_key:           SmKey         = 288,  64, "SM_Key";
        /// It is the distance between a table's records, in units of eight bytes.
        attribute_offset, set_attribute_offset: u16           = 352,  16, "AttributeOffset";
        component_mask,   set_component_mask:   ComponentMask = 384,  64, "ComponentMask";
    } reserved { 368, 16; }
}
starts_with_mad_header!(SaHeader);

impl SaHeader {
    /// The headers of the answer to this request, if that is a single MAD.
    #[inline]
    #[must_use]
    pub fn response(&self, status: impl Into<Status>) -> Self {
        *Self::default()
            .set_header(self.header().response(status.into()))
            .set_component_mask(self.component_mask())
    }

    /// The headers of a table of `A`s that answers this request, even with none.
    ///
    /// Each record follows, padded to [`SaAttribute::STRIDE`] bytes.
    #[inline]
    #[must_use]
    pub fn table_response<A: SaAttribute>(&self) -> Self {
        *self.response(Status::OK).set_rmpp(RmppHeader::new(RmppType::Data)).describe::<A>()
    }

    #[inline]
    fn describe<A: SaAttribute>(&mut self) -> &mut Self {
        self.set_attribute_id(A::ID);
        self.set_attribute_offset(u16::try_from(A::STRIDE / 8).expect("a record fits in a MAD"))
    }
}

layout! {
    /// An SA message that is a single MAD. [`SaMessage`] reads messages of any length.
    pub struct SaMad[256] {
        sa_header, set_sa_header: SaHeader  =   0,  448, "Headers";
        data,      set_data:      [u8; 200] = 448, 1600, "Data", opaque;
    }
}
starts_with_mad_header!(SaMad);

impl SaMad {
    /// The MAD with these headers that carries `attribute`.
    #[inline]
    pub fn new<A: SaAttribute>(mut header: SaHeader, attribute: &A) -> Self {
        let mut mad = Self::from(*header.describe::<A>());
        mad.0[SaHeader::LEN..][..size_of::<A>()].copy_from_slice(attribute.as_ref());
        mad
    }

    /// A request, or a Report, with a transaction ID of 0.
    #[inline]
    pub fn request<A: SaAttribute>(method: Method, attribute: &A, mask: ComponentMask) -> Self {
        let header = MadHeader::new(Class::SubnetAdministration, method, A::ID, 0);
        Self::new(*SaHeader::default().set_header(header).set_component_mask(mask), attribute)
    }

    /// Gives the request a transaction ID.
    #[inline]
    #[must_use]
    pub fn with_tid(mut self, tid: u64) -> Self {
        self.set_tid(tid);
        self
    }

    /// Gives the request the key that makes it trusted.
    #[inline]
    #[must_use]
    pub fn with_sm_key(mut self, sm_key: SmKey) -> Self {
        *self.set_sa_header(*self.sa_header().set_sm_key(sm_key))
    }
}

/// The MAD with these headers and no data, as a refusal is.
impl From<SaHeader> for SaMad {
    #[inline]
    fn from(header: SaHeader) -> Self {
        *Self::default().set_sa_header(header)
    }
}

/// A received SA message: one MAD, or a reassembled table with its headers once at the start.
#[derive(Clone, Copy)]
pub struct SaMessage<'a> {
    header: &'a SaHeader,
    data: &'a [u8],
}

impl<'a> SaMessage<'a> {
    /// Borrows a received message.
    ///
    /// # Errors
    /// If its headers are cut short or it is of another class.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let (header, data) = SaHeader::split(bytes)?;
        match header.class() {
            Class::SubnetAdministration => Ok(Self { header, data }),
            actual => Err(DecodeError::WrongClass { expected: "SaMessage", actual }),
        }
    }

    /// The headers.
    #[inline]
    pub const fn header(&self) -> &'a SaHeader {
        self.header
    }

    /// Everything after the headers.
    #[inline]
    pub const fn data(&self) -> &'a [u8] {
        self.data
    }

    /// The first attribute, which in a single MAD is the only one.
    ///
    /// # Errors
    /// If the header names another attribute, or the data is cut short.
    #[inline]
    pub fn attribute<A: SaAttribute>(&self) -> Result<&'a A, DecodeError> {
        self.header.expect::<A>()?;
        A::view(self.data)
    }

    /// What a request asks for. Fields past the end of a short request read as zero.
    ///
    /// # Errors
    /// If the header names another attribute.
    #[inline]
    pub fn query<R: Record>(&self) -> Result<Query<R>, DecodeError> {
        self.header.expect::<R>()?;
        Ok(Query::from_parts(zero_extended(self.data), self.header.component_mask()))
    }

    /// The records of a successful response: all of a table, or the one of a single MAD.
    ///
    /// An older SA may send shorter records. The fields that they lack read as zero.
    ///
    /// # Errors
    /// If the header names another attribute.
    pub fn records<A: SaAttribute>(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = A> + Clone + use<'a, A>, DecodeError> {
        self.header.expect::<A>()?;
        Ok(self.raw_records().map(zero_extended))
    }

    /// The bytes of each record, for an attribute that is chosen at run time.
    pub fn raw_records(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone + use<'a> {
        // A single MAD is padded to 256 bytes, and its padding must not count as records.
        let stride = match self.header.rmpp().is_active() {
            true => 8 * usize::from(self.header.attribute_offset()),
            false => self.data.len(),
        };
        let data = if stride == 0 { &[] } else { self.data };
        data.chunks_exact(stride.max(1))
    }
}

impl core::fmt::Debug for SaMessage<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{:?} and {} bytes", self.header, self.data.len())
    }
}

#[inline]
fn zero_extended<L: Layout>(bytes: &[u8]) -> L {
    L::view(bytes).copied().unwrap_or_else(|_| {
        let mut layout = L::default();
        layout.as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
        layout
    })
}

codes! {
    /// Why the SA refused a request: the high byte of the MAD's status.
    pub enum SaStatus, "an SA status" {
        /// The SA has run out of resources.
        NoResources = 1, "no resources";
        /// The request makes no sense, or cannot be met.
        InvalidRequest = 2, "invalid request";
        /// A Get matched nothing.
        NoRecords = 3, "no records";
        /// A Get matched several records.
        TooManyRecords = 4, "too many records";
        /// A GID is not known or not valid.
        InvalidGid = 5, "invalid GID";
        /// The request lacks a component that it needs.
        InsufficientComponents = 6, "insufficient components";
        /// The requester may not do this.
        Denied = 7, "denied";
        /// The request should be made again at another priority.
        PrioritySuggested = 8, "priority suggested";
    }
}

impl SaStatus {
    /// The SA's part of a response's status, unless that is 0.
    pub fn of(status: Status) -> Option<Self> {
        (status.class_code() != 0).then(|| Self::from_code(status.class_code()))
    }
}

impl From<SaStatus> for Status {
    fn from(status: SaStatus) -> Self {
        Self::new(u16::from(status.code()) << 8)
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;
    use crate::Lid;
    use crate::sa::LinkRecord;

    fn request() -> SaHeader {
        Query::<LinkRecord>::new().request(Method::GetTable).with_sm_key(SmKey::new(1)).sa_header()
    }

    fn count(message: &[u8]) -> usize {
        SaMessage::parse(message).unwrap().records::<LinkRecord>().unwrap().len()
    }

    #[test]
    fn a_table_has_as_many_records_as_follow_its_headers() {
        let header = request().table_response::<LinkRecord>();
        assert_eq!((header.method(), header.sm_key()), (Method::GetTableResp, SmKey::ZERO));

        let mut table = Vec::from(header.as_bytes());
        assert_eq!(count(&table), 0);
        table.extend([0; 3 * LinkRecord::STRIDE]);
        assert_eq!(count(&table), 3);
        SaHeader::view_mut(&mut table).unwrap().set_attribute_offset(0);
        assert_eq!(count(&table), 0);
    }

    #[test]
    fn the_padding_of_a_single_mad_is_no_record() {
        let link = *LinkRecord::default().set_source_lid(Lid::new(2));
        assert_eq!(count(SaMad::new(request().response(Status::OK), &link).as_bytes()), 1);
        assert_eq!(request().response(SaStatus::NoRecords).raw_status(), 0x0300);
    }
}
