//! The names and texts that the required tests use.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use tree_sitter::Node;

use super::{
    definitions::{Sort, is_name, sort_of},
    wording::{Wording, is_in_word},
};
use crate::{
    original::language::syntax::{self, Text},
    stages::patch::{
        grammar::{Grammar, Parsed, is_field, is_function},
        roles::{name_of, stem_of},
        sources::{Change, lines_of},
    },
    task::patch::Required,
};

/// How a test uses a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Alone, and the test's file does not define it.
    Bare,
    /// After `.`, `::` or `->`, or in a string that is a path.
    Qualified,
    /// As the keyword of an argument, or a key.
    Keyword,
}

/// A string of a test's, or a line of its data.
pub struct Quoted {
    pub text: String,
    pub place: String,
}

#[derive(Default)]
pub struct Needs {
    /// Each name's uses, with their places.
    uses: HashMap<String, Vec<(Use, String)>>,
    pub texts: Vec<Quoted>,
}

/// The names of the required tests, as one text and as words.
struct TestNames {
    all: String,
    words: Wording,
}

impl Use {
    pub fn may_be_of(self, sort: Sort) -> bool {
        match sort {
            Sort::Item => true,
            Sort::Member => self != Self::Bare,
            Sort::Parameter => self == Self::Keyword,
            Sort::Local => false,
        }
    }
}

/// Whether a node is the text within a string or a regular expression.
pub fn is_quoted(node: Node) -> bool {
    let kind = node.kind();
    let is_content = kind.contains("string") && kind.ends_with("_content");
    is_content
        || [
            "string_fragment",
            "regex_pattern",
            "nowdoc_string",
            "jsx_text",
        ]
        .contains(&kind)
}

impl Needs {
    pub fn of(tests: &[Change], required: &Required) -> Self {
        let all = [
            required.fail_to_pass.join("\n"),
            required.pass_to_pass.join("\n"),
        ]
        .join("\n");
        let names = TestNames {
            words: Wording::of(&all),
            all,
        };
        let files = Vec::from_iter(
            tests
                .iter()
                .filter_map(|test| Parsed::of(&test.path, &test.after)),
        );
        let run = Vec::from_iter(files.iter().filter(|file| names.are_in(file)));

        let mut needs = Self::default();
        for file in &files {
            // Some runners name only whole programs, and then every test may be needed.
            if run.is_empty() {
                needs.add_code(file, &|_| false);
            } else if is_used_by(file.path, &run) {
                needs.add_code(file, &|node| names.requires(file, node) == Some(false));
            }
        }
        for test in tests
            .iter()
            .filter(|test| Grammar::of(&test.path).is_none())
        {
            if run.is_empty() || is_data_of(&test.path, &run) {
                needs.add_data(test);
            }
        }
        needs
    }

    pub fn uses_of(&self, name: &str) -> &[(Use, String)] {
        self.uses.get(name).map_or(&[], Vec::as_slice)
    }

    fn add_code(&mut self, file: &Parsed, is_unneeded: &dyn Fn(Node) -> bool) {
        let mut own_names = HashSet::new();
        for node in file.nodes_without(|_| false) {
            if is_name(node) && sort_of(file, node).is_some_and(|sort| sort != Sort::Member) {
                own_names.insert(file.text(node));
            }
        }
        for node in file.nodes_without(is_unneeded) {
            let text = || file.text(node);
            if is_quoted(node) && !is_title(file, node) {
                self.add_string(&text(), file.place(node));
            } else if is_name(node) {
                let how = how_used(file, node);
                if how != Use::Bare || !own_names.contains(&text()) {
                    self.add_use(&text(), how, file.place(node));
                }
            }
        }
    }

    fn add_use(&mut self, name: &str, how: Use, place: String) {
        let uses = self.uses.entry(name.into()).or_default();
        if uses.iter().all(|(known, _)| *known != how) {
            uses.push((how, place));
        }
    }

