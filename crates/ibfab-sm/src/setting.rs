//! The names of the settings that make up a policy, and the sources that their values can come
//! from.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One part of a [`Policy`](crate::Policy). It displays as its usual name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Setting {
    /// Which ports have which P_Keys.
    #[doc(alias = "P_Key")]
    Partitions,
    /// Which packets of hosts the switches check.
    Enforcement,
    /// The multicast groups that exist without members.
    Groups,
    /// Whether QoS is on, and its SL2VL and VLArb tables.
    #[doc(alias("SL2VL", "VLArb"))]
    QosTables,
    /// Which SL and limits each path gets.
    QosPolicy,
    /// The M_Key.
    MKey,
    /// The protection level of the M_Key.
    MKeyLevel,
    /// The lease of the M_Key.
    MKeyLease,
    /// The upper half of every GID.
    SubnetPrefix,
    /// How many LIDs each host port has.
    Lmc,
    /// How long a packet may take to cross the subnet.
    SubnetTimeout,
    /// The SL on which ports reach the SM.
    SmSl,
    /// How long a packet may stay in a switch.
    PacketLife,
    /// How long a packet may head a queue to a switch.
    HoqLifeToSwitch,
    /// How long a packet may head a queue to a host.
    HoqLifeToHost,
    /// The drops in a row that stall a VL to a switch.
    StallCountToSwitch,
    /// The drops in a row that stall a VL to a host.
    StallCountToHost,
    /// The physical errors that make a link retrain.
    PhysicalErrorThreshold,
    /// The buffer overruns that make a link retrain.
    OverrunThreshold,
    /// The most VLs that a link runs.
    MaxVls,
    /// The widths that links may train to.
    LinkWidths,
    /// The speeds up to QDR that links may train to.
    LinkSpeeds,
    /// The speeds from FDR up that links may train to.
    ExtendedSpeeds,
    /// Whether links may train to FDR10.
    Fdr10,
    /// The switches and cables that routes avoid.
    Drains,
}

impl Setting {
    pub(crate) fn list<'a>(settings: impl IntoIterator<Item = &'a Self>) -> String {
        settings.into_iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
    }

    /// Whether the setting isolates or locks ports. A sync message alone cannot change such a
    /// setting: the ports must show it.
    pub(crate) fn is_protective(self) -> bool {
        use Setting::*;
        matches!(self, Partitions | Enforcement | MKey | MKeyLevel | MKeyLease)
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Partitions => "partitions",
            Self::Enforcement => "partition enforcement",
            Self::Groups => "multicast groups",
            Self::QosTables => "QoS tables",
            Self::QosPolicy => "QoS policy",
            Self::MKey => "M_Key",
            Self::MKeyLevel => "M_Key protection level",
            Self::MKeyLease => "M_Key lease",
            Self::SubnetPrefix => "subnet prefix",
            Self::Lmc => "LMC",
            Self::SubnetTimeout => "subnet timeout",
            Self::SmSl => "SM SL",
            Self::PacketLife => "packet lifetime",
            Self::HoqLifeToSwitch => "HOQLife towards switches",
            Self::HoqLifeToHost => "HOQLife towards hosts",
            Self::StallCountToSwitch => "VLStallCount towards switches",
            Self::StallCountToHost => "VLStallCount towards hosts",
            Self::PhysicalErrorThreshold => "physical error threshold",
            Self::OverrunThreshold => "overrun threshold",
            Self::MaxVls => "operational VLs",
            Self::LinkWidths => "link widths",
            Self::LinkSpeeds => "link speeds",
            Self::ExtendedSpeeds => "extended link speeds",
            Self::Fdr10 => "FDR10",
            Self::Drains => "drains",
        })
    }
}

/// Where the value of a [`Setting`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// Nothing has stated a value.
    Default,
    /// This SM's configuration.
    Config,
    /// An earlier configuration of this SM. The present one says nothing of it.
    Cache,
    /// An ibfab master that this SM followed.
    Master,
    /// What the ports were found to hold.
    Fabric,
    /// A command that an operator gave this SM.
    Command,
}

impl Source {
    /// Whether another SM put the value in force.
    pub fn is_inherited(self) -> bool {
        matches!(self, Self::Master | Self::Fabric)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Default => "the defaults",
            Self::Config => "this manager's configuration",
            Self::Cache => "this manager's cache",
            Self::Master => "another master",
            Self::Fabric => "the fabric",
            Self::Command => "an operator's command",
        })
    }
}

/// How a configuration states a setting at its default value. That decides whether the default is
/// imposed. Any other value is always imposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StatedBy {
    /// A program or a flag asked for it.
    Program,
    /// A file has a line for it. The default is imposed if that line is seen to appear or to
    /// change.
    FileLine,
    /// A generated file lists every key. The default is imposed only if its line is seen to change.
    GeneratedFile,
    /// Other lines imply it, so it replaces a value that is no longer stated.
    OtherLines,
    /// The file that would hold it is not there.
    MissingFile,
}
