//! Lists of host names, as Slurm writes them.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use ibfab_text::{decode, ensure_distinct_names, natural_cmp, numbered_lines};

use crate::limits::{MAX_HOST_LIST_BYTES, MAX_NODES};
use crate::read::excerpt;
use crate::{Cluster, Port};

/// No name in the DNS is longer.
const LONGEST_NAME: usize = 253;
/// Longer numbers are no range, so that they overflow nothing.
const MOST_DIGITS: usize = 9;

/// Host names in their order, each once. It parses from Slurm's short form, and displays as it.
///
/// ```
/// use ibfab_topo::HostList;
///
/// let list: HostList = "login,rack[1-2]-gpu[08-10]".parse()?;
/// assert_eq!(list.names()[..3], ["login", "rack1-gpu08", "rack1-gpu09"]);
/// assert_eq!(list.to_string(), "login,rack1-gpu[08-10],rack2-gpu[08-10]");
/// # Ok::<(), ibfab_topo::HostListSyntaxError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostList {
    names: Vec<String>,
}

/// Why some text is no [`HostList`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
#[non_exhaustive]
pub struct HostListSyntaxError {
    /// The line, counted from 1.
    pub line: usize,
    /// What is wrong, and what is expected. Text from the list is escaped.
    pub reason: String,
}

/// The hosts of a [`HostList`] on one fabric.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FoundHosts<'a> {
    /// The cabled ports of all their adapters, in the order of the list.
    pub ports: Vec<Port<'a>>,
    /// The names that no adapter has.
    pub absent: Vec<String>,
}

impl HostList {
    /// Reads a file of names and ranges, parted by commas, semicolons, spaces or lines.
    ///
    /// `#` begins a comment. What an MPI host file adds, `slots=8` or `:8`, is passed over. A host's
    /// name with a device's after it, such as `node1 mlx5_0`, is the name of that one adapter.
    ///
    /// # Errors
    /// If a name or a range is malformed, or the list is past the [`limits`](crate::limits).
    pub fn read(bytes: &[u8]) -> Result<Self, HostListSyntaxError> {
        if bytes.len() > MAX_HOST_LIST_BYTES {
            let reason = format!("a host list has at most {} MiB", MAX_HOST_LIST_BYTES >> 20);
            return Err(HostListSyntaxError { line: 1, reason });
        }
        let mut names = Vec::new();
        for (line, text) in numbered_lines(&decode(bytes)) {
            let text = text.split('#').next().unwrap_or_default();
            read_line(text, &mut names).map_err(|reason| HostListSyntaxError { line, reason })?;
        }
        ensure_distinct_names(bytes, names.iter().map(String::as_str))
            .map_err(|error| HostListSyntaxError { line: error.line, reason: error.to_string() })?;
        Ok(names.into_iter().collect())
    }

    /// The names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The same names in the order of their numbers, which gives the shortest text.
    #[must_use]
    pub fn sorted(mut self) -> Self {
        self.names.sort_by(|one, other| natural_cmp(one, other));
        self
    }
}

fn read_line(text: &str, names: &mut Vec<String>) -> Result<(), String> {
    let mut depth = 0;
    let is_gap = |c: char| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth <= 0 && (c.is_whitespace() || matches!(c, ',' | ';' | '"' | '\'' | '“' | '”'))
    };
    let mut last_host = names.len()..names.len();
    for word in text.split(is_gap).filter(|word| !word.is_empty()) {
        let word = match word.split_once('=') {
            Some((key, list)) if is_key_of_hosts(&key.to_ascii_lowercase()) => list,
            Some(_) => continue,
            None => word,
        };
        let word = match word.rsplit_once(':') {
            Some((host, slots)) if slots.parse::<u32>().is_ok() => host,
            _ => word,
        };
        if crate::cluster::names::is_device_name(word) && !last_host.is_empty() {
            names[last_host.clone()].iter_mut().for_each(|name| name.extend([" ", word]));
            last_host = 0..0;
        } else {
            let first = names.len();
            names.extend(expand(word, MAX_NODES - first)?);
            last_host = first..names.len();
        }
    }
    Ok(())
}

/// As `slurm.conf`, `scontrol` and a job's environment have them.
fn is_key_of_hosts(key: &str) -> bool {
    matches!(key, "nodes" | "nodename") || key.ends_with("nodelist")
}

/// The names that one word stands for, unless they are more than `room`.
fn expand(word: &str, room: usize) -> Result<Vec<String>, String> {
    let malformed =
        || format!("expected a host's name or such as node[01-04,07], not {}", excerpt(word));
    let too_many = || format!("a host list has at most {MAX_NODES} names");
    let (mut names, mut rest) = (vec![String::new()], word);
    while !rest.is_empty() {
        let (plain, after) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
        if !plain.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')) {
            return Err(malformed());
        }
        let (mut endings, mut most_digits) = (vec![plain.to_owned()], 0);
        rest = after;
        if let Some(after) = after.strip_prefix('[') {
            let (ranges, after) = after.split_once(']').ok_or_else(malformed)?;
            (endings, rest) = (Vec::new(), after);
            for range in ranges.split(',') {
                let (first, last, width) = parse_range(range).ok_or_else(malformed)?;
                if endings.len() + (last - first) >= room / names.len() {
                    return Err(too_many());
                } else if plain.len() > LONGEST_NAME {
                    return Err(malformed());
                }
                endings.extend((first..=last).map(|number| format!("{plain}{number:0width$}")));
                most_digits = most_digits.max(width);
            }
        }
        if names[0].len() + plain.len() + most_digits > LONGEST_NAME {
            return Err(malformed());
        }
        let longer = |name| endings.iter().map(move |ending| format!("{name}{ending}"));
        names = names.iter().flat_map(longer).collect();
    }
    names.retain(|name| !name.is_empty());
    if names.len() > room { Err(too_many()) } else { Ok(names) }
}

