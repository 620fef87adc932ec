//! The drain file: the switches and cables that are about to be worked on.
//!
//! ```text
//! version 1
//! switch spine2          # new firmware
//! cable "leaf 1" 7
//! ```

use ibfab_text::numbered_lines;
use ibfab_wire::{Escaped, Guid};

use super::text::unquote;
use super::value::Parsed;
use crate::Drain;

/// Reads a whole file. The error begins with the number of the line at fault.
pub(super) fn parse(text: &str) -> Parsed<Vec<Drain>> {
    let mut drains = Vec::new();
    for (number, line) in numbered_lines(text) {
        drains.extend(parse_line(line).map_err(|problem| format!("{number}: {problem}"))?);
    }
    drains.sort();
    drains.dedup();
    Ok(drains)
}

fn parse_line(line: &str) -> Parsed<Option<Drain>> {
    let line = without_comment(line).trim_end();
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    match (word.to_lowercase().trim_end_matches(':'), rest.trim_start()) {
        ("", "") | ("version", "1") => Ok(None),
        ("version", _) => Err("this release reads only version 1 of the drain file".into()),
        ("switch", name) => Ok(Some(Drain::switch(node(name)?))),
        ("cable" | "link", place) => cable(place).map(Some),
        _ => Err(format!("expected switch NAME or cable NAME PORT, and found {}", Escaped(word))),
    }
}

/// A `#` begins a comment unless it is in quotes or inside a word.
fn without_comment(line: &str) -> &str {
    let (mut is_quoted, mut is_after_space) = (false, true);
    let start = line.find(|c: char| {
        let begins_comment = c == '#' && is_after_space && !is_quoted;
        is_quoted ^= matches!(c, '"' | '“' | '”');
        is_after_space = c.is_whitespace();
        begins_comment
    });
    &line[..start.unwrap_or(line.len())]
}

/// Reads `NAME 7`, `NAME port 7` or `NAME[7]`.
fn cable(place: &str) -> Parsed<Drain> {
    let split = match place.strip_suffix(']') {
        Some(place) => place.rsplit_once('['),
        None => place.rsplit_once(char::is_whitespace),
    };
    let parts = split.and_then(|(name, port)| Some((name.trim_end(), port.trim().parse().ok()?)));
    let (name, port @ 1..=254_u8) = parts.unwrap_or_default() else {
        return Err("expected cable NAME PORT, with a port from 1 to 254".into());
    };
    let name = match name.rsplit_once(char::is_whitespace) {
        Some((name, word)) if word.eq_ignore_ascii_case("port") => name.trim_end(),
        _ => name,
    };
    Ok(Drain::cable(node(name)?, port.into()))
}

/// A name, or the GUID in `"leaf1" (0x0002c90300001234)`, as it is pasted from a log.
fn node(text: &str) -> Parsed<&str> {
    let in_brackets = text.strip_suffix(')').and_then(|text| text.rsplit_once('('));
    let is_guid = |text: &&str| text.starts_with("0x") && text.parse::<Guid>().is_ok();
    match in_brackets.map(|(_, inside)| inside).filter(is_guid).unwrap_or(unquote(text)) {
        "" => Err("expected the name or the GUID of a switch".into()),
        name if name.contains('"') => Err("expected one name, with both its quotes or none".into()),
        name => Ok(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_cable_gives_the_same_drain() {
        let lines = [
            "cable leaf 1 7",
            "Cable\t\"leaf 1\"   port 7  # bad optics",
            "link “leaf 1”[7]",
            "cable: 'leaf 1' 07",
        ];
        assert_eq!(parse(&lines.join("\n")).unwrap(), [Drain::cable("leaf 1", 7.into())]);
    }

    #[test]
    fn names_keep_their_digits_and_marks() {
        let text = "version 1\n# today\nswitch Rack 12\nswitch \"row #2\"\nswitch MF0;sw#3:SX6036/U1\n\
                    cable \"leaf1\" (0x0002c90300001234) port 3";
        let switches = ["MF0;sw#3:SX6036/U1", "Rack 12", "row #2"].map(Drain::switch);
        let drains = parse(text).unwrap();
        assert_eq!(drains[0], Drain::cable("0x0002c90300001234", 3.into()));
        assert_eq!(drains[1..], switches);
    }

    #[test]
    fn a_mistake_is_refused_with_its_line() {
        let mistakes = [
            "version 2",
            "spine1",
            "switch",
            "cable leaf1",
            "cable leaf1 0",
            "cable a 255",
            "switch \"a",
        ];
        for mistake in mistakes {
            assert!(parse(&format!("switch spine2\n{mistake}")).unwrap_err().starts_with("2: "));
        }
    }
}
