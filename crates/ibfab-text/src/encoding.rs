//! Turns a file's bytes into text.

use std::borrow::Cow;
use std::io::Read;

/// Decodes UTF-8, or UTF-16 that begins with a byte order mark. Valid UTF-8 is not copied.
///
/// Other bytes, such as the accented letters of Latin-1, become U+FFFD. Where a name alone tells
/// two things apart, follow this with [`ensure_distinct_names`](crate::ensure_distinct_names).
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
            assert_eq!(decode(bytes), text, "{bytes:x?}");
            assert_eq!(std::io::read_to_string(decode_stream(bytes)).unwrap(), text);
        }
    }
}
