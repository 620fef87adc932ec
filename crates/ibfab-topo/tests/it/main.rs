//! Tests of the crate through its public API.

mod cluster;
mod design;
mod diff;
mod edit;
mod encodings;
mod find;
mod generate;
mod graph;
mod graphs;
mod ibdiagnet;
mod lids;
mod partial;
mod plans;
mod records;
mod rows;
#[cfg(feature = "serde")]
mod stored;
mod work_order;

const _: () = {
    use ibfab_topo::*;

    const fn is_shareable<T: Send + Sync>() {}
    const fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
    is_shareable::<(Fabric, FabricBuilder, Node<'_>, Port<'_>, Cable<'_>, Change<'_>)>();
    is_shareable::<(Parsed, LidCache, LidReport, NodeNames, Generator, Plan)>();
    is_error::<BuildError>();
    is_error::<DesignError>();
    is_error::<FindError>();
    is_error::<GenerateError>();
    is_error::<OutOfLids>();
    is_error::<ReadError>();
};
