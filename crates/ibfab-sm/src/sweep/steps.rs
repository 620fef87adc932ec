//! The steps of a sweep, in the order that hardware needs.

use super::batch::{RuleContext, SmpBatch};
use super::rules::{
    end_ports, guid_info, isolation, lft, links, mft, p_key_tables, qos_tables, switch_info,
};
use crate::{Mode, Phase};

/// Says what some registers should hold. It is asked again until they do.
pub(super) type Rule = fn(RuleContext<'_>, &mut SmpBatch<'_>);

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Phase(Phase),
    Apply(Rule),
    /// Reads the PortInfo of every end port again.
    RereadEndPorts,
    /// Trusts nothing that was read before.
    Rediscover,
    /// Finds out what is in force, where another master may have had a say.
    AdoptPolicy,
    /// Makes the graph, and gives its ports their LIDs.
    Plan,
    SaveKeys,
    RestartLinks,
    /// Takes down the links behind which the partitions cannot be put in force.
    TakeExposedLinksDown,
    Route,
    /// Applies [`lft::write_stage`] to each stage of a change of routes.
    WriteLftStages,
    /// Lets subnet administration answer from the picture as it is, if the subnet is live.
    OpenToHosts,
    /// Gives subnet administration the routes, before the ports that will ask for them come up.
    Publish,
    /// Ends the steps of [`FAST_REROUTE_STEPS`].
    EndFastReroute,
    /// Takes what hosts have registered into the plan, and has the multicast trees mended.
    PlanRegistrations,
    /// Decides which blocks of the MFTs to look at, or that the trees need other routes first.
    CheckTrees,
    /// Ends a sweep of [`REGISTRATION_STEPS`].
    FinishRegistrations,
}

/// How the sweep of a takeover begins, which depends on how far the picture can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TakeoverStart {
    /// Everything has just been read.
    AfterDiscovery,
    /// The picture is a standby's, but its end ports have just been read.
    Claim,
    /// The picture is a standby's.
    RereadAndClaim,
}

impl TakeoverStart {
    pub(super) fn steps(self, mode: Mode) -> &'static [Step] {
        const CLEAR_PORT_CHANGES: Step = Step::Apply(switch_info::clear_port_changes);
        const PROMOTE: Step = Step::Apply(p_key_tables::promote_own_port);
        const CLAIM: Step = Step::Apply(end_ports::claim);
        match self {
            Self::AfterDiscovery => &[Step::OpenToHosts, CLEAR_PORT_CHANGES],
            // To read everything again would undo what has been pretended.
            _ if mode == Mode::DryRun => &[PROMOTE, Step::OpenToHosts, CLAIM, CLEAR_PORT_CHANGES],
            Self::Claim => &[PROMOTE, Step::OpenToHosts, CLAIM, Step::Rediscover],
            Self::RereadAndClaim => {
                &[Step::RereadEndPorts, PROMOTE, Step::OpenToHosts, CLAIM, Step::Rediscover]
            }
        }
    }
}

/// What every sweep does. A step that finds its registers right sends nothing, so a first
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
    Step::Publish,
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

/// What goes before all else once routes round a lost cable are computed.
pub(super) const FAST_REROUTE_STEPS: &[Step] =
    &[Step::Apply(qos_tables::write_tables_of_routes), Step::WriteLftStages, Step::EndFastReroute];

/// What is enough when nothing has changed but what hosts have registered.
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
