//! `ibfab sm --check`: lists how each key of the configuration is treated.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use ibfab::sm::opensm::{Finding, Options, Origin, Review, Verdict};
use ibfab_daemon::journal;
use serde_json::json;

use crate::exit::{Failure, Outcome};
use crate::output;

pub(super) fn run(options: &Options, review: Review, json: bool) -> Outcome {
    let file = options.file_in_use().map(|path| path.display().to_string());
    let mut findings = review.findings().to_vec();
    let settings = review.into_settings();
    let config = settings.as_ref().ok().map(|settings| &settings.config);
    if json {
        output::print_json(&json!({
            "file": file,
            "can_start": config.is_some(),
            "detection_seconds": config.map(|config| config.election.dead_after.as_secs_f64()),
            "keys": findings.iter().map(to_json).collect::<Vec<_>>(),
        }))?;
    } else {
        // What matters most comes last, where a terminal still shows it.
        findings.sort_by_key(|finding| (finding.needs_attention(), finding.verdict));
        output::print(|out| {
            write_findings(out, file.as_deref(), &findings)?;
            config.map_or(Ok(()), |it| {
                writeln!(out, "It can start: {}.", journal::detection_time(it))
            })
        })?;
    }
    match settings {
        Ok(_) => Ok(ExitCode::SUCCESS),
        Err(error) if findings.iter().any(|it| it.verdict == Verdict::Invalid) => {
            Err(Failure::bad_input(error))
        }
        Err(error) => Err(error.into()),
    }
}

fn line_of(finding: &Finding) -> Option<usize> {
    if let Origin::Line(_, line) = finding.origin { Some(line) } else { None }
}

fn to_json(finding: &Finding) -> serde_json::Value {
    json!({
        "key": finding.key,
        "line": line_of(finding),
        "verdict": finding.verdict.to_string(),
        "needs_attention": finding.needs_attention(),
        "note": finding.note,
    })
}

fn write_findings(out: &mut dyn Write, file: Option<&str>, findings: &[Finding]) -> io::Result<()> {
    let width = findings.iter().map(|finding| finding.key.len()).max().unwrap_or(0).min(32);
    let mut counts = BTreeMap::<_, usize>::new();
    for finding @ Finding { key, verdict, note, .. } in findings {
        *counts.entry(verdict).or_default() += 1;
        let place =
            line_of(finding).map_or(finding.origin.to_string(), |line| format!("line {line}"));
        let mark = if finding.is_surprising { "warning: " } else { "" };
        writeln!(out, "{verdict:11}  {place:12}  {key:width$}  {mark}{note}")?;
    }
    let counts: Vec<_> =
        counts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
    let counts = if counts.is_empty() { "no keys".to_owned() } else { counts.join(", ") };
    writeln!(out, "{}: {counts}.", file.unwrap_or("No configuration file"))
}
