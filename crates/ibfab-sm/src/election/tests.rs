//! The rules of the election, one at a time, with peers that say what the test has them say.

use ibfab_topo::NodeLabel;
use ibfab_wire::smp::SmState::{Discovering, Master, NotActive, Standby};
use ibfab_wire::smp::{Priority, SmControl, SmInfo};

use super::*;

const OWN: Guid = Guid::new(5);
const OTHER: Guid = Guid::new(7);

struct Rig {
    election: Election,
    now: Instant,
    events: Events,
}

impl Rig {
    /// An SM of priority 4 in this state.
    fn new(state: SmState) -> Self {
        let config = ElectionConfig { priority: Priority::from_low_bits(4), ..Default::default() };
        let mut events = Events::new();
        let mut election = Election::new(OWN, &config, Limits::default(), &mut events);
        election.state = state;
        Self { election, now: Instant::ZERO, events }
    }

    fn add_peer(&mut self, guid: Guid) -> &mut PolledPeer {
        let port = NodeLabel::new(guid, "peer").port(PortNum::new(1));
        let new = PolledPeer::new(guid, port, Lid::new(9), self.now);
        self.election.peers.entry(guid).or_insert(new)
    }

    /// An ibfab answers a poll.
    fn record_answer(&mut self, guid: Guid, state: SmState, priority: u8) -> &mut PolledPeer {
        let (now, config, serial) =
            (self.now, self.election.config.clone(), self.election.next_serial);
        let mut info = SmInfo::default();
        info.set_guid(guid).set_state(state).set_priority(Priority::from_low_bits(priority));
        let polled = self.add_peer(guid);
        polled.record_answer(now, serial, info.set_sm_key(config.sm_key), &config);
        polled.is_ibfab = true;
        polled
    }

    fn decide(&mut self, progress: SweepProgress) -> SmState {
        self.election.decide(self.now, progress, &mut self.events);
        self.election.state
    }

    /// Polls go unanswered until the state changes, or for this long. Returns the time it took.
    fn wait(&mut self, limit: Duration) -> Option<Duration> {
        let (start, state) = (self.now, self.election.state);
        while self.now < start + limit {
            self.now += Duration::from_millis(10);
            self.election.handle_timeout(self.now, &mut self.events);
            if self.decide(SweepProgress::Read) != state {
                return Some(self.now - start);
            }
        }
        None
    }

    fn controls(&mut self) -> Vec<(Guid, SmControl)> {
        self.election.controls.withdraw(0).map(|it| (it.peer, it.what)).collect()
    }

    fn following(priority: u8) -> Self {
        let mut rig = Self::new(Standby);
        rig.record_answer(OTHER, Master, priority);
        rig.decide(SweepProgress::Read);
        rig
    }
}

fn seconds(duration: Option<Duration>) -> Option<f64> {
    duration.map(|it| (it.as_secs_f64() * 2.0).round() / 2.0)
}

#[test]
fn nobody_becomes_master_before_the_subnet_is_read_and_every_peer_has_answered() {
    let mut rig = Rig::new(Discovering);
    assert_eq!(rig.decide(SweepProgress::Reading), Discovering);
    rig.add_peer(OTHER);
    assert_eq!(rig.decide(SweepProgress::Read), Discovering);
    rig.record_answer(OTHER, Standby, 1);
    assert_eq!(rig.decide(SweepProgress::Read), Master);
}

#[test]
fn a_newcomer_stands_by_even_for_a_worse_master() {
    let mut rig = Rig::new(Discovering);
    rig.record_answer(OTHER, Master, 1);
    assert_eq!(rig.decide(SweepProgress::Read), Standby);
    rig.decide(SweepProgress::Read);
    assert_eq!(rig.election.trap_144_target, Some(OTHER));
}

#[test]
fn of_equal_priorities_the_lower_guid_wins() {
    for (guid, state) in [(Guid::new(4), Standby), (Guid::new(6), Master)] {
        let mut rig = Rig::new(Discovering);
        rig.record_answer(guid, Discovering, 4);
        assert_eq!(rig.decide(SweepProgress::Read), state);
    }
}

#[test]
fn a_better_standby_that_does_not_take_over_is_passed_over() {
    let mut rig = Rig::new(Discovering);
    rig.record_answer(OTHER, Standby, 9);
    assert_eq!(rig.decide(SweepProgress::Read), Standby);
    for (seconds, state) in [(2, Standby), (2, Discovering)] {
        rig.now += Duration::from_secs(seconds);
        rig.record_answer(OTHER, Standby, 9);
        assert_eq!(rig.decide(SweepProgress::Read), state);
    }
}

