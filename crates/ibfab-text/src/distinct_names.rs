//! Refuses a file in which two names have become one, for formats that know a thing by name alone.

use std::collections::HashMap;

use ibfab_wire::Escaped;

use crate::{decode, lines};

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
