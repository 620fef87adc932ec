//! One counter's rate over time, for a plot.

use std::collections::BTreeMap;
use std::sync::Arc;

use ibfab_mad::Instant;
use ibfab_scan::counters::{BYTES_PER_WORD, Reading, Rise};
use ibfab_wire::perf::Counter;
use ibfab_wire::{Escaped, Guid, PortNum};

use super::{End, Table};
use crate::plot::{Axis, LineChart};

/// The most points of a line. At this limit, neighbouring points are merged, so that memory stays
/// bounded.
const MAX_POINTS: usize = 256;

/// How much a counter rose, in how long, up to when.
#[derive(Clone, Copy, Debug)]
struct Span {
    end: Instant,
    seconds: f64,
    rise: f64,
}

impl Span {
    fn then(self, next: Self) -> Self {
        Self { end: next.end, seconds: self.seconds + next.seconds, rise: self.rise + next.rise }
    }
}

#[derive(Clone, Debug)]
struct Series {
    last: Reading,
    spans: Vec<Span>,
    /// How many intervals make a span, and how many more the last span takes.
    stride: usize,
    room: usize,
}

impl Series {
    fn push(&mut self, span: Span) {
        match self.spans.last_mut().filter(|_| self.room > 0) {
            Some(last) => (*last, self.room) = (last.then(span), self.room - 1),
            None => {
                if self.spans.len() == MAX_POINTS {
                    self.spans = self.spans.chunks(2).map(|pair| pair[0].then(pair[1])).collect();
                    self.stride *= 2;
                }
                self.spans.push(span);
                self.room = self.stride - 1;
            }
        }
    }

    fn total(&self) -> f64 {
        self.spans.iter().map(|span| span.rise).sum()
    }
}

/// The rate of one counter at each port, over any length of time.
#[derive(Clone, Debug)]
pub struct History {
    counter: Counter,
    start: Option<Instant>,
    ports: BTreeMap<(Guid, PortNum, Arc<str>), Series>,
}

impl History {
    /// A history of `counter`, with nothing in it yet.
    pub fn new(counter: Counter) -> Self {
        Self { counter, start: None, ports: BTreeMap::new() }
    }

    /// Adds every port that was read.
    pub fn add_table(&mut self, table: &Table) {
        for row in table.rows() {
            row.outcome.iter().for_each(|reading| self.add(&row.port, reading));
        }
    }

    /// Adds a port's next reading. Time that a reset or saturation hides is left out.
    pub fn add(&mut self, port: &End, reading: &Reading) {
        self.start = Some(self.start.map_or(reading.at(), |start| start.min(reading.at())));
        let new = || Series { last: reading.clone(), spans: Vec::new(), stride: 1, room: 0 };
        let series = self
            .ports
            .entry((port.node_guid, port.port, port.description.clone()))
            .or_insert_with(new);
        let growth = reading.since(&series.last);
        let seconds = growth.elapsed().as_secs_f64();
        if let Some(Rise::Exact(rise)) = growth.get(self.counter).filter(|_| seconds > 0.0) {
            series.push(Span { end: reading.at(), seconds, rise: rise as f64 });
        }
        series.last = reading.clone();
    }

    /// The `count` ports where the counter rose most, as SVG. `None` if no port has a rate yet.
    pub fn to_svg(&self, count: usize) -> Option<String> {
        let mut ports: Vec<_> = self.ports.iter().filter(|(_, it)| !it.spans.is_empty()).collect();
        ports.sort_by(|(_, one), (_, other)| other.total().total_cmp(&one.total()));
        let start = self.start.filter(|_| !ports.is_empty())?;
        ports.truncate(count);

        let (unit, factor) = match self.counter {
            Counter::XmitData | Counter::RcvData => ("Gb/s", (8 * BYTES_PER_WORD) as f64 / 1e9),
            _ => ("per second", 1.0),
        };
        let title =
            format!("{}: the highest {} of {} ports", self.counter, ports.len(), self.ports.len());
        let (time, rate) =
            (Axis::new("seconds").with_room_for(0.0), Axis::new(unit).with_room_for(0.0));
        let mut chart = LineChart::new(title, time, rate);
        for ((guid, port, node), series) in ports {
            let is_shared = self.ports.keys().any(|(other, _, name)| name == node && other != guid);
            let name = match is_shared || node.is_empty() {
                true => format!("{guid}[{port}]"),
                false => format!("{}[{port}]", Escaped(node)),
            };
            let point = |it: &Span| ((it.end - start).as_secs_f64(), factor * it.rise / it.seconds);
            chart = chart.with_line(name, series.spans.iter().map(point));
        }
        Some(chart.to_svg())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_long_history_keeps_few_points_and_the_true_rate_across_a_reset() {
        let port = End::new(Guid::new(1), "leaf", PortNum::new(1));
        let mut history = History::new(Counter::XmitData);
        for second in 0..=10_000 {
            let mut reading = Reading::new(Instant::ZERO + Duration::from_secs(second));
            history.add(&port, reading.set_extended(Counter::XmitData, 7 * (second % 6_000)));
        }
        let series = history.ports.values().next().unwrap();
        assert!((MAX_POINTS / 2..=MAX_POINTS).contains(&series.spans.len()));
        assert!(series.spans.iter().all(|span| span.rise / span.seconds == 7.0));
        assert_eq!(series.total(), 7.0 * 9_999.0);
    }
}
