//! Graphviz's DOT language. Of the attributes, only a node's `hosts` has a meaning.

use std::collections::HashSet;

use super::{Graph, host_count};
use crate::read::ReadError;

const DEEPEST_SUBGRAPH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token<'a> {
    /// A name or a number without quotes, which may be a keyword.
    Word(&'a str),
    Quoted(&'a str),
    Edge,
    Mark(char),
    End,
}

#[derive(Clone)]
struct Lexer<'a> {
    rest: &'a str,
    line: usize,
}

pub(in crate::read) fn recognises(text: &str) -> bool {
    Lexer { rest: text, line: 1 }.header().is_some()
}

pub(in crate::read) fn read(text: &str) -> Result<Graph, ReadError> {
    let mut lexer = Lexer { rest: text, line: 1 };
    let header = lexer.header().unwrap_or_default();
    let mut parser = Parser { lexer, graph: Graph::default() };
    parser.statements(0, None)?;
    parser.lexer.expect(Token::End, "expected the end of the file, which may hold one graph")?;
    let mut graph = parser.graph;
    if header.is_strict {
        let mut seen = HashSet::new();
        graph.edges.retain(|&(_, [from, to])| seen.insert([from.min(to), from.max(to)]));
    } else if header.is_directed {
        graph.join_directions();
    }
    Ok(graph)
}

#[derive(Default)]
struct Header {
    is_strict: bool,
    is_directed: bool,
}

impl<'a> Lexer<'a> {
    fn header(&mut self) -> Option<Header> {
        let (is_strict, is_directed) = (self.keyword("strict"), self.keyword("digraph"));
        (is_directed || self.keyword("graph")).then_some(())?;
        self.name();
        self.take(Token::Mark('{')).then_some(Header { is_strict, is_directed })
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        (self.rest, self.line) = (rest, self.line + taken.matches('\n').count());
        taken
    }

    fn skip_blanks(&mut self) {
        loop {
            self.advance(self.rest.len() - self.rest.trim_start().len());
            let end = match self.rest.as_bytes() {
                [b'/', b'*', ..] => self.rest.find("*/").map(|at| at + 2),
                [b'/', b'/', ..] | [b'#', ..] => self.rest.find(['\n', '\r']),
                _ => return,
            };
            self.advance(end.unwrap_or(self.rest.len()));
        }
    }

    fn next(&mut self) -> Token<'a> {
        self.skip_blanks();
        let Some(first) = self.rest.chars().next() else { return Token::End };
        // In DOT, characters outside ASCII count as letters.
        let is_letter = |it: char| {
            it.is_ascii_alphanumeric()
                || matches!(it, '_' | '.')
                || !(it.is_ascii() || it.is_whitespace())
        };
        if self.rest.starts_with("--") || self.rest.starts_with("->") {
            self.advance(2);
            Token::Edge
        } else if matches!(first, '"' | '<') {
            self.quoted(first)
        } else if is_letter(first) || first == '-' {
            let end = self.rest.char_indices().skip(1).find(|&(_, it)| !is_letter(it));
            Token::Word(self.advance(end.map_or(self.rest.len(), |(at, _)| at)))
        } else {
            self.advance(first.len_utf8());
            Token::Mark(first)
        }
    }

    /// A string in quotes, or one in angle brackets, which nest.
    fn quoted(&mut self, opener: char) -> Token<'a> {
        let (mut depth, mut is_escaped) = (1, false);
        let end = self.rest.bytes().skip(1).position(|byte| {
            match (opener, byte) {
                ('"', b'"') if !is_escaped => depth = 0,
                ('<', b'<') => depth += 1,
                ('<', b'>') => depth -= 1,
                _ => {}
            }
            is_escaped = byte == b'\\' && !is_escaped;
            depth == 0
        });
        let Some(length) = end else {
            self.rest = "";
            return Token::End;
        };
        Token::Quoted(&self.advance(length + 2)[1..=length])
    }

    fn next_if<T>(&mut self, accept: impl FnOnce(Token<'a>) -> Option<T>) -> Option<T> {
        self.skip_blanks();
        let mut ahead = self.clone();
        accept(ahead.next()).inspect(|_| *self = ahead)
    }

    fn take(&mut self, wanted: Token<'_>) -> bool {
        self.next_if(|token| (token == wanted).then_some(())).is_some()
    }

    fn keyword(&mut self, wanted: &str) -> bool {
        let is_it = |token| matches!(token, Token::Word(word) if word.eq_ignore_ascii_case(wanted));
        self.next_if(|token| is_it(token).then_some(())).is_some()
    }

    fn name(&mut self) -> Option<&'a str> {
        self.next_if(|token| match token {
            Token::Word(name) | Token::Quoted(name) => Some(name),
            _ => None,
        })
    }

    fn expect(&mut self, wanted: Token<'_>, reason: &'static str) -> Result<(), ReadError> {
        if self.take(wanted) { Ok(()) } else { Err(ReadError::Refused { line: self.line, reason }) }
    }

    fn expect_name(&mut self) -> Result<&'a str, ReadError> {
        let name = self.name();
        let reason = match self.rest {
            "" => "the graph is cut short: it has no closing brace",
            _ => "expected a name; put one that has spaces or signs in double quotes",
        };
        name.ok_or(ReadError::Refused { line: self.line, reason })
    }
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    graph: Graph,
}

