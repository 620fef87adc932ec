//! The steps of a sweep, in the order that the hardware needs.

use super::batch::{RuleContext, SmpBatch};
use super::rules::{
    end_ports, guid_info, isolation, lft, links, mft, p_key_tables, qos_tables, switch_info,
};
use crate::{Mode, Phase};

/// A function that says what some attributes should hold. It is applied again until they do.
pub(super) type Rule = fn(RuleContext<'_>, &mut SmpBatch<'_>);

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Phase(Phase),
    Apply(Rule),
    /// Reads the PortInfo of every end port again.
    RereadEndPorts,
    /// The discovery of a heavy sweep: forgets every table, and reads every node, port and link
    /// again.
    Rediscover,
    /// Reads the policy that is in force on the ports, if another master may have changed it.
    AdoptPolicy,
    /// Builds the graph, and assigns LIDs to its ports.
    Plan,
    /// Stores the M_Keys that are about to be set, and waits until they are on disk.
    SaveKeys,
    /// Restarts the links of HCAs whose MTU or OperationalVLs have changed.
    RestartLinks,
    /// Takes down the links behind which the partitions cannot be put in force.
    TakeExposedLinksDown,
    /// Has the unicast routes computed or repaired, and waits for them.
    Route,
    /// Writes the LFT blocks of live switches that the new routes change, by applying
    /// [`lft::write_stage`] to each stage.
    WriteLftStages,
    /// Lets the SA answer from the cached subnet as it is, if the subnet is live.
    StartSa,
    /// Gives the SA the routes, before the ports that will ask for them come up.
    UpdateSa,
    /// Ends the steps of [`FAST_REROUTE_STEPS`].
    EndFastReroute,
    /// Takes the joins and alias GUIDs that hosts have registered with the SA into the plan, and
    /// has the multicast trees updated.
    PlanRegistrations,
    /// Decides which blocks of the MFTs to look at, or that the trees need other routes first.
    CheckTrees,
    /// Ends a sweep of [`REGISTRATION_STEPS`].
    FinishRegistrations,
}

/// How the sweep of a takeover begins, which depends on how far the cached subnet can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TakeoverStart {
    /// Everything has just been read.
    AfterDiscovery,
    /// The cached subnet is from this SM's time as a standby, but its end ports have just been
    /// read.
    Claim,
    /// The cached subnet is from this SM's time as a standby.
    RereadAndClaim,
}

impl TakeoverStart {
    pub(super) fn steps(self, mode: Mode) -> &'static [Step] {
        const CLEAR_PORT_CHANGES: Step = Step::Apply(switch_info::clear_port_changes);
        const PROMOTE: Step = Step::Apply(p_key_tables::promote_own_port);
        const CLAIM: Step = Step::Apply(end_ports::claim);
        match self {
            Self::AfterDiscovery => &[Step::StartSa, CLEAR_PORT_CHANGES],
            // A dry run does not read everything again, because that would undo the Sets that it
            // has simulated.
            _ if mode == Mode::DryRun => &[PROMOTE, Step::StartSa, CLAIM, CLEAR_PORT_CHANGES],
            Self::Claim => &[PROMOTE, Step::StartSa, CLAIM, Step::Rediscover],
            Self::RereadAndClaim => {
                &[Step::RereadEndPorts, PROMOTE, Step::StartSa, CLAIM, Step::Rediscover]
            }
        }
    }
}

/// What every sweep does. A step that finds its attributes right sends nothing, so a first
/// bring-up, a repair, a reload and a takeover differ only in which steps find work.
pub(super) const STEPS: &[Step] = &[
    Step::AdoptPolicy,
    Step::Plan,
    Step::Phase(Phase::Addressing),
    Step::SaveKeys,
    Step::Apply(p_key_tables::write_tables),
    Step::Apply(p_key_tables::write_for_silent_hosts),
    Step::Apply(links::enable_fdr10),
    Step::Apply(end_ports::address_own),
    Step::Apply(end_ports::address_all),
    Step::Apply(links::configure_live),
    Step::TakeExposedLinksDown,
    Step::RestartLinks,
    Step::Phase(Phase::Routing),
    Step::Apply(lft::read_live_switches),
    Step::Route,
    Step::Phase(Phase::Programming),
    Step::Apply(switch_info::configure_idle),
    Step::Apply(lft::write_idle_switches),
    Step::Apply(qos_tables::write_urgent_tables),
    Step::Apply(links::set_operational_vls),
    Step::Apply(links::arm_trunks),
    Step::Apply(links::activate_trunks),
    Step::WriteLftStages,
    Step::Apply(lft::write_all_switches),
    Step::Apply(switch_info::configure_all),
    Step::UpdateSa,
    Step::Apply(end_ports::follow_routes),
    Step::Phase(Phase::Activation),
    Step::Apply(links::arm_all),
    Step::Apply(isolation::confirm_keys),
    Step::Apply(links::activate_all),
    Step::PlanRegistrations,
    Step::CheckTrees,
    Step::Apply(mft::raise_tops),
    Step::Apply(mft::remove_branches),
    Step::Apply(mft::add_branches),
    Step::Apply(mft::lower_tops),
    Step::Apply(guid_info::write_aliases),
    Step::Apply(qos_tables::write_all_tables),
];

/// The steps that come before all others once the routes round a lost link have been computed.
pub(super) const FAST_REROUTE_STEPS: &[Step] =
    &[Step::Apply(qos_tables::write_tables_of_routes), Step::WriteLftStages, Step::EndFastReroute];

/// The steps of a short sweep, for when only the hosts' registrations with the SA have changed.
pub(super) const REGISTRATION_STEPS: &[Step] = &[
    Step::PlanRegistrations,
    Step::CheckTrees,
    Step::Apply(mft::raise_tops),
    Step::Apply(mft::remove_branches),
    Step::Apply(mft::add_branches),
    Step::Apply(mft::lower_tops),
    Step::Apply(guid_info::write_aliases),
    Step::FinishRegistrations,
];
