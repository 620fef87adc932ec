//! Every Rust block of the Markdown files is a doctest of this crate.
//!
//! `cargo test -p ibfab-manual` compiles each block, with `ibfab`, `anyhow` and `tokio`, and runs it
//! unless it is marked `rust,no_run`. A block of `#[test]` functions is marked `rust,test_harness`.
//! The build script finds the pages, so a new page needs no entry here.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
