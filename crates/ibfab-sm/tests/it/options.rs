//! Overridden values, writing a configuration file, and the keys that tools read from files.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use ibfab_scan::Keyring;
use ibfab_sm::opensm::{AccessKeys, Error, Finding, Flag, Options, Verdict};
use ibfab_sm::{Keys, Store};
use ibfab_wire::{Guid, MKey};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn file_count(&self) -> usize {
        fs::read_dir(self.0.path()).unwrap().count()
    }
}

fn with_flags(flags: &[(&str, &str)]) -> Options {
    flags.iter().fold(Options::new(), |options, &(long, value)| {
        options.with_flag(Flag::all().iter().find(|flag| flag.long() == long).unwrap(), value)
    })
}

fn refusal(options: &Options) -> String {
    options.review().unwrap().into_settings().unwrap_err().to_string()
}

/// Also checks that a manager would start.
fn warnings(options: &Options) -> Vec<String> {
    let review = options.review().unwrap();
    let warned = review.findings().iter().filter(|finding| finding.needs_attention());
    let warned = warned.map(Finding::to_string).collect();
    review.into_settings().unwrap();
    warned
}

#[test]
fn a_bad_flag_is_an_error_whatever_follows_it() {
    let cases = [
        [("priority", "/etc/partitions.conf"), ("priority", "11")],
        [("lmc", "8"), ("lmc", "0")],
        [("smkey", "5ec2e7z"), ("smkey", "1")],
        [("D", "0x1ff"), ("verbose", "")],
        [("D", "all"), ("V", "")],
        [("part_enforce", "never"), ("part_enforce", "off")],
        [("root_guid_file", "/no/such/file"), ("root_guid_file", "(null)")],
        [("Pconfig", "/no/such/file"), ("Pconfig", "(null)")],
        [("console-port", "opensm.conf"), ("console-port", "10000")],
    ];
    for flags in cases {
        let refusal = refusal(&with_flags(&flags));
        assert!(refusal.contains("a later flag") && !refusal.contains("5ec2e7"), "{refusal}");
    }
    let options = Options::new().with_key("M_Key", "0x5ec2e7z").with_key("m_key", "1");
    assert!(refusal(&options).starts_with("command line: m_key: expected a 64-bit number"));
    assert!(warnings(&with_flags(&[("priority", "2"), ("priority", "7")])).is_empty());
}

#[test]
fn a_flag_that_has_no_effect_here_still_needs_its_number() {
    for long in ["console-port", "max_reverse_hops", "lash_start_vl", "debug"] {
        assert!(refusal(&with_flags(&[(long, "opensm.conf")])).contains("expected a number"));
        with_flags(&[(long, "5")]).review().unwrap().into_settings().unwrap();
    }
}

#[test]
fn a_bad_line_that_is_overridden_is_a_warning_with_its_place() {
    let folder = Folder::new();
    let file = folder.write("conf", "lmc 8\nlmc 1\nlmc 2\nm_key 0x5ec2e7z\n");
    let warned = warnings(&Options::new().with_file(file).with_key("m_key", "1"));
    assert!(warned.len() == 2 && warned[0].contains("conf:1: lmc"), "{warned:?}");
    assert!(warned[1].contains("conf:4: m_key") && !warned[1].contains("5ec2e7"), "{warned:?}");
}

#[test]
fn the_first_of_two_files_is_not_dropped_in_silence() {
    let folder = Folder::new();
    let [first, second] = ["first", "second"].map(|name| folder.write(name, "# none\n"));
    let warned = warnings(&Options::new().with_file(&first).with_file(&second));
    assert!(warned.len() == 1 && warned[0].contains("first is not read"), "{warned:?}");
    assert!(warnings(&Options::new().with_file("/dev/null").with_file(&second)).is_empty());
    assert!(refusal(&Options::new().with_file("missing").with_file(&second)).contains("missing"));

    let [a, b] = [&first, &second].map(|path| ("root_guid_file", path.to_str().unwrap()));
    assert!(warnings(&with_flags(&[a, a])).is_empty());
    let options = with_flags(&[a, b]);
    assert!(warnings(&options)[0].contains("first is not read"));

    let running = options.review().unwrap().into_settings().unwrap();
    fs::remove_file(first).unwrap();
    options.review_for_reload(&running).unwrap().into_settings().unwrap();
}

#[test]
fn saving_refuses_to_lose_a_setting_or_another_kind_of_file() {
    let folder = Folder::new();
    let usual = Folder::new();
    usual.write("opensm.conf", "m_key 0x0\n");
    let olds: [&[u8]; 4] =
        [b"m_key 0x5ec2e7\n", b"colour blue\n", b"Default=0x7fff : ALL=full;\n", b"\x7fELF\0\xff"];
    for old in olds {
        for options in [Options::new(), Options::in_folders([usual.0.path()])] {
            let path = folder.write("site.conf", old);
            let error = options.review().unwrap().save(&path).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::AlreadyExists);
            assert!(!error.to_string().contains("5ec2e7"));
            assert_eq!((fs::read(path).unwrap().as_slice(), folder.file_count()), (old, 1));
        }
    }
}

