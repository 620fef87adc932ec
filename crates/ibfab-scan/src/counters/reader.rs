//! Reads the counters of many PMAs at once.

use std::collections::BTreeMap;

use ibfab_mad::{Address, Instant, Limits, Protocol, Received, Transmit, Window};
use ibfab_topo::{Fabric, Port};
use ibfab_wire::mad::{ClassPortInfo, Method, Status};
use ibfab_wire::perf::{
    Counter, PerPort, PerfCapabilities, PerfMad, PortCounters, PortCountersExtended,
    PortExtendedSpeedsCounters,
};
use ibfab_wire::smp::{NodeInfo, Smp};
use ibfab_wire::{Guid, Lid, PortNum};

use super::pma::{EXTENDED, MAX_DETOURS, capabilities_in, redirected};
use super::sample::Row;
use super::{Access, FecCounts, Reading, Sample, Unread};

const STREAM: u8 = 12;

/// The PMA of a switch, or of one port of another node.
#[derive(Debug)]
struct Pma {
    guid: Guid,
    lid: Lid,
    address: Address,
    /// The rows that it answers for.
    rows: std::ops::Range<usize>,
    is_switch: bool,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// The port's GUID must be confirmed before any counter is cleared.
    ConfirmingBeforeClear,
    Reading,
    /// The port's GUID must be confirmed before its counters are trusted.
    Confirming,
    Done,
}

/// The attribute that a request asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PmaQuery {
    /// The NodeInfo of whoever has the PMA's LID.
    Owner,
    Capabilities,
    /// PortCounters. This and the next two variants hold the index of the port's row.
    Basic(usize),
    Extended(usize),
    Fec(usize),
}

impl PmaQuery {
    /// The row that is unread without the answer.
    fn row(self) -> Option<usize> {
        let (Self::Basic(row) | Self::Extended(row)) = self else { return None };
        Some(row)
    }
}

#[derive(Clone, Copy, Debug)]
struct PmaRequest {
    pma: usize,
    question: PmaQuery,
    detours: u8,
}

/// Reads port counters, with many requests in flight. Drive it as a [`Protocol`].
///
/// It takes each counter in 64 bits where the port has it so. A node that does not answer costs
/// one round of retries, however many ports it has, and holds no other node up.
#[derive(Debug)]
pub struct Reader {
    window: Window<PmaRequest>,
    /// What each PMA can do, by its port GUID.
    capabilities: BTreeMap<Guid, PerfCapabilities>,
    pmas: Vec<Pma>,
    rows: Vec<Row>,
    /// How many answers each row has yet to get.
    awaited: Vec<u8>,
    to_clear: Vec<Counter>,
    /// How many requests have yet to end, those that have just failed among them.
    waiting: usize,
    access: Access,
    reads_fec: bool,
    /// By row: whether to ask for the FEC counters.
    wants_fec: Vec<bool>,
}

impl Reader {
    /// A reader that has nothing to do yet.
    pub fn new(limits: Limits) -> Self {
        Self {
            window: Window::new(limits, STREAM),
            capabilities: BTreeMap::new(),
            pmas: Vec::new(),
            rows: Vec::new(),
            awaited: Vec::new(),
            waiting: 0,
            to_clear: Vec::new(),
            access: Access::default(),
            reads_fec: false,
            wants_fec: Vec::new(),
        }
    }

    /// Sets how ports are reached. Call it between samples.
    pub fn set_access(&mut self, access: Access) {
        self.access = access;
    }

    /// Has later samples include the [FEC counters](Reading::fec), at one more MAD for each port.
    pub fn set_reads_fec(&mut self, reads_fec: bool) {
        self.reads_fec = reads_fec;
    }

    /// Whether `port` has counters to read. A switch's ports do, with a cable or without, and its
    /// port 0 if that is enhanced. Another node's port needs a cable.
    pub fn covers(port: Port<'_>) -> bool {
        match port.node().is_switch() {
            true => port.number() != PortNum::MANAGEMENT || port.node().has_enhanced_port0(),
            false => port.peer().is_some(),
        }
    }

