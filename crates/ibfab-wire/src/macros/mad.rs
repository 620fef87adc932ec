//! Macros that give the MAD type of each class its constructors and accessors.

/// Makes a layout offer the accessors of the MAD header that it starts with.
macro_rules! starts_with_mad_header {
    ($name:ident) => {
        impl core::ops::Deref for $name {
            type Target = $crate::mad::MadHeader;

            #[inline]
            fn deref(&self) -> &Self::Target {
                $crate::Layout::view(&self.0).expect("a MAD is longer than its header")
            }
        }

        impl core::ops::DerefMut for $name {
            #[inline]
            fn deref_mut(&mut self) -> &mut Self::Target {
                $crate::Layout::view_mut(&mut self.0).expect("a MAD is longer than its header")
            }
        }
    };
}

/// Makes a layout the MAD of some classes, which carries their attributes in the given bytes.
macro_rules! mad_of_class {
    ($name:ident, $classes:pat, $attribute:ident, data = $start:literal..$end:literal) => {
        starts_with_mad_header!($name);

        impl $name {
            /// The size of the attribute area, in bytes.
            pub const DATA_LEN: usize = $end - $start;

            /// Borrows a received MAD.
            ///
            /// # Errors
            /// If it is cut short or is of another class.
            #[inline]
            pub fn parse(bytes: &[u8]) -> Result<&Self, $crate::DecodeError> {
                let mad = <Self as $crate::Layout>::view(bytes)?;
                match mad.class() {
                    $classes => Ok(mad),
                    actual => {
                        Err($crate::DecodeError::WrongClass { expected: stringify!($name), actual })
                    }
                }
            }

            /// Gives the packet a transaction ID.
            #[inline]
            #[must_use]
            pub fn with_tid(mut self, tid: u64) -> Self {
                self.set_tid(tid);
                self
            }

            /// The successful answer to this request.
            #[inline]
            #[must_use]
            pub fn response<A: $attribute>(&self, attribute: &A) -> Self {
                *self.response_with_status($crate::mad::Status::OK).set_attribute(attribute)
            }

            /// An answer that repeats this request's data.
            #[inline]
            #[must_use]
            pub fn response_with_status(&self, status: $crate::mad::Status) -> Self {
                let mut response = *self;
                *response.set_header(self.header().response(status))
            }

            /// The attribute that the packet carries.
            ///
            /// # Errors
            /// If the header names another attribute.
            #[inline]
            pub fn attribute<A: $attribute>(&self) -> Result<A, $crate::DecodeError> {
                self.expect::<A>().map(|()| self.data_as())
            }

            /// The data read as an `A`, whatever the header names.
            #[inline]
            pub fn data_as<A: $attribute>(&self) -> A {
                $crate::layout::get_at::<A, $start, _>(&self.0)
            }

            /// Replaces the data and the attribute ID.
            #[inline]
            pub fn set_attribute<A: $attribute>(&mut self, attribute: &A) -> &mut Self {
                self.set_attribute_id(A::ID);
                let (used, rest) = self.data_bytes_mut().split_at_mut(size_of::<A>());
                used.copy_from_slice(attribute.as_ref());
                rest.fill(0);
                self
            }

            /// Borrows the attribute area.
            #[inline]
            pub fn data_bytes(&self) -> &[u8] {
                &self.0[$start..$end]
            }

            /// Borrows the attribute area for changing.
            #[inline]
            pub fn data_bytes_mut(&mut self) -> &mut [u8] {
                &mut self.0[$start..$end]
            }
        }
    };
}

/// Gives the MAD of one class the two requests that most classes have.
macro_rules! get_and_set {
    ($name:ident, $class:expr, $attribute:ident) => {
        impl $name {
            /// A MAD with no data yet, for an attribute that is chosen at run time.
            pub fn new(method: $crate::mad::Method, attribute_id: u16, modifier: u32) -> Self {
                let header = $crate::mad::MadHeader::new($class, method, attribute_id, modifier);
                *Self::default().set_header(header)
            }

            /// A request to read an attribute.
            pub fn get<A: $attribute>(modifier: u32) -> Self {
                Self::new($crate::mad::Method::Get, A::ID, modifier)
            }

            /// A request to write an attribute.
            pub fn set<A: $attribute>(attribute: &A, modifier: u32) -> Self {
                *Self::new($crate::mad::Method::Set, A::ID, modifier).set_attribute(attribute)
            }
        }
    };
}

/// Joins the two capability masks of `ClassPortInfo` into one set of a class's flags.
macro_rules! class_capabilities {
    ($name:ident) => {
        impl $name {
            /// What an agent's ClassPortInfo claims.
            pub fn of(info: &$crate::mad::ClassPortInfo) -> Self {
                let (mask, mask2) = (info.capability_mask(), info.capability_mask2());
                Self::from_bits_retain(u64::from(mask2) << 16 | u64::from(mask))
            }

            /// Writes both capability masks.
            pub fn write_to(self, info: &mut $crate::mad::ClassPortInfo) {
                info.set_capability_mask((self.bits() & 0xffff) as u16);
                info.set_capability_mask2((self.bits() >> 16 & 0xffff_ffff) as u32);
            }
        }
    };
}
