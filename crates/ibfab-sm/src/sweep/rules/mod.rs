//! The rules of a sweep. A rule is a function that says what some attributes should hold.
//!
//! - [`lft`] and [`mft`] write the linear and the multicast forwarding tables.
//! - [`switch_info`] writes SwitchInfo.
//! - [`end_ports`] and [`links`] write PortInfo: addresses, link parameters and port states.
//! - [`p_key_tables`] writes the P_Key tables, and [`isolation`] keeps a link from going Active
//!   until they are right.
//! - [`qos_tables`] writes the SL2VL and VLArb tables, which [`sl2vl`] and [`vlarb`] compute.
//! - [`guid_info`] writes the alias GUIDs.
//!
//! The order in which the rules are applied is in [`steps`](super::steps).

pub(super) mod end_ports;
pub(super) mod guid_info;
pub(super) mod isolation;
pub(super) mod lft;
pub(super) mod links;
pub(super) mod mft;
pub(super) mod p_key_tables;
pub(super) mod qos_tables;
mod sl2vl;
mod sl2vl_optimized;
pub(super) mod switch_info;
#[cfg(test)]
mod tests;
mod vlarb;
