//! What drops a packet on a path that the LFTs deliver: partition enforcement and SL2VL tables.

use ibfab_scan::Register;
use ibfab_topo::Port;
use ibfab_wire::smp::SlToVlTable;
use ibfab_wire::{PKey, PortNum, Sl, Vl};

use crate::findings::Place;
use crate::findings::evidence::{LiveSubnet, PortStates};

/// How many cables a packet crosses before it is dropped, and where that is.
pub(in crate::findings) type PacketDrop = (usize, Place);

/// The keys of `source` with which a packet gets over `exits` and is taken in at their end, or the
/// place where the last of them is dropped. `None` if the tables are not known.
pub(in crate::findings) fn usable_p_keys(
    states: &PortStates<'_>,
    source: Port<'_>,
    exits: &[Port<'_>],
    wanted: Option<PKey>,
) -> Option<Result<Vec<PKey>, PacketDrop>> {
    let target = exits.last()?.peer()?.end_port();
    let (mut keys, theirs) = (states.p_keys(source.end_port())?.to_vec(), states.p_keys(target)?);
    if let Some(wanted) = wanted {
        keys.retain(|key| key.base() == wanted.base());
        if keys.is_empty() {
            return Some(Err((
                0,
                Place::port(source)
                    .with(format_args!("it is not in partition {}", wanted.limited())),
            )));
        }
    }
    let shared = keys.iter().find(|key| theirs.iter().any(|it| it.base() == key.base())).copied();
    keys.retain(|&key| theirs.iter().any(|it| it.matches(key)));
    if keys.is_empty() {
        let why = match (shared, wanted) {
            (Some(key), Some(_)) => {
                format!("both ports are only limited members of partition {key}")
            }
            (Some(key), None) => {
                format!("the two ports share no partition but as limited members, such as {key}")
            }
            (None, Some(key)) => format!("it is not in partition {}", key.limited()),
            (None, None) => "the two ports share no partition".to_owned(),
        };
        return Some(Err((exits.len(), Place::port(target).with(why))));
    }
    for (hop, &exit) in exits.iter().enumerate() {
        type PKeyFilter<'a> = fn(&PortStates<'a>, Port<'_>, PKey) -> bool;
        for (crossed, port, allows) in [
            (hop, exit, PortStates::allows_outbound as PKeyFilter<'_>),
            (hop + 1, exit.peer()?, PortStates::allows_inbound),
        ] {
            let first = keys[0];
            keys.retain(|&key| allows(states, port, key));
            if keys.is_empty() {
                let why = format_args!("it enforces partitions, and lacks P_Key {first}");
                return Some(Err((crossed, Place::port(port).with(why))));
            }
        }
    }
    Some(Ok(keys))
}

/// Each output port of a path, with the SL2VL table that applies to a packet there.
pub(in crate::findings) fn sl2vl_registers<'a>(
    exits: &[Port<'a>],
) -> impl Iterator<Item = (Port<'a>, Register)> {
    let entrances = exits.iter().map(|exit| exit.peer().map_or(PortNum::MANAGEMENT, Port::number));
    let inputs = [PortNum::MANAGEMENT].into_iter().chain(entrances);
    exits.iter().zip(inputs).map(|(&exit, input)| (exit, Register::SlToVl { input }))
}

/// The first of `exits` whose SL2VL table drops `sl`.
pub(in crate::findings) fn sl_drop(
    live: &LiveSubnet<'_>,
    exits: &[Port<'_>],
    sl: Sl,
) -> Option<PacketDrop> {
    sl2vl_registers(exits).enumerate().find_map(|(hop, (exit, register))| {
        let vl = live.subnet.attribute::<SlToVlTable>(live.place(exit)?.item(register))?.vl(sl);
        let in_use = live.info(exit)?.operational_vls();
        let why = match vl == Vl::MAX {
            true => "its SL2VL table drops",
            false if vl.get() >= in_use.count()? => "it does not run the VL of",
            false => return None,
        };
        Some((hop, Place::port(exit).with(format_args!("{why} SL {}", sl.get()))))
    })
}
