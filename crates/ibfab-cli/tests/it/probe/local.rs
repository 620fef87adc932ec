//! `ibfab counters` with no fabric: on a made-up sysfs tree, and on recordings.

use std::fs;
use std::process::Command;

use ibfab_testkit::{Finished, run};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{IBFAB, assert_fails};

const FILES: [(&str, &str); 9] = [
    ("mlx5_bond_0/ports/1/link_layer", "Ethernet"),
    ("mlx5_bond_0/ports/1/counters/port_xmit_data", "5000000000"),
    ("mlx5_bond_0/ports/1/counters/link_downed", "255"),
    ("mlx5_bond_0/ports/1/counters/symbol_error", "N/A (no PMA)"),
    ("mlx5_bond_0/ports/1/hw_counters/out_of_buffer", "12"),
    ("mlx5_bond_0/ports/1/hw_counters/lifespan", "10"),
    ("bnxt_re0/ports/1/link_layer", "Ethernet"),
    ("bnxt_re0/ports/1/hw_counters/tx_bytes", "4000"),
    ("bnxt_re0/ports/1/hw_counters/rx_pkts", "7"),
];

#[test]
fn roce_and_bonded_ports_show_what_their_drivers_have() {
    let root = TempDir::new().unwrap();
    for (name, text) in FILES {
        let path = root.path().join("sys/class/infiniband").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let local = |words: &[&str]| {
        run(Command::new(IBFAB)
            .args(["counters", "--local", "--root"])
            .arg(root.path())
            .args(words))
    };
    let expected = "\
PORT            PEER  LINK     SENT  RECEIVED  ERRORS
bnxt_re0[1]     -     -      4.0 kB         -
mlx5_bond_0[1]  -     -     20.0 GB         -  LinkDownedCounter=255+
";
    assert_eq!(local(&[]).success(), expected);
    let bond: Value = serde_json::from_str(&local(&["mlx5_bond_0", "--json"]).success()).unwrap();
    assert_eq!(
        bond[0]["counters"],
        json!({"LinkDownedCounter": 255, "PortXmitData": 5_000_000_000_u64})
    );
    assert_eq!(bond[0]["driver"], json!({"out_of_buffer": 12}));
    fs::remove_dir_all(root.path().join("sys/class/infiniband/bnxt_re0/ports/1/hw_counters"))
        .unwrap();
    assert_fails(&local(&[]), 1, "read 1 of 2 ports");
    assert_fails(&local(&["mlx5_7"]), 1, "bnxt_re0:1");
}

const RECORDING: &str = "\
unix_seconds,description,node_guid,port,PortXmitData,note
1700000000.5,nœud 1,0x10,1,0,
1700000001.5,nœud 1,0x10,1,125000000,
1700000002.5,nœud 1,0x10,1,500000000,
";

fn replay(bytes: &[u8]) -> (Finished, Option<String>) {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("a.csv"), bytes).unwrap();
    let words = ["counters", "--replay", "a.csv", "--plot", "a.svg"];
    let finished = run(Command::new(IBFAB).args(words).current_dir(&folder));
    (finished, fs::read_to_string(folder.path().join("a.svg")).ok())
}

#[test]
fn a_recording_gives_one_plot_however_it_was_saved() {
    let plot = replay(RECORDING.as_bytes()).1.unwrap();
    assert!(plot.contains("nœud 1[1]"));
    let texts = [
        format!("\u{feff}{}", RECORDING.replace('\n', "\r\n")),
        RECORDING.replace('\n', "\r"),
        RECORDING.replace(',', ";").replace('.', ","),
        RECORDING.replace(',', " \t").replace("unix", "Unix"),
        format!("Tuesday's run\n\n{}", RECORDING.trim_end()),
        format!("{RECORDING}1700000003.5,nœud 1,0x10,1,9"),
    ];
    let utf16 = format!("\u{feff}{RECORDING}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert!(replay(&bytes).1.as_ref() == Some(&plot), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_damaged_recording_is_refused_at_its_line() {
    let cases = [
        (RECORDING.replace("125000000", "1.25E+08"), "line 3: \"1.25E+08\""),
        (RECORDING.replace(",0,", ""), "line 2 has 4 cells"),
        (RECORDING.replace("guid", "id"), "no row of titles"),
    ];
    for (text, message) in cases {
        for end in ["\n", "\r\n", "\r\r\n", "\r"] {
            let (finished, plot) = replay(text.replace('\n', end).as_bytes());
            assert_fails(&finished, 2, message);
            assert_eq!(plot, None);
        }
    }
}
