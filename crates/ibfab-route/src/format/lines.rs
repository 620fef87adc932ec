//! Streams the lines of a text file, which may be gigabytes long.

use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use ibfab_text::{Bounded, decode, decode_stream, strip_terminal_codes};

use super::{FileError, MAX_FILE_BYTES};

/// A file whose lines end in CR alone is taken in pieces of at most this size.
const LONGEST_PIECE: u64 = 1 << 28;

/// Starts the colour codes of a terminal's log.
const ESCAPE: u8 = 0x1b;

/// Calls `each` with every line, without the blanks around it. `path` is for messages.
pub(super) fn for_each_line(
    input: impl Read,
    path: &Path,
    mut each: impl FnMut(&[u8]) -> Result<(), String>,
) -> Result<(), FileError> {
    until_done(input, path, |line| each(line).map(ControlFlow::Continue))
}

/// The same, until `each` breaks off.
///
/// Lines may end in LF, CR LF or CR, and the text may be UTF-16, as PowerShell saves it.
pub(super) fn until_done(
    input: impl Read,
    path: &Path,
    mut each: impl FnMut(&[u8]) -> Result<ControlFlow<()>, String>,
) -> Result<(), FileError> {
    let input = decode_stream(Bounded::new(input, MAX_FILE_BYTES).with_short_lines());
    let mut input = BufReader::with_capacity(1 << 16, input);
    let (mut buffer, mut line) = (Vec::new(), 0);
    loop {
        buffer.clear();
        let read = input.by_ref().take(LONGEST_PIECE).read_until(b'\n', &mut buffer);
        if read.map_err(FileError::io(path))? == 0 {
            return Ok(());
        }
        if buffer.contains(&ESCAPE) {
            buffer = strip_terminal_codes(decode(&buffer)).into_owned().into_bytes();
        }
        let unmarked = buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&buffer);
        for text in unmarked.trim_ascii_end().split(|&byte| byte == b'\r') {
            line += 1;
            let complain = |problem| FileError::Syntax { path: path.to_owned(), line, problem };
            if each(text.trim_ascii()).map_err(complain)?.is_break() {
                return Ok(());
            }
        }
    }
}
