//! Samples as a program gives them, for `prometheus-client` to encode.

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{
    DescriptorEncoder, EncodeLabelSet, LabelSetEncoder, MetricEncoder, NoLabelSet, prometheus_text,
};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

/// Metrics in Prometheus's text format, which is how it displays.
///
/// The names of metrics and labels are written as they are given, so keep them to `[a-z0-9_]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// Shared, since a registry must own what it encodes.
    families: Arc<Vec<MetricFamily>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct MetricFamily {
    name: String,
    help: String,
    is_counter: bool,
    samples: Vec<Sample>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Sample {
    labels: Labels,
    more_labels: Option<Labels>,
    value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Value {
    /// It is written exactly, which a float would not be.
    Whole(u64),
    Other(Box<str>),
}

/// The names and values of some labels. Clones share them, so that the dozens of samples of one
/// port need only one copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Labels(Arc<[(String, String)]>);

impl Labels {
    /// A control character in a value is replaced, unless it is a line's end, which is escaped.
    pub(crate) fn new<'a>(labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let printable =
            |text: &str| text.replace(|it: char| it.is_control() && it != '\n', "\u{fffd}");
        Self(labels.into_iter().map(|(name, value)| (printable(name), printable(value))).collect())
    }
}

impl Page {
    /// A page with no metrics.
    pub fn new() -> Self {
        Self::default()
    }

    /// Begins a metric that goes up and down.
    pub fn gauge<'a>(&'a mut self, name: &'a str, help: &str) -> Metric<'a> {
        self.begin(name, help, false)
    }

    /// Begins a metric that only goes up. Its name should end in `_total`, or it is untyped.
    pub fn counter<'a>(&'a mut self, name: &'a str, help: &str) -> Metric<'a> {
        self.begin(name, help, true)
    }

    fn begin(&mut self, name: &str, help: &str, is_counter: bool) -> Metric<'_> {
        let family =
            MetricFamily { name: name.into(), help: help.into(), is_counter, samples: Vec::new() };
        Metric { samples: &mut Arc::make_mut(&mut self.families).push_mut(family).samples }
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(Families(Arc::clone(&self.families))));
        prometheus_text::encode(f, &registry)
    }
}

/// One metric of a [`Page`], to add samples to.
#[derive(Debug)]
pub struct Metric<'a> {
    samples: &'a mut Vec<Sample>,
}

impl Metric<'_> {
    /// Adds a finite number. The values of its labels may be any text.
    pub fn sample(&mut self, labels: &[(&str, &str)], value: impl fmt::Display) -> &mut Self {
        let text = value.to_string();
        let value = text.parse().map_or_else(|_| Value::Other(text.into()), Value::Whole);
        self.samples.push(Sample {
            labels: Labels::new(labels.iter().copied()),
            more_labels: None,
            value,
        });
        self
    }

    /// Adds a whole number whose labels it shares with other samples.
    #[cfg(feature = "counters")]
    pub(crate) fn sample_sharing(
        &mut self,
        labels: &Labels,
        more_labels: Option<&Labels>,
        value: u128,
    ) {
        let value =
            value.try_into().map_or_else(|_| Value::Other(value.to_string().into()), Value::Whole);
        self.samples.push(Sample {
            labels: labels.clone(),
            more_labels: more_labels.cloned(),
            value,
        });
    }
}

impl EncodeLabelSet for Sample {
    fn encode(&self, encoder: &mut LabelSetEncoder<'_>) -> fmt::Result {
        [&self.labels]
            .into_iter()
            .chain(&self.more_labels)
            .try_for_each(|it| (&*it.0).encode(encoder))
    }
}

#[derive(Debug)]
struct Families(Arc<Vec<MetricFamily>>);

impl Collector for Families {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for MetricFamily { name, help, is_counter, samples } in &*self.0 {
            // The encoder ends a counter's name itself.
            let (name, kind) = match (is_counter, name.strip_suffix("_total")) {
                (true, Some(stem)) => (stem, MetricType::Counter),
                (true, None) => (name.as_str(), MetricType::Unknown),
                (false, _) => (name.as_str(), MetricType::Gauge),
            };
            let mut metric = encoder.encode_descriptor(name, help, None, kind)?;
            for sample in samples {
                encode_value(&mut metric.encode_family(sample)?, kind, &sample.value)?;
            }
        }
        Ok(())
    }
}

fn encode_value(encoder: &mut MetricEncoder<'_>, kind: MetricType, value: &Value) -> fmt::Result {
    let fraction = |text: &str| text.parse().unwrap_or(f64::NAN);
    match (kind, value) {
        (MetricType::Counter, Value::Whole(whole)) => {
            encoder.encode_counter::<NoLabelSet, _, f64>(whole, None)
        }
        (MetricType::Counter, Value::Other(text)) => {
            encoder.encode_counter::<NoLabelSet, _, f64>(&fraction(text), None)
        }
        (_, Value::Whole(whole)) => encoder.encode_gauge(whole),
        (_, Value::Other(text)) => match text.parse::<i64>() {
            Ok(negative) => encoder.encode_gauge(&negative),
            Err(_) => encoder.encode_gauge(&fraction(text)),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_description_stays_inside_its_label() {
        let mut page = Page::new();
        page.gauge("up", "Up.")
            .sample(&[("node", "a\"} 0\nb\\\x1b\x1e\x1f"), ("port", "")], 0.5)
            .sample(&[], 1);
        let samples = "up{node=\"a\\\"} 0\\nb\\\\\u{fffd}\u{fffd}\u{fffd}\",port=\"\"} 0.5\nup 1\n";
        assert_eq!(page.to_string(), format!("# HELP up Up.\n# TYPE up gauge\n{samples}"));
    }

    #[test]
    fn names_and_whole_numbers_stay_as_they_were_given() {
        let mut page = Page::new();
        page.counter("bytes_total", "Bytes.").sample(&[], u64::MAX);
        page.counter("packets", "Packets.").sample(&[], 7);
        let text = page.to_string();
        assert!(text.contains("# TYPE bytes_total counter\nbytes_total 18446744073709551615\n"));
        assert!(text.ends_with("\npackets 7\n"), "{text}");
        page.gauge("level", "Level.").sample(&[], -3).sample(&[], u64::MAX);
        assert!(page.to_string().ends_with("\nlevel -3\nlevel 18446744073709551615\n"));
    }
}
