//! What the docs say that a program works on: folders, repositories, or programs in a language.

use std::sync::LazyLock;

use regex::Regex;

use super::matches;
use crate::patterns::pattern;

/// Nearly any manual speaks of a folder once or twice.
const LEAST_FOLDER_MENTIONS: usize = 4;
const MAX_IGNORE_FILES: usize = 8;
const MAX_FUNCTIONS: usize = 600;

static FOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(?:sub-?)?(?:director(?:y|ies)|folders?)\b|\brecurs"));
static REPOSITORY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?i)\bgit[ -]?(?:repo|commit|log|histor|branch|status|ignore|work)|[\s`'"]\.git\b"#)
});
static IGNORE_FILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\B(\.[a-z-]*ignore)\b"));
static LANGUAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(?:interpret|language|script|calculator|shell)"));
/// A function with its parameters. In prose a space comes before a bracket, so one may do so only in a heading.
static SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)(?:^\s*([a-z_][\w.:]*) |\b([a-z_][\w.:]*))\(((?:[^()\d\n][^()\n]{0,60})?)\)")
});

/// A function of the language that a program reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Function {
    pub name: String,
    pub parameters: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Subjects {
    pub folders: bool,
    pub repositories: bool,
    pub language: bool,
    /// The names of the files that list what the program passes over.
    pub ignore_files: Vec<String>,
    pub functions: Vec<Function>,
}

impl Subjects {
    pub fn of(docs: &str) -> Self {
        let language = LANGUAGE.is_match(docs);
        Self {
            folders: FOLDER.find_iter(docs).count() >= LEAST_FOLDER_MENTIONS,
            repositories: REPOSITORY.is_match(docs),
            language,
            ignore_files: matches(&IGNORE_FILE, docs, MAX_IGNORE_FILES),
            functions: if language {
                functions(docs)
            } else {
                Vec::new()
            },
        }
    }
}

fn functions(docs: &str) -> Vec<Function> {
    let mut functions = Vec::new();
    for found in SIGNATURE.captures_iter(docs) {
        let name = found.get(1).or(found.get(2));
        let parameters = found[3].split(',').filter(|part| !part.trim().is_empty());
        let function = Function {
            name: name.map_or("", |name| name.as_str()).into(),
            parameters: parameters.count(),
        };
        if functions.len() < MAX_FUNCTIONS && !functions.contains(&function) {
            functions.push(function);
        }
    }
    functions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_are_told_from_prose_and_from_other_pages() {
        let docs = "The language (see below) has cut(s, i), and is like sh(1).\n  text.join (a, b [, c])\nnow()";
        let found = Subjects::of(docs).functions;
        let found: Vec<_> = found
            .iter()
            .map(|one| (&*one.name, one.parameters))
            .collect();
        assert_eq!(found, [("cut", 2), ("text.join", 3), ("now", 0)]);
    }

    #[test]
    fn an_address_to_clone_says_nothing_of_repositories() {
        assert!(!Subjects::of("git clone https://example.com/tool.git").repositories);
        let subjects = Subjects::of("It obeys .gitignore and `.toolignore`.");
        assert!(subjects.repositories);
        assert_eq!(subjects.ignore_files, [".gitignore", ".toolignore"]);
    }
}
