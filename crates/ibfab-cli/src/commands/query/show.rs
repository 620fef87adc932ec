//! Attributes as text, hex or JSON.

use std::io::{self, Write};

use ibfab::wire::mad::Class;
use ibfab::wire::{Fields, catalog};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::output;

/// One block, port or record.
pub(super) struct RawAttribute<'a> {
    pub(super) label: &'a str,
    pub(super) fields: Option<Fields<'a>>,
    pub(super) bytes: &'a [u8],
}

#[derive(Clone, Copy)]
pub(super) struct OutputFormat {
    pub(super) is_raw: bool,
    pub(super) is_json: bool,
}

impl OutputFormat {
    pub(super) fn print(self, items: &[RawAttribute<'_>]) -> io::Result<()> {
        let items = items
            .iter()
            .map(|item| RawAttribute { fields: item.fields.filter(|_| !self.is_raw), ..*item });
        if self.is_json {
            return output::print_json(&items.collect::<Vec<_>>());
        }
        output::print(|out| {
            items.enumerate().try_for_each(|(index, item)| {
                write!(out, "{}", if index == 0 { "" } else { "\n" })?;
                item.write(out)
            })
        })
    }
}

impl RawAttribute<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.label.is_empty() {
            writeln!(out, "# {}", self.label)?;
        }
        if let Some(fields) = self.fields {
            return write!(out, "{fields:#}");
        }
        self.bytes.chunks(16).enumerate().try_for_each(|(row, bytes)| {
            let words: Vec<_> = bytes.chunks(4).map(hex).collect();
            writeln!(out, "{:02x}: {}", 16 * row, words.join(" "))
        })
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A field that prints as a decimal number is a number, and any other is its text.
impl Serialize for RawAttribute<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        if !self.label.is_empty() {
            object.serialize_entry("part", self.label)?;
        }
        let Some(fields) = self.fields else {
            object.serialize_entry("bytes", &hex(self.bytes))?;
            return object.end();
        };
        for value in fields.iter() {
            let text = value.to_string();
            match text.parse::<u64>().ok().filter(|_| value.number().is_some()) {
                Some(number) => object.serialize_entry(value.name(), &number)?,
                None => object.serialize_entry(value.name(), &text)?,
            }
        }
        object.end()
    }
}

/// Connection management has messages, and nothing to ask for.
pub(super) fn list(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "CLASS    ID      NAME")?;
    catalog::all().filter(|entry| entry.class() != Class::Communication).try_for_each(|entry| {
        writeln!(out, "{:8} {:#06x}  {}", entry.class().to_string(), entry.id(), entry.name())
    })
}
