//! The commands that the README and the pages of `docs` show.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// The top of the checkout.
pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// One Markdown file.
#[derive(Clone, Debug)]
pub struct ManualPage {
    /// The file's name, without its folder.
    pub name: String,
    /// Its blocks of shell commands, in order.
    pub blocks: Vec<Block>,
    /// What it sets in backquotes, outside any block.
    pub spans: Vec<String>,
}

/// A block marked `sh`, or one marked `console` whose commands follow `$ `.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The commands, each on one line and without its comment.
    pub commands: Vec<String>,
    /// The lines that they are said to print: those between the commands, or those of a `text`
    /// block that follows at once.
    pub shown: Vec<String>,
}

impl ManualPage {
    /// The README and every page of `docs` and its folders.
    pub fn all() -> Vec<Self> {
        let top = Path::new(REPOSITORY);
        let files = WalkDir::new(top.join("docs")).sort_by_file_name().into_iter();
        let paths = files.map(|it| it.expect("a file of the docs").into_path());
        let pages = paths.filter(|it| it.extension() == Some("md".as_ref()));
        pages.chain([top.join("README.md")]).map(|path| Self::read(&path)).collect()
    }

    fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path).expect("a page").replace("\\\n", "");
        let name = path.file_name().expect("a file").to_string_lossy().into_owned();
        let (mut blocks, mut spans, mut follows_commands) =
            (Vec::<Block>::new(), Vec::new(), false);
        for (index, part) in text.split("```").enumerate() {
            if index % 2 == 0 {
                follows_commands &= part.trim().is_empty();
                spans.extend(part.split('`').skip(1).step_by(2).map(String::from));
                continue;
            }
            let (language, body) = part.split_once('\n').expect("a fence ends its line");
            let lines = body.lines().map(str::trim).filter(|line| !line.is_empty());
            let (prompted, rest): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("$ "));
            let shown = rest.iter().copied().map(String::from).collect();
            match (language, blocks.last_mut()) {
                ("sh", _) => blocks.push(Block { commands: commands(&rest), shown: Vec::new() }),
                ("console", _) => blocks.push(Block { commands: commands(&prompted), shown }),
                _ if !prompted.is_empty() || ["bash", "shell", ""].contains(&language) => {
                    panic!("{name}: mark a block of commands as sh or console:\n{body}")
                }
                ("text", Some(block)) if follows_commands => block.shown = shown,
                _ => {}
            }
            follows_commands = language == "sh";
        }
        Self { name, blocks, spans }
    }
}

fn commands(lines: &[&str]) -> Vec<String> {
    let bare = lines.iter().filter_map(|line| line.trim_start_matches("$ ").split(" # ").next());
    bare.filter(|line| !line.starts_with('#')).map(|line| line.trim().to_owned()).collect()
}
