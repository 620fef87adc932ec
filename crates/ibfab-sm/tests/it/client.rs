//! The typed client of the SA, against a manager in the same thread.

use ibfab_mad::{Instant, Listener, Received, Transmit, Transport, TransportError};
use ibfab_sa::{Client, ClientError};
use ibfab_sim::ClientId;
use ibfab_sm::Config;
use ibfab_topo::PortId;
use ibfab_wire::sa::{
    InformInfo, JoinState, NodeRecord, Query, SaCapabilities, SaStatus, SmInfoRecord,
};
use ibfab_wire::smp::{SmState, Trap};
use ibfab_wire::{Gid, Guid, SmKey};

use crate::hosts::{BROADCAST, gid_of};
use crate::lab::{Lab, millis, secs, small_tree};

/// A host's port. The lab runs while it waits.
struct LabPort<'a> {
    lab: &'a mut Lab,
    port: PortId,
    client: ClientId,
}

impl Transport for LabPort<'_> {
    fn port_guid(&self) -> Guid {
        gid_of(&self.lab.sim, self.port).guid()
    }

    fn now(&self) -> Instant {
        self.lab.sim.now()
    }

    fn listen(&mut self, listener: Listener) -> Result<(), TransportError> {
        self.lab.sim.listen(self.client, listener).map_err(TransportError::new)
    }

    fn set_is_sm(&mut self, is_sm: bool) -> Result<(), TransportError> {
        self.lab.sim.set_is_sm(self.client, is_sm).map_err(TransportError::new)
    }

    fn send(&mut self, transmit: &Transmit, mad: &[u8]) -> Result<(), TransportError> {
        self.lab.sim.send(self.client, &transmit.to, mad).map_err(TransportError::new)
    }

    fn receive(
        &mut self,
        deadline: Instant,
        mad: &mut Vec<u8>,
    ) -> Result<Option<Received>, TransportError> {
        self.lab.run_for((deadline - self.now()).min(millis(1)));
        Ok(self.lab.sim.receive(self.client, mad).map(Received::From))
    }
}

fn connect(lab: &mut Lab, host: usize) -> Result<Client<LabPort<'_>>, ClientError> {
    let port = lab.host(host);
    Client::connect(LabPort { client: lab.sim.attach(port), lab, port })
}

#[test]
fn it_finds_records_and_paths_and_registers() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (far, far_lid) = (gid_of(&lab.sim, lab.host(9)), lab.sim.port_info(lab.host(9)).lid());
    let mut client = connect(&mut lab, 2).unwrap();

    assert!(
        SaCapabilities::of(&client.class_port_info().unwrap()).contains(SaCapabilities::MULTICAST)
    );
    assert_eq!(client.table(Query::<NodeRecord>::new()).unwrap().len(), 18);
    assert_eq!(
        client.get(Query::<SmInfoRecord>::new()).unwrap().sm_info().state(),
        SmState::Master
    );
    assert_eq!(client.path_to(far).unwrap().dlid(), far_lid);
    assert_eq!(client.paths_between(&[client.gid()], &[far, far], Query::new()).unwrap().len(), 2);

    assert_eq!(client.join(BROADCAST, JoinState::FULL).unwrap().port_gid(), client.gid());
    assert!(client.leave(BROADCAST, JoinState::FULL).unwrap().join_state().is_empty());
    assert_eq!(client.add_alias(9, Guid::new(0xa11a5)).unwrap(), Guid::new(0xa11a5));
}

#[test]
fn it_hears_of_a_port_that_leaves() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (leaver, gid) = (lab.host(9), gid_of(&lab.sim, lab.host(9)));
    let mut client = connect(&mut lab, 2).unwrap();
    client.subscribe(InformInfo::subscription(65)).unwrap();
    client.transport_mut().lab.sim.pull_cable(leaver).unwrap();

    let trap = client.next_report(secs(1)).unwrap().unwrap().notice().trap();
    assert!(matches!(trap, Some(Trap::GidOutOfService(event)) if event.gid() == gid));
    assert_eq!(client.next_report(secs(3)).unwrap(), None, "it was confirmed");
}

#[test]
fn its_errors_say_what_is_wrong() {
    let mut lab = Lab::new(&small_tree());
    assert!(matches!(connect(&mut lab, 2), Err(ClientError::PortNotActive(_))));
    lab.launch(lab.host(0), Config::default());
    lab.run_for(secs(5));

    let mut client = connect(&mut lab, 2).unwrap();
    let nobody = Gid::link_local(Guid::new(7));
    assert!(matches!(client.path_to(nobody), Err(ClientError::Refused(SaStatus::NoRecords))));
    let crowd = client.paths_between(&[nobody; 6], &[nobody; 6], Query::new());
    assert!(matches!(crowd, Err(ClientError::TooManyGids(12))));
    assert!(matches!(
        client.with_key(SmKey::new(2)).path_to(nobody),
        Err(ClientError::NoAnswer(_))
    ));
}
