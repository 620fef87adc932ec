//! The Reports of Notices that are on their way to subscribers. Each is repeated until its
//! ReportResp arrives.

use std::collections::BTreeMap;
use std::time::Duration;

use ibfab_mad::{Address, Instant, Limits, Received, Transmit, Window};
use ibfab_wire::Guid;
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{ComponentMask, NoticeReport, SaMad};

use super::port_counts::PortCounts;
use crate::Quotas;

/// The stream of transaction IDs that Reports use.
pub(crate) const REPORT_STREAM: u8 = 15;

#[derive(Debug)]
struct Report {
    subscriber: Guid,
    to: Address,
    notice: NoticeReport,
}

#[derive(Debug)]
pub(crate) struct Reports {
    window: Window<Report>,
    waiting: PortCounts,
    /// By subscriber, how many reports were given up. The count wraps.
    lost: BTreeMap<Guid, u16>,
}

impl Default for Reports {
    fn default() -> Self {
        // A subscriber that has died ties up only a few of the places in flight.
        let limits = Limits::default().with_in_flight(128).with_per_target(4);
        let limits = limits.with_timeout(Duration::from_millis(500)).with_retries(3);
        Self {
            window: Window::new(limits, REPORT_STREAM),
            waiting: PortCounts::default(),
            lost: BTreeMap::new(),
        }
    }
}

impl Reports {
    pub(super) fn push(
        &mut self,
        subscriber: Guid,
        to: Address,
        notice: NoticeReport,
        quotas: &Quotas,
    ) {
        if self.waiting.of(subscriber) < quotas.reports_per_port
            && self.window.len() < quotas.reports
        {
            self.waiting.add(subscriber);
            self.window.push(to.lid.index(), Report { subscriber, to, notice });
        } else {
            self.note_loss(subscriber);
        }
    }

    pub(super) fn lost_for(&self, subscriber: Guid) -> u16 {
        self.lost.get(&subscriber).copied().unwrap_or(0)
    }

    fn note_loss(&mut self, subscriber: Guid) {
        self.lost.insert(subscriber, self.lost_for(subscriber).wrapping_add(1));
    }

    /// Drops what waits for a subscriber that has left.
    pub(super) fn withdraw(&mut self, subscriber: Guid, to: Address) {
        self.lost.remove(&subscriber);
        self.window
            .withdraw(to.lid.index())
            .for_each(|report| self.waiting.remove(report.subscriber));
    }

    pub(crate) fn handle_mad(&mut self, received: Received, mad: &[u8]) {
        if let Some(report) = self.window.handle_mad(received, mad) {
            self.waiting.remove(report.subscriber);
        }
        self.drop_failed();
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant) {
        self.window.handle_timeout(now);
        self.drop_failed();
    }

    #[inline]
    pub(crate) fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        self.window.poll_transmit(now, mad, |report, _, mad| {
            let request = SaMad::request(Method::Report, &report.notice, ComponentMask::EMPTY);
            mad.extend_from_slice(request.as_bytes());
            Some(report.to)
        })
    }

    pub(crate) fn poll_timeout(&self) -> Option<Instant> {
        self.window.poll_timeout()
    }

    fn drop_failed(&mut self) {
        while let Some(report) = self.window.poll_failed() {
            self.waiting.remove(report.subscriber);
            self.note_loss(report.subscriber);
        }
    }
}
