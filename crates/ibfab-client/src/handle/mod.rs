//! The async client: a handle that sends commands, and one task that drives the port.

mod backpressure;
mod driver;
mod events;
mod job;
mod nodes;
mod options;
mod sa;
mod shared_queue;
mod topology;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ibfab_mad::{Agent, AsyncTransport, PortStatus, Protocol, TransportError};
use ibfab_scan::counters::Reader;
use tokio::sync::{mpsc, oneshot};

use self::backpressure::{RequestQueue, Waiter};
use self::driver::{Command, Driver};
pub use self::events::Events;
use self::job::Run;
pub use self::options::Options;
pub use self::topology::{TopologyChange, TopologyChanges};

/// One port, shared by any number of tasks on tokio. Clones are cheap, and use the same port.
///
/// A task in the background keeps as many requests in flight as the [`Options`] allow, and follows
/// subnet administration to a new master. Dropping a call's future cancels it: what has not been
/// sent never is, and nothing is sent again. The port closes once every clone and every stream has
/// been dropped, and the SA has been told that the subscriptions have ended.
///
/// ```
/// use ibfab_client::Handle;
/// use ibfab_mad::Request;
/// use ibfab_wire::smp::NodeDescription;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # use ibfab_topo::{Generator, Shape};
/// # let plan = Generator::new(Shape::KAry { radix: 4 }).generate()?;
/// # let port = ibfab_testbed::Testbed::start(&plan)?.default_port();
/// // On a real fabric, the port comes from `ibfab_umad::AsyncUmad::open`.
/// let handle = Handle::new(port);
/// let fabric = handle.fabric().await?;
///
/// let lids = fabric.switches().filter_map(|switch| switch.lid());
/// let names = handle.batch(lids.map(|lid| Request::<NodeDescription>::get(lid, 0)));
/// let (names, counters) = tokio::try_join!(names, handle.counters(&fabric))?;
///
/// assert_eq!(names.iter().flatten().count(), 20);
/// assert!(fabric.host_ports().all(|port| counters.get(port).is_some()));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Handle(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    commands: mpsc::UnboundedSender<Command>,
    shared: Arc<Shared>,
    options: Options,
    /// The two queues are separate, so that a dead SA delays no request to a node.
    node_queue: RequestQueue,
    sa_queue: RequestQueue,
    /// The reader remembers each PMA's capabilities. The lock lets only one sample be read at a time.
    reader: tokio::sync::Mutex<Option<Reader>>,
    discovery_lock: tokio::sync::Mutex<()>,
}

/// What the driver tells every handle.
#[derive(Debug, Default)]
struct Shared {
    /// The port as it last was while Active.
    active_status: Mutex<Option<PortStatus>>,
    /// The port as its transport last told it, Active or not, which takes no SMP.
    status: Mutex<Option<PortStatus>>,
    failure: OnceLock<TransportError>,
}

impl Shared {
    fn active_status(&self) -> std::sync::MutexGuard<'_, Option<PortStatus>> {
        self.active_status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note_status(&self, status: Option<PortStatus>) {
        *self.status.lock().unwrap_or_else(PoisonError::into_inner) = status;
    }

    /// Why the driver has gone.
    fn failure(&self) -> TransportError {
        let ended = || {
            TransportError::new("the port's task has ended: it panicked, or its runtime stopped")
        };
        self.failure.get_or_init(ended).clone()
    }
}

impl Handle {
    /// Takes over a port, with the default [`Options`]. The port need not be Active yet.
    ///
    /// # Panics
    /// Outside a tokio runtime, or in one without timers.
    pub fn new(port: impl AsyncTransport + Send + 'static) -> Self {
        Self::with_options(port, Options::default())
    }

    /// Takes over a port.
    ///
    /// # Panics
    /// Outside a tokio runtime, or in one without timers.
    pub fn with_options(port: impl AsyncTransport + Send + 'static, options: Options) -> Self {
        let (shared, (commands, inbox)) = (Arc::<Shared>::default(), mpsc::unbounded_channel());
        tokio::spawn(Driver::new(port, options, inbox, Arc::clone(&shared)).run());
        Self(Arc::new(Inner {
            commands,
            shared,
            options,
            node_queue: RequestQueue::for_nodes(),
            sa_queue: RequestQueue::for_sa(),
            reader: Default::default(),
            discovery_lock: Default::default(),
        }))
    }

    /// Has `agent` answer on this port from now on. Its handlers run on the port's task, so they
    /// must not block.
    ///
    /// # Errors
    /// If another program on the port receives these requests, or the port has failed.
    pub async fn serve(&self, agent: Agent) -> Result<(), TransportError> {
        self.call(|reply| Command::Serve(agent, reply)).await?
    }

    /// Drives a state machine on this port until `is_done` says so, and gives it back.
    ///
    /// Its windows must use [streams](ibfab_mad::Window::new) that nothing else on the port is
    /// using, such as 8 to 11.
    ///
    /// # Errors
    /// If the port fails.
    pub async fn run<P: Protocol + Send + 'static>(
        &self,
        protocol: P,
        is_done: impl FnMut(&mut P) -> bool + Send + 'static,
    ) -> Result<P, TransportError> {
        self.call(|reply| Command::Run(Box::new(Run { protocol, is_done, reply }))).await
    }

    /// A driver that has gone drops the command, and so wakes whoever waits for it.
    fn command(&self, command: Command) {
        _ = self.0.commands.send(command);
    }

    async fn call<A>(
        &self,
        command: impl FnOnce(oneshot::Sender<A>) -> Command,
    ) -> Result<A, TransportError> {
        let (reply, receiver) = oneshot::channel();
        self.command(command(reply));
        self.reply(receiver).await
    }

    async fn reply<A>(&self, receiver: oneshot::Receiver<A>) -> Result<A, TransportError> {
        receiver.await.map_err(|_| self.0.shared.failure())
    }
}
