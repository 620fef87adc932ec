//! Fills the LFTs for the engines in which each switch balances its own ports without regard to
//! other switches: `minhop`, `dor`, `updn`, `dnup` and `dateline`.

use rayon::prelude::*;

use crate::{Job, RouteError, SwitchLink, Tables};

/// Runs `each` for every switch as a destination, on all cores.
pub(super) fn for_each_target<T: Send>(
    job: &Job<'_>,
    each: impl Fn(usize) -> T + Sync,
) -> Result<Vec<T>, RouteError> {
    let each = |target| job.check_cancelled().map(|()| each(target));
    job.graph().switches().into_par_iter().map(each).collect()
}

/// Gives each LID the port with the fewest hosts' LIDs so far, of those that lead to it.
///
/// `choose(switch, target, links)` lists the links that a switch may use towards a target switch.
/// The LIDs of one port go to different neighbours where they can.
pub(super) fn least_used_ports(
    job: &Job<'_>,
    choose: impl Fn(usize, usize, &mut Vec<usize>) + Sync,
) -> Result<Tables, RouteError> {
    let graph = job.graph();
    let tables = Tables::from_fn(job.fabric(), |switch, row| {
        let mut lids_by_port = [0_u32; 256];
        let (mut choices, mut neighbours_used) = (Vec::new(), Vec::new());
        let runs = graph.destinations().chunk_by(|one, other| one.switch == other.switch);
        for destinations in runs.take_while(|_| job.check_cancelled().is_ok()) {
            choices.clear();
            choose(switch, destinations[0].switch, &mut choices);
            // No choice has fewer LIDs than `least`, and those before `next` have more.
            let (mut least, mut next) = (0, choices.len());
            let port_of = |link: usize| graph.links()[link].port;
            for destination in destinations.iter().take_while(|_| !choices.is_empty()) {
                if destination.lids.len() == 1 {
                    let count = |&link: &usize| lids_by_port[usize::from(port_of(link))];
                    next = match choices[next..].iter().position(|link| count(link) == least) {
                        Some(skipped) => next + skipped,
                        None => {
                            let counts = choices.iter().map(count).zip(0..);
                            let first_least = counts.min().unwrap_or_default();
                            least = first_least.0;
                            first_least.1
                        }
                    };
                    let port = port_of(choices[next]);
                    row[destination.lids.start] = port;
                    lids_by_port[usize::from(port)] += u32::from(destination.is_host());
                    continue;
                }
                neighbours_used.clear();
                for lid in destination.lids.clone() {
                    let usage = |link: &&SwitchLink| {
                        let siblings = neighbours_used.iter().filter(|&&to| to == link.to).count();
                        (siblings, lids_by_port[usize::from(link.port)])
                    };
                    let links = choices.iter().map(|&link| &graph.links()[link]);
                    let Some(link) = links.min_by_key(usage) else { break };
                    row[lid] = link.port;
                    lids_by_port[usize::from(link.port)] += u32::from(destination.is_host());
                    neighbours_used.push(link.to);
                }
            }
        }
        graph.fill_local_entries(switch, row);
    });
    job.check_cancelled().map(|()| tables)
}
