//! Each rule by itself. A master brings a small subnet up, a test changes one attribute in its
//! cached subnet, and the rule must ask for just what that calls for.

use ibfab_mad::{Instant, Protocol, Received};
use ibfab_policy::{Partitions, Qos};
use ibfab_route::NO_ROUTE;
use ibfab_scan::{Item, Place, Register};
use ibfab_sim::{Options, Simulator};
use ibfab_topo::{Generator, Shape};
use ibfab_wire::smp::*;
use ibfab_wire::{Guid, Lid, MKey, Mtu, PKey, PortNum};

use super::{
    end_ports, guid_info, isolation, lft, links, mft, p_key_tables, qos_tables, switch_info,
};
use crate::sweep::batch::{RuleContext, SmpBatch};
use crate::sweep::ignored_fields::IgnoredFields;
use crate::sweep::steps::{Rule, STEPS, Step};
use crate::{Config, Job, Keys, Mode, Saved, SubnetManager};

const P_KEYS: Register = Register::PKeys { block: 0 };
const LFT_BLOCK: Register = Register::Forwarding { block: 0 };

struct Rig {
    manager: SubnetManager,
    /// A host that does not run the SM, its switch port, and that switch's port 0.
    host: Place,
    switch_port: Place,
    leaf: Place,
}

impl Rig {
    fn new() -> Self {
        Self::with(Config::default())
    }

    fn partitioned() -> Self {
        let mut config = Config::default();
        config.administration.partitions = Partitions::parse(b"red=1: ALL_CAS=full;").unwrap();
        Self::with(config)
    }

    fn with(config: Config) -> Self {
        let shape =
            Shape::LeafSpine { leaves: 2, spines: 1, hosts_per_leaf: 1, cables_per_pair: 1 };
        let mut sim =
            Simulator::new(&Generator::new(shape).generate().unwrap(), Options::default());
        let (client, mut mad) = (sim.attach(sim.default_port().unwrap()), Vec::new());
        let mut manager =
            SubnetManager::new(Mode::Daemon, config, Saved::default(), Guid::ZERO, Instant::ZERO);
        while manager.last_sweep().is_none() {
            let now = sim.now();
            while let Some(from) = sim.receive(client, &mut mad) {
                manager.handle_mad(now, Received::From(from), &mad);
            }
            while let Some(job) = manager.poll_job() {
                match job {
                    Job::Route(job) => manager.handle_routes(now, job.run()),
                    Job::SaveKeys(keys) => manager.handle_keys_saved(now, Some(keys)),
                    _ => {}
                }
            }
            while let Some(transmit) = manager.poll_transmit(now, &mut mad) {
                sim.send(client, &transmit.to, &mad).unwrap();
            }
            sim.advance_to(sim.next_event_time().unwrap_or(now));
        }
        let subnet = manager.subnet();
        let is_other_host =
            |&place: &Place| !subnet[place.device].is_switch() && Some(place) != subnet.local();
        let host = subnet.end_ports().map(|(place, _)| place).find(is_other_host).unwrap();
        let switch_port = subnet[host].peer().unwrap();
        Self { host, switch_port, leaf: switch_port.device.port(PortNum::MANAGEMENT), manager }
    }

    /// Changes what the SM believes an attribute to hold.
    fn edit<A: SmpAttribute + Default>(&mut self, item: Item, change: impl FnOnce(&mut A)) {
        let scanner = &mut self.manager.parts().0.scanner;
        let (mut attribute, mut block) =
            (scanner.subnet().attribute(item).unwrap_or_default(), [0; 64]);
        change(&mut attribute);
        block[..size_of::<A>()].copy_from_slice(attribute.as_ref());
        scanner.record(item, &block);
    }

    fn edit_port(&mut self, place: Place, change: impl FnOnce(&mut PortInfo) -> &mut PortInfo) {
        self.edit(place.item(Register::PortInfo), |info| _ = change(info));
    }

