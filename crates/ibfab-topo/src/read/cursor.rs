//! Reads the pieces of one line. Spacing and letter case never matter.

use ibfab_wire::{Guid, Lid, PortNum};

/// What is left of a line. A method that finds no match takes nothing but spaces.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    pub(crate) fn new(line: &'a str) -> Self {
        Self(line)
    }

    #[inline]
    pub(crate) fn rest(self) -> &'a str {
        let rest = self.0.trim_ascii_start();
        // Only a rare space needs more than a look at its first byte.
        if rest.as_bytes().first().is_none_or(u8::is_ascii_graphic) {
            rest
        } else {
            rest.trim_start()
        }
    }

    /// Takes `literal` if it comes next.
    #[inline]
    pub(crate) fn eat(&mut self, literal: &str) -> bool {
        self.0 = self.rest();
        let found = self.0.get(..literal.len()).is_some_and(|it| it.eq_ignore_ascii_case(literal));
        if found {
            self.0 = &self.0[literal.len()..];
        }
        found
    }

    pub(crate) fn expect(&mut self, literal: &str) -> Option<()> {
        self.eat(literal).then_some(())
    }

    /// Takes the first of `choices` that comes next, and gives its value.
    pub(crate) fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(literal, _)| self.eat(literal)).map(|&(_, value)| value)
    }

    /// Takes everything up to the next space.
    pub(crate) fn word(&mut self) -> &'a str {
        let rest = self.rest();
        let plain = rest.bytes().position(|byte| !byte.is_ascii_graphic()).unwrap_or(rest.len());
        let end = rest[plain..].find(char::is_whitespace).map_or(rest.len(), |more| plain + more);
        let (word, rest) = rest.split_at(end);
        self.0 = rest;
        word
    }

    /// Takes the text between `open`, which must come next, and the first `close` after it.
    #[inline]
    pub(crate) fn between(&mut self, open: char, close: char) -> Option<&'a str> {
        let (inside, rest) = split_at_first(self.rest().strip_prefix([open])?, close)?;
        self.0 = rest;
        Some(inside)
    }

    /// Takes a decimal number, or a hex one after `0x`.
    pub(crate) fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let radix = if self.eat("0x") { 16 } else { 10 };
        self.digits(radix)
    }

    /// Takes a hex number, with `0x` or without.
    pub(crate) fn hex<T: TryFrom<u64>>(&mut self) -> Option<T> {
        self.eat("0x");
        self.digits(16)
    }

    pub(crate) fn guid(&mut self) -> Option<Guid> {
        self.hex().map(Guid::new)
    }

    pub(crate) fn lid(&mut self) -> Option<Lid> {
        self.number().map(Lid::new)
    }

    pub(crate) fn port(&mut self) -> Option<PortNum> {
        self.number().map(PortNum::new)
    }

    fn digits<T: TryFrom<u64>>(&mut self, radix: u32) -> Option<T> {
        let length = self.0.bytes().take_while(|&byte| char::from(byte).is_digit(radix)).count();
        let (digits, rest) = self.0.split_at(length);
        let value = u64::from_str_radix(digits, radix).ok()?.try_into().ok()?;
        self.0 = rest;
        Some(value)
    }
}

/// As `split_once`, but sooner done where the mark is ASCII and only a few bytes away.
#[inline]
pub(crate) fn split_at_first(text: &str, mark: char) -> Option<(&str, &str)> {
    if !mark.is_ascii() {
        return text.split_once(mark);
    }
    let at = text.bytes().position(|byte| char::from(byte) == mark)?;
    Some((&text[..at], &text[at + 1..]))
}
