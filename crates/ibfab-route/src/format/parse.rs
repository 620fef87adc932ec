//! The grammar of table dumps and of `psl`, one line at a time.

use ibfab_wire::{Guid, Lid, Sl};

use crate::NO_ROUTE;

/// A line of `opensm-lfts.dump`, of an `.fdbs` file, or of the output of `dump_fts` or `ibroute`.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Line<'a> {
    /// `Unicast lids [0-9] of switch Lid 2 guid 0x0002c90300001234 ('leaf1'):`, or
    /// `dump_ucast_routes: Switch 0x0002c90300001234`
    UnicastHeading { switch: Guid },
    /// `Multicast mlids [0xc000-0xc3ff] of switch ...`, or `PLFT_NUM: 1` before a private table
    /// that adaptive routing uses beside the first.
    OtherHeading,
    /// `0x0003 017 # Channel Adapter portguid 0x0002c90300005679: 'node1'`, still unread, since the
    /// lines of a multicast table start in the same way.
    Entry(&'a [u8]),
    /// Column titles, totals, comments, prompts and the tools' error messages.
    Other,
}

/// One entry of a unicast table.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Entry<'a> {
    pub(super) lid: Lid,
    pub(super) port: u8,
    remark: &'a [u8],
}

impl<'a> Line<'a> {
    pub(super) fn parse(line: &'a [u8]) -> Result<Self, String> {
        if let [b'0', b'x' | b'X', ..] = line {
            return Ok(Self::Entry(line));
        }
        let mut words = Words(line);
        let (first, is) =
            (words.next(), |word: &[u8], name: &str| word.eq_ignore_ascii_case(name.as_bytes()));
        if line.get(..9).is_some_and(|start| is(start, "multicast"))
            || is(first, "PLFT_NUM") && words.next() != b"0"
        {
            Ok(Self::OtherHeading)
        } else if is(first, "dump_ucast_routes") || is(first, "osm_ucast_mgr_dump_ucast_routes") {
            let problem =
                "the heading lacks the switch's GUID, as in \"Switch 0x0002c90300001234\"";
            Ok(Self::UnicastHeading { switch: words.guid_after("switch").ok_or(problem)? })
        } else if is(first, "unicast") && is(words.next(), "lids") {
            let switch = words.guid_after("guid");
            let problem = "the heading lacks the switch's GUID, as in \"guid 0x0002c90300001234\"";
            Ok(Self::UnicastHeading { switch: switch.ok_or(problem)? })
        } else {
            Ok(Self::Other)
        }
    }
}

impl<'a> Entry<'a> {
    #[inline]
    pub(super) fn parse(line: &'a [u8]) -> Result<Self, String> {
        Self::parse_bare(line).map_or_else(|| Self::parse_words(line), Ok)
    }

    /// The fast path for `0x0003 017`, which is nearly every line of a large dump.
    #[inline]
    fn parse_bare(line: &'a [u8]) -> Option<Self> {
        let [b'0', b'x', lid @ .., b' ', _, _, _] = <&[u8; 10]>::try_from(line).ok()? else {
            return None;
        };
        let lid = Lid::new(digits(lid, 16)?.try_into().ok()?);
        let port = digits(&line[7..], 10)?.try_into().ok()?;
        (lid <= Lid::MAX_UNICAST).then_some(Self { lid, port, remark: &[] })
    }

    fn parse_words(line: &'a [u8]) -> Result<Self, String> {
        let mut words = Words(line);
        let lid = hex(words.next()).and_then(|lid| u16::try_from(lid).ok()).map(Lid::new);
        let lid = lid.filter(|&lid| lid <= Lid::MAX_UNICAST);
        let lid = lid.ok_or("expected a unicast LID, from 0x0001 to 0xbfff")?;
        let word = words.next();
        let port = digits(word, 10).and_then(|port| u8::try_from(port).ok());
        let port = port.or_else(|| word.eq_ignore_ascii_case(b"UNREACHABLE").then_some(NO_ROUTE));
        let port =
            port.ok_or("expected a port from 0 to 255 after the LID, as in \"0x0003 017\"")?;
        Ok(Self { lid, port, remark: words.0 })
    }

