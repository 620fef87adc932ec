//! A long answer from `ibfab-sa`, through the transport.

use std::collections::BTreeSet;

use ibfab_mad::{Address, Limits, Protocol, Received, Transmit, Transport};
use ibfab_route::Router;
use ibfab_sa::{Administrator, Config};
use ibfab_sim::{Options, SharedSimulator, Simulator};
use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
use ibfab_wire::Lid;
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{PathRecord, Query, SaMessage};

use super::raw::WAIT_LIMIT;
use super::transport::{receive, receive_request};
use super::{on_a_port, open};

/// 64 hosts and 7 switches, with 5,041 paths between them.
const END_PORTS: usize = 71;

fn administrator() -> Administrator {
    let shape = Shape::LeafSpine { leaves: 4, spines: 3, hosts_per_leaf: 16, cables_per_pair: 1 };
    let mut fabric = Generator::new(shape).generate().unwrap();
    LidPolicy::new().assign(&mut fabric, &mut LidCache::default()).unwrap();
    let simulator = SharedSimulator::new(Simulator::new(&fabric, Options::default()));
    let subnet =
        ibfab_scan::discover(&mut simulator.default_port().unwrap(), Limits::default()).unwrap();
    let routes = Router::new().route(&subnet.to_fabric()).unwrap();
    let mut administrator = Administrator::new(Config::default());
    administrator.update(&subnet, Some(routes.into()));
    administrator
}

#[test]
fn every_path_of_a_subnet_arrives_in_one_answer() {
    on_a_port(|to| {
        let (mut administrator, mut server, mut client) = (administrator(), open(), open());
        server.listen(Administrator::listener()).unwrap();
        let query = Query::<PathRecord>::new().request(Method::GetTable);
        client.send(&Transmit::request(to, WAIT_LIMIT), query.as_bytes()).unwrap();

        // The administrator knows a requester by its LID, and RoCE has none.
        let (back, request) = receive_request(&mut server);
        let (now, from) = (server.now(), Address::general(Lid::new(1)));
        administrator.handle_mad(now, Received::From(from), &request);
        let mut table = Vec::new();
        while administrator.poll_transmit(now, &mut table).is_none() {
            administrator
                .handle_timeout(administrator.poll_timeout().expect("it is still at work"));
        }
        server.send(&back, &table).unwrap();

        let answer = receive(&mut client).1;
        let paths = SaMessage::parse(&answer).unwrap().records::<PathRecord>().unwrap();
        let pairs: BTreeSet<_> = paths.map(|path| (path.slid(), path.dlid())).collect();
        assert_eq!(pairs.len(), END_PORTS * END_PORTS);
        assert!(answer[36..] == table[36..], "only the RMPP header may differ");
    });
}
