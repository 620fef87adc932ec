//! Reads saved tables and fits them to a fabric.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use ibfab_text::Bounded;
use ibfab_topo::{Fabric, Node, NodeId, Port};
use ibfab_wire::{Guid, Lid, Lmc};

use super::lines::{for_each_line, until_done};
use super::parse::{Entry, Line, path_sl};
use super::slvl::SavedSlToVl;
use super::{
    FileError, LFTS_FILE, MAX_ENTRIES, MAX_FILE_BYTES, OPENSM_SL_TO_VL_FILE, PATH_SL_FILE,
    SL_TO_VL_FILE,
};
use crate::{NO_ROUTE, PathSls, Routes, SlToVlTables, Tables};

/// Rows of bytes by LID, for nodes known by their GUIDs. A row may be short.
type Rows = BTreeMap<Guid, Vec<u8>>;

/// After so many lines without a table, a file is something else.
const MAX_IDLE_LINES: usize = 1_000_000;

/// What a table counts towards [`MAX_ENTRIES`] before it has any, for the memory that it takes.
const MIN_ROW: usize = 1024;

/// Forwarding tables read from `opensm-lfts.dump`, from the `.fdbs` file of OpenSM or `ibdiagnet`,
/// or from the output of `dump_fts` or `ibroute`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SavedTables {
    ports: Rows,
    /// Empty unless there was a `psl` file.
    sls: Rows,
    /// Empty unless there was also a file of SL2VL tables.
    sl_to_vl: SavedSlToVl,
    /// By LID, the port GUID that the file gave for it.
    owners: Vec<Option<Guid>>,
}

