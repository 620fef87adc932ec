//! What the commands that take the name of a live port share.

use ibfab::scan::Subnet;
use ibfab::scan::query::NameError;

use crate::exit::Failure;
use crate::output;

/// How the commands that take one port say so in their help.
pub(crate) const HELP: &str = "A LID, GUID, GID, host name, node description or directed route (DR). \
    Add [N] for port N of that node";

/// Turns a failed look-up into a failure. A name that fits no port is bad input, and the problems
/// of discovery are printed too, since the port may lie behind a node that did not answer.
pub(crate) fn explain(subnet: &Subnet, error: NameError) -> Failure {
    if matches!(error, NameError::NoRoute(_) | NameError::NoLid(_)) {
        return error.into();
    }
    subnet.problems().for_each(output::warn);
    Failure::bad_input(error)
}
