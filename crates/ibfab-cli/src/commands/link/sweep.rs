//! `--sweep`: a parameter, and the values that it takes in turn.

use std::str::FromStr;

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueEnum;
use ibfab::flow::{Size, Time};

use super::options::{self, LinkOptions};

const DEFAULT_STEPS: u16 = 12;
const MAX_STEPS: u16 = 200;

/// Each is named as its option is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Parameter {
    Width,
    Speed,
    Encoding,
    Length,
    Mtu,
    Buffer,
    CreditDelay,
    Ber,
    Fec,
    FecDelay,
    LinkRetry,
    Timeout,
}

impl Parameter {
    pub(super) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub(super) fn set(self, options: &mut LinkOptions, text: &str) -> anyhow::Result<()> {
        match self {
            Self::Width => options.width = Some(text.parse()?),
            Self::Speed => options.speed = Some(text.parse()?),
            Self::Encoding => options.encoding = Some(text.parse()?),
            Self::Length => {
                options.length = Some(options::metres(text).map_err(anyhow::Error::msg)?)
            }
            Self::Mtu => options.mtu = Some(options::mtu(text).map_err(anyhow::Error::msg)?),
            Self::Buffer => options.buffer = Some(text.parse()?),
            Self::CreditDelay => options.credit_delay = Some(text.parse()?),
            Self::Ber => options.ber = text.parse()?,
            Self::Fec => options.fec = text.parse()?,
            Self::FecDelay => options.fec_delay = Some(text.parse()?),
            Self::LinkRetry if ["on", "off"].contains(&text) => options.link_retry = text == "on",
            Self::LinkRetry => bail!("expected on or off"),
            Self::Timeout => options.timeout = Some(text.parse()?),
        }
        Ok(())
    }

    /// The unit of [`number`](Self::number), if the parameter has a range of values.
    pub(super) fn unit(self) -> Option<&'static str> {
        match self {
            Self::Length => Some("m"),
            Self::Buffer => Some("KiB"),
            Self::CreditDelay | Self::FecDelay | Self::Timeout => Some("ns"),
            Self::Ber => Some(""),
            _ => None,
        }
    }

    pub(super) fn number(self, text: &str) -> Option<f64> {
        match self.unit()? {
            "m" => options::metres(text).ok(),
            "KiB" => text.parse::<Size>().ok().map(|size| size.0 as f64 / 1024.0),
            "ns" => text.parse().ok().map(Time::as_nanos_f64),
            _ => text.parse().ok(),
        }
    }

    /// A number of this parameter's unit, to three digits and as a person would write it.
    fn text(self, number: f64) -> String {
        let number: f64 = format!("{number:.2e}").parse().unwrap_or(number);
        match self.unit().unwrap_or_default() {
            "" => format!("{number:e}"),
            "ns" => format!("{number}ns")
                .parse::<Time>()
                .map(|time| time.to_string())
                .unwrap_or_default(),
            unit => format!("{number} {unit}"),
        }
    }

    /// Steps of equal ratio, or of equal size if the range starts at zero.
    fn range(self, from: &str, to: &str) -> anyhow::Result<Vec<String>> {
        ensure!(
            self.unit().is_some(),
            "{} has no range: list its values, parted by commas",
            self.name()
        );
        let (to, steps) = to
            .split_once(':')
            .map_or((to, Some(DEFAULT_STEPS)), |(to, steps)| (to, steps.parse().ok()));
        let steps = steps.filter(|steps| (2..=MAX_STEPS).contains(steps));
        let steps = steps.with_context(|| format!("a range has from 2 to {MAX_STEPS} steps"))?;
        let number = |text: &str| {
            self.number(text)
                .with_context(|| format!("\"{text}\" is not a value of {}", self.name()))
        };
        let (low, high) = (number(from)?, number(to)?);
        ensure!(0.0 <= low && low < high, "a range goes from a lower value to a higher");

        let between = |step| {
            let share = f64::from(step) / f64::from(steps - 1);
            self.text(if low == 0.0 { high * share } else { low * (high / low).powf(share) })
        };
        let ends = |text: &str| std::iter::once(text.trim().to_owned());
        Ok(ends(from).chain((1..steps - 1).map(between)).chain(ends(to)).collect())
    }
}

#[derive(Clone, Debug)]
pub(super) struct ParameterSweep {
    pub(super) parameter: Parameter,
    pub(super) values: Vec<String>,
}

impl FromStr for ParameterSweep {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (name, values) =
            text.split_once('=').context("expected NAME=A,B,C or NAME=FROM..TO")?;
        let parameter = Parameter::from_str(&name.replace('_', "-"), true).map_err(|_| {
            let names: Vec<_> =
                Parameter::value_variants().iter().map(|known| known.name()).collect();
            anyhow!("the parameter must be one of {}", names.join(", "))
        })?;
        let values = match values.split_once("..") {
            Some((from, to)) => parameter.range(from, to)?,
            None => values.split(',').map(|value| value.trim().to_owned()).collect(),
        };
        ensure!(values.len() <= MAX_STEPS.into(), "a sweep has at most {MAX_STEPS} values");
        Ok(Self { parameter, values })
    }
}
