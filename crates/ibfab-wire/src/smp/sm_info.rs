//! SMInfo, by which subnet managers find and rank each other.

use super::SmpAttribute;
use crate::{Guid, SmKey};

attribute! {
    /// SMInfo: the identity and election state of a subnet manager (SM). A Set's modifier is an
    /// [`SmControl`].
    pub struct SmInfo[24] as "SMInfo", id = 0x0020 in SmpAttribute {
        guid,      set_guid:      Guid     =   0, 64, "GUID";
        sm_key,    set_sm_key:    SmKey    =  64, 64, "SM_Key";
        /// This count rises while the SM works, so a standby can tell that the master is alive.
        act_count, set_act_count: u32      = 128, 32, "ActCount";
        priority,  set_priority:  Priority = 160,  4, "Priority";
        state,     set_state:     SmState  = 164,  4, "SMState";
    } reserved { 168, 24; }
}

small_number! {
    /// A subnet manager's priority. The highest becomes master, and the lower GUID breaks a tie.
    pub struct Priority(4 bits), "a priority from 0 to 15"
}

codes! {
    /// The state of a subnet manager (SM) in the election of a master.
    #[doc(alias = "SMState")]
    pub enum SmState, "an SM state: NotActive, Discovering, Standby or Master" {
        /// Takes no part until told to.
        NotActive = 0, "NotActive";
        /// The SM is looking for other SMs.
        Discovering = 1, "Discovering";
        /// Polls the master, ready to take over.
        Standby = 2, "Standby";
        /// Manages the subnet.
        Master = 3, "Master";
    }
}

/// What one subnet manager tells another with a Set of [`SmInfo`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SmControl {
    /// Become master.
    Handover = 1,
    /// The handover is accepted: become standby.
    Acknowledge = 2,
    /// Go from standby to not active.
    Disable = 3,
    /// Go from not active to standby.
    Standby = 4,
    /// Go from standby to discovering.
    Discover = 5,
}

impl SmControl {
    /// The attribute modifier that says this.
    pub const fn modifier(self) -> u32 {
        self as u32
    }

    /// What an attribute modifier says, if anything.
    pub fn from_modifier(modifier: u32) -> Option<Self> {
        [Self::Handover, Self::Acknowledge, Self::Disable, Self::Standby, Self::Discover]
            .into_iter()
            .find(|control| control.modifier() == modifier)
    }
}
