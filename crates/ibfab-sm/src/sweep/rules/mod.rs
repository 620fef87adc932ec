//! Rules.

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
