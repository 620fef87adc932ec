//! The colour of each cable, and the legend that explains it.

use std::cmp::Reverse;

use ibfab_health::Condition;
use ibfab_text::keywords;
use ibfab_topo::{Cable, Port};
use ibfab_wire::LinkRate;
use serde::Serialize;

use super::Report;
use super::bands::{Bands, Spacing};
use super::health::end_in;

keywords! {
    /// What the colour of a cable means. A line for several cables has the colour of the worst.
    pub enum Colouring {
        /// How many routes between hosts take the cable, in its busier direction.
        Load = "load",
        /// Its width and speed.
        Rate = "rate",
        /// The sum of the error counters at its two ends.
        Errors = "errors",
        /// The bits that it carried each second, in its busier direction, between two samples.
        Traffic = "traffic",
        /// The verdict on it, or that it is held out of the routes.
        Health = "health",
    }
}

/// A colour. Within one scale, the greater is the worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Colour(u8);

impl Colour {
    /// Neighbouring colours also differ in lightness. The page's CSS and script know each by its
    /// index, which they call a shade.
    const RGB: [&str; 13] = [
        "#9aa3ad", "#9ccbe8", "#2b72b8", "#e6b400", "#ee7420", "#c81e2b", "#6d1f8f", "#e5df7a",
        "#9ccf72", "#45b5a2", "#2b7fb8", "#45489f", "#4a0d5c",
    ];
    const GREY: Self = Self(0);
    const PALE: Self = Self(1);
    const BLUE: Self = Self(2);
    /// From yellow to purple, for what is wrong.
    const WARM: [Self; 4] = [Self(3), Self(4), Self(5), Self(6)];
    /// From light to dark, for more of something that is no fault.
    const RAMP: [Self; 6] = [Self(7), Self(8), Self(9), Self(10), Self(11), Self(12)];

    pub(super) fn all() -> impl Iterator<Item = Self> {
        (0..).map(Self).take(Self::RGB.len())
    }

    pub(super) fn rgb(self) -> &'static str {
        Self::RGB[usize::from(self.0)]
    }
}

impl From<Colour> for u8 {
    fn from(colour: Colour) -> Self {
        colour.0
    }
}

/// One way to colour the cables.
#[derive(Debug, Serialize)]
pub(super) struct ColourScale {
    pub(super) name: &'static str,
    pub(super) heading: &'static str,
    /// The colours that are in use.
    pub(super) legend: Vec<LegendEntry>,
    /// For each cable, in the fabric's order.
    #[serde(rename = "shades")]
    pub(super) colours: Vec<Colour>,
}

#[derive(Debug, Serialize)]
pub(super) struct LegendEntry {
    #[serde(rename = "shade")]
    pub(super) colour: Colour,
    pub(super) meaning: String,
    cables: usize,
}

impl ColourScale {
    /// Grey comes last in the legend.
    fn new(
        colouring: Colouring,
        heading: &'static str,
        colours: Vec<Colour>,
        meaning: impl Fn(Colour) -> String,
    ) -> Self {
        let entry = |colour| {
            let cables = colours.iter().filter(|&&it| it == colour).count();
            (cables > 0).then(|| LegendEntry { colour, meaning: meaning(colour), cables })
        };
        let legend = Colour::all().skip(1).chain([Colour::GREY]).filter_map(entry).collect();
        Self { name: colouring.name(), heading, legend, colours }
    }

    /// A scale of counts. The legend gives the lowest and the highest count of each colour, or
    /// `unknown` for grey.
    fn of_counts(
        (colouring, heading): (Colouring, &'static str),
        counts: &[Option<u64>],
        colour_of: impl Fn(u64) -> Colour,
        (show, unknown): (fn(u64) -> String, &str),
    ) -> Self {
        let colours = counts.iter().map(|count| count.map_or(Colour::GREY, &colour_of)).collect();
        Self::new(colouring, heading, colours, |colour| {
            let counts = || counts.iter().flatten().filter(|&&count| colour_of(count) == colour);
            match counts().min().zip(counts().max()).map(|(&a, &b)| (show(a), show(b))) {
                Some((least, most)) if least == most => most,
                Some((least, most)) => format!("{least}–{most}"),
                None => unknown.to_owned(),
            }
        })
    }
}

/// The scales that the report has the facts for. The one to show comes first.
pub(super) fn scales(report: &Report<'_>) -> Vec<ColourScale> {
    let scales = [
        by_load(report),
        Some(by_rate(report)),
        by_traffic(report),
        by_errors(report),
        by_health(report),
    ];
    let mut scales: Vec<_> = scales.into_iter().flatten().collect();
    scales.sort_by_key(|scale| Some(scale.name) != report.colouring.map(Colouring::name));
    scales
}

/// For each cable, the greater of what `measure` gives for its two ends.
fn busier(report: &Report<'_>, measure: impl Fn(Port<'_>) -> Option<u64>) -> Vec<Option<u64>> {
    let cables = report.fabric.cables();
    cables.map(|cable| cable.ends().into_iter().filter_map(&measure).max()).collect()
}

fn by_load(report: &Report<'_>) -> Option<ColourScale> {
    let routing = report.routing.as_ref()?;
    let loads = busier(report, |end| routing.loads.get(end.id()));
    let bands = Bands::new(loads.iter().flatten().copied(), &Colour::RAMP, Spacing::Linear);
    let heading = if routing.is_planned { "Planned routes per cable" } else { "Routes per cable" };
    let words = (in_full as fn(_) -> _, "host cable");
    Some(ColourScale::of_counts((Colouring::Load, heading), &loads, |it| bands.colour(it), words))
}

