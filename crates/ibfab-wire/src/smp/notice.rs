//! Notice, the attribute that a trap carries.

use super::{SmpAttribute, Trap};
use crate::Lid;

attribute! {
    /// An event, as a trap carries it. [`Self::trap`] tells what happened.
    pub struct Notice[64], id = 0x0002 in SmpAttribute {
        /// A notice that is not generic is a vendor's own.
        is_generic,  set_generic:     bool       =  0,   1, "IsGeneric";
        notice_type, set_notice_type: NoticeType =  1,   7, "Type";
        /// It is the [`Producer`] of a generic notice, and otherwise the vendor's ID.
        producer_id, set_producer_id: u32        =  8,  24, "ProducerType";
        /// In a vendor's notice it is the device's ID.
        trap_number, set_trap_number: u16        = 32,  16, "TrapNumber";
        issuer_lid,  set_issuer_lid:  Lid        = 48,  16, "IssuerLID";
        toggle,      set_toggle:      bool       = 64,   1, "NoticeToggle";
        count,       set_count:       u16        = 65,  15, "NoticeCount";
        details,     set_details:     [u8; 54]   = 80, 432, "DataDetails", opaque;
    }
}

impl Notice {
    /// The generic notice of `trap`.
    pub fn new(trap: Trap, producer: Producer, issuer: Lid) -> Self {
        *Self::default()
            .set_generic(true)
            .set_notice_type(trap.notice_type())
            .set_producer_id(producer.code().into())
            .set_trap_number(trap.number())
            .set_issuer_lid(issuer)
            .set_details(trap.details())
    }

    /// What happened, if this is a standard trap of subnet management.
    pub fn trap(&self) -> Option<Trap> {
        Trap::decode(self.trap_number(), self.details()).filter(|_| self.is_generic())
    }

    /// What kind of thing sent a generic notice.
    pub fn producer(&self) -> Option<Producer> {
        let code = u8::try_from(self.producer_id()).ok();
        code.filter(|_| self.is_generic()).map(Producer::from_code)
    }
}

codes! {
    /// How much a notice matters.
    pub enum NoticeType, "a notice type such as Urgent or Security" {
        /// The device has failed.
        Fatal = 0, "Fatal";
        /// Something needs attention now.
        Urgent = 1, "Urgent";
        /// Someone used a wrong key.
        Security = 2, "Security";
        /// The subnet manager changed something.
        SubnetManagement = 3, "SubnetManagement";
        /// Something changed.
        Informational = 4, "Informational";
        /// There is no notice.
        Empty = 0x7f, "Empty";
    }
}

codes! {
    /// What kind of thing sent a notice.
    pub enum Producer, "a producer: CA, Switch, Router or ClassManager" {
        /// A channel adapter.
        Ca = 1, "CA";
        /// A switch.
        Switch = 2, "Switch";
        /// A router.
        Router = 3, "Router";
        /// A manager, such as the subnet manager.
        ClassManager = 4, "ClassManager";
    }
}

impl From<crate::NodeType> for Producer {
    fn from(node_type: crate::NodeType) -> Self {
        Self::from_code(node_type.code())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::smp::SwitchEvent;

    #[test]
    fn trap_128_has_the_bytes_that_a_switch_sends() {
        let trap = Trap::LinkStateChanged(*SwitchEvent::default().set_lid(Lid::new(0x0102)));
        let mut notice = Notice::new(trap, Producer::Switch, Lid::new(0x0102));
        assert_eq!(notice.as_bytes()[..12], [0x81, 0, 0, 2, 0, 128, 1, 2, 0, 0, 1, 2]);
        assert_eq!(notice.trap(), Some(trap));
        assert_eq!(notice.set_generic(false).trap(), None);
    }
}
