//! The requests to a performance management agent (PMA) that make up one reading of one port, and
//! what is learnt about that PMA.

use ibfab_mad::{Address, Instant};
use ibfab_scan::counters::Reading;
use ibfab_scan::counters::pma::{EXTENDED, MAX_DETOURS, capabilities_in, redirected};
use ibfab_topo::PortId;
use ibfab_wire::PortNum;
use ibfab_wire::mad::{ClassPortInfo, Method, Status};
use ibfab_wire::perf::{
    Counter, PerPort, PerfCapabilities, PerfMad, PortCounters, PortCountersExtended,
    PortExtendedSpeedsCounters, PortRcvErrorDetails,
};

use crate::Config;
use crate::judge::{BadPackets, PortReading};

/// The PMA of a switch, or of one port of another node.
#[derive(Debug, Default)]
pub(super) struct Pma {
    pub(super) capabilities: Option<PerfCapabilities>,
    pub(super) redirection: Option<Address>,
    lacks_fec: bool,
    lacks_details: bool,
    /// A counter stayed full when it was cleared.
    pub(super) ignores_clears: bool,
    /// The cable errors of all its ports together, when they were last asked for.
    pub(super) sum: Option<(Instant, u64)>,
}

impl Pma {
    fn can(&self) -> PerfCapabilities {
        self.capabilities.unwrap_or_default()
    }

    /// Narrow sums would soon be saturated.
    pub(super) fn can_sum(&self) -> bool {
        self.can().contains(PerfCapabilities::ALL_PORTS | PerfCapabilities::EXTENDED_ERRORS)
    }

    /// The error counters that are narrow and three quarters full, which is when OpenSM clears
    /// them. One that stands in for a wide counter shows only when it is full.
    pub(super) fn nearly_full(&self, reading: &Reading) -> Vec<Counter> {
        let is_nearly_full = |&(counter, count): &(Counter, u64)| {
            (reading.is_saturated(counter) || !counter.is_in_extended(self.can()))
                && counter.basic_max().is_some_and(|most| count >= most - most / 4)
        };
        reading.errors().filter(is_nearly_full).map(|(counter, _)| counter).collect()
    }
}

/// The requests of one reading, in the order in which they are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum PmaQuery {
    Capabilities,
    Clear,
    Basic,
    Extended,
    Fec,
    Details,
}

/// One reading of one port, which takes several requests.
#[derive(Debug)]
pub(super) struct PortRead {
    pub(super) port: PortId,
    /// The number to ask for, which may stand for all ports.
    pub(super) select: PortNum,
    /// An HCA may leave some of its wide counters at zero, so its narrow ones are read too.
    pub(super) wants_both_forms: bool,
    pub(super) wants_fec: bool,
    pub(super) wants_details: bool,
    pub(super) to_clear: Vec<Counter>,
    pub(super) observation: PortReading,
    question: PmaQuery,
    detours: u8,
}

pub(super) enum ReadProgress {
    /// There is another request to send.
    Asking,
    Done,
    Refused,
}

impl PortRead {
    pub(super) fn new(port: PortId, select: PortNum) -> Self {
        Self {
            port,
            select,
            wants_both_forms: false,
            wants_fec: false,
            wants_details: false,
            to_clear: Vec::new(),
            observation: Reading::new(Instant::ZERO).into(),
            question: PmaQuery::Capabilities,
            detours: 0,
        }
    }

    /// Moves on to the first question from `first` that this PMA needs.
    fn seek(&mut self, first: Option<PmaQuery>, pma: &Pma, config: &Config) -> ReadProgress {
        use PmaQuery::{Basic, Capabilities, Clear, Details, Extended, Fec};
        let is_needed = |question: &PmaQuery| match question {
            Capabilities => pma.capabilities.is_none() && config.asks_capabilities,
            Clear => !self.to_clear.is_empty(),
            Basic => {
                self.wants_both_forms || !pma.can().contains(PerfCapabilities::EXTENDED_ERRORS)
            }
            Extended => pma.can().has_extended(),
            Fec => self.wants_fec && !pma.lacks_fec,
            Details => self.wants_details && !pma.lacks_details,
        };
        let questions = [Capabilities, Clear, Basic, Extended, Fec, Details].into_iter();
        let is_ahead = |&it: &PmaQuery| first.map_or(it > self.question, |first| it >= first);
        let Some(next) = questions.filter(is_ahead).find(is_needed) else {
            return ReadProgress::Done;
        };
        self.question = next;
        ReadProgress::Asking
    }

