//! The ways to build a project, each known by its files.

use std::path::Path;

use clonejudge_testgen::text::shell_word;
use toml::{Table, Value};

use crate::{
    base::store,
    original::language::{self, LooseFiles, language_of},
    task::manifest::Language,
};

/// A larger file is passed over, as a generated one.
const MAX_FILE: u64 = 64 << 20;

pub struct Project<'a> {
    pub root: &'a Path,
    /// Each file's path from `root`, and its size.
    pub files: &'a [(String, u64)],
    pub name: &'a str,
    pub is_debian: bool,
}

pub struct Recipe {
    /// What the source is taken for, such as `a Cargo project`.
    pub kind: &'static str,
    pub language: Language,
    pub script: String,
    /// The file that the script makes, unless only a trial build can tell.
    pub executable: Option<String>,
    pub installation: Option<Installation>,
}

/// How to build and install a project so that it looks for its data files under /assets.
pub struct Installation {
    /// The script that builds for the prefix /assets.
    pub build: String,
    /// The script that then installs below `$DESTDIR`.
    pub install: String,
}

/// The recipes that apply to a project, the likeliest first.
pub fn all(project: &Project) -> Vec<Recipe> {
    let known: [fn(&Project) -> Option<Recipe>; 6] = [cargo, go, autoconf, make, cmake, meson];
    let recipes: Vec<_> = known.iter().filter_map(|recipe| recipe(project)).collect();
    if recipes.is_empty() {
        return Vec::from_iter(loose(project));
    }
    recipes
}

impl Project<'_> {
    fn has(&self, path: &str) -> bool {
        self.paths().any(|file| file == path)
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|(path, _)| path.as_str())
    }

    /// A file's text, which is empty if the file cannot be read.
    fn read(&self, path: &str) -> String {
        let bytes = store::read_limited(&self.root.join(path), MAX_FILE).unwrap_or_default();
        // A source file need not be UTF-8.
        encoding_rs::UTF_8.decode(&bytes).0.into_owned()
    }

    /// The known language of which the project has the most bytes.
    fn language(&self) -> Language {
        let mut main = Language::Other;
        let mut most_bytes = 0;
        for &language in language::ALL {
            let files = self
                .files
                .iter()
                .filter(|(path, _)| language_of(path) == language);
            let bytes: u64 = files.map(|(_, size)| size).sum();
            if language != Language::Other && bytes > most_bytes {
                main = language;
                most_bytes = bytes;
            }
        }
        main
    }

    /// The recipe for a build system that can install. `script` is given text to add to the command that takes the
    /// prefix: either nothing, or a space and `prefix_option`.
    fn installable(
        &self,
        kind: &'static str,
        prefix_option: &str,
        script: impl Fn(&str) -> String,
        install: &str,
    ) -> Recipe {
        let installation = Installation {
            build: script(&format!(" {prefix_option}")),
            install: install.into(),
        };
        Recipe {
            kind,
            language: self.language(),
            script: script(""),
            executable: None,
            installation: Some(installation),
        }
    }
}

/// Quotes a word for a shell.
fn quoted(word: &str) -> String {
    shell_word(word.as_bytes())
}

fn cargo(project: &Project) -> Option<Recipe> {
    if !project.has("Cargo.toml") {
        return None;
    }
    let manifest: Table = project.read("Cargo.toml").parse().ok()?;
    let of_package = |key: &str| manifest.get("package")?.get(key)?.as_str();
    let default_name = of_package("default-run").or(of_package("name"));
    let bins = array(manifest.get("bin"));
    let default_bin = bins.iter().find(|bin| name_of(bin) == default_name);
    let bin = default_bin.or(bins.first());
    let implicit_name = default_name.filter(|_| project.has("src/main.rs"));
    let name = bin.and_then(name_of).or(implicit_name);

    let mut script = match name {
        Some(name) => format!("cargo build --release --bin {}", quoted(name)),
        None => "cargo build --release --workspace".into(),
    };
    let features = array(bin.and_then(|bin| bin.get("required-features")));
    for feature in features.iter().filter_map(Value::as_str) {
        script += &format!(" --features {}", quoted(feature));
    }
    Some(Recipe {
        kind: "a Cargo project",
        language: Language::Rust,
        script,
        executable: name.map(|name| format!("target/release/{name}")),
        installation: None,
    })
}

