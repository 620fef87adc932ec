//! Confirms the Reports that subnet administration sends.

use std::collections::VecDeque;

use ibfab_mad::{Address, Listener, Received, Transmit};
use ibfab_wire::Lid;
use ibfab_wire::mad::{Class, Method, Status};
use ibfab_wire::sa::{NoticeReport, SaMad, SaMessage};

/// How many of the latest Reports are remembered, to know one that is sent again.
const REMEMBERED: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct Reports {
    received: VecDeque<NoticeReport>,
    confirmations: VecDeque<(Address, SaMad)>,
    /// Each with its transaction ID.
    latest: VecDeque<(u64, NoticeReport)>,
}

impl Reports {
    pub(crate) fn listener() -> Listener {
        Listener::new(Class::SubnetAdministration, [Method::Report])
    }

    /// Any node can send a Report, so only those from the SA's `lids` are believed.
    pub(super) fn handle_mad(&mut self, received: Received, mad: &[u8], lids: [Option<Lid>; 2]) {
        if let (Received::From(from), Ok(message)) = (received, SaMessage::parse(mad))
            && message.header().method() == Method::Report
            && lids.contains(&Some(from.lid))
            && let Ok(&report) = message.attribute::<NoticeReport>()
        {
            let header = message.header();
            self.confirmations.push_back((from, SaMad::new(header.response(Status::OK), &report)));
            if !self.latest.contains(&(header.tid(), report)) {
                self.latest.truncate(REMEMBERED - 1);
                self.latest.push_front((header.tid(), report));
                self.received.push_back(report);
            }
        }
    }

    pub(super) fn poll_report(&mut self) -> Option<NoticeReport> {
        self.received.pop_front()
    }

    pub(super) fn poll_transmit(&mut self, mad: &mut Vec<u8>) -> Option<Transmit> {
        let (to, confirmation) = self.confirmations.pop_front()?;
        mad.clear();
        mad.extend_from_slice(confirmation.as_bytes());
        Some(Transmit::response(to))
    }
}

#[cfg(test)]
mod tests {
    use ibfab_wire::sa::ComponentMask;

    use super::*;

    #[test]
    fn only_the_administrators_reports_are_believed_and_confirmed() {
        let mad = SaMad::request(Method::Report, &NoticeReport::default(), ComponentMask::EMPTY);
        let administrator = [1, 2].map(|lid| Some(Lid::new(lid)));
        for (sender, is_believed) in [(1, true), (2, true), (3, false)] {
            let (mut reports, from) = (Reports::default(), Address::general(Lid::new(sender)));
            reports.handle_mad(Received::From(from), mad.as_bytes(), administrator);
            assert_eq!(reports.poll_report().is_some(), is_believed);
            assert_eq!(reports.poll_transmit(&mut Vec::new()).is_some(), is_believed);
        }
    }
}
