//! Line ends and encodings change nothing that is read, or are named as the cause of an error.

use ibfab_topo::{Generator, HostList, PlanReader, Shape, read};

#[test]
fn every_line_end_gives_the_same_fabric_and_line_numbers() {
    let fabric = Generator::new(Shape::KAry { radix: 4 }).generate().unwrap();
    let files = [
        format!("banner\n\n{}\n$ exit\n", fabric.ibnetdiscover()),
        format!("Hall 2\n\n{}\nTotal,,,,\n", fabric.cabling_list()),
        "# ring\na b\n\nb c\nc a\n".to_owned(),
        "// ring\ngraph {\n a -- b // first\n\n b -- c\n}\n".to_owned(),
        "graph {\n a -- b\n\n b -- ;\n}\n".to_owned(),
    ];
    for (index, file) in files.iter().enumerate() {
        let clean = read(file.as_bytes());
        assert_eq!(clean.is_ok(), index < 4, "{clean:?}");
        for end in ["\r\n", "\r\r\n", "\r"] {
            let saved = file.replace('\n', end);
            assert_eq!(read(saved.as_bytes()), clean, "{end:?} in file {index}");
            assert_eq!(PlanReader::new().read(saved.as_bytes()), clean, "{end:?} in plan {index}");
        }
    }
}

#[test]
fn latin1_loads_unless_two_names_would_become_one() {
    let switches = |file: &[u8]| read(file).map(|parsed| parsed.fabric.switch_count());
    assert_eq!(switches(b"# \xe0 \xe9\nZ\xfcrich Gen\xe8ve\nZ\xfcrich Bern\n"), Ok(3));
    assert_eq!(switches(b"graph { Z\xfcrich -- Gen\xe8ve }"), Ok(2));

    let merging: [&[u8]; 3] = [
        b"a b\ncaf\xe9 a\ncaf\xe8 b\n",
        b"graph {\ncaf\xe9 -- a\ncaf\xe8 -- b }",
        b"from,from_port,to,to_port\ncaf\xe9,1,leaf,1\ncaf\xe8,1,leaf,2\n",
    ];
    for file in merging {
        let error = PlanReader::new().read(file).unwrap_err().to_string();
        assert!(error.starts_with("line 3: two different names") && error.ends_with("as UTF-8"));
    }
    assert!(HostList::read(b"caf\xe9\ncaf\xe8\n").is_err());

    // GUIDs keep these two apart.
    let dump =
        b"Switch 8 \"S-0000000000000100\" # \"\xe9\"\nSwitch 8 \"S-0000000000000200\" # \"\xe8\"\n";
    let parsed = read(dump).unwrap();
    assert_eq!(parsed.fabric.switch_count(), 2);
}
