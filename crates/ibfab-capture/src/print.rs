//! A decoded packet as text.

use std::fmt::{self, Display, Formatter};
use std::sync::LazyLock;

use ibfab_wire::Layout;
use ibfab_wire::catalog::{self, Catalog};
use ibfab_wire::mad::{Class, MadHeader, Method, RmppHeader};
use ibfab_wire::packet::{Aeth, Body, Opcode, Reth, Syndrome};
use ibfab_wire::roce::{Envelope, Network};
use ibfab_wire::sa::SaStatus;
use ibfab_wire::smp::{Notice, Smp};

use crate::Decoded;
use crate::line::{Line, Names, names};

/// Room for the fields of most packets, so that the line seldom grows.
const USUAL_FIELDS_LEN: usize = 4096;

static OPCODES: LazyLock<Names> = LazyLock::new(|| names(Opcode::from_code));
static SYNDROMES: LazyLock<Names> = LazyLock::new(|| names(Syndrome::from_code));
static CLASSES: LazyLock<Names> = LazyLock::new(|| names(Class::from_code));
static METHODS: LazyLock<Names> = LazyLock::new(|| names(Method::from_code));

impl Display for Decoded<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (line, elapsed) = (&mut Line::new(), self.record().elapsed());
        line.right(self.record().number(), 6, b' ').text(" ").right(elapsed.as_secs(), 4, b' ');
        line.text(".").right(elapsed.subsec_micros(), 6, b'0').text("  ");
        add_link(line, self);
        match (self.mad().filter(|mad| mad.len() >= MadHeader::LEN), self.body()) {
            (Some(mad), _) => add_mad(line, mad, self.catalog),
            (None, Some(body)) => add_body(line, &body),
            (None, None) => {}
        }
        self.crc_verdicts().for_each(|(name, is_right)| {
            line.text("  ").text(name);
            if is_right {
                line.text(" ok")
            } else {
                line.text(" BAD")
            };
        });
        if let Some(damage) = self.damage() {
            line.text("  [").show(damage).text("]");
        }
        if f.alternate() {
            add_fields(line, self);
        }
        f.write_str(line.as_str())
    }
}

fn add_link(line: &mut Line, packet: &Decoded<'_>) {
    if let Some(lrh) = packet.lrh() {
        line.right(lrh.slid().get(), 5, b' ').text(" > ").left(lrh.dlid().get(), 5);
        line.text(" VL").left(lrh.vl().get(), 2);
        if let Some(grh) = packet.grh() {
            line.text("  ").show(grh.sgid()).text(" > ").show(grh.dgid());
        }
    } else if let Some(envelope) = packet.envelope() {
        add_roce(line, &envelope);
    } else if let Some(credit) = packet.flow_control() {
        line.text("flow control VL").number(credit.vl().get());
        line.text(" FCTBS ").number(credit.blocks_sent());
        line.text(" FCCL ").number(credit.credit_limit());
    } else {
        line.text(if packet.damage().is_some() { "unknown, " } else { "other, " });
        line.number(packet.record().bytes().len() as u64).text(" bytes");
    }
}

fn add_roce(line: &mut Line, envelope: &Envelope<'_>) {
    match envelope.network() {
        Network::Ipv4(ip, ..) => {
            line.list(ip.source().octets(), ".").text(" > ");
            line.list(ip.destination().octets(), ".").text(" RoCEv2")
        }
        network => {
            let (sgid, dgid) = envelope.gids();
            let version = if matches!(network, Network::V1(_)) { " RoCEv1" } else { " RoCEv2" };
            line.show(sgid).text(" > ").show(dgid).text(version)
        }
    };
    for tag in envelope.vlans() {
        line.text(" VLAN ").number(tag.id());
    }
}

fn add_body(line: &mut Line, body: &Body<'_>) {
    let bth = body.bth();
    line.text("  ").name(&OPCODES, bth.opcode().code());
    line.text(" QP ").hex(bth.destination_qp(), 6).text(" PSN ").number(bth.psn());
    if let Some(reth) = body.header::<Reth>() {
        line.text(" VA ").hex(reth.address(), 1).text("+").number(reth.length());
    }
    if let Some(aeth) = body.header::<Aeth>() {
        line.text(" ").name(&SYNDROMES, aeth.syndrome().code());
    }
    if bth.fecn() {
        line.text(" FECN");
    }
    if bth.becn() {
        line.text(" BECN");
    }
    if !body.payload().is_empty() {
        line.text(", ").number(body.payload().len() as u64).text(" bytes");
    }
}

fn add_mad(line: &mut Line, mad: &[u8], catalog: Catalog) {
    let Ok(header) = MadHeader::view(mad) else { return };
    line.text("  ").name(&CLASSES, header.class().code());
    line.text(" ").name(&METHODS, header.method().code()).text("(");
    match catalog.entry_for(mad) {
        Some(entry) => line.text(entry.name()).text(")"),
        None => line.hex(header.attribute_id(), 4).text(")"),
    };
    if header.modifier() != 0 {
        line.text(" modifier ").hex(header.modifier(), 1);
    }
    if let Some(route) = Smp::parse(mad).ok().and_then(Smp::route) {
        line.text(" via ").list([0].iter().chain(route.as_bytes()).copied(), ",");
    }
    if let Some(rmpp) = RmppHeader::of(mad) {
        line.text(" RMPP ").show(rmpp.rmpp_type()).text(" ").number(rmpp.segment());
    }
    if let Some(notice) = notice_of(header, mad) {
        line.text(" trap ").number(notice.trap_number());
    }
    line.text(" TID ").hex(header.tid(), 1);
    if !header.status().is_ok() {
        line.text(" status ").show(header.status());
    }
    if let (Class::SubnetAdministration, Some(refusal)) =
        (header.class(), SaStatus::of(header.status()))
    {
        line.text(" (").show(refusal).text(")");
    }
}

fn notice_of<'a>(header: &MadHeader, mad: &'a [u8]) -> Option<&'a Notice> {
    let (_, data) = header.carries::<Notice>().then(|| catalog::attribute_of(mad))??;
    Notice::view(data).ok().filter(|notice| notice.is_generic())
}

fn add_fields(line: &mut Line, packet: &Decoded<'_>) {
    line.reserve(USUAL_FIELDS_LEN);
    for header in packet.headers() {
        line.text("\n    ").text(header.name());
        let mut column = 0;
        header.iter().for_each(|value| column = value.name().len().max(column));
        header.iter().for_each(|value| {
            line.text("\n        ").padded(value.name(), column + 2).show(value);
        });
    }
}