#[test]
fn a_silent_master_of_ours_is_dead_within_a_second() {
    assert_eq!(seconds(Rig::following(9).wait(Duration::from_secs(60))), Some(1.0));
}

#[test]
fn a_silent_master_of_another_kind_gets_forty_seconds_unless_a_time_is_configured() {
    for (configured, expected) in [(None, 40.0), (Some(Duration::from_secs(5)), 5.0)] {
        let mut rig = Rig::following(9);
        rig.election.config.others_dead_after = configured;
        rig.add_peer(OTHER).is_ibfab = false;
        let waited = rig.wait(Duration::from_secs(60)).unwrap().as_secs_f64();
        assert!((expected..expected + 0.5).contains(&waited), "{waited}");
    }
}

#[test]
fn a_master_whose_kernel_answers_for_it_is_not_waited_for() {
    let mut rig = Rig::following(9);
    rig.add_peer(OTHER).is_ibfab = false;
    assert_eq!(rig.wait(Duration::from_secs(10)), None);
    rig.add_peer(OTHER).is_refused = true;
    assert!(rig.wait(Duration::from_millis(400)).is_some());
}

#[test]
fn a_manager_that_has_never_answered_is_waited_for_only_if_the_ports_name_it() {
    for (is_master_sm_lid, expected) in [(true, None), (false, Some(1.0))] {
        let mut rig = Rig::new(Discovering);
        rig.add_peer(OTHER).is_master_sm_lid = is_master_sm_lid;
        assert_eq!(seconds(rig.wait(Duration::from_secs(30))), expected);
    }
}

#[test]
fn a_master_with_another_key_counts_only_if_the_ports_name_it_and_never_for_a_master() {
    for (own, is_master_sm_lid, expected) in
        [(Discovering, true, Standby), (Discovering, false, Master), (Master, true, Master)]
    {
        let mut rig = Rig::new(own);
        let foreign = rig.record_answer(OTHER, Master, 9);
        (foreign.peer.health, foreign.is_master_sm_lid) = (Health::Foreign, is_master_sm_lid);
        assert_eq!(rig.decide(SweepProgress::Settled), expected);
        assert_eq!(rig.election.may_configure(), expected == Master);
    }
}

#[test]
fn a_master_hands_over_to_a_better_master_at_once() {
    let mut rig = Rig::new(Master);
    rig.record_answer(OTHER, Master, 9);
    assert_eq!(rig.decide(SweepProgress::Read), Standby);
    assert_eq!(rig.controls(), [(OTHER, SmControl::Handover)]);
}

#[test]
fn a_master_hands_over_to_a_better_standby_once_it_rests_and_that_one_is_synced() {
    let mut rig = Rig::new(Master);
    rig.election.publish(b"bulletin".to_vec());
    rig.record_answer(OTHER, Standby, 9);
    assert_eq!(rig.decide(SweepProgress::Settled), Master);
    rig.add_peer(OTHER).acknowledged = extension::SyncVersion::of(b"bulletin").digest;
    assert_eq!(rig.decide(SweepProgress::Read), Master);
    assert_eq!(rig.decide(SweepProgress::Settled), Standby);
}

#[test]
fn a_worse_master_stops_the_writing_for_half_a_second() {
    let mut rig = Rig::new(Master);
    for may_configure in [false, false, true] {
        rig.record_answer(OTHER, Master, 1);
        assert_eq!(
            (rig.decide(SweepProgress::Read), rig.election.may_configure()),
            (Master, may_configure)
        );
        rig.now += Duration::from_millis(300);
    }
    assert_eq!(rig.election.poll_signal(), Some(ElectionSignal::RivalHasGone));
}

#[test]
fn a_master_that_was_paused_asks_the_others_before_it_writes() {
    let mut rig = Rig::new(Master);
    rig.record_answer(OTHER, Standby, 1);
    rig.election.note_pause(Duration::from_secs(1));
    rig.decide(SweepProgress::Read);
    assert!(!rig.election.may_configure());
    rig.record_answer(OTHER, Standby, 1);
    rig.decide(SweepProgress::Read);
    assert!(rig.election.may_configure());
    assert_eq!(rig.election.poll_signal(), Some(ElectionSignal::PauseIsOver));
}

#[test]
fn a_master_that_leaves_hands_over_to_the_best_that_is_left() {
    let mut rig = Rig::new(Master);
    rig.record_answer(Guid::new(6), Standby, 1);
    rig.record_answer(OTHER, Standby, 2);
    rig.record_answer(Guid::new(8), NotActive, 3);
    rig.election.leave(rig.now, &mut rig.events);
    assert_eq!(
        (rig.election.state, rig.controls()),
        (NotActive, vec![(OTHER, SmControl::Handover)])
    );
}
