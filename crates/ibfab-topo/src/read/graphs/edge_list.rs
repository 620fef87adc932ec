//! Edge lists: the names of two switches on each line.

use std::collections::HashSet;

use ibfab_text::numbered_lines;

use super::{Graph, host_count};
use crate::read::{ReadError, Warning, WarningKind};

/// So many lines decide whether a file is an edge list.
const LINES_TO_RECOGNISE: usize = 1000;

/// A table's heading may have so many lines of titles above it.
const LINES_ABOVE_HEADING: usize = 10;

/// The columns of a table of edges, as spreadsheets and graph tools name them.
const HEADINGS: [[&str; 2]; 3] = [["source", "target"], ["from", "to"], ["src", "dst"]];

struct Edge<'a> {
    ends: [&'a str; 2],
    has_data: bool,
}

/// The row that names a table's columns.
#[derive(Clone, Copy)]
struct Heading {
    line: usize,
    /// `None` if blanks part the cells.
    separator: Option<char>,
    ends: [usize; 2],
    weight: Option<usize>,
}

impl Heading {
    fn find(text: &str) -> Option<Self> {
        let lines = numbered_lines(text).filter(|(_, text)| comment(text).is_none());
        lines.take(LINES_ABOVE_HEADING).enumerate().find_map(|(place, (line, text))| {
            let separator = [',', ';', '\t'].into_iter().find(|&it| text.contains(it));
            let column =
                |name: &str| cells(text, separator).position(|it| it.eq_ignore_ascii_case(name));
            let ends = HEADINGS.iter().find_map(|[from, to]| Some([column(from)?, column(to)?]))?;
            // Further down a plain list, these are only the names of two switches.
            (place == 0 || separator.is_some()).then(|| Self {
                line,
                separator,
                ends,
                weight: column("weight"),
            })
        })
    }

    fn edge(self, line: &str) -> Option<Edge<'_>> {
        let cell = |column| cells(line, self.separator).nth(column).filter(|it| !it.is_empty());
        let ends = [cell(self.ends[0])?, cell(self.ends[1])?];
        Some(Edge { ends, has_data: self.weight.and_then(cell).is_some() })
    }
}

fn cells(line: &str, separator: Option<char>) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let parts = line.split(move |it: char| {
        is_quoted ^= it == '"';
        !is_quoted && separator.map_or(it.is_whitespace(), |separator| it == separator)
    });
    parts
        .map(|it| it.trim().trim_matches('"'))
        .filter(move |it| separator.is_some() || !it.is_empty())
}

/// An empty row of a spreadsheet, a rule, or the fence of a block of code.
fn is_blank(line: &str) -> bool {
    line.starts_with("```") || line.chars().all(|it| ",;-=\t ".contains(it))
}

/// Any two words might be an edge, so most lines must be, and some name must recur or be a number.
pub(in crate::read) fn recognises(text: &str) -> bool {
    let heading = Heading::find(text);
    let lines = numbered_lines(text).filter(|(_, line)| comment(line).is_none() && !is_blank(line));
    let lines = lines.filter(|&(line, _)| heading.is_none_or(|it| line > it.line));
    let lines: Vec<_> = lines.take(LINES_TO_RECOGNISE).map(|(_, it)| edge(it, heading)).collect();
    let edges = || lines.iter().flatten();
    let mut seen = HashSet::new();
    let has_recurrence = edges().flat_map(|edge| edge.ends).any(|name| !seen.insert(name));
    let has_numbers = edges().any(|edge| edge.ends.iter().all(|it| it.parse::<u64>().is_ok()));
    2 * edges().count() > lines.len() && (has_recurrence || has_numbers || heading.is_some())
}

pub(in crate::read) fn read(text: &str) -> Result<Graph, ReadError> {
    let (mut graph, mut first_with_data, mut host_counts) = (Graph::default(), None, Vec::new());
    let heading = Heading::find(text);
    for (line, text) in numbered_lines(text) {
        if let Some(comment) = comment(text) {
            match hosts_note(comment) {
                Some(("", count)) => graph.usual_hosts = Some(host_count(count, line)?),
                Some((name, count)) => host_counts.push((line, name, host_count(count, line)?)),
                None => {}
            }
            continue;
        }
        if is_blank(text) || heading.is_some_and(|heading| line <= heading.line) {
            continue;
        }
        let reason = "expected the names of two switches; begin any other line with #";
        let Edge { ends, has_data } =
            edge(text, heading).ok_or(ReadError::Refused { line, reason })?;
        first_with_data = first_with_data.or(has_data.then_some(line));
        let ends = [graph.vertex(ends[0], line)?, graph.vertex(ends[1], line)?];
        graph.add_edge(ends, line)?;
    }
    for (line, name, count) in host_counts {
        let reason = "no edge names the switch whose hosts are given here";
        let vertex = *graph.by_name.get(name).ok_or(ReadError::Refused { line, reason })?;
        graph.vertices[vertex].hosts = Some(count);
    }
    let message = "weights are not used: each edge is one cable, and all have one rate";
    graph
        .warnings
        .extend(first_with_data.map(|at| Warning::new(at, WarningKind::Skipped, message)));
    graph.join_directions();
    Ok(graph)
}

fn comment(line: &str) -> Option<&str> {
    line.strip_prefix(['#', '%']).map(str::trim)
}

/// The name, which may be empty, and the number in `hosts NAME: NUMBER`.
fn hosts_note(comment: &str) -> Option<(&str, &str)> {
    let (subject, count) = comment.rsplit_once([':', '='])?;
    let mut words = subject.split_whitespace();
    let is_note = words.next()?.eq_ignore_ascii_case("hosts") && words.clone().count() <= 1;
    is_note.then(|| (words.next().unwrap_or_default(), count))
}

/// After the names may come a weight, or the attributes that NetworkX writes in braces.
fn edge(line: &str, heading: Option<Heading>) -> Option<Edge<'_>> {
    if let Some(heading) = heading.filter(|heading| heading.separator.is_some()) {
        return heading.edge(line);
    }
    let line = line.split('#').next()?;
    let (line, attributes) = line.split_once('{').unwrap_or((line, "}"));
    // Between commas, a name may have blanks in it.
    let line = line.trim_end_matches([' ', '\t', ',', ';']);
    let separator = [',', ';'].into_iter().find(|&it| line.contains(it));
    let mut words = cells(line, separator).filter(|word| !matches!(*word, "" | "--" | "->"));
    let (ends, weight) = ([words.next()?, words.next()?], words.next());
    let is_weight = |word: &str| word.parse::<f64>().is_ok() || word.eq_ignore_ascii_case("weight");
    let has_data = weight.is_some() || attributes.trim() != "}";
    (weight.is_none_or(is_weight) && words.next().is_none()).then_some(Edge { ends, has_data })
}
