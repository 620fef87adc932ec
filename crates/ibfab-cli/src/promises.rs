//! Tests the parser against the released flags, and against every command in the manual and the
//! help.

use std::ffi::OsString;
use std::fmt::Write;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command, CommandFactory};
use ibfab_testkit::{ManualPage, assert_snapshot};

use crate::commands::{CommandLine, normalise_sm_flags};

fn with_descendants(command: &Command) -> Vec<&Command> {
    let mut children: Vec<_> = command.get_subcommands().collect();
    children.retain(|child| child.get_name() != "help");
    children.sort_by_key(|child| child.get_name());
    [command].into_iter().chain(children.into_iter().flat_map(with_descendants)).collect()
}

fn describe(argument: &Arg) -> String {
    let short = argument.get_short().map_or("  ".to_owned(), |short| format!("-{short}"));
    let mut line = format!("  {short} {argument}");
    let mut list = |label: &str, words: Vec<String>| {
        if !words.is_empty() {
            write!(line, "  [{label}: {}]", words.join(", ")).unwrap();
        }
    };
    let aliases = argument.get_all_aliases().unwrap_or_default();
    list("also", aliases.iter().map(|alias| format!("--{alias}")).collect());
    if argument.get_action().takes_values() {
        let (choices, defaults) = (argument.get_possible_values(), argument.get_default_values());
        let spellings = choices.iter().map(|it| Vec::from_iter(it.get_name_and_aliases()));
        list("one of", spellings.map(|names| names.join("|")).collect());
        list("default", defaults.iter().map(|it| it.display().to_string()).collect());
    }
    let is_flag = !argument.is_positional();
    let marks = [
        (is_flag && argument.is_required_set(), "  [required]"),
        (is_flag && matches!(argument.get_action(), ArgAction::Append), "  [repeats]"),
    ];
    line.extend(marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)));
    line + "\n"
}

#[test]
fn flags_stay_as_released() {
    let (mut ibfab, mut text) = (CommandLine::command(), String::new());
    ibfab.build();
    for command in with_descendants(&ibfab) {
        text += command.get_bin_name().unwrap_or("ibfab");
        text.extend(command.get_all_aliases().map(|alias| format!("  [also: {alias}]")));
        let mut arguments: Vec<_> = command.get_arguments().collect();
        arguments.retain(|argument| argument.get_id() != "help");
        arguments.sort_by_key(|argument| (argument.get_long(), argument.get_index()));
        writeln!(text, "\n{}", String::from_iter(arguments.into_iter().map(describe))).unwrap();
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/promises/flags.txt");
    assert_snapshot(path, &format!("{}\n", text.trim_end()));
}

/// The words of each call of `ibfab` in a line of shell.
fn calls(line: &str) -> Vec<Vec<OsString>> {
    let words = line.split('\'').enumerate().flat_map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    });
    let words: Vec<_> = words.collect();
    let commands = words.split(|word| ["|", "\\|", ">", "2>", "&", "&&"].contains(word));
    let tails = commands.flat_map(|words| (0..words.len()).map(|start| &words[start..]));
    let calls = tails.filter(|words| words[0] == "ibfab");
    calls.map(|words| words.iter().map(OsString::from).collect()).collect()
}

fn errors(line: &str) -> impl Iterator<Item = clap::Error> {
    let parse =
        |words| CommandLine::command().try_get_matches_from(normalise_sm_flags(words)).err();
    calls(line).into_iter().filter_map(parse).filter(clap::Error::use_stderr)
}

fn refuse_any(mut errors: impl Iterator<Item = clap::Error>, place: &str) {
    if let Some(error) = errors.next() {
        panic!("{place}\n{error}");
    }
}

#[test]
fn every_command_of_the_manual_parses() {
    let pages = ManualPage::all();
    let mut parsed = 0;
    for ManualPage { name, blocks, spans } in &pages {
        for line in blocks.iter().flat_map(|block| &block.commands) {
            refuse_any(errors(line), &format!("{name}: {line}"));
            parsed += calls(line).len();
        }
        // Prose may leave arguments out, and write N or KEY for them.
        for span in spans.iter().filter(|span| span.starts_with("ibfab ")) {
            let unknown = [ErrorKind::UnknownArgument, ErrorKind::InvalidSubcommand];
            let wrong = errors(span).filter(|error| unknown.contains(&error.kind()));
            refuse_any(wrong, &format!("{name}: {span}"));
        }
    }
    assert!(parsed > pages.len());
}

#[test]
fn the_manual_lists_every_kind_of_finding() {
    let page = ManualPage::all().into_iter().find(|page| page.name == "check.md").unwrap();
    for kind in ibfab::report::findings::Kind::ALL {
        let is_listed = page.spans.iter().any(|span| span == kind.name());
        assert!(is_listed, "add a row for `{kind}` to the table of findings in check.md");
    }
}

#[test]
fn every_example_of_the_help_parses() {
    for command in with_descendants(&CommandLine::command()) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let help = help.replace("\\\n      ", "");
        // Two spaces part an example from its explanation.
        for line in help.lines().filter_map(|line| line.strip_prefix("  ")?.split("  ").next()) {
            refuse_any(errors(line), line);
        }
    }
}
