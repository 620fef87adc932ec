//! Reads SL2VL tables: `slvl`, and OpenSM's `opensm-sl2vl.dump`.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::Path;

use ibfab_topo::{Fabric, NodeId};
use ibfab_wire::{Guid, PortNum, Vl};

use super::FileError;
use super::lines::for_each_line;
use super::parse::hex;
use crate::{Routes, SlToVlTables};

/// The VL of each SL, by switch, input and output.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct SavedSlToVl(BTreeMap<(Guid, PortNum, PortNum), [Vl; 16]>);

impl SavedSlToVl {
    /// `slvl` has lines such as `0x0002c90300001234 1 2 0x01 0x23 ...`. OpenSM's dump has
    /// `Switch 0x0002c90300001234, base LID ...`, and under it `1 2 : 0 1 2 3 ...`.
    pub(super) fn read(input: impl BufRead, path: &Path) -> Result<Self, FileError> {
        let (mut saved, mut heading) = (Self::default(), None);
        for_each_line(input, path, |line| {
            let line = String::from_utf8_lossy(line);
            let words: Vec<_> =
                line.split([' ', '\t', ':', ',']).filter(|it| !it.is_empty()).collect();
            let (switch, fields) = match words[..] {
                [first, ref fields @ ..] if hex(first.as_bytes()).is_some() => {
                    (hex(first.as_bytes()), fields)
                }
                [first, ..] if first.parse::<u8>().is_ok() => (heading, &words[..]),
                [first, second, ..] if !first.starts_with('#') => {
                    heading =
                        hex(second.as_bytes()).filter(|_| first.eq_ignore_ascii_case("switch"));
                    return Ok(());
                }
                _ => return Ok(()),
            };
            let (input, output, vls) = parse_port_pair(fields).ok_or(
                "expected an input port, an output port and the VLs of 16 SLs, as in \
                 \"0x0002c90300001234 1 2 0x01 0x23 0x45 0x67 0x01 0x23 0x45 0x67\"",
            )?;
            saved.0.extend(switch.map(|guid| ((Guid::new(guid), input, output), vls)));
            Ok(())
        })?;
        Ok(saved)
    }

    /// A pair of ports that was not saved has VL 0. If all the saved tables keep each SL on the VL
    /// of its number, the routes need no SL2VL tables.
    pub(super) fn add_to(&self, fabric: &Fabric, routes: Routes) -> Routes {
        let (plain, used) = (routes.sl_to_vl(), usize::from(routes.sl_count()));
        if self.0.values().all(|vls| vls[..used] == plain[..used]) {
            return routes;
        }
        routes.with_sl_to_vl_tables(self.fitted(fabric))
    }

    /// `slvl` names a switch by its node GUID, and OpenSM by that of its port.
    pub(super) fn fitted(&self, fabric: &Fabric) -> SlToVlTables {
        SlToVlTables::from_fn(fabric, |switch, input, output| {
            let switch = fabric.node(NodeId::from_index(switch));
            let saved = |guid| self.0.get(&(guid, input, output)).copied();
            saved(switch.guid())
                .or_else(|| saved(switch.first_port().guid()))
                .unwrap_or([Vl::ZERO; 16])
        })
    }
}

fn parse_port_pair(words: &[&str]) -> Option<(PortNum, PortNum, [Vl; 16])> {
    let [input, output, rest @ ..] = words else { return None };
    let mut vls = Vec::new();
    for word in rest {
        match hex(word.as_bytes()) {
            Some(pair) => {
                let pair = u8::try_from(pair).ok()?;
                vls.extend([pair >> 4, pair].map(Vl::from_low_bits));
            }
            None => vls.push(Vl::new(word.parse().ok()?)?),
        }
    }
    let port = |word: &str| word.parse().ok().map(PortNum::new);
    Some((port(input)?, port(output)?, vls.try_into().ok()?))
}
