//! The first and last steps of a directed route's hop pointer, which the operating system takes and
//! not the HCA.
//!
//! The simulator follows a route from end to end, so it takes back the first step, and leaves the
//! last one undone. A part that is routed by LID has no such step.

use ibfab_wire::smp::Smp;
use ibfab_wire::{Layout, Lid};

/// For an SMP that a driver sends.
pub(super) fn undo_first_step(mad: &mut [u8]) {
    step_back(mad, |smp| if smp.is_returning() { smp.dr_dlid() } else { smp.dr_slid() });
}

/// For an SMP that a driver is to receive.
pub(super) fn undo_last_step(mad: &mut [u8]) {
    step_back(mad, |smp| if smp.is_returning() { smp.dr_slid() } else { smp.dr_dlid() });
}

fn step_back(mad: &mut [u8], own_end: fn(&Smp) -> Lid) {
    if let Ok(smp) = Smp::view_mut(mad)
        && smp.is_directed()
        && own_end(smp) == Lid::PERMISSIVE
    {
        let step = if smp.is_returning() { 1 } else { -1 };
        smp.set_hop_pointer(smp.hop_pointer().wrapping_add_signed(step));
    }
}
