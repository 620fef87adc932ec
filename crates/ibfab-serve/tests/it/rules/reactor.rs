//! The async transport and the handle on top of it.

use std::time::Duration;

use ibfab_client::{Handle, Options};
use ibfab_mad::{Agent, Call, Limits, Listener, Request, RequestError, Transport};
use ibfab_umad::AsyncUmad;
use ibfab_wire::Lid;
use ibfab_wire::mad::{Class, Method};
use ibfab_wire::sa::{PathRecord, Query, SaMessage};

use super::raw::WAIT_LIMIT;
use super::transport::receive_request;
use super::{on_a_port, open};

ibfab_wire::attribute! {
    struct Echo[4], id = 0x10, class = 0x34, oui = 0x02_1b_fa {
        value, set_value: u32 = 0, 32, "Value";
    }
}

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// It never retries, so a wake-up that is lost fails the test.
pub(crate) fn handle(timeout: Duration) -> Handle {
    let limits = Limits::default().with_timeout(timeout).with_retries(0).with_per_target(16);
    Handle::with_options(AsyncUmad::new(open()).unwrap(), Options::default().with_limits(limits))
}

#[test]
fn an_agent_and_many_requests_share_one_thread() {
    on_a_port(|to| {
        block_on(async {
            let (server, client) = (handle(WAIT_LIMIT), handle(WAIT_LIMIT));
            let echo = |call: Call<Echo>| Ok(*Echo::default().set_value(call.modifier));
            server.serve(Agent::new(echo)).await.unwrap();

            let answers =
                client.batch((0..500).map(|n| Request::<Echo>::get(to, n))).await.unwrap();
            assert!(answers.into_iter().map(|answer| answer.unwrap().value()).eq(0..500));
            tokio::time::sleep(Duration::from_millis(50)).await;
            assert_eq!(client.get::<Echo>(to, 7).await.unwrap().value(), 7);
        });
    });
}

#[test]
fn a_request_that_nobody_answers_ends_and_the_port_goes_on() {
    on_a_port(|to| {
        let mut silent = open();
        let listener = Listener::new(Class::from_code(0x34), [Method::Get]);
        silent.listen(listener.with_oui(0x02_1b_fa)).unwrap();
        block_on(async {
            let client = handle(Duration::from_millis(50));
            for _ in 0..2 {
                let outcome = client.get::<Echo>(to, 0).await;
                assert!(matches!(outcome, Err(RequestError::NoAnswer { attempts: 1, .. })));
                receive_request(&mut silent);
            }
        });
    });
}

#[test]
fn a_long_answer_wakes_the_task_once_it_is_whole() {
    on_a_port(|to| {
        let mut server = open();
        server.listen(Listener::new(Class::SubnetAdministration, [Method::GetTable])).unwrap();
        let path = |lid| *PathRecord::default().set_dlid(Lid::new(lid));
        let serving = std::thread::spawn(move || {
            let (back, request) = receive_request(&mut server);
            let header =
                SaMessage::parse(&request).unwrap().header().table_response::<PathRecord>();
            let records = (0..1000).flat_map(|lid| *path(lid).as_bytes());
            server
                .send(&back, &Vec::from_iter(header.as_bytes().iter().copied().chain(records)))
                .unwrap();
            server
        });
        let request = Query::<PathRecord>::new().request(Method::GetTable);
        let answer = block_on(async { handle(WAIT_LIMIT).request(to, request.as_bytes()).await });
        let table = ibfab_client::Table::<PathRecord>::parse(answer.unwrap()).unwrap();
        assert!(table.iter().copied().eq((0..1000).map(path)));
        serving.join().unwrap();
    });
}
