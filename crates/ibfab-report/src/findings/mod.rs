//! What is wrong with a live or saved fabric, ranked by severity. This is `ibfab check` as a
//! library, and does the job of `ibdiagnet`. A [`Tracer`] does that of `ibtracert`.
//!
//! An [`Inspection`] needs only the graph. Each further piece of evidence, such as the linear
//! forwarding tables (LFTs) or the port counters, turns on the checks that need it. A [`Survey`]
//! gathers all the evidence that there is, from files or from a live fabric.
//!
//! ```
//! use ibfab_report::findings::{Inspection, Kind, Severity};
//! use ibfab_topo::{Generator, Shape};
//!
//! let whole = Generator::new(Shape::KAry { radix: 8 }).generate()?;
//! assert!(Inspection::new(&whole).findings().iter().all(|it| it.severity == Severity::Note));
//!
//! let cable = whole.cables().find(|cable| cable.joins_switches()).unwrap();
//! let damaged = whole.without_cables([cable.ends()[0].id()]);
//! let worst = &Inspection::new(&damaged).findings()[0];
//! assert_eq!((worst.severity, worst.kind), (Severity::Warning, Kind::MissingCable));
//! println!("{}: {}", worst.cause, worst.places[0]);
//! # Ok::<(), ibfab_topo::GenerateError>(())
//! ```
//!
//! # Adding a finding
//!
//! This is for those who work on ibfab itself. The paths are in `crates/ibfab-report/`.
//!
//! 1. Add a variant at the end of [`Kind`], in `src/findings/kind.rs`, with its word and a sentence.
//! 2. Report it from the `check` function of the file in `src/findings/checks/` that has its
//!    subject. That function gets the `Evidence`, whose fields are described in
//!    `src/findings/evidence/mod.rs`. Choose `error`, `warning` or `note`, say what the operator
//!    should do, and give the places. No finding is made if there is no place. For a new subject,
//!    add a file, and a row to `CHECKS` in `src/findings/checks/mod.rs`.
//!
//!    ```text
//!    let unnamed = evidence.fabric.switches().filter(|switch| switch.description().is_empty());
//!    let template = Kind::UnnamedSwitch.note("Name them in a node name map.");
//!    findings.extend(template.on(unnamed.map(Place::node), "switch", "without a description"));
//!    ```
//! 3. Add a test in `tests/it/findings/`, where a `Lab` is a simulated fabric in which to plant the
//!    fault. Run it with `cargo test -p ibfab-report --test it findings`.
//! 4. Add a row to the table in the manual's `docs/reference/check.md`. A test fails while a kind
//!    has no row.
//!
//! The text of `ibfab check`, its JSON, its exit status, `--hosts` and the HTML report then have
//! the finding, with no further change.

// Each module uses only those in the lines above it:
//   kind, place, finding, skipped, master_problem   the results
//   at_least_half, torus                                 ways to infer the pattern that a fabric should have
//   evidence                                        what is known about the fabric
//   trace                                           follows packets through the LFTs
//   checks                                          turn evidence into findings
//   inspection                                      collects the evidence, and runs the checks
//   survey                                          reads the evidence from files or a live fabric
mod checks;
mod evidence;
mod finding;
mod inspection;
mod kind;
mod majority;
mod master_problem;
mod place;
mod skipped;
mod survey;
pub(crate) mod torus;
mod trace;

#[doc(alias("HCA", "ibstat"))]
pub use self::evidence::OwnPort;
#[doc(alias("LFT", "ibroute", "dump_fts"))]
pub use self::evidence::live_routes;
#[cfg(feature = "page")]
pub(crate) use self::evidence::port_by_label;
pub use self::finding::{Finding, Severity};
#[doc(alias("ibdiagnet", "ibdmchk", "check"))]
pub use self::inspection::Inspection;
pub use self::kind::Kind;
#[doc(alias("sminfo", "SM"))]
pub use self::master_problem::MasterProblem;
pub use self::place::{Location, Place};
pub use self::skipped::Skipped;
#[doc(alias = "ibdiagnet")]
pub use self::survey::Survey;
#[doc(alias("ibdiagnet", "ibnetdiscover"))]
pub use self::survey::Surveyor;
pub use self::survey::{Caveat, PathSpecError, Progress, SurveyError};
#[doc(alias = "ibfindnodesusing")]
pub use self::trace::CableUsers;
#[doc(alias = "ibtracert")]
pub use self::trace::Tracer;
pub use self::trace::{Path, PathSpec};
