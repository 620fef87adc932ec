//! The SMP itself, in its LID-routed and directed-route forms.

use super::{DirectedRoute, Notice, SmpAttribute};
use crate::mad::{Class, MadHeader, Method, Status};
use crate::{Lid, MKey, PortNum};

layout! {
    /// A subnet management packet (SMP): a MAD between an SM and a node's SMA, on QP0 and VL15. It
    /// has the accessors of its [`MadHeader`] too.
    ///
    /// A new one is LID-routed, and [`Self::via`] gives it a directed route. The fields of a
    /// directed route are reserved in the LID-routed form.
    pub struct Smp[256] {
        header,       set_header:       MadHeader     =    0, 192, "Header";
        m_key,        set_m_key:        MKey          =  192,  64, "M_Key";
        /// It is permissive unless the packet travels by LID before the directed part.
        dr_slid,      set_dr_slid:      Lid           =  256,  16, "DrSLID";
        /// It is permissive unless the packet travels by LID after the directed part.
        dr_dlid,      set_dr_dlid:      Lid           =  272,  16, "DrDLID";
        data,         set_data:         [u8; 64]      =  512, 512, "Data", opaque;
        /// Entry *n* is the port by which hop *n* leaves, counting from 1.
        initial_path, set_initial_path: [PortNum; 64] = 1024, 512, "InitialPath";
        /// Entry *n* is the port by which hop *n* arrived, counting from 1.
        return_path,  set_return_path:  [PortNum; 64] = 1536, 512, "ReturnPath";
    } reserved { 288, 224; }
}
mad_of_class!(Smp, Class::SubnetLidRouted | Class::SubnetDirected, SmpAttribute, data = 64..128);
get_and_set!(Smp, Class::SubnetLidRouted, SmpAttribute);

// Byte offsets, for the parts that are handled in bulk or a hop at a time.
const HOP_POINTER: usize = 6;
const HOP_COUNT: usize = 7;
const INITIAL_PATH: usize = 128;
const RETURN_PATH: usize = 192;

impl Smp {
    /// A trap, as a device sends it to the subnet manager.
    pub fn trap(notice: &Notice) -> Self {
        *Self::new(Method::Trap, 0, 0).set_attribute(notice)
    }

    /// Sends the packet along a directed route all the way.
    #[inline]
    #[must_use]
    pub fn via(mut self, route: &DirectedRoute) -> Self {
        self.set_class(Class::SubnetDirected);
        self.set_dr_slid(Lid::PERMISSIVE).set_dr_dlid(Lid::PERMISSIVE);
        self.set_hop_pointer(0).set_hop_count(route.hop_count());
        self.0[INITIAL_PATH + 1..RETURN_PATH].copy_from_slice(route.padded_ports());
        self
    }

    /// Gives the packet the key that its target demands.
    #[inline]
    #[must_use]
    pub fn with_m_key(mut self, m_key: MKey) -> Self {
        *self.set_m_key(m_key)
    }

    /// The answer to this trap, which stops the device that has `m_key` from repeating it.
    #[must_use]
    pub fn trap_repress(&self, m_key: MKey) -> Self {
        let mut repress = self.response_with_status(Status::OK).with_m_key(m_key);
        repress.set_method(Method::TrapRepress);
        repress
    }

    /// Whether the packet has the directed-route form.
    #[inline]
    pub fn is_directed(&self) -> bool {
        self.class() == Class::SubnetDirected
    }

    /// Whether a directed-route packet is on its way back.
    #[inline]
    pub fn is_returning(&self) -> bool {
        self.is_directed() && self.raw_status() & MadHeader::RETURNING != 0
    }

    /// How far along its directed route the packet is.
    #[inline]
    pub fn hop_pointer(&self) -> u8 {
        self.0[HOP_POINTER]
    }

    /// Writes the hop pointer.
    #[inline]
    pub fn set_hop_pointer(&mut self, hop: u8) -> &mut Self {
        self.0[HOP_POINTER] = hop;
        self
    }

    /// How many hops the directed route has.
    #[inline]
    pub fn hop_count(&self) -> u8 {
        self.0[HOP_COUNT]
    }

    /// Writes the hop count.
    #[inline]
    pub fn set_hop_count(&mut self, hops: u8) -> &mut Self {
        self.0[HOP_COUNT] = hops;
        self
    }

    /// The way out, unless the packet is LID-routed or claims more than 63 hops.
    #[inline]
    pub fn route(&self) -> Option<DirectedRoute> {
        DirectedRoute::from_bytes(self.hops_of(INITIAL_PATH)?)
    }

    /// The way from the target back to the sender, as recorded on the way out.
    pub fn route_back(&self) -> Option<DirectedRoute> {
        let arrivals = self.hops_of(RETURN_PATH)?;
        DirectedRoute::from_ports(arrivals.iter().rev().map(|&port| PortNum::new(port)))
    }

    /// Records the port by which hop number `hop` arrived. Hops outside 1 to 63 are ignored.
    #[inline]
    pub fn record_arrival(&mut self, hop: u8, port: PortNum) -> &mut Self {
        if (1..=DirectedRoute::MAX_HOPS).contains(&hop) {
            self.0[RETURN_PATH + usize::from(hop)] = port.get();
        }
        self
    }

    #[inline]
    fn hops_of(&self, path: usize) -> Option<&[u8]> {
        let hops = self.0[path + 1..path + 64].get(..usize::from(self.hop_count()));
        hops.filter(|_| self.is_directed())
    }
}

#[cfg(test)]
mod tests {
    use std::format;

    use super::*;
    use crate::smp::{NodeInfo, PortInfo};

    #[test]
    fn a_directed_get_has_the_bytes_that_the_kernel_expects() {
        let smp = Smp::get::<PortInfo>(3).via(&"0,1,5".parse().unwrap()).with_tid(0x0a0b);
        let bytes = smp.as_bytes();
        assert_eq!(bytes[..8], [1, 0x81, 1, 1, 0, 0, 0, 2]);
        assert_eq!(bytes[14..24], [0x0a, 0x0b, 0, 0x15, 0, 0, 0, 0, 0, 3]);
        assert_eq!(bytes[32..36], [0xff; 4]);
        assert_eq!(bytes[128..132], [0, 1, 5, 0]);
    }

    #[test]
    fn the_direction_bit_is_not_part_of_the_status() {
        let request = Smp::get::<NodeInfo>(0).via(&DirectedRoute::LOCAL);
        let refusal = request.response_with_status(Status::INVALID_FIELD);
        assert_eq!((refusal.raw_status(), refusal.status()), (0x801c, Status::INVALID_FIELD));
        assert!(refusal.is_returning() && refusal.method() == Method::GetResp);
        assert_eq!(Smp::get::<NodeInfo>(0).response(&NodeInfo::default()).raw_status(), 0);
    }

    #[test]
    fn the_way_back_is_the_arrivals_reversed() {
        let mut smp = Smp::get::<NodeInfo>(0).via(&"0,1,5".parse().unwrap());
        smp.record_arrival(1, PortNum::new(7)).record_arrival(2, PortNum::new(2));
        assert_eq!(smp.route_back(), "0,2,7".parse().ok());
        assert_eq!(smp.set_hop_count(64).route(), None);
    }

    #[test]
    fn the_wrong_attribute_is_an_error_and_keys_stay_hidden() {
        let mut port = PortInfo::default();
        let smp = Smp::set(port.set_m_key(MKey::new(171)), 0).with_m_key(MKey::new(171));
        assert!(smp.attribute::<NodeInfo>().is_err());
        assert!(!format!("{smp:?} {port:?}").contains("171"));
    }
}
