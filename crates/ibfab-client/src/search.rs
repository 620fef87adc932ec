//! A query whose record and components are chosen at run time, from words that a person typed.

use ibfab_wire::catalog::Entry;
use ibfab_wire::mad::{Class, MadHeader, Method};
use ibfab_wire::sa::{ComponentMask, Rule, SaHeader, SaMad};
use ibfab_wire::{Field, Gid, Guid};

/// Why a condition does not fit a [`Search`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SearchError {
    /// The record has no such component.
    #[error("{record} cannot be searched by {name:?}; it has {}", known.join(", "))]
    #[non_exhaustive]
    UnknownComponent {
        /// The record's name.
        record: &'static str,
        /// What was given.
        name: String,
        /// The components that it has.
        known: Vec<&'static str>,
    },
    /// The component cannot hold the value.
    #[error("{value:?} is not a value of {name}, which has {bits} bits")]
    #[non_exhaustive]
    BadValue {
        /// The component's name.
        name: &'static str,
        /// What was given.
        value: String,
        /// The component's width.
        bits: usize,
    },
    /// The component has a condition already.
    #[error("{name} is given twice, but a search takes one value of it")]
    #[non_exhaustive]
    Repeated {
        /// The component's name.
        name: &'static str,
    },
}

/// Asks for the records of one kind that meet some conditions. See [`Client::search`].
///
/// ```
/// use ibfab_client::Search;
///
/// let record = ibfab_wire::catalog::by_name("NodeRecord").unwrap();
/// let switches = Search::new(record).with("NodeType", "Switch")?;
/// # Ok::<(), ibfab_client::SearchError>(())
/// ```
///
/// [`Client::search`]: crate::Client::search
#[derive(Clone, Debug)]
pub struct Search {
    entry: &'static Entry,
    record: Vec<u8>,
    mask: ComponentMask,
}

impl Search {
    /// The search that every record of this kind meets.
    pub fn new(entry: &'static Entry) -> Self {
        Self { entry, record: vec![0; entry.size()], mask: ComponentMask::EMPTY }
    }

    /// Adds a condition. `value` is as the field prints, or else its number.
    ///
    /// # Errors
    /// If there is no such component, it cannot hold the value, or it has a condition already.
    pub fn with(mut self, name: &str, value: &str) -> Result<Self, SearchError> {
        let rules = self.entry.components();
        let is_named = |rule: &&Rule| rule.field().name().eq_ignore_ascii_case(name);
        let rule = rules.iter().find(is_named).ok_or_else(|| SearchError::UnknownComponent {
            record: self.entry.name(),
            name: name.to_owned(),
            known: rules.iter().map(|rule| rule.field().name()).collect(),
        })?;
        let field = rule.field();
        if self.mask.get() & rule.mask().get() != 0 {
            return Err(SearchError::Repeated { name: field.name() });
        }
        write(field, value, &mut self.record).ok_or_else(|| SearchError::BadValue {
            name: field.name(),
            value: value.to_owned(),
            bits: field.width(),
        })?;
        self.mask |= rule.mask();
        Ok(self)
    }

    pub(crate) fn request(&self) -> SaMad {
        // What is not a record, such as ClassPortInfo, has no table.
        let is_record = !self.entry.components().is_empty();
        let method = if is_record { Method::GetTable } else { Method::Get };
        let header = MadHeader::new(Class::SubnetAdministration, method, self.entry.id(), 0);
        let mut data = [0; 200];
        data.iter_mut().zip(&self.record).for_each(|(to, from)| *to = *from);
        let header = *SaHeader::default().set_header(header).set_component_mask(self.mask);
        *SaMad::default().set_sa_header(header).set_data(data)
    }
}

fn write(field: &Field, text: &str, record: &mut [u8]) -> Option<()> {
    let (bit, width) = (field.bit(), field.width());
    if width > 64 {
        let gid = text.parse::<Gid>().ok().filter(|_| width == 128);
        if let Some(gid) = gid {
            record[bit / 8..][..width / 8].copy_from_slice(&gid.to_bytes());
            return Some(());
        }
        field.clear(record);
        let bytes = record[bit / 8..][..width / 8].get_mut(..text.len())?;
        bytes.copy_from_slice(text.as_bytes());
        // Only a field of text reads back as what was written.
        return (field.value(record).to_string() == ibfab_wire::Escaped(text).to_string())
            .then_some(());
    }
    let squeezed = |text: &str| text.replace(' ', "").to_lowercase();
    let mut codes = 0..if width <= 8 { 1u64 << width } else { 0 };
    let named = codes.find(|&code| {
        field.set_number(record, code);
        squeezed(&field.value(record).to_string()) == squeezed(text)
    });
    // Sixteen digits are a GUID, which is hex even without `0x`.
    let is_guid = width == 64 && text.len() >= 16;
    let number = named.or_else(|| match is_guid {
        true => text.parse().ok().map(Guid::get),
        false => ibfab_wire::parse_number(text),
    });
    field.set_number(record, number.filter(|number| width == 64 || number >> width == 0)?);
    Some(())
}

#[cfg(test)]
mod tests {
    use ibfab_wire::catalog::by_name;
    use ibfab_wire::sa::{NodeRecord, PathRecord, Query};
    use ibfab_wire::{Lid, Mtu, NodeType, Text};

    use super::*;

    fn search(record: &str, conditions: &[(&str, &str)]) -> Result<SaMad, SearchError> {
        let all = Search::new(by_name(record).unwrap());
        let search = conditions.iter().try_fold(all, |it, (name, value)| it.with(name, value));
        search.map(|search| search.request())
    }

    fn assert_same(found: SaMad, typed: SaMad) {
        let [found, typed] = [found, typed].map(|mad| {
            let header = mad.sa_header();
            (header.header(), header.component_mask(), mad.data())
        });
        assert_eq!(found, typed);
    }

    #[test]
    fn words_give_the_request_that_types_give() {
        let words = [("dlid", "0x11"), ("SGID", "fe80::7"), ("MTU", "2048"), ("Reversible", "1")];
        let typed = Query::new()
            .with(PathRecord::DLID, Lid::new(17))
            .with(PathRecord::SGID, Gid::link_local(Guid::new(7)))
            .with(PathRecord::MTU, Mtu::B2048)
            .with(PathRecord::REVERSIBLE, true);
        assert_same(search("PathRecord", &words).unwrap(), typed.request(Method::GetTable));

        let words =
            [("NodeType", "switch"), ("PortGUID", "0002c90300000011"), ("NodeString", "leaf 1")];
        let typed = Query::new()
            .with(NodeRecord::NODE_TYPE, NodeType::Switch)
            .with(NodeRecord::PORT_GUID, Guid::new(0x0002_c903_0000_0011))
            .with(NodeRecord::DESCRIPTION, Text::new("leaf 1"));
        assert_same(search("NodeRecord", &words).unwrap(), typed.request(Method::GetTable));
    }

    #[test]
    fn a_value_that_does_not_fit_is_refused() {
        for condition in [("DLID", "65536"), ("SL", "16"), ("SGID", "node01"), ("Colour", "1")] {
            assert!(search("PathRecord", &[condition]).is_err(), "{condition:?}");
        }
    }
}
