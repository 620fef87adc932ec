//! What is wrong with a fabric's file, and what the tool that saved it found wrong.

use std::collections::BTreeMap;

use ibfab_text::counted;
use ibfab_topo::{Fabric, Facts, Remark, Warning, WarningKind};
use ibfab_wire::Escaped;

use crate::findings::evidence::Evidence;
use crate::findings::{Finding, Kind, Place};

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    findings.extend(damage(evidence.fabric, evidence.file_warnings));
    findings.extend(evidence.facts.into_iter().flat_map(|facts| remarks(evidence.fabric, facts)));
}

fn damage(fabric: &Fabric, warnings: &[Warning]) -> Option<Finding> {
    let mut flaws = warnings.iter().filter(|warning| match warning.kind() {
        WarningKind::Skipped => false,
        // Gaps have their own findings, but a simulation of the file has lost them.
        WarningKind::Partial => fabric.gaps().is_empty(),
        _ => true,
    });
    let first = flaws.next()?;
    let cause = match flaws.count() {
        0 => format!("the file is not whole: {first}"),
        more => format!("the file is not whole: {first} (and {more} more)"),
    };
    let template =
        Kind::DamagedFile.error("Save the fabric again, straight to a file: ibfab discover > FILE");
    Some(template.because(cause, Vec::new()))
}

/// One finding for each kind of remark by ibdiagnet. The remarks are quoted and not verified, so
/// its errors become warnings, and its warnings become notes.
fn remarks(fabric: &Fabric, facts: &Facts) -> Vec<Finding> {
    let mut kinds = BTreeMap::<_, Vec<&Remark>>::new();
    facts.remarks.iter().for_each(|it| kinds.entry((it.is_error, &it.event)).or_default().push(it));
    let place = |remark: &&Remark| {
        let node = fabric.node_by_guid(remark.node)?;
        let port = remark.port.and_then(|number| node.port(number));
        Some(port.map_or_else(|| Place::node(node), Place::cable).with(&remark.summary))
    };
    let next_step = "These are ibdiagnet's words: its log says more.";
    let finding = |((is_error, event), remarks): ((bool, &String), Vec<&Remark>)| {
        let (template, noun) = match is_error {
            true => (Kind::ToolRemark.warning(next_step), "error"),
            false => (Kind::ToolRemark.note(next_step), "warning"),
        };
        let places: Vec<_> = remarks.iter().filter_map(place).collect();
        let mut cause =
            format!("ibdiagnet gave {} {}", counted(remarks.len(), noun), Escaped(event));
        if places.is_empty() {
            cause += &format!(": {}", Escaped(&remarks[0].summary));
        }
        template.because(cause, places)
    };
    kinds.into_iter().map(finding).collect()
}
