//! The [`Testbed`], through which a test starts managers, causes faults and lets time pass.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ibfab_mad::{Agent, Instant, Transmit, TransportError};
use ibfab_sim::{ClientError, FaultError, Options, Simulator};
use ibfab_sm::{Config, SubnetManager};
use ibfab_topo::{Fabric, FindError, IdMap, NodeSpec, Port, PortId};
use ibfab_wire::PortNum;
use ibfab_wire::smp::{Priority, SmState, Trap};

use crate::TestPort;
use crate::manager::Manager;

/// What [`Testbed::after`] schedules.
type Action = Box<dyn FnOnce(&Testbed) + Send>;
type Subnet = crate::subnet::Subnet<Action>;

/// How much virtual time a manager gets to settle into its role.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(600);

/// Why the testbed cannot do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TestbedError {
    /// No node or port has the name, or several do.
    #[error(transparent)]
    Find(#[from] FindError),
    /// The cable cannot be pulled or plugged in, or the node cannot be added.
    #[error(transparent)]
    Fault(#[from] FaultError),
    /// A manager already runs on the port.
    #[error(transparent)]
    Port(#[from] ClientError),
    /// Every host already runs a manager.
    #[error("no host is free for another manager: name a switch in `add_manager`")]
    NoFreeHost,
    /// No manager is master.
    #[error("no manager is master: add one, or let time pass after a failover")]
    NoMaster,
    /// The manager did not settle in ten minutes of virtual time.
    #[error("the manager neither swept nor became a standby: check that its port has a cable")]
    Unsettled,
}

type Result<T> = std::result::Result<T, TestbedError>;

/// A simulated subnet with its managers. Clones are handles to the same one.
///
/// A node or port is named as [`Fabric::find_port`] takes it: `node3`, `leaf1[5]`, or by GUID.
/// Every method here fails if the name does not fit. What the testbed lacks, the
/// [simulator](Self::simulator) may have.
#[derive(Clone)]
pub struct Testbed(Arc<Mutex<Subnet>>);

#[expect(clippy::missing_errors_doc, reason = "all fail alike, as `TestbedError` describes")]
impl Testbed {
    /// Powers `fabric` on, starts a manager of the highest priority on its last host, and returns
    /// once that has swept. The manager reads no counters, so that a quiet day takes moments.
    pub fn start(fabric: &Fabric) -> Result<Self> {
        let mut config = Config::default().with_health(ibfab_sm::health::Mode::Off);
        config.election.priority = Priority::MAX;
        Self::start_with(Simulator::new(fabric, Options::default()), config)
    }

    /// The same with a simulator and a configuration of your own.
    pub fn start_with(simulator: Simulator, config: Config) -> Result<Self> {
        let testbed = Self::without_manager(simulator);
        testbed.settle(testbed.free_host()?, config)?;
        Ok(testbed)
    }

    /// A subnet that nobody has brought up yet.
    pub fn without_manager(simulator: Simulator) -> Self {
        Self(Arc::new(Mutex::new(Subnet::new(simulator))))
    }

    /// Opens a port for the code under test. A port can be opened any number of times.
    pub fn port(&self, name: &str) -> Result<TestPort> {
        Ok(TestPort::open(self, self.find(name)?))
    }

    /// Opens the simulator's [default port](Simulator::default_port), usually the first host's.
    ///
    /// # Panics
    /// If the fabric has no node.
    pub fn default_port(&self) -> TestPort {
        let port = self.lock().simulator.default_port();
        TestPort::open(self, port.expect("the fabric has a node"))
    }

    /// The simulator, to inspect it or to cause any of its faults. Drop the guard before you use
    /// the testbed or a port again.
    pub fn simulator(&self) -> SimulatorGuard<'_> {
        SimulatorGuard(self.lock())
    }

    /// The time on the virtual clock.
    pub fn now(&self) -> Instant {
        self.lock().simulator.now()
    }

    /// Lets time pass while no port is read. An async test sleeps instead, so that its tasks run.
    pub fn run_for(&self, duration: Duration) {
        self.run(self.now() + duration, |_| false);
        self.lock().wake_ports(None);
    }

    /// Has `action` happen after `delay`, even while the code under test blocks on a port.
    pub fn after(&self, delay: Duration, action: impl FnOnce(&Self) + Send + 'static) {
        let mut subnet = self.lock();
        let due = subnet.simulator.now() + delay;
        subnet.actions.entry(due).or_default().push_back(Box::new(action));
        subnet.wake_ports(None);
    }

    /// Starts another manager, and returns at once. If it outranks the master, it takes over.
    pub fn add_manager(&self, name: &str, config: Config) -> Result<()> {
        self.launch(self.find(name)?, config)
    }

    /// Starts a manager with the master's configuration and the next lower priority on the last
    /// free host, and returns once it is a standby. If the master has priority 0, the lower GUID
    /// wins.
    pub fn add_standby(&self) -> Result<()> {
        let mut config = self.with_master(|master| master.config().clone())?;
        let lower = config.election.priority.get().saturating_sub(1);
        config.election.priority = Priority::from_low_bits(lower);
        self.settle(self.free_host()?, config)
    }

    /// Ends the master as a crash would. A standby takes over once it has noticed.
    pub fn kill_master(&self) -> Result<()> {
        let mut subnet = self.lock();
        let master = subnet.master().ok_or(TestbedError::NoMaster)?;
        let client = subnet.managers.remove(master).client;
        subnet.simulator.detach(client);
        subnet.wake_ports(None);
        Ok(())
    }

    /// Stops the master as its operator would, so that it first hands over to a standby.
    pub fn stop_master(&self) -> Result<()> {
        let now = self.now();
        self.with_master(|master| master.stop(now))
    }

    /// Calls `visit` with the master, to look at it or to give it a command. `visit` must not use
    /// the testbed.
    pub fn with_master<R>(&self, visit: impl FnOnce(&mut SubnetManager) -> R) -> Result<R> {
        let mut subnet = self.lock();
        let (now, master) = (subnet.simulator.now(), subnet.master());
        let master = &mut subnet.managers[master.ok_or(TestbedError::NoMaster)?];
        master.due = Some(now);
        let result = visit(&mut master.core);
        subnet.wake_ports(None);
        Ok(result)
    }

    /// Shows `tap` each MAD that a manager sends from now on, such as the reports of subnet
    /// administration. `tap` must not use the testbed.
    pub fn tap_managers(&self, tap: impl FnMut(Instant, &Transmit, &[u8]) + Send + 'static) {
        self.lock().tap = Some(Box::new(tap));
    }

    /// Powers on a new node, with its port 1 cabled to the free port `socket`. The simulator's ids
    /// [change](Simulator::add_node), but names and open ports stay.
    pub fn add_node(&self, spec: NodeSpec, socket: &str) -> Result<IdMap> {
        let mut simulator = self.simulator();
        let socket = simulator.find_port(socket)?;
        Ok(simulator.add_node(spec, &[(PortNum::new(1), socket)])?.1)
    }

    /// Pulls the cable at a port.
    pub fn pull_cable(&self, name: &str) -> Result<()> {
        let port = self.find(name)?;
        Ok(self.simulator().pull_cable(port).map(drop)?)
    }

    /// Puts back the cable that was last pulled from a port.
    pub fn restore_cable(&self, name: &str) -> Result<()> {
        let port = self.find(name)?;
        Ok(self.simulator().restore_cable(port).map(drop)?)
    }

    /// Has a node send a trap to the master, which reports it to its subscribers.
    pub fn raise_trap(&self, name: &str, trap: Trap) -> Result<()> {
        let port = self.find(name)?;
        self.simulator().raise_trap(port, trap);
        Ok(())
    }

    /// Puts an agent into a node. See [`Simulator::add_agent`].
    pub fn add_agent(&self, name: &str, agent: Agent) -> Result<()> {
        let mut simulator = self.simulator();
        let node = simulator.find_node(name)?;
        simulator.add_agent(node, agent);
        Ok(())
    }

    /// Makes every transport that is open on a port fail from now on, as when its adapter is reset.
    /// The port can be opened again.
    pub fn fail_port(&self, name: &str) -> Result<()> {
        let port = self.find(name)?;
        let mut guard = self.lock();
        let Subnet { simulator, ports, .. } = &mut *guard;
        let guid = simulator.node_info(port).port_guid();
        for (&client, port) in ports.iter_mut().filter(|(_, port)| port.guid == guid) {
            port.failure = Some(TransportError::new("the adapter was reset or removed"));
            simulator.detach(client);
        }
        guard.wake_ports(None);
        Ok(())
    }

    fn find(&self, name: &str) -> Result<PortId> {
        Ok(self.lock().simulator.find_port(name)?)
    }

    fn free_host(&self) -> Result<PortId> {
        let subnet = self.lock();
        let is_free =
            |port: &Port<'_>| subnet.managers.iter().all(|it| it.port_guid != port.guid());
        let hosts = subnet.simulator.blueprint().host_ports();
        let host = hosts.filter(|port| !port.node().is_built_in()).filter(is_free).last();
        host.map(Port::id).ok_or(TestbedError::NoFreeHost)
    }

    fn launch(&self, port: PortId, config: Config) -> Result<()> {
        let mut subnet = self.lock();
        let manager = Manager::start(&mut subnet.simulator, port, config)?;
        subnet.managers.push(manager);
        subnet.wake_ports(None);
        Ok(())
    }

    fn settle(&self, port: PortId, config: Config) -> Result<()> {
        self.launch(port, config)?;
        self.run_until_settled()
    }

    /// Lets time pass until every manager has a role, and the master has swept and is at rest.
    pub fn run_until_settled(&self) -> Result<()> {
        let is_settled = |Manager { core, .. }: &Manager| match core.state() {
            SmState::Master => core.last_sweep().is_some() && !core.is_sweeping(),
            state => state != SmState::Discovering,
        };
        let all_settled = |subnet: &mut Subnet| subnet.managers.iter().all(is_settled);
        self.run(self.now() + SETTLE_TIMEOUT, all_settled);
        let mut subnet = self.lock();
        subnet.wake_ports(None);
        all_settled(&mut subnet).then_some(()).ok_or(TestbedError::Unsettled)
    }

    /// Lets time pass until `deadline`, or until `is_done`.
    pub(crate) fn run(&self, deadline: Instant, mut is_done: impl FnMut(&mut Subnet) -> bool) {
        loop {
            let Some(action) = self.lock_without_catching_up().run(deadline, &mut is_done) else {
                return;
            };
            action(self);
        }
    }

    /// Locks the subnet, after its clock has caught up with tokio's.
    pub(crate) fn lock(&self) -> MutexGuard<'_, Subnet> {
        #[cfg(feature = "tokio")]
        self.follow_tokio();
        self.lock_without_catching_up()
    }

    pub(crate) fn lock_without_catching_up(&self) -> MutexGuard<'_, Subnet> {
        // A test that fails while it holds the lock should not fail again as its ports drop.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Testbed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Testbed").finish_non_exhaustive()
    }
}

/// A [`Testbed`]'s simulator. Nothing else on the testbed runs until this is dropped.
pub struct SimulatorGuard<'a>(MutexGuard<'a, Subnet>);

impl Deref for SimulatorGuard<'_> {
    type Target = Simulator;

    fn deref(&self) -> &Simulator {
        &self.0.simulator
    }
}

impl DerefMut for SimulatorGuard<'_> {
    fn deref_mut(&mut self) -> &mut Simulator {
        self.0.wake_ports(None);
        &mut self.0.simulator
    }
}

impl fmt::Debug for SimulatorGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.simulator.fmt(f)
    }
}
