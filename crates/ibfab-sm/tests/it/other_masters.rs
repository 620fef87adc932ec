//! Masters that are not ibfab, or not ours, and subnets that merge.

use ibfab_sm::{Config, Event, Mode, RoleCause, VendorFeature, Warning};
use ibfab_wire::mad::Status;
use ibfab_wire::smp::{
    AdaptiveRoutingInfo, CapabilityMask, CapabilityMask2, ExtendedPortInfo, NodeDescription,
    NodeInfo, PortInfo, SmInfo, SmState, Smp, VirtualizationInfo,
};
use ibfab_wire::{Layout, SmKey};

use crate::lab::{Lab, hide_extension, millis, secs, small_tree, with_priority};

/// A master of another kind on the first host.
fn under_another_master(config: Config) -> Lab {
    let mut lab = Lab::new(&small_tree());
    lab.tamper = Box::new(hide_extension);
    lab.launch(lab.host(0), config);
    lab.run_for(secs(3));
    lab
}

fn with_standby() -> Lab {
    let mut lab = under_another_master(with_priority(8));
    lab.launch(lab.host(11), with_priority(4));
    lab.run_for(secs(5));
    lab
}

fn seconds_until_master(lab: &mut Lab, machine: usize) -> f64 {
    let is_master = |lab: &Lab| lab.masters().contains(&machine);
    lab.run_until(secs(60), is_master).unwrap_or_else(|| panic!("{}", lab.timeline())).as_secs_f64()
}

#[test]
fn a_busy_master_keeps_its_subnet_for_forty_seconds_even_if_its_host_answers_nothing() {
    for is_host_silent in [false, true] {
        let mut lab = with_standby();
        lab.pause(0, secs(100));
        lab.sim.set_silent(lab.sim.blueprint().port(lab.host(0)).node().id(), is_host_silent);
        assert!((40.0..44.0).contains(&seconds_until_master(&mut lab, 1)), "{}", lab.timeline());
    }
}

#[test]
fn proof_of_its_death_ends_the_wait() {
    let deaths: [fn(&mut Lab); 2] = [|lab| lab.kill(0), |lab| _ = lab.sim.pull_cable(lab.host(0))];
    for die in deaths {
        let mut lab = with_standby();
        lab.pause(0, secs(100));
        lab.run_for(secs(10));
        die(&mut lab);
        assert!(seconds_until_master(&mut lab, 1) < 2.5, "{}", lab.timeline());
    }
}

#[test]
fn a_master_that_is_busy_when_we_start_is_waited_for_too() {
    for mode in [Mode::Daemon, Mode::Once] {
        let mut lab = under_another_master(with_priority(8));
        lab.pause(0, secs(20));
        let newcomer = lab.add_machine(lab.host(11), with_priority(4));
        lab.machines[newcomer].sets = Some(Vec::new());
        lab.start(newcomer, mode);
        lab.run_for(secs(60));
        assert_eq!(
            (lab.masters(), lab.machines[newcomer].sets.take()),
            (vec![0], Some(Vec::new()))
        );
    }
}

#[test]
fn nothing_is_written_while_a_master_with_another_key_lives() {
    let mut config = with_priority(1);
    config.election.sm_key = SmKey::new(0x1234);
    let mut lab = Lab::up(&small_tree(), config);
    let newcomer = lab.add_machine(lab.host(11), with_priority(9));
    lab.machines[newcomer].sets = Some(Vec::new());
    lab.start(newcomer, Mode::Daemon);
    lab.run_for(secs(60));
    assert_eq!((lab.masters(), lab.machines[newcomer].sets.take()), (vec![0], Some(Vec::new())));
    let says_why = |event: &Event| {
        matches!(event, Event::RoleChanged { cause: RoleCause::ForeignMaster(_), .. })
    };
    assert!(lab.take_events(newcomer).iter().any(says_why));

    // The master is not held up by it either.
    let uplink = lab.uplinks(lab.host(5))[0];
    lab.sim.pull_cable(uplink).unwrap();
    assert!(lab.run_until(millis(100), |lab| !lab.is_in_use(uplink)).is_some());
    lab.kill(0);
    assert!(seconds_until_master(&mut lab, newcomer) < 2.5);
}

