//! A table, for Prometheus. Every sample is labelled with both ends of its port's cable.

use std::collections::BTreeMap;

use ibfab_scan::counters::{BYTES_PER_WORD, Reading};
use ibfab_wire::Escaped;
use ibfab_wire::perf::Counter;

use super::{END_NAMES, End, Row, Table};
use crate::metrics::{Labels, Metric, Page, Set};

const TRAFFIC: [(Counter, &str, &str); 7] = [
    (Counter::XmitData, "ibfab_port_xmit_bytes_total", "Bytes sent, headers included."),
    (Counter::RcvData, "ibfab_port_rcv_bytes_total", "Bytes received, headers included."),
    (Counter::XmitPackets, "ibfab_port_xmit_packets_total", "Packets sent."),
    (Counter::RcvPackets, "ibfab_port_rcv_packets_total", "Packets received."),
    (
        Counter::MulticastXmitPackets,
        "ibfab_port_xmit_multicast_packets_total",
        "Multicast packets sent.",
    ),
    (
        Counter::MulticastRcvPackets,
        "ibfab_port_rcv_multicast_packets_total",
        "Multicast packets received.",
    ),
    (Counter::XmitWait, "ibfab_port_xmit_wait_ticks_total", "Ticks with data that had to wait."),
];

/// A row with its labels.
struct Labelled<'a> {
    row: &'a Row,
    labels: Labels,
}

impl<'a> Labelled<'a> {
    fn new(row: &'a Row) -> Self {
        let values = |end: &End| {
            [Escaped(&end.description).to_string(), end.node_guid.to_string(), end.port.to_string()]
        };
        let peer = row.peer.as_ref().map(values).unwrap_or_default();
        let both = [values(&row.port), peer];
        let values = both.as_flattened().iter().map(String::as_str);
        Self { row, labels: Labels::new(END_NAMES.into_iter().zip(values)) }
    }

    fn reading(&self) -> Option<&Reading> {
        self.row.outcome.as_ref().ok()
    }

    fn add(&self, metric: &mut Metric<'_>, counter: Option<&Labels>, value: impl Into<u128>) {
        metric.sample_sharing(&self.labels, counter, value.into());
    }
}

fn counter_label(name: &str) -> Labels {
    Labels::new([("counter", name)])
}

impl Table {
    /// The table as metrics. A port that was not read has only `ibfab_port_read`, and its rate.
    pub fn to_metrics(&self) -> Page {
        self.to_metric_set(Set::Full)
    }

    /// As [`to_metrics`](Self::to_metrics), or the lean set. That has the same names and labels,
    /// but no traffic, and only what departs from health: ports that were not read, error counters
    /// that are not zero, counters that have stopped, and links slower than most.
    pub fn to_metric_set(&self, set: Set) -> Page {
        let is_full = set == Set::Full;
        let mut page = Page::new();
        let usual_mbps = self.add_totals(&mut page);
        let is_slow = |row: &Row| row.rate.is_some_and(|rate| rate.data_mbps() < usual_mbps);
        let has_trouble = |row: &Row| match &row.outcome {
            Ok(it) => {
                is_slow(row)
                    || it.iter().any(|(counter, value)| {
                        counter.is_error() && value > 0 || it.is_saturated(counter)
                    })
            }
            Err(_) => true,
        };
        let rows = self.rows.iter().filter(|row| is_full || has_trouble(row));
        let ports: Vec<_> = rows.map(Labelled::new).collect();
        let read = || ports.iter().filter_map(|port| Some((port, port.reading()?)));

        let mut metric = page.gauge("ibfab_port_read", "1 if the port's counters were read.");
        for port in ports.iter().filter(|port| is_full || port.reading().is_none()) {
            port.add(&mut metric, None, u8::from(port.reading().is_some()));
        }

        let mut metric = page.gauge("ibfab_port_link_bytes_per_second", "The link's data rate.");
        let rated = ports.iter().filter(|port| is_full || is_slow(port.row));
        for (port, rate) in rated.filter_map(|port| Some((port, port.row.rate?))) {
            port.add(&mut metric, None, bytes_per_second(rate.data_mbps()));
        }

        for (counter, name, help) in TRAFFIC.into_iter().filter(|_| is_full) {
            let is_data = matches!(counter, Counter::XmitData | Counter::RcvData);
            let unit = u128::from(if is_data { BYTES_PER_WORD } else { 1 });
            let mut metric = page.counter(name, help);
            for (port, value) in read().filter_map(|(port, it)| Some((port, it.get(counter)?))) {
                port.add(&mut metric, None, u128::from(value) * unit);
            }
        }

        let counter_labels: BTreeMap<_, _> =
            Counter::ALL.iter().map(|&it| (it, counter_label(it.name()))).collect();
        let mut metric = page.counter("ibfab_port_errors_total", "Errors, by their counter.");
        for (port, reading) in read() {
            let errors = reading
                .iter()
                .filter(|&(counter, value)| counter.is_error() && (is_full || value > 0));
            errors.for_each(|(counter, value)| {
                port.add(&mut metric, counter_labels.get(&counter), value)
            });
        }

        let mut metric = page.gauge("ibfab_port_saturated", "1 for each counter that has stopped.");
        for (port, reading) in read() {
            let stopped = reading.iter().filter(|&(counter, _)| reading.is_saturated(counter));
            stopped
                .for_each(|(counter, _)| port.add(&mut metric, counter_labels.get(&counter), 1_u8));
        }

        // Some drivers list gauges among them, such as the number of open queue pairs.
        let mut metric = page.gauge("ibfab_port_driver", "A local driver's own counters.");
        for port in ports.iter().filter(|_| is_full) {
            port.row.driver.iter().for_each(|(name, value)| {
                port.add(&mut metric, Some(&counter_label(name)), *value)
            });
        }
        page
    }

    /// Returns the data rate that most ports have.
    fn add_totals(&self, page: &mut Page) -> u32 {
        let read = self.rows.iter().filter(|row| row.outcome.is_ok()).count();
        page.gauge("ibfab_ports", "Ports whose counters were asked for.")
            .sample(&[("outcome", "read")], read)
            .sample(&[("outcome", "unread")], self.rows.len() - read);
        let mut ports_by_mbps = BTreeMap::<_, usize>::new();
        for rate in self.rows.iter().filter_map(|row| row.rate) {
            *ports_by_mbps.entry(rate.data_mbps()).or_default() += 1;
        }
        let usual = ports_by_mbps.into_iter().max_by_key(|&(_, ports)| ports).map(|(mbps, _)| mbps);
        let mut metric = page.gauge("ibfab_usual_link_bytes_per_second", "Most links' data rate.");
        if let Some(mbps) = usual {
            metric.sample(&[], bytes_per_second(mbps));
        }
        usual.unwrap_or(0)
    }
}

fn bytes_per_second(mbps: u32) -> u64 {
    u64::from(mbps) * 1_000_000 / 8
}
