//! Follows packets through the LFTs, as `ibtracert` does, and finds the routes that use a cable.

mod cable_users;
mod drops;
mod path_spec;
mod tracer;

pub use self::cable_users::CableUsers;
pub(super) use self::drops::sl2vl_registers;
pub use self::path_spec::PathSpec;
pub use self::tracer::{Path, Tracer};
pub(super) use self::tracer::{UNREAD_LFT, has_lft, place_of_loss};
