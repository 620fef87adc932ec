//! Every attribute by name and by number, for tools that learn at run time which one they have.
//!
//! ```
//! use ibfab_wire::catalog;
//! use ibfab_wire::smp::{NodeDescription, Smp};
//!
//! let entry = catalog::by_name("nodedescription").unwrap();
//! let mad = Smp::set(&NodeDescription::new("leaf 7"), 0);
//! assert_eq!(catalog::by_id(mad.class(), mad.attribute_id()).unwrap().name(), entry.name());
//! assert_eq!(entry.decode(mad.data_bytes())?.to_string(), "NodeString=leaf 7");
//!
//! let parts: Vec<_> = catalog::dissect(mad.as_bytes()).map(|part| part.name()).collect();
//! assert_eq!(parts, ["MadHeader", "SmpHeader", "NodeDescription"]);
//! # Ok::<(), ibfab_wire::DecodeError>(())
//! ```

mod dissect;
mod entries;
mod keys;
mod own;
#[cfg(test)]
mod round_trips;

pub use self::dissect::{attribute_of, dissect};
pub use self::keys::blank_keys;
pub use self::own::Catalog;
use crate::mad::{Class, ClassAttribute};
use crate::sa::Rule;
use crate::{DecodeError, Field, Fields};

/// What is known of one attribute of one class.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    class: Class,
    oui: u32,
    id: u16,
    name: &'static str,
    aliases: &'static [&'static str],
    len: usize,
    fields: &'static [Field],
    rules: &'static [Rule],
}

impl Entry {
    /// The entry of an attribute of your own, for a [`Catalog`].
    pub const fn of<A: ClassAttribute>() -> Self {
        Self { oui: A::OUI, ..entries::entry::<A>(A::CLASS) }
    }

    /// The class that the attribute belongs to. For SMPs it is the LID-routed one.
    pub const fn class(&self) -> Class {
        self.class
    }

    /// The AttributeID in the MAD header.
    pub const fn id(&self) -> u16 {
        self.id
    }

    /// The name of the attribute's type.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The attribute's other names, such as `SLtoVLMappingTable` and `SL2VL` for `SlToVlTable`.
    pub const fn aliases(&self) -> &'static [&'static str] {
        self.aliases
    }

    /// Whether `name` is the attribute's name or one of its aliases, in any case.
    pub fn is_named(&self, name: &str) -> bool {
        self.aliases.iter().chain([&self.name]).any(|known| known.eq_ignore_ascii_case(name))
    }

    /// The attribute's size in bytes.
    pub const fn size(&self) -> usize {
        self.len
    }

    /// The attribute's fields, including those of nested layouts.
    pub fn fields(&self) -> impl Iterator<Item = Field> + Clone + use<> {
        Field::flatten(self.fields)
    }

    /// The components that a query can give, if the attribute is a record.
    pub const fn components(&self) -> &'static [Rule] {
        self.rules
    }

    /// Reads the start of `data` as this attribute.
    ///
    /// # Errors
    /// If there are too few bytes.
    pub fn decode<'a>(&self, data: &'a [u8]) -> Result<Fields<'a>, DecodeError> {
        let error = DecodeError::TooShort { what: self.name, needed: self.len, actual: data.len() };
        Ok(Fields::new(self.name, self.fields, data.get(..self.len).ok_or(error)?))
    }
}

/// Every attribute, class by class.
pub fn all() -> impl Iterator<Item = &'static Entry> + Clone {
    entries::BY_CLASS.iter().copied().flatten()
}

/// The attribute that `id` stands for in `class`. Of two forms with one ID, it is the first.
pub fn by_id(class: Class, id: u16) -> Option<&'static Entry> {
    of_class(class).iter().find(|entry| entry.id == id)
}

/// The first attribute with this name or [alias](Entry::aliases), in any case.
pub fn by_name(name: &str) -> Option<&'static Entry> {
    all().find(|entry| entry.is_named(name))
}

/// The attributes of one class.
pub fn of_class(class: Class) -> &'static [Entry] {
    let class = if class.is_subnet_management() { Class::SubnetLidRouted } else { class };
    entries::BY_CLASS.iter().copied().find(|entries| entries[0].class == class).unwrap_or_default()
}