/// Has every node of the simulator answer as the vendor's do with a feature on.
fn turn_on(feature: VendorFeature, mad: &mut [u8]) {
    hide_extension(mad);
    let Some(smp) = Smp::view_mut(mad).ok().filter(|it| it.class().is_subnet_management()) else {
        return;
    };
    if smp.carries::<NodeInfo>() {
        smp.set_attribute(smp.data_as::<NodeInfo>().set_vendor_id(0x02c9));
    } else if smp.carries::<NodeDescription>() && smp.data_bytes_mut().starts_with(b"node08") {
        smp.set_attribute(&NodeDescription::new("Mellanox Technologies Aggregation Node"));
    } else if smp.carries::<ExtendedPortInfo>() {
        smp.set_status(Status::OK);
        smp.data_bytes_mut()[0] = if feature == VendorFeature::Sharp { 0x40 } else { 0 };
    } else if smp.carries::<PortInfo>() {
        let mut info = smp.data_as::<PortInfo>();
        let mut capabilities = info.capabilities();
        capabilities.mask |= CapabilityMask::CAPABILITY_MASK2;
        capabilities.mask2 |= CapabilityMask2::VIRTUALIZATION;
        smp.set_attribute(info.set_capabilities(capabilities));
    } else if smp.carries::<AdaptiveRoutingInfo>() {
        smp.set_status(Status::OK);
        smp.data_bytes_mut()[3] = (feature == VendorFeature::AdaptiveRouting).into();
    } else if smp.carries::<VirtualizationInfo>() {
        smp.set_status(Status::OK);
        let top = (feature == VendorFeature::VirtualPorts).into();
        smp.data_bytes_mut()[..5].copy_from_slice(&[0, 64, 0, top, 0x80]);
    }
}

#[test]
fn a_subnet_with_a_vendors_feature_is_taken_only_from_a_dead_master_or_with_leave() {
    for feature in
        [VendorFeature::AdaptiveRouting, VendorFeature::Sharp, VendorFeature::VirtualPorts]
    {
        for is_allowed in [false, true] {
            let mut lab = under_another_master(with_priority(1));
            lab.tamper = Box::new(move |mad| turn_on(feature, mad));
            let mut config = with_priority(9);
            let heir = lab.launch(lab.host(11), config.clone());
            lab.run_for(secs(60));
            assert_eq!((lab.masters(), lab.manager(heir).state()), (vec![0], SmState::Standby));
            assert!(
                matches!(lab.warnings(heir)[..], [Warning::TakeoverWithheld { feature: it, .. }] if *it == feature)
            );

            config.election.expendable.push(feature);
            match is_allowed {
                true => lab.tell(heir, |manager, now| manager.reconfigure(now, config)),
                false => lab.kill(0),
            }
            assert!(seconds_until_master(&mut lab, heir) < 3.0);
            lab.run_for(secs(3));
            assert!(
                matches!(lab.warnings(heir)[1], Warning::Unmaintained { feature: it, .. } if *it == feature)
            );
        }
    }
}

