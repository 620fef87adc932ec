//! Runs the property test of getters and setters on every layout of this crate.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::string::{String, ToString};
use std::vec::Vec;

use super::entries::ROUND_TRIPS;
use crate::catalog;
use crate::layout::round_trips::check;

macro_rules! round_trips {
    ($($module:ident: $($layout:ident),+;)+) => {
        const CHECKED: &[&str] = &[$($(stringify!($layout)),+),+];

        $(#[test]
        fn $module() {
            $(check::<crate::$module::$layout>();)+
        })+
    };
}

// The layouts that are not in the catalog.
round_trips! {
    cc:
        SwitchCongestionEvent, CaCongestionEvent, CcMad, PortCongestionEntry, CaCongestionEntry,
        CongestionControlEntry;
    cm:
        ConnectionPath, CmMad;
    mad:
        MadHeader, RmppHeader, VendorMad;
    packet:
        Rdeth, Deth, XrcEth, Feth, Reth, AtomicEth, Aeth, AtomicAckEth, ImmDt, Ieth, CnpPadding,
        FlowControlPacket, Lrh, Grh, Bth;
    perf:
        PerfMad;
    roce:
        Ethernet, VlanTag, Ipv4, Udp;
    sa:
        SaHeader, SaMad;
    smp:
        RandomForwardingEntry, Smp, AdaptiveRoutingInfo, VirtualizationInfo, VlArbitrationEntry,
        GidEvent, PathEvent, SwitchEvent, PortEvent, LocalChanges, SystemImageChange, BadMKey,
        BadKey, BadSwitchPKey;
}

#[test]
fn attributes_of_the_catalog() {
    ROUND_TRIPS.iter().copied().flatten().for_each(|check| check());
}

fn layouts_in(path: &Path) -> Vec<String> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|it| layouts_in(&it.unwrap().path())).collect();
    }
    let name = |line: &str| {
        let (name, _) = line.trim_start().strip_prefix("pub struct ")?.split_once('[')?;
        name.chars().all(char::is_alphanumeric).then(|| name.to_string())
    };
    fs::read_to_string(path).unwrap().lines().filter_map(name).collect()
}

#[test]
fn no_layout_is_left_out() {
    let declared = layouts_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let checked: BTreeSet<_> =
        catalog::all().map(catalog::Entry::name).chain(CHECKED.iter().copied()).collect();
    let left_out: Vec<_> =
        declared.iter().filter(|name| !checked.contains(name.as_str())).collect();
    assert!(
        left_out.is_empty(),
        "list {left_out:?} in catalog/entries.rs if they are attributes, and otherwise in this file"
    );
    assert_eq!(declared.len(), checked.len(), "the search of the source missed a layout");
}
