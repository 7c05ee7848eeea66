//! Folders for programs that walk them: nested, with ignore files, and perhaps under version control.

mod repository;

use std::collections::BTreeMap;

pub use repository::{add_repository, is_in_repository};

use super::values::Source;
use crate::{Bytes, FilePath, Input, Node, Step};

/// The folder that a tree is put in, unless that is the working folder itself.
pub const TOP: &str = "dir";
/// The folders that hold one file each, for a program whose outcome depends on the order of a listing.
pub const PAIR: [&str; 2] = [TOP, "other"];
/// Where a case's working folder is.
const WORKING_FOLDER: &str = "/case";
const FOLDERS: [&str; 8] = [
    "",
    "",
    "src/",
    "src/",
    "src/deep/er/",
    "docs/",
    "build/",
    ".hidden/",
];
const NAMES: [&str; 14] = [
    "a.txt",
    "B.md",
    "b10",
    "b2",
    ".dotfile",
    "two words",
    "é.rs",
    "run.sh",
    "main.c",
    "lib.py",
    "app.js",
    "out.log",
    "data.json",
    "README",
];
/// Each form of pattern that ignore files have.
const PATTERNS: [&str; 14] = [
    "*.log",
    "build/",
    "/a.txt",
    "!out.log",
    "src/deep",
    "**/er",
    "b?",
    "[Bb]*",
    "# comment",
    "docs/*",
    "*",
    "!*.c",
    "src/**/*.py",
    "two\\ words",
];

/// Adds a few files, links and folders to the tree whose paths start with `top`.
pub fn grow(source: &mut Source, input: &mut Input, top: &str, count: usize) -> Option<()> {
    for _ in 0..count {
        let folder = source.rng.choice(FOLDERS)?;
        let mut name = source.rng.choice(NAMES)?.to_owned();
        let node = match source.rng.u32(..16) {
            0 => Node::Dir,
            1 => Node::Link(source.rng.choice(NAMES)?.into()),
            2 => Node::Link(source.rng.choice(["src", ".", "docs"])?.into()),
            3 => Node::file(""),
            10 if !input.files.is_empty() => link(source, &input.files, &format!("{top}{folder}"))?,
            4..=6 if !input.files.is_empty() => twin(source, &input.files),
            7..=9 => {
                let sample = source.document();
                name = sample.name;
                Node::file(sample.content)
            }
            _ => Node::File {
                content: source.document().content,
                executable: name.ends_with(".sh"),
            },
        };
        add(input, format!("{top}{folder}{name}"), node);
    }
    Some(())
}

fn pick<'a>(
    source: &mut Source,
    files: &'a BTreeMap<FilePath, Node>,
) -> Option<(&'a FilePath, &'a Node)> {
    let own = Vec::from_iter(files.iter().filter(|(path, _)| !is_in_repository(path)));
    source.rng.choice(own)
}

/// A folder that one of the input's files is in or below, with its last slash. The working folder is empty.
pub fn any_folder(source: &mut Source, input: &Input) -> String {
    let picked = pick(source, &input.files).filter(|(path, _)| !path.in_home());
    let path = picked.and_then(|(path, _)| path.relative().as_str());
    let path = path.unwrap_or_default();
    let ends = path.match_indices('/').map(|(at, _)| at + 1);
    let end = source.rng.choice(Vec::from_iter(ends));
    let end = end.filter(|_| !source.one_in(4));
    path[..end.unwrap_or(0)].into()
}

/// Adds a link to one of the input's files, to one of its folders, or to nothing.
pub fn add_link(source: &mut Source, input: &mut Input) -> Option<()> {
    let folder = any_folder(source, input);
    let node = match source.rng.u32(..4) {
        0 => Node::Link("nowhere".into()),
        1 => link(source, &input.files, &folder)?,
        _ => Node::Link(format!("{WORKING_FOLDER}/{}", any_folder(source, input)).into()),
    };
    add(input, format!("{folder}link"), node);
    Some(())
}

/// A copy of one of the files, for a program that compares them.
fn twin(source: &mut Source, files: &BTreeMap<FilePath, Node>) -> Node {
    let content = pick(source, files).and_then(|(_, node)| node.content());
    Node::file(content.cloned().unwrap_or_default())
}

