use ibfab_wire::mad::{Class, ClassPortInfo, Method, Status};
use ibfab_wire::perf::{PerfMad, PortCounters};
use ibfab_wire::{Guid, Lid, PortNum, Sl};

use super::*;
use crate::Listener;
use crate::exchange::MAX_REDIRECTIONS;

/// A port whose every request is answered at once, by `agent`.
struct Answering<F> {
    agent: F,
    asked: Vec<Address>,
    answer: Option<Vec<u8>>,
    now: Instant,
}

fn client<F: Fn(Address, &[u8]) -> Vec<u8>>(agent: F) -> Client<Answering<F>> {
    Client::new(Answering { agent, asked: Vec::new(), answer: None, now: Instant::ZERO })
}

impl<F: Fn(Address, &[u8]) -> Vec<u8>> Transport for Answering<F> {
    fn port_guid(&self) -> Guid {
        Guid::new(1)
    }

    fn now(&self) -> Instant {
        self.now
    }

    fn listen(&mut self, _: Listener) -> Result<(), TransportError> {
        Ok(())
    }

    fn set_is_sm(&mut self, _: bool) -> Result<(), TransportError> {
        Ok(())
    }

    fn send(&mut self, transmit: &Transmit, mad: &[u8]) -> Result<(), TransportError> {
        self.asked.push(transmit.to);
        self.answer = Some((self.agent)(transmit.to, mad));
        Ok(())
    }

    fn receive(
        &mut self,
        deadline: Instant,
        mad: &mut Vec<u8>,
    ) -> Result<Option<Received>, TransportError> {
        let Some(answer) = self.answer.take() else {
            self.now = deadline;
            return Ok(None);
        };
        *mad = answer;
        Ok(self.asked.last().copied().map(Received::From))
    }
}

fn redirect_to(lid: u16, request: &[u8]) -> Vec<u8> {
    let mut info = ClassPortInfo::default();
    info.set_redirect_lid(Lid::new(lid)).set_redirect_qp(7).set_redirect_sl(Sl::MAX);
    let mut answer = PerfMad::parse(request).unwrap().response(&info);
    answer.set_status(Status::REDIRECT);
    answer.as_bytes().to_vec()
}

/// The status of the last answer, and where each request went.
fn ask_for_counters(agent: impl Fn(Address, &[u8]) -> Vec<u8>) -> (Status, Vec<Address>) {
    let (mut client, request) = (client(agent), PerfMad::get::<PortCounters>(0));
    let answer = client.request(Address::general(Lid::new(4)), request.as_bytes()).unwrap();
    (MadHeader::view(&answer).unwrap().status(), client.into_transport().asked)
}

#[test]
fn a_redirected_request_is_put_again_where_the_agent_says() {
    let (status, asked) = ask_for_counters(|to, request| match to.qp {
        1 => redirect_to(9, request),
        _ => PerfMad::parse(request).unwrap().response_with_status(Status::OK).as_ref().to_vec(),
    });
    let elsewhere = Address { qp: 7, ..Address::general(Lid::new(9)).with_sl(Sl::MAX) };
    assert_eq!((status, &asked[1..]), (Status::OK, &[elsewhere][..]));
}

#[test]
fn a_redirection_in_a_circle_or_to_no_lid_is_the_answer() {
    for (lid, requests) in [(4, 1 + usize::from(MAX_REDIRECTIONS)), (0, 1)] {
        let (status, asked) = ask_for_counters(|_, request| redirect_to(lid, request));
        assert_eq!((status, asked.len()), (Status::REDIRECT, requests));
    }
}

#[test]
fn baseboard_management_answers_by_a_bit_of_the_modifier() {
    let request = MadHeader::new(Class::Baseboard, Method::Send, 0x20, 0);
    for (modifier, is_answered) in [(1, true), (0, false)] {
        let mut client = client(|_, request: &[u8]| {
            let mut answer = *MadHeader::view(request).unwrap();
            answer.set_modifier(modifier).as_bytes().to_vec()
        });
        let outcome = client.request(Address::general(Lid::new(4)), request.as_bytes());
        assert_eq!(outcome.is_ok(), is_answered);
    }
}

#[test]
fn a_busy_agent_is_asked_again_after_a_pause_and_only_so_often() {
    let busy = |_, request: &[u8]| {
        PerfMad::parse(request).unwrap().response_with_status(Status::BUSY).as_ref().to_vec()
    };
    let mut client = client(busy);
    let outcome = client.send(Request::<PortCounters>::counters(Lid::new(4), PortNum::new(1)));
    assert!(matches!(outcome, Err(RequestError::Refused(Status::BUSY))));
    assert_eq!(client.transport.asked.len(), 4);
    assert_eq!(client.transport.now - Instant::ZERO, Duration::from_millis(150));
}

#[test]
fn a_mad_that_comes_during_a_request_is_kept() {
    let trap = MadHeader::new(Class::Performance, Method::Trap, 2, 0);
    let limits = Limits::default().with_retries(0);
    let mut client = client(|_, _: &[u8]| trap.as_bytes().to_vec()).with_limits(limits);
    assert!(client.get::<PortCounters>(Lid::new(4), 0).is_err());

    let kept = client.next_unsolicited(Duration::ZERO).unwrap();
    assert_eq!(kept, Some((Address::general(Lid::new(4)), trap.as_bytes().to_vec())));
    assert_eq!(client.next_unsolicited(Duration::from_secs(1)).unwrap(), None);
}
