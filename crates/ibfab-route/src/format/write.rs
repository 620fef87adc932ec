//! Writes a folder of table files, and `opensm-lfts.dump` itself.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use ibfab_topo::{Fabric, Node, Port, PortId};
use ibfab_wire::{Escaped, Lid, NodeType};
use rayon::prelude::*;

use super::{FileError, LFTS_FILE, PATH_SL_FILE, SL_TO_VL_FILE};
use crate::{NO_ROUTE, Routes, Tables};

/// With more entries than this, only the first table of `opensm-lfts.dump` says which port has
/// each LID. The remarks would make the file six times as large: gigabytes.
const MOST_REMARKS: usize = 2_000_000;

/// Routes, ready to be written as files. The [module](super) lists them.
#[derive(Debug)]
pub struct Dump<'a> {
    pub(super) fabric: &'a Fabric,
    pub(super) routes: &'a Routes,
    pub(super) groups: Vec<(Lid, &'a [PortId])>,
}

type FileWriter<'a> = fn(&Dump<'a>, &mut dyn Write) -> io::Result<()>;

impl<'a> Dump<'a> {
    /// Prepares to write `routes`. For bare tables, pass [`Routes::new`].
    pub fn new(fabric: &'a Fabric, routes: &'a Routes) -> Self {
        Self { fabric, routes, groups: Vec::new() }
    }

    /// Adds a multicast group, given as the switch ports that forward it.
    #[must_use]
    pub fn with_multicast(mut self, mlid: Lid, ports: &'a [PortId]) -> Self {
        self.groups.push((mlid, ports));
        self
    }

    /// Writes every file into `folder`, which is made if need be.
    ///
    /// Earlier files are replaced only once all the new ones are complete. With one VL, an earlier
    /// `psl` and `slvl` are removed, since they would no longer be true.
    ///
    /// # Errors
    /// If the folder or a file cannot be written.
    pub fn write_folder(&self, folder: impl AsRef<Path>) -> Result<(), FileError> {
        let folder = folder.as_ref();
        let files: [(&str, FileWriter<'a>); 6] = [
            (LFTS_FILE, |dump, out| dump.write_lfts(out)),
            ("opensm-subnet.lst", Self::write_subnet),
            ("opensm.fdbs", Self::write_fdbs),
            ("opensm.mcfdbs", Self::write_mcfdbs),
            (PATH_SL_FILE, Self::write_path_sls),
            (SL_TO_VL_FILE, Self::write_sl_to_vl),
        ];
        let has_vls = self.routes.sls().is_some() || self.routes.sl_to_vl_tables().is_some();
        let (wanted, stale) = files.split_at(if has_vls { 6 } else { 4 });
        let draft = |name: &str| folder.join(format!(".{name}.{}.part", std::process::id()));

        fs::create_dir_all(folder).map_err(FileError::io(folder))?;
        let drafted = wanted.par_iter().try_for_each(|&(name, writer)| {
            self.write_file(&draft(name), writer).map_err(FileError::io(&folder.join(name)))
        });
        let outcome = drafted.and_then(|()| {
            for (name, _) in wanted {
                let path = folder.join(name);
                fs::rename(draft(name), &path).map_err(FileError::io(&path))?;
            }
            let mut stale = stale.iter().map(|(name, _)| folder.join(name)).filter(|p| p.exists());
            stale.try_for_each(|path| fs::remove_file(&path).map_err(FileError::io(&path)))
        });
        if outcome.is_err() {
            // The first error is the one to report, and some drafts may never have been made.
            wanted.iter().for_each(|(name, _)| drop(fs::remove_file(draft(name))));
        }
        outcome
    }

    fn write_file(&self, path: &Path, writer: FileWriter<'a>) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, File::create(path)?);
        writer(self, &mut out)?;
        out.flush()
    }

    /// Writes the unicast tables as an `opensm-lfts.dump`.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_lfts(&self, mut out: impl Write) -> io::Result<()> {
        let owners = self.owners();
        let top = owners.len().saturating_sub(1);
        let start = |lid: usize| format!("0x{lid:04x} ");
        let mut with_remarks = TableTemplate::new(owners.len(), start, |lid| remark(owners[lid]));
        let mut bare = TableTemplate::new(owners.len(), start, |_| "\n".to_owned());
        let remarks_throughout = top * self.fabric.switch_count() <= MOST_REMARKS;

        for (index, switch) in self.fabric.switches().enumerate() {
            writeln!(
                out,
                "Unicast lids [0-{top}] of switch Lid {} guid 0x{:016x} ('{}'):",
                switch.lid().map_or(0, Lid::get),
                switch.guid().get(),
                Escaped(switch.description()),
            )?;
            let template =
                if remarks_throughout || index == 0 { &mut with_remarks } else { &mut bare };
            template.print(row_of(self.routes.tables(), switch), &mut out)?;
            writeln!(out, "{top} lids dumped")?;
        }
        Ok(())
    }

    /// The port that has each LID, up to the highest.
    pub(super) fn owners(&self) -> Vec<Option<Port<'a>>> {
        let top = self.fabric.end_ports().flat_map(Port::lids).max();
        let mut owners = vec![None; top.map_or(0, |top| top.index() + 1)];
        for port in self.fabric.end_ports() {
            port.lids().for_each(|lid| owners[lid.index()] = Some(port));
        }
        owners
    }
}

/// A switch's entries, or none if the tables do not know it.
pub(super) fn row_of<'a>(tables: &'a Tables, switch: Node<'_>) -> &'a [u8] {
    tables.row_by_guid(switch.guid()).unwrap_or_default()
}

/// OpenSM reads the port GUID from this remark, to follow a port whose LID has changed.
fn remark(owner: Option<Port<'_>>) -> String {
    let Some(port) = owner else { return " # unknown node and type\n".to_owned() };
    let kind = match port.node().node_type() {
        NodeType::Switch => "Switch",
        NodeType::Router => "Router",
        _ => "Channel Adapter",
    };
    let description = Escaped(port.node().description());
    format!(" # {kind} portguid 0x{:016x}: '{description}'\n", port.guid().get())
}

/// The text of a table, a line for each LID, in which only the ports differ from switch to switch.
///
/// Formatting it once and filling in three digits a line is what makes dumps fast.
pub(super) struct TableTemplate {
    text: Vec<u8>,
    /// For each LID, its line and the place of its port.
    lines: Vec<(Range<usize>, usize)>,
}

impl TableTemplate {
    pub(super) fn new(
        lids: usize,
        before_port: impl Fn(usize) -> String,
        after_port: impl Fn(usize) -> String,
    ) -> Self {
        let mut template = Self { text: Vec::new(), lines: Vec::with_capacity(lids) };
        for lid in 0..lids {
            let start = template.text.len();
            template.text.extend(before_port(lid).bytes());
            let port = template.text.len();
            template.text.extend("000".bytes().chain(after_port(lid).bytes()));
            template.lines.push((start..template.text.len(), port));
        }
        template
    }

    /// Writes the lines of the LIDs that `table` has a port for.
    pub(super) fn print(&mut self, table: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let mut ready = 0..0;
        for ((line, place), &port) in self.lines.iter().zip(table) {
            if port == NO_ROUTE {
                out.write_all(&self.text[ready])?;
                ready = line.end..line.end;
            } else {
                let digits = [port / 100, port / 10 % 10, port % 10].map(|digit| b'0' + digit);
                self.text[*place..place + 3].copy_from_slice(&digits);
                ready.end = line.end;
            }
        }
        out.write_all(&self.text[ready])
    }
}
