//! Streams the lines of a text file, which may be gigabytes long.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use ibfab_text::{Bounded, decode, decode_stream, strip_terminal_codes};

use super::{FileError, MAX_FILE_BYTES};

/// A file whose lines end in CR alone is taken in pieces of at most this size.
const LONGEST_PIECE: u64 = 1 << 28;

/// Starts the colour codes of a terminal's log.
const ESCAPE: u8 = 0x1b;
/// A byte order mark, which can start any line of files that were joined.
const MARK: &[u8] = "\u{feff}".as_bytes();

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
    let (mut piece, mut number) = (Vec::new(), 0);
    let mut is_last = |text: &[u8]| {
        number += 1;
        let complain = |problem| FileError::Syntax { path: path.to_owned(), line: number, problem };
        each(text.trim_ascii()).map(|flow| flow.is_break()).map_err(complain)
    };
    while read_whole_lines(&mut input, &mut piece).map_err(FileError::io(path))? > 0 {
        // One search of the piece spares three of each line, and dumps have millions of short lines.
        let is_plain = [ESCAPE, b'\r', MARK[0]].iter().all(|byte| !piece.contains(byte));
        for line in piece.split_inclusive(|&byte| byte == b'\n') {
            if is_plain {
                if is_last(line)? {
                    return Ok(());
                }
                continue;
            }
            let stripped = line.contains(&ESCAPE).then(|| strip_terminal_codes(decode(line)));
            let line = stripped.as_deref().map_or(line, str::as_bytes);
            let unmarked = line.strip_prefix(MARK).unwrap_or(line);
            for text in unmarked.trim_ascii_end().split(|&byte| byte == b'\r') {
                if is_last(text)? {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

/// Replaces `piece` with all the whole lines that are buffered, or else with the next line. Returns
/// its length, which is 0 at the end of the input.
fn read_whole_lines(input: &mut impl BufRead, piece: &mut Vec<u8>) -> io::Result<usize> {
    piece.clear();
    let buffered = input.fill_buf()?;
    let Some(last) = buffered.iter().rposition(|&byte| byte == b'\n') else {
        return input.take(LONGEST_PIECE).read_until(b'\n', piece);
    };
    piece.extend_from_slice(&buffered[..=last]);
    input.consume(piece.len());
    Ok(piece.len())
}
