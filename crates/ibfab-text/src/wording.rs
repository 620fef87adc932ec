//! Pieces of the messages and tables that people read.

use std::fmt::{self, Write};

use ibfab_wire::Escaped;

/// Shows untrusted text, such as a node description, in double quotes that it cannot end.
///
/// Quotes and backslashes get a backslash, and the rest is [`Escaped`].
///
/// ```
/// assert_eq!(ibfab_text::Quoted("a\" port 7\n").to_string(), r#""a\" port 7\n""#);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let mut rest = self.0;
        while let Some(at) = rest.find(['"', '\\']) {
            write!(f, "{}\\{}", Escaped(&rest[..at]), &rest[at..=at])?;
            rest = &rest[at + 1..];
        }
        write!(f, "{}\"", Escaped(rest))
    }
}

/// A count with its noun in the right number, such as `1 switch` or `2 switches`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// The name that `typed` is most likely a misspelling of, to offer with "did you mean".
///
/// Case does not count, and at most one letter in three may be wrong, missing, extra or swapped.
pub fn closest_name<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let edits = |name: &'a str| (strsim::damerau_levenshtein(&typed, &name.to_lowercase()), name);
    let (edits, name) = names.into_iter().map(edits).min()?;
    (3 * edits <= typed.len().max(name.len())).then_some(name)
}

/// Untrusted text, such as a node description, as a CSV cell that no spreadsheet takes for a
/// formula or for two cells.
pub fn csv_cell(text: &str) -> String {
    let mut text = Escaped(text).to_string();
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        text.insert(0, '\'');
    }
    if text.contains([',', ';', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nouns_agree_with_their_counts() {
        let phrases = [counted(0, "VL"), counted(1, "switch"), counted(2, "switch")];
        assert_eq!(phrases, ["0 VLs", "1 switch", "2 switches"]);
    }

    #[test]
    fn only_a_near_name_is_offered() {
        let closest = |typed| closest_name(typed, ["NodeInfo", "NodeRecord", "ftree"]);
        let offered = ["noderecrod", "fatree", "dragonfly", ""].map(closest);
        assert_eq!(offered, [Some("NodeRecord"), Some("ftree"), None, None]);
    }

    #[test]
    fn quoted_text_cannot_end_its_quotes() {
        assert_eq!(Quoted(r#"a" (0x1) \"#).to_string(), r#""a\" (0x1) \\""#);
    }

    #[test]
    fn a_cell_is_neither_a_formula_nor_two_cells() {
        let cells = ["leaf 1", " =1+1", "a;\"b\"", "a\nb"].map(csv_cell);
        assert_eq!(cells, ["leaf 1", "' =1+1", r#""a;""b""""#, r"a\nb"]);
    }
}
