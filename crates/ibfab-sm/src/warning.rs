//! The conditions that need an operator's attention.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use ibfab_scan::{Problem, Register};
use ibfab_topo::{LidConflict, PortLabel};
use ibfab_wire::mad::Status;
use ibfab_wire::{Gid, Guid, Lid, PKey};

use crate::{Drain, Setting, Source, VendorFeature};

/// Something that needs an operator's attention. Management goes on regardless.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// Discovery cannot see past a port.
    Problem(Problem),
    /// The local port has no link, so there is no subnet to manage yet.
    LocalPortDown,
    /// The local port does not answer, as when it has an M_Key that is not ours.
    LocalPortSilent,
    /// Ports accepted a Set but did not change a field. It is not sent again until they restart.
    #[non_exhaustive]
    Ignored {
        /// The field, or the table.
        field: String,
        /// How many ports.
        ports: usize,
        /// One of them.
        example: PortLabel,
    },
    /// Ports refused a Set, or never answered it.
    #[non_exhaustive]
    Unwritten {
        /// The first attribute that failed.
        register: Register,
        /// Its port.
        port: PortLabel,
        /// The status of the refusal, or `None` for silence.
        status: Option<Status>,
        /// How many attributes failed in all.
        count: usize,
    },
    /// A port could not keep its LID.
    LidChanged(LidConflict),
    /// Ports are left without LIDs, because of the size of one switch's LFT.
    #[non_exhaustive]
    LftFull {
        /// The switch with the smallest LFT.
        switch: PortLabel,
        /// Its LinearFDBCap.
        capacity: u16,
    },
    /// A warning from the routing engine.
    Routing(String),
    /// The SA refused a host's request.
    Administration(ibfab_sa::Event),
    /// The tree of this MLID can form a credit loop with the unicast routes.
    #[doc(alias = "credit loop")]
    MulticastLoop(Lid),
    /// P_Key tables are too small for the partitions of their ports.
    #[non_exhaustive]
    PKeyTableFull {
        /// How many tables.
        ports: usize,
        /// The port of one of them.
        example: PortLabel,
        /// Each of the ports, with the keys for which it has no room.
        left_out: Vec<(PortLabel, Vec<PKey>)>,
    },
    /// Ports do not hold a setting of the policy.
    #[non_exhaustive]
    NotInForce {
        /// The setting.
        setting: Setting,
        /// How many ports.
        ports: usize,
        /// One of them.
        example: PortLabel,
    },
    /// No configuration says what the partitions are, so those that were in force are kept.
    PartitionsKept(Source),
    /// The configuration names other values for these settings than those in force, and is not
    /// known to be the newer.
    ConfigOverruled(Vec<Setting>),
    /// A link was taken down, because the node behind it may have P_Keys that the partitions
    /// forbid, and its P_Key table cannot be corrected.
    ShutOut(PortLabel),
    /// A multicast group of the policy is not as the policy says.
    #[non_exhaustive]
    GroupRefused {
        /// The group.
        group: Gid,
        /// Why not.
        reason: &'static str,
    },
    /// A drain was not applied.
    #[non_exhaustive]
    DrainRefused {
        /// The drain.
        drain: Drain,
        /// Why not.
        reason: String,
    },
    /// A master of lower rank has not handed over in this long, and is left the subnet.
    #[non_exhaustive]
    RivalMaster {
        /// Its port GUID.
        guid: Guid,
        /// How long it was waited for.
        waited: Duration,
    },
    /// The subnet is left to a live master that is not an ibfab, since it has this feature turned
    /// on.
    #[non_exhaustive]
    TakeoverWithheld {
        /// The feature.
        feature: VendorFeature,
        /// A port that has it.
        example: PortLabel,
    },
    /// The last master left a feature turned on that this one does not maintain.
    #[non_exhaustive]
    Unmaintained {
        /// The feature.
        feature: VendorFeature,
        /// A port that has it.
        example: PortLabel,
    },
    /// This many traps were acted on, but not reported one by one.
    TrapFlood(u64),
    /// A file of the [`Store`](crate::Store) is damaged, or could not be read or saved.
    #[non_exhaustive]
    Storage {
        /// The file.
        path: PathBuf,
        /// A sentence that names the file, and says what is wrong and what follows from it.
        problem: String,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Problem(problem) => problem.fmt(f),
            Self::LocalPortDown => f.write_str("the local port has no link; check its cable"),
            Self::LocalPortSilent => f.write_str(
                "the local port does not answer; if it has an M_Key, give it as m_key or in guid2mkey",
            ),
            Self::Ignored { field, ports, example } => {
                write!(f, "{field} is ignored by {ports} port(s), such as {example}")
            }
            Self::Unwritten { register, port, status, count } => {
                write!(f, "{count} Set(s) failed, such as {register} of {port}: ")?;
                match status {
                    Some(status) => write!(f, "refused with status {status}"),
                    None => f.write_str("no answer; its SMA may have hung, or have an M_Key that is not ours"),
                }
            }
            Self::LidChanged(conflict) => conflict.fmt(f),
            Self::LftFull { switch, capacity } => write!(
                f,
                "the LFT of {switch} has only {capacity} entries, so some ports get no LID; lower \
                 the LMC, or replace that switch"
            ),
            Self::Routing(text) | Self::Storage { problem: text, .. } => f.write_str(text),
            Self::Administration(event) => event.fmt(f),
            Self::MulticastLoop(lid) => write!(
                f,
                "the tree of multicast LID {lid:#x} can form a credit loop with the unicast routes; \
                 the engine auto routes afresh to make room for it, and others do not"
            ),
            Self::PKeyTableFull { ports, left_out, .. } => {
                write!(f, "{ports} P_Key table(s) are too small, so their hosts lack partitions")?;
                left_out.iter().try_for_each(|(port, keys)| {
                    write!(f, "; {port} has no room for")?;
                    keys.iter().try_for_each(|key| write!(f, " {key}"))
                })
            }
            Self::NotInForce { setting, ports, example } => {
                write!(f, "{ports} port(s) do not hold the {setting}, such as {example}")
            }
            Self::PartitionsKept(source) => {
                write!(f, "no partitions are configured, so those from {source} stay")?;
                f.write_str(match source {
                    Source::Cache => " in force",
                    _ => ": known ports keep their P_Keys, new ones are only limited members, and \
                          groups that no master has shown get the default MTU and rate",
                })
            }
            Self::ConfigOverruled(settings) => write!(
                f,
                "the configuration differs from what is in force in {}, and was not seen to change \
                 since, so what is in force stays; change it and reload, or reset the policy",
                Setting::list(settings)
            ),
            Self::ShutOut(port) => write!(
                f,
                "took the link of {port} down, since what is behind it may have P_Keys that the \
                 partitions do not allow, and cannot be given others"
            ),
            Self::GroupRefused { group, reason } => write!(f, "not making group {group} as configured: {reason}"),
            Self::DrainRefused { drain, reason } => write!(f, "not draining {drain}: {reason}"),
            Self::RivalMaster { guid, waited } => write!(
                f,
                "the master {guid} ranks lower but has not handed over in {waited:.0?}; two masters undo \
                 each other's work, so this one stands by until that one hands over or stops"
            ),
            Self::TakeoverWithheld { feature, example } => write!(
                f,
                "not taking the subnet from its master while that lives, since {example} has \
                 {feature} on, and {}; allow_unsupported {} accepts that",
                feature.cost(),
                feature.key()
            ),
            Self::Unmaintained { feature, example } => write!(
                f,
                "the last master left {feature} on, as at {example}; this manager does not maintain \
                 it, so bring that master back, or restart the nodes to turn it off"
            ),
            Self::TrapFlood(count) => write!(f, "{count} more traps were not logged"),
        }
    }
}
