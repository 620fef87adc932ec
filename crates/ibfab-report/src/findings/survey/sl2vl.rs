//! Reads the SL2VL tables of a live fabric, if they may be what prevents a credit loop.

use ibfab_mad::{Pump, Transport, TransportError};
use ibfab_route::SlToVlTables;
use ibfab_route::check::Checker;
use ibfab_scan::{Item, Register, Scanner, Subnet};
use ibfab_topo::{Node, NodeId};
use ibfab_wire::smp::SlToVlTable;
use ibfab_wire::{PortNum, Vl};

use super::Survey;

/// Gives the survey's routes their SL2VL tables, if they seem to have a credit loop.
///
/// A switch has an SL2VL table for each pair of ports, and each costs an SMP. The tables of all
/// switches are therefore read only if those of the loop's own switches differ from each other.
pub(super) fn read_sl2vl_if_needed(
    scanner: &mut Scanner,
    transport: &mut impl Transport,
    survey: &mut Survey,
) -> Result<(), TransportError> {
    let Survey { fabric, routes: Some(routes), .. } = survey else { return Ok(()) };
    let safety = Checker::new(fabric, routes).safety();
    let Some(found) = safety.credit_loops().iter().find(|it| !it.spares_hosts()) else {
        return Ok(());
    };
    let on_loop = found.ports.iter().map(|&port| fabric.port(port).node());
    let maps = read(scanner, transport, on_loop)?;
    if maps.iter().all(|map| Some(map) == maps.first()) {
        return Ok(());
    }
    read(scanner, transport, fabric.switches())?;
    let subnet = scanner.subnet();
    let tables = SlToVlTables::from_fn(fabric, |switch, input, output| {
        let item = item(subnet, fabric.node(NodeId::from_index(switch)), input, output);
        item.and_then(|it| subnet.attribute(it)).map_or([Vl::ZERO; 16], |it: SlToVlTable| it.vls())
    });
    *routes = routes.clone().with_sl_to_vl_tables(tables);
    Ok(())
}

/// The tables between the cabled ports of these switches, as far as they answer.
fn read<'a>(
    scanner: &mut Scanner,
    transport: &mut impl Transport,
    switches: impl Iterator<Item = Node<'a>>,
) -> Result<Vec<SlToVlTable>, TransportError> {
    let mut items = Vec::new();
    for switch in switches {
        let cabled = || switch.links().map(|(near, _)| near.number());
        for input in cabled().chain([PortNum::MANAGEMENT]) {
            let outputs = cabled().filter(|&output| output != input);
            items
                .extend(outputs.filter_map(|output| item(scanner.subnet(), switch, input, output)));
        }
    }
    items.iter().for_each(|&item| scanner.read(item));
    Pump::default().run_until(transport, scanner, |scanner| scanner.is_idle())?;
    Ok(items.into_iter().filter_map(|item| scanner.subnet().attribute(item)).collect())
}

fn item(subnet: &Subnet, switch: Node<'_>, input: PortNum, output: PortNum) -> Option<Item> {
    let device = subnet.port_by_guid(switch.first_port().guid())?.device;
    Some(device.port(output).item(Register::SlToVl { input }))
}