/// The items of a value. A value that is missing or is no array has none.
fn array(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn name_of(bin: &Value) -> Option<&str> {
    bin.get("name")?.as_str()
}

fn go(project: &Project) -> Option<Recipe> {
    let folder = go_main_package(project)?;
    let go_mod = project.read("go.mod");
    let module = go_mod.lines().find_map(|line| line.strip_prefix("module "));
    if module.is_none() && project.language() != Language::Go {
        return None;
    }
    // `go build -o` would put the program inside a folder of that name.
    let namesake_folder = format!("{}/", project.name);
    let is_taken = project
        .paths()
        .any(|path| path.starts_with(&namesake_folder));
    let executable = if is_taken {
        format!("out/{}", project.name)
    } else {
        project.name.into()
    };
    let package = quoted(&format!("./{folder}"));
    let output = quoted(&executable);
    let control = project.read("debian/control");
    let script = match debian_import_path(&control).or(module).map(str::trim) {
        Some(import_path) if project.is_debian => {
            let home = quoted(&format!("/tmp/go/src/{import_path}"));
            format!(
                "# Debian's Go libraries are laid out for GOPATH.\n\
                 export GO111MODULE=off GOPATH=/tmp/go:/usr/share/gocode\n\
                 home={home}\n\
                 mkdir -p \"$home\" && cp -R . \"$home\" && cd \"$home\"\n\
                 go build -o /src/{output} {package}"
            )
        }
        Some(_) => format!("go build -o {output} {package}"),
        None => format!("GO111MODULE=off go build -o {output} {package}"),
    };
    Some(Recipe {
        kind: "a Go project",
        language: Language::Go,
        script,
        executable: Some(executable),
        installation: None,
    })
}

/// The folder of the program's `main`. The top folder and one with the project's name go first, and then the shortest.
fn go_main_package<'a>(project: &'a Project) -> Option<&'a str> {
    let is_likely = |folder: &str| folder.is_empty() || folder.ends_with(project.name);
    project
        .paths()
        .filter(|path| has_go_main(project, path))
        .map(|path| path.rsplit_once('/').map_or("", |(folder, _)| folder))
        .min_by_key(|folder| (!is_likely(folder), folder.len()))
}

fn has_go_main(project: &Project, path: &str) -> bool {
    let is_side_folder = |part| ["vendor", "testdata", "examples"].contains(&part);
    if !path.ends_with(".go") || path.ends_with("_test.go") || path.split('/').any(is_side_folder) {
        return false;
    }
    let text = project.read(path);
    text.contains("\nfunc main()") && !text.contains("//go:build ignore")
}

/// The first import path that a `debian/control` file gives.
fn debian_import_path(control: &str) -> Option<&str> {
    let paths = control
        .lines()
        .find_map(|line| line.strip_prefix("XS-Go-Import-Path:"))?;
    paths.split(',').next()
}

fn autoconf(project: &Project) -> Option<Recipe> {
    let has_configure = project.has("configure");
    let can_generate = project.has("configure.ac") || project.has("configure.in");
    if !has_configure && !can_generate {
        return None;
    }
    // Debian patches the inputs of `configure`, and generates it again.
    let generate = if can_generate && (project.is_debian || !has_configure) {
        "autoreconf --force --install\n"
    } else {
        ""
    };
    let script = |prefix: &str| format!("{generate}./configure{prefix}\nmake -j\"$(nproc)\"");
    let install = "make install DESTDIR=$DESTDIR";
    Some(project.installable("an Autoconf project", "--prefix=/assets", script, install))
}

fn make(project: &Project) -> Option<Recipe> {
    let has_makefile_in = |folder: &str| {
        ["GNUmakefile", "Makefile", "makefile"]
            .iter()
            .any(|name| project.has(&format!("{folder}{name}")))
    };
    let command = if has_makefile_in("") {
        "make"
    } else if has_makefile_in("src/") {
        "make -C src"
    } else {
        return None;
    };
    let script = |prefix: &str| format!("{command}{prefix}");
    let prefix = "prefix=/assets PREFIX=/assets";
    let install = format!("{command} install {prefix} DESTDIR=$DESTDIR");
    Some(project.installable("a Make project", prefix, script, &install))
}

fn cmake(project: &Project) -> Option<Recipe> {
    if !project.has("CMakeLists.txt") {
        return None;
    }
    let script = |prefix: &str| {
        format!(
            "cmake -S . -B cmake-out -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF{prefix}\n\
             cmake --build cmake-out -j\"$(nproc)\""
        )
    };
    let prefix = "-DCMAKE_INSTALL_PREFIX=/assets";
    let install = "cmake --install cmake-out";
    Some(project.installable("a CMake project", prefix, script, install))
}

fn meson(project: &Project) -> Option<Recipe> {
    if !project.has("meson.build") {
        return None;
    }
    let script = |prefix: &str| {
        format!(
            "meson setup meson-out --buildtype=release --default-library=static{prefix}\n\
             ninja -C meson-out"
        )
    };
    let install = "ninja -C meson-out install";
    Some(project.installable("a Meson project", "--prefix=/assets", script, install))
}

/// The recipe for source files at the top, or in `src`, with no build system.
fn loose(project: &Project) -> Option<Recipe> {
    let language = project.language();
    let compile = language::describe(language).compile_loose_files?;
    let is_near_top = |path: &str| !path.strip_prefix("src/").unwrap_or(path).contains('/');
    let paths: Vec<_> = project
        .paths()
        .filter(|path| is_near_top(path) && language_of(path) == language)
        .collect();
    if paths.is_empty() {
        return None;
    }
    let script = compile(&LooseFiles {
        paths: &paths,
        read: &|path| project.read(path),
        output: &quoted(project.name),
    });
    Some(Recipe {
        kind: "loose source files",
        language,
        script,
        executable: Some(project.name.into()),
        installation: None,
    })
}
