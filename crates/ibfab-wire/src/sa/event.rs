//! InformInfo, which subscribes to traps, and the Notice that a Report brings.

use super::SaAttribute;
use crate::smp::Notice;
use crate::{Gid, Lid};

attribute! {
    /// A subscription to traps, which the SA then forwards as Reports. A Set makes or ends the
    /// subscription.
    pub struct InformInfo[36], id = 0x0003 in SaAttribute {
        /// It names whose events are wanted. If it is zero, the LID range does.
        gid,             set_gid:             Gid  =   0, 128, "GID";
        /// The permissive LID stands for every port.
        lid_range_begin, set_lid_range_begin: Lid  = 128,  16, "LIDRangeBegin";
        lid_range_end,   set_lid_range_end:   Lid  = 144,  16, "LIDRangeEnd";
        is_generic,      set_generic:         bool = 176,   8, "IsGeneric";
        subscribes,      set_subscribes:      bool = 184,   8, "Subscribe";
        notice_type,     set_notice_type:     u16  = 192,  16, "Type", hex;
        trap_number,     set_trap_number:     u16  = 208,  16, "TrapNumber";
        /// Reports go to this queue pair.
        qp,              set_qp:              u32  = 224,  24, "QPN", hex;
        resp_time_value, set_resp_time_value: u8   = 251,   5, "RespTimeValue";
        producer_id,     set_producer_id:     u32  = 264,  24, "ProducerType", hex;
    } reserved { 160, 16; 248, 3; 256, 8; }
}

impl InformInfo {
    /// The type, or the trap number, that stands for all.
    pub const ANY: u16 = 0xffff;
    /// The producer that stands for all.
    pub const ANY_PRODUCER: u32 = 0xff_ffff;

    /// A subscription to one generic trap, or to [`Self::ANY`], from every port.
    pub fn subscription(trap_number: u16) -> Self {
        *Self::default()
            .set_lid_range_begin(Lid::PERMISSIVE)
            .set_generic(true)
            .set_subscribes(true)
            .set_notice_type(Self::ANY)
            .set_trap_number(trap_number)
            .set_qp(1)
            .set_producer_id(Self::ANY_PRODUCER)
    }

    /// Whether the subscriber asked for this event. Whether it may see it is another matter.
    pub fn wants(&self, report: &NoticeReport) -> bool {
        let notice = report.notice();
        self.wants_issuer(report)
            && self.is_generic() == notice.is_generic()
            && [Self::ANY, notice.notice_type().code().into()].contains(&self.notice_type())
            && [Self::ANY, notice.trap_number()].contains(&self.trap_number())
            && [Self::ANY_PRODUCER, notice.producer_id()].contains(&self.producer_id())
    }

    fn wants_issuer(&self, report: &NoticeReport) -> bool {
        if self.gid() != Gid::ZERO {
            return self.gid() == report.issuer_gid();
        }
        let first = self.lid_range_begin();
        let range = first..=self.lid_range_end().max(first);
        first == Lid::PERMISSIVE || range.contains(&report.notice().issuer_lid())
    }
}

attribute! {
    /// A subscription that the SA holds.
    pub struct InformInfoRecord[60], id = 0x00f3 in SaAttribute {
        subscriber_gid, set_subscriber_gid: Gid        =   0, 128, "SubscriberGID";
        /// It tells one subscriber's subscriptions apart.
        number,         set_number:         u16        = 128,  16, "Enum";
        inform_info,    set_inform_info:    InformInfo = 192, 288, "InformInfo";
    } reserved { 144, 48; }
}

components! {
    InformInfoRecord {
        SUBSCRIBER_GID:  Gid  =  0, "SubscriberGID";
        NUMBER:          u16  =  1, "Enum";
        GID:             Gid  =  3, "GID";
        LID_RANGE_BEGIN: Lid  =  4, "LIDRangeBegin";
        LID_RANGE_END:   Lid  =  5, "LIDRangeEnd";
        IS_GENERIC:      bool =  7, "IsGeneric";
        SUBSCRIBE:       bool =  8, "Subscribe";
        NOTICE_TYPE:     u16  =  9, "Type";
        TRAP_NUMBER:     u16  = 10, "TrapNumber";
        QP:              u32  = 11, "QPN";
        RESP_TIME_VALUE: u8   = 13, "RespTimeValue";
        PRODUCER_ID:     u32  = 15, "ProducerType";
    }
}

attribute! {
    /// A trap as the SA forwards it in a Report: the Notice, followed by its issuer's GID.
    pub struct NoticeReport[80], id = 0x0002 in SaAttribute {
        notice,     set_notice:     Notice =   0, 512, "Notice";
        issuer_gid, set_issuer_gid: Gid    = 512, 128, "IssuerGID";
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::smp::{GidEvent, Producer, Trap};

    #[test]
    fn a_subscription_picks_by_trap_and_by_issuer() {
        let notice = Notice::new(
            Trap::GidInService(GidEvent::default()),
            Producer::ClassManager,
            Lid::new(5),
        );
        let report = *NoticeReport::default().set_notice(notice);
        assert!(InformInfo::subscription(InformInfo::ANY).wants(&report));
        assert!(!InformInfo::subscription(65).wants(&report));

        let mut subscription = InformInfo::subscription(64);
        assert!(subscription.set_lid_range_begin(Lid::new(5)).wants(&report));
        assert!(!subscription.set_lid_range_begin(Lid::new(4)).wants(&report));
        assert!(subscription.set_lid_range_end(Lid::new(6)).wants(&report));
        assert!(!subscription.set_gid(Gid::new(1)).wants(&report));
    }
}