fn by_traffic(report: &Report<'_>) -> Option<ColourScale> {
    // Traffic below this many bits a second is mostly MADs, and tells no cable from another.
    const STEP: u64 = 10_000_000;
    let steps = busier(report, |end| Some(report.sent(end)? / STEP));
    steps.iter().flatten().next()?;
    let bands = Bands::new(steps.iter().flatten().copied(), &Colour::RAMP, Spacing::Linear);
    let gigabits: fn(u64) -> String = |steps| format!("{}", (steps * STEP) as f64 / 1e9);
    let colour = |steps| if steps == 0 { Colour::RAMP[0] } else { bands.colour(steps) };
    Some(ColourScale::of_counts(
        (Colouring::Traffic, "Gb/s"),
        &steps,
        colour,
        (gigabits, "not read"),
    ))
}

fn by_errors(report: &Report<'_>) -> Option<ColourScale> {
    let sample = report.counters?;
    let errors = |cable: Cable<'_>| {
        let readings = cable.ends().map(|end| sample.get(end));
        let counts = readings.iter().flatten().flat_map(|reading| reading.errors());
        let sum = counts.fold(0, |sum: u64, (_, count)| sum.saturating_add(count));
        // One clean end does not make a clean cable.
        (sum > 0 || readings.iter().all(Option::is_some)).then_some(sum)
    };
    let errors: Vec<_> = report.fabric.cables().map(errors).collect();
    let noisy = errors.iter().flatten().copied().filter(|&sum| sum > 0);
    let bands = Bands::new(noisy, &Colour::WARM, Spacing::Logarithmic);
    let colour = |sum| if sum == 0 { Colour::PALE } else { bands.colour(sum) };
    let words = (in_full as fn(_) -> _, "not read");
    Some(ColourScale::of_counts((Colouring::Errors, "Errors counted"), &errors, colour, words))
}

fn by_health(report: &Report<'_>) -> Option<ColourScale> {
    let [congested, suspect, sick, held] = Colour::WARM;
    let verdicts = report.verdicts();
    if verdicts.is_none() && report.holds.is_none() {
        return None;
    }
    // One reading, or none, says nothing of a cable's health.
    let is_watched = |end: Port<'_>| report.verdicts.is_some() || report.growth(end).is_some();
    let usual = |cable: Cable<'_>| match cable.ends().into_iter().all(is_watched) {
        true => Colour::PALE,
        false => Colour::GREY,
    };
    let (numbers, mut colours) =
        (cable_numbers(report), Vec::from_iter(report.fabric.cables().map(usual)));
    // The worst come first, and so are painted last.
    let judged = verdicts.iter().flat_map(|it| it.iter().rev()).filter_map(|verdict| {
        let colour = match verdict.condition {
            Condition::Sick => sick,
            Condition::Suspect => suspect,
            Condition::Congested => congested,
            Condition::Victim => Colour::BLUE,
            _ => Colour::GREY,
        };
        Some((end_in(report.fabric, &verdict.ends)?, colour))
    });
    for (port, colour) in judged.chain(report.held_ports().map(|port| (port, held))) {
        numbers[port.id().index()].into_iter().for_each(|cable| colours[cable] = colour);
    }
    let meanings = ["unknown", "healthy", "victim", "congested", "suspect", "sick", "held"];
    Some(ColourScale::new(Colouring::Health, "Health", colours, |it| {
        meanings[usize::from(it.0)].into()
    }))
}

/// A count in full or, if that would be too long for the legend, with an exponent.
fn in_full(count: u64) -> String {
    if count < 10_000_000_000 { count.to_string() } else { format!("{count:.1e}") }
}

/// The most common rate is blue. Faster ones are pale, and slower ones ever warmer.
fn by_rate(report: &Report<'_>) -> ColourScale {
    let cables = || report.fabric.cables().map(Cable::rate);
    let mut rates = Vec::<(LinkRate, usize)>::new();
    for rate in cables().flatten() {
        match rates.iter_mut().find(|(known, _)| *known == rate) {
            Some((_, count)) => *count += 1,
            None => rates.push((rate, 1)),
        }
    }
    rates.sort_by_key(|(rate, _)| (Reverse(rate.data_mbps()), rate.width.lanes()));
    let usual = (0..rates.len()).rev().max_by_key(|&rank| rates[rank].1).unwrap_or(0);
    let colour_of = |rate| match rates.iter().position(|&(known, _)| Some(known) == rate) {
        Some(rank) if rank < usual => Colour::PALE,
        Some(rank) if rank == usual => Colour::BLUE,
        Some(rank) => Colour::WARM[(rank - usual - 1).min(Colour::WARM.len() - 1)],
        None => Colour::GREY,
    };
    ColourScale::new(Colouring::Rate, "Link rate", cables().map(colour_of).collect(), |colour| {
        let rates = rates.iter().filter(|&&(rate, _)| colour_of(Some(rate)) == colour);
        let names: Vec<_> = rates.map(|(rate, _)| rate.to_string()).collect();
        if names.is_empty() { "unknown".to_owned() } else { names.join(", ") }
    })
}

/// The number of the cable at each port: its place in the fabric's order.
pub(super) fn cable_numbers(report: &Report<'_>) -> Vec<Option<usize>> {
    let mut numbers = vec![None; report.fabric.port_count()];
    for (number, cable) in report.fabric.cables().enumerate() {
        cable.ends().iter().for_each(|end| numbers[end.id().index()] = Some(number));
    }
    numbers
}
