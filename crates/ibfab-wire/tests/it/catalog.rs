use std::collections::BTreeSet;

use ibfab_wire::cc::{CaCongestionLog, CcKey, CcMad, CongestionKeyInfo, CongestionLog};
use ibfab_wire::mad::{Class, MadHeader, Method, Status};
use ibfab_wire::sa::*;
use ibfab_wire::smp::{BadMKey, Notice, PortInfo, Producer, SmInfo, Smp, Trap};
use ibfab_wire::{Layout, Lid, MKey, SmKey, catalog};

use crate::random_bytes;

const KEY: u64 = 0xa5a5_a5a5_a5a5_a5a5;

fn printed(mad: &[u8]) -> String {
    catalog::dissect(mad).map(|part| format!("{}: {part}\n", part.name())).collect()
}

/// A message of every kind that holds a key. Nothing else in them has the key's byte.
fn messages_with_keys() -> Vec<Vec<u8>> {
    let port = *PortInfo::default().set_m_key(MKey::new(KEY));
    let trap = Trap::BadMKey(*BadMKey::default().set_m_key(MKey::new(KEY)));
    let notice = Notice::new(trap, Producer::Ca, Lid::new(1));
    let service = *ServiceRecord::default().set_key(ServiceKey::new(KEY.into()));
    let query =
        Query::<PortInfoRecord>::new().request(Method::GetTable).with_sm_key(SmKey::new(KEY));
    let mut table = query.sa_header().table_response::<PortInfoRecord>().as_bytes().to_vec();
    for _ in 0..5 {
        table.extend(PortInfoRecord::default().set_port_info(port).as_bytes());
        table.extend([0; PortInfoRecord::STRIDE - PortInfoRecord::LEN]);
    }
    let report = *NoticeReport::default().set_notice(notice);
    let single_mads = [
        *Smp::set(&port, 0).with_m_key(MKey::new(KEY)).as_bytes(),
        *Smp::set(SmInfo::default().set_sm_key(SmKey::new(KEY)), 0)
            .via(&"0,1".parse().unwrap())
            .as_bytes(),
        *Smp::trap(&notice).as_bytes(),
        *query.as_bytes(),
        *SaMad::request(Method::Set, &service, ComponentMask::EMPTY).as_bytes(),
        *SaMad::request(Method::Report, &report, ComponentMask::EMPTY).as_bytes(),
        *CcMad::set(CongestionKeyInfo::default().set_cc_key(CcKey::new(KEY)), 0)
            .set_cc_key(CcKey::new(KEY))
            .as_bytes(),
    ];
    single_mads.iter().map(|mad| mad.to_vec()).chain([table]).collect()
}

#[test]
fn blanking_removes_every_key_and_nothing_else_wherever_a_message_ends() {
    for message in messages_with_keys() {
        assert!(message.contains(&0xa5));
        let blank: Vec<u8> =
            message.iter().map(|&byte| if byte == 0xa5 { 0 } else { byte }).collect();
        for len in 0..=message.len() {
            let mut cut = message[..len].to_vec();
            catalog::blank_keys(&mut cut);
            assert_eq!(cut, blank[..len], "{}", printed(&message));
        }
    }
}

#[test]
fn a_false_distance_between_records_hides_no_key() {
    let service = *ServiceRecord::default().set_key(ServiceKey::new(KEY.into()));
    let request = SaMad::request(Method::GetTable, &service, ComponentMask::EMPTY);
    let mut header = request.sa_header().table_response::<ServiceRecord>();
    let mut table = [&header.set_attribute_offset(1).as_bytes()[..], service.as_bytes()].concat();
    catalog::blank_keys(&mut table);
    assert!(!table.contains(&0xa5));
}

#[test]
fn printing_shows_no_key() {
    for message in messages_with_keys() {
        let text = printed(&message);
        assert!(
            text.contains("<redacted>") && !text.contains("a5a5") && !text.contains("165"),
            "{text}"
        );
    }
}

#[test]
fn every_attribute_prints_from_any_bytes_and_stays_on_its_line() {
    let mut random = fastrand::Rng::with_seed(2);
    for entry in catalog::all() {
        let names: BTreeSet<_> = entry.fields().map(|field| field.name()).collect();
        assert_eq!(names.len(), entry.fields().count(), "{} repeats a name", entry.name());
        for len in [256, random.usize(24..256)] {
            let mut mad = random_bytes(&mut random, len);
            *MadHeader::view_mut(&mut mad).unwrap() =
                MadHeader::new(entry.class(), Method::GetResp, entry.id(), 0);
            assert_eq!(printed(&mad).lines().count(), catalog::dissect(&mad).count());
        }
    }
}

#[test]
fn attributes_are_found_by_the_names_of_the_specification_and_of_infiniband_diags() {
    for (alias, name) in [
        ("P_KeyTable", "PKeyTable"),
        ("SLtoVLMappingTable", "SlToVlTable"),
        ("vlarb", "VlArbitrationTable"),
        ("lft", "LinearForwardingTable"),
        ("LinearForwardingTableRecord", "LftRecord"),
        ("MlnxExtPortInfo", "ExtendedPortInfo"),
    ] {
        assert_eq!(catalog::by_name(alias).map(catalog::Entry::name), Some(name));
    }
    for entry in catalog::all() {
        for alias in entry.aliases() {
            let named = catalog::all().filter(|other| other.is_named(alias));
            assert_eq!(named.count(), 1, "{alias} names more than {}", entry.name());
        }
    }
}

#[test]
fn no_two_components_of_a_record_share_a_mask_bit() {
    for entry in catalog::all() {
        let masks = entry.components().iter().map(|rule| rule.mask().get());
        assert!(masks.clone().is_sorted(), "{}", entry.name());
        assert_eq!(
            masks.clone().sum::<u64>(),
            masks.fold(0, |all, mask| all | mask),
            "{}",
            entry.name()
        );
    }
}

#[test]
fn a_directed_route_prints_only_its_hops() {
    let text = printed(Smp::get::<PortInfo>(1).via(&"0,1,5".parse().unwrap()).as_bytes());
    assert!(
        text.contains("HopCount=2 M_Key=0 DrSLID=65535 DrDLID=65535 InitialPath=0,1,5 "),
        "{text}"
    );
}

#[test]
fn a_congestion_log_is_read_as_its_type_says() {
    let mut mad = CcMad::new(Method::GetResp, 0, 0);
    mad.set_log(&CongestionLog::Ca(*CaCongestionLog::default().set_event_count(3)));
    assert!(matches!(mad.log(), Some(CongestionLog::Ca(log)) if log.event_count() == 3));
    assert!(printed(mad.as_bytes()).contains("CaCongestionLog: LogType=2"));
}

#[test]
fn unknown_classes_methods_and_attributes_survive() {
    let header = MadHeader::new(Class::from_code(0x55), Method::from_code(0x33), 0xabcd, 1);
    assert_eq!(header.response(Status::OK).as_bytes()[..4], [1, 0x55, 1, 0xb3]);
    assert_eq!(catalog::dissect(header.as_bytes()).count(), 1);
}