    fn set_link(&mut self, place: Place, states: [PortState; 2]) {
        let ends = [place, self.manager.subnet()[place].peer().unwrap()];
        for (end, state) in ends.into_iter().zip(states) {
            self.edit_port(end, |info| info.set_state(state));
        }
    }

    fn uplink(&self) -> Place {
        let mut links = self.manager.subnet().links_of(self.leaf.device);
        links.find(|&(near, _)| near != self.switch_port).unwrap().0
    }

    fn batch(&mut self, rule: Rule) -> (Vec<Item>, Vec<(Item, [u8; 64])>) {
        let ((shared, sweeper), ignored) = (self.manager.parts(), IgnoredFields::default());
        let mut batch = SmpBatch::new(shared.subnet(), &ignored, 0);
        rule(RuleContext::new(shared, &sweeper.plan), &mut batch);
        (batch.reads, batch.writes.iter().map(|write| (write.item, write.wanted())).collect())
    }

    fn set_totals(&mut self, rule: Rule) -> Vec<Item> {
        self.batch(rule).1.into_iter().map(|(item, _)| item).collect()
    }

    /// What the rule's one Set holds.
    #[track_caller]
    fn only_set<A: SmpAttribute>(&mut self, rule: Rule, item: Item) -> A {
        assert_eq!(self.set_totals(rule), [item]);
        *A::view(&self.batch(rule).1[0].1).unwrap()
    }

    #[track_caller]
    fn only_port_set(&mut self, rule: Rule, place: Place) -> PortInfo {
        self.only_set(rule, place.item(Register::PortInfo))
    }
}

fn keys(table: PKeyTable) -> Vec<u16> {
    table.p_keys().into_iter().filter(|key| key.is_valid()).map(PKey::get).collect()
}

fn open(table: &mut PKeyTable) {
    table.set_p_keys(std::array::from_fn(|at| if at == 0 { PKey::DEFAULT } else { PKey::INVALID }));
}

#[test]
fn no_rule_writes_to_a_subnet_that_is_right() {
    for mut rig in [Rig::new(), Rig::partitioned()] {
        for (number, step) in STEPS.iter().enumerate() {
            if let Step::Apply(rule) = step {
                assert_eq!(rig.set_totals(*rule), [], "step {number}");
            }
        }
    }
}

#[test]
fn claim_points_a_port_at_the_manager_and_leaves_its_lid() {
    let mut rig = Rig::new();
    let own_lid = rig.manager.subnet()[rig.host].info().unwrap().master_sm_lid();
    rig.edit_port(rig.host, |info| info.set_master_sm_lid(Lid::new(77)).set_lid(Lid::new(78)));
    let info = rig.only_port_set(end_ports::claim, rig.host);
    assert_eq!((info.master_sm_lid(), info.lid()), (own_lid, Lid::new(78)));
}

#[test]
fn address_all_gives_a_port_its_planned_lid_and_address_own_only_the_managers() {
    let mut rig = Rig::new();
    let planned = rig.manager.subnet()[rig.host].info().unwrap().lid();
    rig.edit_port(rig.host, |info| info.set_lid(Lid::UNASSIGNED));
    assert_eq!(rig.set_totals(end_ports::address_own), []);
    assert_eq!(rig.only_port_set(end_ports::address_all, rig.host).lid(), planned);
}

#[test]
fn address_all_sets_no_m_key_that_is_not_saved() {
    let mut rig = Rig::with(Config::default().with_m_key(MKey::new(7)));
    rig.edit_port(rig.host, |info| info.set_m_key(MKey::ZERO));
    rig.manager.parts().0.scanner.record_m_key(rig.host, MKey::ZERO);
    assert_eq!(rig.only_port_set(end_ports::address_all, rig.host).m_key(), MKey::new(7));
    rig.manager.parts().0.saved.keys = Keys::default();
    assert_eq!(rig.set_totals(end_ports::address_all), []);
}

