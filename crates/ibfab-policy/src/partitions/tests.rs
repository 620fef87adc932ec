use ibfab_wire::Gid;

use super::*;

fn parse(text: &str) -> Partitions {
    Partitions::parse(text.as_bytes()).unwrap()
}

fn keys(partitions: &Partitions, guid: u64) -> Vec<u16> {
    partitions.keys(Guid::new(guid), NodeType::Ca, false).iter().map(PKey::get).collect()
}

fn arranged<const N: usize>(file: &str, before: [u16; N]) -> ([u16; N], usize) {
    let mut table = before.map(PKey::new);
    let left_out = parse(file).keys(Guid::new(1), NodeType::Ca, false).arrange(&mut table);
    (table.map(PKey::get), left_out)
}

#[test]
fn a_file_means_the_same_however_it_was_saved_or_is_refused() {
    let file = "# tenants\nblue=+0x10 :\n  +1=full;\n";
    assert!(keys(&parse(file), 1).contains(&0x8010));
    for end in ["\r\n", "\r\r\n", "\r"] {
        assert_eq!(parse(&file.replace('\n', end)), parse(file), "{end:?}");
    }
    assert!(Partitions::parse(b"# \xe0 \xe9\ncaf\xe9=0x10 : 1;").is_ok());
    let merged = Partitions::parse(b"caf\xe9=0x10 : 1;\ncaf\xe8 : 2;");
    assert!(merged.unwrap_err().to_string().ends_with("save it as UTF-8"));
}

#[test]
fn a_file_that_says_nothing_is_no_instruction() {
    let missing = Partitions::load("/no/such/partitions.conf").unwrap();
    for partitions in [missing, parse(""), parse("\u{feff}# later\r\n\r\n  # ALL=limited;")] {
        assert!(partitions.is_open() && !partitions.is_stated());
        assert_eq!(keys(&partitions, 1), [0xffff]);
        assert_eq!(
            partitions.groups(false).next().unwrap().mgid(),
            Gid::ipoib_broadcast(PKey::DEFAULT)
        );
    }
}

#[test]
fn a_file_that_cannot_be_read_is_not_a_missing_one() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("link");
    std::os::unix::fs::symlink(folder.path().join("unmounted"), &link).unwrap();
    for path in [folder.path(), &link] {
        assert!(Partitions::load(path).unwrap_err().to_string().contains("cannot be read"));
    }
}

#[test]
fn keys_come_in_the_order_that_opensm_writes() {
    let file = parse("a=0x8001: ALL=full; b=0x8002: ALL=full; c=0x9000: ALL=full;");
    assert_eq!(keys(&file, 1), [0x7fff, 0x9000, 0x8001, 0x8002]);
}

#[test]
fn the_later_entry_counts_and_the_manager_stays_a_full_member() {
    let file =
        parse("Default=0x7fff: ALL=limited;\na=1, defmember=full: ALL_CAS,\n 2=limi\n3=both;");
    assert_eq!(keys(&file, 1), [0x7fff, 0x8001]);
    assert_eq!(keys(&file, 2), [0x7fff, 0x0001]);
    assert_eq!(keys(&file, 3), [0x7fff, 0x8001]);
    assert!(file.keys(Guid::new(9), NodeType::Switch, true).iter().eq([PKey::DEFAULT]));
    assert_eq!(keys(&file.with_both_memberships(true), 3), [0x7fff, 0x8001, 0x0001]);
}

#[test]
fn a_partition_without_a_key_never_merges_with_another() {
    let file = parse("a: 1=full; b=0x8001: 2=full; a: 3;");
    assert_eq!([1, 2, 3].map(|guid| keys(&file, guid)[1]), [0x8002, 0x8001, 0x0002]);
}

#[test]
fn groups_take_the_partitions_flags_and_key() {
    let file = parse(
        "a=5, ipoib, mtu=5, rate=7:\n mgid=ff12:601b::16, sl=1\n mgid=ff12::1, scope=5\nALL;",
    );
    let groups = file.groups(true).map(|group| (group.mgid().to_string(), group.q_key()));
    let expected =
        [("ff12:401b:8005::ffff:ffff", 0xb1b), ("ff12:601b:8005::16", 0xb1b), ("ff15::1", 0)];
    assert!(groups.eq(expected.map(|(mgid, q_key)| (mgid.to_owned(), q_key))));
    assert!(file.groups(true).all(|group| group.mtu().bytes() == Some(4096)));
}