    /// The port that has the LID, if the line says.
    pub(super) fn owner(&self) -> Option<Guid> {
        Words(self.remark).guid_after("portguid")
    }
}

/// Reads a line of `psl`: `0x0002c90300005678 17 3`.
pub(super) fn path_sl(line: &[u8]) -> Result<Option<(Guid, Lid, Sl)>, String> {
    if line.is_empty() || line.starts_with(b"#") {
        return Ok(None);
    }
    let mut words = Words(line);
    let mut fields = || {
        let node = Guid::new(hex(words.next())?);
        let lid = Lid::new(digits(words.next(), 10)?.try_into().ok()?);
        let sl = Sl::new(digits(words.next(), 10)?.try_into().ok()?)?;
        lid.is_unicast().then_some((node, lid, sl))
    };
    let problem = "expected a node GUID, a LID and an SL, as in \"0x0002c90300005678 17 3\"";
    Ok(Some(fields().ok_or(problem)?))
}

/// The unread part of a line.
struct Words<'a>(&'a [u8]);

impl<'a> Words<'a> {
    /// The next word, which is empty at the end of the line.
    fn next(&mut self) -> &'a [u8] {
        let is_gap = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b':' | b'#' | 0x80..);
        let text = &self.0[self.0.iter().take_while(|byte| is_gap(byte)).count()..];
        let word;
        (word, self.0) = text.split_at(text.iter().position(is_gap).unwrap_or(text.len()));
        word
    }

    fn guid_after(&mut self, label: &str) -> Option<Guid> {
        let mut words = std::iter::repeat_with(|| self.next()).take_while(|word| !word.is_empty());
        words.find(|word| word.eq_ignore_ascii_case(label.as_bytes()))?;
        words.next().and_then(hex).map(Guid::new)
    }
}

pub(super) fn hex(word: &[u8]) -> Option<u64> {
    let [b'0', b'x' | b'X', rest @ ..] = word else { return None };
    digits(rest, 16)
}

#[inline]
fn digits(word: &[u8], radix: u32) -> Option<u64> {
    let append = |sum: u64, &byte: &u8| {
        sum.checked_mul(radix.into())?.checked_add(char::from(byte).to_digit(radix)?.into())
    };
    word.iter().try_fold(0, append).filter(|_| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_of_all_tools_name_the_switch() {
        for line in [
            "Unicast lids [0-9] of switch Lid 2 guid 0x0000000000000abc ('leaf guid 0x1'):",
            "Unicast lids [0x0-0x9] of switch Lid 2 guid 0x0000000000000abc (leaf):",
            "Unicast lids [0x0-0x9] of switch DR path slid 0; dlid 0; 0,1 guid 0xABC (leaf):",
            "dump_ucast_routes: Switch 0x0000000000000abc",
            "osm_ucast_mgr_dump_ucast_routes: Switch 0x0000000000000abc",
        ] {
            let switch = Guid::new(0xabc);
            assert_eq!(Line::parse(line.as_bytes()), Ok(Line::UnicastHeading { switch }));
        }
        assert!(Line::parse(b"Unicast lids [0-9] of switch Lid 2").is_err());
    }

    #[test]
    fn ports_are_decimal_despite_their_leading_zeros() {
        let entry = Entry::parse(b"0x001f 017 : (Channel Adapter portguid 0x12: 'a b')").unwrap();
        assert_eq!((entry.lid, entry.port), (Lid::new(31), 17));
        assert_eq!(entry.owner(), Some(Guid::new(0x12)));
        assert_eq!(Entry::parse(b"0x001f\t3").unwrap().owner(), None);
    }

    #[test]
    fn entries_out_of_range_are_refused() {
        for line in ["0xc000 001", "0x0001 256", "0x0001", "0x 001", "0x0001 1a"] {
            assert!(Entry::parse(line.as_bytes()).is_err(), "{line}");
        }
    }
}