#[test]
fn write_tables_gives_a_host_and_its_switch_port_the_same_keys() {
    for is_enforcing_port in [true, false] {
        let mut rig = Rig::partitioned();
        let item = if is_enforcing_port { rig.switch_port } else { rig.host }.item(P_KEYS);
        rig.edit(item, open);
        assert_eq!(keys(rig.only_set(p_key_tables::write_tables, item)), [0x7fff, 0x8001]);
    }
}

#[test]
fn promote_own_port_makes_a_limited_manager_a_full_member() {
    let mut rig = Rig::partitioned();
    let item = rig.manager.subnet().local().unwrap().item(P_KEYS);
    rig.edit(item, |table: &mut PKeyTable| _ = table.set_p_keys(table.p_keys().map(PKey::limited)));
    assert_eq!(keys(rig.only_set(p_key_tables::promote_own_port, item)), [0xffff, 0x0001]);
}

#[test]
fn configure_live_turns_enforcement_back_on_and_keeps_the_mtu() {
    let mut rig = Rig::partitioned();
    rig.edit_port(rig.host, |info| info.set_neighbor_mtu(Mtu::B1024));
    rig.edit_port(rig.switch_port, |info| {
        info.set_neighbor_mtu(Mtu::B1024).set_enforces_inbound(false)
    });
    let info = rig.only_port_set(links::configure_live, rig.switch_port);
    assert_eq!((info.enforces_inbound(), info.neighbor_mtu()), (true, Mtu::B1024));
}

#[test]
fn set_operational_vls_sets_the_vls_of_a_port_that_stays_in_init() {
    let mut rig = Rig::new();
    rig.set_link(rig.switch_port, [PortState::Init; 2]);
    rig.edit_port(rig.switch_port, |info| info.set_operational_vls(DataVls::One));
    let info = rig.only_port_set(links::set_operational_vls, rig.switch_port);
    assert_eq!((info.operational_vls(), info.state()), (DataVls::Eight, PortState::Init));
}

#[test]
fn activate_all_waits_until_arm_all_has_armed_the_far_end() {
    let mut rig = Rig::new();
    rig.set_link(rig.switch_port, [PortState::Armed, PortState::Init]);
    assert_eq!(rig.set_totals(links::activate_all), []);
    assert_eq!(rig.only_port_set(links::arm_all, rig.host).state(), PortState::Armed);
    rig.set_link(rig.switch_port, [PortState::Armed, PortState::Active]);
    assert_eq!(rig.only_port_set(links::activate_all, rig.switch_port).state(), PortState::Active);
}

#[test]
fn arm_trunks_leaves_links_alone_while_no_routes_are_about_to_move() {
    let mut rig = Rig::new();
    rig.set_link(rig.uplink(), [PortState::Init; 2]);
    rig.set_link(rig.switch_port, [PortState::Init; 2]);
    assert_eq!(rig.set_totals(links::arm_trunks), []);
    rig.manager.parts().1.plan.stages.push_back(Vec::new());
    assert_eq!(
        rig.set_totals(links::arm_trunks).len(),
        2,
        "both ends of the trunk, and no host's link"
    );
}

#[test]
fn confirm_keys_reads_an_armed_links_switch_port_and_activate_all_heeds_what_it_shows() {
    let mut rig = Rig::partitioned();
    rig.set_link(rig.switch_port, [PortState::Armed; 2]);
    assert_eq!(rig.batch(isolation::confirm_keys).0, [rig.switch_port.item(P_KEYS)]);
    assert_eq!(rig.set_totals(links::activate_all).len(), 2);
    rig.edit(rig.switch_port.item(P_KEYS), open);
    assert_eq!(rig.set_totals(links::activate_all), []);
}

#[test]
fn enable_fdr10_turns_it_off_where_the_policy_says_so() {
    let mut config = Config::default();
    config.links.fdr10 = Some(false);
    let mut rig = Rig::with(config);
    let item = rig.switch_port.item(Register::VendorPortInfo);
    rig.edit(item, |vendor: &mut ExtendedPortInfo| {
        vendor
            .set_link_speed_supported(VendorSpeeds::FDR10)
            .set_link_speed_enabled(VendorSpeeds::FDR10);
    });
    assert!(
        rig.only_set::<ExtendedPortInfo>(links::enable_fdr10, item).link_speed_enabled().is_empty()
    );
}

