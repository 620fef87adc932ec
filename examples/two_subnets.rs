//! Sends a packet from one simulated subnet to another, and prints each hop.
//!
//! Subnet administration names the router, the simulator's tables pick the cables, and at each
//! switch and at the router the packet's bytes change as they would there.

use std::error::Error;
use std::time::Duration;

use ibfab::mad::{Address, GlobalRoute, Transmit, Transport};
use ibfab::sa::PrefixRoutes;
use ibfab::sim::{Options, SharedSimulator, SimPort, Simulator, Trace};
use ibfab::sm::{Config, Mode, Runner};
use ibfab::topo::{self, Fabric, PortId};
use ibfab::wire::Gid;
use ibfab::wire::mad::Method;
use ibfab::wire::packet::{self, Bth, Builder, Grh, Lrh, Opcode, Packet};
use ibfab::wire::sa::{PathRecord, Query, SaMessage, SaStatus};

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Fallible {
    let fabric = topo::read(include_bytes!("fabrics/two-subnets.topo"))?.fabric;
    let simulator = SharedSimulator::new(Simulator::new(&fabric, Options::default()));
    let sender = simulator.lock().find_port("sender")?;
    let receiver = simulator.lock().find_port("receiver")?;
    let _east = bring_up(simulator.port(receiver), "0xfec0000000000002")?;
    let mut west = bring_up(simulator.port(sender), "0xfec0000000000001")?;

    let gid = |port: PortId| {
        Gid::from_parts(simulator.lock().port_info(port).gid_prefix(), fabric.port(port).guid())
    };
    let query =
        Query::new().with(PathRecord::SGID, gid(sender)).with(PathRecord::DGID, gid(receiver));
    let administration = Address::general(simulator.lock().port_info(sender).master_sm_lid());
    let path = ask(simulator.port(sender), administration, query, &mut west)?;
    println!("The path from {} to {} leads to LID {}.", path.sgid(), path.dgid(), path.dlid());

    let mut buffer = [0; packet::MAX_LEN];
    let lrh = Lrh::new(path.slid(), path.dlid(), path.sl());
    let grh = Grh::new(path.sgid(), path.dgid(), path.hop_limit());
    let bytes = Builder::new(Bth::new(Opcode::UD_SEND_ONLY, path.p_key(), 0x48, 0))
        .payload(b"hello, east")
        .write(&lrh, Some(&grh), &mut buffer)?;

    let mut to = Address::general(path.dlid());
    to.sl = path.sl();
    to.global.insert(GlobalRoute::new(path.dgid())).hop_limit = path.hop_limit();
    let trace = simulator.lock().trace(sender, &to);
    carry(bytes, &trace, &fabric)?;

    let packet = Packet::parse(bytes)?;
    assert!(trace.reaches_only(receiver) && packet.is_intact());
    let payload = packet.body().ok_or("the packet has no body")?.payload();
    println!("The receiver reads {:?}, and both CRCs are valid.", str::from_utf8(payload)?);
    Ok(())
}

/// Starts a subnet's manager, which sends every other prefix to the first router.
fn bring_up(port: SimPort, prefix: &str) -> Fallible<Runner<SimPort>> {
    let mut config = Config::default();
    config.addressing.prefix = prefix.parse()?;
    config.administration.prefix_routes = PrefixRoutes::parse(b"* *")?;
    let mut runner = Runner::new(port, Mode::Daemon, config)?;
    while runner.manager().last_sweep().is_none() {
        runner.next_event(Duration::from_millis(1))?;
    }
    Ok(runner)
}

/// The host and the manager share one thread and one virtual clock, so they take turns.
fn ask(
    mut host: SimPort,
    administration: Address,
    query: Query<PathRecord>,
    manager: &mut Runner<SimPort>,
) -> Fallible<PathRecord> {
    let (timeout, mut answer) = (Duration::from_millis(100), Vec::new());
    host.send(&Transmit::request(administration, timeout), query.request(Method::Get).as_bytes())?;
    while manager.next_event(timeout / 2)?.is_some() {}
    host.receive(host.now(), &mut answer)?.ok_or("subnet administration did not answer")?;
    let message = SaMessage::parse(&answer)?;
    match SaStatus::of(message.header().status()) {
        Some(status) => Err(format!("there is no path: {status}").into()),
        None => Ok(*message.attribute()?),
    }
}

/// Takes the bytes along the trace, and prints them as they are on each cable.
fn carry(bytes: &mut [u8], trace: &Trace, fabric: &Fabric) -> Fallible {
    println!("\n{:31}  SLID  DLID  VL  Hop limit  ICRC      VCRC", "Cable");
    for (number, hop) in trace.hops().iter().enumerate() {
        let [from, to] = [hop.from, hop.to].map(|port| fabric.port(port));
        if number == 0 || from.node().is_switch() {
            packet::switch(bytes, hop.vl)?;
        } else {
            let sl = Packet::parse(bytes)?.lrh().sl();
            packet::route(bytes, Lrh::new(hop.slid, hop.dlid, sl).set_vl(hop.vl))?;
        }

        let packet = Packet::parse(bytes)?;
        let (lrh, grh) = (packet.lrh(), packet.grh().ok_or("the packet has no GRH")?);
        let [from, to] =
            [from, to].map(|it| format!("{}[{}]", it.node().description(), it.number()));
        let crcs: String = bytes[bytes.len() - 6..].iter().map(|it| format!("{it:02x}")).collect();
        let (icrc, vcrc) = crcs.split_at(8);
        let (slid, dlid, vl) = (lrh.slid().get(), lrh.dlid().get(), lrh.vl().get());
        println!(
            "{from:14} > {to:14}  {slid:4}  {dlid:4}  {vl:2}  {:9}  {icrc}  {vcrc}",
            grh.hop_limit()
        );
    }
    println!();
    Ok(())
}
