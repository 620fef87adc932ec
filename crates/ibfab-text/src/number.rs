//! Numbers as OpenSM's files have them.

/// Reads a whole number as C's `strtoul` does with base 0, which is how OpenSM reads its files.
///
/// After an optional `+`, the number is hexadecimal if it begins with `0x`, octal if it begins with
/// `0`, and otherwise decimal. The result is `None` if the number does not fit in `T`, if anything
/// but blank space follows it, or if it is negative, which `strtoul` would wrap around.
///
/// ```
/// use ibfab_text::parse_c_number;
///
/// assert_eq!(["16", "0x10", "020"].map(parse_c_number::<u8>), [Some(16); 3]);
/// ```
pub fn parse_c_number<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let text = text.trim();
    let unsigned = text.strip_prefix('+').unwrap_or(text);
    let (digits, radix) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&unsigned[2..], 16),
        [b'0', ..] => (unsigned, 8),
        _ => (unsigned, 10),
    };
    // `from_str_radix` would take a second sign, or one after `0x`.
    let number = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    number.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_plus_sign_may_come_before_the_prefix() {
        let numbers = ["+5", "+0x10", "+010", " 0XfF ", "0", "00"].map(parse_c_number::<u8>);
        assert_eq!(numbers, [5, 16, 8, 255, 0, 0].map(Some));
        for text in ["", "+", "++5", "+ 5", "0x+5", "0+5", "-1", "0x", "08", "5x", "256"] {
            assert_eq!(parse_c_number::<u8>(text), None, "{text:?}");
        }
    }
}
