//! Reads `qos-policy.conf`: sections of blocks, with a `key: value` on each line of a block.

use std::collections::HashMap;

use ibfab_text::Quoted;
use ibfab_wire::{NodeType, PortNum};

use super::{Level, PortGroup, QosPolicy, Ranges, Rule, shorthand};
use crate::file::{self, FileError, Parsed, expected};

type Line<'a> = (usize, &'a str);

/// The lines between a word and `end-` with that word.
struct Block<'a, 'b> {
    /// The line of the opening word.
    line: usize,
    word: &'a str,
    body: &'b [Line<'a>],
}

pub(super) fn read(text: &str) -> Result<QosPolicy, FileError> {
    let lines: Vec<_> = file::lines(text).collect();
    let words = ["port-groups", "qos-levels", "qos-match-rules", "qos-ulps", "qos-setup"];
    let sections = blocks(&lines, &words)?;
    let sections_named = |word| sections.iter().filter(move |section| section.word == word);
    let blocks_in = |section, word| -> Result<Vec<_>, FileError> {
        let lists = sections_named(section).map(|section| blocks(section.body, &[word]));
        Ok(lists.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    };

    // Rules refer to groups and levels, wherever those stand. OpenSM ignores `qos-setup` too.
    let mut policy = QosPolicy::default();
    for block in blocks_in("port-groups", "port-group")? {
        policy.groups.push(block.read(PortGroup::default(), "name", set_in_group)?);
    }
    for block in blocks_in("qos-levels", "qos-level")? {
        policy.levels.push(block.read(Level::unlimited().clone(), "name", set_in_level)?);
    }
    let groups = IndexByName::new("port-group", policy.groups.iter().map(|group| &*group.name));
    let levels = IndexByName::new("qos-level", policy.levels.iter().map(|level| &*level.name));
    policy.usual = levels.find("default").ok();
    for block in blocks_in("qos-match-rules", "qos-match-rule")? {
        let set = |rule: &mut Rule, key: &str, value: &str| {
            set_in_rule(&groups, &levels, rule, key, value)
        };
        policy.rules.push(block.read(Rule::default(), "qos-level-name", set)?);
    }
    for &(number, line) in sections_named("qos-ulps").flat_map(|section| section.body) {
        shorthand::add(&mut policy, line).map_err(|problem| FileError::at(number, problem))?;
    }

    match lines.last() {
        Some(&(last, _)) if policy.usual.is_none() => Err(FileError::at(
            last,
            "there is no qos-level named DEFAULT, nor a default in qos-ulps",
        )),
        _ => Ok(policy),
    }
}

/// Splits `lines` into blocks, each of which must open with one of `words`.
fn blocks<'a, 'b>(
    mut lines: &'b [Line<'a>],
    words: &[&'a str],
) -> Result<Vec<Block<'a, 'b>>, FileError> {
    let mut blocks = Vec::new();
    while let [(line, text), rest @ ..] = lines {
        let word = words.iter().copied().find(|word| word.eq_ignore_ascii_case(text));
        let word = word.ok_or_else(|| FileError::at(*line, expected(&words.join(" or "), text)))?;
        let end = format!("end-{word}");
        let length = rest.iter().position(|(_, text)| end.eq_ignore_ascii_case(text));
        let length =
            length.ok_or_else(|| FileError::at(*line, format!("{word} lacks its {end}")))?;
        blocks.push(Block { line: *line, word, body: &rest[..length] });
        lines = &rest[length + 1..];
    }
    Ok(blocks)
}

impl Block<'_, '_> {
    /// Hands each line to `set`, but for `use`, which is a remark. The key `needed` must be there.
    fn read<T>(
        &self,
        mut target: T,
        needed: &str,
        set: impl Fn(&mut T, &str, &str) -> Parsed<()>,
    ) -> Result<T, FileError> {
        let mut has_needed = false;
        for &(number, line) in self.body {
            let form = format!("\"key: value\" or end-{}", self.word);
            let (key, value) =
                line.split_once(':').ok_or_else(|| FileError::at(number, expected(&form, line)))?;
            let key = key.trim().to_ascii_lowercase();
            has_needed |= key == needed;
            if key != "use" {
                set(&mut target, &key, value.trim())
                    .map_err(|problem| FileError::at(number, problem))?;
            }
        }
        let lack = || FileError::at(self.line, format!("this {} has no {needed}", self.word));
        has_needed.then_some(target).ok_or_else(lack)
    }
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches('"')
}

/// A comma within quotes is part of a name.
fn names(list: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let parts = move |c| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    };
    list.split(parts).map(unquoted)
}

impl Ranges {
    /// Adds a list such as `7-9, 11`, of numbers up to `most`.
    pub(super) fn add(&mut self, list: &str, most: u64) -> Parsed<()> {
        let what = format!("a number up to {most:#x}, or a range such as 7-9");
        for item in list.split(',') {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let number =
                |text| file::value(text, &what, |number: u64| (number <= most).then_some(number));
            let (first, last): (u64, u64) = (number(first)?, number(last)?);
            self.0.push(first.min(last)..=first.max(last));
        }
        Ok(())
    }

