//! Writes one module for each Markdown page, with the page as its documentation.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    let top = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    // Rustdoc reads the pages afresh in each run, so only their list must be kept up to date.
    // A new crate, and so its README, shows in the lock file.
    println!("cargo::rerun-if-changed={}", top.join("docs").display());
    println!("cargo::rerun-if-changed={}", top.join("Cargo.lock").display());

    let mut modules = String::new();
    for page in pages(&top)? {
        let name = page.strip_prefix(&top)?.with_extension("").to_string_lossy().to_lowercase();
        let name = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        writeln!(modules, "#[doc = include_str!({page:?})]\nmod {name} {{}}")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("pages.rs"), modules)?)
}

/// The Markdown files at the top, in `docs` and its folders, and at the top of each crate.
fn pages(top: &Path) -> walkdir::Result<Vec<PathBuf>> {
    let mut pages = Vec::new();
    for (folder, depth) in [("", 1), ("docs", usize::MAX), ("crates", 2)] {
        for entry in WalkDir::new(top.join(folder)).max_depth(depth).sort_by_file_name() {
            pages.push(entry?.into_path());
        }
    }
    pages.retain(|path| path.extension() == Some("md".as_ref()));
    Ok(pages)
}