/// The first number, the last, and the width to which they are padded: that of the first.
fn parse_range(range: &str) -> Option<(usize, usize, usize)> {
    let (first, last) = range.split_once(['-', '–']).unwrap_or((range, range));
    let number = |digits: &str| {
        let is_plain = digits.len() <= MOST_DIGITS && digits.bytes().all(|it| it.is_ascii_digit());
        digits.parse::<usize>().ok().filter(|_| is_plain)
    };
    let (first, last) = (first.trim(), last.trim());
    Some((number(first)?, number(last)?, first.len())).filter(|(first, last, _)| first <= last)
}

impl FromStr for HostList {
    type Err = HostListSyntaxError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::read(text.as_bytes())
    }
}

impl<T: Into<String>> FromIterator<T> for HostList {
    fn from_iter<I: IntoIterator<Item = T>>(names: I) -> Self {
        let mut seen = HashSet::new();
        let names = names.into_iter().map(Into::into);
        Self { names: names.filter(|name: &String| seen.insert(name.clone())).collect() }
    }
}

impl fmt::Display for HostList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Slurm pads a range to the width of its first number, so `9-10` is a run and `9-010` not.
        let follows = |one: &&str, next: &&str| {
            one.parse().is_ok_and(|number: u32| format!("{:01$}", number + 1, one.len()) == *next)
        };
        let run = |run: &[&str]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run.concat(),
        };
        let names: Vec<_> = self.names.iter().map(|name| split_number(name)).collect();
        let families = names.chunk_by(|a, b| a.0 == b.0 && !a.1.is_empty() && !b.1.is_empty());
        for (index, family) in families.enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "," }, family[0].0)?;
            match &*Vec::from_iter(family.iter().map(|name| name.1)) {
                [only] => f.write_str(only)?,
                numbers => {
                    write!(f, "[{}]", Vec::from_iter(numbers.chunk_by(follows).map(run)).join(","))?
                }
            }
        }
        Ok(())
    }
}

fn split_number(name: &str) -> (&str, &str) {
    let stem = name.trim_end_matches(|last: char| last.is_ascii_digit());
    let is_plain = name.len() - stem.len() <= MOST_DIGITS && !name.contains(' ');
    name.split_at(if is_plain { stem.len() } else { name.len() })
}

impl<'a> Cluster<'a> {
    /// The ports of the servers in `list`. One adapter's description or GUID stands for it alone.
    pub fn find_hosts(&self, list: &HostList) -> FoundHosts<'a> {
        let mut found = FoundHosts::default();
        let mut seen = HashSet::new();
        for name in list.names() {
            let (host, device) = name.split_once(' ').unzip();
            let ports: Vec<_> = match self.server_named(host.unwrap_or(name)) {
                Some(server) => {
                    let is_meant =
                        |it: &Port<'_>| device.is_none() || it.node().device_name() == device;
                    server.ports().filter(is_meant).collect()
                }
                None => {
                    let adapter = self.fabric().find_node(name).ok().filter(|it| !it.is_switch());
                    adapter.iter().flat_map(|it| it.links().map(|(port, _)| port)).collect()
                }
            };
            found.absent.extend(ports.is_empty().then(|| name.clone()));
            found.ports.extend(ports.into_iter().filter(|port| seen.insert(port.id())));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> String {
        HostList::from_str(text).unwrap().names().join("|")
    }

    #[test]
    fn runs_of_one_width_become_ranges_and_back() {
        let names = "gpu gpu7 n8 n9 n10 n011 n012 n014 x12345678901 x12345678902";
        let list = HostList::from_iter(names.split(' '));
        assert_eq!(list.to_string(), "gpu,gpu7,n[8-10,011-012,014],x12345678901,x12345678902");
        assert_eq!(list.to_string().parse(), Ok(list));
    }

    #[test]
    fn host_files_are_read_as_people_keep_them() {
        assert_eq!(
            names("# job 7\r\na slots=8\r\nb:8\r\n\r\n\"a\";c[1, 3]x # spare"),
            "a|b|c1x|c3x"
        );
        assert_eq!(names("NodeList=n[1-2] mlx5_0 NumNodes=2\nm"), "n1 mlx5_0|n2 mlx5_0|m");
    }

    #[test]
    fn bad_ranges_and_huge_ones_are_refused_with_their_line() {
        for text in ["n[3-1]", "n[1-", "n1]", "n[]", "n[a]", "n[[1]]", "n$"] {
            let error = HostList::from_str(&format!("a\n{text}")).unwrap_err();
            assert!(error.line == 2 && error.reason.contains(text), "{error}");
        }
        for text in ["n[0-999999999]", "n[0-999]-[0-999]"] {
            assert!(HostList::from_str(text).unwrap_err().reason.contains("at most 500000"));
        }
    }
}
