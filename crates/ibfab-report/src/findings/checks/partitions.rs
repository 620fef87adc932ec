//! P_Key tables that cut a port off from the SA, or from one of its own partitions.

use ibfab_wire::PKey;

use crate::findings::evidence::Evidence;
use crate::findings::{Finding, Kind, Place};

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let states = &evidence.states;
    // Until an SM has configured it, a port has the P_Key table that it was powered on with.
    let hosts = || states.fabric.host_ports().filter(|&port| states.is_active(port));
    let outsiders = hosts().filter(|&port| {
        states.p_keys(port).is_some_and(|keys| keys.iter().all(|it| it.full() != PKey::DEFAULT))
    });
    let stopped = hosts().filter_map(|port| {
        let (keys, switch) = (states.p_keys(port)?, port.peer()?);
        let is_stopped = |&&key: &&PKey| {
            !states.allows_inbound(switch, key) || !states.allows_outbound(switch, key.full())
        };
        let lacking: Vec<_> = keys.iter().filter(is_stopped).map(ToString::to_string).collect();
        (!lacking.is_empty())
            .then(|| Place::cable(port).with(format_args!("P_Key {}", lacking.join(", "))))
    });
    let found = [
        Kind::PartitionMismatch
            .error("Put them in the default partition, if only as limited members.")
            .on(
                outsiders.map(Place::port),
                "port",
                "outside the default partition, and so without subnet administration",
            ),
        Kind::PartitionMismatch
            .error("Have the master sweep again. If it lasts, the switch's table is full.")
            .on(stopped, "port", "in a partition that the switch in front of it drops"),
    ];
    findings.extend(found.into_iter().flatten());
}