#[test]
fn write_all_switches_repairs_a_block_of_a_live_switch_and_write_idle_switches_does_not() {
    let mut rig = Rig::new();
    let item = rig.leaf.item(LFT_BLOCK);
    let right: LinearForwardingTable = rig.manager.subnet().attribute(item).unwrap();
    rig.manager.parts().0.scanner.record(item, &[NO_ROUTE; 64]);
    assert_eq!(rig.set_totals(lft::write_idle_switches), []);
    assert_eq!(rig.only_set::<LinearForwardingTable>(lft::write_all_switches, item), right);
}

#[test]
fn read_live_switches_asks_only_for_the_blocks_that_are_not_known() {
    let mut rig = Rig::new();
    rig.manager.parts().0.scanner.forget(rig.leaf.item(LFT_BLOCK));
    assert_eq!(rig.batch(lft::read_live_switches).0, [rig.leaf.item(LFT_BLOCK)]);
}

#[test]
fn configure_all_raises_the_top_of_a_live_switch_and_configure_idle_does_not() {
    let mut rig = Rig::new();
    let item = rig.leaf.item(Register::SwitchInfo);
    rig.edit(item, |info: &mut SwitchInfo| _ = info.set_linear_fdb_top(Lid::new(1)));
    assert_eq!(rig.set_totals(switch_info::configure_idle), []);
    assert_eq!(
        rig.only_set::<SwitchInfo>(switch_info::configure_all, item).linear_fdb_top(),
        Lid::new(5)
    );
}

#[test]
fn clear_port_changes_reads_again_the_ports_that_may_have_changed_unseen() {
    let mut rig = Rig::new();
    let item = rig.leaf.item(Register::SwitchInfo);
    rig.edit(item, |info: &mut SwitchInfo| _ = info.set_port_state_change(true));
    assert_eq!(rig.set_totals(switch_info::clear_port_changes), [item]);
    assert!(
        rig.batch(switch_info::clear_port_changes)
            .0
            .contains(&rig.switch_port.item(Register::PortInfo))
    );
}

#[test]
fn write_urgent_tables_leaves_the_qos_of_active_ports_to_write_all_tables() {
    let mut config = Config::default();
    config.administration.qos = Some(Qos::default());
    let mut rig = Rig::with(config);
    let item = rig.host.item(Register::SlToVl { input: PortNum::MANAGEMENT });
    rig.edit(item, |map: &mut SlToVlTable| *map = SlToVlTable::default());
    assert_eq!(rig.set_totals(qos_tables::write_urgent_tables), []);
    assert_eq!(rig.set_totals(qos_tables::write_all_tables), [item]);
}

#[test]
fn write_aliases_writes_the_blocks_of_the_plan() {
    let mut rig = Rig::new();
    let (port, mut block) = (rig.manager.subnet()[rig.host].guid(), GuidInfo::default());
    block.set_guids([Guid::new(0xa11a5); 8]);
    rig.manager.parts().1.plan.aliases.push((port, 1, block));
    let item = rig.host.item(Register::Guids { block: 1 });
    assert_eq!(rig.only_set::<GuidInfo>(guid_info::write_aliases, item), block);
}

#[test]
fn lower_tops_lowers_a_multicast_top_that_raise_tops_leaves() {
    let mut rig = Rig::new();
    let item = rig.leaf.item(Register::SwitchInfo);
    rig.edit(item, |info: &mut SwitchInfo| _ = info.set_multicast_fdb_top(Lid::new(0xc100)));
    assert_eq!(rig.set_totals(mft::raise_tops), []);
    assert!(
        rig.only_set::<SwitchInfo>(mft::lower_tops, item).multicast_fdb_top() < Lid::new(0xc100)
    );
}
