//! The ways to build a project, each known by its files.

mod cargo;
mod debian;
mod go;
mod make;
mod python;

use std::path::Path;

use clonejudge_testgen::text::shell_word;

use crate::{
    base::store,
    original::language::{self, LooseFiles, language_of},
    task::manifest::Language,
};

/// A larger file is passed over, as a generated one.
const MAX_FILE: u64 = 64 << 20;

/// Each gives its recipe for a project that has its files. The likeliest comes first.
const KNOWN: [fn(&Project) -> Option<Recipe>; 9] = [
    cargo::recipe,
    go::recipe,
    python::recipe,
    make::with_shipped_configure,
    make::with_fresh_configure,
    make::with_makefile,
    make::with_cmake,
    make::with_meson,
    debian::recipe,
];

pub struct Project<'a> {
    pub root: &'a Path,
    /// Each file's path from `root`, and its size.
    pub files: &'a [(String, u64)],
    /// The name that its program is expected to have.
    pub name: &'a str,
    pub is_debian: bool,
}

pub struct Recipe {
    /// What the source is taken for, such as `a Cargo project`.
    pub kind: &'static str,
    pub language: Language,
    pub script: String,
    /// What the script makes, unless only a trial build can tell.
    pub product: Option<Product>,
    pub installation: Option<Installation>,
}

/// The program that a script is known to make.
pub struct Product {
    pub executable: String,
    /// The program's name, which its file need not have.
    pub name: String,
    /// The names of the project's other programs.
    pub others: Vec<String>,
    /// Whether the build takes libraries from the machine, so that it is worth a trial.
    pub needs_trial: bool,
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
    let recipes: Vec<_> = KNOWN.iter().filter_map(|recipe| recipe(project)).collect();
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

    /// The size of the files whose paths `counts` accepts.
    fn bytes_in(&self, counts: impl Fn(&str) -> bool) -> u64 {
        let files = self.files.iter().filter(|(path, _)| counts(path));
        files.map(|(_, size)| size).sum()
    }

    /// The known language of which the project has the most bytes.
    fn language(&self) -> Language {
        let mut main = Language::Other;
        let mut most_bytes = 0;
        for &language in language::ALL {
            let bytes = self.bytes_in(|path| language_of(path) == language);
            if language != Language::Other && bytes > most_bytes {
                main = language;
                most_bytes = bytes;
            }
        }
        main
    }

    /// A path for a program that the script names itself. A folder of the project may have the program's name.
    fn free_path_for(&self, name: &str) -> String {
        let namesake_folder = format!("{name}/");
        if self.paths().any(|path| path.starts_with(&namesake_folder)) {
            return format!("out/{name}");
        }
        name.into()
    }
}

/// Quotes a word for a shell.
fn quoted(word: &str) -> String {
    shell_word(word.as_bytes())
}

/// The `names` but `chosen`, sorted and each once.
fn all_but<'a>(chosen: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut others: Vec<_> = names.into_iter().filter(|name| *name != chosen).collect();
    others.sort_unstable();
    others.dedup();
    others.into_iter().map(String::from).collect()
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
        product: Some(Product {
            executable: project.name.into(),
            name: project.name.into(),
            others: Vec::new(),
            needs_trial: false,
        }),
        installation: None,
    })
}
