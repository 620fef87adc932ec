//! The largest inputs that are accepted. A subnet has 49,151 LIDs, so all are far above real use.

/// The most bytes that [`read`](crate::read()) takes: 1 GiB.
pub const MAX_FILE_BYTES: usize = ibfab_text::MAX_FILE_BYTES;

/// The most bytes in a plan that is a spreadsheet or an ibdm file: 64 MiB. It may list a million
/// cables.
pub const MAX_PLAN_BYTES: usize = 64 << 20;

/// The most bytes in a [`HostList`](crate::HostList): 16 MiB. It may name [`MAX_NODES`] hosts.
pub const MAX_HOST_LIST_BYTES: usize = 16 << 20;

/// The most nodes in a fabric that is read or generated.
pub const MAX_NODES: usize = 500_000;

/// The most ports, with a cable or without, in a fabric that is read or generated.
pub const MAX_PORTS: usize = 8_000_000;
