//! Links that are narrower or slower than they should be.

use std::collections::{HashMap, HashSet};

use ibfab_topo::{Cable, Port};
use ibfab_wire::{LinkRate, LinkWidth};

use crate::findings::evidence::{Evidence, PortStates, TierMap};
use crate::findings::majority::at_least_half;
use crate::findings::{Finding, Kind, Place};

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let Evidence { tier_map, states, .. } = evidence;
    let mut links: Vec<_> = slower_than_both_ends_allow(states).collect();
    // A link can be slow by both measures, and is reported once. What both ends support is the
    // better measure, unless it would reduce the link to a note.
    let reported: HashSet<_> =
        links.iter().filter(|it| it.1 != SlowCause::UsualLimit).map(|it| it.0.key()).collect();
    let mut outliers = slower_than_similar_links(tier_map);
    outliers.retain(|place| !reported.contains(&place.key()));
    let outlying: HashSet<_> = outliers.iter().map(Place::key).collect();
    links.retain(|(place, _)| !outlying.contains(&place.key()));

    let has_models = tier_map.fabric.nodes().all(|node| node.device_id() != 0);
    let trouble = if has_models {
        "slower than most between the same models"
    } else {
        "slower than most in the same tiers"
    };
    let next_step = match states
        .cables()
        .any(|port| states.ends(port, |it| it.best_enabled_rate).is_some())
    {
        true => "One end offers no more: check its firmware, its settings and the kind of cable.",
        false => "Check the live fabric, which says what both ends can do, or the cable.",
    };
    let places = |cause| links.iter().filter(move |it| it.1 == cause).map(|it| it.0.clone());
    let found = [
        Kind::SlowLink
            .warning("Reset the port with ibfab set-port. If it stays slow, replace the cable.")
            .on(places(SlowCause::Training), "link", "below the rate that both ends can do"),
        Kind::SlowLink
            .warning(
                "Lift the limit at both ends: ibfab set-port PORT reset --width all --speed all",
            )
            .on(places(SlowCause::Limit), "link", "limited to less than both ends can do"),
        Kind::SlowLink.warning(next_step).on(outliers, "link", trouble),
        Kind::SlowLink.note("If the cables can carry more, enable it with ibfab set-port.").on(
            places(SlowCause::UsualLimit),
            "link",
            "set to the fabric's usual rate, though both ends can do more",
        ),
    ];
    findings.extend(found.into_iter().flatten());
}

/// Why a link is slow.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SlowCause {
    /// A higher rate is enabled, but the link did not train to it.
    Training,
    /// No higher rate is enabled.
    Limit,
    /// No higher rate is enabled, and most links are no faster.
    UsualLimit,
}

fn slower_than_both_ends_allow(
    states: &PortStates<'_>,
) -> impl Iterator<Item = (Place, SlowCause)> {
    let mut rates: Vec<_> = states.fabric.cables().filter_map(Cable::rate).collect();
    rates.sort_unstable();
    let median = rates.get(rates.len() / 2).copied();
    states.cables().filter_map(move |port| {
        let [best, _] = states.ends(port, |it| it.best_rate)?;
        let rate = port.rate().filter(|&rate| rate < best)?;
        let enabled = states.get(port, |it| it.best_enabled_rate);
        let is_set = enabled.is_some_and(|enabled| enabled <= rate);
        let reason = if is_set { ", as no more is enabled" } else { "" };
        let place = Place::cable(port).with(format_args!("{rate}, not {best}{reason}"));
        let limit = if Some(rate) >= median { SlowCause::UsualLimit } else { SlowCause::Limit };
        Some((place, if is_set { limit } else { SlowCause::Training }))
    })
}

/// Most dumps have only the active rates, and a faulty port may claim to support no more than it
/// runs at. Each link is therefore also compared with those that join the same models in the same
/// tiers. A 1x link among wider ones is reported whatever its models.
fn slower_than_similar_links(tier_map: &TierMap<'_>) -> Vec<Place> {
    let cables = tier_map.fabric.cables().filter_map(|cable| Some((cable, cable.rate()?)));
    let class = |cable: Cable<'_>| {
        let end = |port: Port<'_>| {
            let node = port.node();
            (node.is_switch(), node.vendor_id(), node.device_id(), tier_map.tier(node))
        };
        let [one, other] = cable.ends().map(end);
        (one.min(other), one.max(other))
    };
    let mut classes = HashMap::<_, Vec<_>>::new();
    cables.clone().for_each(|(cable, rate)| classes.entry(class(cable)).or_default().push(rate));
    let usual: HashMap<_, _> =
        classes.into_iter().map(|(it, all)| (it, at_least_half(all))).collect();
    let most_are_wide = at_least_half(cables.clone().map(|(_, it)| it.width > LinkWidth::X1));

    let judge = |(cable, rate): (Cable<'_>, LinkRate)| {
        let place = || Place::cable(cable.ends()[0]);
        match usual[&class(cable)] {
            Some(usual) if rate < usual => Some(place().with(format_args!("{rate}, not {usual}"))),
            _ if rate.width == LinkWidth::X1 && most_are_wide == Some(true) => {
                Some(place().with(format_args!("{rate}, on one lane")))
            }
            _ => None,
        }
    };
    cables.filter_map(judge).collect()
}
