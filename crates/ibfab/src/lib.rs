//! InfiniBand libraries: codecs, transport, topology, routing and a subnet manager (SM).
//!
//! This crate re-exports the others, each as a module. Whatever the `ibfab` command can do, a
//! program can do through them. The guides in the repository's `docs/library` go step by step.
//!
//! ```
//! use ibfab::mad::Client;
//! use ibfab::sim::SharedSimulator;
//! use ibfab::topo::{Generator, Shape};
//! use ibfab::wire::smp::{DirectedRoute, PortInfo, PortState};
//!
//! // On a real fabric, the port comes from `ibfab::umad::Umad::open`.
//! let fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
//! let mut port = SharedSimulator::power_on(&fabric).default_port()?;
//!
//! let report = ibfab::sm::sweep_once(&mut port, ibfab::sm::Config::default())?;
//! assert!(report.is_up());
//!
//! let info: PortInfo = Client::new(port).get(DirectedRoute::LOCAL, 1)?;
//! assert_eq!(info.state(), PortState::Active);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Where to start
//!
//! | To | Use | Start with |
//! |---|---|---|
//! | **Talk to a fabric** | | |
//! | Open a port of a local HCA | [`umad`] | [`Umad`](umad::Umad), [`Sysfs`](umad::Sysfs) |
//! | Get or Set an attribute of an SMA or a PMA | [`mad`] | [`Client`](mad::Client), [`Agent`](mad::Agent) |
//! | Query the SA, or subscribe to traps | [`client`] | [`Client`](client::Client), or `Handle` on tokio |
//! | Discover by directed route, or read counters | [`scan`] | [`discover`](scan::discover()), [`counters`](scan::counters) |
//! | Encode or decode packets, MADs and attributes | [`wire`] | [`smp`](wire::smp), [`sa`](wire::sa), [`perf`](wire::perf), [`packet`](wire::packet) |
//! | Read or write captures | [`capture`] | [`Reader`](capture::Reader), [`Recorder`](capture::Recorder) |
//! | **Study a fabric** | | |
//! | Read, generate or compare topologies | [`topo`] | [`Fabric`](topo::Fabric), [`Generator`](topo::Generator) |
//! | Compute LFTs and MFTs, or find credit loops | [`route`] | [`Router`](route::Router), [`check`](route::check) |
//! | Compare routing engines | [`bench`](mod@bench) | |
//! | Model credits, VLArb and traffic | [`flow`] | |
//! | Judge links by their error counters | [`health`] | [`PerformanceManager`](health::PerformanceManager) |
//! | Check a fabric, draw it, or export metrics | [`report`] | [`findings`](report::findings) |
//! | Read the text files that people save, as ibfab does | [`text`] | [`read_file`](text::read_file), [`decode`](text::decode()) |
//! | **Manage a fabric** | | |
//! | Run an SM | [`sm`] | [`sweep_once`](sm::sweep_once), [`Runner`](sm::Runner) |
//! | Describe partitions (P_Keys) and QoS (SL2VL, VLArb) | [`policy`] | |
//! | Answer SA queries | [`sa`] | [`Administrator`](sa::Administrator) |
//! | Keep an SM's events in SQLite | `history` | |
//! | **Test without hardware** | | |
//! | Simulate switches and HCAs | [`sim`] | [`SharedSimulator`](sim::SharedSimulator) |
//! | Simulate a fabric with running SMs | [`testbed`] | [`Testbed`](testbed::Testbed) |
//!
//! Two types join the modules. A [`Transport`](mad::Transport) is a port that carries MADs, real or
//! simulated, and everything that talks to a fabric takes one. A [`Fabric`](topo::Fabric) is the
//! graph of nodes and links, whether it came from a file, a generator, a discovery or the SA.
//!
//! The search box knows the specification's names and abbreviations, such as LFT, SL2VL, P_Key and
//! MCMemberRecord.
//!
//! # Features
//!
//! Each module is behind the feature of its name. All of them are on by default except `history`,
//! which compiles SQLite.
//!
//! | Feature | Default | What it adds |
//! |---|---|---|
//! | `counters`, `findings`, `metrics`, `page`, `plot`, `slurm` | on | that part of [`report`] |
//! | `tokio` | off | the async client, and async ports on Linux and on the testbed |
//! | `serde` | off | serialization of addresses, fabrics and results |

// The page above links to every default module. These features bring all the others with them.
#![cfg_attr(
    not(all(
        feature = "bench",
        feature = "capture",
        feature = "findings",
        feature = "flow",
        feature = "testbed",
        feature = "umad"
    )),
    allow(rustdoc::broken_intra_doc_links)
)]

#[cfg(feature = "bench")]
pub use ibfab_bench as bench;
#[cfg(feature = "capture")]
pub use ibfab_capture as capture;
#[cfg(feature = "client")]
pub use ibfab_client as client;
#[cfg(feature = "flow")]
pub use ibfab_flow as flow;
#[cfg(feature = "health")]
pub use ibfab_health as health;
#[cfg(feature = "history")]
pub use ibfab_history as history;
#[cfg(feature = "mad")]
pub use ibfab_mad as mad;
#[cfg(feature = "policy")]
pub use ibfab_policy as policy;
#[cfg(feature = "report")]
pub use ibfab_report as report;
#[cfg(feature = "route")]
pub use ibfab_route as route;
#[cfg(feature = "sa")]
pub use ibfab_sa as sa;
#[cfg(feature = "scan")]
pub use ibfab_scan as scan;
#[cfg(feature = "sim")]
pub use ibfab_sim as sim;
#[cfg(feature = "sm")]
pub use ibfab_sm as sm;
#[cfg(feature = "testbed")]
pub use ibfab_testbed as testbed;
#[cfg(feature = "text")]
pub use ibfab_text as text;
#[cfg(feature = "topo")]
pub use ibfab_topo as topo;
#[cfg(feature = "umad")]
pub use ibfab_umad as umad;
#[cfg(feature = "wire")]
pub use ibfab_wire as wire;
