//! Segmenting and reassembly.

use ibfab_mad::Address;
use libc::{EINVAL, ENOSPC, ETIMEDOUT};

use super::on_a_port;
use super::raw::{GET_TABLE, GET_TABLE_RESPONSE, Message, Raw, SA, Via, WAIT_LIMIT, mad};

const HEADERS: usize = 56;
const RECORD: usize = 64;

fn table(tid: u64, records: usize) -> Vec<u8> {
    let mut table = mad(GET_TABLE_RESPONSE, tid);
    table.truncate(HEADERS);
    (table[26], table[45]) = (1, 8); // The Active flag, and a record's size in words.
    table.extend((0..=250).cycle().take(records * RECORD));
    table
}

fn server_and_client(to: Address) -> (Raw, Raw) {
    (Raw::with_agent(to, &[GET_TABLE]), Raw::with_agent(to, &[]))
}

fn ask_for(records: usize, server: &Raw, client: &Raw) -> Vec<u8> {
    client.write(Via::PATIENTLY, &mad(GET_TABLE, records as u64)).unwrap();
    let table = table(server.read().tid(), records);
    server.write(Via::timeout(0, 3), &table).unwrap();
    table
}

#[test]
fn tables_of_any_size_arrive_whole() {
    on_a_port(|to| {
        let (server, client) = server_and_client(to);
        for records in [0, 1, 3, 4, 25, 100, 5000] {
            let sent = ask_for(records, &server, &client);
            let received = client.read();
            assert_eq!((received.length, received.mad.len()), (64 + sent.len(), sent.len()));
            assert!(received.mad[36..] == sent[36..], "{records} records");
            let flags = if records <= 3 { 0b111 } else { 0b011 };
            assert_eq!((&received.mad[24..26], received.mad[26] & 7), (&[1, 1][..], flags));
        }
        server.assert_silent();
    });
}

#[test]
fn a_short_read_tells_the_size_to_try_again_with() {
    on_a_port(|to| {
        let (server, client) = server_and_client(to);
        let sent = ask_for(100, &server, &client);
        assert!(client.is_readable_within(WAIT_LIMIT));
        let mut short = [0; 6519];
        assert_eq!(client.read_into(&mut short[..319]), Err(EINVAL));
        assert_eq!(client.read_into(&mut short), Err(ENOSPC));
        let start = Message::parse(&short, 64);
        assert_eq!((start.length, &start.mad[36..256]), (6520, &sent[36..256]));
        assert_eq!(client.read_into(&mut [0; 6520]), Ok(6520));
    });
}

#[test]
fn without_the_active_flag_a_table_is_one_plain_mad() {
    on_a_port(|to| {
        let (server, client) = server_and_client(to);
        client.write(Via::PATIENTLY, &mad(GET_TABLE, 1)).unwrap();
        let mut plain = table(server.read().tid(), 1);
        plain[26] = 0;
        server.write(Via::default(), &plain).unwrap();
        assert_eq!(client.read().mad.len(), 256);
    });
}

#[test]
fn a_table_that_is_never_acknowledged_fails() {
    on_a_port(|to| {
        let server = Raw::with_agent(to, &[GET_TABLE]);
        let for_nobody = |tid: u64| table(0x00ff_ff00 << 32 | tid, 100);
        server.write(Via::PATIENTLY, &for_nobody(1)).unwrap();
        assert_eq!(server.write(Via::PATIENTLY, &for_nobody(1)), Err(EINVAL));
        server.write(Via::timeout(50, 1), &for_nobody(2)).unwrap();
        let mut failures = [server.read(), server.read()];
        failures.sort_by_key(Message::tid);
        for (failure, tid) in failures.iter().zip(1..) {
            assert_eq!(failure.status.cast_signed(), ETIMEDOUT);
            assert_eq!(failure.mad, for_nobody(tid)[..24]);
        }
    });
}

#[test]
fn a_program_that_asks_for_it_sees_and_acknowledges_each_segment() {
    on_a_port(|to| {
        let (server, client) = (Raw::with_agent(to, &[GET_TABLE]), Raw::open(to, 64));
        assert_eq!(client.register2(SA, &[], 1), Ok(0));
        let sent = ask_for(4, &server, &client);
        let first = client.read();
        assert_eq!(
            (first.mad[26] & 7, &first.mad[28..36]),
            (0b011, &[0, 0, 0, 1, 0, 0, 1, 40][..])
        );

        let mut ack = mad(GET_TABLE, first.tid());
        ack[24..36].copy_from_slice(&[1, 2, 1, 0, 0, 0, 0, 1, 0, 0, 0, 9]);
        client.write(Via::default(), &ack).unwrap();
        let last = client.read();
        assert_eq!((last.mad[26] & 7, &last.mad[28..36]), (0b101, &[0, 0, 0, 2, 0, 0, 0, 76][..]));
        assert_eq!([&first.mad[HEADERS..], &last.mad[HEADERS..][..56]].concat(), sent[HEADERS..]);
    });
}