impl SavedTables {
    /// Reads a file, or a folder.
    ///
    /// Of a folder that has an `opensm-lfts.dump`, that file is read, and `psl` if it is there.
    /// With `psl` go the SL2VL tables of `slvl` or `opensm-sl2vl.dump`. Of a folder with an `.fdbs`
    /// file, that is read. Of any other, every file is read, as when each holds one switch's
    /// `ibroute`.
    ///
    /// # Errors
    /// If a file cannot be read, a line is wrong, or there is no table at all.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let mut saved = Self::default();
        if !path.is_dir() {
            saved.add_tables(open(path)?, path)?;
        } else if path.join(LFTS_FILE).is_file() {
            let (tables, sls) = (path.join(LFTS_FILE), path.join(PATH_SL_FILE));
            saved.add_tables(open(&tables)?, &tables)?;
            if sls.is_file() {
                saved.add_sls(open(&sls)?, &sls)?;
                let files = [SL_TO_VL_FILE, OPENSM_SL_TO_VL_FILE].map(|name| path.join(name));
                if let Some(sl_to_vl) = files.iter().find(|file| file.is_file()) {
                    saved.sl_to_vl = SavedSlToVl::read(open(sl_to_vl)?, sl_to_vl)?;
                }
            }
        } else {
            let mut files = files_in(path)?;
            if files.iter().any(|file| is_fdbs(file)) {
                files.retain(|file| is_fdbs(file));
            }
            for file in files {
                saved.add_tables(open(&file)?, &file)?;
            }
        }
        saved.unless_empty(path)
    }

    /// Reads the tables in the folder of this topology file, if it has any.
    ///
    /// # Errors
    /// If a file cannot be read, or a line is wrong.
    pub fn beside(topology: impl AsRef<Path>) -> Result<Option<Self>, FileError> {
        let topology = topology.as_ref();
        let folder = topology.parent().filter(|it| *it != "").unwrap_or(Path::new("."));
        // A run of `ibdiagnet` has many large files, and tables in only this one.
        let is_a_run =
            topology.with_extension("db_csv").is_file() && !folder.join(LFTS_FILE).is_file();
        let fdbs = topology.with_extension("fdbs");
        match if is_a_run {
            fdbs.is_file().then(|| Self::read(fdbs))
        } else {
            Some(Self::read(folder))
        } {
            Some(Err(FileError::NoTables { .. })) => Ok(None),
            read => read.transpose(),
        }
    }

    /// Reads tables from a stream. `name` stands for it in errors.
    ///
    /// # Errors
    /// If the stream fails, a line is wrong, or there is no table at all.
    pub fn from_reader(input: impl BufRead, name: impl AsRef<Path>) -> Result<Self, FileError> {
        let mut saved = Self::default();
        saved.add_tables(input, name.as_ref())?;
        saved.unless_empty(name.as_ref())
    }

    /// The tables alone, for use before the fabric is known.
    pub fn into_tables(self) -> Tables {
        self.ports.into_iter().collect()
    }

    /// The routes just as they were saved, for a fabric that still has the same LIDs.
    pub fn routes(&self, fabric: &Fabric) -> Routes {
        let lids = fabric.end_ports().flat_map(|port| port.lids());
        self.fitted(fabric, &lids.map(|lid| (lid, lid)).collect::<Vec<_>>())
    }

    /// The routes for a fabric whose LIDs may have changed. Where the file says which port had a
    /// LID, the entries follow that port.
    pub fn routes_by_guid(&self, fabric: &Fabric) -> Routes {
        let mut old_bases = BTreeMap::new();
        for (lid, owner) in self.owners() {
            old_bases.entry(owner).or_insert(lid);
        }
        let mut moves = Vec::new();
        for port in fabric.end_ports() {
            let Some(old_base) = old_bases.get(&port.guid()).copied().or(port.lid()) else {
                continue;
            };
            for (old, new) in (old_base.get()..=u16::MAX).map(Lid::new).zip(port.lids()) {
                let owner = self.owners.get(old.index()).copied().flatten();
                moves.extend(owner.is_none_or(|owner| owner == port.guid()).then_some((old, new)));
            }
        }
        self.fitted(fabric, &moves)
    }

    /// Each LID that the file names a port for, in order, with that port's GUID.
    pub fn owners(&self) -> impl Iterator<Item = (Lid, Guid)> {
        (0..=u16::MAX).zip(&self.owners).filter_map(|(lid, owner)| Some((Lid::new(lid), (*owner)?)))
    }

    /// If no port of `fabric` has a LID, gives each the LIDs that the file names it for.
    pub fn lend_lids(&self, fabric: &mut Fabric) {
        if fabric.end_ports().any(|port| port.lid().is_some()) {
            return;
        }
        for run in self.owners().collect::<Vec<_>>().chunk_by(|one, next| one.1 == next.1) {
            let (base, guid) = run[0];
            let lmc = u8::try_from(run.len().ilog2()).ok().and_then(Lmc::new);
            if let Some(port) = fabric.port_by_guid(guid).map(Port::id) {
                fabric.set_lid(port, base, lmc.unwrap_or_default());
            }
        }
    }

    /// The lowest LID that the file gives to a port which has others in `fabric`, with its GUID.
    pub fn first_moved_lid(&self, fabric: &Fabric) -> Option<(Lid, Guid)> {
        self.owners().find(|&(lid, guid)| {
            let port = fabric.port_by_guid(guid).filter(|port| port.lid().is_some());
            port.is_some_and(|port| port.lids().all(|own| own != lid))
        })
    }

    /// The switches of `fabric` that have no table here.
    pub fn missing_switches(&self, fabric: &Fabric) -> Vec<NodeId> {
        let missing = |switch: &Node<'_>| !self.ports.contains_key(&switch.guid());
        fabric.switches().filter(missing).map(Node::id).collect()
    }

    /// Makes tables in which each `(old, new)` LID has the entries that were saved for `old`.
    fn fitted(&self, fabric: &Fabric, moves: &[(Lid, Lid)]) -> Routes {
        let switches: Vec<_> = fabric.switches().collect();
        let fit = |rows: &Rows| {
            Tables::from_fn(fabric, |switch, row| {
                let saved = rows.get(&switches[switch].guid()).map_or(&[][..], Vec::as_slice);
                for &(old, new) in moves {
                    row[new.index()] = saved.get(old.index()).copied().unwrap_or(NO_ROUTE);
                }
            })
        };
        let routes = Routes::new(fit(&self.ports));
        let sls = (!self.sls.is_empty()).then(|| PathSls(fit(&self.sls)));
        self.sl_to_vl.add_to(fabric, routes.with_sls_and_tables(sls, None))
    }

    fn add_tables(&mut self, input: impl BufRead, path: &Path) -> Result<(), FileError> {
        // The table being read is kept out of the map, so that an entry needs no search.
        let mut current: Option<(Guid, Vec<u8>)> = None;
        let (mut has_tables, mut idle_lines) = (false, 0);
        let mut entries: usize = self.ports.values().map(|row| row.len().max(MIN_ROW)).sum();
        until_done(input, path, |text| {
            let line = Line::parse(text)?;
            let is_idle = line == Line::Other || !has_tables;
            idle_lines = if is_idle { idle_lines + 1 } else { 0 };
            match line {
                _ if idle_lines > MAX_IDLE_LINES && !has_tables => {
                    return Ok(ControlFlow::Break(()));
                }
                _ if idle_lines > MAX_IDLE_LINES => {
                    return Err(format!("the last {MAX_IDLE_LINES} lines are no part of a table"));
                }
                Line::UnicastHeading { switch } => {
                    (has_tables, entries) = (true, entries + MIN_ROW);
                    self.ports.extend(current.take());
                    current = Some((switch, self.ports.remove(&switch).unwrap_or_default()));
                }
                Line::OtherHeading => self.ports.extend(current.take()),
                Line::Entry(text) => {
                    if let Some((switch, row)) = &mut current {
                        let length = row.len();
                        self.add_entry(*switch, row, &Entry::parse(text)?)?;
                        entries += row.len() - length;
                    }
                }
                Line::Other => {}
            }
            match entries > MAX_ENTRIES {
                true => {
                    Err(format!("the tables have more than the limit of {MAX_ENTRIES} entries"))
                }
                false => Ok(ControlFlow::Continue(())),
            }
        })?;
        self.ports.extend(current);
        Ok(())
    }

    fn add_entry(&mut self, switch: Guid, row: &mut Vec<u8>, entry: &Entry) -> Result<(), String> {
        let (lid, port) = (entry.lid, entry.port);
        let earlier = std::mem::replace(slot(row, lid, NO_ROUTE), port);
        if earlier != NO_ROUTE && earlier != port {
            return Err(format!(
                "switch {switch} sends LID {lid} to port {port} here, and to port {earlier} \
                 earlier; keep one dump of each switch"
            ));
        }
        let owner = slot(&mut self.owners, lid, None);
        *owner = owner.or_else(|| entry.owner());
        Ok(())
    }

    /// Hosts use the SLs of their switch, so only the lines of switches are kept.
    fn add_sls(&mut self, input: impl BufRead, path: &Path) -> Result<(), FileError> {
        for_each_line(input, path, |text| {
            if let Some((node, lid, sl)) = path_sl(text)?
                && self.ports.contains_key(&node)
            {
                *slot(self.sls.entry(node).or_default(), lid, NO_ROUTE) = sl.get();
            }
            Ok(())
        })
    }

    fn unless_empty(self, path: &Path) -> Result<Self, FileError> {
        if self.ports.is_empty() {
            Err(FileError::NoTables { path: path.into() })
        } else {
            Ok(self)
        }
    }
}