#[test]
fn every_mistake_is_refused_with_its_line() {
    for (text, hint) in [
        ("b=2 ALL;", "a partition such as"),
        ("b=0x12345: ALL;", "a P_Key"),
        ("b=2, ipiob: ALL;", "one of ipoib"),
        ("b=2, mtu=4096: ALL;", "an MTU code"),
        ("b=2: ALL=ful1;", "full, limited or both"),
        ("b=2: ALL=;", "found nothing"),
        ("b=2: 0002c90300a1b2c3;", "0x and hex digits"),
        ("b=2: mgid=ff12:401b:8003::1;", "names partition 0x8003"),
        ("b=2: mgid=fe80::1;", "a multicast GID"),
        ("\0\0\0", "a partition such as"),
    ] {
        let error = Partitions::parse(format!("a=1: ALL;\n\n{text}").as_bytes()).unwrap_err();
        assert_eq!(error.line(), Some(3), "{text}");
        assert!(error.to_string().contains(hint), "{error}");
    }
    assert!(
        Partitions::parse(b"a=1: ALL\nb=2: ALL;").unwrap_err().to_string().contains("lacks its")
    );
    assert_eq!(Partitions::parse(b";").unwrap_err().line(), Some(1));
}

#[test]
fn every_key_can_be_given_out_and_no_more() {
    let file: String = (2..0x7fff).map(|guid| format!("p{guid}: {guid}=full;\n")).collect();
    let partitions = parse(&format!("{file}stated=3: NONE; p2: 1=full;"));
    let own_key = |guid| keys(&partitions, guid).into_iter().max();
    assert_eq!(
        [1, 2, 3, 4, 0x7ffe].map(own_key),
        [0x8001, 0x8001, 0x8002, 0x8004, 0xfffe].map(Some)
    );
    let error = Partitions::parse(format!("{file}last: ALL;\nmore: ALL;").as_bytes()).unwrap_err();
    assert_eq!(error.to_string(), "line 32767: no P_Key is left");
}

#[test]
fn keys_keep_their_indexes_and_new_ones_avoid_those_just_freed() {
    let file = "a=1: ALL=full; c=3: ALL; d=4: ALL=full;";
    let before = [0xffff, 0x8002, 0x8003, 0, 0x8001];
    assert_eq!(arranged(file, before), ([0x7fff, 0, 0x0003, 0x8004, 0x8001], 0));
    assert_eq!(arranged(file, [0xffff, 0]), ([0x7fff, 0x8001], 2));
}

#[test]
fn index_0_goes_to_the_partition_that_claims_it_and_never_stays_empty() {
    assert_eq!(arranged("a=1, indx0: ALL=full;", [0xffff, 0x8001, 0]).0, [0x8001, 0x8001, 0x7fff]);
    let settled = arranged("", [0x8001, 0, 0xffff]).0;
    assert_eq!(settled, [0xffff, 0, 0xffff]);
    assert_eq!(arranged("", settled).0, settled);
}

#[test]
fn a_file_that_is_cut_inside_a_definition_is_refused() {
    let file = "a=1, defmember=full:\n 1,\n 2=limited; # done\n";
    for length in 1..=file.find(';').unwrap() {
        assert!(Partitions::parse(&file.as_bytes()[..length]).is_err(), "{}", &file[..length]);
    }
    let error = Partitions::parse(b"a=1: ALL;\nb=2:\n 1").unwrap_err();
    assert!(error.to_string().starts_with("line 3: the file ends inside a definition"));
}

#[test]
fn a_group_keeps_its_own_sl_without_qos_but_not_that_of_its_partition() {
    let file = parse("a=1, ipoib, sl=3:\n mgid=ff12::1\n mgid=ff12::2, sl=2\n ALL;");
    let sls = |has_qos| file.groups(has_qos).map(|group| group.sl().get()).collect::<Vec<_>>();
    assert_eq!([sls(false), sls(true)], [[0, 0, 2], [3, 3, 2]]);
}

#[test]
fn partitions_display_as_a_file_that_means_the_same() {
    let file =
        parse("# tenants\r\nred=1, ipoib, mtu=5: # two\n mgid=ff12::1, sl=1\n 1=full, SELF;");
    assert_eq!(parse(&file.to_string()), file);
    assert_eq!(parse(&Partitions::open().to_string()), Partitions::open());
    assert_eq!(Partitions::default().to_string(), "");
}

#[test]
fn partitions_made_from_ports_give_each_its_keys_and_strangers_none() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let mut port = |guid| {
            let tenants = (1..=3).flat_map(|key| [key, key | 0x8000]);
            let mut keys: Vec<_> = tenants.filter(|_| random.bool()).map(PKey::new).collect();
            let first = keys.first().map(|key| key.limited()).filter(|_| random.bool());
            keys.push(if random.bool() { PKey::DEFAULT } else { PKey::DEFAULT.limited() });
            (Guid::new(guid), PortKeys::new(keys, first))
        };
        let ports: Vec<_> = (1..5).map(&mut port).collect();
        let found = Partitions::of_ports(ports.clone());
        for (guid, held) in ports {
            assert_eq!(found.keys(guid, NodeType::Ca, false), held);
        }
        assert_eq!(keys(&found, 9), [0x7fff]);
        assert_eq!(found.groups(false).count(), found.p_keys().count());
    }
}

#[test]
fn all_virtual_ports_are_nobody() {
    assert_eq!(keys(&parse("Default=0x7fff: ALL, ALL_VCAS=full; a=1: all_vcas, 2;"), 1), [0x7fff]);
    assert!(Partitions::parse(b"a=1: ALL_VCAS=fool;").is_err());
}
