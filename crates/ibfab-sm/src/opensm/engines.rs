//! Turns `routing_engine` and its files into a router.

use std::sync::Arc;

use ibfab_route::Router;
use ibfab_route::format::SavedTables;
use ibfab_wire::Escaped;

use super::Verdict;
use super::finding::Remark;
use super::given::GivenValues;
use super::keys::ADAPTIVE_ROUTING;
use super::settings::RoutingInputs;
use super::value::Value;
use crate::RoutingConfig;

const KEY: &str = "routing_engine";

/// The vendor's engines that route adaptively, besides those whose names begin with `ar_`.
const ADAPTIVE_ENGINES: [&str; 3] = ["dfp", "dfp2", "kdor-hc"];

/// The VLs that an engine gets when OpenSM would give it all that the links have.
const ALL_VLS: u8 = 8;

impl RoutingInputs {
    fn uses(&self, engine: &str) -> bool {
        self.engines.iter().any(|name| name == engine)
    }

    fn vl_count(&self) -> u8 {
        let for_nue = self.nue_vls.map_or(1, |vls| if vls == 0 { ALL_VLS } else { vls });
        let wanted =
            |name: &String| if name == "nue" { for_nue } else { Router::default_vls(name) };
        self.vls.or(self.engines.iter().map(wanted).max()).unwrap_or(1)
    }
}

pub(super) fn resolve(
    inputs: &mut RoutingInputs,
    entries: &GivenValues,
    config: &mut RoutingConfig,
    remarks: &mut Vec<Remark>,
) {
    read_tables(inputs, entries, remarks);
    let (mut router, mut lacking) = (Router::new(), Vec::new());
    for name in &mut inputs.engines {
        if let Some(add) = entries.engines.get(name) {
            router = add(router);
            continue;
        }
        if Router::new().with_engines(name).is_err() {
            lacking.push(std::mem::replace(name, "auto".to_owned()));
        }
        router = router.with_engines(name).expect("it is built in");
    }
    if let Some(tables) = &inputs.tables {
        router = router.with_file_tables(SavedTables::clone(tables));
    }
    remarks.extend(remark_on(&lacking));

    let vls = inputs.vl_count();
    if vls > 1 && (inputs.uses("dfsssp") || inputs.uses("nue")) {
        let note = "on several VLs, dfsssp and nue may give the two directions of a path different \
                    SLs, and a connection uses one both ways; auto has no such risk of a credit loop";
        remarks.push(Remark::surprise(KEY, note));
    }
    // What matters is the number that results, however it was asked for.
    (inputs.vls, inputs.nue_vls) = (Some(vls), None);
    config.adopts_tables &= inputs.tables.is_none();
    config.router = router
        .with_vls(vls)
        .with_roots(inputs.roots.clone())
        .with_compute_nodes(inputs.compute_nodes.clone())
        .with_host_order(inputs.order.clone());
}

fn read_tables(inputs: &mut RoutingInputs, entries: &GivenValues, remarks: &mut Vec<Remark>) {
    let path = entries.value("lfts_file").and_then(Value::text);
    match path.filter(|_| inputs.uses("file")).map(SavedTables::read) {
        Some(Ok(tables)) => inputs.tables = Some(Arc::new(tables)),
        Some(Err(error)) => {
            remarks.push(Remark::new("lfts_file", Verdict::Invalid, error.to_string()))
        }
        None if inputs.uses("file") => {
            remarks.push(Remark::surprise(
                KEY,
                "the file engine has no lfts_file, and is passed over",
            ));
        }
        None => {
            let note = "it has no effect without the file engine, as in OpenSM";
            remarks.push(Remark::new("lfts_file", Verdict::Harmless, note));
        }
    }
}

fn remark_on(lacking: &[String]) -> Option<Remark> {
    let is_adaptive =
        |name: &String| name.starts_with("ar_") || ADAPTIVE_ENGINES.contains(&&**name);
    let names = lacking.join(", ");
    let replaced = format!("we have no engine {}, so auto takes its place", Escaped(&names));
    match lacking {
        [] => None,
        _ if lacking.iter().any(is_adaptive) => {
            Some(Remark::new(KEY, Verdict::Blocking, format!("{replaced}; {ADAPTIVE_ROUTING}")))
        }
        _ => {
            let ours = Router::engine_names().join(", ");
            Some(Remark::new(KEY, Verdict::Unsupported, format!("{replaced}; we have {ours}")))
        }
    }
}
