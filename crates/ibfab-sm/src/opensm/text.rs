//! Reads the small text files that a configuration is made of.

use std::io;
use std::path::Path;

/// Enough for a list of every port of the largest subnet, each with a long comment.
const MAX_FILE_BYTES: u64 = 16 << 20;

pub(super) fn read(path: &Path) -> io::Result<String> {
    Ok(ibfab_text::decode(&read_bytes(path)?).into_owned())
}

pub(super) fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    ibfab_text::read_file_within(path, MAX_FILE_BYTES)
}

/// Takes off one pair of quotes, straight or as a word processor bends them.
pub(super) fn unquote(text: &str) -> &str {
    let pairs = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
    let inside = |&(open, close): &(char, char)| text.strip_prefix(open)?.strip_suffix(close);
    pairs.iter().find_map(inside).unwrap_or(text)
}
