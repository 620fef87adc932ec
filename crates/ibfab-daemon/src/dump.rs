//! Writes the topology, the LFTs and the MFTs to files, for the commands that read saved fabrics.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use atomic_write_file::AtomicWriteFile;
use ibfab_route::Routes;
use ibfab_route::format::Dump;
use ibfab_sm::SubnetManager;
use ibfab_topo::{Fabric, PortId};
use ibfab_wire::Lid;
use ibfab_wire::smp::SmState;

use crate::control::{Refusal, Reply, Response};

const TOPOLOGY_FILE: &str = "topology.txt";

/// A subnet and its routes at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    fabric: Arc<Fabric>,
    routes: Arc<Routes>,
    groups: Vec<(Lid, Vec<PortId>)>,
}

impl Snapshot {
    /// Takes a snapshot, without copying the graph or the tables. There is none during a sweep, or
    /// after a sweep that stopped early, since the graph and the tables may then disagree.
    pub fn of(manager: &SubnetManager) -> Option<Self> {
        manager.last_sweep().filter(|sweep| sweep.error.is_none() && !manager.is_sweeping())?;
        let (fabric, routes) = (manager.fabric()?.clone(), manager.routes()?.clone());
        let groups = manager.multicast_trees().map(|(lid, _, tree)| (lid, tree.ports().to_vec()));
        Some(Self { fabric, routes, groups: groups.collect() })
    }

    /// Writes the files that `ibfab route --out` does. Each is replaced all at once.
    ///
    /// # Errors
    /// If one cannot be written.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let dump = Dump::new(&self.fabric, &self.routes);
        let dump =
            self.groups.iter().fold(dump, |dump, (lid, ports)| dump.with_multicast(*lid, ports));
        dump.write_folder(folder).map_err(io::Error::other)?;

        let path = folder.join(TOPOLOGY_FILE);
        let write_topology = || {
            let mut file = BufWriter::new(AtomicWriteFile::open(&path)?);
            write!(file, "{}", self.fabric.ibnetdiscover())?;
            file.into_inner()?.commit()
        };
        write_topology().map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
    }
}

type DumpJob = (Snapshot, PathBuf, Option<Reply>);

/// Writes snapshots on a thread of its own, which starts with the first dump.
#[derive(Debug, Default)]
pub(crate) struct Dumper(Option<SyncSender<DumpJob>>);

impl Dumper {
    /// Queues a dump of the manager's subnet. It is refused during a sweep, and while others are
    /// queued.
    pub(crate) fn start(
        &mut self,
        manager: &SubnetManager,
        folder: Option<&Path>,
        reply: Option<Reply>,
    ) -> Result<(), Refusal> {
        let folder =
            folder.ok_or(Refusal::failed("there is no folder for dumps; set dump_files_dir"))?;
        let snapshot = Snapshot::of(manager).filter(|_| manager.state() == SmState::Master);
        let snapshot = snapshot.ok_or(Refusal::failed("the subnet is not settled; try again"))?;
        let jobs = self.0.get_or_insert_with(|| {
            let (jobs, to_write) = mpsc::sync_channel::<DumpJob>(1);
            thread::spawn(move || to_write.into_iter().for_each(write_dump));
            jobs
        });
        let busy = |_| Refusal::failed("an earlier dump is still being written; try again");
        jobs.try_send((snapshot, folder.to_owned(), reply)).map_err(busy)
    }
}

fn write_dump((snapshot, folder, reply): DumpJob) {
    // Routing uses the global pool, and must never queue behind a dump.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(io::Error::other);
    let outcome = match pool.and_then(|pool| pool.install(|| snapshot.write(&folder))) {
        Ok(()) => {
            let text = format!("wrote the topology and the tables to {}", folder.display());
            tracing::info!(event = "dump", "{text}");
            Ok(Response::Done(text))
        }
        Err(error) => {
            tracing::warn!(event = "dump", "cannot write the dump: {error}");
            Err(Refusal::failed(format!("cannot write the dump: {error}")))
        }
    };
    _ = reply.map(|reply| reply.send(outcome));
}