    /// A string may name what a test replaces, or the file that it imports.
    fn add_string(&mut self, text: &str, place: String) {
        let is_separator = |letter| ['.', '/'].contains(&letter);
        let is_path = text
            .chars()
            .all(|letter| is_in_word(letter) || is_separator(letter));
        if is_path && text.contains(['.', '/', '_']) {
            for name in text.split(is_separator) {
                self.add_use(name, Use::Qualified, place.clone());
            }
        }
        self.texts.push(Quoted {
            text: text.into(),
            place,
        });
    }

    fn add_data(&mut self, test: &Change) {
        let lines = lines_of(&test.after);
        for row in test.added_rows() {
            self.texts.push(Quoted {
                text: String::from_utf8_lossy(lines[row]).into(),
                place: format!("{}:{}", test.path.display(), row + 1),
            });
        }
    }
}

fn is_destructured(node: Node) -> bool {
    node.kind() == "shorthand_property_identifier_pattern"
}

fn how_used(file: &Parsed, name: Node) -> Use {
    let before = file.source[..name.start_byte()].trim_ascii_end();
    if [&b"."[..], b"::", b"->"]
        .iter()
        .any(|mark| before.ends_with(mark))
        || is_destructured(name)
    {
        return Use::Qualified;
    }
    let is_keyword = name.parent().is_some_and(|parent| {
        (parent.kind().ends_with("argument") && is_field(parent, "name", name))
            || (file.grammar == Grammar::Script && is_field(parent, "key", name))
    });
    if is_keyword { Use::Keyword } else { Use::Bare }
}

/// The string that names a test of JavaScript's, if this node is a call that makes one.
fn title_of<'t>(file: &Parsed, call: Node<'t>) -> Option<Node<'t>> {
    let function = Text(file.source).of_field(call, "function")?;
    let first = call.child_by_field_name("arguments")?.named_child(0)?;
    let is_test = ["it", "test", "t.test"].contains(&&*function) && first.kind() == "string";
    is_test.then_some(first)?.named_child(0)
}

/// A test's title often repeats the message that it is about, and checks nothing.
fn is_title(file: &Parsed, text: Node) -> bool {
    let call = syntax::ancestors(text).nth(2);
    call.and_then(|call| title_of(file, call)) == Some(text)
}

impl TestNames {
    /// Whether the test that a node defines is required. There is no answer if it defines none.
    fn requires(&self, file: &Parsed, node: Node) -> Option<bool> {
        if node.kind() == "call_expression" && file.grammar == Grammar::Script {
            return title_of(file, node).map(|title| self.all.contains(file.text(title).trim()));
        }
        if !is_function(node) {
            return None;
        }
        let name = Text(file.source).of_field(node, "name")?;
        let is_test = match file.grammar {
            Grammar::Rust => file.is_for_tests(node),
            Grammar::Go => name.starts_with("Test") && name != "TestMain",
            Grammar::Python | Grammar::Php => name.starts_with("test"),
            Grammar::Cpp | Grammar::Script => false,
        };
        is_test.then(|| self.words.has_identifier(&name))
    }

    fn are_in(&self, file: &Parsed) -> bool {
        let mut nodes = file.nodes_without(|_| false).into_iter();
        nodes.any(|node| self.requires(file, node) == Some(true))
    }
}

/// Whether a file of code is one of those that are `run`, is named by one, or lies in a folder above one.
fn is_used_by(path: &Path, run: &[&Parsed]) -> bool {
    let folder = path.parent().unwrap_or(path);
    run.iter()
        .any(|file| file.path.starts_with(folder) || mentions(file, stem_of(path)))
}

/// Whether a file of data is named by one of those that are `run`, or lies beside or below one.
fn is_data_of(path: &Path, run: &[&Parsed]) -> bool {
    run.iter().any(|file| {
        path.starts_with(file.path.parent().unwrap_or(file.path)) || mentions(file, name_of(path))
    })
}

fn mentions(file: &Parsed, name: &str) -> bool {
    memchr::memmem::find(file.source, name.as_bytes()).is_some()
}
