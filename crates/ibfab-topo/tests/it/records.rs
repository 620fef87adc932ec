use ibfab_topo::{
    Fabric, FabricBuilder, Generator, LidCache, LidPolicy, NodeSpec, ReadError, WarningKind, read,
};
use ibfab_wire::{Guid, Lid, Lmc, PortNum};

use crate::generate::leaf_spine;
use crate::graph::oddities;

fn with_lids(mut fabric: Fabric) -> Fabric {
    LidPolicy::new()
        .with_lmc(Lmc::new(1).unwrap())
        .assign(&mut fabric, &mut LidCache::new())
        .unwrap();
    fabric
}

fn small_tree() -> Fabric {
    with_lids(Generator::new(leaf_spine(2, 1, 2)).generate().unwrap())
}

/// Reads a file that must earn no warning.
#[track_caller]
pub(crate) fn read_clean(text: &str) -> Fabric {
    let parsed = read(text.as_bytes()).unwrap();
    assert_eq!(parsed.warnings, []);
    parsed.fabric
}

fn warnings(text: &str) -> Vec<(usize, WarningKind)> {
    read(text.as_bytes()).unwrap().warnings.iter().map(|it| (it.line(), it.kind())).collect()
}

#[test]
fn what_is_written_is_read_back() {
    let tree = small_tree();
    let again = read_clean(&tree.ibnetdiscover().to_string());
    assert_eq!(again, tree);
    assert_eq!(again.origin().unwrap().node().description(), "node1 hca0");

    let text = with_lids(oddities([0, 1, 2, 3, 4, 5])).ibnetdiscover().to_string();
    assert_eq!(read_clean(&text).ibnetdiscover().to_string(), text);
}

#[test]
fn no_description_breaks_a_dump() {
    let long = "é".repeat(200);
    let cases = [
        ("a\" lid 9 \"b", "a' lid 9 'b"),
        ("# 4xSDR lmc 7 w=1", "# 4xSDR lmc 7 w=1"),
        ("x\nCa 1 \"y\"\r\x1b[2J\0", "x Ca 1 'y'  [2J "),
        ("\u{202e}", "\\u{202e}"),
        ("", ""),
        (&long, &long[..128]),
    ];
    for (description, expected) in cases {
        let pair = |description: &str| {
            let mut builder = FabricBuilder::new();
            let [switch, host] =
                [NodeSpec::switch(Guid::new(0x10), 1), NodeSpec::adapter(Guid::new(0x20), 1)].map(
                    |spec| (builder.add_node(spec.with_description(description)), PortNum::new(1)),
                );
            builder.connect(switch, host, "4xNDR".parse().ok()).unwrap();
            with_lids(builder.build().unwrap())
        };
        assert_eq!(read_clean(&pair(description).ibnetdiscover().to_string()), pair(expected));
    }
}

#[test]
fn the_way_that_a_file_was_saved_makes_no_difference() {
    let tree = small_tree();
    let text = tree.ibnetdiscover().to_string();
    let variants = [
        text.replace('\t', ""),
        text.replace('\t', "    "),
        text.replace('\n', "\r\n  "),
        text.replace('\n', "\n\n"),
        text.replace("\n\n", "\n"),
        text.replace("Switch", "SWITCH").replace("lid", "LID").replace("HDR", "hdr"),
        format!("\u{feff}{}", text.trim_end()),
    ];
    for variant in variants {
        assert_eq!(read_clean(&variant), tree, "{variant}");
    }
    let log =
        format!("Last login: today\n\x1b[32m[root@head ~]#\x1b[0m ibnetdiscover\n{text}$ exit");
    let utf16: Vec<u8> =
        format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let parsed = read(&utf16).unwrap();
    assert!(parsed.is_whole() && parsed.fabric == tree);
    assert_eq!(
        parsed.warnings[0].to_string(),
        "line 1: skipped `Last login: today` and what follows, up to line 2"
    );
}

#[test]
fn a_dump_cut_at_any_byte_is_never_taken_for_whole() {
    let tree = small_tree();
    let text = tree.ibnetdiscover().to_string();
    for length in 0..text.len() {
        if let Ok(parsed) = read(&text.as_bytes()[..length]) {
            assert!(!parsed.is_whole() || parsed.fabric == tree, "{}", &text[..length]);
        }
    }
}

