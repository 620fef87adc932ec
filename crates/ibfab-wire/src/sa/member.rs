//! Membership of multicast groups.

use super::{Rate, SaAttribute, Selector};
use crate::{Gid, Lid, Mtu, PKey, Scope, Sl};

attribute! {
    /// MCMemberRecord: a multicast group and one port's membership of it. A Set joins the group,
    /// and a Delete leaves it.
    pub struct McMemberRecord[52] as "MCMemberRecord", id = 0x0038 in SaAttribute {
        mgid,              set_mgid:              Gid       =   0, 128, "MGID";
        port_gid,          set_port_gid:          Gid       = 128, 128, "PortGID";
        q_key,             set_q_key:             u32       = 256,  32, "Q_Key", hex;
        mlid,              set_mlid:              Lid       = 288,  16, "MLID", hex;
        mtu_selector,      set_mtu_selector:      Selector  = 304,   2, "MTUSelector";
        mtu,               set_mtu:               Mtu       = 306,   6, "MTU";
        tclass,            set_tclass:            u8        = 312,   8, "TClass";
        p_key,             set_p_key:             PKey      = 320,  16, "P_Key";
        rate_selector,     set_rate_selector:     Selector  = 336,   2, "RateSelector";
        rate,              set_rate:              Rate      = 338,   6, "Rate";
        lifetime_selector, set_lifetime_selector: Selector  = 344,   2, "PacketLifeTimeSelector";
        lifetime,          set_lifetime:          u8        = 346,   6, "PacketLifeTime";
        sl,                set_sl:                Sl        = 352,   4, "SL";
        flow_label,        set_flow_label:        u32       = 356,  20, "FlowLabel", hex;
        hop_limit,         set_hop_limit:         u8        = 376,   8, "HopLimit";
        scope,             set_scope:             Scope     = 384,   4, "Scope";
        join_state,        set_join_state:        JoinState = 388,   4, "JoinState";
        /// It is set if another port made the join on this one's behalf.
        is_proxy_join,     set_proxy_join:        bool      = 392,   1, "ProxyJoin";
    } reserved { 393, 23; }
}

components! {
    McMemberRecord {
        MGID:              Gid       =  0, "MGID";
        PORT_GID:          Gid       =  1, "PortGID";
        Q_KEY:             u32       =  2, "Q_Key";
        MLID:              Lid       =  3, "MLID";
        MTU_SELECTOR:      Selector  =  4, "MTUSelector", ignored;
        MTU:               Mtu       =  5, "MTU", selected;
        TCLASS:            u8        =  6, "TClass";
        P_KEY:             PKey      =  7, "P_Key";
        RATE_SELECTOR:     Selector  =  8, "RateSelector", ignored;
        RATE:              Rate      =  9, "Rate", selected;
        LIFETIME_SELECTOR: Selector  = 10, "PacketLifeTimeSelector", ignored;
        LIFETIME:          u8        = 11, "PacketLifeTime", selected;
        SL:                Sl        = 12, "SL";
        FLOW_LABEL:        u32       = 13, "FlowLabel";
        HOP_LIMIT:         u8        = 14, "HopLimit";
        SCOPE:             Scope     = 15, "Scope";
        JOIN_STATE:        JoinState = 16, "JoinState";
        PROXY_JOIN:        bool      = 17, "ProxyJoin";
    }
}

impl McMemberRecord {
    /// The Q_Key that IPoIB groups usually have.
    pub const IPOIB_Q_KEY: u32 = 0x0b1b;

    /// Writes the MTU, the rate and the lifetime as an answer has them, each marked "exactly".
    pub fn set_limits(&mut self, mtu: Mtu, rate: Rate, lifetime: u8) -> &mut Self {
        self.set_mtu_selector(Selector::Exactly).set_mtu(mtu);
        self.set_rate_selector(Selector::Exactly).set_rate(rate);
        self.set_lifetime_selector(Selector::Exactly).set_lifetime(lifetime)
    }
}

flags! {
    /// The ways in which a port belongs to a group. Each is joined and left by itself.
    pub struct JoinState: u8 {
        /// Sends and receives, and keeps the group in being.
        FULL = 1;
        /// Sends and receives.
        NON_MEMBER = 2;
        /// Only sends.
        SEND_ONLY = 4;
        /// Only sends, and keeps the group in being.
        SEND_ONLY_FULL = 8;
    }
}

impl JoinState {
    /// Whether the port gets the group's packets.
    pub const fn receives(self) -> bool {
        self.intersects(Self::FULL.union(Self::NON_MEMBER))
    }

    /// Whether the port may create the group, which lasts as long as it has such a member.
    pub const fn sustains_group(self) -> bool {
        self.intersects(Self::FULL.union(Self::SEND_ONLY_FULL))
    }
}
