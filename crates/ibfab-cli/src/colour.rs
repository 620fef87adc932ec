//! Colour for standard output. As for the help, `anstream` decides whether it is wanted: on a
//! terminal, unless `NO_COLOR` is set.

use std::fmt::{self, Display};
use std::io;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};

pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const NEUTRAL: Style = AnsiColor::Cyan.on_default();

pub(crate) fn paint(style: Style, text: impl Display) -> impl Display {
    let style = match AutoStream::choice(&io::stdout()) {
        ColorChoice::Never => Style::new(),
        _ => style,
    };
    fmt::from_fn(move |f| write!(f, "{style}{text}{style:#}"))
}
