//! Python projects, tested by pytest. The project itself is never installed: its code is on the search path.

use std::{collections::BTreeSet, fs, path::Path, process::Command, sync::LazyLock};

use clonejudge_testgen::text::shell_path;
use regex::Regex;
use toml::Value;

use super::{Fetch, Project, Recipe};
use crate::{
    Result,
    base::error::IoContext,
    original::build::fetch::run,
    stages::{
        harvest::split::Split,
        patch::{Results, roles},
    },
};

const PYTEST: &str = "python3 -m pytest -p no:cacheprovider --continue-on-collection-errors";
/// The names of the extras and groups that hold what tests need.
const GROUPS: [&str; 3] = ["test", "tests", "testing"];
const MANIFESTS: [&str; 13] = [
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "requirements.txt",
    "requirements-test.txt",
    "requirements_test.txt",
    "test-requirements.txt",
    "requirements-dev.txt",
    "dev-requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
    "test/requirements.txt",
];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// A requirement that names a package of the index. A path or a URL could be built, which runs its code.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?<name>[A-Za-z0-9][\w.-]*) *(\[[\w ,.-]*\])? *([(<>=!~][\w<>=!~.,* +()]*)?(;[^@/\\]*)?$",
    )
});
/// A list of requirements in `setup.py`, or the indented lines of one in `setup.cfg`.
static LIST: LazyLock<Regex> = LazyLock::new(|| {
    let key = r#"\b(install_requires|tests_require|tests?|testing)["']? *[=:]"#;
    pattern(&format!(
        r#"{key} *(\[(?<code>("[^"]*"|'[^']*'|[^\]"'])*)\]|(?<lines>(\n[ \t]+.*)+))"#
    ))
});
static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|'[^']*'"#));

pub const PROJECT: Project = Project {
    languages: &["python"],
    marker: None,
    tool: "python3",
    version: "python3 -c 'import platform; print(platform.python_version())'",
    manifests: &MANIFESTS,
    fetch,
    recipe,
};

fn recipe(split: &Split) -> Recipe {
    let tests = split.tests.iter();
    let files =
        tests.filter(|path| roles::is_named_as_a_test(path) && roles::extension(path) == "py");
    let files: Vec<_> = files.map(|path| shell_path(path)).collect();
    Recipe {
        quick: (!files.is_empty()).then(|| format!("{PYTEST} --tb=no {}", files.join(" "))),
        env: &[(
            "PYTHONPATH",
            "/workspace/src:/workspace/lib:/workspace:/dependencies/python",
        )],
        ..Recipe::new(PYTEST, Results::Junit)
    }
}

fn fetch(fetch: &Fetch) -> Result<()> {
    let pyproject = read(&fetch.trees[1], "pyproject.toml").parse::<toml::Table>();
    let pyproject = Value::Table(pyproject.unwrap_or_default());
    let field = |name| at(&pyproject, &["project", name]).and_then(Value::as_str);
    let own_name = canonical(field("name").unwrap_or_default());

    // Where the fix changes what is asked of a package, the fix decides.
    let mut wanted = requirements(&fetch.trees[0]);
    let names: BTreeSet<_> = wanted.iter().filter_map(|one| name_in(one)).collect();
    let earlier = requirements(&fetch.trees[1]).into_iter();
    wanted.extend(earlier.filter(|one| name_in(one).is_some_and(|name| !names.contains(&name))));
    wanted.retain(|one| name_in(one).is_some_and(|name| name != own_name));
    wanted.insert("pytest".into());

    let target = fetch.target.join("python");
    let install = |requirements: &[&String]| {
        let mut pip = Command::new("python3");
        pip.current_dir(&fetch.work);
        pip.args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-input",
            "--only-binary=:all:",
        ]);
        pip.args(["--python-version", fetch.version, "--target"])
            .arg(&target);
        run(
            pip.args(requirements),
            "python3-pip",
            "fetch the packages",
            &[],
        )
    };
    if install(&Vec::from_iter(&wanted)).is_err() {
        // One package with no wheel should not cost the tests all the others.
        install(&[&"pytest".into()])?;
        for requirement in &wanted {
            let _ = install(&[requirement]);
        }
    }
    if REQUIREMENT.is_match(&own_name) {
        stand_in_for(&own_name, field("version").unwrap_or("0.0.0"), &target)?;
    }
    Ok(())
}

