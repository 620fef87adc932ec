//! Repairs what copying and pasting does to a topology file.

use std::borrow::Cow;

/// The same lines, each ended by LF, for the parsers whose tokens and rows may span lines.
pub(crate) fn with_lf(text: &str) -> Cow<'_, str> {
    if !text.contains('\r') {
        return text.into();
    }
    ibfab_text::lines(text).flat_map(|line| [line, "\n"]).collect::<String>().into()
}

/// Whether the last line has its line end. If it has none, the file may have been cut short.
pub(crate) fn ends_with_line_end(text: &str) -> bool {
    text.ends_with(['\n', '\r'])
}

/// Turns curly quotes into straight ones, in a file that a word processor or a mail program has
/// changed. Those change every quote, so a file that still has a straight one is left alone.
pub(crate) fn straighten_quotes(text: Cow<'_, str>) -> Cow<'_, str> {
    const CURLY: [char; 3] = ['“', '”', '„'];
    if !text.contains('"') && text.contains(CURLY) {
        text.replace(CURLY, "\"").into()
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn curly_quotes_are_quotes_unless_they_are_in_a_description() {
        for (file, name) in [("Switch 8 “leaf”", "leaf"), ("Switch 8 \"“leaf”\"", "“leaf”")]
        {
            assert_eq!(crate::read(file.as_bytes()).unwrap().fabric.nodes_named(name).len(), 1);
        }
        let (names, _) = crate::NodeNames::parse("0x1 “leaf 1”".as_bytes());
        assert_eq!(names.get(ibfab_wire::Guid::new(1)), Some("leaf 1"));
    }
}
