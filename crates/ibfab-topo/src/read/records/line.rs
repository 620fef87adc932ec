//! The grammar of single lines in `ibnetdiscover`'s and ibsim's files.

use ibfab_wire::{Guid, Lid, LinkRate, LinkSpeed, LinkWidth, Lmc, NodeType, PortNum};

use crate::read::cursor::{Cursor, split_at_first};

const NODE_WORDS: &[(&str, NodeType)] = &[
    ("Switch", NodeType::Switch),
    ("Ca", NodeType::Ca),
    ("Hca", NodeType::Ca),
    ("Rt", NodeType::Router),
];

/// `Switch 36 "S-0002c90300001234" # "leaf1" enhanced port 0 lid 4 lmc 0`
#[derive(Debug)]
pub(super) struct Header<'a> {
    pub(super) node_type: NodeType,
    pub(super) port_count: u8,
    pub(super) id: &'a str,
    pub(super) description: Option<&'a str>,
    pub(super) facts: CommentFields<'a>,
}

impl<'a> Header<'a> {
    /// Whether the line begins as a header does, damaged or not.
    pub(super) fn begins(line: &str) -> bool {
        let mut cursor = Cursor::new(line);
        cursor.one_of(NODE_WORDS).is_some() && cursor.number::<u64>().is_some()
    }

    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let mut cursor = Cursor::new(line);
        let node_type = cursor.one_of(NODE_WORDS)?;
        let port_count = cursor.number()?;
        let id = cursor.between('"', '"')?;
        let comment = cursor.rest().split_once('#').map_or("", |(_, comment)| comment.trim());
        let (description, after) = match around_quotes(comment) {
            Some((_, description, after)) => (Some(description), after),
            None => split_bare_description(comment),
        };
        Some(Self { node_type, port_count, id, description, facts: CommentFields::parse(after) })
    }
}

/// Early versions of `ibnetdiscover` put no quotes around the description.
fn split_bare_description(comment: &str) -> (Option<&str>, &str) {
    let facts = ["enhanced port 0", "base port 0", "lid "].iter().find_map(|it| comment.rfind(it));
    let (description, after) = comment.split_at(facts.unwrap_or(comment.len()));
    (Some(description.trim()).filter(|it| !it.is_empty()), after)
}

/// `[1](2c90300001235) "S-0002c90300001234"[7] # lid 9 lmc 0 "leaf1" lid 4 4xHDR`
#[derive(Debug)]
pub(super) struct PortLine<'a> {
    pub(super) number: PortNum,
    pub(super) guid: Option<Guid>,
    /// On a switch's line the last of the words after the number is the port's label. Elsewhere
    /// that is its GUID, and only a word before it is a label.
    pub(super) last_label: Option<&'a str>,
    pub(super) first_label: Option<&'a str>,
    pub(super) own: CommentFields<'a>,
    pub(super) far_id: &'a str,
    pub(super) far_number: Option<PortNum>,
    pub(super) far_guid: Option<Guid>,
    /// The far end's LID, and the link's rate.
    pub(super) far: CommentFields<'a>,
    /// ibsim's options, which come before the comment.
    pub(super) options: CommentFields<'a>,
}

impl<'a> PortLine<'a> {
    /// Whether the line begins as a port's does, damaged or not.
    pub(super) fn begins(line: &str) -> bool {
        let mut cursor = Cursor::new(line);
        cursor.eat("[")
            && cursor.number::<u64>().is_some()
            && (cursor.eat("]") || cursor.rest().is_empty())
    }

    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let mut cursor = Cursor::new(line);
        let number = bracketed_port(&mut cursor)?;
        let [first_label, last_label] = labels(&mut cursor);
        let guid = last_label.and_then(|it| it.parse().ok());
        let far_id = cursor.between('"', '"')?;
        let has_far_number = cursor.rest().starts_with('[');
        let far_number = if has_far_number { Some(bracketed_port(&mut cursor)?) } else { None };
        let far_guid = labels(&mut cursor)[1].and_then(|it| it.parse().ok());
        let (options, comment) = split_at_first(cursor.rest(), '#').unwrap_or((cursor.rest(), ""));
        let (own, far) = match around_quotes(comment) {
            Some((own, _, far)) => (own, far),
            None => split_bare_comment(comment),
        };
        let (own, far, options) =
            (CommentFields::parse(own), CommentFields::parse(far), CommentFields::parse(options));
        Some(Self {
            number,
            guid,
            last_label,
            first_label,
            own,
            far_id,
            far_number,
            far_guid,
            far,
            options,
        })
    }
}