/// Code may ask for its own version. A published release that came as a dependency may hold the fix, and is removed.
fn stand_in_for(name: &str, version: &str, target: &Path) -> Result<()> {
    for entry in target.read_dir().infra_err(target)?.flatten() {
        let found = entry.file_name().to_string_lossy().to_lowercase();
        if found.split(['-', '.']).next() == Some(name) {
            let path = entry.path();
            let removed = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
            removed.infra_err(&path)?;
        }
    }
    let folder = target.join(format!("{name}-0.dist-info"));
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n");
    fs::create_dir(&folder).infra_err(&folder)?;
    fs::write(folder.join("METADATA"), metadata).infra_err(&folder)
}

fn read(tree: &Path, name: &str) -> String {
    let path = tree.join(name);
    let is_inside = path.canonicalize().is_ok_and(|real| real.starts_with(tree));
    let content = is_inside.then(|| fs::read(path).unwrap_or_default());
    String::from_utf8_lossy(&content.unwrap_or_default()).into()
}

fn at<'a>(value: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().try_fold(value, |value, key| value.get(key))
}

fn canonical(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}

fn name_in(requirement: &str) -> Option<String> {
    let name = REQUIREMENT.captures(requirement)?.name("name")?.as_str();
    let is_a_file = [".whl", ".zip", ".gz"]
        .iter()
        .any(|ending| name.ends_with(ending));
    (!is_a_file).then(|| canonical(name))
}

/// What a project says that it and its tests need.
fn requirements(tree: &Path) -> BTreeSet<String> {
    let mut found = in_pyproject(&read(tree, "pyproject.toml"));
    for name in MANIFESTS {
        let text = read(tree, name).replace('\r', "");
        if name.starts_with("setup.") {
            found.extend(in_setup(&text));
        } else if name.ends_with(".txt") {
            found.extend(text.lines().map(String::from));
        }
    }
    let bare = found
        .iter()
        .filter_map(|line| line.split(['#', '\\']).next());
    bare.map(|line| line.trim().into()).collect()
}

fn in_pyproject(text: &str) -> Vec<String> {
    let pyproject = Value::Table(text.parse().unwrap_or_default());
    let in_groups = |names: &[&str]| {
        let mut lists = Vec::new();
        for name in names {
            lists.extend(at(&pyproject, &["project", "optional-dependencies", name]));
            lists.extend(at(&pyproject, &["dependency-groups", name]));
            lists.extend(at(
                &pyproject,
                &["tool", "poetry", "group", name, "dependencies"],
            ));
        }
        lists
    };
    let mut lists = in_groups(&GROUPS);
    if lists.is_empty() {
        lists = in_groups(&["dev"]);
    }
    lists.extend(at(&pyproject, &["project", "dependencies"]));
    lists.extend(at(&pyproject, &["tool", "poetry", "dependencies"]));

    let mut found = Vec::new();
    for list in lists {
        let strings = list
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        found.extend(strings.map(String::from));
        // Poetry has its own way to write versions, so only its names are taken.
        let names = list.as_table().into_iter().flat_map(|table| table.keys());
        found.extend(names.filter(|name| *name != "python").cloned());
    }
    found
}

fn in_setup(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for list in LIST.captures_iter(text) {
        if let Some(code) = list.name("code") {
            let strings = STRING
                .find_iter(code.as_str())
                .map(|string| string.as_str());
            found.extend(strings.map(|string| string[1..string.len() - 1].into()));
        } else {
            let lines = list["lines"].lines();
            found.extend(lines.map(|line| line.trim().into()));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_packages_of_the_index_are_asked_for() {
        for line in ["A.b", "a[x,y]>=1.2,<2", "a (>=1) ; python_version < '3.9'"] {
            assert!(name_in(line).is_some(), "{line}");
        }
        for line in [
            "-e .",
            ".",
            "a @ https://host/a.zip",
            "a/b",
            "--index-url=x",
            "a.tar.gz",
            "",
        ] {
            assert_eq!(name_in(line), None, "{line}");
        }
    }

    #[test]
    fn requirements_are_read_where_projects_keep_them() {
        let pyproject = "[project]\ndependencies = ['a']\n[dependency-groups]\ntests = ['b', { include-group = 'x' }]\ndev = ['c']";
        assert_eq!(in_pyproject(pyproject), ["b", "a"]);
        let code =
            "setup(install_requires=['a[x]', \"b\"], extras_require={'test': ['c'], 'doc': ['d']})";
        assert_eq!(in_setup(code), ["a[x]", "b", "c"]);
        assert_eq!(
            in_setup("install_requires =\n  a>1\n  b\nother = 1"),
            ["", "a>1", "b"]
        );
    }
}
