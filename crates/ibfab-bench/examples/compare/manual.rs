//! Renews what stands between `<!-- PART -->` and `<!-- end -->` in the manual's page of benchmarks.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ibfab_bench::{Results, Row, Status};

use crate::suite;

/// A part of the suite, one of its plots, and the file that the page shows.
const PLOTS: [(&str, &str, &str); 2] = [
    ("trees", "time.svg", "plots/routing-time.svg"),
    ("damaged", "load-k16-cut.svg", "plots/routing-load.svg"),
];

/// A name, the decimal places, whether more is better, and the value.
type Figure = (&'static str, usize, bool, fn(&Row) -> Option<f64>);

const FIGURES: [Figure; 5] = [
    ("all-to-all", 3, true, |row| row.scores.as_ref()?.all_to_all_share),
    ("bisection", 3, true, |row| row.scores.as_ref()?.bisection_share),
    ("shift", 2, false, |row| row.scores.as_ref()?.shift_contention),
    ("worst load", 0, false, |row| Some(row.scores.as_ref()?.worst_load as f64)),
    ("seconds", 3, false, |row| Some(row.seconds?.median)),
];

/// A part that was not run whole stays as it is.
pub(crate) fn renew(folder: &Path, results: &Results) -> Result<()> {
    let path = folder.join("measurements.md");
    let mut page = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
    for part in suite::parts() {
        let mut own = results.clone();
        own.rows.retain(|row| part.fabrics.iter().any(|(name, _)| *name == row.fabric));
        if !part.fabrics.iter().all(|(name, _)| own.rows.iter().any(|row| row.fabric == *name)) {
            continue;
        }
        let marker = format!("<!-- {} -->\n", part.name);
        let start = page.find(&marker).with_context(|| format!("the page lacks {marker}"))?;
        let start = start + marker.len();
        let length = page[start..].find("<!-- end -->").context("a part of the page has no end")?;
        page.replace_range(start..start + length, &format!("\n{own}\n{}\n", losses(&own.rows)));
        for (name, svg) in own.plots() {
            if let Some((.., file)) = PLOTS.iter().find(|it| (it.0, it.1) == (part.name, &name)) {
                fs::write(folder.join(file), svg)?;
            }
        }
    }
    Ok(fs::write(path, page)?)
}

/// Each figure in which an engine of OpenSM, with no known fault in its routes between hosts,
/// beats `auto`, and each in which one beats our engine of the same name.
fn losses(rows: &[Row]) -> String {
    let mut lines = String::new();
    for ours in rows.iter().filter(|row| !row.engine.starts_with("OpenSM")) {
        let is_rival = |row: &&Row| {
            let Some(engine) = row.engine.strip_prefix("OpenSM ") else { return false };
            let is_sound = row.status == Status::Ok
                || !row.notes.iter().any(|it| it == "credit loop" || it.ends_with("routes lost"));
            (&row.fabric, row.seed, row.damage) == (&ours.fabric, ours.seed, ours.damage)
                && (engine == counterpart(&ours.engine) || ours.engine == "auto" && is_sound)
                && rows.iter().all(|other| !suits_better(other, ours, row))
        };
        for (name, places, more_is_better, value) in FIGURES {
            let Some(own) = value(ours) else { continue };
            let sign = if more_is_better { 1.0 } else { -1.0 };
            let rivals = rows.iter().filter(is_rival).filter_map(|row| Some((value(row)?, row)));
            let best = rivals.max_by(|one, other| (sign * one.0).total_cmp(&(sign * other.0)));
            let Some((best, rival)) = best.filter(|(best, _)| sign * best > sign * own) else {
                continue;
            };
            let [own, best] = [own, best].map(|value| format!("{value:.places$}"));
            if own != best {
                let Row { fabric, engine, vls_allowed, .. } = ours;
                let (rival, lanes) = (&rival.engine, rival.vls_allowed);
                lines += &format!(
                    "| {fabric} | {name} | {engine} ({vls_allowed}) | {own} | {rival} ({lanes}) | {best} |\n"
                );
            }
        }
    }
    if lines.is_empty() {
        return "We lose no figure here.\n".to_owned();
    }
    let heading = "| Fabric | Figure | Ours (VLs) | Value | Theirs (VLs) | Value |";
    format!("Where we lose:\n\n{heading}\n|---|---|---|--:|---|--:|\n{lines}")
}

/// OpenSM's name for one of our engines.
fn counterpart(engine: &str) -> &str {
    if engine == "dateline" { "torus-2QoS" } else { engine }
}

/// Whether `other` is `ours` again, but with the lanes of `rival`, which `ours` lacks.
fn suits_better(other: &Row, ours: &Row, rival: &Row) -> bool {
    (&other.fabric, &other.engine) == (&ours.fabric, &ours.engine)
        && other.vls_allowed == rival.vls_allowed
        && ours.vls_allowed != rival.vls_allowed
}
