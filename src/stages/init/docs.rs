//! Chooses what solvers may read.

use std::{collections::HashSet, fs, io::Read, path::Path, sync::LazyLock};

use regex::Regex;

use crate::{
    Result,
    base::{archive, error::IoContext, store},
};

const MAX_DOC: u64 = 1 << 20;
const MAX_DOCS: usize = 24;

/// A manual page's file name: the page's name, and then its form.
static MANUAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^([a-z][\w+-]*(?:\.\d+)*?)\.(?:[15678]x?((?:\.(?:in|md|markdown|rst|txt|adoc|ronn|scd|pod|xml|html))*)|(man|nro|ronn|scd|pod))$",
    )
});
/// The file name of other prose: its stem, and then its form.
static PROSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^([a-z][\w+-]*)\.(md|mkd|markdown|rst|txt|adoc|org|texi|texinfo|info|html?)$|^(readme|usage|manual|faq)()$",
    )
});
/// The names of files that are for the people who work on the program, or for its build.
static NOT_FOR_USERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)change|news|histor|release|licen[cs]e|copying|^(?:fdl|l?gpl)|contribut|conduct|security|authors|todo|install|hack|cmake|requirements|meson|sponsor|version|third.party",
    )
});
/// The stems of manuals, besides the program's name. Other web pages may be listings of the source.
static MANUAL_STEM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(readme|usage|faq|reference|(user.?)?(manual|guide))$"));
/// The forms that a doc may have, from the one that is read best to the one that is read worst.
const FORMS: [&[&str]; 4] = [
    &["in", "nro"],
    &["texi", "texinfo", "pod"],
    &["info", "man"],
    &["html", "htm", "xml"],
];

/// A file that may be a doc.
struct Candidate<'a> {
    path: &'a str,
    /// The file's name in small letters, without its section and form.
    stem: String,
    is_manual: bool,
    /// Of the forms of one doc, that with the lowest rank is taken.
    rank: usize,
    is_among_docs: bool,
}

impl<'a> Candidate<'a> {
    fn of(path: &'a str) -> Option<Self> {
        let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
        let is_hidden_or_for_tests = |part: &str| part.starts_with('.') || part.contains("test");
        if folder.split('/').any(is_hidden_or_for_tests) {
            return None;
        }
        let parts = MANUAL.captures(file).or_else(|| PROSE.captures(file))?;
        let mut groups = parts.iter().skip(1).flatten();
        let stem = groups.next()?.as_str().to_lowercase();
        let form = groups.next()?.as_str().rsplit('.').next()?;
        let rank = FORMS.iter().position(|forms| forms.contains(&form));
        let is_docs_folder = |part| ["", "doc", "docs", "man", "man1"].contains(&part);
        Some(Self {
            path,
            stem,
            is_manual: is_manual(file),
            rank: rank.map_or(usize::from(!form.is_empty()), |rank| rank + 1),
            is_among_docs: folder.to_lowercase().split('/').all(is_docs_folder),
        })
    }

    /// Whether it is named after the program, as `tool-add.1` and `toolrc.5` are, or `tool.1` is for `tool5.4`.
    fn is_named_after(&self, program: &str) -> bool {
        let program = program.to_lowercase();
        let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_settings = self.stem == format!("{program}rc");
        let is_subcommand = self.stem.starts_with(&format!("{program}-"));
        self.stem == program || self.stem == unversioned || is_settings || is_subcommand
    }

