//! `file`: tables that were computed elsewhere.

use super::warnings::with_warnings;
use crate::{Job, RouteError, Routes};

/// Takes the tables as they are, and warns of their faults.
pub(super) fn file(job: &Job<'_>) -> Result<Routes, RouteError> {
    let refuse = |reason: String| Err(RouteError::unsuitable("file", reason));
    let (fabric, Some(saved)) = (job.fabric(), job.file_tables()) else {
        return refuse("no file of tables was given".to_owned());
    };
    let missing = saved.missing_switches(fabric);
    if let Some(&first) = missing.first() {
        let (count, first) = (missing.len(), fabric.node(first));
        return refuse(format!(
            "the file has no table for {count} of the switches, such as {first}"
        ));
    }
    let routes = saved.routes_by_guid(fabric).with_reason("tables from a file");
    if routes.vls() > job.vls_or(routes.vls()) {
        return refuse(format!("its paths need {} virtual lanes", routes.vls()));
    }
    Ok(with_warnings(job, routes))
}
