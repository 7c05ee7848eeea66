//! Holds the order of the layers in `src/`, which `docs/architecture.md` describes, and keeps
//! cycles out of both crates.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use tree_sitter::{Node, Parser};
use walkdir::WalkDir;

/// Each layer may use only those before it.
const LAYERS: [&str; 8] = [
    "base", "sandbox", "task", "original", "stages", "kinds", "schedule", "runs",
];
/// These layers are lists of modules. Each of the others is one module, with its types in `mod.rs`.
const LISTS: [&str; 4] = ["base", "original", "stages", "runs"];

type ModulePath = Vec<String>;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
const TESTGEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testgen/src");

/// Every path that a file names, with its `use` trees spelt out. Test modules are left out.
fn paths_in(file: &Path) -> Vec<ModulePath> {
    let text = fs::read_to_string(file).unwrap();
    let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_rust::LANGUAGE.into())
        .unwrap();
    let mut paths = Vec::new();
    collect(
        parser.parse(text, None).unwrap().root_node(),
        text,
        &[],
        &mut paths,
    );
    paths
}

fn collect(node: Node, text: &str, prefix: &[String], paths: &mut Vec<ModulePath>) {
    let extended = |node: Node| {
        let names = text[node.byte_range()].split("::").map(String::from);
        prefix.iter().cloned().chain(names).collect::<ModulePath>()
    };
    match node.kind() {
        "scoped_use_list" => {
            let prefix = extended(node.child_by_field_name("path").unwrap());
            collect(
                node.child_by_field_name("list").unwrap(),
                text,
                &prefix,
                paths,
            );
        }
        "scoped_identifier" | "scoped_type_identifier" => paths.push(extended(node)),
        "identifier" | "self" if !prefix.is_empty() => paths.push(extended(node)),
        _ => {
            for child in node.named_children(&mut node.walk()) {
                collect(child, text, prefix, paths);
            }
        }
    }
}

/// Where each name that `lib.rs` exports really is.
fn exports(root: &Path) -> BTreeMap<String, ModulePath> {
    let paths = paths_in(&root.join("lib.rs")).into_iter();
    paths
        .map(|path| (path.last().unwrap().clone(), path))
        .collect()
}

/// A path from the crate's root, if `path` starts with `crate` or `super`.
fn resolve(
    module: &[String],
    path: &[String],
    exports: &BTreeMap<String, ModulePath>,
) -> Option<ModulePath> {
    let ups = path.iter().take_while(|name| *name == "super").count();
    let whole = match path {
        [first, rest @ ..] if first == "crate" => rest.to_vec(),
        _ if ups > 0 => [&module[..module.len() - ups], &path[ups..]].concat(),
        _ => return None,
    };
    Some(exports.get(whole.first()?).cloned().unwrap_or(whole))
}

/// The layer of a path, with its module if the layer is a list.
fn unit(path: &[String]) -> String {
    let depth = if LISTS.contains(&path[0].as_str()) {
        2
    } else {
        1
    };
    path[..depth.min(path.len())].join("::")
}

/// Which other units each unit uses, in those `folders` of the crate at `root`.
fn uses(root: &str, folders: &[&str]) -> BTreeMap<String, BTreeSet<String>> {
    let root = Path::new(root);
    let exports = exports(root);
    let mut uses = BTreeMap::<_, BTreeSet<_>>::new();
    for file in folders.iter().flat_map(|name| rust_files(&root.join(name))) {
        let relative = file.strip_prefix(root).unwrap().with_extension("");
        let names = relative
            .iter()
            .map(|name| name.to_str().unwrap().to_owned());
        let module: ModulePath = names.filter(|name| name != "mod").collect();
        // Each program in `guest` is a crate of its own.
        if module.contains(&"guest".to_owned()) {
            continue;
        }
        for path in paths_in(&file) {
            if let Some(used) = resolve(&module, &path, &exports)
                && unit(&used) != unit(&module)
            {
                uses.entry(unit(&module)).or_default().insert(unit(&used));
            }
        }
    }
    uses
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = WalkDir::new(folder)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

fn rank(unit: &str) -> usize {
    let layer = unit.split("::").next().unwrap();
    LAYERS
        .iter()
        .position(|known| *known == layer)
        .unwrap_or_else(|| panic!("{unit} is in no layer"))
}

#[test]
fn each_layer_uses_only_those_before_it() {
    let uses = uses(SOURCE, &LAYERS);
    assert!(
        uses["runs::eval"].contains("base::error"),
        "exported names are followed"
    );
    for (user, used) in &uses {
        let later: Vec<_> = used.iter().filter(|used| rank(used) > rank(user)).collect();
        assert!(later.is_empty(), "{user} uses {later:?}");
    }
}

#[test]
fn no_module_lies_in_a_cycle() {
    assert_has_no_cycle(uses(SOURCE, &LAYERS));
    let of_testgen = uses(TESTGEN, &[""]);
    assert!(of_testgen["search"].contains("input"));
    assert_has_no_cycle(of_testgen);
}

fn assert_has_no_cycle(mut left: BTreeMap<String, BTreeSet<String>>) {
    // What uses nothing that is left cannot be in a cycle.
    loop {
        let names: BTreeSet<_> = left.keys().cloned().collect();
        left.retain(|_, used| !used.is_disjoint(&names));
        if left.len() == names.len() {
            break;
        }
    }
    assert!(
        left.is_empty(),
        "these are in a cycle, or use one: {left:#?}"
    );
}

#[test]
fn the_run_layer_names_no_kind_of_task_and_no_scheduler() {
    for file in rust_files(&Path::new(SOURCE).join("runs")) {
        let text = fs::read_to_string(&file).unwrap().to_lowercase();
        for name in ["programbench", "kinds::own", "slurm", "sbatch"] {
            assert!(!text.contains(name), "{} names {name}", file.display());
        }
    }
}