impl Parser<'_> {
    /// Reads up to a closing brace, and returns the vertices that it met. `hosts` is the default
    /// for new ones.
    fn statements(
        &mut self,
        depth: usize,
        mut hosts: Option<usize>,
    ) -> Result<Vec<usize>, ReadError> {
        if depth > DEEPEST_SUBGRAPH {
            return Err(ReadError::TooLarge { limit: DEEPEST_SUBGRAPH, unit: "nested subgraphs" });
        }
        let mut met = Vec::new();
        while !self.lexer.take(Token::Mark('}')) {
            let mut ahead = self.lexer.clone();
            if self.lexer.take(Token::Mark(';')) || self.lexer.take(Token::Mark(',')) {
                continue;
            } else if self.lexer.keyword("node") {
                hosts = self.attributes()?.or(hosts);
            } else if self.lexer.keyword("edge") || self.lexer.keyword("graph") {
                self.attributes()?;
            } else if ahead.name().is_some() && ahead.take(Token::Mark('=')) {
                self.lexer = ahead;
                self.lexer.expect_name()?;
            } else {
                self.nodes_or_edges(depth, hosts, &mut met)?;
            }
        }
        met.sort_unstable();
        met.dedup();
        Ok(met)
    }

    fn nodes_or_edges(
        &mut self,
        depth: usize,
        hosts: Option<usize>,
        met: &mut Vec<usize>,
    ) -> Result<(), ReadError> {
        let (mut from, mut has_edges) = (self.operand(depth, hosts)?, false);
        met.extend(&from);
        while self.lexer.take(Token::Edge) {
            let to = self.operand(depth, hosts)?;
            for ends in from.iter().flat_map(|&from| to.iter().map(move |&to| [from, to])) {
                self.graph.add_edge(ends, self.lexer.line)?;
            }
            met.extend(&to);
            (from, has_edges) = (to, true);
        }
        if let Some(count) = self.attributes()?.filter(|_| !has_edges) {
            from.iter().for_each(|&vertex| self.graph.vertices[vertex].hosts = Some(count));
        }
        Ok(())
    }

    /// A subgraph, or nodes with commas between them. Ports and compass points are passed over.
    fn operand(&mut self, depth: usize, hosts: Option<usize>) -> Result<Vec<usize>, ReadError> {
        if self.lexer.keyword("subgraph") {
            self.lexer.name();
            self.lexer.expect(Token::Mark('{'), "expected the opening brace of a subgraph")?;
            return self.statements(depth + 1, hosts);
        } else if self.lexer.take(Token::Mark('{')) {
            return self.statements(depth + 1, hosts);
        }
        let mut vertices = Vec::new();
        while vertices.is_empty() || self.lexer.take(Token::Mark(',')) {
            let (name, known) = (self.lexer.expect_name()?, self.graph.vertices.len());
            let vertex = self.graph.vertex(&name.replace("\\\"", "\""), self.lexer.line)?;
            if vertex == known {
                self.graph.vertices[vertex].hosts = hosts;
            }
            vertices.push(vertex);
            while self.lexer.take(Token::Mark(':')) {
                self.lexer.expect_name()?;
            }
        }
        Ok(vertices)
    }

    /// Reads any lists of attributes, and returns the value of `hosts`.
    fn attributes(&mut self) -> Result<Option<usize>, ReadError> {
        let mut hosts = None;
        while self.lexer.take(Token::Mark('[')) {
            while !self.lexer.take(Token::Mark(']')) {
                let name = self.lexer.expect_name()?;
                self.lexer.expect(Token::Mark('='), "expected = and the value of an attribute")?;
                let value = self.lexer.expect_name()?;
                if name.eq_ignore_ascii_case("hosts") {
                    hosts = Some(host_count(value, self.lexer.line)?);
                }
                while self.lexer.take(Token::Mark(',')) || self.lexer.take(Token::Mark(';')) {}
            }
        }
        Ok(hosts)
    }
}
