//! What Linux's MAD layer does with a directed-route (DR) SMP before the HCA sees it.

use ibfab_wire::smp::Smp;
use ibfab_wire::{Layout, Lid, PortNum};

fn directed(mad: &[u8]) -> Option<&Smp> {
    Smp::view(mad).ok().filter(|smp| smp.is_directed())
}

/// Whether `mad` is an SMP of no hops, which goes straight to the port's agent or manager.
pub(super) fn is_local(mad: &[u8]) -> bool {
    directed(mad).is_some_and(|smp| {
        smp.hop_count() == 0 && [smp.dr_slid(), smp.dr_dlid()] == [Lid::PERMISSIVE; 2]
    })
}

/// Whether `mad` has a route that cannot start at an adapter's port `own`, so that the write fails.
pub(super) fn cannot_leave(mad: &[u8], own: PortNum) -> bool {
    let Some(smp) = directed(mad) else { return false };
    let (pointer, hops) = (smp.hop_pointer(), smp.hop_count());
    let (route, own_end, far_end, steps_taken) = match smp.is_returning() {
        false => (smp.route(), smp.dr_slid(), smp.dr_dlid(), Some(pointer)),
        true => {
            let steps_taken = hops.saturating_add(1).checked_sub(pointer);
            (smp.route_back(), smp.dr_dlid(), smp.dr_slid(), steps_taken)
        }
    };
    // A route that starts by LID is not looked at.
    own_end == Lid::PERMISSIVE
        && route.zip(steps_taken).is_none_or(|(route, steps_taken)| match steps_taken {
            _ if steps_taken == hops => far_end != Lid::PERMISSIVE,
            0 => route.ports().next() != Some(own),
            _ => steps_taken != hops + 1,
        })
}
