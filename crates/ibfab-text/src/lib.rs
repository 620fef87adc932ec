//! Reads the text files that people give to ibfab, and words the text that they get back.
//!
//! - [`read_file`] and [`Bounded`] refuse input that is too large, or is not text.
//! - [`decode`] turns bytes into text, and [`numbered_lines`] splits the text at any kind of line end.
//! - [`parse_c_number`] reads a number as OpenSM does, and [`keywords!`] declares an enum of words.
//! - [`natural_cmp`] sorts node names, and [`csv_cell`] makes one safe for a spreadsheet.
//! - [`Quoted`], [`counted`] and [`closest_name`] help to word a message.
//!
//! ```
//! use ibfab_text::{decode, natural_cmp, numbered_lines};
//!
//! let text = decode(b"\xef\xbb\xbfnode10\r\n\r\n  node9\r\n");
//! let mut hosts: Vec<_> = numbered_lines(&text).collect();
//! hosts.sort_by(|(_, one), (_, other)| natural_cmp(one, other));
//! assert_eq!(hosts, [(3, "node9"), (1, "node10")]);
//! ```

mod bounded;
mod distinct_names;
mod encoding;
mod keyword;
mod lines;
mod natural;
mod number;
mod wording;

pub use bounded::{
    Bounded, MAX_FILE_BYTES, MAX_LINE_BYTES, read_file, read_file_within, read_stream,
};
pub use distinct_names::{AmbiguousNames, ensure_distinct_names};
#[doc(alias("UTF-16", "Latin-1", "BOM"))]
pub use encoding::decode;
pub use encoding::decode_stream;
pub use keyword::UnknownKeyword;
#[doc(alias = "ANSI")]
pub use lines::strip_terminal_codes;
pub use lines::{lines, numbered_lines};
pub use natural::natural_cmp;
#[doc(alias = "strtoul")]
pub use number::parse_c_number;
#[doc(alias = "plural")]
pub use wording::counted;
pub use wording::{Quoted, closest_name, csv_cell};
