//! How to treat the answers of a performance management agent (PMA). The [`Reader`](super::Reader)
//! and the performance manager of `ibfab-health` share these rules.

use ibfab_mad::Address;
use ibfab_wire::mad::ClassPortInfo;
use ibfab_wire::perf::{PerfCapabilities, PerfMad};

/// How often a request is repeated because the PMA is busy or redirects it.
pub const MAX_DETOURS: u8 = 3;

/// The capabilities that depend on PortCountersExtended.
pub const EXTENDED: PerfCapabilities = PerfCapabilities::EXTENDED_WIDTH
    .union(PerfCapabilities::EXTENDED_WIDTH_NO_IETF)
    .union(PerfCapabilities::EXTENDED_ERRORS);

/// What a PMA supports, by its answer to a Get of ClassPortInfo. A PMA that refuses the Get is
/// taken to have PortCounters only.
pub fn capabilities_in(answer: &PerfMad) -> PerfCapabilities {
    let claimed = answer.status().is_ok().then(|| PerfCapabilities::of(&answer.data_as()));
    let claimed = claimed.unwrap_or_default();
    if claimed.has_extended() { claimed } else { claimed - EXTENDED }
}

/// Where to send the requests for a PMA that has redirected one sent to `address`.
pub fn redirected(mut address: Address, to: &ClassPortInfo) -> Address {
    if to.redirect_lid().is_unicast() {
        address.lid = to.redirect_lid();
    }
    (address.qp, address.sl) = (to.redirect_qp().max(1), to.redirect_sl());
    address
}
