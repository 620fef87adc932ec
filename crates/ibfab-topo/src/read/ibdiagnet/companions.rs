//! The files that lie beside the topology in an `ibdiagnet` folder, and add to it.

use ibfab_text::{decode, numbered_lines};
use ibfab_wire::perf::Counter;
use ibfab_wire::smp::{Priority, SmState};
use ibfab_wire::{PKey, PortNum};

use super::unclosed;
use crate::read::cursor::Cursor;
use crate::read::problem::{Warning, WarningKind, excerpt};
use crate::{Fabric, Facts, Format, Parsed, Port, SavedCounter, SavedManager};

/// A line of a companion that makes no sense, and its number.
type BadLine<'a> = (usize, &'a str);

/// Takes from each companion what `parsed` lacks. `load` gives the file with an ending, if any.
pub(crate) fn add_companions<E>(
    parsed: &mut Parsed,
    mut load: impl FnMut(&str) -> Result<Option<Vec<u8>>, E>,
) -> Result<(), E> {
    if parsed.format != Format::IbdiagnetDatabase
        && let Some(bytes) = load("net_dump")?
    {
        add_net_dump(parsed, &bytes);
    }
    type Reader = for<'a> fn(&'a str, &Fabric, &mut Facts) -> Result<(), BadLine<'a>>;
    let ports = || parsed.facts.ports().map(|(_, _, facts)| facts);
    let companions: [(&str, bool, Reader); _] = [
        ("sm", parsed.facts.managers.is_some(), read_managers),
        ("pkey", ports().any(|port| port.p_keys.is_some()), read_p_keys),
        ("pm", ports().any(|port| !port.counters.is_empty()), read_counters),
    ];
    for (ending, _, read) in companions.into_iter().filter(|(_, is_known, _)| !is_known) {
        let Some(bytes) = load(ending)? else { continue };
        // Half of a list would pass for managers and members that are missing.
        let (text, mut facts) = (decode(&bytes), parsed.facts.clone());
        match (unclosed(&text), read(&text, &parsed.fabric, &mut facts)) {
            (None, Ok(())) => parsed.facts = facts,
            (Some(warning), _) => leave_out(parsed, ending, &warning.to_string()),
            (_, Err((line, text))) => {
                leave_out(
                    parsed,
                    ending,
                    &format!("line {line} does not fit this fabric: {}", excerpt(text)),
                );
            }
        }
    }
    Ok(())
}

fn leave_out(parsed: &mut Parsed, ending: &str, why: &str) {
    let message = format!("the .{ending} file beside it was left out: {why}");
    parsed.warnings.insert(0, Warning::new(1, WarningKind::LostDetail, message));
}

/// It has the labels of the switches' ports, and the states of those without a cable.
fn add_net_dump(parsed: &mut Parsed, bytes: &[u8]) {
    let dump = match crate::read(bytes) {
        Ok(dump) => dump,
        Err(error) => return leave_out(parsed, "net_dump", &error.to_string()),
    };
    let mut builder = parsed.fabric.to_builder();
    for port in dump.fabric.switches().flat_map(|switch| switch.ports()) {
        let own =
            parsed.fabric.port_by_guid(port.guid()).and_then(|it| it.node().port(port.number()));
        let Some(own) = own else { continue };
        port.panel_label()
            .into_iter()
            .for_each(|label| _ = builder.set_panel_label(own.key(), label));
        if let Some(facts) = dump.facts.port(port) {
            *parsed.facts.port_mut(own.node().guid(), own.number()) = facts.clone();
        }
    }
    parsed.fabric = builder.build().expect("labels change no node");
}

/// The lines that are neither comments nor rules.
fn content(text: &str) -> impl Iterator<Item = (usize, &str)> {
    numbered_lines(text).filter(|(_, line)| !line.starts_with(['#', '-']))
}

fn after<'a>(line: &'a str, words: &str) -> Option<Cursor<'a>> {
    let at = line.to_ascii_lowercase().rfind(words)?;
    Some(Cursor::new(&line[at + words.len()..]))
}

/// The end port in `node1/P1 lid=0x0004 guid=0x0002c90300005679 dev=4123`.
fn end_port<'a>(line: &str, fabric: &'a Fabric) -> Option<Port<'a>> {
    fabric.port_by_guid(after(line, "guid=")?.guid()?)
}

