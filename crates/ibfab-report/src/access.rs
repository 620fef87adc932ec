//! Learns the SL, the P_Key and the M_Key with which the local port can reach each PMA.

use std::time::Duration;

use ibfab_client::Client;
use ibfab_mad::{Limits, Pump, Transport, TransportError};
use ibfab_scan::counters::Access;
use ibfab_scan::{Keyring, Scanner, Subnet};
use ibfab_wire::sa::{PathRecord, Query};
use ibfab_wire::smp::CapabilityMask;
use ibfab_wire::{Lid, MKey, PKey, Sl};

/// The access to the subnet that `scanner` has discovered.
pub(crate) fn for_scanned_subnet(
    transport: &mut impl Transport,
    scanner: &mut Scanner,
) -> Result<Access, TransportError> {
    let local = transport.status();
    let mut access = Access::from_port(local);
    if let Some(local) = local.filter(|it| !it.p_key.is_full()) {
        let unknown = scanner.subnet().end_ports().map(|(place, _)| place);
        let unknown: Vec<_> = unknown.filter(|&it| scanner.subnet().p_keys(it).is_none()).collect();
        scanner.read_p_key_tables(unknown);
        Pump::default().run_until(transport, scanner, |scanner| scanner.is_idle())?;
        access.bar_strangers(scanner.subnet(), local.p_key);
    }
    let subnet = scanner.subnet();
    if let Some(mut client) = sa_client_if_managed(transport, subnet) {
        path_sls(&mut client).into_iter().flatten().for_each(|(lid, sl)| access.set_sl(lid, sl));
    }
    Ok(access)
}

/// The M_Key to which each port has answered.
pub(crate) fn keys_of(subnet: &Subnet) -> Keyring {
    Keyring::new([], subnet.end_ports().map(|(_, port)| (port.guid(), port.m_key())))
}

/// A client of the SA, unless no port of `subnet` has IsSM set.
pub(crate) fn sa_client_if_managed<T: Transport>(
    transport: T,
    subnet: &Subnet,
) -> Option<Client<T>> {
    let mut masks = subnet.end_ports().filter_map(|(_, port)| Some(port.info()?.capability_mask()));
    let m_key = subnet.local().map(|local| subnet[local].m_key()).unwrap_or_default();
    masks.any(|mask| mask.contains(CapabilityMask::IS_SM)).then(|| sa_client(transport, m_key))?
}

/// A client of the SA with a short timeout and one retry, since the callers can do without its
/// answers.
pub(crate) fn sa_client<T: Transport>(transport: T, m_key: MKey) -> Option<Client<T>> {
    let limits = Limits::default().with_timeout(Duration::from_secs(1)).with_retries(1);
    let client = Client::connect_with(ibfab_mad::Client::new(transport).with_m_key(m_key)).ok()?;
    Some(client.with_limits(limits))
}

/// The SL of each path that the default partition has from the local port, by its DLID.
pub(crate) fn path_sls(client: &mut Client<impl Transport>) -> Option<Vec<(Lid, Sl)>> {
    let query =
        Query::new().with(PathRecord::SGID, client.gid()).with(PathRecord::P_KEY, PKey::DEFAULT);
    Some(client.records(query).ok()?.iter().map(|path| (path.dlid(), path.sl())).collect())
}