impl From<Tables> for SavedTables {
    fn from(tables: Tables) -> Self {
        let ports = tables.rows().map(|(switch, row)| (switch, row.to_vec())).collect();
        Self { ports, ..Self::default() }
    }
}

/// The place of `lid` in a row, which grows if it must.
fn slot<T: Clone>(row: &mut Vec<T>, lid: Lid, blank: T) -> &mut T {
    if row.len() <= lid.index() {
        row.resize(lid.index() + 1, blank);
    }
    &mut row[lid.index()]
}

fn open(path: &Path) -> Result<impl BufRead, FileError> {
    Ok(BufReader::new(Bounded::open(path, MAX_FILE_BYTES).map_err(FileError::io(path))?))
}

fn is_fdbs(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("fdbs"))
}

/// The files of a folder by name, without the hidden ones that editors and file managers leave.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(FileError::io(folder))? {
        let entry = entry.map_err(FileError::io(folder))?;
        if entry.path().is_file() && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// Reads the SL2VL tables of a fabric's switches from `slvl` or `opensm-sl2vl.dump`. A pair of
/// ports that the file lacks has VL 0.
///
/// # Errors
/// If the file cannot be read, or a line is wrong.
pub fn read_sl_to_vl_tables(
    path: impl AsRef<Path>,
    fabric: &Fabric,
) -> Result<SlToVlTables, FileError> {
    let path = path.as_ref();
    Ok(SavedSlToVl::read(open(path)?, path)?.fitted(fabric))
}
