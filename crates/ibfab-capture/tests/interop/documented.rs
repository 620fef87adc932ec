//! The manual's table of attributes says what these tests really compare.

use std::fmt::Write;

use ibfab_wire::catalog::{self, Entry};

use crate::compare::Tally;
use crate::{libibmad, tshark};

fn coverage(tally: &Tally, entry: &Entry) -> String {
    match tally.compared.get(entry.name()).map(|fields| fields.len()) {
        None => String::new(),
        Some(count) if count == entry.fields().count() => "all".to_owned(),
        Some(count) => count.to_string(),
    }
}

#[test]
fn the_manual_lists_how_each_attribute_is_checked() {
    let mut table = String::new();
    for entry in catalog::all() {
        let (class, id, name, fields) =
            (entry.class(), entry.id(), entry.name(), entry.fields().count());
        if catalog::by_name(name).is_some_and(|first| first.class() == class) {
            let [libibmad, tshark] =
                [&*libibmad::TALLY, &*tshark::TALLY].map(|tally| coverage(tally, entry));
            writeln!(
                table,
                "| {class} | {id:#06x} | `{name}` | {fields} | {libibmad} | {tshark} |"
            )
            .unwrap();
        }
    }
    let manual = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/reference/wire.md"
    ));
    assert!(
        manual.unwrap().contains(&table),
        "docs/reference/wire.md should have these rows:\n{table}"
    );
}
