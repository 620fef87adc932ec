//! The kinds of finding. Scripts rely on their words, so a released word never changes.

use ibfab_text::keywords;

keywords! {
    /// What a [`Finding`](super::Finding) is about. Findings of one severity are listed in this
    /// order, which puts causes before their effects.
    pub enum Kind {
        /// The file is cut short, damaged or at odds with itself.
        DamagedFile = "damaged_file",
        /// No subnet manager answers as the master.
        NoMaster = "no_master",
        /// More than one subnet manager answers as the master.
        SeveralMasters = "several_masters",
        /// A port has IsSM set in its CapabilityMask, but no subnet manager answers there.
        SilentManager = "silent_manager",
        /// A port's MasterSMLID is not a LID of the master.
        #[doc(alias = "MasterSMLID")]
        WrongMaster = "wrong_master",
        /// A link is up, but what lies behind it cannot be read.
        UnseenNode = "unseen_node",
        /// Two nodes or ports have the same GUID.
        DuplicateGuid = "duplicate_guid",
        /// Two ports answer to the same LID.
        DuplicateLid = "duplicate_lid",
        /// Two ports have the same GID, by way of an alias GUID.
        DuplicateGid = "duplicate_gid",
        /// A port has no LID, though others do.
        MissingLid = "missing_lid",
        /// A port has a link, or is trying for one, but is not Active.
        #[doc(alias = "Init")]
        PortNotActive = "port_not_active",
        /// Someone has turned a port off.
        PortDisabled = "port_disabled",
        /// No cable joins some nodes to the rest.
        SplitFabric = "split_fabric",
        /// The fabric differs from its plan, or from an earlier dump.
        Changed = "changed",
        /// A switch has no linear forwarding table (LFT).
        #[doc(alias = "LFT")]
        MissingTable = "missing_table",
        /// The LFTs lose packets between ports that cables join.
        Unreachable = "unreachable",
        /// The routes have a credit loop, and so can deadlock.
        #[doc(alias = "deadlock")]
        CreditLoop = "credit_loop",
        /// The two ends of a link disagree on its MTU, or some links have a smaller one than most.
        #[doc(alias = "NeighborMTU")]
        MtuMismatch = "mtu_mismatch",
        /// The two ends of a link disagree on its OperationalVLs.
        #[doc(alias = "OperationalVLs")]
        VlMismatch = "vl_mismatch",
        /// A port's error counters rose while it was watched.
        RisingErrors = "rising_errors",
        /// An error counter has stopped at its highest value.
        SaturatedCounter = "saturated_counter",
        /// A link is narrower or slower than it should be.
        SlowLink = "slow_link",
        /// A cable leads where the others like it do not.
        MiswiredCable = "miswired_cable",
        /// A tree or a torus lacks a cable that its pattern calls for.
        MissingCable = "missing_cable",
        /// Losing one cable or one switch would cut off the hosts of other switches.
        SinglePointOfFailure = "single_point_of_failure",
        /// Some cables carry far more routes than they need to.
        Unbalanced = "unbalanced",
        /// Hosts can send more than the cables above them carry.
        Oversubscribed = "oversubscribed",
        /// Hosts have only one cable.
        SingleCabledHosts = "single_cabled_hosts",
        /// Part of the fabric was not explored, is hidden, or is missing at a place that is not known.
        PartialFabric = "partial_fabric",
        /// A cable joins two ports of one node.
        LoopedCable = "looped_cable",
        /// A host lacks the default partition, or its switch drops one of its partitions.
        #[doc(alias = "P_Key")]
        PartitionMismatch = "partition_mismatch",
        /// Another port of the machine that checks has a link to some other subnet.
        OtherSubnet = "other_subnet",
        /// The tool that saved the fabric gave a warning or an error of its own.
        ToolRemark = "tool_remark",
        /// An adapter is on another leaf of its group than the other servers have it on.
        CrossedRails = "crossed_rails",
        /// A server lacks an adapter that servers like it have.
        MissingAdapter = "missing_adapter",
        /// A server has another model of adapter, or other adapters, than servers like it.
        OddAdapter = "odd_adapter",
        /// A cable joins the right nodes, on other ports than cables like it.
        OddPort = "odd_port",
        /// Two adapters have the same host and device name.
        DuplicateName = "duplicate_name",
        /// An adapter's description names no host, though others' do.
        UnnamedAdapter = "unnamed_adapter",
        /// A host of the job is not on the fabric.
        MissingHost = "missing_host",
        /// Of all the packets that a port has received, too many were damaged.
        PastErrors = "past_errors",
        /// This cable, or the host behind it, is the root of congestion: other ports wait to send
        /// to it.
        Congestion = "congestion",
    }
}