/// Replaces the input's tree by the folders of [`PAIR`], whose files are mostly copies of one of its own.
///
/// A folder with one file has no order, and a program takes its operands in the order given.
pub fn reduce_to_a_pair(source: &mut Source, input: &mut Input) -> Option<()> {
    let first = twin(source, &input.files);
    let second = if source.one_in(4) {
        twin(source, &input.files)
    } else {
        first.clone()
    };
    let args = Vec::from_iter(input.steps.iter().flat_map(|step| &step.args));
    input.files.retain(|path, node| {
        let is_named = args.iter().any(|arg| arg.ends_with(path.relative()));
        path.in_home() || (is_named && node.content().is_some())
    });
    for (folder, node) in PAIR.into_iter().zip([first, second]) {
        let name = source.rng.choice(NAMES)?;
        add(input, format!("{folder}/{name}"), node);
    }
    Some(())
}

/// A link in `folder` to one of the files. Its target is absolute or goes up and down again, and may be untidy.
fn link(source: &mut Source, files: &BTreeMap<FilePath, Node>, folder: &str) -> Option<Node> {
    let (path, _) = pick(source, files)?;
    let start = if source.rng.bool() {
        format!("{WORKING_FOLDER}/")
    } else {
        "../".repeat(folder.matches('/').count())
    };
    let untidy = source.rng.choice(["", "", "./", ".//"])?;
    let target = [start.as_bytes(), untidy.as_bytes(), path.relative()].concat();
    Some(Node::Link(target.into()))
}

/// Adds a few patterns to an ignore file of the tree whose paths start with `top`.
pub fn ignore_some(source: &mut Source, input: &mut Input, top: &str) -> Option<()> {
    let name = source.rng.choice(&source.interface.subjects.ignore_files)?;
    let folder = source.rng.choice(["", "", "", "src/"])?;
    let path = format!("{top}{folder}{name}");
    let old = input.files.get(&FilePath::new(false, path.clone()).ok()?);
    let mut patterns = old
        .and_then(Node::content)
        .map_or(Vec::new(), |old| old.to_vec());
    for _ in 0..source.rng.usize(1..=3) {
        patterns.extend([source.rng.choice(PATTERNS)?, "\n"].concat().bytes());
    }
    add(input, path, Node::file(patterns));
    Some(())
}

/// Puts a node in the working folder, unless that would make a file of a folder, or a folder of a file.
pub fn add(input: &mut Input, path: String, node: Node) {
    let is_inside = |inner: &[u8], outer: &[u8]| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.starts_with(b"/"))
    };
    let is_in_the_way = |(other, node): (&FilePath, &Node)| {
        let other = other.relative();
        is_inside(other, path.as_bytes())
            || (is_inside(path.as_bytes(), other) && *node != Node::Dir)
    };
    if !input.files.iter().any(is_in_the_way)
        && let Ok(path) = FilePath::new(false, path)
    {
        input.files.insert(path, node);
    }
}

/// For a program whose docs speak of folders or repositories: inputs that give `command` one in each usual way.
pub fn seeds(source: &mut Source, command: &[Bytes]) -> Vec<Input> {
    let subjects = &source.interface.subjects;
    let mut seeds = Vec::new();
    if !subjects.folders && !subjects.repositories {
        return seeds;
    }
    // A program that searches takes what to look for first.
    let operands: [&[&str]; 5] = [&[], &["."], &[TOP], &["e"], &["e", TOP]];
    for operands in operands {
        let args = command
            .iter()
            .cloned()
            .chain(operands.iter().map(|word| Bytes::from(*word)));
        let mut input = Input::from(Step::new(args));
        let is_named = operands.contains(&TOP);
        let top = if is_named {
            format!("{TOP}/")
        } else {
            String::new()
        };
        grow(source, &mut input, &top, 10);
        ignore_some(source, &mut input, &top);
        if subjects.repositories && !is_named {
            let mut versioned = input.clone();
            add_repository(source, &mut versioned);
            seeds.push(versioned);
        }
        seeds.push(input);
    }
    seeds
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harvest::Interface;

    #[test]
    fn a_link_leads_to_its_file_from_the_root_or_from_its_own_folder() {
        let interface = Interface::default();
        let source = &mut Source::new(&interface, 0);
        let files = [(FilePath::parse("dir/a").unwrap(), Node::file(""))].into();
        let links = Vec::from_iter((0..64).filter_map(|_| link(source, &files, "dir/src/")));
        for target in ["/case/dir/a", "../../dir/a", "../.././/dir/a"] {
            assert!(links.contains(&Node::Link(target.into())), "{target}");
        }
    }
}