#[test]
fn saving_over_the_file_that_was_read_keeps_its_settings_and_each_older_version() {
    let (folder, original) = (Folder::new(), "# ask Operations\nm_key 0x77\nsm_priority 1\n");
    let path = folder.write("conf", original);
    for priority in ["8", "8", "9"] {
        let options = Options::new().with_file(&path).with_key("sm_priority", priority);
        options.review().unwrap().save(&path).unwrap();
    }
    let text = folder.read("conf");
    assert!(text.contains("\nm_key 0x77\n") && text.contains("\nsm_priority 9\n"));
    assert_eq!((folder.read("conf.~1~").as_str(), folder.file_count()), (original, 3));
    assert!(folder.read("conf.~2~").contains("\nsm_priority 8\n"));
    assert_eq!(folder.path("conf.~1~").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_command_that_wrote_a_file_can_run_again_with_other_values() {
    let folder = Folder::new();
    for priority in ["8", "9"] {
        let options = with_flags(&[("priority", priority), ("routing_engine", "ftree")]);
        options.review().unwrap().save(&folder.path("conf")).unwrap();
    }
    assert!(folder.read("conf").contains("\nsm_priority 9\n"));
}

#[test]
fn a_file_in_latin1_loads() {
    let folder = Folder::new();
    let options = |file: &[u8]| Options::new().with_file(folder.write("conf", file));
    assert!(options(b"# r\xe9seau\rsm_priority 9 # caf\xe9\r").review().is_ok());
    assert!(options(b"node_desc B\xfcro\n").review().is_ok());
}

#[test]
fn a_key_file_is_read_however_it_was_saved() {
    let folder = Folder::new();
    let utf_16: Vec<_> = "\u{feff}0xAB\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [&[u8]; 6] = [
        b"0xab",
        b" 171\r\n",
        b"# fabric A\n\"0xab\" # new\n",
        &utf_16,
        b"m_key=0xab",
        b"lmc 9\nm_key 0xab",
    ];
    for contents in files {
        let keys = AccessKeys::from_file(folder.write("key", contents)).unwrap();
        assert_eq!(keys, AccessKeys::from(MKey::new(0xab)));
    }
    let keys = AccessKeys::from_file(folder.write("key", "sa_key 2\ncc_key 3")).unwrap();
    assert_eq!([keys.m_key().get(), keys.sa_key().get(), keys.cc_key().get()], [0, 2, 3]);
}

#[test]
fn a_bad_key_file_is_refused_and_never_quoted() {
    let folder = Folder::new();
    let texts =
        ["", "577e", "0577", "0x577z", "0x577\n0x578", "0x1 0x577", "m_key 0x577z", "mkey 0x577"];
    for text in texts {
        let path = folder.write("key", text);
        let error = AccessKeys::from_file(&path).unwrap_err().to_string();
        let (_, rest) = error.split_once(path.to_str().unwrap()).unwrap();
        assert!(rest.contains("expected") && !rest.contains("577"), "{error}");
    }
}

/// The keys for port `local` of a manager that has this configuration and stored these keys.
fn manager_keys(text: &str, stored: [&[(u64, u64)]; 2], local: u64) -> Result<AccessKeys, Error> {
    let folder = Folder::new();
    let [latest, earlier] =
        stored.map(|keys| keys.iter().map(|&(port, key)| (Guid::new(port), MKey::new(key))));
    let store = Store::new(folder.0.path());
    store.save_keys(&Keys::new(latest, earlier)).unwrap();
    folder.write("guid2lid", "0x0000000000000001 0x0001 0x0001\n");
    let options = Options::new().with_file(folder.write("conf", text));
    AccessKeys::of_manager(&options, &store, Guid::new(local))
}

#[test]
fn the_managers_keys_include_the_one_before_a_change() {
    let keys = manager_keys("m_key 0xb", [&[(1, 0xb)], &[(1, 0xa)]], 1).unwrap();
    let (port, [old, new]) = (Guid::new(1), [0xa, 0xb].map(MKey::new));
    assert_eq!(keys.keyring(), Keyring::new([new, old], [(port, new), (port, old)]));
    assert_eq!((keys.m_key(), keys.sa_key().get()), (new, 1));

    let not_yet_set = manager_keys("guid 1\nm_key 0xb", [&[(1, 0xa)], &[]], 1).unwrap();
    assert_eq!(not_yet_set.m_key(), old);
    assert_eq!(manager_keys("m_key 0xb", [&[], &[]], 1).unwrap().m_key(), new);
}

#[test]
fn no_key_of_one_subnet_is_offered_to_another() {
    let (text, stored): (_, [&[_]; 2]) = ("m_key 0xa\nsa_key 7", [&[(1, 0xa), (2, 0xb)], &[]]);
    let keys = manager_keys(text, stored, 2).unwrap();
    let own = MKey::new(0xb);
    assert_eq!(keys.keyring(), Keyring::new([own], [(Guid::new(2), own)]));
    assert!(keys.sa_key().is_zero());

    let strangers = [
        manager_keys(text, stored, 3),
        manager_keys("sa_key 7", [&[], &[]], 3),
        manager_keys("guid 2\nm_key 0xa", [&[], &[]], 1),
    ];
    for result in strangers {
        assert!(matches!(result, Err(Error::OtherSubnet { .. })), "{result:?}");
    }
}

#[test]
fn a_key_that_would_have_changed_routes_or_requests_is_not_called_harmless() {
    let folder = Folder::new();
    let list = folder.write("list", "0x1\n");
    let cases = [
        ("io_guid_file", "/no/such/file", list.to_str().unwrap()),
        ("port_profile_switch_nodes", "FALSE", "TRUE"),
        ("m_key_lookup", "TRUE", "FALSE"),
        ("client_rereg_mode", "2", "0"),
        ("mepi_enabled_speeds", "1", "0"),
        ("force_heavy_sweep_window", "-1", "0"),
        ("rtr_pr_mtu", "255", "4"),
    ];
    for (key, idle, active) in cases {
        let verdict =
            |value| Options::new().with_key(key, value).review().unwrap().findings()[0].verdict;
        assert_eq!(
            [verdict(idle), verdict(active)],
            [Verdict::Harmless, Verdict::Unsupported],
            "{key}"
        );
    }
}
