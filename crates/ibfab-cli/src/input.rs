//! Reads the files that a command is given. The path `-` means standard input.

use std::io;
use std::path::Path;

use anyhow::Context;
use ibfab::text;
use ibfab::topo::{self, Fabric, NodeNames, Parsed, Warning};

use crate::exit::Failure;
use crate::output;

/// A damaged file can cause thousands of warnings, and the first few are enough to show why.
const WARNINGS_SHOWN: usize = 10;

/// Reads a fabric in any known format, and prints what is wrong with the file.
pub(crate) fn read_fabric(path: &Path) -> Result<Fabric, Failure> {
    Ok(read_fabric_and_facts(path)?.fabric)
}

/// Does the same as [`read_fabric`], and also returns the warnings and what else the file says.
pub(crate) fn read_fabric_and_facts(path: &Path) -> Result<Parsed, Failure> {
    let parsed = parse_fabric(path)?;
    print_warnings(&topo::topology_file(path), &parsed.warnings);
    Ok(parsed)
}

/// Reads a fabric in any known format, and leaves its warnings to the caller.
pub(crate) fn parse_fabric(path: &Path) -> Result<Parsed, Failure> {
    if path != "-" {
        return topo::open(path).map_err(Failure::bad_input);
    }
    topo::read(&read_bytes(path)?).with_context(|| name(path)).map_err(Failure::bad_input)
}

/// Reads the node name map, if one was given, and prints what is wrong with it.
pub(crate) fn read_node_names(path: Option<&Path>) -> Result<NodeNames, Failure> {
    let Some(path) = path else { return Ok(NodeNames::default()) };
    let (names, warnings) = NodeNames::parse(&read_bytes(path)?);
    print_warnings(path, &warnings);
    Ok(names)
}

/// Names the nodes of `fabric`, and prints the lines of the map that name none.
pub(crate) fn apply_names(names: &NodeNames, fabric: &mut Fabric) {
    names.apply(fabric);
    print_unused_names(names, &[fabric]);
}

/// Prints the lines of the map that name no node of any of `fabrics`.
pub(crate) fn print_unused_names(names: &NodeNames, fabrics: &[&Fabric]) {
    let unused = fabrics.iter().map(|fabric| names.unused(fabric)).reduce(|mut unused, others| {
        unused.retain(|it| others.binary_search_by_key(&it.line(), Warning::line).is_ok());
        unused
    });
    print_warnings(Path::new("the node name map"), &unused.unwrap_or_default());
}

/// Reads a whole file. `ibfab::text::decode` makes text of it.
pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>, Failure> {
    let bytes = if path == "-" { text::read_stream(io::stdin()) } else { text::read_file(path) };
    bytes.with_context(|| format!("cannot read {}", name(path))).map_err(Failure::bad_input)
}

/// Prints the first few warnings about a file, and counts the rest.
pub(crate) fn print_warnings(path: &Path, warnings: &[Warning]) {
    let (shown, rest) = warnings.split_at(warnings.len().min(WARNINGS_SHOWN));
    for warning in shown {
        output::warn(format_args!("{}: {warning}", name(path)));
    }
    if let Some(next) = rest.first() {
        output::warn(format_args!(
            "{}: {} more, from line {} on",
            name(path),
            rest.len(),
            next.line()
        ));
    }
}

/// What to call the input in a message.
pub(crate) fn name(path: &Path) -> String {
    if path == "-" { "standard input".to_owned() } else { path.display().to_string() }
}
