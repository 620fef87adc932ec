//! The order in which people and schedulers list names.

use std::cmp::Ordering;

/// Compares names so that runs of digits count by value: `node9` comes before `node10`.
///
/// The order is total. Names that differ only in leading zeros fall back on their bytes.
pub fn natural_cmp(left: &str, right: &str) -> Ordering {
    let (mut ours, mut theirs) = (left.as_bytes(), right.as_bytes());
    while let (Some(our_byte), Some(their_byte)) = (ours.first(), theirs.first()) {
        let order = if our_byte.is_ascii_digit() && their_byte.is_ascii_digit() {
            let (our_number, their_number) = (take_number(&mut ours), take_number(&mut theirs));
            (our_number.len(), our_number).cmp(&(their_number.len(), their_number))
        } else {
            (ours, theirs) = (&ours[1..], &theirs[1..]);
            our_byte.cmp(their_byte)
        };
        if order.is_ne() {
            return order;
        }
    }
    ours.len().cmp(&theirs.len()).then_with(|| left.cmp(right))
}

/// Takes the digits off the front of `text` and returns them without leading zeros.
fn take_number<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let (digits, rest) = text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
    *text = rest;
    &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_count_by_value() {
        let sorted = [
            "",
            "node",
            "node09",
            "node9",
            "node9 mlx5_2",
            "node9 mlx5_10",
            "node10",
            "node99999999999999999999999",
            "nodes",
        ];
        for (i, left) in sorted.iter().enumerate() {
            for (j, right) in sorted.iter().enumerate() {
                assert_eq!(natural_cmp(left, right), i.cmp(&j), "{left:?} and {right:?}");
            }
        }
    }
}