/// With no description between them, a port's own facts are those up to its LMC.
fn split_bare_comment(comment: &str) -> (&str, &str) {
    let Some(at) = comment.find("lmc ") else { return ("", comment) };
    let mut after = Cursor::new(&comment[at + "lmc".len()..]);
    after.word();
    comment.split_at(comment.len() - after.rest().len())
}

fn bracketed_port(cursor: &mut Cursor<'_>) -> Option<PortNum> {
    cursor.expect("[")?;
    let number = cursor.port()?;
    cursor.expect("]").map(|()| number)
}

/// After a port number come labels, such as `[ext 5]` or `(1/3/2)`, and last the port's GUID.
/// Returns the last two of all these.
fn labels<'a>(cursor: &mut Cursor<'a>) -> [Option<&'a str>; 2] {
    let mut last = [None; 2];
    while let Some(label) = cursor.between('(', ')').or_else(|| cursor.between('[', ']')) {
        last = [last[1], Some(label.trim_start_matches("ext").trim())];
    }
    last
}

/// The text before, within and after the outermost quotes: a description may hold quotes itself.
fn around_quotes(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = split_at_first(text, '"')?;
    let (within, after) = rest.rsplit_once(['"']).unwrap_or((rest, ""));
    Some((before, within, after))
}

/// The words around a description. Those that mean nothing here are remarks.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CommentFields<'a> {
    pub(super) lid: Option<Lid>,
    pub(super) lmc: Option<Lmc>,
    pub(super) rate: Option<LinkRate>,
    pub(super) enhanced_port0: bool,
    pub(super) masks: RateMasks,
    /// Where a value stands that makes no sense.
    pub(super) unreadable: Option<&'a str>,
}

impl<'a> CommentFields<'a> {
    fn parse(text: &'a str) -> Self {
        let mut facts = Self::default();
        let mut cursor = Cursor::new(text);
        while !cursor.rest().is_empty() {
            let start = cursor.rest();
            if facts.take(&mut cursor).is_none() {
                facts.unreadable.get_or_insert(start);
            }
        }
        facts
    }

    fn take(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        let word = cursor.word();
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword);
        let mask = || Cursor::new(&word[2..]).number();
        match word.as_bytes() {
            _ if is("lid") => self.lid = Some(cursor.word().parse().ok()?),
            _ if is("lmc") => self.lmc = Some(cursor.word().parse().ok()?),
            _ if is("enhanced") => self.enhanced_port0 = true,
            [b'w' | b'W', b'=', ..] => self.masks.width = Some(mask()?),
            [b's' | b'S', b'=', ..] => self.masks.speed = Some(mask()?),
            [b'e' | b'E', b'=', ..] => self.masks.extended_speed = Some(mask()?),
            // This is how `ibnetdiscover` prints a rate that it does not know.
            [.., b'?'] => {}
            [b'1'..=b'9', b'x' | b'X', ..] | [b'1', b'2', b'x' | b'X', ..] => {
                let (width, speed) = word.split_once(['x', 'X'])?;
                let speed = if speed.is_empty() { cursor.word() } else { speed };
                self.rate = Some(LinkRate::new(width.parse().ok()?, speed.parse().ok()?));
            }
            _ => {}
        }
        Some(())
    }
}

/// ibsim's way to give a rate: PortInfo's masks of enabled widths and speeds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct RateMasks {
    pub(super) width: Option<u8>,
    pub(super) speed: Option<u8>,
    pub(super) extended_speed: Option<u8>,
}

impl RateMasks {
    /// These masks, with `defaults` for those that are not given.
    pub(super) fn or(self, defaults: Self) -> Self {
        Self {
            width: self.width.or(defaults.width),
            speed: self.speed.or(defaults.speed),
            extended_speed: self.extended_speed.or(defaults.extended_speed),
        }
    }

    /// The best rate that the masks enable, if any is given. ibsim assumes 4x and SDR.
    pub(super) fn rate(self) -> Option<LinkRate> {
        use {LinkSpeed::*, LinkWidth::*};
        fn best<T: Ord>(mask: Option<u8>, bits: impl IntoIterator<Item = T>) -> Option<T> {
            let mask = mask?;
            (0..).zip(bits).filter(|(bit, _)| mask >> bit & 1 == 1).map(|(_, it)| it).max()
        }
        let width = best(self.width, [X1, X4, X8, X12, X2]).unwrap_or(X4);
        let speed = best(self.extended_speed, [Fdr, Edr, Hdr, Ndr])
            .or(best(self.speed, [Sdr, Ddr, Qdr]))
            .unwrap_or(if self.speed == Some(0) { Qdr } else { Sdr });
        (self != Self::default()).then_some(LinkRate::new(width, speed))
    }
}