    /// Adds a list of P_Keys. The membership bit does not count.
    pub(super) fn add_partitions(&mut self, list: &str) -> Parsed<()> {
        const FULL: u64 = 0x8000;
        let mut keys = Self::default();
        keys.add(list, u16::MAX.into())?;
        for (first, last) in keys.0.into_iter().map(|range| range.into_inner()) {
            self.0.extend((first < FULL).then(|| first..=last.min(FULL - 1)));
            self.0.extend((last >= FULL).then(|| first.saturating_sub(FULL)..=last - FULL));
        }
        Ok(())
    }
}

fn set_in_group(group: &mut PortGroup, key: &str, value: &str) -> Parsed<()> {
    match key {
        "name" => group.name = unquoted(value).to_owned(),
        "port-guid" => group.guids.add(value, u64::MAX)?,
        "pkey" => group.partitions.add_partitions(value)?,
        "partition" => group.partition_names.extend(names(value).map(str::to_owned)),
        "port-name" => {
            group.named_ports.extend(names(value).map(named_port).collect::<Parsed<Vec<_>>>()?)
        }
        "node-type" => names(value).try_for_each(|name| add_node_type(group, name))?,
        _ => return Err(expected("name, port-guid, port-name, partition, pkey or node-type", key)),
    }
    Ok(())
}

fn named_port(text: &str) -> Parsed<(String, PortNum)> {
    let port = text.rsplit_once('/').and_then(|(description, port)| {
        Some((description.to_owned(), port.strip_prefix(['P', 'p'])?.parse().ok()?))
    });
    port.ok_or_else(|| expected("a node description and a port, such as \"node1 HCA-1/P1\"", text))
}

fn add_node_type(group: &mut PortGroup, name: &str) -> Parsed<()> {
    match name.to_ascii_uppercase().as_str() {
        "SELF" => group.has_manager = true,
        "ALL" => group.node_types.extend(NodeType::ALL),
        "CA" => group.node_types.push(NodeType::Ca),
        "SWITCH" => group.node_types.push(NodeType::Switch),
        "ROUTER" => group.node_types.push(NodeType::Router),
        _ => return Err(expected("CA, SWITCH, ROUTER, SELF or ALL", name)),
    }
    Ok(())
}

fn set_in_level(level: &mut Level, key: &str, value: &str) -> Parsed<()> {
    let lifetime = |exponent: u8| (exponent < 64).then_some(Some(exponent));
    match key {
        "name" => level.name = unquoted(value).to_owned(),
        "sl" => level.sl = Some(file::sl(value)?),
        "mtu-limit" => level.mtu = file::mtu(value)?,
        "rate-limit" => level.rate = file::rate(value)?,
        "packet-life" => level.lifetime = file::value(value, "a lifetime from 0 to 63", lifetime)?,
        "pkey" => level.partitions.add_partitions(value)?,
        // OpenSM reads it and does nothing with it.
        "path-bits" => Ranges::default().add(value, 127)?,
        _ => return Err(expected("name, sl, mtu-limit, rate-limit, packet-life or pkey", key)),
    }
    Ok(())
}

/// Where the first group or level of each name stands. Letter case does not matter.
struct IndexByName {
    kind: &'static str,
    by_name: HashMap<String, usize>,
}

impl IndexByName {
    fn new<'a>(kind: &'static str, names: impl Iterator<Item = &'a str>) -> Self {
        let mut by_name = HashMap::new();
        for (place, name) in names.enumerate() {
            by_name.entry(name.to_ascii_lowercase()).or_insert(place);
        }
        Self { kind, by_name }
    }

    fn find(&self, name: &str) -> Parsed<usize> {
        let place = self.by_name.get(&name.to_ascii_lowercase()).copied();
        place.ok_or_else(|| format!("there is no {} named {}", self.kind, Quoted(name)))
    }
}

fn set_in_rule(
    groups: &IndexByName,
    levels: &IndexByName,
    rule: &mut Rule,
    key: &str,
    value: &str,
) -> Parsed<()> {
    let groups = || names(value).map(|name| groups.find(name)).collect::<Parsed<Vec<_>>>();
    match key {
        "qos-class" => rule.qos_classes.add(value, 0xfff)?,
        "service-id" => rule.service_ids.add(value, u64::MAX)?,
        "pkey" => rule.partitions.add_partitions(value)?,
        "source" => rule.sources.extend(groups()?),
        "destination" => rule.destinations.extend(groups()?),
        "qos-level-name" => rule.level = levels.find(unquoted(value))?,
        _ => {
            let keys = "qos-level-name, qos-class, service-id, pkey, source or destination";
            return Err(expected(keys, key));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::names;
    use crate::Qos;

    #[test]
    fn a_list_needs_no_spaces_and_a_quoted_name_keeps_its_comma() {
        assert!(names("A,B, \"c, d\",\"e\"").eq(["A", "B", "c, d", "e"]));
    }

    #[test]
    fn a_vl_may_be_a_hex_letter() {
        let keys = |map, turns| {
            let mut qos = Qos::default();
            qos.set("qos_sl2vl", map)
                .and_then(|()| qos.set("qos_vlarb_low", turns))
                .map(|()| qos.keys())
        };
        assert_eq!(keys("9,A,b,F", "A:4,B:8").unwrap(), keys("9,10,11,15", "10:4,11:8").unwrap());
        assert!(keys("G", "0:1").is_err() && keys("0", "F:1").is_err());
    }
}