    fn is_for_users(&self, names: &[&str]) -> bool {
        let is_named = names.iter().any(|name| self.is_named_after(name));
        if self.is_manual {
            return is_named;
        }
        let is_hand_written = self.rank <= 1 || is_named || MANUAL_STEM.is_match(&self.stem);
        self.is_among_docs && is_hand_written && (is_named || !NOT_FOR_USERS.is_match(&self.stem))
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

pub fn is_manual(path: &str) -> bool {
    MANUAL.is_match(path.rsplit('/').next().unwrap_or(path))
}

/// Prose at the top or in a folder of docs, and the manual pages of a program that goes by one of `names`. `files` are
/// paths with their sizes.
pub fn choose(names: &[&str], files: &[(String, u64)]) -> Vec<String> {
    let fitting = files
        .iter()
        .filter(|(_, size)| (1..=MAX_DOC).contains(size));
    let mut docs: Vec<_> = fitting
        .filter_map(|(path, _)| Candidate::of(path))
        .collect();
    let has_own_page = docs
        .iter()
        .any(|doc| doc.is_manual && doc.is_for_users(names));
    // A package often has another name than its program, and than that program's page.
    let stands_in = |doc: &Candidate| !has_own_page && doc.is_manual && doc.is_among_docs;
    docs.retain(|doc| doc.is_for_users(names) || stands_in(doc));

    docs.sort_by_key(|doc| (doc.rank, doc.path.len(), doc.path));
    let mut seen = HashSet::new();
    docs.retain(|doc| {
        // Readmes in two folders are two docs.
        let folder = (doc.stem == "readme").then(|| Path::new(doc.path).parent());
        seen.insert((doc.stem.clone(), doc.is_manual, folder))
    });
    // Readmes and then manual pages go first, since the list is cut short.
    docs.sort_by_key(|doc| {
        let is_readme = doc.path.to_lowercase().starts_with("readme");
        (!is_readme, !doc.is_manual, doc.path)
    });
    docs.iter()
        .take(MAX_DOCS)
        .map(|doc| doc.path.into())
        .collect()
}

/// Copies an installed program's manual page into the task's folder, and returns the list of docs that names it.
pub fn adopt_manual(executable: &Path, dir: &Path) -> Result<Vec<String>> {
    let name = executable.file_name().unwrap_or_default().to_string_lossy();
    let Some((page, text)) = manual(executable, &name) else {
        return Ok(Vec::new());
    };
    let copy = dir.join(&page);
    if !copy.exists() {
        fs::write(&copy, text).input_err(&copy)?;
    }
    Ok(vec![page])
}

/// The name and text of the manual page for `name` that was installed with an executable, or stands beside it.
pub fn manual(executable: &Path, name: &str) -> Option<(String, Vec<u8>)> {
    for section in ["1", "6", "8"] {
        let page = format!("{name}.{section}");
        let installed = format!("../share/man/man{section}/{page}");
        let compressed = format!("{installed}.gz");
        for path in [installed, compressed, page.clone()] {
            if let Some(text) = read_page(&executable.with_file_name(path)) {
                return Some((page, text));
            }
        }
    }
    None
}

/// Reads the start of a manual page, which may be compressed.
fn read_page(path: &Path) -> Option<Vec<u8>> {
    let stored = store::read_limited(path, 8 * MAX_DOC).ok()?;
    let page = archive::decompressed(stored.as_slice()).ok()?;
    let mut text = Vec::new();
    page.take(MAX_DOC).read_to_end(&mut text).ok()?;
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(name: &str, paths: &[&str]) -> Vec<String> {
        let files: Vec<_> = paths.iter().map(|path| (path.to_string(), 1)).collect();
        choose(&[name], &files)
    }

    #[test]
    fn docs_for_users_are_chosen_with_the_readme_first() {
        let paths = [
            "docs/usage.md",
            "CHANGELOG.md",
            "src/tool.1",
            "src/other.1",
            "tests/tool.1",
            "README.md",
        ];
        assert_eq!(
            chosen("tool", &paths),
            ["README.md", "src/tool.1", "docs/usage.md"]
        );
    }

    #[test]
    fn a_page_is_found_under_another_name() {
        assert_eq!(
            chosen("tool5.4", &["doc/tool.1", "doc/toolc.1"]),
            ["doc/tool.1"]
        );
        assert_eq!(chosen("the-finder", &["doc/tf.1", "src/x.1"]), ["doc/tf.1"]);
    }

    #[test]
    fn each_doc_is_taken_in_one_form_and_listings_of_the_source_in_none() {
        let paths = [
            "doc/tool.1.html",
            "doc/tool.1.in",
            "doc/tool.info",
            "doc/tool.texi",
            "doc/fdl.texi",
            "doc/manual.html",
            "doc/main_8c_source.html",
        ];
        assert_eq!(
            chosen("tool", &paths),
            ["doc/tool.1.in", "doc/manual.html", "doc/tool.texi"]
        );
    }
}
