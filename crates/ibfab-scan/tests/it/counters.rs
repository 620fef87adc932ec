//! The reader, against agents of every age. The command's tests use the simulator.

use ibfab_mad::{Address, Instant, Limits, Protocol, Received};
use ibfab_scan::counters::{Access, Reader, Sample, Unread};
use ibfab_topo::{Fabric, Generator, Port, Shape};
use ibfab_wire::mad::{ClassPortInfo, Method, Status};
use ibfab_wire::perf::{
    Counter, PerfCapabilities as Can, PerfMad, PortCounters, PortCountersExtended,
};
use ibfab_wire::{Lid, Lmc, Sl};

const LARGE: u64 = 1 << 40;
const MODERN: Can = Can::EXTENDED_WIDTH.union(Can::EXTENDED_ERRORS);

fn tree() -> Fabric {
    let mut fabric = Generator::new(Shape::KAry { radix: 4 }).generate().unwrap();
    let ports: Vec<_> = fabric.end_ports().map(Port::id).collect();
    (1..).zip(ports).for_each(|(lid, port)| fabric.set_lid(port, Lid::new(lid), Lmc::default()));
    fabric
}

/// Every counter holds `LARGE`, or as much of it as fits.
fn answer(can: Can, request: &PerfMad) -> PerfMad {
    if request.carries::<ClassPortInfo>() {
        let mut info = ClassPortInfo::default();
        can.write_to(&mut info);
        return request.response(&info);
    }
    let (mut basic, mut extended) = (PortCounters::default(), PortCountersExtended::default());
    for &counter in Counter::ALL {
        basic.set_counter(counter, LARGE);
        extended.set_counter(counter, LARGE);
    }
    match request.carries::<PortCounters>() {
        true => request.response(&basic),
        false => request.response(&extended),
    }
}

fn drive(
    reader: &mut Reader,
    mut agent: impl FnMut(Address, &PerfMad) -> Option<PerfMad>,
) -> Sample {
    let (mut now, mut mad) = (Instant::ZERO, Vec::new());
    while !reader.is_idle() {
        while let Some(sent) = reader.poll_transmit(now, &mut mad) {
            if let Some(answer) = agent(sent.to, PerfMad::parse(&mad).unwrap()) {
                reader.handle_mad(now, Received::From(sent.to), answer.as_bytes());
            }
        }
        now = reader.poll_timeout().unwrap_or(now);
        reader.handle_timeout(now);
    }
    reader.take_sample()
}

fn read(fabric: &Fabric, agent: impl FnMut(Address, &PerfMad) -> Option<PerfMad>) -> Sample {
    let mut reader = Reader::new(Limits::default());
    reader.read(fabric, |_| true);
    drive(&mut reader, agent)
}

#[test]
fn each_counter_is_as_wide_as_its_agent_has_it() {
    let fabric = tree();
    let cases = [
        (Can::empty(), u32::MAX.into(), 65_535, None, 1),
        (Can::EXTENDED_ERRORS, u32::MAX.into(), 65_535, None, 1),
        (Can::EXTENDED_WIDTH_NO_IETF | Can::XMIT_WAIT, LARGE, 65_535, Some(u32::MAX.into()), 2),
        (MODERN | Can::XMIT_WAIT, LARGE, LARGE, Some(LARGE), 1),
    ];
    for (can, data, errors, wait, requests_per_port) in cases {
        let mut requests = 0;
        let sample = read(&fabric, |_, request| {
            assert_eq!(request.method(), Method::Get);
            requests += usize::from(!request.carries::<ClassPortInfo>());
            Some(answer(can, request))
        });
        let readings: Vec<_> = fabric.ports().filter_map(|port| sample.get(port)).collect();
        assert!(readings.len() >= 2 * fabric.cables().count());
        // An HCA is asked for its narrow counters even if it claims wide ones.
        let extra = if can.contains(MODERN) { fabric.host_ports().count() } else { 0 };
        assert_eq!(requests, readings.len() * requests_per_port + extra);
        for reading in readings {
            let values = [Counter::XmitData, Counter::SymbolErrors, Counter::XmitWait];
            assert_eq!(values.map(|it| reading.get(it)), [Some(data), Some(errors), wait]);
            assert_eq!(reading.is_saturated(Counter::XmitData), data != LARGE);
        }
    }
}