    /// Starts a sample of the ports of `fabric` that are `wanted`, and abandons any earlier one.
    pub fn read(&mut self, fabric: &Fabric, wanted: impl Fn(Port<'_>) -> bool) {
        self.clear(fabric, wanted, &[]);
    }

    /// Like [`read`](Self::read), but sets `counters` to zero, for every program that reads them.
    pub fn clear(
        &mut self,
        fabric: &Fabric,
        wanted: impl Fn(Port<'_>) -> bool,
        counters: &[Counter],
    ) {
        self.window.clear();
        self.wants_fec.clear();
        (self.pmas, self.rows, self.to_clear) = (Vec::new(), Vec::new(), counters.to_vec());
        let mut owners = vec![0u8; 1 << u16::BITS];
        for lid in fabric.end_ports().flat_map(Port::lids) {
            let count = &mut owners[usize::from(lid.get())];
            *count = count.saturating_add(1);
        }
        for port in fabric.ports().filter(|&port| Self::covers(port) && wanted(port)) {
            let outcome = match port.lid() {
                _ if self.access.is_barred(port.guid()) => Err(Unread::Partition),
                None => Err(Unread::NoLid),
                Some(lid) if owners[usize::from(lid.get())] > 1 => Err(Unread::SharedLid(lid)),
                Some(lid) => {
                    self.add_row(port, lid);
                    Ok(Reading::new(Instant::ZERO))
                }
            };
            self.wants_fec.push(self.reads_fec && FecCounts::may_exist_at(port));
            self.rows.push(Row { node: port.node().guid(), port: port.number(), outcome });
        }
        (self.awaited, self.waiting) = (vec![0; self.rows.len()], 0);
        for pma in 0..self.pmas.len() {
            match self.access.confirms_owners() && !counters.is_empty() {
                true => self.ask(pma, PmaQuery::Owner),
                false => self.start_reading(pma),
            }
        }
    }

    /// How many requests have yet to end.
    pub fn pending(&self) -> usize {
        self.window.len()
    }

    /// Whether every port has been read or given up.
    pub fn is_idle(&self) -> bool {
        self.window.is_empty()
    }

    /// Hands over the sample. Ports that have yet to answer count as silent.
    pub fn take_sample(&mut self) -> Sample {
        self.window.clear();
        for Pma { lid, rows, stage, .. } in self.pmas.drain(..) {
            let is_unsure = self.access.confirms_owners() && stage != Stage::Done;
            for (row, &awaited) in self.rows[rows.clone()].iter_mut().zip(&self.awaited[rows]) {
                if row.outcome.is_ok() && (is_unsure || awaited > 0 || !has_counters(row)) {
                    row.outcome = Err(Unread::Silent(lid));
                }
            }
        }
        Sample::new(std::mem::take(&mut self.rows))
    }

    /// Gives the next row to its PMA. A switch's ports come one after another.
    fn add_row(&mut self, port: Port<'_>, lid: Lid) {
        let (row, guid, is_switch) = (self.rows.len(), port.guid(), port.node().is_switch());
        match self.pmas.last_mut().filter(|pma| pma.lid == lid) {
            Some(pma) => pma.rows.end = row + 1,
            None => {
                let (address, rows) = (self.access.address(lid), row..row + 1);
                self.pmas.push(Pma {
                    guid,
                    lid,
                    address,
                    rows,
                    is_switch,
                    stage: Stage::ConfirmingBeforeClear,
                });
            }
        }
    }

    fn ask(&mut self, pma: usize, question: PmaQuery) {
        self.push(PmaRequest { pma, question, detours: 0 });
    }

    fn push(&mut self, request: PmaRequest) {
        self.waiting += 1;
        request.question.row().into_iter().for_each(|row| self.awaited[row] += 1);
        self.window.push(request.pma, request);
    }

    /// Counts the end of a request. The ports' GUIDs are confirmed only after the very last,
    /// because a switch may drop those SMPs and would count the drops in the sample.
    fn note_end(&mut self, request: PmaRequest) {
        request.question.row().into_iter().for_each(|row| self.awaited[row] -= 1);
        self.waiting -= 1;
        if self.waiting > 0 || !self.access.confirms_owners() {
            return;
        }
        for pma in 0..self.pmas.len() {
            let Pma { stage, rows, .. } = &mut self.pmas[pma];
            if *stage == Stage::Reading && self.rows[rows.clone()].iter().any(has_counters) {
                *stage = Stage::Confirming;
                self.ask(pma, PmaQuery::Owner);
            }
        }
    }

    fn start_reading(&mut self, pma: usize) {
        self.pmas[pma].stage = Stage::Reading;
        match self.capabilities.contains_key(&self.pmas[pma].guid) {
            true => self.ask_for_counters(pma),
            false => self.ask(pma, PmaQuery::Capabilities),
        }
    }

    /// `owner` is the GUID of the port that answered at the PMA's LID, if any did.
    fn note_owner(&mut self, pma: usize, owner: Option<Guid>) {
        let Pma { guid, lid, stage, ref rows, .. } = self.pmas[pma];
        if owner != Some(guid) {
            let why = owner.map_or(Unread::Unconfirmed(lid), |owner| Unread::Moved(lid, owner));
            self.rows[rows.clone()].iter_mut().for_each(|row| row.outcome = Err(why));
            self.capabilities.remove(&guid);
        } else if stage == Stage::ConfirmingBeforeClear {
            return self.start_reading(pma);
        }
        self.pmas[pma].stage = Stage::Done;
    }

    fn capabilities_of(&self, pma: usize) -> PerfCapabilities {
        self.capabilities.get(&self.pmas[pma].guid).copied().unwrap_or_default()
    }

    fn ask_for_counters(&mut self, pma: usize) {
        let can = self.capabilities_of(pma);
        let Pma { rows, is_switch, .. } = &self.pmas[pma];
        let (rows, has_wide) =
            (rows.clone(), *is_switch && can.contains(PerfCapabilities::EXTENDED_ERRORS));
        for row in rows.clone() {
            // The two forms of a counter may be cleared apart, so clearing needs both.
            if !has_wide || !self.to_clear.is_empty() {
                self.ask(pma, PmaQuery::Basic(row));
            }
            if can.has_extended() {
                self.ask(pma, PmaQuery::Extended(row));
            }
        }
        // These come last, so that a PMA which ignores them has answered the rest.
        for row in rows {
            if self.wants_fec[row] {
                self.ask(pma, PmaQuery::Fec(row));
            }
        }
    }

    fn note_answer(&mut self, now: Instant, request: PmaRequest, answer: &PerfMad) {
        let PmaRequest { pma, question, detours } = request;
        let (status, can) = (answer.status(), self.capabilities_of(pma));
        if (status == Status::BUSY || status == Status::REDIRECT) && detours < MAX_DETOURS {
            if status == Status::REDIRECT {
                let address = &mut self.pmas[pma].address;
                *address = redirected(*address, &answer.data_as());
            }
            return self.push(PmaRequest { detours: detours + 1, ..request });
        }
        match question {
            PmaQuery::Fec(row) if status.is_ok() => {
                self.rows[row].outcome.iter_mut().for_each(|reading| reading.add_fec(answer));
            }
            PmaQuery::Owner | PmaQuery::Fec(_) => {}
            PmaQuery::Capabilities => {
                self.capabilities.insert(self.pmas[pma].guid, capabilities_in(answer));
                self.ask_for_counters(pma);
            }
            // A PMA that claims PortCountersExtended and lacks it may still have PortCounters.
            PmaQuery::Extended(row) if status == Status::UNSUPPORTED_ATTRIBUTE => {
                self.capabilities.insert(self.pmas[pma].guid, can - EXTENDED);
                self.ask(pma, PmaQuery::Basic(row));
            }
            PmaQuery::Basic(row) | PmaQuery::Extended(row) if !status.is_ok() => {
                self.rows[row].outcome = Err(Unread::Refused(status));
            }
            PmaQuery::Basic(row) => {
                let Ok(reading) = &mut self.rows[row].outcome else { return };
                reading.add_basic(now, &answer.data_as(), can);
            }
            PmaQuery::Extended(row) => {
                let Ok(reading) = &mut self.rows[row].outcome else { return };
                reading.add_extended(now, &answer.data_as(), can);
            }
        }
    }

    fn note_failures(&mut self) {
        while let Some(failed) = self.window.poll_failed() {
            let lid = self.pmas[failed.pma].lid;
            if failed.question == PmaQuery::Owner {
                self.note_owner(failed.pma, None);
            }
            for request in self.window.withdraw(failed.pma).chain([failed]) {
                if let Some(row) = request.question.row() {
                    self.rows[row].outcome = Err(Unread::Silent(lid));
                }
                self.note_end(request);
            }
        }
    }
}

fn has_counters(row: &Row) -> bool {
    row.outcome.as_ref().is_ok_and(|reading| reading.iter().next().is_some())
}

/// A Get, or a Set if the attribute has any of the counters that are to be cleared.
fn request<A: PerPort>(
    port: PortNum,
    to_clear: impl Iterator<Item = Counter>,
    select: fn(&mut A, Counter) -> &mut A,
) -> PerfMad {
    let (mut mad, mut selection) = (PerfMad::read::<A>(port), A::of_port(port));
    for counter in to_clear {
        mad.set_attribute(select(&mut selection, counter)).set_method(Method::Set);
    }
    mad
}

impl Protocol for Reader {
    fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        let (counters, smp) = (PerfMad::parse(mad), Smp::parse(mad));
        if (counters.is_ok() || smp.is_ok() || received == Received::Unanswered)
            && let Some(request) = self.window.handle_mad(received, mad)
        {
            if request.question == PmaQuery::Owner {
                let info = smp.ok().filter(|it| it.status().is_ok()).map(Smp::data_as::<NodeInfo>);
                self.note_owner(request.pma, info.map(|info| info.port_guid()));
            } else if let Ok(answer) = counters {
                self.note_answer(now, request, answer);
            }
            self.note_end(request);
        }
        self.note_failures();
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.window.handle_timeout(now);
        self.note_failures();
    }

    fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        let Self { window, capabilities, pmas, rows, to_clear, access, .. } = self;
        window.poll_transmit(now, mad, |&mut PmaRequest { pma, question, .. }, _, mad| {
            let (pma, to_clear) = (&pmas[pma], to_clear.iter().copied());
            let can = capabilities.get(&pma.guid).copied().unwrap_or_default();
            let request = match question {
                PmaQuery::Owner => {
                    let request = Smp::get::<NodeInfo>(0).with_m_key(access.m_key(pma.guid));
                    mad.extend_from_slice(request.as_bytes());
                    return Some(Address::smp(pma.lid));
                }
                PmaQuery::Capabilities => PerfMad::get::<ClassPortInfo>(0),
                PmaQuery::Fec(row) => PerfMad::read::<PortExtendedSpeedsCounters>(rows[row].port),
                PmaQuery::Basic(row) => {
                    let to_clear = to_clear.filter(|counter| counter.is_in_basic(can));
                    request(rows[row].port, to_clear, PortCounters::select)
                }
                PmaQuery::Extended(row) => {
                    let to_clear = to_clear.filter(|counter| counter.is_in_extended(can));
                    request(rows[row].port, to_clear, PortCountersExtended::select)
                }
            };
            mad.extend_from_slice(request.as_bytes());
            Some(pma.address)
        })
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.window.poll_timeout()
    }
}