#[test]
fn grouping_and_port_labels_change_no_cable() {
    let fabric = read_clean(
        "Chassis 1 (guid 0x10)\n\n# Spine Nodes\nsysimgguid=0x99\t\t# Chassis 1\n\
         switchguid=0x10(11)\t# ISR9288 Spine 1 Chip 1\n\
         Switch\t24 \"S-0000000000000010\"\t\t# \"a \"big\" # one\" base port 0 lid 3 lmc 0\n\
         [2][ext 14]\t\"H-0000000000000020\"[1](2f) \t\t# \"host\" lid 65535 4xFDR10 s=4 w=2 v=4\n\
         \nNon-Chassis Nodes\n\n\
         Ca 2 \"H-0000000000000020\" # \"host\"\n\
         [1](B3D0F0/0/0/1)(2f) \"S-0000000000000010\"[2][ext 14] # lid 65535 lmc 0 \"a\" lid 3 4xFDR10",
    );
    let [switch, host] = fabric.cables().next().unwrap().ends();
    assert_eq!(switch.node().description(), "a \"big\" # one");
    assert_eq!((switch.guid().get(), switch.node().system_guid().get()), (0x11, 0x99));
    assert_eq!((switch.number().get(), switch.lid()), (2, Some(Lid::new(3))));
    assert_eq!((host.guid().get(), host.lid(), host.reported_lid()), (0x2f, None, Lid::PERMISSIVE));
    assert_eq!(host.rate(), "4xFDR10".parse().ok());
}

#[test]
fn ibsim_files_get_the_guids_and_rates_that_ibsim_gives() {
    let fabric = read_clean(
        "speed=7\nHca 2 \"A\"\n[2] \"Top\"[1] w=1\n\nHca 1 \"B\"\n[1] \"Top\"[2] e=3\n\n\
         switchguid=0x500\nSwitch 4 \"Top\"\n[1] \"A\"[2] w=1\n[2] \"B\" e=3\n",
    );
    let facts =
        |port: ibfab_topo::Port<'_>| format!("{port} {:x} {}", port.guid(), port.rate().unwrap());
    assert_eq!(
        fabric.host_ports().map(facts).collect::<Vec<_>>(),
        [
            "\"A\" (0x0000000000100000) port 2 100002 1xQDR",
            "\"B\" (0x0000000000100003) port 1 100004 4xEDR"
        ]
    );
    assert_eq!(fabric.node_by_guid(Guid::new(0x500)).unwrap().file_id(), "Top");
}

#[test]
fn contradictions_are_reported_with_their_lines() {
    use WarningKind::{Contradiction, Incomplete};
    let hosts =
        "Hca 1 \"A\"\n[1] \"S\"[1] # lid 5 lmc 0 \"S\" lid 1 4xEDR\nSwitch 2 \"S\" # lid 1\n";
    let with = |lines: &str| warnings(&format!("{hosts}{lines}\n"));
    assert_eq!(with("[1] \"A\"[1] # \"A\" lid 5 4xEDR"), []);
    assert_eq!(with("[1] \"A\"[1] # \"A\" lid 6 4xEDR"), [(4, Contradiction)]);
    assert_eq!(with("[1] \"A\"[1] # \"A\" lid 5 4xHDR"), [(4, Contradiction)]);
    assert_eq!(with("[1] \"A\"[1] # \"A\" lid 70000"), [(4, Incomplete)]);
    assert_eq!(with("[2] \"A\"[1]"), [(2, Incomplete), (4, Contradiction)]);
    assert_eq!(with("[1] \"A\"[1]\n[3] \"S\"[2]"), [(5, Contradiction)]);
    assert_eq!(with("[1] \"A\"[1]\nHca 1 \"A\""), [(5, Contradiction)]);
    assert_eq!(
        with("[1] \"A\"[1]\nSwitch 300 \"T\"\n[2] \"A\"[1]"),
        [(5, Incomplete), (6, Incomplete)]
    );
}

#[test]
fn what_is_no_fabric_gets_an_error_that_says_why() {
    let error = |bytes: &[u8]| read(bytes).unwrap_err();
    assert_eq!(error(b" \r\n"), ReadError::Empty);
    assert!(error(b"\x1f\x8b\x08").to_string().contains("gzip"));
    assert!(error(b"ibwarn: no device").to_string().ends_with("`ibwarn: no device`"));
    assert!(matches!(error(b"\ninclude \"rack.net\""), ReadError::Refused { line: 2, .. }));
    let twins = b"caguid=7\nCa 1 \"A\"\ncaguid=7\nCa 1 \"B\"";
    assert!(matches!(error(twins), ReadError::Impossible { line: 4, .. }));
    let twice = small_tree().ibnetdiscover().to_string().repeat(2);
    assert!(error(twice.as_bytes()).to_string().contains("second dump"));
    let huge: String = (0..40_000).map(|n| format!("Switch 254 \"{n}\"\n")).collect();
    assert!(matches!(error(huge.as_bytes()), ReadError::TooLarge { unit: "ports", .. }));
}

#[test]
fn the_heading_of_a_dump_may_stand_after_its_records() {
    let text = small_tree().ibnetdiscover().to_string();
    let mut paragraphs: Vec<_> = text.split("\n\n").collect();
    assert!(paragraphs[0].contains("Topology file:"));
    paragraphs.reverse();
    let fabric = ibfab_topo::read(paragraphs.join("\n\n").as_bytes()).unwrap().fabric;
    assert_eq!(fabric.ibnetdiscover().to_string(), text);
}
