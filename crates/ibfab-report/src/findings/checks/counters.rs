//! PMA error counters that rise. Old counts are no finding, since every reboot leaves some.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ibfab_health::{Cause, Condition, Verdict};
use ibfab_scan::counters::{Sample, Unread};
use ibfab_topo::{Fabric, Port};
use ibfab_wire::perf::Counter;

use crate::findings::evidence::{Evidence, port_by_label};
use crate::findings::{Finding, Kind, Place, Skipped};

/// What a counter's rise points to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ErrorClass {
    Cable,
    Traffic,
    Management,
}

fn class_of(counter: Counter) -> ErrorClass {
    use Counter::{LinkDowned, LinkErrorRecoveries, LinkIntegrityErrors, RcvErrors, SymbolErrors};
    match counter {
        SymbolErrors | LinkErrorRecoveries | LinkDowned | RcvErrors | LinkIntegrityErrors => {
            ErrorClass::Cable
        }
        Counter::Vl15Dropped | Counter::Qp1Dropped => ErrorClass::Management,
        _ => ErrorClass::Traffic,
    }
}

fn cabled(fabric: &Fabric) -> impl Iterator<Item = Port<'_>> {
    fabric.ports().filter(|port| port.peer().is_some())
}

/// The checks that two samples do not allow, such as those of ports that were not read.
pub(in crate::findings) fn skipped_counters(
    fabric: &Fabric,
    [earlier, later]: [&Sample; 2],
) -> impl Iterator<Item = Skipped> {
    let growths = || cabled(fabric).filter_map(|port| later.growth(earlier, port));
    let barred =
        cabled(fabric).filter(|&it| later.outcome(it) == Some(Err(Unread::Partition))).count();
    let unread = cabled(fabric).count() - growths().count() - barred;
    let is_one_reading = growths().next().is_some() && growths().all(|it| it.elapsed().is_zero());
    let skipped = [
        (barred > 0).then_some(Skipped::BarredCounters { ports: barred }),
        (unread > 0).then_some(Skipped::SomeCounters { ports: unread }),
        (is_one_reading && earlier == later).then_some(Skipped::RisingErrors),
    ];
    skipped.into_iter().flatten()
}

/// A cable with a verdict is reported once for that verdict, and not again for each of its
/// counters.
pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let Evidence { fabric, counters: Some(samples), .. } = *evidence else { return };
    let verdicts = &evidence.verdicts;
    let judged = |is_wanted: fn(&Verdict) -> bool| -> Vec<_> {
        let place = |it: &Verdict| {
            let detail = format!("{}; to act on it: {}", it.reason(), it.command);
            Some(Place::cable(port_by_label(fabric, &it.ends[0])?).with(detail))
        };
        verdicts.iter().filter(|it| is_wanted(it)).filter_map(place).collect()
    };
    let explained = verdicts.iter().filter(|it| is_sick(it) || has_source(it));
    let explained = explained.flat_map(|it| it.ends.iter().map(|end| (end, is_sick(it))));
    let explained: BTreeMap<_, _> = explained
        .filter_map(|(end, is_sick)| Some((port_by_label(fabric, end)?.id(), is_sick)))
        .collect();
    let rising = |class| {
        let is_explained = |port: Port<'_>, counter| match counter {
            Counter::RcvRemotePhysicalErrors | Counter::XmitDiscards => {
                explained.contains_key(&port.id())
            }
            _ => class == ErrorClass::Cable && explained.get(&port.id()) == Some(&true),
        };
        rising(fabric, samples, |port, it| class_of(it) == class && !is_explained(port, it))
    };
    let found = [
        Kind::RisingErrors
            .warning("Take the routes off it. Then reseat and clean it, and then replace it.")
            .on(judged(is_sick), "cable", "sick with errors"),
        Kind::RisingErrors.note("Repair the cause, and these errors end.").on(
            judged(has_source),
            "cable",
            "suffering from trouble elsewhere",
        ),
        Kind::RisingErrors.note("Reseat and clean it before it begins to lose packets.").on(
            judged(|it| it.cause == Cause::Corrections),
            "cable",
            "near the limit of error correction",
        ),
        Kind::PastErrors.note("Clear the counters, and check again under load.").on(
            judged(|it| it.cause == Cause::PastErrors),
            "cable",
            "with too many damaged packets in the past",
        ),
        Kind::Congestion.warning("Look at the host's bus, its memory and its load.").on(
            judged(|it| it.cause == Cause::SlowHost),
            "host",
            "taking packets in too slowly",
        ),
        Kind::Congestion.note("See who uses it, and spread their traffic.").on(
            judged(|it| matches!(it.cause, Cause::Overload | Cause::Stall)),
            "cable",
            "at the root of congestion",
        ),
        Kind::RisingErrors.warning("Reseat and clean the cable, and then replace it.").on(
            rising(ErrorClass::Cable),
            "port",
            "with rising link errors",
        ),
        Kind::RisingErrors
            .warning("Look for a bad link, a lost route, a jam or a wrong P_Key on their paths.")
            .on(rising(ErrorClass::Traffic), "port", "dropping packets"),
        Kind::RisingErrors
            .note("Senders try again. If it lasts, have them send fewer at once.")
            .on(rising(ErrorClass::Management), "port", "dropping management packets"),
        Kind::SaturatedCounter.note("Clear them with ibfab counters, and check again.").on(
            saturated(fabric, samples[1]),
            "port",
            "with an error counter that can rise no further",
        ),
    ];
    findings.extend(found.into_iter().flatten());
}

fn is_sick(verdict: &Verdict) -> bool {
    verdict.condition == Condition::Sick
}

fn has_source(verdict: &Verdict) -> bool {
    verdict.source.is_some()
}

/// The ports at which a wanted counter rose, largest rise first.
fn rising(
    fabric: &Fabric,
    [earlier, later]: [&Sample; 2],
    is_wanted: impl Fn(Port<'_>, Counter) -> bool,
) -> Vec<Place> {
    let rise_at = |port| {
        let rises = later.growth(earlier, port)?.errors().filter(|&(it, _)| is_wanted(port, it));
        let worst = rises.clone().map(|(_, rise)| rise.count()).max()?;
        let words: Vec<_> = rises.map(|(it, rise)| format!("{it} +{}", rise.count())).collect();
        Some((worst, Place::cable(port).with(words.join(", "))))
    };
    let mut places: Vec<_> = fabric.ports().filter_map(rise_at).collect();
    places.sort_by_key(|&(worst, _)| Reverse(worst));
    places.into_iter().map(|(_, place)| place).collect()
}

fn saturated(fabric: &Fabric, sample: &Sample) -> impl Iterator<Item = Place> {
    cabled(fabric).filter_map(|port| {
        let reading = sample.get(port)?;
        let stuck = reading.errors().filter(|&(counter, _)| reading.is_saturated(counter));
        let names: Vec<_> = stuck.map(|(counter, _)| counter.to_string()).collect();
        (!names.is_empty()).then(|| Place::cable(port).with(names.join(", ")))
    })
}