#[test]
fn a_merge_leaves_a_subnet_with_a_vendors_feature_to_its_master_unless_there_is_leave() {
    for is_allowed in [false, true] {
        let feature = VendorFeature::AdaptiveRouting;
        let (mut lab, mut config) = (Lab::new(&small_tree()), with_priority(9));
        lab.tamper = Box::new(move |mad| turn_on(feature, mad));
        config.election.expendable.extend(is_allowed.then_some(feature));
        let joints = lab.uplinks(lab.host(11));
        joints.iter().for_each(|&port| _ = lab.sim.pull_cable(port).unwrap());
        let mut maintains_it = with_priority(4);
        maintains_it.election.expendable.push(feature);
        let [vendors, ours] =
            [lab.launch(lab.host(0), maintains_it), lab.launch(lab.host(11), config)];
        lab.run_for(secs(5));
        let lft_sets = lab.manager(ours).smps().lft_sets;
        lab.sim.restore_cable(joints[0]).unwrap();
        lab.run_for(secs(60));
        lab.assert_healthy();
        assert_eq!(lab.masters(), [if is_allowed { ours } else { vendors }], "{}", lab.timeline());
        assert_eq!(lab.manager(ours).smps().lft_sets > lft_sets, is_allowed);
        let is_withheld = |it: &&Warning| matches!(it, Warning::TakeoverWithheld { .. });
        assert_eq!(lab.warnings(ours).iter().any(is_withheld), !is_allowed);
    }
}

#[test]
fn a_worse_master_of_another_kind_hands_an_ordinary_subnet_over() {
    let mut lab = under_another_master(with_priority(1));
    let heir = lab.launch(lab.host(11), with_priority(9));
    assert!(seconds_until_master(&mut lab, heir) < 2.0);
}

#[test]
fn a_merge_that_the_worse_master_misses_is_settled_in_seconds_and_cuts_are_repaired_meanwhile() {
    for is_other_kind in [false, true] {
        let mut lab = Lab::new(&small_tree());
        if is_other_kind {
            lab.tamper = Box::new(hide_extension);
        }
        let (joints, uplink) = (lab.uplinks(lab.host(11)), lab.uplinks(lab.host(5))[0]);
        joints.iter().for_each(|&port| _ = lab.sim.pull_cable(port).unwrap());
        lab.launch(lab.host(0), with_priority(8));
        lab.launch(lab.host(11), with_priority(4));
        lab.run_for(secs(5));
        lab.pause(1, millis(100));
        lab.sim.restore_cable(joints[1]).unwrap();
        lab.run_for(millis(200));
        lab.sim.pull_cable(uplink).unwrap();
        let is_repaired = lab.run_until(secs(1), |lab| !lab.is_in_use(uplink)).is_some();
        assert!(is_repaired, "{}", lab.timeline());
        lab.run_for(secs(if is_other_kind { 12 } else { 2 }));
        lab.assert_healthy();
        assert_eq!(lab.masters(), [0]);
    }
}

#[test]
fn a_worse_master_that_never_hands_over_is_left_the_subnet() {
    let mut lab = Lab::new(&small_tree());
    let ours = lab.sim.blueprint().port(lab.host(11)).guid();
    // The other manager takes ours for one that has no part in the election.
    lab.tamper = Box::new(move |mad| {
        hide_extension(mad);
        if let Some(smp) = Smp::view_mut(mad).ok().filter(|it| it.carries::<SmInfo>())
            && smp.class().is_subnet_management()
            && smp.data_as::<SmInfo>().guid() == ours
        {
            smp.set_attribute(smp.data_as::<SmInfo>().set_state(SmState::NotActive));
        }
    });
    let joints = lab.uplinks(lab.host(11));
    joints.iter().for_each(|&port| _ = lab.sim.pull_cable(port).unwrap());
    let deaf = lab.launch(lab.host(0), with_priority(4));
    let ours = lab.launch(lab.host(11), with_priority(9));
    lab.run_for(secs(5));
    lab.sim.restore_cable(joints[0]).unwrap();
    lab.run_for(secs(45));
    assert_eq!(lab.masters(), [deaf], "{}", lab.timeline());
    assert_eq!(lab.fault(), None);
    assert!(lab.warnings(ours).iter().any(|it| matches!(it, Warning::RivalMaster { .. })));

    lab.kill(deaf);
    assert!(seconds_until_master(&mut lab, ours) < 3.0);
}
