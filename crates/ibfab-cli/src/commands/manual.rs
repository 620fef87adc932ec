//! `ibfab completions` and `ibfab man`: the command line, described to shells and to `man`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::exit::Outcome;
use crate::output;

/// Print a script that completes ibfab's commands and flags in a shell
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab completions bash > ~/.local/share/bash-completion/completions/ibfab
  ibfab completions fish > ~/.config/fish/completions/ibfab.fish
  ibfab completions zsh > _ibfab    then move it to a folder in $fpath")]
pub(crate) struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

/// Write a manual page for each command
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab man --out ~/.local/share/man/man1
  man ibfab-counters")]
pub(crate) struct Pages {
    /// The folder for the pages, which is made if need be
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
}

pub(crate) fn completions(arguments: Completions) -> Outcome {
    // The generator panics if a write fails, so it gets a buffer.
    let mut script = Vec::new();
    let mut command = super::CommandLine::command();
    clap_complete::generate(arguments.shell, &mut command, "ibfab", &mut script);
    output::print(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn pages(Pages { out }: Pages) -> Outcome {
    fs::create_dir_all(&out).with_context(|| format!("cannot make {}", out.display()))?;
    let mut command = super::CommandLine::command().disable_help_subcommand(true);
    command.build();
    let count = write_pages(&command, &out)?;
    output::note(format_args!("wrote {count} pages to {}", out.display()));
    Ok(ExitCode::SUCCESS)
}

/// Writes the page of `command` and those of its subcommands, and returns how many that is.
fn write_pages(command: &clap::Command, folder: &Path) -> anyhow::Result<usize> {
    // Left to the generator, the examples would be run together as a paragraph.
    let page = Man::new(command.clone().after_help(None::<&str>))
        .source(concat!("ibfab ", env!("CARGO_PKG_VERSION")));
    let mut examples = Roff::new();
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (before, after) = text.split_once("Examples:\n").unwrap_or((&text, ""));
    for (title, text) in [("NOTES", before), ("EXAMPLES", after)] {
        if !text.is_empty() {
            examples.control("SH", [title]).control("nf", []);
            for line in text.trim_end().lines() {
                examples.text([roman(line)]);
            }
            examples.control("fi", []);
        }
    }
    output::save(&folder.join(page.get_filename()), |out| {
        page.render(out)?;
        examples.to_writer(out)
    })?;
    let mut shown = command.get_subcommands().filter(|it| !it.is_hide_set());
    shown.try_fold(1, |count, subcommand| Ok(count + write_pages(subcommand, folder)?))
}
