//! The recipe for a Cargo project.

use toml::{Table, Value};

use super::{Product, Project, Recipe, all_but, quoted};
use crate::task::manifest::Language;

pub fn recipe(project: &Project) -> Option<Recipe> {
    if !project.has("Cargo.toml") {
        return None;
    }
    let manifest: Table = project.read("Cargo.toml").parse().ok()?;
    let of_package = |key: &str| manifest.get("package")?.get(key)?.as_str();
    let bins = array(manifest.get("bin"));
    let names = program_names(project, of_package("name"), bins);
    let preferred = [Some(project.name), of_package("default-run")];
    let mut candidates = preferred.into_iter().flatten().chain(of_package("name"));
    let name = candidates.find(|name| names.contains(name));
    let name = name.or(names.first().copied());

    let mut script = match name {
        Some(name) => format!("cargo build --release --bin {}", quoted(name)),
        None => "cargo build --release --workspace".into(),
    };
    let bin = bins.iter().find(|bin| name_of(bin) == name);
    let features = array(bin.and_then(|bin| bin.get("required-features")));
    for feature in features.iter().filter_map(Value::as_str) {
        script += &format!(" --features {}", quoted(feature));
    }
    Some(Recipe {
        kind: "a Cargo project",
        language: Language::Rust,
        script,
        product: name.map(|name| Product {
            executable: format!("target/release/{name}"),
            name: name.into(),
            others: all_but(name, names),
            needs_trial: false,
        }),
        installation: None,
    })
}

/// The programs that the manifest lists as `bins`, and then those that cargo finds by their paths.
fn program_names<'a>(
    project: &'a Project,
    package: Option<&'a str>,
    bins: &'a [Value],
) -> Vec<&'a str> {
    let is_listed = |path: &str| {
        let mut paths = bins.iter().filter_map(|bin| bin.get("path")?.as_str());
        paths.any(|listed| listed.trim_start_matches("./") == path)
    };
    let implied_name = |path: &'a str| {
        if path == "src/main.rs" {
            return package;
        }
        let below = path.strip_prefix("src/bin/")?;
        let name = below.strip_suffix("/main.rs").or(below.strip_suffix(".rs"));
        name.filter(|name| !name.contains('/'))
    };
    let unlisted = project.paths().filter(|path| !is_listed(path));
    let listed = bins.iter().filter_map(name_of);
    listed.chain(unlisted.filter_map(implied_name)).collect()
}

/// The items of a value. A value that is missing or is no array has none.
fn array(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn name_of(bin: &Value) -> Option<&str> {
    bin.get("name")?.as_str()
}
