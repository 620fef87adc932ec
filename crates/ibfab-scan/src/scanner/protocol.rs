//! The scanner as a [`Protocol`]: it sends the queued SMPs, and takes in answers and timeouts.

use ibfab_mad::{Address, Instant, Protocol, Received, Transmit};
use ibfab_wire::smp::Smp;

use super::request::{Task, encode};
use super::{Scanner, m_keys};

impl Protocol for Scanner {
    fn handle_mad(&mut self, _now: Instant, received: Received, mad: &[u8]) {
        let reply = Smp::parse(mad);
        // A busy node has dropped the request, so it is repeated like one that was lost.
        if reply.as_ref().is_ok_and(|reply| reply.status().is_busy()) {
            return;
        }
        if let Some(request) = self.window.handle_mad(received, mad) {
            self.note_answer(request.task);
            match reply {
                Ok(reply) if reply.status().is_ok() => self.handle_reply(request, reply),
                _ => self.handle_refusal(request),
            }
        } else if received == Received::Unanswered {
            self.doubt_overdue_routes();
        }
        self.catch_up();
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.window.handle_timeout(now);
        self.doubt_overdue_routes();
        self.catch_up();
    }

    fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        if std::mem::take(&mut self.scan.route_checks.is_urgent) {
            self.window.hasten_stale(now);
        }
        while self.scan.is_running {
            let mut held = Vec::new();
            let transmit = self.window.poll_transmit(now, mad, |request, attempt, mad| {
                if attempt == 0
                    && let Some(hop) = self.scan.route_checks.unchecked(&self.subnet, request)
                {
                    held.push((hop, *request));
                    return None;
                }
                let Some(mut smp) = encode(&self.subnet, request) else {
                    self.scan.parked.push(*request);
                    return None;
                };
                smp.set_m_key(m_keys::choose(&self.subnet, &self.keyring, request));
                request.modifier = smp.modifier();
                let is_clear = matches!(request.task, Task::ClearPortChange(_));
                self.port_changes_cleared += u64::from(is_clear && attempt == 0);
                mad.extend_from_slice(smp.as_bytes());
                Some(Address::directed())
            });
            let has_more = !held.is_empty();
            held.into_iter().for_each(|(hop, request)| self.wait_for_hop(hop, request));
            if transmit.is_some() || !(has_more || self.window.is_empty()) {
                return transmit;
            }
            self.catch_up();
        }
        None
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.window.poll_timeout()
    }
}

impl Scanner {
    /// Collects the failed requests, and resolves what is left open once nothing is in flight.
    fn catch_up(&mut self) {
        while let Some(request) = self.window.poll_failed() {
            self.park(request);
        }
        while self.scan.is_running && self.window.is_empty() {
            self.resolve_pending();
        }
    }
}