/// ```text
/// SM - master
///   Port=0 lid=0x0001 guid=0x0002c90300001234 dev=54000 priority:12
/// ```
fn read_managers<'a>(text: &'a str, fabric: &Fabric, facts: &mut Facts) -> Result<(), BadLine<'a>> {
    // Version 1 misspells the second.
    const STATES: &[(&str, SmState)] = &[
        ("master", SmState::Master),
        ("dicovering", SmState::Discovering),
        ("discover", SmState::Discovering),
        ("standby", SmState::Standby),
        ("not", SmState::NotActive),
    ];
    let (mut state, mut managers) = (None, Vec::new());
    for (number, line) in content(text) {
        let mut cursor = Cursor::new(line);
        if cursor.eat("SM") && cursor.eat("-") {
            state = cursor.one_of(STATES);
        } else if after(line, "guid=").is_some() {
            let priority = after(line, "priority:").and_then(|mut it| Priority::new(it.number()?));
            let (port, role) =
                end_port(line, fabric).zip(state.zip(priority)).ok_or((number, line))?;
            managers.push(SavedManager { port_guid: port.guid(), role: Some(role), act_count: 0 });
        }
    }
    facts.managers = after(text, "sm report").map(|_| managers);
    Ok(())
}

/// ```text
/// GROUP PKey:0x7fff Hosts:2
///   Full node1/P1 lid=0x0004 guid=0x0002c90300005679 dev=4123
/// ```
fn read_p_keys<'a>(text: &'a str, fabric: &Fabric, facts: &mut Facts) -> Result<(), BadLine<'a>> {
    let mut group = None;
    for (number, line) in content(text) {
        let mut cursor = Cursor::new(line);
        if cursor.eat("GROUP") && cursor.eat("PKey:") {
            group = cursor.number().map(PKey::new);
        } else if after(line, "guid=").is_some() {
            let (port, key) = end_port(line, fabric).zip(group).ok_or((number, line))?;
            let key =
                if cursor.eat("Full") || cursor.eat("Both") { key.full() } else { key.limited() };
            facts
                .port_mut(port.node().guid(), port.number())
                .p_keys
                .get_or_insert_default()
                .push(key);
        }
    }
    Ok(())
}

/// ```text
/// Port=7 lid=0x0001 guid=0x0002c90300001234 dev=54000
/// symbol_error_counter = 0x0
/// ```
fn read_counters<'a>(text: &'a str, fabric: &Fabric, facts: &mut Facts) -> Result<(), BadLine<'a>> {
    let mut current = None;
    for (number, line) in content(text) {
        if after(line, "guid=").is_some() {
            current = Some(counted_port(line, fabric).ok_or((number, line))?);
        } else if let Some((name, value)) = line.split_once('=')
            && let Some((counter, is_extended)) = counter_named(name.trim())
        {
            let port = current.ok_or((number, line))?;
            let Some(value) = Cursor::new(value).number().filter(super::is_a_count) else {
                continue;
            };
            let saved = &mut facts.port_mut(port.node().guid(), port.number()).counters;
            // Some adapters leave a few of their wide counters at zero.
            saved.retain(|it| {
                it.counter != counter || (it.value > 0, it.is_extended) > (value > 0, is_extended)
            });
            if saved.iter().all(|it| it.counter != counter) {
                saved.push(SavedCounter { counter, value, is_extended, rise: None });
            }
        }
    }
    Ok(())
}

/// A switch's ports share a GUID. The number is in `Port=7`, or else ends the name, as in `U1/P7`.
fn counted_port<'a>(line: &str, fabric: &'a Fabric) -> Option<Port<'a>> {
    let end = end_port(line, fabric)?;
    if !end.node().is_switch() {
        return Some(end);
    }
    let mut cursor = Cursor::new(line);
    let number = if cursor.eat("Port=") { cursor.number() } else { after(line, "/p")?.number() };
    end.node().port(PortNum::new(number?))
}

/// The counter with a name such as `port_xmit_data_extended`, and whether that is its wide form.
fn counter_named(name: &str) -> Option<(Counter, bool)> {
    const OWN_NAMES: [(&str, Counter); 4] = [
        ("linkdowncounter", Counter::LinkDowned),
        ("portxmitdiscard", Counter::XmitDiscards),
        ("excesivebuffererrors", Counter::BufferOverruns),
        ("excessivebuffererrors", Counter::BufferOverruns),
    ];
    let name = name.replace('_', "").to_ascii_lowercase();
    let stem = name.strip_suffix("extended").or(name.strip_suffix("ext")).unwrap_or(&name);
    let own = OWN_NAMES.iter().find(|(own, _)| *own == stem).map(|&(_, counter)| counter);
    let counter = own.or_else(|| stem.parse().ok())?;
    Some((counter, stem != name || counter.basic_max().is_none()))
}
