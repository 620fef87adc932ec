//! What hosts have registered with the SA: multicast memberships, services, event subscriptions and
//! alias GUIDs.

mod aliases;
mod groups;
mod port_counts;
mod reports;
mod services;
mod subscriptions;

use std::collections::{BTreeSet, HashSet};

use ibfab_wire::Lid;
use ibfab_wire::smp::{SmInfo, Trap};

use self::aliases::Aliases;
use self::groups::Groups;
pub(crate) use self::groups::MemberQuery;
pub use self::groups::MulticastMembers;
pub(crate) use self::reports::REPORT_STREAM;
use self::services::Services;
use self::subscriptions::Subscriptions;
use crate::event::Events;
use crate::request::{NO_RESOURCES, Outcome, Request};
use crate::view::{EndPort, View};
use crate::{Config, Event};

#[derive(Debug, Default)]
pub(crate) struct Registry {
    pub(crate) groups: Groups,
    pub(crate) services: Services,
    pub(crate) subscriptions: Subscriptions,
    pub(crate) aliases: Aliases,
    pub(crate) managers: Vec<SmInfo>,
    pub(crate) changes: Changes,
}

/// A Set or a Delete, with all that it is judged by.
#[derive(Debug)]
pub(crate) struct ChangeRequest<'a> {
    pub(crate) view: &'a View,
    pub(crate) config: &'a Config,
    pub(crate) request: &'a Request<'a>,
    pub(crate) events: &'a mut Events,
}

impl ChangeRequest<'_> {
    /// Refuses one more of `what` to a requester that has `used` of the `allowed`.
    fn require_room(&mut self, used: usize, allowed: usize, what: &'static str) -> Outcome {
        if used < allowed {
            return Ok(());
        }
        self.events.push(Event::OverQuota { port: self.view.name(self.request.requester), what });
        Err(NO_RESOURCES)
    }
}

impl Registry {
    /// Brings everything in line with a new view of the subnet.
    pub(crate) fn follow(
        &mut self,
        earlier: &View,
        view: &View,
        config: &Config,
        events: &mut Events,
    ) {
        let mut disturbed = HashSet::new();
        let mut departed: Vec<&EndPort> = Vec::new();
        for port in earlier.ports() {
            let later = view.port_by_guid(port.guid);
            if later.is_none_or(|later| view.keys(later) != earlier.keys(port)) {
                disturbed.insert(port.guid);
                departed.extend(later.is_none().then_some(port));
            }
        }

        self.subscriptions.follow(view);
        for port in &departed {
            self.changes.has_aliases |= self.aliases.release_port(port.guid);
            self.subscriptions.announce_port(Trap::GidOutOfService, port, earlier, &config.quotas);
        }
        if view.ports().len() + departed.len() > earlier.ports().len() {
            for port in view.ports().iter().filter(|port| earlier.port_by_guid(port.guid).is_none())
            {
                self.subscriptions.announce_port(Trap::GidInService, port, view, &config.quotas);
            }
        }

        self.end_invalid_memberships(&disturbed, view, config);
        self.keep_configured_groups(view, config, events);
        if !view.has_multicast_reach_of(earlier) {
            self.groups.cut_off(view).into_iter().for_each(|event| events.push(event));
        }
    }
}

/// What requests have changed that the subnet manager must write to the fabric.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// The MLIDs whose [members](crate::Administrator::multicast_members) have changed.
    pub multicast_lids: BTreeSet<Lid>,
    /// Whether any of the [alias GUIDs](crate::Administrator::alias_blocks) has.
    pub has_aliases: bool,
}
