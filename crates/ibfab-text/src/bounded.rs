//! Reads files and streams of text, and stops early at input that is too large or is not text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The most bytes that [`read_file`] and [`read_stream`] take: 1 GiB.
pub const MAX_FILE_BYTES: usize = 1 << 30;

/// The longest line of a file that is read line by line: 1 MiB.
pub const MAX_LINE_BYTES: u64 = 1 << 20;

/// No text has so many zero bytes in a row, but a file that a crash has cut short may.
const MAX_ZEROS: u64 = 64 << 10;

/// Reads a whole text file of at most [`MAX_FILE_BYTES`].
///
/// # Errors
/// If the file cannot be read, or [`Bounded`] refuses it.
pub fn read_file(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    read_file_within(path, MAX_FILE_BYTES as u64)
}

/// Reads a whole text file of at most `limit` bytes.
///
/// # Errors
/// If the file cannot be read, or [`Bounded`] refuses it.
pub fn read_file_within(path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
    Bounded::open(path, limit)?.into_bytes()
}

/// Reads a stream of text to its end, unless it has more than [`MAX_FILE_BYTES`].
///
/// # Errors
/// If the stream fails, or [`Bounded`] refuses it.
pub fn read_stream(input: impl Read) -> io::Result<Vec<u8>> {
    Bounded::new(input, MAX_FILE_BYTES as u64).into_bytes()
}

/// A stream of text that fails once it is too long, or has turned into a run of zero bytes.
/// It also refuses a zero among the first two bytes, as in UTF-16 without a byte order mark.
///
/// ```
/// use std::io::{self, Read};
/// use ibfab_text::Bounded;
///
/// let crashed = b"Switch 8".chain(io::repeat(0));
/// let error = Bounded::new(crashed, 1 << 40).into_bytes().unwrap_err();
/// assert!(error.to_string().starts_with("it has only zero bytes from byte 8"));
/// ```
#[derive(Debug)]
pub struct Bounded<R> {
    input: R,
    limit: u64,
    line_limit: u64,
    /// How many bytes have been read, and where the latest line and run of zeros began.
    position: u64,
    line_start: u64,
    zeros_start: u64,
}

impl Bounded<File> {
    /// Opens a file of at most `limit` bytes.
    ///
    /// # Errors
    /// If the file cannot be opened, or is larger.
    pub fn open(path: impl AsRef<Path>, limit: u64) -> io::Result<Self> {
        let file = File::open(path)?;
        if file.metadata()?.len() > limit {
            Err(too_large(limit))
        } else {
            Ok(Self::new(file, limit))
        }
    }
}

impl<R: Read> Bounded<R> {
    /// Each read is at most this long, so that zeros are found before they fill memory.
    const CHUNK: usize = 64 << 10;

    /// Takes at most `limit` bytes of `input`.
    pub fn new(input: R, limit: u64) -> Self {
        Self { input, limit, line_limit: u64::MAX, position: 0, line_start: 0, zeros_start: 0 }
    }

    /// Also fails at a line of more than [`MAX_LINE_BYTES`].
    #[must_use]
    pub fn with_short_lines(self) -> Self {
        Self { line_limit: MAX_LINE_BYTES, ..self }
    }

    /// Reads all that is left.
    ///
    /// # Errors
    /// If the stream fails, or passes a limit.
    pub fn into_bytes(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_to_end(&mut bytes).map(|_| bytes)
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = buffer.len().min(Self::CHUNK);
        let count = self.input.read(&mut buffer[..room])?;
        let (chunk, start) = (&buffer[..count], self.position);
        let after_last =
            |is_meant: fn(&u8) -> bool| Some(start + chunk.iter().rposition(is_meant)? as u64 + 1);
        self.zeros_start = after_last(|&byte| byte != 0).unwrap_or(self.zeros_start);
        self.line_start = after_last(|byte| b"\n\r".contains(byte)).unwrap_or(self.line_start);
        self.position += count as u64;

        let invalid = |reason: String| Err(io::Error::new(io::ErrorKind::InvalidData, reason));
        let has_early_zero = (start..2).zip(chunk).any(|(_, &byte)| byte == 0);
        if has_early_zero && self.zeros_start > 0 {
            invalid(
                "it is not text, or is UTF-16 without a byte order mark: save it as UTF-8".into(),
            )
        } else if self.position > self.limit {
            Err(too_large(self.limit))
        } else if self.position - self.zeros_start > MAX_ZEROS {
            invalid(format!(
                "it has only zero bytes from byte {}, as after a crash: cut them off, or save it again",
                self.zeros_start
            ))
        } else if self.position - self.line_start > self.line_limit {
            invalid(format!(
                "the line at byte {} is longer than the limit of {}: is it the right file?",
                self.line_start,
                size(self.line_limit)
            ))
        } else {
            Ok(count)
        }
    }
}

fn too_large(limit: u64) -> io::Error {
    let reason = format!("it is larger than the limit of {}", size(limit));
    io::Error::new(io::ErrorKind::FileTooLarge, reason)
}

fn size(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{bytes} bytes"),
        0x10_0000..=0x4000_0000 => format!("{} MiB", bytes >> 20),
        _ => format!("{} GiB", bytes >> 30),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_input_is_refused_for_its_first_fault() {
        let refusal = |start: &'static [u8], byte, limit| {
            let mut input = Bounded::new(start.chain(io::repeat(byte)), limit).with_short_lines();
            let error = io::copy(&mut input, &mut io::sink()).unwrap_err();
            assert!(input.position < 3 << 20);
            error.to_string()
        };
        assert!(refusal(b"a\n", 0, u64::MAX).contains("zero bytes from byte 2"));
        assert!(refusal(b"a\0b\0", b'x', u64::MAX).ends_with("save it as UTF-8"));
        assert!(refusal(b"ab\r", b'x', u64::MAX).contains("line at byte 3"));
        assert!(refusal(b"", b'\n', 2 << 20).ends_with("limit of 2 MiB"));
    }

    #[test]
    fn text_of_just_the_limit_is_read_in_any_encoding() {
        let text = [b"\xff\xfe".to_vec(), b"a\0\n\0".repeat(100_000)].concat();
        let read = Bounded::new(&text[..], text.len() as u64).with_short_lines().into_bytes();
        assert_eq!(read.unwrap(), text);
    }
}
