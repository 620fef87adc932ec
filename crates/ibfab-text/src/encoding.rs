//! Turns a file's bytes into text, and refuses the files whose meaning that would change.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;

use ibfab_wire::Escaped;

use crate::lines;

/// Decodes UTF-8, or UTF-16 that begins with a byte order mark. Valid UTF-8 is not copied.
///
/// Other bytes, such as the accented letters of Latin-1, become U+FFFD. Where a name alone tells
/// two things apart, follow this with [`ensure_distinct_names`].
///
/// ```
/// assert_eq!(ibfab_text::decode(b"\xff\xfeo\0k\0"), "ok");
/// assert_eq!(ibfab_text::decode(b"caf\xe9"), "caf\u{fffd}");
/// ```
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Decodes a stream that may be too large for memory. UTF-16 with a byte order mark becomes UTF-8,
/// and a stream without a mark passes through unchanged.
pub fn decode_stream(input: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytes::new(input)
}

/// A file is UTF-16 without a byte order mark, which [`decode`] does not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the file seems to be UTF-16 without a byte order mark: save it as UTF-8")]
#[non_exhaustive]
pub struct UnmarkedUtf16;

/// Checks the start of a file, so that its reader can name the cause instead of a syntax error.
///
/// # Errors
/// If the file begins with an ASCII letter in two bytes, and another letter after it.
pub fn reject_unmarked_utf16(start: &[u8]) -> Result<(), UnmarkedUtf16> {
    match start {
        [_, _, 0, 0, ..] => Ok(()),
        [1..=255, 0, _, _, ..] | [0, 1..=255, _, _, ..] => Err(UnmarkedUtf16),
        _ => Ok(()),
    }
}

/// Two names in a file differ only in bytes that are not UTF-8, so they were decoded as one name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "two different names both read as \"{}\", because the file is not UTF-8: save it as UTF-8",
    Escaped(name)
)]
#[non_exhaustive]
pub struct AmbiguousNames {
    /// The line of the second name, counted from 1.
    pub line: usize,
    /// What both names were decoded as.
    pub name: String,
}

/// Checks that each of `names`, which were [decoded](decode) from `bytes`, has one spelling there.
///
/// ```
/// use ibfab_text::{decode, ensure_distinct_names};
///
/// let latin1 = b"r\xe9seau\nr\xe8seau\n";
/// assert_eq!(ensure_distinct_names(latin1, decode(latin1).lines()).unwrap_err().line, 2);
/// ```
///
/// # Errors
/// If two words of the file that differ in more than ASCII case were decoded as one word of a name.
pub fn ensure_distinct_names<'a>(
    bytes: &[u8],
    names: impl IntoIterator<Item = &'a str>,
) -> Result<(), AmbiguousNames> {
    let is_between_words = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric();
    let is_lossy = |text: &&str| text.contains(char::REPLACEMENT_CHARACTER);
    let words = names.into_iter().filter(is_lossy).flat_map(|name| name.split(is_between_words));
    let mut spellings: HashMap<String, Option<&[u8]>> =
        words.filter(is_lossy).map(|word| (word.to_ascii_lowercase(), None)).collect();
    if spellings.is_empty() {
        return Ok(());
    }
    let mut end = 0;
    for word in bytes.split(|&byte| is_between_words(byte.into())) {
        end += word.len();
        let name = String::from_utf8_lossy(word);
        if let Some(first) = spellings.get_mut(&name.to_ascii_lowercase())
            && !first.get_or_insert(word).eq_ignore_ascii_case(word)
        {
            let line = lines(&decode(&bytes[..end])).count();
            return Err(AmbiguousNames { line, name: name.into_owned() });
        }
        end += 1;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str) -> [Vec<u8>; 2] {
        [u16::to_le_bytes, u16::to_be_bytes].map(|it| text.encode_utf16().flat_map(it).collect())
    }

    #[test]
    fn utf8_and_marked_utf16_give_the_same_text() {
        let (text, marked) = ("nœud é\nb\n", "\u{feff}nœud é\nb\n");
        let [little, big] = utf16(marked);
        for bytes in [text.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(reject_unmarked_utf16(bytes), Ok(()));
            assert_eq!(decode(bytes), text, "{bytes:x?}");
            assert_eq!(std::io::read_to_string(decode_stream(bytes)).unwrap(), text);
        }
        for unmarked in utf16(text) {
            assert_eq!(reject_unmarked_utf16(&unmarked), Err(UnmarkedUtf16));
        }
    }

    #[test]
    fn only_names_that_really_merge_are_refused() {
        let file = b"# \xe0 \xe9\r\nB\xfcro-1 b\xfcro-2 caf\xe9\r\ncaf\xe8\r\n";
        assert_eq!(ensure_distinct_names(file, ["B\u{fffd}ro-1", "plain"]), Ok(()));
        let error = ensure_distinct_names(file, ["caf\u{fffd} mlx5_0"]).unwrap_err();
        assert_eq!((error.line, error.name.as_str()), (3, "caf\u{fffd}"));

        // A node's description may hold U+FFFD itself, and a file of ours then does too.
        let own = "a\u{fffd},b\na\u{fffd},c";
        assert_eq!(ensure_distinct_names(own.as_bytes(), [own]), Ok(()));
    }
}
