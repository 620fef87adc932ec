//! `ibfab set-port`: changes one port, after asking.

use std::io::{self, Write};
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Context, anyhow};
use ibfab::sm::{Ceiling, LinkAction, PortChange, PortPlan};
use ibfab::topo::FindError;
use ibfab::wire::{LinkSpeed, LinkWidth, ParseError};

use crate::exit::{Failure, Outcome};
use crate::port::Pace;
use crate::scan::ScanArguments;
use crate::{output, target};

/// Enable, disable or reset a port, or limit its width or speed, like ibportstate. Asks before it
/// acts
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab set-port 'leaf1[5]' disable
  ibfab set-port 'leaf1[5]' enable --yes
  ibfab set-port 'leaf1[5]' reset --speed EDR    retrain at EDR or less
  ibfab set-port 'leaf1[5]' reset --speed all --width all")]
pub(crate) struct Arguments {
    #[arg(value_name = "PORT", help = target::HELP)]
    target: String,
    /// What to do with the link now
    #[arg(required_unless_present_any = ["width", "speed"], ignore_case = true)]
    action: Option<Action>,
    /// The highest width that the link may train to from now on: 1x, 2x, 4x, 8x, 12x or all
    #[arg(long, value_parser = ceiling::<LinkWidth>)]
    width: Option<Ceiling<LinkWidth>>,
    /// The highest speed that the link may train to from now on: SDR, DDR, QDR, FDR10, FDR, EDR,
    /// HDR, NDR, XDR or all
    #[arg(long, value_parser = ceiling::<LinkSpeed>)]
    speed: Option<Ceiling<LinkSpeed>>,
    /// Do not ask for confirmation
    #[arg(long)]
    yes: bool,
    /// Go ahead even if this link is the only path from here to the port, so that the change cannot
    /// be undone from here
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    scan: ScanArguments,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Action {
    Enable,
    Disable,
    Reset,
}

fn ceiling<T: FromStr<Err = ParseError>>(text: &str) -> Result<Ceiling<T>, String> {
    match text.eq_ignore_ascii_case("all") {
        true => Ok(Ceiling::Lifted),
        false => text.parse().map(Ceiling::At).map_err(|error| format!("{error}, or all")),
    }
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let mut change = PortChange::default();
    (change.width, change.speed) = (arguments.width, arguments.speed);
    change.action = arguments.action.map(|action| match action {
        Action::Enable => LinkAction::Enable,
        Action::Disable => LinkAction::Disable,
        Action::Reset => LinkAction::Reset,
    });

    let mut transport = arguments.scan.port.open_configured(Pace::Unbounded)?;
    let subnet = arguments.scan.discover_on(&mut transport)?;
    let place = subnet.find_place(&arguments.target).map_err(|it| target::explain(&subnet, it))?;
    if let Err(several @ FindError::SeveralCables { .. }) =
        subnet.to_fabric().find_only_port(&arguments.target)
    {
        return Err(Failure::bad_input(several));
    }
    let plan = change.plan(&subnet, place).with_context(|| subnet.name(place))?;
    if plan.cuts_way_back && !arguments.force {
        let is_own_link = [Some(place), subnet[place].peer()].contains(&subnet.local());
        return Err(refusal(&plan, is_own_link).into());
    }
    describe(&plan, change);
    if !arguments.yes && !is_confirmed()? {
        return Err(anyhow!("nothing was changed; answer y, or give --yes").into());
    }
    plan.apply(&mut arguments.scan.client(transport)?).with_context(|| {
        match plan.cuts_way_back {
            true => format!("{}, whose answer may have been lost with its link", plan.port),
            false => plan.port.to_string(),
        }
    })?;
    let later = if change.action.is_none() { "; it counts from the next reset" } else { "" };
    output::print(|out| writeln!(out, "done{later}"))?;
    Ok(ExitCode::SUCCESS)
}

fn refusal(plan: &PortPlan, is_own_link: bool) -> anyhow::Error {
    let port = &plan.port;
    match plan.peer.as_ref().filter(|_| !is_own_link) {
        Some(peer) => anyhow!(
            "the only way to {port} is its own link, so the change could not be undone from here; \
             change the near end, {peer}, or give --force"
        ),
        None => anyhow!(
            "the link at {port} is this machine's way into the fabric; give --force to risk it"
        ),
    }
}

fn describe(plan: &PortPlan, change: PortChange) {
    output::note(format_args!("{}: {change}", plan.port));
    if let Some(peer) = &plan.peer {
        output::note(format_args!("  its cable leads to {peer}"));
    }
    match plan.nodes_behind {
        0 => {}
        1 => output::note("  it is the only way to 1 node"),
        nodes => output::note(format_args!("  it is the only way to {nodes} nodes")),
    }
    if matches!(change.width, Some(Ceiling::At(_))) || matches!(change.speed, Some(Ceiling::At(_)))
    {
        output::note(
            "  ibfab sm keeps the limit; OpenSM lifts it, unless its force_link_* keys are 0",
        );
    }
}

fn is_confirmed() -> io::Result<bool> {
    _ = write!(io::stderr(), "Go ahead? [y/N] ");
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        output::note("");
    }
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
