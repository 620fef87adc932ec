//! The tables in the manual are those of the program.

use std::fs;

use ibfab::sm::opensm::{Flag, Key, Source};
use ibfab_testkit::assert_snapshot;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/configuration.md");
const START: &str =
    "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p ibfab-cli manual -->\n";

fn flag_table() -> String {
    let row = |flag: &Flag| {
        let short = flag.short().map(|short| format!("`-{short}`")).unwrap_or_default();
        let treatment = flag.key().map_or("as for the key".into(), Key::treatment);
        format!("| {short} | `--{}` | {} | {treatment} |\n", flag.long(), flag.meaning())
    };
    let rows: String = Flag::all().iter().map(row).collect();
    format!(
        "\n## Flags that set a key\n\n| | Flag | Stands for | Here |\n|---|---|---|---|\n{rows}"
    )
}

/// Neighbours that are treated alike share a row.
fn key_table(title: &str, source: Source) -> String {
    let keys: Vec<_> = Key::all().filter(|key| key.source() == source).collect();
    let is_alike = |a: &&Key, b: &&Key| a.note() == b.note() && a.treatment() == b.treatment();
    let row = |keys: &[&Key]| {
        let names: Vec<_> = keys.iter().map(|key| format!("`{}`", key.name())).collect();
        let (default, treatment) =
            (keys[0].default_value().replace("(null)", ""), keys[0].treatment());
        format!("| {} | {default} | {treatment} | {} |\n", names.join(", "), keys[0].note())
    };
    let rows: String = keys.chunk_by(is_alike).map(row).collect();
    format!("\n## {title}\n\n| Key | Default | Here | Note |\n|---|---|---|---|\n{rows}")
}

#[test]
fn the_manual_lists_every_flag_and_key() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (prose, _) = page.split_once(START).unwrap();
    let expected = flag_table()
        + &key_table("OpenSM's keys", Source::OpenSm)
        + &key_table("Our own keys", Source::Ibfab)
        + &key_table("The vendor's keys", Source::Vendor);
    assert_snapshot(PAGE, &[prose, START, &expected].concat());
}
