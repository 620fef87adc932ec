//! An SM attached to the simulator. Its routing and saving take no virtual time.

use ibfab_mad::{Instant, Protocol, Received, Transmit};
use ibfab_sim::{ClientError, ClientId, Simulator};
use ibfab_sm::{Config, Event, Job, Mode, Saved, SubnetManager};
use ibfab_topo::PortId;
use ibfab_wire::Guid;

/// Sees each MAD that a manager sends.
pub(crate) type Tap = Box<dyn FnMut(Instant, &Transmit, &[u8]) + Send>;

pub(crate) struct Manager {
    pub(crate) core: SubnetManager,
    pub(crate) client: ClientId,
    /// Unlike the port's id, this stays when nodes are added.
    pub(crate) port_guid: Guid,
    /// When it next has work, unless a MAD comes first.
    pub(crate) due: Option<Instant>,
    pub(crate) has_stopped: bool,
    buffer: Vec<u8>,
}

impl Manager {
    pub(crate) fn start(
        simulator: &mut Simulator,
        port: PortId,
        config: Config,
    ) -> Result<Self, ClientError> {
        let (client, now) = (simulator.attach(port), simulator.now());
        let claimed = simulator.set_is_sm(client, true).and_then(|()| {
            SubnetManager::listeners().into_iter().try_for_each(|it| simulator.listen(client, it))
        });
        claimed.inspect_err(|_| simulator.detach(client))?;
        let port_guid = simulator.node_info(port).port_guid();
        let core = SubnetManager::new(Mode::Daemon, config, Saved::default(), port_guid, now);
        Ok(Self { core, client, port_guid, due: Some(now), has_stopped: false, buffer: Vec::new() })
    }

    /// Does all that can be done at this instant.
    pub(crate) fn serve(&mut self, simulator: &mut Simulator, tap: &mut Option<Tap>) {
        let (now, mut has_received) = (simulator.now(), false);
        while let Some(from) = simulator.receive(self.client, &mut self.buffer) {
            self.core.handle_mad(now, Received::From(from), &self.buffer);
            has_received = true;
        }
        if self.due.is_some_and(|due| due <= now) {
            self.core.handle_timeout(now);
        } else if !has_received {
            return;
        }
        loop {
            while let Some(transmit) = self.core.poll_transmit(now, &mut self.buffer) {
                tap.iter_mut().for_each(|tap| tap(now, &transmit, &self.buffer));
                self.has_stopped |=
                    simulator.send(self.client, &transmit.to, &self.buffer).is_err();
            }
            match self.core.poll_job() {
                Some(Job::Route(job)) => self.core.handle_routes(now, job.run()),
                Some(Job::SaveKeys(keys)) => self.core.handle_keys_saved(now, Some(keys)),
                Some(_) => {}
                None => break,
            }
        }
        while let Some(event) = self.core.poll_event() {
            self.has_stopped |= event == Event::Stopped;
        }
        self.due = self.core.poll_timeout();
    }
}