    /// There is always a first question, since every PMA has one of the two main attributes.
    pub(super) fn begin(&mut self, pma: &Pma, config: &Config) {
        self.seek(Some(PmaQuery::Capabilities), pma, config);
    }

    pub(super) fn request(&self) -> PerfMad {
        match self.question {
            PmaQuery::Capabilities => PerfMad::get::<ClassPortInfo>(0),
            PmaQuery::Clear => {
                let mut selection = PortCounters::of_port(self.select);
                self.to_clear.iter().for_each(|&counter| _ = selection.select(counter));
                let mut mad = PerfMad::read::<PortCounters>(self.select);
                mad.set_attribute(&selection).set_method(Method::Set);
                mad
            }
            PmaQuery::Basic => PerfMad::read::<PortCounters>(self.select),
            PmaQuery::Extended => PerfMad::read::<PortCountersExtended>(self.select),
            PmaQuery::Fec => PerfMad::read::<PortExtendedSpeedsCounters>(self.select),
            PmaQuery::Details => PerfMad::read::<PortRcvErrorDetails>(self.select),
        }
    }

    /// `to` is where the request went.
    pub(super) fn handle_answer(
        &mut self,
        now: Instant,
        (to, answer): (Address, &PerfMad),
        pma: &mut Pma,
        config: &Config,
    ) -> ReadProgress {
        let (status, can) = (answer.status(), pma.can());
        let is_redirected = status == Status::REDIRECT && config.follows_redirects;
        if (status == Status::BUSY || is_redirected) && self.detours < MAX_DETOURS {
            if is_redirected {
                pma.redirection = Some(redirected(to, &answer.data_as()));
            }
            self.detours += 1;
            return ReadProgress::Asking;
        }
        let (is_unsupported, reading) =
            (status == Status::UNSUPPORTED_ATTRIBUTE, &mut self.observation.reading);
        match self.question {
            PmaQuery::Capabilities if status == Status::BUSY => return ReadProgress::Refused,
            PmaQuery::Capabilities => pma.capabilities = Some(capabilities_in(answer)),
            PmaQuery::Clear => self.observation.follows_clear = true,
            // A PMA that claims PortCountersExtended and lacks it may still have PortCounters.
            PmaQuery::Extended if is_unsupported => {
                pma.capabilities = Some(can - EXTENDED);
                return self.seek(Some(PmaQuery::Basic), pma, config);
            }
            PmaQuery::Basic | PmaQuery::Extended if !status.is_ok() => {
                return ReadProgress::Refused;
            }
            PmaQuery::Basic => reading.add_basic(now, &answer.data_as(), can),
            PmaQuery::Extended => reading.add_extended(now, &answer.data_as(), can),
            PmaQuery::Fec if status.is_ok() => reading.add_fec(answer),
            PmaQuery::Fec => pma.lacks_fec |= is_unsupported,
            PmaQuery::Details if status.is_ok() => {
                self.observation.bad_packets = Some(bad_packets(&answer.data_as()));
            }
            PmaQuery::Details => pma.lacks_details |= is_unsupported,
        }
        self.seek(None, pma, config)
    }

    /// Some PMAs ignore what they lack. Returns whether the main counters have been read even so.
    pub(super) fn handle_silence(&self, pma: &mut Pma) -> bool {
        pma.lacks_fec |= self.question == PmaQuery::Fec;
        pma.lacks_details |= self.question == PmaQuery::Details;
        let has_counters = self.question > PmaQuery::Extended;
        if !has_counters {
            // The node may come back with other firmware.
            *pma = Pma::default();
        }
        has_counters
    }
}

fn bad_packets(details: &PortRcvErrorDetails) -> BadPackets {
    match [details.malformed_packets(), details.buffer_overruns()] {
        counts if counts.contains(&u16::MAX) => BadPackets::Saturated,
        counts => BadPackets::Count(counts.into_iter().map(u64::from).sum()),
    }
}
