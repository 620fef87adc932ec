//! Converts a subnet manager's events to entries.

use ibfab_health::{Event as HealthEvent, PortErrors};
use ibfab_scan::Change;
use ibfab_sm::{Event, Warning};

use crate::{Entry, ErrorRise, Kind, Time};

impl Entry {
    /// The entry for an event, unless that is only a step of the manager's work.
    pub fn of(time: Time, event: &Event) -> Option<Self> {
        let entry = |kind| Self::new(time, kind, event.to_string());
        Some(match event {
            Event::Phase(_) | Event::ConfigWanted | Event::WouldWrite { .. } => return None,
            Event::RoleChanged { state, .. } => entry(Kind::Role).with("state", state.to_string()),
            Event::Peer(peer) => (entry(Kind::Peer).with("port_guid", peer.guid.to_string()))
                .with("state", peer.state.to_string()),
            Event::Policy { generation, .. } => entry(Kind::Policy).with("generation", *generation),
            Event::Swept(sweep) => (entry(Kind::Sweep).with("cause", sweep.cause.to_string()))
                .with("up", sweep.is_up())
                .with("seconds", sweep.elapsed.as_secs_f64()),
            Event::Trap { number, sender, .. } => Self {
                at: sender.as_ref().map(Into::into),
                ..entry(Kind::Trap).with("number", u64::from(*number))
            },
            Event::Change(Change::Joined(port)) => entry(Kind::NodeJoined).at(port.node()),
            Event::Change(Change::Left(port)) => entry(Kind::NodeLeft).at(port.node()),
            Event::Change(Change::LinkUp(ends)) => entry(Kind::LinkUp).between(ends.each_ref()),
            Event::Change(Change::LinkDown(ends)) => entry(Kind::LinkDown).between(ends.each_ref()),
            Event::Change(Change::LinkReset(ends)) => {
                entry(Kind::LinkReset).between(ends.each_ref())
            }
            Event::Change(Change::Altered(port, register)) => {
                entry(Kind::Altered).at(port).with("register", register.to_string())
            }
            Event::Held(hold) => (entry(Kind::Held).between(hold.ends.each_ref()))
                .with("reason", hold.reason.name().to_owned()),
            Event::Released(hold) => (entry(Kind::Released).between(hold.ends.each_ref()))
                .with("reason", hold.reason.name().to_owned()),
            Event::Warning(Warning::Problem(problem)) => entry(Kind::Warning).at(&problem.port),
            Event::Warning(Warning::ShutOut(port) | Warning::Unwritten { port, .. }) => {
                entry(Kind::Warning).at(port)
            }
            Event::Warning(_) => entry(Kind::Warning),
            Event::Health(event) => of_health(entry(Kind::Other), event),
            Event::Stopped => entry(Kind::Stop),
            _ => entry(Kind::Other),
        })
    }
}

fn of_health(entry: Entry, event: &HealthEvent) -> Entry {
    let verdict = |condition: &str| {
        Entry { kind: Kind::Verdict, ..entry.clone() }.with("condition", condition.to_owned())
    };
    match event {
        HealthEvent::Verdict(it) => {
            let entry = (verdict(it.condition.name()).between(it.ends.each_ref()))
                .with("cause", it.cause.name().to_owned())
                .with("command", it.command.clone());
            it.evidence
                .bit_error_rate
                .into_iter()
                .fold(entry, |it, rate| it.with("bit_error_rate", rate))
        }
        HealthEvent::Recovered { ends, .. } => verdict("healthy").between(ends.each_ref()),
        HealthEvent::Errors(errors) => {
            let entry = Entry { kind: Kind::Errors, ..entry }.between([&errors.port, &errors.peer]);
            rises(errors).fold(entry, |entry, (counter, count)| entry.with(counter, count))
        }
        HealthEvent::Cleared { port, .. } => Entry { kind: Kind::Cleared, ..entry }.at(port),
        HealthEvent::Storm { .. } => Entry { kind: Kind::Warning, ..entry },
        _ => entry,
    }
}

impl ErrorRise {
    /// One for each counter that a performance manager saw rise.
    pub fn of(time: Time, errors: &PortErrors) -> impl Iterator<Item = Self> {
        let port = (errors.port.node().guid(), errors.port.number());
        rises(errors).map(move |(counter, count)| Self::new(time, port, counter, count))
    }
}

fn rises(errors: &PortErrors) -> impl Iterator<Item = (&'static str, u64)> {
    let blocks = Some(("UncorrectableBlocks", errors.fec_uncorrectable)).filter(|it| it.1 > 0);
    errors.rises.iter().map(|&(counter, count)| (counter.name(), count)).chain(blocks)
}
