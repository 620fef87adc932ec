//! One module for each command, with its `Arguments` and its `run`.

mod check;
mod counters;
mod decode;
mod design;
mod diff;
mod discover;
mod generate;
mod history;
mod link;
mod manual;
mod ping;
mod ports;
mod query;
mod report;
mod route;
mod set_port;
mod sim;
mod sm;
mod status;
mod trace;
mod traffic;
mod what_if;

pub(crate) use self::sm::normalise_sm_flags;
use crate::exit::Outcome;

/// An InfiniBand subnet manager, with tools to plan, route and inspect fabrics.
#[derive(Debug, clap::Parser)]
#[command(name = "ibfab", version)]
pub(crate) struct CommandLine {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Check(check::Arguments),
    Completions(manual::Completions),
    Counters(Box<counters::Arguments>),
    Decode(decode::Arguments),
    Design(design::Arguments),
    Diff(diff::Arguments),
    Discover(discover::Arguments),
    Gen(generate::Arguments),
    History(history::Arguments),
    Man(manual::Pages),
    Ping(ping::Arguments),
    Ports(ports::Arguments),
    Query(query::Arguments),
    Report(report::Arguments),
    Route(route::Arguments),
    Link(link::Arguments),
    Trace(trace::Arguments),
    Traffic(Box<traffic::Arguments>),
    SetPort(set_port::Arguments),
    Sim(sim::Arguments),
    Sm(sm::Arguments),
    Status(status::Arguments),
    WhatIf(what_if::Arguments),
}

impl Command {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::Check(arguments) => check::run(arguments),
            Self::Completions(arguments) => manual::completions(arguments),
            Self::Counters(arguments) => counters::run(*arguments),
            Self::Decode(arguments) => decode::run(arguments),
            Self::Design(arguments) => design::run(arguments),
            Self::Diff(arguments) => diff::run(arguments),
            Self::Discover(arguments) => discover::run(arguments),
            Self::Gen(arguments) => generate::run(arguments),
            Self::History(arguments) => history::run(arguments),
            Self::Man(arguments) => manual::pages(arguments),
            Self::Ping(arguments) => ping::run(arguments),
            Self::Ports(arguments) => ports::run(arguments),
            Self::Query(arguments) => query::run(arguments),
            Self::Report(arguments) => report::run(arguments),
            Self::Route(arguments) => route::run(arguments),
            Self::Link(arguments) => link::run(arguments),
            Self::Trace(arguments) => trace::run(arguments),
            Self::Traffic(arguments) => traffic::run(*arguments),
            Self::SetPort(arguments) => set_port::run(arguments),
            Self::Sim(arguments) => sim::run(arguments),
            Self::Sm(arguments) => sm::run(arguments),
            Self::Status(arguments) => status::run(arguments),
            Self::WhatIf(arguments) => what_if::run(arguments),
        }
    }
}