#[test]
fn busy_redirecting_and_boastful_agents_are_read_all_the_same() {
    let (fabric, mut turn) = (tree(), 0);
    let sample = read(&fabric, |to, request| {
        turn += 1;
        Some(if to.qp != 7 {
            let mut answer = request.response(ClassPortInfo::default().set_redirect_qp(7));
            answer.set_status(Status::REDIRECT);
            answer
        } else if request.carries::<PortCountersExtended>() {
            request.response_with_status(Status::UNSUPPORTED_ATTRIBUTE)
        } else if turn % 50 == 0 {
            request.response_with_status(Status::BUSY)
        } else {
            answer(MODERN, request)
        })
    });
    for port in fabric.cables().flat_map(|cable| cable.ends()) {
        assert_eq!(sample.get(port).unwrap().get(Counter::RcvData), Some(u32::MAX.into()));
    }
}

#[test]
fn a_node_that_cannot_be_read_costs_only_its_own_rows() {
    let mut fabric = tree();
    let ports: Vec<_> = fabric.end_ports().map(Port::id).collect();
    fabric.set_lid(ports[1], Lid::new(0), Lmc::default());
    fabric.set_lid(ports[2], Lid::new(4), Lmc::default());
    let mut to_silent = 0;
    let sample = read(&fabric, |to, request| {
        to_silent += usize::from(to.lid == Lid::new(1));
        (to.lid != Lid::new(1)).then(|| answer(MODERN, request))
    });
    assert_eq!(to_silent, 4, "one request and its retries");
    let shared = Unread::SharedLid(Lid::new(4));
    let why = [Unread::Silent(Lid::new(1)), Unread::NoLid, shared, shared];
    for port in fabric.cables().flat_map(|cable| cable.ends()) {
        let expected = why.get(port.node().id().index()).copied();
        assert_eq!(sample.outcome(port).unwrap().err(), expected, "{port}");
    }
}

#[test]
fn clearing_selects_only_the_named_counters_of_the_wanted_ports() {
    let fabric = tree();
    let host = fabric.host_ports().next().unwrap();
    let (mut reader, mut sets) = (Reader::new(Limits::default()), Vec::new());
    reader.clear(&fabric, |port| port == host, &[Counter::LinkDowned]);
    drive(&mut reader, |to, request| {
        assert_eq!(Some(to.lid), host.lid());
        sets.extend((request.method() == Method::Set).then_some(*request));
        Some(answer(MODERN, request))
    });
    let [basic, extended] = sets[..] else { panic!("{sets:?}") };
    let (basic, extended): (PortCounters, PortCountersExtended) =
        (basic.data_as(), extended.data_as());
    assert_eq!((basic.counter_select(), basic.counter_select2()), (0b100, 0));
    assert_eq!((extended.counter_select(), extended.counter_select2()), (0, 0b100));
}

#[test]
fn each_request_has_the_partition_and_the_sl_of_its_path_and_a_barred_port_gets_none() {
    let (fabric, mut reader) = (tree(), Reader::new(Limits::default()));
    let barred = fabric.host_ports().next().unwrap();
    let mut access = Access::default().with_p_key_index(3).with_sl(Sl::from_low_bits(1));
    access.set_sl(Lid::new(2), Sl::MAX);
    access.bar(barred.guid());
    reader.set_access(access);
    reader.read(&fabric, |_| true);
    let sample = drive(&mut reader, |to, request| {
        assert_eq!((to.p_key_index, to.sl.get()), (3, if to.lid == Lid::new(2) { 15 } else { 1 }));
        assert_ne!(Some(to.lid), barred.lid());
        Some(answer(MODERN, request))
    });
    assert_eq!(sample.outcome(barred), Some(Err(Unread::Partition)));
}

#[test]
fn a_port_with_half_of_its_answers_is_not_read() {
    let (fabric, mut reader, mut mad) = (tree(), Reader::new(Limits::default()), Vec::new());
    let host = fabric.host_ports().next().unwrap();
    reader.read(&fabric, |port| port == host);
    for _ in ["capabilities", "basic counters"] {
        let sent = reader.poll_transmit(Instant::ZERO, &mut mad).unwrap();
        let answer = answer(Can::EXTENDED_WIDTH, PerfMad::parse(&mad).unwrap());
        reader.handle_mad(Instant::ZERO, Received::From(sent.to), answer.as_bytes());
    }
    assert!(matches!(reader.take_sample().outcome(host), Some(Err(Unread::Silent(_)))));
}
